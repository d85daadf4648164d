"""Engine.IO 4 and Socket.IO 5, packet by packet, and the gateway's limits."""

import contextlib
import json
import select
import tempfile
import time
from pathlib import Path

import pytest
import websockets

from support.engines import POLLING, SEPARATOR, WEBSOCKET, Closed, Poller, Socket, answer_on
from support.nodes import BUILD, Site, wait_for
from support.serving import TEXT, UPGRADE, Raw, Server, frame

DOORMAN = BUILD / "tests/remoting/push/doorman.so"
PAYLOAD_MAX = 100_000
FRIEND = "https://friend.example"
ALLOW = "Access-Control-Allow-"
CHUNKED = "Transfer-Encoding: chunked\r\n"
CHUNK = b"64\r\n" + b"6" * 100 + b"\r\n"

# So that parallel workers do not each make the module's fixture.
pytestmark = pytest.mark.xdist_group("push_protocols")


def holders(count):
    return ",".join(f'{{"_placeholder":true,"num":{number}}}' for number in range(count))


def start(site, *arguments, **settings):
    server = Server(site, "push", example="echo", **settings)
    server.start("--module", DOORMAN, *arguments)
    # Handlers register in their own time.
    for prefix in ("/custom,", "/a,", "/b,"):
        def is_handled(prefix=prefix):
            with Socket(server) as client:
                client.send(f"40{prefix}")
                return client.receive()[:2] != "44"
        wait_for(is_handled)
    return server


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory(prefix="brant-") as folder, Site(Path(folder)) as site:
        yield start(site, "--set", "memory.high_mark=256KiB", ping_interval="10m",
                    ping_timeout="5m", max_payload=PAYLOAD_MAX, max_backlog=3 * PAYLOAD_MAX,
                    max_namespaces=3, origins=FRIEND)


@pytest.fixture(params=[Poller, Socket])
def client(request, server):
    with request.param(server) as made:
        yield made


@pytest.fixture
def poller(server):
    with Poller(server) as made:
        yield made


def test_the_handshake_states_the_terms(client):
    assert client.opening == {
        "sid": client.sid, "upgrades": ["websocket"] if isinstance(client, Poller) else [],
        "pingInterval": 600_000, "pingTimeout": 300_000, "maxPayload": PAYLOAD_MAX}


def test_a_wrong_request_gets_400(server, poller):
    for method, query, code in [
            ("GET", "transport=polling", 5), ("GET", "EIO=3&transport=polling", 5),
            ("GET", "EIO=four&transport=polling", 5), ("GET", "EIO=4", 0),
            ("GET", "EIO=4&transport=pigeon", 0), ("GET", "EIO=4&transport=websocket", 3),
            ("POST", "EIO=4&transport=polling", 2), ("PUT", "EIO=4&transport=polling", 2),
            ("GET", "EIO=4&transport=polling&sid=", 1),
            ("POST", "EIO=4&transport=polling&sid=a", 1),
            ("PUT", f"EIO=4&transport=polling&sid={poller.sid}", 3)]:
        status, _, body = server.ask(f"/socket.io/?{query}", method)
        assert (status, json.loads(body)["code"]) == (400, code), query
    for query in ("transport=websocket", "EIO=5&transport=websocket", "EIO=4",
                  "EIO=4&transport=polling", "EIO=4&transport=websocket&sid=a"):
        with pytest.raises(websockets.InvalidStatusCode, match="400"):
            Socket(server, target=f"/socket.io/?{query}")
    assert poller.post("6") == (200, "ok")


def test_every_character_of_a_session_id_counts(server, poller):
    with Poller(server) as other:
        assert sum(a != b for a, b in zip(poller.sid, other.sid)) > 14
    for at, letter in enumerate(poller.sid):
        guess = poller.sid[:at] + "AB"[letter == "A"] + poller.sid[at + 1:]
        assert server.ask(f"{POLLING}&sid={guess}", "POST", body=b"1")[0] == 400
    assert poller.post("6") == (200, "ok")


