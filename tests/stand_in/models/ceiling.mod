NEURON { VOLTAGE_PROCESS ceiling  GLOBAL most }
PARAMETER { most = -20 }
BREAKPOINT { v = min(v, most) }
