"""Real nodes in network namespaces, through a bridge on which nftables drops datagrams."""

import json
import subprocess

import pytest
from support.nodes import BUILD, SANITIZER, is_at_rest

MESSAGES = 300_000 if SANITIZER else 10_000_000

pytestmark = pytest.mark.usefixtures("isolation")


@pytest.mark.parametrize("receiver", ["af_packet", "kernel"])
def test_a_stream_arrives_intact_through_ten_percent_loss(receiver):
    result = subprocess.run([BUILD / "bench/loss/brant-loss", "--receiver", receiver,
                             "--loss", "10", "--messages", str(MESSAGES)],
                            capture_output=True, text=True, timeout=280)
    assert result.returncode == 0, result.stderr
    run = json.loads(result.stdout)
    assert (run["delivered"], run["faults"]) == (MESSAGES, 0)
    assert 0.08 < run["datagrams_dropped"] / run["datagrams_offered"] < 0.12
    sender, sink = run["ledgers"]
    assert is_at_rest(sender) and is_at_rest(sink)
    assert sender["transmitted"] == sink["received"] >= MESSAGES
    assert sender["unconfirmed"] == 0
