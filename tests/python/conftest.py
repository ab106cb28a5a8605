import functools
import json
import os
import re
from pathlib import Path

import pytest

import cuda_double
import mechfuse as mf
from live_neuron import Neuron
from published_soma import Soma
from support import EXAMPLES


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MECHFUSE_DATA"):
        pytest.skip("published mechanisms are not in the repository; set MECHFUSE_DATA")
    return Path(os.environ["MECHFUSE_DATA"]).resolve()


@pytest.fixture(scope="session")
def hay_soma(data):
    return Soma.read(data)


@pytest.fixture(scope="session")
def examples():
    return mf.load(EXAMPLES)


@pytest.fixture(scope="session")
def leak(examples):
    return examples["leak"]


@pytest.fixture(scope="session")
def double_library(tmp_path_factory):
    return cuda_double.build(tmp_path_factory.mktemp("double"))


@pytest.fixture
def double(double_library, monkeypatch):
    """Makes the target "cuda" mean the test double."""
    for name in cuda_double.VARIABLES:
        monkeypatch.setenv(name, str(double_library))
    driver = cuda_double.Driver(double_library)
    driver.library.CudaDoubleReset()
    yield driver
    assert driver.count("violations") == 0


@pytest.fixture(params=["double", "gpu"])
def driver(request):
    """Runs a test on the double, and on a real GPU if there is one."""
    if request.param == "double":
        return request.getfixturevalue("double")
    if not cuda_double.has_gpu():
        pytest.skip("there is no GPU")
    return cuda_double.Driver("libcuda.so.1")


@pytest.fixture(scope="session")
def cells(data):
    return json.loads((data / "corpus/cells.json").read_text())["cells"]


@pytest.fixture(scope="session")
def neuron_for(data, cells, tmp_path_factory):
    @functools.cache
    def compiled(cell):
        files = [data / "corpus" / file for file in cells[cell]["files"].values()]
        if cell == "masoli2015_purkinje":
            # NEURON 9 refuses the line that declares cao a CONSTANT.
            original = data / "corpus" / cells[cell]["files"]["cdp5"]
            copy = tmp_path_factory.mktemp("edited") / original.name
            copy.write_text(re.sub(r"CONSTANT \{ cao.*", "ASSIGNED { cao }", original.read_text()))
            files[files.index(original)] = copy
        return Neuron(files, tmp_path_factory.mktemp("neuron"))

    return compiled


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keeps together, in one process, the tests that share what their fixtures compile."""
    if config.pluginmanager.hasplugin("xdist"):
        uses_neuron = {item.path for item in items if "neuron_for" in item.fixturenames}
        for item in items:
            group = "neuron" if item.path in uses_neuron else item.path.stem
            item.add_marker(pytest.mark.xdist_group(group))
