"""brantctl journal, and a projection, against real nodes."""

import json
import os
import re
import resource
import signal
import struct
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.databases import Database, Server, needs_postgresql
from support.nodes import BUILD, PATIENCE_S, ROOT, SANITIZER, wait_for

ACCOUNTS = "/user/accounts"
MODULES = ["--module", BUILD / "tests/mgmt/account.so"]
TAKINGS = ["--module", BUILD / "docs/examples/takings.so"]
SAMPLE = Path(__file__).parent / "journal/export-1.brant"
MANY = 60000  # Several pages, and several batches.


def start(site, name="solo", url="memory:", *options, every=0):
    trimming = ["--set", f"account.snapshot_every={every}", "--set", "account.deletes_events=on"]
    return site.node(name).start(*MODULES, "--journal", url, *(trimming if every else []), *options)


def json_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


def ask_all(node, target, message_type, requests):
    result = node.ctl("ask", target, message_type, "-", input=json_lines(requests))
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def deposit(node, *names, amount=1, tag="t"):
    ask_all(node, ACCOUNTS, "deposit",
            ({"id": name, "amount": amount, "tag": tag} for name in names))


def balances(node, names):
    return ask_all(node, ACCOUNTS, "balance", ({"id": name} for name in names))


def journal(node, *arguments, status=0, **options):
    result = node.ctl("--json", "journal", *arguments, **options)
    assert result.returncode == status, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def export(node):
    result = node.ctl("journal", "export", "-")
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(node, *arguments, **options):
    result = node.ctl("--json", "journal", *arguments, **options)
    assert result.returncode == 1, result.stdout
    return json.loads(result.stdout.splitlines()[-1])["error"], result.stderr


def block_starts(archive):
    position = 16
    while position < len(archive):
        yield position
        position += 16 + struct.unpack_from("<I", archive, position)[0]


@contextmanager
def deposits_going_on(node, names):
    client = node.pipe("ask", ACCOUNTS, "deposit", "-")
    is_over = threading.Event()
    answers = []

    def work():
        with open(client.stdout.fileno(), closefd=False) as output:
            while not is_over.is_set():
                client.stdin.write(json_lines({"id": name, "amount": 1} for name in names))
                answers.extend(output.readline() for _ in names)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        wait_for(lambda: answers)
        yield answers
    finally:
        is_over.set()
        thread.join()


def test_events_are_listed_shown_and_fed(site):
    node = start(site)
    assert journal(node, "list") == []
    deposit(node, "bo", amount=5)
    deposit(node, "ada", amount=7, tag="")
    deposit(node, "ada", amount=-2**63 + 7)
    balances(node, ["nobody"])
    assert journal(node, "list") == [{"id": "account/ada", "last": 2, "deleted": 0, "epoch": 1},
                                     {"id": "account/bo", "last": 1, "deleted": 0, "epoch": 1}]
    first, second = journal(node, "show", "account/ada")
    assert first | {"time": ""} == {
        "id": "account/ada", "sequence": 1, "time": "", "type": "deposited", "type_id": 0x1103,
        "version": 0, "tags": [], "event": {"amount": 7}}
    assert journal(node, "show", "account/ada", "--from", "2") == [second]
    feed = journal(node, "feed", "t")
    assert [event["event"]["amount"] for event in feed] == [5, -2**63 + 7]
    assert journal(node, "feed", "t", "--after", feed[0]["offset"]) == feed[1:]
    assert refusal(node, "feed", "t", "--after", "f" * 64)[0] == "foreign_offset"
    assert refusal(node, "show", "account/nobody")[0] == "unknown_id"

    def table(*arguments):
        output = node.ctl("journal", *arguments).stdout.decode()
        return [line.split() for line in output.splitlines()]

    assert table("list")[:2] == [["LAST", "DELETED", "EPOCH", "ID"], ["2", "0", "1", "account/ada"]]
    assert table("show", "account/ada")[1] == ["1", first["time"], "0", "deposited", '{"amount":7}']
    assert [row[:2] for row in table("feed", "t")] == [
        ["ID", "SEQUENCE"], ["account/bo", "1"], ["account/ada", "2"]]
    assert node.query("status")["journal"].items() >= {"kind": "memory", "records": 3}.items()


