/*
 * The library's own wall-clock modes add a suffix to a case's name, and its search for an
 * iteration count repeats the set-up. So it is told to accept the first run, and each case sizes
 * that run and works out its rate itself.
 */
#include "shim.h"

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace
{

benchmark::State &state_of(struct bench *bench)
{
	return *static_cast<benchmark::State *>(bench->report);
}

void print_help()
{
	std::puts("brant-bench [--actors=N] [--payloads | --journal=URL] [FLAG]...\n"
		  "  --actors=N                    a power of ten from 100 to 10000000, for\n"
		  "                                scatter, spawn and footprint (1000000)\n"
		  "  --payloads                    run the cases of 8 B to 64 KiB instead\n"
		  "  --journal=URL                 run the journal's cases instead, on that store\n"
		  "  --benchmark_min_time=SECONDS  about how long each case is timed for (1)\n");
	benchmark::PrintDefaultHelp();
}

bool run_case(benchmark::State &state, const bench_case &what, bench_options options)
{
	bench run = { &what, options, &state, "" };

	what.run(&run);
	if (run.failure[0])
		state.SkipWithError(run.failure);
	return !run.failure[0];
}

} // namespace

/* NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered. */
int shim_main(int argc, char **argv, const bench_case *cases, size_t count, bench_options options)
{
	std::string accept_first_run = "--benchmark_min_time=0";
	std::vector<char *> arguments(argv, argv + argc);
	bool passed = true;

	arguments.push_back(accept_first_run.data());
	argc++;
	benchmark::Initialize(&argc, arguments.data(), print_help);
	if (benchmark::ReportUnrecognizedArguments(argc, arguments.data()))
		return 2;
	benchmark::AddCustomContext("actors", std::to_string(options.actors));
	benchmark::AddCustomContext("memif", "shared memory standing in for a NIC");
	for (const bench_case *what = cases; what < cases + count; what++) {
		auto run = [=, &passed](benchmark::State &state) {
			passed &= run_case(state, *what, options);
		};

		benchmark::RegisterBenchmark(what->name, run)
			->Unit(what->in_milliseconds ? benchmark::kMillisecond
						     : benchmark::kNanosecond);
	}
	size_t matched = benchmark::RunSpecifiedBenchmarks();

	benchmark::Shutdown();
	return matched && passed ? 0 : 1;
}
/* NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks) */

uint64_t shim_repeatable(struct bench *bench, uint64_t steps)
{
	static std::map<const bench_case *, uint64_t> first_steps;

	return first_steps.emplace(bench->what, steps).first->second;
}

void shim_start(struct bench *bench, uint64_t iterations)
{
	state_of(bench).KeepRunningBatch(static_cast<benchmark::IterationCount>(iterations));
}

void shim_stop(struct bench *bench)
{
	state_of(bench).KeepRunning();
}

void shim_counter(struct bench *bench, const char *name, double value)
{
	state_of(bench).counters[name] = value;
}
