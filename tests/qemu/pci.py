"""Two brantds on PCI NICs. `.ci/qemu` builds the guests' files and runs this."""

import socket
import struct
import tempfile
from pathlib import Path

import pytest

from guests import (E1000, HANDSHAKE_NIC, ITS_TWIN, PAST_THE_IOMMU, VIRTIO, VMXNET3, Guest,
                    make_switch)

LINE_COUNT = 2000
EVERY_PROTOCOL = 3


@pytest.fixture(scope="module")
def guests():
    make_switch()
    with tempfile.TemporaryDirectory(prefix="brant-") as folder:
        both = [Guest(name, number, Path(folder)) for number, name in enumerate("ab", 1)]
        try:
            for guest in both:
                guest.plug_in()
            both[0].run(f"""printf '{{"line":%d,"text":"{"x" * 200}"}}\\n' """
                        f"$(seq {LINE_COUNT}) >lines")
            yield both
        finally:
            for guest in both:
                guest.power_off()


def node_in(guest):
    yield guest
    log = guest.stop()
    print(log)
    assert not log or log.endswith("\n0\n"), log


@pytest.fixture
def a(guests):
    yield from node_in(guests[0])


@pytest.fixture
def b(guests):
    yield from node_in(guests[1])


def begin_asking(a, b, file="lines"):
    for guest in (a, b):
        guest.await_log("ready with")
    a.await_peer()
    a.begin(f"""brantctl --control control --timeout 60 ask brant://b/user/echo json - <{file} >out
                cmp {file} out""")


def finish_asking(a, b, rounds=1):
    """Every line came back in order, and each ledger accounts for all of them."""
    a.finish()
    for guest in (a, b):
        ledger = guest.settled_ledger()
        assert ledger["transmitted"] == ledger["received"] == rounds * LINE_COUNT
        assert ledger["dead_letters"] == {} and not ledger["unconfirmed"]


def exchange(a, b, rounds=1):
    begin_asking(a, b)
    finish_asking(a, b, rounds)


def test_four_lcores_share_the_one_queue_of_an_e1000_without_offloads(a, b):
    a.start(E1000, "port_offloads=false", lcores=4)
    b.start(E1000, lcores=3)
    exchange(a, b)
    a.await_log("1 queue pair for 4 lcores; steering in software; UDP checksums off")
    counters = a.counters()
    assert counters["handed_over"] >= counters["received"] > 0


def test_virtio_has_several_queues_and_refuses_flow_rules(a, b):
    a.start(VIRTIO, "cpus=0,1")
    b.start(VIRTIO, "memory.hugepages=false", "memory.dpdk=64MiB", lcores=4)
    exchange(a, b)
    log = a.await_log("2 queue pairs for 2 lcores; steering in software, as flow rules were")
    assert "memory on NUMA node 0" in log and "lcore 0 runs on" not in log
    assert f"lcore 1 runs on CPU 1 of NUMA node 1, but {VIRTIO} is on node 0" in log
    b.await_log("3 queue pairs for 4 lcores")


@pytest.mark.parametrize("nic, port", [("e1000", E1000), ("virtio", VIRTIO)])
def test_nothing_is_lost_across_a_link_flap(a, b, nic, port):
    a.start(port)
    b.start(port)
    exchange(a, b)
    begin_asking(a, b)
    b.set_link(nic, "off")
    try:
        b.await_log("is down")
    finally:
        b.set_link(nic, "on")
    b.await_log("is up", count=2)
    finish_asking(a, b, rounds=2)


def udp_checksum_holds(packet):
    size = int.from_bytes(packet[24:26], "big")
    summed = packet[12:20] + struct.pack("!HH", socket.IPPROTO_UDP, size) + packet[20:20 + size]
    return any(packet[26:28]) and int.from_bytes(summed, "big") % 0xffff == 0


def test_jumbo_frames_cross_with_checksums_that_the_devices_wrote(a, b):
    a.run("printf '\"%030000d\"\\n' 1 >long")
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap:
        tap.bind(("b-e1000", EVERY_PROTOCOL))
        tap.settimeout(1)
        for guest, port in [(a, VIRTIO), (b, E1000)]:
            guest.start(port, "remoting.mtu=9000", lcores=1)
        for guest in (a, b):
            guest.await_log("UDP checksums written and checked by the device; MTU 9000")
        begin_asking(a, b, "long")
        a.finish()
        jumbo_senders = set()
        while len(jumbo_senders) < 2:
            packet, (_, protocol, *_) = tap.recvfrom(10000)
            if protocol == 0x800 and packet[9] == socket.IPPROTO_UDP:
                assert udp_checksum_holds(packet)
                if len(packet) > 8000:
                    jumbo_senders.add(packet[12:16])


