"""brantctl trace, on real nodes."""

import json
import signal

import pytest

from contract import shapes
from support.nodes import BUILD, PATIENCE_S, Site

RELAY = "brant://far/user/relay"

# So that parallel workers do not each make the module's fixture.
pytestmark = pytest.mark.xdist_group("trace")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("trace")) as site:
        home, far = site.node("home"), site.node("far")
        shared = ["--set", f"peers={home.address},{far.address}", "--key-file", site.key(),
                  "--module", BUILD / "tests/actors/trace/relay.so", "--set", "cpus=none"]
        far.start(*shared, "--set", "lcores=2")
        home.start(*shared)
        home.await_peer(far)
        yield home, far


def begin(node, *arguments, count=1):
    tracer = node.pipe("trace", "--count", str(count), "--seconds", str(PATIENCE_S), *arguments)
    assert b"tracing on" in tracer.stderr.readline()
    return tracer


def output(tracer):
    text, errors = tracer.communicate(timeout=PATIENCE_S)
    assert tracer.returncode == 0, errors
    return text.decode()


def traces(tracer):
    return json.loads(shapes.check("trace", output(tracer).encode()))["traces"]


def route(message):
    return [f"{step['node']} {step['step']}" for step in message["steps"]
            if step["step"] not in ("posted", "acknowledged")]


def test_a_request_its_reply_and_a_further_send(pair):
    home, far = pair
    tracer = begin(far, "--json", RELAY)
    home.ask(RELAY, "job", next="brant://home/user/nobody")
    [request] = traces(tracer)
    assert (request["type"], request["to"], request["fate"]) == ("job", RELAY, "handled")
    assert json.loads(request["payload"]) == {"next": "brant://home/user/nobody"}
    assert route(request) == ["home sent", "home transmitted", "far received", "far handling",
                              "far handled"]
    times = [step["at_ns"] for step in request["steps"]]
    assert times == sorted(times) and times[0] == 0 < times[-1]
    reply, further = request["effects"]
    assert (reply["type"], reply["fate"]) == ("job_done", "handled")
    assert reply["steps"][0]["actor"] == "/user/relay"
    assert (further["fate"], further["reason"]) == ("dead_letter", "no_such_path")
    assert route(further) == ["far sent", "far transmitted", "home received", "home dead_letter"]
    home.settled_ledger()
    far.settled_ledger()


def test_a_dead_letter_on_the_far_node_for_people(pair):
    home, _ = pair
    tracer = begin(home, "--type", "json")
    home.ctl("tell", "brant://far/user/gone", "json",
             json.dumps('\x1b[2J\n"\\\u009b' + "é" * 300, ensure_ascii=False))
    text = output(tracer)
    assert 'json "\\u001b[2J\\n\\"\\\\??éé' in text
    assert "é... to brant://far/user/gone\n" in text
    assert "| received from home/0\n" in text
    assert text.endswith("= dead letter: no_such_path\n")


def test_an_interrupt_shows_where_a_message_waits(pair):
    home, far = pair
    tracer = begin(home, "--json", "/user/rel*")
    assert far.failure("trace") == "busy"
    home.tell(RELAY, "json")
    home.ask(RELAY, "brant_identify")
    tracer.send_signal(signal.SIGINT)
    [stashed] = traces(tracer)
    assert stashed["fate"] == "in_flight"
    assert (stashed["waits"]["node"], stashed["waits"]["step"]) == ("far", "stashed")


def test_more_events_than_one_answer_holds(pair):
    home, _ = pair
    tracer = begin(home, "--json", "brant://far/user/gone", count=300)
    home.ctl("tell", "brant://far/user/gone", "json", "-",
             input=b"".join(b"%d\n" % number for number in range(400)))
    assert [(trace["payload"], trace["fate"]) for trace in traces(tracer)] == [
        (str(number), "dead_letter") for number in range(300)]


def test_bad_input_and_no_match(pair):
    home, _ = pair
    for target in ("desk", "/user/a#1f", "/user/" + "a" * 900, b"/user/\xff"):
        assert home.failure("trace", target) == "bad_path"
    assert home.failure("trace", "--type", "jobb") == "unknown_type"
    assert home.ctl("trace", "--count", "0").returncode == 2
    result = home.ctl("trace", "--type", "0x7777", "--seconds", "0.05")
    assert (result.returncode, result.stdout) == (0, b"")
    assert "no message matched" in result.stderr


def test_a_persistent_entity_holds_its_reply(site):
    node = site.node().start("--module", "counter", "--journal", "memory:", "--set", "cpus=none")
    tracer = begin(node, "--json", "/sharded/counter/visits")
    node.ask("/sharded/counter/other", "add", amount=1)
    node.ask("/sharded/counter/visits", "add", amount=2)
    [command] = traces(tracer)
    assert (command["payload"], command["fate"]) == ('{"amount":2}', "handled")
    [reply] = command["effects"]
    assert route(reply) == ["solo sent", "solo held", "solo handling", "solo handled"]
