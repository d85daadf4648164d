"""Holds what `brantctl --json` has printed, in any test, against promised/json.txt."""

import functools
import json
import os
import re
from pathlib import Path

LINES = (Path(__file__).resolve().parent / "promised/json.txt").read_text().splitlines()
PROMISES = dict(line.split(" = ") for line in LINES if line and not line.startswith("#"))
COMMANDS = {key.removeprefix("brantctl "): kind for key, kind in PROMISES.items() if " " in key}
OBJECTS = {}
for key, kind in PROMISES.items():
    if " " not in key:
        OBJECTS.setdefault(key.split(".")[0], {})[key.split(".")[1]] = kind
SCALARS = {"string": [str], "integer": [int], "number": [int, float], "boolean": [bool],
           "null": [type(None)], "absent": []}


@functools.cache
def choices(kind):
    return re.findall(r"\[.*?\]|\{.*?\}|\w+", kind)


def object_faults(value, name):
    fields = OBJECTS[name]
    for field, kind in fields.items():
        if field in value:
            yield from faults(value[field], kind, f"{name}.{field}")
        elif "absent" not in choices(kind):
            yield f"{name}.{field} is gone"
    for field in value.keys() - fields.keys():
        yield f"{name}.{field} is not in the list"


def faults(value, kind, place):
    """How `value` differs from the choice of `kind` that it comes nearest to."""
    tries = []
    for choice in choices(kind):
        if choice == "any" or type(value) in SCALARS.get(choice, []):
            return []
        if choice in OBJECTS and type(value) is dict:
            tries.append(list(object_faults(value, choice)))
        elif (choice[0], type(value)) in [("[", list), ("{", dict)]:
            members = value.values() if choice[0] == "{" else value
            tries.append([fault for each in members for fault in faults(each, choice[1:-1], place)])
    return min(tries, key=len) if tries else [f"{place} was {kind}, and holds {value!r:.40}"]


def check(command, output):
    """Return the bytes `output`, if each line is as promised. Only the plain build looks."""
    kind = COMMANDS[command]
    if kind != "text" and not os.environ.get("BRANT_SANITIZER"):
        found = set()
        for value in map(json.loads, output.splitlines()):
            is_failure = type(value) is dict and "error" in value
            found.update(faults(value, "failure" if is_failure else kind, command))
        assert not found, "\n  ".join([
            f"`brantctl --json {command}` differs from tests/contract/promised/json.txt. Add a new "
            "field there, and put back one that was promised:", *sorted(found)])
    return output


def check_run(words, output):
    """The same for a program that has ended, if it was brantctl with --json."""
    if not output or Path(words[0]).name != "brantctl" or "--json" not in words:
        return
    if {"--help", "-h", "--usage", "--version", "-V"}.isdisjoint(words):
        phrases = (" ".join(words[at:at + size]) for at in range(len(words)) for size in (1, 2))
        command = next(phrase for phrase in phrases if phrase in COMMANDS)
        if command != "journal export" or "-" not in words:
            check(command, output)
