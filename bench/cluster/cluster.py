#!/usr/bin/python3
"""Time a cluster of three brantd processes, on loopback, with a key and the default settings.

It prints a line of JSON for each measure. A time ends when every node's `brantctl members` agrees.
"""

import argparse
import contextlib
import ipaddress
import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent.parent.parent
PATIENCE_SECONDS = 60
LOOK_INTERVAL_SECONDS = 0.01
PORTS = (7470, 7570, 7670)
# An address that is this process's own, so that nothing else has those ports.
HOST = ipaddress.IPv4Address("127.128.0.0") + os.getpid()
FORM_TARGET_SECONDS = 3
REMOVAL_TARGET_SECONDS = 5
IDLE_TARGET_PERCENT = 2


class Node:
    def __init__(self, folder: Path, port: int) -> None:
        self.name = f"node-{port}"
        self.control = folder / self.name
        self.log = folder / f"{self.name}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [PROGRAMS / "brantd", "--name", self.name, "--listen", f"{HOST}:{port}",
                 "--control", self.control, "--key-file", folder / "key",
                 *(f"--seed={HOST}:{seed}" for seed in PORTS)], stderr=log)

    def members(self) -> Any:
        """None while the node does not answer."""
        if self.process.poll() is not None:
            sys.exit(f"brant-cluster: {self.name} ended:\n{self.log.read_text()}")
        result = subprocess.run([PROGRAMS / "brantctl", "--control", self.control, "--json",
                                 "members"], capture_output=True)
        return None if result.returncode else json.loads(result.stdout)

    def statuses(self) -> dict[str, str]:
        return {member["name"]: member["status"] for member in self.members() or []}

    def leads(self) -> bool:
        return any(member["self"] and member["leader"] for member in self.members() or [])

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = map(int, fields[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"brant-cluster: waited {PATIENCE_SECONDS} s in vain for {what}")
        time.sleep(LOOK_INTERVAL_SECONDS)


def await_agreement(nodes: list[Node]) -> None:
    expected = {node.name: "up" for node in nodes}
    wait_until(lambda: all(node.statuses() == expected for node in nodes),
               f"a cluster of {', '.join(expected)}")


@contextlib.contextmanager
def cluster(ports: Sequence[int] = PORTS) -> Iterator[tuple[list[Node], float]]:
    """Start each node once the one before answers. Give them, and the time since the first."""
    with tempfile.TemporaryDirectory(prefix="brant-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        subprocess.run([PROGRAMS / "brantctl", "keygen", folder / "key"], check=True,
                       capture_output=True)
        nodes: list[Node] = []
        began = time.monotonic()
        for port in ports:
            nodes.append(node := Node(folder, port))
            stack.enter_context(node.process)
            stack.callback(node.process.kill)
            wait_until(lambda: node.members() is not None, f"{node.name} to start")
        await_agreement(nodes)
        yield nodes, time.monotonic() - began


def settle(nodes: list[Node], seconds: float) -> None:
    wait_until(nodes[0].leads, "the lowest address to lead")
    time.sleep(seconds)


def time_forming(ports: Sequence[int]) -> float:
    with cluster(ports) as (_, seconds):
        return seconds


def time_departure(of_leader: bool, stop_signal: signal.Signals, settle_seconds: float) -> float:
    """From the signal until the process has ended and the others no longer list it."""
    with cluster() as (nodes, _):
        settle(nodes, settle_seconds)
        victim = nodes[0 if of_leader else 1]
        began = time.monotonic()
        victim.process.send_signal(stop_signal)
        await_agreement([node for node in nodes if node is not victim])
        if victim.process.wait(PATIENCE_SECONDS) and stop_signal == signal.SIGTERM:
            sys.exit(f"brant-cluster: {victim.name} did not stop well:\n{victim.log.read_text()}")
        return time.monotonic() - began


def idle_percents(seconds: float, settle_seconds: float) -> list[float]:
    """Each node's share of one core, the leader's first."""
    with cluster() as (nodes, _):
        settle(nodes, settle_seconds)
        began, before = time.monotonic(), [node.cpu_seconds() for node in nodes]
        time.sleep(seconds)
        percents = [100 * (node.cpu_seconds() - earlier) / (time.monotonic() - began)
                    for node, earlier in zip(nodes, before)]
        await_agreement(nodes)
        return percents


def report(measure: str, unit: str, samples: list[float], target: float | None) -> None:
    print(json.dumps({"measure": measure, "unit": unit,
                      "median": round(statistics.median(samples), 3),
                      "worst": round(max(samples), 3), "target": target,
                      "samples": [round(sample, 3) for sample in samples]}), flush=True)


def measure_all(options: argparse.Namespace) -> None:
    report("form", "s", [time_forming(order) for order in itertools.permutations(PORTS)],
           FORM_TARGET_SECONDS)
    # The rounds strike at different moments between two heartbeats.
    delays = [options.settle * (1 + turn / options.rounds / 10) for turn in range(options.rounds)]
    for verb, stop_signal, target in [("kill", signal.SIGKILL, REMOVAL_TARGET_SECONDS),
                                      ("leave", signal.SIGTERM, None)]:
        for role in ("leader", "follower"):
            report(f"{verb}_{role}", "s",
                   [time_departure(role == "leader", stop_signal, delay) for delay in delays],
                   target)
    report("idle_cpu", "% of a core", idle_percents(options.idle, options.settle),
           IDLE_TARGET_PERCENT)


def duration(text: str) -> float:
    if not 0 < float(text) <= 3600:
        raise argparse.ArgumentTypeError("give more than 0 seconds, and at most 3600")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="brant-cluster", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="of each kill and each leave")
    parser.add_argument("--settle", type=duration, default=2, metavar="SECONDS",
                        help="how long a new cluster runs before it is measured")
    parser.add_argument("--idle", type=duration, default=20, metavar="SECONDS",
                        help="how long the CPU time of the idle cluster is counted")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    measure_all(options)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
