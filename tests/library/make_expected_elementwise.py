"""Writes expected_elementwise.txt: what PyTorch gives for elementwise.cpp and integers.cpp."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from make_expected import ROW, Example, op
from torch import Tensor
from torch.nn import functional

Function = Callable[..., Tensor]

EDGES = [0.0, -0.0, 1.0, -1.0, 2.5, math.inf, -math.inf, math.nan]
MORE_EDGES = [*EDGES, 0.5, -0.5, -0.25, 1.5, -2.5, 8.0, 1000.0, -1000.0, 2.0**23 + 1]


def trunc_divide(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode="trunc")


def floor_divide(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode="floor")


DIVISIONS: dict[str, Function] = {
    "floor_divide(a, b)": floor_divide,
    "remainder(a, b)": torch.remainder,
    "trunc_divide(a, b)": trunc_divide,
    "fmod(a, b)": torch.fmod,
}


def table(heading: str, function: Function, dtype: torch.dtype, *axes: Sequence[float]) -> Example:
    """A function's value at every combination of its operands."""
    operands = [torch.tensor(column, dtype=dtype) for column in zip(*itertools.product(*axes), strict=True)]
    return heading, {**dict(zip("ab", operands, strict=False)), "value": function(*operands)}


def moved_into_domain(example: Example, function: Function, move: Function) -> Example:
    heading, tensors = example
    a = move(tensors["a"].detach()).requires_grad_()
    (gradient,) = torch.autograd.grad(function(a), a, tensors["upstream"])
    return heading, {**tensors, "a": a, "value": function(a), "da": gradient}


def floats() -> Iterator[Example]:
    domains: dict[str, Function] = {
        **dict.fromkeys(("tan", "asin", "acos", "atanh"), lambda a: a / 4),
        **dict.fromkeys(("acosh", "log2", "log10"), lambda a: 1 + a.abs()),
        **dict.fromkeys(("atan", "sinh", "cosh", "asinh", "reciprocal"), lambda a: a),
        **dict.fromkeys(("ceil", "trunc", "round", "elu"), lambda a: a),
    }
    for name, move in domains.items():
        function = functional.elu if name == "elu" else getattr(torch, name)
        yield moved_into_domain(op(f"{name}(a)", function, ROW), function, move)
        yield table(f"edges of {name}(a)", function, torch.float64, MORE_EDGES)
    yield op("sign(a)", torch.sign, ROW)
    yield op("+a", torch.positive, ROW)
    yield op("elu(a, 0.5)", lambda a: functional.elu(a, 0.5), ROW)

    binary = {f"{name}(a, b)": getattr(torch, name) for name in ("atan2", "hypot", "logaddexp", "copysign")}
    for spelling, function in {**binary, **DIVISIONS}.items():
        yield op(spelling, function, ROW, (1,)) if spelling in DIVISIONS else op(spelling, function, ROW, ROW)
        yield table(f"edges of {spelling}", function, torch.float64, EDGES, EDGES)
    for name in ("isnan", "isinf", "isfinite", "signbit"):
        yield table(f"edges of cast<T>({name}(a))", getattr(torch, name), torch.float64, EDGES)


def custom_ops() -> Iterator[Example]:
    yield op("softsign(a)", functional.softsign, ROW)
    yield op("xlogy(a, b)", torch.xlogy, (2, 1), (3,), positive=True)


def integers() -> Iterator[Example]:
    for name, dtype in (("uint8", torch.uint8), ("int32", torch.int32), ("int64", torch.int64)):
        limits = torch.iinfo(dtype)
        # The tests read the operands as doubles. PyTorch traps on the lowest integer divided by -1.
        values = [x for x in (0, 1, -1, 6, -7, 200, limits.min, min(limits.max, 2**53)) if x >= limits.min]
        divisors = [x for x in (1, 2, -2, 7, 255) if x >= limits.min]
        counts = [x for x in (0, 1, 3, limits.bits - 1, limits.bits, 255, -1, -2) if x >= limits.min]
        groups: list[tuple[dict[str, Function], list[int]]] = [
            (DIVISIONS, divisors),
            ({"a & b": operator.and_, "a | b": operator.or_, "a ^ b": operator.xor}, values[1:6]),
            ({"a << b": operator.lshift, "a >> b": operator.rshift, "pow(a, b)": torch.pow}, counts),
        ]
        for functions, others in groups:
            for spelling, function in functions.items():
                yield table(f"{spelling} in {name}", function, dtype, values, others)
        yield table(f"~a in {name}", operator.invert, dtype, values)
        yield table(f"sign(a) in {name}", torch.sign, dtype, values)


def spell(x: float) -> str:
    return str(int(x)) if isinstance(x, int) else f"{x:.15g}"


def main() -> None:
    lines = [f"# Written by {Path(__file__).name} with PyTorch {torch.__version__}: name, shape : elements."]
    for heading, tensors in itertools.chain(floats(), custom_ops(), integers()):
        lines.append(f"> {heading}")
        for name, tensor in tensors.items():
            elements = map(spell, tensor.flatten().tolist())
            lines.append(" ".join([name, *map(str, tensor.shape), ":", *elements]))
    Path(__file__).with_name("expected_elementwise.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
