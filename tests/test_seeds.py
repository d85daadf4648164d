"""tests/seeds.py, on a real test and on a program that fails in each way."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import seeds
from support.nodes import BUILD

MEMBERSHIP = [BUILD / "tests/test_membership_storms",
              "no_fault_leaves_two_clusters_and_every_healed_one_converges"]
needs_membership = pytest.mark.skipif(not MEMBERSHIP[0].exists(),
                                      reason="one-thread tests are not built for ThreadSanitizer")
TROUBLED = """#!/bin/bash
[[ $1 == --list ]] && exec echo troubled
for seed in $(seq "${BRANT_SEEDS%-*}" "${BRANT_SEEDS#*-}"); do
    case $seed in
    3) echo "replay: BRANT_SEEDS=3 x"; exit 1;;
    5) echo "replay: BRANT_SEEDS=5 x"; kill -ABRT $$;;
    8) kill -KILL $$;;
    esac
done
"""


def sweep(build, log, *arguments):
    return subprocess.run([sys.executable, seeds.__file__, "--log", log, *arguments], text=True,
                          env=os.environ | {"BRANT_BUILD": str(build)}, stdout=subprocess.PIPE)


def runs(log):
    return [(run["first"], run["last"], run.get("failed"))
            for run in map(json.loads, log.read_text().splitlines())]


@needs_membership
def test_a_sweep_resumes(tmp_path):
    log = tmp_path / "log"
    assert sweep(BUILD, log, "3-4", "--only", "membership").returncode == 0
    assert sweep(BUILD, log, "1-6", "--only", "membership", "--report").returncode == 1
    assert sweep(BUILD, log, "1-6", "--only", "membership").returncode == 0
    assert runs(log) == [(3, 4, None), (1, 2, None), (5, 6, None)]


def test_a_sweep_goes_on_past_failures_and_crashes(tmp_path):
    program, log = tmp_path / "tests/test_chaos", tmp_path / "log"
    program.parent.mkdir()
    program.write_text(TROUBLED)
    program.chmod(0o755)
    result = sweep(tmp_path, log, "1-9", "--only", "chaos")
    assert result.returncode == 1
    assert runs(log) == [(1, 3, "3"), (4, 5, "5"), (6, 9, "6-9")]
    assert result.stdout.endswith(f"BRANT_SEEDS=6-9 {program} troubled\n")


@needs_membership
def test_a_test_that_runs_out_of_time_names_its_seed():
    status, output = seeds.run(MEMBERSHIP, 1, 10**9, timeout=2)
    assert status and "replay: BRANT_SEEDS=" in output


@pytest.mark.parametrize("text", ["", "0", "5-4", "1-", "-1", "1--1", "x"])
@needs_membership
def test_a_bad_range_is_refused(text):
    result = subprocess.run(MEMBERSHIP, env=os.environ | {"BRANT_SEEDS": text}, text=True,
                            stdout=subprocess.PIPE)
    assert result.returncode == 1 and "BRANT_SEEDS is one seed" in result.stdout


def test_every_seeded_program_is_listed():
    programs = json.loads((BUILD / "meson-info/intro-tests.json").read_text())
    seeded = {program.name for program in (Path(each["cmd"][0]) for each in programs)
              if program.exists() and b"BRANT_SEEDS is one seed" in program.read_bytes()}
    assert seeded <= {Path(program).name for program in seeds.SEEDED}
