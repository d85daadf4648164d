#!/usr/bin/python3
"""Start two Brant nodes, pass JSON requests between them, and measure their messages."""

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
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import interrupts

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent.parent
PATIENCE_SECONDS = 30
RALLY_MS = 500
SAMPLE_REQUESTS = 20_000
FILE_MAX_MIB = 256
MESSAGE_MAX_BYTES = 16 << 20

# A request is its line number and its text.
Request = tuple[int, str]


class Failure(Exception):
    """What stops the demo, in words for the user."""


def sample_requests() -> list[Request]:
    now_ms = int(time.time() * 1000)
    return [(n, json.dumps({
        "method": "message.send", "headers": {"trace": f"{n:08x}"}, "timestamp": now_ms + n,
        "app_id": "chat", "target_id": f"user-{n % 1000}", "text": f"Hello from access, #{n}",
    }, separators=(",", ":"))) for n in range(1, SAMPLE_REQUESTS + 1)]


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read((FILE_MAX_MIB << 20) + 1)
        if len(data) > FILE_MAX_MIB << 20:
            raise Failure(f"{path} is over the demo's limit of {FILE_MAX_MIB} MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Failure(f"{path}, line {line}: not Unicode text; save it as UTF-8") from error


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


def problem_with(line: str) -> str:
    if len(line.encode()) > MESSAGE_MAX_BYTES:
        return f"{len(line.encode()):,} bytes is over the size limit of {MESSAGE_MAX_BYTES:,}"
    try:
        json.loads(line, parse_constant=refuse_constant, parse_int=str)
    except json.JSONDecodeError as error:
        return f"not JSON ({error.msg}: column {error.colno}); write one JSON value on each line"
    except ValueError as error:
        return f"not JSON ({error})"
    except RecursionError:
        return "nested too deeply"
    return ""


def read_requests(path: str) -> list[Request]:
    lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    # Files that were joined can have a byte order mark on any line.
    lines = [line.removeprefix("\ufeff") for line in lines]
    requests = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    for number, line in requests:
        if problem := problem_with(line):
            raise Failure(f"{path}, line {number}: {problem}")
    if not requests:
        raise Failure(f"{path} is empty; write one JSON value on each line")
    return requests


class Row:
    """A line of output: a label at once, then progress on a terminal, then the result."""

    def __init__(self, label: str) -> None:
        self.label = f"  {label:<12}"
        self.live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        print(self.label, end="", flush=True)

    def show(self, progress: str) -> None:
        if self.live:
            print(f"\r{self.label}{progress}\033[K", end="", flush=True)

    def finish(self, result: str) -> None:
        self.show("")
        print(result, flush=True)


@contextlib.contextmanager
def row(label: str, progress: str) -> Iterator[Row]:
    line = Row(label)
    line.show(progress)
    try:
        yield line
    except (Failure, SystemExit):
        line.finish("stopped")
        raise


@contextlib.contextmanager
def running(command: list[str], **streams: Any) -> Iterator["subprocess.Popen[str]"]:
    """A program that dies with this one however that ends, and that Ctrl-C does not reach."""
    with subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], start_new_session=True,
                          encoding="utf-8", errors="replace", **streams) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def brantctl(*arguments: str) -> tuple[int, str]:
    with running([str(PROGRAMS / "brantctl"), *arguments], stdin=subprocess.DEVNULL,
                 stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        with interrupts.waiting():
            output = process.communicate()[0].strip()
        return process.returncode, output


@dataclass
class Node:
    name: str
    process: "subprocess.Popen[str]"

    def options(self) -> list[str]:
        return ["--control", f"{self.name}.sock", "--json", "--timeout", str(PATIENCE_SECONDS)]

    def failure(self, what: str) -> Failure:
        log = Path(f"{self.name}.log").read_text(errors="replace")
        return Failure(f"{self.name}: {what}\n{log}".strip())

    def query(self, *command: str) -> Any:
        status, output = brantctl(*self.options(), *command)
        if status:
            raise self.failure(output)
        return json.loads(output)

    def await_ready(self) -> None:
        for _ in retries():
            if brantctl(*self.options(), "ready")[0] == 0:
                return
            if self.process.poll() is not None:
                break
        raise self.failure("did not start")

    def stop(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_SECONDS)
        if self.process.returncode != 0:
            raise self.failure("did not stop cleanly")


def retries() -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.02)


