"""WebSockets, with a stock client and with raw frames."""

import asyncio
import contextlib
import struct

import pytest
import websockets

from support.nodes import BUILD, PATIENCE_S, SANITIZER, wait_for
from support.serving import (BINARY, CLOSE, CONTINUATION, PING, PONG, TEXT, UPGRADE, Raw, Server,
                             frame)


def connect(server, target, **options):
    return websockets.connect(server.url.replace("http", "ws") + target, ssl=server.tls, **options)


def play(story):
    asyncio.run(asyncio.wait_for(story, PATIENCE_S))


@pytest.mark.parametrize("is_secure", [False, True])
def test_a_stock_client_talks_to_actors_and_streams(site, is_secure):
    server = Server(site, is_secure=is_secure).start()

    async def story():
        for target in ("/socket", "/beside", "/pipe"):
            async with connect(server, target) as socket:
                for message in ("", "Zoë 🪿", b"", b"\xff" * 126, b"y" * 65536, "z" * 900000):
                    await socket.send(message)
                    assert await socket.recv() == message
                await socket.send(["in ", "three ", "parts"])
                assert await socket.recv() == "in three parts"
                await (await socket.ping(b"there?"))
            assert socket.close_code == 1000
        async with connect(server, "/socket?greet&protocol=b", subprotocols=["a", "b"]) as socket:
            assert (socket.subprotocol, await socket.recv()) == ("b", "hi")
            await socket.send("close")
            await socket.wait_closed()
            assert (socket.close_code, socket.close_reason) == (4000, "as asked")
        for target, status in [("/refuse", 403), ("/socket?protocol=unoffered", 500)]:
            with pytest.raises(websockets.InvalidStatusCode, match=str(status)):
                await connect(server, target)
        wait_for(lambda: server.counts()["closed"] == server.counts()["opened"] == 2)
        async with connect(server, "/beside") as socket:
            await socket.send("stop")
            await socket.wait_closed()
            assert socket.close_code == 1011
        async with connect(server, "/broken") as socket:
            assert await socket.recv() == b"half"
            await socket.wait_closed()
            assert socket.close_code == 1011
        async with connect(server, "/socket") as one, connect(server, "/pipe") as other:
            server.node.process.terminate()
            for socket in (one, other):
                await socket.wait_closed()
                assert socket.close_code == 1001

    play(story())
    assert server.node.process.wait() == 0 and "shutdown.timeout" not in server.node.log()


def test_the_example_repeats_what_it_hears(site):
    server = Server(site, BUILD / "docs/examples/guestbook.so").start()
    with Raw(server, "/parrot", early=frame(TEXT, b"Polly")) as client:
        assert client.receive() == (TEXT, b"Polly")


def test_frames_are_checked(site):
    server = Server(site, max_message="1KiB").start()
    assert server.ask("/socket", headers=UPGRADE.replace("13", "8"))[0] == 426
    assert server.ask("/socket", headers=UPGRADE.replace("YSB", ""))[0] == 400
    for data, code in [
            (frame(TEXT, b"\xff"), 1007), (frame(TEXT, b"\xc3"), 1007),
            (frame(CLOSE, b"\x03\xe8\xc3"), 1007), (b"\x81\x01x", 1002), (frame(3), 1002),
            (frame(0x41, b"x"), 1002), (frame(CONTINUATION), 1002), (frame(PING, b"", False), 1002),
            (frame(PING, bytes(126)), 1002), (frame(TEXT, b"", False) + frame(TEXT), 1002),
            (frame(CLOSE, b"x"), 1002), (frame(CLOSE, struct.pack("!H", 1005)), 1002),
            (frame(BINARY, bytes(70000))[:15], 1009),
            (frame(BINARY, bytes(1024), False) + frame(CONTINUATION, b"x"), 1009),
            (frame(CLOSE, struct.pack("!H", 3000)), 3000), (frame(CLOSE), 0)]:
        with Raw(server) as client:
            client.send(data)
            assert client.close_code() == code, data[:20]
            assert client.reader.read() == b""
        wait_for(lambda: server.counts()["code"] == (code or 1005))

    # Two sockets are in the middle of a frame at once, at every point of it.
    data = (frame(TEXT, b"\xc3", False) + frame(PING, b"p") + frame(CONTINUATION, b"\xab")
            + frame(BINARY, b"b"))
    with Raw(server) as first, Raw(server) as second, Raw(server) as third:
        for cut in range(1, len(data)):
            first.send(data[:cut])
            second.send(data[:-cut])
            third.send(frame(PING))
            assert third.receive() == (PONG, b"")
            for client, rest in (first, data[cut:]), (second, data[-cut:]):
                client.send(rest)
                assert [client.receive() for _ in range(3)] == [
                    (PONG, b"p"), (TEXT, "ë".encode()), (BINARY, b"b")]
    assert wait_for(lambda: (now := server.counts())["closed"] == now["opened"]
                    and now)["code"] == 1006


def test_a_silent_client_is_pinged_and_then_closed(site):
    server = Server(site, idle_timeout="1s").start()
    with Raw(server) as client:
        assert client.receive() == (PING, b"")
        client.send(frame(PONG))
        assert client.receive() == (PING, b"")
        assert client.close_code() == 1001


@pytest.mark.parametrize("is_secure", [False, True])
def test_each_side_is_held_up_by_the_other(site, is_secure):
    server = Server(site, is_secure=is_secure).start()
    for target in ("/socket", "/pipe", "/slow"):
        with Raw(server, target) as client:
            if target == "/slow":
                client.send(frame(TEXT, b"sleep"))
            count = client.send_until_held_up()
            assert server.ask("/show/")[0] == 200
            if target == "/slow":
                assert server.ask("/slow")[::2] == (
                    503, b"congested: the target is too far behind\n")
                (site.folder / "wake").touch()
            for _ in range(count):
                assert client.receive() == (BINARY, bytes(60000))
    with Raw(server) as client:
        client.send(frame(TEXT, b"pace"))
        wait_for(lambda: server.counts()["flood_left"])
        for _ in range(2048):
            assert client.receive() == (BINARY, bytes(16384))
        client.send(frame(TEXT, b"flood"))
        wait_for(lambda: server.counts()["code"] == 1008)


def test_an_idle_socket_holds_little_memory(site):
    server = Server(site).start()
    count = 10 if SANITIZER else 800  # A sanitizer has an allocator of its own.
    with contextlib.ExitStack() as sockets:
        for number in range(count + 50):
            if number == 50:
                before = server.memory_kib()
            client = sockets.enter_context(Raw(server))
            client.send(frame(BINARY, bytes(9000)))
            assert len(client.receive()[1]) == 9000
        each_kib = (server.memory_kib() - before) / count
        print(f"{each_kib:.2f} KiB each")
        assert SANITIZER or each_kib < 3
