"""Passes the options down to child processes, and their reports back up.

The first process that calls `accelerate` is the head of a family, to which all its descendants
belong. A forked one has this object already. A fresh interpreter gets it from the environment,
which also makes it run startup/sitecustomize.py.

They talk through a private folder, which is made only once there is something to say:

    orders                   the head's present options, if they are not its first
    ROUND/                   what the children have run since the head last changed them
        processes            a byte for each child
        DIGEST.report        each different report, once
        DIGEST.timed.report  the same with the latest times
        DIGEST.warning       a warning that one of them has given

A child that cannot reach the folder, as on another machine, runs accelerated and unreported.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import stat
import time
from pathlib import Path

from mechfuse._neuron.options import Options
from mechfuse._neuron.report import Report
from mechfuse._neuron.startup import sitecustomize

_STARTUP_FOLDER = str(Path(sitecustomize.__file__).parent)
_SECONDS_BETWEEN_TIMES = 1.0


class Family:
    def __init__(self, folder: Path, head: int, options: Options | None) -> None:
        self.options = options
        """What this process should run with; None after `restore`."""
        self._folder = folder
        self._head = head
        self._round = 0
        self._has_own_options = False  # If so, it and its children disregard the head's.
        self._sender = (0, 0)  # The process and the round for which the next two hold.
        self._sent = Report()
        self._times_due = 0.0

    @classmethod
    def found(cls, options: Options) -> "Family":
        """A new family, with this process as its head."""
        name = f"mechfuse-neuron-{os.urandom(12).hex()}"
        family = cls(
            Path(os.environ.get("TMPDIR") or "/tmp", name).absolute(), os.getpid(), options
        )
        family._export()
        return family

    @classmethod
    def inherited(cls) -> "Family | None":
        try:
            folder, head, has_own_options, orders = json.loads(os.environ[sitecustomize.FAMILY])
            family = cls(Path(folder), head, None)
            family._obey(orders)
        except (KeyError, TypeError, ValueError):  # None, or another release's.
            return None
        family._has_own_options = has_own_options
        return family

    @property
    def is_head(self) -> bool:
        return os.getpid() == self._head

    def is_disbanded(self) -> bool:
        """Whether the head of this child has called `restore`, or is gone."""
        self.follow()
        if self.is_head or self._has_own_options:
            return False
        return self.options is None or not self._head_lives()

    def choose(self, options: Options | None) -> None:
        """The head chooses for all, and a child for itself and its descendants."""
        if options == self.options:
            return
        self.options = options
        if self.is_head:
            self._remove(self._records())
            self._round += 1
            with contextlib.suppress(OSError):
                self._make_folder()
                self._write(self._folder / "orders", json.dumps([self._round, options]))
        else:
            self._has_own_options = True
        self._export()

    def follow(self) -> None:
        """In a child, catches up with the head. A pool's workers may outlast many changes."""
        if self.is_head or not self._has_folder():
            return
        before = self._round
        with contextlib.suppress(OSError):
            self._obey((self._folder / "orders").read_text())
        if self._round != before:
            self._export()

    def send(self, report: Report, *, is_last: bool) -> None:
        """Writes a child's report if it is new, and its times about once a second."""
        sender = (os.getpid(), self._round)
        outline = dataclasses.replace(report, step_seconds=0.0, seconds={})
        is_new = sender != self._sender or outline != self._sent
        are_times_due = report.step_seconds > 0 and (is_last or time.monotonic() > self._times_due)
        if not is_new and not are_times_due:
            return
        is_first, self._sender, self._sent = sender != self._sender, sender, outline
        self._times_due = time.monotonic() + _SECONDS_BETWEEN_TIMES if report.step_seconds else 0
        name = _digest(_to_json(outline)) + (".timed.report" if report.step_seconds else ".report")
        with contextlib.suppress(OSError):
            records = self._make_records()
            if is_first:
                with (records / "processes").open("ab") as count:
                    count.write(b".")
            if report.step_seconds or not (records / name).exists():
                self._write(records / name, _to_json(report))

    def received(self) -> tuple[list[Report], int]:
        """For the head: its children's different reports, newest first, and how many sent one."""
        if not self.is_head or not self._has_folder():
            return [], 0
        try:
            files = sorted(self._records().glob("*.report"), key=lambda file: -file.stat().st_mtime)
            count = (self._records() / "processes").stat().st_size
            return [_from_json(file.read_text()) for file in files], count
        except OSError:
            return [], 0

    def is_first_to_warn(self, text: str) -> bool:
        try:
            (self._make_records() / f"{_digest(text)}.warning").touch(exist_ok=False)
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True

    def leave(self) -> None:
        """Call it as the process ends."""
        if self.is_head:
            self._remove(self._folder)

    def _obey(self, orders: str) -> None:
        self._round, options = json.loads(orders)
        if not self._has_own_options:
            self.options = None if options is None else Options.checked(*options)

    def _export(self) -> None:
        """Sets the environment that fresh interpreters inherit, or takes it back."""
        path = os.environ.pop("PYTHONPATH", "")
        entries = [entry for entry in path.split(os.pathsep) if path and entry != _STARTUP_FOLDER]
        if self.options is None:
            os.environ.pop(sitecustomize.FAMILY, None)
        else:
            entries.insert(0, _STARTUP_FOLDER)
            orders = json.dumps([self._round, self.options])
            os.environ[sitecustomize.FAMILY] = json.dumps(
                [str(self._folder), self._head, self._has_own_options, orders]
            )
        if entries:
            os.environ["PYTHONPATH"] = os.pathsep.join(entries)

    def _records(self) -> Path:
        return self._folder / str(self._round)

    def _head_lives(self) -> bool:
        try:
            os.kill(self._head, 0)
        except OSError:
            return False
        return True

    def _has_folder(self) -> bool:
        """One of that name that another user has made does not count."""
        try:
            status = self._folder.lstat()
        except OSError:
            return False
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()

    def _make_folder(self) -> None:
        if self._head_lives():  # Nobody else would remove it.
            with contextlib.suppress(FileExistsError):
                self._folder.mkdir(mode=0o700)
        if not self._has_folder():
            raise FileNotFoundError(self._folder)

    def _make_records(self) -> Path:
        self._make_folder()
        self._records().mkdir(exist_ok=True)
        return self._records()

    def _write(self, file: Path, text: str) -> None:
        """A reader sees all of the text or none, even if the writer is killed."""
        draft = self._folder / f"{os.getpid()}.draft"
        draft.write_text(text)
        draft.replace(file)

    def _remove(self, folder: Path) -> None:
        if self._has_folder():
            import shutil  # It is slow to import, and most processes have no folder.

            shutil.rmtree(folder, ignore_errors=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _to_json(report: Report) -> str:
    return json.dumps(vars(report))


def _from_json(text: str) -> Report:
    def frozen(value: object) -> object:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    fields = json.loads(text)
    fields.update({name: frozen(value) for name, value in fields.items()})
    return Report(**fields)