def test_wrong_usage_is_explained(site):
    node = site.node()
    for arguments, advice in [
            ([], "takes list, show"), (["lst"], "did you mean 'journal list'"),
            (["show"], "takes ID"), (["feed", "a\\x00"], "no NUL"),
            (["show", ""], "1 to 1024 bytes"), (["show", "x" * 1025], "1 to 1024 bytes"),
            (["show", "a\\b"], "\\x5c"), (["show", "a\\x4"], "\\x5c"),
            (["show", "a", "--from", "x"], "sequence number"),
            (["list", "--follow"], "does not take"),
            (["feed", "t", "--after", "12"], "64 hexadecimal")]:
        result = node.ctl("journal", *arguments)
        assert (result.returncode, advice in result.stderr) == (2, True), result.stderr


def test_a_node_without_a_journal_says_so(site):
    node = site.node().start()
    reason, text = refusal(node, "export", "backup")
    assert reason == "journal_unavailable" and "--journal" in text
    assert not list(site.folder.glob("backup*"))
    assert node.query("status")["journal"]["kind"] is None


def test_a_follow_prints_new_events_until_the_daemon_stops(site):
    node = start(site)
    follow = node.pipe("--json", "journal", "feed", "t", "--follow")
    for sequence in 1, 2:
        deposit(node, "ada")
        assert json.loads(follow.stdout.readline())["sequence"] == sequence
    assert node.stop() == 0
    assert follow.wait(PATIENCE_S) == 0


def test_the_stored_sample_opens_and_its_ids_round_trip(site):
    node = start(site, url="leveldb:store")
    assert journal(node, "import", SAMPLE) == [
        {"histories": 6, "records": 11, "records_added": 11, "records_uncompared": 0,
         "snapshots_added": 2}]
    ids = [history["id"] for history in journal(node, "list")]
    assert ids == ["account/'\"/../x", "account/ada", r"account/nul\x00\xff\xc3",
                   r"account/x\x20\x5c\x1b[2J\x0a\xe2\x80\xae", "account/Зоя名",
                   r"account/\xed\xa0\x80"]
    for spelling in ids:
        assert {event["id"] for event in journal(node, "show", spelling)} == {spelling}
    assert journal(node, "show", b"account/nul\\x00\xff\\xC3")[0]["id"] == ids[2]
    assert node.ctl("journal", "list").stdout.decode().replace("\n", "").isprintable()
    assert "up to 4 have been deleted" in node.ctl("journal", "show", "account/ada").stderr
    assert refusal(node, "show", "account/ada", "--from", "4")[0] == "deleted"
    assert balances(node, ["ada"]) == [{"value": 55, "sequence": 10}]
    assert export(node) == SAMPLE.read_bytes()

    bare = site.node("bare").start("--journal", "memory:")
    journal(bare, "import", "-", input=SAMPLE.read_bytes())
    assert journal(bare, "show", "account/ada")[0].items() >= {
        "type": None, "base64": "BQAAAAAAAAA="}.items()


def test_a_bad_file_is_refused_and_changes_nothing(site):
    node = start(site)
    good = SAMPLE.read_bytes()
    starts = list(block_starts(good))
    cases = [(good[:size], {"truncated"})
             for size in [0, 5, *starts, starts[3] + 20, len(good) - 1]]
    cases += [(good[:at] + bytes([good[at] ^ 4]) + good[at + 1:], {"damaged", "truncated"})
              for at in range(16, len(good), 97 if SANITIZER else 23)]
    cases += [(good[:starts[2]] + good[starts[3]:], {"damaged"}), (good + good, {"damaged"}),
              (good[:12] + b"\2" + good[13:], {"newer_format"}), (b"{}\n", {"not_an_export"}),
              (good.replace(b"\r\n", b"\n"), {"not_an_export"})]
    for content, reasons in cases:
        (site.folder / "bad").write_bytes(content)
        assert refusal(node, "import", "bad")[0] in reasons
    assert refusal(node, "import", "absent")[0] == refusal(node, "import", ".")[0] == "cannot_read"
    assert journal(node, "list") == []


