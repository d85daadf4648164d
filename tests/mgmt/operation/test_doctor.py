"""brantctl doctor on made-up machines. tests/qemu runs its commands on a real kernel."""

import json
import os
import pwd
import re

import pytest

from support.machine import CONFIG, CPUS, DEVICES, NIC, NODE_PAGES, UNIT, Machine, plugin_folder
from support.nodes import BUILD, run

ME = pwd.getpwuid(os.geteuid()).pw_name
TWIN = "0000:41:00.1"
NO_PORT = {"port": None, "port_address": None}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "a [made-up] root*")


def test_a_fit_machine_passes_every_check_and_is_left_as_it_was(machine):
    def state():
        return {path: path.lstat().st_ctime_ns for path in machine.root.rglob("*")}

    report = machine.report()
    assert [row["check"] for row in report["checks"]] == """config port iommu vfio iommu_group
        binding vfio_access dpdk_driver hugepages memory cpus numa smt isolation governor aes
        memlock open_files key_file""".split()
    assert (report["user"], report["service"]) == ("nobody", True)
    before = state()
    shown = run(BUILD / "brantctl", "doctor", "--root", machine.root).stdout.decode()
    assert shown.endswith("\n0 faults and 0 warnings for the service, which runs as nobody\n")
    assert state() == before


def test_a_kernel_link_needs_nothing_of_dpdk_but_wants_socket_buffers(machine):
    machine.settings |= NO_PORT
    machine.set_pages(0, 0)
    for name in ("sys/bus", "dev", plugin_folder(), f"{CPUS}/isolated"):
        machine.remove(name)
    machine.write({"proc/sys/net/core/rmem_max": 212992})
    finding = machine.only("warning socket_buffers")
    assert "208 KiB" in finding["detail"]
    assert finding["commands"][0] == "sysctl -w net.core.rmem_max=4194304"
    machine.settings["link"] = "tcp"
    assert not machine.findings()


def test_binding_comes_after_a_caution_if_the_interface_is_in_use(machine):
    machine.settings["port"] = "41:00.0,rxq=2"
    machine.add_device(NIC, "ixgbe")
    machine.remove("sys/bus/pci/drivers")
    machine.write({f"{DEVICES}/{NIC}/net/eth1/flags": "0x1002"})
    findings = machine.findings()
    assert list(findings) == ["fault vfio", "fault binding"]
    assert findings["fault vfio"]["commands"][0] == "modprobe vfio-pci"
    assert findings["fault binding"]["caution"] is None
    assert findings["fault binding"]["commands"] == [
        f"echo vfio-pci >/{DEVICES}/{NIC}/driver_override",
        f"echo {NIC} >/{DEVICES}/{NIC}/driver/unbind", f"echo {NIC} >/sys/bus/pci/drivers_probe"]
    machine.write({f"{DEVICES}/{NIC}/net/eth1/flags": "0x1003",
                   "proc/net/route": "Iface\neth10\t0000000A\t0\neth1\t00000000\t0100000A"})
    shown = machine.doctor().stdout.decode()
    assert shown.index("CAUTION: eth1 is in use: it is up, carries the default route") < \
        shown.index("driver/unbind")


@pytest.mark.parametrize("port, words", [("0000:99:00.0", "no PCI device"), (TWIN, "not a NIC")])
def test_a_wrong_address_lists_the_nics_and_unbinds_nothing(machine, port, words):
    machine.add_device(TWIN, "nvme", kind=0x010802)
    machine.settings["port"] = port
    finding = machine.only("fault port")
    assert words in finding["detail"] and not finding["commands"]
    assert finding["advice"] == f"Set port to one of {NIC} (vfio-pci)."


@pytest.mark.parametrize("files, words", [
    ({"sys/firmware/acpi/tables/DMAR": ""}, "$GRUB_CMDLINE_LINUX intel_iommu=on"),
    ({"proc/cmdline": "ro amd_iommu=off quiet"}, "Take amd_iommu=off off"),
    ({"sys/class/iommu/dmar0/uevent": ""}, "bypasses"),
    ({}, "in the firmware"),
])
def test_a_missing_iommu_is_traced_to_its_cause_before_anything_is_unbound(machine, files, words):
    machine.add_device(NIC, "ixgbe", group=None)
    machine.write(files)
    findings = machine.findings()
    assert words in json.dumps(findings["fault iommu"])
    assert findings["fault binding"]["commands"] == []


