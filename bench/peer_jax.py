"""The workloads in JAX, in the fastest form found."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import tree
from jax.nn import relu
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
    KernelData,
    Params,
    Step,
    Tensor,
    is_bandwidth,
    kernel_data,
    model_data,
)


def xent(logits: Tensor, labels: Tensor) -> Tensor:
    picked = jnp.take_along_axis(logits, labels[:, None], axis=1)[:, 0]
    return (jax.nn.logsumexp(logits, axis=1) - picked).mean()


def normalize(x: Tensor, gain: Tensor, bias: Tensor, axes: tuple[int, ...]) -> Any:
    """Returns (normalized x, mean, variance), with the one-pass variance that Flax uses."""
    mean = x.mean(axes, keepdims=True)
    variance = (x * x).mean(axes, keepdims=True) - mean * mean
    return (x - mean) * jax.lax.rsqrt(variance + NORM_EPS) * gain + bias, mean, variance


def causal_softmax(x: Tensor) -> Tensor:
    return jax.nn.softmax(jnp.where(jnp.tri(x.shape[-1], dtype=bool), x, -jnp.inf))


def optimizer(name: str, params: Any) -> tuple[Any, Callable[[Any, Any, Any], Any]]:
    """Returns the initial state and update(params, grads, state) -> (params, state)."""
    shrink = 1 - LR * WEIGHT_DECAY if name == "gpt" else 1

    def zeros() -> Any:
        return tree.map(jnp.zeros_like, params)

    def sgd(params: Any, grads: Any, velocity: Any) -> Any:
        velocity = tree.map(lambda m, g: MOMENTUM * m + g, velocity, grads)
        return tree.map(lambda p, m: p - LR * m, params, velocity), velocity

    def adam(params: Any, grads: Any, state: Any) -> Any:
        first = tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, state[0], grads)
        second = tree.map(lambda v, g: BETA2 * v + (1 - BETA2) * g * g, state[1], grads)
        count = state[2] + 1
        rate, unbias = LR / (1 - BETA1**count), 1 / (1 - BETA2**count)

        def apply(p: Tensor, m: Tensor, v: Tensor) -> Tensor:
            return p * shrink - rate * m / (jnp.sqrt(v * unbias) + EPS)

        return tree.map(apply, params, first, second), (first, second, count)

    return (zeros(), sgd) if name == "cnn" else ((zeros(), zeros(), jnp.zeros(())), adam)


def kernel(name: str, scale: int) -> Step:
    data = jax.tree.map(jnp.array, kernel_data(name, scale))
    name = name.removesuffix("_odd")

    if is_bandwidth(name):
        stream = jax.jit(lambda x: 2 * x if name == "copy" else jax.nn.softmax(x))
        return lambda: stream(*data.inputs).block_until_ready()

    if name == "adam":
        param, grad = data.inputs
        state, update = optimizer(name, param)
        update = jax.jit(update, donate_argnums=(0, 2))

        def step() -> Tensor:
            nonlocal param, state
            param, state = update(param, grad, state)
            return param.block_until_ready()

        return step

    if name == "broadcast_reduce":
        reduce = jax.jit(lambda a, b, c: jnp.tanh(a * b + c).sum((1, 3)))
        return lambda: reduce(*data.inputs).block_until_ready()

    def lstm_gates(gates: Tensor, c: Tensor) -> list[Tensor]:
        i, f, g, o = jnp.split(gates, 4, axis=1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return [jax.nn.sigmoid(o) * jnp.tanh(c), c]

    def sigmoid_chain(x: Tensor) -> list[Tensor]:
        for _ in range(100):
            x = jax.nn.sigmoid(x)
        return [x.sum()]

    def attention(x: Tensor) -> list[Tensor]:
        q, k, v = x.transpose(2, 0, 3, 1, 4)
        return [(causal_softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v).swapaxes(1, 2)]

    forwards: Functions = {
        "attention": attention,
        "attention_long": attention,
        "bias_gelu": lambda x, b: [jax.nn.gelu(x + b, approximate=True)],
        "softmax_xent": lambda logits, labels: [xent(logits, labels)],
        "layernorm_residual": lambda x, r, g, b: [normalize(x + r, g, b, (1,))[0]],
        "masked_softmax": lambda x: [causal_softmax(x * 0.125)],
        "lstm_gates": lstm_gates,
        "sigmoid_chain": sigmoid_chain,
        "mish": lambda x: [x * jnp.tanh(jax.nn.softplus(x))],
        "gated_rms": lambda x, z, g: [
            x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * g * jax.nn.silu(z)
        ],
        "cosine": lambda a, b: [(a * b).sum(-1) * jax.lax.rsqrt((a * a).sum(-1) * (b * b).sum(-1))],
    }
    forward = forwards[name]

    def both_passes(data: KernelData) -> Any:
        outputs, pull_back = jax.vjp(lambda *xs: forward(*xs, *data.labels), *data.inputs)
        return outputs, pull_back(data.upstream)

    run = jax.jit(both_passes)
    return lambda: jax.block_until_ready(run(data))


def loss_function(name: str) -> tuple[Any, Callable[..., Any]]:
    """Returns the model's initial state and loss(params, state, *batch) -> (loss, state)."""

    def dense(p: Params, layer: str, x: Tensor) -> Tensor:
        return x @ p[f"{layer}.w"] + p[f"{layer}.b"]

    def layer_norm(p: Params, layer: str, x: Tensor) -> Tensor:
        return normalize(x, p[f"{layer}.w"], p[f"{layer}.b"], (1,))[0]

    def mlp(p: Params, _: None, x: Tensor, y: Tensor) -> Any:
        x = relu(dense(p, "fc2", relu(dense(p, "fc1", x))))
        return xent(dense(p, "out", x), y), None

    def cnn(p: Params, running: Any, x: Tensor, y: Tensor) -> Any:
        layout, seen = ("NHWC", "HWIO", "NHWC"), []
        for i in range(len(CHANNELS)):
            x = jax.lax.conv_general_dilated(x, p[f"conv{i}"], (1, 1), "SAME", None, None, layout)
            x, mean, variance = normalize(x, p[f"bn{i}.w"], p[f"bn{i}.b"], (0, 1, 2))
            seen.append((mean.ravel(), variance.ravel()))
            n, h, w, c = x.shape
            x = relu(x).reshape(n, h // 2, 2, w // 2, 2, c).max((2, 4))
        running = jax.tree.map(lambda old, new: old + NORM_MOMENTUM * (new - old), running, seen)
        return xent(dense(p, "out", x.reshape(len(x), -1)), y), running

    def vae(p: Params, key: Tensor, x: Tensor) -> Any:
        key, noise_key = jax.random.split(key)
        mean, logvar = jnp.split(dense(p, "latent", relu(dense(p, "enc", x))), 2, axis=1)
        z = mean + jax.random.normal(noise_key, mean.shape) * jnp.exp(0.5 * logvar)
        logits = dense(p, "out", relu(dense(p, "dec", z)))
        bce = (jax.nn.softplus(logits) - logits * x).sum()
        return (bce + 0.5 * (mean * mean + jnp.exp(logvar) - logvar - 1).sum()) / len(x), key

    def gpt(p: Params, _: None, tokens: Tensor, y: Tensor) -> Any:
        # 2-D activations and explicit attention: 1.6x faster than 3-D with dot_product_attention.
        x = (p["tokens"][tokens] + p["positions"]).reshape(-1, WIDTH)
        for i in range(BLOCKS):
            qkv = dense(p, f"{i}.qkv", layer_norm(p, f"{i}.ln1", x))
            q, k, v = qkv.reshape(*tokens.shape, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
            heads = causal_softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v
            x = x + dense(p, f"{i}.proj", heads.swapaxes(1, 2).reshape(x.shape))
            hidden = dense(p, f"{i}.up", layer_norm(p, f"{i}.ln2", x))
            x = x + dense(p, f"{i}.down", jax.nn.gelu(hidden, approximate=True))
        return xent(dense(p, "out", layer_norm(p, "ln", x)), y.ravel()), None

    if name == "cnn":
        return [(jnp.zeros(c), jnp.ones(c)) for c in CHANNELS], cnn
    if name == "vae":
        return jax.random.key(0), vae
    losses: Functions = {"mlp": mlp, "gpt": gpt}
    return None, losses[name.removesuffix("_odd")]


def training(name: str, scale: int) -> Step:
    params, batch = model_data(name, scale)
    if name == "cnn":
        batch[0] = batch[0].transpose(0, 2, 3, 1)
        params = {key: p.transpose(2, 3, 1, 0) if p.ndim == 4 else p for key, p in params.items()}
    params, batch = jax.tree.map(jnp.array, (params, batch))
    model_state, loss_fn = loss_function(name)
    optimizer_state, update = optimizer(name, params)
    state = (params, optimizer_state, model_state)

    def whole_step(state: Any, *batch: Tensor) -> Any:
        params, optimizer_state, model_state = state
        loss_and_grads = jax.value_and_grad(loss_fn, has_aux=True)
        (loss, model_state), grads = loss_and_grads(params, model_state, *batch)
        return (*update(params, grads, optimizer_state), model_state), loss

    run = jax.jit(whole_step, donate_argnums=0)

    def step() -> Tensor:
        nonlocal state
        state, loss = run(state, *batch)
        return loss.block_until_ready()  # All outputs of one call become ready together.

    return step


def make_step(name: str, args: argparse.Namespace) -> Step:
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_softmax_custom_jvp", True)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return (training if name in MODELS else kernel)(name, args.scale)


def to_numpy(x: Tensor) -> np.ndarray:
    return np.asarray(x)
