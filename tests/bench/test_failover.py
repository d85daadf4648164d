"""`./run cluster`, as a user meets it. Every run is also checked for what it leaves behind."""

import os
import re
import signal
import tempfile
from pathlib import Path

import pytest
from leftovers import Sandbox
from support.databases import needs_postgresql
from support.nodes import BUILD

PROGRAM = BUILD / "bench/failover/brant-failover"
EXIT_SLOW = 3

pytestmark = needs_postgresql


@pytest.fixture
def sandbox():
    # The database server's user cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory(prefix="brant-") as folder:
        os.chmod(folder, 0o755)
        yield Sandbox(Path(folder))


def figure(output, pattern):
    return float(re.search(pattern, output)[1].replace(",", ""))


@pytest.mark.lasts(15)
def test_it_shows_the_failover_time_and_totals_that_agree(sandbox):
    result = sandbox.run(PROGRAM)
    assert result.stderr == "" and "\033" not in result.stdout
    assert figure(result.stdout, r"Failover +([\d.]+) s until its [1-9]") > 1
    # A busy machine may miss the target.
    assert result.returncode == (EXIT_SLOW if "missed its target" in result.stdout else 0)
    acknowledged, unanswered, stored = (figure(result.stdout, label + r" +([\d,]+)\n")
                                        for label in ("acknowledged", "the node", "the counters"))
    assert 0 < acknowledged == stored - unanswered
    assert "No acknowledged write was lost" in result.stdout


@pytest.mark.parametrize("number, after", [(signal.SIGINT, "Nodes"), (signal.SIGTERM, "Journal")])
def test_a_signal_leaves_nothing_behind(sandbox, number, after):
    with sandbox.start(PROGRAM) as program:
        assert any(after in line for line in program.stdout)
        os.killpg(program.pid, number)
        result = sandbox.finish(program)
    assert (result.returncode, result.stderr) == (128 + number, "")
