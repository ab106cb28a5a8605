: Reads, in INITIAL and in each step, what the pools have just written. Its
: BREAKPOINT counts its own runs, and it takes a Newton loop.
NEURON {
    SUFFIX follower
    USEION ca READ cai, eca WRITE ica
    USEION k READ ek, ko WRITE ik
    NONSPECIFIC_CURRENT il
    RANGE gbar, runs, first_eca, ik
}
PARAMETER { gbar = 0.00123456789  weight[2] }
ASSIGNED { v  cai  eca  ica  ek  ko  ik  il  runs  first_eca  diam }
STATE { x  w }
INITIAL {
    runs = 0
    first_eca = eca
    x = cai*100
    w = ko/10
}
BREAKPOINT {
    SOLVE move METHOD derivimplicit
    runs = runs + 1
    ica = gbar*x*(v - eca)/(1 + exp(-(v + 30)/8))
    ik = (gbar + weight[1])*w^2.5*(v - ek)*10/diam
    il = 1e-4*(v + 60)*fabs(v)/60
}
DERIVATIVE move {
    x' = 100*cai*(1 - x) - x*x*w
    w' = (ko/10 - w)/(1 + x) - w*w/7
}
