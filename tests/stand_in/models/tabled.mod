: NEURON's dialect, with a TABLE that depends on the temperature and on dt.
NEURON { SUFFIX tabled  USEION k READ ek WRITE ik  RANGE gbar }
PARAMETER { gbar = 0.01  half = -35 }
ASSIGNED { v celsius dt ek ik steady share }
STATE { n }
INITIAL { n = 0.2 }
BREAKPOINT {
    SOLVE advance
    ik = gbar*n*n*(v - ek)
}
PROCEDURE advance() {
    rates(v)
    n = n + share*(steady - n)
}
PROCEDURE rates(v) {
    TABLE steady, share DEPEND celsius, dt, half FROM -100 TO 100 WITH 40
    steady = 1/(1 + exp((half - v)/9))
    share = 1 - exp(-dt*3^((celsius - 6.3)/10)*(1 + steady))
}
