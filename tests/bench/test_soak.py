"""`./run soak`, very briefly. Every run is also checked for what it leaves behind."""

import json
import os
import signal

import pytest
from leftovers import Sandbox
from support.databases import needs_postgresql
from support.nodes import BUILD

PROGRAM = BUILD / "bench/soak/brant-soak"

pytestmark = [needs_postgresql, pytest.mark.usefixtures("isolation")]


@pytest.mark.lasts(20)
def test_the_history_is_sound_after_a_partition(tmp_path):
    result = Sandbox(tmp_path).run(PROGRAM, "--minutes=0", "--seed=33", "--faults=partition",
                                   "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert report["faults"] == {"partition": 1}
    # The side that was cut off has started again, in the same processes.
    assert report["incarnations"] > report["processes"] == 5
    assert [name for name, check in report["checks"].items() if not check["checked"]] == ["memory"]


def test_an_interrupt_leaves_nothing_behind(tmp_path):
    sandbox = Sandbox(tmp_path)
    with sandbox.start(PROGRAM) as program:
        assert "starting five nodes" in program.stderr.readline()
        os.killpg(program.pid, signal.SIGINT)
        assert sandbox.finish(program).returncode == 128 + signal.SIGINT
