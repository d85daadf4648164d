"""Checks the public headers, and the layering of includes and calls. Give it the build folder."""

import json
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
PUBLIC_FOLDERS = [Path(layer, "include") for layer in LAYERS]
# These are written as a user's code is. Each has the public headers, and the folders listed.
OUTSIDERS: dict[str, list[str]] = {
    "actors/types/protobuf": [],
    "docs/examples": [],
    "mgmt/modules": ["remoting/edge/push"],  # The module runs the library's unexported tiers.
    "remoting/edge": [],
}


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files() -> list[Path]:
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [path for path in map(Path, names.split("\0")) if path.is_file()]


def is_public(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in PUBLIC_FOLDERS)


def outsider_of(path: Path) -> str | None:
    return next((folder for folder in OUTSIDERS if path.is_relative_to(folder)), None)


def use_fault(user: Path, used: Path, is_public_use: bool) -> str | None:
    """Why `user` may not include or call what is in `used`."""
    if outsider := outsider_of(user):
        is_own = any(used.is_relative_to(folder) for folder in [outsider, *OUTSIDERS[outsider]])
        return None if is_own or is_public_use else "is not public"
    if used.parts[0] not in LAYERS[:LAYERS.index(user.parts[0]) + 1]:
        return "is above its layer"
    if outsider_of(used):
        return "is outside libbrant"
    return "is not public" if is_public(user) and not is_public_use else None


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
    for header in included_by(source):
        if fault := use_fault(source, header, is_public(header)):
            yield f"{source}: includes {header}, which {fault}"


def symbols_of(build: Path, sources: list[Path]) -> Iterator[tuple[Path, str, bool]]:
    """Each global symbol of each compiled source, and whether that source defines it."""
    commands = json.loads((build / "compile_commands.json").read_text())
    source_of = {each["output"]: Path(os.path.relpath(build / each["file"])) for each in commands}
    objects = [name for name, source in source_of.items()
               if source in sources and not name.startswith(("bench/", "tests/"))]
    listing = output_of("env", "-C", str(build), "nm", "-APg", *objects)
    for name, symbol, kind in re.findall(r"^(\S+): (\S+) (\w)", listing, re.MULTILINE):
        yield source_of[name], symbol, kind not in "Uvw"


def call_faults(build: Path, sources: list[Path]) -> Iterator[str]:
    """A prototype in a lower header, or one written in place, hides a call from the includes."""
    symbols = sorted(set(symbols_of(build, sources)))
    homes: dict[str, list[Path]] = {}
    for source, symbol, is_defined in symbols:
        if is_defined:
            homes.setdefault(symbol, []).append(source)
    for source, symbol, is_defined in symbols:
        # Separate programs may each define a name, so one lawful home is enough.
        found = [use_fault(source, home, symbol.startswith("brant_"))
                 for home in homes.get(symbol, []) if not is_defined]
        if found and all(found):
            yield f"{source}: uses {symbol} of {homes[symbol][0]}, which {found[0]}"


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


def faults(build: Path) -> Iterator[str]:
    files = project_files()
    sources = [path for path in files
               if (path.parts[0] in LAYERS or outsider_of(path)) and path.suffix in (".c", ".h")]
    public_headers = [path for path in sources if is_public(path)]

    yield from folder_faults(files)
    for source in sources:
        yield from include_faults(source)
    for header in public_headers:
        yield from public_header_faults(header)
    yield from call_faults(build, sources)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
