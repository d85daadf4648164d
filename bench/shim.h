/* Google Benchmark, as the C cases see it. */
#ifndef BENCH_SHIM_H
#define BENCH_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct bench;

/** What lies between a case's source and its sinks. */
enum route {
	ROUTE_LOCAL, /* They are on two lcores of one node. */
	ROUTE_MEMIF,
	ROUTE_UDP,
};

struct bench_case {
	const char *name;
	void (*run)(struct bench *bench);
	unsigned lcores;
	bool in_milliseconds; /* The unit of the time column, which is otherwise nanoseconds. */
	enum route route;
	uint32_t payload_bytes;
};

#define ACTORS_DEFAULT 1000000

struct bench_options {
	double seconds;      /* How long a case is timed for. */
	uint32_t actors;     /* In the cases that have a million by default. */
	const char *journal; /* A URL, for the journal's cases. */
};

/** One run of one case. */
struct bench {
	const struct bench_case *what;
	struct bench_options options;
	void *report;       /* The library's state. NULL in a case's second process. */
	char failure[1200]; /* The first thing that went wrong, or empty. */
};

/**
 * Run the cases that the library's flags in @p argv select, each once a repetition.
 * @return The exit status: 1 if one failed or none matched, 2 for an unknown flag.
 */
int shim_main(int argc, char **argv, const struct bench_case *cases, size_t count,
	      struct bench_options options);

/** @return @p steps, or what the case's first repetition was given, as the statistics need. */
uint64_t shim_repeatable(struct bench *bench, uint64_t steps);

/** Bracket the timed part, once. The time column is its wall-clock time over @p iterations. */
void shim_start(struct bench *bench, uint64_t iterations);
void shim_stop(struct bench *bench);

void shim_counter(struct bench *bench, const char *name, double value);

#ifdef __cplusplus
}
#endif

#endif
