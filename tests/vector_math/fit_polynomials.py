"""Derives the polynomials of the CPU prelude by the Remez exchange algorithm.

Needs mpmath. From the repository root:

    python3 tests/vector_math/fit_polynomials.py > jit/cpu/prelude/polynomials.hpp
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import wrap
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped]

mp.prec = 256

Real: TypeAlias = Any  # mpmath's numbers are untyped.
Function: TypeAlias = Callable[[Real], Real]

GRID_POINTS = 1000
MAX_EXCHANGES = 60


@dataclass(frozen=True)
class Fit:
    """A polynomial p that minimises the largest |p(x) - target(x)| * weight(x) over an interval.

    Each weight turns the error of p into the relative error of the function that p serves.
    """

    name: str
    formula: str
    target: Function
    weight: Function
    interval: tuple[float, float]
    degrees: dict[str, int]  # By element type.


def remez(fit: Fit, degree: int) -> tuple[list[Real], Real]:
    """Returns the coefficients, constant term first, and the largest weighted error."""
    low, high = map(mp.mpf, fit.interval)
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    targets = [fit.target(x) for x in grid]
    weights = [fit.weight(x) for x in grid]
    count = degree + 2
    reference = [int((k + 0.6) * GRID_POINTS / (count + 0.5)) for k in range(count)]
    for _ in range(MAX_EXCHANGES):
        rows = [
            [grid[i] ** power for power in range(degree + 1)] + [(-1) ** k / weights[i]]
            for k, i in enumerate(reference)
        ]
        *coefficients, level = mp.lu_solve(rows, [targets[i] for i in reference])
        errors = [
            (evaluate(coefficients, x) - target) * weight
            for x, target, weight in zip(grid, targets, weights, strict=True)
        ]
        worst = max(map(abs, errors))
        if worst <= abs(level) * 1.001:
            return coefficients, worst
        reference = alternating_extrema(errors, count)
    raise ArithmeticError(f"{fit.name} of degree {degree} does not converge")


def evaluate(coefficients: Sequence[Real], x: Real) -> Real:
    result = 0
    for coefficient in reversed(coefficients):
        result = result * x + coefficient
    return result


def alternating_extrema(errors: Sequence[Real], count: int) -> list[int]:
    """Returns the positions of `count` peaks of alternating sign, among them the highest."""
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def exp_tail(x: Real) -> Real:
    return (mp.expm1(x) - x) / x**2


def atanh_tail(square: Real) -> Real:
    s = mp.sqrt(square)
    return (2 * mp.atanh(s) - 2 * s) / s**3


def scaled_erfc(q: Real) -> Real:
    a = 2.5 * q / (1 - q)
    return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)


def erfc_fit(element: str, limit: float, degree: int) -> Fit:
    return Fit(
        "erfc",
        "(1 + 2a) exp(a^2) erfc(a) = 1 + q p(q - 1/2) with q = a / (a + 5/2)",
        lambda x: (scaled_erfc(x + 0.5) - 1) / (x + 0.5),
        lambda x: (x + 0.5) / scaled_erfc(x + 0.5),
        (-0.5, limit / (limit + 2.5) - 0.5),
        {element: degree},
    )


HALF_LN2 = 0.3467  # With a margin, here and below, for rounding in the argument reduction.
QUARTER_PI_SQUARED = 0.8**2

FITS = [
    Fit(
        "exp",
        "exp(x) = 1 + x p(x)",
        lambda x: mp.expm1(x) / x,
        lambda x: abs(x) / mp.exp(x),
        (-HALF_LN2, HALF_LN2),
        {"f32": 4, "f64": 10},
    ),
    Fit(
        "expm1",
        "expm1(x) = x + x^2 p(x)",
        exp_tail,
        lambda x: x**2 / abs(mp.expm1(x)),
        (-HALF_LN2, HALF_LN2),
        {"f32": 4, "f64": 9},
    ),
    Fit(
        "tanh",
        "expm1(2x) / 2 = x + x^2 p(x)",
        lambda x: 2 * exp_tail(2 * x),
        lambda x: 2 * x**2 / abs(mp.expm1(2 * x)),
        (-HALF_LN2 / 2, HALF_LN2 / 2),
        {"f32": 4, "f64": 9},
    ),
    Fit(
        "log",
        "log1p(x) = x + x^2 p(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
        (-0.25, 0.5),
        {"f32": 7},
    ),
    Fit(
        "log",
        "2 atanh(s) = 2s + s^3 p(s^2)",
        atanh_tail,
        lambda square: square / 2,
        (0, 0.04),
        {"f64": 6},
    ),
    Fit(
        "erfc_root",
        "erf(1 + x) = 1 - p(x)^8",
        lambda x: mp.root(mp.erfc(1 + x), 8),
        lambda x: 8 * mp.root(mp.erfc(1 + x), 8) ** 7 / mp.erf(1 + x),
        (0, 3),
        {"f32": 6},
    ),
    Fit(
        "erf",
        "erf(x) = x + x p(x^2)",
        lambda square: mp.erf(mp.sqrt(square)) / mp.sqrt(square) - 1,
        lambda square: mp.sqrt(square) / mp.erf(mp.sqrt(square)),
        (0, 1),
        {"f32": 5, "f64": 11},
    ),
    erfc_fit("f32", limit=10.1, degree=8),
    erfc_fit("f64", limit=27.3, degree=22),
    Fit(
        "sin",
        "sin(x) = x + x^3 p(x^2)",
        lambda square: (mp.sinc(mp.sqrt(square)) - 1) / square,
        lambda square: square / mp.sinc(mp.sqrt(square)),
        (0, QUARTER_PI_SQUARED),
        {"f32": 2, "f64": 5},
    ),
    Fit(
        "cos",
        "cos(x) = 1 + x^2 p(x^2)",
        lambda square: (mp.cos(mp.sqrt(square)) - 1) / square,
        lambda square: square / mp.cos(mp.sqrt(square)),
        (0, QUARTER_PI_SQUARED),
        {"f32": 3, "f64": 6},
    ),
]


ERF_STEP = 17 / 64  # Its multiples are exact, and erf of 15 steps rounds to 1.
ERF_DEGREE = 5


def erf_piece(index: int) -> list[Real]:
    """Returns the coefficients of erf(index * ERF_STEP + r) as a polynomial in r."""
    centre, reach = index * ERF_STEP, ERF_STEP / 2
    if index == 0:  # No constant term, to keep the relative error small near 0.
        fit = Fit("erf", "", lambda r: mp.erf(r) / r, lambda r: r / mp.erf(r), (0, reach), {})
        return [0, *remez(fit, ERF_DEGREE - 1)[0]]
    fit = Fit("erf", "", lambda r: mp.erf(centre + r), lambda _: 1, (-reach, reach), {})
    return remez(fit, ERF_DEGREE)[0]


def literal(value: Real, element: str) -> str:
    """Returns C for the nearest value of the element type, with digits enough to name it."""
    if element == "f64":
        return f"{float(value):.16e}"
    (rounded,) = struct.unpack("f", struct.pack("f", float(value)))
    return f"{rounded:.8e}f"


def snippet(fit: Fit, element: str) -> str:
    coefficients, error = remez(fit, fit.degrees[element])
    highest, *others = (f"splat_{element}({literal(c, element)})" for c in reversed(coefficients))
    name = f"{fit.name}_polynomial_{element}"
    lines = [
        f'    {{"{name}", untyped, R"(',
        f"// {fit.formula}, to a relative error of {float(error):.1e}.",
        f"INLINE {element}v {name}({element}v x) {{",
        f"  {element}v p = {highest};",
        *(f"  p = fma_{element}(p, x, {other});" for other in others),
        "  return p;",
        '})"},',
    ]
    return "\n".join(lines)


def erf_table_snippets() -> str:
    lines = [
        f'    {{"ERF_STEP", untyped, "#define ERF_STEP {ERF_STEP}f"}},',
        '    {"ERF_PIECES", untyped, R"(',
        "// The coefficient of r^power in erf(piece ERF_STEP + r), at [power][piece].",
        f"static const f32 ERF_PIECES[{ERF_DEGREE + 1}][16] = {{",
    ]
    for row in zip(*map(erf_piece, range(16)), strict=True):
        values = ", ".join(literal(value, "f32") for value in row)
        lines += wrap(f"{{{values}}},", 110, initial_indent="  ", subsequent_indent="   ")
    return "\n".join([*lines, '};)"},'])


def main() -> None:
    snippets = "\n".join(snippet(fit, element) for fit in FITS for element in fit.degrees)
    print(f"""\
// Minimax polynomials. Generated by tests/vector_math/fit_polynomials.py: edit that, not this.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {{

inline constexpr Snippet polynomials[] = {{
{snippets}
{erf_table_snippets()}
}};

}}  // namespace sinter::jit::cpu::snippets""")


if __name__ == "__main__":
    main()
