"""The workloads' sizes and data, which are the same for every peer and for sinter-bench."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Tensor = Any  # torch.Tensor or jax.Array; only the chosen peer is imported.
Params = dict[str, Tensor]
Functions = dict[str, Callable[..., Any]]
Step = Callable[[], Any]  # One repetition, which returns its results.

KERNELS = (
    "bias_gelu", "softmax_xent", "layernorm_residual", "masked_softmax",
    "lstm_gates", "adam", "broadcast_reduce", "sigmoid_chain", "mish", "gated_rms", "cosine",
    "bias_gelu_odd", "softmax_xent_odd", "layernorm_residual_odd", "masked_softmax_odd",
    "broadcast_reduce_odd", "attention", "attention_long",
)  # fmt: skip
# Forward only, on 4M elements: the memory ceiling, and softmax at these row widths.
BANDWIDTH = ("copy", *(f"softmax_{width}" for width in (8, 33, 128, 1024, 1025, 8192, 32768, 131072)))
MODELS = ("mlp", "mlp_odd", "cnn", "vae", "gpt")
TORCH_ONLY = ("lstm",)

LR, BETA1, BETA2, EPS, WEIGHT_DECAY, MOMENTUM = 1e-3, 0.9, 0.999, 1e-8, 1e-2, 0.9
NORM_EPS, NORM_MOMENTUM = 1e-5, 0.1
BLOCKS, WIDTH, HEADS, CONTEXT, VOCAB = 4, 128, 4, 128, 256
CHANNELS = (32, 64)


class Source:
    """Draws what bench/source.hpp does: both take 32-bit words from a Mersenne Twister seeded with 0."""

    def __init__(self) -> None:
        self.twister = np.random.RandomState(0)

    def words(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.twister.randint(2**32, size=math.prod(shape), dtype=np.uint32)

    def bell(self, shape: tuple[int, ...], deviation: float = 1.0) -> np.ndarray:
        words = self.words(shape)
        total = sum(words.view(np.uint8)[i::4].astype(np.float32) for i in range(4))
        return np.reshape((total - np.float32(510)) * np.float32(deviation / 147.8), shape)

    def uniform(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.reshape(np.ldexp((self.words(shape) >> 8).astype(np.float32), -24), shape)

    def integers(self, shape: tuple[int, ...], bound: int) -> np.ndarray:
        return np.asarray(self.words(shape) % bound, np.int64).reshape(shape)


class KernelData(NamedTuple):
    inputs: list[Tensor]
    upstream: Sequence[Tensor] = ()  # One gradient per output.
    labels: Sequence[Tensor] = ()  # Inputs that are not differentiated.


def is_bandwidth(name: str) -> bool:
    return name in BANDWIDTH


def kernel_data(name: str, scale: int) -> KernelData:
    source = Source()
    is_odd = name.endswith("_odd")

    def bell(*shapes: tuple[int, ...]) -> list[np.ndarray]:
        return [source.bell(shape) for shape in shapes]

    if is_bandwidth(name):
        width = 1 if name == "copy" else int(name.removeprefix("softmax_"))
        return KernelData(bell((4_194_304 * scale // width, width)))

    height = (4093 if is_odd else 4096) * scale
    match name.removesuffix("_odd"):
        case "bias_gelu":
            rows = (height, 1021 if is_odd else 1024)
            return KernelData(bell(rows, rows[1:]), bell(rows))
        case "softmax_xent":
            logits = (509 * scale, 10007) if is_odd else (512 * scale, 10000)
            labels = source.integers(logits[:1], logits[1])
            return KernelData(bell(logits), bell(()), [labels])
        case "layernorm_residual":
            rows = (height, 769 if is_odd else 768)
            return KernelData(bell(rows, rows, rows[1:], rows[1:]), bell(rows))
        case "masked_softmax":
            scores = (8 * scale, 11, 263, 263) if is_odd else (8 * scale, 12, 256, 256)
            return KernelData(bell(scores), bell(scores))
        case "lstm_gates":
            state = (256 * scale, 512)
            return KernelData(bell((256 * scale, 2048), state), bell(state, state))
        case "adam":  # The parameters and their gradient.
            return KernelData(bell((4_194_304 * scale,), (4_194_304 * scale,)))
        case "broadcast_reduce":
            batch, side, last = (16 * scale, 17, 7) if is_odd else (16 * scale, 16, 8)
            return KernelData(
                bell(
                    (batch, 1, side, 1, side, last),
                    (1, side, 1, side, side, last),
                    (batch, side, 1, 1, 1, last),
                )
            )
        case "sigmoid_chain":
            return KernelData(bell((5,)), bell(()))
        case "mish":
            return KernelData(bell((height, 1024)), bell((height, 1024)))
        case "gated_rms":
            rows = (height, 768)
            return KernelData(bell(rows, rows, rows[1:]), bell(rows))
        case "cosine":
            rows = (2 * height, 384)
            return KernelData(bell(rows, rows), bell(rows[:1]))
        case "attention" | "attention_long":
            batch, length, heads, features = (16, 128, 4, 32) if name == "attention" else (2, 1024, 8, 64)
            rows = (batch * scale, length)
            return KernelData(bell((*rows, 3, heads, features)), bell((*rows, heads, features)))
    raise ValueError(name)


def model_data(name: str, scale: int) -> tuple[Params, list[Tensor]]:
    """Initial parameters (dense weights as in x out, filters as OIHW) and one batch."""
    source = Source()
    params: Params = {}

    def weight(*shape: int) -> np.ndarray:
        return source.bell(shape, math.prod(shape[1:]) ** -0.5)

    def dense(layer: str, fan_in: int, fan_out: int) -> None:
        params[f"{layer}.w"] = weight(fan_out, fan_in).T.copy()
        params[f"{layer}.b"] = np.zeros(fan_out, np.float32)

    def norm(layer: str, width: int) -> None:
        params[f"{layer}.w"] = np.ones(width, np.float32)
        params[f"{layer}.b"] = np.zeros(width, np.float32)

    match name:
        case "mlp" | "mlp_odd":
            size, *widths = (128, 784, 256, 128, 10) if name == "mlp" else (127, 787, 251, 131, 11)
            batch = [source.bell((size * scale, widths[0])), source.integers((size * scale,), widths[3])]
            for layer, fan_in, fan_out in zip(("fc1", "fc2", "out"), widths, widths[1:], strict=False):
                dense(layer, fan_in, fan_out)
        case "cnn":
            batch = [source.bell((64 * scale, 1, 28, 28)), source.integers((64 * scale,), 10)]
            for i, (fan_in, fan_out) in enumerate(zip((1, *CHANNELS), CHANNELS, strict=False)):
                params[f"conv{i}"] = weight(fan_out, fan_in, 3, 3)
                norm(f"bn{i}", fan_out)
            dense("out", 3136, 10)
        case "vae":
            batch = [source.uniform((128 * scale, 784))]
            dense("enc", 784, 400)
            dense("latent", 400, 2 * 20)
            dense("dec", 20, 400)
            dense("out", 400, 784)
        case "gpt":
            batch = [source.integers((16 * scale, CONTEXT), VOCAB) for _ in range(2)]
            params["tokens"] = weight(VOCAB, WIDTH)
            params["positions"] = weight(CONTEXT, WIDTH)
            for i in range(BLOCKS):
                norm(f"{i}.ln1", WIDTH)
                dense(f"{i}.qkv", WIDTH, 3 * WIDTH)
                dense(f"{i}.proj", WIDTH, WIDTH)
                norm(f"{i}.ln2", WIDTH)
                dense(f"{i}.up", WIDTH, 4 * WIDTH)
                dense(f"{i}.down", 4 * WIDTH, WIDTH)
            norm("ln", WIDTH)
            dense("out", WIDTH, VOCAB)
        case "lstm":  # Under PyTorch's names, and in its layout.
            batch = [source.bell((64, 64 * scale, 256))]
            for side, fan_in in (("hh", 512), ("ih", 256)):
                params[f"weight_{side}_l0"] = weight(2048, fan_in)
                params[f"bias_{side}_l0"] = np.zeros(2048, np.float32)
        case _:
            raise ValueError(name)
    return params, batch
