"""Writes expected_attention.txt: PyTorch's attention and its gradients, in float64.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


def coarse(*shape):
    """Multiples of 1/8, which print briefly, and which halves hold exactly."""
    return torch.randint(-12, 13, shape).double() / 8


def function(shapes, mask=None, causal=False, scale=None, second=False):
    tensors = {name: coarse(*shape).requires_grad_() for name, shape in zip("qkv", shapes, strict=True)}
    if mask is not None and mask.is_floating_point():
        tensors["mask"] = mask.requires_grad_()
    whole = mask
    if causal and mask is not None:  # PyTorch takes only one of the two.
        whole = mask + torch.full(mask.shape[-2:], -torch.inf).triu(1)
    with sdpa_kernel(SDPBackend.MATH):
        value = F.scaled_dot_product_attention(
            tensors["q"], tensors["k"], tensors["v"], whole, is_causal=causal and mask is None, scale=scale
        )
    upstream = coarse(*value.shape)
    gradients = torch.autograd.grad(value, list(tensors.values()), upstream, create_graph=True)
    results = {f"d{name}": gradient for name, gradient in zip(tensors, gradients, strict=True)}
    if second:
        squares = sum(gradient.square().sum() for gradient in gradients)
        seconds = torch.autograd.grad(squares, list(tensors.values()))
        results |= {f"dd{name}": gradient for name, gradient in zip(tensors, seconds, strict=True)}
    masks = {} if mask is None else {"mask": mask.double()}
    return {**tensors, **masks, "value": value, "upstream": upstream, **results}


def layer(module, inputs, **masks):
    module = module.double()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.copy_(coarse(*parameter.shape) / 4)
    value, weights = module(*(inputs * 3)[:3], **masks, average_attn_weights=False)
    value.square().sum().backward()
    return {
        **dict(zip("qkv", inputs, strict=False)),
        **{name: mask.double() for name, mask in masks.items()},
        **dict(module.named_parameters()),
        **{f"d{name}": parameter.grad for name, parameter in module.named_parameters() if "out" not in name},
        "value": value,
        "weights": weights,
    }


def main():
    torch.manual_seed(0)
    flags = torch.rand(2, 1, 5, 3) < 0.7
    flags[0, 0, 1] = False
    terms = coarse(5, 4)
    terms[1] = -torch.inf
    terms[2] = torch.finfo(torch.float64).min  # As Hugging Face's models hide keys.
    terms[3, 1] = -torch.inf
    padding = torch.tensor([[False, False, True], [False, True, False]])
    examples = {
        "attention causal": function([(2, 2, 3, 8), (2, 2, 4, 8), (2, 2, 4, 8)], causal=True),
        "attention flags": function([(2, 2, 5, 8), (2, 1, 3, 8), (3, 8)], flags),
        "attention terms": function([(2, 5, 3), (2, 4, 3), (2, 4, 2)], terms, True, 0.75, second=True),
        "MultiheadAttention self": layer(
            nn.MultiheadAttention(8, 1, batch_first=True), [coarse(2, 3, 8)], key_padding_mask=padding
        ),
        "MultiheadAttention packed": layer(
            nn.MultiheadAttention(4, 2),
            [coarse(2, 4), coarse(3, 4), coarse(3, 4)],
            attn_mask=torch.ones(2, 3, dtype=torch.bool).triu(1),
        ),
        "MultiheadAttention cross": layer(
            nn.MultiheadAttention(4, 2, bias=False, kdim=3, vdim=5),
            [coarse(4, 2, 4), coarse(3, 2, 3), coarse(3, 2, 5)],
            key_padding_mask=padding,
            attn_mask=coarse(4, 4, 3),
        ),
    }
    lines = [f"# Written by {Path(__file__).name} with PyTorch {torch.__version__}: name, shape : elements."]
    for heading, tensors in examples.items():
        lines.append(f"> {heading}")
        digits = 17 if "terms" in heading else 9
        for name, tensor in tensors.items():
            elements = (f"{x:.{digits}g}" for x in tensor.flatten().tolist())
            lines.append(" ".join([name, *map(str, tensor.shape), ":", *elements]))
    Path(__file__).with_name("expected_attention.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