def test_no_iommu_mode_needs_capabilities_and_hugepages_and_is_never_ok(machine):
    machine.write({"sys/kernel/iommu_groups/12/name": "vfio-noiommu"})
    (machine.root / "dev/vfio/12").rename(machine.root / "dev/vfio/noiommu-12")
    assert "CAP_SYS_RAWIO" in machine.only("fault iommu")["detail"]
    machine.extend_unit("AmbientCapabilities=CAP_SYS_RAWIO", "AmbientCapabilities = CAP_SYS_ADMIN")
    assert "any memory" in machine.only("warning iommu")["detail"]
    machine.settings["memory.hugepages"] = "false"
    assert "only with hugepages" in machine.only("fault iommu")["detail"]


def test_a_group_is_spoilt_only_by_a_driver_that_does_dma(machine):
    for driver in (None, "pcieport", "pci-stub", "vfio-pci"):
        machine.add_device(TWIN, driver)
        assert not machine.findings()
    machine.add_device(TWIN, "ixgbe")
    assert machine.only("fault iommu_group")["commands"][-1].startswith(f"echo {TWIN} >")
    machine.add_device(TWIN, "nvme", kind=0x010802)
    assert machine.only("fault iommu_group")["commands"] == []


def test_a_mellanox_nic_stays_with_its_kernel_driver(machine):
    ids = (0x15b3, 0x1017)
    machine.add_plugin("net_mlx5", [ids])
    machine.extend_unit("AmbientCapabilities=CAP_NET_RAW")
    machine.add_device(NIC, "vfio-pci", ids=ids)
    assert f"echo '' >/{DEVICES}/{NIC}/driver_override" in machine.only("fault binding")["commands"]
    machine.add_device(NIC, "mlx5_core", ids=ids, group=None)
    assert machine.only("fault binding")["commands"] == ["modprobe -a ib_uverbs mlx5_ib"]
    machine.write({f"{DEVICES}/{NIC}/infiniband_verbs/uverbs0/dev": "231:192"})
    assert not machine.findings()


def test_the_users_rights_are_judged_and_not_the_callers(machine):
    (machine.root / "dev/vfio/12").chmod(0o600)
    (machine.root / "etc/brant/cluster.key").chmod(0o600)
    (machine.root / "srv").mkdir(0o755)
    machine.settings["data_dir"] = "/srv/brant/data"
    findings = machine.findings("--user", "daemon")
    assert {name: row["commands"][0] for name, row in findings.items()} == {
        "fault vfio_access": "chown daemon /dev/vfio/12",
        "fault key_file": "chown daemon /etc/brant/cluster.key",
        "fault data_dir": "mkdir -p /srv/brant/data"}
    machine.remove(UNIT)
    assert not machine.report("--user", ME)["faults"]
    (machine.root / "srv").chmod(0o700)
    assert "may not enter /srv" in machine.findings("--user", "daemon")["fault data_dir"]["detail"]


def test_a_missing_dpdk_driver_is_named_with_the_nics_ids(machine):
    machine.add_device(NIC, "vfio-pci", ids=(0x8086, 0x1572))
    assert "8086:1572" in machine.only("fault dpdk_driver")["detail"]
    machine.add_plugin("net_i40e", [[0x8086, 0x1572]])
    machine.remove(f"{plugin_folder()}/librte_mempool_ring.so.23.0")
    assert "mempool_ring" in machine.only("fault dpdk_driver")["detail"]


def test_af_packet_needs_its_driver_its_interface_and_raw_sockets(machine):
    machine.settings["port"] = "net_af_packet0,iface=eth2"
    machine.write({"sys/class/net/eth1/flags": 0})
    findings = machine.findings()
    assert list(findings) == ["fault port", "fault dpdk_driver", "fault capability"]
    assert "eth1" in findings["fault port"]["advice"]
    machine.settings["port"] = "net_af_packet0,iface=eth1,qpairs=2"
    machine.add_plugin("net_af_packet")
    machine.extend_unit("AmbientCapabilities=CAP_NET_RAW")
    assert not machine.findings()


@pytest.mark.parametrize("total, on_node, taken, verdict, free, wanted", [
    (0, 0, 0, "fault", 0, 128), (512, 0, 0, "fault", 0, 128), (128, 64, 0, "warning", 64, 128),
    (128, 128, 28, "fault", 100, 156)])
def test_hugepages_are_counted_on_the_nics_node(machine, total, on_node, taken, verdict, free,
                                                wanted):
    machine.set_pages(total, on_node, taken)
    finding = machine.only(f"{verdict} hugepages")
    assert f"needs 128 pages of 2 MiB, and {free} are free on NUMA node 1" in finding["detail"]
    assert finding["commands"] == [f"echo {wanted} >/{NODE_PAGES}/nr_hugepages"]


