: Looks tables up inside Newton's loop, one of them twice.
NEURON {
    SUFFIX tabled_implicit
    USEION k READ ek WRITE ik
    RANGE gbar, steady, tau
    THREADSAFE
}
PARAMETER { gbar = 0.0002  half = -50 }
ASSIGNED { v  ek  ik  steady  tau }
STATE { n }
INITIAL {
    rates(v)
    n = steady
}
BREAKPOINT {
    SOLVE states METHOD derivimplicit
    ik = gbar*n*(v - ek)
}
DERIVATIVE states {
    rates(v)
    n' = (steady - n)*(1 + n*n)/(tau*(drag(v) + drag(-v/2)))
}
PROCEDURE rates(u) {
    TABLE steady, tau DEPEND half FROM -100 TO 50 WITH 11
    steady = 1/(1 + exp((half - u)/12))
    tau = 2 + steady
}
FUNCTION drag(u) {
    TABLE FROM -100 TO 100 WITH 5
    drag = 1 + u*u/5000
}