def test_a_history_that_differs_is_refused_and_its_writer_goes_on(site):
    node = start(site)
    deposit(node, "Зоя名", amount=3)
    reason, text = refusal(node, "import", SAMPLE)
    assert reason == "differs" and "record 1 of" in text
    deposit(node, "ada")
    reason, text = refusal(node, "import", SAMPLE)
    assert reason == "differs" and "shares no record" in text
    deposit(node, "Зоя名", "ada")
    assert [(each["last"], each["epoch"]) for each in journal(node, "list")] == [(2, 1)] * 2


def test_an_import_fences_only_the_writer_that_is_behind(site):
    source, target = start(site, "source"), start(site, "target")
    deposit(source, "ada", "bo")
    journal(target, "import", "-", input=export(source))
    deposit(target, "bo")
    balances(target, ["ada"])
    deposit(source, "ada")
    assert journal(target, "import", "-", input=export(source))[0]["records_added"] == 1
    assert target.failure("ask", ACCOUNTS, "deposit", '{"id":"ada","amount":100}') == "superseded"
    deposit(target, "bo")
    wait_for(lambda: target.ctl("ask", ACCOUNTS, "balance", '{"id":"ada"}').returncode == 0)
    assert [balance["value"] for balance in balances(target, ["ada", "bo"])] == [2, 3]


