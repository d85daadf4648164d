#!/usr/bin/python3
"""Time brantctl top and actors on a node under full load, and measure what polling costs it."""

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import interrupts
from demo import PROGRAMS, Failure, Node, row, running

HERE = Path(__file__).resolve().parent


@dataclass
class Polling:
    """Commands that are run in turn, once in each period or with none back to back."""

    label: str
    commands: list[list[str]]
    period_seconds: float
    ratios: list[float] = field(default_factory=list)
    answer_seconds: list[float] = field(default_factory=list)


def pollings() -> list[Polling]:
    top, actors = ["top", "--once"], ["actors"]
    # No actor fits, so no name can be passed over.
    search = ["actors", "/user/*nobody*"]
    return [Polling("nothing", [], 1), Polling("top, back to back", [top], 0),
            Polling("actors, each second", [actors], 1),
            Polling("a search, each second", [search], 1),
            Polling("both, each second", [top, actors], 1)]


def start_node(cleanup: contextlib.ExitStack, options: argparse.Namespace) -> Node:
    # A loopback address to itself keeps it clear of other programs' ports.
    address = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}.1:24400"
    command = [
        str(PROGRAMS / "brantd"), "--name", "throng", "--listen", address,
        "--control", "throng.sock", "--lcores", str(options.lcores),
        "--module", str(HERE / "throng.so"), "--set", f"throng.actors={options.actors}",
        "--set", f"throng.names={str(options.names).lower()}",
    ]
    with open("throng.log", "w") as log:
        node = Node("throng", cleanup.enter_context(
            running(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)))
    node.await_ready()
    return node


def read_handled(node: Node) -> tuple[int, float]:
    return node.query("ledger")["handled"], time.monotonic()


def rate_while(node: Node, polling: Polling, seconds: float) -> float:
    before, began = read_handled(node)
    while (round_began := time.monotonic()) < began + seconds:
        for command in polling.commands:
            asked = time.monotonic()
            node.query(*command)
            polling.answer_seconds.append(time.monotonic() - asked)
        with interrupts.waiting():
            time.sleep(max(0, round_began + polling.period_seconds - time.monotonic()))
    after, ended = read_handled(node)
    return (after - before) / (ended - began)


def measure(node: Node, options: argparse.Namespace) -> None:
    """Each polled slice is set against the two unpolled ones beside it."""
    kinds, rest = pollings(), Polling("", [], 1)
    with row("Unpolled", "measuring...") as line:
        unpolled = [rate_while(node, rest, options.seconds)]
        for number in range(options.rounds):
            line.show(f"round {number + 1} of {options.rounds}")
            for polling in kinds:
                polled = rate_while(node, polling, options.seconds)
                unpolled.append(rate_while(node, rest, options.seconds))
                polling.ratios.append(polled / statistics.mean(unpolled[-2:]))
        line.finish(f"{statistics.median(unpolled) / 1e6:.1f} M msg/s\n")
    print(f"  {'Polled by':<24}{'rate kept: median':>18}{'least':>8}{'most':>8}"
          f"{'slowest answer':>16}")
    for polling in kinds:
        slowest = f"{max(polling.answer_seconds):.3f} s" if polling.answer_seconds else "-"
        print(f"  {polling.label:<24}{statistics.median(polling.ratios):>18.1%}"
              f"{min(polling.ratios):>8.1%}{max(polling.ratios):>8.1%}{slowest:>16}")


def check_load(node: Node, options: argparse.Namespace) -> None:
    sample = node.query("top")
    if sample["actors"] < options.actors or sample["per_second"]["dead_letters"]:
        raise node.failure("the load is not what was asked for")
    busy = ", ".join(f"{worker['busy_percent']}%" for worker in sample["workers"])
    print(f"  {sample['actors']:,} actors, {sample['in_flight']:,} messages in flight, busy {busy}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actors", type=positive, default=1_000_000)
    parser.add_argument("--names", action="store_true", help="give every actor a name")
    parser.add_argument("--lcores", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--seconds", type=positive, default=2, help="the length of a slice")
    options = parser.parse_args()
    try:
        with interrupts.deferred(), contextlib.ExitStack() as cleanup:
            os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="brant-watch-")))
            node = start_node(cleanup, options)
            check_load(node, options)
            measure(node, options)
    except (Failure, OSError) as failure:
        sys.exit(f"brant-watch: {failure}")


if __name__ == "__main__":
    main()
