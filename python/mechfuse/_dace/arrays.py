"""DaCe's arrays, subsets and views, as functions from indices to elements of our containers."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence

from mechfuse._dace import terms
from mechfuse._dace.terms import ONE, ZERO, Data, RefusalError, Term, same_size

_MOST_ORDERS = 24


@dataclasses.dataclass(frozen=True)
class Array:
    data: Data
    shape: list[Term]
    strides: list[Term]
    """As DaCe lays it out, which gives a view its meaning. Our transients have their own layout."""
    locate: Callable[[Sequence[Term]], Sequence[Term]]
    """From its indices, which start at 0, to those of `data`."""
    whole: Array | None = None
    """The array of which it is a part."""

    @staticmethod
    def of(data: Data, shape: list[Term], strides: list[Term] | None = None) -> Array:
        strides = dense_strides(shape) if strides is None else strides
        return Array(data, shape, strides, lambda indices: indices if data.shape else ())

    def at(self, indices: Sequence[Term]) -> Term:
        if len(indices) != len(self.shape):
            raise RefusalError(
                f"'{self.data.name}' is given {len(indices)} indices for "
                f"{len(self.shape)} dimensions"
            )
        return terms.load(self.data, self.locate(indices))

    def first(self) -> Term:
        return self.at([ZERO] * len(self.shape))

    def is_one_element(self) -> bool:
        return all(size == ONE for size in self.shape)

    def derive(
        self,
        shape: list[Term],
        strides: list[Term],
        to_own: Callable[[Sequence[Term]], Sequence[Term]],
    ) -> Array:
        return Array(
            self.data, shape, strides, lambda at: self.locate(to_own(at)), self.whole or self
        )

    def sliced(self, starts: list[Term], sizes: list[Term], steps: list[Term]) -> Array:
        self.at(starts)  # Checks the rank.
        return self.derive(
            sizes,
            [stride * step for stride, step in zip(self.strides, steps, strict=True)],
            lambda at: [a + i * step for a, i, step in zip(starts, at, steps, strict=True)],
        )

    def picked(self, dimensions: Sequence[int | None]) -> Array:
        """With these dimensions, in this order. None adds one of size 1."""
        return self.derive(
            [ONE if d is None else self.shape[d] for d in dimensions],
            [ZERO if d is None else self.strides[d] for d in dimensions],
            lambda at: [
                at[dimensions.index(d)] if d in dimensions else ZERO for d in range(len(self.shape))
            ],
        )

    def squeezed(self) -> Array:
        return self.picked([d for d, size in enumerate(self.shape) if size != ONE])

    def broadcast_at(self, indices: Sequence[Term]) -> Term:
        own = indices[len(indices) - len(self.shape) :]
        return self.at([ZERO if n == ONE else i for n, i in zip(self.shape, own, strict=True)])

    def reshaped(self, shape: list[Term]) -> Array | None:
        """The same elements in row-major order, or None unless their number provably stays."""
        groups = _groups(self.shape, shape)
        if groups is None:
            return None

        def to_own(at: Sequence[Term]) -> list[Term]:
            result = [ZERO] * len(self.shape)
            for own, new in groups:
                flat = dot([at[d] for d in new], dense_strides([shape[d] for d in new]))
                for d, digit in zip(own, _digits(flat, [self.shape[d] for d in own]), strict=True):
                    result[d] = digit
            return result

        strides = [ZERO] * len(shape)
        for own, new in groups:
            for d, stride in zip(new, dense_strides([shape[d] for d in new]), strict=True):
                strides[d] = stride * self.strides[own[-1]]
        return self.derive(shape, strides, to_own)

    def viewed(self, shape: list[Term], strides: list[Term]) -> Array:
        """What a pointer to the first element reaches with these strides."""
        wide = [d for d, size in enumerate(shape) if size != ONE]

        # A slice, perhaps transposed.
        dimensions: list[int | None] = [None] * len(shape)
        for d in wide:
            for own, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
                fits = same_size(size, shape[d]) and same_size(stride, strides[d])
                if fits and own not in dimensions:
                    dimensions[d] = own
                    break
        if all(dimensions[d] is not None for d in wide):
            return dataclasses.replace(self.picked(dimensions), shape=shape, strides=strides)

        # A reshape that splits or joins contiguous dimensions, perhaps transposed.
        for order in itertools.islice(itertools.permutations(wide), _MOST_ORDERS):
            sizes = [shape[d] for d in order]
            result = self.reshaped(sizes)
            if (
                result
                and terms.same_shape(result.strides, [strides[d] for d in order])
                and all(self._is_contiguous(own) for own, _ in _groups(self.shape, sizes) or [])
            ):
                back = [order.index(d) if d in order else None for d in range(len(shape))]
                return dataclasses.replace(result.picked(back), strides=strides)

        # Any other view of a dense array, through the element's offset.
        whole = self.whole or self
        axes = list(range(len(whole.shape)))
        start = dot(self.first().args, whole.strides) if self.data.shape else ZERO
        for way in (1, -1):
            if whole.strides[::way][-1:] == [ONE] and whole._is_contiguous(axes[::way]):
                sizes = whole.shape[::way]
                return whole.derive(
                    shape,
                    strides,
                    lambda at: _digits(start + dot(at, strides), sizes)[::way],  # noqa: B023
                )
        raise RefusalError(
            f"it is no slice or reshape of '{self.data.name}', which is not dense; copy that first"
        )

    def _is_contiguous(self, dimensions: list[int]) -> bool:
        return all(
            same_size(self.strides[outer], self.strides[inner] * self.shape[inner])
            for outer, inner in itertools.pairwise(dimensions)
        )


def dense_strides(shape: Sequence[Term]) -> list[Term]:
    return [terms.product(shape[d + 1 :]) for d in range(len(shape))]


def dot(indices: Sequence[Term], strides: Sequence[Term]) -> Term:
    return sum((i * stride for i, stride in zip(indices, strides, strict=True)), ZERO)


def _digits(flat: Term, sizes: list[Term]) -> list[Term]:
    digits = []
    for size in reversed(sizes[1:]):
        digits.append(terms.infix(flat, "%", size))
        flat = terms.floor_divide(flat, size)
    return [flat, *reversed(digits)]


def _groups(a: list[Term], b: list[Term]) -> list[tuple[list[int], list[int]]] | None:
    """Pairs the shortest runs of dimensions of two shapes that hold equally many elements."""
    left, right = ([d for d, size in enumerate(shape) if size != ONE] for shape in (a, b))
    groups = []
    while left or right:
        cuts = (
            (m, n)
            for m in range(1, len(left) + 1)
            for n in range(1, len(right) + 1)
            if same_size(
                terms.product(a[d] for d in left[:m]), terms.product(b[d] for d in right[:n])
            )
        )
        m, n = next(cuts, (0, 0))
        if not m:
            return None
        groups.append((left[:m], right[:n]))
        left, right = left[m:], right[n:]
    return groups
