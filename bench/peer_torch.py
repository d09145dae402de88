"""The workloads in PyTorch, eager or compiled, in the fastest form found."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from peer_data import (
    BETA1,
    BETA2,
    BLOCKS,
    CHANNELS,
    EPS,
    HEADS,
    LR,
    MODELS,
    MOMENTUM,
    NORM_EPS,
    NORM_MOMENTUM,
    WEIGHT_DECAY,
    WIDTH,
    Functions,
    Params,
    Step,
    Tensor,
    is_bandwidth,
    kernel_data,
    model_data,
)


def compiled_form(fn: Callable[..., Any]) -> Callable[..., Any]:
    # tanh through exp speeds its kernels 1.5-2.7x; the C++ wrapper trims call overhead.
    options = {"cpp.use_decompose_tanh": True, "cpp_wrapper": True}
    if torch.get_default_device().type == "cuda":
        options = {}
    compiled: Callable[..., Any] = torch.compile(fn, fullgraph=True, dynamic=False, options=options)
    return compiled


def traceable_optimizer(name: str, params: Params) -> Callable[[Params], None]:
    """An in-place update in plain ops, so that it compiles into the same graph as the step."""
    first = {key: torch.zeros_like(p) for key, p in params.items()}

    def sgd(grads: Params) -> None:
        for key, p in params.items():
            p.sub_(first[key].mul_(MOMENTUM).add_(grads[key]), alpha=LR)

    if name == "cnn":
        return sgd

    second = {key: torch.zeros_like(p) for key, p in params.items()}
    count = torch.zeros(())
    shrink = 1 - LR * WEIGHT_DECAY if name == "gpt" else 1

    def adam(grads: Params) -> None:
        count.add_(1)
        # Stacking keeps the two powers out of the per-element loops.
        rate, unbias = torch.stack([LR / (1 - BETA1**count), 1 / (1 - BETA2**count)])
        for key, p in params.items():
            m = first[key].lerp_(grads[key], 1 - BETA1)
            v = second[key].lerp_(grads[key].square(), 1 - BETA2)
            p.copy_(p * shrink - rate * m / ((v * unbias).sqrt() + EPS))

    return adam


def load(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(torch.get_default_device())


def kernel(name: str, compiled: bool, scale: int) -> Step:
    inputs, upstream, labels = (tuple(map(load, group)) for group in kernel_data(name, scale))
    name = name.removesuffix("_odd")
    length = inputs[0].shape[-1] if name == "masked_softmax" else 0
    causal = torch.full((length, length), -torch.inf).triu(1)

    if name == "adam":  # Compiling gains nothing over the fused optimizer, so both peers use it.
        param, param.grad = inputs
        optimizer = torch.optim.Adam([param], LR, fused=True, capturable=param.is_cuda)
        return lambda: (optimizer.step(), param)

    if is_bandwidth(name):

        def stream(x: Tensor) -> Tensor:
            return 2 * x if name == "copy" else x.softmax(-1)

        streaming = compiled_form(stream) if compiled else stream
        return lambda: streaming(*inputs)

    if name == "broadcast_reduce":

        def reduce(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
            return torch.addcmul(c, a, b).tanh_().sum((1, 3))

        run = compiled_form(reduce) if compiled else reduce
        return lambda: run(*inputs)

    def softmax_xent(logits: Tensor) -> tuple[Tensor]:
        return (F.cross_entropy(logits, labels[0]),)

    def lstm_gates(gates: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        i, f, g, o = gates.chunk(4, dim=1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c

    def sigmoid_chain(x: Tensor) -> tuple[Tensor]:
        for _ in range(100):
            x = x.sigmoid()
        return (x.sum(),)

    def attention(x: Tensor) -> tuple[Tensor]:
        q, k, v = x.permute(2, 0, 3, 1, 4)
        return (F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2),)

    forwards: Functions = {
        "attention": attention,
        "attention_long": attention,
        "bias_gelu": lambda x, b: (F.gelu(x + b, approximate="tanh"),),
        "softmax_xent": softmax_xent,
        "layernorm_residual": lambda x, r, g, b: (F.layer_norm(x + r, g.shape, g, b),),
        "masked_softmax": lambda x: (torch.add(causal, x, alpha=0.125).softmax(-1),),
        "lstm_gates": lstm_gates,
        "sigmoid_chain": sigmoid_chain,
        "mish": lambda x: (x * F.softplus(x).tanh(),),
        "gated_rms": lambda x, z, g: (x * (x.square().mean(-1, True) + 1e-5).rsqrt() * g * F.silu(z),),
        "cosine": lambda a, b: ((a * b).sum(-1) * (a.square().sum(-1) * b.square().sum(-1)).rsqrt(),),
    }
    forward = forwards[name]

    if compiled:  # One graph for both passes: up to 2.7x faster than compiling the forward alone.

        @compiled_form
        def both_passes(*xs: Tensor) -> Any:
            outputs, pull_back = torch.func.vjp(forward, *xs)
            return outputs, pull_back(upstream)

        return lambda: both_passes(*inputs)

    for x in inputs:
        x.requires_grad_()

    def eager_passes() -> Any:
        outputs = forward(*inputs)
        return outputs, torch.autograd.grad(outputs, inputs, upstream)

    return eager_passes


def loss_function(name: str) -> Callable[..., Tensor]:
    """The model's loss as a function of (params, *batch)."""
    running = [(torch.zeros(c), torch.ones(c)) for c in CHANNELS]

    def dense(p: Params, layer: str, x: Tensor) -> Tensor:
        return F.linear(x, p[f"{layer}.w"].t(), p[f"{layer}.b"])

    def layer_norm(p: Params, layer: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, (WIDTH,), p[f"{layer}.w"], p[f"{layer}.b"], NORM_EPS)

    def mlp(p: Params, x: Tensor, y: Tensor) -> Tensor:
        x = dense(p, "fc2", dense(p, "fc1", x).relu()).relu()
        return F.cross_entropy(dense(p, "out", x), y)

    def cnn(p: Params, x: Tensor, y: Tensor) -> Tensor:
        for i, stats in enumerate(running):
            x = F.conv2d(x, p[f"conv{i}"], padding=1)
            x = F.batch_norm(x, *stats, p[f"bn{i}.w"], p[f"bn{i}.b"], True, NORM_MOMENTUM, NORM_EPS)
            x = F.max_pool2d(x.relu_(), 2)
        return F.cross_entropy(dense(p, "out", x.permute(0, 2, 3, 1).flatten(1)), y)

    def vae(p: Params, x: Tensor) -> Tensor:
        mean, logvar = dense(p, "latent", dense(p, "enc", x).relu()).chunk(2, dim=1)
        z = mean + torch.randn_like(mean) * (0.5 * logvar).exp()
        logits = dense(p, "out", dense(p, "dec", z).relu())
        bce = F.binary_cross_entropy_with_logits(logits, x, reduction="sum")
        return (bce + 0.5 * (mean.square() + logvar.exp() - logvar - 1).sum()) / len(x)

    def gpt(p: Params, tokens: Tensor, y: Tensor) -> Tensor:
        x = F.embedding(tokens, p["tokens"]) + p["positions"]
        for i in range(BLOCKS):
            qkv = dense(p, f"{i}.qkv", layer_norm(p, f"{i}.ln1", x))
            q, k, v = qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + dense(p, f"{i}.proj", heads.transpose(1, 2).flatten(2))
            hidden = dense(p, f"{i}.up", layer_norm(p, f"{i}.ln2", x))
            x = x + dense(p, f"{i}.down", F.gelu(hidden, approximate="tanh"))
        return F.cross_entropy(dense(p, "out", layer_norm(p, "ln", x)).flatten(0, 1), y.flatten())

    losses: Functions = {"mlp": mlp, "cnn": cnn, "vae": vae, "gpt": gpt}
    return losses[name.removesuffix("_odd")]


