: Calcium in a shell under the membrane: currents fill it, and it decays to rest.
: After Destexhe, Babloyantz and Sejnowski (1993), "Ionic mechanisms for intrinsic
: slow oscillations in thalamic relay neurons", Biophys J 65:1538, with a linear
: pump in place of their saturating one.

NEURON {
    SUFFIX calcium_pool
    USEION ca READ ica WRITE cai
    RANGE depth, tau
}

UNITS {
    FARADAY = (faraday) (coulomb)
}

PARAMETER {
    depth = 0.1 (um)
    tau = 80 (ms)
    rest = 1e-4 (mM)
}

ASSIGNED {
    ica (mA/cm2)
}

STATE { cai (mM) }

INITIAL {
    cai = rest
}

BREAKPOINT {
    SOLVE balance METHOD cnexp
}

DERIVATIVE balance {
    : 1e4 turns mA/cm2 over C/mol and um into mM/ms.
    cai' = -1e4*ica/(2*FARADAY*depth) + (rest - cai)/tau
}
