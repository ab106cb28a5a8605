: The squid axon of Hodgkin and Huxley (1952), with rest at -65 mV.
NEURON {
    SUFFIX hh
    USEION na READ ena WRITE ina
    USEION k READ ek WRITE ik
    NONSPECIFIC_CURRENT il
    RANGE gnabar, gkbar, gl, el, q10
}

PARAMETER {
    gnabar = 0.12 (S/cm2)
    gkbar = 0.036 (S/cm2)
    gl = 0.0003 (S/cm2)
    el = -54.3 (mV)
    celsius (degC)
}

STATE { m h n }

ASSIGNED { q10 }

INITIAL {
    q10 = 3^((celsius - 6.3)/10)
    m = steady(m_opening(v), m_closing(v))
    h = steady(h_opening(v), h_closing(v))
    n = steady(n_opening(v), n_closing(v))
}

BREAKPOINT {
    SOLVE gates METHOD cnexp
    ina = gnabar*m^3*h*(v - ena)
    ik = gkbar*n^4*(v - ek)
    il = gl*(v - el)
}

DERIVATIVE gates {
    LOCAL am, ah, an
    am = m_opening(v)
    ah = h_opening(v)
    an = n_opening(v)
    m' = q10*(am - (am + m_closing(v))*m)
    h' = q10*(ah - (ah + h_closing(v))*h)
    n' = q10*(an - (an + n_closing(v))*n)
}

FUNCTION steady(opening, closing) { steady = opening/(opening + closing) }

FUNCTION m_opening(v) { m_opening = exprelr(-(v + 40)/10) }
FUNCTION m_closing(v) { m_closing = 4*exp(-(v + 65)/18) }
FUNCTION h_opening(v) { h_opening = 0.07*exp(-(v + 65)/20) }
FUNCTION h_closing(v) { h_closing = 1/(1 + exp(-(v + 35)/10)) }
FUNCTION n_opening(v) { n_opening = 0.1*exprelr(-(v + 55)/10) }
FUNCTION n_closing(v) { n_closing = 0.125*exp(-(v + 65)/80) }
