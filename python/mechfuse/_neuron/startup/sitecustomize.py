"""Accelerates a child interpreter, if and when it imports NEURON.

Python runs this file at start-up, since `accelerate` has put its folder on PYTHONPATH. That may
be any Python 3, with or without mechfuse, so the file imports only what is built in and quotes
its annotations. It then runs the sitecustomize that it hides, if there is one.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FAMILY = "MECHFUSE_NEURON_FAMILY"
"""The variable of the environment that family.py fills."""
COMMAND = "MECHFUSE_NEURON_COMMAND"
"""The id of the process that `mechfuse neuron` has become, and then "report" or "quiet"."""

_FOLDER = os.path.dirname(__file__)


class _NeuronFinder:
    """Lets the finders after it find NEURON, and adds a call to the end of its import."""

    def __init__(self, call: "Callable[[], None]") -> None:
        self._call = call

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "neuron":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                if spec.origin is not None and hasattr(spec.loader, "exec_module"):
                    self._extend(spec.loader)
                return spec
        return None

    def _extend(self, loader: "Any") -> None:
        execute = loader.exec_module

        def execute_and_call(module: "Any") -> None:
            execute(module)
            if module.__name__ == "neuron" and self in sys.meta_path:
                sys.meta_path.remove(self)
                self._call()

        loader.exec_module = execute_and_call


def after_import_of_neuron(call: "Callable[[], None]") -> None:
    sys.meta_path.insert(0, _NeuronFinder(call))


def is_command() -> bool:
    return os.environ.get(COMMAND, "").split()[:1] == [str(os.getpid())]


def _session() -> "Any":
    """None unless this interpreter can import the very package that holds this file."""
    import importlib.util

    try:
        spec = importlib.util.find_spec("mechfuse")
        package = os.path.dirname(spec.origin) if spec and spec.origin else os.devnull
        if os.path.samefile(os.path.join(package, "_neuron", "startup"), _FOLDER):
            return importlib.import_module("mechfuse._neuron.session").session
    except (ImportError, OSError, SyntaxError):
        pass
    return None


def _attach() -> None:
    session = _session()
    if session:
        session.attach()


def _end_command(process: int, prints: bool) -> None:
    session = _session() if process == os.getpid() else None
    if session:
        session.end_command(prints=prints)


def _run_hidden_sitecustomize() -> None:
    from importlib import import_module
    from importlib.machinery import PathFinder

    later = sys.path[sys.path.index(_FOLDER) + 1 :] if _FOLDER in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in later if entry != _FOLDER])
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = import_module("importlib.util").module_from_spec(
            spec
        )
        spec.loader.exec_module(module)


def _start() -> None:
    if FAMILY in os.environ:
        after_import_of_neuron(_attach)
    if is_command():
        import atexit

        # The first to be registered runs last.
        atexit.register(_end_command, os.getpid(), os.environ[COMMAND].endswith("report"))
    _run_hidden_sitecustomize()


if __name__ == "sitecustomize":
    _start()
