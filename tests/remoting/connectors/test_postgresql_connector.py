"""PostgreSQL as a source and a sink, against a real server."""

import signal

import pytest

from support.databases import Database, Server, needs_postgresql
from support.hoses import Hose, end, lines_of
from support.nodes import wait_for
from support.proxies import url_through_tls

pytestmark = [needs_postgresql, pytest.mark.xdist_group("postgresql_connector")]

PAGE = "SELECT id, note FROM jobs WHERE id > $1 ORDER BY id LIMIT $2"
INSERT = "INSERT INTO jobs VALUES ($1, $2)"


@pytest.fixture(scope="module")
def server():
    with Server(fsync="off") as made:
        yield made


@pytest.fixture
def jobs(server):
    database = Database(server, "postgres")
    database.sql("DROP TABLE IF EXISTS jobs; CREATE TABLE jobs (id int PRIMARY KEY, note text)")
    return database


def fill(jobs, first, last):
    jobs.sql(f"INSERT INTO jobs SELECT n, 'job' FROM generate_series({first}, {last}) n")


def rows(first, last):
    return [f"{id}|job" for id in range(first, last + 1)]


def pages(jobs, **options):
    return end("postgresql", **{"url": jobs.url, "query": PAGE, "after": 0, **options})


def queue(jobs, **options):
    return pages(jobs, acknowledge="DELETE FROM jobs WHERE id = $1", is_queue=True, **options)


def sink(jobs, statement=INSERT, **options):
    return end("postgresql", url=jobs.url, statement=statement, **options)


def test_values_stay_text_on_the_way_in_and_out(site, jobs):
    lines = ["1|'); DROP TABLE jobs; --", "2|NULL", "3|", "4|Zoë \\ $1 %s", *rows(5, 3000)]
    Hose(site, lines_of(site, lines, rows=True), sink(jobs)).finish()
    assert jobs.sql("SELECT id FROM jobs WHERE note IS NULL") == "2"
    assert int(jobs.sql("SELECT count(DISTINCT xmin::text) FROM jobs")) < 300
    assert Hose(site, pages(jobs, page_rows=100)).finish() == lines


def test_a_queue_loses_only_the_rows_that_were_handled(site, jobs):
    fill(jobs, 1, 500)
    hose = Hose(site, queue(jobs, window=50), end("print", stall=120))
    hose.await_log("stalled with 50").kill()
    assert jobs.sql("SELECT min(id), count(*) FROM jobs") == "121|380"
    assert Hose(site, queue(jobs)).finish() == rows(121, 500)
    assert jobs.sql("SELECT count(*) FROM jobs") == "0"


def test_a_queue_finds_a_row_that_commits_late(site, jobs):
    hose = Hose(site, queue(jobs, follows=True, take=3))
    with jobs.transaction("INSERT INTO jobs VALUES (1, 'job')"):
        fill(jobs, 2, 3)
        hose.await_lines(2)
    assert hose.finish() == rows(2, 3) + rows(1, 1)


def test_both_ends_go_on_after_a_crash_of_the_server(site, jobs):
    jobs.sql("CREATE TABLE copies (LIKE jobs INCLUDING ALL)")
    fill(jobs, 1, 10)
    hose = Hose(site, pages(jobs, follows=True, take=30),
                sink(jobs, "INSERT INTO copies SELECT $1::int, $2::text"
                           " FROM pg_advisory_xact_lock(7) ON CONFLICT DO NOTHING"))
    wait_for(lambda: jobs.sql("SELECT count(*) FROM copies") == "10")
    # The crash finds the sink in the middle of a transaction.
    with pytest.raises(InterruptedError), jobs.transaction("SELECT pg_advisory_xact_lock(7)"):
        fill(jobs, 11, 20)
        jobs.await_waiter()
        jobs.server.stop(signal.SIGQUIT)
        raise InterruptedError
    jobs.server.start()
    fill(jobs, 21, 30)
    hose.finish()
    assert jobs.sql("SELECT * FROM copies ORDER BY id").split() == rows(1, 30)
    assert "trying again" in hose.log() and jobs.server.password not in hose.log()


def test_a_transaction_that_fails_at_its_commit_confirms_nothing(site, jobs):
    jobs.sql("ALTER TABLE jobs ADD UNIQUE (note)"
             " DEFERRABLE INITIALLY DEFERRED; INSERT INTO jobs VALUES (1, 'taken')")
    hose = Hose(site, lines_of(site, ["taken"], offset_path="offset"),
                sink(jobs, "INSERT INTO jobs VALUES (2, $1)"))
    assert hose.failure().endswith("(SQLSTATE 23505)")
    assert (site.folder / "offset").read_text() == ""


def test_what_no_attempt_would_mend_is_final(site, jobs):
    fill(jobs, 1, 3)
    password = jobs.server.password
    for options, name, cause in [
        ({"url": jobs.url.replace(password, "barley")}, "EACCES", "password authentication"),
        ({"url": jobs.url.replace(password, "barley/x")}, "EINVAL", "percent-encoded"),
        ({"url": jobs.url.replace(password, "barley%x")}, "EINVAL", "percent-encoded"),
        ({"query": "SELEKT"}, "EINVAL", "syntax error"),
        ({"acknowledge": "DELETE FROM none"}, "EINVAL", '"none" does not exist'),
        ({"acknowledge": "SELECT $1::int / 0"}, "EINVAL", "division by zero"),
        ({"query": PAGE + " + 1", "page_rows": 1}, "EINVAL", "over $2 rows"),
        ({"query": PAGE.replace(">", ">="), "page_rows": 1}, "EINVAL", "the same twice"),
        ({"element_max_bytes": 4}, "EMSGSIZE", "over the limit of 4, at the key 1"),
    ]:
        hose = Hose(site, pages(jobs, **options))
        assert hose.failure().startswith(name) and cause in hose.failure()
        assert not any(word in hose.log() for word in ("barley", password, "trying again"))


def test_a_stream_that_is_over_does_not_wait_for_a_stalled_acknowledgement(site, jobs):
    fill(jobs, 1, 3)
    with jobs.transaction("SELECT FROM jobs FOR UPDATE"):
        hose = Hose(site, queue(jobs, take=1, connect_timeout_ns=500_000_000))
        assert hose.finish() == rows(1, 1)
        assert "the stream is over" in hose.log()


def test_notices_that_end_in_a_long_tls_record_are_read(site, jobs):
    jobs.sql("CREATE OR REPLACE PROCEDURE chatter(text) AS $$ BEGIN FOR n IN 1..7 LOOP"
             " RAISE NOTICE '%', repeat($1, 3000); END LOOP; END $$ LANGUAGE plpgsql")
    # The timer that is left over from connecting would wake it too.
    target = end("postgresql", url=url_through_tls(site, jobs), statement="CALL chatter($1)",
                 connect_timeout_ns=3600 * 10**9)
    Hose(site, lines_of(site, ["x"]), target).finish()
