#!/usr/bin/python3
"""Run five nodes on PostgreSQL under load and random faults, and then check their history.

It exits 0 if every check holds. Otherwise it exits 1, and keeps the logs and the history.
"""

import argparse
import collections
import dataclasses
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faults
import history
import interrupts
import network
import postgres
import verdicts
from demo import Failure
from fleet import ADDRESSES, DATABASE, NAMES, WRITES, Fleet, query
from verdicts import Verdict


def tell(fleet: Fleet, text: str) -> None:
    """The file has the time of day too, by which to find the place in the nodes' logs."""
    line = f"{int(fleet.seconds) // 60:3}:{int(fleet.seconds) % 60:02}  {text}"
    print(line, file=sys.stderr, flush=True)
    with open("faults.log", "a") as log:
        print(time.strftime("%FT%TZ", time.gmtime()), line, file=log)


def open_database(server: postgres.Server) -> str:
    """Let the nodes reach the server through the bridge, and return their URL."""
    network.run("ip", "address", "add", f"{ADDRESSES[DATABASE]}/24", "dev", "switch")
    # A bridge otherwise takes the lowest address of its ports, and changes it as they come.
    network.run("ip", "link", "set", "switch", "address", "02:00:00:00:00:01")
    with (server.data / "pg_hba.conf").open("a") as rules:
        print("host all all samenet scram-sha-256", file=rules)
    server.sql("SELECT pg_reload_conf()")
    return server.url().replace(f"@{postgres.HOST}:", f"@{ADDRESSES[DATABASE]}:")


def torment(fleet: Fleet, options: argparse.Namespace, progress: Verdict) -> dict[str, Any]:
    """Deal faults until the time is up, or the cluster does not recover from one."""
    counts: collections.Counter[str] = collections.Counter()
    slowest = 0.0
    began, seconds = fleet.seconds, float(options.minutes) * 60
    for fault in faults.deal(options.seed, options.faults,
                             lambda: fleet.seconds > began + seconds / 3, not options.spare_nobody):
        tell(fleet, str(fault))
        counts[fault.kind] += 1
        faults.inflict(fleet, fault)
        healed = fleet.seconds
        problem = fleet.await_progress()
        slowest = max(slowest, fleet.seconds - healed)
        progress.expect(not problem, "after the {}, at {:.0f} s: {}", fault, healed, problem)
        if problem or fleet.seconds > began + seconds:
            break
    return {"faults": dict(sorted(counts.items())), "slowest_recovery_seconds": round(slowest, 1)}


def come_to_rest(fleet: Fleet) -> list[Any]:
    """End the load, and wait for the last asks and deliveries. Return the ledgers."""
    ledgers: dict[str, Any] = {}

    def is_quiet(name: str) -> bool:
        if ledger := query(name, "ledger"):
            ledgers[name] = {"node": name, **ledger}
        asks = query(name, "asks")
        return bool(ledger and verdicts.is_at_rest(ledger) and asks and not asks["pending"])

    for name in NAMES:
        query(name, "ask", "/user/writer", "soak_rest", "{}")
    fleet.wait_until(lambda: all(map(is_quiet, NAMES)))
    # An account passivates only once its outbox is empty.
    fleet.wait_until(lambda: all(
        not shard["entities"] for shard in query(NAMES[0], "shards", "account") or ()))
    fleet.wait_until(lambda: all([is_quiet(name) for name in NAMES]))
    return list(ledgers.values())


def soak(options: argparse.Namespace, server: postgres.Server) -> dict[str, Any]:
    fleet = Fleet(open_database(server), [f"soak.rate={options.rate}", *options.set])
    progress = Verdict("writes go on after each fault")
    tell(fleet, f"starting five nodes, with seed {options.seed}")
    for name in NAMES:
        fleet.start(name)
    if problem := fleet.await_progress():
        raise Failure(f"before any fault, {problem}")
    report = {"seed": options.seed, **torment(fleet, options, progress)}
    tell(fleet, "coming to rest")
    at_rest = come_to_rest(fleet)
    for name in NAMES:
        fleet.stop(name)
    report["seconds"] = round(fleet.seconds)
    tell(fleet, "checking the history")
    with open("journal.tsv", "w") as file:
        subprocess.run([*server.psql("postgres"), "-c", history.EXPORT], stdout=file, check=True)
    checks, outcomes = history.check(Path())
    at_stops = [json.loads(line) for line in Path("ledgers").read_text().splitlines()]
    checks |= {"ledgers": verdicts.judge_ledgers(at_rest, at_stops), "exits": fleet.exits,
               "progress": progress, "memory": verdicts.judge_memory(fleet.lives)}
    for name in sorted(set(NAMES) - {ledger["node"] for ledger in at_rest}):
        checks["ledgers"].fail(f"{name} never gave its ledger at rest")
    Path("memory.json").write_text(json.dumps([dataclasses.asdict(it) for it in fleet.lives]))
    return report | {
        "processes": len(fleet.lives), "incarnations": len(list(WRITES.iterdir())),
        "writes": outcomes,
        "memory": [{"process": life.name, "seconds": round(life.seconds), "middle": life.medians(1),
                    "last": life.medians(2)} for life in verdicts.long_lives(fleet.lives)],
        "checks": {name: dataclasses.asdict(verdict) for name, verdict in checks.items()},
        "passed": not any(verdict.violations for verdict in checks.values())}


