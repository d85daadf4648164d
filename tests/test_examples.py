"""The examples in docs/examples, and the snippets in the guides."""

import os
import re
from pathlib import Path

import pytest

from support.clusters import Cluster
from support.nodes import BUILD, ROOT, wait_for

EXAMPLES = BUILD / "docs/examples"


def output_of(site, *command, **options):
    result = site.run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def test_hello_runs_from_its_own_main(site):
    assert output_of(site, EXAMPLES / "hello_main") == "Hello, world!\n"


def test_hello_runs_in_brantd(site):
    node = site.node().start("--module", EXAMPLES / "hello.so")
    for count, name in enumerate(["world", "Zoë"], 1):
        assert node.query("ask", "/user/greeter", "greet", f'{{"name":"{name}"}}') == {
            "count": count, "text": f"Hello, {name}!"}


def test_only_the_worker_that_fails_starts_afresh(site):
    node = site.node().start("--module", EXAMPLES / "workers.so")

    def divide(divisor):
        return node.query("ask", "/user/dividers", "divide",
                          f'{{"dividend":84,"divisor":{divisor}}}')

    assert [divide(2) for _ in range(4)] == [{"is_defined": True, "value": 42, "jobs": 1}] * 4
    assert not divide(0)["is_defined"]
    assert [divide(2)["jobs"] for _ in range(4)] == [2, 2, 2, 1]
    wait_for(lambda: "failed on divide: cannot divide 84 by zero" in node.log())
    node.settled_ledger()


def test_the_philosophers_dine_in_brantd(site):
    node = site.node().start("--module", EXAMPLES / "philosophers.so")
    wait_for(lambda: node.log().count("leaves after 3 meals") == 5)
    assert node.log().count("eats meal") == 15
    assert not any(node.settled_ledger()["dead_letters"].values())


def test_the_philosophers_dine_under_the_test_kit(site):
    assert output_of(site, EXAMPLES / "philosophers_test") == "everyone ate under 25 seeds\n"


def test_the_till_keeps_its_takings_across_a_restart(site, tmp_path):
    for cents in (250, 500):
        node = site.node().start("--module", EXAMPLES / "till.so", "--data-dir", tmp_path / "data")
        assert node.query("ask", "/user/till", "pay", '{"cents":250}') == {"cents": cents}
        node.stop()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_the_journal_keeps_off_the_cpu_of_the_lcore(site):
    node = site.node().start("--module", EXAMPLES / "till.so", "--journal", "memory:",
                             "--set", f"cpus={min(os.sched_getaffinity(0))}")
    node.query("ask", "/user/till", "pay", '{"cents":1}')
    cpus = {(task / "comm").read_text().strip(): os.sched_getaffinity(int(task.name))
            for task in Path(f"/proc/{node.process.pid}/task").iterdir()}
    assert not (cpus["brant-journal"] | cpus["brant-reader"]) & cpus["brant-lcore0"]


def test_the_till_meets_a_failing_journal_under_the_test_kit(site):
    assert output_of(site, EXAMPLES / "till_test").split() == [
        "1", "write_failed", "write_failed", "journal_unavailable", "301"]


def test_a_session_keeps_its_readings_when_its_node_leaves(site):
    first, second = Cluster(site, "ab", "--module", EXAMPLES / "sessions.so").form()
    devices = [f"/sharded/session/boiler-{number}" for number in range(8)]

    for device in devices:
        assert first.ask(device, "reading", celsius=61.5) == {"readings": 1, "warmer": 0}
        assert second.ask(device, "reading", celsius=64.5) == {"readings": 2, "warmer": 0}
    first.stop()
    for device in devices:
        assert second.ask(device, "reading", celsius=62) == {"readings": 3, "warmer": 1}


@pytest.mark.parametrize("page", ["actors.md", "data.md", "persistence.md", "remoting.md",
                                  "connectors.md", "http.md", "http-client.md", "testing.md",
                                  "topics.md", "configuration.md", "modules.md"])
def test_the_snippets_of_a_guide_compile(site, page):
    snippets = re.findall(r"^```c\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    assert snippets
    output_of(site, "cc", "-std=c11", "-Wall", "-Werror", "-Wno-unused", "-fsyntax-only", "-xc",
              "-", *(f"-I{folder}" for folder in ROOT.glob("*/include")),
              f"-I{ROOT / 'docs/examples'}", input="".join(snippets).encode())
