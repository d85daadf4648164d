"""The arithmetic: medians, the best peer, the ratio, and whether a target is met."""

import statistics
from dataclasses import dataclass

from matchups import CASES, NAMES, Case, Trial
from results import Results

# A peer that has never come within this factor of the best one is not repeated.
HOPELESS_FACTOR = 2


@dataclass
class Score:
    trial: Trial
    figures: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.figures)


def best_score(results: Results, case: Case, trials: list[Trial]) -> Score | None:
    scores = [Score(trial, figures) for trial in trials if (figures := results.figures(trial))]
    return max(scores, key=lambda score: case.unit.merit(score.median)) if scores else None


def is_hopeless(results: Results, case: Case, trial: Trial) -> bool:
    figures = results.figures(trial)
    best = best_score(results, case, case.peer_trials())
    if not figures or not best or trial not in case.peer_trials() or trial.runner == case.against:
        return False
    return all(case.unit.advantage(best.median, figure) > HOPELESS_FACTOR for figure in figures)


class Standing:
    """One case's outcome. `rival` is the peer that the ratio is to."""

    def __init__(self, results: Results, name: str) -> None:
        self.results = results
        self.case = case = CASES[name].on_machine(results.machine.has_avx512)
        self.field = [trial for trial in case.peer_trials() if case.against in ("", trial.runner)]
        self.brant = self.score_of("brant")
        self.floor = self.score_of("floor")
        self.best = best_score(results, case, case.peer_trials())
        self.rival = best_score(results, case, self.field)
        self.ratio = (case.unit.advantage(self.brant.median, self.rival.median)
                      if self.brant and self.rival else None)

    def score_of(self, runner: str) -> Score | None:
        trials = [trial for trial in self.case.trials() if trial.runner == runner]
        return best_score(self.results, self.case, trials)

    def lacking(self) -> list[str]:
        """The peers that the ratio should take in, but that have a workload with no figure."""
        return list(dict.fromkeys(
            NAMES[trial.runner] for trial in self.field if not self.results.figures(trial)))

    def outcome(self) -> str:
        case = self.case
        if not self.brant:
            return "unknown: no figure for Brant"
        if not case.ratio and not case.bound:
            return "no target"
        holds = {}
        if case.bound:
            holds["figure"] = case.unit.advantage(self.brant.median, case.bound) >= 1
        if case.ratio and self.ratio:
            holds["ratio"] = self.ratio >= case.ratio
        met = [part for part in holds if holds[part]]
        if len(met) < len(holds):
            return f"missed: only the {met[0]} is met" if met else "missed"
        if case.ratio and not self.ratio:
            return "unknown: no peer to compare with"
        if case.ratio and self.lacking():
            return f"met in an incomplete field, without {', '.join(self.lacking())}"
        return "met"

    def verdict(self) -> str:
        failures = self.results.failures(Trial("brant", self.case.name))
        if self.brant and failures:
            runs = len(failures) + len(self.brant.figures)
            return f"{self.outcome()}; Brant failed {len(failures)} of {runs} runs"
        return self.outcome()


def standings(results: Results) -> list[Standing]:
    return [Standing(results, name) for name in results.cases]
