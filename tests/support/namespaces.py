"""Helper processes, and network namespaces for them. A conftest.py imports the fixtures."""

import os
import select
import subprocess

import pytest

from support.nodes import PATIENCE_S

HOLD = ["sh", "-c", "echo made; exec cat"]


class Process:
    """A program that ends with its input, and reports line by line."""

    def __init__(self, *command):
        self.process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def line(self):
        assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "it fell silent"
        return self.process.stdout.readline().decode().strip()

    def expect(self, *lines):
        for line in lines:
            assert self.line() == line
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        """End it, and return its counters."""
        output = self.process.communicate(timeout=PATIENCE_S)[0].decode()
        assert self.process.returncode == 0, output
        pairs = (line.split() for line in output.splitlines() if " " in line)
        return {name: int(count) for name, count in pairs}


@pytest.fixture
def start():
    started = []

    def start_process(*command):
        started.append(Process(*command))
        return started[-1]

    yield start_process
    for process in started:
        process.kill()


@pytest.fixture
def namespace(start):
    """The command prefix that enters an empty network namespace."""
    holder = start("unshare", "--map-root-user", "--net", *HOLD)
    if (answer := holder.line()) != "made":
        pytest.skip(f"no network namespace: {answer}")
    return entrance(holder.process.pid)


def entrance(pid):
    return ["nsenter", "--target", str(pid), "--user", "--net", "--preserve-credentials",
            "env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin"]


def nest(start, namespace):
    """Make a namespace that cables from `namespace` can reach. Return its `netns` and prefix."""
    pid = start(*namespace, "unshare", "--net", *HOLD).expect("made").process.pid
    return pid, entrance(pid)


def ip(namespace, script):
    subprocess.run([*namespace, "ip", "-batch", "-"], input=script, text=True, check=True)


def nft(namespace, script):
    subprocess.run([*namespace, "nft", "-f", "-"], input=script, text=True, check=True)
