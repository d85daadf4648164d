"""brantctl bench, between real nodes. No test expects a speed, or any one bottleneck."""

import json
import signal

import pytest

from support.namespaces import ip, nest
from support.nodes import PATIENCE_S, wait_for

IMPATIENT = ["--set", "remoting.silence_timeout=3s", "--set", "remoting.heartbeat=200ms"]
DATAGRAM_BYTES, FRAME_BYTES = 1472, 1538


def start_peers(site, *shared, **own_arguments):
    """Start a node for each keyword. The first has met all the others."""
    nodes, key = [site.node(name) for name in own_arguments], site.key()
    for node in reversed(nodes):
        peers = ",".join(other.address for other in nodes if other is not node)
        node.start("--key-file", key, "--set", f"peers={peers}", "--set", "cpus=none", *shared,
                   *own_arguments[node.name])
    for other in nodes[1:]:
        nodes[0].await_peer(other)
    return nodes


def memif(site, role, number, socket="memif"):
    return ["--port", f"net_memif0,role={role},socket={site.folder}/{socket}.sock",
            "--port-address", f"10.0.0.{number}/24"]


def actors(node):
    return node.query("status")["node"]["actors"]


def assert_left_nothing(*nodes):
    for node in nodes:
        wait_for(lambda: not actors(node))
        ledger = node.settled_ledger()
        assert not ledger["dead_letters"] and not ledger["unconfirmed"]


def measure(sender, *arguments):
    """On a busy machine, a brief run may pass while an lcore waits for a CPU."""
    def attempt():
        report = sender.query("bench", *arguments, "--seconds", "0.2")
        rates = [lcore["messages_per_second"] for end in ("sender", "receiver")
                 for lcore in report[end]["lcores"]]
        sent = [queue["sent"] for end in ("sender", "receiver") for queue in report[end]["queues"]]
        return all(rates) and all(sent) and report["round_trips"]["loaded"] and report

    return wait_for(attempt)


def begin_load(sender, receiver):
    client = sender.pipe("--json", "bench", receiver.name, "--seconds", "120")
    wait_for(lambda: actors(sender) == 3)  # /system/bench, a pinger and a producer.
    return client


def test_both_queues_of_a_port_carry_the_load(namespace, start, site):
    pid, other_namespace = nest(start, namespace)
    for cable in ("gossip", "data"):
        ip(namespace, f"link add name {cable} type veth peer name {cable} netns {pid}")
    near, far, key = site.node("near"), site.node("far"), site.key()
    for number, node, inside in [(2, far, other_namespace), (1, near, namespace)]:
        ip(inside, f"address add 10.1.0.{number}/24 dev gossip\nlink set gossip up\n"
                   "link set data arp off up")
        node.address = f"10.1.0.{number}:7470"
        node.spawn([*inside, *node.command(
            "--key-file", key, "--peer", f"10.1.0.{3 - number}:7470", "--lcores", "2",
            "--set", "cpus=none", "--set", "memory.hugepages=false",
            "--port", "net_af_packet0,iface=data,qpairs=2",
            "--port-address", f"10.2.0.{number}/24")]).await_ready()
    near.await_peer(far)

    report = measure(near, far.address)
    assert (report["lcores"], report["size_bytes"]) == (2, 32)
    for end in (report["sender"], report["receiver"]):
        assert end["link"] == "net_af_packet" and end["speed_mbps"] is None
        assert [queue["sent"] > 0 for queue in end["queues"]] == [True, True]
        # The kernel's hash chooses the queue that receives, and may choose one for both streams.
        assert sum(queue["received"] for queue in end["queues"]) > 0
    assert_left_nothing(near, far)
    assert report["messages_checked"] <= far.query("ledger")["handled"]


