"""Replicated data through brantctl, on real nodes."""

import signal

import pytest

from support.clusters import Cluster, await_members
from support.nodes import BUILD, SANITIZER, Site, wait_for

DURABLE = ("--set", "data.durable=kept/*")
MAJORITY = ("--consistency", "majority")
ALL = ("--consistency", "all")
LARGE = 3000 if SANITIZER else 30000

# So that parallel workers do not each make the module's fixture.
pytestmark = pytest.mark.xdist_group("data")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("data")) as site:
        cluster = Cluster(site, "abc", *DURABLE, "--module", BUILD / "docs/examples/gate.so")
        cluster.keep_lists()
        cluster.form()
        yield cluster


@pytest.fixture
def nodes(cluster):
    return cluster.nodes


def data(node, *words, **options):
    result = node.ctl("data", *words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def value(node, key, *options):
    return node.query("data", "get", key, *options)["value"]


def refusal(node, *words, **options):
    result = node.ctl("data", *words, **options)
    assert not result.stdout
    return f"{result.returncode} {result.stderr}"


def entry(key, held, **more):
    return {"key": key, **more, "value": held}


@pytest.mark.parametrize("kind, first, second, expected, text", [
    ("gcounter", "increment", "increment 4", 5, "5\n"),
    ("PN-Counter", "increment -2", "decrement 5", -7, "-7\n"),
    ("gset", "add b -1 -2", "add a b", ["-1", "-2", "a", "b"], "-1\n-2\na\nb\n"),
    ("orset", "add a b c", "remove b", ["a", "c"], "a\nc\n"),
    ("lwwregister", "set old", "set Zoë", "Zoë", "Zoë\n"),
    ("flag", "enable", "enable", True, "true\n"),
    ("lwwmap", "put tea 2", "put coffee 3", [entry("coffee", "3"), entry("tea", "2")],
     "coffee  3\ntea     2\n"),
    ("pncountermap", "increment x 3", "decrement x", [entry("x", 2)], "x  2\n"),
    ("ormultimap", "add k a b", "remove k a", [entry("k", ["b"])], "k\n  b\n"),
    ("ormap", "at items orset add tea jam", "at by ormap at n gcounter increment 7",
     [entry("by", [entry("n", 7, type="gcounter")], type="ormap"),
      entry("items", ["jam", "tea"], type="orset")], "by\n  n  7\nitems\n  jam\n  tea\n"),
])
def test_a_majority_read_sees_majority_writes(nodes, kind, first, second, expected, text):
    a, b, c = nodes
    data(a, "update", kind, kind, *first.split(), *ALL)
    data(b, "update", kind, *second.split(), *MAJORITY)
    assert value(c, kind, *MAJORITY) == expected
    assert data(c, "get", kind).decode() == text


def test_any_bytes_are_kept_and_shown_safely(nodes):
    a, b, _ = nodes
    key, nasty = b"odd \x1b[2J\xff", b"two words\n\x1b[31m\"\\\xc2\x9b"
    data(a, "update", key, "orset", "add", nasty, b"\xfe", *ALL)
    data(a, "update", r"odd \x1b[2J\xff", "add", r"\x00", "--escaped", *ALL)
    assert value(b, key) == ["\0", nasty.decode(), {"hex": "fe"}]
    assert data(b, "get", key).decode().splitlines() == [
        r"\x00", r'two words\x0a\x1b[31m"\x5c\xc2\x9b', r"\xfe"]
    assert rb"odd \x1b[2J\xff  " in data(b, "list")
    assert {"hex": key.hex()} in [row["key"] for row in b.query("data", "list")["keys"]]
    assert "\x1b" not in refusal(a, "update", key, "flag", "enable")
    blob = bytes(range(256)) * 128
    data(a, "update", "blob", "lwwregister", "set", "-", *ALL, input=blob)
    assert data(b, "get", "blob", "--raw") == blob
    assert "too_large" in refusal(a, "update", "blob", "set", "-", input=blob + b"!")


def test_a_large_set_is_loaded_from_lines_and_read_in_pages(nodes):
    a, _, c = nodes
    names = [f"name{number:06}" for number in range(LARGE)]
    data(a, "update", "many", "orset", "add", "-",
         input=("\ufeff" + "\r\n".join(names) + "\r\n\r\n").encode())
    assert value(c, "many", *ALL) == names
    page = c.query("data", "get", "many", "--limit", "2", "--after", names[4])
    assert (page["value"], page["count"], page["next"]) == (names[5:7], LARGE, names[6])
    assert c.query("data", "get", "many", "--limit", "1", "--after", names[-2])["next"] is None
    assert f"--after '{names[0]}'" in c.ctl("data", "get", "many", "--limit", "1").stderr
    assert "line 2 has more than 1024" in refusal(a, "update", "many", "add", "-",
                                                  input=b"x\n" + b"y" * 1025)


def test_keys_are_listed_in_pages_and_deleted_for_good(nodes):
    a, b, _ = nodes
    for key in ("z/1", "z/2", "z/3"):
        a.query("data", "update", key, "gset", "add", "x", "y", "--consistency", "3")
    page = b.query("data", "list", "--after", "z/", "--limit", "2")
    assert [(row["key"], row["type"], row["count"]) for row in page["keys"]] == [
        ("z/1", "gset", 2), ("z/2", "gset", 2)]
    assert a.query("data", "delete", "z/3", *ALL)["replicas"] == 3
    [last] = b.query("data", "list", "--after", page["next"])["keys"]
    assert last["key"] == "z/3" and last["deleted"]
    assert b.failure("data", "get", "z/3") == "key_deleted"
    assert b.failure("data", "update", "z/3", "gset", "add", "x") == "key_deleted"


def test_a_bad_update_is_explained_and_changes_nothing(nodes):
    a = nodes[0]
    data(a, "update", "top", "gcounter", "increment", str(2 ** 63 - 1))
    for words, *expected in [
        ("update top increment", "1 ", "overflow"),
        ("update top orset add x", "1 ", "wrong_data_type", "gcounter"),
        ("get top --type flag", "1 ", "wrong_data_type"),
        ("update top increment -1", "1 ", "gcounter"),
        ("update top decrement", "2 ", "gcounter takes: increment [N]"),
        ("update top increment 1.5", "2 ", "'1.5' is no amount"),
        ("update top counter increment", "2 ", "the types are gcounter, pncounter"),
        ("update fresh increment", "1 ", "no_such_key", "put its type before"),
        (f"update fresh gset add ok {'x' * 1025}", "1 ", "too_large", "1024"),
        (f"update fresh gset add {'x ' * 257}", "1 ", "lines of standard input"),
        (f"update fresh ormap {'at k ormap ' * 5}clear", "2 ", "at most 4"),
        ("get fresh", "1 ", "no_such_key"),
        (f"get {'k' * 256}", "2 ", "1 to 255 bytes"),
        ("get top --consistency most", "2 ", "local, majority, all"),
    ]:
        complaint = refusal(a, *words.split())
        assert complaint.startswith(expected[0]), (words, complaint)
        assert all(part in complaint for part in expected), (words, complaint)
    assert value(a, "top") == 2 ** 63 - 1
    assert b"\nbrant_data_refusals_total 0\n" not in (metrics := a.ctl("metrics").stdout)
    assert b"\nbrant_data_refusals_total " in metrics


def test_the_example_gate_hears_of_a_ban_on_another_node(nodes):
    a, b, c = nodes
    assert all(node.ask("/user/gate", "visit", name="alice")["is_admitted"] for node in nodes)
    data(a, "update", "banned", "orset", "add", "mallory")
    wait_for(lambda: not b.ask("/user/gate", "visit", name="mallory")["is_admitted"])
    assert entry("alice", 3) in value(c, "visits", *ALL)


def test_a_write_that_times_out_on_a_paused_node_still_spreads(nodes):
    a, _, c = nodes
    c.pause()
    try:
        data(a, "update", "paused", "gcounter", "increment", *MAJORITY)
        complaint = refusal(a, "update", "paused", "increment", *ALL, timeout=0.2)
    finally:
        c.process.send_signal(signal.SIGCONT)
    assert complaint.startswith("1 brantctl: timeout") and "applied" in complaint
    await_members(nodes)
    wait_for(lambda: c.ctl("data", "get", "paused").stdout == b"2\n")


def test_durable_keys_outlive_a_kill_of_every_node(cluster):
    a, b, c = nodes = cluster.nodes
    names = [f"{number:0200}" for number in range(1000)]
    for node in nodes:
        data(node, "update", "kept/count", "pncounter", "increment", "5")
    data(a, "update", "kept/set", "orset", "add", "-", input="\n".join(names).encode())
    data(a, "update", "kept/set", "remove", names.pop(), *MAJORITY)
    data(b, "update", "kept/gone", "flag", "enable")
    data(b, "delete", "kept/gone")
    data(c, "update", "fleeting", "flag", "enable", *ALL)
    for node in nodes:
        node.stop(signal.SIGKILL)
    cluster.form()
    data(a, "update", "kept/count", "increment")
    assert value(c, "kept/count", *ALL) == 16
    assert value(b, "kept/set", *MAJORITY) == names
    assert b.failure("data", "get", "kept/gone") == "key_deleted"
    assert a.failure("data", "get", "fleeting", *ALL) == "no_such_key"
    assert a.query("journal", "verify")["problems"] == 0


def test_a_durable_key_needs_a_journal(site):
    node = site.node().start(*DURABLE)
    assert "--data-dir" in refusal(node, "update", "kept/x", "flag", "enable", timeout=0.5)
    data(node, "update", "other", "flag", "enable")


def test_a_node_that_is_stopped_hands_its_writes_on(site):
    cluster = Cluster(site, "ab", "--set", "data.gossip=3600s", "--set", "data.repair=3600s")
    cluster.form()
    a, b = cluster.nodes
    data(b, "update", "n", "gcounter", "increment", *ALL)
    data(b, "update", "n", "increment")
    b.stop(signal.SIGTERM)
    assert value(a, "n") == 2
