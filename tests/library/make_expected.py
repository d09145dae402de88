"""Writes expected.txt: what PyTorch, in float64, gives for the ops under test.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

Shape = tuple[int, ...]
Example = tuple[str, dict[str, Tensor]]

ROW = (19,)  # Whole vectors and a tail, at any vector width.
BOX = (2, 3, 2)


def draw(name: str, shapes: tuple[Shape, ...], positive: bool = False) -> list[Tensor]:
    """Distinct odd multiples of 1/64: exact in float32, and clear of every tie and kink."""
    pool = [k / 64 for k in range(9 if positive else -191, 192, 2)]
    random.Random(name).shuffle(pool)
    return [
        torch.tensor([pool.pop() for _ in range(math.prod(shape))], dtype=torch.float64).reshape(shape)
        for shape in shapes
    ]


def op(spelling: str, function: Callable[..., Tensor], *shapes: Shape, positive: bool = False) -> Example:
    """An op's operands, value and gradients, filed under its spelling in ops.cpp."""
    operands = [x.requires_grad_() for x in draw(spelling, shapes, positive)]
    value = function(*operands)
    upstream = torch.tensor([(5 * i % 7 - 2.5) / 2 for i in range(value.numel())], dtype=torch.float64)
    upstream = upstream.reshape(value.shape)
    gradients = torch.autograd.grad(value, operands, upstream, materialize_grads=True)
    return spelling, {
        **dict(zip("abc", operands, strict=False)),
        "value": value,
        "upstream": upstream,
        **dict(zip(("da", "db", "dc"), gradients, strict=False)),
    }


def elementwise() -> Iterator[Example]:
    yield op("-a", torch.neg, ROW)
    for name in ("abs", "floor", "exp", "expm1", "square", "sin", "cos", "tanh", "erf", "sigmoid", "relu"):
        yield op(f"{name}(a)", getattr(torch, name), ROW)
    for name in ("log", "log1p", "sqrt", "rsqrt"):
        yield op(f"{name}(a)", getattr(torch, name), ROW, positive=True)
    for name in ("softplus", "silu", "gelu"):
        yield op(f"{name}(a)", getattr(functional, name), ROW)
    yield op("gelu_tanh(a)", lambda a: functional.gelu(a, approximate="tanh"), ROW)
    yield op("a + b", torch.add, ROW, ROW)
    yield op("a - b", torch.sub, ROW, ROW)
    yield op("a * b", torch.mul, ROW, ROW)
    yield op("a / b", torch.div, ROW, ROW)
    yield op("pow(a, b)", torch.pow, ROW, ROW, positive=True)
    yield op("pow(a, 3) + pow(2, a)", lambda a: a**3 + 2**a, ROW)
    yield op("maximum(a, b)", torch.maximum, ROW, ROW)
    yield op("minimum(a, b)", torch.minimum, ROW, ROW)
    yield op("clip(a, b, c)", torch.clamp, ROW, ROW, ROW)
    yield op("where(a > 0, b, c)", lambda a, b, c: torch.where(a > 0, b, c), ROW, ROW, ROW)
    yield op("(2 - a) / 4 + 3 / a", lambda a: (2 - a) / 4 + 3 / a, ROW)
    yield op("cast<T>(cast<double>(a) * 3)", lambda a: a * 3, ROW)


def broadcasting() -> Iterator[Example]:
    for rank in range(9):
        a = tuple(2 if axis % 3 == 0 else 1 for axis in range(rank))
        b = tuple(2 if axis % 3 == 0 else 1 for axis in range(rank - 1))
        yield op("a * b - a", lambda a, b: a * b - a, a, b)
    yield op("a * b - a", lambda a, b: a * b - a, (3,), (2, 1, 3))
    yield op("a * b - a", lambda a, b: a * b - a, (2, 0), (1,))
    yield op("where(a < b, c, a)", lambda a, b, c: torch.where(a < b, c, a), (3, 1), (4,), (2, 1, 1))


