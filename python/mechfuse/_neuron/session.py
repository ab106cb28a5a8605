"""Keeps this process's host in step with what the user has asked for.

The host is started and stopped only where none of its hooks can be running: while NEURON is
idle, and at either end of `finitialize`. A request made at any other moment waits for those.
"""

import atexit
import contextlib
import dataclasses
import importlib
import itertools
import os
import sys
import warnings
from collections.abc import Iterator
from types import FrameType

from mechfuse import _core
from mechfuse._errors import Error, UnsupportedError
from mechfuse._neuron import installation, report
from mechfuse._neuron.family import Family
from mechfuse._neuron.options import Options
from mechfuse._neuron.report import Report
from mechfuse._neuron.simulator import Simulator
from mechfuse._neuron.startup import sitecustomize

_NOT_CALLED = "accelerate() has not been called"
_RESTORED = "restore() has given NEURON its own code back"
_RESTORING = "NEURON itself has called restore(), which therefore acts at the next finitialize"
_CORENEURON = "coreneuron.enable is set, and CoreNEURON runs its own code"
_CORENEURON_BEFORE = "coreneuron.enable was set at the last finitialize"
_INTERRUPTED = "compiling was interrupted; the next finitialize goes on with it"


class Session:
    def __init__(self) -> None:
        self._family = Family.inherited()
        self._simulator: Simulator | None = None
        self._awaits_import = False
        self._is_command = sitecustomize.is_command()
        # At most one. See `_start` for why it is kept in a list.
        self._hosts: list[_core.NeuronHost] = []
        self._running: Options | None = None  # Those of the host, or of the attempt to start it.
        self._note = ""  # Why there is no host.
        self._is_compiling = False
        self._latest = Report()  # As of the last finitialize, where that is needed.
        self._warnings: list[str] = []
        # Ids of processes, so that a forked child sees that it has not done these itself.
        self._initialized_in = 0
        self._exit_watched_in = 0

    def choose(self, options: Options | None) -> None:
        """None stands for NEURON's own code."""
        if options and (self._family is None or self._family.is_disbanded()):
            self._family = Family.found(options)
        if self._family is None:
            return
        self._family.choose(options)
        self._watch_exit()
        if "neuron" in sys.modules:
            self.attach()
        elif not self._awaits_import:
            self._awaits_import = True
            sitecustomize.after_import_of_neuron(self.attach)

    def attach(self) -> None:
        """Call it once NEURON is imported, and after each change of options."""
        if self._family is None:
            return
        if self._simulator is None:
            neuron = importlib.import_module("neuron")
            try:
                installation.check_release(neuron)
            except UnsupportedError as error:  # A child's NEURON need not be its parent's.
                if self._wanted() and not self._note:
                    self._give_up(str(error))
                    self._send(self._look(), is_last=True)
                    self._warn()
                return
            self._simulator = Simulator(neuron)
        if self._wanted():
            self._simulator.call_in_finitialize(self._begin_finitialize, self._end_finitialize)
        if not self._simulator.is_busy:
            if not self._wanted():
                self._simulator.stop_calling()
            # Before the first finitialize nothing runs, and CoreNEURON may yet be chosen.
            self._settle(may_start=self._simulator.has_initialized)
            self._warn()

    def report(self, *, is_last: bool = False) -> Report:
        if self._family is None:
            return Report(note=_NOT_CALLED)
        simulator = self._simulator
        if is_last:
            own = self._look_back()
        elif self._is_compiling or (simulator and simulator.is_busy and simulator.has_threads):
            own = self._latest  # Another thread may be changing the host.
        else:
            if simulator and not simulator.is_busy:
                self._settle(may_start=False)
            own = self._look()
            self._warn()
        if not self._wanted():
            return dataclasses.replace(own, note=_RESTORING if self._hosts else _RESTORED)
        return report.merged(own, *self._family.received())

    def end_command(self, *, prints: bool) -> None:
        """Call it as the script of `mechfuse neuron` ends."""
        if prints:
            print(f"mechfuse's report:\n{self.report(is_last=True)}", file=sys.stderr, flush=True)
        self._exit()

    def _wanted(self) -> Options | None:
        return self._family.options if self._family else None

    def _begin_finitialize(self) -> None:
        assert self._family
        if self._note == _INTERRUPTED:
            self._note = ""
        self._send_times(is_last=False)
        self._family.follow()
        self._settle(may_start=True)
        if self._hosts:
            self._hosts[0].before_initialization()

    def _end_finitialize(self) -> None:
        assert self._family
        assert self._simulator
        if self._note == _INTERRUPTED:
            return
        self._settle(may_start=True)  # For a request that another handler has made.
        if self._hosts:
            with self._compiling():
                self._hosts[0].after_initialization()
        self._initialized_in = os.getpid()
        self._watch_exit()
        # A report takes longer than a small model's finitialize, so it is made only if needed.
        if not self._family.is_head or self._is_command or self._simulator.has_threads:
            self._latest = self._look()
            self._send(self._latest, is_last=False)
        self._warn()

    def _settle(self, *, may_start: bool) -> None:
        """Stops a host that is not the wanted one, and starts that."""
        assert self._simulator
        wanted = self._wanted()
        if wanted != self._running:
            self._stop()
        if not wanted or not may_start:
            return
        if self._simulator.uses_coreneuron:
            self._stop()
            self._note = _CORENEURON_BEFORE
        elif not self._running:
            self._start(wanted)

    def _start(self, options: Options) -> None:
        assert self._simulator
        neuron = self._simulator.module
        prefix = installation.prefix(neuron)
        arguments = (str(prefix), neuron.__version__, options.math, options.exclude)
        self._note = ""
        try:
            with self._compiling():
                # A pending Ctrl-C would be raised between a call and an assignment, and leave a
                # host in NEURON that nothing could stop. Here no Python runs between the two.
                self._hosts.extend(itertools.starmap(_core.NeuronHost, [arguments]))
        except Error as error:
            has_headers = (prefix / "include/membfunc.h").exists()
            self._give_up(
                str(error) if has_headers else f"NEURON has no headers in {prefix}/include"
            )
        self._running = options

    def _stop(self) -> None:
        self._take_warnings()
        if self._hosts:
            self._hosts.pop().stop()
        if self._running:
            self._running, self._note, self._latest = None, "", Report()

    @contextlib.contextmanager
    def _compiling(self) -> Iterator[None]:
        """After Ctrl-C the host lacks some code. A new one finds the rest in the cache."""
        self._is_compiling = True
        try:
            yield
        except Error:
            raise
        except BaseException:
            self._stop()
            self._note = _INTERRUPTED
            raise
        finally:
            self._is_compiling = False

    def _give_up(self, why: str) -> None:
        self._note = why.partition("\n")[0]
        self._warnings.append(f"mechfuse has no effect, and NEURON runs as before: {why}")

    def _look(self) -> Report:
        """This process's own report."""
        if self._simulator and self._simulator.uses_coreneuron:
            return Report(note=_CORENEURON)
        if not (self._simulator and self._hosts and self._running):
            return Report(note=self._note)
        unknown = set(self._running.exclude) - {"solver"}
        if unknown:
            unknown -= self._simulator.mechanism_names()
        return report.of_host(self._hosts[0], unknown_names=tuple(sorted(unknown)))

    def _look_back(self) -> Report:
        """As `_look`, but of the run that has ended, even if its model has been changed since."""
        now = self._look()
        if not report.awaits_finitialize(now):
            return now
        return dataclasses.replace(self._latest, step_seconds=now.step_seconds, seconds=now.seconds)

    def _send(self, own: Report, *, is_last: bool) -> None:
        if self._family and not self._family.is_head and self._wanted():
            self._family.send(own, is_last=is_last)

    def _send_times(self, *, is_last: bool) -> None:
        if self._family and not self._family.is_head and self._initialized_in == os.getpid():
            self._send(self._look_back(), is_last=is_last)

    def _take_warnings(self) -> None:
        if self._hosts:
            self._warnings += [f"mechfuse {text}" for text in self._hosts[0].take_warnings()]

    def _warn(self) -> None:
        """Comes last in any work, since the user may have turned warnings into errors."""
        self._take_warnings()
        while self._warnings and self._family:
            text = self._warnings.pop(0)
            if self._family.is_first_to_warn(text.partition("\n")[0]):
                warnings.warn(text, RuntimeWarning, stacklevel=_level_of_user())

    def _watch_exit(self) -> None:
        if self._exit_watched_in == os.getpid():
            return
        self._exit_watched_in = os.getpid()
        # The command has its own call, which comes later and needs the children's reports.
        if not sitecustomize.is_command():
            atexit.register(self._exit)
        # A process that multiprocessing has forked runs these, and no atexit functions.
        if "multiprocessing.util" in sys.modules:
            import multiprocessing.util

            if multiprocessing.parent_process() is not None:
                multiprocessing.util.Finalize(None, self._exit, exitpriority=-1)

    def _exit(self) -> None:
        if self._family is None:
            return
        try:
            if not self._is_compiling:  # As a daemon thread may be.
                self._send_times(is_last=True)
                self._warn()
        finally:
            self._family.leave()


def _level_of_user() -> int:
    """The `stacklevel` that makes the caller's warning cite the first line outside mechfuse."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("mechfuse."):
        frame, level = frame.f_back, level + 1
    return level


session = Session()
