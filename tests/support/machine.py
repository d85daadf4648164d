"""A made-up machine: the files of /sys, /proc, /dev and /etc that `brantctl doctor` reads."""

import functools
import json
import os
import re
import shutil

from support.nodes import BUILD, run

NIC, DEVICES, CPUS = "0000:41:00.0", "sys/bus/pci/devices", "sys/devices/system/cpu"
NODE_PAGES = "sys/devices/system/node/node1/hugepages/hugepages-2048kB"
CONFIG, UNIT = "etc/brant/brant.conf", "usr/lib/systemd/system/brant.service"


@functools.cache
def plugin_folder():
    """Where the build found DPDK's drivers, from the root."""
    return re.search(rb'-DDPDK_PLUGIN_FOLDER=\\*"/([^"\\]+)',
                     (BUILD / "build.ninja").read_bytes())[1].decode()


class Machine:
    """Fit for a service that runs as `nobody`, on two lcores and a NIC of NUMA node 1.

    CPUs 0 to 3 are node 0 and 4 to 7 are node 1. Each even CPU shares a core with the next.
    """

    def __init__(self, root):
        self.root = root
        self.settings = {"port": NIC, "port_address": "10.0.0.1/24", "cpus": "4,6",
                         "key_file": "cluster.key"}
        self.write({
            "proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu pclmulqdq aes avx",
            "proc/cmdline": "quiet",
            "proc/net/route": "Iface\tDestination\tGateway",
            "proc/sys/net/core/rmem_max": 4194304, "proc/sys/net/core/wmem_max": 4194304,
            f"{CPUS}/online": "0-7", f"{CPUS}/isolated": "4,6", f"{CPUS}/nohz_full": "4,6",
            **{f"{CPUS}/cpu{cpu}/topology/thread_siblings_list": f"{cpu & 6}-{cpu | 1}"
               for cpu in range(8)},
            "sys/devices/system/node/node1/cpulist": "4-7",
            "sys/bus/pci/drivers/vfio-pci/bind": "",
            "dev/vfio/vfio": "", "dev/vfio/12": "",
            "etc/brant/cluster.key": "7" * 64,
            UNIT: "[Service]\nUser=nobody\nLimitMEMLOCK=infinity\nLimitNOFILE=65536",
            f"{plugin_folder()}/librte_mempool_ring.so.23.0": "",
        })
        self.add_plugin("net_ixgbe", [[0x8086, 0x10fb, 65535, 65535]])
        self.add_device(NIC, "vfio-pci")
        self.set_pages(total=128, on_node=128)
        for name in ("vfio", "12"):
            (root / "dev/vfio" / name).chmod(0o666)
        # The tests cannot give a file away, so the service shares the key through its group.
        (root / "etc/brant/cluster.key").chmod(0o640)
        self.extend_unit(f"SupplementaryGroups={(root / UNIT).group()}")

    def write(self, files):
        mask = os.umask(0o022)
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(os.fsencode(f"{text}\n"))
        os.umask(mask)

    def remove(self, name):
        path = self.root / name
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def extend_unit(self, *lines):
        self.write({UNIT: (self.root / UNIT).read_text() + "\n".join(lines)})

    def add_plugin(self, name, pci_ids=()):
        description = json.dumps({"name": name, "pci_ids": pci_ids})
        self.write({f"{plugin_folder()}/librte_{name}.so.23.0":
                    f"\x7fELF\0PMD_INFO_STRING= {{\0PMD_INFO_STRING= {description}\0"})

    def add_device(self, address, driver, kind=0x020000, ids=(0x8086, 0x10fb), group=12):
        folder = f"{DEVICES}/{address}"
        self.write({f"{folder}/class": f"{kind:#08x}", f"{folder}/numa_node": 1,
                    f"{folder}/vendor": hex(ids[0]), f"{folder}/device": hex(ids[1]),
                    f"sys/kernel/iommu_groups/{group}/devices/{address}": ""})
        for name, target in [("driver", driver and f"../../drivers/{driver}"),
                             ("iommu_group", group and f"../../../../kernel/iommu_groups/{group}")]:
            (self.root / folder / name).unlink(missing_ok=True)
            if target:
                (self.root / folder / name).symlink_to(target)

    def set_pages(self, total, on_node, taken=0):
        self.write({
            "proc/meminfo": f"MemTotal:        8388608 kB\nHugePages_Total:   {total}\n"
                            f"HugePages_Free:   {total - taken}\nHugePages_Rsvd:   0\n"
                            f"Hugepagesize:       2048 kB\nHugetlb:   {total * 2048} kB",
            f"{NODE_PAGES}/nr_hugepages": on_node,
            f"{NODE_PAGES}/free_hugepages": max(on_node - taken, 0)})

    def doctor(self, *arguments):
        self.write({CONFIG: "\n".join(f"{key} = {value}" for key, value in self.settings.items()
                                      if value is not None)})
        return run(BUILD / "brantctl", "doctor", "--root", self.root, *arguments)

    def report(self, *arguments):
        result = self.doctor("--json", *arguments)
        report = json.loads(result.stdout)
        verdicts = [row["verdict"] for row in report["checks"]]
        assert (report["faults"], report["warnings"]) == (verdicts.count("fault"),
                                                          verdicts.count("warning"))
        assert result.returncode == ("fault" in verdicts), result.stderr
        return report

    def findings(self, *arguments):
        """What is not ok, by verdict and check, as in "fault binding"."""
        return {f"{row['verdict']} {row['check']}": row
                for row in self.report(*arguments)["checks"] if row["verdict"] != "ok"}

    def only(self, name, *arguments):
        findings = self.findings(*arguments)
        assert list(findings) == [name], findings
        return findings[name]
