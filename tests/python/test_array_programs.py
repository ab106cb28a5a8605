"""Ordinary array programs, through the optimiser and the CPU back end, against NumPy."""

import functools
import re

import pytest

import mechfuse as mf
from workloads.array_programs import (
    NAMES,
    OWN,
    OWN_FOLDER,
    SHARED,
    disagreement,
    load_kernel,
    load_kernels,
    results_of,
)

TARGETS = ("cpu", "cuda")
SPELLINGS = ("original", "slices", "loops", "both_fluxes")


@functools.cache
def optimised(path, target):
    return mf.auto_optimize(mf.Graph.load(path), target=target)


def assert_gives_numpys_results(run, kernel):
    arguments = kernel.make(True)
    expected = results_of(kernel.numpy, arguments)
    assert disagreement(kernel, arguments, expected), "doing nothing would pass"
    assert disagreement(kernel, results_of(run, arguments), expected) is None


@pytest.fixture
def kernel(request, name):
    return load_kernel(name, None if name in OWN else request.getfixturevalue("data"))


def test_none_of_our_programs_is_left_out():
    assert sorted(path.stem for path in OWN_FOLDER.glob("*.sdfg")) == sorted(OWN)
    assert sorted(load_kernels(OWN[0], None).KERNELS) == sorted(OWN)


def test_no_shared_program_is_left_out(data):
    assert sorted(load_kernels(SHARED[0], data).KERNELS) == sorted(SHARED)


@pytest.mark.parametrize("name", OWN)
def test_the_loops_for_numba_agree(kernel):
    assert_gives_numpys_results(kernel.loops, kernel)


@pytest.mark.parametrize("name", NAMES)
def test_the_graph_agrees(kernel):
    assert_gives_numpys_results(mf.Graph.load(kernel.path).interpret, kernel)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAMES)
def test_the_optimised_graph_agrees(kernel, target):
    assert_gives_numpys_results(optimised(kernel.path, target).interpret, kernel)


@pytest.mark.parametrize("name", NAMES)
def test_the_compiled_program_agrees_with_the_same_bits_on_two_threads(kernel):
    one, two = (mf.compile(optimised(kernel.path, "cpu"), threads=count) for count in (1, 2))
    assert_gives_numpys_results(one, kernel)
    for small in (True, False):  # A small map has too little work to be shared among threads.
        arguments = kernel.make(small)
        alone, together = results_of(one, arguments), results_of(two, arguments)
        for output in kernel.outputs:
            same_bits = alone[output].tobytes() == together[output].tobytes()
            assert same_bits, f"'{output}' differs at the {'small' if small else 'full'} size"


@pytest.fixture
def hdiff(data):
    return load_kernel("hdiff", data)


@pytest.fixture(params=SPELLINGS)
def spelling(request):
    if request.param == "original":
        return request.getfixturevalue("hdiff").path
    return OWN_FOLDER / f"hdiff/{request.param}.sdfg"


def test_a_spelling_of_hdiff_agrees(hdiff, spelling):
    assert_gives_numpys_results(mf.Graph.load(spelling).interpret, hdiff)
    for target in TARGETS:
        assert_gives_numpys_results(optimised(spelling, target).interpret, hdiff)


@pytest.mark.parametrize("target", TARGETS)
def test_a_spelling_of_hdiff_ends_as_one_map_with_no_transient_array(spelling, target):
    text = str(optimised(spelling, target))
    assert not re.findall(r"^transient \S+: \w+\[.*", text, re.MULTILINE), text
    # The maps of a state are indented once. Those nested in them start no launch.
    assert len(re.findall(r"^  map ", text, re.MULTILINE)) == 1, text