def training(name: str, compiled: bool, scale: int) -> Step:
    def laid_out(array: np.ndarray) -> Tensor:
        tensor = load(array)  # channels_last about halves the CNN step.
        return tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor

    initial, arrays = model_data(name, scale)
    params = {key: laid_out(array) for key, array in initial.items()}
    batch = [laid_out(array) for array in arrays]
    loss_fn = loss_function(name)

    if compiled:
        update = traceable_optimizer(name, params)

        @compiled_form
        def whole_step(*batch: Tensor) -> Tensor:
            grads, loss = torch.func.grad_and_value(loss_fn)(params, *batch)
            update(grads)
            return loss

        return lambda: whole_step(*batch)

    leaves = [p.requires_grad_() for p in params.values()]
    optimizer: torch.optim.Optimizer
    if name == "cnn":
        optimizer = torch.optim.SGD(leaves, LR, momentum=MOMENTUM, fused=True)
    elif name == "gpt":
        optimizer = torch.optim.AdamW(leaves, LR, weight_decay=WEIGHT_DECAY, fused=True)
    else:
        optimizer = torch.optim.Adam(leaves, LR, fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = loss_fn(params, *batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def lstm(scale: int) -> Step:
    """On a GPU this is cuDNN's LSTM. torch.compile does not trace it, so that peer only adds the graph."""
    model = torch.nn.LSTM(256, 512)
    initial, (inputs,) = model_data("lstm", scale)
    model.load_state_dict({key: load(array) for key, array in initial.items()})
    x = load(inputs)
    optimizer = torch.optim.Adam(model.parameters(), LR, fused=True, capturable=x.is_cuda)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = model(x)[0].square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def cuda_graph(step: Step) -> Step:
    """Captured by hand: unlike mode="reduce-overhead", this copies no input and checks no guard."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step()
    return lambda: (graph.replay(), step, results)[2]  # The graph needs their memory to stay.


def make_step(name: str, args: argparse.Namespace) -> Step:
    compiled = args.peer == "torch-compile"
    torch.set_flush_denormal(True)  # As XLA does; set before the worker threads start.
    torch.set_num_threads(args.threads)
    if args.device == "cuda":
        torch.set_default_device(args.device)
        torch.backends.cudnn.allow_tf32 = False  # Both sides compute in true float,
        torch.backends.cudnn.benchmark = True  # and choose algorithms by timing.
    if compiled:
        torch.compiler.reset()
    if name == "lstm":
        step = lstm(args.scale)
    else:
        step = (training if name in MODELS else kernel)(name, compiled, args.scale)
    if args.device == "cpu":
        return step
    torch.set_default_device(None)  # It slows every call while it is set.
    return cuda_graph(step) if compiled else step


def wait_for_gpu() -> None:
    torch.cuda.synchronize()


def to_numpy(x: Tensor) -> np.ndarray:
    array: np.ndarray = x.detach().cpu().numpy()
    return array


def require_inductor_simd() -> None:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        sys.exit("torch.compile found no usable SIMD, so its times would mislead")
