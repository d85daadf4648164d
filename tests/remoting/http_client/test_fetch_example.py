"""The HTTP client's shared library, in a module of brantd."""

import subprocess
import sys
from pathlib import Path

from support.nodes import BUILD


def test_the_example_counts_the_lines_of_a_streamed_page(site):
    server = subprocess.Popen([sys.executable, "-BS", Path(__file__).with_name("origin.py")],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    site.clients.append(server)
    port = int(server.stdout.readline().split()[0])
    node = site.node().start("--module", BUILD / "docs/examples/fetch.so",
                             "--set", f"fetch.url=http://127.0.0.1:{port}/large")

    assert node.ask("/user/reader", "measure", page=str(251 * 10000)) == {
        "lines": 10000, "status": 200, "failure": ""}
    assert "lead elsewhere" in node.ask("/user/reader", "measure", page="..")["failure"]
    assert not any(node.settled_ledger()["dead_letters"].values())
