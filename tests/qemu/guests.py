"""QEMU guests, the switch between them, and the nodes inside. For a private network namespace."""

import json
import select
import socket
import subprocess
import time

from support.nodes import BUILD, is_at_rest

PATIENCE_S = 300  # Emulation on a busy host is very slow.
FOLDER = BUILD / "qemu"
E1000, VIRTIO, HANDSHAKE_NIC = "0000:00:05.0", "0000:41:00.0", "0000:00:06.0"
PAST_THE_IOMMU = "0000:81:00.0"
# Two functions of one device, and so one IOMMU group. The guests lack DPDK's driver for the first.
VMXNET3, ITS_TWIN = "0000:00:07.0", "0000:00:07.1"
VIRTIO_QUEUES = 3
# On a busy host the kernel would take its timer for broken.
KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 intel_iommu=on no_timer_check cryptomgr.notests"


def wait_for(condition):
    """Return the first true result of `condition()`. Asking takes time from the guest."""
    started = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - started
        assert waited_s < PATIENCE_S, "the condition never held"
        time.sleep(max(0.2, waited_s / 5))
    return result


def ip(script):
    subprocess.run(["ip", "-batch", "-"], input=script, text=True, check=True)


def make_switch():
    ip("link add name switch up mtu 9000 type bridge")


