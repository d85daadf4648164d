"""brant-compare: its arithmetic and verdicts on given runs, brief real runs, and bad options."""

import json
import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from leftovers import Sandbox
from support.nodes import BUILD

COMPARE = BUILD / "bench/compare/brant-compare"
MACHINE = {"cpu": "A <CPU> & co", "cpus": 2, "memory_gib": 8, "is_virtual": False,
           "system": "Linux", "load": 0}
M = 1e6


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


def stored(cases, trials, has_avx512=True, **more):
    """`trials` maps "RUNNER WORKLOAD" to each round's figure, failure, or None if left out."""
    runs = [{"round": number, "runner": trial.split()[0], "workload": trial.split()[1],
             "failure" if isinstance(outcome, str) else "figure": outcome}
            for trial, outcomes in trials.items() for number, outcome in enumerate(outcomes, 1)]
    return {"format": 1, "began": "then", "machine": {**MACHINE, "has_avx512": has_avx512},
            "cases": cases, "rounds": 3, "seconds": 2, "is_finished": True, "runs": runs, **more}


def field(workload, pekko, caf, erlang):
    return {f"pekko {workload}": pekko, f"caf {workload}": caf, f"erlang {workload}": erlang}


def tables(output):
    """The verdicts and the peers' figures: the cells after the unit, by case."""
    return [{row.split("`")[1]: [cell.strip() for cell in row.split("|")[3:-1]]
             for row in table.splitlines()[2:]} for table in output.split("\n\n")[:2]]


@pytest.fixture
def redraw(sandbox, tmp_path):
    def run(*given, **more):
        (tmp_path / "given.json").write_text(json.dumps(stored(*given, **more)))
        result = sandbox.run(COMPARE, "--redraw", tmp_path / "given.json")
        assert result.returncode == 0, result.stderr
        chart = " ".join("".join(ElementTree.parse(tmp_path / "given.svg").getroot().itertext())
                         .split())
        return *tables(result.stdout), result.stdout, chart
    return run


def test_medians_ratios_and_targets(redraw):
    verdicts, peers, _, chart = redraw(
        ["pairs/2", "crosspairs/2", "fanin/2", "scatter_no_hook/1", "spawn/2", "footprint"],
        {"brant pairs/2": [300 * M, 100 * M, 140 * M], "floor pairs/2": [600 * M],
         **field("pairs/2", [10 * M, 90 * M, 15 * M], [5 * M, None], [20 * M, 19 * M, 21 * M]),
         "brant crosspairs/2": [79.99 * M],
         "brant fanin/2": [100 * M], **field("fanin/1", [25 * M], [M], [M]),
         **field("fanin/2", [10 * M], [2 * M], [M]),
         "brant scatter_no_hook/1": [9 * M], **field("scatter/1", [M], [M / 2], [M / 4]),
         "brant spawn/2": [0.125], **field("skynet/2", [3], [2], [4]),
         "brant footprint": [97], **field("idle/1", [500], [1000], [2000])})
    assert verdicts["pairs/2"] == ["140 (100–300)", "Erlang 20.0 (19.0–21.0)", "7.00×",
                                   "600 (one run)", "7×", "met"]
    assert peers["pairs/2"] == ["15.0 (10.0–90.0)", "5.00 (one run) †", "20.0 (19.0–21.0)", ""]
    assert verdicts["crosspairs/2"][2:] == ["3.99×", "", "4×", "missed"]
    assert verdicts["fanin/2"][1:] == ["Pekko 25.0 (one run; 1 core)", "4.00×", "", "4×", "met"]
    assert verdicts["scatter_no_hook/1"][2:] == ["9.00×", "", "", "no target"]
    assert verdicts["spawn/2"] == ["125 (one run)", "CAF 2,000 (one run)", "16.0×", "", "20×",
                                   "missed"]
    assert verdicts["footprint"][-2:] == ["96 bytes", "missed"]
    assert "pairs/2 7.00× Erlang 140 M msg/s met" in chart and MACHINE["cpu"] in chart


@pytest.mark.parametrize("has_avx512, memif, udp", [
    (True, ["10× ZeroMQ and 50 M msg/s", "missed: only the ratio is met"], ["7× ZeroMQ", "missed"]),
    (False, ["5× ZeroMQ and 25 M msg/s", "met"], ["3.5× ZeroMQ", "met"]),
])
def test_remote_targets_are_against_zeromq_and_follow_the_cpu(redraw, has_avx512, memif, udp):
    verdicts, _, output, chart = redraw(["remote/memif", "remote/udp"], {
        "brant remote/memif": [40 * M], "brant remote/udp": [16 * M],
        "zeromq stream/1": [4 * M], "caf stream/1": [8 * M]}, has_avx512)
    assert verdicts["remote/memif"][-2:] == memif and verdicts["remote/udp"][-2:] == udp
    assert verdicts["remote/udp"][1:3] == ["CAF 8.00 (one run)", "4.00× ZeroMQ"]
    assert ("halved" in output) != has_avx512
    assert output.count("`remote/memif` (shared memory standing in for a NIC)") == 2
    assert "shared memory standing in for a NIC" in chart


