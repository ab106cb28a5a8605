: The fast sodium current that makes the upstroke of a spike.
: Equations: Pospischil et al. (2008), "Minimal Hodgkin-Huxley type models for
: different classes of cortical and thalamic neurons", Biol Cybern 99:427.

NEURON {
    SUFFIX sodium
    USEION na READ ena WRITE ina
    RANGE gbar
}

PARAMETER {
    gbar = 0.056 (S/cm2)
    vt = -56.2 (mV) : Shifts the threshold.
}

ASSIGNED {
    v (mV)
    ena (mV)
    ina (mA/cm2)
    m_opens (/ms)
    m_closes (/ms)
    h_opens (/ms)
    h_closes (/ms)
}

STATE { m h }

INITIAL {
    rates(v - vt)
    m = m_opens/(m_opens + m_closes)
    h = h_opens/(h_opens + h_closes)
}

BREAKPOINT {
    SOLVE gates METHOD cnexp
    ina = gbar*m*m*m*h*(v - ena)
}

DERIVATIVE gates {
    rates(v - vt)
    m' = m_opens*(1 - m) - m_closes*m
    h' = h_opens*(1 - h) - h_closes*h
}

PROCEDURE rates(u (mV)) {
    m_opens = 0.32*4*linoid((13 - u)/4)
    m_closes = 0.28*5*linoid((u - 40)/5)
    h_opens = 0.128*exp((17 - u)/18)
    h_closes = 4/(1 + exp((40 - u)/5))
}

: x/(exp(x) - 1), which tends to 1 at x = 0.
FUNCTION linoid(x) {
    IF (fabs(x) < 1e-6) {
        linoid = 1 - x/2
    } ELSE {
        linoid = x/(exp(x) - 1)
    }
}
