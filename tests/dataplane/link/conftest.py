"""Helper processes, and network namespaces for them."""

import os
import select
import subprocess

import pytest

from support.nodes import PATIENCE_S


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
    holder = start("unshare", "--map-root-user", "--net", "sh", "-c", "echo made; exec cat")
    if (answer := holder.line()) != "made":
        pytest.skip(f"no network namespace: {answer}")
    return ["nsenter", "--target", str(holder.process.pid), "--user", "--net",
            "--preserve-credentials", "env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin"]


@pytest.fixture
def cable(namespace):
    """A veth pair: `port` is for DPDK, and `kernel` has the address 10.9.0.2."""
    script = """link add port address 02:00:00:00:00:01 type veth peer name kernel
                address add 10.9.0.2/24 dev kernel
                link set kernel gso_max_segs 1 up
                link set port up"""
    subprocess.run([*namespace, "ip", "-batch", "-"], input=script, text=True, check=True)
    return namespace
