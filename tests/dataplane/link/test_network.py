"""A node on a DPDK port, with the Linux kernel as its neighbour and its router.

    port 10.9.0.1 --- 10.9.0.2 router 10.8.0.1 --- 10.8.0.2 `far`, on kernel sockets
"""

import os
import re
import subprocess
import sys

import pytest

from support.namespaces import ip, nest
from support.nodes import PATIENCE_S, run, wait_for

ECHO = "brant://far/user/echo"
AF_PACKET = "net_af_packet0,iface=port"
LINE_COUNT = 2000
LINES = b"".join(b'{"line":%d,"text":"%s"}\n' % (n, b"x" * (n % 300)) for n in range(LINE_COUNT))


class Network:
    def __init__(self, site, start, router):
        self.router = router
        pid, self.beyond = nest(start, router)
        ip(router, f"""link add name out type veth peer name in netns {pid}
                       address add 10.8.0.1/24 dev out
                       link set out up""")
        ip(self.beyond, """address add 10.8.0.2/24 dev in
                           link set in gso_max_segs 1 up
                           route add default via 10.8.0.1""")
        assert run(*router, "tee", "/proc/sys/net/ipv4/ip_forward", input=b"1").returncode == 0
        self.near, self.far = site.node("near"), site.node("far")
        self.near.address, self.far.address = "10.8.0.1:7470", "10.8.0.2:7470"
        self.shared = ["--key-file", site.key(), "--peer", self.far.address, "--set", "cpus=none",
                       "--set", "remoting.silence_timeout=1min"]

    def port_command(self, port, *settings):
        return [*self.router, *self.near.command(
            *self.shared, "--port", port, "--port-address", "10.9.0.1/24",
            "--set", "memory.hugepages=false", *(f"--set={setting}" for setting in settings))]

    def start_near(self, port=AF_PACKET, *settings):
        self.near.spawn(self.port_command(port, *settings)).await_ready()

    def start_far(self, *arguments):
        self.far.spawn([*self.beyond, *self.far.command(*self.shared, "--module", "echo",
                                                        *arguments)]).await_ready()

    def start_both(self):
        self.start_far()
        self.start_near(AF_PACKET, "port_gateway=10.9.0.2")

    def await_log(self, words, count=1):
        wait_for(lambda: self.near.log().count(words) >= count)

    def exchange(self):
        assert self.near.ctl("ask", ECHO, "json", "-", input=LINES).stdout == LINES

    def counters(self):
        return self.near.query("status")["link"]["counters"]

    def ping(self, *options):
        """How many answers came."""
        output = run(*self.router, "ping", "-q", *options, "10.9.0.1").stdout.decode()
        return int(re.search(r"(\d+) received", output)[1])


@pytest.fixture
def network(start, cable, site):
    return Network(site, start, cable)


def test_pings_are_answered_up_to_a_rate(network):
    network.start_near()
    for size in ("0", "57", "1472"):
        assert network.ping("-c", "1", "-w", str(PATIENCE_S), "-s", size)
    wait_for(lambda: network.ping("-c", "200", "-l", "200", "-W", "0.1") < 200
             and network.counters()["pings_ignored"])


@pytest.mark.parametrize("pairs, far_lcores", [(1, 1), (2, 4), (3, 2)])
def test_unlike_nodes_talk_through_a_router(network, pairs, far_lcores):
    network.start_far("--lcores", str(far_lcores))
    network.start_near(f"{AF_PACKET},qpairs={pairs}", "port_gateway=10.9.0.2", "lcores=3")
    network.exchange()
    assert re.search(f"{pairs} queue pairs? for 3 lcores; steering in software", network.near.log())


def test_a_tap_port_writes_and_checks_udp_checksums(network):
    if not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("this user may not make a tap interface")
    ip(network.router, "link delete kernel")
    network.start_far()
    network.start_near("net_tap0,iface=tap", "port_gateway=10.9.0.2", "lcores=2")
    ip(network.router, "link set tap address 02:00:00:00:00:99\naddress add 10.9.0.2/24 dev tap")
    network.exchange()
    assert "UDP checksums written and checked by the device" in network.near.log()
    script = """
import socket, struct
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
raw.sendto(struct.pack("!4H", 9, 7471, 48, 0xbad) + bytes(40), ("10.9.0.1", 0))
"""
    assert not network.counters()["malformed"]
    subprocess.run([*network.router, sys.executable, "-c", script], check=True)
    wait_for(lambda: network.counters()["malformed"])


def test_a_peer_beyond_the_subnet_needs_a_gateway(network):
    network.start_far()
    network.start_near()
    network.near.ctl("ask", ECHO, "json", "1", timeout=0.2)
    network.await_log("there is no route to 10.8.0.2")


def test_a_gateway_whose_mac_changes_unannounced_is_found_again(network):
    network.start_both()
    network.exchange()
    ip(network.router, """link set kernel address 02:00:00:00:00:99
        neighbour replace 10.9.0.1 lladdr 02:00:00:00:00:01 dev kernel nud permanent""")
    network.exchange()


@pytest.mark.parametrize("end", ["port", "kernel"])
def test_nothing_is_lost_while_the_link_is_down(network, end):
    network.start_both()
    network.exchange()
    asker = network.near.pipe("ask", ECHO, "json", "-")
    ip(network.router, f"link set {end} down")
    network.await_log("is down")
    asker.stdin.write(LINES[:4000])
    wait_for(lambda: network.near.query("ledger")["in_flight"])
    ip(network.router, f"link set {end} up")
    assert asker.communicate(LINES[4000:], PATIENCE_S)[0] == LINES
    for node in (network.near, network.far):
        ledger = node.settled_ledger()
        assert ledger["transmitted"] == ledger["received"] == 2 * LINE_COUNT
    network.await_log("is up", count=2)


def test_a_narrow_hop_is_logged_with_its_mtu(network):
    ip(network.router, "link set out mtu 1280")
    network.start_both()
    network.near.pipe("ask", ECHO, "json", '"%s"' % ("x" * 5000))
    network.await_log("the router 10.9.0.2 drops datagrams to 10.8.0.2:7471, "
                      "since its next hop has an MTU of 1280")


@pytest.mark.parametrize("port, setting, words", [
    (AF_PACKET, "remoting.mtu=9000", "an MTU of at most 1500, not 9000"),
    (AF_PACKET + ",qpairs=3", "lcores=2", "give it qpairs=2 at most"),
    (AF_PACKET, "port_gateway=10.8.0.1", "not another host in the port's subnet 10.9.0.0/24"),
])
def test_a_start_that_cannot_work_says_why_in_one_line(network, site, port, setting, words):
    result = site.run(*network.port_command(port, setting))
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and words in result.stderr