def test_only_listed_origins_and_its_own_pass(server):
    status, headers, _ = server.ask(
        POLLING, "OPTIONS", headers=f"Origin: {FRIEND}\r\nAccess-Control-Request-Headers: x-a\r\n")
    allowed = [headers[ALLOW + name] for name in ("Origin", "Credentials", "Methods", "Headers")]
    assert (status, allowed) == (204, [FRIEND, "true", "GET, POST", "x-a"])
    for target, status in ((POLLING, 200), (POLLING + "&sid=a", 400)):
        answer = server.ask(target, headers=f"Origin: {FRIEND}\r\n")
        assert (answer[0], answer[1][ALLOW + "Origin"]) == (status, FRIEND)
    assert server.ask(POLLING, headers="Origin: http://here\r\n")[0] == 200
    for method in ("GET", "OPTIONS"):
        status, headers, _ = server.ask(POLLING, method, headers=f"Origin: {FRIEND}.net\r\n")
        assert (status, headers[ALLOW + "Origin"]) == (403, None)
    with Socket(server, origin=FRIEND), pytest.raises(websockets.InvalidStatusCode, match="403"):
        Socket(server, origin="null")


def test_a_body_holds_several_packets_and_base64(poller):
    poller.connect()
    sent = ['42["message","\u00e9\U0001f426"]', f'451-["message",{holders(1)}]', "bAP8e"]
    assert poller.post(SEPARATOR.join(sent)) == (200, "ok")
    assert [poller.receive() for _ in sent] == [
        *(packet.replace("message", "message-back") for packet in sent[:2]), b"\0\xff\x1e"]


def test_a_second_get_ends_the_session(poller):
    first = poller.begin_get()
    assert poller.get()[0] == 400
    assert answer_on(first) == (200, "1")
    assert poller.get()[0] == 400


def test_a_second_post_ends_the_session(server, poller):
    first = server.send(poller.target, "POST", "Content-Length: 2\r\n")
    first.sendall(b"4")
    waiting = poller.begin_get()
    assert poller.post("6")[0] == 400
    assert answer_on(waiting) == (200, "1")
    first.sendall(b"0")
    assert answer_on(first)[0] == 400


def test_a_client_closes_its_session(server, poller):
    waiting = poller.begin_get()
    assert poller.post("1") == (200, "ok")
    assert answer_on(waiting) == (200, "6")
    assert poller.get()[0] == 400
    with Socket(server) as client:
        client.send("1")
        assert client.close_code() == 1000


def test_a_poll_that_is_cut_off_ends_the_session(poller):
    poller.begin_get().close()
    wait_for(lambda: poller.post("6")[0] == 400)


@pytest.mark.parametrize("body", [b"", b"x", b"40\x1e", b"40/\xff,", b"40\x1e451-[1]\x1eb!!!!"])
def test_a_wrong_body_ends_the_session(poller, body):
    assert (poller.post(body)[0], poller.get()[0]) == (400, 400)


def test_an_upgrade_loses_nothing(server, poller):
    poller.connect()
    waiting = poller.begin_get()
    with Socket(server, poller.sid) as client:
        assert client.ask("2probe") == "3probe"
        assert answer_on(waiting) == (200, "6")
        poller.send('42["message",1]', f'451-["message",{holders(1)}]', b"\x1e\xff")
        assert poller.get() == (200, "6")
        client.send("5", '42["message",2]')
        assert [client.receive() for _ in range(4)] == [
            '42["message-back",1]', f'451-["message-back",{holders(1)}]', b"\x1e\xff",
            '42["message-back",2]']
        assert (poller.get()[0], poller.post("1")[0]) == (400, 400)
        with Socket(server, poller.sid) as second:
            assert second.close_code() == 1008
        assert client.ask('42["message",3]') == '42["message-back",3]'


def test_a_failed_upgrade_leaves_the_client_polling(server, poller):
    with Socket(server, poller.sid) as client:
        with Socket(server, poller.sid) as second:
            assert second.close_code() == 1008
        assert client.ask("2probe") == "3probe"
        client.send("40")
        assert client.close_code() == 1002
    assert "sid" in poller.connect()


def test_each_namespace_has_its_own_id_and_auth(client):
    main = client.connect()
    assert (list(main), client.greeting) == (["sid"], '42["auth",{}]')
    custom = client.connect("/custom,", '{"pid":7,"offset":"\\u0000"}')
    assert client.greeting == '42/custom,["auth",{"pid":7,"offset":"\\u0000"}]'
    assert len({client.sid, main["sid"], custom["sid"]}) == 3
    assert client.ask('42/custom,["message"]') == '42/custom,["message-back"]'
    assert client.ask("41/custom", '42["message",1]') == '42["message-back",1]'
    client.send("41")
    assert client.connect("/custom,") != custom