def print_report(report: dict[str, Any]) -> None:
    print(f"\nSeed {report['seed']}: {report['seconds']} s, {report['processes']} processes, "
          f"{report['incarnations']} incarnations. "
          f"The slowest recovery took {report['slowest_recovery_seconds']} s.")
    for title in ("faults", "writes"):
        print(f"\n{title.capitalize()}")
        for label, count in report[title].items():
            print(f"  {label:<22}{count:>12,}")
    print("\nMedians of the middle and the last third of each life of "
          f"{verdicts.LIFE_MIN_SECONDS} s or more")
    for life in report["memory"]:
        changes = (f"{key} {life['middle'][key]:,} to {last:,}"
                   for key, last in life["last"].items())
        print(f"  {life['process']}, for {life['seconds']} s: {', '.join(changes)}")
    print("\nChecks" if report["memory"] else "  none\n\nChecks")
    for check in report["checks"].values():
        word = "FAILED" if check["violations"] else "ok" if check["checked"] else "not judged"
        count = f"{check['violations']:,} of " if check["violations"] else ""
        print(f"  {word:<12}{check['claim']} ({count}{check['checked']:,})")
        for example in check["examples"]:
            print(f"{'':<16}{example}")
    print("\nThe soak passed." if report["passed"] else "\nThe soak FAILED.")


def run_inside(options: argparse.Namespace) -> int:
    os.chdir(folder := network.settle_in())
    tempfile.tempdir = str(folder)
    network.run("ip", "link", "set", "lo", "up")
    # Connections of nodes that were killed behind a cut linger, so the server needs room for more.
    with postgres.Server(listen_addresses="0.0.0.0", max_connections="300") as server:
        try:
            report = soak(options, server)
        finally:
            Path("postgresql.log").write_text(server.log())
    Path("report.json").write_text(json.dumps(report))
    if options.json:
        print(json.dumps(report))
    else:
        print_report(report)
    return 0 if report["passed"] else 1


def run_outside(options: argparse.Namespace) -> int:
    with interrupts.deferred():
        folder, status = tempfile.mkdtemp(prefix="brant-soak-"), 0
        try:
            # PostgreSQL refuses to run as root.
            status = network.run_isolated(folder, user="nobody")
        finally:
            if (status or options.keep) and os.listdir(folder):
                print(f"The logs and the history are in {folder}", file=sys.stderr)
            else:
                shutil.rmtree(folder)
    return status


def within(kind: Callable[[str], float], least: int, most: int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}")
        return kind(text)
    return number


def main() -> None:
    parser = argparse.ArgumentParser(prog="brant-soak", description=__doc__)
    parser.add_argument("--minutes", type=within(float, 0, 1440), default=30,
                        help="no fault but the first begins after this long (default: 30)")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000),
                        help="chooses the faults (default: at random)")
    parser.add_argument("--rate", type=within(int, 20, 10_000), default=100,
                        help="writes a second from each node (default: 100)")
    parser.add_argument("--faults", nargs="+", choices=faults.KINDS, default=list(faults.KINDS),
                        metavar="KIND", help=f"only these, of: {', '.join(faults.KINDS)}")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE",
                        help="a config key for every node")
    parser.add_argument("--spare-nobody", action="store_true",
                        help="also strike the node that is otherwise kept alive to show leaks")
    parser.add_argument("--keep", action="store_true", help="keep the logs even if all is well")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    options = parser.parse_args()
    try:
        sys.exit(run_inside(options) if network.is_isolated() else run_outside(options))
    except (Failure, OSError, RuntimeError, subprocess.SubprocessError) as failure:
        sys.exit(f"brant-soak: {failure}")


if __name__ == "__main__":
    main()
