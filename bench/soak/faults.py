"""The faults that a seed deals, and how each is done and healed."""

import itertools
import json
import random
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fleet import DATABASE, NAMES, Cut, Fleet, query, shape_network

ELDER = NAMES[-1]  # Its process lasts the whole run, so that a slow leak has time to show.


@dataclass
class Fault:
    kind: str
    victims: list[str]
    seconds: float
    loss_percent: int
    is_outward: bool  # For a cut of one direction: whether it is the one from the victims.

    def __str__(self) -> str:
        return "".join([self.kind, f" of {', '.join(self.victims)}" if self.victims else "",
                        f" for {self.seconds:.1f} s" if self.seconds else "",
                        f", with {self.loss_percent}% loss" if self.loss_percent else ""])

    def others(self) -> list[str]:
        return [name for name in NAMES if name not in self.victims]

    def one_way(self, others: list[str]) -> list[Cut]:
        ends = (self.victims, others) if self.is_outward else (others, self.victims)
        return list(itertools.product(*ends))

    def both_ways(self, others: list[str]) -> list[Cut]:
        return [*itertools.product(self.victims, others), *itertools.product(others, self.victims)]


def kill(fleet: Fleet, fault: Fault) -> None:
    for name in fault.victims:
        fleet.kill(name)
    fleet.wait(fault.seconds)
    for name in fault.victims:
        fleet.start(name)


def pause(fleet: Fleet, fault: Fault) -> None:
    for name in fault.victims:
        fleet.processes[name].send_signal(signal.SIGSTOP)
    fleet.wait(fault.seconds)
    for name in fault.victims:
        fleet.processes[name].send_signal(signal.SIGCONT)


def restart(fleet: Fleet, fault: Fault) -> None:
    for name in fault.victims:
        fleet.stop(name)
        fleet.start(name)
        fleet.wait_until(lambda: query(name, "ready", "--once") is not None)


def rival(fleet: Fleet, fault: Fault) -> None:
    """Leases stop a node before its entities get successors, so other faults seldom fence one."""
    for name in fault.victims:
        query(name, "tell", "/user/writer", "soak_rivals",
              json.dumps({"duration_ms": int(fault.seconds * 1000)}))
    fleet.wait(fault.seconds)


def endure(fleet: Fleet, fault: Fault) -> None:
    fleet.wait(fault.seconds)


class Kind(NamedTuple):
    act: Callable[[Fleet, Fault], None]
    victims: tuple[int, int]  # The fewest and the most.
    seconds: tuple[float, float]
    cuts: Callable[[Fault], list[Cut]] = lambda _: []


# A member is unreachable after about 2 s of silence, and removed after about 4 s.
KINDS = {
    "kill": Kind(kill, (1, 2), (0, 7)),
    "short-pause": Kind(pause, (1, 2), (0.2, 1.5)),
    "long-pause": Kind(pause, (1, 2), (2, 9)),
    "partition": Kind(endure, (1, 2), (1, 10), lambda it: it.both_ways(it.others())),
    "one-way": Kind(endure, (1, 2), (1, 10), lambda it: it.one_way(it.others())),
    "isolation": Kind(endure, (1, 2), (2, 10), lambda it: it.both_ways([*it.others(), DATABASE])),
    "database-cut": Kind(endure, (1, 4), (1, 8), lambda it: it.one_way([DATABASE])),
    "loss": Kind(endure, (0, 0), (3, 10)),
    "rivals": Kind(rival, (1, 3), (2, 5)),
    "rolling-restart": Kind(restart, (4, 4), (0, 0)),
}


def deal(seed: int, kinds: list[str], spares_elder: Callable[[], bool],
         has_elder: bool = True) -> Iterator[Fault]:
    """Each round has every kind once. Sparing the elder changes the victims, and no later draw."""
    dice = random.Random(seed)
    while True:
        for name in dice.sample(kinds, len(kinds)):
            kind = KINDS[name]
            is_spared = has_elder and (kind.act in (kill, restart) or spares_elder())
            spared = ELDER if is_spared else None
            victims = [node for node in dice.sample(NAMES, len(NAMES)) if node != spared]
            is_lossy = dice.random() < 0.25 or name == "loss"
            yield Fault(name, victims[:dice.randint(*kind.victims)], dice.uniform(*kind.seconds),
                        dice.randint(1, 20) if is_lossy else 0, dice.random() < 0.5)


def inflict(fleet: Fleet, fault: Fault) -> None:
    """When this returns, every node runs and the network is sound."""
    kind = KINDS[fault.kind]
    shape_network(kind.cuts(fault), fault.loss_percent)
    kind.act(fleet, fault)
    shape_network()
