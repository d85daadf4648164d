"""The journal in PostgreSQL, against real servers."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support.databases import BACKEND, Database, Probe, Server, needs_postgresql
from support.nodes import BUILD, PATIENCE_S, run, is_polling, wait_for
from support.proxies import url_through_tls

pytestmark = needs_postgresql

SAMPLE = Path(__file__).parent / "postgresql/schema-1.sql"
ACCOUNTS = "/user/accounts"
SHORT_TIMEOUT_S = 1


def start_bank(site, url, *settings, name="solo"):
    settings = (f"persistence.timeout={PATIENCE_S}s", *settings)
    return site.node(name).start("--module", BUILD / "tests/mgmt/account.so", "--journal", url,
                                 *(word for setting in settings for word in ("--set", setting)))


def deposit(node, id, amount=1, tag=""):
    return node.ask(ACCOUNTS, "deposit", id=id, amount=amount, tag=tag)


def balance(node, id):
    return node.ask(ACCOUNTS, "balance", id=id)


def open_patiently(site, url):
    """A probe with a short timeout, which a busy machine may miss."""
    return wait_for(lambda: (probe := Probe(site, url, SHORT_TIMEOUT_S)).answer() == "OK" and probe)


class Load:
    """Deposits of 1 in many accounts, as fast as a node takes them, during a `with`."""

    IDS = [f"a{number}" for number in range(50)]

    def __init__(self, node):
        self.node = node
        self.acknowledged = []  # Pairs of an id and a sequence number.
        self.is_ending = False
        self.thread = threading.Thread(target=self.work)

    def work(self):
        ids = self.IDS * 10
        lines = "".join(json.dumps({"id": id, "amount": 1, "tag": "all"}) + "\n" for id in ids)
        while not self.is_ending:
            result = self.node.ctl("ask", ACCOUNTS, "deposit", "-", input=lines.encode())
            replies = map(json.loads, result.stdout.splitlines())
            kept = [(id, reply["sequence"]) for id, reply in zip(ids, replies)
                    if "sequence" in reply]
            self.acknowledged += kept
            is_polling.set(True)
            if not kept:
                time.sleep(0.05)  # The server needs the CPU to come back.

    def await_progress(self):
        enough = len(self.acknowledged) + 1000
        wait_for(lambda: len(self.acknowledged) >= enough)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.is_ending = True
        self.thread.join()

    def assert_kept(self, database):
        rows = database.sql("SELECT encode(id, 'escape'), sequence FROM brant_histories"
                            " JOIN brant_events ON history = number")
        stored = {(id.removeprefix("account/"), int(sequence))
                  for id, sequence in (row.split("|") for row in rows.split())}
        # An event that was lost would have its number acknowledged again.
        assert len(set(self.acknowledged)) == len(self.acknowledged)
        assert stored >= set(self.acknowledged)
        lasts = {id: wait_for(lambda: self.last(id)) for id in self.IDS}
        assert stored == {(id, n) for id, last in lasts.items() for n in range(1, last + 1)}
        fed, _ = Probe(self.node.site, database.url).opened().feed("all", count=len(stored))
        assert len(fed) == len(stored)

    def last(self, id):
        result = self.node.ctl("ask", ACCOUNTS, "balance", json.dumps({"id": id}))
        return result.returncode == 0 and json.loads(result.stdout)["value"]


def test_the_backend_conforms(database):
    result = run(BUILD / "tests/test_journal", env=os.environ | {
        "BRANT_JOURNAL_MODULE": str(BACKEND), "BRANT_JOURNAL_URL": database.url})
    assert result.returncode == 0, result.stdout.decode(errors="replace")


def test_nodes_that_start_at_once_share_one_schema_which_the_url_chooses(site, database):
    database.sql("CREATE SCHEMA bank")
    url = database.url.replace("postgresql:", "postgres:") + "?options=-csearch_path%3Dbank"
    with database.transaction("SELECT pg_advisory_xact_lock(x'6272616e74'::bigint)"):
        probes = [Probe(site, url) for _ in range(4)]
        wait_for(lambda: database.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "4")
    assert [probe.opened()("claim a") for probe in probes] == [f"OK {n} 0 0" for n in (1, 2, 3, 4)]
    assert database.sql("SELECT DISTINCT schemaname FROM pg_tables"
                        " WHERE tablename LIKE 'brant%'") == "bank"
    assert deposit(start_bank(site, url), "a", 5)["value"] == 5


def test_nodes_that_share_a_database_each_find_their_own_durable_keys(site, database):
    arguments = ("--set", "data.durable=kept/*", "--journal", database.url)
    a, b = (site.node(name).start(*arguments) for name in "ab")
    a.query("data", "update", "kept/who", "gset", "add", "a")
    b.query("data", "update", "kept/who", "gset", "add", "b")
    a.stop(signal.SIGKILL)
    a.start(*arguments).query("data", "update", "kept/who", "add", "again")
    assert a.query("data", "get", "kept/who")["value"] == ["a", "again"]
    assert [json.loads(line)["id"] for line in b.ctl("--json", "journal", "list").stdout.split()
            ] == ["$data/brant/a/kept/who", "$data/brant/b/kept/who"]


def test_batches_in_any_order_do_not_deadlock(site, database):
    probes = [Probe(site, database.url).opened() for _ in range(3)]
    # Statistics of a tiny table tempt the planner to scan it.
    database.sql("INSERT INTO brant_histories (id) VALUES ('0'); VACUUM ANALYZE")
    for seed, probe in enumerate(probes * 4):
        probe.send(f"crowd 500 2 {seed}")
    answers = [probe.answer().split() for probe in probes * 4]
    assert {answer[0] for answer in answers} == {"OK"}
    assert sum(int(answer[1]) for answer in answers) == int(
        database.sql("SELECT count(*) FROM brant_events"))


def test_a_feed_waits_for_a_commit_that_is_late(site, database):
    slow, quick = (Probe(site, database.url).opened() for _ in range(2))
    assert slow("claim a") == quick("claim b") == "OK 1 0 0"
    database.sql("""CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
                    CREATE TRIGGER hold AFTER INSERT ON brant_tags FOR EACH ROW
                        WHEN (NEW.id = 'a') EXECUTE FUNCTION hold()""")
    with database.transaction("SELECT pg_advisory_xact_lock(1)"):
        slow.send("append a 1 1 late t")
        database.await_waiter()
        assert quick("append b 1 1 early t") == "OK"
        records, offset = quick.feed("t")
        assert records == []
    assert slow.answer() == "OK"
    assert quick.feed("t", offset, count=2)[0] == ["late", "early"]


def test_a_feed_goes_on_after_a_restore_from_a_server_with_later_transactions(site, database):
    probe = Probe(site, database.url).opened()
    assert [probe("claim a"), probe("append a 1 1 old t")] == ["OK 1 0 0", "OK"]
    # As on a server that had run for years.
    database.sql("UPDATE brant_tags SET transaction = transaction + 1e9;"
                 "UPDATE brant_store SET server_started = '2001-01-01'")
    restored = Database(database.server)
    restored.sql(database.server.dump(database.name))
    probe = Probe(site, restored.url).opened()
    records, offset = probe.feed("t")
    assert records == ["old"]
    assert probe("append a 1 2 new t") == "OK"
    assert probe.feed("t", offset, count=1)[0] == ["new"]
    other = Probe(site, Database(database.server).url).opened()
    assert other(f"feed t {offset}") == "ERANGE that offset is another journal's"


def test_a_long_trim_takes_its_tags_along(site, database):
    probe = Probe(site, database.url).opened()
    database.sql("""INSERT INTO brant_histories (id, last) VALUES ('a', 20000);
        INSERT INTO brant_events SELECT 1, n, n::text::bytea FROM generate_series(1, 20000) n;
        INSERT INTO brant_tags SELECT 1, 1, n, 1, n, 't', 'a' FROM generate_series(1, 20000) n""")
    assert probe("trim a 19998") == "OK"
    assert probe("claim a") == "OK 2 20000 19998"
    assert probe("replay a") == "OK 19999 20000"
    assert probe.feed("t")[0] == ["19999", "20000"]


def test_commits_are_synchronous_whatever_the_settings_say(site, database):
    probe = Probe(site, database.url + "?options=-csynchronous_commit%3Doff").opened()
    database.sql("ALTER TABLE brant_events ADD mode text"
                 " DEFAULT current_setting('synchronous_commit')")
    assert [probe("claim a"), probe("append a 1 1 x")] == ["OK 1 0 0", "OK"]
    assert database.sql("SELECT mode FROM brant_events") == "on"


def test_a_write_on_a_connection_that_died_while_idle_is_not_in_doubt(site, database):
    probe = Probe(site, database.url).opened()
    assert probe("claim a") == "OK 1 0 0"
    assert probe("append a 1 1 x") == "OK"
    database.sql(f"SELECT pg_terminate_backend(pid, {PATIENCE_S * 1000}) FROM pg_stat_activity"
                 " WHERE datname = current_database() AND application_name = 'brant'")
    assert probe("append a 1 2 y") == "OK"


@pytest.mark.parametrize("lock, is_seen", [("brant_histories", True), ("brant_events", False)])
def test_a_delayed_write_is_refused_or_the_successor_sees_it(site, database, lock, is_seen):
    old, new = (start_bank(site, database.url, name=name) for name in ("old", "new"))
    deposit(old, "a", 1)
    with database.transaction(f"LOCK {lock} IN SHARE MODE"):
        delayed = old.pipe("--json", "ask", ACCOUNTS, "deposit", '{"id":"a","amount":10}')
        writer = database.await_waiter()
        old.pause()
        if not is_seen:
            # The statement has all of its locks on tables before it takes any on a row.
            assert balance(new, "a")["value"] == 1
    # It ends without its node, which so holds no lock.
    wait_for(lambda: database.sql(f"SELECT state FROM pg_stat_activity WHERE pid = {writer}")
             == "idle")
    assert deposit(new, "a", 100)["value"] == (111 if is_seen else 101)
    old.process.send_signal(signal.SIGCONT)
    assert (delayed.wait(PATIENCE_S) == 0) == is_seen
    if is_seen:
        assert old.failure("ask", ACCOUNTS, "deposit", '{"id":"a","amount":1}') == "superseded"
    assert database.sql("SELECT last FROM brant_histories") == ("3" if is_seen else "2")


@pytest.mark.lasts(5)
def test_restarts_under_load_lose_nothing_and_leave_no_gap(site):
    with Server() as server:
        database = Database(server, "postgres")
        with Load(start_bank(site, database.url)) as load:
            for how in signal.SIGINT, signal.SIGQUIT, signal.SIGQUIT:
                load.await_progress()
                server.stop(how)
                server.start()
            load.await_progress()
        load.assert_kept(database)
        assert server.password not in load.node.log()


@pytest.mark.lasts(5)
def test_a_failover_to_a_synchronous_standby_loses_nothing(site):
    with Server() as primary, Server(primary) as standby:
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()")
        wait_for(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync")
        assert "read-only" in Probe(site, standby.url()).answer()
        with Load(start_bank(site, standby.url("postgres", primary))) as load:
            load.await_progress()
            primary.stop(signal.SIGQUIT)
            standby.sql("SELECT pg_promote(wait => false)")
            load.await_progress()
        load.assert_kept(Database(standby, "postgres"))


@pytest.mark.lasts(5)
def test_a_server_that_is_frozen_or_has_lost_its_standby_acknowledges_nothing(site):
    with Server() as server:
        database = Database(server, "postgres")
        patient, probe = Probe(site, database.url).opened(), open_patiently(site, database.url)
        assert patient("claim b") == "OK 1 0 0"
        assert probe.insist("replay a") == "OK"
        server.freeze()
        assert f"{server.address} does not answer" in probe("append a 1 1 x")
        assert probe("append a 1 1 x").startswith("ENOTCONN")
        server.thaw()
        assert probe.insist("replay a") == "OK"

        server.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()")
        wait_for(lambda: server.sql("SHOW synchronous_standby_names"))
        server.sql("CHECKPOINT")  # The process that does this is the one that applies the setting.
        patient.send("append b 1 1 x")
        waiter = database.await_waiter("wait_event = 'SyncRep'")
        server.sql(f"SELECT pg_cancel_backend({waiter})")
        assert patient.answer().startswith(
            f"EIO PostgreSQL at {server.address}: no standby has confirmed the commit")


@pytest.mark.lasts(5)
def test_a_former_primary_that_comes_back_is_not_written_to(site):
    with Server() as old:
        assert Probe(site, old.url()).opened()("claim a") == "OK 1 0 0"
        with Server(old) as new:
            probe = open_patiently(site, old.url("postgres", new))
            old.freeze()
            new.sql("SELECT pg_promote()")
            assert probe.insist("replay a") == "OK"
            old.thaw()
            new.stop(signal.SIGQUIT)
            wait_for(lambda: "is a former primary" in probe("append a 1 1 x"))
        assert old.sql("SELECT last FROM brant_histories") == "0"


def test_a_silent_host_is_passed_over(site, database):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = database.url.replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        assert open_patiently(site, url).insist("replay a") == "OK"


def test_a_node_that_cannot_open_the_journal_says_why_and_keeps_the_password(site, database):
    server, secret = database.server, database.server.password
    database.sql(f"CREATE USER guest PASSWORD '{secret}';"
                 "REVOKE CREATE ON SCHEMA public FROM public")
    newer = Database(server)
    newer.sql("CREATE TABLE brant_store AS SELECT 2 AS version")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{closed.getsockname()[1]}"
        for url, cause in [
            (database.url.replace(server.address, down), "Connection refused"),
            (database.url.replace(secret, secret + "x"), "password authentication failed"),
            (server.url("absent"), 'database "absent" does not exist'),
            (database.url.replace("brant:", "guest:"), "permission denied for schema public"),
            (database.url + "?options=-csearch_path%3Dabsent", "create the schema"),
            (newer.url, "has version 2, and this Brant knows only 1"),
            (database.url + "?no_such_option=1", "is not of the form"),
            *((database.url.replace(secret, secret + sign + secret), "is not of the form")
              for sign in ("@", "/", "%zz")),
        ]:
            refusal = site.node().refusal("--journal", url)
            assert cause in refusal
            assert secret not in refusal


def test_a_lost_journal_is_not_taken_for_an_empty_one(site, database):
    probe = Probe(site, database.url).opened()
    database.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    for _ in range(2):
        assert "does not exist; restore the journal's tables" in probe("claim a")
    Probe(site, database.url).opened()
    assert "holds another journal" in probe("claim a")


def test_a_full_disk_refuses_writes_until_there_is_room(site):
    private = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] * bool(os.geteuid()))]
    if subprocess.run([*private, "true"]).returncode != 0:
        pytest.skip("a small disk needs a mount namespace")
    with Server() as server:
        disk = server.folder / "disk"
        disk.mkdir()
        server.stop()
        server.launcher = [*private, "sh", "-c", 'mount -t tmpfs -o size=320k disk "$0" && '
                           'chown --reference="$0/.." "$0" && exec "$@"', str(disk)]
        server.start()
        server.sql(f"CREATE TABLESPACE small LOCATION '{disk}'")
        probe = Probe(site, server.url() + "?options=-cdefault_tablespace%3Dsmall").opened()
        assert probe("claim a") == "OK 1 0 0"
        server.sql("CREATE TABLE ballast TABLESPACE small AS SELECT generate_series(1, 4500)")
        record = "x" * 100_000
        refusal = probe(f"append a 1 1 {record}")
        assert refusal.startswith("ENOSPC") and "No space left on device" in refusal
        server.sql("DROP TABLE ballast; VACUUM brant_events")
        assert probe(f"append a 1 1 {record}") == "OK"
        assert probe("replay a") == f"OK {record}"


def test_the_sample_of_version_1_opens(site, database):
    database.sql(SAMPLE.read_text())
    node = start_bank(site, database.url)
    assert balance(node, "plain") == {"value": 15, "sequence": 5}
    assert balance(node, "trimmed") == {"value": 15, "sequence": 5}
    assert deposit(node, "plain", 1) == {"value": 16, "sequence": 6}
    assert len(Probe(site, database.url).opened().feed("odd")[0]) == 3 + 2


@pytest.mark.parametrize("damage, cause", [
    ("UPDATE brant_events SET record = set_byte(record, 32, 99)", "event 5 is damaged"),
    ("DELETE FROM brant_events", "event 5 is missing")])
def test_a_damaged_event_fails_recovery(site, database, damage, cause):
    database.sql(SAMPLE.read_text())
    database.sql(f"{damage} WHERE sequence = 5")
    node = start_bank(site, database.url)
    assert node.failure("ask", ACCOUNTS, "deposit", '{"id":"plain"}') == "recovery_failed"
    wait_for(lambda: cause in node.log())
    if "missing" in cause:
        assert Probe(site, database.url).opened()("feed odd").startswith("EBADMSG event 5")


def test_a_damaged_snapshot_is_passed_over_if_the_events_are_there(site, database):
    database.sql(SAMPLE.read_text())
    database.sql("UPDATE brant_snapshots SET record = set_byte(record, 32, 99)")
    node = start_bank(site, database.url)
    assert balance(node, "plain")["value"] == 15
    assert node.failure("ask", ACCOUNTS, "balance", '{"id":"trimmed"}') == "recovery_failed"
    wait_for(lambda: "passed over" in node.log() and "no usable snapshot" in node.log())


def test_an_answer_that_ends_in_a_long_tls_record_is_read(site, database):
    probe = Probe(site, url_through_tls(site, database)).opened()
    assert probe("claim a") == "OK 1 0 0"
    database.sql("INSERT INTO brant_events SELECT number, n, repeat('x', 3000)::bytea"
                 " FROM brant_histories, generate_series(1, 7) n")
    assert probe("replay a") == "OK" + f" {'x' * 3000}" * 7
