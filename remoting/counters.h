/* How the parts of remoting say why they dropped a datagram. */
#ifndef REMOTING_COUNTERS_H
#define REMOTING_COUNTERS_H

#include "remoting/remoting.h"

/** The counter of a reason for dropping, or ACCEPTED. */
typedef enum remoting_counter verdict;
#define ACCEPTED REMOTING_COUNTER_COUNT

/** Thread: one writer. */
struct counts {
	struct counter counters[REMOTING_COUNTER_COUNT];
};

/** ACCEPTED counts nothing. */
static inline void counts_add(struct counts *counts, enum remoting_counter counter)
{
	if (counter != ACCEPTED)
		counter_add(&counts->counters[counter], 1);
}

#endif
