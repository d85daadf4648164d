"""docs/examples/bulk.c between two brantd processes."""

import errno
import json
import re
from pathlib import Path

from support.nodes import BUILD, PATIENCE_S, SANITIZER

MIB = 1 << 20
TOTAL_BYTES = 48 * MIB if SANITIZER else 1024 * MIB


def peak_resident_bytes(node):
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


def what_counting_gives(size):
    words = size // 8
    return {"bytes": size, "sum": words * (words - 1) // 2 % 2**64,
            "checksum": (words - 1) * words * (words + 1) // 6 % 2**64, "error": 0}


def test_a_gigabyte_goes_to_a_slow_sink_on_another_node_with_flat_memory(site):
    nodes = well, tank = site.node("well"), site.node("tank")
    key = site.key()
    # Freed memory that a sanitizer keeps back would count as growth.
    site.environment["ASAN_OPTIONS"] = (site.environment.get("ASAN_OPTIONS", "")
                                        + ":quarantine_size_mb=1")
    for node in nodes:
        node.start("--set", f"peers={well.address},{tank.address}", "--key-file", key,
                   "--module", BUILD / "docs/examples/bulk.so")

    def fetch(size, bytes_per_second, source="brant://well/user/well"):
        order = {"bytes": size, "bytes_per_second": bytes_per_second, "from": source}
        # On a busy machine each window waits for both nodes' turns on a core.
        asker = tank.pipe("--json", "ask", "/user/tank", "fetch", json.dumps(order),
                          timeout=4 * PATIENCE_S)
        answer, complaint = asker.communicate()
        assert asker.returncode == 0, complaint
        return json.loads(answer)

    assert fetch(8 * MIB, 1000 * MIB) == what_counting_gives(8 * MIB)
    before = [peak_resident_bytes(node) for node in nodes]
    assert fetch(TOTAL_BYTES, TOTAL_BYTES // (1 if SANITIZER else 4)) == what_counting_gives(
        TOTAL_BYTES)
    growth = [peak_resident_bytes(node) - peak for node, peak in zip(nodes, before)]
    assert max(growth) < 16 * MIB, growth
    for node in nodes:
        assert not any(node.settled_ledger()["dead_letters"].values())
    assert fetch(MIB, MIB, "/user/none")["error"] == -errno.ECOMM
