#!/usr/bin/python3
"""Run brant-bench's journal cases on a throwaway store, and compare them with the baseline.

The stores are made under TMPDIR, so point that at the disk that you want to measure. Any further
flags go to brant-bench.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import postgres

BENCH = Path(__file__).resolve().parent / "brant-bench"
BACKENDS = ("memory", "leveldb", "postgresql")


@contextlib.contextmanager
def throwaway_store(backend: str) -> Iterator[str]:
    if backend == "postgresql":
        with postgres.Server() as server:
            yield server.url(server.create_database())
    elif backend == "leveldb":
        with tempfile.TemporaryDirectory(prefix="brant-journal-") as folder:
            yield f"leveldb:{folder}/journal"
    else:
        yield "memory:"


def measure(backend: str, flags: list[str]) -> None:
    with throwaway_store(backend) as url:
        result = subprocess.run([BENCH, "--benchmark_min_time=3", *flags, f"--journal={url}",
                                 "--benchmark_format=json"], stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit(result.stdout.decode(errors="replace") or result.returncode)
    rates = {report["name"]: report["items_per_second"]
             for report in json.loads(result.stdout)["benchmarks"]}
    for name, rate in rates.items():
        line = f"{backend:<11} {name:<21} {rate:>12,.0f} events/s"
        if name == "journal/write" and "journal/baseline" in rates:
            line += f"  {rate / rates['journal/baseline']:.1f} times the baseline"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--backend", action="append", choices=BACKENDS,
                        help="may be repeated; by default, leveldb and postgresql")
    options, flags = parser.parse_known_args()
    try:
        for backend in options.backend or BACKENDS[1:]:
            measure(backend, flags)
    except RuntimeError as failure:
        sys.exit(f"brant-journal-bench: {failure}")


if __name__ == "__main__":
    main()
