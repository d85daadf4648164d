"""brantctl's commands for the cluster, with brantd processes."""

import json
import re
import select
import signal
import time
from datetime import datetime, timezone

import pytest

from contract import shapes
from support.nodes import PATIENCE_S, wait_for

UNPINNED = ("--set", "cpus=none")
# Nobody is suspected because the machine is busy.
CALM = ("--set", "membership.pause=20s")


def alone(site, name, *arguments):
    return site.node(name).start(*UNPINNED, *CALM, *arguments)


def form(site, names, *arguments):
    nodes = [site.node(name) for name in names]
    seeds = [word for node in nodes for word in ("--seed", node.address)]
    for node in nodes:
        node.spawn(node.command(*UNPINNED, *CALM, *seeds, *arguments))
    for node in nodes:
        node.await_ready()
    for node in nodes:
        wait_for(lambda: statuses(node) == dict.fromkeys(names, "up"))
    return nodes


def waiting(site):
    """A node whose other seed never starts."""
    node = site.node("waiting")
    node.spawn(node.command(*UNPINNED, "--seed", node.address, "--seed", site.node("x").address))
    wait_for(lambda: b"majority" in node.ctl("status").stdout)
    return node


def statuses(node):
    return {member["name"]: member["status"] for member in node.query("members")}


def read_line(process):
    assert select.select([process.stdout], [], [], PATIENCE_S)[0]
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.decode()


def read_until(process, **wanted):
    while True:
        event = json.loads(shapes.check("events", read_line(process).encode()))
        if wanted.items() <= event.items():
            return event


@pytest.mark.parametrize("command, complaint", [
    (["join"], "join takes IP:PORT"),
    (["join", "localhost:7470"], "write an IPv4 address"),
    (["join", "127.0.0.1:0"], "a port from 1"),
    (["down"], "down takes NODE"),
    (["down", "a b"], "ASCII letters"),
    (["leave", ""], "it is empty"),
    (["leave", b"\xff"], "ASCII letters"),
    (["leave", "a", "b"], "leave takes [NODE]"),
    (["members", "--follow"], "members does not take --follow"),
])
def test_wrong_usage_needs_no_daemon(site, command, complaint):
    result = site.node().ctl(*command)
    assert result.returncode == 2
    assert complaint in result.stderr


def test_a_member_is_described(site):
    node = alone(site, "a", "--set", "roles=web,db")
    status = node.query("status")
    assert node.query("members") == [{
        "name": "a", "address": node.address, "status": "up", "reachable": True,
        "roles": ["web", "db"], "incarnation": status["node"]["incarnation"],
        "leader": True, "self": True}]
    assert re.search(rf"^a +{node.address} +up +yes +web, db ",
                     node.ctl("members").stdout.decode(), re.MULTILINE)
    assert status["membership"] == {"status": "up", "why_not_up": None, "members": 1,
                                    "unreachable": 0, "leader": "a", "refused_gossip": []}
    events = node.ctl("events").stdout.decode()
    assert events.endswith(f"Z  a at {node.address} is up, the leader\n")
    assert node.failure("down", "nobody") == node.failure("leave", "nobody") == "unknown_node"
    assert node.failure("join", "0.0.0.0:1") == "bad_address"


def test_a_node_in_no_cluster_says_why_and_founds_one_when_told(site):
    node = waiting(site)
    assert node.query("members") == []
    for command, status in ("members", 0), ("events", 0), ("ready", 1):
        result = node.ctl(command, timeout=0.5 if status else PATIENCE_S)
        assert (result.returncode, result.stdout) == (status, b"")
        assert f"brantctl join {node.address}" in result.stderr
    assert node.failure("down", "x") == "no_cluster"
    assert node.query("join", node.address)["status"] == "up"
    assert statuses(node) == {"waiting": "up"}


def test_a_node_in_no_cluster_leaves(site):
    node = waiting(site)
    assert node.query("leave")["status"] == "removed"
    assert node.process.wait(PATIENCE_S) == 0


