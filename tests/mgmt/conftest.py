"""Fixtures for tests that run nodes in network namespaces."""

import pytest

pytest.register_assert_rewrite("support.clusters")

from support.namespaces import namespace, start  # noqa: E402, F401
