"""Fixtures for tests that run real processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("support.installs", "support.machine", "support.nodes")

from contract import shapes  # noqa: E402
from support import cache  # noqa: E402
from support.nodes import SANITIZER, Site, output_checks  # noqa: E402

output_checks.append(shapes.check_run)

# Too costly for either sanitizer: many nodes, a browser, or load that other tests repeat.
PLAIN_ONLY = [
    "bench/test_compare.py",
    "bench/test_cluster_bench.py", "bench/test_demo.py", "bench/test_failover.py",
    "bench/test_http_bench.py", "bench/test_push_bench.py", "mgmt/sim/test_sim_programs.py",
    "mgmt/test_cluster_founding.py", "mgmt/test_cluster_network.py", "remoting/push/test_chat.py",
    "remoting/push/test_push_failover.py",
    "bench/test_soak.py", "bench/test_soak_checker.py",
    # It loads the libraries into Python, which a sanitizer cannot do.
    "contract/test_contract.py",
    # They only read or compile files.
    "contract/test_inline.py", "test_docs.py",
]

# The plain build runs every test, and one sanitizer or both run each of the others again.
# BRANT_SANITIZE_ALL=1 leaves none of these out.
collect_ignore = {
    "thread": [
        *PLAIN_ONLY,
        # One thread, where ThreadSanitizer can find nothing.
        "mgmt/operation/test_doctor.py", "mgmt/operation/test_help.py", "test_seeds.py",
        # Many starts of processes, whose threads do what they do in other tests.
        "bench/test_bench.py", "bench/test_journal_bench.py", "bench/test_loss.py",
        "dataplane/link/test_link_processes.py", "dataplane/link/test_network.py",
        "mgmt/operation/test_monitoring.py", "mgmt/operation/test_peer_bench.py",
        "mgmt/operation/test_why.py", "mgmt/sharding/test_shard_commands.py",
        "mgmt/sharding/test_stopping.py", "mgmt/test_brantctl.py", "mgmt/test_cluster_lease.py",
        "mgmt/test_journal_commands.py", "mgmt/test_leveldb.py", "mgmt/test_peers.py",
        "mgmt/test_postgresql.py", "mgmt/test_tcp.py",
        # Each connector is one actor, on a stream core that has its own tests of threads.
        "remoting/connectors",
        # The server has one thread, whose traffic with lcores test_web_module.py covers.
        "remoting/http/test_http_server.py", "remoting/http/test_http_shortages.py",
        "remoting/http/test_websockets.py", "remoting/http_client/test_fetch_example.py",
        # Most of its time goes on Node.
        "remoting/push/test_stock_client.py",
    ],
    "address": [
        *PLAIN_ONLY,
        # These are about threads, and the simulator takes the same code through the same steps.
        "mgmt/test_cluster_life.py", "mgmt/test_cluster_sharding.py", "mgmt/test_two_nodes.py",
        # Only a script runs.
        "remoting/connectors/test_broker_package.py",
    ],
}.get(None if os.environ.get("BRANT_SANITIZE_ALL") else SANITIZER, [])


def is_worker(config):
    return hasattr(config, "workerinput")


def pytest_configure(config):
    if not is_worker(config):
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(cache.opened())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    """Each parallel worker would otherwise spend seconds on rewriting the same assertions."""
    with cache.bytecode() if is_worker(collector.config) else contextlib.nullcontext():
        yield


@pytest.fixture
def site():
    """A place to start nodes. Those that still run at the end must stop cleanly."""
    # pytest's own folders can be too long for the path of a Unix socket.
    with tempfile.TemporaryDirectory(prefix="brant-") as folder, Site(Path(folder)) as made:
        yield made


@pytest.fixture
def isolation():
    """For programs that make namespaces of their own."""
    probe = subprocess.run(["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork",
                            "--mount-proc", "true"], capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"no namespaces: {probe.stderr}")
