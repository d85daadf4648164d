"""The raw results of a comparison, with the machine that gave them, and their JSON file."""

import json
import math
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from demo import Failure
from matchups import CASES, Trial

FORMAT = 1


@dataclass
class Machine:
    cpu: str
    cpus: int
    memory_gib: float
    has_avx512: bool
    is_virtual: bool
    system: str
    load: float

    def __str__(self) -> str:
        return (f"{self.cpu}, {self.cpus} {'virtual ' if self.is_virtual else ''}CPUs, "
                f"{'with' if self.has_avx512 else 'without'} AVX-512")


def this_machine() -> Machine:
    facts = dict(re.findall(r"^(.+?)\t*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = facts.get("flags", "").split()
    return Machine(
        cpu=facts.get("model name", platform.machine()), cpus=len(os.sched_getaffinity(0)),
        memory_gib=round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30, 1),
        has_avx512="avx512f" in flags, is_virtual="hypervisor" in flags,
        system=f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}",
        load=round(os.getloadavg()[0], 2))


@dataclass
class Run:
    """One trial in one round. With neither a figure nor a failure, it was left out as too slow."""

    round: int
    runner: str
    workload: str
    figure: float | None = None
    failure: str = ""
    took_seconds: float = 0

    def __post_init__(self) -> None:
        if self.figure is not None and not 0 < self.figure < math.inf:
            raise ValueError(f"{self.figure} is no figure")


@dataclass
class Results:
    began: str
    machine: Machine
    cases: list[str]
    rounds: int
    seconds: float
    versions: dict[str, str] = field(default_factory=dict)  # Of those that could run.
    absent: dict[str, str] = field(default_factory=dict)  # Why the others could not.
    is_finished: bool = False
    runs: list[Run] = field(default_factory=list)

    def runs_of(self, trial: Trial) -> list[Run]:
        return [run for run in self.runs if (run.runner, run.workload) == trial]

    def figures(self, trial: Trial) -> list[float]:
        return [run.figure for run in self.runs_of(trial) if run.figure is not None]

    def failures(self, trial: Trial) -> list[str]:
        return [run.failure for run in self.runs_of(trial) if run.failure]

    def save(self, path: Path) -> None:
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")
        draft.replace(path)


def load(path: Path) -> Results:
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format") != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        if unknown := set(stored["cases"]) - set(CASES):
            raise ValueError(f"there is no case {min(unknown)}")
        stored["machine"] = Machine(**stored["machine"])
        stored["runs"] = [Run(**run) for run in stored["runs"]]
        return Results(**stored)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise Failure(f"{path} does not hold results of brant-compare: {error}") from error
