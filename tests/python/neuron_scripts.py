"""Runs users' scripts for NEURON, each in a process and a folder of its own."""

import ctypes.util
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from support import PATIENCE_SECONDS

TOOLS = Path(sys.executable).parent

# Scripts find this as `model`. It knows nothing of mechfuse.
MODEL = """
import numpy as np
from neuron import h

h.load_file("stdrun.hoc")


class Cell:
    def __init__(self, *mechanisms):
        self.section = section = h.Section()
        section.L, section.diam, section.nseg = 300, 2, 11
        for mechanism in mechanisms or ["hh"]:
            section.insert(mechanism)
        self.clamp = h.IClamp(section(0))
        self.clamp.delay, self.clamp.dur, self.clamp.amp = 1, 1e9, 0.3
        self.v = h.Vector().record(section(0.5)._ref_v)

    def run(self):
        h.finitialize(-65)
        h.continuerun(10)
        return np.array(self.v)


def run(*mechanisms):
    return Cell(*mechanisms).run()


def is_accelerated(found, stock):
    '''The kernels of hh round otherwise than NEURON does, so their bits tell who has run.'''
    np.testing.assert_allclose(found, stock, rtol=0, atol=1e-8)
    return not np.array_equal(found, stock)
"""

# Stands before the real c++ on the PATH, and shares its entries in the cache. It runs the file
# `mishap` instead of compiling, if there is one.
COMPILER = """#!/bin/sh
case "$*" in *--version*) ;; *) if [ -e mishap ]; then . ./mishap; fi;; esac
exec {real} "$@"
"""


class Scripts:
    def __init__(self, folder):
        self.folder = folder
        # Not in `folder`: a fork server puts a socket there, whose path must be short.
        self._temporary = tempfile.TemporaryDirectory()
        self.temporary = Path(self._temporary.name)
        self.write("model.py", MODEL)
        self.env = os.environ | {
            "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}",
            "NEURON_MODULE_OPTIONS": "-nogui",
            "TMPDIR": str(self.temporary),
            # The wheel's nrniv would name the compiler otherwise, and so miss the cache.
            "CXX": "c++",
        }
        for name in ("DISPLAY", "MECHFUSE_CXX"):
            self.env.pop(name, None)

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def use_cache(self, original=None):
        """Gives the scripts a cache of their own: an empty one, or a copy."""
        self.env["MECHFUSE_CACHE_DIR"] = str(self.folder / "cache")
        if original:
            shutil.copytree(original, self.folder / "cache")

    def allow_mishaps(self):
        self.write("bin/c++", COMPILER.format(real=shutil.which("c++"))).chmod(0o755)
        self.env["PATH"] = f"{self.folder / 'bin'}{os.pathsep}{self.env['PATH']}"

    def mpiexec(self):
        """The start of a command line for two ranks."""
        launcher = "mpiexec"
        if "MPI_LIB_NRN_PATH" not in os.environ:
            library = ctypes.util.find_library("mpich")
            assert library, "install MPICH, or name another MPI's library in MPI_LIB_NRN_PATH"
            self.env["MPI_LIB_NRN_PATH"] = library
            launcher = shutil.which("mpiexec.mpich") or launcher
        return [launcher, "-n", "2"]

    def run(self, *command, status=0, stdin=""):
        """Every run must also leave no temporary folder behind."""
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert not list(self.temporary.glob("mechfuse-neuron-*"))
        return result

    def python(self, text, *arguments):
        return self.run(sys.executable, self.write("script.py", text), *arguments)


def first_run(built_once):
    """A folder with a `cache` of only the link to NEURON and pas, and its maker's `stderr`."""

    def build(folder):
        scripts = Scripts(folder)
        scripts.use_cache()
        result = scripts.python("""
            import mechfuse as mf, model
            mf.neuron.accelerate(exclude="solver")
            model.run("pas")
        """)
        (folder / "stderr").write_text(result.stderr)

    return built_once("neuron-first-run", build)
