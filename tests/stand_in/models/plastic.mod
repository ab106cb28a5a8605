: A noisy synapse to which the order of events, and its cell's spikes, matter.
NEURON { POINT_PROCESS plastic  RANGE tau  NONSPECIFIC_CURRENT i }
PARAMETER { tau = 2 }
STATE { g trace }
WHITE_NOISE { jitter drift }
INITIAL {
    g = 0.1
    trace = 0.3
}
BREAKPOINT {
    SOLVE decay METHOD stochastic
    i = g*trace*v
}
DERIVATIVE decay {
    g' = -g/tau + 0.1*jitter
    trace' = -trace + 0.2*drift
}
NET_RECEIVE(weight) { g = 0.9*g*g + weight }
POST_EVENT(time) { trace = 0.8*trace + time }
