"""MQTT as a source and a sink, and the example, against a real broker."""

import signal
import socket
import time

import pytest

from support.clusters import Cluster
from support.hoses import HOST, Broker, Hose, end, lines_of, needs_mosquitto
from support.nodes import BUILD, wait_for

pytestmark = needs_mosquitto


def numbered(first, last):
    return [f"t {number}" for number in range(first, last)]


def certify(site, name):
    assert site.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                    f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST},DNS:both",
                    "-keyout", f"{name}.key", "-out", f"{name}.pem").returncode == 0


def start_broker(site, uses_tls, *settings):
    """A broker, and what its clients need."""
    if uses_tls:
        certify(site, "broker")
        settings += (f"certfile {site.folder}/broker.pem", f"keyfile {site.folder}/broker.key")
    return (Broker(site, "allow_anonymous true", *settings),
            {"ca_file": "broker.pem"} if uses_tls else {})


def test_what_was_read_but_not_handled_comes_again_after_a_kill(site):
    broker = Broker(site)
    reader = broker.subscribe("t", end("print", stall=10), window=10)
    broker.publish("t", range(10))
    reader.await_lines(10)
    broker.publish("t", range(10, 50))
    # It can read ten more only if the broker has had the PUBACKs of the first ten.
    reader.await_log("stalled with 10").kill()
    again = broker.end(topic="t", client_id="reader", window=10)
    assert Hose(site, again + ["take=40"]).finish() == numbered(10, 50)
    broker.publish("t", [50])
    assert Hose(site, again + ["take=1"]).finish() == numbered(50, 51)


def test_a_sink_holds_its_elements_until_their_pubacks(site):
    broker = Broker(site)
    reader = broker.subscribe("t")
    (site.folder / "in").write_text("0\n")
    offset = site.folder / "offset"
    writer = Hose(site, end("file", path="in", lines=True, follows=True, offset_path=offset,
                            take=3000), broker.end(topic="t"))
    wait_for(lambda: offset.exists() and offset.read_text())
    broker.stop()
    with (site.folder / "in").open("a") as lines:
        lines.writelines(f"{number}\n" for number in range(1, 3000))
    writer.await_log("trying again", 5)
    assert offset.read_text().split()[0] == "2"
    broker.start()
    writer.finish()
    reader.until(lambda: "t 2999" in reader.lines())
    assert list(dict.fromkeys(reader.lines())) == numbered(0, 3000)


def test_a_message_over_the_limit_fails_the_stream_and_is_not_lost(site):
    broker = Broker(site)
    reader = broker.subscribe("t", element_max_bytes=100)
    broker.publish("t", ["x" * 99])
    assert reader.failure().endswith("a message of 101 bytes on t is over the limit of 100")
    assert Hose(site, broker.end(topic="t", client_id="reader", take=1)).finish() == [
        "t " + "x" * 99]


@pytest.mark.parametrize("uses_tls", [False, True])
def test_a_stalled_stream_keeps_its_connection_and_acknowledges_nothing(site, uses_tls):
    broker, options = start_broker(site, uses_tls, "log_type all")
    reader = broker.subscribe("t", end("print", stall=0), **options)
    broker.publish("t", "a", **options)
    reader.until(lambda: "Received PINGREQ from reader" in broker.log_path.read_text())
    assert "Received PUBACK from reader" not in broker.log_path.read_text()


def test_groups_larger_than_a_round_and_asks_go_on_across_a_frozen_broker(site):
    broker = Broker(site)
    reader = broker.subscribe("t", groups=100, asks=True, take=3000)
    writer = Hose(site, lines_of(site, range(3000)), broker.end(topic="t"))
    reader.await_lines(1)
    broker.process.send_signal(signal.SIGSTOP)
    time.sleep(0.1)  # Several times as long as a group waits.
    broker.process.send_signal(signal.SIGCONT)
    writer.finish()
    assert reader.finish() == numbered(0, 3000)