def start_nodes(cleanup: contextlib.ExitStack) -> list[Node]:
    status, output = brantctl("keygen", "key")
    if status:
        raise Failure(output)
    # A loopback address to itself keeps the demo clear of other programs' ports.
    host = "127." + ".".join(str(random.randint(1, 254)) for _ in range(3))
    cpus = sorted(os.sched_getaffinity(0))
    nodes = []
    for index, (name, role) in enumerate([("app", "server"), ("access", "client")]):
        command = [
            str(PROGRAMS / "brantd"), "--name", name, "--lcores", "1",
            "--listen", f"{host}:{24100 + 100 * index}", "--seed", f"{host}:24100",
            "--port", f"net_memif0,role={role},socket=/brant-demo-{host}",
            "--port-address", f"192.0.2.{index + 1}/24",
            "--module", "echo", "--module", str(HERE / "demo.so"),
            "--key-file", "key", "--control", f"{name}.sock",
            "--data-dir", name, "--set", f"cpus={cpus[index % len(cpus)]}",
            "--set", "memory.hugepages=false", "--set", f"limits.message_size={MESSAGE_MAX_BYTES}",
        ]
        with open(f"{name}.log", "w") as log:
            process = cleanup.enter_context(
                running(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        nodes.append(Node(name, process))
        nodes[-1].await_ready()
    return nodes


def send_requests(access: Node, requests: list[Request], source: str) -> None:
    with row("Requests", "sending...") as line, tempfile.TemporaryFile() as file:
        file.writelines(f"{text}\n".encode() for _, text in requests)
        file.seek(0)
        command = [str(PROGRAMS / "brantctl"), *access.options(), "ask", "/user/gateway", "json"]
        with running([*command, "-"], stdin=file, stdout=subprocess.PIPE,
                     stderr=subprocess.STDOUT) as process, interrupts.waiting():
            assert process.stdout
            for done, (number, _) in enumerate(requests, 1):
                verdict = process.stdout.readline().strip()
                if verdict != '"ok"':
                    raise Failure(f"{source}, line {number}: {verdict or 'no reply'}")
                if done % 1000 == 0:
                    line.show(f"{done:,} of {len(requests):,}")
        mean_bytes = sum(len(text.encode()) for _, text in requests) // len(requests)
        line.finish(f"{len(requests):,} sent to brant://app/user/echo, {mean_bytes:,} bytes on "
                    "average;\n              every reply came back unchanged and in order")


def rally(access: Node, wall: str, balls: int) -> Any:
    score = access.query("ask", "/user/player", "rally",
                         json.dumps({"wall": wall, "balls": balls, "duration_ms": RALLY_MS}))
    if not score["checksum_ok"]:
        raise Failure(f"the messages from {wall} have the wrong checksum")
    return score


def measure(access: Node) -> None:
    remote_wall = "brant://app/user/wall"
    for label, wall, balls, note in [
        ("Local", "/user/wall", 200, "two actors on one lcore"),
        ("Remote", remote_wall, 8192, "both directions together, encrypted"),
    ]:
        with row(label, "measuring...") as line:
            score = rally(access, wall, balls)
            millions = score["messages"] / score["elapsed_ns"] * 1e3
            line.finish(f"{millions:6.1f} M messages/s   {note}")
    with row("Round trip", "measuring...") as line:
        microseconds = rally(access, remote_wall, 1)["median_round_trip_ns"] / 1e3
        line.finish(f"{microseconds:6.1f} us             median, access to app and back")


def settled_ledger(node: Node) -> dict[str, int]:
    """The last acknowledgements may still be on their way."""
    for _ in retries():
        ledger = node.query("ledger")
        counts = {column: ledger[column] for column in
                  ("sent", "received", "handled", "transmitted", "unconfirmed", "in_flight")}
        dead_letters = sum(ledger["dead_letters"].values())
        if dead_letters or counts["unconfirmed"] or any(ledger["refused"].values()):
            break
        if not counts["in_flight"] and (
                counts["sent"] + counts["received"] == counts["handled"] + counts["transmitted"]):
            return {**counts, "dead_letters": dead_letters}
    raise node.failure(f"messages are lost or unaccounted for: {json.dumps(ledger)}")


def show_ledgers(access: Node, app: Node) -> None:
    ours, theirs = settled_ledger(access), settled_ledger(app)
    print(f"\n  {'Ledger':<14}{access.name:>14}{app.name:>14}")
    for column in ours:
        print(f"  {column.replace('_', ' '):<14}{ours[column]:>14,}{theirs[column]:>14,}")
    if (ours["transmitted"], ours["received"]) != (theirs["received"], theirs["transmitted"]):
        raise Failure("one node did not receive what the other transmitted")
    print("\nBoth ledgers balance: sent + received = handled + transmitted.")


def run(path: str | None) -> None:
    with interrupts.waiting():
        requests = sample_requests() if path is None else read_requests(path)
    print("Brant demo: two brantd processes joined by a DPDK memif port, which is\n"
          "shared memory standing in for a NIC.\n")
    with contextlib.ExitStack() as cleanup:
        # Relative names keep the sockets' paths short, however long $TMPDIR is.
        os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="brant-demo-")))
        # A node that is killed while it starts cannot remove DPDK's folders, so they go here too.
        # The memif driver takes only an absolute path.
        os.environ["RUNTIME_DIRECTORY"] = "/proc/self/cwd"
        with row("Nodes", "starting...") as line:
            app, access = start_nodes(cleanup)
            shared = ", sharing one CPU" if len(os.sched_getaffinity(0)) == 1 else ""
            line.finish(f"access and app: one lcore each{shared}, a fresh key, no hugepages")
        send_requests(access, requests, path or "the sample")
        measure(access)
        show_ledgers(access, app)
        access.stop()
        app.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", metavar="FILE.jsonl",
                        help="send these lines, each a JSON value, instead of sample requests")
    path = parser.parse_args().file
    try:
        with interrupts.deferred():
            run(path)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (Failure, OSError) as failure:
        sys.exit(f"brant-demo: {failure}")


if __name__ == "__main__":
    main()