def product(a: Tensor, axes: tuple[int, ...]) -> Tensor:
    for axis in axes:
        a = a.prod(axis, keepdim=True)
    return a


def reductions() -> Iterator[Example]:
    yield op("sum(a)", torch.sum, BOX)
    yield op("sum(a)", torch.sum, ())
    yield op("sum(a)", torch.sum, (0, 2))
    yield op("sum(a, keepdims)", lambda a: a.sum((0, 1, 2), keepdim=True), BOX)
    yield op("sum(a, 1)", lambda a: a.sum(1), BOX)
    yield op("sum(a, -1, keepdims)", lambda a: a.sum(-1, keepdim=True), BOX)
    yield op("sum(a, {2, 0})", lambda a: a.sum((2, 0)), BOX)
    yield op("sum(a, {})", torch.clone, BOX)
    yield op("mean(a)", torch.mean, ROW)
    yield op("mean(a, {0, -1}, keepdims)", lambda a: a.mean((0, -1), keepdim=True), BOX)
    yield op("prod(a)", torch.prod, ROW)
    yield op("prod(a, {0, 2}, keepdims)", lambda a: product(a, (0, 2)), BOX)
    yield op("max(a)", torch.amax, ROW)
    yield op("max(a, {1})", lambda a: a.amax(1), BOX)
    yield op("min(a)", torch.amin, ROW)
    yield op("min(a, {0, 2}, keepdims)", lambda a: a.amin((0, 2), keepdim=True), BOX)
    yield op("logsumexp(a)", lambda a: a.logsumexp(0), ROW)
    yield op("logsumexp(a, {0, 1})", lambda a: a.logsumexp((0, 1)), BOX)
    yield op("softmax(a, -1)", lambda a: a.softmax(-1), (2, 9))
    yield op("softmax(a, 0)", lambda a: a.softmax(0), BOX)
    yield op("log_softmax(a, 1)", lambda a: a.log_softmax(1), BOX)
    yield op("softmax(tanh(a * b + c), -1)", lambda a, b, c: (a * b + c).tanh().softmax(-1), (2, 5), (), (5,))


def losses() -> Iterator[Example]:
    def against(labels: object) -> Callable[[Tensor], Tensor]:
        return lambda a: functional.cross_entropy(a, torch.tensor(labels))

    yield op("cross_entropy(a, indices({4, 0, 4}))", against([4, 0, 4]), (3, 5))
    yield op("cross_entropy(a, indices({2}, {}))", against(2), (5,))
    yield op("cross_entropy(a, indices({2, 0, 1, 1}, {2, 2}))", against([[2, 0], [1, 1]]), BOX)


def views() -> Iterator[Example]:
    yield op("reshape(a, {-1, 4})", lambda a: a.reshape(-1, 4), BOX)
    yield op("reshape(a, {})", lambda a: a.reshape(()), (1, 1))
    yield op("reshape(transpose(a), {4, 3})", lambda a: a.mT.reshape(4, 3), BOX)
    yield op("permute(a, {1, -1, 0})", lambda a: a.permute(1, 2, 0), BOX)
    yield op("transpose(a)", lambda a: a.mT, BOX)
    yield op("broadcast_to(a, {2, 3, 2})", lambda a: a.expand(2, 3, 2), (3, 1))
    yield op("flip(a, 1)", lambda a: a.flip(1), BOX)
    yield op("flip(a, 1)", lambda a: a.flip(1), (2, 0))
    yield op("slice(a, 1, 1, 3)", lambda a: a[:, 1:3], BOX)
    yield op("slice(a, 0, -15, -2, 3)", lambda a: a[-15:-2:3], ROW)
    yield op("slice(a, 0, -100, 100, 2)", lambda a: a[-100:100:2], ROW)
    yield op("slice(a, 0, 100, -100, -1)", lambda a: a.flip(0), ROW)
    yield op("slice(a, 0, -2, 3, -4)", lambda a: a[list(range(19))[-2:3:-4]], ROW)
    yield op("slice(a, 0, 5, 2)", lambda a: a[5:2], ROW)
    yield op("exp(slice(flip(transpose(a), 0), 1, 1, 4, 2))", lambda a: a.T.flip(0)[:, 1:4:2].exp(), (4, 3))