@pytest.mark.parametrize("uses_tls", [False, True])
def test_each_address_of_a_name_is_tried(site, uses_tls):
    broker, options = start_broker(site, uses_tls)
    (site.folder / "hosts").write_text(f"::1 both\n{HOST} both\n")
    own_hosts = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                 'mount --bind hosts /etc/hosts && exec "$@"', "sh"]
    if site.run(*own_hosts, "true").returncode != 0:
        pytest.skip("there are no mount namespaces")
    sink = broker.end(host="both", topic="t", attempts=2, **options)
    Hose(site, lines_of(site, "a"), sink, own_hosts).finish()


def test_tls_and_passwords_are_checked_and_refusals_are_final(site):
    for name in ("broker", "stranger"):
        certify(site, name)
    assert site.run("mosquitto_passwd", "-b", "-c", "users", "ann", "sesame").returncode == 0
    (site.folder / "rights").write_text("user ann\ntopic t\n")
    broker = Broker(site, *(f"{key} {site.folder / name}" for key, name in [
        ("certfile", "broker.pem"), ("keyfile", "broker.key"), ("password_file", "users"),
        ("acl_file", "rights")]))
    good = {"ca_file": "broker.pem", "user": "ann", "password": "sesame"}
    reader = broker.subscribe("t", take=500, **good)
    broker.publish("t", range(500), **good)
    assert reader.finish() == numbered(0, 500)
    for change, failure in [
        ({"password": "barley"}, "EACCES: it refused the connection: Not authorized"),
        ({"topic": "other"}, "EACCES: it refused a message: Not authorized"),
        ({"topic": "t/#"}, "EINVAL: an element has no topic, or a wildcard in it"),
        ({"ca_file": "stranger.pem"}, "EACCES: "),
        ({"host": "localhost"}, "EACCES: "),
    ]:
        options = {"topic": "t", "host": HOST, **good, **change}
        hose = Hose(site, lines_of(site, "a"), broker.end(**options))
        label = f"MQTT at {options['host']}:{broker.port}: "
        assert hose.failure().replace(label, "").startswith(failure)
        assert options["password"] not in hose.log()
    broker.stop()
    hose = Hose(site, lines_of(site, "a"), broker.end(topic="t", attempts=2, **good))
    assert hose.failure().endswith("Connection refused; gave up after 2 attempts")


def test_a_broker_that_never_answers_times_out(site):
    with socket.create_server((HOST, 0)) as silent:
        sink = end("mqtt", host=HOST, port=silent.getsockname()[1], topic="t", attempts=2,
                   connect_timeout_ns=50_000_000)
        assert Hose(site, lines_of(site, "a"), sink).failure().endswith(
            "it does not answer; gave up after 2 attempts")


def test_the_example_carries_readings_to_entities_across_a_restart_of_the_broker(site):
    broker = Broker(site)
    reader = broker.subscribe("peaks/+")
    nodes = Cluster(site, "ab", "--module", BUILD / "docs/examples/peaks.so",
                    "--set", f"peaks.host={HOST}", "--set", f"peaks.port={broker.port}").form()
    sensors = ["Zoë's no. 1", "a*?", *(f"boiler-{number}" for number in range(600))]

    def send(group, celsius):
        lines = ["readings/bad|warm", *(f"readings/{sensor}|{celsius}" for sensor in group)]
        return Hose(site, lines_of(site, lines, topics=True), broker.end())

    wait_for(lambda: any("subscribed to" in node.log() for node in nodes))
    senders = [send(sensors[:500], 61.5)]
    reader.await_lines(1)
    broker.stop()
    senders.append(send(sensors[500:], 61.5).await_log("trying again"))
    broker.start()
    for sender in senders:
        sender.finish()
    peaks = {f"peaks/{sensor} 61.5" for sensor in sensors}
    reader.until(lambda: set(reader.lines()) == peaks)
    # The other node takes the stream and the session over.
    gateway, other = sorted(nodes, key=lambda node: "subscribed to" not in node.log())
    assert gateway.stop() == 0
    send(["new"], 20).finish()
    send(["new"], 10).finish()
    reader.until(lambda: reader.lines().count("peaks/new 20") >= 2)
    assert set(reader.lines()) == peaks | {"peaks/new 20"}
    assert "subscribed to" in other.log()