def test_a_lone_member_joins_as_the_same_incarnation(site):
    a, b, c = alone(site, "a"), alone(site, "b", "--module", "echo"), alone(site, "c")
    echo = b.ask("/user/echo", "brant_identify")
    for _ in range(2):
        assert b.query("join", a.address)["status"] == "up"
        assert statuses(b) == {"a": "up", "b": "up"}
    assert b.ask("/user/echo", "brant_identify") == echo
    assert b.failure("join", c.address) == "already_member"


def test_a_join_that_nobody_answers_times_out(site):
    node, absent = alone(site, "a"), site.node("absent")
    result = node.ctl("join", absent.address, timeout=1)
    assert result.returncode == 1
    assert f"timeout: no cluster at {absent.address}" in result.stderr
    assert statuses(node) == {"a": "up"}


@pytest.mark.parametrize("arguments, reason, cause", [
    (["--key-file", "other.key"], "wrong_key", "key"),
    (["--set", "cluster=other"], "wrong_cluster", "cluster"),
    (["--name", "a"], "duplicate_name", "name"),
    (["--set", "membership.strategy=keep-oldest"], "other_settings", "membership.strategy"),
])
def test_a_refused_join_names_the_cause(site, arguments, reason, cause):
    key = ("--key-file", site.key())
    site.key("other.key")
    a, b = alone(site, "a", *key), alone(site, "b", *key, *arguments)
    for _ in range(2):
        result = b.ctl("--json", "join", a.address)
        assert (result.returncode, json.loads(result.stdout)) == (1, {"error": reason})
        assert cause in result.stderr.split(a.address)[1]
    assert statuses(a) == {"a": "up"}
    if reason == "other_settings":
        refused = b.query("status")["membership"]["refused_gossip"]
        assert (reason, a.address) in [(row["problem"], row["last_from"]) for row in refused]


def test_members_leave_and_a_follower_sees_each_step(site):
    a, b, c = form(site, "abc")
    follower = a.pipe("--json", "events", "--follow", timeout=1)
    present = [json.loads(read_line(follower)) for _ in range(3)]
    assert {(event["event"], event["name"]) for event in present} == {
        ("present", name) for name in "abc"}
    time.sleep(1.1)
    assert a.query("leave", b.address)["status"] == "removed"
    assert b.process.wait(PATIENCE_S) == 0
    assert statuses(a) == {"a": "up", "c": "up"}
    read_until(follower, event="status", name="b", status="leaving")
    event = read_until(follower, event="status", name="b", status="removed")
    at = datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs((datetime.now(timezone.utc) - at).total_seconds()) < PATIENCE_S
    assert a.ctl("leave").stdout.decode() == f"a at {a.address} is removed\n"
    assert a.process.wait(PATIENCE_S) == 0
    read_until(follower, name="a", status="removed")
    assert follower.wait(PATIENCE_S) == 0
    wait_for(lambda: statuses(c) == {"c": "up"})


def test_a_downed_member_comes_back_under_its_own_follower(site):
    a, b, c = form(site, "abc")
    follower = c.pipe("--json", "events", "--follow")
    old = read_until(follower, name="c")["incarnation"]
    assert a.query("down", "c") == {"name": "c", "address": c.address, "status": "removed",
                                    "incarnation": old}
    read_until(follower, name="c", status="removed", incarnation=old)
    assert read_until(follower, name="c", status="up")["incarnation"] != old
    c.stop(signal.SIGKILL)
    assert follower.wait(PATIENCE_S) == 1
    assert b"daemon_gone" in follower.stderr.read()
    result = a.ctl("leave", "c", timeout=1)
    assert result.returncode == 1
    assert "c is still" in result.stderr or "unknown_node" in result.stderr
    a.stop(signal.SIGKILL)
    b.stop(signal.SIGKILL)
