: A potassium channel with one gate. docs/walkthrough.md follows it through the compiler.
NEURON {
    SUFFIX gate
    USEION k READ ek WRITE ik
    RANGE gbar
}
PARAMETER {
    gbar = 0.01 (S/cm2)
    q10 = 3
}
ASSIGNED { v (mV)  celsius (degC)  ek (mV)  ik (mA/cm2)  minf  tau (ms) }
STATE { m }
INITIAL {
    rates(v)
    m = minf
}
BREAKPOINT {
    SOLVE states METHOD cnexp
    ik = gbar*m^2*(v - ek)
}
DERIVATIVE states {
    rates(v)
    m' = (minf - m)/tau
}
PROCEDURE rates(v (mV)) {
    minf = 1/(1 + exp(-(v + 35)/10))
    tau = 100/(exp((v + 35)/20) + exp(-(v + 35)/20))/q10^((celsius - 22)/10)
}
