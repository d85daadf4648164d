"""brantctl against one node."""

import json
import re
import signal
import stat
import subprocess

import pytest

from support.nodes import BUILD, PATIENCE_S, wait_for

BRANTCTL = BUILD / "brantctl"
MODULES = ["--module", "echo", "--module", BUILD / "tests/mgmt/desk.so"]


@pytest.fixture
def node(site):
    return site.node().start(*MODULES)


def error_line(reason):
    return b'{"error":"%s"}\n' % reason.encode()


@pytest.mark.parametrize("arguments, expected", [
    ([], "give a command"),
    (["stauts"], "did you mean 'status'?"),
    (["ask", "/user/echo"], "ask takes TARGET TYPE JSON"),
    (["ledger", "now"], "takes no arguments"),
    (["--timeout", "soon", "ready"], "number of seconds"),
    (["--timeout", "0", "ready"], "number of seconds"),
    (["--colour", "ready"], "--colour"),
])
def test_wrong_usage_exits_2(site, arguments, expected):
    result = site.run(BRANTCTL, *arguments)
    assert result.returncode == 2 and expected in result.stderr


@pytest.mark.parametrize("command", ["ready", "status", "ledger", "ask /user/echo json 1"])
def test_no_daemon_exits_3(site, command):
    result = site.node().ctl(*command.split(), timeout=0.05)
    assert (result.returncode, result.stdout) == (3, b"")
    assert "solo.sock" in result.stderr


def test_ready_waits_for_the_daemon_to_appear(site):
    node = site.node()
    waiting = node.pipe("ready")
    node.spawn(node.command("--module", "echo"))
    assert waiting.wait(PATIENCE_S) == 0
    assert node.ctl("ask", "/user/echo", "json", "1").stdout == b"1\n"


def test_a_frozen_daemon_is_a_timeout(node):
    node.pause()
    wait_for(lambda: node.ctl("status", timeout=0.05).returncode == 1)
    assert node.ctl("--json", "ledger", timeout=0.05).stdout == error_line("timeout")


def test_keygen_writes_a_private_key_and_never_overwrites(site):
    key = site.key()
    text = key.read_text()
    assert re.fullmatch("[0-9A-F]{64}\n", text) and text != site.key("other.key").read_text()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    result = site.run(BRANTCTL, "keygen", key)
    assert result.returncode == 1 and "never overwritten" in result.stderr
    assert key.read_text() == text


def test_json_comes_back_byte_for_byte(node):
    for text in ['{"b": 1.50,  "a":"\\u00e9 é \\u0000", "a":1e999} ', "-5", "1" * 40, '"-"']:
        result = node.ctl("ask", "/user/echo", "json", text)
        assert (result.returncode, result.stdout.decode()) == (0, text + "\n")
    assert node.query("ask", f"brant://{node.address}/user/echo", "json", "[\n1]") == [1]


def test_a_described_type_goes_both_ways_and_tell_prints_nothing(node):
    told = node.ctl("--json", "tell", "/user/sum", "add", "-", input=b'{"amount":1}\n' * 5000)
    assert (told.returncode, told.stdout, told.stderr) == (0, b"", "")
    assert node.query("ask", "brant://solo/user/sum", "add", '{"amount":2}') == {"value": 5002}
    ledger = node.settled_ledger()
    assert list(ledger) == ["sent", "received", "handled", "transmitted", "unconfirmed",
                            "in_flight", "dead_letters", "refused"]
    assert ledger["dead_letters"] == {"no_recipient": 5000}
    assert re.search(rb"no_recipient +5000 +the message was sent to nobody\n(.*\n)*balanced +yes",
                     node.ctl("ledger").stdout)


def test_each_failure_has_its_reason(node):
    for target, kind, body, reason, detail in [
        ("/user/nobody", "json", "1", "no_such_path", "no actor lives"),
        ("user/echo", "json", "1", "bad_path", "relative"),
        ("/user/" + "a" * 5000, "json", "1", "bad_path", "well-formed"),
        ("/user/sum", "json", "1", "unhandled", "does not handle"),
        ("/user/echo", "jsno", "1", "unknown_type", "'jsno'"),
        ("/user/stranger", "json", "1", "unknown_type", "0x1002"),
        ("/user/echo", "json", "{", "bad_json", "JSON"),
        ("/user/sum", "add", '{"amuont":1}', "bad_json", "amuont"),
    ]:
        result = node.ctl("--json", "ask", target, kind, body)
        assert (result.returncode, result.stdout) == (1, error_line(reason))
        assert detail in result.stderr
    result = node.ctl("ask", "/user/mute", "json", "1", timeout=0.1)
    assert (result.returncode, result.stdout) == (1, b"") and "timeout" in result.stderr


def test_status_is_a_table_for_people(node):
    text = node.ctl("status").stdout.decode()
    for pattern in [r"name +solo", r"modules +echo, desk", r"LCORE +CPU +ACTORS",
                    r"budget +1024.0 MiB", r"kind +udp", r"peers +none", r"dropped +none"]:
        assert re.search(pattern, text), text


