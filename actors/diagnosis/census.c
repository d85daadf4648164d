#include "actors/diagnosis/census.h"

#include <stdlib.h>

#include "actors/diagnosis/activity.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"

/* A stalled worker holds on to this, but not to the result. */
struct census {
	_Atomic unsigned holders;
	pthread_mutex_t lock; /* Guards the rest, until it is closed. */
	bool is_closed;
	struct census_result *result;
};

static void release(struct census *census)
{
	if (atomic_fetch_sub(&census->holders, 1) != 1)
		return;
	pthread_mutex_destroy(&census->lock);
	free(census);
}

static void rank(struct census_result *result, const struct host *host,
		 const struct affairs *affairs)
{
	struct asker asker = { .type = activity_actor_type(host, affairs->slot),
			       .count = affairs->ask_count };
	size_t at = result->asker_count;
	char path[BRANT_PATH_MAX];

	result->asker_total++;
	while (at && result->askers[at - 1].count < asker.count)
		at--;
	if (at == CENSUS_ASKERS_MAX)
		return;
	names_local_path(host, affairs->slot, path);
	asker.path = strdup(path);
	if (!asker.path)
		return;
	if (result->asker_count == CENSUS_ASKERS_MAX)
		free(result->askers[--result->asker_count].path);
	memmove(&result->askers[at + 1], &result->askers[at],
		(result->asker_count++ - at) * sizeof(asker));
	result->askers[at] = asker;
}

static void answer(struct host *host, void *argument, bool is_discarded)
{
	struct census *census = argument;
	const struct affairs *affairs;

	pthread_mutex_lock(&census->lock);
	if (!census->is_closed && !is_discarded) {
		LIST_FOREACH(affairs, &host->askers, in_askers)
			rank(census->result, host, affairs);
		census->result->is_silent[host->index] = false;
	}
	pthread_mutex_unlock(&census->lock);
	release(census);
}

struct census *census_start(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	struct census_result *result = calloc(1, sizeof(*result));
	struct census *census = result ? malloc(sizeof(*census)) : NULL;

	if (!census) {
		free(result);
		return NULL;
	}
	*census = (struct census){ .holders = 1, .result = result };
	pthread_mutex_init(&census->lock, NULL);
	for (unsigned i = 0; i < system_host_count(host->system); i++) {
		if (!counter_read(&host->system->hosts[i]->asks))
			continue;
		result->is_silent[i] = true;
		atomic_fetch_add(&census->holders, 1);
		signal_call(host, i, answer, census);
	}
	return census;
}

bool census_is_complete(struct census *census)
{
	return atomic_load(&census->holders) == 1;
}

const struct census_result *census_close(struct census *census)
{
	pthread_mutex_lock(&census->lock);
	census->is_closed = true;
	pthread_mutex_unlock(&census->lock);
	return census->result;
}

void census_end(struct census *census)
{
	const struct census_result *result = census_close(census);

	for (size_t i = 0; i < result->asker_count; i++)
		free(result->askers[i].path);
	free(census->result);
	release(census);
}
