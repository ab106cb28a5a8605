"""Programs and populations with the target "cuda", on the GPU or on the driver's double."""

import copy
import ctypes
import os

import numpy as np
import pytest

import mechfuse as mf
from cuda_double import compiled, loaded_nvrtc
from support import AXPY, EXAMPLES, LEAK, ROOT, command, count_spikes, output_of, read_csv
from workloads.stencils import cases

SYNAPSE = """NEURON { POINT_PROCESS synapse NONSPECIFIC_CURRENT i }
PARAMETER { tau = 2 }
ASSIGNED { i }
STATE { g }
INITIAL { g = 0 }
BREAKPOINT { SOLVE decay METHOD cnexp  i = g*scale(v)*v }
DERIVATIVE decay { g' = -g/tau }
FUNCTION_TABLE scale(v)
NET_RECEIVE(w) {
    g = g + w
    if (flag == 0) { net_send(0.5, 1) } else { net_event(t)  printf("g is %.3f", g) }
}
"""


X = np.arange(5.0) + 1


@pytest.mark.gpu("versions")
def test_one_small_call(record_property):
    y = np.ones(5)
    mf.compile(mf.Graph.parse(AXPY), target="cuda")(x=X, y=y, a=2)
    np.testing.assert_array_equal(y, 1 + 2 * X)
    if "MECHFUSE_NVRTC" not in os.environ:
        major, minor = ctypes.c_int(), ctypes.c_int()
        loaded_nvrtc().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        record_property("note", f"compiled by NVRTC {major.value}.{minor.value}")


@pytest.mark.gpu("agreement", "sanitizer")
def test_sums_within_warps_match_numpy():
    text = """mechfuse 1; symbol n; array at: i32[n] sorted; array x: f64[n]; array y: f64[n]
    scalar total: f64
    map i in 0:n { if x[i] > 2 { y[at[i]] += x[i] }; total += x[i] }"""
    random = np.random.default_rng(0)
    at, x = np.sort(random.integers(0, 90, 1001, np.int32)), random.integers(0, 9, 1001) * 1.0
    y, total = np.zeros(1001), np.zeros(())
    compiled(mf.Graph.parse(text))(at=at, x=x, y=y, total=total)
    np.testing.assert_array_equal(y, np.bincount(at, x * (x > 2), 1001))
    assert total == x.sum()


@pytest.mark.gpu
def test_float32_functions_are_within_their_rounding():
    """exprelr is checked far beyond 88.7, where float32's expm1 overflows."""
    formulas = ["exp(x[i]/2)", "expm1(x[i]/2)", "exprelr(x[i])", "log(abs(x[i]))", "tanh(x[i])"]
    body = "; ".join(f"y[{k}, i] = {formula}" for k, formula in enumerate(formulas))
    graph = mf.Graph.parse(
        f"mechfuse 1; symbol n; array x: f32[n]; array y: f32[5, n]; map i in 0:n {{ {body} }}"
    )
    x = np.float32([*np.linspace(-120, 120, 1001), 0, 1e-9, -1e-30, np.inf, -np.inf, np.nan])
    ours, theirs = np.zeros((2, 5, x.size), np.float32)
    compiled(graph)(x=x, y=ours)
    graph.interpret(x=x, y=theirs)
    assert theirs[2, x > 89].max(where=x[x > 89] < 91, initial=0) > 1e-38
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-44)


@pytest.mark.gpu
def test_mixed_math_follows_strict(examples):
    def simulate(**options):
        cells = mf.Population(examples, 33, celsius=34, **options)
        cells.initialize()
        cells["v"] = np.linspace(-90, 30, 33)
        return cells.run(steps=8, record="v", every=8)["v"][-1]

    difference = simulate(target="cuda", math="mixed") - simulate(backend="interpreter")
    assert 0 < np.abs(difference).max() < 1e-3


@pytest.mark.gpu
@pytest.mark.parametrize(("block", "tiles"), [(None, 1), (96, 3)])
def test_stencils_match_numpy(block, tiles):
    for name, case in cases(side=7, levels=11).items():
        graph = mf.Graph.parse((ROOT / f"examples/stencils/{name}.sdfg").read_text())
        ours, theirs = copy.deepcopy(case.arguments), copy.deepcopy(case.arguments)
        best = mf.auto_optimize(graph, target="cuda")
        compiled(best, block_size_x=block, tiling_factor=tiles)(**ours)
        case.numpy(**theirs)
        np.testing.assert_allclose(ours[case.output], theirs[case.output], rtol=0, atol=1e-13)


