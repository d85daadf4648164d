"""Peers' states and a change of key, with brantd processes."""

import os
import signal
import socket
from datetime import datetime, timezone

import pytest

from support.nodes import BUILD, wait_for

ECHO = "brant://app/user/echo"
LOOKOUT = BUILD / "tests/mgmt/lookout.so"


class Pair:
    """`access` watches `app`'s echo. Each has a key file of its own."""

    def __init__(self, site, *arguments):
        self.site = site
        self.old = site.key("old.key").read_bytes()
        self.nodes = self.app, self.access = site.node("app"), site.node("access")
        self.start(self.app, "--module", "echo", *arguments)
        self.start(self.access, "--module", LOOKOUT, "--peer", self.app.address, *arguments)
        self.echo = self.access.ask(ECHO, "brant_identify")["actor"]
        self.access.ask("/user/lookout", "look", actor=self.echo)

    def key_file(self, node):
        return self.site.folder / f"{node.name}.key"

    def start(self, node, *arguments):
        self.key_file(node).write_bytes(self.old)
        node.start("--key-file", self.key_file(node), "--set", "cpus=none", *arguments)

    def keys_in_use(self):
        return {peer["key_id"] for node in self.nodes for peer in node.query("peers")["peers"]}

    def echoes(self):
        return self.access.ctl("ask", ECHO, "json", "[1]").stdout == b"[1]\n"


class Stream:
    """Numbered asks, of which some are always unread while the test does something else."""

    def __init__(self, node):
        self.process = node.pipe("ask", ECHO, "json", "-")
        self.sent = self.received = 0

    def read_up_to(self, count):
        expected = b"".join(b"%d\n" % number for number in range(self.received, count))
        text = b""
        while len(text) < len(expected):
            piece = self.process.stdout.read(len(expected) - len(text))
            assert piece, self.process.stderr.read()
            text += piece
        assert text == expected
        self.received = count

    def advance(self):
        before = self.sent
        self.sent += 2000
        self.process.stdin.write(b"".join(b"%d\n" % number for number in range(before, self.sent)))
        self.read_up_to(before)
        return True

    def finish(self):
        self.process.stdin.close()
        self.read_up_to(self.sent)
        assert (self.process.stdout.read(), self.process.wait()) == (b"", 0)


@pytest.mark.parametrize("link", ["udp", "tcp"])
def test_the_key_changes_under_a_stream_with_nothing_lost(site, link):
    pair = Pair(site, "--lcores", "2", "--set", f"link={link}",
                "--set", "remoting.heartbeat=50ms")
    new = site.key("new.key").read_bytes()
    stream = Stream(pair.access)

    def install(text):
        for node in pair.nodes:
            pair.key_file(node).write_bytes(text)
        before = pair.app.query("peers")["keys"]
        stream.advance()
        pair.app.process.send_signal(signal.SIGHUP)
        wait_for(lambda: stream.advance() and pair.app.query("peers")["keys"] != before)
        assert len(pair.keys_in_use()) == 1
        stream.advance()
        return pair.access.query("reload-keys")["keys"]

    _, new_id = install(pair.old + new)
    wait_for(lambda: stream.advance() and pair.keys_in_use() == {new_id})
    assert install(new) == [new_id]
    stream.advance()
    stream.finish()
    assert "terminated" not in pair.access.log() and "entered" not in pair.access.log()
    assert pair.app.settled_ledger()["received"] == stream.sent + 1
    for node in pair.nodes:
        assert node.query("status")["remoting"]["peers_met"] == 1

    late = site.node("late")
    pair.start(late, "--set", f"link={link}", "--peer", pair.app.address)
    wait_for(lambda: late.peer(pair.app.address)["problem"] == "wrong_key")
    pair.key_file(late).write_bytes(new)
    late.query("reload-keys")
    late.await_peer(pair.app)


def test_a_bad_file_at_a_reload_changes_nothing(site):
    pair = Pair(site)
    before = pair.app.query("peers")
    path = pair.key_file(pair.app)
    new = site.key("new.key").read_bytes()

    def check_refused(cause):
        result = pair.app.ctl("reload-keys")
        assert result.returncode == 1 and cause in result.stderr and path.name in result.stderr

    for text, cause in [(b"", "64 hex digits"), (new + new[:40], "on each line"),
                        (new + pair.old + new, "more than 2 keys")]:
        path.write_bytes(text)
        check_refused(cause)
    path.unlink()
    check_refused("No such file")
    os.mkfifo(path)
    check_refused("regular file")
    pair.app.process.send_signal(signal.SIGHUP)
    wait_for(lambda: pair.app.log().count("the keys stay as they were") == 6)
    assert pair.app.query("peers")["keys"] == before["keys"] and pair.echoes()


