"""A proxy that ends TLS in front of PostgreSQL, as those of hosted databases do."""

import contextlib
import select
import socket
import ssl
import threading

from support.serving import make_certificate

TLS_REQUEST_BYTES = 8
RECORD_MAX_BYTES = 16384
QUIET_S = 0.02


def send_ending_in_full_record(client, data):
    for part in (data[:-RECORD_MAX_BYTES], data[-RECORD_MAX_BYTES:]):
        if part:
            client.sendall(part)


def relay(client, server):
    answer = b""
    while True:
        ready, _, _ = select.select([client, server], [], [], QUIET_S if answer else None)
        if not ready:
            send_ending_in_full_record(client, answer)
            answer = b""
        for end in ready:
            data = end.recv(RECORD_MAX_BYTES)
            if not data:
                return
            if end is server:
                answer += data
            else:
                server.sendall(data)


def serve_one(listener, tls, port):
    with contextlib.suppress(OSError), listener, listener.accept()[0] as plain:
        plain.recv(TLS_REQUEST_BYTES)
        plain.sendall(b"S")
        with tls.wrap_socket(plain, server_side=True) as client, \
                socket.create_connection(("127.0.0.1", port)) as server:
            relay(client, server)


def url_through_tls(site, database):
    """A URL for one connection, whose TLS records are twice as long as PostgreSQL's own."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*make_certificate(site))
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=serve_one, args=(listener, tls, database.server.port),
                     daemon=True).start()
    return database.url.replace(database.server.address, address) + "?sslmode=require"
