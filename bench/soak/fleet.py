"""Five nodes and their network: starts and watches them as a supervisor would, and cuts cables."""

import contextlib
import ctypes
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import history
import network
from demo import PROGRAMS, Failure, brantctl
from verdicts import Life, Verdict

HERE = Path(__file__).resolve().parent
NAMES = "abcde"
DATABASE = "database"
ADDRESSES = {DATABASE: "10.9.0.100"} | {name: f"10.9.0.{n}" for n, name in enumerate(NAMES, 1)}
PATIENCE_SECONDS = 90
LOOK_SECONDS = 0.25
SAMPLE_SECONDS = 2
PR_SET_THP_DISABLE = 41
WRITES = Path("writes")

# What the first sends to the second is dropped.
Cut = tuple[str, str]


def shape_network(cuts: Iterable[Cut] = (), loss_percent: float = 0) -> None:
    rules: dict[str, list[str]] = {name: [] for name in ADDRESSES}
    for source, destination in cuts:
        rules[source].append(f"ip daddr {ADDRESSES[destination]} drop")
    loss = [f"{network.some_datagrams(loss_percent)} drop"] if loss_percent else []
    chains = "".join(network.ingress_chain(f"{name}-kernel", rules[name] + loss) for name in NAMES)
    answers = "\n".join(rules[DATABASE])
    network.run("nft", "-f", "-", text=f"""flush ruleset
        table netdev nodes {{\n{chains}}}
        table ip database {{
            chain answers {{
                type filter hook output priority 0
                {answers}
            }}
        }}""")


def query(name: str, *command: str) -> Any:
    """None if the node does not answer."""
    status, output = brantctl("--control", f"{name}.sock", "--json", *command)
    return None if status else json.loads(output or "{}")


def holdings(pid: int) -> dict[str, int]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = {words[0]: words[1] for words in map(str.split, lines) if len(words) > 1}
    return {"resident_kib": sum(int(status[key]) for key in ("RssAnon:", "RssShmem:", "VmSwap:")),
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")), "threads": int(status["Threads:"])}


class Fleet:
    """It works in the current folder. Its processes end with the PID namespace, at the latest."""

    def __init__(self, journal: str, settings: list[str]) -> None:
        self.journal = journal
        self.settings = settings
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.living: dict[str, tuple[float, Life]] = {}
        self.lives: list[Life] = []
        self.began = self.sampled = time.monotonic()
        self.exits = Verdict("no node crashes, or fails to stop cleanly")
        # The nodes inherit this. With huge pages, one more byte at a peak can show as 2 MiB.
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (PR_SET_THP_DISABLE, 1, 0, 0, 0)))
        WRITES.mkdir()
        Path("ledgers").touch()
        network.run(PROGRAMS / "brantctl", "keygen", "key")
        for name in NAMES:
            network.add_node(name, ADDRESSES[name])

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def start(self, name: str) -> None:
        command = [
            "ip", "netns", "exec", name, str(PROGRAMS / "brantd"), "--name", name,
            "--listen", f"{ADDRESSES[name]}:7470", "--key-file", "key", "--data-dir", name,
            "--control", f"{name}.sock", "--journal", self.journal,
            "--module", str(HERE / "soak.so"),
            *(word for seed in NAMES for word in ("--seed", f"{ADDRESSES[seed]}:7470")),
            *(word for setting in ("cpus=none", f"soak.node={NAMES.index(name)}", *self.settings)
              for word in ("--set", setting))]
        with open(f"{name}.log", "a") as log:
            self.processes[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log,
                                                    stderr=log, start_new_session=True)
        self.lives.append(Life(f"{name}, started at {self.seconds:.0f} s"))
        self.living[name] = (time.monotonic(), self.lives[-1])

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        process.kill()
        self.judge_exit(name, process.wait(), -9)

    def stop(self, name: str) -> None:
        process = self.processes.pop(name)
        process.terminate()
        self.wait_until(lambda: process.poll() is not None)
        process.kill()
        self.judge_exit(name, process.wait(), 0)

    def judge_exit(self, name: str, status: int, expected: int | None) -> None:
        self.exits.expect(status == expected, "{} ended with status {} at {:.0f} s",
                          name, status, self.seconds)

    def supervise(self) -> None:
        for name, process in list(self.processes.items()):
            if (status := process.poll()) is not None:
                self.judge_exit(name, status, None)
                if status == 2:
                    raise Failure(Path(f"{name}.log").read_text(errors="replace").splitlines()[-1])
                self.start(name)
        if time.monotonic() - self.sampled >= SAMPLE_SECONDS:
            self.sampled = time.monotonic()
            for name, process in self.processes.items():
                born, life = self.living[name]
                with contextlib.suppress(KeyError, OSError):  # It has just died.
                    life.samples[self.sampled - born] = holdings(process.pid)

    def wait_until(self, is_done: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
        deadline = time.monotonic() + seconds
        while not is_done():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(LOOK_SECONDS, left))
            self.supervise()
        return True

    def wait(self, seconds: float) -> None:
        self.wait_until(lambda: False, seconds)

    @staticmethod
    def is_whole() -> bool:
        """Whether every node has all five as up and reachable."""
        return all(sum(member["status"] == "up" and member["reachable"]
                       for member in query(name, "members") or ()) == len(NAMES) for name in NAMES)

    def await_progress(self) -> str:
        """Wait for new writes of every node and to every target. Return what is missing, if any."""
        if not self.wait_until(self.is_whole):
            return "the five are not one cluster"
        sent = {path: path.stat().st_size // history.SLOT.size for path in WRITES.iterdir()}

        def missing() -> str:
            served = {(NAMES[int(path.name) % len(NAMES)], slot.target) for path in WRITES.iterdir()
                      for slot in history.read_slots(path, sent.get(path, 0)) if slot.sequence}
            targets = set(range(history.TARGETS)) - {target for _, target in served}
            return ", ".join([*sorted(set(NAMES) - {name for name, _ in served}),
                              *map(history.history_of, targets)])

        return "" if self.wait_until(lambda: not missing()) else f"no progress for {missing()}"
