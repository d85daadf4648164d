"""PostgreSQL for tests: servers, a journal's database, and a way to call the backend directly."""

import shutil
import subprocess
import sys

import pytest

from support import cache
from support.nodes import BUILD, PATIENCE_S, ROOT, wait_for

sys.path.append(str(ROOT / "bench"))

import postgres  # noqa: E402

BACKEND = BUILD / "mgmt/modules/postgresql.so"
needs_postgresql = pytest.mark.skipif(not postgres.PROGRAMS, reason="PostgreSQL is not installed")


class Server(postgres.Server):
    """It copies the run's first data folder, which costs a tenth as much as initdb."""

    def make_data(self):
        if self.primary:
            super().make_data()
            return
        with cache.entry("postgres") as kept:
            password = kept / "password"  # Written last.
            if not password.exists():
                super().make_data()
                kept.mkdir(exist_ok=True)
                subprocess.run(["cp", "-a", self.data, kept], check=True)
                password.write_text(self.password)
                return
        self.password = password.read_text()
        if postgres.ACCOUNT:
            shutil.chown(self.folder, postgres.ACCOUNT.pw_uid)
        subprocess.run(["cp", "-a", kept / "data", self.folder], check=True)


class Database:
    def __init__(self, server, name=None):
        self.server = server
        self.name = name or server.create_database()
        self.url = server.url(self.name)

    def sql(self, text):
        return self.server.sql(text, self.name)

    def transaction(self, text):
        return self.server.transaction(text, self.name)

    def await_waiter(self, event="wait_event_type = 'Lock'"):
        """The process id of a session that waits."""
        return wait_for(lambda: self.sql("SELECT pid FROM pg_stat_activity"
                                         f" WHERE datname = current_database() AND {event}"))


class Probe:
    """An open store. Its commands are in tests/mgmt/postgresql/probe.c."""

    def __init__(self, site, url, timeout_s=PATIENCE_S):
        self.process = subprocess.Popen(
            [BUILD / "tests/mgmt/journal_probe", BACKEND, url, str(int(timeout_s * 1000))],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        site.clients.append(self.process)

    def opened(self):
        assert self.answer() == "OK"
        return self

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().strip()

    def __call__(self, command):
        self.send(command)
        return self.answer()

    def insist(self, command):
        """Repeat it while nothing was done, as a node does."""
        return wait_for(lambda: not (answer := self(command)).startswith("ENOTCONN") and answer)

    def feed(self, tag, offset="", count=0):
        """The records, once there are `count`, and the offset after them."""
        def read():
            outcome, *records, after = self.insist(f"feed {tag} {offset}").split()
            assert outcome == "OK"
            return len(records) >= count and (records, after)
        return wait_for(read)


@pytest.fixture(scope="session")
def shared_server():
    with Server() as server:
        yield server


@pytest.fixture
def database(shared_server):
    """An empty database, on a server that the test must leave running."""
    return Database(shared_server)
