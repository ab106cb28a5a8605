import pytest

import mechfuse as mf
from support import AXPY, command


def test_each_step_is_refused_by_name(examples):
    graph = mf.Graph.parse(AXPY)
    with pytest.raises(mf.LimitError, match=r"lowering may take \d+ bytes of workspace"):
        mf.lower(examples, limits=mf.Limits(workspace=1000))
    with pytest.raises(mf.LimitError, match=r"validation may take \d+ visits, and the limit is 5"):
        mf.auto_optimize(graph, limits=mf.Limits(visits=5))
    with pytest.raises(mf.LimitError, match=r"generating cpu code may take \d+ units of output"):
        mf.compile(graph, limits=mf.Limits(output=1000))


def test_a_pass_over_budget_may_be_skipped():
    graph = mf.Graph.parse(AXPY)
    limits = mf.Limits(output=50)
    with pytest.raises(mf.LimitError, match="register-promotion"):
        mf.auto_optimize(graph, limits=limits)
    best = mf.auto_optimize(graph, limits=limits, skip_over_budget=True)
    assert "register-promotion may take" in str(best.report)
    ample = mf.auto_optimize(graph, limits=mf.Limits(visits=10**9, retained=10**9))
    assert str(ample) == str(mf.auto_optimize(graph)) != str(best)


@pytest.mark.parametrize("value", [-1, 1.5, "3", 2**64])
def test_a_limit_is_a_count(value):
    with pytest.raises(mf.InputError, match="the limit on visits"):
        mf.Limits(visits=value)


def test_the_command_line_takes_limits(tmp_path):
    file = tmp_path / "axpy.sdfg"
    file.write_text(AXPY)
    refused = command("opt", file, "--limit", "output=50")
    assert (refused.status, refused.stdout) == (1, "")
    assert "and the limit is 50" in refused.stderr
    assert command("opt", file, "--limit", "output=50", "--skip-over-budget").status == 0
    assert command("opt", file, "--limit", "output=9999", "--emit", "source").status == 1
    assert command("opt", file, "--limit", "time=1").status == 2
