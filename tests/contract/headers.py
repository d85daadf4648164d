"""What the compiler sees in the public headers: functions, macros, enums and layouts."""

import math
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
HEADERS = sorted(ROOT.glob("*/include/brant/*.h"))
# They grow at the end, like those whose size a macro passes.
FILLED_BY_BRANT = {"brant_failure", "brant_journal_setup", "brant_ledger", "brant_recorded"}
VERSION_MACROS = ["BRANT_VERSION_MAJOR", "BRANT_VERSION_MINOR", "BRANT_VERSION_PATCH"]
POINTER_BYTES = 8


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def compile_headers(*flags):
    return output_of("gcc", "-std=c11", *(f"-I{path}" for path in ROOT.glob("*/include")), *flags,
                     "-xc", "-", input="".join(f'#include "{path}"\n' for path in HEADERS))


def macro_definitions():
    """(name, parameters, body) of each."""
    return re.findall(r"^#define ((?i:brant)_\w+)(\(.*?\))? ?(.*)", compile_headers("-dM", "-E"),
                      re.M)


def macro_facts(definitions):
    for name, parameters, body in definitions:
        if name.endswith("_"):
            continue  # Programs have their own copies of private macros and inline functions.
        if parameters:
            yield f"macro {name}", re.sub(r"\w+", "_", parameters)
        elif body and name not in VERSION_MACROS:
            yield f"macro {name}", body.replace(" ", "")


def function_facts(aux_info):
    for linkage, result, name, parameters, names in re.findall(
            r"\*/ (extern|static) (.*?)\b(brant_\w+) (\(.*?\));(?: /\* \((.*?)\))?", aux_info):
        # An inline function comes with the names of its parameters, which are not promised.
        for parameter in filter(None, names.split(", ")):
            parameters = re.sub(rf" ?\b{parameter}(?=[,)])", "", parameters)
        if linkage == "extern" or not name.endswith("_"):
            yield f"function {name}", result + parameters


class Types:
    """The entries of an object's debug information."""

    def __init__(self, dump):
        self.by_offset, self.top, parents = {}, [], {}
        for depth, offset, tag, text in re.findall(
                r"<(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)\n((?:    .*\n)*)", dump):
            entry = dict(re.findall(r"DW_AT_(\w+) *: (?:\(.*?\): )?(.*)", text))
            entry |= {"tag": tag, "children": []}
            self.by_offset[f"<0x{offset}>"] = parents[int(depth)] = entry
            if depth == "1":
                self.top.append(entry)
            elif depth != "0":
                parents[int(depth) - 1]["children"].append(entry)

    def type_of(self, entry):
        return self.by_offset.get(entry.get("type"), {"tag": "void", "name": "void"})

    @staticmethod
    def lengths(array):
        return [int(child.get("upper_bound", "-1"), 0) + 1 for child in array["children"]]

    def spell(self, entry):
        if entry["tag"] == "unspecified_parameters":
            return "..."
        if "name" in entry and entry["tag"] != "formal_parameter":
            return entry["name"]
        inner = self.spell(self.type_of(entry))
        if entry["tag"] == "array_type":
            return inner + "".join(f"[{length or ''}]" for length in self.lengths(entry))
        if entry["tag"] == "subroutine_type":
            return f"{inner}({', '.join(map(self.spell, entry['children']))})"
        return inner + {"pointer_type": "*", "const_type": " const"}.get(entry["tag"], "")

    def size(self, entry):
        if entry["tag"] == "pointer_type":
            return POINTER_BYTES
        if "byte_size" in entry:
            return int(entry["byte_size"], 0)
        count = math.prod(self.lengths(entry)) if entry["tag"] == "array_type" else 1
        return count * self.size(self.type_of(entry))

    def fields(self, struct, base=0):
        for member in struct["children"]:
            offset = base + int(member.get("data_member_location", "0"), 0)
            kind = self.type_of(member)
            if "name" in member:
                yield member["name"], f"{offset} {self.size(kind)} {self.spell(kind)}"
            else:
                yield from self.fields(kind, offset)


def layout_facts(types, growing):
    for entry in types.top:
        name = entry.get("name", "")
        if entry["tag"] == "structure_type" and name.startswith("brant_") and entry["children"]:
            yield name, f"{types.size(entry)}{' grows' if name in growing else ''}"
            for field, place in types.fields(entry):
                yield f"{name}.{field}", place


def type_facts(types):
    for entry in types.top:
        name = entry.get("name", "")
        if entry["tag"] == "typedef" and name.startswith("brant_"):
            yield f"type {name}", types.spell(types.type_of(entry)).removeprefix(name)
        for child in entry["children"]:
            if child["tag"] == "enumerator" and child["name"].startswith("BRANT_"):
                yield f"enum {child['name']}", f"{int(child['const_value'], 0)} {name}".strip()


def facts():
    """Those of headers.txt, and those of layouts.txt."""
    with tempfile.TemporaryDirectory() as folder:
        compile_headers("-g", "-fno-eliminate-unused-debug-types", "-aux-info", f"{folder}/aux",
                        "-c", "-o", f"{folder}/all.o")
        aux_info = Path(folder, "aux").read_text()
        types = Types(output_of("readelf", "--debug-dump=info", f"{folder}/all.o"))
    macros = macro_definitions()
    # A size that is divided by is that of an array's element.
    passed = re.findall(r"(?<!/ )sizeof\((brant_\w+)\)", " ".join(macro[2] for macro in macros))
    declared = [*((f"header {path.name}", "") for path in HEADERS), *function_facts(aux_info),
                *macro_facts(macros), *type_facts(types)]
    return dict(declared), dict(layout_facts(types, FILLED_BY_BRANT | set(passed)))
