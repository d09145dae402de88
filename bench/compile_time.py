"""Measures the CPU time and the peak memory of compiling the tour at -O2, with Sinter and with libtorch.

Each program that can be linked from the chosen cases is also run. libtorch comes from this Python's `torch`.
"""

import argparse
import importlib.util
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Case:
    source: Path
    flags: tuple[str, ...]
    links: tuple[str, ...] | None = ()  # None if it is no program. An object file is another case's.
    precompiled: tuple[str, ...] = ()


def sinter_cases() -> dict[str, Case]:
    tour = ROOT / "tests/tour.cpp"
    plain = (f"-I{ROOT}/include",)
    compiled = (*plain, "-DSINTER_COMPILED")
    as_library = (*compiled, "-fPIC", "-fno-semantic-interposition")
    return {
        "header-only": Case(tour, plain),
        "runtime": Case(ROOT / "runtime/compiled.cpp", as_library, None),
        "compiled": Case(tour, compiled, ("runtime.o",)),
        "compiled-pch": Case(tour, compiled, ("runtime.o",), ("sinter/io.hpp", "sinter/sinter.hpp")),
    }


def libtorch_cases() -> dict[str, Case]:
    package = importlib.util.find_spec("torch")
    if package is None or package.origin is None:
        print("libtorch is left out: this Python has no torch.", file=sys.stderr)
        return {}
    home = Path(package.origin).parent
    tour = ROOT / "bench/tour_libtorch.cpp"
    flags = (f"-isystem{home}/include", f"-isystem{home}/include/torch/csrc/api/include")
    links = (f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-ltorch_cpu", "-lc10")
    return {
        "libtorch": Case(tour, flags, links),
        "libtorch-pch": Case(tour, flags, links, ("torch/torch.h",)),
    }


def run(command: list[str], folder: Path) -> tuple[float, float]:
    """The CPU seconds that a command and its children took, and the most GB that one of them held."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"Failed: {shlex.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def measure(compiler: str, name: str, case: Case, folder: Path) -> tuple[float, float]:
    command = [compiler, "-std=c++20", "-O2", *case.flags]
    if case.precompiled:
        header = folder / f"{name}.hpp"
        header.write_text("".join(f"#include <{each}>\n" for each in case.precompiled))
        as_cmake_does = ["-fpch-instantiate-templates"] if "clang" in compiler else []
        run([*command, *as_cmake_does, "-xc++-header", str(header), "-o", f"{header}.gch"], folder)
        command += ["-Werror=invalid-pch", "-include", str(header)]
    cost = run([*command, "-c", str(case.source), "-o", f"{name}.o"], folder)
    if case.links is not None and all((folder / part).exists() for part in case.links if part.endswith(".o")):
        run([compiler, f"{name}.o", *case.links, "-o", name], folder)
        run([f"./{name}"], folder)
    return cost


def main() -> None:
    cases = sinter_cases() | libtorch_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compilers", nargs="+", default=["g++-12", "clang++-19"])
    parser.add_argument("--cases", nargs="+", choices=list(cases), default=list(cases))
    arguments = parser.parse_args()

    for compiler in arguments.compilers:
        with tempfile.TemporaryDirectory() as folder:
            for name in (name for name in cases if name in arguments.cases):
                seconds, gigabytes = measure(compiler, name, cases[name], Path(folder))
                print(f"{compiler:12} {name:14} {seconds:6.1f} s {gigabytes:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
