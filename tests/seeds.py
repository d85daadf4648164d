#!/usr/bin/env python3
"""Runs a range of seeds through every seeded test, and lists those that fail."""

import argparse
import json
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

# Each program, and a pattern for those of its tests that take BRANT_SEEDS.
SEEDED = {
    "remoting/data_types/test_data_types": "every_type_obeys",
    "test_membership_storms": "no_fault_leaves",
    "test_chaos": "",
    "test_stream_stages": "replies_out|nothing_passes|each_|chains_|junctions_|an_overflow",
    "test_sim_remoting": "remoting_keeps",
    "test_sim_cluster_storms": "",
    "test_sharding_storms": "",
    "test_sim_data_storms": "",
    "test_delivery_storms": "",
    "test_sim_topics": "storms_",
    "test_sim_push": "every_emit",
}
CHUNK_SEEDS = 200
GRACE_SECONDS = 5


def seed_range(text):
    match = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", text)
    if not match or not 0 < int(match[1]) <= int(match[2] or match[1]) < 2**63:
        raise argparse.ArgumentTypeError("give one seed from 1 up, or a range such as 1-20000")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def seeded_tests(folder, only):
    for program, pattern in SEEDED.items():
        if not re.search(only, program):
            continue
        if not (folder / program).exists():
            sys.exit(f"{folder / program} is missing: run ./run build first")
        names = subprocess.check_output([folder / program, "--list"], text=True).split()
        names = [name for name in names if re.match(pattern, name)]
        if not names:
            sys.exit(f"{program} has no test that matches '{pattern}'")
        yield from ((program, name) for name in names)


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command, first, last, timeout):
    """The status and the output. SIGALRM has a test that hangs name its seed."""
    with subprocess.Popen(command, env=os.environ | {"BRANT_SEEDS": f"{first}-{last}"},
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as process:
        for ending in signal.SIGALRM, signal.SIGKILL, None:
            try:
                output = process.communicate(timeout=timeout)[0]
                return process.returncode, output
            except subprocess.TimeoutExpired:
                process.send_signal(ending)
                timeout = GRACE_SECONDS if ending == signal.SIGALRM else None


def run_to_failure(folder, program, name, first, last, timeout):
    """The record of a run from `first`, up to `last` or to a seed that fails."""
    before = cpu_seconds()
    status, output = run([folder / program, name], first, last, timeout)
    record = {"program": program, "test": name, "first": first, "last": last,
              "cpu_seconds": round(cpu_seconds() - before, 3)}
    if status:
        named = re.search(r"^replay: BRANT_SEEDS=(\d+) ", output, re.MULTILINE)
        record |= {"last": int(named[1]) if named else last, "status": status,
                   "failed": named[1] if named else f"{first}-{last}", "output": output[-2000:]}
    return record


class Log:
    """One line of JSON for each run, so that a sweep goes on where it was stopped."""

    def __init__(self, path):
        self.path = path
        self.records = {}
        for line in path.read_text().splitlines() if path.exists() else []:
            try:
                self.remember(json.loads(line))
            except (ValueError, KeyError, TypeError):
                sys.exit(f"{path} has a line that is no record of a sweep: {line[:80]}")

    def remember(self, record):
        self.records.setdefault((record["program"], record["test"]), []).append(record)

    def add(self, record):
        self.remember(record)
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def missing(self, test, seeds):
        """The parts of `seeds` that the test has yet to run."""
        gaps, start = [], seeds.start
        for record in sorted(self.records.get(test, []), key=lambda record: record["first"]):
            gaps.append(range(start, min(record["first"], seeds.stop)))
            start = max(start, record["last"] + 1)
        return [gap for gap in gaps + [range(start, seeds.stop)] if gap]


def replay(folder, record):
    return f"BRANT_SEEDS={record['failed']} {folder / record['program']} {record['test']}"


def sweep(folder, tests, seeds, log, timeout):
    for start in seeds[::CHUNK_SEEDS]:
        chunk = range(start, min(start + CHUNK_SEEDS, seeds.stop))
        for test in tests:
            while gaps := log.missing(test, chunk):
                record = run_to_failure(folder, *test, gaps[0][0], gaps[0][-1], timeout)
                log.add(record)
                if "failed" in record:
                    print("failed:", replay(folder, record), flush=True)


def report(folder, tests, seeds, log):
    """Print what the log holds. Returns whether all of the seeds have run and passed."""
    failures, is_whole = [], True
    print(f"{'program':<24}{'seeds':>8}{'failed':>8}{'CPU s/1,000':>13}")
    for program in dict(tests):
        own = [test for test in tests if test[0] == program]
        done = len(seeds) - max(sum(map(len, log.missing(test, seeds))) for test in own)
        runs = [log.records.get(test, []) for test in own]
        cost = sum(sum(record["cpu_seconds"] for record in records) /
                   sum(record["last"] - record["first"] + 1 for record in records)
                   for records in runs if records)
        failed = [record for records in runs for record in records
                  if "failed" in record and record["last"] in seeds]
        print(f"{Path(program).name:<24}{done:>8}{len(failed):>8}{1000 * cost:>13.1f}")
        failures += failed
        is_whole &= done == len(seeds)
    for record in failures:
        print(replay(folder, record))
    return is_whole and not failures


def main():
    build = Path(os.environ.get("BRANT_BUILD", Path(__file__).parent.parent / "build"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=seed_range, help="such as 1-20000")
    parser.add_argument("--only", default="", type=re.compile, metavar="PATTERN",
                        help="run only the programs whose names match")
    parser.add_argument("--log", type=Path, default=build / "seeds.jsonl",
                        help="what it records is not run again (default: %(default)s)")
    parser.add_argument("--timeout", type=float, default=900, metavar="SECONDS",
                        help=f"for {CHUNK_SEEDS} seeds of one test (default: %(default)s)")
    parser.add_argument("--report", action="store_true", help="only print what the log holds")
    options = parser.parse_args()
    folder = build / "tests"
    tests = list(seeded_tests(folder, options.only))
    if not tests:
        parser.error(f"--only matches none of {', '.join(SEEDED)}")
    log = Log(options.log)
    try:
        if not options.report:
            sweep(folder, tests, options.seeds, log, options.timeout)
    except KeyboardInterrupt:
        print("\nstopped: the same command goes on from here")
    return 0 if report(folder, tests, options.seeds, log) else 1


if __name__ == "__main__":
    sys.exit(main())
