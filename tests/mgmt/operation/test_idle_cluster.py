"""What an idle cluster costs, by counts that a busy machine can only lower."""

import re
import time
from pathlib import Path

from support.clusters import Cluster
from support.databases import needs_postgresql
from support.nodes import wait_for

WATCH_S = 1
# A wake-up costs about 60 us of CPU, so 2% of a core pays for over 300 in a second.
WAKE_UPS_PER_S_MAX = 200


def thread_statuses(node):
    return {task.name: (task / "status").read_text()
            for task in Path(f"/proc/{node.process.pid}/task").iterdir()}


def sleeps(node):
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])
               for status in thread_statuses(node).values())


@needs_postgresql
def test_the_threads_of_an_idle_node_sleep_and_seldom_wake(site, database):
    nodes = Cluster(site, "abc", "--module", "counter", "--journal", database.url).form()
    for node in nodes:
        assert node.ask(f"/sharded/counter/{node.name}", "add", amount=1) == {"value": 1}

    def are_quiet():
        began, before = time.monotonic(), [sleeps(node) for node in nodes]
        time.sleep(WATCH_S)
        counts = [sleeps(node) - earlier for node, earlier in zip(nodes, before)]
        print("wake-ups:", counts)
        return max(counts) < WAKE_UPS_PER_S_MAX * (time.monotonic() - began)

    wait_for(are_quiet)  # The shards may still be spreading.
    # A thread that spins or yields never wakes up, and is never found asleep.
    for node in nodes:
        wait_for(lambda: all("State:\tS" in status for status in thread_statuses(node).values()))