def test_a_tagged_port_reaches_a_kernel_node_through_a_vlan_interface(a, b):
    b.run("""ip link add link hand name tagged up type vlan id 7
             ip address add 10.2.0.2/24 dev tagged""")
    try:
        a.start(E1000, "port_vlan=7", "port_gateway=10.2.0.2")
        b.start(None, lcores=3)
        exchange(a, b)
        b.run("ping -c 1 -W 30 10.2.0.1")
    finally:
        b.run("ip link delete tagged")


def test_flow_rules_steer_a_tap_port_and_frames_on_a_wrong_queue_still_arrive(a, b):
    a.start("net_tap0,iface=port", "port_gateway=10.2.0.254", lcores=3)
    b.start(None, lcores=2)
    a.await_log("3 queue pairs for 3 lcores; steering by flow rules;")
    a.run("""ip link set port address 02:00:00:00:00:99
             ip address add 10.2.0.254/24 dev port
             echo 1 >/proc/sys/net/ipv4/ip_forward""")
    b.run("ip route add 10.2.0.0/24 via 10.1.0.1")
    exchange(a, b)
    assert a.counters()["handed_over"] == 0
    for rounds, queue in [(2, 1), (3, 2)]:
        a.run(f"""tc filter delete dev port parent 1:
                  tc filter add dev port parent 1: flower action skbedit queue_mapping {queue}""")
        exchange(a, b, rounds)
    assert a.counters()["handed_over"] > 0


def refusal(guest, command):
    output = guest.run(command, status=1)
    assert output.count("\n") == 1, output
    return output


@pytest.mark.parametrize("port, words", [
    ("00:1d.0", "there is no PCI device 0000:00:1d.0"),
    (PAST_THE_IOMMU, "is behind no IOMMU"),
    ("0000:00:1f.2", "but needs vfio-pci"),
    (f"{E1000} memory.dpdk=200MiB", "but 32 are free; run `sysctl vm.nr_hugepages=100`"),
    ("net_af_packet0,iface=hand", "DPDK has no driver for the port"),
])
def test_a_start_that_cannot_work_says_why_in_one_line(a, port, words):
    output = refusal(a, a.node_command(*port.split()))
    assert words in output and "brantctl doctor" in output, output


def test_an_mtu_that_the_port_cannot_carry_is_refused(a):
    assert "carries an MTU of at most" in refusal(
        a, a.node_command("net_tap0", "remoting.mtu=9000"))


def test_the_doctor_warns_before_it_takes_an_interface_in_use(a):
    assert "hand is in use: it is up, has routes" in a.faults(HANDSHAKE_NIC)["binding"]["caution"]


def test_a_shared_iommu_group_and_then_a_missing_driver_are_named(a):
    faults = a.faults(VMXNET3)
    assert ITS_TWIN in faults["iommu_group"]["detail"]
    a.apply(faults["binding"])
    assert "shares IOMMU group" in refusal(a, a.node_command(VMXNET3))
    a.apply(faults["iommu_group"])
    assert a.faults(VMXNET3).keys() == {"dpdk_driver"}
    assert f"DPDK has no driver for the PCI device {VMXNET3}" in refusal(a, a.node_command(VMXNET3))


def test_hugepages_on_the_wrong_numa_node_are_named(a):
    pages = "/sys/devices/system/node/node{}/hugepages/hugepages-2048kB/nr_hugepages"
    a.run(f"echo 0 >{pages.format(0)}; echo 16 >{pages.format(1)}")
    try:
        assert "node 0, where the NIC is, has 0 free" in refusal(a, a.node_command(VIRTIO))
        # DPDK itself would abort here.
        assert "node 0, where this process runs, has 0" in refusal(a, a.node_command(E1000))
        assert a.cure(E1000).keys() == {"hugepages"}
        a.start(E1000)
        a.await_log("ready with")
        assert a.stop().endswith("\n0\n")
        a.run(f"echo 3 >{pages.format(0)}")
        assert "on its NUMA node, and DPDK has" in refusal(a, a.node_command(VIRTIO))
    finally:
        a.run(f"echo 0 >{pages.format(1)}; echo 32 >{pages.format(0)}")


def test_an_ordinary_user_is_led_to_a_node_that_runs_and_keeps_its_nic(a):
    def as_user(limit_kib):
        return f"ulimit -l {limit_kib}; su brant -c 'exec /tools/{a.node_command(E1000)}'"

    a.run("chmod 777 .; rm -f control*; chown brant key")
    assert "this user may not open /dev/vfio/" in refusal(a, as_user(64))
    faults = a.faults(E1000, user="brant")
    assert faults.keys() == {"vfio_access", "memlock"}
    a.apply(faults["vfio_access"])
    assert "pins 32768 KiB, but this process may lock 64 KiB" in refusal(a, as_user(64))
    a.launch(as_user(32768))
    a.await_log("ready with")
    assert "another process has the PCI device" in refusal(
        a, a.node_command(E1000, "listen=127.0.0.1:7500", "peers=", "control=second"))
