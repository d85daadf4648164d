"""brantctl pub, sub and topics, and the example of topics, on one cluster of three nodes."""

import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest

from support.clusters import Cluster, await_members
from support.nodes import BUILD, PATIENCE_S, SANITIZER, Site, wait_for

NAME_MAX = 255
BACKLOG_MIB = 16  # More than a test publishes at once, so a busy machine loses nothing.

# So that parallel workers do not each make the module's fixture.
pytestmark = pytest.mark.xdist_group("topics")


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("topics")) as site:
        yield Cluster(site, "abc", "--module", BUILD / "docs/examples/alarms.so",
                      "--set", "cpus=none", "--set", "topics.patience=300ms",
                      "--set", f"topics.backlog={BACKLOG_MIB}MiB").form()


def subscribe(node, *arguments, output=subprocess.PIPE, **options):
    reader = subprocess.Popen(node.ctl_command("sub", *arguments, **options), stdout=output,
                              stderr=subprocess.PIPE, bufsize=0)
    node.site.clients.append(reader)
    reader.greeting = reader.stderr.readline()
    assert b"subscribed to" in reader.greeting
    return reader


def record(node, path, *arguments):
    with path.open("wb") as file:
        return subscribe(node, *arguments, output=file)


def publish(node, *arguments, **options):
    result = node.ctl("pub", *arguments, **options)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", "")


def finish(reader):
    text, errors = reader.communicate(timeout=PATIENCE_S)
    assert (reader.returncode, errors) == (0, b"")
    return text


def rows(node, name):
    return [row for row in node.query("topics")["topics"] if row["name"] == name]


def test_a_subscriber_on_each_node_gets_everything_in_order(nodes, tmp_path):
    count = 5000 if SANITIZER else 100_000
    text = b"".join(b'{"n":%d}\n' % number for number in range(count))
    readers = [record(node, tmp_path / node.name, "news", "--count", str(count)) for node in nodes]
    assert rows(nodes[1], "news") == [{"name": "news", "group": None, "is_path": False,
                                       "subscribers": 3, "nodes": {"a": 1, "b": 1, "c": 1}}]
    before = nodes[0].query("topics", "--node", "a")["nodes"][0]
    publish(nodes[0], "news", "-", input=text)
    for node, reader in zip(nodes, readers):
        finish(reader)
        assert (tmp_path / node.name).read_bytes() == text
    after = nodes[0].query("topics", "--node", "a")["nodes"][0]
    assert [after[key] - before[key] for key in ("published", "delivered", "forwarded")] == [
        count, count, 2 * count]
    assert f"\nbrant_topic_published_total {after['published']}\n".encode() in (
        nodes[0].ctl("metrics").stdout)
    wait_for(lambda: not rows(nodes[2], "news"))


def test_a_stalled_subscriber_is_named_and_the_others_get_everything(nodes, tmp_path):
    a, b, c = nodes
    rounds, batch = 3, BACKLOG_MIB * 8
    count = rounds * batch
    lines = [b'[%d,"%s"]\n' % (number, b"x" * 60_000) for number in range(count)]
    readers = [record(node, tmp_path / node.name, "bulk", "--count", str(count)) for node in (a, b)]
    stalled = subscribe(c, "bulk", "--count", str(count))
    for end in range(batch, count + 1, batch):
        publish(a, "bulk", "-", input=b"".join(lines[end - batch:end]))
        size = sum(map(len, lines[:end]))
        wait_for(lambda: all((tmp_path / name).stat().st_size == size for name in "ab"))
    for name, reader in zip("ab", readers):
        finish(reader)
        assert (tmp_path / name).read_bytes() == b"".join(lines)

    [laggard] = wait_for(lambda: [row for row in b.query("topics")["laggards"] if row["lost"]])
    assert (laggard["node"], laggard["topic"]) == ("c", "bulk")
    assert laggard["name"] == f"/system/sub-{stalled.pid}"
    assert laggard["backlog_bytes"] <= (BACKLOG_MIB + 1) << 20
    assert laggard["name"].encode() in b.ctl("topics").stdout

    text, errors = stalled.communicate(timeout=PATIENCE_S)
    for missed, after in reversed(re.findall(rb"missed (\d+) after message (\d+)", errors)):
        del lines[int(after):int(after) + int(missed)]
    assert stalled.returncode == 1 and len(lines) < count and text == b"".join(lines)
    assert c.query("ledger")["dead_letters"]["lagging"] == count - len(lines)
    wait_for(lambda: not a.query("topics")["laggards"])


