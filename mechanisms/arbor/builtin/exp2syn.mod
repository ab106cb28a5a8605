: A conductance exp(-t/tau2) - exp(-t/tau1), scaled so that its peak is the
: event's weight, in uS.
NEURON {
    POINT_PROCESS exp2syn
    NONSPECIFIC_CURRENT i
    RANGE tau1, tau2, e
}

PARAMETER {
    tau1 = 0.5 (ms)
    tau2 = 2 (ms)
    e = 0 (mV)
}

STATE { A B }

ASSIGNED { factor }

INITIAL {
    LOCAL peak_time
    peak_time = log(tau2/tau1)*tau1*tau2/(tau2 - tau1)
    factor = 1/(exp(-peak_time/tau2) - exp(-peak_time/tau1))
    A = 0
    B = 0
}

BREAKPOINT {
    SOLVE decay METHOD cnexp
    i = (B - A)*(v - e)
}

DERIVATIVE decay {
    A' = -A/tau1
    B' = -B/tau2
}

NET_RECEIVE(weight) {
    A = A + factor*weight
    B = B + factor*weight
}
