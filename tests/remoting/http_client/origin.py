"""The server for the client's tests, on loopback. It prints its ports, and ends with its input.

With a folder it also serves TLS as `localhost`, under the CA in FOLDER/ca.pem.
"""

import itertools
import socket
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

BLOCK = bytes(range(251)) * 1024  # Byte n of a large body is n % 251.
CANNED = {
    "cut": b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf",
    "cut_chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    "cut_head": b"HTTP/1.1 200 OK\r\nA: b\r\n",
    "nothing": b"",
    "not_http": b"SSH-2.0-server\r\n\r\n",
    "wide": b"HTTP/1.1 200 OK\r\n" + (b"A: " + b"b" * 995 + b"\r\n") * 70 + b"\r\n",
    "odd": b"HTTP/1.1 103 Early\r\nLink: x\r\n\r\nHTTP/1.1 418 Tea\r\nA: 1\r\nFolded: x\r\n  y\r\n"
           b"Empty:\r\na:  2 \r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nLate: z\r\n\r\n",
}
connections = itertools.count()
held = set()  # The requests to /hold whose connections are open.


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.number = next(connections)

    def log_message(self, *arguments):
        pass

    def serve(self):
        _, route, argument = (self.path.split("/", 2) + [""])[:3]
        getattr(self, "serve_" + route, self.serve_echo)(argument)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def head(self, status, **headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def answer(self, text, status=200, **headers):
        body = str(text).encode("latin-1")
        self.head(status, Content_Length=len(body), **headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def parts(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left and (part := self.rfile.read(min(left, 65536))):
            left -= len(part)
            yield part

    def serve_echo(self, _):
        headers = "".join(f"{name}={value};" for name, value in self.headers.items()
                          if name not in ("Host", "User-Agent", "Accept"))
        self.answer(f"{self.command} {self.path} {headers}{b''.join(self.parts()).decode()}")

    def serve_canned(self, name):
        self.wfile.write(CANNED[name])
        self.close_connection = True

    def serve_drop(self, _):
        """Hang up on a connection's later requests, as a server does whose idle time is up."""
        list(self.parts())
        self.close_connection = hasattr(self, "has_served")
        if not self.close_connection:
            self.has_served = True
            self.answer("fresh")

    def serve_connection(self, _):
        self.answer(self.number)

    def serve_to(self, location):
        list(self.parts())
        self.answer("moved", 303, Location=unquote(location) or self.path)

    def serve_hold(self, how):
        if how == "body":
            self.head(200, Content_Length=10)
            self.wfile.write(b"half")
        held.add(self)
        try:
            while self.rfile.read1():
                pass
        finally:
            held.remove(self)

    def serve_held(self, _):
        self.answer(len(held))

    def serve_refuse(self, _):
        self.answer("no", 413)
        self.serve_hold("")

    def serve_large(self, size):
        self.head(200, Transfer_Encoding="chunked")
        for at in range(0, int(size), len(BLOCK)):
            part = BLOCK[:int(size) - at]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def serve_count(self, delay_s):
        time.sleep(float(delay_s))
        size = 0
        for part in self.parts():
            if not BLOCK.startswith(part, size % 251):
                return self.answer(f"wrong at {size}")
            size += len(part)
        self.answer(size)


class Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def server_bind(self):
        self.socket.bind(self.server_address)  # The usual one also looks its name up.

    def handle_error(self, *arguments):
        if not isinstance(sys.exc_info()[1], (OSError, ValueError)):  # Clients do vanish.
            super().handle_error(*arguments)


def make_tls(folder):
    for name, *more in (["ca"], ["localhost", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext",
                                 "subjectAltName=DNS:localhost"]):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                        f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *more],
                       cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{folder}/localhost.pem", f"{folder}/localhost.key")
    return context


def start(tls=None):
    server = Server(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.socket.getsockname()[1]


if __name__ == "__main__":
    print(start(), start(make_tls(sys.argv[1]) if sys.argv[1:] else None), flush=True)
    sys.stdin.read()
