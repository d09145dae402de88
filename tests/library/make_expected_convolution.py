"""Writes expected_convolution.txt: what PyTorch, in float64, gives for convolutions and poolings.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from make_expected import Example, Shape, draw, op, write
from torch import nn
from torch.nn import functional

Option = int | bool | tuple[int, int]


def spelt(value: Option) -> str:
    return f"{{{value[0]}, {value[1]}}}" if isinstance(value, tuple) else str(value).lower()


def call(name: str, *shapes: Shape, **options: Option) -> Example:
    """A call with designated options, which PyTorch names alike but for the window."""
    fields = ", ".join(f".{option} = {spelt(value)}" for option, value in options.items())
    arguments = [*"abc"[: len(shapes)], *([f"{{{fields}}}"] if options else [])]
    theirs = {"kernel_size" if option == "window" else option: value for option, value in options.items()}
    return op(f"{name}({', '.join(arguments)})", partial(getattr(functional, name), **theirs), *shapes)


def convolutions() -> Iterator[Example]:
    yield call("conv2d", (2, 2, 4, 3), (3, 2, 3, 2), (3,), padding=1)
    yield call("conv2d", (4, 5, 4), (6, 2, 2, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2)
    yield call("conv1d", (2, 3, 8), (3, 1, 3), (3,), stride=3, padding=2, groups=3)
    yield call(
        "conv_transpose2d",
        (1, 2, 2, 3),
        (2, 2, 3, 2),
        (4,),
        stride=2,
        padding=(1, 0),
        output_padding=(1, 0),
        groups=2,
    )
    yield call("conv_transpose1d", (2, 4), (2, 3, 2), padding=1, output_padding=2, dilation=3)


def poolings() -> Iterator[Example]:
    yield call("max_pool2d", (2, 2, 4, 6), window=(2, 3))
    yield call("max_pool2d", (2, 5, 4), window=2)
    yield call("max_pool2d", (1, 2, 6, 5), window=3, stride=2, padding=1)
    yield call("max_pool1d", (2, 2, 9), window=2, stride=3, padding=1, dilation=2, ceil_mode=True)
    yield call("avg_pool2d", (2, 2, 4, 2), window=2)
    yield call("avg_pool2d", (1, 2, 6, 5), window=3, stride=2, padding=1, ceil_mode=True)
    yield call("avg_pool1d", (2, 6), window=3, stride=2, padding=1, ceil_mode=True, count_include_pad=False)
    yield op("adaptive_avg_pool2d(a, {3, 5})", lambda a: functional.adaptive_avg_pool2d(a, (3, 5)), (2, 7, 3))
    yield op("adaptive_avg_pool1d(a, 1)", lambda a: functional.adaptive_avg_pool1d(a, 1), (2, 2, 5))
    yield op(
        "adaptive_max_pool2d(a, {2, 3})", lambda a: functional.adaptive_max_pool2d(a, (2, 3)), (1, 2, 4, 8)
    )
    yield op("adaptive_max_pool1d(a, 5)", lambda a: functional.adaptive_max_pool1d(a, 5), (2, 3))


def training() -> Iterator[Example]:
    """An autoencoder's parameters before and after four steps of SGD."""
    net = nn.Sequential(
        nn.Conv2d(2, 3, 3, padding=1, bias=False),
        nn.BatchNorm2d(3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(3, 2, 2, stride=2),
    ).double()
    parameters = dict(net.named_parameters())
    images, *initial = draw("autoencoder", ((2, 2, 4, 4), *(tuple(p.shape) for p in parameters.values())))
    for parameter, value in zip(parameters.values(), initial, strict=True):
        parameter.data = value.clone()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.02, momentum=0.9)
    for _ in range(4):
        optimizer.zero_grad()
        functional.mse_loss(net(images), images).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    yield "autoencoder before", {"images": images, **dict(zip(parameters, initial, strict=True))}
    yield "autoencoder after", dict(parameters)


if __name__ == "__main__":
    write(Path(__file__), (convolutions, poolings, training))
