"""The comparison of `web` with Node's HTTP server runs, and reports both."""

import re
import shutil

import pytest

from support.nodes import BUILD


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_it_prints_both_rates_and_their_ratio(site):
    result = site.run(BUILD / "bench/http/brant-http-bench", "--rounds", "1", "--seconds", "1",
                      "--connections", "1", "--warm-up", "0")
    assert result.returncode == 0, result.stderr
    text = result.stdout.decode().replace(",", "")
    ours, theirs = (int(re.search(rf"{name} +(\d+)", text)[1]) for name in ("Brant", "Node"))
    assert float(re.search(r"rates: ([\d.]+)", text)[1]) == pytest.approx(ours / theirs, abs=0.02)
