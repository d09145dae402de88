#!/usr/bin/env python3
"""Time sinter-bench beside its peers, interleaved, and print a Markdown table of ratios.

    compare.py mlp
    compare.py --device cuda --scale 16 --burst 10 bias_gelu adam

The peers run in this interpreter, which needs NumPy and PyTorch (and JAX, for that peer).
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = ("torch-eager", "torch-compile", "jax")


def run(command: list[str], threads: int) -> list[dict[str, str | float]]:
    """Runs a benchmark on the first `threads` cores. One that fails keeps what it had printed."""
    cores = sorted(os.sched_getaffinity(0))[:threads]
    finished = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    if finished.returncode != 0:
        print(f"compare.py: failed: {' '.join(command)}", file=sys.stderr)
    return [json.loads(line) for line in finished.stdout.splitlines() if line.startswith("{")]


def main() -> int:
    parser = argparse.ArgumentParser(description="Time sinter-bench beside its peers.")
    parser.add_argument("--sinter-bench", default=str(HERE.parent / "build/bin/sinter-bench"))
    parser.add_argument("--peer", action="append", choices=PEERS, help="default: both of PyTorch's")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=min(2, len(os.sched_getaffinity(0))))
    parser.add_argument("--rounds", type=int, default=3, help="the median round is reported")
    parser.add_argument("--scale", type=int, default=1, help="multiply each batch by this")
    parser.add_argument("--burst", type=int, default=1, help="calls to make before each wait")
    parser.add_argument("--seconds", type=float, default=1.0, help="per workload and round")
    parser.add_argument("workloads", nargs="+", metavar="WORKLOAD")
    args = parser.parse_args()
    if not Path(args.sinter_bench).exists():
        parser.error(f"{args.sinter_bench} is missing: cmake --build build --target sinter-bench")

    peers = args.peer or list(PEERS[:2])
    flags = [f"--{name}={getattr(args, name)}" for name in ("device", "scale", "burst", "seconds")]
    script = [sys.executable, str(HERE / "peers.py"), f"--threads={args.threads}"]
    commands = [[args.sinter_bench], *([*script, f"--peer={peer}"] for peer in peers)]
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    least_bytes: dict[str, float] = {}
    for _ in range(args.rounds):
        for command in commands:
            for line in run([*command, *flags, *args.workloads], args.threads):
                print(json.dumps(line), file=sys.stderr, flush=True)  # In case the run is cut short.
                times[str(line["workload"]), str(line["peer"])].append(float(line["median_us"]))
                if "least_bytes" in line:
                    least_bytes[str(line["workload"])] = float(line["least_bytes"])

    columns = ["workload", "Sinter, µs", "GB/s", *(f"{peer} / Sinter" for peer in peers)]
    print(f"| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")
    complete = True
    for workload in args.workloads:
        rounds = [times[workload, peer] for peer in ("sinter", *peers)]
        complete = complete and all(len(each) == args.rounds for each in rounds)
        own, *others = (statistics.median(each) if each else float("nan") for each in rounds)
        rate = f"{least_bytes[workload] / own / 1e3:,.0f}" if workload in least_bytes else ""
        ratios = " | ".join(f"{other / own:.2f}" for other in others)
        print(f"| {workload} | {own:,.1f} | {rate} | {ratios} |")
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
