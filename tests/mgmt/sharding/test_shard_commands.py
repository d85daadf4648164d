"""Entities through brantctl, and a client program, against real daemons."""

import json
import signal
import subprocess

import pytest
from contract import shapes
from support.clusters import Cluster, await_members
from support.databases import needs_postgresql
from support.nodes import BUILD, wait_for

COUNT = BUILD / "docs/examples/count"
ONE = '{"amount":1}'


@pytest.fixture
def solo(site):
    return site.node().start("--module", "counter", "--module", "echo", "--journal", "memory:")


def test_any_text_is_an_id_from_the_moment_of_ready(solo):
    ids = ["a", "a/b", "a/", "*", "?#1", "..", "two words", "é\n\x1b", "%2F", "x" * 512]
    for amount, name in enumerate(ids, 1):
        target = f"/sharded/counter/{name}"
        solo.tell(target, "add", amount=amount)
        assert solo.ask(target, "add", amount=100) == {"value": 100 + amount}
        assert solo.query("locate", target)["node"] == "solo"
    lines = (ONE + "\n").encode() * 1000
    assert solo.ctl("tell", "/sharded/counter/many", "add", "-", input=lines).returncode == 0
    totals = solo.ctl("ask", "/sharded/counter/many", "add", "-", input=lines).stdout.split()
    assert [json.loads(total)["value"] for total in totals] == list(range(1001, 2001))


def test_bad_targets_and_arguments_are_named(solo):
    for target in ("/sharded/counter/", "/sharded/counter/" + "x" * 513):
        for command in (("ask", target, "add", ONE), ("tell", target, "add", ONE),
                        ("locate", target)):
            assert solo.failure(*command) == "bad_path"
            assert "1 to 512 bytes" in solo.ctl(*command).stderr
    assert solo.failure("ask", "/sharded/other/a", "add", ONE) == "no_such_path"
    assert solo.failure("locate", "/user/nobody") == "no_such_path"
    assert solo.failure("locate", "/user/*") == "bad_path"
    for command in (("locate", "/sharded/other/a"), ("shards", "other"), ("entities", "other"),
                    ("move", "counter", "0", "nobody"), ("shards", "x" * 100)):
        assert solo.failure(*command) == "not_found", command
    assert solo.ctl("move", "counter", "1000", "solo").returncode == 1
    for command in (("move", "counter", "x", "solo"), ("move", "counter", "0", ""), ("locate",),
                    ("entities", "--top", "0"), ("shards", "--undo"), ("drain", "")):
        assert solo.ctl(*command).returncode == 2, command


def test_actors_are_located_and_hot_ids_shown(solo):
    for target in ("/user/echo", "brant://solo/user/echo", f"brant://{solo.address}/user/echo",
                   "brant://solo/sharded/counter/a"):
        assert solo.query("locate", target)["node"] == "solo"
    top = solo.pipe("--json", "entities", "--top", "1")
    while top.poll() is None:
        solo.ask("/sharded/counter/hot", "add", amount=1)
    hottest = json.loads(shapes.check("entities", top.stdout.read()))
    assert [row["id"] for row in hottest["ids"]] == ["hot"]
    assert sum(row["entities"] for row in solo.query("shards", "counter")) == 1
    assert solo.failure("drain") == "stranded"
    assert not solo.query("drain", "--undo")["draining"]


def test_a_node_without_a_journal_says_what_it_needs(site):
    node = site.node().start("--module", "counter")
    wait_for(lambda: "--data-dir" in node.log())
    assert "--data-dir" in node.ctl("ask", "/sharded/counter/a", "add", ONE).stderr


@pytest.mark.lasts(5)
def test_a_local_journal_is_refused_in_a_cluster(site):
    cluster = Cluster(site, "ab", "--module", "counter", "--journal", "memory:")
    for node in cluster.form():
        wait_for(lambda: node.query("shards")[0]["refused"] == "local_journal")
        assert "PostgreSQL" in node.ctl("ask", "/sharded/counter/a", "add", ONE).stderr
    client = site.run(COUNT, "a", f"seeds={node.address}", f"key_file={cluster.shared[1]}",
                      input=b"1\n")
    assert "count: local_journal" in client.stderr


def test_a_client_is_told_of_a_wrong_key_or_cluster(site):
    key = site.key()
    node = site.node().start("--module", "counter", "--journal", "memory:", "--key-file", key)

    def count(*settings, seed=node.address):
        return site.run(COUNT, "a", f"seeds={seed}", *settings, input=b"2\n3\n")

    assert count(f"key_file={key}").stdout == b"2\n5\n"
    assert "count: wrong_key" in count(f"key_file={site.key('other.key')}").stderr
    assert "count: wrong_cluster" in count(f"key_file={key}", "cluster=other").stderr
    assert "needs seeds" in count(seed="").stderr
    assert len(node.query("members")) == 1


@needs_postgresql
@pytest.mark.lasts(10)
def test_a_client_counts_on_through_moves_drains_and_restarts(site, database):
    cluster = Cluster(site, "abc", "--module", "counter", "--journal", database.url)
    a, b, c = cluster.form()
    client = subprocess.Popen([COUNT, "k", f"seeds={a.address}", f"key_file={cluster.shared[1]}"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                              stderr=subprocess.STDOUT)
    site.clients.append(client)
    totals = []

    def count(times=1):
        client.stdin.write(b"1\n" * times)
        for _ in range(times):
            while b" info " in (line := client.stdout.readline().lower()):
                pass
            totals.append(int(line))

    count()
    shard = str(a.query("locate", "/sharded/counter/k")["shard"])
    for node in (b, c):
        assert a.query("move", "counter", shard, node.name)["pinned"]
        assert b.query("locate", "/sharded/counter/k")["node"] == node.name
        count()
    assert not b.query("unpin", "counter", shard)["pinned"]
    assert a.query("drain", "c") == {"draining": True, "shards": 0}
    assert c.query("shards")[0]["here"] == 0
    assert not c.query("drain", "--undo")["draining"]
    for node in (a, b, c):
        node.process.send_signal(signal.SIGTERM)
        while node.process.poll() is None:
            count(10)
        cluster.start(node)
        await_members(cluster.nodes)
    assert totals == list(range(1, len(totals) + 1))
    client.stdin.close()
    assert client.wait() == 0