def test_one_watchman_of_the_example_judges_each_temperature(nodes):
    a, b, c = nodes
    wait_for(lambda: [row["subscribers"] for row in a.query("topics", "--node", "a")["topics"]
                      if row["group"] == "watchmen"] == [3])
    alarms = subscribe(c, "alarms", "--count", "6")
    auditor = subscribe(b, "temperatures", "--group", "auditors", "--count", "9")
    sent = [{"room": "cellar", "celsius": celsius} for celsius in range(78, 87)]
    publish(a, "temperatures", "-", "--type", "temperature", "--each-group",
            input="\n".join(map(json.dumps, sent)).encode())
    assert sorted(finish(alarms).splitlines()) == [
        b'{"room":"cellar","excess":%d}' % excess for excess in range(1, 7)]
    assert list(map(json.loads, finish(auditor).splitlines())) == sent


def test_bad_lines_are_named_and_the_rest_is_published(nodes):
    reader = subscribe(nodes[1], "mixed", "--count", "4")
    result = nodes[0].ctl("pub", "mixed", "-", input=b'\xef\xbb\xbf1\r\n\r\n{bad\r\n"\xff"\n \n[2]')
    assert result.returncode == 1
    assert re.findall(r"line (\d): bad_json", result.stderr) == ["3", "4"]
    publish(nodes[0], "mixed", '{\n"a":1}')
    publish(nodes[0], "mixed", "-5")
    assert finish(reader) == b'1\n[2]\n{ "a":1}\n-5\n'


def test_bad_arguments_are_refused(nodes):
    node, long_name = nodes[0], "x" * (NAME_MAX + 1)
    for command in (["pub", long_name, "1"], ["pub", "", "1"], ["sub", long_name], ["sub", ""],
                    ["sub", "news", "--group", long_name]):
        assert node.failure(*command) == "bad_name"
    assert node.failure("pub", "news", "{") == "bad_json"
    assert node.failure("pub", "news", "{}", "--type", "nothing") == "unknown_type"
    for own_type in ("brant_poison_pill", "brant_terminated"):
        assert node.failure("pub", "news", "{}", "--type", own_type) == "bad_type"
    assert node.failure("tell", "/topics/news", "json", "1") == "bad_path"
    for command in (["pub", b"\xff", "1"], ["sub", b"\xff"], ["sub", "news", "--count", "0"],
                    ["topics", "--after", "%FF"], ["topics", "--after", long_name]):
        assert node.ctl(*command).returncode == 2
    publish(node, "nobody", "1")
    wait_for(lambda: node.query("ledger")["dead_letters"].get("no_subscribers"))


