"""A short GPU kit: prepared from the installed package, moved, and run with planted faults."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kit.results import Results, StageResult
from kit.stages import STAGES
from support import PATIENCE_SECONDS, ROOT, run_process

# Such a machine has neither simulator.
NO_SIMULATORS = "raise ImportError('the other machine has no simulator')"
PLANTED = """import os, pathlib, subprocess, pytest

@pytest.mark.gpu("versions")
def test_planted(record_property):
    {}
"""
# A test that passes, in each stage.
PASSING = """import os, pytest

@pytest.mark.gpu("versions", "main")
def test_passing():
    assert os.environ["MECHFUSE_DATA"]
"""
NO_DRIVER = """import pytest

@pytest.fixture
def driver():
    return None
"""


def prepare(folder, *stages, **settings):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | settings
    command = [sys.executable, "-m", "kit.prepare", folder, *stages]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def original(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared") / "kit"
    done = prepare(folder, "versions", "main")
    assert done.returncode == 0, done.stderr
    for name in ["arbor", "neuron"]:
        (folder / f"site/{name}.py").write_text(NO_SIMULATORS)
    return folder.rename(folder.with_name("moved"))


@pytest.fixture
def kit(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "a kit"))


@pytest.fixture
def bare_kit(kit):
    """For tests of the runner alone. Its stages compile neither the double nor a kernel."""
    for file in kit.rglob("test_*.py"):
        file.unlink()
    (kit / "tests/python/conftest.py").write_text(NO_DRIVER)
    (kit / "tests/python/test_passing.py").write_text(PASSING)
    return kit


def run(kit, *arguments, **settings):
    """Its exit status, its output and its results. Any GPU is hidden."""
    environment = os.environ | {"PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""} | settings
    done = subprocess.run(
        [kit / "run", *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    saved = kit / "results/results.json"
    results = json.loads(saved.read_text()) if saved.exists() else None
    return done.returncode, done.stdout + done.stderr, results


def statuses(results):
    return {name: stage["status"] for name, stage in results["stages"].items()}


def plant(kit, statement):
    (kit / "tests/python/test_planted.py").write_text(PLANTED.format(statement))


def test_the_main_job_runs_on_the_double_from_the_kit_alone(kit):
    figure = "record_property('figure', {'table': 'Planted times', 'row': {'us': 1}})"
    plant(kit, f"{figure}; record_property('note', pathlib.Path('/proc/self/maps').read_text())")
    status, output, results = run(kit, f"--seconds={PATIENCE_SECONDS}")
    assert (status, statuses(results)) == (0, {"versions": "passed", "main": "passed"}), output
    assert "mV of NEURON" in output
    assert "on the driver's double, so there are no times" in output
    assert "Planted times" not in output + json.dumps(results)
    assert "Seconds" not in output
    (mapped,) = results["stages"]["versions"]["tests"][
        "tests/python/test_planted.py::test_planted"
    ]["notes"]
    ours = [line for line in mapped.splitlines() if "libabsl" in line or "mechfuse/_core" in line]
    assert ours
    assert all(f"{kit}/site/mechfuse/" in line for line in ours)
    assert sum(file.stat().st_size for file in kit.rglob("*")) < 50e6
    assert not any(file.is_symlink() for file in kit.rglob("*"))


def test_a_wrong_kernel_fails_its_stage_alone(kit):
    # The first test has run the real stage "versions". This one spares a build of the double.
    (kit / "tests/python/test_cuda.py").unlink()
    (kit / "tests/python/test_passing.py").write_text(NO_DRIVER + PASSING)
    with (kit / "tests/cuda_double/cuda_on_host.h").open("a") as header:
        header.write(
            "inline double wrong_exp(double x) { return exp(x) * (1 + 1e-7); }\n"
            "#define exp wrong_exp\n"
        )
    status, output, results = run(kit, f"--seconds={PATIENCE_SECONDS}")
    assert (status, statuses(results)) == (1, {"versions": "passed", "main": "FAILED"})
    assert "the voltages differ from NEURON's" in output


def test_a_stage_that_hangs_is_ended_and_the_next_one_reports(bare_kit):
    kit = bare_kit
    pid = kit / "pid"
    plant(kit, f"subprocess.run(['sh', '-c', 'echo $$ >\"{pid}\"; exec sleep 9999'])")
    environment = os.environ | {"PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    saved = kit / "results/results.json"
    with subprocess.Popen(
        [kit / "run", "--seconds=20"], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        while not (saved.exists() and "test_planted" in saved.read_text()):
            assert process.poll() is None
            time.sleep(0.1)
        assert statuses(json.loads(saved.read_text())) == {"versions": "running", "main": "waiting"}
        output, _ = process.communicate()
    assert process.returncode == 1
    assert statuses(json.loads(saved.read_text())) == {"versions": "FAILED", "main": "passed"}
    assert "stopped at its time limit of 20 s" in output
    assert "test_planted: it never finished" in output
    child = Path(f"/proc/{pid.read_text().strip()}/cmdline")
    assert not child.exists() or child.read_text() == ""


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("pytest.importorskip('no_such_library')", "no_such_library"),
        ("pytest.xfail('not yet')", "expected to fail"),
        ("os.abort()", "its process ended with status -6"),
        ("os._exit(0)", "it never finished"),
        ("pass\nimport arbor", "has no simulator"),
    ],
)
def test_a_test_that_shows_nothing_is_a_failure(bare_kit, statement, reason):
    plant(bare_kit, statement)
    status, output, results = run(bare_kit, "versions", f"--seconds={PATIENCE_SECONDS}")
    assert (status, statuses(results)) == (1, {"versions": "FAILED"})
    assert reason in output


def test_a_driver_that_is_broken_is_a_failure(bare_kit, tmp_path):
    source = 'extern "C" int cuInit(unsigned) { return 803; }'
    library = tmp_path / "libcuda.so.1"
    run_process(os.environ.get("CXX", "c++"), "-shared", "-xc++", "-", "-o", library, input=source)
    status, output, _ = run(bare_kit, "versions", LD_LIBRARY_PATH=str(tmp_path))
    assert (status, "the CUDA driver fails with code 803" in output) == (1, True)


def test_running_refuses_an_unknown_stage_and_another_python(kit):
    assert "no stage 'timings'; it has versions, main" in run(kit, "timings")[1]
    (kit / "python-version").write_text("3.4")
    status, output, _ = run(kit)
    assert (status, "needs Python 3.4" in output) == (2, True)


def test_preparing_leaves_a_folder_with_files_alone(tmp_path):
    (tmp_path / "mine").write_text("kept")
    assert "is not an empty folder" in prepare(tmp_path).stderr
    assert "set MECHFUSE_DATA" in prepare(tmp_path / "new", MECHFUSE_DATA="").stderr
    assert "there is no stage 'speed'" in prepare(tmp_path / "new", "speed").stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_the_limits_keep_a_run_under_nine_minutes():
    assert sum(stage.seconds_on_gpu for stage in STAGES.values()) <= 520
    assert sum(stage.seconds_on_double for stage in STAGES.values()) <= 520


def test_with_a_gpu_the_table_has_its_name_and_the_figures_of_tests_that_passed():
    def event(outcome, cell):
        figures = [{"table": "Hooks", "row": {"Cell": cell, "us": 1234.56, "Speed-up": 3.14159}}]
        return {"outcome": outcome, "reason": "it differs", "notes": [], "figures": figures}

    stage = StageResult(tests={"a": event("passed", "right"), "b": event("failed", "wrong")})
    stage.conclude("")
    machine = {"gpu": {"name": "A card", "driver": "13.0", "fault": ""}, "cpu": "", "versions": {}}
    text = str(Results({"commit": "abc"}, machine, {"timings": stage}))
    assert text.startswith("Ran on A card")
    assert "Hooks\nCell      us  Speed-up\nright  1,235      3.14\n\n" in text
    assert text.endswith("timings: b: it differs\n\nFAILED: timings (on the GPU).")