def test_messages_of_many_frames_cross_memif_between_unlike_nodes(site):
    a, b = start_peers(site, "--set", "limits.message_size=100001",
                       a=[*memif(site, "client", 1), "--lcores", "3"],
                       b=[*memif(site, "server", 2), "--lcores", "2"])
    report = measure(a, "b", "--size", "100001")
    trips = report["round_trips"]["loaded"]
    assert (report["lcores"], report["sender"]["node"], report["receiver"]["node"]) == (2, "a", "b")
    assert report["messages_per_second"] == pytest.approx(
        sum(lcore["messages_per_second"] for lcore in report["receiver"]["lcores"]), abs=2)
    assert 0 < trips["p50_ns"] <= trips["p99_ns"]
    # Nearly every datagram is full, so only with its framing is the mean longer than that.
    assert DATAGRAM_BYTES < report["wire_bytes"] / report["datagrams"] < FRAME_BYTES + 8
    assert_left_nothing(a, b)


def test_what_cannot_run_is_refused_with_its_cause(site):
    a, small, closed = start_peers(
        site, a=["--lcores", "2"], small=["--set", "limits.message_size=64KiB"],
        closed=["--set", "remoting.allow_bench=false"])
    for arguments, status, words in [
        (["nobody"], 1, "unknown_node: no member or peer has the name or address 'nobody'"),
        (["x\x1b[2J\n\"\\"], 1, "'x?[2J?\"\\'"),
        ([b"\xff"], 1, "unknown_node"),
        (["é" * 100], 1, "unknown_node"),
        (["a"], 1, "not_a_peer: a is this node"),
        ([a.address], 1, "not_a_peer: a is this node"),
        (["closed"], 1, "not_permitted: closed refuses to be loaded"),
        (["small", "--lcores", "2"], 1, "too_many_lcores: small has 1 lcore "),
        (["small", "--lcores", "3"], 1, "too_many_lcores: a has 2 lcores "),
        (["small", "--size", "65537"], 1, "too_large: small takes messages of up to 65536 bytes"),
        (["small", "--size", "1GiB"], 1, "too_large: a takes"),
        (["small", "--size", "7"], 2, "--size takes from 8 bytes"),
        (["small", "--lcores", "0"], 2, "--lcores is a whole number"),
        (["small", "--seconds", "soon"], 2, "--seconds is a number"),
    ]:
        result = a.ctl("bench", *arguments)
        assert (result.returncode, result.stdout) == (status, b"") and words in result.stderr
    assert_left_nothing(a, small, closed)


def test_one_run_at_a_time_which_ends_with_its_client(site):
    a, b, c = start_peers(site, a=[], b=[], c=[])
    c.await_peer(b)
    client = begin_load(a, b)
    assert [a.failure("bench", "c"), c.failure("bench", "b")] == ["busy", "busy"]
    client.kill()
    assert_left_nothing(a, b, c)

    result = b.ctl("bench", "a", "--size", "8", "--seconds", "0.1")
    assert result.returncode == 0, result.stderr
    for words in ["msg/s of 8 bytes at the receiver", "Gbit/s one way, with Ethernet framing",
                  "resends", "round trip, loaded", "in order and intact", "bottleneck"]:
        assert words in result.stdout.decode()


def failure_of(client):
    return json.loads(client.communicate(timeout=PATIENCE_S)[0])["error"]


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "stop"])
def test_a_run_ends_with_its_receiver(site, stop_signal):
    a, b = start_peers(site, *IMPATIENT, a=[], b=[])
    client = begin_load(a, b)
    assert b.stop(stop_signal) in (0, -signal.SIGKILL)
    assert failure_of(client) == "peer_lost"
    wait_for(lambda: not actors(a))


def test_a_run_ends_with_its_sender(site):
    """The sender says nothing of its end, however that comes."""
    a, b = start_peers(site, *IMPATIENT, a=[], b=[])
    client = begin_load(a, b)
    assert a.stop() == 0
    assert failure_of(client) == "stopped"
    wait_for(lambda: not actors(b))
    assert "a has fallen silent, so its benchmark is over" in b.log()


def test_a_link_that_carries_nothing_is_named(site):
    a, b = start_peers(site, *IMPATIENT, a=memif(site, "server", 1, "one"),
                       b=memif(site, "server", 2, "another"))
    assert a.failure("bench", "b") == "no_data_path"
    wait_for(lambda: not actors(a) and not actors(b))
