NEURON { SUFFIX pool  USEION ca READ ica WRITE cai }
PARAMETER { decay = 5  diam }
STATE { cai }
INITIAL { cai = 1e-4 }
BREAKPOINT {
    SOLVE flow METHOD cnexp
}
DERIVATIVE flow { cai' = 1e-3/diam - ica - cai/decay }
