: AFTER SOLVE reads a conductance that no script can see.
NEURON { THREADSAFE  SUFFIX charged  USEION k READ ek WRITE ik  RANGE charge }
ASSIGNED { v ek ik g charge dt }
STATE { n }
INITIAL { n = 0.1  charge = 0 }
BREAKPOINT { SOLVE gate METHOD cnexp  g = 0.002*n  ik = g*(v - ek) }
DERIVATIVE gate { n' = (1/(1 + exp(-(v + 40)/8)) - n)/2 }
AFTER SOLVE { charge = charge + g*ik*dt }
