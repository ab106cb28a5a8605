: The potassium current that calcium opens, which slows a train of spikes.
: Equations: Destexhe, Contreras, Sejnowski and Steriade (1994), "A model of spindle
: rhythmicity in the isolated thalamic reticular nucleus", J Neurophysiol 72:803.

NEURON {
    SUFFIX calcium_activated
    USEION k READ ek WRITE ik
    USEION ca READ cai
    RANGE gbar
}

PARAMETER {
    gbar = 0.002 (S/cm2)
    binds = 48 (/ms-mM2)
    unbinds = 0.03 (/ms)
}

ASSIGNED {
    v (mV)
    ek (mV)
    ik (mA/cm2)
    cai (mM)
}

STATE { m }

INITIAL {
    m = binds*cai*cai/(binds*cai*cai + unbinds)
}

BREAKPOINT {
    SOLVE gate METHOD cnexp
    ik = gbar*m*m*(v - ek)
}

DERIVATIVE gate {
    m' = binds*cai*cai*(1 - m) - unbinds*m
}
