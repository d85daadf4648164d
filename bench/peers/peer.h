/*
 * What the peers in C and C++ share. Every peer takes WORKLOAD CORES SECONDS and prints one figure.
 * docs/compare.md defines the workloads.
 */
#ifndef BENCH_PEERS_PEER_H
#define BENCH_PEERS_PEER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WARM_UP_SECONDS 0.5
#define SAMPLES_MAX (1 << 21)

enum {
	DATA,
	ACK,
	WINDOW = 8192,
	ACK_EVERY = 1024
};

struct request {
	const char *workload;
	int cores;
	double seconds;
};

static inline void check(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "check failed: %s\n", what);
	_exit(1);
}

static inline struct request read_request(int argc, char **argv)
{
	check(argc == 4, "the arguments are WORKLOAD CORES SECONDS");
	struct request request = { argv[1], (int)strtol(argv[2], NULL, 10), strtod(argv[3], NULL) };

	check(request.cores > 0 && request.seconds > 0, "CORES and SECONDS are above zero");
	return request;
}

static inline bool asks_for(const struct request *request, const char *workload)
{
	return strcmp(request->workload, workload) == 0;
}

static inline uint16_t server_port(void)
{
	const char *text = getenv("PEER_PORT");

	check(text != NULL, "PEER_PORT is set");
	return (uint16_t)strtol(text, NULL, 10);
}

static inline void announce_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static inline void print_figure(double value)
{
	printf("%.9g\n", value);
	fflush(stdout);
}

static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* The client's account of `stream` or `rtt`. */
struct meter {
	double began, timed_from, ended;
	int64_t acked_before, acked;
	size_t count;
	double round_trips_us[SAMPLES_MAX];
};

/* Notes an acknowledgement of what was sent at `sent_at`. Returns whether to go on. */
static inline bool meter_note(struct meter *meter, double sent_at, int64_t acked, double seconds)
{
	double time = now();

	meter->ended = time;
	meter->acked = acked;
	if (meter->began == 0)
		meter->began = sent_at;
	if (meter->timed_from > 0 && meter->count < SAMPLES_MAX)
		meter->round_trips_us[meter->count++] = (time - sent_at) * 1e6;
	if (meter->timed_from == 0 && time - meter->began > WARM_UP_SECONDS) {
		meter->timed_from = time;
		meter->acked_before = acked;
	}
	return meter->timed_from == 0 || time - meter->timed_from < seconds;
}

static inline double meter_rate(const struct meter *meter)
{
	return (meter->acked - meter->acked_before) / (meter->ended - meter->timed_from);
}

static inline double meter_median_us(struct meter *meter)
{
	qsort(meter->round_trips_us, meter->count, sizeof(double), ascending);
	return meter->round_trips_us[meter->count / 2];
}

#endif
