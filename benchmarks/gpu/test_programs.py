"""Array programs on the GPU, against the faster of CuPy and JAX."""

import multiprocessing

import numpy as np
import pytest

from gpu.programs import NAMES, load_kernels, moved, with_cupy, with_mechfuse
from gpu.timing import median_seconds

# On the set's edge, one rounding decides a count, and each contender may fuse multiply-adds.
MOST_OTHER_COUNTS = 1e-3


@pytest.fixture
def kernel(data, name):
    return load_kernels(data).KERNELS[name]


def expected_of(kernel, arguments):
    expected = moved(arguments, np.copy)
    kernel.numpy(**expected)
    return expected


def require_agreement(contender, kernel, expected):
    contender.run()
    for output in kernel.outputs:
        got, wanted = contender.read(output), expected[output]
        if wanted.dtype.kind == "i":
            assert np.mean(got != wanted) <= MOST_OTHER_COUNTS
        else:
            error = np.abs(got - wanted).max() / np.abs(wanted).max()
            assert error <= kernel.tolerance, f"{output} is off by {error:.2g} of its scale"


def test_no_program_is_left_out(data):
    assert sorted(load_kernels(data).KERNELS) == sorted(NAMES)


def check_peers_on_the_cpu(data):
    from scipy import sparse

    from gpu.jax_programs import with_jax

    for name, kernel in load_kernels(data).KERNELS.items():
        print(name)
        arguments = kernel.make(True)
        for peer in [with_cupy(data, name, arguments, np, sparse), with_jax(name, arguments)]:
            require_agreement(peer, kernel, expected_of(kernel, arguments))


def test_the_peers_agree_with_numpy_on_the_cpu(data, monkeypatch):
    """In a process of its own: once JAX has run, the tests that fork could deadlock."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(check_peers_on_the_cpu, [data])


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_numpy(driver, data, name, kernel):
    arguments = kernel.make(True)
    ours = with_mechfuse(data, name, arguments, driver)
    require_agreement(ours, kernel, expected_of(kernel, arguments))


@pytest.fixture(scope="module")
def peers_milliseconds():
    """By program and peer. Each peer has a test of its own, so that its failure loses no row."""
    return {name: {} for name in NAMES}


def bind(contender, data, name, arguments, driver):
    if contender == "CuPy":
        libraries = map(pytest.importorskip, ["cupy", "cupyx.scipy.sparse"])
        return with_cupy(data, name, arguments, *libraries)
    if contender == "JAX":
        programs = pytest.importorskip("gpu.jax_programs")
        assert programs.jax.default_backend() == "gpu"
        return programs.with_jax(name, arguments)
    return with_mechfuse(data, name, arguments, driver)


@pytest.fixture(scope="module", params=NAMES)
def workload(request, data, on_gpu):
    """A program's name, its entry in kernels.py, its arguments and NumPy's results."""
    kernel = load_kernels(data).KERNELS[request.param]
    arguments = kernel.make(not on_gpu)
    return request.param, kernel, arguments, expected_of(kernel, arguments)


@pytest.mark.parametrize(
    "contender",
    [
        pytest.param("CuPy", marks=pytest.mark.gpu("timings", emulated=False)),
        pytest.param("JAX", marks=pytest.mark.gpu("timings", emulated=False)),
        pytest.param("mechfuse", marks=pytest.mark.gpu("timings")),
    ],
)
def test_times_a_call(driver, data, workload, contender, peers_milliseconds, figure):
    name, kernel, arguments, expected = workload
    bound = bind(contender, data, name, arguments, driver)
    require_agreement(bound, kernel, expected)
    milliseconds, peers = 1e3 * median_seconds(driver, bound.run), peers_milliseconds[name]
    if contender != "mechfuse":
        peers[contender] = milliseconds
        return
    row = {"Program": name, **peers, "mechfuse": milliseconds}
    if len(peers) == 2:
        row["Speed-up"] = min(peers.values()) / milliseconds
    figure("Array programs, ms per call, and the speed-up over the faster peer", row)
