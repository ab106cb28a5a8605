: The slow potassium current that makes firing adapt.
: Equations: Pospischil et al. (2008), "Minimal Hodgkin-Huxley type models for
: different classes of cortical and thalamic neurons", Biol Cybern 99:427.

NEURON {
    SUFFIX m_current
    USEION k READ ek WRITE ik
    RANGE gbar
}

PARAMETER {
    gbar = 7.5e-5 (S/cm2)
    tau_max = 608 (ms)
}

ASSIGNED {
    v (mV)
    ek (mV)
    ik (mA/cm2)
    steady
    tau (ms)
}

STATE { p }

INITIAL {
    rates(v + 35)
    p = steady
}

BREAKPOINT {
    SOLVE gate METHOD cnexp
    ik = gbar*p*(v - ek)
}

DERIVATIVE gate {
    rates(v + 35)
    p' = (steady - p)/tau
}

PROCEDURE rates(u (mV)) {
    steady = 1/(1 + exp(-u/10))
    tau = tau_max/(3.3*exp(u/20) + exp(-u/20))
}
