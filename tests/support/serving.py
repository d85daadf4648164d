"""A node that serves HTTP on loopback, and raw clients for it."""

import contextlib
import http.client
import json
import os
import re
import socket
import ssl
import struct
from pathlib import Path

import pytest

from support.nodes import BUILD, PATIENCE_S

PORTER = BUILD / "tests/remoting/http/porter.so"
CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
UPGRADE = ("Upgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n"
           "Sec-WebSocket-Key: YSBrZXkgb2Ygc2l4dGVlbg==\r\nSec-WebSocket-Version: 13\r\n")


def make_certificate(site, name="server"):
    """The paths of a new certificate for 127.0.0.1, and of its key."""
    paths = site.folder / f"{name}.crt", site.folder / f"{name}.key"
    made = site.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=brant", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-out", paths[0], "-keyout", paths[1])
    assert made.returncode == 0, made.stderr
    return paths


def read_response(reader, has_body=True):
    """The status, headers and body of the next response, which has a length."""
    status = int(reader.readline().split()[1])
    headers = http.client.parse_headers(reader)
    return status, headers, reader.read(int(headers.get("Content-Length", 0)) if has_body else 0)


class Server:
    def __init__(self, site, module=PORTER, *, is_secure=False, node=None, **settings):
        self.site = site
        self.node = node or site.node()
        self.port = site.reserve_ports()
        self.url = f"{'https' if is_secure else 'http'}://127.0.0.1:{self.port}"
        self.tls = None
        self.trust = []
        settings.setdefault("listen", f"127.0.0.1:{self.port}")
        if is_secure:
            settings["certificate_file"], settings["key_file"] = make_certificate(site)
            self.tls = ssl.create_default_context(cafile=settings["certificate_file"])
            self.trust = ["--cacert", settings["certificate_file"]]
        self.arguments = ["--module", module]
        for key, value in settings.items():
            self.arguments += ["--set", f"{Path(module).stem}.{key}={value}"]

    def start(self, *arguments):
        self.node.start(*self.arguments, *arguments)
        return self

    def connect(self, data=b""):
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        if self.tls:
            client = self.tls.wrap_socket(client, server_hostname="127.0.0.1")
        client.sendall(data)
        return client

    def send(self, target, method="GET", headers="", body=b""):
        """A new connection, on which a request has been sent."""
        if body and "chunked" not in headers:
            headers += f"Content-Length: {len(body)}\r\n"
        return self.connect(
            f"{method} {target} HTTP/1.1\r\nHost: here\r\n{headers}\r\n".encode() + body)

    def ask(self, target, method="GET", **options):
        with self.send(target, method, **options) as client, client.makefile("rb") as reader:
            return read_response(reader, method != "HEAD")

    def counts(self):
        return json.loads(self.ask("/counts")[2])

    def curl_command(self, target, *options):
        return ["curl", "-sS", "--noproxy", "*", *self.trust, *options, self.url + target]

    def curl(self, target, *options, **more):
        return self.site.run(*self.curl_command(target, *options), **more)

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.node.process.pid}/fd"))

    def memory_kib(self, kind="VmRSS"):
        status = Path(f"/proc/{self.node.process.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s*(\d+)", status)[1])


def frame(opcode, payload=b"", is_final=True):
    """A client's frame, with a mask that changes nothing."""
    size = len(payload)
    length = (bytes([0x80 | size]) if size < 126 else struct.pack("!BH", 0xfe, size)
              if size < 65536 else struct.pack("!BQ", 0xff, size))
    return bytes([is_final << 7 | opcode]) + length + bytes(4) + payload


class Raw(contextlib.AbstractContextManager):
    """A WebSocket that sends whatever bytes it is given."""

    def __init__(self, server, target="/socket", early=b""):
        self.socket = server.connect(
            f"GET {target} HTTP/1.1\r\nHost: here\r\n{UPGRADE}\r\n".encode() + early)
        self.send = self.socket.sendall
        self.reader = self.socket.makefile("rb")
        assert read_response(self.reader)[0] == 101

    def receive(self):
        first, size = self.reader.read(2)
        if size > 125:
            size = int.from_bytes(self.reader.read(2 if size == 126 else 8))
        return first & 15, self.reader.read(size)

    def close_code(self):
        while (got := self.receive())[0] != CLOSE:
            pass
        return int.from_bytes(got[1][:2])

    def send_until_held_up(self):
        """The number of whole messages that went before the server stopped reading."""
        self.socket.settimeout(0.3)
        for count in range(4000):
            try:
                self.send(frame(BINARY, bytes(60000)))
            except TimeoutError:
                self.socket.settimeout(PATIENCE_S)
                return count
        pytest.fail("the server reads without bound")

    def __exit__(self, *exception):
        self.reader.close()
        self.socket.close()
