"""Stock clients miss and repeat nothing while a node of each tier is killed."""

import json
import signal
import subprocess
import time

import pytest

from support.clusters import Cluster, await_members
from support.databases import database, needs_postgresql, shared_server  # noqa: F401
from support.nodes import PATIENCE_S, wait_for
from support.stock import CONCIERGE, Crowd, needs_npm, push_arguments

CLIENTS = 500
ROUND_INTERVAL_S = 0.7


class Pusher:
    """Each round sends its number to every device, and to the room that they share."""

    def __init__(self, site, node, ids):
        self.ids = ids
        self.rounds = 0
        self.answers = site.folder / "answers"
        with self.answers.open("w") as answers:
            self.process = subprocess.Popen(
                node.ctl_command("ask", "/user/push-operator", "json", "-", timeout=PATIENCE_S),
                stdin=subprocess.PIPE, stdout=answers, text=True)
        site.clients.append(self.process)

    def push(self):
        orders = [{"event": "own", "device": each} for each in self.ids]
        orders.insert(len(orders) // 4, {"event": "shared", "namespace": "/desk", "room": "all"})
        self.process.stdin.writelines(
            json.dumps(order | {"arguments": [self.rounds]}) + "\n" for order in orders)
        self.process.stdin.flush()
        self.rounds += 1

    def push_through_death(self, victim, survivors):
        """Kill it while pushes are on their way, and push on until it is no member."""
        size = self.answers.stat().st_size
        self.push()
        self.push()
        wait_for(lambda: self.answers.stat().st_size > size)
        victim.stop(signal.SIGKILL)
        wait_for(lambda: len(survivors[0].query("members")) == len(survivors)
                 or self.push() or time.sleep(ROUND_INTERVAL_S))
        await_members(survivors)
        self.push()

    def finish(self):
        self.process.communicate(timeout=PATIENCE_S)
        assert self.answers.read_text().splitlines() == (
            ['{"emitted":true}'] * self.rounds * (len(self.ids) + 1))


def devices_on(node):
    return sum(shard["entities"] for shard in node.query("shards", "push_device")
               if shard["node"] == node.name)


@needs_npm
@needs_postgresql
@pytest.mark.lasts(25)
def test_every_push_arrives_once_and_in_order(site, database):  # noqa: F811
    cluster = Cluster(site, "abcde", "--journal", database.url, "--lcores", "1")
    sessions, gateways = cluster.nodes[:3], cluster.nodes[3:]
    ports = {node: site.reserve_ports() for node in cluster.nodes}
    # The first is then the oldest, so its death takes the shards' coordinator too.
    cluster.seeds = [sessions[0].address]
    for node in cluster.nodes:
        role = ["--set=roles=session"] if node in sessions else ["--set=roles=connection",
                                                                 *CONCIERGE]
        cluster.arguments[node] = push_arguments(ports[node]) + role
    cluster.form()
    crowd = Crowd(site, CLIENTS, *(ports[node] for node in gateways))
    pusher = Pusher(site, gateways[0], crowd.ids)
    pusher.push()
    before = crowd.await_pushes(1)
    assert len(set(crowd.ids)) == CLIENTS
    assert list(before["open"].values()) == [CLIENTS // 2] * 2
    wait_for(lambda: devices_on(sessions[0]) > CLIENTS // 6)

    pusher.push_through_death(sessions[0], cluster.without(sessions[0]))
    assert crowd.await_pushes(pusher.rounds) == before and before["disconnects"] == 0

    pusher.push_through_death(gateways[1], cluster.without(sessions[0], gateways[1]))
    pusher.finish()
    after = crowd.await_pushes(pusher.rounds)
    assert after["disconnects"] == after["recoveries"] == CLIENTS // 2
    assert after["open"][str(ports[gateways[0]])] == CLIENTS
