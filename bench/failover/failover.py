#!/usr/bin/python3
"""Count on three Brant nodes and PostgreSQL, kill a node, and check that no write was lost.

It exits 0 if all is well, 1 if a write was lost or a step failed, and 3 if only the failover was
slower than its target.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import interrupts
import postgres
from demo import PROGRAMS, Failure, Node, Row, brantctl, retries, row, running

HERE = Path(__file__).resolve().parent
PORTS = {"a": 24100, "b": 24200, "c": 24300}
COUNTERS_PER_WRITER = 60
COUNTING_SECONDS = 2
LOOK_INTERVAL_SECONDS = 0.1
TARGET_SECONDS = 6
EXIT_SLOW = 3

# What load.c says of one counter.
Counter = dict[str, Any]


def start_node(cleanup: contextlib.ExitStack, name: str, host: str, cpu: int, journal: str) -> Node:
    command = [
        str(PROGRAMS / "brantd"), "--name", name, "--listen", f"{host}:{PORTS[name]}",
        "--seed", f"{host}:{PORTS['a']}", "--journal", journal,
        "--module", "counter", "--module", str(HERE / "load.so"),
        "--key-file", "key", "--control", f"{name}.sock", "--set", f"cpus={cpu}",
    ]
    with open(f"{name}.log", "w") as log:
        return Node(name, cleanup.enter_context(
            running(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)))


def start_nodes(cleanup: contextlib.ExitStack, journal: str) -> list[Node]:
    """The first is the only seed, so it founds the cluster and is its oldest member."""
    status, output = brantctl("keygen", "key")
    if status:
        raise Failure(output)
    # A loopback address to itself keeps the demo clear of other programs' ports.
    host = "127." + ".".join(str(random.randint(1, 254)) for _ in range(3))
    cpus = sorted(os.sched_getaffinity(0))
    nodes = [start_node(cleanup, name, host, cpus[index % len(cpus)], journal)
             for index, name in enumerate(PORTS)]
    for node in nodes:
        node.await_ready()
    return nodes


def tally(counters: list[Counter], column: str) -> int:
    return sum(counter[column] for counter in counters)


class Load:
    """The nodes that write, each to counters of its own, wherever those live."""

    def __init__(self, writers: list[Node]) -> None:
        self.writers = writers
        for node in writers:
            node.query("ask", "/user/load", "load_start", json.dumps(
                {"prefix": f"/sharded/counter/{node.name}-", "counters": COUNTERS_PER_WRITER}))

    def ask(self, message: str = "load_report") -> list[Counter]:
        return [counter for node in self.writers
                for counter in node.query("ask", "/user/load", message, "{}")]

    def watch(self, line: Row, is_done: Callable[[list[Counter]], bool],
              otherwise: str) -> list[Counter]:
        began = time.monotonic()
        for _ in retries():
            if is_done(counters := self.ask()):
                return counters
            line.show(f"{time.monotonic() - began:.1f} s, "
                      f"{tally(counters, 'acknowledged'):,} writes acknowledged")
            time.sleep(LOOK_INTERVAL_SECONDS)
        raise self.writers[0].failure(otherwise)

    def await_writes(self, line: Row) -> list[Counter]:
        """Wait until every counter has acknowledged another write."""
        before = self.ask()
        return self.watch(line, lambda now: all(
            new["acknowledged"] > old["acknowledged"] for old, new in zip(before, now)),
            "some counters do not answer")


def count(load: Load, label: str) -> None:
    with row(label, "counting...") as line:
        before = tally(load.await_writes(line), "acknowledged")
        began = time.monotonic()
        counters = load.watch(line, lambda _: time.monotonic() - began > COUNTING_SECONDS,
                              "the report is late")
        rate = (tally(counters, "acknowledged") - before) / (time.monotonic() - began)
        line.finish(f"{rate:,.0f} durable writes/s to {len(counters)} counters, "
                    "one at a time for each")


def fail_over(load: Load, victim: Node) -> float:
    """Return the longest that a counter went without acknowledging a write."""
    victim.process.kill()
    Row("SIGKILL").finish(f"node {victim.name}, which leads the cluster and places its shards")
    with row("Failover", "waiting...") as line:
        load.watch(line, lambda _: all(member["name"] != victim.name
                                       for member in load.writers[0].query("members")),
                   f"{victim.name} is still a member")
        counters = load.await_writes(line)
        seconds: float = max(counter["pause_seconds"] for counter in counters)
        struck = sum(counter["failed"] > 0 for counter in counters)
        line.finish(f"{seconds:.2f} s until its {struck} counters took writes again "
                    f"(target: {TARGET_SECONDS} s)")
    return seconds


def check_totals(load: Load) -> None:
    with row("Totals", "reading...") as line:
        load.ask("load_stop")
        counters = load.watch(line, lambda now: not tally(now, "is_running"), "the load goes on")
        for counter in counters:
            counter["stored"] = load.writers[-1].query(
                "ask", counter["path"], "add", '{"amount":0}')["value"]
        line.finish("every counter, read back with brantctl\n")
    for label, column in [("writes acknowledged", "acknowledged"),
                          ("written, but the reply died with the node", "unanswered"),
                          ("sum of the counters", "stored")]:
        print(f"  {label:<44}{tally(counters, column):>10,}")
    for counter in counters:
        if counter["wrong"] or counter["stored"] != counter["acknowledged"] + counter["unanswered"]:
            raise Failure(f"a write was lost or repeated: {json.dumps(counter)}")
    print("\nNo acknowledged write was lost, and none was counted twice.")


def run() -> float:
    print("Brant cluster: sharded, persistent counters on three brantd processes, with\n"
          "the default settings. One of them is killed under load.\n")
    with contextlib.ExitStack() as cleanup:
        with row("Journal", "starting...") as line:
            server = cleanup.enter_context(postgres.Server())
            line.finish(f"a throwaway PostgreSQL on {server.address}")
        # Relative names keep the sockets' paths short, however long $TMPDIR is.
        os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="brant-cluster-")))
        os.environ["RUNTIME_DIRECTORY"] = "/proc/self/cwd"
        with row("Nodes", "starting...") as line:
            oldest, *survivors = start_nodes(cleanup, server.url())
            line.finish("a, b and c are up; b and c write to counters on all three")
        load = Load(survivors)
        count(load, "Three nodes")
        seconds = fail_over(load, oldest)
        count(load, "Two nodes")
        check_totals(load)
        for node in survivors:
            node.stop()
    return seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    try:
        with interrupts.deferred():
            seconds = run()
        if seconds > TARGET_SECONDS:
            print(f"The failover missed its target of {TARGET_SECONDS} s. Is the machine busy?")
            sys.exit(EXIT_SLOW)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (Failure, OSError, RuntimeError) as failure:
        sys.exit(f"brant-failover: {failure}")


if __name__ == "__main__":
    main()
