"""A throwaway PostgreSQL server on loopback, for tests and benchmarks.

    with Server() as server:
        url = server.url(server.create_database())
"""

import contextlib
import itertools
import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HOST = "127.0.0.1"
PORTS = range(30016, 32768)  # Below the kernel's own, and above those of the tests' nodes.
SUPERUSER = "brant"
PATIENCE_SECONDS = 60
# PostgreSQL refuses to run as root.
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
# Debian keeps the server's programs off the PATH.
INITDB = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"),
             key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
PROGRAMS = Path(INITDB).resolve().parent if INITDB else None


def program(name: str) -> str:
    if not PROGRAMS:
        raise RuntimeError("PostgreSQL is not installed; run: ./run packages postgresql")
    return str(PROGRAMS / name)


def as_server(name: str, *arguments: str) -> list[str]:
    """A command that runs as the server's user, and ends if the calling thread does."""
    user = [f"--reuid={ACCOUNT.pw_uid}", f"--regid={ACCOUNT.pw_gid}",
            "--clear-groups"] if ACCOUNT else []
    return ["setpriv", *user, "--pdeathsig=QUIT", program(name), *arguments]


def reserve_port(claim: socket.socket) -> int:
    """A free port, which no other server takes while `claim` is open."""
    while True:
        port = random.SystemRandom().choice(PORTS)
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind((HOST, port))
            claim.bind(f"\0brant-postgres-{port}")
            return port


class Server:
    """It runs inside a `with`. The keywords are settings. With `primary`, it is a standby."""

    def __init__(self, primary: "Server | None" = None, **settings: str) -> None:
        self.primary = primary
        self.settings = settings
        self.password: str = primary.password if primary else secrets.token_hex(12)
        self.process: subprocess.Popen[bytes] | None = None
        self.launcher: list[str] = []  # A command through which the next start goes.
        self.frozen: list[int] = []
        self.numbers = itertools.count(1)

    def __enter__(self) -> "Server":
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="brant-pg-")))
            self.data = self.folder / "data"
            self.port = reserve_port(stack.enter_context(socket.socket(socket.AF_UNIX)))
            self.address = f"{HOST}:{self.port}"
            self.environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
            stack.callback(self.stop, signal.SIGQUIT)
            self.make_data()
            self.start()
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.cleanup.close()

    def make_data(self) -> None:
        password = self.folder / "password"
        password.write_text(self.password)
        for path in (self.folder, password) if ACCOUNT else ():
            shutil.chown(path, "nobody")
        if self.primary:
            self.run(as_server("pg_basebackup", "-D", str(self.data), "-d", self.primary.url(),
                               "--no-sync", "--checkpoint=fast", "--write-recovery-conf"))
        else:
            self.run(as_server("initdb", "-D", str(self.data), "-U", SUPERUSER, "--no-sync",
                               "--auth=scram-sha-256", f"--pwfile={password}", "-E", "UTF8"))

    def run(self, command: list[str], text: str = "") -> str:
        result = subprocess.run(command, input=text, capture_output=True, text=True,
                                cwd=self.folder, env=self.environment, timeout=PATIENCE_SECONDS)
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        return result.stdout

    def start(self) -> None:
        """Start it, or start it again on the same port, and wait until it takes connections."""
        settings = {"listen_addresses": HOST, "port": str(self.port), "unix_socket_directories": "",
                    "dynamic_shared_memory_type": "mmap", **self.settings}
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.launcher + as_server("postgres", "-D", str(self.data),
                                          *(f"--{key}={value}" for key, value in settings.items())),
                stdout=log, stderr=log, cwd=self.folder, env=self.environment)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.is_ready(self.process.pid):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")
            time.sleep(0.01)

    def is_ready(self, pid: int) -> bool:
        with contextlib.suppress(FileNotFoundError):
            words = (self.data / "postmaster.pid").read_text().split()
            return words[:1] == [str(pid)] and words[-1] == "ready"
        return False

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is a fast shutdown. SIGQUIT is an immediate one, which is like a crash."""
        if self.process:
            self.process.send_signal(how)
            self.thaw()
            self.process.wait(PATIENCE_SECONDS)
            self.process = None

    def freeze(self) -> None:
        """Stop every process, so that connections stay open and nothing answers."""
        assert self.process
        self.signal_each([self.process.pid], signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        children = subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(self.process.pid)])
        self.frozen = [*map(int, children.split()), self.process.pid]
        self.signal_each(self.frozen, signal.SIGSTOP)

    def thaw(self) -> None:
        self.signal_each(self.frozen, signal.SIGCONT)
        self.frozen = []

    @staticmethod
    def signal_each(pids: list[int], number: signal.Signals) -> None:
        for pid in pids:
            os.kill(pid, number)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def url(self, database: str = "postgres", *others: "Server") -> str:
        """With `others`, it names their hosts too."""
        hosts = ",".join(server.address for server in (self, *others))
        return f"postgresql://{SUPERUSER}:{self.password}@{hosts}/{database}"

    def psql(self, database: str) -> list[str]:
        return [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url(database)]

    def sql(self, text: str, database: str = "postgres") -> str:
        """Run statements. The result has a line for each row, with | between its columns."""
        return self.run(self.psql(database), text).strip()

    @contextlib.contextmanager
    def transaction(self, text: str, database: str = "postgres") -> Iterator[None]:
        """Run statements, and commit them only at the end of the `with`."""
        with subprocess.Popen(self.psql(database), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True, env=self.environment) as session:
            assert session.stdin and session.stdout
            print(f"BEGIN; {text};\n\\echo begun", file=session.stdin, flush=True)
            if "begun\n" not in session.stdout:
                raise RuntimeError(f"this failed: {text}")
            yield
            session.communicate("COMMIT;", PATIENCE_SECONDS)

    def dump(self, database: str) -> str:
        return self.run([program("pg_dump"), "--no-owner", self.url(database)])

    def create_database(self) -> str:
        """Make an empty one, and return its name."""
        name = f"journal_{next(self.numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name
