"""Reads from NEURON's memory what its Python interface does not show. Nothing is written.

The symbols and layouts are those of the releases that `installation.check_release` accepts.
"""

import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mechfuse._cell import Source

_WORD = ctypes.sizeof(ctypes.c_void_p)
_POINTER = ctypes.c_void_p
# The virtual table of each class that plays a vector, and where its objects keep their statement.
_PLAYERS = {"_ZTV11VecPlayStep": 13 * _WORD, "_ZTV17VecPlayContinuous": 14 * _WORD}


class Internals:
    def __init__(self, neuron: Any) -> None:
        self._library = neuron.nrn_dll()
        self._lookup = self._function("_Z16hoc_table_lookupPKcP7Symlist", ctypes.c_char_p, _POINTER)
        self._node = self._function("_Z10node_exactP7Sectiond", _POINTER, ctypes.c_double)
        self._property = self._function("_Z13nrn_mechanismiP4Node", ctypes.c_int, _POINTER)
        self._data = self._function("_Z28_nrn_mechanism_access_dparamP4Prop", _POINTER)
        self._h = neuron.h

    def source(self, kind: int) -> Source | None:
        """Of the mechanism with this type number. The translator has expanded each INCLUDE.

        `MechanismType.code` and `file` give the same, but fail on bytes that are not UTF-8.
        """
        text, file = (
            ctypes.POINTER(ctypes.c_char_p).in_dll(self._library, name)[kind]
            for name in ("nrn_nmodl_text_", "nrn_nmodl_filename_")
        )
        if not text:
            return None
        # This comment would make the text depend on the folder in which it was compiled.
        text = re.sub(rb"(?m)^:::realpath .*", b":::", text)
        return Source(
            Path(os.fsdecode(file or b"text.mod")).name, text.decode(errors="surrogateescape")
        )

    def is_built_in(self, name: str) -> bool:
        """Whether NEURON or a mechanism has declared this name, and not a script."""
        return bool(self._lookup(name.encode(), self._pointer("hoc_built_in_symlist")))

    def object_variables(self, owner: Any) -> list[str]:
        """The names of a hoc object's `objref`s.

        To try each attribute instead would end the process at a section that has been deleted.
        """

        def kind(name: str, table: int | None) -> int | None:
            symbol = self._lookup(name.encode(), table)
            return ctypes.c_short.from_address(symbol + _WORD).value if symbol else None

        objref = kind("hoc_obj_", self._pointer("hoc_top_level_symlist"))
        template = _word(owner.hocobjptr() + 2 * _WORD)
        return [name for name in dir(owner) if kind(name, _word(template + _WORD)) == objref]

    def ion_style(self, kind: int, segment: Any) -> int:
        """As `h.ion_style`, which shows only a section's first segment."""
        node = self._node(int(self._h.this_section(sec=segment.sec)), segment.x)
        data = _word(self._data(self._property(kind, node)))
        # The first datum holds an int, after the two words of a row that it does not use.
        return ctypes.c_int.from_address(data + 2 * _WORD).value

    def has_transfers(self) -> bool:
        """Whether ParallelContext copies variables in each step, or has split a cell."""
        hooks = ("nrnthread_v_transfer_", "nrn_multisplit_solve_", "nrnmpi_splitcell_compute_")
        return any(map(self._pointer, hooks))

    def played(self) -> Iterator[int]:
        """The `target` of each `Vector.play`; 0 for one that runs a statement."""
        statement_offsets = {
            ctypes.addressof(ctypes.c_char.in_dll(self._library, table)) + 2 * _WORD: offset
            for table, offset in _PLAYERS.items()
        }
        vector = self._function("_Z22net_cvode_instance_prlv")()
        for entry in range(_word(vector), _word(vector + _WORD), _WORD):
            record = _word(entry)
            if offset := statement_offsets.get(_word(record)):
                yield 0 if _word(record + offset) else _handle_target(record + _WORD)

    def _pointer(self, name: str) -> int | None:
        return _POINTER.in_dll(self._library, name).value

    def _function(self, symbol: str, *arguments: Any) -> Any:
        return ctypes.PYFUNCTYPE(_POINTER, *arguments)((symbol, self._library))


def target(reference: Any) -> int:
    """Identifies what a `_ref_` points into: a GLOBAL, a node, or one instance of a mechanism."""
    return _handle_target(id(reference) + object.__basicsize__ + _WORD)


def _handle_target(address: int) -> int:
    """A data_handle has a shared pointer to its row's number, or else a plain pointer."""
    return _word(address) or _word(address + 2 * _WORD)


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value
