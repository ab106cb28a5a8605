: In NEURON g never reaches 0: it stays at the least subnormal number.
NEURON { THREADSAFE  POINT_PROCESS Fading  NONSPECIFIC_CURRENT i  RANGE firsts, seen }
ASSIGNED { v i firsts seen }
STATE { g }
INITIAL { g = 0  firsts = 0 }
BREAKPOINT { SOLVE decay METHOD cnexp  i = g*v }
DERIVATIVE decay { g' = -g/0.05 }
NET_RECEIVE (w) {
    if (g == 0) { firsts = firsts + 1 }
    g = g + w
VERBATIM
    seen = v;
ENDVERBATIM
}
