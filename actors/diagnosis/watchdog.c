#include "actors/diagnosis/watchdog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/diagnosis/activity.h"
#include "actors/diagnosis/recorder.h"
#include "actors/naming/names.h"
#include "actors/persistence/desk.h"
#include "actors/types/registry.h"

/*
 * The names are read without the worker's help, as from a seqlock: nothing can be freed meanwhile,
 * and the result counts only if the sample still holds afterwards. ThreadSanitizer has no notion
 * of that, and would report the worker's later writes to the cell's gate or to the message.
 */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);
#define OPTIMISTIC_READS(edge) AnnotateIgnoreReads##edge(__FILE__, __LINE__)
#else
#define OPTIMISTIC_READS(edge) ((void)0)
#endif

/* Two calls of a handler or a hook never give the same one. */
struct sample {
	uint64_t passes;
	uint64_t handled;
	uint64_t word;
	const brant_msg *msg;
};

struct watch {
	struct sample sample;
	uint64_t since_ns;
	uint64_t rounds; /* That saw it again. Unlike the clock, they stand still with the process.
			  */
	uint64_t stall;  /* Its number, or 0. */
};

/* Of the journal's store, by one desk. */
struct call {
	uint64_t began_ns;
	uint64_t rounds;
	bool is_slow;
};

struct watchdog {
	struct watch watches[HOSTS_MAX];
	struct call calls[1 + JOURNAL_READERS_MAX];

	pthread_mutex_t lock; /* The janitor holds it to write the rest, and others to read it. */
	uint64_t total;
	size_t count;
	struct stall stalls[STALLS_MAX];
};

struct watchdog *watchdog_create(void)
{
	struct watchdog *watchdog = calloc(1, sizeof(*watchdog));

	if (watchdog)
		pthread_mutex_init(&watchdog->lock, NULL);
	return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
	if (watchdog)
		pthread_mutex_destroy(&watchdog->lock);
	free(watchdog);
}

static struct sample sample_of(const struct host *host)
{
	return (struct sample){
		.passes = counter_read(&host->worker.passes),
		.handled = counter_read(&host->tally.handled),
		.word = __atomic_load_n(&host->ctx.self.cell, __ATOMIC_ACQUIRE),
		.msg = __atomic_load_n(&host->ctx.msg, __ATOMIC_ACQUIRE),
	};
}

static bool sample_holds(const struct host *host, const struct sample *then)
{
	struct sample now = sample_of(host);

	return now.word && memcmp(&now, then, sizeof(now)) == 0;
}

static void name_message_type(brant_system *system, uint32_t id, char name[STALL_NAME_BYTES])
{
	const brant_message_type *type = type_by_id(system->types, id);

	if (type)
		snprintf(name, STALL_NAME_BYTES, "%s", type->name);
	else
		snprintf(name, STALL_NAME_BYTES, "%#" PRIx32, id);
}

/* @return false if the worker has moved on. */
static bool describe(struct host *host, const struct sample *sample, struct stall *stall)
{
	uint32_t slot = slot_of(&host->cells, sample->word);
	uint32_t type = 0;
	bool holds;

	pthread_mutex_lock(&host->inspection);
	holds = sample_holds(host, sample);
	if (holds) {
		OPTIMISTIC_READS(Begin);
		names_local_path(host, slot, stall->actor);
		snprintf(stall->actor_type, STALL_NAME_BYTES, "%s",
			 activity_actor_type(host, slot));
		stall->activity = activity_of(host, slot, sample->msg);
		type = __atomic_load_n(&sample->msg->type, __ATOMIC_ACQUIRE);
		OPTIMISTIC_READS(End);
		holds = sample_holds(host, sample);
	}
	pthread_mutex_unlock(&host->inspection);
	if (holds && sample->msg != &host->no_msg)
		name_message_type(host->system, type, stall->message_type);
	return holds;
}

static void log_stall(const struct host *host, const struct stall *stall)
{
	log_write(
		host->system->config.log, BRANT_WARNING, "watchdog",
		"%s %u %s for %" PRIu64 " ms in the %s of a '%s'%s%s, at %s", host_kind_name(host),
		stall->worker, stall->is_over ? "was stalled" : "has been stalled",
		stall->length_ns / BRANT_MS(1), stall->activity, stall->actor_type,
		*stall->message_type ? " for the message " : "", stall->message_type, stall->actor);
}

static void record_stall(const struct host *host, const struct watch *watch,
			 const struct stall *stall, bool goes_on)
{
	struct recorder *recorder = host->system->recorder;
	struct occurrence occurrence = { .kind = INCIDENT_STALL,
					 .worker = host->index,
					 .goes_on = goes_on,
					 .is_ongoing = !stall->is_over,
					 .subject = stall->number,
					 .now_ns = clock_now_ns(NULL),
					 .length_ns = stall->length_ns };
	struct incident incident = {
		.target_ref = { place_make(system_incarnation(host->system), host->index),
				watch->sample.word },
		.flags = host->kind == HOST_LCORE ? INCIDENT_ON_LCORE : 0,
	};

	if (!recorder || recorder_fold(recorder, &occurrence))
		return;
	incident.first_ns = recorder_time_ns(recorder) - stall->length_ns;
	INCIDENT_SET(incident.target, stall->actor);
	INCIDENT_SET(incident.actor_type, stall->actor_type);
	INCIDENT_SET(incident.type_name, stall->message_type);
	INCIDENT_SET(incident.text, stall->activity);
	recorder_add(recorder, &occurrence, &incident);
}

