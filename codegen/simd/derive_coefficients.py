"""Derives the constants of the vector math, and prints coefficients.h.

python3 derive_coefficients.py | clang-format --assume-filename=x.h > coefficients.h
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal, getcontext

getcontext().prec = 100

Function = Callable[[Decimal], Decimal]

LN2 = Decimal(2).ln()
NODE_COUNT = 64
TABLE_SIZE = 16

HEADER = """\
// Constants of the vector math. Written by derive_coefficients.py; do not edit.
// Polynomials start with the constant term.
#ifndef MECHFUSE_CODEGEN_SIMD_COEFFICIENTS_H_
#define MECHFUSE_CODEGEN_SIMD_COEFFICIENTS_H_

namespace mechfuse::simd {{
namespace {{  // NOLINT(google-build-namespaces): see simd.h.

{}

}}  // namespace
}}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_COEFFICIENTS_H_"""


def dot(a: Sequence[Decimal], b: Sequence[Decimal]) -> Decimal:
    """Returns the inner product."""
    return sum((x * y for x, y in zip(a, b, strict=True)), Decimal(0))


def without(vector: Sequence[Decimal], axis: Sequence[Decimal]) -> list[Decimal]:
    """Returns the part of `vector` that is orthogonal to `axis`."""
    share = dot(vector, axis) / dot(axis, axis)
    return [v - share * a for v, a in zip(vector, axis, strict=True)]


def fit(
    function: Function, weight: Function, low: Decimal, high: Decimal, terms: int
) -> list[float]:
    """Fits a polynomial by weighted least squares at Chebyshev nodes.

    That is close to the minimax fit. Each coefficient is rounded to a double
    before the higher ones are fitted, so that they make up for its error.
    """
    angles = (math.pi * (k + 0.5) / NODE_COUNT for k in range(NODE_COUNT))
    # Rounding keeps the output independent of the last bit of libm's cosine.
    cosines = (Decimal(f"{math.cos(angle):.6f}") for angle in angles)
    nodes = [low + (high - low) * (1 + cosine) / 2 for cosine in cosines]
    powers = [[weight(x) * x**k for x in nodes] for k in range(terms)]

    # What each power can fit that no higher power can.
    axes: list[list[Decimal]] = []
    for power in reversed(powers):
        axis = power
        for higher in axes:
            axis = without(axis, higher)
        axes.insert(0, axis)

    residual = [weight(x) * function(x) for x in nodes]
    coefficients = []
    for power, axis in zip(powers, axes, strict=True):
        rounded = float(dot(residual, axis) / dot(power, axis))
        coefficients.append(rounded)
        residual = [r - Decimal(rounded) * p for r, p in zip(residual, power, strict=True)]
    return coefficients


def exp_series(radius: Decimal, terms: int, *, minus_one: bool) -> list[float]:
    """Fits P in exp(r) = 1 + r + r^2 P(r), for exp's or expm1's relative error."""
    return fit(
        lambda r: (r.exp() - 1 - r) / r**2,
        lambda r: r**2 / (r.exp() - int(minus_one)),
        -radius,
        radius,
        terms,
    )


def exp2_series(radius: Decimal, terms: int) -> list[float]:
    """Fits P in 2^r = 1 + r P(r), for the relative error."""
    return fit(
        lambda r: ((r * LN2).exp() - 1) / r, lambda r: r / (r * LN2).exp(), -radius, radius, terms
    )


def log_series(terms: int) -> list[float]:
    """Fits Q in log((1 + s)/(1 - s)) = 2s + s^3 (2/3 + z Q(z)), where z = s^2."""

    def exact(z: Decimal) -> Decimal:
        s = z.sqrt()
        return ((((1 + s) / (1 - s)).ln() - 2 * s) / s**3 - Decimal(2) / 3) / z

    root = Decimal(2).sqrt()
    return fit(exact, lambda z: z**2, Decimal(0), ((root - 1) / (root + 1)) ** 2, terms)


def split(value: Decimal, bits: int = 53) -> list[float]:
    """Returns the leading `bits` bits of `value`, and the rest."""
    unit = Decimal(2) ** (math.frexp(value)[1] - bits)
    high = round(value / unit) * unit
    return [float(high), float(value - high)]


def declare(comment: str, **arrays: Sequence[float]) -> str:
    """Returns commented C++ definitions of arrays."""
    lines = [f"// {comment}"]
    for name, values in arrays.items():
        listed = ", ".join(value.hex() for value in values)
        lines.append(f"[[maybe_unused]] constexpr double {name}[] = {{{listed}}};")
    return "\n".join(lines)


def main() -> None:
    """Prints the header."""
    wide = LN2 / 2
    narrow = wide / TABLE_SIZE
    roots = [(LN2 * j / TABLE_SIZE).exp() for j in range(TABLE_SIZE)]
    sections = [
        declare(
            "Leading and trailing parts. An exponent times kLn2[0] is exact.",
            kLn2=split(LN2, bits=42),
            kLog10E=split(1 / Decimal(10).ln()),
            kFloatLn2=split(LN2, bits=15),
            kTwoThirds=split(Decimal(2) / 3),
        ),
        declare(
            "(exp(r) - 1 - r)/r^2 for |r| <= log(2)/2.",
            kExpSeries=exp_series(wide, 10, minus_one=True),
            kFloatExpSeries=exp_series(wide, 5, minus_one=True),
        ),
        declare(
            "The same for |r| <= log(2)/32.",
            kShortExpSeries=exp_series(narrow, 5, minus_one=False),
            kShortExpm1Series=exp_series(narrow, 6, minus_one=True),
        ),
        declare(
            "(2^r - 1)/r for |r| <= 1/2, and the short one for |r| <= 1/32.",
            kExp2Series=exp2_series(Decimal(1) / 2, 10),
            kFloatExp2Series=exp2_series(Decimal(1) / 2, 5),
            kShortExp2Series=exp2_series(Decimal(1) / 2 / TABLE_SIZE, 6),
        ),
        declare(
            "2^(j/16) = kRootsOfTwo[j] (1 + kRootErrors[j]).",
            kRootsOfTwo=[float(root) for root in roots],
            kRootErrors=[float(root / Decimal(float(root)) - 1) for root in roots],
        ),
        declare(
            "(2 atanh(s) - 2s - 2s^3/3)/s^5 in powers of s^2, for |s| <= 0.1716.",
            kLogSeries=log_series(8),
            kFloatLogSeries=log_series(2),
        ),
    ]
    print(HEADER.format("\n\n".join(sections)))


if __name__ == "__main__":
    main()
