"""The HTTP server's routes, answers, limits and life."""

import socket

import pytest

from support.clusters import Cluster, await_members, incarnation
from support.nodes import BUILD, wait_for
from support.serving import PORTER, TEXT, Raw, Server, frame, make_certificate, read_response

CHUNKED = "Transfer-Encoding: chunked\r\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def last_response(client):
    """The response after which the server closes."""
    with client, client.makefile("rb") as reader:
        response = read_response(reader)
        assert reader.read() == b""
        return response


def test_a_request_is_routed_and_read(site):
    server = Server(site).start()
    status, _, body = server.ask("/sh%6fw/a%2Fb/and/Zo%C3%AB+?x=1+2&&flag&x=%26%3D", "PUT",
                                 headers="X-Name: one \r\nX-Name: two\r\n", body=b"a\0b")
    lines = body.decode().split("\n")
    assert status == 200
    assert [line for line in lines if line[0] in "PQH"] == [
        "P first=a/b", "P second=Zoë+", "Q x=1 2", "Q flag=", "Q x=&=", "H Host=here",
        "H X-Name=one", "H X-Name=two", "H Content-Length=3"]
    assert {"L method=PUT", "L path=/show/a/b/and/Zoë+", "found one", "a\0b"} < set(lines)
    assert any(line.startswith("L peer=127.0.0.1:") for line in lines)
    for target, rest in [("/show/a//b%20c/", "a//b c/"), ("/show/", ""),
                         ("/show//and/b", "/and/b"), ("http://here/show/x?y", "x")]:
        assert f"P rest={rest}\n".encode() in server.ask(target)[2]
    body = server.ask("/show/x", "POST", headers=CHUNKED,
                      body=chunk(b"one") + chunk(b"two" * 50000) + chunk(b""))[2]
    assert body.endswith(b"\none" + b"two" * 50000)

    status, headers, _ = server.ask("/show/a/and/b", "DELETE")
    assert (status, headers["Allow"]) == (405, "GET, HEAD, PUT, POST")
    assert server.ask("/refuse", "G\rT")[0] == 400
    assert server.ask("/counts")[1]["Content-Type"] == "application/json"
    for target, status, words in [
            ("/show/\x1b", 400, b"malformed"), ("http://here?/show/", 400, b"malformed"),
            ("/show", 404, b"no route"), ("/hold/", 404, b"no route"),
            ("/show/%zz", 400, b"malformed"), ("/show/%00", 400, b"malformed"),
            ("/show/?a=%4", 400, b"malformed"), ("/missing", 503, b"no_such_path"),
            ("/decline", 503, b"unhandled"), ("/late", 504, b"timeout"),
            ("/wrong", 500, b"no HTTP response"), ("/socket", 426, b"WebSockets")]:
        response = server.ask(target)
        assert response[0] == status and words in response[2], (target, response)
    for headers, status in [("Content-Length: 0\r\nContent-Length: 1\r\n", 400),
                            ("Content-Length: 1\r\n" + CHUNKED, 400),
                            ("Content-Lengt: 0\r\n h\r\n", 400), ("Host: there\r\n", 400),
                            ("Transfer-Encoding: gzip\r\n", 501)]:
        assert last_response(server.send("/show/", "POST", headers))[0] == status

    assert server.ask("/header?name=X-A&value=%25s+b")[1]["X-A"] == "%s b"
    assert server.ask("/header?name=X-A&value=")[1]["X-A"] == ""
    large = server.ask(f"/header?name=X-A&value={'v' * 8000}", headers=f"X: {'x' * 8000}\r\n")
    assert large[1]["X-A"] == "v" * 8000
    for query in ["name=X-A&value=a%0D%0AX-B:+b", "name=X-A&value=a%0AX-B:+b",
                  "name=X-B:+b%0D%0AX-A&value=a", "name=Content-Length&value=5"]:
        status, headers, _ = server.ask(f"/header?{query}")
        assert status == 500 and "X-A" not in headers and "X-B" not in headers


