NEURON { SUFFIX looked_up  NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
STATE { n }
BREAKPOINT { SOLVE gate METHOD cnexp  i = 1e-3*n*(v + 80) }
DERIVATIVE gate { n' = (goal(v) - n)/(1 + goal(100*goal(v) - 50)) }
FUNCTION_TABLE goal(v)
