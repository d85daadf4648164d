"""Seven faults, each named by one command; and the record across crashes, floods and damage."""

import json
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from contract import shapes
from support.databases import needs_postgresql
from support.namespaces import ip, nft
from support.nodes import BUILD, PATIENCE_S, SANITIZER, wait_for

SAMPLE = Path(__file__).with_name("incidents-1.tar.gz")
QUICK = ["--set", "cpus=none", "--set", "watchdog.threshold=200ms"]


def modules(*names):
    return [word for name in names for word in ("--module", BUILD / f"tests/mgmt/{name}.so")]


def incidents(node, *arguments, **members):
    """The rows of `why` that have these members."""
    rows = json.loads(node.ctl("--json", "why", *arguments).stdout)["incidents"]
    return [row for row in rows if row.items() >= members.items()]


def why(node, *arguments):
    return node.ctl("why", *arguments).stdout.decode()


def from_folder(site, folder, *arguments):
    return site.run(site.programs / "brantctl", "why", "--data-dir", folder, *arguments)


def times_out(node, target, message_type="json", body="{}", timeout=0.3):
    return b"timeout" in node.ctl("--json", "ask", target, message_type, body,
                                  timeout=timeout).stdout


def pair(site, *arguments, prefix=()):
    """`app`, which has the actors, and `front`, at which the operator sits."""
    app, front = site.node("app"), site.node("front")
    app.spawn([*prefix, *app.command(*QUICK, "--module", "echo", *modules("desk", "mishaps"),
                                     *arguments)]).await_ready()
    front.spawn([*prefix, *front.command(*QUICK, "--peer", app.address, *modules("ward"),
                                         *arguments)]).await_ready()
    assert front.ask("brant://app/user/echo", "json") == {}
    return app, front


def test_five_faults_of_another_node_are_each_named_by_one_command(site):
    app, front = pair(site)
    app.ask("/user/bungler", "bungle", how="stale", times=3)
    app.ask("/user/bungler", "bungle", how="overfill", times=10)
    assert front.failure("ask", "brant://app/user/echo", "nap", "{}") == "unknown_type"
    assert times_out(front, "brant://app/user/mute")

    assert re.search(r"app: .* errand from /user/bungler to /user/bungler/gone \(a 'idler'\) .*"
                     r"stale_ref, the actor had stopped \d+ m?s before\n +count: +3,.*\n"
                     r" +remedy: the sender kept a ref", why(front, "/user/bungler/gone"))
    assert re.search(r"to /user/bungler/narrow .*mailbox_full.*\n +count: .*\n"
                     r" +remedy: .*mailbox_capacity", why(front, "/user/bungler/narrow"))
    assert re.search(r"app: .*/user/echo.*unknown_type.*\n +remedy: load the module",
                     why(front, "brant://app/user/echo"))
    assert re.search(r"to brant://app/user/mute failed: timeout.*\n +cause: .*never answered.*\n"
                     r" +remedy: make the handler reply", why(front, "brant://app/user/mute"))
    assert {row["reason"] for row in incidents(front, "/user/mute")} <= {"timeout", None}
    assert not incidents(front, "brant://front/user/mute", related=False)

    # The asked actor is innocent, and the stall has not ended.
    app.tell("/user/stall", "json")
    try:
        wait_for(lambda: app.query("stalls")["total"])
        assert times_out(front, "brant://app/user/sum")
        assert re.search(r"timeout.*\n +cause: +on app, lcore 0 has been stalled for \d+ m?s in "
                         r"the handler of /user/stall \(a 'stall'\) for the message json, and "
                         r"still is\n", why(front, "brant://app/user/sum"))
        assert front.failure("inspect", "brant://app/user/sum") == "stalled"
    finally:
        (site.folder / "go").touch()
    wait_for(lambda: incidents(front, "/user/sum", kind="stall", ongoing=False, related=True))

    everything = incidents(front)
    assert [row["time"] for row in everything] == sorted(row["time"] for row in everything)
    assert {row["node"] for row in incidents(front, "--node", "app")} == {"app"}
    assert not incidents(front, "--since", "1ms", reason="stale_ref")
    assert incidents(front, "--since", "1h", reason="stale_ref")


def test_a_node_that_has_gone_is_not_passed_over_in_silence(site):
    app, front = pair(site)
    tracer = front.pipe("--json", "trace", "/user/nobody", "--seconds", str(PATIENCE_S))
    assert b"tracing on 2" in tracer.stderr.readline()
    assert app.stop() == 0
    wait_for(lambda: "lost app" in front.log())
    tracer.send_signal(signal.SIGINT)
    assert json.loads(tracer.stdout.read())["silent"] == [{"node": "app", "error": "gone"}]
    result = front.ctl("why", "brant://app/user/echo")
    assert result.returncode == 1 and "--data-dir" in result.stderr
    assert b"lost app" in result.stdout


