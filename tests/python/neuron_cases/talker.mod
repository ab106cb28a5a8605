: Prints a hidden variable once in a run, after it has advanced its state.
NEURON { SUFFIX talker  NONSPECIFIC_CURRENT i }
ASSIGNED { v i hidden }
STATE { n }
BREAKPOINT { SOLVE advance  hidden = floor(t + 0.5)  i = 1e-3*n*(v + 80) }
PROCEDURE advance() {
    n = n + 0.01*(0.5 - n)
    if (fabs(t - 2) < 0.01) { printf("talker at %g\n", hidden) }
}
