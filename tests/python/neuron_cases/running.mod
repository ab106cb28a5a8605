: Each instance reads the sum that the one before it has left.
NEURON { SUFFIX running  NONSPECIFIC_CURRENT i  GLOBAL total }
ASSIGNED { v i total }
BREAKPOINT { total = 0.9*total + 1e-6*v  i = total }
