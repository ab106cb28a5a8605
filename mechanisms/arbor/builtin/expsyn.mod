: A conductance that jumps by each event's weight, in uS, and then decays.
NEURON {
    POINT_PROCESS expsyn
    NONSPECIFIC_CURRENT i
    RANGE tau, e
}

PARAMETER {
    tau = 2 (ms)
    e = 0 (mV)
}

STATE { g }

INITIAL {
    g = 0
}

BREAKPOINT {
    SOLVE decay METHOD cnexp
    i = g*(v - e)
}

DERIVATIVE decay {
    g' = -g/tau
}

NET_RECEIVE(weight) {
    g = g + weight
}
