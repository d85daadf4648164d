"""A prefix and the package, from a clone that is gone. `.ci/package` runs this in an overlay."""

import json
import pwd
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.installs import build_and_load, succeed
from support.nodes import ROOT, run, wait_for
from support.serving import Server
from test_two_nodes import (
    Pair, test_lines_come_back_unchanged_and_in_order_and_the_ledgers_balance as run_the_job)

PREFIX = Path("/opt/brant")
PACKAGE = ROOT / "brant.deb"
CONFIG = Path("/etc/brant/brant.conf")
DATA = Path("/var/lib/brant")
SOCKET_FOLDER = Path("/run/brant")
UNIT = Path("/lib/systemd/system/brant.service")
PKG_CONFIG = "$(pkg-config --cflags --libs brant)"


def dpkg(*arguments):
    result = run("dpkg", *arguments)
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr


@pytest.fixture(scope="module", autouse=True)
def only_in_the_overlay():
    assert Path("/proc/self/mounts").read_text().startswith("root / overlay"), "run .ci/package"


@pytest.fixture
def package(site):
    dpkg("--install", PACKAGE)
    site.programs = Path("/usr/bin")


def as_user(name):
    return ["setpriv", f"--reuid={name}", f"--regid={pwd.getpwnam(name).pw_gid}", "--clear-groups"]


def start_service(site, *arguments):
    """Do as the unit says, without systemd."""
    for folder in (SOCKET_FOLDER, DATA):
        folder.mkdir(mode=0o700, exist_ok=True)
        shutil.chown(folder, "brant", "brant")
    command = re.search("^ExecStart=(.*)", UNIT.read_text(), re.MULTILINE)[1].split()
    node = site.node("service").spawn([*as_user("brant"), *command, *arguments])
    succeed(site, "brantctl", "--timeout", "30", "ready")
    return node


@pytest.mark.parametrize("link", ["udp", "memif"])
def test_the_prefix_runs_the_two_node_job(site, link):
    site.programs = PREFIX / "bin"
    run_the_job(Pair(site, link))


def test_a_module_builds_against_the_prefix_and_loads(site):
    site.programs = PREFIX / "bin"
    site.environment["PKG_CONFIG_PATH"] = str(next(PREFIX.rglob("brant.pc")).parent)
    node = build_and_load(site, PKG_CONFIG + " -Wl,-rpath,$(pkg-config --variable=libdir brant)")
    assert f" {PREFIX}/lib/" in Path(f"/proc/{node.process.pid}/maps").read_text()


@pytest.mark.parametrize("link", ["udp", "memif"])
def test_the_package_runs_the_two_node_job(site, package, link):
    run_the_job(Pair(site, link))


def test_a_module_builds_against_the_package_and_loads(site, package):
    build_and_load(site, PKG_CONFIG)


@pytest.mark.parametrize("is_prefix", [False, True])
def test_http_is_installed(site, package, is_prefix):
    if is_prefix:
        site.programs = PREFIX / "bin"
        site.environment["PKG_CONFIG_PATH"] = str(next(PREFIX.rglob("brant.pc")).parent)
    succeed(site, "sh", "-c",
            f"cc -shared -fPIC -o porter.so {ROOT}/tests/remoting/http/porter.c -Wl,-z,defs "
            "-include brant/http_client.h -Wl,--no-as-needed "
            "$(pkg-config --cflags --libs brant-http brant-http-client) "
            "-Wl,-rpath,$(pkg-config --variable=libdir brant)")
    web = Server(site, "web").start()
    assert web.ask("/hello")[2] == b"Hello, world!\n"
    assert Server(site, "./porter.so", node=site.node("own")).start().ask("/show/")[0] == 200


def test_push_and_the_connectors_are_installed(site, package):
    succeed(site, "sh", "-c",
            f"cc -shared -fPIC -o concierge.so {ROOT}/tests/remoting/push/concierge.c -Wl,-z,defs "
            "-include brant/mqtt.h -include brant/postgresql.h -Wl,--no-as-needed "
            "$(pkg-config --cflags --libs brant-push brant-mqtt brant-postgresql)")
    assert Server(site, "push").start().ask("/socket.io/?EIO=4&transport=polling")[2][:2] == b"0{"


def test_the_package_is_stripped_and_names_the_drivers_that_dpdk_loads(site, package):
    needs = succeed(site, "dpkg-deb", "--field", PACKAGE, "Depends")
    assert all(name in needs for name in ("librte-eal", "librte-mempool-ring", "librte-net-memif"))
    assert "librte-net-ice" in succeed(site, "dpkg-deb", "--field", PACKAGE, "Recommends")
    assert ".symtab" not in succeed(site, "readelf", "--sections", "/usr/bin/brantd")


def test_the_unit_is_valid_and_hardened(site, package):
    result = site.run("systemd-analyze", "verify", "--man=no", UNIT)
    assert result.returncode == 0 and "brant" not in result.stderr, result.stderr
    succeed(site, "systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT)


def test_brantctl_finds_the_service_unless_the_user_has_a_node(site, package):
    def name(*user):
        return json.loads(succeed(site, *user, "brantctl", "--json", "status"))["node"]["name"]

    start_service(site, "--name", "service")
    assert name() == name(*as_user("brant")) == "service"
    refused = site.run(*as_user("nobody"), "brantctl", "status")
    assert refused.returncode == 3 and "run as root" in refused.stderr
    assert site.run(*as_user("nobody"), "cat", CONFIG).returncode == 1

    own = site.node()
    own.spawn(["brantd", "--name", "own", "--listen", own.address])
    wait_for(lambda: name() == "own")


def test_an_upgrade_keeps_the_config_and_a_purge_keeps_the_journal(site, package):
    def count_one_more():
        service = start_service(site)
        total = succeed(site, "brantctl", "ask", "/sharded/counter/1", "add", '{"amount":1}')
        assert service.stop() == 0
        return json.loads(total)["value"]

    edited = CONFIG.read_text().replace("modules = echo", "modules = counter")
    CONFIG.write_text(edited)
    assert count_one_more() == 1
    dpkg("--install", PACKAGE)
    assert count_one_more() == 2

    dpkg("--purge", "brant")
    assert not CONFIG.parent.exists() and not shutil.which("brantd")
    assert subprocess.call(["dpkg-statoverride", "--list", CONFIG.parent]) == 1
    dpkg("--install", PACKAGE)
    CONFIG.write_text(edited)
    assert count_one_more() == 3