def test_a_service_that_is_confined_to_another_numa_node_needs_a_page_there(machine):
    pages = NODE_PAGES.replace("node1", "node0")
    machine.write({"sys/devices/system/node/node0/cpulist": "0-3",
                   f"{pages}/nr_hugepages": 0, f"{pages}/free_hugepages": 0})
    assert not machine.findings()
    machine.extend_unit("CPUAffinity=0-1")
    assert machine.only("fault hugepages")["commands"] == [f"echo 1 >/{pages}/nr_hugepages"]
    machine.write({f"{DEVICES}/{NIC}/numa_node": -1})
    machine.set_pages(0, 0)
    assert machine.only("fault hugepages")["commands"] == ["echo 128 >/proc/sys/vm/nr_hugepages"]


def test_free_pages_of_another_size_are_pointed_out(machine):
    machine.set_pages(0, 0)
    machine.write({"sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages": 4})
    assert "default_hugepagesz=1048576K" in machine.only("fault hugepages")["advice"]


def test_a_lack_of_hugepages_is_no_fault_where_the_node_does_without_or_has_them(machine):
    machine.set_pages(128, 128, taken=128)
    machine.write({"proc/77/comm": "brantd", "proc/77/status": "HugetlbPages:\t  262144 kB"})
    assert "process 77" in machine.only("warning hugepages")["detail"]
    machine.remove("proc/77")
    machine.add_plugin("net_memif")
    machine.settings["port"] = "net_memif0,role=server"
    assert machine.only("warning hugepages")["commands"] == ["echo 256 >/proc/sys/vm/nr_hugepages"]
    machine.settings["memory.hugepages"] = "true"
    machine.only("fault hugepages")
    machine.settings["memory.hugepages"] = "false"
    assert not machine.findings()


@pytest.mark.parametrize("settings, files, name, words", [
    ({"cpus": "4,9"}, {}, "fault cpus", "Set cpus = 4,6."),
    ({}, {f"{CPUS}/online": "0-5", f"{CPUS}/cpu6/online": 0}, "fault cpus",
     f"echo 1 >/{CPUS}/cpu6/online"),
    ({"lcores": 3}, {}, "fault cpus", "brant.conf:3: lcores is 3"),
    ({"cpus": None, "lcores": 7}, {}, "fault cpus", "may use 6 (0-3,5,7)"),
    ({**NO_PORT, "cpus": "2-3"}, {}, "warning smt", "CPUs 2-3"),
    ({**NO_PORT, "cpus": "2"}, {"etc/systemd/system/brant.service.d/a.conf": "CPUAffinity=0 1"},
     "fault cpus", "CPUAffinity=0-2"),
    ({"cpus": "4,4"}, {}, "warning cpus", "2 lcores take turns on 4"),
    ({"cpus": "none"}, {}, "warning cpus", "Set cpus = 4."),
    ({"cpus": "2,4"}, {f"{CPUS}/isolated": "2-7", f"{CPUS}/nohz_full": "2-7"}, "warning numa",
     "Set cpus = 4,6."),
    ({}, {f"{CPUS}/isolated": "2", f"{CPUS}/nohz_full": "(null)"}, "warning isolation",
     "isolcpus=2,4,6 nohz_full=2,4,6"),
    ({}, {f"{CPUS}/nohz_full": ""}, "warning isolation", "the timer interrupts 4,6"),
    ({**NO_PORT, "cpus": "0", "idle": "poll"}, {}, "warning isolation", "Set cpus = 2."),
    ({}, {f"{CPUS}/cpu6/cpufreq/scaling_governor": "powersave"}, "warning governor",
     f"echo performance >/{CPUS}/cpu6/cpufreq/scaling_governor"),
    ({}, {"proc/cpuinfo": "flags\t: vaes pclmulqdq"}, "warning aes", "AES-NI"),
    ({"memory.budget": "8GiB"}, {}, "warning memory", "8192 MiB of the 7936 MiB"),
    ({}, {"sys/fs/cgroup/memory.max": 1 << 29}, "warning memory", "512 MiB that the container"),
    ({}, {"etc/systemd/system/brant.service.d/a.conf": "LimitMEMLOCK=64M:1G\r"}, "fault memlock",
     "the limit is 64 MiB"),
    ({}, {"etc/systemd/system/brant.service.d/a.conf": "LimitNOFILE=256"}, "warning open_files",
     "LimitNOFILE=65536"),
    ({"key_file": "other.key"}, {}, "fault key_file", "brantctl keygen /etc/brant/other.key"),
    ({}, {"etc/brant/cluster.key": "secret"}, "fault key_file", "64 hex digits"),
    ({"key_file": "/open.key"}, {"open.key": "7" * 64}, "warning key_file", "chmod 600 /open.key"),
    ({"key_file": None, "insecure": "true"}, {}, "warning key_file", "anyone"),
    ({"data_dir": "/dev/vfio/12/data"}, {}, "fault data_dir", "/dev/vfio/12 is not a folder"),
    ({"lcroes": 2}, {}, "fault config", "did you mean 'lcores'"),
    ({"port_address": None}, {}, "fault config", "needs an address"),
])
def test_one_flaw_gives_one_finding(machine, settings, files, name, words):
    machine.settings |= settings
    machine.write(files)
    assert words in json.dumps(machine.only(name))