def test_lines_as_people_save_them(node):
    result = node.ctl("ask", "/user/echo", "json", "-",
                      input=b'\xef\xbb\xbf{"a":1}\r\n\r\n \t\n\n [2] \n"last"')
    assert (result.returncode, result.stdout) == (0, b'{"a":1}\n [2] \n"last"\n')
    empty = node.ctl("ask", "/user/echo", "json", "-")
    assert (empty.returncode, empty.stdout) == (0, b"")
    wide = node.ctl("ask", "/user/echo", "json", "-", input="1\n".encode("utf-16"))
    assert (wide.returncode, wide.stdout) == (1, b"") and "UTF-16" in wide.stderr


def test_a_line_ends_at_cr_too_and_a_split_crlf_counts_once(node):
    client = node.pipe("ask", "/user/echo", "json", "-")
    for piece, reply in [(b"1\r", b"1\n"), (b"2\r", b"2\n"), (b"\n3\r\n", b"3\n")]:
        client.stdin.write(piece)
        assert client.stdout.readline() == reply
    output, errors = client.communicate(b"{\r", PATIENCE_S)
    assert output == error_line("bad_json") and b"line 4:" in errors
    assert b"one whole JSON value" in errors


def test_a_bad_line_keeps_its_place_and_the_rest_go_on(site):
    node = site.node().start(*MODULES, "--set", "limits.message_size=1MiB")
    largest = b'"%s"\n' % (b"x" * ((1 << 20) - 2))
    lines = [b"1\n", b"\n", b"{oops\n", largest, b" " + largest, b"2\n", b"9" * (5 << 20) + b"\n",
             b'"\xff"\n', b"3\n", b"9" * (2 << 20)]
    result = node.ctl("ask", "/user/echo", "json", "-", input=b"".join(lines))
    bad, large = error_line("bad_json"), error_line("too_large")
    assert result.returncode == 1
    assert result.stdout.splitlines(True) == [
        b"1\n", bad, largest, large, b"2\n", large, bad, b"3\n", large]
    assert re.findall(r"line (\d+): (\w+)", result.stderr) == [
        ("3", "bad_json"), ("5", "too_large"), ("7", "too_large"), ("8", "bad_json"),
        ("10", "too_large")]


def test_many_lines_that_fail_alike_are_explained_briefly(node):
    result = node.ctl("ask", "/user/nobody", "json", "-", input=b"1\n" * 3000)
    assert (result.returncode, result.stdout) == (1, error_line("no_such_path") * 3000)
    assert result.stderr.splitlines()[1:] == ["brantctl: lines 2 to 3000: no_such_path as well"]


def test_replies_out_of_order_are_printed_in_order(node):
    lines = b"".join(b"%d\n" % number for number in range(2000))
    assert node.ctl("ask", "/user/swap", "json", "-", input=lines).stdout == lines


def test_a_reply_comes_while_the_input_pauses(node):
    client = node.pipe("ask", "/user/echo", "json", "-")
    for line in [b"1\n", b"[2]\n"]:
        client.stdin.write(line)
        assert client.stdout.readline() == line
    client.stdin.close()
    assert client.wait(PATIENCE_S) == 0


def test_a_slow_actor_slows_tell_down_and_nothing_is_lost(site):
    node = site.node().start(*MODULES, "--set", "memory.budget=8MiB")
    line = b'"%s"\n' % (b"x" * 4000)
    result = node.ctl("tell", "/user/slow", "json", "-", input=line * 4000)
    assert result.returncode == 0, result.stderr
    ledger = node.settled_ledger()
    assert ledger["handled"] >= 4000 and ledger["refused"] == ledger["dead_letters"] == {}


def test_lines_for_a_stalled_actor_fail_as_congested_and_the_daemon_answers(site, node):
    result = node.ctl("tell", "/user/stall", "json", "-", input=b'"%s"\n' % (b"x" * 900) * 400,
                      timeout=0.5)
    assert (result.returncode, result.stdout) == (1, b"")
    queued = int(re.search(r"line (\d+): congested", result.stderr)[1]) - 1
    assert node.query("ledger")["in_flight"] >= queued - 1
    (site.folder / "go").touch()
    assert node.settled_ledger()["dead_letters"] == {}


@pytest.mark.parametrize("stop_signal, reason", [(signal.SIGTERM, "shutdown"),
                                                 (signal.SIGKILL, "daemon_gone")])
def test_a_daemon_that_ends_fails_the_waiting_lines(node, stop_signal, reason):
    client = node.pipe("ask", "/user/mute", "json", "-")
    client.stdin.write(b"1\n2\n")
    wait_for(lambda: node.query("status")["node"]["asks_pending"] == 2)
    node.stop(stop_signal)
    assert client.wait(PATIENCE_S) == 1
    assert [json.loads(line) for line in client.stdout] == [{"error": reason}] * 2


def test_output_that_cannot_be_written_is_a_failure(node):
    with open("/dev/full", "w") as full:
        result = subprocess.run(node.ctl_command("ask", "/user/echo", "json", "1"), stdout=full,
                                stderr=subprocess.PIPE, timeout=PATIENCE_S)
    assert result.returncode == 1 and b"standard output" in result.stderr


@pytest.mark.parametrize("closing, words", [("<&-", "cannot read standard input"),
                                            (">&-", "cannot write to standard output")])
def test_a_closed_stream_is_not_mistaken_for_the_socket(site, node, closing, words):
    result = site.run("sh", "-c", f'exec "$@" {closing}', "sh",
                      *node.ctl_command("ask", "/user/echo", "json", "-"), input=b"1\n" * 5000)
    assert result.returncode == 1
    assert result.stderr == f"brantctl: {words}: Bad file descriptor\n"
