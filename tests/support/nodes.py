"""Starts brantd processes and runs brantctl against them."""

import contextvars
import errno
import json
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
BUILD = Path(os.environ.get("BRANT_BUILD", ROOT / "build")).resolve()
SANITIZER = os.environ.get("BRANT_SANITIZER")
PLAIN_BRANTCTL = os.environ.get("BRANT_PLAIN_BRANTCTL")
TRAP = b"Brant crashed with SIGILL\n  address:"  # How undefined behaviour ends a sanitized node.
PATIENCE_S = 60  # For what must happen; only a failing test waits this long.
PORTS_PER_NODE = 8
LOG_TAIL_BYTES = 8000
COMMON_QUERIES = "ask", "ledger", "members", "status"  # Scores of tests make each of these.

is_polling = contextvars.ContextVar("is_polling", default=False)
output_checks = []  # Each is given the words and the output of every run().


def wait_for(condition):
    """Return the first true result of `condition()`."""
    began = time.monotonic()
    context = contextvars.copy_context()
    while not (result := context.run(condition)):
        context.run(is_polling.set, True)
        waited = time.monotonic() - began
        assert waited < PATIENCE_S, "the condition never held"
        # Most looks start a process, so a long wait looks less often.
        time.sleep(min(0.01 + waited / 8, 0.25))
    return result


def run(*command, input=b"", **options):
    """Run a program to its end. Its output is bytes, and its errors are text."""
    words = [os.fspath(word) for word in command]
    result = subprocess.run(words, input=input, capture_output=True, timeout=PATIENCE_S, **options)
    result.stderr = result.stderr.decode()
    for check in output_checks:
        check(list(map(os.fsdecode, words)), result.stdout)
    return result


def is_free(port):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def is_at_rest(ledger):
    ended = ledger["handled"] + ledger["transmitted"] + ledger["unconfirmed"]
    return not ledger["in_flight"] and (
        ledger["sent"] + ledger["received"] == ended + sum(ledger["dead_letters"].values()))


class Node:
    """One node's name, addresses and process. It can be started again after it has ended."""

    def __init__(self, site, name):
        self.site = site
        self.name = name
        self.port = site.reserve_ports()
        self.address = f"127.0.0.1:{self.port}"
        self.control = site.folder / f"{name}.sock"
        self.log_path = site.folder / f"{name}.log"
        self.process = None

    def command(self, *arguments):
        return [self.site.programs / "brantd", "--name", self.name, "--listen", self.address,
                "--control", self.control, *arguments]

    def check_for_trap(self):
        assert not self.log_path.exists() or TRAP not in self.log_path.read_bytes(), self.log()

    def spawn(self, command):
        self.check_for_trap()
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log,
                                            cwd=self.site.folder, env=self.site.environment)
        return self

    def start(self, *arguments):
        return self.spawn(self.command(*arguments)).await_ready()

    def await_ready(self):
        wait_for(lambda: self.process.poll() is not None
                 or self.ctl("ready", timeout=0.2).returncode == 0)
        assert self.process.returncode is None, self.log()
        return self

    def refusal(self, *arguments):
        """The one line with which brantd refuses to start."""
        result = self.site.run(*self.command(*arguments))
        assert result.returncode in (1, 2), result.stderr
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr

    def stop(self, stop_signal=signal.SIGTERM):
        self.process.send_signal(stop_signal)
        return self.process.wait(PATIENCE_S)

    def pause(self):
        """Its threads run on for a moment after the signal is sent, so this waits for them."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def log(self):
        return self.log_path.read_text()

    def ctl_command(self, *arguments, timeout=PATIENCE_S / 2):
        program = self.site.programs / "brantctl"
        # A sanitized one is slow to start, and would only do again what it has done.
        if PLAIN_BRANTCTL and (is_polling.get() or arguments == ("ready",)):
            program = PLAIN_BRANTCTL
        return [program, "--control", self.control, "--timeout", str(timeout), *arguments]

    def ctl(self, *arguments, input=b"", **options):
        return self.site.run(*self.ctl_command(*arguments, **options), input=input)

    def pipe(self, *arguments, **options):
        """Start brantctl with pipes, for a test that talks to it bit by bit."""
        process = subprocess.Popen(self.ctl_command(*arguments, **options), stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        self.site.clients.append(process)
        return process

    def query(self, *arguments):
        context = contextvars.copy_context()
        if arguments in self.site.queries:  # The same question again is a poll too.
            context.run(is_polling.set, True)
        elif arguments[0] in COMMON_QUERIES and not is_polling.get():
            self.site.queries.add(arguments)
        result = context.run(self.ctl, "--json", *arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def tell(self, target, message_type, **fields):
        result = self.ctl("tell", target, message_type, json.dumps(fields))
        assert result.returncode == 0, result.stderr

    def ask(self, target, message_type, **fields):
        return self.query("ask", target, message_type, json.dumps(fields))

    def failure(self, *arguments):
        """The reason for which a command fails."""
        result = self.ctl("--json", *arguments)
        assert result.returncode == 1, result.stdout
        return json.loads(result.stdout)["error"]

    def settled_ledger(self):
        """The ledger, once nothing is in flight and it balances."""
        return wait_for(lambda: is_at_rest(ledger := self.query("ledger")) and ledger)

    def peer(self, address):
        return next((peer for peer in self.query("status")["peers"]
                     if peer["address"] == address), {})

    def await_peer(self, other, state="active"):
        wait_for(lambda: self.peer(other.address).get("state") == state)


class Site:
    """A temporary folder, and the processes that a test has started in it."""

    def __init__(self, folder):
        self.folder = folder
        self.programs = BUILD
        # The default control socket then lies in the folder too.
        self.environment = os.environ | {"XDG_RUNTIME_DIR": str(folder), "LC_ALL": "C"}
        # So do DPDK's sockets, by a name that is short enough for them.
        self.environment["RUNTIME_DIRECTORY"] = "/proc/self/cwd"
        self.nodes = []
        self.clients = []
        self.claims = []
        self.queries = set()

    def node(self, name="solo"):
        self.nodes.append(Node(self, name))
        return self.nodes[-1]

    def run(self, *command, **options):
        return run(*command, cwd=self.folder, env=self.environment, **options)

    def key(self, name="cluster.key"):
        program = PLAIN_BRANTCTL or self.programs / "brantctl"
        assert self.run(program, "keygen", name).returncode == 0
        return self.folder / name

    def reserve_ports(self):
        """A run of loopback ports below the kernel's own, which a parallel run will not take."""
        while True:
            first = random.SystemRandom().randrange(10000, 30000, PORTS_PER_NODE)
            claim = socket.socket(socket.AF_UNIX)
            self.claims.append(claim)
            try:
                claim.bind(f"\0brant-test-ports-{first}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                if all(map(is_free, range(first, first + PORTS_PER_NODE))):
                    return first

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for node in self.nodes:
            if node.log_path.exists():  # pytest shows this if the test fails.
                tail = node.log_path.read_bytes()[-LOG_TAIL_BYTES:]
                print(f"--- {node.name}\n{tail.decode(errors='replace')}")
        for client in self.clients:
            with client:
                client.kill()
        running = [node for node in self.nodes if node.process and node.process.returncode is None]
        try:
            for node in running:
                node.process.send_signal(signal.SIGCONT)
                node.process.terminate()
            for node in running:
                assert node.process.wait(PATIENCE_S) == 0, node.log()
            for node in self.nodes:
                node.check_for_trap()
        finally:
            for node in running:
                node.process.kill()
                node.process.wait()
            for claim in self.claims:
                claim.close()
