"""Every case of brant-bench runs, briefly, and reports under its own name."""

import json
import os

import pytest
from leftovers import Sandbox
from support.nodes import BUILD

BENCH = BUILD / "brant-bench"
BRIEFLY = ("--benchmark_min_time=0.01", "--actors=10000")
RATE = ["items_per_second"]
LATENCY = ["p50_us", "p99_us", "p999_us", "max_us", "samples",
           "peak_per_second", "offered_per_second", "achieved_per_second"]
COUNTERS = {
    "pairs/1": RATE, "pairs/2": RATE, "crosspairs/2": RATE, "pingpong/1": RATE, "ring/1": RATE,
    "fanin/2": RATE, "scatter/1": RATE, "scatter/2": RATE, "scatter_no_hook/1": RATE,
    "fanout/1": RATE,
    "entities/1": RATE, "entities_no_hook/1": RATE, "shard_move": ["p50_us", "max_us"],
    "skew/2": ["imbalance_before", "imbalance_after", "moves"],
    "updates/1": RATE,
    "fused/1": RATE,
    "fused_inline/1": RATE,
    "spawn/2": ["real_time"], "footprint": ["empty_node_bytes"],
    "remote/memif": RATE, "remote/udp": RATE,
    "rtt/memif": ["p50_us", "p99_us"], "rtt/udp": ["p50_us", "p99_us"],
    "latency/local": LATENCY, "latency/memif": LATENCY, "latency/udp": LATENCY,
}

two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


def reports(result):
    return {report["name"]: report for report in json.loads(result.stdout)["benchmarks"]}


@two_cpus
def test_every_case_reports_its_counters(sandbox):
    result = sandbox.run(BENCH, *BRIEFLY, "--benchmark_format=json")
    assert result.returncode == 0, result.stdout + result.stderr
    assert list(reports(result)) == list(COUNTERS)
    for name, report in reports(result).items():
        assert all(report[counter] > 0 for counter in COUNTERS[name]), report
        if COUNTERS[name] is LATENCY:
            assert report["p50_us"] <= report["p99_us"] <= report["p999_us"] <= report["max_us"]
            assert report["offered_per_second"] == pytest.approx(report["peak_per_second"] / 2)
            # No message leaves before it is due, however slow or fast the machine.
            assert report["achieved_per_second"] <= report["offered_per_second"]


@two_cpus
def test_payloads_report_messages_and_bytes(sandbox):
    sizes = {"payload/local/8": 8, "payload/local/65536": 65536,
             "payload/memif/4096": 4096, "payload/udp/1024": 1024}
    result = sandbox.run(BENCH, "--payloads", "--benchmark_min_time=0", "--benchmark_format=json",
                         f"--benchmark_filter=^({'|'.join(sizes)})$")
    assert result.returncode == 0, result.stdout + result.stderr
    assert {name: round(report["bytes_per_second"] / report["items_per_second"])
            for name, report in reports(result).items()} == sizes


def test_footprint_sees_at_least_the_state_after_an_earlier_case(sandbox):
    result = sandbox.run(BENCH, "--benchmark_min_time=0", "--actors=100000",
                         "--benchmark_filter=^(scatter/1|footprint)$", "--benchmark_format=json")
    assert result.returncode == 0, result.stdout + result.stderr
    assert reports(result)["footprint"]["bytes_per_actor"] >= 16


def test_an_exact_filter_selects_one_case_for_the_console(sandbox):
    result = sandbox.run(BENCH, *BRIEFLY, "--benchmark_filter=^pairs/1$")
    rows = [line for line in result.stdout.splitlines() if "items_per_second=" in line]
    assert result.returncode == 0
    assert [row.split()[0] for row in rows] == ["pairs/1"]


def test_repetitions_have_their_statistics(sandbox):
    result = sandbox.run(BENCH, *BRIEFLY, "--benchmark_filter=^ring/1$",
                         "--benchmark_repetitions=2")
    assert result.returncode == 0 and "ring/1_median" in result.stdout


def test_a_case_that_cannot_run_fails_the_program_and_not_the_next_case(sandbox):
    one_cpu = str(min(os.sched_getaffinity(0)))
    result = sandbox.run("taskset", "-c", one_cpu, BENCH, *BRIEFLY, "--benchmark_format=json",
                         "--benchmark_filter=^(pairs/2|ring/1|rtt/udp)$")
    assert result.returncode == 1
    assert "CPU" in reports(result)["pairs/2"]["error_message"]
    assert "two CPUs" in reports(result)["rtt/udp"]["error_message"]
    assert reports(result)["ring/1"]["items_per_second"] > 0


@pytest.mark.parametrize("flag, status, words", [
    ("--actors=1234", 2, "power of ten"),
    ("--actors=100000000", 2, "to 10000000"),
    ("--benchmark_min_time=soon", 2, "takes seconds"),
    ("--nonsense", 2, "--nonsense"),
    ("--benchmark_filter=nonsense", 1, "Failed to match"),
])
def test_a_wrong_flag_is_refused(sandbox, flag, status, words):
    result = sandbox.run(BENCH, flag)
    assert result.returncode == status
    assert words in result.stderr


@two_cpus
def test_the_second_process_dies_with_the_first(sandbox):
    flags = ("--benchmark_filter=remote/memif", "--benchmark_min_time=30")
    with sandbox.start(BENCH, *flags) as bench:
        try:
            sandbox.await_processes(2)
        finally:
            bench.kill()
        sandbox.await_processes(0)
        sandbox.finish(bench)