def test_a_connection_is_kept_and_its_requests_stay_in_order(site):
    server = Server(site).start()
    requests = [("GET", "/late", 504), ("HEAD", "/show/1", 200), ("GET", "/nowhere", 404),
                ("PUT", "/counts", 405), ("GET", "/refuse", 403), ("GET", "/show/2", 200)] * 3
    text = "".join(f"{method} {target} HTTP/1.1\r\nHost: here\r\n\r\n"
                   for method, target, _ in requests)
    with server.connect(text.encode()) as client, client.makefile("rb") as reader:
        for method, _, status in requests:
            assert read_response(reader, method != "HEAD")[0] == status


def test_a_client_that_has_shut_its_sending_side_is_answered(site):
    server = Server(site).start()
    client = server.send("/late")
    client.shutdown(socket.SHUT_WR)
    assert last_response(client)[0] == 504


def test_a_handler_answers_later_or_learns_that_its_client_left(site):
    server = Server(site).start()
    with server.send("/hold") as client, client.makefile("rb") as reader:
        wait_for(lambda: server.counts()["holds"] == 1)
        assert server.ask("/release")[0] == 204
        assert read_response(reader)[2] == b"released"
        client.sendall(b"GET /hold HTTP/1.1\r\nHost: here\r\n\r\n")
        assert not wait_for(lambda: (now := server.counts())["holds"] == 2 and now)["gone"]
    wait_for(lambda: server.counts()["gone"] == 1)
    server.node.settled_ledger()


def test_streams_end_in_every_way(site):
    server = Server(site).start()
    data = bytes(range(256)) * 100
    assert server.curl("/mirror", "--data-binary", "@-", input=data).stdout == data
    assert server.ask("/mirror?length=3", "POST", body=b"abc")[2] == b"abc"
    # Neither a failure nor a shortfall may pass for a whole body.
    assert server.curl("/broken").returncode == 18
    assert server.curl("/mirror?length=4", "-d", "abc").returncode == 18
    assert server.curl("/mirror?length=2", "-d", "abc").returncode == 18
    assert server.curl("/broken?length=4").returncode == 18
    assert server.curl("/broken", "--http1.0").returncode == 56
    with server.send("/broken", "HEAD") as client, client.makefile("rb") as reader:
        assert read_response(reader, False)[0] == 200 and reader.read() == b""
    endless = {"headers": CHUNKED, "body": chunk(b"x" * 1000)}
    assert last_response(server.send("/refuse", "POST", **endless))[::2] == (403, b"no")
    assert last_response(server.send("/late", "POST", body=b"x"))[0] == 504
    server.node.settled_ledger()


@pytest.mark.parametrize("is_secure", [False, True])
def test_slow_clients_are_timed_out(site, is_secure):
    server = Server(site, is_secure=is_secure, header_timeout="1s", idle_timeout="1s").start()
    silent, dribbling = server.connect(), server.connect(b"GET /show/ HTTP/1.1\r\n")
    stalled = server.send("/show/", "POST", "Content-Length: 5\r\n")
    resting = server.send("/show/")
    dribbling.settimeout(0.05)
    for _ in range(1000):
        try:
            assert dribbling.recv(12) == b"HTTP/1.1 408"
            break
        except TimeoutError:
            dribbling.sendall(b"X")
    else:
        pytest.fail("a client may dribble for ever")
    dribbling.close()
    assert [last_response(each)[0] for each in (silent, stalled, resting)] == [408, 408, 200]


def test_sizes_past_their_limits_are_refused(site):
    server = Server(site, max_header="2KiB", max_body="1KiB", max_stream="4KiB").start()
    assert server.ask("/show/", "POST", body=b"x" * 1024)[0] == 200
    assert server.ask("/show/", "POST", body=b"x" * 1025)[0] == 413
    assert server.ask("/show/", "POST", headers=CHUNKED, body=chunk(b"x" * 1025))[0] == 413
    assert server.ask("/mirror", "POST", headers=CHUNKED, body=chunk(b"x" * 4097))[0] == 413
    assert server.ask("/show/", headers=f"X: {'x' * 1900}\r\n")[0] == 200
    assert server.ask("/show/", headers=f"X: {'x' * 2100}\r\n")[0] == 431
    assert server.ask("/show/", headers=f"X: {'x' * 15000}\r\n")[0] == 431
    assert server.ask("/show/" + "x" * 15000)[0] == 414


