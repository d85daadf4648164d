"""Clusters in network namespaces, in which each node has a cable to each of two bridges.

    `gossip`: the kernel's interface, 10.1.0.N          `data`: a DPDK port, 10.2.0.N
"""

import itertools
import signal

import pytest

from support.clusters import (Cluster, assert_all_talk, assert_founds_nothing, assert_untroubled,
                              await_members, history, incarnations, leader)
from support.namespaces import ip, nest, nft
from support.nodes import wait_for

BRIDGES = {"gossip": 1, "data": 2}


class Network:
    def __init__(self, switch, start, site):
        self.switch, self.start, self.site = switch, start, site
        self.numbers = {}
        for bridge in BRIDGES:
            ip(switch, f"link add name {bridge} up type bridge")

    def mac(self, node, bridge):
        return f"02:00:00:00:{BRIDGES[bridge]:02x}:{self.numbers[node]:02x}"

    def plug_in(self, node):
        """Return the command prefix of the node's new namespace."""
        number = self.numbers[node] = len(self.numbers) + 1
        pid, inside = nest(self.start, self.switch)
        for bridge in BRIDGES:
            ip(self.switch, f"link add name {node.name}-{bridge} master {bridge} up type veth "
                            f"peer name {bridge} address {self.mac(node, bridge)} netns {pid}")
        ip(inside, f"""address add 10.1.0.{number}/24 dev gossip
                       link set lo up
                       link set gossip up
                       link set data arp off up""")
        node.address = f"10.1.0.{number}:7470"
        return inside

    def cluster(self, names, has_ports=True):
        # Nodes in different namespaces do not see each other's claims, and would all take one CPU.
        cluster = Cluster(self.site, names, "--set", "cpus=none")
        for node in cluster.nodes:
            cluster.prefixes[node] = self.plug_in(node)
            if has_ports:
                cluster.arguments[node] += [
                    "--port", "net_af_packet0,iface=data", "--set", "memory.hugepages=false",
                    "--port-address", f"10.2.0.{self.numbers[node]}/24"]
        return cluster

    def split(self, one_side, other_side, bridges=BRIDGES):
        chains = ""
        for bridge, (near, far) in itertools.product(
                bridges, [(one_side, other_side), (other_side, one_side)]):
            macs = ", ".join(self.mac(node, bridge) for node in far)
            chains += "".join(f"""chain {node.name}_{bridge} {{
                type filter hook ingress device "{node.name}-{bridge}" priority 0
                ether daddr {{ {macs} }} drop
            }}
            """ for node in near)
        nft(self.switch, f"table netdev split {{\n{chains}}}")

    def heal(self):
        nft(self.switch, "delete table netdev split")


@pytest.fixture
def network(namespace, start, site):
    """In this order the nodes stop before their cables go."""
    return Network(namespace, start, site)


def assert_all_talk_through_ports(nodes):
    before = [node.query("status")["link"]["counters"]["received"] for node in nodes]
    assert_all_talk(nodes)
    for node, earlier in zip(nodes, before):
        link = node.query("status")["link"]
        assert link["address"].startswith("10.2.0.") and link["counters"]["received"] > earlier


@pytest.mark.lasts(15)
@pytest.mark.parametrize("leading_side", ["majority", "minority"])
def test_a_split_keeps_the_majority_and_heals_by_itself(network, leading_side):
    cluster = network.cluster("abcde")
    cluster.keep_lists()
    minority = cluster.nodes[:2] if leading_side == "minority" else cluster.nodes[3:]
    majority = cluster.without(*minority)
    # The minority has most of the seeds, so only the stored lists keep it from founding.
    cluster.seeds = [node.address for node in (majority[0], *minority)]
    assert (leader(cluster.form()) in minority) == (leading_side == "minority")
    assert_all_talk_through_ports(cluster.nodes)
    before = incarnations(cluster.nodes)

    network.split(majority, minority)
    await_members(majority)
    for node in minority:
        assert node.ctl("ready", timeout=0.1).returncode != 0
        wait_for(lambda: "ready again" in node.log())
    assert_all_talk_through_ports(majority)

    # One remembers the cluster from its disk, and the other from its last incarnation.
    minority[0].stop(signal.SIGKILL)
    cluster.start(minority[0])
    assert_founds_nothing(minority[0], "a majority of the seeds and of its last cluster")
    assert minority[1].query("members") == []

    network.heal()
    await_members(cluster.nodes)
    assert_all_talk_through_ports(cluster.nodes)
    after = incarnations(cluster.nodes)
    assert [node for node in cluster.nodes if after[node.name] == before[node.name]] == majority
    assert_untroubled(majority)


@pytest.mark.lasts(15)
def test_a_dead_data_path_is_unreachable_but_a_blocked_handler_is_not(network):
    cluster = network.cluster("abcde")
    victim = cluster.form()[-1]
    others = cluster.without(victim)
    before = incarnations(others)
    assert_all_talk_through_ports(cluster.nodes)

    assert others[0].ask(f"brant://{victim.name}/user/witness", "block", ms=5000) == {"ms": 0}
    assert_untroubled(cluster.nodes)

    network.split([victim], others, bridges=["data"])
    wait_for(lambda: any("unreachable" in history(node, victim) for node in others))
    wait_for(lambda: all("removed" in history(node, victim) for node in others))
    network.heal()
    await_members(cluster.nodes)
    assert_all_talk_through_ports(cluster.nodes)
    assert incarnations(others) == before


@pytest.mark.parametrize("advertises", [False, True], ids=["chosen", "advertised"])
def test_nodes_that_listen_everywhere_are_known_by_one_address(network, advertises):
    cluster = network.cluster("abc", has_ports=False)
    for node, number in network.numbers.items():
        # One address that leads nowhere, and a second on the seeds' network.
        ip(cluster.prefixes[node], f"""address add 10.0.{number}.1/24 dev lo
                                       address add 10.3.{number}.1/24 dev data
                                       address add 10.1.0.{100 + number}/24 dev gossip""")
        cluster.arguments[node] += ["--listen", "0.0.0.0:7470"]
    cluster.seeds = [node.address for node in cluster.nodes[:2]]
    if advertises:
        cluster.nodes[2].address = "10.1.0.103:7470"
        for node in cluster.nodes:
            cluster.arguments[node] += ["--set", f"advertise={node.address}"]
    assert_all_talk(cluster.form())
    assert_untroubled(cluster.nodes)