@pytest.mark.gpu("agreement", "sanitizer")
@pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")
@pytest.mark.parametrize("backend", ["optimized", "unoptimized"])
def test_a_population_follows_the_interpreter(examples, backend, capsys):
    mechanisms = [*examples.values(), mf.Mechanism.parse(SYNAPSE)]

    def simulate(**options):
        cells = mf.Population(mechanisms, 3, celsius=34, **options)
        cells.set_function_table("synapse.scale", [1, 2], [[-100, 50]])
        cells.current_clamp([0.0, 0.2, 0.4], start=1, duration=8)
        cells.connect("synapse", [2.0, 2.01], 0.001, cells=[0, 2])
        view = cells["cai"]
        first = cells.run(6, record=["v", "synapse.g"], every=4)
        seen = view.copy()
        cells["v"][1] = -20
        cells["leak.g"] = 3e-4
        cells.set_function_table("synapse.scale", [3, 2, 1], [[-100, 0, 50]])
        second = cells.run(4, record="i", every=80, cells=[1])
        values = [*first.values(), seen, second["i"], view, cells["v"], cells["synapse.g"]]
        return values, cells.emitted_events, capsys.readouterr().err

    values, events, printed = simulate(target="cuda", backend=backend)
    expected, expected_events, expected_text = simulate(backend="interpreter")
    assert count_spikes(expected[0]).any()
    assert (events, printed) == (expected_events, expected_text)
    assert (len(events), "g is" in printed) == (4, True)
    for ours, theirs in zip(values, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)


def test_a_population_stays_on_the_device_and_takes_many_steps_per_launch(double, leak):
    size = 20_000
    cells = mf.Population(leak, size, target="cuda")
    cells["v_init"] = np.linspace(-90, -40, size)
    cells.run(steps=1)
    double.library.CudaDoubleReset()
    v = cells.run(steps=256, record="v", every=128, cells=[size - 1])["v"][:, 0]
    assert double.count("kernels") < 128
    assert double.count("uploaded") + double.count("downloaded") < size
    assert v[0] > v[1] > v[2] == cells["v"][-1]


def test_a_copy_takes_the_state_from_the_device(double, leak):
    cells = mf.Population(leak, 2, target="cuda")
    cells["v_init"] = [-90, -40]
    cells.run(steps=10)
    twin = copy.copy(cells)
    np.testing.assert_array_equal(*(one.run(steps=5, record="v")["v"] for one in (twin, cells)))


def test_a_population_reports_a_lost_device(double, leak):
    cells = mf.Population(leak, 2, target="cuda")
    cells.run(steps=1)
    double.fail("cuMemcpyDtoHAsync_v2")
    for use in [lambda: cells["v"], cells.initialize, lambda: cells.run(steps=1)]:
        with pytest.raises(mf.Error, match="cuMemcpyDtoHAsync"):
            use()


@pytest.mark.gpu
def test_the_command_line_runs_on_the_device():
    run = ["run", EXAMPLES, "--steps", 20, "--inject", 0.1, "--csv", "-"]
    ours = read_csv(output_of(*run, "--target", "cuda"))
    for name, values in read_csv(output_of(*run, "--backend", "interpreter")).items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-9, atol=1e-15)


def test_nothing_falls_back_to_the_cpu(leak, tmp_path, monkeypatch):
    monkeypatch.setenv("MECHFUSE_CUDA_DRIVER", str(tmp_path / "libcuda.so.1"))
    with pytest.raises(mf.Error, match="needs an NVIDIA GPU"):
        mf.Population(leak, target="cuda")
    with pytest.raises(mf.Error, match="needs an NVIDIA GPU"):
        compiled(mf.Graph.parse(AXPY))(x=X, y=X.copy(), a=2)
    with pytest.raises(mf.InputError, match="on the CPU only"):
        mf.Population(leak, target="cuda", backend="interpreter")
    outcome = command("run", LEAK, "--steps", 1, "--target", "cuda")
    assert (outcome.status, "driver was not found" in outcome.stderr) == (1, True)
