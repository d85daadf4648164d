"""TCP as a source, a sink and both, against real sockets."""

import contextlib
import random
import socket
import struct
import threading
from pathlib import Path

import pytest

from support.hoses import HOST, Hose, end, lines_of
from support.nodes import PATIENCE_S, wait_for


def tcp(port, kind="tcp", **options):
    return end(kind, host=HOST, port=port, **options)


def serve(port):
    server = socket.create_server((HOST, port))
    server.settimeout(PATIENCE_S)
    return server


def call(port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection((HOST, port), PATIENCE_S)
    return wait_for(attempt)


def reset(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def read_all(peer):
    peer.settimeout(PATIENCE_S)
    with peer, peer.makefile("rb") as stream:
        return stream.read()


def test_a_source_waits_for_its_peer_and_drops_the_line_that_a_reset_tore(site):
    port = site.reserve_ports()
    hose = Hose(site, tcp(port, lines=True, follows=True, take=3)).await_log("refused", 2)
    with serve(port) as server:
        peer = server.accept()[0]
        peer.sendall(b"one\nto")
        hose.await_lines(1)
        reset(peer)
        with server.accept()[0] as peer:
            peer.sendall(b"two\nthree\n")
        assert hose.finish() == ["one", "two", "three"]


def test_a_source_that_does_not_follow_fails_at_a_reset(site):
    port = site.reserve_ports()
    hose = Hose(site, tcp(port, listens=True, lines=True))
    peer = call(port)
    peer.sendall(b"one\n")
    hose.await_lines(1)
    reset(peer)
    assert hose.failure().startswith("ECONNRESET")


def test_a_silent_peer_makes_way_for_the_next(site):
    port = site.reserve_ports()
    hose = Hose(site, tcp(port, listens=True, follows=True, lines=True, idle_timeout_ns=10**8))
    with call(port) as silent, call(port) as talker:
        talker.sendall(b"heard\n")
        hose.await_lines(1)
        assert silent.recv(1) == b""
    assert "the peer has been silent for too long" in hose.log()


def test_attempts_are_limited(site):
    port = site.reserve_ports()
    hose = Hose(site, lines_of(site, "a"), tcp(port, attempts=3))
    assert hose.failure() == (f"ECONNREFUSED: TCP at {HOST}:{port}: Connection refused;"
                              " gave up after 3 attempts")
    assert hose.log().count("trying again") == 2


def test_a_sink_sends_again_what_the_peer_never_got(site):
    port = site.reserve_ports()
    (site.folder / "in").write_text("")
    with serve(port) as server, (site.folder / "in").open("a", buffering=1) as lines:
        hose = Hose(site, end("file", path="in", lines=True, follows=True, take=3,
                              offset_path="offset"), tcp(port, lines=True))
        with server.accept()[0] as peer:
            lines.write("one\n")
            assert peer.recv(9) == b"one\n"
            wait_for((site.folder / "offset").read_text)
        lines.write("two\nthree\n")
        assert read_all(server.accept()[0]) == b"two\nthree\n"
        hose.finish()


def test_a_stalled_peer_stops_the_reading_of_a_huge_file(site):
    port = site.reserve_ports()
    with (site.folder / "huge").open("w") as huge:
        huge.truncate(1 << 32)
    with serve(port) as server:
        hose = Hose(site, end("file", path="huge", offset_path="offset"), tcp(port))
        with server.accept()[0] as peer, peer.makefile("rb") as stream:
            assert stream.read(8 << 20) == bytes(8 << 20)
            counts = []

            def has_stopped():
                counts.append(int(Path(f"/proc/{hose.process.pid}/io").read_text().split()[1]))
                return len(counts) > 10 and counts[-1] - counts[-10] < 1 << 16
            wait_for(has_stopped)
            assert counts[-1] < 64 << 20


def test_a_stream_that_fails_resets_its_peer(site):
    port = site.reserve_ports()
    hose = Hose(site, lines_of(site, ["a", "too long"], element_max_bytes=4),
                tcp(port, listens=True))
    with pytest.raises(ConnectionResetError):
        read_all(call(port))
    assert hose.failure().startswith("EMSGSIZE")


def test_both_directions_of_one_connection_make_an_echo(site):
    port = site.reserve_ports()
    data = random.Random(2).randbytes(16 << 20)
    hose = Hose(site, tcp(port, "duplex", listens=True), end("duplex"))
    peer = call(port)
    sender = threading.Thread(target=lambda: (peer.sendall(data), peer.shutdown(socket.SHUT_WR)))
    sender.start()
    with peer, peer.makefile("rb") as stream:
        assert stream.read() == data
        sender.join()
    hose.finish()


def test_a_sink_is_not_held_up_by_a_peer_that_answers(site):
    port = site.reserve_ports()
    with (site.folder / "in").open("w") as zeros:
        zeros.truncate(32 << 20)
    with serve(port) as server:
        hose = Hose(site, end("file", path="in", follows=True), tcp(port))
        with server.accept()[0] as peer:
            peer.settimeout(PATIENCE_S)
            for _ in range(32 << 8):
                peer.sendall(peer.recv(4096))
            assert "trying again" not in hose.log()
