"""Checks the layering, the public headers and the exports of the library named as the argument."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["dataplane", "actors", "remoting", "mgmt"]  # From the bottom up.
FOLDERS = LAYERS + ["bench", "docs", "tests"]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
HIDDEN_LIBRARY_HEADER = re.compile(r"\S*/(?:dpdk/|rte_|urcu)\S*")
# In readelf's table: a symbol that others can bind to, and that has a section of this library.
EXPORT = re.compile(r"(?:GLOBAL|WEAK|UNIQUE) +(?:DEFAULT|PROTECTED) +\d+ (\S+)")
PUBLIC_FOLDERS = [Path(layer, "include") for layer in LAYERS]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files() -> list[Path]:
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [path for path in map(Path, names.split("\0")) if path.is_file()]


def is_public(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in PUBLIC_FOLDERS)


def included_by(source: Path) -> Iterator[Path]:
    """The project's own files among the includes of `source`."""
    for name in INCLUDE.findall(source.read_text()):
        for folder in [source.parent, Path(), *PUBLIC_FOLDERS]:
            if (folder / name).is_file():
                yield Path(os.path.normpath(folder / name))
                break


def folder_faults(files: list[Path]) -> Iterator[str]:
    for folder in sorted({path.parts[0] for path in files if len(path.parts) > 1}):
        if folder not in FOLDERS and not folder.startswith("."):
            yield f"{folder}/: the top level holds only {', '.join(FOLDERS)}"


def include_faults(source: Path) -> Iterator[str]:
    allowed = LAYERS[:LAYERS.index(source.parts[0]) + 1]
    for header in included_by(source):
        if header.parts[0] not in allowed:
            yield f"{source}: includes {header}, which is above its layer"
        elif is_public(source) and not is_public(header):
            yield f"{source}: is public, but includes {header}, which is not"


def public_header_faults(header: Path) -> Iterator[str]:
    # It is included twice, to try its guard. -H lists every header that the compiler opens.
    compiled = subprocess.run(
        ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-H", "-xc", "-",
         *(f"-I{folder}" for folder in PUBLIC_FOLDERS)],
        input=f'#include "{header}"\n' * 2, stderr=subprocess.PIPE, text=True)
    hidden = HIDDEN_LIBRARY_HEADER.search(compiled.stderr)
    if hidden:
        yield f"{header}: is public, but brings in {hidden[0]}"
    if compiled.returncode != 0:
        errors = [line for line in compiled.stderr.splitlines() if "error" in line]
        yield "\n".join([f"{header}: does not compile alone", *errors])


def export_faults(library: str, public_headers: list[Path]) -> Iterator[str]:
    text = "".join(header.read_text() for header in public_headers)
    declared = set(re.findall(r"\bbrant_\w+", text))
    for symbol in EXPORT.findall(output_of("readelf", "--wide", "--dyn-syms", library)):
        if symbol not in declared:
            yield f"{library}: exports {symbol}, which is not a brant_* name of a public header"


def faults(library: str) -> Iterator[str]:
    files = project_files()
    sources = [path for path in files if path.parts[0] in LAYERS and path.suffix in (".c", ".h")]
    public_headers = [path for path in sources if is_public(path)]

    yield from folder_faults(files)
    for source in sources:
        yield from include_faults(source)
    for header in public_headers:
        yield from public_header_faults(header)
    yield from export_faults(library, public_headers)


if __name__ == "__main__":
    sys.exit("\n".join(faults(sys.argv[1])) or None)
