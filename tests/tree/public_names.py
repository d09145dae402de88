"""Compares the names that the headers offer with public_names.txt, so that none comes or goes by accident.

The list has a line for each name, with its members or an optimizer's options. --write rewrites it. Each
function must also have a comment. Run this from the root of the checkout, or through `tools/lint api`.
"""

import argparse
import difflib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, Diagnostic, TranslationUnit
from clang.cindex import CursorKind as Kind

LIST = Path(__file__).with_suffix(".txt")
SOURCE = "".join(f"#include <sinter/{name}.hpp>\n" for name in ("sinter", "io", "distributed"))
MPI_FOLDERS = subprocess.check_output(["mpicxx", "--showme:incdirs"], text=True).split()
FLAGS = ["-std=c++20", "-DSINTER_COMPILED", "-Iinclude", *(f"-I{folder}" for folder in MPI_FOLDERS)]
INTERNAL_NAMESPACES = {"detail", "ir", "autodiff", "jit", "runtime"}
INTERNAL_MACROS = {"SINTER_DEFINITION"}
OPAQUE_CLASSES = {"Symbol"}

CLASSES = {Kind.CLASS_DECL, Kind.STRUCT_DECL, Kind.CLASS_TEMPLATE, Kind.ENUM_DECL}
ALIASES = {Kind.TYPE_ALIAS_DECL, Kind.TYPE_ALIAS_TEMPLATE_DECL}
FUNCTIONS = {Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE, Kind.CXX_METHOD, Kind.CONVERSION_FUNCTION}
VALUES = {Kind.VAR_DECL, Kind.FIELD_DECL, Kind.ENUM_CONSTANT_DECL, Kind.CONCEPT_DECL}


def is_named(cursor: Cursor) -> bool:
    """Constructors, assignments, deduction guides and the hooks that begin with `sinter_` are not listed."""
    if cursor.kind not in CLASSES | ALIASES | FUNCTIONS | VALUES:
        return False
    name, owner = cursor.spelling, cursor.semantic_parent.spelling
    return name not in ("operator=", owner) and not name.startswith(("<", "sinter_", f"{owner}<"))


def classes_named_by(cursor: Cursor) -> Iterator[Cursor]:
    """The classes that an alias or a base mentions, from left to right."""
    for part in cursor.walk_preorder():
        if part.kind not in (Kind.TYPE_REF, Kind.TEMPLATE_REF):
            continue
        named = part.referenced.get_definition() or part.referenced
        if named.kind in ALIASES:
            yield from classes_named_by(named)
        elif named.kind in CLASSES and "include/sinter/" in named.location.file.name:
            yield named


def members_of(cursor: Cursor) -> set[str]:
    if cursor.kind in ALIASES:
        named = list(classes_named_by(cursor))
        if named and named[0].spelling == "Using":  # An optimizer's options are the fields of its rule.
            return {field.spelling for field in named[1].get_children() if field.kind == Kind.FIELD_DECL}
        return members_of(named[0]) if named else set()
    if cursor.kind not in CLASSES or cursor.spelling in OPAQUE_CLASSES:
        return set()
    members: set[str] = set()
    for child in cursor.get_children():
        if child.access_specifier in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED):
            continue
        if child.kind == Kind.CXX_BASE_SPECIFIER:
            members |= next(map(members_of, classes_named_by(child)), set())
        elif is_named(child):
            members.add(child.spelling.replace(" ", "_"))
            if child.kind in CLASSES:
                members |= {f"{child.spelling}::{name}" for name in members_of(child.get_definition())}
    return members


def declarations_in(namespace: Cursor, prefix: str = "") -> Iterator[tuple[str, Cursor]]:
    for child in namespace.get_children():
        if child.kind == Kind.NAMESPACE and child.spelling not in INTERNAL_NAMESPACES:
            yield from declarations_in(child, f"{prefix}{child.spelling}::")
        elif is_named(child) and child.semantic_parent.kind == Kind.NAMESPACE:
            yield prefix + child.spelling, child


def macros() -> list[str]:
    command = ["clang++-19", *FLAGS, "-E", "-dM", "-xc++", "-"]
    definitions = subprocess.run(command, input=SOURCE, capture_output=True, text=True, check=True).stdout
    names = (line.split()[1].partition("(")[0] for line in definitions.splitlines())
    return sorted(name for name in names if name.startswith("SINTER_") and name not in INTERNAL_MACROS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    write = parser.parse_args().write

    unit = TranslationUnit.from_source(
        "all.cpp", FLAGS, [("all.cpp", SOURCE)], TranslationUnit.PARSE_SKIP_FUNCTION_BODIES
    )
    problems = [str(each) for each in unit.diagnostics if each.severity >= Diagnostic.Error]
    members: dict[str, set[str]] = {}
    comments: dict[str, bool] = {}
    for namespace in unit.cursor.get_children():
        for name, cursor in declarations_in(namespace) if namespace.spelling == "sinter" else ():
            members.setdefault(name, set()).update(members_of(cursor))
            if cursor.kind in FUNCTIONS and not name.startswith("operator"):
                comments[name] = comments.get(name, False) or bool(cursor.raw_comment)
    problems += [f"sinter::{name} has no /// comment" for name, has_one in comments.items() if not has_one]

    order = sorted(members, key=lambda name: (name.rpartition("::")[0], name))
    found = [*macros(), *(" ".join([name, *sorted(members[name])]) for name in order)]
    if write:
        LIST.write_text("".join(f"{line}\n" for line in found))
    if changes := list(difflib.unified_diff(LIST.read_text().splitlines(), found, n=0, lineterm="")):
        problems += [line for line in changes[2:] if not line.startswith("@@")]
        problems.append("The public names have changed. If that is meant, run:")
        problems.append(f"  {sys.executable} {sys.argv[0]} --write")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
