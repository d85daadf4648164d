"""The LevelDB journal under real nodes: crashes, damage, a full disk and wrong folders."""

import ctypes
import errno
import hashlib
import json
import random
import signal
import struct
from collections import Counter
from pathlib import Path

import pytest

from support.nodes import BUILD, SANITIZER, wait_for

ACCOUNTS = "/user/accounts"
MODULE = ["--module", BUILD / "tests/mgmt/account.so"]
OPTIONS = [*MODULE, "--journal", "leveldb:store"]
TRIMMING = ["--set", "account.deletes_events=on"]
SAMPLE = Path(__file__).parent / "journal/leveldb-1.tar.gz"


def snapshots_every(events):
    return ["--set", f"account.snapshot_every={events}"]


def balance(node, name="ada"):
    answer = node.ask(ACCOUNTS, "balance", id=name)
    return answer["value"], answer["sequence"]


def deposit(node, amount, name="ada", tag=""):
    return node.ask(ACCOUNTS, "deposit", id=name, amount=amount, tag=tag)["value"]


def snapshot_file(site, sequence):
    digest = hashlib.sha256(b"account/ada").hexdigest()
    return site.folder / "store/snapshots" / digest[:2] / digest[2:] / f"{sequence:020}"


def garble(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 8] ^= 0x10
    path.write_bytes(data)


def ten_deposits(site, *options):
    """A node that has stopped, with a balance of 55 and snapshots at events 4 and 8."""
    node = site.node().start(*OPTIONS, *snapshots_every(4), *options)
    for amount in range(1, 11):
        deposit(node, amount)
        if amount % 4 == 0:
            wait_for(snapshot_file(site, amount).exists)
    assert node.stop() == 0
    return node


def assert_cannot_recover(node, cause):
    assert node.failure("ask", ACCOUNTS, "balance", '{"id":"ada"}') == "recovery_failed"
    wait_for(lambda: cause in node.log())


@pytest.mark.lasts(10)
@pytest.mark.parametrize("options", [[], snapshots_every(20) + TRIMMING],
                         ids=["replays", "snapshots"])
def test_sigkill_during_writes_loses_nothing_and_leaves_no_gap(site, options):
    """Each deposit is 1, so a gap or a repeat would part a balance from its sequence number."""
    chance = random.Random(6)
    names = [f"account {number}" for number in range(8)]
    requests = names * 150
    lines = "".join(json.dumps({"id": name, "amount": 1, "tag": "all"}) + "\n" for name in requests)
    acknowledged = Counter()
    node = site.node()
    rounds, interrupted = 5 if SANITIZER else 100, 0
    for _ in range(rounds):
        node.start(*OPTIONS, *options)
        client = node.pipe("ask", ACCOUNTS, "deposit", "-")
        client.stdin.write(lines.encode())
        replies = [client.stdout.readline() for _ in range(chance.randint(len(names), 40))]
        node.stop(signal.SIGKILL)
        replies += client.communicate()[0].splitlines()
        answers = [answer for answer in map(json.loads, replies) if "error" not in answer]
        assert len(answers) >= len(names), node.log()
        interrupted += len(answers) < len(requests)
        for index, (name, answer) in enumerate(zip(requests, answers)):
            assert answer["value"] == answer["sequence"] > acknowledged[name]
            # Only a round's first can follow writes that were durable but not acknowledged.
            assert index < len(names) or answer["sequence"] == acknowledged[name] + 1
            acknowledged[name] = answer["sequence"]
        assert "warning" not in node.log() and "error" not in node.log()
    assert interrupted
    node.start(*OPTIONS, *options)
    for name in names:
        value, sequence = balance(node, name)
        assert value == sequence >= acknowledged[name]


def test_a_relative_folder_in_a_config_file_starts_from_that_file(site):
    config = site.folder / "etc/brant.conf"
    config.parent.mkdir()
    config.write_text("journal = leveldb:store\n")
    node = site.node().start(*MODULE, "-c", "etc/brant.conf")
    deposit(node, 7)
    assert node.stop() == 0
    assert balance(node.start(*MODULE, "--journal", "leveldb:etc/store")) == (7, 1)


