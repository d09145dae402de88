"""Writes expected_optimizers.txt: the weights after PyTorch's optimizers have taken some steps in float64.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from make_expected import Example, draw, write
from torch import Tensor, optim
from torch.nn import functional
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.optim import lr_scheduler

STEPS = 5


class Classifier:
    """The linear classifier of optimizers.hpp."""

    def __init__(self) -> None:
        self.x, self.weight, self.bias = draw("training", ((4, 3), (2, 3), (2,)))
        self.parameters = [self.weight.requires_grad_(), self.bias.requires_grad_()]

    def step(
        self, optimizer: optim.Optimizer, l1: float = 0, clip: Callable[[list[Tensor]], object] = list
    ) -> None:
        optimizer.zero_grad()
        logits = functional.linear(self.x, self.weight, self.bias)
        loss = functional.cross_entropy(logits, torch.tensor([0, 1, 1, 0]))
        torch.autograd.backward(loss + l1 * (self.weight.abs().sum() + self.bias.abs().sum()))
        clip(self.parameters)
        optimizer.step()

    def example(self, name: str) -> Example:
        return name, {"weight": self.weight, "bias": self.bias}


def trained(name: str, kind: Callable[..., optim.Optimizer], l1: float = 0, **options: object) -> Example:
    model = Classifier()
    optimizer = kind(model.parameters, **options)
    for _ in range(STEPS):
        model.step(optimizer, l1)
    return model.example(name)


def rules() -> Iterator[Example]:
    start = Classifier()
    yield "untrained", {"x": start.x, "weight": start.weight, "bias": start.bias}
    for kind in (optim.SGD, optim.RMSprop, optim.Adadelta, optim.Adagrad, optim.Adam, optim.AdamW):
        yield trained(kind.__name__, kind)

    def penalized(name: str, kind: Callable[..., optim.Optimizer], **options: object) -> Example:
        return trained(name, kind, 0.02, lr=0.1, weight_decay=0.05, **options)

    yield trained("SGD with dampening", optim.SGD, lr=0.1, momentum=0.9, dampening=0.25)
    yield penalized("SGD with everything", optim.SGD, momentum=0.8, nesterov=True)
    yield penalized(
        "RMSprop with everything", optim.RMSprop, alpha=0.9, eps=1e-3, momentum=0.5, centered=True
    )
    yield penalized("Adadelta with everything", optim.Adadelta, rho=0.8, eps=1e-2)
    yield penalized(
        "Adagrad with everything", optim.Adagrad, lr_decay=0.3, initial_accumulator_value=0.5, eps=1e-3
    )
    yield penalized("Adam with everything", optim.Adam, betas=(0.8, 0.5), eps=1e-3, amsgrad=True)
    yield penalized("AdamW with everything", optim.AdamW, betas=(0.8, 0.5), eps=1e-3, amsgrad=True)
    yield trained("Adam with no averaging", optim.Adam, lr=0.1, betas=(0.0, 0.0))


def groups() -> Iterator[Example]:
    model = Classifier()
    own = {"params": [model.bias], "lr": 0.3, "weight_decay": 0, "momentum": 0.5}
    optimizer = optim.SGD([{"params": [model.weight]}, own], lr=0.1, weight_decay=0.1)
    schedule = lr_scheduler.StepLR(optimizer, 2, 0.5)
    for step in range(STEPS):
        if step == 2:
            optimizer.param_groups[0].update(momentum=0.9, weight_decay=0.2)
        if step == 3:
            optimizer.param_groups[1].update(dampening=0.5)
        model.step(optimizer)
        schedule.step()
    yield model.example("groups")


def clipping() -> Iterator[Example]:
    limits: dict[str, Callable[[list[Tensor]], object]] = {
        "clipped by norm": lambda parameters: clip_grad_norm_(parameters, 0.5),
        "clipped by value": lambda parameters: clip_grad_value_(parameters, 0.25),
    }
    for name, clip in limits.items():
        model = Classifier()
        optimizer = optim.SGD(model.parameters, lr=2)
        for _ in range(STEPS):
            model.step(optimizer, clip=clip)
        yield model.example(name)


def lookups() -> Iterator[Example]:
    """The table of sparse.cpp after four steps, in each of which it is read at other rows."""
    (start,) = draw("table", ((5, 3),))
    yield "untrained table", {"table": start}

    def trained_table(
        name: str, kind: Callable[..., optim.Optimizer], sparse: bool = False, **options: object
    ) -> Example:
        table = start.clone().requires_grad_()
        optimizer = kind([table], lr=0.1, **options)
        for step, rows in enumerate([[0, 2, 0], [3, 3, 3], [2, 1, 0], [1, 2, 1]], 1):
            if kind is optim.SparseAdam:  # It adds eps before the bias correction, and Adam after.
                optimizer.param_groups[0]["eps"] = 1e-3 * math.sqrt(1 - 0.999**step)
            optimizer.zero_grad()
            torch.autograd.backward(
                functional.embedding(torch.tensor(rows), table, sparse=sparse).sin().sum()
            )
            if name.endswith("norm"):
                clip_grad_norm_(table, 0.5)
            if name.endswith("value"):
                clip_grad_value_(table, 0.75)
            optimizer.step()
        return name, {"table": table}

    yield trained_table("table by SGD", optim.SGD, sparse=True)
    yield trained_table("table by Adagrad", optim.Adagrad, sparse=True)
    yield trained_table("table by SparseAdam", optim.SparseAdam, sparse=True)
    yield trained_table("table by Adam", optim.Adam, eps=1e-3)
    yield trained_table("table by SGD with decay", optim.SGD, weight_decay=0.5)
    yield trained_table("table clipped by norm", optim.SGD)
    yield trained_table("table clipped by value", optim.SGD)


def schedules() -> Iterator[Example]:
    def rates(make: Callable[[optim.Optimizer], lr_scheduler.LRScheduler]) -> Tensor:
        optimizer = optim.SGD(Classifier().parameters, lr=0.5)
        schedule, seen = make(optimizer), []
        for _ in range(11):
            seen.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            schedule.step()
        return torch.tensor(seen, dtype=torch.float64)

    def warm_up(optimizer: optim.Optimizer) -> lr_scheduler.LRScheduler:
        return lr_scheduler.LinearLR(optimizer, 0.25, total_iters=4)

    yield (
        "schedules",
        {
            "step": rates(lambda o: lr_scheduler.StepLR(o, 3)),
            "cosine": rates(lambda o: lr_scheduler.CosineAnnealingLR(o, 10, 0.05)),
            "warm_up": rates(warm_up),
            "sequence": rates(
                lambda o: lr_scheduler.SequentialLR(
                    o, [warm_up(o), lr_scheduler.CosineAnnealingLR(o, 6)], [4]
                )
            ),
            "product": rates(
                lambda o: lr_scheduler.ChainedScheduler([warm_up(o), lr_scheduler.StepLR(o, 3, 0.5)])
            ),
        },
    )


if __name__ == "__main__":
    write(Path(__file__), (rules, groups, clipping, lookups, schedules))
