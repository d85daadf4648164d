#!/usr/bin/python3
"""Stream numbered messages between two nodes through a bridge that drops datagrams.

It prints a line of JSON for each loss rate. All of it runs in namespaces of its own, with no root.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import interrupts
import network
from network import run

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent.parent
PATIENCE_SECONDS = 240
LINKS = ("af_packet", "kernel")


@dataclass
class Node:
    name: str
    number: int
    link: str
    folder: Path

    @property
    def listen(self) -> str:
        return f"10.9.0.{self.number}:7470"

    def bridge_ports(self) -> list[str]:
        return [f"{self.name}-kernel", f"{self.name}-port"]

    def plug_in(self) -> None:
        """Give it a namespace with two cables to the bridge: the kernel's, and one for DPDK."""
        network.add_node(self.name, f"10.9.0.{self.number}")
        network.add_cable(self.name, "port")
        run("ip", "-netns", self.name, "link", "set", "port", "arp", "off", "up")

    def command(self, seed: str) -> list[str | Path]:
        port = ["--port", "net_af_packet0,iface=port",
                "--port-address", f"10.9.0.{100 + self.number}/24"]
        return ["ip", "netns", "exec", self.name, PROGRAMS / "brantd", "--name", self.name,
                "--listen", self.listen, "--peer", seed, "--key-file", self.folder / "key",
                "--control", self.folder / self.name, "--module", HERE / "stream.so",
                "--set", "log.level=warning", "--set", "cpus=none",
                *(port if self.link == "af_packet" else [])]

    def query(self, *words: str) -> Any:
        return json.loads(run(PROGRAMS / "brantctl", "--control", self.folder / self.name,
                              "--timeout", str(PATIENCE_SECONDS), "--json", *words))

    def ledger_at_rest(self) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (ledger := self.query("ledger"))["in_flight"] and time.monotonic() < deadline:
            time.sleep(0.02)
        return ledger


@contextlib.contextmanager
def running(node: Node, seed: str) -> Iterator[None]:
    with subprocess.Popen(node.command(seed)) as process:
        try:
            while not (node.folder / node.name).exists():
                if process.poll() is not None:
                    sys.exit(f"brant-loss: node {node.name} did not start")
                time.sleep(0.01)
            run(PROGRAMS / "brantctl", "--control", node.folder / node.name, "ready")
            yield
        finally:
            process.terminate()
    if process.returncode:
        sys.exit(f"brant-loss: node {node.name} ended with status {process.returncode}")


def set_loss(nodes: list[Node], percent: float) -> None:
    """Drop that share of the UDP datagrams that enter the bridge, handshakes among them."""
    rules = ["meta l4proto udp counter name offered",
             f"{network.some_datagrams(percent)} counter name dropped drop"]
    chains = "".join(network.ingress_chain(port, rules)
                     for node in nodes for port in node.bridge_ports())
    run("nft", "-f", "-", text=f"""flush ruleset
        table netdev loss {{
            counter offered {{}}
            counter dropped {{}}
            {chains}
        }}""")


def read_datagram_counts() -> dict[str, int]:
    entries = json.loads(run("nft", "--json", "list", "counters"))["nftables"]
    return {f"datagrams_{entry['counter']['name']}": entry["counter"]["packets"]
            for entry in entries if "counter" in entry}


def measure(nodes: list[Node], percent: float, messages: int) -> dict[str, Any]:
    set_loss(nodes, percent)
    request = {"count": messages, "sink": f"brant://{nodes[1].name}/user/sink"}
    result = nodes[0].query("ask", "/user/source", "pour", json.dumps(request))
    return {"loss_percent": percent, "delivered": result["count"], "faults": result["faults"],
            "messages_per_second": round(result["count"] * 1e9 / result["took_ns"]),
            **read_datagram_counts(), "ledgers": [node.ledger_at_rest() for node in nodes]}


def stream(options: argparse.Namespace, folder: Path) -> None:
    nodes = [Node("a", 1, options.sender, folder), Node("b", 2, options.receiver, folder)]
    run(PROGRAMS / "brantctl", "keygen", folder / "key")
    for node in nodes:
        node.plug_in()
    set_loss(nodes, options.loss[0])
    with running(nodes[0], nodes[1].listen), running(nodes[1], nodes[0].listen):
        for percent in options.loss:
            print(json.dumps(measure(nodes, percent, options.messages)), flush=True)


def loss_percent(text: str) -> float:
    if not 0 <= float(text) <= 50:
        raise argparse.ArgumentTypeError("give a percentage from 0 to 50")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="brant-loss", description=__doc__)
    parser.add_argument("--sender", choices=LINKS, default="af_packet")
    parser.add_argument("--receiver", choices=LINKS, default="af_packet")
    parser.add_argument("--messages", type=int, default=10_000_000)
    parser.add_argument("--loss", type=loss_percent, nargs="+", default=[0, 1, 10],
                        metavar="PERCENT", help="in each direction; one run for each")
    options = parser.parse_args()
    try:
        if network.is_isolated():
            stream(options, network.settle_in())
        else:
            with interrupts.deferred(), tempfile.TemporaryDirectory(prefix="brant-") as folder:
                sys.exit(network.run_isolated(folder, user="root"))
    except RuntimeError as failure:
        sys.exit(f"brant-loss: {failure}")


if __name__ == "__main__":
    main()
