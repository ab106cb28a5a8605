NEURON { SUFFIX follower  NONSPECIFIC_CURRENT i  POINTER source  THREADSAFE }
ASSIGNED { v i source }
STATE { x }
BREAKPOINT { SOLVE follow METHOD cnexp  i = 1e-4*x*(v + 70) }
DERIVATIVE follow { x' = (source - x)/0.5 }