def joins() -> Iterator[Example]:
    yield op("take(a, indices({2, 0, 2, -1}), 0)", lambda a: a[[2, 0, 2, -1]], (4, 3))
    yield op("take(a, indices({2, 0, 1, 2}, {2, 2}), 1)", lambda a: a[:, torch.tensor([[2, 0], [1, 2]])], BOX)
    yield op("take(a, indices({1}, {}), -1)", lambda a: a[..., 1], BOX)
    yield op("take(a, indices({}), 0)", lambda a: a[:0], (4, 3))
    yield op("concat({a, b * b, c}, 0)", lambda a, b, c: torch.cat([a, b * b, c]), (2, 3), (1, 3), (0, 3))
    yield op("concat({a, b, a}, -1)", lambda a, b: torch.cat([a, b, a], -1), (2, 3), (2, 1))
    yield op("concat({a}, 0)", torch.clone, (3,))
    yield op("stack({a, b}, 0)", lambda a, b: torch.stack([a, b]), (), ())
    yield op("stack({a, b, c}, -2)", lambda a, b, c: torch.stack([a, b, c], -2), (2, 2), (2, 2), (2, 2))


def products() -> Iterator[Example]:
    pairs: list[tuple[Shape, Shape]] = [
        ((3, 4), (4, 2)),
        ((4,), (4,)),
        ((4,), (4, 2)),
        ((3, 4), (4,)),
        ((3, 1), (1, 2)),
        ((2, 2, 3), (2, 3, 2)),
        ((2, 2, 3), (3, 2)),
        ((2, 3), (2, 3, 2)),
        ((3,), (2, 3, 2)),
        ((2, 1, 2, 3), (2, 3, 2)),
        ((0, 3), (3, 2)),
        ((2, 0), (0, 2)),
    ]
    for shapes in pairs:
        yield op("matmul(a, b)", torch.matmul, *shapes)
    for shapes in [((3, 2), (2, 4)), ((3, 2), (2, 1)), ((1, 2), (2, 3))]:
        yield op("transpose(matmul(a, b))", lambda a, b: (a @ b).mT, *shapes)
    yield op("matmul(transpose(a), transpose(b))", lambda a, b: a.mT @ b.mT, (4, 3), (2, 4))
    yield op("matmul(slice(a, 1, 1, 6, 2), flip(b, 0))", lambda a, b: a[:, 1:6:2] @ b.flip(0), (2, 6), (3, 2))
    yield op("matmul(broadcast_to(a, {2, 3}), b)", lambda a, b: a.expand(2, 3) @ b, (3,), (3, 2))
    yield op("tanh(matmul(a, a) + b)", lambda a, b: (a @ a + b).tanh(), (3, 3), (3,))


def write(script: Path, groups: Iterable[Callable[[], Iterator[Example]]]) -> None:
    """Writes the examples of make_NAME.py to NAME.txt."""
    lines = [f"# Written by {script.name} with PyTorch {torch.__version__}: name, shape : elements."]
    for group in groups:
        for heading, tensors in group():
            lines.append(f"> {heading}")
            for name, tensor in tensors.items():
                elements = (f"{x:.15g}" for x in tensor.flatten().tolist())
                lines.append(" ".join([name, *map(str, tensor.shape), ":", *elements]))
    script.with_name(script.stem.removeprefix("make_") + ".txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write(Path(__file__), (elementwise, broadcasting, reductions, losses, views, joins, products))
