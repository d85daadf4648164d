"""The journal's cases run, briefly, on every backend."""

import subprocess

import pytest
from leftovers import Sandbox
from support.nodes import BUILD

CASES = ["journal/write", "journal/replay_long", "journal/replay_short", "journal/baseline"]


@pytest.mark.parametrize("backend, cases", [("memory", CASES[:3]), ("leveldb", CASES),
                                            ("postgresql", CASES)])
def test_every_case_reports_a_rate(backend, cases):
    # Not in a sandbox, whose folder the database server's user cannot enter.
    result = subprocess.run([BUILD / "bench/brant-journal-bench", "--backend", backend,
                             "--benchmark_min_time=0.01", "--actors=100"],
                            capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    assert [line.split()[1] for line in result.stdout.splitlines()] == cases
    assert ("times the baseline" in result.stdout) == (backend != "memory")


def test_a_journal_that_cannot_open_fails_the_program(tmp_path):
    result = Sandbox(tmp_path).run(BUILD / "brant-bench", "--journal=nonsense:")
    assert result.returncode == 1
    assert "no journal of the kind 'nonsense'" in result.stdout
