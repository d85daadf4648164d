"""brantd processes on the tcp link, in a network namespace that drops all UDP."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support.nodes import SANITIZER, run, wait_for

ECHO = "brant://app/user/echo"
LINE_COUNT = 10_000 if SANITIZER else 100_000
FIREWALL = """
table inet wall {
    counter udp_packets {}
    counter cut_packets {}
    chain cuts {}
    chain input {
        type filter hook input priority 0
        meta l4proto udp counter name udp_packets drop
        jump cuts
    }
}"""


class Network:
    """`access` and `app`, which runs echo, on two IPs. Only `access` has a seed."""

    def __init__(self, site, holder_pid):
        self.enter = ["nsenter", "--target", str(holder_pid), "--user", "--net",
                      "--preserve-credentials", "env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin"]
        self.access, self.app = site.node("access"), site.node("app")
        self.access.address = f"127.0.0.2:{self.access.port}"
        shared = ["--set", "link=tcp", "--set", "cpus=none", "--key-file", site.key()]
        self.arguments = {self.access: [*shared, "--peer", self.app.address],
                          self.app: [*shared, "--module", "echo"]}
        self.run("ip", "link", "set", "lo", "up")
        self.nft(FIREWALL)

    def run(self, *command, text=""):
        result = run(*self.enter, *command, input=text.encode())
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    def nft(self, script):
        self.run("nft", "-f", "-", text=script)

    def packets(self, counter):
        listing = json.loads(self.run("nft", "-j", "list", "counter", "inet", "wall", counter))
        return listing["nftables"][1]["counter"]["packets"]

    def start(self, node, *arguments):
        node.spawn([*self.enter, *node.command(*self.arguments[node], *arguments)]).await_ready()

    def start_both(self, *arguments):
        self.start(self.app, *arguments)
        self.start(self.access, *arguments)
        assert self.echoes()

    def echoes(self, lines=b"[1]\n"):
        result = self.access.ctl("ask", ECHO, "json", "-", input=lines)
        return (result.returncode, result.stderr) == (0, "") and result.stdout == lines

    def cut(self, condition, verdict):
        """Apply `verdict` to packets of the connections that exist now."""
        sockets = self.run("ss", "-Htn", "state", "established").splitlines()
        ends = {" . ".join(end.split(":")[1] for end in line.split()[2:4]) for line in sockets}
        if ends:
            self.nft(f"add rule inet wall cuts tcp sport . tcp dport {{ {', '.join(ends)} }} "
                     f"{condition} counter name cut_packets {verdict}")

    def assert_nothing_was_lost(self, count):
        for node in (self.access, self.app):
            ledger = node.settled_ledger()
            assert ledger["transmitted"] == ledger["received"] == count
            assert ledger["dead_letters"] == ledger["refused"] == {} and not ledger["unconfirmed"]
            assert node.log().count(" met ") == 1, node.log()
        assert self.packets("udp_packets") == 0


@pytest.fixture
def network(site):
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", "echo made; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as holder:
        if (answer := holder.stdout.readline()) != b"made\n":
            pytest.skip(f"no network namespace: {answer}")
        yield Network(site, holder.pid)


def numbered_lines(count):
    return b"".join(b'{"n":%d,"text":"%s"}\n' % (n, b"x" * (n % 200)) for n in range(count))


@pytest.mark.parametrize("access_lcores, app_lcores", [("1", "3"), ("2", "1")])
def test_lines_come_back_in_order_and_the_ledgers_balance(network, access_lcores, app_lcores):
    network.start(network.access, "--lcores", access_lcores)
    network.start(network.app, "--lcores", app_lcores)
    assert network.echoes(numbered_lines(LINE_COUNT))
    network.assert_nothing_was_lost(LINE_COUNT)
    assert network.app.query("status")["link"]["kind"] == "tcp"
    assert network.app.peer(network.access.address)["name"] == "access"


def test_a_message_of_16_mib_crosses(network):
    network.start_both()
    assert network.echoes(b'"%s"\n' % (b"y" * ((16 << 20) - 2)))
    network.assert_nothing_was_lost(2)


def test_connections_reset_in_full_flow_lose_nothing(site, network):
    network.start_both()
    lines = numbered_lines(LINE_COUNT)
    with (site.folder / "answers").open("wb") as answers:
        client = subprocess.Popen(network.access.ctl_command("ask", ECHO, "json", "-"),
                                  stdin=subprocess.PIPE, stdout=answers, bufsize=0)
    site.clients.append(client)
    # The quota makes the resets begin in the middle of the flow.
    piece = len(lines) // 5 + 1
    for start in range(0, len(lines), piece):
        network.cut("tcp flags & rst == 0 quota over 100 kbytes", "reject with tcp reset")
        client.stdin.write(lines[start:start + piece])
    client.stdin.close()
    assert client.wait() == 0
    assert (site.folder / "answers").read_bytes() == lines
    assert network.packets("cut_packets") > 0
    network.assert_nothing_was_lost(LINE_COUNT + 1)


def test_silently_dead_connections_are_replaced_and_the_session_lives(network):
    network.start_both()
    network.cut("", "drop")
    assert network.echoes(numbered_lines(1000))
    assert network.packets("cut_packets") > 0
    network.assert_nothing_was_lost(1001)


def test_resends_do_not_pile_up_behind_a_slow_connection(network):
    network.start_both()
    network.run("ip", "link", "set", "lo", "mtu", "1500")
    network.run(*"tc qdisc add dev lo root tbf rate 40mbit burst 32k latency 50ms".split())
    assert network.echoes(b'"%s"\n' % (b"z" * (3 << 20)))
    counters = network.app.query("status")["link"]["counters"]
    assert counters["sent"] < 2.5 * (3 << 20) / 8900  # Its segments, and an answer to each of ours.
    network.assert_nothing_was_lost(2)


@pytest.mark.parametrize("victim", ["access", "app"])
def test_a_killed_peer_is_met_again_when_it_restarts(network, victim):
    network.start_both()
    node = getattr(network, victim)
    other = network.app if node is network.access else network.access
    before = other.peer(node.address)["incarnation"]
    node.stop(signal.SIGKILL)
    network.start(node)
    wait_for(lambda: other.peer(node.address)["incarnation"] not in (before, None))
    assert network.echoes()
    assert node.stop() == 0
    wait_for(lambda: "said goodbye" in other.log())


def test_a_wrong_key_shows_by_name_on_both_sides(site, network):
    network.start(network.app)
    network.start(network.access, "--key-file", site.key("other.key"))
    for node in (network.access, network.app):
        wait_for(lambda: "wrong_key" in node.log())
        wait_for(lambda: node.query("status")["dropped"]["wrong_key"])
    assert not network.app.query("status")["peers"]


def test_a_tcp_node_and_a_udp_node_each_say_why_they_cannot_meet(network):
    network.nft("flush ruleset")
    network.start(network.app, "--set", "link=udp", "--peer", network.access.address)
    network.start(network.access)
    wait_for(lambda: "that node has link = udp" in network.access.log())
    wait_for(lambda: "that node has link = tcp" in network.app.log())


def test_a_node_that_is_its_own_seed_knows_itself(network):
    network.start(network.app, "--listen", f"0.0.0.0:{network.app.port}",
                  "--peer", network.app.address)
    wait_for(lambda: not network.app.query("status")["peers"])


def test_a_taken_port_is_named(site, network):
    network.start(network.app)
    second = site.node("second")
    second.address = f"127.0.0.1:{network.app.port + 1}"
    result = site.run(*network.enter, *second.command("--set", "link=tcp"))
    assert result.returncode and f"cannot use TCP port {second.address}" in result.stderr


CROWD = """
import socket, sys
held = []
for number in range(2000):
    held.append(socket.create_connection(("127.0.0.1", int(sys.argv[1]) + number % 2)))
    held[-1].send(b"BrT" if number % 3 else b"GET / HTTP/1.1")
    if len(held) > 900:
        held.pop(0).close()
print("crowded", flush=True)
sys.stdin.read()
"""


def test_a_crowd_of_strangers_is_bounded_and_counted_and_a_peer_gets_in(site, network):
    def descriptors():
        return len(os.listdir(f"/proc/{network.app.process.pid}/fd"))

    network.start(network.app)
    before = descriptors()
    crowd = subprocess.Popen([*network.enter, sys.executable, "-c", CROWD, str(network.app.port)],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    site.clients.append(crowd)
    assert crowd.stdout.readline() == b"crowded\n"
    assert descriptors() <= before + 2 * 65
    network.start(network.access)
    assert network.echoes()
    wait_for(lambda: network.app.query("status")["link"]["counters"]["not_ours"] == 2000)
    network.assert_nothing_was_lost(1)
