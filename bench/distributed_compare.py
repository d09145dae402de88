#!/usr/bin/env python3
"""Time the cnn on one rank and on several, beside PyTorch's DistributedDataParallel, as a Markdown table.

    distributed_compare.py
    distributed_compare.py --ranks 4 --batch 256 --rounds 5

Each rank has one CPU thread, and all are on this host. The batch is that of all ranks together. The
contestants take turns, and each keeps its best round. PyTorch is left out if this interpreter lacks it.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES, SIDE, CLASSES = 8192, 28, 10


def write_data(folder: Path) -> None:
    """Noise in the form of Fashion-MNIST. Speed does not depend on what the images show."""
    generator = random.Random(0)
    for split, count in (("train", EXAMPLES), ("t10k", 16)):
        images = struct.pack(">4I", 0x803, count, SIDE, SIDE) + generator.randbytes(count * SIDE * SIDE)
        labels = struct.pack(">2I", 0x801, count) + bytes(i % CLASSES for i in range(count))
        (folder / f"{split}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(labels)


def time_sinter(binaries: Path, data: Path, ranks: int, batch: int, steps: int) -> float:
    sample = [str(binaries / "data_parallel"), "--model=cnn", "--device=cpu", "--json", f"--data={data}"]
    mpirun = ["mpirun", "-np", str(ranks), "--bind-to", "none", "--mca", "btl", "self,vader"]
    command = [*mpirun, *sample, f"--batch={batch}", f"--steps={steps}"]
    environment = {**os.environ, "SINTER_THREADS": "1"}
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(json.loads(output.splitlines()[-1])["per_second"])


def time_torch(data: Path, ranks: int, batch: int, steps: int) -> float:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, __file__, f"--ranks={ranks}", f"--batch={batch}", f"--steps={steps}"]
    (data / "rendezvous").unlink(missing_ok=True)
    workers = [
        subprocess.Popen(
            [*command, "--torch-rank", str(rank), str(data)],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(ranks)
    ]
    outputs = [worker.communicate()[0] for worker in workers]
    if any(worker.returncode != 0 for worker in workers):
        raise RuntimeError("a rank of PyTorch has failed; its error is above")
    return float(outputs[0].splitlines()[-1])


def run_torch_rank(data: Path, rank: int, ranks: int, batch: int, steps: int) -> float:
    """Examples a second. As in the sample, batch-norm statistics stay with their rank during training."""
    import torch
    from torch import nn

    def read(name: str, header: int) -> torch.Tensor:
        return torch.frombuffer(bytearray((data / name).read_bytes()[header:]), dtype=torch.uint8)

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), nn.MaxPool2d(2)]

    images = read("train-images-idx3-ubyte", 16).view(-1, 1, SIDE, SIDE)
    labels = read("train-labels-idx1-ubyte", 8).long()
    model = nn.Sequential(*block(1, 32), *block(32, 64), nn.Flatten(), nn.Linear(3136, CLASSES))
    model = model.to(memory_format=torch.channels_last)
    if ranks > 1:
        rendezvous = (data / "rendezvous").as_uri()
        torch.distributed.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=ranks)
        model = nn.parallel.DistributedDataParallel(
            model, broadcast_buffers=False, gradient_as_bucket_view=True, static_graph=True
        )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)

    def train(count: int) -> None:
        for _ in range(count):
            own = torch.randint(EXAMPLES, (batch,)).tensor_split(ranks)[rank]
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[own] / 255), labels[own]).backward()
            optimizer.step()

    train(5)
    start = time.perf_counter()
    train(steps)
    seconds = time.perf_counter() - start
    if ranks > 1:
        torch.distributed.destroy_process_group()
    return batch * steps / seconds


def compare(binaries: Path, ranks: int, batch: int, steps: int, rounds: int) -> None:
    has_torch = importlib.util.find_spec("torch") is not None
    best: dict[str, dict[int, float]] = {}

    def note(name: str, count: int, speed: float) -> None:
        speeds = best.setdefault(name, {})
        speeds[count] = max(speeds.get(count, 0), speed)

    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        write_data(data)
        for _ in range(rounds):
            for count in (1, ranks):
                note("Sinter", count, time_sinter(binaries, data, count, batch, steps))
                if has_torch:
                    note("PyTorch, gloo", count, time_torch(data, count, batch, steps))

    print(f"| examples/s, batch {batch} | 1 rank | {ranks} ranks | speed-up |\n|---|---|---|---|")
    for name, speeds in best.items():
        print(f"| {name} | {speeds[1]:,.0f} | {speeds[ranks]:,.0f} | {speeds[ranks] / speeds[1]:.2f}x |")
    if not has_torch:
        print("\nPyTorch is not installed, and was left out.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binaries", type=Path, default=ROOT / "build/bin", help="where data_parallel is")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--steps", type=int, default=300, help="in each turn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-rank", nargs=2, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.torch_rank:
        rank, data = flags.torch_rank
        print(run_torch_rank(Path(data), int(rank), flags.ranks, flags.batch, flags.steps))
    else:
        compare(flags.binaries, flags.ranks, flags.batch, flags.steps, flags.rounds)


if __name__ == "__main__":
    main()
