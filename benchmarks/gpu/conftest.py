import pytest

from gpu.published_cells import write_cell


@pytest.fixture
def figure(record_property):
    """Adds a row to one of the kit's tables. Without a GPU the kit drops it."""
    return lambda table, row: record_property("figure", {"table": table, "row": row})


@pytest.fixture
def cell_folder(prepared, data, cell):
    """It holds model.cell and mod/, for the test's parameter `cell`."""
    return prepared(f"cell-{cell}", lambda folder: write_cell(data, cell, folder))
