: Nernst's equation for the ion x.
NEURON {
    SUFFIX nernst
    USEION x READ xi, xo WRITE ex VALENCE zx
    RANGE coeff
    GLOBAL R, F
}

PARAMETER {
    R = 8.31446261815324 (joule/kelvin/mole)
    F = 96485.33212331002 (coulomb/mole)
    celsius (degC)
}

ASSIGNED { coeff }

INITIAL {
    coeff = 1000*R*(273.15 + celsius)/(F*zx)
}

BREAKPOINT {
    ex = coeff*log(xo/xi)
}
