"""top, actors and inspect."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from contract import shapes
from support.clusters import Cluster
from support.nodes import BUILD, PATIENCE_S, wait_for

BAZAAR = ["--module", BUILD / "tests/mgmt/bazaar.so", "--set", "cpus=none"]
VICTIM = "/user/market/b7778"  # On lcore 0, where its two senders are not.
HIDDEN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def start(site, name="solo", *arguments):
    return site.node(name).start(*BAZAAR, "--lcores", "2", *arguments)


def breed(node, parent, **counts):
    """Return once the children are there."""
    before = node.query("actors", "--limit", "1")["on_node"]
    node.ask(parent, "breed", **counts)
    wait_for(lambda: node.query("actors", "--limit", "1")["on_node"]
             >= before + sum(counts.values()))


def paths(node, *arguments):
    return [row["actor"] for row in node.query("actors", *arguments)["actors"]]


def pages(node, limit, *arguments):
    after = "/"
    while after is not None:
        page = node.query("actors", "--limit", str(limit), "--after", after, *arguments)
        yield from (row["actor"] for row in page["actors"])
        after = page["next"]


def sample_where(node, condition):
    def look():
        sample = node.query("top", "--interval", "300ms")
        return sample["hottest"] and condition(sample["hottest"][0]) and sample
    return wait_for(look)


def senders(row):
    return [sender["actor"] for sender in row["estimates"]["senders"] if sender["percent"] >= 5]


def pester(node, target, us):
    node.tell("/user/heavy", "pester", path=target, count=30, us=us)
    node.tell("/user/light", "pester", path=target, count=10, us=us)


def test_one_overloaded_actor_in_ten_thousand_is_shown_with_its_backlog_and_senders(site):
    node = start(site)
    breed(node, "/user/market", named=10_000)
    node.tell("/user/light", "pester", path=VICTIM, count=10, us=1000)
    node.tell("/user/heavy", "pester", path=VICTIM, count=30, us=1000)
    sample = sample_where(node, lambda row: row["estimates"]["backlog"] > 500
                          and senders(row) == ["/user/heavy", "/user/light"])

    first, worker = sample["hottest"][0], sample["workers"][0]
    assert (first["actor"], first["actor_type"], first["worker"]) == (VICTIM, "booth", "lcore 0")
    assert first["estimates"]["message_type"] == "visit"
    assert first["estimates"]["busy_percent"] > 50 and worker["busy_percent"] > 50
    assert 0 < first["estimates"]["handled_per_second"] <= worker["handled_per_second"] <= 1000
    assert worker["in_lanes"] + worker["in_mailboxes"] >= first["estimates"]["backlog"]
    text = node.ctl("top", "--interval", "200ms").stdout.decode()
    assert re.search(rf"~BACKLOG.*estimated.*\n.* {VICTIM} \(booth; gets visit\)\n"
                     r" +\d+% from /user/heavy\n +\d+% from /user/light\n", text), text
    portrait = node.query("inspect", VICTIM)
    assert portrait["in_lanes"] + portrait["mailbox"] > 500 and portrait["watchers"] == 2
    assert node.query("inspect", "/user/market")["children"] == 10_000
    assert paths(node, "--limit", "10000", "/user/market/*") == [
        f"/user/market/b{i}" for i in range(10_000)]
    node.stop(signal.SIGKILL)  # A graceful stop would work through the backlog.


@pytest.mark.parametrize("us, least_backlog", [(1000, 300), (0, 0)])
def test_senders_on_another_node_are_named_with_or_without_a_backlog(site, us, least_backlog):
    app = start(site, "app")
    pester(start(site, "far", "--peer", app.address), "brant://app/user/market", us)
    sample = sample_where(app, lambda row: row["estimates"]["backlog"] >= least_backlog and senders(
        row) == ["brant://far/user/heavy", "brant://far/user/light"])
    assert sample["hottest"][0]["actor"] == "/user/market"
    assert sample["hottest"][0]["estimates"]["senders"][0]["node"] == "far"
    if us:
        app.stop(signal.SIGKILL)


def test_askers_are_named_as_senders(site):
    node = start(site)
    node.tell("/user/heavy", "pester", path="/user/market", count=30, asks=True)
    node.tell("/user/market", "pester", path="/user/market", count=10, asks=True)
    sample_where(node, lambda row: [(sender["kind"], sender["actor"])
                                    for sender in row["estimates"]["senders"]][:2]
                 == [("asks", "/user/heavy"), ("actor", "/user/market")])


def test_a_polling_lcore_is_not_busy_and_a_stalled_one_is_and_hangs_nothing(site):
    node = site.node().start(*BAZAAR, "--set", "idle=poll", "--set", "watchdog.threshold=200ms")
    wait_for(lambda: node.query("top", "--interval", "100ms")["workers"][0]["busy_percent"] < 10)

    node.tell("/user/market", "visit", us=600_000_000)
    wait_for(lambda: node.query("stalls")["stalls"])
    commands = [node.pipe(*words) for words in (
        ["--json", "top"], ["top"], ["actors"], ["--json", "inspect", "/user/gate"])]
    (sample, _), (text, _), (_, missing), (refusal, cause) = (
        command.communicate(timeout=PATIENCE_S) for command in commands)
    node.stop(signal.SIGKILL)

    assert [command.returncode for command in commands] == [0, 0, 1, 1]
    sample = json.loads(shapes.check("top", sample))
    assert sample["workers"][0]["busy_percent"] >= 99 and sample["workers"][0]["in_lanes"] is None
    assert sample["silent_workers"][0].items() >= {
        "worker": "lcore 0", "state": "stalled", "actor": "/user/market"}.items()
    assert json.loads(refusal) == {"error": "stalled"}
    for words in text, missing, cause:
        assert b"lcore 0 is stalled in /user/market" in words


def test_the_tree_is_listed_in_order_paged_and_filtered(site):
    node = start(site)
    breed(node, "/user/market", named=11, unnamed=3, odd=2)
    breed(node, "/user/market/b1", named=2, unnamed=1)
    for entity in "eu-10", "eu-9", "us/1":
        node.ask(f"/sharded/booth/{entity}", "breed", named=int(entity == "eu-9"))
    wait_for(lambda: len(paths(node, "/sharded")) == 4)

    market = [re.sub(r"\$.*", "$", path.removeprefix("/user/market"))
              for path in paths(node, "/user/market/")]
    assert market[:7] == ["", "/b0", "/b1", "/b1/b0", "/b1/b1", "/b1/$", "/b2"]
    assert market[13:15] == ["/b9", "/b10"] and market[17:] == ["/$"] * 3
    everything = paths(node, "--type", "booth")
    assert len(everything) == 26 and list(pages(node, 2, "--type", "booth")) == everything
    assert paths(node, "brant://solo/sharded/*/eu-*") == [
        "/sharded/booth/eu-9", "/sharded/booth/eu-9/b0", "/sharded/booth/eu-10"]
    assert paths(node, "/user", "--depth", "1") == [
        "/user", "/user/gate", "/user/heavy", "/user/light", "/user/market"]
    assert paths(node, "/user/*/b?/b*") == ["/user/market/b1/b0", "/user/market/b1/b1"]
    assert paths(node, "--after", "/user/gone", "--limit", "1") == ["/user/heavy"]
    assert paths(node, "--type", "gate") == ["/user/gate"] and paths(node, "/nowhere") == []
    for path in everything:
        if "?" not in path:
            assert node.query("inspect", path)["actor"] == path

    text = node.ctl("actors", "/user", "--limit", "6").stdout.decode()
    assert re.search(r"\n/user .*\n  /user/gate +gate .* running +shut ", text)
    assert "\n    /user/market/b0 " in text and "--after '/user/market/b0'" in text
    assert not HIDDEN.search(node.ctl("actors").stdout.decode())


def test_inspect_shows_state_mail_failure_and_sequence(site):
    node = start(site, "solo", "--module", "counter", "--journal", "memory:")

    def await_portrait(target, **expected):
        return wait_for(lambda: (portrait := node.query("inspect", target)).items()
                        >= expected.items() and portrait)

    await_portrait("/user/gate", actor_type="gate", state="shut", last_failure=None, children=0)
    node.tell("/user/gate", "visit")
    await_portrait("/user/gate", state="open", phase="running")

    for _ in range(2):
        node.tell("/user/market", "trip")
    failure = await_portrait("/user/market", restarts=2)["last_failure"]
    assert failure.items() >= {"kind": "error", "code": 7, "message_type": "trip", "its_own": True,
                               "text": 'tripped \033[2J\n"\\ ?'}.items()
    text = node.ctl("inspect", "/user/market").stdout.decode()
    assert 'tripped ?[2J?"\\ ?' in text and not HIDDEN.search(text)

    node.tell("/user/light", "pester", path="/user/gate")
    await_portrait("/user/light", timers=1, watching=1, watchers=0)
    node.tell("/user/heavy", "hoard")
    node.ctl("tell", "/user/heavy", "visit", "-", input=b"{}\n" * 50)
    await_portrait("/user/heavy", stash=50, mailbox=0, has_become=True)
    assert sample_where(node, lambda row: row["actor"] == "/user/heavy")["hottest"][0][
        "estimates"]["backlog"] == 50
    assert node.query("inspect", "/user")["children"] == 4

    for _ in range(2):
        assert node.query("inspect", "/sharded/counter/c")["phase"] == "not_running"
    for _ in range(3):
        node.ask("/sharded/counter/c", "add", amount=5)
    await_portrait("/sharded/counter/c", sequence=3, actor_type="counter", node="solo")

    for target, reason in [("/user/nobody", "no_such_path"), ("/user/*", "bad_path"),
                           ("/user/$3ff-3ffffff-0", "no_such_path"), ("/" * 9000, "bad_path"),
                           ("/user/$0-3ffffff-0", "no_such_path"), ("/user/gate#1", "stale_ref"),
                           ("/sharded/nothing/1", "not_found")]:
        assert node.failure("inspect", target) == reason
    assert node.failure("actors", "user") == node.failure("actors", "--after", "x") == "bad_path"
    assert node.failure("actors", "brant://other/user") == "elsewhere"
    for words in (["top", "--interval", "1ms"], ["top", "--limit", "51"], ["inspect", b"/\xff"],
                  ["top", "--once", "--follow"], ["actors", "--limit", "0"]):
        assert node.ctl(*words).returncode == 2


def test_inspect_shows_an_actor_or_entity_of_another_node(site):
    cluster = Cluster(site, "ab", *BAZAAR)
    cluster.seeds = [cluster.nodes[0].address]
    nodes = {node.name: node for node in cluster.form()}
    nodes["a"].ask("/sharded/booth/x", "breed")

    def has_settled():
        here = nodes[nodes["a"].query("locate", "/sharded/booth/x")["node"]]
        [there] = cluster.without(here)
        seen = there.query("inspect", "/sharded/booth/x")
        return (seen["phase"], seen["node"]) == ("running", here.name)

    wait_for(has_settled)
    a, b = nodes.values()
    assert {node.query("inspect", "/sharded/booth/y")["phase"] for node in (a, b)} == {
        "not_running"}
    for name in ("b", b.address):
        assert a.query("inspect", f"brant://{name}/user/gate") == b.query("inspect", "/user/gate")
    assert a.failure("inspect", "brant://b/user/nobody") == "no_such_path"
    assert a.failure("inspect", "brant://c/user/gate") == "unknown_node"


def test_top_redraws_a_terminal_and_gives_it_back_however_it_ends(site):
    node = start(site)
    lines = node.ctl("--json", "top", "--count", "2", "--interval", "100ms").stdout.splitlines()
    assert [json.loads(line)["node"] for line in lines] == ["solo", "solo"]
    breed(node, "/user/market", odd=1, named=1)
    pester(node, "/user/market/b0", 0)

    for end, status in [(lambda: os.write(keyboard, b"q"), 0),
                        (lambda: top.send_signal(signal.SIGTERM), -signal.SIGTERM), (node.stop, 1)]:
        keyboard, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 10, 60, 0, 0))
        modes = termios.tcgetattr(terminal)
        top = subprocess.Popen(node.ctl_command("top", "--interval", "100ms"), stdin=terminal,
                               stdout=terminal, stderr=terminal,
                               env=site.environment | {"TERM": "xterm"})
        site.clients.append(top)
        shown = bytearray()

        def read_until(words, count=1):
            while shown.count(words) < count:
                assert select.select([keyboard], [], [], PATIENCE_S)[0]
                shown.extend(os.read(keyboard, 65536))

        read_until(b"HANDLED/S", 4)
        assert termios.tcgetattr(terminal) != modes
        end()
        read_until(b"\033[?25h\033[?1049l")
        assert top.wait(PATIENCE_S) == status and termios.tcgetattr(terminal) == modes
        frame = shown.split(b"\033[H")[2].split(b"\033[J")[0].replace(b"\033[K", b"").split(b"\r\n")
        assert shown.startswith(b"\033[?1049h") and len(frame) <= 10 and max(map(len, frame)) < 60
        os.close(keyboard)
        os.close(terminal)