/* Drop the oldest that is over, or failing that the oldest. */
static void make_room(struct watchdog *watchdog)
{
	size_t at = 0;

	while (at < STALLS_MAX && !watchdog->stalls[at].is_over)
		at++;
	at %= STALLS_MAX;
	watchdog->count--;
	memmove(&watchdog->stalls[at], &watchdog->stalls[at + 1],
		(watchdog->count - at) * sizeof(struct stall));
}

static void begin_stall(struct host *host, struct watch *watch, uint64_t length_ns)
{
	struct watchdog *watchdog = host->system->watchdog;
	struct stall stall = { .worker = host->index,
			       .began = time(NULL) - (time_t)(length_ns / BRANT_SECONDS(1)),
			       .length_ns = length_ns };

	if (!describe(host, &watch->sample, &stall))
		return;
	pthread_mutex_lock(&watchdog->lock);
	if (watchdog->count == STALLS_MAX)
		make_room(watchdog);
	watch->stall = stall.number = ++watchdog->total;
	watchdog->stalls[watchdog->count++] = stall;
	pthread_mutex_unlock(&watchdog->lock);
	record_stall(host, watch, &stall, false);
	log_stall(host, &stall);
}

static void follow_stall(const struct host *host, const struct watch *watch, uint64_t length_ns,
			 bool is_over)
{
	struct watchdog *watchdog = host->system->watchdog;

	for (struct stall *at = watchdog->stalls; at < watchdog->stalls + watchdog->count; at++) {
		if (at->number != watch->stall)
			continue;
		pthread_mutex_lock(&watchdog->lock);
		at->is_over = is_over;
		if (!is_over)
			at->length_ns = length_ns;
		pthread_mutex_unlock(&watchdog->lock);
		record_stall(host, watch, at, true);
		if (is_over)
			log_stall(host, at);
	}
}

static void watch_host(struct host *host, struct watch *watch, uint64_t now_ns)
{
	const struct system_config *config = &host->system->config;
	uint64_t threshold_ns =
		host->kind == HOST_LCORE ? config->stall_ns : config->blocking_stall_ns;
	bool holds = sample_holds(host, &watch->sample);

	if (!threshold_ns)
		return;
	if (watch->stall)
		follow_stall(host, watch, now_ns - watch->since_ns, !holds);
	/* A whole round before the names are read. Pairs with the load in host_end_batch(). */
	if (atomic_load(&host->is_suspect) != holds)
		atomic_store(&host->is_suspect, holds);
	if (!holds)
		*watch = (struct watch){ .sample = sample_of(host), .since_ns = now_ns };
	else if (++watch->rounds > 1 && watch->rounds * WATCHDOG_ROUND_NS >= threshold_ns &&
		 !watch->stall)
		begin_stall(host, watch, now_ns - watch->since_ns);
}

static void record_call(brant_system *system, unsigned desk, const struct call *call,
			bool is_ongoing)
{
	uint64_t now_ns = clock_now_ns(NULL);
	struct occurrence occurrence = { .kind = INCIDENT_JOURNAL_SLOW,
					 .worker = INCIDENT_NO_WORKER,
					 .goes_on = call->is_slow,
					 .is_ongoing = is_ongoing,
					 .subject = desk,
					 .now_ns = now_ns,
					 .length_ns = is_ongoing ? now_ns - call->began_ns : 0 };
	const struct store *store = journal_store(system);
	struct incident incident = { 0 };

	if (recorder_fold(system->recorder, &occurrence))
		return;
	incident.first_ns = recorder_time_ns(system->recorder) - occurrence.length_ns;
	INCIDENT_SET(incident.sender, store ? store->backend->scheme : "journal");
	INCIDENT_SET(incident.text, desk ? "read or snapshot" : "write");
	recorder_add(system->recorder, &occurrence, &incident);
}

/* From outside, so that a call that never returns is recorded too. */
static void watch_desk(brant_system *system, unsigned desk)
{
	uint64_t began_ns = atomic_load(&system->journal->desks[desk].call_began_ns);
	uint64_t threshold_ns = system->config.journal_stall_ns;
	struct call *call = &system->watchdog->calls[desk];

	if (began_ns != call->began_ns) {
		if (call->is_slow)
			record_call(system, desk, call, false);
		*call = (struct call){ .began_ns = began_ns };
	}
	/* The rounds keep a pause of the whole process from counting. */
	if (began_ns && ++call->rounds * WATCHDOG_ROUND_NS >= threshold_ns &&
	    clock_now_ns(NULL) - began_ns >= threshold_ns) {
		record_call(system, desk, call, true);
		call->is_slow = true;
	}
}

void watchdog_round(brant_system *system)
{
	for (unsigned i = 0; i < system_host_count(system); i++)
		watch_host(system->hosts[i], &system->watchdog->watches[i], clock_now_ns(NULL));
	for (unsigned i = 0; system->recorder && system->journal && i < system->journal->desk_count;
	     i++)
		watch_desk(system, i);
}

size_t watchdog_read(brant_system *system, struct stall stalls[STALLS_MAX], uint64_t *total)
{
	struct watchdog *watchdog = system->watchdog;
	size_t count;

	pthread_mutex_lock(&watchdog->lock);
	count = watchdog->count;
	*total = watchdog->total;
	memcpy(stalls, watchdog->stalls, count * sizeof(*stalls));
	pthread_mutex_unlock(&watchdog->lock);
	return count;
}

uint64_t watchdog_count(brant_system *system, uint64_t *ongoing)
{
	struct watchdog *watchdog = system->watchdog;
	uint64_t total;

	*ongoing = 0;
	pthread_mutex_lock(&watchdog->lock);
	total = watchdog->total;
	for (size_t i = 0; i < watchdog->count; i++)
		*ongoing += !watchdog->stalls[i].is_over;
	pthread_mutex_unlock(&watchdog->lock);
	return total;
}
