"""Runs one trial: its processes, their pinning, and the figure that they print."""

import contextlib
import json
import os
import random
import select
import socket
import subprocess
import tempfile
from collections.abc import Iterator

import interrupts
from demo import PROGRAMS, Failure, running
from matchups import CASES, Trial
from peers import Peer
from programs import PATIENCE_SECONDS, attempt, failure_of, last_words, output_of

BRANT_BENCH = PROGRAMS / "bench/brant-bench"


def measure_brant(trial: Trial, seconds: float) -> float:
    unit = CASES[trial.workload].unit
    ended = attempt([str(BRANT_BENCH), f"--benchmark_filter=^{trial.workload}$",
                     f"--benchmark_min_time={seconds}", "--benchmark_format=json"],
                    PATIENCE_SECONDS + seconds)
    with contextlib.suppress(ValueError, LookupError):
        report = json.loads(ended.stdout)["benchmarks"][0]
        if "error_message" in report:
            raise Failure(report["error_message"])
        if ended.returncode == 0:
            return float(report[unit.counter]) / unit.counter_scale
    raise failure_of(ended)


def first_cpus(count: int) -> list[str]:
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < count:
        raise Failure(f"it needs {count} CPUs")
    return [str(cpu) for cpu in allowed[:count]]


def free_port() -> int:
    """One that is free along with the next, below those that the kernel hands out."""
    for port in random.sample(range(20000, 30000), 100):
        with contextlib.suppress(OSError):
            for number in (port, port + 1):
                for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                    with socket.socket(type=kind) as probe:
                        probe.bind(("127.0.0.1", number))
            return port
    raise Failure("found no free port on loopback")


@contextlib.contextmanager
def serving(command: list[str]) -> Iterator[None]:
    """A server that holds its port, so that the client can reach no other program."""
    with tempfile.TemporaryFile("w+", errors="replace") as log, running(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as server:
        assert server.stdout
        with interrupts.waiting():
            has_spoken = select.select([server.stdout], [], [], PATIENCE_SECONDS)[0]
            line = server.stdout.readline() if has_spoken else ""
        if line != "ready\n":
            log.seek(0)
            raise Failure(f"its server did not start: {last_words(line + log.read())}")
        yield


def measure_peer(peer: Peer, trial: Trial, seconds: float) -> float:
    workload, cores = trial.workload.split("/")

    def command(role: str, cpus: list[str], port: int = 0) -> list[str]:
        # SCHED_BATCH keeps an I/O thread on the same core from preempting at every message.
        batch = ["chrt", "--batch", "0"] if workload == "stream" and peer.has_io_thread else []
        return ["env", f"PEER_PORT={port}", "taskset", "-c", ",".join(cpus), *batch,
                *peer.command(role, int(cores), port), role, cores, f"{seconds:f}"]

    patience = PATIENCE_SECONDS + seconds
    if workload not in ("stream", "rtt"):
        return float(output_of(command(workload, first_cpus(int(cores))), patience))
    cpus, port = first_cpus(2), free_port()
    with serving(command("serve", cpus[:1], port)):
        return float(output_of(command(workload, cpus[1:], port), patience))
