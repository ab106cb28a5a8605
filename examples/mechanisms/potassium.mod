: The delayed rectifier that ends a spike.
: Equations: Pospischil et al. (2008), "Minimal Hodgkin-Huxley type models for
: different classes of cortical and thalamic neurons", Biol Cybern 99:427.

NEURON {
    SUFFIX potassium
    USEION k READ ek WRITE ik
    RANGE gbar
}

PARAMETER {
    gbar = 0.006 (S/cm2)
    vt = -56.2 (mV) : Shifts the threshold.
}

ASSIGNED {
    v (mV)
    ek (mV)
    ik (mA/cm2)
    opens (/ms)
    closes (/ms)
}

STATE { n }

INITIAL {
    rates(v - vt)
    n = opens/(opens + closes)
}

BREAKPOINT {
    SOLVE gate METHOD cnexp
    ik = gbar*n*n*n*n*(v - ek)
}

DERIVATIVE gate {
    rates(v - vt)
    n' = opens*(1 - n) - closes*n
}

PROCEDURE rates(u (mV)) {
    opens = 0.032*5*linoid((15 - u)/5)
    closes = 0.5*exp((10 - u)/40)
}

: x/(exp(x) - 1), which tends to 1 at x = 0.
FUNCTION linoid(x) {
    IF (fabs(x) < 1e-6) {
        linoid = 1 - x/2
    } ELSE {
        linoid = x/(exp(x) - 1)
    }
}
