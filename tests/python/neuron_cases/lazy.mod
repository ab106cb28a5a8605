: Not thread-safe, so a call fills the TABLE. That also sets `factor`, which the current reads.
NEURON { SUFFIX lazy  NONSPECIFIC_CURRENT i  GLOBAL factor, ninf }
PARAMETER { g = 0.001  half = -50 }
ASSIGNED { v i factor ninf celsius }
STATE { n }
LOCAL share
INITIAL { rates(v)  n = ninf }
BREAKPOINT { SOLVE advance  i = factor*g*n*(v + 80) }
PROCEDURE advance() { rates(v)  n = n + share*(ninf - n) }
PROCEDURE rates(v) {
    TABLE ninf, share DEPEND celsius, dt FROM -100 TO 60 WITH 80
    factor = 2^((celsius - 6.3)/10)
    ninf = 1/(1 + exp((half - v)/9))
    share = 1 - exp(-dt*factor/3)
}
