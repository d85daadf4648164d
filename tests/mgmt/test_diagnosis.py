"""Stalls, crashes, pending asks, the order of a shutdown, and a log that nobody reads."""

import json
import os
import re
import resource
import signal
import subprocess
import time

import pytest

from support.nodes import BUILD, PATIENCE_S, wait_for

WARD = ["--module", BUILD / "tests/mgmt/ward.so", "--set", "cpus=none"]


def forbid_core(node):
    resource.prlimit(node.process.pid, resource.RLIMIT_CORE, (0, 0))
    return node


def start_unread(node):
    """Start with a standard error that is never read, and fill it."""
    node.log_path.touch()
    node.process = subprocess.Popen(node.command(*WARD), stderr=subprocess.PIPE,
                                    cwd=node.site.folder, env=node.site.environment)
    node.await_ready()
    for _ in range(2):
        assert node.ask("/user/ann", "chatter", lines=3000) == {"lines": 0}
    return node


def test_a_handler_that_blocks_for_five_seconds_is_named_and_the_node_stays_reachable(site):
    brisk = ["--set", "remoting.heartbeat=100ms", "--set", "remoting.silence_timeout=3s", *WARD]
    app = site.node("app").start(*brisk)
    peer = site.node("peer").start(*brisk, "--peer", app.address)
    assert peer.ask("brant://app/user/bob", "nap") == {"ms": 0}
    assert app.ask("/user/bob", "nag", count=2) == {"count": 2}
    assert app.query("stalls") == {"total": 0, "stalls": []}

    began = time.monotonic()
    app.tell("/user/ann", "nap", ms=5000)
    waiting = peer.pipe("ask", "brant://app/user/bob", "nag", "-")
    waiting.stdin.write(b'{"count": 0}\n' * 100)
    waiting.stdin.close()
    during = wait_for(lambda: app.query("stalls")["stalls"])[0]
    named = {"actor": "/user/ann", "actor_type": "patient", "message_type": "nap",
             "in": "handler", "worker": "lcore 0"}
    assert during.items() >= (named | {"ongoing": True}).items()
    assert app.query("asks")["silent_workers"] == [{"worker": "lcore 0", "pending": 2}]
    while app.query("stalls")["stalls"][0]["ongoing"]:
        assert app.query("status")["peers"][0]["state"] == "active"
        assert peer.peer(app.address)["state"] == "active"
        time.sleep(0.1)

    [after] = app.query("stalls")["stalls"]
    assert after.items() >= named.items()
    assert 3000 < after["length_ms"] <= (time.monotonic() - began) * 1000
    assert waiting.stdout.read() == b'{"count":0}\n' * 100
    assert peer.query("status")["remoting"]["peers_lost"] == 0
    assert re.search(rb"no +lcore 0 +/user/ann +patient +handler +nap", app.ctl("stalls").stdout)
    wait_for(lambda: re.search(r"has been stalled .*'patient'.* nap, at /user/ann\n.* was stalled",
                               app.log()))


def test_a_handler_that_may_block_counts_only_with_a_threshold_of_its_own(site):
    pinned = [*WARD, "--set", "watchdog.threshold=200ms", "--set", "/user/ann.dispatcher=pinned"]
    lax = site.node("lax").start(*pinned)
    strict = site.node("strict").start(*pinned, "--set", "watchdog.blocking_threshold=200ms")
    for node in lax, strict:
        node.tell("/user/ann", "nap", ms=1000)
    assert wait_for(lambda: strict.query("stalls")["stalls"])[0]["actor"] == "/user/ann"
    assert lax.ask("/user/ann", "nap") == {"ms": 0}
    assert lax.query("stalls")["total"] == 0


@pytest.mark.parametrize("kind, dispatcher, fatal", [
    ("segv", "default", signal.SIGSEGV), ("bus", "default", signal.SIGBUS),
    ("fpe", "default", signal.SIGFPE), ("ill", "pinned", signal.SIGILL),
    ("abort", "default", signal.SIGABRT), ("overflow", "default", signal.SIGSEGV),
    ("overflow", "blocking", signal.SIGSEGV),
])
def test_a_crash_names_the_actor_and_the_message(site, kind, dispatcher, fatal):
    node = forbid_core(site.node("doomed").start(*WARD, "--set",
                                                 f"/user/bob.dispatcher={dispatcher}"))
    node.ctl("tell", "/user/bob", "fault", json.dumps({"kind": kind}))
    assert node.process.wait(PATIENCE_S) == -fatal
    before, report = node.log().split(f"Brant crashed with {fatal.name}\n")
    facts, backtrace = report.split("  backtrace:\n")
    assert dict(re.findall(r"  (.*?): +(.*)", facts)).items() >= {
        "node": "doomed", "actor": "/user/bob", "actor type": "patient", "in": "handler",
        "message type": "fault"}.items()
    assert "ward.so" in backtrace and "last words" in before


