/* brant-bench: the list of cases, and the flags that are not Google Benchmark's. */
#include <err.h>
#include <stdlib.h>

#include "cases/cases.h"
#include "partner.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ACTORS_MAX 10000000
#define SECONDS_MAX 60

static const struct bench_case cases[] = {
	{ "pairs/1", case_pairs, .lcores = 1 },
	{ "pairs/2", case_pairs, .lcores = 2 },
	{ "crosspairs/2", case_crosspairs, .lcores = 2 },
	{ "pingpong/1", case_pingpong, .lcores = 1 },
	{ "ring/1", case_ring, .lcores = 1 },
	{ "fanin/2", case_fanin, .lcores = 2 },
	{ "scatter/1", case_scatter, .lcores = 1 },
	{ "scatter/2", case_scatter, .lcores = 2 },
	{ "scatter_no_hook/1", case_scatter_no_hook, .lcores = 1 },
	{ "fanout/1", case_fanout, .lcores = 1 },
	{ "entities/1", case_entities, .lcores = 1 },
	{ "entities_no_hook/1", case_entities_no_hook, .lcores = 1 },
	{ "shard_move", case_move, .lcores = 1, .in_milliseconds = true },
	{ "skew/2", case_skew, .lcores = 2, .in_milliseconds = true },
	{ "updates/1", case_updates, .lcores = 1 },
	{ "fused/1", case_fused, .lcores = 1 },
	{ "fused_inline/1", case_fused_inline, .lcores = 1 },
	{ "spawn/2", case_spawn, .lcores = 2, .in_milliseconds = true },
	{ "footprint", case_footprint, .lcores = 1, .in_milliseconds = true },
	{ "remote/memif", case_remote, .lcores = 1, .route = ROUTE_MEMIF },
	{ "remote/udp", case_remote, .lcores = 1, .route = ROUTE_UDP },
	{ "rtt/memif", case_rtt, .lcores = 1, .route = ROUTE_MEMIF },
	{ "rtt/udp", case_rtt, .lcores = 1, .route = ROUTE_UDP },
	{ "latency/local", case_latency, .lcores = 2, .route = ROUTE_LOCAL },
	{ "latency/memif", case_latency, .lcores = 1, .route = ROUTE_MEMIF },
	{ "latency/udp", case_latency, .lcores = 1, .route = ROUTE_UDP },
};

/* clang-format off */
#define PAYLOAD(bytes, name, ...) \
	{ "payload/" name "/" #bytes, case_payload, .payload_bytes = bytes, __VA_ARGS__ }
#define PAYLOADS(...) \
	PAYLOAD(8, __VA_ARGS__), PAYLOAD(32, __VA_ARGS__), PAYLOAD(64, __VA_ARGS__), \
	PAYLOAD(256, __VA_ARGS__), PAYLOAD(1024, __VA_ARGS__), PAYLOAD(4096, __VA_ARGS__), \
	PAYLOAD(16384, __VA_ARGS__), PAYLOAD(65536, __VA_ARGS__)
/* clang-format on */

static const struct bench_case payload_cases[] = {
	PAYLOADS("local", .lcores = 2, .route = ROUTE_LOCAL),
	PAYLOADS("memif", .lcores = 1, .route = ROUTE_MEMIF),
	PAYLOADS("udp", .lcores = 1, .route = ROUTE_UDP),
};

/* The baseline comes last, as not every journal has one. */
static const struct bench_case journal_cases[] = {
	{ "journal/write", case_journal_write, .lcores = 1 },
	{ "journal/replay_long", case_journal_replay_long, .lcores = 1 },
	{ "journal/replay_short", case_journal_replay_short, .lcores = 1 },
	{ "journal/baseline", case_journal_baseline, .lcores = 1 },
};

static const struct bench_case parts[] = {
	{ "footprint", part_footprint, .lcores = 1 },
	{ "receiver", part_receiver, .lcores = 1 },
	{ "timekeeper", part_timekeeper, .lcores = 1 },
	{ "reader", part_reader, .lcores = 1 },
};

static const char *value_of(const char *argument, const char *flag)
{
	return strncmp(argument, flag, strlen(flag)) == 0 ? argument + strlen(flag) : NULL;
}

static double parse_seconds(const char *text)
{
	char *unit;
	double seconds = strtod(text, &unit);

	if (unit == text || (*unit && strcmp(unit, "s") != 0) ||
	    !(seconds >= 0 && seconds <= SECONDS_MAX))
		errx(2, "--benchmark_min_time takes seconds up to %d, such as 0.5", SECONDS_MAX);
	return seconds;
}

static uint32_t parse_actors(const char *text)
{
	char *end;
	unsigned long actors = strtoul(text, &end, 10);

	for (uint32_t allowed = 100; allowed <= ACTORS_MAX; allowed *= 10)
		if (actors == allowed && !*end)
			return allowed;
	errx(2, "--actors takes a power of ten from 100 to %d", ACTORS_MAX);
}

int main(int argc, char **argv)
{
	struct bench_options options = { .seconds = 1, .actors = ACTORS_DEFAULT };
	const char *part = argc == 2 ? value_of(argv[1], PARTNER_FLAG) : NULL;
	bool has_payloads = false;
	int kept = 1;

	for (size_t i = 0; part && i < COUNT(parts); i++)
		if (strcmp(part, parts[i].name) == 0)
			return partner_main(&parts[i]);
	for (int i = 1; i < argc; i++) {
		const char *seconds = value_of(argv[i], "--benchmark_min_time=");
		const char *actors = value_of(argv[i], "--actors=");
		const char *journal = value_of(argv[i], "--journal=");

		if (seconds)
			options.seconds = parse_seconds(seconds);
		else if (actors)
			options.actors = parse_actors(actors);
		else if (journal)
			options.journal = journal;
		else if (strcmp(argv[i], "--payloads") == 0)
			has_payloads = true;
		else
			argv[kept++] = argv[i];
	}
	if (has_payloads && options.journal)
		errx(2, "--payloads and --journal each choose the cases, so give only one");
	if (has_payloads)
		return shim_main(kept, argv, payload_cases, COUNT(payload_cases), options);
	if (options.journal)
		return shim_main(kept, argv, journal_cases,
				 COUNT(journal_cases) - !has_baseline(options.journal), options);
	return shim_main(kept, argv, cases, COUNT(cases), options);
}
