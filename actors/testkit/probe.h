/* The insides of a probe. */
#ifndef ACTORS_TESTKIT_PROBE_H
#define ACTORS_TESTKIT_PROBE_H

#include <sys/queue.h>

#include <brant/testkit.h>

struct brant_probe {
	brant_ctx *ctx;
	brant_ref ref;
	uint64_t within_ns;
	uint64_t steps_max;
	STAILQ_HEAD(, arrival) arrivals;
	struct arrival *last;
	bool hears_dead_letters;
	/* Whichever of these comes second frees it. */
	bool has_stopped;
	bool is_destroyed;
};

/** Make the oldest message the last one taken. @return NULL if there is none. */
const brant_msg *probe_take(brant_probe *probe);
int probe_unwatch(brant_probe *probe, brant_ref actor);
/** Count the probes of a system as stopped, when it ends without stopping its actors. */
void probes_abandon(brant_system *system);

#endif
