"""Checking, showing and reloading a config, and loading modules, through brantctl."""

import json
import os
import shutil

import pytest
from support.nodes import BUILD, wait_for

FAULTY = BUILD / "tests/mgmt/faulty.so"
TARDY = BUILD / "tests/mgmt/tardy.so"
TUNED = BUILD / "tests/mgmt/tuned.so"
WARD = BUILD / "tests/mgmt/ward.so"


def write(site, text):
    (site.folder / "app.conf").write_text(text)
    return "-c", "app.conf"


def by_key(rows):
    return {row["key"]: row["value"] for row in rows}


def test_a_check_needs_no_daemon_and_makes_nothing(site):
    write(site, f"data_dir = data\nmodules = counter, {TUNED}\n[tuned]\nclients = 5\n")
    assert site.node().query("config", "check", "app.conf") == {"valid": True}
    assert [path.name for path in site.folder.iterdir()] == ["app.conf"]


@pytest.mark.parametrize("text, cause", [
    ("lcroes = 2", "app.conf:1: unknown key 'lcroes'; did you mean 'lcores'?"),
    (f"modules = {TUNED}\n[tuned]\nclients = 500", "app.conf:3: wrong value '500'"),
    ("listen = 192.0.2.1:7470", "needs a key"),
    ("key_file = absent.key", "absent.key: No such file"),
    ("journal = oracle://db", "no journal of the kind 'oracle'"),
    ("[/user/a]\npool_size = 2", "pool_size has no effect without a router"),
], ids=["key", "module", "exposure", "key_file", "journal", "path"])
def test_a_check_names_the_mistake(site, text, cause):
    write(site, text)
    result = site.node().ctl("--json", "config", "check", "app.conf")
    assert (result.returncode, json.loads(result.stdout)) == (1, {"error": "bad_config"})
    assert cause in result.stderr


@pytest.mark.parametrize("text", ["journal = host=db password=sesame", "seeds = ann:sesame@db",
                                  f"modules = {TUNED}\n[tuned]\npin = {'sesame' * 700}"],
                         ids=["argument", "user", "setting"])
def test_a_wrong_value_that_may_be_secret_is_not_quoted(site, text):
    write(site, text)
    complaint = site.node().ctl("config", "check", "app.conf").stderr
    assert "wrong value for" in complaint and "sesame" not in complaint


def test_what_is_shown_is_in_force_and_holds_no_secret(site):
    node = site.node().start(*write(site, f"""
        modules = {TUNED}
        later_modules = web
        [memory]
        budget = 65536K
        [tuned]
        pin = sesame
        API-KEY = sesame
        origins = postgresql://ann:sesame@db/a, b\x1b[2J
        origins = c
        listen = x://db/a?user=ann&password=sesame
        root = x://ann:ses?ame@db
        [web]
        anything = sesame
        """), "--set", "limits.asks=7")
    rows = {row["key"]: (row["value"], row["from"]) for row in node.query("config", "show")}
    assert rows["memory.budget"] == ("64MiB", "app.conf:5")
    assert rows["limits.asks"] == ("7", "set")
    assert rows["lcores"] == ("1", "default") and rows["port"] == (None, "default")
    assert rows["tuned.timeout"] == ("5s", "default")
    assert rows["tuned.origins"][0] == "postgresql://ann:***@db/a, b\x1b[2J, c"
    table = node.ctl("config", "show").stdout
    assert b"\x1b" not in table
    assert not [word for word in ("ses", "ame@") if word in str(rows).replace("addresses", "")]


@pytest.mark.parametrize("value, shown", [
    ("net_memif0,secret=sesame,id=1", "net_memif0,secret=***,id=1"),
    ("https://h/a?token=sesame", "https://h/a?***"),
    ("x://ann:sesame@h/a?mode=1", "x://ann:***@h/a?mode=1"),
    ("/run/secrets/a:1", "/run/secrets/a:1"),
], ids=["device", "query", "user", "path"])
def test_only_the_secret_part_of_a_value_is_hidden(site, value, shown):
    node = site.node().start("--module", TUNED, "--set", f"tuned.origins={value}")
    assert by_key(node.query("config", "show"))["tuned.origins"] == shown


