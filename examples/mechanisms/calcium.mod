: The high-threshold (L-type) current that lets calcium in during a spike.
: Equations: Pospischil et al. (2008), "Minimal Hodgkin-Huxley type models for
: different classes of cortical and thalamic neurons", Biol Cybern 99:427.

NEURON {
    SUFFIX calcium
    USEION ca READ eca WRITE ica
    RANGE gbar
}

PARAMETER {
    gbar = 1e-4 (S/cm2)
}

ASSIGNED {
    v (mV)
    eca (mV)
    ica (mA/cm2)
    q_opens (/ms)
    q_closes (/ms)
    r_opens (/ms)
    r_closes (/ms)
}

STATE { q r }

INITIAL {
    rates(v)
    q = q_opens/(q_opens + q_closes)
    r = r_opens/(r_opens + r_closes)
}

BREAKPOINT {
    SOLVE gates METHOD cnexp
    ica = gbar*q*q*r*(v - eca)
}

DERIVATIVE gates {
    rates(v)
    q' = q_opens*(1 - q) - q_closes*q
    r' = r_opens*(1 - r) - r_closes*r
}

PROCEDURE rates(u (mV)) {
    q_opens = 0.055*3.8*linoid((-27 - u)/3.8)
    q_closes = 0.94*exp((-75 - u)/17)
    r_opens = 0.000457*exp((-13 - u)/50)
    r_closes = 0.0065/(exp((-15 - u)/28) + 1)
}

: x/(exp(x) - 1), which tends to 1 at x = 0.
FUNCTION linoid(x) {
    IF (fabs(x) < 1e-6) {
        linoid = 1 - x/2
    } ELSE {
        linoid = x/(exp(x) - 1)
    }
}