def test_an_ask_by_ref_to_another_worker_is_found_by_the_actors_path(site):
    node = site.node().start(*QUICK, *modules("mishaps"),
                             "--set", "/user/bungler/narrow.dispatcher=pinned")
    node.ask("/user/bungler", "bungle", how="ask", times=1)
    row, = wait_for(lambda: incidents(node, "/user/bungler/narrow", reason="timeout"))
    assert row["sender"] == "/user/bungler" and not row["related"]
    assert b"/user/bungler/narrow" in node.ctl("inspect", row["target"]).stdout
    assert not incidents(node, "/user/frail")


def test_a_cut_link_is_named_from_either_side(namespace, site):
    ip(namespace, "link set lo up")
    app, front = pair(site, "--set", "remoting.heartbeat=100ms",
                      "--set", "remoting.silence_timeout=1s", prefix=namespace)
    nft(namespace, "table ip cut { chain in { type filter hook input priority 0; policy drop; }; }")
    assert times_out(front, "brant://app/user/echo", timeout=0.2)
    wait_for(lambda: "lost app" in front.log())
    result = front.ctl("why", "brant://app/user/echo", timeout=1)
    assert re.search(r"timeout.*\n +cause: +on front, remoting: lost app at .*\n"
                     r" +remedy: check that the node runs, and its cable", result.stdout.decode())
    assert result.returncode == 1 and "app gave no answer" in result.stderr


@needs_postgresql
def test_a_slow_journal_is_named_while_it_is_slow(site, database):
    node = site.node("app").start(*QUICK, "--module", "counter", "--journal", database.url)
    assert node.ask("/sharded/counter/7", "add", amount=1) == {"value": 1}
    tables = database.sql("SELECT string_agg(format('%I.%I', schemaname, relname), ',')"
                          " FROM pg_stat_user_tables")
    with database.transaction(f"LOCK TABLE {tables}"):
        assert times_out(node, "/sharded/counter/7", "add", '{"amount": 1}', timeout=0.6)
        wait_for(lambda: incidents(node, kind="journal_slow"))
        assert re.search(r"timeout.*\n +cause: +on app, the journal \(postgresql\) .* slow, taking "
                         r".* for a write", why(node, "/sharded/counter/7"))
    late, = wait_for(lambda: incidents(node, "/sharded/counter/7", reason="late_reply"))
    assert "journal" in late["cause"] and late["target"] == "/sharded/counter/7"


def test_the_record_outlasts_a_crash_and_a_kill(site):
    node, folder = site.node("app"), site.folder / "data"
    arguments = [*QUICK, "--data-dir", folder, *modules("ward", "mishaps")]
    resource.prlimit(node.start(*arguments).process.pid, resource.RLIMIT_CORE, (0, 0))
    node.ask("/user/bungler", "bungle", how="stale", times=5)
    node.ctl("tell", "/user/bob", "fault", '{"kind": "segv"}')
    assert node.process.wait(PATIENCE_S) == -signal.SIGSEGV
    crash = (r"stale_ref.*\n +count: +5,(.|\n)*crashed with SIGSEGV in the handler of /user/bob "
             r"\(a 'patient'\) for the message fault")
    assert re.search(crash, from_folder(site, folder).stdout.decode())

    node.start(*arguments)
    assert re.search(crash, why(node))
    node.tell("/user/ann", "nap", ms=600000)
    wait_for(lambda: b"and still is" in from_folder(site, folder).stdout)
    node.stop(signal.SIGKILL)
    killed = r"/user/ann .* nap, until the process ended\n(.|\n)*ended without stopping"
    assert re.search(killed, from_folder(site, folder).stdout.decode())

    node.start(*arguments)
    assert re.search(killed, why(node, "/user/ann"))
    assert node.stop() == 0
    rows = json.loads(from_folder(site, folder, "--json").stdout)["incidents"]
    assert [row["kind"] for row in rows] == [
        "start", "dead_letter", "crash", "start", "stall", "killed", "start", "stop"]


def test_a_record_of_the_first_format_still_opens_and_damage_costs_one_entry(site):
    shutil.unpack_archive(SAMPLE, site.folder / "data")
    node = site.node("app").start("--data-dir", "data")
    kinds = [row["kind"] for row in incidents(node) if row["kind"] != "start"]
    assert kinds == ["dead_letter", "crash", "stall", "killed", "stop"]
    assert incidents(node, target="/user/bungler/gone", sender="/user/bungler", count=5,
                     reason="stale_ref", message_type="errand")
    assert node.stop() == 0

    path = site.folder / "data/incidents"
    path.write_bytes(path.read_bytes().replace(b"/user/bungler/gone", b"/user/bungler/GONE"))
    result = from_folder(site, "data")
    assert "1 damaged entries" in result.stderr
    assert b"SIGSEGV" in result.stdout and b"stale_ref" not in result.stdout


