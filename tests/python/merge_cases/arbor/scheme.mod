: A kinetic scheme, and a block that modcc's conductance does not see.
NEURON {
    SUFFIX scheme
    USEION k READ ek WRITE ik
    RANGE gbar, open
}
PARAMETER { gbar = 0.00123456789  q10 = 2.5 }
ASSIGNED { open }
STATE { c1 c2 o }
INITIAL {
    SOLVE gating STEADYSTATE sparse
}
BREAKPOINT {
    SOLVE gating METHOD sparse
    LOCAL block
    block = 1/(1 + exp(-v/40))
    open = o*block
    if (v > -50 && v < 20) {
        ik = gbar*open*(v - ek)
    } else {
        ik = 2*gbar*open*(v - ek)
    }
}
KINETIC gating {
    LOCAL rate, capped
    rate = q10^((celsius - 20)/10)*exprelr(-(v + 30)/12)
    capped = min(rate, 1.5)
    ~ c1 <-> c2 (rate, 0.4)
    ~ c2 <-> o (capped, 0.2)
    CONSERVE c1 + c2 + o = 1
}
