: A kinetic scheme over an array, with diam, a file LOCAL from INITIAL, and a pump's current.
NEURON { SUFFIX shells  USEION ca READ ica, cai WRITE cai, ica  RANGE pumped  THREADSAFE }
PARAMETER { rate = 0.3 }
ASSIGNED { v ica cai pumped diam }
STATE { ca[3] <1e-8> buffer bound }
LOCAL volume[3]
INITIAL {
    FROM j = 0 TO 2 { ca[j] = cai  volume[j] = 0.3/(j + 1) }
    buffer = 0.01
}
BREAKPOINT { SOLVE scheme METHOD sparse  ica = pumped }
KINETIC scheme {
    COMPARTMENT j, diam*volume[j] { ca }
    ~ ca[0] << (-0.01*ica)
    ~ ca[0] -> (0.05)
    pumped = 2*f_flux
    FROM j = 0 TO 1 { ~ ca[j] <-> ca[j + 1] (rate, rate) }
    ~ ca[2] + buffer <-> bound (20, 0.1)
    cai = ca[0]
}
