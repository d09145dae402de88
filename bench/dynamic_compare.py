#!/usr/bin/env python3
"""Time the text samples beside their peers on the CPU, interleaved, and print a Markdown table.

    dynamic_compare.py --data DIR
    dynamic_compare.py --data DIR --seconds 10 --rounds 3 tree_lstm

DIR holds ptb/, wikiner/ and sst/. The peers run in this interpreter; one that it lacks is left out, and the
output says so. Speeds are words a second, trees for tree_lstm, and runs for the chain of sigmoids.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dynamic_peers import CHAIN, FOLDERS, WORKLOADS

HERE = Path(__file__).resolve().parent
Contestant = Callable[[str, int, float], float]  # From a workload, a batch size and seconds, to a speed.


def output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def sinter(binaries: Path, data: Path, threads: int, workload: str, batch: int, seconds: float) -> float:
    os.environ.update(SINTER_DEVICE="cpu", SINTER_THREADS=str(threads))
    if workload == CHAIN:
        line = output_of([str(binaries / "sinter-bench"), f"--seconds={seconds}", CHAIN])
        return 1e6 / float(json.loads(line)["median_us"])
    command = [str(binaries / workload), f"--data={data}", f"--batch={batch}", "--epochs=1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as sample:
        if sample.stdout and sample.stdout.readline():  # It has read its data.
            time.sleep(seconds)
            sample.send_signal(signal.SIGTERM)  # It ends its step, and prints its speed.
        output, errors = sample.communicate()
    if sample.returncode != 128 + signal.SIGTERM:
        raise subprocess.CalledProcessError(sample.returncode, command, output, errors)
    return float(re.findall(r"(\d+) \w+/s", output)[-1])


def peer(
    name: str, data: Path, threads: int, ran: set[str], workload: str, batch: int, seconds: float
) -> float:
    flags = [f"--peer={name}", f"--data={data}", f"--threads={threads}", f"--batch={batch}"]
    command = [sys.executable, str(HERE / "dynamic_peers.py"), *flags, f"--seconds={seconds}", workload]
    line = json.loads(output_of(command).splitlines()[-1])
    ran.add(line["ran"])
    return float(line["per_second"])


def race(
    contestants: dict[str, Contestant], workload: str, batch: int, seconds: float, rounds: int
) -> dict[str, float]:
    """Each one's median speed. The first has a round more, to fill its cache of kernels."""
    next(iter(contestants.values()))(workload, batch, seconds)
    speeds: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for name, contestant in contestants.items():
            speeds[name].append(contestant(workload, batch, seconds))
    return {name: statistics.median(each) for name, each in speeds.items()}


def print_table(own: dict[str, Contestant], peers: dict[str, Contestant], args: argparse.Namespace) -> None:
    columns = ["workload", "batch", *own, *peers, "Sinter / DyNet's best", "Sinter / PyTorch"]
    print(f"| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")
    for workload in args.workloads or WORKLOADS["dynet"]:
        able = {name: each for name, each in peers.items() if workload in WORKLOADS[name]}
        for batch in {"rnnlm": (64,), CHAIN: (1,)}.get(workload, (1, 64)):
            speeds = race(own | able, workload, batch, args.seconds, args.rounds)
            cells = [f"{speeds[name]:,.0f}" if name in speeds else "" for name in own | peers]
            for library in ("dynet", "torch"):
                theirs = [speeds[name] for name in able if name.startswith(library)]
                cells.append(f"{speeds['Sinter'] / max(theirs):.2f}" if theirs else "")
            print(f"| {workload} | {batch} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--bin", type=Path, default=HERE.parent / "build/bin", help="where the samples are")
    parser.add_argument("--threads", type=int, default=min(2, len(os.sched_getaffinity(0))))
    parser.add_argument("--rounds", type=int, default=1, help="the median round is reported")
    parser.add_argument("--seconds", type=float, default=3.0, help="for each figure and round")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS["dynet"]))
    args = parser.parse_args()
    if args.rounds < 1 or args.threads < 1 or args.seconds <= 0:
        parser.error("--rounds, --threads and --seconds must be more than 0")
    for workload in args.workloads or WORKLOADS["dynet"]:
        if workload not in WORKLOADS["dynet"]:
            parser.error(f"there is no workload {workload}. Choose from {', '.join(WORKLOADS['dynet'])}")
        if not (program := args.bin / (workload if workload in FOLDERS else "sinter-bench")).exists():
            parser.error(f"{program} is missing: cmake --build build --target {program.name}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    ran: set[str] = set()
    own: dict[str, Contestant] = {"Sinter": partial(sinter, args.bin, args.data, args.threads)}
    if args.threads > 1:
        own["Sinter, 1 thread"] = partial(sinter, args.bin, args.data, 1)
    installed = [name for name in WORKLOADS if importlib.util.find_spec(name.split("-")[0])]
    try:
        print_table(
            own, {name: partial(peer, name, args.data, args.threads, ran) for name in installed}, args
        )
    except subprocess.CalledProcessError as error:
        sys.exit(f"dynamic_compare.py: failed: {' '.join(error.cmd)}\n{error.stderr}")
    print(f"\nPeers that ran: {'; '.join(sorted(ran)) or 'none'}.")
    if absent := [name for name in WORKLOADS if name not in installed]:
        print(f"Not installed: {', '.join(absent)}. `pip install dynet38 torch` gets them.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
