#!/usr/bin/env python3
"""Compare the gpt2 and resnet samples with transformers and timm. tools/compare-pretrained runs this."""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib.cbook
import numpy as np
import timm
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image

CHECKS = ("tokens", "logits", "text", "finetune", "speed", "resnet")
PROSE = (Path(__file__).resolve().parents[1] / "LICENSE").read_text()
PROMPT = "Alan Turing theorized that computers would one day become"
BOUND = 1e-3

Row = tuple[str, str, bool | None]  # What was compared, the finding, and the verdict if there is one.
VERDICTS = {True: "ok", False: "FAILED", None: "note"}


def hard_text(seed: int) -> str:
    """Characters from all of Unicode, among the things that the tokenizer treats specially."""
    draw = random.Random(seed)
    special = [*" \n\t\r\u00a0\u0085\u180e\u3000a1.'", "  ", "'s", "'ll", "'T", "the", "<|endoftext|>", "<|"]

    def character() -> str:
        code = draw.randrange(1, draw.choice([0x80, 0x800, 0x10000, 0x20000, 0x110000]))
        return "?" if 0xD800 <= code < 0xE000 else chr(code)

    return "".join(draw.choice(special) if draw.random() < 0.6 else character() for _ in range(30_000))


def largest_difference(what: str, ours: Any, theirs: Any) -> Row:
    error = float(np.abs(np.asarray(ours) - np.asarray(theirs)).max())
    return what, f"differ by at most {error:.1e} (bound {BOUND:.0e})", error <= BOUND


def row_errors(ours: Any, theirs: Any) -> str:
    errors = (ours - theirs).abs().amax(-1)
    over = (errors > BOUND).sum()
    return f"differ by {errors.median():.1e} at the median token, {errors.max():.2e} at most; {over} over"