def test_a_crash_outside_any_actor_blames_none(site):
    node = forbid_core(site.node().start(*WARD))
    assert node.stop(signal.SIGABRT) == -signal.SIGABRT
    assert re.search("actor: +none", node.log())


def test_a_log_that_nobody_reads_blocks_no_worker_and_no_shutdown(site):
    node = start_unread(site.node())
    with node.process.stderr:
        assert node.query("stalls")["total"] == 0
        assert node.stop() == 0


def test_nor_does_it_keep_a_crashed_process_alive(site):
    node = forbid_core(start_unread(site.node()))
    with node.process.stderr as pipe:
        # What the log's lines left free in the pipe's last page.
        rest = os.open(f"/proc/self/fd/{pipe.fileno()}", os.O_WRONLY | os.O_NONBLOCK)
        with pytest.raises(BlockingIOError):
            while True:
                os.write(rest, b".")
        os.close(rest)
        node.ctl("tell", "/user/ann", "fault", '{"kind": "segv"}')
        assert node.process.wait(PATIENCE_S) == -signal.SIGSEGV


def test_asks_that_are_never_answered_are_bounded_counted_and_named(site):
    node = site.node().start(*WARD, "--lcores", "2", "--set", "limits.asks=100",
                             "--set", "/user/Cy.v2.dispatcher=blocking")
    assert node.query("asks")["askers"] == []
    for name, count, accepted in ("ann", 3, 3), ("bob", 250, 100), ("Cy.v2", 7, 7):
        assert node.ask(f"/user/{name}", "nag", count=count) == {"count": accepted}
    assert node.query("asks") == {
        "pending": 110, "limit_per_actor": 100, "refused": 150, "actors": 3, "silent_workers": [],
        "askers": [{"actor": f"/user/{name}", "actor_type": "patient", "pending": pending}
                   for name, pending in (("bob", 100), ("Cy.v2", 7), ("ann", 3))]}
    assert node.query("ledger")["refused"] == {"too_many_asks": 150}
    assert re.search(rb"PENDING\n +/user/bob +patient +100\n", node.ctl("asks").stdout)
    node.tell("/user/bob", "brant_poison_pill")
    wait_for(lambda: node.query("asks")["pending"] == 10)


def test_sigterm_stops_children_first_then_user_then_system_then_the_modules(site):
    node = site.node().start(*WARD, "--lcores", "3", "--set", "ward.elders=yes",
                             "--set", "dispatcher.apart.lcores=2",
                             "--set", "/*/pinned/default.dispatcher=apart")
    wait_for(lambda: node.query("status")["node"]["actors"] == 4 + 24)
    assert node.stop() == 0
    order = re.findall(r" (/\S+): farewell", node.log())
    assert [path.split("/")[1] for path in order] == ["user"] * 12 + ["system"] * 12
    for path in (path for path in order if path.count("/") == 3):
        assert order.index(path) < order.index(os.path.dirname(path))
    assert node.log().rindex("farewell") < node.log().index("ward stops")


def test_brantctl_identifies_selects_and_stops_actors(site):
    node = site.node().start(*WARD, "--lcores", "2")
    path = node.ask("/user/ann", "brant_identify")["path"]
    assert re.fullmatch("brant://solo/user/ann#[0-9a-f]+", path)
    assert node.ask(path, "where")["path"] == "/user/ann"
    assert node.ask("/user/b?b*", "where")["path"] == "/user/bob"
    assert node.failure("ask", "/user/bob#" + path.split("#")[1], "where", "{}") == "stale_ref"
    assert node.failure("ask", "/user/z*", "where", "{}") == "no_such_path"
    for command in "tell", "ask":
        for relative in "ann", "../user/ann", "user/ann":
            assert node.failure(command, relative, "where", "{}") == "bad_path"
    assert "write /user/NAME" in node.ctl("ask", "ann", "where", "{}").stderr

    node.tell(path, "brant_poison_pill")
    wait_for(lambda: node.query("status")["node"]["actors"] == 3)
    pills = node.ctl("tell", "/user/*", "brant_poison_pill", "-", input=b"{}\n" * 999)
    assert pills.returncode == 0, pills.stderr
    wait_for(lambda: node.query("status")["node"]["actors"] == 0)
    node.settled_ledger()
