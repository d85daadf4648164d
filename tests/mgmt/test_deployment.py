"""One module, run in different ways by the config alone; and modules' own sections."""

import pytest

from support.nodes import BUILD, wait_for

WARD = BUILD / "tests/mgmt/ward.so"
TUNED = BUILD / "tests/mgmt/tuned.so"
FAULTY = BUILD / "tests/mgmt/faulty.so"


def configured(site, text, *flags):
    (site.folder / "etc").mkdir(exist_ok=True)
    (site.folder / "etc/a.conf").write_text(f"cpus = none\nmodules = {WARD}, {TUNED}\n{text}")
    return ["-c", "etc/a.conf", *flags]


def heard(node, path):
    node.tell(path, "burst")
    node.settled_ledger()
    return node.ask(path, "where")["heard"]


def test_without_a_config_the_code_decides(site):
    node = site.node().start(*configured(site, ""))
    assert node.ask("/user/ann", "where") == {"path": "/user/ann", "thread": "brant-lcore0",
                                              "heard": ""}
    assert heard(node, "/user/ann") == "nnnnnS"
    assert node.ask("/user/tuned", "json") == ["127.0.0.1:80", "", 0, "", 10, 1024, 5e9, 1, 0]


def test_the_config_gives_other_dispatchers_and_mailboxes(site):
    node = site.node().start(*configured(site, """
        lcores = 3
        [dispatcher.Apart]
        lcores = 2
        [dispatcher disk]
        threads = 2
        [/user/*]
        dispatcher = disk
        [/user/ann]
        dispatcher = Apart
        mailbox = priority
        urgent = siren
        [/user/Cy.v2]
        mailbox = bounded
        mailbox_capacity = 100
        """, "--set", "/user/Cy.v2.mailbox_capacity=3", "--set", "/user/Cy.v2.dispatcher=pinned"))
    assert [node.ask(f"/user/{name}", "where")["thread"] for name in ("ann", "bob", "Cy.v2")] == [
        "brant-lcore2", "brant-disk", "brant-pinned"]
    assert heard(node, "/user/ann") == "Snnnnn"
    assert heard(node, "/user/Cy.v2") == "nnn"
    assert node.query("ledger")["dead_letters"] == {"mailbox_full": 3}


def test_the_config_puts_a_pool_and_a_group_in_an_actors_place(site):
    node = site.node().start(*configured(site, """
        [/user/ann]
        router = round-robin
        pool_size = 3
        dispatcher = blocking
        [/user/deaf]
        router = round-robin
        routees = /user/bob, /user/Cy.v2
        """))
    pool = [node.ask("/user/ann", "where") for _ in range(6)]
    assert len({routee["path"] for routee in pool}) == 3 and pool[:3] == pool[3:]
    assert all(routee["path"].startswith("/user/ann/") for routee in pool)
    assert {routee["thread"] for routee in pool} == {"brant-blocking"}
    wait_for(lambda: {node.ask("/user/deaf", "where")["path"] for _ in range(2)} == {
        "/user/bob", "/user/Cy.v2"})


def test_a_module_gets_its_section_and_modules_stop_in_reverse(site):
    node = site.node().start(*configured(site, """
        [Tuned]
        listen = 10.0.0.1:1
        root = www
        origins = a, b
        origins = c
        clients = 7
        Body-Size = 2 MiB
        timeout = 1.5s
        verbose = off
        mode = EAGER
        """, "--set", "tuned.listen=127.0.0.1:8080", "--set", "tuned.clients="))
    assert node.ask("/user/tuned", "json") == [
        "127.0.0.1:8080", "etc/www", 3, "c", 10, 2 << 20, 1.5e9, 0, 1]
    assert node.stop() == 0
    assert node.log().index("tuned stops on 127.0.0.1:8080") < node.log().index("ward stops")


def test_the_modules_that_started_are_stopped_when_a_later_one_fails(site):
    result = site.run(*site.node().command("--module", WARD, "--module", TUNED, "--module", FAULTY))
    assert result.returncode == 1 and "faulty failed to start" in result.stderr
    assert result.stderr.index("tuned stops") < result.stderr.index("ward stops")


@pytest.mark.parametrize("text, expected", [
    ("[tuned]\nlisen = a:1", "4: unknown key 'lisen' in [tuned]; did you mean 'listen'?"),
    ("[tuned]\nlisten = 80", "4: wrong value '80' for tuned.listen; write IP:PORT"),
    ("[tuned]\nclients = 0", "4: wrong value '0' for tuned.clients; give from 1 to 100"),
    ("[tuned]\nmode = x", "4: wrong value 'x' for tuned.mode; write calm or eager"),
    ("[tuned]\nroot = a\nroot = b", "5: tuned.root is already set on line 4; remove"),
    ("[ward]\nzebra = 1", "4: unknown key 'zebra' in [ward], which takes elders"),
    ("[tunde]\nroot = a", "4: unknown key 'tunde.root'; did you mean 'tuned.root'?"),
    ("[memroy]\nbudget = 1G", "4: unknown key 'memroy.budget'; did you mean 'memory.budget'?"),
    ("web.listen = a:1", "3: unknown key 'web.listen'; if 'web' is a module, add it to modules"),
    ("[/user/ann]\nmailbox = priority\nurgent = sirne", "5: [/user/ann]: no module has a message"),
    ("[dispatcher.a]\nlcores = 1", "4: [dispatcher.a]: there is no lcore 1: the node has 1"),
], ids=lambda value: value[:20] if "\n" in value else "")
def test_a_mistake_is_named_before_any_module_starts(site, text, expected):
    assert site.node().refusal(*configured(site, text)).startswith(f"brantd: etc/a.conf:{expected}")