def test_connections_past_the_limit_are_told_so(site):
    server = Server(site, max_connections=2).start()
    with server.connect(), server.connect():
        assert last_response(server.send("/show/"))[::2] == (
            503, b"the server has too many connections\n")
    wait_for(lambda: server.ask("/show/")[0] == 200)


def test_a_wrong_start_names_its_cause(site):
    def refusal(module="web", **settings):
        server = Server(site, module, **settings)
        result = site.run(*server.node.command(*server.arguments))
        assert result.returncode == 1
        return result.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot serve HTTP on {address}: Address already in use" in refusal(listen=address)
    assert "as IP:PORT" in refusal(listen="8080")
    assert "the route /show/:first/and/:second needs a path" in refusal(PORTER, far="user/porter")
    assert "from 1KiB to 1MiB" in refusal(max_header=5)
    certificate, key = make_certificate(site)[0], make_certificate(site, "other")[1]
    assert "needs both" in refusal(key_file=key)
    assert "absent.key: No such file" in refusal(certificate_file=certificate,
                                                 key_file="absent.key")
    assert "do not match" in refusal(certificate_file=certificate, key_file=key)


def test_a_stop_finishes_the_requests_that_were_taken(site):
    server = Server(site).start()

    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    resting = server.send("/show/")
    busy = server.send("/show/", "POST", "Content-Length: 4\r\nExpect: 100-continue\r\n")
    assert busy.recv(100).startswith(b"HTTP/1.1 100")
    server.node.process.terminate()
    wait_for(is_refused)
    assert last_response(resting)[0] == 200
    busy.sendall(b"last")
    _, headers, body = last_response(busy)
    assert body.endswith(b"last") and headers["Connection"] == "close"
    assert server.node.process.wait() == 0 and "shutdown.timeout" not in server.node.log()


def test_stopping_its_actor_closes_everything(site):
    server = Server(site).start()
    with server.send("/hold") as client:
        wait_for(lambda: server.counts()["holds"])
        server.node.tell("/user/server", "brant_poison_pill")
        assert client.recv(1) == b""
    wait_for(lambda: server.curl("/show/").returncode == 7)


def test_handlers_on_other_nodes_and_a_server_that_was_downed(site):
    cluster = Cluster(site, "abc")
    front, far, _ = cluster.nodes
    server = Server(site, node=front, far="brant://b/user/porter")
    books = [Server(site, BUILD / "docs/examples/guestbook.so", node=node)
             for node in cluster.nodes]
    for book in books:
        cluster.arguments[book.node] += book.arguments
    cluster.arguments[front] += server.arguments
    cluster.arguments[far] += ["--module", PORTER]
    cluster.form()

    assert server.ask("/show/")[2].startswith(b"node b\n")
    assert server.curl("/mirror", "-d", "there and back").stdout == b"there and back"
    with server.send("/hold"):
        wait_for(lambda: server.counts()["holds"])
    wait_for(lambda: server.counts()["gone"])
    for target in ("/socket", "/pipe"):
        with Raw(server, target, early=frame(TEXT, b"far")) as far_socket:
            assert far_socket.receive() == (TEXT, b"far")
    for count, book in enumerate(books, 1):
        assert book.curl("/books/a%2F*", "-d", "Ada").stdout == b"%d signed, last Ada\n" % count
    assert books[0].ask("/books/other")[2] == b"0 signed, last \n"
    assert books[0].ask("/books/" + "x" * 513)[0] == 400

    before = incarnation(front)
    with server.send("/hold") as client:
        wait_for(lambda: server.counts()["holds"] == 2)
        assert far.ctl("down", "a").returncode == 0
        wait_for(lambda: incarnation(front) != before)
        assert client.recv(12) in (b"", b"HTTP/1.1 503")
    await_members(cluster.nodes)
    wait_for(lambda: server.curl("/show/").stdout.startswith(b"node b\n"))
