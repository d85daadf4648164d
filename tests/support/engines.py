"""Raw Engine.IO clients, one for each transport. A packet is text, or bytes if it is binary."""

import asyncio
import base64
import collections
import contextlib
import json

import websockets

from support.nodes import PATIENCE_S
from support.serving import read_response

POLLING = "/socket.io/?EIO=4&transport=polling"
WEBSOCKET = "/socket.io/?EIO=4&transport=websocket"
SEPARATOR = "\x1e"


class Closed(Exception):
    """The server has ended the session."""


def answer_on(connection):
    with connection, connection.makefile("rb") as reader:
        status, _, body = read_response(reader)
    return status, body.decode()


class Client(contextlib.AbstractContextManager):
    def connect(self, prefix="", auth=""):
        """The answer to a CONNECT. The echo example's greeting is left in `greeting`."""
        self.send(f"40{prefix}{auth}")
        answer = self.receive()
        assert answer.startswith(f"40{prefix}{{"), answer
        if prefix in ("", "/custom,"):
            self.greeting = self.receive()
        return json.loads(answer[2 + len(prefix):])

    def ask(self, *packets):
        self.send(*packets)
        return self.receive()

    def await_end(self):
        """The packets that come before the server ends the session."""
        packets = []
        with contextlib.suppress(Closed):
            while True:
                packets.append(self.receive())
        return packets


class Poller(Client):
    def __init__(self, server):
        self.server = server
        status, _, body = server.ask(POLLING)
        assert (status, body[:1]) == (200, b"0")
        self.opening = json.loads(body[1:])
        self.sid = self.opening["sid"]
        self.target = f"{POLLING}&sid={self.sid}"
        self.packets = collections.deque()

    def begin_get(self):
        """A GET that has reached the gateway."""
        connection = self.server.send(self.target)
        # The server has one thread, and each of these takes it round several times.
        for _ in range(2):
            assert self.server.ask("/socket.io/")[0] == 400
        return connection

    def get(self):
        return answer_on(self.server.send(self.target))

    def post(self, body):
        body = body.encode() if isinstance(body, str) else body
        return answer_on(self.server.send(self.target, "POST", body=body))

    def send(self, *packets):
        return self.post(SEPARATOR.join(
            packet if isinstance(packet, str) else "b" + base64.b64encode(packet).decode()
            for packet in packets))

    def receive(self):
        if not self.packets:
            status, body = self.get()
            if (status, body) == (200, "1") or status == 400:
                raise Closed
            self.packets.extend(body.split(SEPARATOR))
        packet = self.packets.popleft()
        return base64.b64decode(packet[1:], validate=True) if packet[0] == "b" else packet

    def __exit__(self, *exception):
        with contextlib.suppress(ConnectionError):
            self.post("1")


class Socket(Client):
    """With a `sid`, it is the WebSocket to which that session may upgrade."""

    def __init__(self, server, sid=None, target=WEBSOCKET, **options):
        async def dial():
            return await websockets.connect(
                f"ws://127.0.0.1:{server.port}{target}" + (f"&sid={sid}" if sid else ""),
                ping_interval=None, max_size=None, open_timeout=PATIENCE_S, **options)

        self.loop = asyncio.new_event_loop()
        try:
            self.socket = self.run(dial())
        except websockets.InvalidStatusCode:
            self.loop.close()
            raise
        if not sid:
            packet = self.receive()
            assert packet[0] == "0"
            self.opening = json.loads(packet[1:])
            self.sid = self.opening["sid"]

    def run(self, step):
        return self.loop.run_until_complete(asyncio.wait_for(step, PATIENCE_S))

    def send(self, *packets):
        with contextlib.suppress(websockets.ConnectionClosed):
            for packet in packets:
                self.run(self.socket.send(packet))

    def receive(self):
        try:
            return self.run(self.socket.recv())
        except websockets.ConnectionClosed as closed:
            raise Closed from closed

    def close_code(self):
        self.await_end()
        return self.socket.close_code

    def __exit__(self, *exception):
        self.run(self.socket.close())
        self.loop.close()