def test_a_damaged_snapshot_falls_back_to_an_older_one_and_then_to_the_events(site):
    node = ten_deposits(site)
    garble(snapshot_file(site, 8))
    assert balance(node.start(*OPTIONS)) == (55, 10)
    assert node.stop() == 0
    assert "at event 8 is damaged" in node.log() and "at event 4" not in node.log()
    snapshot_file(site, 4).write_bytes(b"")
    assert balance(node.start(*OPTIONS)) == (55, 10)
    wait_for(lambda: "at event 4 is damaged" in node.log())


def test_without_the_events_a_snapshot_must_be_sound(site):
    node = ten_deposits(site, *TRIMMING)
    garble(snapshot_file(site, 8))
    assert balance(node.start(*OPTIONS)) == (55, 10)
    assert node.stop() == 0
    garble(snapshot_file(site, 4))
    assert_cannot_recover(node.start(*OPTIONS),
                          "events up to 4 have been deleted, and no usable snapshot covers them")
    assert deposit(node, 7, "bob") == 7


def change_event(site, sequence, value):
    """Replace or delete it through LevelDB itself, whose own checksums then hold."""
    library = ctypes.CDLL("libleveldb.so")

    def call(name, *arguments):
        function = getattr(library, f"leveldb_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def sized(data):
        return data, ctypes.c_size_t(len(data))

    status = ctypes.pointer(ctypes.c_char_p())
    key = sized(struct.pack(">cH11sQ", b"e", 11, b"account/ada", sequence))
    database = call("open", call("options_create"), bytes(site.folder / "store/db"), status)
    assert database
    change = ("put", *sized(value)) if value else ("delete",)
    call(change[0], database, call("writeoptions_create"), *key, *change[1:], status)
    call("close", database)
    assert not status[0]


@pytest.mark.parametrize("value, cause", [(bytes(42), "event 9 is damaged"),
                                          (None, "event 9 is missing")], ids=["changed", "deleted"])
def test_a_damaged_event_stops_its_own_account_alone(site, value, cause):
    node = ten_deposits(site)
    change_event(site, 9, value)
    assert_cannot_recover(node.start(*OPTIONS), cause)
    assert deposit(node, 7, "bob") == 7


def test_a_damaged_log_stops_the_start(site):
    node = ten_deposits(site)
    garble(*site.folder.glob("store/db/*.log"))
    assert "has lost acknowledged writes" in node.refusal(*OPTIONS)


def test_going_on_after_a_loss_forgets_the_snapshots_of_lost_events(site):
    node = site.node().start(*OPTIONS, *snapshots_every(1))
    deposit(node, 1)
    wait_for(snapshot_file(site, 1).exists)
    log, = site.folder.glob("store/db/*.log")
    kept = log.read_bytes()
    for name in "ada", "bob":
        deposit(node, 1000, name)
    assert node.stop() == 0
    assert len(list(site.folder.glob("store/snapshots/*/*/*"))) == 3
    log.write_bytes(kept)
    (site.folder / "store/acknowledged").unlink()
    node.start(*OPTIONS)
    assert (deposit(node, 5), deposit(node, 7, "bob")) == (6, 7)
    assert node.stop() == 0
    node.start(*OPTIONS)
    assert (balance(node), balance(node, "bob")) == ((6, 2), (7, 1))
    assert snapshot_file(site, 1).exists()


def test_a_damaged_table_fails_the_recovery(site):
    node = site.node().start(*OPTIONS)
    assert node.ctl("ask", ACCOUNTS, "deposit", "-",
                    input=b'{"id":"ada","amount":1}\n' * 1000).returncode == 0
    assert node.stop() == 0
    assert node.start(*OPTIONS).stop() == 0  # That turns the log into a table.
    garble(*site.folder.glob("store/db/*.ldb"))
    assert_cannot_recover(node.start(*OPTIONS), "is damaged (Corruption: block checksum mismatch)")


def fill(path):
    with pytest.raises(OSError) as failure, path.open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    assert failure.value.errno == errno.ENOSPC


def test_a_full_disk_acknowledges_nothing_until_there_is_room(site, start):
    disk = site.folder / "store"
    disk.mkdir()
    holder = start("unshare", "--map-root-user", "--mount", "sh", "-c",
                   'mount -t tmpfs -o size=1m tmpfs "$0" && echo made && exec cat', disk)
    if (answer := holder.line()) != "made":
        pytest.skip(f"no mount namespace: {answer}")
    pid = holder.process.pid
    filler = Path(f"/proc/{pid}/root{disk}/filler")
    node = site.node()
    command = ["nsenter", "--target", str(pid), "--user", "--mount", "--preserve-credentials",
               *node.command(*MODULE, "--journal", f"leveldb:{disk}/journal", *snapshots_every(5),
                             "--set", "persistence.timeout=200ms")]

    def attempt():
        return node.ctl("--json", "ask", ACCOUNTS, "deposit", '{"id":"ada","amount":1}')

    fill(filler)
    assert "No space left on device" in site.run(*command).stderr
    filler.unlink()
    node.spawn(command).await_ready()
    total = deposit(node, 1)
    fill(filler)
    while attempt().returncode == 0:  # The log's last page has some room.
        total += 1
    wait_for(lambda: "cannot write to the journal" in node.log())
    assert attempt().returncode == 1
    assert "No space left on device" in node.log()
    filler.unlink()
    assert json.loads(wait_for(lambda: (result := attempt()).returncode == 0 and result).stdout) \
        == {"value": total + 1, "sequence": total + 1}
    node.stop(signal.SIGKILL)
    assert balance(node.spawn(command).await_ready()) == (total + 1, total + 1)
    assert node.stop() == 0


def test_the_journal_is_under_the_data_folder_by_default_and_for_one_node(site):
    node = site.node().start(*MODULE, "--data-dir", "new/data")
    assert deposit(node, 3) == 3
    refusal = site.node("other").refusal("--journal", "leveldb:new/data/journal/")
    assert "new/data/journal is in use" in refusal
    assert deposit(node, 4) == 7


def test_a_node_with_nowhere_to_keep_events_says_so(site):
    node = site.node().start(*MODULE)
    assert node.failure("ask", ACCOUNTS, "deposit", '{"id":"ada"}') == "journal_unavailable"
    wait_for(lambda: "nowhere to keep events; give it --data-dir or --journal" in node.log())


@pytest.mark.parametrize("name, text, cause", [
    ("format", "Brant journal in LevelDB, format 2\n", "has format 2"),
    ("format", "A4\n", "holds something other than a journal"),
    ("000003.log", "notes\n", "holds something other than a journal"),
], ids=["newer", "other format", "other files"])
def test_a_folder_that_is_not_ours_is_left_as_it_is(site, name, text, cause):
    folder = site.folder / "store"
    folder.mkdir()
    (folder / name).write_text(text)
    assert cause in site.node().refusal(*OPTIONS)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: text}


def test_the_folder_is_made_unless_a_file_is_in_the_way(site):
    (site.folder / "store").touch()
    node = site.node()
    assert "Not a directory" in node.refusal(*OPTIONS)
    assert "Not a directory" in node.refusal("--journal", "leveldb:store/below")
    assert deposit(node.start(*MODULE, "--journal", "leveldb:a b/口座:%s/c"), 3) == 3
    assert (site.folder / "a b/口座:%s/c/format").exists()


def test_the_stored_sample_opens(site):
    """In it, ada has had 1 to 14, the even ones tagged "gift", with snapshots at 8 and 12 and the
    first 8 events deleted. Then "../口座" has had two gifts. There is a table and a log."""
    assert site.run("tar", "--extract", "--no-same-owner", "--file", SAMPLE).returncode == 0
    node = site.node().start(*OPTIONS)
    assert balance(node) == (105, 14)
    assert balance(node, "../口座") == (300, 2)
    assert deposit(node, 15) == 120
    assert node.stop() == 0
    assert "warning" not in node.log()
