: C code, WATCH, FOR_NETCONS and RANDOM outside the step. They read hidden variables that it sets.
NEURON { THREADSAFE  POINT_PROCESS Plastic  USEION ca WRITE ica  NONSPECIFIC_CURRENT i  RANDOM noise  BBCOREPOINTER spare }
PARAMETER { e = 0 }
ASSIGNED { v i ica drive peak spare }
STATE { g }
VERBATIM
static double halved(double x) { return x/2; }
static void bbcore_write(double*, int*, int*, int*, _threadargsproto_) {}
static void bbcore_read(double*, int*, int*, int*, _threadargsproto_) {}
ENDVERBATIM
INITIAL { random_setseq(noise, 0)  net_send(0, 1) }
BREAKPOINT {
    SOLVE decay METHOD cnexp
    drive = v - e
    peak = g*g
    i = 0.9*g*drive
    ica = 0.1*g*drive
}
DERIVATIVE decay { g' = -g/2 }
FUNCTION bonus() {
VERBATIM
    _lbonus = halved(peak);
ENDVERBATIM
}
FUNCTION depolarised() { depolarised = (v + 100)/100 }
NET_RECEIVE (weight, gain) {
    if (flag == 0) {
        g = g + weight*(1 + gain)*random_uniform(noise)*depolarised() + bonus() - 1e-7*drive
    } else if (flag == 1) {
        WATCH (v > -20) 2
    } else {
        FOR_NETCONS (w, more) { more = more + 0.1 }
    }
}
