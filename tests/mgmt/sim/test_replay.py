"""A seed of the simulator gives the same run in another process, with other addresses."""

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
    assert story(seed, MALLOC_PERTURB_="165", MALLOC_MMAP_THRESHOLD_="4096") == first
