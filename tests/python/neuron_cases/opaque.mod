: C code in the step.
NEURON { SUFFIX opaque  NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
BREAKPOINT {
VERBATIM
    i = 1e-4*(v + 70);
ENDVERBATIM
}