class Stopwatch:
    """A streamer for `generate`. Like the sample, it leaves out the first two tokens."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: Any) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        timed = self.times[2:]  # The first call brings the prompt.
        self.per_second = (len(timed) - 1) / (timed[-1] - timed[0])


class Comparison:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch

    @staticmethod
    def download(name: str) -> str:
        files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
        return name if Path(name).is_dir() else str(snapshot_download(name, allow_patterns=files))

    @cached_property
    def folder(self) -> str:
        return self.download(self.args.gpt2)

    @cached_property
    def tokenizer(self) -> Any:
        return transformers.AutoTokenizer.from_pretrained(self.folder)

    @cached_property
    def model(self) -> Any:
        return transformers.GPT2LMHeadModel.from_pretrained(self.folder)

    def run(self, sample: str, **flags: Any) -> Any:
        command = [str(self.args.samples / sample), "--device", "cpu", "--json"]
        for name, value in flags.items():
            command += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        environment = os.environ | {"SINTER_THREADS": str(self.args.threads)}
        finished = subprocess.run(command, capture_output=True, env=environment)
        if finished.returncode != 0:
            sys.exit(finished.stderr.decode(errors="replace"))
        return json.loads(finished.stdout.split(b"\n")[-2])

    def gpt2(self, **flags: Any) -> Any:
        return self.run("gpt2", **{"model": self.folder, "tokens": 0, "temperature": 0, **flags})

    def generate(self, prompt: str, count: int, streamer: Stopwatch | None = None) -> list[int]:
        given = self.tokenizer(prompt, return_tensors="pt") if prompt else {}
        with torch.inference_mode():
            tokens = self.model.generate(**given, max_new_tokens=count, do_sample=False, streamer=streamer)
        return list(tokens[0].tolist())

    def both_logits(self, folder: str, model: Any, prompt: str) -> tuple[Any, Any]:
        self.gpt2(model=folder, prompt=prompt, logits=self.scratch / "logits.npy")
        with torch.inference_mode():
            theirs = model(**self.tokenizer(prompt, return_tensors="pt")).logits
        return torch.from_numpy(np.load(self.scratch / "logits.npy")), theirs

    def tokens(self) -> Iterator[Row]:
        for what, text in (("prose", PROSE), ("random Unicode", hard_text(0))):
            theirs = self.tokenizer.encode(text)
            same = self.gpt2(prompt=text)["tokens"] == theirs
            yield f"{len(theirs)} tokens of {what}", "identical" if same else "different", same

    def logits(self) -> Iterator[Row]:
        yield largest_difference("GPT-2's logits", *self.both_logits(self.folder, self.model, PROMPT))

        # At a few places of a long text, rounding shifts all the logits alike by about the bound, also
        # between transformers' own float and double. So those are shown, and their softmax is judged.
        passage = " ".join(PROSE.split()[:200])
        ours, theirs = self.both_logits(self.folder, self.model, passage)
        what = f"the log-probabilities at {ours.shape[1]} tokens"
        yield largest_difference(what, ours.log_softmax(-1), theirs.log_softmax(-1))
        precise = transformers.GPT2LMHeadModel.from_pretrained(self.folder).double()
        with torch.inference_mode():
            exact = precise(**self.tokenizer(passage, return_tensors="pt")).logits
        yield "their logits", row_errors(ours, theirs), None
        yield "the same against transformers in double", row_errors(ours, exact), None
        yield "transformers in float against itself in double", row_errors(theirs, exact), None

    def text(self) -> Iterator[Row]:
        for prompt in (PROMPT, "", "\u65e5\u672c\u8a9e\u306e"):
            ours = self.gpt2(prompt=prompt, tokens=48)["text"]
            same = ours == self.tokenizer.decode(self.generate(prompt, 48), skip_special_tokens=True)
            yield f"48 greedy tokens after {prompt[:11]!a}", "identical" if same else "different", same

    def finetune(self) -> Iterator[Row]:
        batch, context, text, tuned = 2, 32, self.scratch / "text", str(self.scratch / "tuned")
        text.write_text(" ".join(PROSE.split()))
        ours = self.gpt2(finetune=text, steps=10, batch=batch, context=context, in_order=True, save=tuned)

        model = transformers.GPT2LMHeadModel.from_pretrained(self.folder).eval()  # No dropout.
        optimizer, losses = torch.optim.AdamW(model.parameters(), 5e-5, fused=True), []
        windows = torch.tensor(self.tokenizer.encode(text.read_text())).unfold(0, context + 1, context)
        for rows in windows.split(batch)[:10]:
            logits = model(rows[:, :-1]).logits
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        yield largest_difference("ten fine-tuning losses", ours["losses"], losses)
        saved = transformers.GPT2LMHeadModel.from_pretrained(tuned)
        yield largest_difference("the saved model's logits", *self.both_logits(tuned, saved, PROMPT))

    def speed(self) -> Iterator[Row]:
        """The best of turns that alternate, since a busy machine only ever slows a run."""
        ours, theirs = [], []
        for _ in range(self.args.rounds):
            ours.append(self.gpt2(prompt=PROMPT, tokens=64))
            self.generate(PROMPT, 64, watch := Stopwatch())
            theirs.append(watch.per_second)
        best = max(run["tokens_per_second"] for run in ours)
        finding = f"{best:.1f} against {max(theirs):.1f}: {best / max(theirs):.2f}x (target 1.2x)"
        yield f"tokens per second on {self.args.threads} threads", finding, best >= 1.2 * max(theirs)
        compilations = sum(run["compilations"] for run in ours)
        yield "compilations after the second token", str(compilations), compilations == 0

    def resnet(self) -> Iterator[Row]:
        folder = self.download(self.args.resnet)
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        jpeg = matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
        image = Image.open(jpeg).convert("RGB")
        image.save(self.scratch / "image.png")
        np.save(self.scratch / "image.npy", prepare(image))
        with torch.inference_mode():
            theirs = model(prepare(image)[None])

        for what, name in (("the same tensor", "image.npy"), ("a PNG", "image.png")):
            self.run("resnet", model=folder, image=self.scratch / name, logits=self.scratch / "logits.npy")
            ours = np.load(self.scratch / "logits.npy")
            yield largest_difference(f"ResNet's logits for {what}", ours, theirs)
        same = self.run("resnet", model=folder, image=jpeg)["classes"] == theirs[0].topk(5).indices.tolist()
        yield "its five best classes for a JPEG", "identical" if same else "different", same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"some of {', '.join(CHECKS)}")
    parser.add_argument("--samples", type=Path, required=True, help="the folder with gpt2 and resnet")
    parser.add_argument("--gpt2", default="openai-community/gpt2", help="a name on the hub, or a folder")
    parser.add_argument("--resnet", default="timm/resnet18.a1_in1k", help="likewise")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of the speed check")
    args = parser.parse_args()
    if unknown := set(args.checks) - set(CHECKS):
        parser.error(f"there is no check {min(unknown)}. Choose from {', '.join(CHECKS)}.")
    torch.set_num_threads(args.threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(args, Path(scratch))
        for check in args.checks or CHECKS:
            for what, finding, passed in getattr(comparison, check)():
                print(f"{VERDICTS[passed]:6} {what}: {finding}", flush=True)
                failed |= passed is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
