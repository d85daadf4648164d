/* Who has asks pending. Each worker counts its own between handlers, and nobody waits for it. */
#ifndef ACTORS_DIAGNOSIS_CENSUS_H
#define ACTORS_DIAGNOSIS_CENSUS_H

#include "actors/host.h"

#define CENSUS_ASKERS_MAX 100

struct asker {
	char *path;
	const char *type;
	uint32_t count;
};

struct census_result {
	uint64_t asker_total; /* Those that are not listed too. */
	size_t asker_count;
	struct asker askers[CENSUS_ASKERS_MAX]; /* The most asks first. */
	bool is_silent[HOSTS_MAX];              /* By worker: it has asks, and has not answered. */
};

/** Ask every worker that has asks pending. Thread: the context's. @return NULL without memory. */
struct census *census_start(brant_ctx *ctx);
/** Whether they have all answered. */
bool census_is_complete(struct census *census);
/** Take no more answers. Ownership: the result lasts until census_end(). */
const struct census_result *census_close(struct census *census);
void census_end(struct census *census);

#endif
