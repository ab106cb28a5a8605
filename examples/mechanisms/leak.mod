: The ohmic leak that sets the resting potential.
: Equations: Pospischil et al. (2008), "Minimal Hodgkin-Huxley type models for
: different classes of cortical and thalamic neurons", Biol Cybern 99:427.

NEURON {
    SUFFIX leak
    NONSPECIFIC_CURRENT i
    RANGE g, e
}

PARAMETER {
    g = 1e-4 (S/cm2)
    e = -70 (mV)
}

ASSIGNED {
    v (mV)
    i (mA/cm2)
}

BREAKPOINT {
    i = g*(v - e)
}
