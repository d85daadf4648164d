"""The HTTP server with a crowd, with few descriptors, and with a spent memory budget."""

import contextlib
import resource
import time

from support.nodes import wait_for
from support.serving import TEXT, Raw, Server, frame, read_response


def status_on(client, target):
    client.sendall(f"GET {target} HTTP/1.1\r\nHost: here\r\n\r\n".encode())
    with client.makefile("rb") as reader:
        return read_response(reader)[0]


def test_a_crowd_waits_and_leaves_nothing_behind(site):
    server = Server(site).start()
    server.counts()  # The io thread opens a descriptor of its own, perhaps after `ready`.
    at_rest = server.descriptors()
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(server.connect()) for _ in range(300)]
        for client in crowd:
            client.sendall(b"GET /late HTTP/1.1\r\nHost: here\r\n\r\n")
        for client in crowd:
            assert read_response(stack.enter_context(client.makefile("rb")))[0] == 504
        before = server.counts()["holds"]
        for client in crowd:
            client.sendall(b"GET /hold HTTP/1.1\r\nHost: here\r\n\r\n")
        wait_for(lambda: server.counts()["holds"] == before + 300)
    wait_for(lambda: server.counts()["gone"] == 300)
    wait_for(lambda: server.descriptors() <= at_rest)


def test_clients_leave_descriptors_for_the_node(site):
    server = Server(site).start()
    pid = server.node.process.pid
    most = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (160, most))
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(server.connect())
        while (status := status_on(stack.enter_context(server.connect()), "/show/")) == 200:
            pass
        assert status == 503
        crowd = [stack.enter_context(server.connect()) for _ in range(60)]
        assert crowd[-1].recv(1) == b""
        before = server.node.query("ledger")["handled"]
        wait_for(lambda: "raise `ulimit -n`" in server.node.log())

        # With none at all, a client waits, and the server does not spin.
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (64, most))
        began = time.monotonic()
        waiting = stack.enter_context(server.connect())
        assert status_on(first, "/late") == 504
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (1000, most))
        assert status_on(waiting, "/show/") == 200
        handled = server.node.query("ledger")["handled"] - before
        assert handled < 300 + 100 * (time.monotonic() - began)


def test_a_spent_budget_refuses_clients_and_strands_none(site):
    server = Server(site, timeout="5m").start("--set", "memory.budget=8MiB")
    server.counts()  # The io thread opens a descriptor of its own, perhaps after `ready`.
    at_rest = server.descriptors()
    with Raw(server) as plain, Raw(server, "/pipe") as piped, server.connect() as kept:
        for client in plain, piped:
            client.send(frame(TEXT, b"well"))
            assert client.receive() == (TEXT, b"well")
        assert status_on(kept, "/show/") == 200
        with server.send("/hoard"):
            wait_for((site.folder / "spent").exists)
            assert status_on(kept, "/show/") == 503
            status, _, body = server.ask("/show/")
            assert status == 503 and b"budget" in body
            for client in plain, piped:
                client.send(frame(TEXT, b"x" * 100000))
                assert client.close_code() == 1013
            (site.folder / "wake").touch()
        wait_for(lambda: status_on(kept, "/show/") == 200)
    wait_for(lambda: server.descriptors() <= at_rest)
    server.node.settled_ledger()
