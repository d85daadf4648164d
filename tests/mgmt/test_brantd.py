"""brantd: its flags, its refusals, its modules and how it ends."""

import os
import signal
import socket
import stat
import subprocess

import pytest

from support.nodes import BUILD, ROOT, run, wait_for

DESK = BUILD / "tests/mgmt/desk.so"
FAULTY = BUILD / "tests/mgmt/faulty.so"


def own_network():
    """A prefix that gives a command a network of its own, with nothing but loopback."""
    script = 'PATH=$PATH:/sbin ip link set lo up && exec "$@"'
    prefix = ["unshare", "-Urn", "sh", "-c", script, "sh"]
    if run(*prefix, "true").returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    return prefix


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_actors_and_leaves_nothing(site, stop_signal):
    node = site.node().start("--module", DESK)
    assert stat.S_IMODE(node.control.stat().st_mode) == 0o600
    assert node.stop(stop_signal) == 0
    assert "closing the desk" in node.log()
    assert list(site.folder.iterdir()) == [node.log_path]


def test_a_stuck_handler_cannot_keep_it_from_stopping(site):
    node = site.node().start("--module", DESK, "--set", "shutdown.timeout=10ms")
    assert node.ctl("ask", "/user/stall", "json", "1", timeout=0.5).returncode == 1
    assert node.stop() == 1
    assert "a handler is stuck" in node.log() and not node.control.exists()


def test_with_no_argument_brantctl_finds_one_node_on_loopback(site):
    site.node().spawn([*own_network(), BUILD / "brantd"])
    assert site.run(BUILD / "brantctl", "ready", "--timeout", "30").returncode == 0
    assert b"127.0.0.1:7470" in site.run(BUILD / "brantctl", "status").stdout


def test_flags_override_the_file_wherever_it_is_named(site):
    (site.folder / "node.conf").write_text(
        "name = filed\ncluster = blue\nidle = poll\nmodules = echo\n[memory]\nbudget = 64MiB\n")
    node = site.node("flagged").start(
        "--set", "idle=adaptive", "--set", "cpus=none", "--lcores", "3", "--journal", "memory:",
        "--data-dir", "data/a", "--key-file", site.key(), "-c", "node.conf")
    status = node.query("status")
    assert status["node"].items() >= {"name": "flagged", "cluster": "blue", "idle": "adaptive",
                                      "has_key": True, "listen": node.address}.items()
    assert status["node"]["modules"] == ["echo"]
    assert status["memory"]["budget_bytes"] == 64 << 20
    assert len(status["lcores"]) == 3
    assert status["link"]["address"] == f"127.0.0.1:{node.port + 1}"


@pytest.mark.parametrize("arguments, expected", [
    (["--module", "ecko"], "no module 'ecko'; name one that ships with Brant (counter, echo"),
    (["--module", "absent.so"], "absent.so: No such file"),
    (["--module", ROOT / "meson.build"], "invalid ELF header"),
    (["--module", BUILD / "libbrant.so"], "is not a Brant module"),
    (["--module", "echo", "--module", BUILD / "mgmt/modules/echo.so"], "already loaded"),
    (["--module", FAULTY], "module faulty failed to start"),
    (["--lcores", "65"], "give from 1 to 64"),
    (["--set", "memory.budget=1MiB"], "give from 4MiB"),
    (["--set", "memory.budget=4MiB", "--set", "cpus=none", "--lcores", "2"], "at least 8 MiB"),
    (["--set", "lcore=1"], "did you mean 'lcores'?"),
    (["--set", "lcores"], "KEY=VALUE"),
    (["--name", "a\x1b[2J\n"], "'a?[2J?' for name"),
    (["--key-file", ""], "--key-file is empty"),
    (["--key-file", "absent.key"], "brantctl keygen"),
    (["--key-file", "/proc/sys/kernel/ostype"], "64 hex digits"),
    (["--listen", "localhost:80"], "an IPv4 address and a port"),
    (["--listen", "127.0.0.1:65535"], "65534 or lower"),
    (["--port", "net_memif0"], "--port-address"),
    (["--port", "net_null0", "--port-address", "10.0.0.1/24"], "needs a key"),
    (["--journal", "mysql://db"], "leveldb:DIR"),
    (["--data-dir", "/dev/null/data"], "Not a directory"),
    (["--control", "absent/a.sock"], "its folder does not exist"),
    (["--control", "x" * 200], "at most 107 bytes"),
    (["-c", "absent.conf"], "absent.conf: No such file"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_wrong_start_gets_one_clear_line(site, arguments, expected):
    assert expected in site.node().refusal(*arguments)
    assert not list(site.folder.iterdir())


def test_clashing_message_ids_are_refused_by_name(site):
    refusal = site.node().refusal("--module", DESK, "--module", FAULTY, "--set", "log.level=error")
    assert all(word in refusal for word in ["0x1000", "rival", "faulty", "add", "desk"])


def test_more_lcores_than_cpus_are_refused(site):
    one_cpu = str(min(os.sched_getaffinity(0)))
    result = site.run("taskset", "-c", one_cpu, *site.node().command("--lcores", "2"))
    assert result.returncode == 1 and "2 lcores" in result.stderr


@pytest.mark.parametrize("line", ["lcroes = 2", "lcores = two", "modules = ecko", "cpus = 9999"])
def test_a_fault_in_the_file_names_its_line(site, line):
    (site.folder / "node.conf").write_text(f"# A comment.\n\n{line}\n")
    assert site.node().refusal("-c", "node.conf").startswith("brantd: node.conf:3: ")


@pytest.mark.parametrize("offset", [0, 1], ids=["listen", "data"])
def test_a_busy_port_is_named(site, offset):
    node = site.node()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", node.port + offset))
        assert f"127.0.0.1:{node.port + offset}" in node.refusal()


def test_off_loopback_it_needs_a_key_or_insecure(site):
    node = site.node()
    command = [*own_network(), *node.command("--listen", "0.0.0.0:7470")]
    refused = site.run(*command)
    assert refused.returncode == 1 and "needs a key" in refused.stderr
    assert node.spawn([*command, "--key-file", site.key()]).await_ready().stop() == 0
    node.spawn([*command, "--set", "insecure=true"]).await_ready()
    wait_for(lambda: "no key" in node.log())


def test_a_stale_control_socket_is_taken_over_but_no_live_one_and_no_file(site):
    first, second = site.node("first").start(), site.node("second")
    second.control = first.control
    assert "in use by a running daemon" in second.refusal()
    assert first.query("ready")["node"] == "first"
    first.stop(signal.SIGKILL)
    assert first.control.exists() and first.ctl("status").returncode == 3
    assert second.start().query("ready")["node"] == "second"
    assert "not a socket" in first.refusal("--control", first.log_path)
    assert first.log()


def test_it_runs_with_its_standard_streams_closed(site):
    node = site.node()
    node.spawn(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *node.command()]).await_ready()
    assert node.stop() == 0


def test_the_reference_lists_the_keys_as_they_are():
    table = subprocess.check_output([BUILD / "brantd", "--list-keys"], text=True)
    assert f"\n\n{table}\n" in (ROOT / "docs/configuration.md").read_text(), \
        "put the output of brantd --list-keys into docs/configuration.md"
