"""The results as Markdown."""

from collections.abc import Iterator
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, Context

from matchups import NAMES, PEERS, Case, Trial
from results import Results
from standings import Score, Standing, standings


def digits(value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    return f"{Context(prec=3, rounding=rounding).create_decimal(f'{value:.12e}'):,f}"


def times(ratio: float) -> str:
    # Rounded down, so that a near miss does not read as its target.
    return f"{digits(ratio, ROUND_DOWN)}×"


def amount(case: Case, figure: float) -> str:
    return f"{digits(figure * case.unit.scale)} {case.unit.symbol}"


def spread(case: Case, score: Score | None) -> str:
    if not score:
        return ""
    median, least, most = (digits(figure * case.unit.scale) for figure in
                           (score.median, min(score.figures), max(score.figures)))
    details = f"{least}–{most}" if len(score.figures) > 1 else "one run"
    if len(case.workloads) > 1 and score.trial.runner in PEERS:
        details += "; 1 core" if score.trial.workload.endswith("/1") else "; 2 cores"
    return f"{median} ({details})"


def target(case: Case) -> str:
    parts = [f"{case.ratio:g}×"] if case.ratio else []
    if case.against:
        parts[0] += f" {NAMES[case.against]}"
    if case.bound:
        parts.append(f"{case.bound * case.unit.scale:g} {case.unit.symbol}")
    return " and ".join(parts)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([head, "|---" * len(header) + "|", *body])


def title(case: Case) -> str:
    return case.label.replace(case.name, f"`{case.name}`", 1)


def verdict_row(standing: Standing) -> list[str]:
    case, best, rival = standing.case, standing.best, standing.rival
    ratio = times(standing.ratio) if standing.ratio else ""
    if ratio and rival and rival != best:
        ratio += f" {NAMES[rival.trial.runner]}"
    return [title(case), case.unit.symbol, spread(case, standing.brant) or "no figure",
            f"{NAMES[best.trial.runner]} {spread(case, best)}" if best else "none", ratio,
            spread(case, standing.floor), target(case), standing.verdict()]


def peer_cell(standing: Standing, peer: str) -> str:
    results, case = standing.results, standing.case
    if peer not in case.peers:
        return ""
    if peer in results.absent:
        return "absent"
    if score := standing.score_of(peer):
        is_dropped = any(not run.figure and not run.failure for run in results.runs_of(score.trial))
        return spread(case, score) + (" †" if is_dropped else "")
    has_failed = any(results.failures(Trial(peer, workload)) for workload in case.workloads)
    return "failed" if has_failed else "not run"


def notes(results: Results, rows: list[Standing]) -> Iterator[str]:
    machine = results.machine
    if not results.is_finished:
        yield "**The run was cut short**, so some figures rest on fewer rounds."
    yield (f"Medians, with the least and the most. Rounds: {results.rounds}, with each run timed "
           f"for about {results.seconds:g} s. A ratio above 1 favours Brant.")
    if any(not run.figure and not run.failure for run in results.runs):
        yield "† Not repeated in every round, as it was over twice as bad as the best peer."
    if not machine.has_avx512 and any(row.case.needs_avx512 for row in rows):
        yield "The targets of `remote/*` are halved, as this CPU has no AVX-512."
    if any("zeromq" in row.case.peers for row in rows):
        yield "Between processes, Brant encrypts. The peers use plain TCP on loopback."
    for runner, why in results.absent.items():
        yield f"Absent: {NAMES[runner]} ({why})."
    for run in results.runs:
        if run.failure:
            yield (f"Failed: {NAMES[run.runner]} at `{run.workload}` in round {run.round} "
                   f"({run.failure}).")
    yield (f"{machine}; {machine.memory_gib:g} GiB; {machine.system}. Begun at {results.began}, "
           f"at a load average of {machine.load:g}.")
    yield "; ".join(f"{NAMES[runner]} {text}" for runner, text in results.versions.items()) + "."


def report(results: Results) -> str:
    rows = standings(results)
    return "\n\n".join([
        markdown(["Case", "Unit", "Brant", "Best peer", "Ratio", "Floor", "Target", "Verdict"],
                 [verdict_row(row) for row in rows]),
        markdown(["Beside", "Unit", *(NAMES[peer] for peer in PEERS)],
                 [[title(row.case), row.case.unit.symbol, *(peer_cell(row, peer) for peer in PEERS)]
                  for row in rows]),
        "\n".join(f"- {note}" for note in notes(results, rows))])
