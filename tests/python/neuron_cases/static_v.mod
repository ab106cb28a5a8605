: Not thread-safe, so a script that calls goal() sees the v of the last instance that has run.
NEURON { SUFFIX static_v  USEION k READ ek WRITE ik  GLOBAL ninf }
ASSIGNED { v ek ik ninf }
STATE { n }
INITIAL { n = goal() }
BREAKPOINT { SOLVE gate METHOD cnexp  ik = 0.002*n*(v - ek) }
DERIVATIVE gate { ninf = goal()  n' = (ninf - n)/2 }
FUNCTION goal() { goal = 1/(1 + exp(-(v + 40)/8)) }
