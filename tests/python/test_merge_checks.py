"""A merged file in NEURON, under settings and beside files that the merge could not see."""

import numpy as np
import pytest

from arbor_models import write_files
from support import output_of

POOL = """NEURON {{ SUFFIX {0}_pool USEION {0} WRITE {0}i }} STATE {{ {0}i }}
INITIAL {{ {0}i = {1} }}
BREAKPOINT {{ SOLVE fade METHOD cnexp }}
DERIVATIVE fade {{ {0}i' = -{0}i/9 }}
"""
MEMBERS = {
    "ca_pool": POOL.format("ca", 0.002),
    "gate": """NEURON { SUFFIX gate USEION na READ nai USEION k READ ki USEION ca READ eca
    NONSPECIFIC_CURRENT i }
ASSIGNED { v i nai ki eca } STATE { m }
INITIAL { m = eca/100 }
BREAKPOINT { SOLVE open METHOD cnexp  i = 1e-3*m*(v + 80) }
DERIVATIVE open { m' = (nai + ki)/90 - m }
""",
    "runaway": """NEURON { SUFFIX runaway NONSPECIFIC_CURRENT i RANGE a }
PARAMETER { a = 0.01 } ASSIGNED { v i } STATE { x }
INITIAL { x = 1 }
BREAKPOINT { SOLVE grow METHOD derivimplicit  i = 1e-4*x*v }
DERIVATIVE grow { x' = a*x*x*x*x }
""",
}
# The merged "m" runs before the first of these, and after the second. With no change in
# INITIAL, only the steps show the third.
OUTSIDERS = {
    "a_sodium": POOL.format("na", 20),
    "z_potassium": POOL.format("k", 70),
    "b_quiet": POOL.format("na", 10).replace("na_pool", "quiet"),
}
SET = ["ca_pool", "gate"]


@pytest.fixture(scope="module")
def neuron(neuron_with, tmp_path_factory):
    members, merged, outside = (tmp_path_factory.mktemp("mod") for _ in range(3))
    write_files(members, **MEMBERS)
    for name, parts in (("m", SET), ("implicit", ["runaway"])):
        files = [members / f"{part}.mod" for part in parts]
        output_of("merge", *files, "--name", name, "--for", "neuron", "-o", merged / f"{name}.mod")
    write_files(outside, **OUTSIDERS)
    return neuron_with(file for folder in (members, merged, outside) for file in folder.iterdir())


@pytest.mark.parametrize(
    ("others", "hoc"),
    [
        (["k_pool"], []),
        ([], ["secondorder = 2"]),
        ([], ['ion_style("ca_ion", 3, 1, 0, 0, 1)', "eca = 20"]),
    ],
)
def test_it_matches_its_members(neuron, others, hoc):
    wanted, got = (
        neuron.simulate(names + others, steps=100, hoc=hoc)["v"] for names in (SET, ["m"])
    )
    assert np.ptp(wanted) > 1
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("names", "hoc", "message"),
    [
        (["m", "na_pool"], [], "may read nai at another moment"),
        (["m", "quiet"], [], "may read nai at another moment"),
        (["implicit"], ["secondorder = 1"], "runaway.mod:4: .* only with secondorder = 0"),
        (["implicit"], ["a_runaway_implicit = 50"], "cannot go on"),
    ],
)
def test_it_ends_the_run_where_it_would_not(neuron, names, hoc, message):
    neuron.simulate(names[:1], steps=3)
    with pytest.raises(AssertionError, match=message):
        neuron.simulate(names, steps=3, hoc=hoc)
