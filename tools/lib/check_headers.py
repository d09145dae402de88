"""Checks that each header compiles alone, with no warning.

Parsing what they have in common again for each one would take many minutes. So a few headers are precompiled,
and each of the others starts from one of those that it includes anyway, which hides no missing include.
"""

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FLAGS = ["-std=c++20", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-DSINTER_COMPILED"]
FOLDERS = [Path("include"), Path("samples")]
BASES = 14


@functools.cache
def included_by(header: Path) -> frozenset[Path]:
    """What `header` includes, directly or not, whatever macros are defined. System headers are not opened."""
    text = re.sub(r"^#if.*?^#endif", "", header.read_text(), flags=re.MULTILINE | re.DOTALL)
    found: set[Path] = set()
    for name in re.findall(r'^#include [<"](.*)[>"]', text, flags=re.MULTILINE):
        path = next((at / name for at in (header.parent, *FOLDERS) if (at / name).is_file()), None)
        found |= {path.resolve(), *included_by(path.resolve())} if path else {Path(name)}
    return frozenset(found)


def choose_bases(headers: list[Path]) -> dict[Path, Path]:
    """For each header that has one, the header to start from. Each pick spares the most files."""
    bases: dict[Path, Path] = {}

    def gain(header: Path, base: Path) -> int:
        spared = len(included_by(bases[header])) if header in bases else 0
        return max(len(included_by(base)) - spared, 0) if base in included_by(header) else 0

    for _ in range(BASES):
        best = max(headers, key=lambda base: sum(gain(header, base) for header in headers))
        bases.update({header: best for header in headers if gain(header, best) > 0})
    return bases


def compiles(clang: str, header: Path, scratch: Path, options: list[str]) -> bool:
    source = scratch.with_suffix(".hpp")
    source.write_text(f'#include "{header}"\n')
    command = [clang, *FLAGS, *(f"-I{folder}" for folder in FOLDERS), *options, str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{header} does not compile alone:\n{result.stderr}", file=sys.stderr)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang", default="clang++")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("headers", nargs="+", type=Path)
    arguments = parser.parse_args()
    headers: list[Path] = sorted(path.resolve() for path in arguments.headers)
    bases = choose_bases(headers)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        output = {header: Path(folder) / f"{i}.pch" for i, header in enumerate(headers)}

        def precompile(header: Path) -> bool:
            options = ["-fpch-instantiate-templates", "-o", str(output[header]), "-xc++-header"]
            return compiles(arguments.clang, header, output[header], options)

        def check(header: Path) -> bool:
            start = ["-include-pch", str(output[bases[header]])] if header in bases else []
            return compiles(arguments.clang, header, output[header], [*start, "-fsyntax-only", "-xc++"])

        for job, group in ((precompile, {*bases.values()}), (check, {*headers} - {*bases.values()})):
            if False in list(pool.map(job, sorted(group))):
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
