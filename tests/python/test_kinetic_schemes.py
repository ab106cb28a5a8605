"""Markov schemes against exact backward Euler, and states that decay to nothing."""

import platform
import sys
from fractions import Fraction

import numpy as np
import pytest

import mechfuse as mf

DT = 0.025


def cells_of(folder, text, semantics="neuron", size=1, **options):
    (folder / "m.mod").write_text(text)
    return mf.Population(mf.load(folder / "m.mod", semantics=semantics), size, dt=DT, **options)


def scheme(reactions, start, conserve):
    names = [f"s{k}" for k in range(len(start))]
    lines = [f"~ s{a} <-> s{b} ({forward!r}, {back!r})" for a, b, forward, back in reactions]
    if conserve:
        lines.append(f"CONSERVE {' + '.join(names)} = 1")
    initial = [f"{name} = {x!r}" for name, x in zip(names, start, strict=True)]
    return "\n".join(
        [
            "NEURON { SUFFIX m }",
            f"STATE {{ {' '.join(names)} }}",
            *("INITIAL {", *initial, "}"),
            "BREAKPOINT { SOLVE k METHOD sparse }",
            *("KINETIC k {", *lines, "}"),
        ]
    )


def exact_step(reactions, start, replaced):
    """In rational arithmetic; the equation of `replaced`, if any, gives way to CONSERVE."""
    n = len(start)
    rows = [[Fraction(i == j) for j in range(n)] + [Fraction(start[i])] for i in range(n)]
    for a, b, forward, back in reactions:
        for source, sink, rate in ((a, b, forward), (b, a, back)):
            rows[source][source] += Fraction(DT) * Fraction(rate)
            rows[sink][source] -= Fraction(DT) * Fraction(rate)
    if replaced is not None:
        rows[replaced] = [Fraction(1)] * (n + 1)
    for k in range(n):
        rows[k] = [x / rows[k][k] for x in rows[k]]
        for i in set(range(n)) - {k}:
            rows[i] = [x - rows[i][k] * y for x, y in zip(rows[i], rows[k], strict=True)]
    return [float(row[n]) for row in rows]


@pytest.mark.parametrize("semantics", ["neuron", "arbor"])
@pytest.mark.parametrize("conserve", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_stiff_scheme_keeps_the_digits_of_every_state(tmp_path, semantics, conserve, seed):
    random = np.random.default_rng(seed)
    n = 3 + 2 * seed
    pairs = [(k, random.integers(k)) for k in range(1, n)]
    pairs += [random.choice(n, 2, replace=False) for _ in range(n // 2)]
    reactions = [(a, b, *(10 ** random.uniform(-6, 9, 2)).tolist()) for a, b in pairs]
    # The sum is not 1, which shows whose equation CONSERVE replaces.
    start = random.uniform(0, 0.5 / n, n).tolist()
    cells = cells_of(tmp_path, scheme(reactions, start, conserve), semantics, backend="interpreter")
    cells.run(steps=1, progress=False)
    replaced = {"arbor": 0, "neuron": n - 1}[semantics] if conserve else None
    got = [cells[f"m.s{k}"][0] for k in range(n)]
    # With a CONSERVE, NEURON's own elimination is used, and loses the digits that it loses.
    lost = 1e-10 if conserve and semantics == "neuron" else 0
    np.testing.assert_allclose(got, exact_step(reactions, start, replaced), rtol=1e-14, atol=lost)


def test_conserve_may_cover_states_that_exchange_with_others(tmp_path):
    text = scheme([(0, 1, 3.0, 5.0), (1, 2, 7.0, 2.0)], [0.5, 0.5, 0.25], conserve=True)
    cells = cells_of(tmp_path, text.replace(" + s2 = 1", " = 1"), backend="interpreter")
    cells.run(steps=3, progress=False)
    assert cells["m.s0"][0] + cells["m.s1"][0] == pytest.approx(1, abs=1e-15)
    assert cells["m.s2"][0] > 0.3


def test_a_step_in_initial_is_neurons_alone(tmp_path):
    text = scheme([(0, 1, 3.0, 2.0)], [1.0, 0.0], conserve=False)
    text = text.replace("s1 = 0.0", "s1 = 0.0\nSOLVE k METHOD sparse")
    cells = cells_of(tmp_path, text, "auto", backend="interpreter")
    cells.initialize()
    assert cells["m.s1"][0] == pytest.approx(exact_step([(0, 1, 3, 2)], [1, 0], None)[1])
    assert "only NEURON" in mf.Mechanism.parse(text).semantics_reason
    with pytest.raises(mf.Error, match=r"m\.mod:6:.* dt is 0 in INITIAL"):
        cells_of(tmp_path, text, "arbor", backend="interpreter")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 flushes to zero")
@pytest.mark.parametrize("math", ["strict", "fast"])
def test_only_strict_mode_keeps_subnormal_states(tmp_path, math):
    text = """NEURON { SUFFIX m }
        STATE { x }
        INITIAL { x = 1e-300 }
        BREAKPOINT { x = 0.75*x }"""
    cells = cells_of(tmp_path, text, size=4099, math=math, threads=2)
    cells.run(steps=2000, progress=False)
    assert set(cells["m.x"] > 0) == {math == "strict"}
    assert sys.float_info.min / 2 > 0


def test_states_that_divide_are_not_flushed(tmp_path):
    text = """NEURON { SUFFIX m NONSPECIFIC_CURRENT i }
        ASSIGNED { v i }
        STATE { x }
        INITIAL { x = 1e-300 }
        BREAKPOINT { SOLVE fade METHOD cnexp  i = 1e-4*(x/(x + x))*(v + 60) }
        DERIVATIVE fade { x' = -5*x }"""
    cells = cells_of(tmp_path, text, size=3)
    cells.run(steps=2000, progress=False)
    assert 0 < cells["m.x"][0] < sys.float_info.min
    assert -65 < cells["v"][0] < -60


def test_states_that_are_compared_with_zero_are_not_flushed(tmp_path):
    text = """NEURON { SUFFIX m RANGE alive }
        ASSIGNED { alive }
        STATE { x }
        INITIAL { x = 1e-300 }
        BREAKPOINT { SOLVE fade METHOD cnexp  if (x > 0) { alive = 1 } else { alive = 0 } }
        DERIVATIVE fade { x' = -5*x }"""
    cells = cells_of(tmp_path, text, size=3)
    cells.run(steps=2000, progress=False)
    assert cells["m.alive"][0] == 1


def test_a_concentration_whose_logarithm_is_taken_is_not_flushed(tmp_path):
    (tmp_path / "pool.mod").write_text("""NEURON { SUFFIX pool USEION ca WRITE cai }
        STATE { cai }
        INITIAL { cai = 1e-300 }
        BREAKPOINT { SOLVE fade METHOD cnexp }
        DERIVATIVE fade { cai' = -5*cai }""")
    (tmp_path / "probe.mod").write_text("""NEURON { SUFFIX probe USEION ca READ cai RANGE p }
        ASSIGNED { cai p }
        BREAKPOINT { p = log(cai) }""")
    cells = mf.Population(mf.load(tmp_path, semantics="neuron"), 3)
    cells.run(steps=2000, progress=False)
    assert -745 < cells["probe.p"][0] < -708
