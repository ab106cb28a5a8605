"""The imported NEURON: what it is doing, and how to have `finitialize` call Python safely."""

import ctypes
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

# Types of FInitializeHandler.
_FIRST = 3
_LAST = 2

_POINTER_BYTES = ctypes.sizeof(ctypes.c_void_p)


class Simulator:
    def __init__(self, neuron: Any) -> None:
        self.module = neuron
        self._library = neuron.nrn_dll()
        self._depth = ctypes.c_int.in_dll(self._library, "nrn_try_catch_nest_depth")
        self._initializations = ctypes.c_int.in_dll(self._library, "_ninits")
        self._threads = ctypes.c_int.in_dll(self._library, "nrn_nthread")
        self._types = ctypes.c_int.in_dll(self._library, "n_memb_func")
        self._handlers: list[object] = []
        self._names: set[str] = set()
        self._types_named = 0

    @property
    def is_busy(self) -> bool:
        """Whether a call of NEURON's is under way, on any thread.

        If so, NEURON may be inside one of the host's hooks, or walking a list of handlers.
        """
        return self._depth.value > 0

    @property
    def has_initialized(self) -> bool:
        return self._initializations.value > 0

    @property
    def has_threads(self) -> bool:
        return self._threads.value > 1

    @property
    def uses_coreneuron(self) -> bool:
        return bool(getattr(sys.modules.get("neuron.coreneuron"), "enable", False))

    def mechanism_names(self) -> set[str]:
        """Of all that are loaded, with the ions."""
        if self._types_named != self._types.value:
            self._types_named = self._types.value
            name = self.module.h.ref("")
            for is_point in (0, 1):
                types = self.module.h.MechanismType(is_point)
                for index in range(int(types.count())):
                    types.select(index)
                    types.selected(name)
                    self._names.add(name[0])
        return self._names

    def call_in_finitialize(self, first: Callable[[], None], last: Callable[[], None]) -> None:
        """Has each `finitialize` begin and end with these calls, unless that is arranged."""
        if self._handlers:
            return
        for kind, work in ((_FIRST, first), (_LAST, last)):
            if self.is_busy:
                self._make_room_for_handler(kind)
            self._handlers.append(self.module.h.FInitializeHandler(kind, _shielded(work)))

    def stop_calling(self) -> None:
        """NEURON must not be busy."""
        self._handlers.clear()

    def _make_room_for_handler(self, kind: int) -> None:
        """NEURON walks a std::vector of handlers, and crashes if one of them makes it grow.

        So the vector gets a larger copy of its storage, and the old one is never freed.
        """
        vectors = (ctypes.c_size_t * 3 * 4).in_dll(self._library, "_ZN15FInitialHandler8fihlist_E")
        begin, end, capacity_end = vectors[kind]
        if end == capacity_end:
            operator_new = self._library["_Znwm"]
            operator_new.restype, operator_new.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
            used = end - begin
            copy = operator_new(used + _POINTER_BYTES)
            ctypes.memmove(copy, begin, used)
            vectors[kind][:] = [copy, copy + used, copy + used + _POINTER_BYTES]


def _shielded(work: Callable[[], None]) -> Callable[[], None]:
    """Keeps what `work` raises, such as Ctrl-C, until NEURON has returned to Python.

    NEURON would abandon `finitialize` halfway, end all MPI ranks, and raise a RuntimeError.
    """

    def handler() -> None:
        try:
            work()
        except (Exception, KeyboardInterrupt) as error:
            caller = sys._getframe().f_back
            if caller is None:  # A hoc script, which an error should end.
                raise
            _raise_on_resuming(caller, error)

    return handler


def _raise_on_resuming(frame: FrameType, error: BaseException) -> None:
    """Raises at the frame's next instruction, as a debugger does. Python then stops tracing."""

    def raise_it(*_: object) -> NoReturn:
        frame.f_trace_opcodes = False
        raise error

    frame.f_trace, frame.f_trace_opcodes = raise_it, True
    sys.settrace(lambda *_: None)
