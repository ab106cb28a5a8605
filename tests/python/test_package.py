import importlib.metadata
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import arbor
import pytest

import mechfuse as mf
from mechfuse import _core
from support import EXAMPLES, ROOT, command, run_process

NO_PROGRAMS = [
    f"-DCMAKE_MAKE_PROGRAM={shutil.which('make')}",
    "-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF",
    "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF",
]


def test_the_stub_matches_the_module(tmp_path):
    allowed = tmp_path / "allowed"
    # pybind11 gives every class a metaclass, and an __init__ that takes anything.
    allowed.write_text(r"mechfuse\._core\.[A-Z]\w+(\.__init__)?")
    arguments = ["mechfuse._core", "--allowlist", allowed]
    assert "Success" in run_process(sys.executable, "-m", "mypy.stubtest", *arguments, cwd=tmp_path)


def test_is_typed():
    assert (Path(mf.__file__).parent / "py.typed").exists()


def snippets(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("page", ["docs/README.md", "docs/python.md"])
def test_python_snippets_run(page):
    exec("\n".join(snippets(page, "python")), {})


def test_the_readmes_line_for_arbor_runs(tmp_path, monkeypatch):
    (tmp_path / "mod").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    properties = arbor.neuron_cable_properties()
    exec("\n".join(snippets("README.md", "py")), {"properties": properties})
    assert {"sodium", "hh"} <= set(properties.catalogue.keys())


@pytest.mark.usefixtures("beside_the_examples")
def test_command_line_snippets_run():
    for line in "".join(snippets("docs/command-line.md", "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "mechfuse"
        assert command(*arguments).status == 0, line


def configure(source, build, *options):
    return subprocess.run(
        ["cmake", "-S", source, "-B", build, *options], capture_output=True, text=True, check=False
    )


def test_the_source_distribution_is_complete(tmp_path):
    run_process(sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", tmp_path, ROOT)
    with tarfile.open(tmp_path / f"mechfuse-{mf.__version__}.tar.gz") as archive:
        names = archive.getnames()
    assert not [name for name in names if re.search(r"/(build[^/]*|\.venv)/", name)]
    run_process("tar", "xf", archive.name, "--strip-components=1", cwd=tmp_path)
    options = ["-DMECHFUSE_BUILD_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    result = configure(tmp_path, tmp_path / "build", *options)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["-DCMAKE_DISABLE_FIND_PACKAGE_absl=ON"], "apt-get install libabsl-dev"),
        (["-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON"], "apt-get install python3-dev"),
        (NO_PROGRAMS, "apt-get install g++"),
    ],
)
def test_a_missing_dependency_gets_advice(tmp_path, monkeypatch, options, advice):
    monkeypatch.delenv("CXX", raising=False)
    result = configure(ROOT, tmp_path, "-DMECHFUSE_BUILD_PYTHON=ON", *options)
    assert result.returncode != 0
    assert advice in result.stderr


@pytest.mark.parametrize("system", ["Darwin", "Windows"])
def test_another_system_is_told_that_it_needs_linux(tmp_path, system):
    result = configure(ROOT, tmp_path, f"-DCMAKE_SYSTEM_NAME={system}")
    assert result.returncode != 0
    assert f"builds only on Linux, and this is {system}" in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="-m32 is an option for x86")
def test_a_32_bit_compiler_is_refused(tmp_path):
    options = ["-DCMAKE_CXX_FLAGS=-m32", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    assert "builds only for 64-bit processors" in configure(ROOT, tmp_path, *options).stderr


def test_the_installed_module_needs_only_the_c_and_cxx_libraries():
    package = Path(mf.__file__).parent
    loaded = re.findall(r"(lib[^.\s]+)\S* => (\S+)", run_process("ldd", _core.__file__))
    outside = {name for name, path in loaded if not Path(path).is_relative_to(package)}
    assert "libc" in outside
    assert outside <= {"libc", "libm", "libdl", "libpthread", "librt", "libgcc_s", "libstdc++"}


def test_the_installed_package_passes_auditwheel(tmp_path):
    """It is packed again as it lies. scripts/wheel asks the same of each Release wheel."""
    installed = importlib.metadata.distribution("mechfuse")
    tag = re.search("Tag: (.*)", installed.read_text("WHEEL"))[1]
    wheel = tmp_path / f"mechfuse-{mf.__version__}-{tag}.whl"
    files = [file for file in installed.files if ".." not in file.parts and file.suffix != ".pyc"]
    with zipfile.ZipFile(wheel, "w") as archive:
        for file in files:
            if file.name == "RECORD":
                archive.writestr(str(file), "".join(f"{name},,\n" for name in files))
            else:
                archive.write(file.locate(), file)
    verdict = " ".join(run_process(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert 'is consistent with the following platform tag: "manylinux_' in verdict
