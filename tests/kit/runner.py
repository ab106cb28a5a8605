"""Checks and times mechfuse on this machine's GPU, or without one on the driver's double."""

# This uses the standard library alone, so that it can report on a package that does not import.

import argparse
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from kit import machine
from kit.results import Results, StageResult
from kit.stages import STAGES, files_of

_ROOT = Path(__file__).resolve().parents[2]
_SECONDS_TO_DESCRIBE = 15
_MOST_PROCESSES = 8  # Each takes a context, of some 500 MB, on the GPU.
_TESTS_FAILED = 1  # pytest's exit status.
# Not 1, so that a finding differs from a test that fails.
_SANITIZER = ["--tool=memcheck", "--error-exitcode=99", "--report-api-errors=explicit"]
_SANITIZER += ["--target-processes=application-only"]


def pytest_command(root: Path, stage: str, scratch: Path) -> list[str]:
    """Selects a stage's tests in the kit at `root`. They report to scratch/STAGE.events."""
    plugins = ["shared_fixtures", "gpu_fixtures", "kit.reporter"]
    return [
        *(sys.executable, "-m", "pytest", f"--config-file={root}/pytest.ini", f"--rootdir={root}"),
        *(word for plugin in plugins for word in ("-p", plugin)),
        *(f"--stage={stage}", f"--events={scratch}/{stage}.events"),
        *(f"--scratch={scratch}", f"--basetemp={scratch}/{stage}", f"--prepared={root}/prepared"),
        *map(str, files_of(stage, root)),
    ]


def environment_for(root: Path) -> dict[str, str]:
    """Of this machine's settings for mechfuse and pytest, only those that find a compiler stay."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MECHFUSE_", "PYTEST_"))
        or name in ("MECHFUSE_CXX", "MECHFUSE_NVRTC")
    }
    folders = ["site", "tests", "tests/python"]
    return kept | {
        "PYTHONPATH": os.pathsep.join(str(root / folder) for folder in folders),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "MECHFUSE_DATA": str(root / "data"),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # JAX would take most of the GPU's memory.
    }


@dataclasses.dataclass
class Run:
    results: Results
    folder: Path
    """For results.json and log.txt."""
    scratch: Path

    def save(self) -> None:
        self.results.save(self.folder / "results.json")

    def do_stage(self, name: str, limit: float) -> None:
        result, events = self.results.stages[name], self.scratch / f"{name}.events"
        events.touch()
        result.status, start = "running", time.monotonic()

        def catch_up() -> None:
            result.read_events(events)
            result.seconds = time.monotonic() - start
            self.save()

        fault = "the run was interrupted"
        try:
            command, environment = self._command(name)
            status = self._supervise(command, environment, limit, catch_up)
            fault = _fault_of(status, limit, result)
        except (OSError, subprocess.CalledProcessError) as error:
            fault = f"it cannot start: {error}"
        finally:
            result.conclude(fault)
            self.save()

    def _command(self, name: str) -> tuple[list[str], dict[str, str]]:
        if not files_of(name, _ROOT):
            raise FileNotFoundError("no test file names this stage")
        command, environment = pytest_command(_ROOT, name, self.scratch), environment_for(_ROOT)
        if self.results.on_gpu:
            command.append("--on-gpu")
        if STAGES[name].parallel:
            processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
            command += ["-p", "xdist", f"--numprocesses={processes}", "--dist=worksteal"]
        if STAGES[name].sanitized:
            command.append("--capture=sys")  # Or a finding would die with the process, unseen.
            if self.results.on_gpu:
                tool = machine.find_cuda_tool("compute-sanitizer") or "compute-sanitizer"
                command = [tool, *_SANITIZER, *command]
            else:
                environment |= machine.address_sanitizer_settings()
        return command, environment

    def _supervise(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        limit: float,
        catch_up: Callable[[], None],
    ) -> int | None:
        """The exit status; None if the time ran out. No process of the command outlives this."""
        deadline = time.monotonic() + limit
        with (self.folder / "log.txt").open("a") as log:
            process = subprocess.Popen(
                command,
                env=environment,
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            while process.returncode is None and time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                catch_up()
            return process.returncode
        finally:
            # It is not waited for: a process in a driver that hangs may never end.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _fault_of(status: int | None, limit: float, result: StageResult) -> str:
    if status is None:
        return f"it was stopped at its time limit of {limit:.0f} s"
    if status == 0 or (status == _TESTS_FAILED and result.failures()):
        return ""
    return f"its process ended with status {status}; see log.txt"


def _describe_machine() -> dict[str, object]:
    """In a process of its own, since a broken driver can hang or crash whoever asks it."""
    command = [sys.executable, "-m", "kit.machine"]
    try:
        text = subprocess.check_output(
            command, env=environment_for(_ROOT), timeout=_SECONDS_TO_DESCRIBE
        )
    except subprocess.SubprocessError as error:
        sys.exit(f"FAILED: cannot ask this machine's driver for its GPU: {error}")
    return json.loads(text)


def _parse_arguments(prepared: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"by default all: {', '.join(prepared)}")
    add(
        "--results",
        type=Path,
        default=_ROOT / "results",
        metavar="FOLDER",
        help="for results.json and log.txt; by default results/ in the kit",
    )
    add("--seconds", type=float, help="the time limit of each stage, in place of its own")
    given = parser.parse_args()
    if unknown := [name for name in given.stages if name not in prepared]:
        parser.error(f"this kit has no stage '{unknown[0]}'; it has {', '.join(prepared)}")
    if given.seconds is not None and not given.seconds > 0:
        parser.error("--seconds must be above 0")
    try:
        given.results.mkdir(parents=True, exist_ok=True)
        (given.results / "log.txt").write_text("")
    except OSError as error:
        parser.error(f"cannot write the results ({error}); name another folder with --results")
    given.stages = [name for name in prepared if name in (given.stages or prepared)]
    return given


def main() -> int:
    kit = json.loads((_ROOT / "kit.json").read_text())
    given = _parse_arguments(kit["stages"])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = Results(kit, _describe_machine(), {name: StageResult() for name in given.stages})
    with (
        tempfile.TemporaryDirectory(prefix="mechfuse-kit-", ignore_cleanup_errors=True) as scratch,
        contextlib.suppress(KeyboardInterrupt),
    ):
        run, spare = Run(results, given.results, Path(scratch)), 0.0
        for name in given.stages:
            # A stage may also use what the earlier ones left, but nothing of the later ones'.
            stage = STAGES[name]
            limit = spare + (stage.seconds_on_gpu if results.on_gpu else stage.seconds_on_double)
            print(f"{name}:", end=" ", flush=True)
            run.do_stage(name, given.seconds or limit)
            print(results.stages[name].status, flush=True)
            spare = max(limit - results.stages[name].seconds, 0)
    print(f"\nThe details are in {given.results}/results.json and log.txt.\n\n{results}")
    return 1 if results.problems() else 0


if __name__ == "__main__":
    sys.exit(main())
