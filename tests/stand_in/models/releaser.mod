: Instances on one CV read a concentration that they all change.
NEURON { POINT_PROCESS releaser  USEION ca WRITE cad  RANGE rate }
PARAMETER { rate = 0.05 }
STATE { seen }
INITIAL { seen = 0 }
BREAKPOINT {
    seen = seen + cad
    cad = cad + rate*cad
}
NET_RECEIVE(weight) {
    seen = seen + cad
    cad = cad + weight
}
