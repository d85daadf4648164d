"""The form of a check's outcome, and the rules for ledgers and for memory."""

import statistics
from dataclasses import dataclass, field
from typing import Any

EXAMPLES_MAX = 5
LIFE_MIN_SECONDS = 180
GROWTH_MAX = {"resident_kib": 2048, "descriptors": 6, "threads": 4}


@dataclass
class Verdict:
    claim: str
    checked: int = 0
    violations: int = 0
    examples: list[str] = field(default_factory=list)

    def fail(self, example: str) -> None:
        self.violations += 1
        if len(self.examples) < EXAMPLES_MAX:
            self.examples.append(example)

    def expect(self, holds: object, example: str, *values: object) -> None:
        """The example is formatted with the values, and only if it is needed."""
        self.checked += 1
        if not holds:
            self.fail(example.format(*values))


def balances(ledger: Any) -> bool:
    ended = sum(ledger[column] for column in ("handled", "transmitted", "unconfirmed", "in_flight"))
    return bool(ledger["sent"] + ledger["received"] == ended + sum(ledger["dead_letters"].values()))


def is_at_rest(ledger: Any) -> bool:
    return balances(ledger) and not ledger["in_flight"]


def judge_ledgers(at_rest: list[Any], at_stops: list[Any]) -> Verdict:
    verdict = Verdict("ledgers balance, at rest and at each stop")
    for ledger in at_rest:
        verdict.expect(is_at_rest(ledger), "at rest: {}", ledger)
    for ledger in at_stops:
        verdict.expect(balances(ledger), "at a stop: {}", ledger)
    return verdict


@dataclass
class Life:
    """What one process held, by its age in seconds. A sample has the keys of GROWTH_MAX."""

    name: str
    samples: dict[float, dict[str, int]] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return max(self.samples, default=0)

    def medians(self, third: int) -> dict[str, int]:
        start, end = self.seconds * third / 3, self.seconds * (third + 1) / 3
        samples = [sample for age, sample in self.samples.items() if start <= age <= end]
        return {key: statistics.median_low(sample[key] for sample in samples) for key in GROWTH_MAX}


def long_lives(lives: list[Life]) -> list[Life]:
    return [life for life in lives if life.seconds >= LIFE_MIN_SECONDS]


def judge_memory(lives: list[Life]) -> Verdict:
    """The first third of a life is its warm-up, and the last is compared with the second."""
    verdict = Verdict("memory, descriptors and threads stay flat")
    for life in long_lives(lives):
        middle, last = life.medians(1), life.medians(2)
        verdict.expect(all(last[key] - middle[key] <= most for key, most in GROWTH_MAX.items()),
                       "{} grew from {} to {}", life.name, middle, last)
    return verdict
