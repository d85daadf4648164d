"""The ledger of a whole cluster, and the canvass that gathers it."""

import json

import pytest
from support.clusters import Cluster
from support.nodes import is_at_rest, wait_for


@pytest.mark.parametrize("link", ["udp", "tcp"])
def test_it_adds_up_every_member(site, link):
    a, b = Cluster(site, "ab", "--module", "echo", "--set", f"link={link}").form()
    a.ask("brant://b/user/echo", "json")
    a.tell("brant://b/user/nobody", "json")

    def at_rest():
        ledger = a.query("ledger", "--cluster")
        return is_at_rest(ledger["total"]) and ledger["total"]["dead_letters"] and ledger

    ledger = wait_for(at_rest)
    assert [(row["node"], row["dead_letters"]) for row in ledger["nodes"]] == [
        ("a", {}), ("b", {"no_such_path": 1})]
    assert ledger["total"]["transmitted"] == ledger["total"]["received"] >= 3
    assert b"no actor lives at that path" in a.ctl("ledger", "--cluster").stdout


def test_a_silent_node_is_named(site):
    a, b = site.node("a").start(), site.node("b")
    b.start("--peer", a.address)
    a.await_peer(b)
    b.pause()
    result = a.ctl("--json", "ledger", "--cluster")
    assert result.returncode == 1 and "b gave no answer: timeout" in result.stderr
    ledger = json.loads(result.stdout)
    assert [row["node"] for row in ledger["nodes"]] == ["a"]
    assert ledger["silent"] == [{"node": "b", "error": "timeout"}]