class Guest:
    """Has an e1000 and a virtio NIC for DPDK, and the kernel's NIC `hand` for handshakes.

    Each of its two CPUs is a NUMA node, and the virtio NIC is on node 0. The first guest
    isolates CPU 1.
    """

    def __init__(self, name, number, folder):
        self.name, self.number = name, number
        self.console = folder / f"{name}.console"
        self.monitor_path = folder / f"{name}.monitor"
        self.process = subprocess.Popen(
            ["qemu-system-x86_64", "-kernel", next(FOLDER.glob("kernel/boot/vmlinuz-*")),
             "-initrd", FOLDER / "initramfs",
             "-append", KERNEL_OPTIONS + (" isolcpus=1" if number == 1 else ""),
             "-serial", f"file:{self.console}", "-serial", "stdio",
             *self.hardware().split()], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def hardware(self):
        def nic(name, kind, model, cable=""):
            return f"""
                -netdev tap,id={name},ifname={self.name}-{name},script=no,downscript=no{cable}
                -device {model},netdev={name},mac=02:00:00:00:0{kind}:0{self.number},romfile="""

        virtio = "virtio-net-pci,disable-legacy=on"
        return f"""
            -accel tcg -M q35,kernel-irqchip=split -cpu max -smp 2,sockets=2 -m 768
            -nodefaults -display none -no-reboot -device intel-iommu,intremap=on
            -monitor unix:{self.monitor_path},server=on,wait=off
            -object memory-backend-ram,id=m0,size=512M -numa node,cpus=0,memdev=m0
            -object memory-backend-ram,id=m1,size=256M -numa node,cpus=1,memdev=m1
            -device pxb-pcie,id=near,bus=pcie.0,bus_nr=0x40,numa_node=0,addr=8
            -device pcie-root-port,id=near-slot,bus=near,chassis=1
            -device pxb-pcie,id=bare,bus=pcie.0,bus_nr=0x80,bypass_iommu=on,addr=9
            -device pcie-root-port,id=bare-slot,bus=bare,chassis=2 -device pci-testdev,bus=bare-slot
            {nic("vmxnet3", 4, "vmxnet3,bus=pcie.0,addr=7.0,multifunction=on")}
            {nic("twin", 5, f"{virtio},bus=pcie.0,addr=7.1")}
            {nic("e1000", 1, "e1000,bus=pcie.0,addr=5")}
            {nic("virtio", 2, f"{virtio},bus=near-slot,iommu_platform=on,mq=on",
                 f",queues={VIRTIO_QUEUES}")}
            {nic("kernel", 3, f"{virtio},bus=pcie.0,addr=6")}"""

    def plug_in(self):
        self.finish()
        for nic in ("e1000", "virtio", "kernel"):
            ip(f"link set {self.name}-{nic} master switch mtu 9000 up")
        self.run(f"""ip link set $(ls /sys/bus/pci/devices/{HANDSHAKE_NIC}/virtio*/net) name hand
                     ip address add 10.1.0.{self.number}/24 dev hand
                     ip link set hand up
                     ip link set lo up
                     printf %064d 7 >key
                     chmod 600 key""")
        # Every test thus runs on what the doctor prescribed.
        assert self.cure(VIRTIO, memory="64MiB").keys() == {"binding", "hugepages"}
        assert self.cure(E1000).keys() == {"binding"}

    def faults(self, port, memory="32MiB", user="root"):
        """What the doctor finds that would stop a node on this port, by check."""
        self.run(f"printf '%s\\n' port={port} port_address=10.2.0.1/24 key_file=key "
                 f"memory.dpdk={memory} >conf")
        report = json.loads(self.run(f"brantctl --json doctor conf --user {user}", None))
        return {row["check"]: row for row in report["checks"] if row["verdict"] == "fault"}

    def apply(self, fault):
        self.run("\n".join(fault["commands"]))

    def cure(self, port, **options):
        """Run the doctor's commands, see that they work, and return the faults."""
        faults = self.faults(port, **options)
        for fault in faults.values():
            self.apply(fault)
        assert self.faults(port, **options) == {}
        return faults

    def begin(self, script):
        commands = " && ".join(f"{{ {line.strip()}; }}" for line in script.splitlines())
        self.process.stdin.write(commands.encode() + b"\n")

    def finish(self, status=0):
        """The output of the script that was begun."""
        output = ""
        while True:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], output
            line = self.process.stdout.readline().decode()
            assert line, self.console.read_text()
            if line.startswith("@@ "):
                assert status in (None, int(line[3:])), output
                return output
            output += line

    def run(self, script, status=0):
        self.begin(script)
        return self.finish(status)

    def node_command(self, port, *settings, lcores=2):
        words = [f"--port {port} --port-address 10.2.0.{self.number}/24" if port else "",
                 *(f"--set {setting}" for setting in settings)]
        return (f"brantd --name {self.name} --listen 10.1.0.{self.number}:7470 --key-file key "
                f"--control control --module echo --peer 10.1.0.2:7470 --lcores {lcores} "
                "--set cpus=none --set memory.dpdk=32MiB --set memory.budget=64MiB "
                "--set remoting.silence_timeout=10min --set remoting.connect_timeout=1min "
                + " ".join(words))

    def start(self, *arguments, **options):
        self.launch(self.node_command(*arguments, **options))

    def launch(self, command):
        self.run(f"""rm -f status
                     : >log
                     (({command} 2>log; echo $? >status) &)""")

    def stop(self):
        """Stop any node, and return its log and its exit status."""
        return self.run("""[ -e log ] || exit 0
                           [ -e status ] || kill $(pidof brantd)
                           until [ -s status ]; do sleep 0.3; done
                           cat log status
                           rm log""")

    def await_log(self, words, count=1):
        def is_there():
            log = self.run("cat log")
            assert log.count(words) >= count or not self.run("ls status 2>&-", None), log
            return log.count(words) >= count and log

        return wait_for(is_there)

    def await_peer(self):
        wait_for(lambda: any(peer["state"] == "active" for peer in self.query("status")["peers"]))

    def query(self, what):
        return json.loads(self.run(f"brantctl --control control --json {what}"))

    def counters(self):
        return self.query("status")["link"]["counters"]

    def settled_ledger(self):
        return wait_for(lambda: is_at_rest(ledger := self.query("ledger")) and ledger)

    def set_link(self, nic, state):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(PATIENCE_S)
            monitor.connect(str(self.monitor_path))
            monitor.sendall(f"set_link {nic} {state}\n".encode())
            answer = b""
            while answer.count(b"(qemu)") < 2:
                answer += monitor.recv(4096)

    def power_off(self):
        with self.process:
            self.process.kill()
