"""Several brantd processes that form a cluster, with the default settings of membership."""

import ipaddress
import itertools
import re
import time

from support.nodes import BUILD, SANITIZER, wait_for

LOOK_INTERVAL_S = 0.5 if SANITIZER else 0.1  # Each look starts a process.
FOUNDING_S = 5  # More than a founder waits for the leases of its last cluster to end.


def incarnation(node):
    return node.query("status")["node"]["incarnation"]


def incarnations(nodes):
    return {node.name: incarnation(node) for node in nodes}


def history(observer, subject):
    """The states in which `observer` has logged `subject`, since its process started."""
    return re.findall(rf" {subject.name} at \S+ is (?!the leader)(.*)", observer.log())


def rank(node):
    host, port = node.address.split(":")
    return ipaddress.ip_address(host), int(port)


def leader(nodes):
    """Wait for the lead to settle, which it does on the lowest address."""
    lowest = min(nodes, key=rank)
    wait_for(lambda: all(member["leader"] == (member["name"] == lowest.name)
                         for node in nodes for member in node.query("members")))
    return lowest


def await_members(nodes):
    """Wait until these nodes are all up, and each lists them all and no other."""
    expected = sorted((node.name, node.address, "up", True) for node in nodes)

    def agrees(node):
        assert node.process.poll() is None, node.log()
        return expected == sorted(
            (member["name"], member["address"], member["status"], member["reachable"])
            for member in node.query("members"))

    wait_for(lambda: all(map(agrees, nodes)) or time.sleep(LOOK_INTERVAL_S))


def assert_all_talk(nodes):
    """Each reaches the present incarnation of every other; under a sanitizer, only of the next."""
    present = {member["name"]: member["incarnation"] for member in nodes[0].query("members")}
    ring = zip(nodes, nodes[1:] + nodes[:1])
    for asker, other in ring if SANITIZER else itertools.permutations(nodes, 2):
        answer = asker.ask(f"brant://{other.name}/user/witness", "who")
        assert answer == {"incarnation": present[other.name]}


def assert_untroubled(nodes):
    """None of them has ever doubted another, or itself."""
    for node in nodes:
        assert "stops serving" not in node.log()
        for other in nodes:
            assert not {"unreachable", "down"} & set(history(node, other))


def assert_founds_nothing(node, reason):
    joined_before = history(node, node).count("up")
    result = node.ctl("ready", timeout=FOUNDING_S)
    assert result.returncode == 1 and reason in result.stderr, result.stderr
    assert history(node, node).count("up") == joined_before


class Cluster:
    """Nodes named by letters. They share a key, run the witness, and list `seeds`."""

    def __init__(self, site, names, *arguments):
        self.site = site
        self.nodes = [site.node(name) for name in names]
        self.seeds = None  # All the nodes.
        self.shared = ["--key-file", site.key(), "--module", BUILD / "tests/mgmt/witness.so",
                       *arguments]
        self.prefixes = {node: [] for node in self.nodes}
        self.arguments = {node: [] for node in self.nodes}

    def command(self, node, *arguments):
        seeds = ",".join(self.seeds or (seed.address for seed in self.nodes))
        return [*self.prefixes[node], *node.command(
            "--set", f"seeds={seeds}", *self.shared, *self.arguments[node], *arguments)]

    def start(self, *nodes):
        """Start these in order, each once the one before it runs, whether or not that is up."""
        for node in nodes:
            node.spawn(self.command(node))
            wait_for(lambda: node.process.poll() is not None or node.ctl("status").returncode == 0)
            assert node.process.returncode is None, node.log()

    def form(self):
        self.start(*self.nodes)
        await_members(self.nodes)
        return self.nodes

    def keep_lists(self):
        for node in self.nodes:
            self.arguments[node] += ["--data-dir", self.site.folder / "data" / node.name]

    def without(self, *nodes):
        return [node for node in self.nodes if node not in nodes]
