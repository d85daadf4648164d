#!/usr/bin/python3
"""Run Brant, its peers and the bare-loop floor in turn, and print their medians and ratios."""

import argparse
import contextlib
import datetime
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from pathlib import Path

import chart
import interrupts
import table
from demo import PROGRAMS, Failure
from matchups import CASES, NAMES, PEERS, Case, Trial
from peers import ROOT, Peer, every_peer
from programs import output_of
from results import Results, Run, load, this_machine
from standings import is_hopeless
from trials import measure_brant, measure_peer

OTHERS = (*PEERS, "floor")
ROUNDS_MAX = 100
SECONDS_MIN, SECONDS_MAX = 0.01, 20


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.split(",")
        for name in chosen:
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return [name for name in known if name in chosen]
    return parse


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=some_of(CASES), default=list(CASES), metavar="A,B",
                        help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--peers", type=some_of(OTHERS), default=OTHERS, metavar="A,B",
                        help=f"of {', '.join(OTHERS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="3 by default")
    parser.add_argument("--seconds", type=float, default=2, metavar="N",
                        help="about how long each run is timed for, after warm-up; 2 by default")
    parser.add_argument("--repeat-all", action="store_true",
                        help="repeat even the peers that are far behind the best")
    parser.add_argument("--pekko-classpath", default=os.environ.get("PEKKO_CLASSPATH", ""),
                        metavar="JARS", help="by default $PEKKO_CLASSPATH, or from conda-forge")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--results", type=Path, metavar="FILE",
                       help="a new file for the raw results; by default under the build folder")
    files.add_argument("--redraw", type=Path, metavar="FILE",
                       help="run nothing, but make the tables and the chart from these results")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="by default the results' file, with .svg as its ending")
    options = parser.parse_args()
    if not 1 <= options.rounds <= ROUNDS_MAX:
        parser.error(f"--rounds takes 1 to {ROUNDS_MAX}")
    if not SECONDS_MIN <= options.seconds <= SECONDS_MAX:
        parser.error(f"--seconds takes {SECONDS_MIN} to {SECONDS_MAX}")
    if options.results and os.path.lexists(options.results):
        parser.error(f"{options.results} exists; name a new file, or read it with --redraw")
    dated = PROGRAMS / time.strftime("bench/compare/results-%Y%m%d-%H%M%S.json")
    options.results = (options.redraw or options.results or dated).resolve()
    options.chart = (options.chart or options.results.with_suffix(".svg")).resolve()
    if options.chart == options.results:
        parser.error("the chart would replace the results")
    for path in (options.results, options.chart):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"{path} is not a file in a folder that exists")
    return options


def brant_version() -> str:
    facts = PROGRAMS / "meson-info"
    version = json.loads((facts / "intro-projectinfo.json").read_text())["version"]
    settings = {option["name"]: option["value"] for option in
                json.loads((facts / "intro-buildoptions.json").read_text())}
    details = [f"-O{settings['optimization']}"]
    if settings["b_sanitize"] not in ("none", []):
        details.append("with a sanitizer")
    with contextlib.suppress(Failure):
        details.append(output_of(["git", "-C", str(ROOT), "describe", "--always", "--dirty"]))
    return f"{version} ({', '.join(details)})"


def prepare(peers: dict[str, Peer], chosen: Collection[str], results: Results) -> None:
    results.versions["brant"] = brant_version()
    needed = {trial.runner for name in results.cases for trial in CASES[name].trials()}
    for name, peer in peers.items():
        if name in needed and name not in chosen:
            results.absent[name] = "not chosen"
        elif name in needed:
            try:
                peer.build()
                results.versions[name] = peer.version()
            except Failure as failure:
                results.absent[name] = str(failure)
                print(f"Going on without {NAMES[name]}: {failure}", file=sys.stderr)


def run_trial(peers: dict[str, Peer], trial: Trial, number: int, seconds: float) -> Run:
    began = time.monotonic()
    try:
        run = Run(number, *trial, measure_brant(trial, seconds) if trial.runner == "brant" else
                  measure_peer(peers[trial.runner], trial, seconds))
    except (Failure, ValueError) as failure:
        run = Run(number, *trial, failure=str(failure))
    run.took_seconds = round(time.monotonic() - began, 1)
    return run


def show_progress(case: Case, run: Run) -> None:
    outcome = (table.amount(case, run.figure) if run.figure else
               f"failed: {run.failure}" if run.failure else "not repeated: far behind")
    remark = f" ({case.remark})" if case.remark and run.runner == "brant" else ""
    print(f"Round {run.round}  {run.runner:<7}{run.workload:<18}{run.took_seconds:5.1f} s  "
          f"{outcome}{remark}", file=sys.stderr)


def compare(options: argparse.Namespace, results: Results) -> None:
    peers = every_peer(options.pekko_classpath)
    with tempfile.TemporaryDirectory(prefix="brant-compare-") as folder, contextlib.chdir(folder):
        prepare(peers, options.peers, results)
        trials = {trial: CASES[name] for name in results.cases for trial in CASES[name].trials()
                  if trial.runner not in results.absent}
        for number in range(1, results.rounds + 1):
            for trial, case in trials.items():
                is_dropped = not options.repeat_all and is_hopeless(results, case, trial)
                results.runs.append(Run(number, *trial) if is_dropped else
                                    run_trial(peers, trial, number, results.seconds))
                results.save(options.results)
                show_progress(case, results.runs[-1])
    results.is_finished = True
    results.save(options.results)


def present(options: argparse.Namespace, results: Results) -> None:
    print(table.report(results), flush=True)
    options.chart.write_text(chart.draw(results), encoding="utf-8")
    print(f"\nResults: {options.results}\nChart: {options.chart}", file=sys.stderr)


def compare_and_present(options: argparse.Namespace) -> bool:
    """Returns whether everything that was chosen ran."""
    began = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
    results = Results(began, this_machine(), options.cases, options.rounds, options.seconds)
    results.save(options.results)
    with interrupts.deferred():
        try:
            compare(options, results)
        finally:
            present(options, results)
    missing = set(results.absent) & set(options.peers)
    return not missing and not any(run.failure for run in results.runs)


def main() -> None:
    options = read_options()
    try:
        if options.redraw:
            present(options, load(options.results))
        elif not compare_and_present(options):
            raise Failure("a run failed, or a peer is absent; the notes under the tables say why")
    except (Failure, OSError) as failure:
        sys.exit(f"brant-compare: {failure}")


if __name__ == "__main__":
    main()
