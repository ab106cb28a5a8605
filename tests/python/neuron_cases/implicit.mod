: A non-linear equation, whose slope CVODE's Newton iteration takes by a difference.
NEURON { SUFFIX implicit  NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
STATE { a b }
INITIAL { a = 0.2  b = 0.1 }
BREAKPOINT { SOLVE both METHOD derivimplicit  i = 1e-4*a*b*(v + 70) }
DERIVATIVE both {
    a' = 1/(1 + exp(-(v + 50)/8)) - a/(0.3 + a)
    b' = a*(1 - b)*b - 0.1*b
}