def test_a_reload_applies_limits_and_names_what_needs_a_restart(site):
    node = site.node().start(*write(site, "modules = echo\nlimits.message_size = 4KiB"),
                             "--set", "limits.asks=9")
    large = json.dumps("x" * 10000)
    assert node.failure("ask", "/user/echo", "json", large) == "too_large"
    write(site, "modules = echo\nlimits.asks = 5\nmemory.budget = 32MiB\nidle = poll")
    for applied in {"limits.message_size": "16MiB", "memory.budget": "32MiB"}, {}:
        report = node.query("config", "reload")
        assert by_key(report["applied"]) == applied
        assert by_key(report["needs_restart"]) == {"idle": "poll"}
    assert node.query("ask", "/user/echo", "json", large) == "x" * 10000
    assert node.query("status")["memory"]["budget_bytes"] == 32 << 20

    for mistake in "memory.budget = 64MiB\nlimit.asks = 3", "memory.budget = 64MiB\nlcores = x":
        write(site, "modules = echo\n" + mistake)
        assert "app.conf:3" in node.ctl("config", "reload").stderr
    shown = by_key(node.query("config", "show"))
    assert [shown[key] for key in ("memory.budget", "idle", "limits.asks")] == [
        "32MiB", "adaptive", "9"]


def test_a_reload_resizes_pools_that_run(site):
    def pools(fixed, elastic):
        return write(site, f"""
            modules = {WARD}
            [/user/ann]
            router = round-robin
            {fixed}
            [/user/bob]
            router = random
            {elastic}
            """)

    def sizes():
        return [node.ask(f"/user/{name}", "brant_get_routees")["count"] for name in ("ann", "bob")]

    node = site.node().start(*pools("pool_size = 2", "pool_max = 3"))
    for wanted, keys in [([5, 4], ("pool_size = 5", "pool_min = 4\npool_max = 8")),
                         ([1, 2], ("pool_size = 1", "pool_min = 2\npool_max = 2"))]:
        pools(*keys)
        assert not node.query("config", "reload")["needs_restart"]
        wait_for(lambda: sizes() == wanted)
    pools("pool_max = 4", "pool_min = 2\npool_max = 2")
    assert not node.query("config", "reload")["applied"]
    assert not node.settled_ledger()["dead_letters"]


def test_a_module_is_loaded_with_the_section_that_a_reload_brought(site):
    node = site.node().start(*write(site, ""))
    assert node.query("module", "list") == []
    write(site, "later_modules = tuned\n[tuned]\nclients = 42")
    assert not node.query("config", "reload")["needs_restart"]
    shutil.copy(TUNED, site.folder / "my module.so")
    assert node.query("module", "load", "my module.so")["state"] == "started"
    assert node.ask("/user/tuned", "json")[4] == 42
    assert "add" in node.query("module", "load", "counter")["messages"]
    for module, cause in [("counter", "already loaded"), ("nothing", "ships with Brant"),
                          ("./absent.so", "No such file"), ("./app.conf", "cannot load")]:
        assert node.failure("module", "load", module) == "bad_module"
        assert cause in node.ctl("module", "load", module).stderr
    assert [row["name"] for row in node.query("module", "list")] == ["tuned", "counter"]


def test_a_module_that_failed_is_loaded_again_from_its_new_file(site):
    node = site.node().start()
    file = site.folder / "mine.so"
    for content, cause in [(TUNED.read_bytes()[:5000], "ends too soon"),
                           (FAULTY.read_bytes(), "failed to start")]:
        file.write_bytes(content)
        assert cause in node.ctl("module", "load", file).stderr
        file.unlink()
    os.mkfifo(file)
    assert "not a plain file" in node.ctl("module", "load", file).stderr
    file.unlink()
    shutil.copy(TUNED, file)
    assert node.query("module", "load", file) == {
        "name": "tuned", "state": "started", "file": str(file.resolve()), "messages": []}


def test_a_load_that_never_ends_holds_up_neither_commands_nor_the_stop(site):
    os.mkfifo(site.folder / "gate")
    node = site.node().start("--module", "echo", "--set", "shutdown.timeout=10ms")
    loader = node.pipe("module", "load", TARDY)
    with open(site.folder / "gate", "w"):
        assert [row["name"] for row in node.query("module", "list")] == ["echo"]
        assert node.failure("config", "reload") == "busy"
        assert node.stop() == 1
    assert "a module's start or stop has outlasted" in node.log() and loader.wait() == 1


def test_a_reload_takes_the_section_of_a_module_that_replaces_another(site):
    node = site.node().start(*write(site, "modules = echo"))
    write(site, f"modules = {TUNED}\n[tuned]\nclients = 42")
    assert list(by_key(node.query("config", "reload")["needs_restart"])) == ["modules"]
