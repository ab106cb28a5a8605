: Coarse tables, one of which calls the other and leaves a GLOBAL behind.
NEURON {
    SUFFIX tabled
    USEION na READ ena WRITE ina
    RANGE gbar
    GLOBAL scale, half, steady
    THREADSAFE
}
PARAMETER { gbar = 0.001  half = -40  top = 50 }
ASSIGNED { v  celsius  ena  ina  scale  steady[2]  tau }
STATE { m[2] }
LOCAL offset
INITIAL {
    offset = 1
    rates(v)
    FROM k = 0 TO 1 { m[k] = steady[k] }
}
BREAKPOINT {
    SOLVE relax
    ina = scale*gbar*m[0]*m[1]*gate(v + offset)*(v - ena)
}
PROCEDURE relax() {
    rates(v)
    FROM k = 0 TO 1 { m[k] = m[k] + (1 - exp(-dt/tau))*(steady[k] - m[k]) }
}
FUNCTION gate(u) {
    TABLE DEPEND half FROM -2*top TO top WITH 13
    gate = 1/(1 + exp((half - u)/9))
}
PROCEDURE rates(u) {
    TABLE steady, tau DEPEND celsius, half FROM -70 TO 0 WITH 7
    scale = 2^((celsius - 6.3)/10)
    steady[0] = gate(u)
    steady[1] = 1 - gate(u - 5)
    tau = (1 + u*u/900)/scale
}
