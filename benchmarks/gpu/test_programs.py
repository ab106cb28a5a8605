"""Array programs on the GPU, against the faster of CuPy and JAX."""

import multiprocessing
import statistics

import numpy as np
import pytest

from gpu.programs import with_cupy, with_mechfuse
from gpu.timing import median_seconds
from workloads.array_programs import NAMES, OWN, SETS, disagreement, load_kernel, results_of

TARGET = 1.5


def data_for(request, name):
    """Our own programs are not skipped for want of it."""
    return None if name in OWN else request.getfixturevalue("data")


def require_agreement(contender, kernel, expected):
    contender.run()
    actual = {output: contender.read(output) for output in kernel.outputs}
    assert disagreement(kernel, actual, expected) is None


def check_peers_on_the_cpu(data):
    from scipy import sparse

    from gpu.jax_programs import with_jax

    for name in NAMES:
        print(name)
        kernel = load_kernel(name, data)
        arguments = kernel.make(True)
        for peer in [with_cupy(data, name, arguments, np, sparse), with_jax(name, arguments)]:
            require_agreement(peer, kernel, results_of(kernel.numpy, arguments))


def test_the_peers_agree_with_numpy_on_the_cpu(data, monkeypatch):
    """In a process of its own: once JAX has run, the tests that fork could deadlock."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(check_peers_on_the_cpu, [data])


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_numpy(request, driver, name):
    kernel = load_kernel(name, data_for(request, name))
    arguments = kernel.make(True)
    ours = with_mechfuse(kernel.path, arguments, driver)
    require_agreement(ours, kernel, results_of(kernel.numpy, arguments))


@pytest.fixture(scope="module")
def peers_milliseconds():
    """By program and peer. Each peer has a test of its own, so that its failure loses no row."""
    return {name: {} for name in NAMES}


@pytest.fixture(scope="module")
def speed_ups():
    """By program, over the faster peer."""
    return {}


def summary_of(folder, speed_ups):
    mean, worst = statistics.geometric_mean(speed_ups.values()), min(speed_ups, key=speed_ups.get)
    return {
        "Programs": folder,
        "Geometric mean": mean,
        "Target": TARGET,
        "Met": "yes" if mean >= TARGET else "no",
        "Least": speed_ups[worst],
        "Least in": worst,
    }


def summaries_completed_by(name, speed_ups):
    """A mean that lacks a program, perhaps the slowest, would mislead; so it is not given."""
    return [
        summary_of(folder, {member: speed_ups[member] for member in members})
        for folder, members in SETS.items()
        if name in members and set(members) <= set(speed_ups)
    ]


def test_a_set_is_summarised_once_all_its_programs_are_timed():
    speed_ups = dict.fromkeys(OWN[1:], 2.0)
    assert summaries_completed_by(OWN[-1], speed_ups) == []
    speed_ups[OWN[0]] = 2.0 ** (1 - len(OWN))
    [row] = summaries_completed_by(OWN[0], speed_ups)
    assert row["Geometric mean"] == pytest.approx(1)
    assert (row["Met"], row["Least in"]) == ("no", OWN[0])


def bind(contender, data, name, arguments, driver):
    if contender == "CuPy":
        libraries = map(pytest.importorskip, ["cupy", "cupyx.scipy.sparse"])
        return with_cupy(data, name, arguments, *libraries)
    if contender == "JAX":
        programs = pytest.importorskip("gpu.jax_programs")
        assert programs.jax.default_backend() == "gpu"
        return programs.with_jax(name, arguments)
    return with_mechfuse(load_kernel(name, data).path, arguments, driver)


@pytest.fixture(scope="module", params=NAMES)
def workload(request, on_gpu):
    """A program's name, its entry in kernels.py, its arguments and NumPy's results."""
    kernel = load_kernel(request.param, data_for(request, request.param))
    arguments = kernel.make(not on_gpu)
    return request.param, kernel, arguments, results_of(kernel.numpy, arguments)


@pytest.mark.parametrize(
    "contender",
    [
        pytest.param("CuPy", marks=pytest.mark.gpu("timings", emulated=False)),
        pytest.param("JAX", marks=pytest.mark.gpu("timings", emulated=False)),
        pytest.param("mechfuse", marks=pytest.mark.gpu("timings")),
    ],
)
def test_times_a_call(request, driver, workload, contender, peers_milliseconds, speed_ups, figure):
    name, kernel, arguments, expected = workload
    bound = bind(contender, data_for(request, name), name, arguments, driver)
    require_agreement(bound, kernel, expected)
    milliseconds, peers = 1e3 * median_seconds(driver, bound.run), peers_milliseconds[name]
    if contender != "mechfuse":
        peers[contender] = milliseconds
        return
    row = {"Program": name, **peers, "mechfuse": milliseconds}
    if len(peers) == 2:
        row["Speed-up"] = speed_ups[name] = min(peers.values()) / milliseconds
    figure("Array programs, ms per call, and the speed-up over the faster peer", row)
    for summary in summaries_completed_by(name, speed_ups):
        figure("Array programs, the speed-up over the faster of CuPy and JAX", summary)
