"""A pytest plugin for tests that use CUDA: the marker `gpu`, the driver and its double.

A test with the marker runs on the GPU if there is one, and otherwise on the double. The marker
also puts it into the GPU kit (docs/gpu-kit.md). A test that asks for `double` runs only there.
"""

import pytest

import cuda_double
from kit.machine import find_gpu
from kit.stages import STAGES, stages_of
from stand_in import StandIn

NEEDS_A_GPU = "it needs a GPU"


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "gpu(*stages, emulated=True): runs on a GPU, in these stages of the GPU kit (by default, "
        "agreement). Without a GPU it runs on the driver's double, unless emulated is False.",
    )


def pytest_collection_modifyitems(items):
    """A test that the kit would miss is an error."""
    for item in items:
        marker = item.get_closest_marker("gpu")
        if marker is None and "driver" in getattr(item, "fixturenames", ()):
            raise pytest.UsageError(f"{item.nodeid} asks for `driver`, so it needs the marker gpu")
        if marker is not None and not set(stages_of(marker)) <= set(STAGES):
            raise pytest.UsageError(f"{item.nodeid}: the stages are {', '.join(STAGES)}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    marker = item.get_closest_marker("gpu")
    # A kit is prepared by setting up all tests, usually on a machine without a GPU.
    if marker is None or marker.kwargs.get("emulated", True) or item.config.getoption("setuponly"):
        return
    if not find_gpu().name:
        pytest.skip(NEEDS_A_GPU)


@pytest.fixture(autouse=True)
def _driver_for_the_marker(request):
    if request.node.get_closest_marker("gpu"):
        request.getfixturevalue("driver")


@pytest.fixture(scope="session")
def on_gpu():
    return bool(find_gpu().name)


@pytest.fixture(scope="session")
def double_library(built_once):
    return built_once("double", cuda_double.build) / cuda_double.LIBRARY


@pytest.fixture
def double(double_library, monkeypatch):
    """Makes the target "cuda" mean the test double."""
    for name in cuda_double.VARIABLES:
        monkeypatch.setenv(name, str(double_library))
    driver = cuda_double.Driver(double_library)
    driver.library.CudaDoubleReset()
    yield driver
    assert driver.count("violations") == 0


@pytest.fixture
def driver(request, on_gpu):
    """The GPU's, or else the double."""
    return cuda_double.Driver("libcuda.so.1") if on_gpu else request.getfixturevalue("double")


@pytest.fixture(scope="session")
def stand_in(prepared):
    return StandIn(prepared("stand-in", StandIn.build))
