"""A pytest plugin with the fixtures that tests/python shares with benchmarks/gpu."""

import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest

import live_neuron
from workloads.soma import Soma


def pytest_addoption(parser):
    parser.addoption("--scratch", type=Path, help="where to keep what tests build, between runs")
    parser.addoption("--prepared", type=Path, help="the same, for what a GPU kit carries")


def _build_once(root, name, build):
    folder, done = root / f"built-{name}", root / f"built-{name}.done"
    if done.exists():
        return folder
    with (root / f"built-{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


@pytest.fixture(scope="session")
def built_once(pytestconfig, tmp_path_factory):
    """Gives the folder `name`, which `build` fills in only one of this run's processes."""
    base = tmp_path_factory.getbasetemp()
    root = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return functools.partial(_build_once, pytestconfig.getoption("scratch") or root)


@pytest.fixture(scope="session")
def prepared(pytestconfig, built_once):
    """As `built_once`, for what needs Arbor, NEURON or the build tree. Call it from a fixture.

    scripts/gpu-kit sets up every GPU test's fixtures, and the kit carries these folders.
    """
    root = pytestconfig.getoption("prepared")
    return built_once if root is None else functools.partial(_build_once, root)


@pytest.fixture(scope="session", autouse=True)
def private_cache(built_once):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MECHFUSE_CACHE_DIR", str(built_once("cache", lambda _: None)))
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
def cells(data):
    return json.loads((data / "corpus/cells.json").read_text())["cells"]


@pytest.fixture(scope="session")
def neuron_with(built_once):
    """Gives NEURON with these files compiled."""
    headers = built_once("neuron-headers", live_neuron.precompile_headers)

    def compiled(files):
        files = sorted(files)
        digest = hashlib.sha256(repr([(one.name, one.read_bytes()) for one in files]).encode())
        name = f"neuron-{digest.hexdigest()[:16]}"
        return live_neuron.Neuron(
            built_once(name, lambda to: live_neuron.build(files, to, headers))
        )

    return compiled


@pytest.fixture(scope="session")
def neuron_for(data, cells, neuron_with, tmp_path_factory):
    """Gives NEURON with the files of a published cell."""

    def compiled(cell):
        files = [data / "corpus" / file for file in cells[cell]["files"].values()]
        if cell == "masoli2015_purkinje":
            # NEURON 9 refuses the line that declares cao a CONSTANT.
            original = data / "corpus" / cells[cell]["files"]["cdp5"]
            copy = tmp_path_factory.mktemp("edited") / original.name
            copy.write_text(re.sub(r"CONSTANT \{ cao.*", "ASSIGNED { cao }", original.read_text()))
            files[files.index(original)] = copy
        return neuron_with(files)

    return compiled
