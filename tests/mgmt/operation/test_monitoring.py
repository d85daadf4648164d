"""Metrics, DPDK telemetry, probes, log levels, ports and captures, read by their real tools."""

import json
import os
import re
import shutil
import signal
import socket
import stat
import tempfile
import threading
from pathlib import Path

import pytest

from support.nodes import BUILD, PATIENCE_S, Site, wait_for

WARD = ["--module", BUILD / "tests/mgmt/ward.so"]
EXPORTER = ["--module", BUILD / "tests/mgmt/exporter.so"]
LIGHT = ["--set", "cpus=none", "--journal", "memory:", "--set", "memory.dpdk=48MiB"]
needs_tshark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")


@pytest.fixture
def site():
    """In a folder whose name leaves room for the whole path of the telemetry socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Site(Path(folder)) as made:
        made.environment["RUNTIME_DIRECTORY"] = folder
        yield made


def port(site, number):
    return ["--port", f"net_memif0,role={('server', 'client')[number]},socket={site.folder}/memif",
            "--port-address", f"10.0.0.{number + 1}/24"]


def start_pair(site, link, *arguments):
    """Two nodes that have met. The first serves /user/echo."""
    nodes = site.node("app"), site.node("front")
    shared = [*LIGHT, "--key-file", site.key(), "--module", "echo", *arguments]
    for number, node in enumerate(nodes):
        chosen = port(site, number) if link == "memif" else ["--set", f"link={link}"]
        node.start(*shared, *chosen, *["--peer", nodes[0].address][:2 * number])
    wait_for(lambda: echo(nodes[1]) == 0)
    return nodes


def echo(node, lines=1, text=b"a secret"):
    return node.ctl("ask", "brant://app/user/echo", "json", "-",
                    input=b'"%s"\n' % text * lines).returncode


def parse(text):
    """Samples by their name and label values, as Prometheus's own parser reads them."""
    parser = pytest.importorskip("prometheus_client.parser")
    families = list(parser.text_string_to_metric_families(text.decode()))
    assert all(family.type in ("counter", "gauge") and family.documentation for family in families)
    assert len({family.name for family in families}) == len(families)
    samples = [((sample.name, *sample.labels.values()), sample.value)
               for family in families for sample in family.samples]
    assert len(dict(samples)) == len(samples)
    return dict(samples)


def metrics(node):
    return parse(node.ctl("metrics").stdout)


class Telemetry:
    def __init__(self, node):
        self.folder = Path(node.query("ports")[0]["telemetry"])
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(self.folder / "dpdk_telemetry.v2"))
        self.size = json.loads(self.socket.recv(1024))["max_output_len"]

    def __call__(self, command):
        self.socket.send(command.encode())
        return next(iter(json.loads(self.socket.recv(self.size)).values()))

    def pages(self, command):
        pages = [self(command)]
        while "next" in pages[-1]:
            pages.append(self(f"{command},from={pages[-1].pop('next')}"))
        return pages


def test_the_metrics_agree_with_the_ledger_and_the_cluster(site):
    app, front = start_pair(site, "udp", "--module", "counter", "--lcores", "2")
    assert app.ask("/sharded/counter/a", "add", amount=1) == {"value": 1}
    assert app.failure("ask", "/user/nobody", "json", "1") == "no_such_path"
    ledger, found = app.settled_ledger(), metrics(app)
    lost = (found["brant_dead_letters_total", "no_such_path"],
            found["brant_messages_refused_total", "no_such_path"])
    assert sum(lost) == 1 and lost[0] == ledger["dead_letters"].get("no_such_path", 0)
    assert ledger["handled"] <= found["brant_messages_handled_total",] <= (
        app.query("ledger")["handled"])
    assert found.items() >= {
        ("brant_dead_letters_total", "stale_ref"): 0, ("brant_live",): 1, ("brant_ready",): 1,
        ("brant_messages_received_total",): ledger["received"], ("brant_leader",): 1,
        ("brant_members", "up"): 1, ("brant_peers", "active"): 1, ("brant_link_up",): 1,
        ("brant_remoting_peers_met_total",): 1, ("brant_remoting_dropped_total", "wrong_key"): 0,
        ("brant_journal_records_total",): 1, ("brant_shards", "counter"): 1000,
        ("brant_shards_here", "counter"): 1000, ("brant_shards_unowned", "counter"): 0,
        ("brant_memory_budget_bytes",): 1 << 30, ("brant_socket_missed_total",): 0}.items()
    assert 0 < found["brant_lcore_busy_seconds_total", "1"] < found["brant_uptime_seconds",]
    assert not any(name.startswith("brant_nic") for name, *_ in found)
    assert {(name, *sample["labels"].values()) for name, family in app.query("metrics").items()
            for sample in family["samples"]} == found.keys()