def test_another_config_is_judged_by_the_callers_limits(machine, tmp_path):
    machine.write({"proc/self/status": "CapEff:\t0000000000000000\nCpus_allowed_list:\t0-3",
                   "proc/self/limits": "Max open files            8     9     files\n"
                                       "Max locked memory         65536 65536 bytes"})
    machine.doctor()
    other = machine.root / "etc/brant/other.conf"
    other.write_text((machine.root / CONFIG).read_text(), encoding="utf-8-sig", newline="\r\n")
    findings = machine.findings(other)
    assert list(findings) == ["fault memlock", "fault open_files"]
    assert f"'{ME} - memlock unlimited'" in findings["fault memlock"]["commands"][0]
    assert "No such file" in machine.only("fault config", tmp_path / "absent")["detail"]


def test_the_units_sandbox_counts(machine):
    def faults(data_dir):
        machine.settings["data_dir"] = data_dir
        return [row for row in machine.report()["checks"] if row["verdict"] == "fault"]

    machine.extend_unit("ProtectSystem=strict", "ProtectHome=yes", "StateDirectory=brant")
    (machine.root / "srv").mkdir()
    (machine.root / "srv").chmod(0o777)
    assert not faults("/var/lib/brant/data")
    assert "ProtectHome hides" in faults("/home/ann")[0]["detail"]
    assert 'ReadWritePaths="/srv/100%% ours"' in "".join(faults("/srv/100% ours")[0]["commands"])
    machine.extend_unit("ReadWritePaths=/mnt /srv")
    assert not faults("/srv/100% ours")


@pytest.mark.parametrize("name", [b"it's \"a\" $(echo b) `echo c` \\ *", "données".encode(),
                                  b"a\x1b[2J\nb'\xc2\x9b", b"\xff\xfe1"])
def test_a_path_stays_one_word_and_text_stays_text(machine, name):
    folder = os.fsdecode(name)
    machine.write({f"{folder}/conf": "key_file = key\nport = net_af_packet0\n"
                                     "port_address = 10.0.0.1/24",
                   f"sys/class/net/{folder}/flags": 0})
    file = machine.root / folder / "conf"
    keygen = machine.findings(file)["fault key_file"]["commands"][0]
    words = run("bash", "-c", keygen.replace("brantctl keygen", r"printf '%s\0'")).stdout
    assert words == b"/" + name + b"/key\0"
    shown = machine.doctor(file).stdout.decode()
    assert keygen in shown and not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]|^b'", shown, re.MULTILINE)


def test_a_root_or_a_user_that_does_not_exist_is_a_usage_error(machine, tmp_path):
    for arguments in (["--root", tmp_path / "absent"], ["--root", tmp_path], ["--user", "a\x1bb"]):
        result = run(BUILD / "brantctl", "--json", "doctor", *arguments)
        assert (result.returncode, json.loads(result.stdout)) == (2, {"error": "not_examined"})
        assert result.stderr.count("\n") == 1 and "\x1b" not in result.stderr


def test_it_finds_this_machines_real_driver_without_loading_dpdk(tmp_path):
    (tmp_path / "conf").write_text("port = net_memif0\nport_address = 10.0.0.1/24\n")
    result = run(BUILD / "brantctl", "doctor", tmp_path / "conf",
                 env=os.environ | {"LD_DEBUG": "files"})
    assert result.returncode == 0 and b"DPDK's net_memif is installed" in result.stdout
    assert "libjansson" in result.stderr and "librte" not in result.stderr
