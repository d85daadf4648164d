"""Remembered entities and a singleton, on a real process and the real journals."""

import re

import pytest

from support.databases import needs_postgresql
from support.nodes import BUILD, wait_for


@pytest.mark.parametrize("store", ["leveldb", pytest.param("postgresql", marks=needs_postgresql)])
def test_they_start_with_no_message_after_a_restart(site, tmp_path, request, store):
    url = f"leveldb:{tmp_path}" if store == "leveldb" else request.getfixturevalue("database").url
    arguments = ["--module", BUILD / "tests/mgmt/beacon.so", "--journal", url]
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
