#!/usr/bin/python3
"""Run the same wrk against GET /hello of the module `web`, and of Node's built-in HTTP server."""

import argparse
import contextlib
import http.client
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import interrupts
from demo import PROGRAMS, Failure, retries, running

HERE = Path(__file__).resolve().parent
PACKAGES = {"wrk": "wrk", "node": "nodejs"}


@dataclass
class Contender:
    name: str
    address: str
    pid: int
    rates: list[float] = field(default_factory=list)
    costs_us: list[float] = field(default_factory=list)

    def cpu_seconds(self) -> float:
        words = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(words[11]) + int(words[12])) / os.sysconf("SC_CLK_TCK")

    def await_greeting(self) -> None:
        for _ in retries():
            client = http.client.HTTPConnection(self.address, timeout=10)
            with contextlib.suppress(ConnectionError), contextlib.closing(client):
                client.request("GET", "/hello")
                if client.getresponse().read() == b"Hello, world!\n":
                    return
        raise Failure(f"{self.name} does not answer\n{Path('servers.log').read_text()}")

    def load(self, connections: int, seconds: int) -> tuple[float, float]:
        """Requests a second, and microseconds of the whole server's CPU time for each."""
        before = self.cpu_seconds()
        with interrupts.waiting():
            report = subprocess.run(["wrk", "-t1", f"-c{connections}", f"-d{seconds}s",
                                     "--timeout", "30s", f"http://{self.address}/hello"],
                                    capture_output=True, text=True).stdout
        count = re.search(r"([1-9]\d*) requests in", report)
        rate = re.search(r"Requests/sec: *([\d.]+)", report)
        if not count or not rate or "Socket errors" in report or "Non-2xx" in report:
            raise Failure(f"wrk failed against {self.name}\n{report}")
        return float(rate[1]), (self.cpu_seconds() - before) * 1e6 / int(count[1])


def start(cleanup: contextlib.ExitStack) -> list[Contender]:
    # A loopback address to itself keeps it clear of other programs' ports.
    host = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}.1"
    commands = {
        "Brant": [str(PROGRAMS / "brantd"), "--listen", f"{host}:24400", "--control", "web.sock",
                  "--lcores", "1", "--module", "web", "--set", f"web.listen={host}:8080"],
        "Node": ["node", str(HERE / "hello.js"), host, "8081"],
    }
    log = cleanup.enter_context(open("servers.log", "w"))
    return [Contender(name, f"{host}:{port}", cleanup.enter_context(
        running(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)).pid)
        for port, (name, command) in enumerate(commands.items(), 8080)]


def compare(contenders: list[Contender], options: argparse.Namespace) -> None:
    for each in contenders:
        each.await_greeting()
        if options.warm_up:
            each.load(options.connections, options.warm_up)
    for _ in range(options.rounds):
        for each in contenders:
            rate, cost_us = each.load(options.connections, options.seconds)
            each.rates.append(rate)
            each.costs_us.append(cost_us)
    print(f"  {'':<8}{'requests/s: median':>20}{'least':>10}{'most':>10}{'CPU us each':>14}")
    for each in contenders:
        print(f"  {each.name:<8}{statistics.median(each.rates):>20,.0f}{min(each.rates):>10,.0f}"
              f"{max(each.rates):>10,.0f}{statistics.median(each.costs_us):>14.1f}")
    ours, theirs = (statistics.median(each.rates) for each in contenders)
    print(f"  Ratio of the rates: {ours / theirs:.2f} (the target is at least 1.0)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3, help="the length of one run of wrk")
    parser.add_argument("--warm-up", type=int, default=3,
                        help="seconds of load that do not count, in which Node compiles its code")
    options = parser.parse_args()
    if min(options.connections, options.rounds, options.seconds, options.warm_up + 1) < 1:
        parser.error("--warm-up must be at least 0, and every other number at least 1")
    for program, package in PACKAGES.items():
        if not shutil.which(program):
            sys.exit(f"brant-http-bench: it needs {program}; run ./run packages {package}")
    try:
        with interrupts.deferred(), contextlib.ExitStack() as cleanup:
            os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="brant-http-")))
            compare(start(cleanup), options)
    except (Failure, OSError) as failure:
        sys.exit(f"brant-http-bench: {failure}")


if __name__ == "__main__":
    main()
