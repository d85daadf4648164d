"""Clients of the control socket that are slow, stuck or malformed."""

import contextlib
import json
import random
import socket
import struct

import pytest

from support.nodes import PATIENCE_S, wait_for

REQUEST, RESULT, FAILURE, ITEM = 1, 2, 3, 4
CLIENTS_MAX = 256


@pytest.fixture
def node(site):
    return site.node().start("--module", "echo")


def frame(kind, data):
    return struct.pack("=II", len(data), kind) + data


def request(command, version=1, **members):
    return frame(REQUEST, json.dumps({"version": version, "command": command, **members}).encode())


ASK = request("ask", target="/user/echo", type="json", timeout_ns=PATIENCE_S * 10**9)


def connect(node, first_bytes=b""):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE_S)
    client.connect(str(node.control))
    client.sendall(first_bytes)
    return client


def next_frame(reader):
    size, kind = struct.unpack("=II", reader.read(8))
    return kind, reader.read(size)


def assert_serves(node):
    assert node.query("ask", "/user/echo", "json", "7") == 7
    wait_for(lambda: node.query("status")["node"]["actors"] == 1)


def test_a_malformed_request_is_refused(node):
    for sent, reason in [
        (b"GET / HTTP/1.1\r\n\r\n", b"bad_request"),
        (frame(REQUEST, b"{"), b"bad_request"),
        (frame(REQUEST, b"[" * 30000), b"bad_request"),
        (frame(ITEM, b"1"), b"bad_request"),
        (request("ask", target=1), b"bad_request"),
        (request("ask", target="/user/echo", type="json", timeout_ns=-1), b"bad_request"),
        (request("dance"), b"unknown_command"),
        (request("status", version=2), b"unknown_command"),
    ]:
        with connect(node, sent) as client, client.makefile("rb") as reader:
            kind, text = next_frame(reader)
            assert (kind, text.split()[0], reader.read()) == (FAILURE, reason, b"")
    assert_serves(node)


def test_clients_that_break_off_anywhere_leave_nothing(node):
    chance = random.Random(1)
    whole = ASK + frame(ITEM, b"[1]") * 40
    for _ in range(300):
        cut = whole[:chance.randrange(len(whole))] + chance.randbytes(chance.choice([0, 20]))
        connect(node, cut).close()
    assert_serves(node)
    node.settled_ledger()


def test_silent_clients_do_not_lock_the_operator_out(node):
    with contextlib.ExitStack() as clients:
        for _ in range(CLIENTS_MAX + 20):
            clients.enter_context(connect(node, ASK[:5]))
        assert_serves(node)


def test_a_client_that_does_not_read_is_not_read_and_loses_nothing(node):
    item = frame(ITEM, b'"%s"' % (b"x" * 1000))
    with connect(node, ASK) as client:
        client.settimeout(0.2)
        sent_bytes = 0
        with pytest.raises(TimeoutError):
            while sent_bytes < 16 << 20:
                sent_bytes += client.send(item[sent_bytes % len(item):])
        assert node.query("ask", "/user/echo", "json", "7") == 7
        client.settimeout(PATIENCE_S)
        with client.makefile("rb") as reader:
            assert next_frame(reader)[0] == RESULT
            for _ in range(sent_bytes // len(item)):
                assert frame(*next_frame(reader)) == item
    assert_serves(node)


def test_a_long_item_counts_toward_the_budget(site):
    node = site.node().start("--module", "echo", "--set", "memory.budget=4MiB")
    result = node.ctl("ask", "/user/echo", "json", "-", input=b"9" * (8 << 20) + b"\n")
    assert (result.returncode, result.stdout) == (1, b'{"error":"over_budget"}\n')
    assert_serves(node)
