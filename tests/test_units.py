"""Runs each CUnit test of meson's test programs in a process of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support import cache

BUILD = Path(os.environ.get("BRANT_BUILD", Path(__file__).parent.parent / "build")).resolve()
SKIPPED_STATUS = 77


def run(program, *arguments):
    return subprocess.run(
        program["cmd"] + list(arguments), cwd=program["workdir"] or BUILD,
        env=os.environ | program["env"], timeout=program["timeout"], stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")


def list_tests(program):
    with cache.entry(f"tests-of-{program['name']}") as kept:
        if not kept.exists():
            listing = run(program, "--list")
            kept.write_text("" if listing.returncode else listing.stdout)
        return kept.read_text().split()


def unit_tests():
    for program in json.loads((BUILD / "meson-info/intro-tests.json").read_text()):
        names = list_tests(program)
        if not names:
            # Run whole, it fails as one test and shows why.
            yield pytest.param(program, [], id=program["name"])
        for name in names:
            yield pytest.param(program, [name], id=f"{program['name']}.{name}")


@pytest.mark.parametrize("program, names", unit_tests())
def test_unit(program, names):
    result = run(program, *names)
    if result.returncode == SKIPPED_STATUS:
        pytest.skip(result.stdout.strip().rpartition("\n")[2])
    if result.returncode != 0 or not names:
        pytest.fail(f"{' '.join(result.args)} ended with status {result.returncode}\n"
                    f"{result.stdout}", pytrace=False)
