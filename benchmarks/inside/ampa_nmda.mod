: An excitatory synapse with a fast AMPA and a slow NMDA conductance, each the
: difference of two exponentials. The magnesium block is that of Jahr and Stevens.

NEURON {
    POINT_PROCESS AmpaNmda
    NONSPECIFIC_CURRENT i
    RANGE ampa_rise, ampa_decay, nmda_rise, nmda_decay, nmda_ratio, e, g_ampa, g_nmda
}

PARAMETER {
    ampa_rise = 0.2 (ms)
    ampa_decay = 1.7 (ms)
    nmda_rise = 0.3 (ms)
    nmda_decay = 43 (ms)
    nmda_ratio = 0.7
    e = 0 (mV)
    mg = 1 (mM)
}

ASSIGNED {
    v (mV)
    i (nA)
    g_ampa (uS)
    g_nmda (uS)
}

STATE {
    a_ampa (uS)
    b_ampa (uS)
    a_nmda (uS)
    b_nmda (uS)
}

INITIAL {
    a_ampa = 0
    b_ampa = 0
    a_nmda = 0
    b_nmda = 0
}

BREAKPOINT {
    SOLVE decay METHOD cnexp
    g_ampa = b_ampa - a_ampa
    g_nmda = (b_nmda - a_nmda)/(1 + exp(-0.062*v)*mg/3.57)
    i = (g_ampa + g_nmda)*(v - e)
}

DERIVATIVE decay {
    a_ampa' = -a_ampa/ampa_rise
    b_ampa' = -b_ampa/ampa_decay
    a_nmda' = -a_nmda/nmda_rise
    b_nmda' = -b_nmda/nmda_decay
}

NET_RECEIVE(weight (uS)) {
    a_ampa = a_ampa + weight
    b_ampa = b_ampa + weight
    a_nmda = a_nmda + nmda_ratio*weight
    b_nmda = b_nmda + nmda_ratio*weight
}
