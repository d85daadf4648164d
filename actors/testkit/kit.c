/* The kit: a simulated system, with its log in a file in memory. */
#include <errno.h>
#include <stdlib.h>

#include "actors/cluster/topical.h"
#include "actors/host.h"
#include "actors/persistence/desk.h"
#include "actors/system.h"
#include "actors/testkit/faulty.h"
#include "actors/testkit/transcript.h"
#include "actors/testkit/wording.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"
#include "dataplane/random.h"

#define START_NS BRANT_SECONDS(1)
#define DISPATCHER_THREADS 2

struct brant_kit {
	brant_system *system;
	brant_ctx *ctx;
	struct simulated_clock clock;
	uint64_t steps_max;
	struct dispatcher_config dispatchers[SYSTEM_DISPATCHERS_MAX];
	struct log *log;
	struct transcript transcript;
	uint64_t seed;
	struct faulty_store store;
	brant_journal_fault fault;
};

static void kit_free(brant_kit *kit)
{
	if (kit->system) {
		system_halt(kit->system);
		system_destroy(kit->system);
	}
	log_close(kit->log);
	transcript_close(&kit->transcript);
	free(kit);
}

static int open_log(brant_kit *kit, const brant_kit_options *options, brant_error *error)
{
	struct log_config config = { .node_name = options->name,
				     .level = options->log_level ?: BRANT_DEBUG,
				     .synchronous = true };
	int rc = transcript_open(&kit->transcript, error);

	config.fd = kit->transcript.fd;
	return rc ?: log_open(&config, &kit->log, error);
}

static int fail_before(void *owner, enum store_call call, brant_error *error)
{
	brant_journal_fault fault = ((const brant_kit *)owner)->fault;

	if (fault == BRANT_JOURNAL_UNREACHABLE)
		return error_set(error, -ENOTCONN, "the test has made the journal unreachable");
	if (fault == BRANT_JOURNAL_LOSES_WRITES && call == STORE_APPEND)
		return error_set(error, -EIO, "the test has made the journal lose writes");
	if (fault == BRANT_JOURNAL_LOSES_SNAPSHOTS && call == STORE_SAVE_SNAPSHOT)
		return error_set(error, -EIO, "the test has made the journal lose snapshots");
	return 0;
}

static int fail_after(void *owner, enum store_call call, brant_error *error)
{
	if (((const brant_kit *)owner)->fault == BRANT_JOURNAL_LOSES_ANSWERS &&
	    call == STORE_APPEND)
		return error_set(error, -EIO, "the test has made the journal lose answers");
	return 0;
}

static int open_system(brant_kit *kit, const brant_kit_options *options, brant_error *error)
{
	struct journal_config journal = { .open = faulty_open_memory, .owner = &kit->store };
	uint64_t random_state = options->seed;
	struct system_config config = { .name = options->name,
					.incarnation = random_next(&random_state) | 1,
					.lcores = options->workers,
					.budget_bytes = options->budget_bytes,
					.log = kit->log,
					.clock = &kit->clock,
					.seed = options->seed,
					.dispatchers = kit->dispatchers };

	for (const char *const *name = options->dispatchers; name && *name; name++) {
		if (config.dispatcher_count == SYSTEM_DISPATCHERS_MAX)
			return error_set(error, -EINVAL, "a kit can have at most %d dispatchers",
					 SYSTEM_DISPATCHERS_MAX);
		kit->dispatchers[config.dispatcher_count++] =
			(struct dispatcher_config){ .name = *name, .threads = DISPATCHER_THREADS };
	}
	return system_create(&config, &kit->system, error)
		       ?: journal_create(kit->system, &journal, error)
				  ?: system_start(kit->system, error);
}

int brant_kit_create_sized(const brant_kit_options *given, brant_kit **created, brant_error *error,
			   brant_message_list messages, size_t options_size)
{
	brant_kit_options options;
	brant_kit *kit;
	int rc;

	*created = NULL;
	if (options_read(&options, sizeof(options), given, options_size) < 0)
		return error_set(error, -ENOTSUP, "the kit's options need a newer Brant than %s",
				 brant_version());
	options.name = options.name ?: "kit";
	kit = malloc(sizeof(*kit));
	if (!kit)
		return error_set(error, -ENOMEM, "there is no memory for the kit");
	*kit = (brant_kit){ .clock.now_ns = START_NS,
			    .steps_max = options.steps_max,
			    .seed = options.seed,
			    .store = { .before = fail_before, .after = fail_after, .owner = kit } };
	rc = open_log(kit, &options, error) ?: open_system(kit, &options, error);
	if (rc == 0)
		rc = type_registry_add(system_types(kit->system), "test", messages, error);
	if (rc == 0 && brant_attach(kit->system, &kit->ctx) < 0)
		rc = error_set(error, -ENOMEM, "there is no memory for the kit's context");
	if (rc == 0)
		*created = kit;
	else
		kit_free(kit);
	return rc;
}

brant_ctx *brant_kit_ctx(brant_kit *kit)
{
	return kit->ctx;
}

/* A topic's fan-out rests until the clock ticks, which here it may never do. */
static bool hasten_topics(brant_system *system)
{
	bool has_work = false;

	for (unsigned i = 0; system->topical && i < system_host_count(system); i++)
		has_work |= system->topical->hasten(system->hosts[i]);
	return has_work;
}

int brant_kit_advance(brant_kit *kit, uint64_t duration_ns, brant_error *error)
{
	struct patience patience;
	int rc;

	if (!can_wait(kit->ctx))
		return fail_wrong_thread(error);
	patience = patience_begin(kit->ctx, duration_ns, kit->steps_max);
	do
		rc = patience_step(&patience);
	while (rc == 0 || (rc == -ETIMEDOUT && hasten_topics(kit->system)));
	return rc == -ELOOP ? fail_livelock(error, &patience, "the system to come to rest") : 0;
}

int brant_kit_settle(brant_kit *kit, brant_error *error)
{
	return brant_kit_advance(kit, 0, error);
}

int brant_kit_fail_journal(brant_kit *kit, brant_journal_fault fault)
{
	if (!can_wait(kit->ctx))
		return -EPERM;
	if ((unsigned)fault > BRANT_JOURNAL_LOSES_SNAPSHOTS)
		return -EINVAL;
	kit->fault = fault;
	return 0;
}

const char *brant_kit_log(brant_kit *kit)
{
	return transcript_read(&kit->transcript);
}

int brant_kit_expect_log(brant_kit *kit, const char *text, brant_error *error)
{
	return brant_kit_settle(kit, error)
		       ?: transcript_expect(&kit->transcript, text, kit->seed, error);
}

int brant_kit_finish(brant_kit *kit, brant_error *error)
{
	int rc;

	if (!kit)
		return 0;
	if (!can_wait(kit->ctx))
		return fail_wrong_thread(error);
	/* An actor does not stop while its write waits for the journal. */
	kit->fault = BRANT_JOURNAL_WORKS;
	if (atomic_load(&kit->system->journal->jobs))
		brant_kit_advance(kit, DESK_RETRY_NS, NULL);
	/* The probes go last, so that what stopping actors tell them is no dead letter. */
	system_stop_actors(kit->system, 0);
	brant_detach(kit->ctx);
	for (uint64_t left = kit->steps_max ?: BRANT_KIT_DEFAULT_STEPS_MAX;
	     left && (system_step(kit->system) || hasten_topics(kit->system)); left--)
		;
	rc = check_end(kit->system, error);
	kit_free(kit);
	return rc;
}
