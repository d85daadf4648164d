#!/usr/bin/python3
"""Put the same load on the module `push` and on npm's socket.io, with recovery off on both."""

import argparse
import contextlib
import os
import random
import resource
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import interrupts
from demo import PROGRAMS, Failure, retries, running

HERE = Path(__file__).resolve().parent
MODULES = PROGRAMS / "npm/node_modules"
NAMES = ["Brant", "socket.io"]
PORT = 8080
SPARE_FILES = 200
PATIENCE_SECONDS = 120


@dataclass
class Server:
    name: str
    host: str
    pid: int

    def failure(self, what: str) -> Failure:
        return Failure(f"{self.name} {what}\n{Path(f'{self.name}.log').read_text()[-2000:]}")

    def cpu_seconds(self) -> float:
        # What clock_getcpuclockid() gives: all of a process's threads, user and kernel.
        return time.clock_gettime(~self.pid << 3 | 2)

    def resident_kib(self) -> int:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() // 1024

    def await_port(self) -> None:
        for _ in retries():
            with contextlib.suppress(ConnectionError), socket.create_connection((self.host, PORT)):
                return
        raise self.failure("does not answer")


@contextlib.contextmanager
def serving(name: str) -> Iterator[Server]:
    # A loopback address to itself keeps it clear of other programs' ports.
    host = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}.1"
    command = ["node", str(HERE / "server.js"), host, str(PORT)] if name != "Brant" else [
        str(PROGRAMS / "brantd"), "--listen", f"{host}:24400", "--control", "push.sock",
        "--lcores", "1", "--module", "push", "--set", f"push.listen={host}:{PORT}",
        "--set", "push.example=echo", "--set", "push.recovery=off"]
    with open(f"{name}.log", "w") as log, running(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
        server = Server(name, host, process.pid)
        server.await_port()
        if name == "Brant":
            subprocess.run([PROGRAMS / "brantctl", "--control", "push.sock", "ready"],
                           stdout=subprocess.DEVNULL)
        yield server


class Load:
    """A process of load.js, whose connections are all open."""

    def __init__(self, cleanup: contextlib.ExitStack, server: Server, connections: int) -> None:
        self.server = server
        self.process = cleanup.enter_context(running(
            ["node", str(HERE / "load.js"), f"{server.host}:{PORT}", str(connections)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.answer(0)

    def answer(self, seconds: float) -> int:
        output = self.process.stdout
        assert output
        with interrupts.waiting():
            is_ready = select.select([output], [], [], seconds + PATIENCE_SECONDS)[0]
        if not is_ready or not (line := output.readline()):
            raise self.server.failure("failed under the load")
        return int(line)

    def echo(self, seconds: float, window: int) -> tuple[float, float]:
        """Echoes for each CPU-second of the server, and for each second."""
        assert self.process.stdin
        cpu_before, began = self.server.cpu_seconds(), time.monotonic()
        os.write(self.process.stdin.fileno(), f"{seconds} {window}\n".encode())
        count = self.answer(seconds)
        return count / (self.server.cpu_seconds() - cpu_before), count / (time.monotonic() - began)


def compare_echoes(options: argparse.Namespace) -> None:
    print(f"Echoes over {options.connections:,} WebSockets, {options.window} in flight on each")
    with contextlib.ExitStack() as cleanup:
        loads = [Load(cleanup, cleanup.enter_context(serving(name)), options.connections)
                 for name in NAMES]
        for load in loads if options.warm_up else ():
            load.echo(options.warm_up, options.window)
        rounds = [[load.echo(options.seconds, options.window) for load in loads]
                  for _ in range(options.rounds)]
    print(f"  {'':<10}{'a CPU-second: median':>22}{'least':>10}{'most':>10}{'a second':>12}")
    medians = []
    for name, results in zip(NAMES, zip(*rounds)):
        yields, rates = zip(*results)
        medians.append(statistics.median(yields))
        print(f"  {name:<10}{medians[-1]:>22,.0f}{min(yields):>10,.0f}{max(yields):>10,.0f}"
              f"{statistics.median(rates):>12,.0f}")
    print(f"  Ratio of the echoes: {medians[0] / medians[1]:.2f} (the target is at least 3)")


def measure_memory(name: str, options: argparse.Namespace) -> tuple[int, int]:
    """Resident KiB of a new server with one connection, and with the idle ones as well."""
    sizes: list[int] = []
    with serving(name) as server, contextlib.ExitStack() as cleanup:
        for connections in (1, options.idle):
            load = Load(cleanup, server, connections)
            with interrupts.waiting():
                time.sleep(options.settle if sizes else min(options.settle, 1))
            sizes.append(server.resident_kib())
        load.echo(0, 1)  # Every one of them was still being served.
    return sizes[0], sizes[1]


def compare_memory(options: argparse.Namespace) -> None:
    print(f"Resident memory with {options.idle:,} idle WebSockets")
    print(f"  {'':<10}{'KiB for each':>22}{'MiB before':>12}{'MiB after':>12}")
    costs = []
    for name in NAMES:
        before, after = measure_memory(name, options)
        costs.append((after - before) / options.idle)
        print(f"  {name:<10}{costs[-1]:>22.2f}{before / 1024:>12.1f}{after / 1024:>12.1f}")
    if costs[1] <= 0:
        raise Failure("too few idle connections to measure; raise --idle")
    print(f"  Ratio of the memory: {costs[0] / costs[1]:.2f} (the target is at most 0.5)")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=100, help="those that send")
    parser.add_argument("--window", type=int, default=1, help="messages in flight on each")
    parser.add_argument("--rounds", type=int, default=5, help="0 leaves the echoes out")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a round")
    parser.add_argument("--warm-up", type=float, default=3,
                        help="seconds of load that do not count, in which Node compiles its code")
    parser.add_argument("--idle", type=int, default=15000,
                        help="idle connections; 0 leaves the memory out")
    parser.add_argument("--settle", type=float, default=30,
                        help="seconds that they idle first, in which Node collects its garbage")
    options = parser.parse_args()
    if min(options.connections, options.window) < 1 or min(vars(options).values()) < 0:
        parser.error("--connections and --window must be at least 1, and no number negative")
    return options


def allow_files(count: int) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < count:
        raise Failure(f"it needs {count:,} open files, and `ulimit -Hn` allows {most:,}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def main() -> None:
    options = read_options()
    if not (MODULES / "socket.io").is_dir():
        sys.exit("brant-push-bench: it needs npm's socket.io; run ./run npm")
    os.environ.update(NODE_PATH=str(MODULES), NODE_ENV="production")
    try:
        allow_files(max(options.idle, options.connections) + SPARE_FILES)
        with interrupts.deferred(), tempfile.TemporaryDirectory(prefix="brant-push-") as folder:
            os.chdir(folder)
            if options.rounds:
                compare_echoes(options)
            if options.idle:
                compare_memory(options)
    except (Failure, OSError) as failure:
        sys.exit(f"brant-push-bench: {failure}")


if __name__ == "__main__":
    main()
