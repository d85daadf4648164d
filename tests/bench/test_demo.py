"""The demo, as a user meets it. Every run is also checked for what it leaves behind."""

import os
import re
import signal

import pytest
from leftovers import Sandbox
from support.nodes import BUILD

DEMO = BUILD / "bench/demo/brant-demo"
LINE_MAX_BYTES = 16 << 20


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


def string_of(size):
    return b'"' + b"x" * (size - 2) + b'"'


def assert_complete(result, requests):
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(rf"Requests +{requests} sent", result.stdout)
    for row in (r"Local +[\d.]+ M messages/s", r"Remote +[\d.]+ M messages/s",
                r"Round trip +[\d.]+ us", r"dead letters +0 +0", "standing in for a NIC",
                "Both ledgers balance"):
        assert re.search(row, result.stdout), result.stdout
    assert "\033" not in result.stdout


def test_sample_requests_need_no_folder_but_the_demos_own(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path / "missing"))
    assert_complete(sandbox.run(DEMO), "20,000")


def test_an_untidy_file_on_one_cpu(sandbox, tmp_path):
    lines = ['\ufeff{"text": "h\u00e9 \u2028 \U0001f986"}'.encode(), b"", b" \t", b" [1, 2] ",
             string_of(LINE_MAX_BYTES), b"\xef\xbb\xbfnull"]
    (tmp_path / "my requests.jsonl").write_bytes(b"\r\n".join(lines))
    one_cpu = str(min(os.sched_getaffinity(0)))
    assert_complete(sandbox.run("taskset", "-c", one_cpu, DEMO, "../my requests.jsonl"), "4")


@pytest.mark.parametrize("content, words", [
    pytest.param(None, "cannot read", id="missing"),
    pytest.param(b"\xef\xbb\xbf\r\n\n", "is empty", id="empty"),
    pytest.param(b'{}\r\n\r\n{"a": }\r\n', "line 3: not JSON", id="broken"),
    pytest.param("{}\n{\n".encode("utf-16"), "line 2: not JSON", id="broken-utf-16"),
    pytest.param(b"1\nNaN\n", "line 2: not JSON", id="nan"),
    pytest.param(b'1\n"caf\xe9"\n', "line 2: not Unicode text", id="latin-1"),
    pytest.param(b"[" * 100_000, "line 1: nested too deeply", id="deep"),
    pytest.param(b"1\n" + string_of(LINE_MAX_BYTES + 1), "line 2: 16,777,217 bytes is over",
                 id="too-large"),
])
def test_a_bad_file_is_refused_before_anything_starts(sandbox, tmp_path, content, words):
    path = tmp_path / "bad.jsonl"
    if content is not None:
        path.write_bytes(content)
    result = sandbox.run(DEMO, path)
    assert (result.returncode, result.stdout) == (1, "")
    assert str(path) in result.stderr and words in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("number, after", [(signal.SIGINT, "Requests"), (signal.SIGTERM, "Nodes")])
def test_a_signal_leaves_nothing_behind(sandbox, number, after):
    with sandbox.start(DEMO) as demo:
        assert any(after in line for line in demo.stdout)
        assert len(sandbox.processes()) >= 3
        os.killpg(demo.pid, number)
        result = sandbox.finish(demo)
    assert (result.returncode, result.stderr) == (128 + number, "")
