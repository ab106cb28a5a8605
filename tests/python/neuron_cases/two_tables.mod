: Only one TABLE depends on celsius. The other reads `top`, far outside the voltages of the check.
NEURON { THREADSAFE  SUFFIX two_tables  NONSPECIFIC_CURRENT i  GLOBAL top }
PARAMETER { top = 300 }
ASSIGNED { v i celsius }
STATE { n }
BREAKPOINT { SOLVE gate METHOD cnexp  i = 1e-3*n*(v + 80) }
DERIVATIVE gate {
    LOCAL u
    u = v
    if (t > 1) { u = v + 300 }
    n' = rate(v)*(goal(u) - n)
}
FUNCTION rate(x) { TABLE DEPEND celsius FROM -100 TO 100 WITH 20  rate = celsius/10 }
FUNCTION goal(x) { TABLE FROM -100 TO 400 WITH 50  goal = x < top }
