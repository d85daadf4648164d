"""Fixtures for tests that run real processes."""

import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("support.installs", "support.machine", "support.nodes")

from support.nodes import Site  # noqa: E402


@pytest.fixture
def site():
    """A place to start nodes. Those that still run at the end must stop cleanly."""
    # pytest's own folders can be too long for the path of a Unix socket.
    with tempfile.TemporaryDirectory(prefix="brant-") as folder, Site(Path(folder)) as made:
        yield made