def test_a_refusal_leaves_the_connection_open(client):
    assert client.ask("40/nowhere") == '44/nowhere,{"message":"Invalid namespace"}'
    assert client.ask('40/door,{"wish":"refuse"}') == '44/door,{"message":"no \\"entry\\""}'
    for prefix in ("", "/door,", "/a,"):
        client.connect(prefix)
    assert client.ask("40/custom,") == '44/custom,{"message":"Too many namespaces"}'
    client.send("41/a,")
    client.connect("/custom,")


def test_events_and_acknowledgements_come_back(client):
    client.connect()
    arguments = '1e400,"\\ud800",{"a":[null,12345678901234567890]}'
    assert client.ask(f'42["message",{arguments}]') == f'42["message-back",{arguments}]'
    assert client.ask(f'420["message-with-ack",{arguments}]') == f"430[{arguments}]"
    assert client.ask('42["message-with-ack"]', "42[7]", "439[]",
                      '429007199254740991["message-with-ack"]') == "439007199254740991[]"
    parts = [bytes([number]) * number for number in range(64)]
    for sent, answer in (('4564-["message",', '4564-["message-back",'),
                         ('4564-8["message-with-ack",', "4664-8[")):
        assert client.ask(f"{sent}{holders(64)}]", *parts) == f"{answer}{holders(64)}]"
        assert [client.receive() for _ in parts] == parts


def test_the_server_asks_and_the_client_acknowledges(client):
    client.connect("/door,")
    number, _, rest = client.ask('42/door,5["ask",1]').removeprefix("42/door,").partition("[")
    assert rest == '"question",1]'
    assert client.ask(f"461-/door,{number}[{holders(1)}]", b"yes") == f"461-/door,5[{holders(1)}]"
    assert client.receive() == b"yes"


def test_the_server_disconnects_one_namespace(client):
    client.connect()
    client.connect("/door,")
    assert client.ask('42/door,["dismiss"]') == "41/door,"
    assert client.ask('42/door,["count"]', '42["message"]') == '42["message-back"]'


def test_packets_behind_a_connect_wait_for_its_answer(client):
    client.send("40/door,", '42/door,1["ask"]')
    assert client.receive().startswith("40/door,")
    assert client.receive().endswith('["question"]')
    client.send('40/a,{"wish":"ignore"}')
    client.connect("/a,")
    client.send('40/b,{"wish":"ignore"}')
    for _ in range(2):
        client.send(f'42/b,["{"x" * (PAYLOAD_MAX // 2)}"]')
    assert client.await_end() == []


def test_unanswered_connects_cannot_pile_up_at_a_handler(client):
    client.connect()
    ignored = ['40/a,{"wish":"ignore"}'] * 16
    assert client.ask(*ignored, '42["message"]') == '42["message-back"]'
    client.send(ignored[0], '42["message"]')
    with pytest.raises(Closed):
        client.receive()


def test_busy_websockets_do_not_shut_out_a_client_that_polls(server, poller):
    with contextlib.ExitStack() as stack:
        flooders = [stack.enter_context(Raw(server, WEBSOCKET)) for _ in range(4)]
        for flooder in flooders:
            flooder.send(frame(TEXT, b"6") * 20_000 + frame(TEXT, b"1"))
        for _ in range(10):
            assert poller.post("6") == (200, "ok")
        assert {flooder.close_code() for flooder in flooders} == {1000}


@pytest.mark.parametrize("transport", [Poller, Socket])
def test_a_malformed_packet_closes_that_connection_alone(server, transport):
    with Socket(server) as bystander:
        bystander.connect()
        for packets in (["x"], ["0"], ["2"], ["4"], ["4x"], ["40"], ["40/custom,[]"], ["42"],
                        ["42[]"], ["42{}"], ['42x["message"]'], ["43[]"], ["44{}"],
                        ['42/custom,["message"]'],
                        ["41/custom,"], [b"stray"], ['451-["message"]', "42[1]"], ["4565-[1]"],
                        [f'451-["message",{holders(2)}]'], ["40/" + "n" * 100],
                        ["42[1," + "[" * 1024 + "]" * 1025]):
            with transport(server) as client:
                client.connect()
                client.send(*packets)
                assert client.await_end() == [], packets
        with transport(server) as client:
            client.send('42["message"]')
            assert client.await_end() == []
        assert bystander.ask('42["message"]') == '42["message-back"]'


