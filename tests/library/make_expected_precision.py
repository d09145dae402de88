"""Writes expected_precision.txt: PyTorch's results in bfloat16 and float16.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

from pathlib import Path

import torch
from torch.nn import functional as F

INF = float("inf")


def rounding(half):
    """Floats on both sides of each kind of tie, and at both ends of the range."""
    info = torch.finfo(half)
    least = info.smallest_normal * info.eps
    top_gap = info.max * info.eps / (2 - info.eps)
    ties = [1 + info.eps / 2, 1 + 1.5 * info.eps, 2 - info.eps / 2, least / 2, 1.5 * least, 2.5 * least]
    ties = torch.tensor([*ties, info.smallest_normal - least / 2, info.max + top_gap / 2])
    others = torch.tensor([0, 0.1, 1e-45, 1e5, 3.4e38, INF, float("nan")])
    x = torch.cat([ties, ties.nextafter(torch.tensor(0.0)), ties.nextafter(torch.tensor(INF)), others])
    x = torch.cat([x, -x])
    rounded = x.to(half)
    limits = torch.tensor([info.eps, info.smallest_normal, info.max, info.min, least])
    return {"x": x, "y": rounded, "next": rounded.nextafter(torch.tensor(1.0, dtype=half)), "limits": limits}


def product(operation, half, a, b):
    """Half operands and a half result, with the sums in between taken exactly."""
    return operation(a.to(half).double(), b.to(half).double()).to(half).float()


def network(half):
    """A float model whose products are in half precision."""
    x = torch.randn(2, 8, 4, 4)
    filters, weight, bias = (0.2 * torch.randn(shape) for shape in [(8, 8, 3, 3), (5, 32), (5,)])
    inputs = {"x": x, "filters": filters, "weight": weight, "bias": bias}
    leaves = [value.requires_grad_() for value in inputs.values()]
    hidden = product(F.conv2d, half, x, filters).tanh().reshape(2, 32)
    loss = F.cross_entropy(product(F.linear, half, hidden, weight) + bias, torch.tensor([3, 0]))
    gradients = torch.autograd.grad(loss, leaves)
    return {**inputs, "loss": loss, **{f"d_{name}": g for name, g in zip(inputs, gradients, strict=True)}}


def layer(half):
    """Half tensors throughout. The norm and its gradient are rounded once, as a fused kernel does it."""
    x, weight, bias = (torch.randn(shape).to(half) for shape in [(3, 24), (24, 8), (8,)])
    wide = x.float().requires_grad_()
    normed = F.gelu(F.layer_norm(wide, (24,)))
    (gradient,) = torch.autograd.grad(normed, wide, x.float())
    return {
        "x": x,
        "weight": weight,
        "bias": bias,
        "affine": torch.addmm(bias, x, weight),
        "normed": normed.to(half),
        "gradient": gradient.to(half),
    }


def scaling():
    """The scale starts too high, and grows until it is too high again."""
    x, first = torch.randn(4, 8), torch.randn(8, 8)
    weight = first.clone().requires_grad_()
    optimizer = torch.optim.Adam([weight], lr=0.1)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**18, growth_interval=2)
    losses, scales = [], []
    for _ in range(10):
        optimizer.zero_grad()
        loss = product(torch.matmul, torch.float16, x, weight).square().mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_value_([weight], 0.5)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
        scales.append(scaler.get_scale())
    results = {"losses": losses, "scales": scales, "skipped": 10 - optimizer.state[weight]["step"].item()}
    return {"x": x, "first": first, "last": weight, **{name: torch.tensor(v) for name, v in results.items()}}


def main():
    torch.manual_seed(0)
    examples = {"loss scaling": scaling()}
    for name, half in [("bfloat16", torch.bfloat16), ("float16", torch.float16)]:
        examples[f"rounding to {name}"] = rounding(half)
        examples[f"a layer in {name}"] = layer(half)
        examples[f"autocast to {name}"] = network(half)
    lines = [f"# Written by {Path(__file__).name} with PyTorch {torch.__version__}."]
    for heading, tensors in examples.items():
        lines.append(f"> {heading}")
        for name, value in tensors.items():
            numbers = (f"{number:.9g}" for number in value.detach().flatten().tolist())
            lines.append(" ".join([name, *map(str, value.shape), ":", *numbers]))
    Path(__file__).with_name("expected_precision.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
