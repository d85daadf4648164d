/* An actor for the lab that sends numbered notes, checks those it gets, and can answer them. */
#ifndef TESTS_REMOTING_PROBE_H
#define TESTS_REMOTING_PROBE_H

#include "tests/remoting/lab.h"

#define PROBE_ON_GUEST UINT32_MAX /* In place of an lcore. */

struct errand {
	brant_ref to;
	const char *path;
	const brant_ref *sender;
	unsigned count; /* 0 means one. */
	size_t size;
	size_t size_spread; /* Sizes run from `size` to this much more. */
	bool asks;
};

/** Keep it for as long as its actor lives. */
struct probe {
	brant_ref ref;
	unsigned answers;     /* How many more notes it returns to their sender. */
	uint64_t stops_after; /* So many notes, unless it is 0. */
	uint64_t sent;
	uint64_t refused;
	uint64_t received; /* Also the number of the note that it expects next. */
	uint64_t wrong;    /* Notes that were damaged or out of turn. */
	uint64_t failed_asks;
	brant_reason last_failure;
	brant_ref last_sender;
	struct lab_node *node;
	uint8_t answer[2048]; /* An answer is as long as its note, up to this. */
};

/** Spawn it as /user/NAME. */
void probe_spawn(struct probe *probe, struct lab *lab, unsigned node, unsigned lcore,
		 const char *name);
/** Have it send, and run the lab for an instant. */
void probe_send(struct probe *probe, struct errand errand);

/** Check that exactly @p count notes have arrived, all sound and in order. */
#define CHECK_NOTES(probe, count)                       \
	do {                                            \
		CHECK_EQUAL((probe).received, (count)); \
		CHECK_EQUAL((probe).wrong, 0);          \
	} while (0)

#endif
