"""npm's socket.io-client and `brantctl push`, against one node."""

import json

import pytest

from support.stock import CONCIERGE, Crowd, needs_npm, push_arguments, script

pytestmark = needs_npm


def serve(site, recovery="off"):
    port = site.reserve_ports()
    return port, site.node().start(*push_arguments(port, example="echo", recovery=recovery),
                                   *CONCIERGE, "--journal", "memory:")


@pytest.mark.parametrize("recovery", ["off", "on"])
def test_the_stock_client_works_over_each_transport(site, recovery):
    port, _ = serve(site, recovery)
    for transports in "websocket", "polling", "polling,websocket":
        result = site.run(*script("stock.js", f"http://127.0.0.1:{port}", transports, recovery))
        assert result.stdout == b"passed\n", f"{transports}: {result.stderr}"


def test_brantctl_lists_sessions_and_emits(site):
    port, node = serve(site)
    assert node.ctl("push", "list").stdout == b"no sessions\n"
    crowd = Crowd(site, 3, port)
    first = node.query("push", "list", "--limit", "2")
    rest = node.query("push", "list", f"--after={first['next']}")
    assert len(first["sessions"]) == 2 and rest["next"] is None
    assert [(row["id"], row["namespace"], row["rooms"], row["connected"])
            for row in first["sessions"] + rest["sessions"]] == [
                (each, "/desk", ["all"], True) for each in sorted(crowd.ids)]
    assert crowd.ids[0].encode() in node.ctl("push", "list").stdout

    def emit(*arguments):
        assert node.query("push", "emit", *arguments) == {"emitted": True}

    # A client fails at any number but its next, so these two must reach nobody.
    emit("shared", "[7]")
    emit("shared", "[7]", "--namespace", "/desk", "--room", "other")
    for each in crowd.ids:
        emit("own", "[0]", "--device", each)
    emit("shared", "[0]", "--namespace", "/desk", "--room", "all")
    crowd.await_pushes(1)
    emit("shared", "[1]", "--namespace", "/desk")
    emit("own", "[1]", "--namespace", "/desk")
    crowd.await_pushes(2)

    for reason, *arguments in [("no_such_device", "own", "[]", "--device", "A" * 20),
                               ("bad_json", "own", "{}"), ("bad_request", "connect", "[]"),
                               ("bad_request", "own", "[]", "--namespace", "desk")]:
        assert node.failure("push", "emit", *arguments) == reason
    assert node.ctl("push", "emit", "own", "[]", "--device", "a", "--room", "b").returncode == 2
    misspelt = json.dumps({"event": "own", "rooom": "all"})
    assert node.query("ask", "/user/push-operator", "json", misspelt)["error"] == "bad_request"


def test_brantctl_says_when_the_module_is_missing(site):
    node = site.node().start()
    assert node.failure("push", "list") == node.failure("push", "emit", "a", "[]") == "no_module"
