/* The scene of most tests: two nodes that have met, with a probe on each. */
#ifndef TESTS_REMOTING_PAIR_H
#define TESTS_REMOTING_PAIR_H

#include "tests/remoting/probe.h"

static struct lab *lab;
static struct probe here;  /* On A. */
static struct probe there; /* On B. */

static inline void start(unsigned seed, struct node_plan a, struct node_plan b)
{
	lab = lab_create(seed);
	lab_start_pair(lab, a, b);
	probe_spawn(&here, lab, A, 0, "here");
	probe_spawn(&there, lab, B, 0, "there");
}

static inline void check_all_crossed(uint64_t count)
{
	CHECK_NOTES(there, count);
	CHECK_EQUAL(lab_ledger(lab, A).transmitted, count);
	CHECK_EQUAL(lab_ledger(lab, A).in_flight, 0);
	CHECK_EQUAL(lab_ledger(lab, B).received, count);
}

#endif