def test_a_module_and_telemetry_give_every_sample_and_names_stay_text(site):
    node = site.node("app").start(*LIGHT, *EXPORTER, *port(site, 0))
    found = metrics(node)
    assert {key[1] for key in found if key[0] == "brant_shards"} >= {
        'say"hi"\\n', "café", "bad%FF", "bad%FE", "csi%C2%9B31m"}
    size = node.ask("/user/exporter", "export_metrics")["size"]
    exported = (site.folder / "exported.txt").read_bytes()
    assert len(exported) == size and parse(exported).keys() == found.keys()

    ask = Telemetry(node)
    with ask.socket:
        assert ask.folder == site.folder / "dpdk/brant-app"
        assert stat.S_IMODE(ask.folder.stat().st_mode) == 0o700
        assert ask("/brant/list") == ["app"]
        groups = {name: ask.pages(name) for name in ask("/")
                  if name.startswith("/brant/") and name != "/brant/list"}
        every = {key: value for pages in groups.values() for page in pages
                 for key, value in page.items()}
        assert len(groups["/brant/shards"]) > 1
        assert len(every) == sum(len(key) - 1 if key[0].endswith("_info") else 1 for key in found)
        assert every.items() >= {"node_info/name": "app", "nic_info/driver": "net_memif",
                                 "shards/caf_C3_A9": 3, "dead_letters/stale_ref": 0,
                                 "link_up": 0, "memory_budget_bytes": 1 << 30}.items()
        assert ask("/brant/node,node=app")["uptime_ns"] > every["uptime_ns"]
        for wrong in "node=other", "from=-1", "from=", "from", "colour=red", "x" * 900:
            assert ask(f"/brant/node,{wrong}") is None


def test_a_node_stops_cleanly_while_telemetry_is_read_and_leaves_no_folder(site):
    node = site.node("app").start(*LIGHT, "--module", "counter", *port(site, 0))
    ask, answers = Telemetry(node), []

    def poll():
        with ask.socket, pytest.raises((OSError, json.JSONDecodeError)):
            while True:
                answers.append(ask("/brant/shards"))

    reader = threading.Thread(target=poll)
    reader.start()
    wait_for(lambda: answers)
    assert node.stop() == 0
    reader.join()
    assert answers[0]["shards/counter"] == 1000
    assert not (site.folder / "dpdk").exists()


@pytest.mark.parametrize("fault", ["open to others", "too long", "turned off"])
def test_a_node_runs_without_telemetry_where_that_cannot_be_private(site, fault):
    (site.folder / "dpdk").mkdir()
    if fault == "open to others":
        (site.folder / "dpdk").chmod(0o777)
    node = site.node("a" * 63 if fault == "too long" else "app")
    node.start(*LIGHT, *port(site, 0), "--set", f"telemetry={fault != 'turned off'}".lower())
    assert node.query("ports")[0]["telemetry"] is None
    assert not list(site.folder.glob("dpdk/*"))
    assert node.stop() == 0
    assert ("there is no DPDK telemetry" in node.log()) == (fault != "turned off")


def test_a_stuck_lcore_fails_both_probes_until_it_moves_again(site):
    node = site.node().start(*LIGHT, *EXPORTER, "--set", "watchdog.threshold=200ms",
                             "--set", "watchdog.live_timeout=600ms")
    wait_for(lambda: node.ctl("--json", "live").stdout == b'{"live":true,"node":"solo"}\n')
    os.mkfifo(site.folder / "exported.txt")  # The handler waits in open() for a reader.
    node.tell("/user/exporter", "export_metrics")
    wait_for(lambda: re.search(r"not_live: lcore 0 has been stuck for \d+ ms, in the handler of "
                               r"/user/exporter", node.ctl("live").stderr))
    assert node.failure("ready", "--once") == "not_ready"
    found = metrics(node)
    assert found["brant_live",] == 0 and found["brant_lcore_stuck_seconds", "0"] >= 0.6
    assert found["brant_stalls_total",] >= found["brant_stalls_ongoing",] == 1
    assert (site.folder / "exported.txt").read_bytes()
    wait_for(lambda: node.ctl("live").returncode == 0)
    wait_for(lambda: re.search("the node is not live(.|\n)*live again", node.log()))


