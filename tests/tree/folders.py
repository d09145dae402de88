"""Checks which of the library's folders include which, and that no header comes to include itself."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LINKED = ("ir", "autodiff", "jit", "runtime")
RUNTIME_FACE = ("runtime/api.hpp", "runtime/api/", "runtime/runtime.hpp")

# What a file may include, by the longest of these that its path begins with.
MAY_INCLUDE = {
    "ir/": ("ir/",),
    "autodiff/": ("ir/", "autodiff/"),
    "jit/": ("ir/", "jit/"),
    "jit/system/": ("ir/", "jit/system/"),
    "runtime/": ("ir/", "autodiff/", "jit/", "runtime/"),
    "runtime/api": ("ir/", "runtime/api"),
    "runtime/compiled.cpp": ("",),  # It builds once whatever need not be inline.
    "include/": ("ir/", "autodiff/", "include/", *RUNTIME_FACE),
}
APART = [("jit/cpu/", "jit/cuda/"), ("runtime/cpu/", "runtime/cuda/")]


def read_includes() -> dict[str, list[str]]:
    """For each file, Sinter's own files that it includes. All paths are from the root of the checkout."""
    graph: dict[str, list[str]] = {}
    for folder in (*LINKED, "include"):
        for path in sorted((ROOT / folder).rglob("*.[ch]pp")):
            found = re.findall(r'^\s*#\s*include (?:<sinter/(.*?)>|"(.*?)")', path.read_text(), re.MULTILINE)
            included = [ROOT / "include/sinter" / own if own else path.parent / near for own, near in found]
            graph[name_of(path)] = [name_of(each) for each in included]
    return graph


def name_of(path: Path) -> str:
    return path.resolve().relative_to(ROOT).as_posix()


def problems_in(graph: dict[str, list[str]]) -> Iterator[str]:
    for file, includes in graph.items():
        folder = max((prefix for prefix in MAY_INCLUDE if file.startswith(prefix)), key=len)
        for included in includes:
            if included not in graph:
                yield f"{file} includes {included}, which does not exist"
            elif not included.startswith(MAY_INCLUDE[folder]):
                yield f"{file} includes {included}, but may include only {', '.join(MAY_INCLUDE[folder])}"
            elif any(file.startswith(a) and included.startswith(b) for p in APART for a, b in (p, p[::-1])):
                yield f"{file} includes {included}, but what two devices share belongs above both"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " includes ".join(reversed(error.args[1]))


def main() -> int:
    faulty = {"ir/a": ["jit/cpu/b"], "jit/cpu/b": ["jit/cuda/c"], "jit/cuda/c": ["ir/a"]}
    assert len(list(problems_in(faulty))) == 3, "this check must find each kind of fault"
    graph = read_includes()
    assert "include/sinter/sinter.hpp" in graph
    problems = list(problems_in(graph))
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