@pytest.mark.lasts(5)
def test_a_large_import_shares_commits_and_goes_on_after_a_crash(site):
    source, target = start(site, "source"), start(site, "target", "leveldb:store")
    deposit(source, *(f"id{number % 1200}" for number in range(2400)), *["long"] * MANY)
    archive = export(source)
    stalled = source.pipe("journal", "show", "account/long")
    assert len(journal(source, "list")) == 1201

    client = target.pipe("journal", "import", "-")
    with open(client.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(archive[:-100])
    wait_for(lambda: journal(target, "list"))
    target.stop(signal.SIGKILL)
    client.stdin.close()
    assert client.wait(PATIENCE_S) == 1
    target.start(*MODULES, "--journal", "leveldb:store")
    (site.folder / "backup").write_bytes(archive)
    assert 0 < journal(target, "import", "backup")[0]["records_added"] < MANY + 2400
    assert target.query("status")["journal"]["commits"] < 200
    assert journal(target, "import", "backup")[0]["records_added"] == 0
    assert export(target) == archive
    assert stalled.communicate()[0].count(b"\n") == MANY + 1


def test_a_failed_export_leaves_the_last_one_alone(site):
    node = start(site)
    deposit(node, *["ada"] * 300)
    journal(node, "export", "backup")
    before = (site.folder / "backup").read_bytes()
    deposit(node, "ada")
    result = site.run(*node.ctl_command("journal", "export", "backup"),
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert result.returncode == 1 and "File too large" in result.stderr
    assert [path.read_bytes() for path in site.folder.glob("backup*")] == [before]
    os.mkfifo(site.folder / "pipe")
    for path in "pipe", ".", "absent/backup":
        assert refusal(node, "export", path)[0] == "cannot_write"


def test_an_export_is_consistent_while_events_are_written_and_deleted(site):
    source = start(site, "source", every=3)
    names = ["a", "b", "c"]
    with deposits_going_on(source, names * 4) as answers:
        for attempt in range(3):
            for _ in range(3 if SANITIZER else 10):
                journal(source, "verify")
                journal(source, "export", "backup")
            target = start(site, f"target{attempt}")
            journal(target, "import", "backup")
            assert all(each["value"] == each["sequence"] > 0 for each in balances(target, names))
            assert target.stop() == 0
    assert not any("error" in answer for answer in answers)


def test_an_export_starts_a_history_again_if_a_deletion_overtakes_it(site):
    source, target = start(site, "source", every=25000), start(site, "target")
    deposit(source, *["a"] * 6000, *["long"] * 48000, "z")
    client = source.pipe("journal", "export", "-")
    first = client.stdout.read(1)  # It now waits for the pipe, at the start of the long history.
    deposit(source, *["long"] * 4000)
    deleted = wait_for(lambda: journal(source, "list")[1]["deleted"])
    journal(target, "import", "-", input=first + client.communicate()[0])
    assert journal(target, "list")[1]["deleted"] == deleted
    assert balances(target, ["a", "long", "z"]) == balances(source, ["a", "long", "z"])


@needs_postgresql
def test_verify_names_all_that_is_damaged_or_missing(site, database):
    node = start(site, url=database.url)
    journal(node, "import", SAMPLE)
    assert journal(node, "verify") == [
        {"histories": 6, "records": 11, "snapshots": 2, "problems": 0}]
    garbled = "SET record = set_byte(record, 30, get_byte(record, 30) # 1)"
    database.sql(f"UPDATE brant_snapshots {garbled} WHERE sequence = 4")
    result = node.ctl("journal", "export", "backup")
    assert result.returncode == 0 and "snapshot 4: damaged, so it is left out" in result.stderr
    database.sql(f"UPDATE brant_snapshots {garbled} WHERE sequence = 8;"
                 f"UPDATE brant_events {garbled} WHERE sequence = 6;"
                 "DELETE FROM brant_events WHERE sequence IN (7, 8, 10)")
    *problems, summary = journal(node, "verify", status=1)
    assert [tuple(each.values()) for each in problems] == [("account/ada", *rest) for rest in [
        ("record", 6, 6, "damaged"), ("record", 7, 8, "missing"), ("record", 10, 10, "missing"),
        ("snapshot", 8, 8, "damaged"), ("snapshot", 4, 4, "damaged"),
        ("snapshot", 4, 10, "missing")]]
    assert summary["problems"] == 6
    assert b"account/ada: record 7 to 8: missing\n" in node.ctl("journal", "verify").stdout
    for command in ["show", "account/ada"], ["export", "other"]:
        reason, text = refusal(node, *command)
        assert reason == "damaged" and "event 6 of 'account/ada' is damaged" in text
    assert not list(site.folder.glob("other*"))


def sell(node, count):
    for till in "/user/north", "/user/south":
        ask_all(node, till, "sale", [{"cents": 3}] * (count // 2))


def await_takings(node, sales):
    expected = {"cents": 3 * sales, "sales": sales}
    wait_for(lambda: node.ask("/user/takings", "get_takings") == expected)


def test_a_projection_counts_each_sale_once_across_crashes(site):
    node = site.node()
    for _ in range(4):
        node.start(*TAKINGS, "--data-dir", "data")
        sell(node, 1500)
        node.stop(signal.SIGKILL)
    await_takings(node.start(*TAKINGS, "--data-dir", "data"), 6000)


@needs_postgresql
@pytest.mark.lasts(5)
def test_a_move_from_leveldb_to_postgresql_keeps_every_state(site):
    names = [f"id{number}" for number in range(40)]
    old = start(site, "old", "leveldb:store", *TAKINGS, every=4)
    for amount in range(1, 12):
        deposit(old, *names[amount:], amount=amount)
    sell(old, 100)
    await_takings(old, 100)
    offset = journal(old, "feed", "sales")[-1]["offset"]
    journal(old, "export", "backup")

    with Server() as server:
        url = Database(server).url
        empty = site.node("empty").start("--journal", url)
        journal(empty, "import", "backup")
        assert export(empty) == (site.folder / "backup").read_bytes()
        assert empty.query("status")["journal"]["kind"] == "postgresql"
        assert urlsplit(url).password.encode() not in empty.ctl("status").stdout
        assert empty.stop() == 0

        new = start(site, "new", url, *TAKINGS, every=4)
        assert balances(new, names) == balances(old, names)
        assert refusal(new, "feed", "sales", "--after", offset)[0] == "foreign_offset"
        sell(new, 10)
        await_takings(new, 110)

        server.stop()
        server.start()
        wait_for(lambda: new.ctl("ask", "/user/north", "sale", '{"cents":3}').returncode == 0)
        await_takings(new, len(journal(new, "feed", "sales")))
        assert new.stop() == 0


def test_the_snippets_of_the_guide_are_from_the_example():
    example = " ".join((ROOT / "docs/examples/takings.c").read_text().split())
    snippets = re.findall(r"^```c\n(.*?)^```", (ROOT / "docs/queries.md").read_text(), re.M | re.S)
    assert snippets
    for snippet in snippets:
        assert " ".join(snippet.split()) in example
