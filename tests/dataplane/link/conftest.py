"""A cable for the tests of DPDK ports."""

import pytest

from support.namespaces import ip, namespace, start  # noqa: F401


@pytest.fixture
def cable(namespace):  # noqa: F811
    """A veth pair: `port` is for DPDK, and `kernel` has the address 10.9.0.2."""
    script = """link add port address 02:00:00:00:00:01 type veth peer name kernel
                address add 10.9.0.2/24 dev kernel
                link set kernel gso_max_segs 1 up
                link set port up"""
    ip(namespace, script)
    return namespace