def test_odd_names_stay_text_and_pages_miss_none(nodes):
    names = ["\x1b[2J\n'\"\\\x9b", "@a,b%41", "Zoë", "é" * (NAME_MAX // 2) + "x"]
    readers = [subscribe(nodes[i % 3], name, "--group", name, "--count", "1")
               for i, name in enumerate(names)]
    table = nodes[0].ctl("topics").stdout
    assert not re.search(r"[\x1b\x9b]", (table + readers[0].greeting).decode())
    listed, after = [], []
    while True:
        page = nodes[1].query("topics", "--limit", "1", *after)
        listed += [row["name"] for row in page["topics"] if row["name"] == row["group"]]
        if not page["next"]:
            break
        after = ["--after", page["next"]]
    assert listed == names
    for name, reader in zip(names, readers):
        publish(nodes[2], name, "1", "--each-group")
        assert finish(reader) == b"1\n"


def test_a_terminal_gets_no_control_character(nodes):
    screen, terminal = pty.openpty()
    reader = subscribe(nodes[0], "screen", "--count", "1", output=terminal)
    publish(nodes[0], "screen", '"\x9b2J"')
    finish(reader)
    assert os.read(screen, 100).rstrip() == rb'"\u009B2J"'
    os.close(screen)
    os.close(terminal)


def test_a_quiet_subscription_outlasts_the_timeout_and_ends_with_its_reader(nodes):
    reader = subscribe(nodes[0], "quiet", timeout=1)
    time.sleep(1.2)
    publish(nodes[1], "quiet", "1")
    assert reader.stdout.readline() == b"1\n"
    reader.stdout.close()
    assert (reader.wait(PATIENCE_S), reader.stderr.read()) == (0, b"")
    wait_for(lambda: not rows(nodes[1], "quiet"))


def test_an_interrupt_ends_it_even_while_nobody_reads(nodes):
    idle, stalled = subscribe(nodes[0], "idle"), subscribe(nodes[0], "full")
    idle.send_signal(signal.SIGINT)
    assert finish(idle) == b""
    line = b'"%s"\n' % (b"x" * 1000)
    publish(nodes[0], "full", "-", input=line * 1000)
    assert stalled.stdout.read(len(line)) == line
    wait_for(lambda: any(row["topic"] == "full" for row in nodes[0].query("topics")["laggards"]))
    stalled.send_signal(signal.SIGINT)
    assert stalled.wait(PATIENCE_S) == 0
    assert set(stalled.stdout.read().splitlines(keepends=True)) <= {line}
    assert b"not printed" in stalled.stderr.read()


def test_a_silent_node_is_named_and_its_restart_ends_its_subscribers(nodes):
    a, _, c = nodes
    reader = subscribe(c, "frozen")
    c.pause()
    try:
        result = a.ctl("--json", "topics", timeout=2)
        assert a.ctl("down", "c").returncode == 0
    finally:
        c.process.send_signal(signal.SIGCONT)
    page = json.loads(result.stdout)
    assert result.returncode == 1 and "c gave no answer" in result.stderr
    assert "c" in [row["node"] for row in page["silent"]]
    assert [(row["subscribers"], row["nodes"]) for row in page["topics"]
            if row["name"] == "frozen"] == [(1, {})]
    assert reader.wait(PATIENCE_S) == 1 and b"subscribe anew" in reader.stderr.read()
    await_members(nodes)
    assert not rows(a, "frozen")
    reader = subscribe(c, "frozen", "--count", "1")
    publish(a, "frozen", "1")
    assert finish(reader) == b"1\n"


def test_a_slow_reader_sets_the_pace_and_loses_nothing(site, tmp_path):
    node = site.node().start("--set", "topics.backlog=512KiB")
    text = b"".join(b'[%d,"%s"]\n' % (number, b"x" * 1000) for number in range(3000))
    (tmp_path / "lines").write_bytes(text)
    reader = subscribe(node, "slow", "--count", "3000")
    with (tmp_path / "lines").open("rb") as lines:
        writer = subprocess.Popen(node.ctl_command("pub", "slow", "-"), stdin=lines)
    site.clients.append(writer)
    start = b""
    for _ in range(16):  # For longer than topics.patience, and far less than the buffers hold.
        start += reader.stdout.read(4096)
        time.sleep(0.1)
    assert start + finish(reader) == text
    assert writer.wait(PATIENCE_S) == 0 and "lags" not in node.log()


def test_what_has_no_json_form_is_an_error_line_and_a_dead_daemon_ends_it(site):
    node = site.node().start("--module", BUILD / "tests/mgmt/babbler.so")
    counting, endless = subscribe(node, "babble", "--count", "3"), subscribe(node, "other")
    node.tell("/user/babbler", "json")
    text, errors = counting.communicate(timeout=PATIENCE_S)
    assert text == b'{"error":"unknown_type"}\n{"error":"bad_message"}\n3\n'
    assert counting.returncode == 1 and b"0x7fff" in errors and b"bad_message: " in errors
    node.stop(signal.SIGKILL)
    assert endless.wait(PATIENCE_S) == 1 and b"daemon_gone" in endless.stderr.read()


def test_the_stop_of_the_daemon_ends_it(site):
    node = site.node().start()
    endless, counting = subscribe(node, "last"), subscribe(node, "last", "--count", "2")
    publish(node, "last", "1")
    assert endless.stdout.readline() == counting.stdout.readline() == b"1\n"
    assert node.stop() == 0
    assert (endless.wait(PATIENCE_S), counting.wait(PATIENCE_S)) == (0, 1)
    assert b"has stopped" in endless.stderr.read() and b"--count" in counting.stderr.read()
