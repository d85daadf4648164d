"""The simulator as programs: its example, and one seed in two processes."""

import os
import subprocess

import pytest

from support.nodes import BUILD


def story(seed, **environment):
    result = subprocess.run(
        [BUILD / "tests/test_sim_remoting", "remoting_keeps_its_promises"], check=True, timeout=60,
        env=os.environ | environment | {"BRANT_SEEDS": str(seed)}, stdout=subprocess.PIPE,
        text=True)
    return result.stdout.partition("Run Summary")[0]


@pytest.mark.parametrize("seed", [1, 2, 3, 2**63])
def test_another_process_tells_the_same_story(seed):
    first = story(seed)
    assert "with the digest" in first
    # The allocator then fills memory with other bytes, and takes it from other places.
    assert story(seed, MALLOC_PERTURB_="165", GLIBC_TUNABLES="glibc.malloc.tcache_count=0") == first


def test_the_example_passes():
    assert subprocess.check_output([BUILD / "docs/examples/outage_test"], text=True,
                                   timeout=60) == "the greeter answered under 20 seeds\n"
