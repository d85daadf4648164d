"""Links between processes: memif through kills, af_packet against the kernel, and CPU claims."""

import os
import subprocess
import sys

import pytest

from support.nodes import BUILD, PATIENCE_S

PEER = BUILD / "tests/dataplane/link/link-peer"


@pytest.mark.parametrize("survivor, victim", [("server", "client"), ("client", "server")])
def test_memif_outlives_a_peer_killed_in_full_flow(start, tmp_path_factory, survivor, victim):
    socket = tmp_path_factory.mktemp("memif") / "socket"
    device = f"net_memif0,socket-abstract=no,socket={socket},role="
    flooder = start(PEER, device + survivor, "10.0.0.1/24", "10.0.0.2:7000").expect("open")
    for _ in range(3):
        echo = start(PEER, device + victim, "10.0.0.2/24").expect("open")
        flooder.expect("flowing")
        echo.kill()
        flooder.expect("down")
    assert flooder.finish()["malformed"] == 0
    assert socket.exists() == (victim == "server")


def test_a_killed_memif_end_leaves_no_file(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    for role in ("server", "client"):
        start("env", f"RUNTIME_DIRECTORY={folder}", PEER,
              f"net_memif0,role={role},socket={folder}/socket",
              "10.0.0.1/24").expect("open").kill()
    assert not list(folder.iterdir())


@pytest.mark.parametrize("port_asks", [True, False])
def test_af_packet_and_the_kernel_find_each_other_by_arp(start, cable, port_asks):
    port = ["net_af_packet0,iface=port", "10.9.0.1/24"]
    kernel = ["udp", "10.9.0.2/24"]
    echo = start(*cable, PEER, *(kernel if port_asks else port)).expect("open")
    target = [*port, "10.9.0.2:7000"] if port_asks else [*kernel, "10.9.0.1:7000"]
    flooder = start(*cable, PEER, *target).expect("open", "flowing")
    for counters in (flooder.finish(), echo.finish()):
        assert counters["received"] >= 200
        assert counters["malformed"] == counters["oversized"] == 0


def test_af_packet_counts_broken_frames_and_carries_on(start, cable):
    echo = start(*cable, PEER, "net_af_packet0,iface=port", "10.9.0.1/24").expect("open")
    script = f"""
import socket
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
raw.bind(("kernel", 0))
for size in range(1, 51):
    raw.send(bytes.fromhex("020000000001 020000000002 0800") + b"E" * size)
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.settimeout({PATIENCE_S})
udp.sendto(bytes(2000), ("10.9.0.1", 7000))
udp.sendto(b"!", ("10.9.0.1", 7000))
assert udp.recvfrom(100) == (b"!", ("10.9.0.1", 7000))
"""
    subprocess.run([*cable, sys.executable, "-c", script], check=True)
    counters = echo.finish()
    assert (counters["malformed"], counters["oversized"], counters["received"]) == (50, 1, 1)


def test_nodes_take_different_cpus_and_a_claim_dies_with_its_node(start, namespace):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    first = start(*namespace, PEER, "cpu")
    first_cpu = int(first.line())
    second = start(*namespace, PEER, "cpu")
    second_cpu = int(second.line())
    assert first_cpu != second_cpu
    second.kill()
    assert int(start(*namespace, PEER, "cpu").line()) == second_cpu
