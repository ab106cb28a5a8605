import os
from pathlib import Path

import pytest

import mechfuse as mf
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
