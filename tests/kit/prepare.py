"""Fills a folder with a GPU kit. scripts/gpu-kit calls this, with the wheel that it has built.

The kit takes its packages from this Python, which must also have Arbor and NEURON.
"""

import argparse
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from kit.runner import environment_for, pytest_command
from kit.stages import STAGES

_REPOSITORY = Path(__file__).resolve().parents[2]
_TEST_FOLDERS = ("cuda_double", "kit", "python", "stand_in", "workloads")
_SOURCES = ("benchmarks", "examples", *(f"tests/{name}" for name in _TEST_FOLDERS))
_HEADERS = ("mechanisms/arbor/host/abi.h", "runtime/cuda/driver_api.h")
_DATA = ("bench", "corpus", "programs")
_CARRIED = ("mechfuse", "pytest-xdist", "kernel_tuner")
# The other machine has NumPy, and pytest with what that needs. Kernel Tuner asks for the rest,
# which are large, but imports them only for strategies that the kit does not use.
_NOT_CARRIED = {
    "numpy",
    "pytest",
    "packaging",
    "pluggy",
    "pandas",
    "pymoo",
    "scikit-learn",
    "scipy",
}
_MOST_BYTES = 50e6
_PYTEST_INI = """[pytest]
addopts = -ra --strict-markers --continue-on-collection-errors --tb=short -p no:cacheprovider
"""


class PreparationError(Exception):
    pass


def check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PreparationError(f"{folder} is not an empty folder; delete it, or name a new one")
    for name in _SOURCES:
        if folder.is_relative_to(_REPOSITORY / name):
            raise PreparationError(f"a kit holds a copy of {name}, so it cannot lie there")


def find_data() -> Path:
    data = Path(os.environ.get("MECHFUSE_DATA") or "").resolve()
    if not all((data / name).is_dir() for name in _DATA):
        raise PreparationError(f"set MECHFUSE_DATA to the folder that holds {', '.join(_DATA)}")
    return data


def _with_dependencies(names: Iterable[str]) -> set[str]:
    # Imported here, since --check runs before anything is installed.
    from packaging.requirements import Requirement

    found = set()
    for name in set(names) - _NOT_CARRIED:
        needs = map(Requirement, importlib.metadata.requires(name) or [])
        wanted = [one.name for one in needs if not one.marker or one.marker.evaluate({"extra": ""})]
        found |= {name} | _with_dependencies(wanted)
    return found


def _is_needed(file: importlib.metadata.PackagePath) -> bool:
    if ".." in file.parts or file.suffix in (".pyc", ".c") or file.name == "direct_url.json":
        return False
    # python-constraint2 has 20 MB of compiled modules, each beside its own source.
    source = Path(file.locate()).with_name(f"{file.name.partition('.')[0]}.py")
    return not (file.suffix == ".so" and source.exists())


def _copy_packages(site: Path) -> None:
    for name in _with_dependencies(_CARRIED):
        for file in filter(_is_needed, importlib.metadata.files(name) or []):
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), site / file)


def _copy_folder(source: Path, target: Path) -> None:
    """Without the modes of the source, which may be read-only."""
    for file in source.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts:
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _set_up_tests(kit: Path, data: Path, stages: Sequence[str]) -> None:
    """Runs the fixtures of the stages' tests. Those that use `prepared` leave folders behind."""
    (kit / "prepared").mkdir()
    environment = environment_for(kit) | {"MECHFUSE_DATA": str(data)}
    environment["MECHFUSE_BUILD"] = os.environ.get("MECHFUSE_BUILD", "")
    with tempfile.TemporaryDirectory() as scratch:
        for stage in stages:
            print(f"Preparing the stage '{stage}'", flush=True)
            command = [*pytest_command(kit, stage, Path(scratch)), "--setup-only", "--quiet"]
            done = subprocess.run(
                command, env=environment, capture_output=True, text=True, check=False
            )
            if done.returncode != 0 or " skipped" in done.stdout.splitlines()[-1]:
                output = "\n".join((done.stdout + done.stderr).splitlines()[-60:])
                raise PreparationError(f"cannot prepare the stage '{stage}':\n{output}")
    for lock in (kit / "prepared").glob("*.lock"):
        lock.unlink()


def _commit() -> str:
    if not (_REPOSITORY / ".git").exists():
        return "unknown"
    command = ["git", "-C", str(_REPOSITORY), "describe", "--always", "--dirty"]
    return subprocess.check_output(command, text=True).strip()


def _fill(kit: Path, data: Path, stages: Sequence[str]) -> None:
    for name in _SOURCES:
        _copy_folder(_REPOSITORY / name, kit / name)
    for name in _HEADERS:
        (kit / name).parent.mkdir(parents=True)
        shutil.copyfile(_REPOSITORY / name, kit / name)
    for name in _DATA:
        _copy_folder(data / name, kit / "data" / name)
    _copy_packages(kit / "site")
    (kit / "tests/kit/run").rename(kit / "run").chmod(0o755)
    (kit / "python-version").write_text(f"{sys.version_info.major}.{sys.version_info.minor}\n")
    (kit / "pytest.ini").write_text(_PYTEST_INI)
    (kit / "kit.json").write_text(json.dumps({"commit": _commit(), "stages": stages}) + "\n")
    _set_up_tests(kit, data, stages)


def prepare(folder: Path, data: Path, stages: Sequence[str]) -> None:
    """The folder gets a whole kit, or nothing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f"{folder.name}-") as unfinished:
        kit = Path(unfinished) / "kit"
        _fill(kit, data, [name for name in STAGES if name in stages])
        size = sum(file.stat().st_size for file in kit.rglob("*"))
        if size >= _MOST_BYTES:
            raise PreparationError(f"the kit has {size / 1e6:.0f} MB, and must stay under 50")
        kit.replace(folder)
    print(
        f"The kit has {size / 1e6:.0f} MB. Copy it to a machine with a GPU, and start {folder}/run"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu-kit", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stages", nargs="*", metavar="STAGE")
    parser.add_argument("--check", action="store_true", help="only check the arguments")
    given = parser.parse_args()
    if unknown := [name for name in given.stages if name not in STAGES]:
        parser.error(f"there is no stage '{unknown[0]}'; there are {', '.join(STAGES)}")
    try:
        check_folder(given.folder.resolve())
        data = find_data()
        if not given.check:
            prepare(given.folder.resolve(), data, given.stages or list(STAGES))
    except (PreparationError, OSError) as error:
        sys.exit(f"gpu-kit: {error}")


if __name__ == "__main__":
    main()