def test_the_logic_learns_why_a_device_left(server):
    with Socket(server) as witness:
        witness.connect("/door,")
        for packet, reason in (("41/a,", "client namespace disconnect"), ("1", "transport close"),
                               ("4x", "parse error"), ("x" * 2 * PAYLOAD_MAX, "transport error"),
                               ('42/a,["dismiss"]', "server namespace disconnect")):
            with Socket(server) as client:
                client.connect("/a,")
                client.send(packet)
                wait_for(lambda: witness.ask('42/door,1["reason"]') == f'43/door,1["{reason}"]')


def test_a_payload_may_reach_its_limit_and_no_more(client):
    client.connect()
    text = "x" * (PAYLOAD_MAX - len('42["message",""]'))
    assert client.ask(f'42["message","{text}"]') == f'42["message-back","{text}"]'
    if isinstance(client, Poller):
        assert answer_on(client.server.send(
            client.target, "POST", f"Content-Length: {PAYLOAD_MAX + 1}\r\n"))[0] == 413
        assert client.post("6")[0] == 400
    else:
        client.send(f'42["message","{text}x"]')
        assert client.close_code() == 1009


@pytest.mark.parametrize("headers, body", [
    ("", b"6" * 2 * PAYLOAD_MAX),
    (f"Expect: 100-continue\r\nContent-Length: {PAYLOAD_MAX + 1}\r\n", b""),
    (CHUNKED, CHUNK * (PAYLOAD_MAX // 50)),
    (CHUNKED, CHUNK * (PAYLOAD_MAX // 100 + 1) + b"0\r\n\r\n")], ids=range(4))
def test_a_post_that_is_too_large_ends_the_session_and_a_browser_may_see_why(poller, headers, body):
    waiting = poller.begin_get()
    status, fields, _ = poller.server.ask(
        poller.target, "POST", headers=f"Origin: {FRIEND}\r\n{headers}", body=body)
    assert (status, fields[ALLOW + "Origin"]) == (413, FRIEND)
    assert answer_on(waiting) == (200, "1")


def test_attachments_have_a_limit_together(client):
    client.connect()
    client.send("4564-[1]")
    for _ in range(6):
        client.send(bytes(PAYLOAD_MAX * 7 // 10))
    assert client.await_end() == []


def test_what_waits_for_a_poll_comes_in_payloads_and_is_bounded(poller):
    poller.connect()
    packets = [f'42["message","{letter * (PAYLOAD_MAX // 3)}"]' for letter in "abcdefg"]
    for packet in packets:
        assert poller.post(packet) == (200, "ok")
    for packet in packets:
        assert poller.receive() == packet.replace("message", "message-back")
        assert len(poller.packets) <= 1
    assert 400 in (poller.post(packets[0])[0] for _ in range(200))


def test_a_congested_handler_holds_up_only_its_own_clients(server, poller):
    event = f'42/door,["count","{"x" * 60000}"]'.encode()
    poller.connect("/door,")
    with Raw(server, WEBSOCKET) as flooder, Socket(server) as bystander:
        flooder.receive()
        flooder.send(frame(TEXT, b"40/door,"))
        flooder.receive()
        flooder.send(frame(TEXT, b'42/door,["stall"]'))
        flooder.socket.settimeout(0.3)
        sent, size = 0, len(whole := frame(TEXT, event))
        try:
            with pytest.raises(TimeoutError):
                while sent < 100 << 20:
                    sent += flooder.socket.send(whole[sent % size:])
            bystander.connect()
            post = server.send(poller.target, "POST", body=b"42/door,[0]")
            assert not select.select([post], [], [], 0.1)[0]
        finally:
            server.node.tell("/user/gate", "go_on")
        assert answer_on(post) == (200, "ok")
        flooder.socket.settimeout(60)
        flooder.send(whole[sent % size:] + frame(TEXT, b'42/door,1["count"]'))
        assert flooder.receive()[1] == b"43/door,1[%d]" % (sent // size + 2)


def test_heartbeats_and_deadlines(site):
    server = start(site, ping_interval="100ms", ping_timeout="700ms", connect_timeout="1s")
    status, headers, _ = server.ask(POLLING, headers=f"Origin: {FRIEND}\r\n")
    assert (status, headers[ALLOW + "Origin"], headers[ALLOW + "Credentials"]) == (200, "*", None)
    began = time.monotonic()
    with (Poller(server) as poller, Socket(server) as socket, Socket(server) as shy,
          Poller(server) as mute_poller, Socket(server) as mute, Socket(server) as ignored):
        for client in (poller, socket, mute_poller, mute):
            client.send("40/a,")
        ignored.send("40/a,", '40/door,{"wish":"ignore"}')
        pings = 0
        while time.monotonic() - began < 1.3:
            shy.send("3")
            ignored.send("3")
            for client in (poller, socket):
                while client.receive() != "2":
                    pass
                client.send("3")
            pings += 1
        assert 1 < pings <= 14
        assert [client.close_code() for client in (mute, shy, ignored)] == [1001, 1008, 1008]
        assert mute_poller.get()[0] == 400


def test_clients_that_vanish_at_any_step_leave_nothing_behind(site):
    server = start(site, ping_interval="1s", ping_timeout="1500ms")

    def holdings():
        # A session that ends as it is asked is silent, and counts until the next look.
        listing = json.loads(server.node.ctl("--json", "push", "list").stdout)
        return server.descriptors(), len(listing["sessions"]) + listing["silent_count"]

    before = wait_for(lambda: (now := holdings())[1] == 0 and now)
    for step in range(4):
        with Raw(server, WEBSOCKET) as raw:
            for packet in (b"40", b'40/a,{"wish":"ignore"}', b"451-[1]")[:step]:
                raw.send(frame(TEXT, packet))
        poller = Poller(server)
        poller.send("40")
        with Raw(server, f"{WEBSOCKET}&sid={poller.sid}") as raw:
            for packet in (b"2probe", b"5", b"40/custom,")[:step]:
                raw.send(frame(TEXT, packet))
    server.send(WEBSOCKET, headers=UPGRADE).close()
    server.send(Poller(server).target, "POST", "Content-Length: 9\r\n").close()
    wait_for(lambda: (now := holdings())[0] <= before[0] and now[1] == 0)


def test_clients_are_sent_elsewhere_when_their_handler_or_their_node_stops(site):
    server = start(site, max_connections=8)
    with Socket(server) as client, Socket(server) as other, Poller(server) as poller:
        other.connect()
        poller.connect()
        client.connect("/b,")
        client.send('42/b,["quit"]')
        assert client.close_code() == 1012
        wait_for(lambda: other.ask("40/b,") == '44/b,{"message":"Invalid namespace"}')
        assert [server.ask(POLLING)[0] for _ in range(7)] == [200] * 6 + [503]
        waiting = poller.begin_get()
        server.node.process.terminate()
        assert answer_on(waiting) == (200, "1")
        assert (other.await_end(), other.close_code()) == ([], 1001)
    assert server.node.process.wait(60) == 0


def test_a_client_resumes_from_its_offset_and_only_with_its_private_id(site):
    server = start(site, "--set", "data_dir=data", recovery="on")
    with Socket(server) as first:
        ids = first.connect()
        offset = json.loads(first.greeting[2:])[-1]
        missed = [first.ask(f'42["message",{number}]') for number in range(2)]
        assert first.ask('421["message-with-ack",1]') == "431[1]"
    auth = json.dumps({"pid": ids["pid"], "a": 1, "offset": offset})
    with Poller(server) as second, Socket(server) as stranger:
        for prefix, claim in (("", {"pid": ids["sid"] + "AAAA"}), ("/custom,", json.loads(auth))):
            fresh = stranger.connect(prefix, json.dumps(claim))
            assert not set(fresh.values()) & {claim["pid"], *ids.values()}
            assert '["auth",' in stranger.greeting
        assert second.connect("", auth) == ids
        assert [second.greeting, second.receive()] == missed
        assert json.loads(second.receive()[2:])[:2] == ["auth", {"a": 1}]
        stranger.send("41")
        assert stranger.connect("", auth) == ids
        assert "41" not in second.await_end()  # That would keep a stock client from coming back.