def test_an_idle_node_with_no_cluster_is_live_but_not_ready(site):
    node, absent = site.node(), site.node("absent")
    assert node.ctl("ready", "--once").returncode == node.ctl("live").returncode == 3
    node.spawn(node.command(*LIGHT, "--seed", absent.address, "--set", "watchdog.live_timeout=1s"))
    wait_for(lambda: node.ctl("live").returncode == 0)
    wait_for(lambda: node.query("status")["node"]["uptime_s"] >= 2)
    wait_for(lambda: node.ctl("live").returncode == 0)
    result = node.ctl("ready", "--once", timeout=10 * PATIENCE_S)
    assert result.returncode == 1 and "the node is not up" in result.stderr


def test_the_log_level_changes_for_all_or_for_one_source(site):
    node = site.node().start(*LIGHT, *WARD, "--set", "log.level=warning")

    def chatter(*names):
        for name in names:
            node.ask(f"/user/{name}", "chatter", lines=1)

    assert node.query("log-level") == {"level": "warning", "sources": []}
    chatter("ann", "bob")
    node.query("log-level", "info", "--source", "/user/an")
    node.query("log-level", "INFO", "--source", "/user/bob/")
    chatter("ann", "bob")
    node.query("log-level", "error", "--source", "/user")
    node.query("log-level", "reset", "--source", "/user/an")
    assert node.query("log-level", "debug")["level"] == "debug"
    chatter("ann", "bob")
    node.query("log-level", "reset", "--source", "/user")
    chatter("ann")
    shown = node.ctl("log-level", "info", "--source", '\x1b[2J\n"\\').stdout
    assert b'?[2J?"\\' in shown
    for wrong in ["loud"], ["--source", "port"], ["info", "--source", os.fsdecode(b"\xff")]:
        assert node.ctl("log-level", *wrong).returncode == 2
    assert node.failure("log-level", "info", "--source", "a" * 256) == "refused"
    assert node.query("log-level", "reset") == {"level": "warning", "sources": []}
    chatter("ann", "bob")
    assert node.stop() == 0
    assert re.findall(r"/user/(\w+): +0$", node.log(), re.M) == ["bob", "bob", "ann"]
    assert "\x1b" not in node.log()


