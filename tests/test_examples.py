"""The examples in docs/examples, and the snippets in the guides."""

import re

import pytest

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


@pytest.mark.parametrize("page", ["actors.md", "remoting.md", "testing.md"])
def test_the_snippets_of_a_guide_compile(site, page):
    snippets = re.findall(r"^```c\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    assert snippets
    output_of(site, "cc", "-std=c11", "-Wall", "-Werror", "-Wno-unused", "-fsyntax-only", "-xc",
              "-", *(f"-I{folder}" for folder in ROOT.glob("*/include")),
              f"-I{ROOT / 'docs/examples'}", input="".join(snippets).encode())
