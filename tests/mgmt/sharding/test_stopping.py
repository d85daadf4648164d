"""A graceful stop of nodes whose shards nobody can take over."""

import itertools
import re
import signal
import time

import pytest
from support.clusters import Cluster
from support.databases import needs_postgresql
from support.nodes import PATIENCE_S, wait_for

TELLS = 3000  # More than an entity takes into its open writes.
PATHS = [f"/sharded/counter/{number}" for number in range(6)]


def flood(node, path):
    assert node.ctl("tell", path, "add", "-", input=b'{"amount":1}\n' * TELLS).returncode == 0


@needs_postgresql
@pytest.mark.parametrize("names", ["a", "abc"])
def test_nodes_that_all_stop_store_every_tell_that_any_accepted(site, database, names):
    nodes = Cluster(site, names, "--module", "counter", "--journal", database.url,
                    "--set", f"shutdown.timeout={PATIENCE_S}s",
                    "--set", f"persistence.timeout={PATIENCE_S}s").form()
    for path in PATHS:
        nodes[0].ask(path, "add", amount=0)
    with database.transaction("LOCK brant_events"):
        for node, path in zip(itertools.cycle(nodes), PATHS):
            flood(node, path)
        for node in nodes:
            node.process.send_signal(signal.SIGTERM)
        # Long enough for a node that waits for nothing to stop its actors.
        time.sleep(0.5)
    for node in nodes:
        assert node.process.wait(PATIENCE_S) == 0
    assert int(database.sql("SELECT count(*) FROM brant_events")) == len(PATHS) * TELLS


@needs_postgresql
def test_a_stop_that_runs_out_of_time_says_what_it_left(site, database):
    node = site.node().start("--module", "counter", "--journal", database.url,
                             "--set", "shutdown.timeout=100ms")
    node.ask("/sharded/counter/a", "add", amount=1)
    with database.transaction("LOCK brant_events"):
        flood(node, "/sharded/counter/a")
        node.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "left in flight" in node.log() or "during the stop" in node.log())
    assert node.process.wait(PATIENCE_S) == 0
    assert "was not done with the phase hand_over" in node.log()
    stored = int(database.sql("SELECT count(*) FROM brant_events"))
    named = re.findall(r"(?:during the stop|left in flight): (\d+)", node.log())
    assert sum(map(int, named)) + stored >= TELLS


def test_a_founder_whose_seeds_name_others_refuses_a_local_journal(site):
    cluster = Cluster(site, "abc", "--module", "counter", "--journal", "memory:")
    founder = cluster.nodes[0]
    cluster.start(founder)
    assert founder.ctl("join", founder.address).returncode == 0
    assert founder.failure("ask", "/sharded/counter/a", "add", '{"amount":1}') == "local_journal"
