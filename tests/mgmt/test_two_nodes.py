"""Two brantd processes, over each link."""

import json
import random
import signal
import socket

import pytest

from support.nodes import BUILD, SANITIZER, wait_for

ECHO = "brant://app/user/echo"
LINE_COUNT = 4000 if SANITIZER else 100_000


class Pair:
    """`access` and `app`, which runs echo. Both list both as seeds."""

    def __init__(self, site, link):
        self.access, self.app = site.node("access"), site.node("app")
        shared = ["--set", f"peers={self.access.address},{self.app.address}",
                  "--key-file", site.key()]
        self.arguments = {self.access: shared, self.app: [*shared, "--module", "echo"]}
        if link == "memif":
            for number, (node, role) in enumerate([(self.app, "server"), (self.access, "client")]):
                self.arguments[node] = self.arguments[node] + [
                    "--port", f"net_memif0,role={role},socket={site.folder}/memif.sock",
                    "--port-address", f"10.0.0.{number + 1}/24"]

    def start(self, node, *arguments):
        node.start(*self.arguments[node], *arguments)

    def start_both(self, *arguments):
        self.start(self.app, *arguments)
        self.start(self.access, *arguments)

    def echoes(self, target=ECHO):
        return self.access.ctl("ask", target, "json", "[1]").stdout == b"[1]\n"


@pytest.fixture(params=["udp", "memif"])
def pair(site, request):
    return Pair(site, request.param)


@pytest.fixture
def udp_pair(site):
    return Pair(site, "udp")


def request_lines(count):
    line = (b'{"method":"POST","headers":{"trace": "%x"},"timestamp":17%08d.50,"app":"caf\xc3\xa9",'
            b'"target":%d,"text":"%s"}\n')
    return b"".join(line % (n * 7919, n, n % 97, b"x" * (n % 120)) for n in range(count))


@pytest.mark.parametrize("first", ["access", "app"])
def test_they_meet_in_either_order(pair, first):
    for node in sorted(pair.arguments, key=lambda node: node.name != first):
        pair.start(node)
    assert pair.echoes() and pair.echoes(f"brant://{pair.app.address}/user/echo")
    assert pair.app.peer(pair.access.address)["name"] == "access"


def test_lines_come_back_unchanged_and_in_order_and_the_ledgers_balance(pair):
    pair.start_both()
    lines = request_lines(LINE_COUNT)
    result = pair.access.ctl("ask", ECHO, "json", "-", input=lines)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == lines.splitlines()
    for node in (pair.access, pair.app):
        ledger = node.settled_ledger()
        assert ledger["transmitted"] == ledger["received"] == LINE_COUNT
        assert ledger["dead_letters"] == ledger["refused"] == {} and not ledger["unconfirmed"]


def test_large_lines_cross_between_several_lcores(pair):
    pair.start_both("--set", "cpus=none", "--lcores", "2")
    lines = b"".join(b'"%s"\n' % (b"y" * size) for size in (1023, 5, 70_000, 2 << 20, 1400))
    assert pair.access.ctl("ask", ECHO, "json", "-", input=lines).stdout == lines


def test_a_killed_peer_is_met_again_when_it_restarts(pair):
    pair.start_both()
    assert pair.echoes()
    before = pair.access.peer(pair.app.address)["incarnation"]
    pair.app.stop(signal.SIGKILL)
    assert pair.access.ctl("ask", ECHO, "json", "1", timeout=0.1).returncode == 1
    pair.start(pair.app)
    wait_for(lambda: pair.access.peer(pair.app.address)["incarnation"] not in (before, None))
    assert pair.echoes()
    pair.access.settled_ledger()


def test_a_peer_that_stops_says_goodbye(udp_pair):
    udp_pair.start_both("--set", "remoting.silence_timeout=1h")
    assert udp_pair.echoes()
    assert udp_pair.app.stop() == 0
    udp_pair.access.await_peer(udp_pair.app, "idle")


def test_a_remote_dead_letter_fails_the_ask_by_name(udp_pair):
    udp_pair.start_both()
    result = udp_pair.access.ctl("--json", "ask", "brant://app/user/nobody", "json", "1")
    assert json.loads(result.stdout) == {"error": "no_such_path"}


def test_a_slow_remote_actor_slows_tell_down_and_nothing_is_lost(udp_pair):
    udp_pair.start_both("--module", BUILD / "tests/mgmt/desk.so", "--set", "memory.budget=8MiB")
    result = udp_pair.access.ctl("tell", "brant://app/user/slow", "json", "-",
                                 input=b'"%s"\n' % (b"x" * 4000) * 4000)
    assert result.returncode == 0, result.stderr
    assert udp_pair.access.settled_ledger()["transmitted"] == 4000
    assert udp_pair.app.settled_ledger()["handled"] == 4000


def test_a_key_saved_on_windows_is_the_same_key(site, udp_pair):
    text = (site.folder / "cluster.key").read_bytes().strip().lower()
    (site.folder / "copy.key").write_bytes(b"\xef\xbb\xbf" + text + b" \r\n\r\n")
    udp_pair.start(udp_pair.app, "--key-file", "copy.key")
    udp_pair.start(udp_pair.access)
    assert udp_pair.echoes()


@pytest.mark.parametrize("setting, counter", [("key_file=other.key", "wrong_key"),
                                              ("cluster=other", "wrong_cluster")])
def test_a_stranger_is_refused_and_counted(site, udp_pair, setting, counter):
    site.key("other.key")
    udp_pair.start(udp_pair.app)
    udp_pair.start(udp_pair.access, "--set", setting, "--set", "remoting.connect_timeout=100ms")
    wait_for(lambda: udp_pair.app.query("status")["dropped"][counter])
    assert not udp_pair.echoes()
    assert udp_pair.app.settled_ledger()["received"] == 0


@pytest.mark.parametrize("offset", [0, 1], ids=["listen", "data"])
def test_junk_datagrams_are_counted_and_dropped(udp_pair, offset):
    def dropped():
        status = udp_pair.app.query("status")
        return sum(status["dropped"].values()) + status["link"]["counters"]["oversized"]

    udp_pair.start_both()
    assert udp_pair.echoes()
    chance = random.Random(offset)
    sizes = [1, 7, 16, 40, 64, 200, 1200, 1472, 9000, 30000]
    before = dropped()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for size in sizes:
            sender.sendto(chance.randbytes(size), ("127.0.0.1", udp_pair.app.port + offset))
    wait_for(lambda: dropped() >= before + len(sizes))
    assert udp_pair.echoes()
    assert udp_pair.app.settled_ledger()["received"] == 2
