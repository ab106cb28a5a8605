"""Writes small NMODL files at random, in NEURON's dialect or in Arbor's.

Each has the states a, b and c, and the ASSIGNED variables r and s, all of which reach its current.
Values stay near 1, so that any difference from the simulator is a difference in meaning.
"""

import dataclasses
import random

STATES = ("a", "b", "c")
ASSIGNED = ("r", "s")
GIVEN = ("p", "q", "k")  # A RANGE parameter, a GLOBAL one and a CONSTANT.
EVENT_TIMES = (0.06, 0.16, 0.17, 0.31)
WEIGHT = 0.25
METHODS = {
    "neuron": (
        *("cnexp", "derivimplicit", "euler", "runge", "sparse", "steadystate"),
        *("procedure", "after_cvode", "linear", "nonlinear"),
    ),
    "arbor": ("cnexp", "sparse", "coupled", "steadystate", "linear"),
}


@dataclasses.dataclass(frozen=True)
class Sample:
    name: str
    text: str
    is_point: bool
    takes_events: bool


@dataclasses.dataclass(frozen=True)
class _Scope:
    readable: tuple
    writable: tuple

    def with_names(self, names):
        return _Scope((*self.readable, *names, *names), (*self.writable, *names))


def sample(dialect, seed):
    return _Writer(dialect, seed).sample()


