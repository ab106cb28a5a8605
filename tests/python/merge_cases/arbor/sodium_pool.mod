: Writes a concentration from a current that comes from outside the set. Its own
: current has no conductance under modcc.
NEURON {
    SUFFIX sodium_pool
    USEION na READ ina WRITE nai
    NONSPECIFIC_CURRENT i
    RANGE decay
}
PARAMETER { decay = 30 }
STATE { nai load }
INITIAL {
    nai = 8
    load = 0.1
}
BREAKPOINT {
    SOLVE fill METHOD cnexp
    LOCAL drive
    drive = v + 70
    i = 1e-5*nai*drive + 1e-4*load*drive
}
DERIVATIVE fill {
    nai' = -ina + (8 - nai)/decay
    load' = (sigmoid(v/10) - load)/5
}
