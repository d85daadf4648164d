"""Fixtures for tests that run nodes in network namespaces, or with a database."""

import pytest

pytest.register_assert_rewrite("support.clusters", "support.databases")

from support.namespaces import namespace, start  # noqa: E402, F401
from support.databases import database, shared_server  # noqa: E402, F401
