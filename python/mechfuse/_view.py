"""Arrays that are read in place, and written only through their owner's checks."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechfuse import _checks

_Array = NDArray[np.float64]


class View(np.ndarray[Any, np.dtype[np.float64]]):
    """A read-only array on which item assignment and in-place arithmetic work nonetheless.

    They act on a copy of the whole variable, which the owner then takes or refuses. Slices do
    likewise. Any other array that NumPy derives from a view has no owner, and acts as usual.
    """

    _whole: _Array
    _store: Callable[[_Array], None] | None = None

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        if self._store is not None and np.may_share_memory(part, self):
            return checked_view(part, self._whole, self._store)
        return part

    def __setitem__(self, key: Any, values: Any) -> None:
        if self._store is not None:
            values = _checks.reals("the values", values, max(self.ndim, 1))
        with self._draft() as draft:
            draft[key] = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        with contextlib.ExitStack() as stack:

            def writable(array: Any) -> Any:
                return stack.enter_context(array._draft()) if isinstance(array, View) else array

            operands = [_plain(operand) for operand in inputs]
            if method == "at":
                operands[0] = writable(inputs[0])
            outputs = options.get("out", ())
            options = {name: _plain(value) for name, value in options.items()}
            if outputs:
                options["out"] = tuple(map(writable, outputs))
            result = getattr(ufunc, method)(*operands, **options)
        return outputs[0] if len(outputs) == 1 else result

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    @contextlib.contextmanager
    def _draft(self) -> Iterator[_Array]:
        """Yields these elements in a copy of the whole variable, and then stores that."""
        if self._store is None:
            yield np.asarray(self)
            return
        whole = self._whole.copy()
        offset = self.ctypes.data - self._whole.ctypes.data
        yield np.ndarray(self.shape, self.dtype, whole, offset, self.strides)
        self._store(whole)


def checked_view(part: _Array, whole: _Array, store: Callable[[_Array], None]) -> View:
    """`part` of the dense array `whole`, whose new values go to `store`."""
    view = part.view(View)
    view.flags.writeable = False
    view._whole, view._store = whole, store
    return view


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, View) else value
