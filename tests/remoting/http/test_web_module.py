"""The module `web`, with curl and wrk."""

import hashlib
import re
import signal
import subprocess

import pytest

from support.nodes import SANITIZER, wait_for
from support.serving import Server

LARGE_BYTES = 20_000_000 if SANITIZER else 1_000_000_000
GROWTH_MAX_KIB = 16 << 10
# What `head -c 1000000000 /dev/zero | sha256sum` prints.
GIGABYTE_DIGEST = "bc17f06f9d9b5f6f79ca189a1772b1a3a38d6e40c45bec50f9c4f28144efddca"


def digest(data):
    return hashlib.sha256(data).hexdigest().encode() + b"\n"


@pytest.mark.parametrize("is_secure", [False, True])
def test_its_pages(site, is_secure):
    server = Server(site, "web", is_secure=is_secure, metrics=str(is_secure).lower()).start()
    assert server.curl("/hello").stdout == b"Hello, world!\n"
    for data in (b"", b"abc", bytes(range(251)) * 10000):
        assert server.curl("/sha256", "--data-binary", "@-", input=data).stdout == digest(data)
    for count in (0, 1, 3_000_001):
        assert server.curl(f"/zeros/{count}").stdout == bytes(count)
    assert server.curl("/zeros/70000", "--http1.0", "--no-alpn").stdout == bytes(70000)
    assert server.ask("/zeros/999999999999", "HEAD")[0] == 200
    assert [server.ask(f"/zeros/{text}")[0] for text in ("-1", "1x", "9" * 20)] == [400] * 3
    status, _, body = server.ask("/metrics")
    assert (status, b"# TYPE brant_" in body) == ((200, True) if is_secure else (404, False))


def test_a_large_body_goes_each_way_in_chunks_with_flat_memory(site):
    server = Server(site, "web").start()
    before = server.memory_kib("VmHWM")
    down = server.curl_command(f"/zeros/{LARGE_BYTES}", "-D", site.folder / "headers")
    with subprocess.Popen(down, stdout=subprocess.PIPE) as source:
        result = subprocess.run(server.curl_command("/sha256", "-X", "POST", "-T", "-"),
                                stdin=source.stdout, capture_output=True, timeout=300)
    assert source.returncode == 0
    assert "Transfer-Encoding: chunked" in (site.folder / "headers").read_text()
    assert result.stdout == (digest(bytes(LARGE_BYTES)) if SANITIZER
                             else GIGABYTE_DIGEST.encode() + b"\n")
    assert SANITIZER or server.memory_kib("VmHWM") - before < GROWTH_MAX_KIB


def test_clients_that_stall_or_vanish_leave_nothing_behind(site):
    server = Server(site, "web", idle_timeout="300ms", header_timeout="900ms").start()

    def actors():
        return server.node.query("top")["actors"]

    at_rest, before = actors(), server.memory_kib()
    with server.send("/zeros/999999999999") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        with server.send("/zeros/999999999999") as vanishing:
            assert vanishing.recv(12) == b"HTTP/1.1 200"
        server.send("/sha256", "POST", "Content-Length: 99\r\n").close()
        assert server.ask("/hello")[0] == 200
        wait_for(lambda: actors() <= at_rest)
    assert SANITIZER or server.memory_kib("VmHWM") - before < GROWTH_MAX_KIB


def test_wrk_meets_no_error(site):
    server = Server(site, "web").start()
    wrk = subprocess.Popen(["wrk", "-t1", "-c32", "-d30s", "--timeout", "30s",
                            server.url + "/hello"], stdout=subprocess.PIPE, text=True)
    site.clients.append(wrk)
    wait_for(lambda: server.node.query("ledger")["handled"] > 5000)
    wrk.send_signal(signal.SIGINT)
    report = wrk.communicate()[0]
    assert "Socket errors" not in report and "Non-2xx" not in report, report
    requests = int(re.search(r"(\d+) requests in", report)[1])
    assert 0 < 2 * requests <= server.node.settled_ledger()["handled"]