@pytest.mark.parametrize("content, problem", [
    (b"a list of my own\n", "no record"), (b"BRANTREC\2" + bytes(2000), "newer Brant")],
    ids=["foreign", "newer"])
def test_a_file_that_cannot_be_read_is_set_aside(site, content, problem):
    (site.folder / "incidents").write_bytes(content)
    result = from_folder(site, ".")
    assert result.returncode == 1 and problem in result.stderr
    node = site.node().start("--data-dir", ".")
    assert problem in why(node)
    assert (site.folder / "incidents.unreadable").read_bytes() == content


def test_floods_are_counted_exactly_and_leave_the_rare_incident(site):
    app, front = pair(site)
    flood = 20000 if SANITIZER else 1000000
    app.tell("/user/frail", "json", note='a "b" \\')
    for _ in range(4):
        app.ask("/user/bungler", "bungle", how="stale", times=flood // 4)
    app.ask("/user/bungler", "bungle", how="badly", times=7)
    app.ctl("tell", "/user/frail", "json", "-", input=b"".join(b"%d\n" % i for i in range(400)))
    dead = app.settled_ledger()["dead_letters"]
    assert sum(row["count"] for row in incidents(front, reason="stale_ref")) == flood
    assert incidents(front, kind="refusal", reason="bad_path", count=7, sender="/user/bungler")

    # The failures' texts alone make this an answer of over 150 KB from the other node.
    whole = front.ctl("--json", "why", "--limit", "500", "--node", "app").stdout
    failures = [row for row in json.loads(whole)["incidents"] if row["kind"] == "failure"]
    assert sum(row["count"] for row in failures) == 401 and any(row["mixed"] for row in failures)
    assert whole.count(b"\\u0007") * 6 > 150000
    assert whole == app.ctl("--json", "why", "--limit", "500", "--node", "app").stdout
    assert failures[0]["what"].rstrip("\a").endswith('\x1b[2J?\n{"note": "a \\"b\\" \\\\"}')
    assert "\x1b" not in (text := why(front)) and "older incidents were left out" in text

    group, = front.query("dead-letters")["reasons"]
    assert {group["reason"]: group["count"]} == dead == {"stale_ref": flood}
    assert len(group["samples"]) == 3
    assert group["samples"][0].items() >= {
        "node": "app", "target": "/user/bungler/gone", "sender": "/user/bungler",
        "message_type": "errand", "payload_form": "json"}.items()
    assert "number" in json.loads(group["samples"][0]["payload"])


def test_following_shows_new_dead_letters_and_says_what_it_skipped(site):
    node = site.node().start(*QUICK, *modules("mishaps"))
    node.ctl("tell", "/user/old", "json", "0")
    follower = node.pipe("--json", "dead-letters", "--follow")
    assert b"Waiting" in follower.stderr.readline()
    node.ctl("tell", "/user/nobody", "json", json.dumps("\x9b" + "é" * 500, ensure_ascii=False))
    first = json.loads(shapes.check("dead-letters", follower.stdout.readline()))
    assert first.items() >= {"target": "/user/nobody", "reason": "no_such_path",
                             "size_bytes": 1004, "payload_is_cut": True,
                             "payload": '"\x9b' + "é" * 190}.items()
    assert '"??éé' in node.ctl("dead-letters").stdout.decode()
    assert "\\u009Béé" in node.ctl("--json", "dead-letters").stdout.decode()

    node.ask("/user/bungler", "bungle", how="stale", times=5000)
    shown = skipped = 0
    while shown + skipped < 5000:
        row = json.loads(follower.stdout.readline())
        shown += "payload" in row
        skipped += row.get("skipped", 0)
    assert shown + skipped == 5000 and 10 <= shown < skipped


@pytest.mark.parametrize("arguments, complaint", [
    (["app"], "brant://NODE/"), ([b"/sharded/t/\xff"], "no target"), (["--since", "x"], "5m"),
    (["--limit", "501"], "1 to 500"), (["--data-dir", ".", "--node", "a"], "leave --node out")])
def test_wrong_usage_is_explained(site, arguments, complaint):
    result = subprocess.run([site.programs / "brantctl", "why", *arguments], capture_output=True)
    assert result.returncode == 2 and complaint.encode() in result.stderr
