"""The benchmark of membership works. Its figures are not judged here."""

import json

import pytest
from leftovers import Sandbox
from support.nodes import BUILD


@pytest.mark.lasts(15)
def test_every_measure_is_reported_and_nothing_is_left(tmp_path):
    result = Sandbox(tmp_path).run(BUILD / "bench/cluster/brant-cluster", "--rounds", "1",
                                   "--settle", "0.1", "--idle", "0.5")
    assert result.returncode == 0, result.stderr
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert {line["measure"]: len(line["samples"]) for line in lines} == {
        "form": 6, "kill_leader": 1, "kill_follower": 1, "leave_leader": 1, "leave_follower": 1,
        "idle_cpu": 3}
    assert all(line["worst"] > 0 for line in lines if line["unit"] == "s")
