"""Remembered entities and a singleton, on a real process and the real journals."""

import json
import re

import pytest

from support.databases import needs_postgresql
from support.nodes import BUILD, wait_for


@pytest.fixture(params=["leveldb", pytest.param("postgresql", marks=needs_postgresql)])
def arguments(request, tmp_path):
    is_local = request.param == "leveldb"
    url = f"leveldb:{tmp_path}" if is_local else request.getfixturevalue("database").url
    return ["--module", BUILD / "tests/mgmt/beacon.so", "--journal", url]


def test_they_start_with_no_message_after_a_restart(site, arguments):
    node = site.node("before").start(*arguments)
    for name in ("north", "south", "east"):
        node.ask(f"/sharded/beacon/{name}", "shine", is_last=False)
    wait_for(lambda: node.ctl("journal", "list").stdout.count(b"$remembered/beacon") == 3)
    node.ask("/sharded/beacon/east", "shine", is_last=True)
    assert node.stop() == 0

    node = site.node("after").start(*arguments)
    wait_for(lambda: node.log().count(" is lit") >= 3)
    assert node.ask("/sharded/keeper", "shine", is_last=False) == {"is_last": False}
    assert node.ctl("journal", "verify").returncode == 0
    assert sorted(re.findall(r"(\w+) is lit", node.log())) == ["north", "singleton", "south"]

    assert node.ctl("journal", "export", "backup").returncode == 0
    copy = site.node("copy").start("--journal", f"leveldb:{site.folder}/copy")
    assert copy.ctl("journal", "import", "backup").returncode == 0
    assert copy.stop() == 0
    copy.start("--module", arguments[1], "--journal", f"leveldb:{site.folder}/copy")
    wait_for(lambda: copy.log().count(" is lit") >= 3)
    assert sorted(re.findall(r"(\w+) is lit", copy.log())) == ["north", "singleton", "south"]


def test_a_list_that_has_emptied_is_sound_after_a_restart(site, arguments):
    node = site.node("before").start(*arguments)

    def list_histories():
        return list(map(json.loads, node.ctl("--json", "journal", "list").stdout.splitlines()))

    node.ask("/sharded/beacon/east", "shine", is_last=False)
    # A start and a stop that meet in one write would leave nothing to empty.
    wait_for(list_histories)
    node.ask("/sharded/beacon/east", "shine", is_last=True)
    assert node.stop() == 0

    node = site.node("after").start(*arguments)
    wait_for(lambda: [(one["last"], one["deleted"]) for one in list_histories()] == [(2, 2)])
    assert node.ctl("journal", "verify").returncode == 0
    assert node.ctl("journal", "export", "backup").returncode == 0
    assert "east is lit" not in node.log()
