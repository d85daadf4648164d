"""Three brantd processes form a cluster, lose a member in several ways, and take it back."""

import itertools
import json
import signal

import pytest

from support.clusters import (Cluster, assert_all_talk, assert_untroubled, await_members, history,
                              incarnation, incarnations, leader, rank)
from support.nodes import BUILD, PATIENCE_S, SANITIZER

SATURATION_S = 5 if SANITIZER else 60


def choose(nodes, role):
    chief = leader(nodes)
    return chief if role == "leader" else next(node for node in nodes if node is not chief)


@pytest.mark.parametrize("order", map("".join, itertools.permutations("abc")))
def test_three_nodes_form_in_any_order(site, order):
    cluster = Cluster(site, "abc")
    # The lowest address is the one that founds.
    by_rank = dict(zip("abc", sorted(cluster.nodes, key=rank)))
    cluster.start(*map(by_rank.get, order))
    await_members(cluster.nodes)
    assert_all_talk(cluster.nodes)
    assert_untroubled(cluster.nodes)


@pytest.mark.lasts(5)
@pytest.mark.parametrize("role, link", [("leader", "udp"), ("follower", "udp"), ("leader", "tcp")])
def test_a_killed_node_is_removed_and_rejoins(site, role, link):
    cluster = Cluster(site, "abc", "--set", f"link={link}")
    victim = choose(cluster.form(), role)
    others = cluster.without(victim)
    before = incarnations(others)
    assert_all_talk(cluster.nodes)

    victim.stop(signal.SIGKILL)
    await_members(others)
    assert_all_talk(others)
    for node in others:
        assert history(node, victim)[-1] == "removed"

    cluster.start(victim)
    await_members(cluster.nodes)
    assert_all_talk(cluster.nodes)
    assert incarnations(others) == before


@pytest.mark.lasts(4)
def test_a_node_that_is_back_before_its_removal_replaces_itself(site):
    cluster = Cluster(site, "abc")
    victim = choose(cluster.form(), "follower")
    assert_all_talk(cluster.nodes)
    victim.stop(signal.SIGKILL)
    cluster.start(victim)
    await_members(cluster.nodes)
    assert_all_talk(cluster.nodes)
    assert_untroubled(cluster.without(victim))


@pytest.mark.parametrize("role, link", [("leader", "udp"), ("follower", "udp"), ("leader", "tcp")])
def test_sigterm_leaves_gracefully_down_to_the_last_node(site, role, link):
    cluster = Cluster(site, "abc", "--set", f"link={link}")
    remaining = list(cluster.form())
    assert_all_talk(remaining)
    while len(remaining) > 1:
        leaver = choose(remaining, role)
        remaining.remove(leaver)
        # An open brantctl has an actor on the node, which must not hold back the farewell.
        asker = leaver.pipe("ask", "/user/witness", "who", "-")
        asker.stdin.write(b"{}\n")
        assert asker.stdout.readline()
        assert leaver.stop() == 0
        assert "leaving" in history(leaver, leaver) and "shutdown.timeout" not in leaver.log()
        await_members(remaining)
        assert_all_talk(remaining)
    assert_untroubled(cluster.nodes)


def test_all_may_leave_at_once(site):
    nodes = Cluster(site, "abc").form()
    for node in nodes:
        node.process.terminate()
    for node in nodes:
        assert node.process.wait(PATIENCE_S) == 0
        assert "shutdown.timeout" not in node.log()


@pytest.mark.lasts(5)
@pytest.mark.parametrize("role, link", [("leader", "udp"), ("follower", "udp"),
                                        ("follower", "tcp")])
def test_a_node_held_past_its_removal_wakes_as_a_new_incarnation(site, role, link):
    cluster = Cluster(site, "abc", "--set", f"link={link}")
    sleeper = choose(cluster.form(), role)
    others = cluster.without(sleeper)
    assert_all_talk(cluster.nodes)
    old, before = incarnation(sleeper), incarnations(others)
    answers_before = sleeper.log().count(f"answering as {old}")
    assert answers_before

    # Both questions wait in its sockets until it wakes.
    sleeper.pause()
    local = sleeper.pipe("--json", "ask", "/user/witness", "who", "{}")
    remote = others[0].pipe("--json", "ask", f"brant://{sleeper.name}/user/witness", "who", "{}",
                            timeout=5)
    await_members(others)
    sleeper.process.send_signal(signal.SIGCONT)

    await_members(cluster.nodes)
    assert_all_talk(cluster.nodes)
    assert "error" in json.loads(remote.communicate(timeout=PATIENCE_S)[0])
    assert json.loads(local.communicate(timeout=PATIENCE_S)[0]).get("incarnation") != old
    assert sleeper.log().count(f"answering as {old}") == answers_before
    assert incarnation(sleeper) != old and incarnations(others) == before
    assert sleeper.query("status")["node"]["pid"] == sleeper.process.pid


@pytest.mark.lasts(SATURATION_S)
def test_saturated_workers_make_nobody_unreachable(site):
    cluster = Cluster(site, "abc", "--module", BUILD / "bench/demo/demo.so")
    cluster.prefixes = {node: ["nice", "-n", "10"] for node in cluster.nodes}
    nodes = cluster.form()
    before = incarnations(nodes)

    # Chores leave no lcore an idle moment, and a rally with the next node fills the data path.
    rallies = []
    for node, neighbour in zip(nodes, nodes[1:] + nodes[:1]):
        node.tell("/user/witness", "toil")
        rally = {"wall": f"brant://{neighbour.name}/user/wall", "balls": 20_000,
                 "duration_ms": SATURATION_S * 1000}
        rallies.append(node.pipe("--json", "ask", "/user/player", "rally", json.dumps(rally),
                                 timeout=SATURATION_S + PATIENCE_S))
    for node, rally in zip(nodes, rallies):
        assert json.loads(rally.communicate()[0]).get("checksum_ok")
        assert node.query("status")["lcores"][0]["busy_ms"] > SATURATION_S * 1000 / 2

    assert_untroubled(nodes)
    await_members(nodes)
    assert incarnations(nodes) == before
