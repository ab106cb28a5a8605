: Writes a concentration through a non-linear kinetic scheme, pumps, and reads
: the total current to which it adds.
NEURON {
    SUFFIX buffer
    USEION ca READ ica, cai WRITE cai, ica
    RANGE total, pump
}
PARAMETER { total = 0.01 (mM)  pump = 0.02 }
ASSIGNED { v  ica  pumped }
STATE { cai  free  bound }
INITIAL {
    cai = 2e-4
    free = total/(1 + 50*cai)
    bound = total - free
}
BREAKPOINT {
    SOLVE bind METHOD sparse
    pumped = pump*cai/(cai + 1e-3)
    ica = pumped
}
KINETIC bind {
    ~ cai << (-0.01*ica - (cai - 1e-4)/20)
    ~ cai + free <-> bound (5, 0.1)
}
