: Its text does not say what it computes. At rest the gate still stands still.
NEURON { THREADSAFE  SUFFIX disguised  NONSPECIFIC_CURRENT i }
VERBATIM
#define hoc_Exp(x) (1.01*hoc_Exp(x))
ENDVERBATIM
ASSIGNED { v i }
STATE { n }
INITIAL { n = 1/(1 + exp(-(v + 40)/9)) }
BREAKPOINT { SOLVE gate METHOD cnexp  i = 1e-3*n*(v + 80) }
DERIVATIVE gate { n' = (1/(1 + exp(-(v + 40)/9)) - n)*cosh((v + 40)/60) }
