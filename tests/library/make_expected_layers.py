"""Writes expected_layers.txt: what PyTorch, in float64, gives for the layers and the losses.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from make_expected import BOX, ROW, Example, Shape, draw, op, write
from torch import Tensor, nn
from torch.nn import functional

STEPS = 4


def trained(name: str, layer: nn.Module, shape: Shape, rows: int = 0) -> Example:
    """A layer's state before and after SGD on several batches, and then its output in evaluation.

    With `rows`, the inputs are indices below that.
    """
    layer.double()
    with torch.no_grad():
        for key, parameter in layer.named_parameters():
            parameter.copy_(draw(name + key, (tuple(parameter.shape),))[0] / 2)
    tensors = {f"initial.{key}": value.clone() for key, value in layer.state_dict().items()}
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.125) if list(layer.parameters()) else None

    def batch(step: int) -> Tensor:
        x = draw(f"{name}{step}", (shape,))[0]
        tensors[f"x{step}"] = x = (x * 32).long() % rows if rows else x
        return x

    for step in range(STEPS):
        y = layer(batch(step))
        tensors["target"] = draw(name, (tuple(y.shape),))[0]
        tensors[f"loss{step}"] = loss = functional.mse_loss(y, tensors["target"])
        if optimizer:
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
    tensors["evaluated"] = layer.eval()(batch(STEPS))
    return name, tensors | {f"trained.{key}": value for key, value in layer.state_dict().items()}


def layers() -> Iterator[Example]:
    def after_linear(layer: nn.Module) -> nn.Module:
        return nn.Sequential(nn.Linear(2, 2), layer)

    yield trained("BatchNorm of rank 2", nn.BatchNorm1d(3), (4, 3))
    yield trained("BatchNorm of rank 4", nn.BatchNorm2d(3, eps=0.01, momentum=0.3), (2, 3, 2, 2))
    yield trained("BatchNorm of rank 5", nn.BatchNorm3d(2), (1, 2, 2, 1, 3))
    yield trained("BatchNorm, cumulative", after_linear(nn.BatchNorm1d(3, momentum=None, affine=False)), BOX)
    yield trained("BatchNorm, untracked", after_linear(nn.BatchNorm1d(3, track_running_stats=False)), BOX)
    yield trained("LayerNorm", nn.LayerNorm(5), (3, 5))
    yield trained("LayerNorm without bias", nn.LayerNorm([3, 2], eps=0.01, bias=False), BOX)
    yield trained("LayerNorm, plain", nn.LayerNorm(5, elementwise_affine=False), (3, 5))
    yield trained("RMSNorm", nn.RMSNorm([3, 2], eps=0.01), BOX)
    yield trained("RMSNorm, plain", nn.RMSNorm(5, elementwise_affine=False), (3, 5))
    yield trained("GroupNorm", nn.GroupNorm(2, 4), (2, 4, 1, 3))
    yield trained("GroupNorm, plain", nn.GroupNorm(2, 6, eps=0.01, affine=False), (2, 6))
    yield trained("Embedding", nn.Embedding(4, 2), (2, 3), rows=4)
    yield trained("Embedding with padding", nn.Embedding(4, 2, padding_idx=-1), (2, 3), rows=4)
    network = nn.Sequential(
        *(nn.Flatten(), nn.Linear(6, 3), nn.BatchNorm1d(3), nn.LeakyReLU(0.25), nn.Mish()),
        *(nn.Sequential(nn.Linear(3, 2), nn.Tanh()), nn.LogSoftmax(-1)),
    )
    yield trained("Sequential", network, (4, 3, 2))


def functions() -> Iterator[Example]:
    yield op(
        "layer_norm(a, {5}, b, c)", lambda a, b, c: functional.layer_norm(a, [5], b, c), (2, 5), (5,), (5,)
    )
    yield op("rms_norm(a, {5}, b)", lambda a, b: functional.rms_norm(a, [5], b), (2, 5), (5,))
    yield op(
        "group_norm(a, 2, b, c)", lambda a, b, c: functional.group_norm(a, 2, b, c), (2, 4, 2), (4,), (4,)
    )
    yield op(
        "in_training(a, b, c)",
        lambda a, b, c: functional.batch_norm(a, None, None, b, c, training=True),
        *(BOX, (3,), (3,)),
    )
    for name in ("Identity", "ReLU", "GELU", "SiLU", "Sigmoid", "Softplus", "ELU"):
        yield op(f"nn::{name}()(a)", getattr(nn, name)(), (5,))
    yield op("nn::Softmax{0}(a)", nn.Softmax(0), (2, 3))
    yield op("nn::Flatten{0, -2}(a)", nn.Flatten(0, -2), BOX)


def cross_entropies() -> Iterator[Example]:
    def example(
        spelling: str, shape: Shape, labels: object, weighted: bool = False, **options: Any
    ) -> Example:
        weight = torch.tensor([0.5, 2, 1], dtype=torch.float64) if weighted else None
        loss = partial(functional.cross_entropy, target=torch.tensor(labels), weight=weight, **options)
        return op(f"cross_entropy, {spelling}", loss, shape)

    rows, labels, grid = (4, 3), [2, -100, 0, 2], [[2, 0], [1, 1]]
    yield example("ignoring -100", rows, labels)
    yield example("weighted", rows, labels, weighted=True)
    yield example("smoothed", rows, labels, label_smoothing=0.25)
    yield example("summed", rows, labels, weighted=True, reduction="sum")
    yield example("of one example", (3,), 1, label_smoothing=0.25, reduction="none")
    yield example("with everything", BOX, grid, weighted=True, ignore_index=0, label_smoothing=0.25)
    yield example(
        "unreduced", BOX, grid, weighted=True, ignore_index=0, label_smoothing=1.0, reduction="none"
    )


def losses() -> Iterator[Example]:
    bce, kl = functional.binary_cross_entropy_with_logits, functional.kl_div
    row = torch.tensor([0.5, 2], dtype=torch.float64)
    yield op("mse_loss(a, b)", functional.mse_loss, BOX, BOX)
    yield op("mse_loss(a, b, {Reduction::none})", partial(functional.mse_loss, reduction="none"), BOX, BOX)
    yield op("l1_loss(a, b)", functional.l1_loss, BOX, BOX)
    yield op("l1_loss(a, b, {Reduction::sum})", partial(functional.l1_loss, reduction="sum"), (), ())
    yield op("huber_loss(a, b)", functional.huber_loss, ROW, ROW)
    yield op("huber_loss(a, b, {.delta = 2.3})", partial(functional.huber_loss, delta=2.3), ROW, ROW)
    yield op("kl_div(a, b)", kl, BOX, BOX, positive=True)
    yield op(
        "kl_div(a, b, {Reduction::batchmean, true})",
        partial(kl, reduction="batchmean", log_target=True),
        BOX,
        BOX,
    )
    yield op("binary_cross_entropy_with_logits(a, b)", bce, ROW, ROW)
    yield op("weighted_bce(a, b)", partial(bce, weight=row, reduction="none", pos_weight=row + 1), BOX, BOX)


def spreads() -> Iterator[Example]:
    """The bound of each uniform initializer, recovered from the largest of many draws."""
    torch.manual_seed(0)

    def bound(initializer: Any, **options: Any) -> Tensor:
        draws = (initializer(torch.empty(64, 16, 3, 2, dtype=torch.float64), **options) for _ in range(200))
        return torch.tensor(round(max(float(x.abs().max()) for x in draws), 5), dtype=torch.float64)

    glorot, he = nn.init.xavier_uniform_, nn.init.kaiming_uniform_
    yield (
        "initializers",
        {
            "glorot": bound(glorot),
            "glorot_gain": bound(glorot, gain=math.pi),
            "he": bound(he),
            "he_out": bound(he, mode="fan_out", nonlinearity="linear"),
        },
    )


if __name__ == "__main__":
    write(Path(__file__), (layers, functions, cross_entropies, losses, spreads))