def test_two_keys_may_be_joined_as_people_join_them(site):
    old, new = (site.key(name).read_bytes().strip() for name in ("a.key", "b.key"))
    mark = b"\xef\xbb\xbf"
    path = site.folder / "both.key"
    path.write_bytes(old + b"\n" + new + b"\n")
    node = site.node().start("--key-file", path)
    ids = node.query("peers")["keys"]
    assert len(ids) == 2
    for text in (old + new, mark + old + b"\r\n\r\n" + mark + new.lower() + b" \r\n"):
        path.write_bytes(text)
        assert node.query("reload-keys")["keys"] == ids
    path.write_bytes(new + b"\n" + new)
    assert node.query("reload-keys")["keys"] == ids[1:]


def test_a_node_without_a_key_file_survives_a_reload(site):
    node = site.node().start()
    assert "--key-file" in node.ctl("reload-keys").stderr
    node.process.send_signal(signal.SIGHUP)
    assert node.stop() == 0 and node.log().count("no key file") == 1


def test_peers_are_described_and_can_be_quarantined(site):
    pair = Pair(site)
    view = pair.access.query("peers")
    peer, = view["peers"]
    since = datetime.fromisoformat(peer.pop("since"))
    assert 0 <= (datetime.now(timezone.utc) - since).total_seconds() < 600
    incarnation = pair.app.query("status")["node"]["incarnation"]
    assert peer == {"name": "app", "address": pair.app.address, "incarnation": incarnation,
                    "state": "active", "lcores": 1, "mtu": 1500, "key_id": view["keys"][0],
                    "holds_keys": view["keys"], "problem": None}
    assert b"STATE" in pair.access.ctl("peers").stdout

    for nobody in ("nobody", "", b"\xff"):
        assert pair.access.failure("quarantine", nobody) == "unknown_node"
    assert pair.access.query("quarantine", "app")["incarnation"] == incarnation
    wait_for(lambda: "app entered state 4" in pair.access.log())

    wait_for(lambda: "ready again" in pair.app.log())
    assert "access has quarantined this node" in pair.app.log()
    assert pair.app.query("status")["node"]["incarnation"] != incarnation
    pair.access.await_peer(pair.app)
    assert pair.echoes()
    assert pair.access.log().count("terminated: quarantined") == 1


def test_a_node_that_starts_again_answers_and_is_not_ready(site):
    app = site.node("app").start("--module", "echo", "--module", BUILD / "tests/mgmt/ward.so",
                                 "--set", "remoting.heartbeat=50ms",
                                 "--set", "watchdog.threshold=200ms")
    access = site.node("access").start("--peer", app.address)
    access.await_peer(app)
    app.tell("/user/ann", "nap", ms=3000)
    wait_for(lambda: app.query("stalls")["stalls"])
    access.query("quarantine", "app")
    wait_for(lambda: "starts again" in app.log())
    readiness = app.ctl("ready", timeout=0.2)
    assert app.query("status")["node"]["name"] == "app"
    assert readiness.returncode != 0 or "ready again" in app.log()
    wait_for(lambda: "ready again" in app.log())
    assert app.query("ready")["ready"]
    access.await_peer(app)
    assert access.ctl("ask", ECHO, "json", "[1]").stdout == b"[1]\n"


def test_a_ref_works_on_a_node_that_never_met_its_owner(site):
    pair = Pair(site)
    third = site.node("third")
    pair.start(third, "--module", LOOKOUT, "--peer", pair.access.address)
    third.await_peer(pair.access)
    third.ask("/user/lookout", "look", actor=pair.echo)
    third.await_peer(pair.app)
    pair.app.tell("/user/echo", "brant_poison_pill")
    wait_for(lambda: "terminated: stopped" in third.log())


def test_a_refusal_is_named_on_both_sides(site):
    host = site.node("host").start("--key-file", site.key())
    callers = {"wrong_key": ["--key-file", site.key("other.key")],
               "wrong_cluster": ["--key-file", "cluster.key", "--set", "cluster=other"]}
    for problem, arguments in callers.items():
        caller = site.node(problem[6:]).start("--peer", host.address, *arguments)
        wait_for(lambda: caller.query("peers")["peers"][0]["problem"] == problem)
        wait_for(lambda: problem in caller.log())
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as newer:
        newer.settimeout(60)
        newer.sendto(b"Br\x02\x01" + bytes(508), ("127.0.0.1", host.port))
        assert newer.recv(2000) == b"Br\x01\x00" + bytes(24)
    view = host.query("peers")
    assert view["peers"] == []
    assert {row["problem"] for row in view["refused"]} == {*callers, "wrong_version"}
    wait_for(lambda: all(problem in host.log() for problem in (*callers, "wrong_version")))
