"""When a cluster may be founded: seeds from DNS, and the member list in the data directory."""

import ctypes
import os
import signal

import pytest

from support.clusters import (Cluster, assert_all_talk, assert_founds_nothing, assert_untroubled,
                              await_members, rank)
from support.namespaces import ip
from support.nodes import wait_for

DNSMASQ = "/usr/sbin/dnsmasq"
NAME_SERVER = "127.0.0.53"
SERVICE = "_brant._udp.shop.test"
SEEDS = {"A": "nodes.shop.test:7470", "SRV": f"srv:{SERVICE}"}


class Zone:
    """Three nodes whose only seed is a name, and dnsmasq, on the loopback of one namespace."""

    def __init__(self, namespace, start, site, kind):
        self.namespace, self.start, self.kind = namespace, start, kind
        self.server = None
        ip(namespace, "link set lo up")
        self.cluster = Cluster(site, "abc", "--set", f"membership.name_servers={NAME_SERVER}")
        self.cluster.seeds = [SEEDS[kind]]
        for number, node in enumerate(self.cluster.nodes, 1):
            node.address = f"127.0.1.{number}:{7470 if kind == 'A' else node.port}"
            self.cluster.prefixes[node] = namespace

    def records(self, node):
        host, port = node.address.split(":")
        if self.kind == "A":
            return [f"--host-record=nodes.shop.test,{host}"]
        return [f"--host-record={node.name}.shop.test,{host}",
                f"--srv-host={SERVICE},{node.name}.shop.test,{port}"]

    def publish(self, *nodes):
        if self.server:
            self.server.kill()
        self.server = self.start(
            *self.namespace, DNSMASQ, "--no-daemon", "--conf-file=", "--no-resolv", "--no-hosts",
            "--local=/#/", "--bind-interfaces", f"--listen-address={NAME_SERVER}",
            *(record for node in nodes for record in self.records(node)))
        assert "started" in self.server.line()


@pytest.fixture(params=SEEDS)
def zone(namespace, start, site, request):
    if not os.access(DNSMASQ, os.X_OK):
        pytest.skip(f"there is no {DNSMASQ}; install dnsmasq-base")
    return Zone(namespace, start, site, request.param)


def test_seeds_come_from_dns(zone):
    zone.publish(*zone.cluster.nodes)
    assert_all_talk(zone.cluster.form())
    assert_untroubled(zone.cluster.nodes)


@pytest.mark.lasts(8)
def test_nothing_is_founded_until_enough_records_appear(zone):
    cluster = zone.cluster
    cluster.shared += ["--set", "membership.min_seeds=3"]
    zone.publish()
    cluster.start(*cluster.nodes)
    wait_for(lambda: all("cannot resolve" in node.log() for node in cluster.nodes))

    zone.publish(cluster.nodes[0])
    wait_for(lambda: "resolves now" in cluster.nodes[0].log())
    assert_founds_nothing(cluster.nodes[0], "membership.min_seeds")

    zone.publish(*cluster.nodes)
    await_members(cluster.nodes)
    assert_all_talk(cluster.nodes)


@pytest.fixture
def crashed(site):
    """A cluster of three that has lost its power. The first node is the only seed."""
    cluster = Cluster(site, "abc")
    cluster.seeds = [cluster.nodes[0].address]
    cluster.keep_lists()
    cluster.form()
    for node in cluster.nodes:
        node.process.kill()
    for node in cluster.nodes:
        node.process.wait()
    return cluster


@pytest.mark.lasts(10)
def test_a_lone_member_waits_for_a_majority_of_its_last_cluster(crashed):
    a, b, c = crashed.nodes
    crashed.start(a)
    voters = ", ".join(node.address for node in sorted(crashed.nodes, key=rank))
    assert_founds_nothing(a, f"of its last cluster: {voters};")
    crashed.start(b)
    await_members([a, b])
    crashed.start(c)
    await_members([a, b, c])
    assert_all_talk([a, b, c])


def test_an_operator_may_let_a_lone_member_found(crashed):
    a, b, _ = crashed.nodes
    crashed.start(a)
    assert f"run 'brantctl join {a.address}' here" in a.ctl("ready", timeout=0.5).stderr
    assert a.ctl("join", a.address).returncode == 0
    await_members([a])
    crashed.start(b)
    await_members([a, b])


@pytest.mark.lasts(10)
def test_a_member_at_a_new_address_still_waits_for_its_last_cluster(site, crashed):
    a, b, c = crashed.nodes
    a.address = f"127.0.0.1:{site.reserve_ports()}"
    crashed.seeds = [a.address]
    crashed.start(a)
    assert_founds_nothing(a, "of its last cluster")
    crashed.start(b, c)
    await_members([a, b, c])


@pytest.mark.lasts(6)
@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_the_same_folders_at_new_addresses_form_again(site, end):
    cluster = Cluster(site, "abc")
    cluster.keep_lists()
    for node in cluster.form():
        node.process.send_signal(end)
    for node in cluster.nodes:
        node.process.wait()
        node.address = f"127.0.0.1:{site.reserve_ports()}"
    assert_all_talk(cluster.form())


def test_a_node_that_was_alone_may_move_and_its_folder_is_made(site):
    for node in (site.node("here"), site.node("there")):
        node.start("--data-dir", "var/lib/my data")
        assert (site.folder / "var/lib/my data/members").is_file()
        node.stop(signal.SIGKILL)


def test_a_folder_in_use_is_refused(site):
    owner = site.node("owner").start("--data-dir", "data")
    refusal = site.node("other").refusal("--data-dir", "data")
    assert "another node is using the data directory" in refusal and "its own data_dir" in refusal
    assert owner.ctl("ready").returncode == 0


def as_newer(content):
    """Raise the version, which follows the magic, and mend the checksum at the end."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH64
    checksum.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    checksum.restype = ctypes.c_uint64
    body = content[:8] + (1000).to_bytes(4, "little") + content[12:-8]
    return body + checksum(body, len(body), 0).to_bytes(8, "little")


@pytest.mark.parametrize("change, arguments, words", [
    (lambda content: content[:-3], [], "members is damaged; remove the file"),
    (as_newer, [], "members is in the format of a newer Brant; run that version"),
    (bytes, ["--set", "cluster=bank"], "not 'bank'; correct cluster or data_dir"),
], ids=["damaged", "newer", "foreign"])
def test_a_list_that_cannot_be_used_is_refused_and_left_alone(site, change, arguments, words):
    node, path = site.node(), site.folder / "data/members"
    assert node.start("--data-dir", "data").stop() == 0
    path.write_bytes(content := change(path.read_bytes()))
    assert words in node.refusal("--data-dir", "data", *arguments)
    assert path.read_bytes() == content
    path.unlink()
    node.start("--data-dir", "data", *arguments)
