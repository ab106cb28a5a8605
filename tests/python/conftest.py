import pytest

import mechfuse as mf
from support import EXAMPLES

# The files whose names start thus compile the most. They go first, in this order, so that no
# process is left alone with one at the end.
LONG_FILES = (
    *("test_cuda_corpus", "test_arbor_gpu", "test_gpu_kit", "test_cuda", "test_arbor"),
    *("test_hooks", "test_programs", "test_populations", "test_profile", "test_speed_benchmark"),
    *("test_neuron_corpus", "test_neuron_files", "test_neuron_changes", "test_neuron_processes"),
    *("test_merge_live", "test_hay_soma", "test_published_models", "test_random_mechanisms"),
    *("test_neuron_rules", "test_kinetic_schemes", "test_compiler_slips", "test_tuning"),
)


@pytest.fixture(scope="session")
def examples():
    return mf.load(EXAMPLES)


@pytest.fixture(scope="session")
def leak(examples):
    return examples["leak"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keeps together, in one process, the tests that share a file's fixtures."""

    def rank(item):
        ranks = (k for k, start in enumerate(LONG_FILES) if item.path.name.startswith(start))
        return next(ranks, len(LONG_FILES))

    if hasattr(config, "workerinput"):
        items.sort(key=rank)
        for item in items:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
