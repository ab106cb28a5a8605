"""Arrays that are read in place, and written only through their owner's checks."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechfuse import _checks

_Array = NDArray[np.float64]
Cells = NDArray[np.int64]
_Store = Callable[[Cells, _Array], None]


class View(np.ndarray[Any, np.dtype[np.float64]]):
    """A read-only array on which item assignment and in-place arithmetic work nonetheless.

    The new values of the cells in question go to the owner, which takes or refuses them. Slices do
    likewise. Any other array that NumPy derives from a view has no owner, and acts as usual.
    """

    _cells: Cells
    _store: _Store | None = None

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        if self._store is not None and np.may_share_memory(part, self):
            return checked_view(part, self._cells[key], self._store)
        return part

    def __setitem__(self, key: Any, values: Any) -> None:
        if self._store is None:
            np.asarray(self)[key] = values
            return
        cells = self._cells[key]
        draft = np.empty(cells.shape)
        draft[...] = _checks.reals("the values", values, max(self.ndim, 1))
        self._store(cells.ravel(), draft.ravel())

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
        """Yields a copy of these elements, and then stores that."""
        if self._store is None:
            yield np.asarray(self)
            return
        draft = np.array(self)
        yield draft
        self._store(self._cells.ravel(), draft.ravel())


def checked_view(part: _Array, cells: Cells, store: _Store) -> View:
    """`part`, whose elements are of these `cells`, and whose new values go to `store`."""
    view = part.view(View)
    view.flags.writeable = False
    view._cells, view._store = cells, store
    return view


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, View) else value