def test_whatever_is_missing_shows_in_the_verdict(redraw):
    verdicts, peers, output, chart = redraw(["pairs/1", "pingpong/1", "ring/1", "footprint"], {
        "brant pairs/1": [70 * M], "caf pairs/1": ["it broke"], "erlang pairs/1": [M],
        "brant pingpong/1": [M], "brant ring/1": ["no memory"], "caf ring/1": [M],
        "brant footprint": [96, "no memory"]}, absent={"pekko": "no jars"}, is_finished=False)
    assert [cells[-1] for cells in verdicts.values()] == [
        "met in an incomplete field, without Pekko, CAF", "unknown: no peer to compare with",
        "unknown: no figure for Brant", "met; Brant failed 1 of 2 runs"]
    assert peers["pairs/1"][:2] == ["absent", "failed"] and peers["pingpong/1"][1] == "not run"
    assert all(words in output for words in ("no jars", "it broke", "cut short"))
    assert all(words in chart for words in ("without CAF, Pekko", "Brant failed", "cut short"))


def test_only_a_peer_that_is_always_far_behind_is_dropped(tmp_path):
    (tmp_path / "given.json").write_text(json.dumps(stored([], {
        **field("rtt/1", [201], [300, 200], [100]), "zeromq rtt/1": ["it broke"],
        "brant rtt/udp": [900], "floor rtt/1": [900],
        **field("stream/1", [9], [4], [5]), "zeromq stream/1": [1]})))
    dropped = subprocess.check_output([sys.executable, "-B", "-c", """if True:
        import sys, pathlib, matchups, results, standings
        given = results.load(pathlib.Path(sys.argv[1]))
        for case in matchups.CASES.values():
            for trial in case.trials():
                if case.name.endswith("udp") and standings.is_hopeless(given, case, trial):
                    print(*trial)""", tmp_path / "given.json"], cwd=COMPARE.parent, text=True)
    assert dropped.splitlines() == ["caf stream/1", "pekko rtt/1"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_real_run_goes_on_without_a_missing_peer(sandbox, tmp_path):
    path = tmp_path / "real.json"
    result = sandbox.run(COMPARE, "--cases", "ring/1,remote/udp", "--peers", "pekko,zeromq,floor",
                         "--pekko-classpath", "absent.jar", "--rounds", "1", "--seconds", "0.01",
                         "--results", path)
    assert result.returncode == 1 and "absent.jar, which does not exist" in result.stdout
    saved = json.loads(path.read_text())
    assert [run["runner"] for run in saved["runs"] if run["figure"]] == [
        "brant", "floor", "brant", "zeromq"], result.stderr
    assert list(saved["versions"]) == ["brant", "zeromq", "floor"] and saved["is_finished"]
    assert tables(result.stdout)[0]["remote/udp"][1].startswith("ZeroMQ")
    assert sandbox.run(COMPARE, "--redraw", path).stdout == result.stdout


def test_an_interrupt_keeps_what_was_measured(sandbox, tmp_path):
    path = tmp_path / "cut.json"
    process = sandbox.start(COMPARE, "--cases", "ring/1", "--peers", "zeromq", "--rounds", "100",
                            "--seconds", "0.01", "--results", path)
    assert process.stderr.readline().startswith("Round 1")
    assert json.loads(path.read_text())["runs"][0]["figure"] > 0
    process.send_signal(signal.SIGINT)
    result = sandbox.finish(process)
    assert result.returncode == 128 + signal.SIGINT and "cut short" in result.stdout


@pytest.mark.parametrize("options, status, words", [
    (["--cases", "pairs"], 2, "'pairs' is not one of pairs/1"),
    (["--peers", "akka"], 2, "'akka' is not one of pekko"),
    (["--rounds", "0"], 2, "--rounds takes"),
    (["--seconds", "nan"], 2, "--seconds takes"),
    (["--results", COMPARE], 2, "exists"),
    (["--chart", "absent/chart.svg"], 2, "a folder that exists"),
    (["--redraw", "absent.json"], 1, "No such file"),
    (["--redraw", COMPARE], 1, "does not hold results"),
])
def test_a_bad_option_is_refused_before_anything_runs(sandbox, options, status, words):
    result = sandbox.run(COMPARE, *options)
    assert (result.returncode, result.stdout) == (status, "") and words in result.stderr