class _Writer:
    def __init__(self, dialect, seed):
        self.random = random.Random(f"{dialect} {seed}")
        self.pick = self.random.choice
        self.name = f"m{seed}"
        self.is_neuron = dialect == "neuron"
        self.method = METHODS[dialect][seed % len(METHODS[dialect])]
        self.functions, self.procedures = [], []
        self.tabled = set()
        # Most files are tame, so that few are refused; the others try the compilers' corners.
        self.daring = self.pick((0, 0.05, 0.2))

    def chance(self, probability):
        return self.random.random() < probability

    def number(self):
        return str(round(self.random.uniform(0.1, 1.5), 2))

    def leaf(self, scope):
        name = self.pick(scope.readable) if self.chance(0.75) else self.number()
        return "(v/70)" if name == "v" else name

    def expression(self, scope, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.leaf(scope)
        if self.functions and self.chance(0.25):
            return self.call(self.functions, scope, depth - 1)
        if self.is_neuron and self.chance(self.daring):
            return f"({self.condition(scope)})"
        forms = ("({} + {})", "({} - {})", "{}*{}", "{}/(1 + ({})^2)", "tanh({})", "sin({})")
        forms += ("exp(-({})^2)", "(-{})") + (("fabs({})",) if self.chance(0.15) else ())
        return self.pick(forms).format(*(self.expression(scope, depth - 1) for _ in range(2)))

    def call(self, callees, scope, depth=1):
        name, arity = self.pick(callees)
        arguments = (
            self.pick(scope.readable) if self.chance(0.5) else self.expression(scope, depth)
            for _ in range(arity)
        )
        return f"{name}({', '.join('v/70' if one == 'v' else one for one in arguments)})"

    def condition(self, scope, may_join=True):
        if may_join and self.chance(0.2):
            joint = self.pick((" && ", " || "))
            return joint.join(self.condition(scope, may_join=False) for _ in range(2))
        # The right side has a digit more than any value, so that rounding decides nothing.
        relation = self.pick(("<", ">", "<=", ">=", "<", ">"))
        return f"{self.expression(scope, 1)} {relation} {self.number()}13"

    def rate(self, scope):
        terms = f"{self.number()} + tanh({self.expression(scope, 1)})^2"
        return terms if self.chance(self.daring) else f"({terms})"

    def fresh_names(self, pool, count):
        hiding = (*GIVEN, *ASSIGNED, *STATES, "v", "x", "u")
        names = (self.pick(hiding) if self.chance(self.daring) else one for one in pool[:count])
        return tuple(dict.fromkeys(names))

    def statements(self, scope, depth=1):
        return [line for _ in range(self.random.randint(0, 3)) for line in self.one(scope, depth)]

    def one(self, scope, depth):
        if depth > 0 and self.chance(0.25):
            lines = [f"if ({self.condition(scope)}) {{", *self.arm(scope, depth - 1)]
            if self.chance(0.5):
                lines += ["} else {", *self.arm(scope, depth - 1)]
            return [*lines, "}"]
        if self.is_neuron and depth > 0 and self.chance(0.08):
            inner = _Scope((*scope.readable, "n"), scope.writable)
            return ["FROM n = 1 TO 2 {", *self.one(inner, 0), "}"]
        if self.procedures and self.chance(0.3 if self.is_neuron else 0.15):
            return [self.call(self.procedures, scope)]
        target = self.pick(STATES if self.chance(self.daring / 2) else scope.writable)
        if self.functions and self.chance(0.2):
            return [f"{target} = {self.call(self.functions, scope)}"]
        return [f"{target} = tanh({self.expression(scope)})"]

    def arm(self, scope, depth):
        has_locals = self.is_neuron and self.chance(0.2)
        lines, scope = self.declare(scope, ("z",)) if has_locals else ([], scope)
        return lines + self.one(scope, depth)

    def declare(self, scope, pool=("x", "y"), taken=()):
        """The lines that declare and set some LOCALs, and the scope after them."""
        names = self.fresh_names(pool, self.random.randint(1, len(pool)))
        names = tuple(name for name in names if name not in taken) or pool[-1:]
        outer = _Scope(tuple(one for one in scope.readable if one not in names), ())
        lines = [f"{name} = {self.expression(outer, 1)}" for name in names]
        return [f"LOCAL {', '.join(names)}", *lines], scope.with_names(names)

    def scope(self, *more):
        seen = (*GIVEN, *more) + (ASSIGNED if self.chance(0.5) else ())
        return _Scope(seen + (STATES if self.chance(0.15 + self.daring) else ()), ASSIGNED)

    def callable(self, name, is_function):
        arguments = self.fresh_names(("u", "w"), self.random.randint(1, 2))
        scope = self.scope(*(["v"] if self.is_neuron and self.chance(0.2) else []))
        writable = () if is_function and not self.chance(self.daring) else ASSIGNED
        writable += arguments if self.chance(self.daring) else ()
        scope = _Scope((*scope.readable, *arguments, *arguments), writable)
        lines, scope = self.declare(scope, taken=arguments)
        listed = None if is_function else self.pick(ASSIGNED)
        is_free = listed not in {*self.tabled, *arguments, *lines[0].replace(",", "").split()}
        if self.is_neuron and len(arguments) == 1 and is_free and self.chance(0.6):
            self.tabled.add(listed or name)
            depends = self.pick(("", "", "DEPEND q ", "DEPEND r ", "DEPEND s, celsius "))
            if {*depends.replace(",", "").split()} & {
                *arguments,
                *lines[0].replace(",", "").split(),
            }:
                depends = ""
            lines.insert(1, f"TABLE {listed or ''} {depends}FROM -2 TO 2 WITH 7")
        lines += self.statements(scope)
        lines.append(f"{listed or name} = tanh({self.expression(scope)})")
        if self.chance(self.daring):
            lines += self.one(scope, 1)
        (self.functions if is_function else self.procedures).append((name, len(arguments)))
        keyword = "FUNCTION" if is_function else "PROCEDURE"
        return _block(f"{keyword} {name}({', '.join(arguments)})", lines)

    def prelude(self):
        lines, scope = self.declare(self.scope("v"), taken=STATES)
        lines += self.statements(scope)
        if self.chance(self.daring):
            bounds = ("if (a < 0.4) { a = 0.4 }", "b = 0.9*b", "if (c > 0.3) { c = 0.9*c }")
            lines.append(self.pick(bounds if self.is_neuron else (*bounds, "a = max(a, 0.4)")))
        return lines, scope

    def derivatives(self):
        lines, scope = self.prelude()
        plain = _Scope(tuple(one for one in scope.readable if one not in STATES), scope.writable)
        lines[0] += ", first, second"
        for state, other in zip(STATES, (*STATES[1:], STATES[0]), strict=True):
            forms = ("({0} - {2})/{1}", "{0} - {1}*{2}", "-{1}*{2}", "{1}*(1 - {2}) - {0}*{2}")
            if self.method == "coupled":
                forms = ("{0}*{3} - {1}*{2}", "-{1}*{2}", "{1}*({3} - {2})")
                forms += ("{0} - {1}*{2}*{3}",) * self.chance(0.5)
            elif self.method != "cnexp":
                forms += ("{0}*{3} - {1}*{2}", "{0} - {1}*{2}*{3}")
            rates = [f"({self.rate(plain)})" for _ in range(2)]
            if self.is_neuron or self.chance(0.3):
                # NEURON's translator aborts at a power or a comparison in an equation.
                lines += [f"first = {rates[0]}", f"second = {rates[1]}"]
                rates = ["first", "second"]
            equation = f"{state}' = " + self.pick(forms).format(*rates, state, other)
            if self.chance(self.daring / 2):
                equation = f"if ({self.condition(scope)}) {{\n{equation}\n}}"
            lines += [equation, *(self.one(scope, 1) if self.chance(0.15) else [])]
        return _block("DERIVATIVE advance", lines)

    def scheme(self):
        lines, scope = self.prelude()
        is_plain = self.method == "steadystate" or self.chance(0.5)
        if not is_plain and self.chance(0.4):
            lines.append(f"COMPARTMENT {self.pick(('p', 'k + 1', '2'))} {{a b c}}")
        reactions = ["a <-> b", "b <-> c"]
        if not is_plain:
            reactions.append(self.pick(("a + b <-> c", "2a <-> c", "a <-> c", "a + p <-> c")))
        lines += [f"~ {one} ({self.rate(scope)}, {self.rate(scope)})" for one in reactions]
        if self.is_neuron and not is_plain:
            extra = (f"~ a << ({self.rate(scope)})", f"~ c -> ({self.rate(scope)})", "r = f_flux")
            lines += [self.pick(extra), *self.statements(scope)]
        if self.method == "steadystate" or (is_plain and self.chance(0.5)):
            lines.append(f"CONSERVE {' + '.join(self.random.sample(STATES, 3))} = 1")
        return _block("KINETIC advance", lines)

    def equations(self):
        given = _Scope(("p", "q", "k", "v"), ())
        lines = []
        for state, other in zip(STATES, (*STATES[1:], STATES[0]), strict=True):
            term = f"{other}*{other}" if self.method == "nonlinear" else other
            lines.append(f"~ 4*{state} + 0.5*{term} = 1 + p*{self.leaf(given)}")
        return _block(f"{self.method.upper()} advance", lines)

    def solved_block(self):
        """The block, and the SOLVE statements for INITIAL and for BREAKPOINT."""
        method = self.method
        if method in {"linear", "nonlinear"}:
            in_steps = self.is_neuron and self.chance(0.5)
            return (
                self.equations(),
                ["SOLVE advance"] * (not in_steps),
                ["SOLVE advance"] * in_steps,
            )
        if method in {"procedure", "after_cvode"}:
            lines, scope = self.prelude()
            lines += [f"{one} = {one} + dt*({self.rate(scope)} - {one})" for one in STATES]
            if self.chance(0.4):
                lines.append("if (at_time(0.2)) { state_discontinuity(b, b + 0.3) }")
            solve = "SOLVE advance" + " METHOD after_cvode" * (method == "after_cvode")
            return _block("PROCEDURE advance()", lines), [], [solve]
        if method in {"sparse", "steadystate"}:
            settle = ["SOLVE advance STEADYSTATE sparse"] * (method == "steadystate")
            return self.scheme(), settle, ["SOLVE advance METHOD sparse"]
        method = "sparse" if method == "coupled" else method
        return self.derivatives(), [], [f"SOLVE advance METHOD {method}"]

    def receiver(self):
        arguments = ("weight", "count") if self.is_neuron and self.chance(0.5) else ("weight",)
        scope = self.scope(*arguments, *(["v"] if self.chance(0.5) else []))
        lines, scope = self.declare(scope, taken=STATES)
        if len(arguments) == 2:
            lines += ["INITIAL { count = 0.5 }"] * self.chance(0.5) + ["count = count + 0.1"]
        lines += self.statements(scope)
        jump = f"a + weight*tanh({self.expression(scope)})^2"
        plain = not self.is_neuron or self.chance(0.7)
        lines.append(f"a = {jump}" if plain else f"state_discontinuity(a, {jump})")
        if self.is_neuron and self.chance(0.6):
            first, second = self.random.sample(("net_send(0.163, 1)", "net_send(0.087, 2)"), 2)
            lines += [
                f"if (flag == 0 && waits == 0) {{ waits = 1 {first} {second} }}",
                "else if (flag == 0) { net_move(t + 0.044) }",
                "else if (flag == 1) { waits = 0 c = c + t }",
                "else { b = b + t }",
            ]
        return _block(f"NET_RECEIVE({', '.join(arguments)})", lines)

    def interface(self, is_point):
        lines = [f"{'POINT_PROCESS' if is_point else 'SUFFIX'} {self.name}", "RANGE p, r"]
        lines += ["NONSPECIFIC_CURRENT i", self.pick(("", "RANGE s", "GLOBAL s" * self.is_neuron))]
        lines += ["THREADSAFE"] * self.chance(0.3)
        return _block("NEURON", lines)

    def sample(self):
        is_point = self.chance(0.4)
        takes_events = is_point and self.chance(0.8)
        blocks = [
            self.callable(f"f{n}", is_function=self.chance(0.5))
            for n in range(self.random.randint(0, 3))
        ]
        if self.chance(self.daring):
            self.random.shuffle(blocks)
        solved, initial_solve, step_solve = self.solved_block()

        locals_, scope = self.declare(self.scope("v"), taken=(*STATES, *ASSIGNED))
        values = [f"{name} = {self.number()}/2" for name in (*STATES, *ASSIGNED)]
        if self.is_neuron:
            values = [line for line in values if self.chance(0.85)]
        initial = [locals_[0], *values, *locals_[1:], *self.statements(scope), *initial_solve]

        lines, scope = self.prelude() if self.chance(0.5) else ([], None)
        if self.is_neuron and self.chance(0.15):
            lines.append("if (t > due + 0.21) { state_discontinuity(c, c + 0.2) due = t }")
        scale = 0.05 if is_point else 0.005
        lines.append(f"i = {scale}*(2 + tanh(a + 0.7*b + 0.4*c + 0.3*r + 0.2*s))*(v + 20)")
        # NEURON wants LOCAL first in a block, and Arbor SOLVE.
        step = lines[:-1] + step_solve + lines[-1:] if self.is_neuron else step_solve + lines
        parts = [
            self.interface(is_point),
            f"PARAMETER {{ p = {self.number()} q = {self.number()} }}",
            f"CONSTANT {{ k = {self.number()} }}",
            f"ASSIGNED {{ r s {'v i dt celsius waits due' * self.is_neuron} }}",
            "STATE { a b c }",
            _block("INITIAL", initial),
            _block("BREAKPOINT", step),
            solved,
            *blocks,
            *([self.receiver()] if takes_events else []),
        ]
        return Sample(self.name, "\n".join(parts) + "\n", is_point, takes_events)


def _block(heading, lines):
    return "\n".join([heading + " {", *(f"    {line}" for line in lines if line), "}"])
