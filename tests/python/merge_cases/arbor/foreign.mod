: Only NEURON accepts this, so it keeps NEURON's exponential and conductance.
NEURON {
    SUFFIX foreign
    USEION k READ ek WRITE ik
    RANGE gbar
}
PARAMETER { gbar = 0.002 }
ASSIGNED { v  ek  ik  total }
STATE { n[2] }
INITIAL { FROM k = 0 TO 1 { n[k] = steady(k) } }
BREAKPOINT {
    SOLVE relax
    total = total + 1e-5
    ik = gbar*(1 + total)*pow(n[0], 3)*n[1]^1.5*(v - ek)*steady(2)
}
PROCEDURE relax() {
    FROM k = 0 TO 1 { n[k] = n[k] + (1 - exp(-dt/(2 + k)))*(steady(k) - n[k]) }
}
FUNCTION steady(k) { steady = 1/(1 + exp(-(v + 40 + 5*k)/10)) }
