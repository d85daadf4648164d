"""Sharded entities on real brantd processes and real journals, with the default settings."""

import json
import signal
import time

import pytest

from support.clusters import LOOK_INTERVAL_S, Cluster, await_members, incarnation
from support.databases import needs_postgresql
from support.nodes import BUILD, PATIENCE_S, SANITIZER, wait_for

LOAD = ["--module", BUILD / "bench/failover/load.so"]
COUNTERS = 16 if SANITIZER else 40  # For each writer and type.
REST_MS = 200 if SANITIZER else 20
SHARDS = 1000


def add(node, path, amount):
    return node.ask(path, "add", amount=amount)["value"]


def tally(counters, column):
    return sum(counter[column] for counter in counters)


class Load:
    """A node that keeps adding to ids of its own, wherever they live, and checks each total."""

    def __init__(self, node, *types, counters=COUNTERS, rest_ms=REST_MS):
        self.node = node
        for name in types:
            node.ask("/user/load", "load_start", prefix=f"/sharded/{name}/{node.name}-",
                     counters=counters, rest_ms=rest_ms)

    def await_report(self, condition):
        return wait_for(lambda: condition(counters := self.node.ask("/user/load", "load_report"))
                        and counters or time.sleep(LOOK_INTERVAL_S))

    def await_writes(self, count=1):
        before = self.await_report(bool)
        return self.await_report(lambda now: all(
            new["acknowledged"] >= old["acknowledged"] + count for old, new in zip(before, now)))

    def stop(self):
        self.node.ask("/user/load", "load_stop")
        counters = self.await_report(lambda now: not tally(now, "is_running"))
        for counter in counters:
            assert not counter["wrong"], counter
            assert counter["total"] == (
                counter["first"] + counter["acknowledged"] + counter["unanswered"]), counter
        return counters


def form(site, database, *arguments):
    """The first node is the only seed at first, and so the oldest, which coordinates."""
    cluster = Cluster(site, "abc", *LOAD, "--journal", database.url)
    cluster.seeds = [cluster.nodes[0].address]
    for node in cluster.nodes:
        cluster.arguments[node] = list(arguments)
    cluster.form()
    cluster.seeds = None
    return cluster


def await_even_spread(nodes):
    shares = SHARDS // len(nodes), SHARDS // len(nodes) + 1

    def has_its_share(node):
        types = node.query("shards")
        return types and all(row["here"] in shares and not row["moving"] and not row["unowned"]
                             for row in types)

    wait_for(lambda: all(map(has_its_share, nodes)) or time.sleep(LOOK_INTERVAL_S))


@needs_postgresql
@pytest.mark.lasts(8)
@pytest.mark.parametrize("victim", [0, 2], ids=["the_coordinator", "another"])
def test_the_entities_of_a_killed_node_answer_again_with_their_totals(site, database, victim):
    cluster = form(site, database, "--module", "counter")
    dead = cluster.nodes[victim]
    survivors = cluster.without(dead)
    loads = [Load(node, "counter") for node in survivors]
    await_even_spread(cluster.nodes)
    for load in loads:
        load.await_writes(3)
    dead.stop(signal.SIGKILL)
    await_members(survivors)
    for load in loads:
        load.await_writes(3)
    counters = [counter for load in loads for counter in load.stop()]
    # Only an ask that had gone to the dead node fails.
    assert {counter["failed"] for counter in counters} == {0, 1}
    assert int(database.sql("SELECT count(*) FROM brant_events")) == tally(counters, "total")
    await_even_spread(survivors)


@needs_postgresql
@pytest.mark.lasts(10)
def test_an_owner_that_was_frozen_through_a_failover_acknowledges_nothing_stale(site, database):
    cluster = form(site, database, "--module", "counter")
    frozen, *survivors = cluster.nodes
    await_even_spread(cluster.nodes)
    paths = [f"/sharded/counter/{number}" for number in range(12)]
    # These clients are connected, so what they send is waiting for the node as it wakes.
    clients = {(path, amount): frozen.pipe("--json", "ask", path, "add", "-")
               for path in paths for amount in (0, 1)}
    for client in clients.values():
        client.stdin.write(b'{"amount":0}\n')
        assert json.loads(client.stdout.readline()) == {"value": 0}
    before = incarnation(frozen)
    # With no rest, some writes are on their way to the journal at any moment.
    load = Load(survivors[0], "counter", rest_ms=0)
    load.await_writes()

    frozen.pause()
    await_members(survivors)
    for path in paths:
        assert add(survivors[0], path, 100) == 100
    for (_, amount), client in clients.items():
        client.stdin.write(b'{"amount":%d}\n' % amount)
    frozen.process.send_signal(signal.SIGCONT)

    answers = {key: json.loads(client.communicate(timeout=PATIENCE_S)[0])
               for key, client in clients.items()}
    await_members(cluster.nodes)
    assert incarnation(frozen) != before
    for path in paths:
        read, write, total = answers[path, 0], answers[path, 1], add(frozen, path, 0)
        assert total in (100, 101)
        assert "error" in read or 100 <= read["value"] <= total
        assert "error" in write or write["value"] == total == 101
    load.await_writes()
    assert tally(load.stop(), "failed")


def version(number):
    return ["--module", BUILD / f"tests/mgmt/meters_{number}.so", "--set", f"app_version={number}"]


@needs_postgresql
@pytest.mark.lasts(12)
def test_a_rolling_upgrade_under_load_fails_no_ask_and_loses_nothing(site, database):
    types = "meter", "gauge"
    counters = 6 if SANITIZER else COUNTERS
    cluster = form(site, database, *version(1))
    first = cluster.nodes[0]
    # The meter gets a snapshot of version 1 at its third event, and then one more event.
    sleepers = [f"/sharded/{name}/sleeper" for name in types]
    for path in sleepers:
        assert [add(first, path, 2) for _ in range(4)] == [2, 4, 6, 8]
    await_even_spread(cluster.nodes)
    loads = {node: Load(node, *types, counters=counters) for node in cluster.nodes}

    for node in cluster.nodes:
        left = loads[node].await_writes()
        # The first goes on asking as it stops, so only the others' last totals are known.
        if node is not first:
            left = loads[node].stop()
        assert node.stop() == 0
        assert not tally(left, "failed") and "an ask of" not in node.log(), node.log()
        cluster.arguments[node] = version(2)
        cluster.start(node)
        loads[node] = Load(node, *types, counters=counters)
        await_members(cluster.nodes)
        for old, new in zip(left, loads[node].await_writes()):
            assert new["first"] >= old["total"] if node is first else new["first"] == old["total"]

    await_even_spread(cluster.nodes)
    for load in loads.values():
        load.await_writes()
        assert not tally(load.stop(), "failed")
    for path in sleepers:
        assert first.ask(path, "inspect") == {"origin": 1, "thousandths": 8000}


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
def test_a_lone_node_keeps_its_counters_in_leveldb(site, stop_signal):
    arguments = "--module", "counter", "--journal", f"leveldb:{site.folder}/journal"
    node = site.node().start(*arguments)
    assert [add(node, "/sharded/counter/visits", amount) for amount in (5, -2, 0)] == [5, 3, 3]
    assert add(node, "/sharded/counter/full", 2**63 - 1) == 2**63 - 1
    assert node.failure("ask", "/sharded/counter/full", "add", '{"amount":1}') == "unhandled"
    node.stop(stop_signal)
    node.start(*arguments)
    assert add(node, "/sharded/counter/visits", 1) == 4
    assert add(node, "/sharded/counter/full", 0) == 2**63 - 1
    assert add(node, "/sharded/counter/new", 0) == 0
