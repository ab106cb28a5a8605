: A gap junction that obeys Ohm's law, with its conductance in uS.
NEURON {
    JUNCTION_PROCESS gj
    NONSPECIFIC_CURRENT i
    RANGE g
}

PARAMETER { g = 1 }

BREAKPOINT {
    i = g*(v - v_peer)
}
