"""What a build offers: exported symbols, message ids, config keys, commands, flags and metrics."""

import contextlib
import ctypes
import json
import os
import re
import tempfile
from pathlib import Path

from headers import ROOT, output_of
from support.nodes import Site

BUILD = Path(os.environ.get("BRANT_BUILD", ROOT / "build")).resolve()
FLAG = r"(?<![\w-])--[a-z][a-z-]*"
REASONS_MAX = 256
# Labels whose values are Brant's own words. The ledger's reasons are in messages.txt.
WORDED_LABELS = {"brant_members": "status", "brant_peers": "state",
                 "brant_remoting_dropped_total": "reason"}


class MessageType(ctypes.Structure):
    """The start of a brant_message_type."""
    _fields_ = [("name", ctypes.c_char_p), ("id", ctypes.c_uint32)]


def installed(pattern):
    files = json.loads((BUILD / "meson-info/intro-installed.json").read_text())
    return [Path(path) for path in files
            if path.startswith("/") and re.fullmatch(pattern, Path(path).name)]


def libraries():
    return installed(r"lib.*\.so\..*")


def modules():
    return installed(r"\w+\.so")


def symbols(*arguments):
    return re.findall(r"^\w+ \w (\S+)", output_of("nm", "--defined-only", *arguments), re.M)


def symbol_facts():
    for path in libraries():
        name = path.name.split(".")[0]
        yield f"soname {name}", re.search(r"SONAME +(\S+)", output_of("objdump", "-p", path))[1]
        for symbol in symbols("--dynamic", path):
            yield f"{name} {symbol}", ""
    for path in installed(r"lib.*\.a"):
        for symbol in symbols("--extern-only", path):
            yield f"{path.name} {symbol}", ""
    for path in modules():
        if "brant_module_entry" in symbols("--dynamic", path):
            yield f"{path.name} brant_module_entry", ""


def message_types(path):
    """(id, name) of each type that a shared object declares, private ones included."""
    section = re.search(r"brant_messages +(\w+) +(\w+)", output_of("objdump", "-h", path))
    if not section:
        return set()
    # A handle points to a link_map, which begins with the address where the object was loaded.
    base = ctypes.c_size_t.from_address(ctypes.CDLL(path)._handle).value
    pointer = ctypes.POINTER(MessageType)
    array = pointer * (int(section[1], 16) // ctypes.sizeof(pointer))
    return {(each.contents.id, each.contents.name.decode())
            for each in array.from_address(base + int(section[2], 16))}


def all_message_types():
    return set().union(*map(message_types, libraries() + modules()))


def library_call(name):
    """A function of libbrant that returns a text."""
    function = getattr(ctypes.CDLL(BUILD / "libbrant.so"), name)
    function.restype = ctypes.c_char_p
    return function


def message_facts():
    for number, name in all_message_types():
        yield f"message {number:#06x} {name}", ""
    reason_name = library_call("brant_reason_name")
    for number in range(1, REASONS_MAX):
        if name := reason_name(number):
            yield f"reason {number:02}", name.decode()


def operation_facts():
    brantd, brantctl = BUILD / "brantd", BUILD / "brantctl"
    for key in re.findall(r"^\| `(.*?)`", output_of(brantd, "--list-keys"), re.M):
        yield f"key {key}", ""
    for flag in re.findall(rf"(?:{FLAG}|(?<=\[)-c\b)", output_of(brantd, "--usage")):
        yield f"brantd {flag}", ""
    commands, options = output_of(brantctl, "--help").split("Commands:\n")[1].split("\n\n")[:2]
    for flag in re.findall(FLAG, options):
        yield f"brantctl {flag}", ""
    for command in (line[2:20].strip() for line in commands.splitlines()):
        usage = output_of(brantctl, "help", *command.split()).split("\n")[0]
        for flag in ["", *re.findall(FLAG, usage)]:
            yield f"brantctl {command} {flag}".strip(), ""


def scrape(*arguments):
    with (contextlib.redirect_stdout(None), tempfile.TemporaryDirectory(prefix="brant-") as folder,
          Site(Path(folder)) as site):
        node = site.node().start("--key-file", site.key(), "--module", "counter", "--journal",
                                 "memory:", "--set", "cpus=none", *arguments)
        return node.ctl("metrics").stdout.decode()


def metric_facts():
    """A node has the metrics of sockets or those of a port, so it takes one of each."""
    text = scrape() + scrape("--port", "net_null0,no-rx=1", "--port-address", "10.0.0.1/24",
                             "--set", "memory.dpdk=48MiB")
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.M))
    for name, pairs in re.findall(r"^(\w+)(\{.*\})? ", text, re.M):
        labels = dict(re.findall(r'(\w+)="(.*?)"', pairs))
        yield name, " ".join([types[name], *sorted(labels)])
        if (label := WORDED_LABELS.get(name)) in labels:
            yield f'{name}{{{label}="{labels[label]}"}}', ""
