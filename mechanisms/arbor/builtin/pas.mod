: A leak that obeys Ohm's law.
NEURON {
    SUFFIX pas
    NONSPECIFIC_CURRENT i
    RANGE g
    GLOBAL e
}

PARAMETER {
    g = 0.001 (S/cm2)
    e = -70 (mV)
}

BREAKPOINT {
    i = g*(v - e)
}
