#!/usr/bin/env python3
"""Time sinter-bench and its peers in turns, check that their results agree, and print Markdown tables.

    compare.py
    compare.py --start-up mlp gpt
    compare.py --device cuda --scale 16 --burst 10 bias_gelu adam

The peers run in this interpreter. tools/benchmark installs them, builds sinter-bench, and then runs this.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
PEERS = ("torch-eager", "torch-compile", "jax")
FUSED = (
    "bias_gelu", "softmax_xent", "layernorm_residual", "masked_softmax", "lstm_gates", "broadcast_reduce",
)  # fmt: skip
USUAL = (
    *FUSED, "adam", "sigmoid_chain", "mlp", "vae", "cnn", "gpt", "mish", "gated_rms", "cosine",
    "bias_gelu_odd", "softmax_xent_odd", "layernorm_residual_odd", "masked_softmax_odd",
    "broadcast_reduce_odd", "mlp_odd",
)  # fmt: skip

Line = dict[str, Any]


class Side:
    """A benchmark program that stays up, and times a workload whenever it is given the name."""

    def __init__(
        self, name: str, args: argparse.Namespace, flags: list[str], variables: dict[str, str]
    ) -> None:
        self.name = name
        script = [sys.executable, str(HERE / "peers.py"), f"--threads={args.threads}", f"--peer={name}"]
        common = [f"--{flag}={getattr(args, flag)}" for flag in ("device", "scale", "burst", "seconds")]
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            [*([args.sinter_bench] if name == "sinter" else script), "--serve", *common, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | variables,
        )

    def measure(self, workload: str) -> Line | None:
        """None if this side lacks the workload, or has failed."""
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is None:
            print(workload, file=self.process.stdin, flush=True)
        for text in self.process.stdout:
            if text.startswith("{"):
                print(text, end="", file=sys.stderr, flush=True)  # In case the run is cut short.
                line: Line = json.loads(text)
                return None if line.get("absent") else line
        self.process.wait()
        return None


class Result(NamedTuple):
    workload: str
    times: dict[str, float]  # By side, in microseconds.
    floor: float | None
    disagreeing: list[str]

    def best_peer(self) -> float:
        return min((time for side, time in self.times.items() if side != "sinter"), default=math.nan)

    def ratio(self) -> float:
        return self.best_peer() / self.times.get("sinter", math.nan)


def agree(own: Line, other: Line) -> bool:
    """Each side draws its own noise in vae. The rest differ only by rounding."""
    tolerance = 2e-2 if own["workload"] == "vae" else 1e-4
    return len(own["digest"]) == len(other["digest"]) and all(
        abs(a - b) <= tolerance * ours[0]
        for ours, theirs in zip(own["digest"], other["digest"], strict=True)
        for a, b in zip(ours, theirs, strict=True)
    )


def compare(workload: str, sides: list[Side], args: argparse.Namespace) -> Result:
    lines: dict[str, list[Line]] = {}
    for _ in range(args.rounds):
        for side in sides:
            if line := side.measure(workload):
                lines.setdefault(side.name, []).append(line)
    own = lines.get("sinter", [])
    floors = [line["floor_us"] for line in own if "floor_us" in line]
    # Capturing a CUDA graph takes steps of its own, so that peer's third call is not the third step.
    checked = [side for side in lines if own and (args.device, side) != ("cuda", "torch-compile")]
    return Result(
        workload,
        {side: statistics.median(line["median_us"] for line in each) for side, each in lines.items()},
        statistics.median(floors) if floors else None,
        [side for side in checked if "digest" in own[0] and not agree(own[0], lines[side][0])],
    )


def print_table(columns: list[str], rows: list[list[str]]) -> None:
    print(f"| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def print_speeds(results: list[Result], names: list[str]) -> None:
    def row(result: Result) -> list[str]:
        times = [result.times.get(name) for name in names]
        cells = ["" if time is None else f"{time:,.{1 if time < 100 else 0}f}" for time in times]
        over_floor = f"{result.times['sinter'] / result.floor:.2f}" if result.floor else ""
        return [result.workload, *cells, f"{result.ratio():.1f}", over_floor]

    columns = ["workload", "Sinter, µs", *names[1:], "best peer / Sinter", "Sinter / floor"]
    print_table(columns, [row(result) for result in results])
    ratios = [result.ratio() for result in results if result.workload in FUSED]
    if len(ratios) == len(FUSED):
        print(f"\nGeometric mean of the six fused kernels: {statistics.geometric_mean(ratios):.1f}")


def speeds(names: list[str], args: argparse.Namespace) -> list[str]:
    """Prints the table, and returns what went wrong."""
    with ExitStack() as stack:
        sides = [Side(name, args, ["--digest", *(["--floor"] * (name == "sinter"))], {}) for name in names]
        for side in sides:
            stack.enter_context(side.process)
        results = [compare(workload, sides, args) for workload in args.workloads or USUAL]
    print_speeds(results, names)
    if args.chart:
        from chart import draw

        draw({result.workload: result.ratio() for result in results}, args.chart)
    return [f"{side.name} failed" for side in sides if side.process.returncode != 0] + [
        f"{result.workload}: {side} gives other results" for result in results for side in result.disagreeing
    ]


def start_once(name: str, workload: str, cache: str, args: argparse.Namespace) -> tuple[float, float]:
    """The seconds until the first step is over, and the peak of resident megabytes."""
    caches = ("SINTER_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR")
    # The peers' tuned allocator would cost them a restart, and memory.
    side = Side(name, args, ["--seconds=0"], dict.fromkeys(caches, cache) | {"PEERS_TUNED": "0"})
    with side.process:
        line = side.measure(workload)
    return (
        (line["first_call_ended"] - side.started, line["peak_resident_mb"]) if line else (math.nan, math.nan)
    )


def start_ups(names: list[str], args: argparse.Namespace) -> list[str]:
    """Prints the table, and returns what went wrong."""
    rows, faults = [], []
    for workload in args.workloads or ("mlp", "gpt"):
        with ExitStack() as stack:
            caches = {name: stack.enter_context(tempfile.TemporaryDirectory()) for name in names}
            rounds = [
                {name: start_once(name, workload, caches[name], args) for name in names}
                for _ in range(1 + args.rounds)
            ]
        for name in names:
            cold = rounds[0][name][0]
            warm, memory = (statistics.median(each[name][i] for each in rounds[1:]) for i in (0, 1))
            rows.append([f"{workload}, {name}", f"{cold:.2f}", f"{warm:.3f}", f"{memory:,.0f}"])
            faults += [f"{workload}: {name} failed"] * math.isnan(cold)
    print_table(["start to first step", "cold cache, s", "warm cache, s", "peak memory, MB"], rows)
    return faults


def main() -> int:
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description="Time sinter-bench beside its peers.")
    parser.add_argument("--sinter-bench", default=str(HERE.parent / "build/bin/sinter-bench"))
    parser.add_argument("--peer", action="append", choices=PEERS, help="default: all, but no JAX on a GPU")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=min(2, len(cores)))
    parser.add_argument("--rounds", type=int, default=5, help="the median round is reported")
    parser.add_argument("--scale", type=int, default=1, help="multiply each batch by this")
    parser.add_argument("--burst", type=int, default=1, help="calls to make before each wait")
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of a turn")
    parser.add_argument("--start-up", action="store_true", help="time new processes, and give their memory")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this SVG or PNG file")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="see sinter-bench --help")
    args = parser.parse_args()
    if not Path(args.sinter_bench).exists():
        parser.error(f"{args.sinter_bench} is missing: cmake --build build --target sinter-bench")
    if not 1 <= args.threads <= len(cores) or args.rounds < 1:
        parser.error(f"--threads must be between 1 and {len(cores)}, and --rounds at least 1")

    os.sched_setaffinity(0, cores[: args.threads])  # Every side inherits this.
    names = ["sinter", *(args.peer or (PEERS if args.device == "cpu" else PEERS[:2]))]
    faults = (start_ups if args.start_up else speeds)(names, args)
    for fault in faults:
        print(f"compare.py: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
