"""Namespaces of a program's own, with no root: a bridge, and a network namespace for each node."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import interrupts

FOLDER_VARIABLE = "BRANT_ISOLATED_FOLDER"


def run(*command: str | Path, text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stderr.strip()}")
    return result.stdout


def run_isolated(folder: str, user: str) -> int:
    """Run this program again in new namespaces. However that ends, no process is left in them."""
    process = subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", "unshare", f"--map-user={user}", "--map-group=0",
         "--keep-caps", "--net", "--mount", "--ipc", "--pid", "--mount-proc", "--kill-child",
         sys.executable, *sys.argv], start_new_session=True,
        env=os.environ | {FOLDER_VARIABLE: folder, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})
    try:
        with interrupts.waiting():
            return process.wait()
    finally:
        # Process 1 ignores a signal that comes before it has a handler.
        while process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)


def is_isolated() -> bool:
    # Only the first process of a new PID namespace is number 1, and its end ends all the others.
    return os.getpid() == 1 and FOLDER_VARIABLE in os.environ


def settle_in() -> Path:
    """Make the bridge, in a program that is isolated. Return the folder that it was given."""
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    run("mount", "-t", "tmpfs", "run", "/run")
    run("ip", "link", "add", "name", "switch", "up", "type", "bridge")
    return Path(os.environ[FOLDER_VARIABLE])


def add_cable(node: str, device: str) -> None:
    """The bridge's end of it is NODE-DEVICE."""
    run("ip", "-batch", "-", text=f"""
        link add {node}-{device} type veth peer name {device} netns {node}
        link set {node}-{device} master switch up""")


def add_node(node: str, address: str) -> None:
    """Make its namespace, with the device `kernel` at that address."""
    run("ip", "netns", "add", node)
    add_cable(node, "kernel")
    # With one segment to a packet, the bridge drops datagrams and not whole trains of them.
    run("ip", "-netns", node, "-batch", "-", text=f"""address add {address}/24 dev kernel
        link set lo up
        link set kernel gso_max_segs 1 up""")


def ingress_chain(port: str, rules: list[str]) -> str:
    """For a netdev table of nftables: what is done to frames as they enter the bridge."""
    return "\n".join([f"chain from-{port} {{",
                      f'type filter hook ingress device "{port}" priority 0', *rules, "}\n"])


def some_datagrams(percent: float) -> str:
    """The start of a rule, which matches that share of the UDP datagrams."""
    return f"meta l4proto udp numgen random mod 10000 < {round(percent * 100)}"
