"""Writes expected_functions.txt: what PyTorch, in float64, gives for the functions that are built from ops.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from make_expected import BOX, ROW, Example, Shape, op
from torch import Tensor
from torch.nn import functional

GRID = (3, 4)


def statistics() -> Iterator[Example]:
    yield op("variance(a)", torch.var, ROW)
    yield op("variance(a, {0, 2}, Correction{0}, keepdims)", lambda a: a.var((0, 2), False, True), BOX)
    yield op("stddev(a, -1)", lambda a: a.std(-1), GRID)
    yield op("vector_norm(a, 0, keepdims)", lambda a: torch.linalg.vector_norm(a, 2, 0, True), GRID)
    orders = (0, 1, 2, 3, -1.5, math.inf, -math.inf)
    yield op("norms(a)", lambda a: torch.stack([torch.linalg.vector_norm(a, p, 1) for p in orders]), GRID)
    yield op("diff(a)", torch.diff, GRID)
    yield op("diff(a, {.n = 2, .axis = 0})", lambda a: a.diff(2, 0), GRID)
    yield op("sort(a)", lambda a: a.sort().values, GRID)
    yield op("sort(a, 0, {.descending = true})", lambda a: a.sort(0, descending=True).values, GRID)
    yield op("topk(a, 2).first", lambda a: a.topk(2).values, GRID)
    yield op("topk(a, 1, 0, {.largest = false}).first", lambda a: a.topk(1, 0, largest=False).values, GRID)


def manipulation() -> Iterator[Example]:
    def padded(mode: str) -> Callable[[Tensor], Tensor]:
        return lambda a: functional.pad(a[None], (3, 1, 0, 2), mode)[0]

    yield op("squeeze(expand_dims(a, {0, -1, 2}), {0, 2})", lambda a: a[..., None], GRID)
    yield op("moveaxis(a, {0, -1}, {-1, 1})", lambda a: a.movedim((0, -1), (-1, 1)), (2, 3, 1, 4))
    yield op("roll(a, {-4, 1}, {0, 1})", lambda a: a.roll((-4, 1), (0, 1)), GRID)
    yield op("roll(a, 5)", lambda a: a.roll(5), GRID)
    yield op("tile(a, {2, 1, 2})", lambda a: a.tile(2, 1, 2), (2, 3))
    yield op("tile(a, 2)", lambda a: a.tile(2), (2, 3))
    yield op("repeat(a, 2, 0)", lambda a: a.repeat_interleave(2, 0), (2, 3))
    yield op("repeat(a, 3)", lambda a: a.repeat_interleave(3), (2, 3))
    yield op("concat(unstack(a, 1), 0)", lambda a: torch.cat(a.unbind(1)), GRID)
    yield op("stack(split(a, 2, -1), 0)", lambda a: torch.stack(a.chunk(2, -1)), GRID)
    yield op("split(a, {1, 0, 2})[2]", lambda a: a.split([1, 0, 2])[2], GRID)
    yield op(
        "std::get<0>(broadcast_arrays(a, b))", lambda a, b: torch.broadcast_tensors(a, b)[0], (3, 1), (4,)
    )
    yield op("tril(a)", torch.tril, BOX)
    yield op("triu(a, 1) - tril(a, -2)", lambda a: a.triu(1) - a.tril(-2), GRID)
    yield op("pad(a, {{1, 2}}, 0.5)", lambda a: functional.pad(a, (1, 2), value=0.5), GRID)
    yield op("pad(a, {{0, 2}, {3, 1}})", padded("constant"), GRID)
    for ours, theirs in (("edge", "replicate"), ("reflect", "reflect"), ("wrap", "circular")):
        yield op(f"pad(a, {{{{0, 2}}, {{3, 1}}}}, PadMode::{ours})", padded(theirs), GRID)


def written(key: object) -> Callable[[Tensor, Tensor], Tensor]:
    def write(a: Tensor, b: Tensor) -> Tensor:
        result = a.clone()
        result.__setitem__(key, b)  # type: ignore[arg-type, unused-ignore]
        return result

    return write


def indexing() -> Iterator[Example]:
    rows, pairs, block = torch.tensor([2, 0, -1]), torch.tensor([[3, 0], [1, 1]]), (3, 2, 4)
    column = torch.tensor([[1], [3]])
    yield op("a[-2]", lambda a: a[-2], GRID)
    yield op("a(Range{1, 4}, ellipsis, newaxis, -1)", lambda a: a[1:4, ..., None, -1], block)
    yield op("a(Range{.step = -1}, Range{.stop = -1, .step = 2})", lambda a: a.flip(0)[:, :-1:2], GRID)
    yield op("a[rows()]", lambda a: a[rows], GRID)
    yield op("a(Range{1}, pairs(), newaxis)", lambda a: a[1:, pairs, None], GRID)
    yield op("a(rows(), column())", lambda a: a[rows, column], GRID)
    yield op("a(rows(), Range{}, column())", lambda a: a[rows, :, column], block)
    yield op("a(1, Range{}, rows())", lambda a: a[1, :, rows], block)
    yield op("written(a, b, -1)", written(-1), GRID, (1, 4))
    yield op("written(a, b, Range{1}, Range{1, 3})", written((slice(1, None), slice(1, 3))), GRID, (2,))
    yield op("written(a, b, ellipsis, Range{.step = -2})", written((..., torch.tensor([3, 1]))), GRID, (3, 2))
    yield op("written(a, b, Range{1}, column())", written((slice(1, None), column)), GRID, (2, 2, 1))
    key = (torch.tensor([2, 0]), slice(None), column)
    yield op("written(a, b, indices({2, 0}), Range{}, column())", written(key), block, (2, 2, 2))
    yield op("take_along_axis(a, indices({3, -4}, {1, 2}))", lambda a: a[:, [3, 0]], GRID)
    yield op("take_along_axis(a, pairs(), 0)", lambda a: a.take_along_dim(pairs, 0), (4, 2))
    yield op("gather(a, 1, pairs())", lambda a: a.gather(1, pairs), GRID)
    yield op("scatter_add(a, 1, pairs(), b)", lambda a, b: a.scatter_add(1, pairs, b[:, :2]), GRID, (2, 3))
    yield op("scatter_add(a, 0, pairs(), b)", lambda a, b: a.scatter_add(0, pairs, b), (4, 2), (2, 2))


def einsum(equation: str, *shapes: Shape) -> Example:
    operands = ", ".join("abc"[: len(shapes)])
    return op(f'einsum("{equation}", {operands})', lambda *xs: torch.einsum(equation, *xs), *shapes)


def contractions() -> Iterator[Example]:
    yield einsum("ji", GRID)
    yield einsum("ii", (3, 3))
    yield einsum("ijii->ji", (2, 3, 2, 2))
    yield einsum("i...->", BOX)
    yield einsum("ij,jk", GRID, (4, 2))
    yield einsum("ij,jk", (3, 1), (4, 2))
    yield einsum("ij,jk", (3, 0), (0, 2))
    yield einsum("bij, bkj -> kbi", BOX, (2, 4, 2))
    yield einsum("...ij,...j", (2, 1, 3, 2), (4, 2))
    yield einsum("i,J", (3,), (4,))
    yield einsum("bi,bi->b", GRID, GRID)
    yield einsum(",ij->j", (), GRID)
    yield einsum("ij,kl,jk->il", (2, 3), (4, 2), GRID)
    yield einsum("bi,bi,bj->j", GRID, GRID, (3, 2))
    yield op("tensordot(a, b)", torch.tensordot, BOX, (3, 2, 4))
    yield op(
        "tensordot(a, b, {-1, 1}, {1, 0})",
        lambda a, b: torch.tensordot(a, b, ([2, 1], [1, 0])),
        BOX,
        (3, 2, 4),
    )
    yield op("vecdot(a, b)", torch.linalg.vecdot, GRID, (4,))


def main() -> None:
    lines = [f"# Written by {Path(__file__).name} with PyTorch {torch.__version__}: name, shape : elements."]
    for group in (statistics, manipulation, indexing, contractions):
        for heading, tensors in group():
            lines.append(f"> {heading}")
            for name, tensor in tensors.items():
                elements = (f"{x:.15g}" for x in tensor.flatten().tolist())
                lines.append(" ".join([name, *map(str, tensor.shape), ":", *elements]))
    Path(__file__).with_name("expected_functions.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