def test_the_kernel_s_drops_are_shown(site):
    node = site.node().start(*LIGHT)
    [queue] = node.query("ports")[0]["queues"]
    node.pause()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in range(queue["buffer_bytes"] // 60000 + 20):
            sender.sendto(bytes(60000), ("127.0.0.1", node.port + 1))
    node.process.send_signal(signal.SIGCONT)
    missed = node.query("ports")[0]["queues"][0]["missed"]
    assert missed > 0 and metrics(node)["brant_socket_missed_total",] == missed
    assert b"MISSED counts what the kernel dropped" in node.ctl("ports").stdout


def start_capture(node, *arguments):
    capture = node.pipe("capture", *arguments)
    assert b"capturing" in capture.stderr.readline()
    return capture


def dissect(site, path):
    """Each frame's source, destination, UDP length and header checksum's status."""
    fields = "ip.src", "udp.srcport", "ip.dst", "udp.dstport", "udp.length", "ip.checksum.status"
    result = site.run("tshark", "-n", "-r", path, "-o", "ip.check_checksum:TRUE", "-T", "fields",
                      *(f"-e{field}" for field in fields))
    assert result.returncode == 0, result.stderr
    return [line.split("\t") for line in result.stdout.decode().splitlines()]


def counts(rows):
    return {row["name"]: row["count"] for row in rows}


@needs_tshark
@pytest.mark.parametrize("link", ["udp", "tcp", "memif"])
def test_ports_and_a_capture_show_the_link_s_traffic(site, link):
    app, front = start_pair(site, link, "--lcores", "2")
    path = site.folder / "link.pcap"
    path.write_bytes(b"older" * 100000)
    path.chmod(0o644)
    before = counts(app.query("ports")[0]["counters"])
    capture = start_capture(app, path, "--json")
    assert app.failure("capture", site.folder / "second.pcap") == "busy"
    assert echo(front, lines=200, text=b"a secret " * 50) == 0
    capture.send_signal(signal.SIGINT)
    totals = json.loads(capture.stdout.read())
    assert capture.wait() == 0 and not (site.folder / "second.pcap").exists()

    [port] = app.query("ports")
    after = counts(port["counters"])
    own = {queue["address"] for queue in port["queues"]}
    frames = dissect(site, path)
    assert totals == {"frames": len(frames), "dropped": 0}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and b"secret" not in path.read_bytes()
    datagrams = [frame for frame in frames if frame[0]]
    assert {frame[5] for frame in datagrams} == {"1"}
    for name, ends in ("sent", slice(0, 2)), ("received", slice(2, 4)):
        sizes = [int(frame[4]) for frame in datagrams if ":".join(frame[ends]) in own]
        assert sum(sizes) > 200 * 450 and len(sizes) <= after[name] - before[name]
    assert (port["state"], len(own), port["nic"] is None) == ("up", 2, link != "memif")
    if link == "memif":
        check_nic(app, front, port["nic"], after)


def check_nic(app, front, nic, link):
    assert nic["driver"] == "net_memif" and re.fullmatch(r"(\w\w:){5}\w\w", nic["mac"])
    received = counts(nic["counters"])["received_frames"]
    assert nic["extended"]["rx_good_packets"] >= received >= link["received"] - 2 > 50
    assert re.search(rb"no_mbuf +0 +times that the packet pool.*rx_good_bytes +\d+\n",
                     app.ctl("ports").stdout, re.S)
    assert front.stop() == 0
    wait_for(lambda: app.query("ports")[0]["state"] == "down")
    assert metrics(app)["brant_nic_received_frames_total",] >= received


def count_frames(pcap):
    at, count = 24, 0
    while at < len(pcap):
        at, count = at + 16 + int.from_bytes(pcap[at + 8:at + 12], "little"), count + 1
    assert at == len(pcap)
    return count


def send_junk(node, count):
    """Datagrams, and no others, for the data port. It returns once the lcore has had them."""
    def taken():
        [queue] = node.query("ports")[0]["queues"]
        return queue["received"] + queue["missed"]

    goal = taken() + count
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in range(count):
            sender.sendto(bytes(1400), ("127.0.0.1", node.port + 1))
    wait_for(lambda: taken() == goal)


def test_a_capture_ends_as_told_and_accounts_for_every_frame(site):
    node = site.node().start(*LIGHT, "--set", "memory.budget=4MiB")
    capture = start_capture(node, "-", "--count", "7")
    send_junk(node, 20)
    output, errors = capture.communicate()
    assert count_frames(output) == 7 and b"7 frames written, 0 dropped" in errors
    assert node.query("capture", "quiet.pcap", "--seconds", "0.1") == {"frames": 0, "dropped": 0}
    assert count_frames((site.folder / "quiet.pcap").read_bytes()) == 0

    before = counts(node.query("ports")[0]["counters"])["received"]
    unread = start_capture(node, "-")
    while (received := counts(node.query("ports")[0]["counters"])["received"] - before) < 1500:
        send_junk(node, 500)
    unread.send_signal(signal.SIGINT)
    output, errors = unread.communicate()
    written, dropped = map(int, re.search(rb"(\d+) frames written, (\d+) dropped", errors).groups())
    assert count_frames(output) == written and dropped > 0 and written + dropped == received

    assert node.failure("capture", "absent/link.pcap") == "cannot_write"
    for wrong in ["-", "--json"], ["a", "--count", "0"], ["a", "--seconds", "soon"]:
        assert node.ctl("capture", *wrong).returncode == 2
    last = start_capture(node, site.folder / "last.pcap")
    send_junk(node, 5)
    assert node.stop() == 0 and last.wait() == 0
    assert count_frames((site.folder / "last.pcap").read_bytes()) == 5
