: A TABLE that also reads a GLOBAL and a RANGE parameter which are not under DEPEND.
NEURON { SUFFIX tabled  USEION k READ ek WRITE ik  RANGE gbar, slope  GLOBAL half, ninf, tau  THREADSAFE }
PARAMETER { gbar = 0.002  half = -40  slope = 9 }
ASSIGNED { v ek ik ninf tau celsius }
STATE { n }
INITIAL { rates(v)  n = ninf }
BREAKPOINT { SOLVE gate METHOD cnexp  ik = gbar*n*(v - ek) }
DERIVATIVE gate { rates(v)  n' = (ninf - n)/tau }
PROCEDURE rates(v) {
    TABLE ninf, tau DEPEND celsius FROM -100 TO 60 WITH 80
    ninf = 1/(1 + exp((half - v)/slope))
    tau = 2*2^((6.3 - celsius)/10)
}
