/* Chooses the seeds of a seeded test, and names one that fails. tests/seeds.py lists such tests. */
#ifndef TESTS_SUPPORT_SEEDS_H
#define TESTS_SUPPORT_SEEDS_H

#include <stdbool.h>
#include <stdint.h>

#define SEEDS_KEPT_MAX 32

/** BRANT_SEEDS, as one seed or FIRST-LAST, replaces both the usual seeds and the kept ones. */
struct seed_plan {
	uint64_t usual;     /* The seeds from 1 to this. */
	uint64_t sanitized; /* The same, under a sanitizer. */
	/* Of tests that share the seeds out, this one takes those where seed % shares == share. */
	unsigned shares;
	unsigned share;
	uint64_t kept[SEEDS_KEPT_MAX]; /* Each has found a bug. */
};

/**
 * FOR_EACH_SEED(seed, .usual = 100, .sanitized = 10, .kept = { 796 }) run(seed);
 * The first seed to fail a check or to crash ends the loop, and prints the command that replays it.
 */
#define FOR_EACH_SEED(seed, ...)                                                    \
	for (uint64_t seed = seeds_begin(&(struct seed_plan){ __VA_ARGS__ }); seed; \
	     (seed) = seeds_next())

/** @return The seed to run, or 0 at the end. */
uint64_t seeds_begin(const struct seed_plan *given);
uint64_t seeds_next(void);

/** Whether BRANT_SEEDS is set. A few chosen seeds need not meet every kind of trouble. */
bool seeds_are_chosen(void);
/** Whether it names one seed, whose story is then worth telling. */
bool seeds_are_one(void);

#endif
