"""A graceful stop of nodes whose shards nobody can take over."""

import re
import signal

import pytest
from support.clusters import Cluster
from support.databases import needs_postgresql
from support.nodes import PATIENCE_S, SANITIZER, wait_for

PATIENT = "--module", "counter", "--set", f"shutdown.timeout={PATIENCE_S}s"
TELLS = 500 if SANITIZER else 2000


def flood(node, path, count=TELLS):
    assert node.ctl("tell", path, "add", "-", input=b'{"amount":1}\n' * count).returncode == 0


def test_a_lone_node_stores_every_tell_that_it_accepted(site):
    arguments = *PATIENT, "--journal", f"leveldb:{site.folder}/journal"
    node = site.node().start(*arguments)
    node.ask("/sharded/counter/a", "add", amount=0)
    flood(node, "/sharded/counter/a")
    assert node.stop() == 0
    assert node.start(*arguments).ask("/sharded/counter/a", "add", amount=0) == {"value": TELLS}


@needs_postgresql
@pytest.mark.lasts(6)
def test_nodes_that_stop_together_store_every_tell_that_any_accepted(site, database):
    cluster = Cluster(site, "abc", *PATIENT, "--journal", database.url)
    cluster.form()
    for number in range(6):
        flood(cluster.nodes[number % 3], f"/sharded/counter/{number}", TELLS // 2)
    for node in cluster.nodes:
        node.process.send_signal(signal.SIGTERM)
    for node in cluster.nodes:
        assert node.process.wait(2 * PATIENCE_S) == 0
        assert "shutdown.timeout" not in node.log()
    assert int(database.sql("SELECT count(*) FROM brant_events")) == 3 * TELLS


@needs_postgresql
def test_a_stop_that_runs_out_of_time_says_what_it_left(site, database):
    node = site.node().start("--module", "counter", "--journal", database.url,
                             "--set", "shutdown.timeout=100ms")
    node.ask("/sharded/counter/a", "add", amount=1)
    with database.transaction("LOCK brant_events"):
        flood(node, "/sharded/counter/a", 100)
        node.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "left in flight" in node.log() or "during the stop" in node.log())
    assert node.process.wait(PATIENCE_S) == 0
    assert "was not done with the phase hand_over" in node.log()
    stored = int(database.sql("SELECT count(*) FROM brant_events"))
    named = re.findall(r"(?:during the stop|left in flight): (\d+)", node.log())
    assert sum(map(int, named)) + stored >= 100


def test_a_founder_whose_seeds_name_others_refuses_a_local_journal(site):
    cluster = Cluster(site, "abc", "--module", "counter", "--journal", "memory:")
    founder = cluster.nodes[0]
    cluster.start(founder)
    assert founder.ctl("join", founder.address).returncode == 0
    assert founder.failure("ask", "/sharded/counter/a", "add", '{"amount":1}') == "local_journal"
