"""The comparison of `push` with npm's socket.io runs, and reports both."""

import re

import pytest

from support.nodes import BUILD
from support.stock import needs_npm


@needs_npm
def test_it_prints_echoes_and_memory_with_their_ratios(site):
    result = site.run(BUILD / "bench/push/brant-push-bench", "--rounds", "1", "--seconds", "0.1",
                      "--connections", "2", "--warm-up", "0", "--idle", "300", "--settle", "0")
    assert result.returncode == 0, result.stderr
    text = result.stdout.decode().replace(",", "")
    ours, theirs, ratios = ([float(figure) for figure in re.findall(rf"{label} +([-\d.]+)", text)]
                            for label in ("Brant", "socket.io", "Ratio of the \\w+:"))
    assert len(ratios) == 2 and ours[0] > 0
    assert ratios == pytest.approx([a / b for a, b in zip(ours, theirs)], rel=0.01, abs=0.02)
