import hashlib
import json
import re

import pytest

import live_neuron
import mechfuse as mf
from support import EXAMPLES


@pytest.fixture(scope="session")
def examples():
    return mf.load(EXAMPLES)


@pytest.fixture(scope="session")
def leak(examples):
    return examples["leak"]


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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keeps together, in one process, the tests that share a file's fixtures."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
