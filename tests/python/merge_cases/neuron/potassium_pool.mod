: A second writer, which must run before buffer.mod, whose calcium it reads.
: Its BREAKPOINT has no current, and so belongs to the state phase.
NEURON {
    SUFFIX potassium_pool
    USEION k READ ik WRITE ko
    USEION ca READ cai
    RANGE peak, bin
}
ASSIGNED { v  ik  cai  peak  bin  seen[3] }
STATE { ko }
INITIAL {
    ko = 2.5 + 1000*cai
    peak = v
}
BREAKPOINT {
    LOCAL k
    SOLVE fill METHOD cnexp
    if (v > peak && !(t < 1)) { peak = v }
    k = floor((v + 100)/70)
    if (k >= 0 && k < 3) { seen[k] = seen[k] + dt }
    bin = seen[1]
}
DERIVATIVE fill { ko' = 0.05*ik + 20*cai + (2.5 - ko)/10 }
