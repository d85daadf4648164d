/* Persistent actors on the journal that --journal names: writes, and replays. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/random.h>

#include <brant/persistence.h>

#include "cases.h"

#define ENTITIES_MAX 10000
#define SHORT_HISTORY_EVENTS 10
#define EVENTS_PER_COMMAND_MAX 1000
#define ID_MAX 48

/** Answered with the number of events so far. */
struct append {
	uint64_t events;
};
BRANT_MESSAGE(append, 0x1600);

struct appended {
	uint64_t ordinal;
};
BRANT_MESSAGE(appended, 0x1601);

struct chronicle {
	uint64_t events;
};

/** Keeps one command in flight to one entity. */
struct client {
	brant_ref entity;
	uint64_t commands_left;
	uint64_t events_per_command;
};

struct library {
	uint64_t run; /* Random, so that every history is new. */
	uint64_t count;
	uint64_t events; /* In each history. */
	uint64_t events_per_command;
	brant_ref entities[ENTITIES_MAX];
	brant_ref clients[ENTITIES_MAX];
};

static void chronicle_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct append *append = BRANT_AS(command, append);
	uint64_t events = ((const struct chronicle *)state)->events;

	for (uint64_t i = 0; append && i < append->events; i++)
		BRANT_PERSIST(ctx, appended, ++events);
	BRANT_REPLY(ctx, number, events);
}

static int chronicle_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct appended *appended = BRANT_AS(event, appended);
	struct chronicle *self = state;

	(void)ctx;
	return appended && appended->ordinal == ++self->events ? 0 : -EILSEQ;
}

BRANT_PERSISTENT(chronicle, chronicle_decide, chronicle_apply);

static void client_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *answer = BRANT_AS(msg, number);
	struct client *self = state;

	if (!answer)
		*self = *(const struct client *)brant_msg_data(msg);
	if (answer && !--self->commands_left)
		stage_result(ctx, answer->value);
	else
		BRANT_TELL(ctx, self->entity, append, self->events_per_command);
}
BRANT_MESSAGE(client, 0x1602);

static const brant_actor_type client_type = {
	.name = "client",
	.state_size = sizeof(struct client),
	.receive = client_receive,
};

/* Each reports once it has recovered. A successor leaves the last one idle. */
static int wake_entities(brant_ctx *ctx, void *subject, uint64_t count)
{
	struct library *library = subject;
	int rc = 0;

	for (uint64_t i = 0; rc == 0 && i < count; i++) {
		char id[ID_MAX];
		int size = snprintf(id, sizeof(id), "%08" PRIx64 "-%" PRIu64, library->run, i);

		rc = brant_spawn(ctx, &chronicle.actor,
				 &(brant_spawn_options){ .id = id, .id_size = size },
				 &library->entities[i])
			     ?: BRANT_TELL(ctx, library->entities[i], report, 0);
	}
	return rc;
}

static int spawn_clients(brant_ctx *ctx, void *subject, uint64_t count)
{
	struct library *library = subject;
	int rc = 0;

	for (uint64_t i = 0; rc == 0 && i < count; i++)
		rc = spawn_on(ctx, 0, &client_type, NULL, &library->clients[i]);
	return rc;
}

static int start_clients(brant_ctx *ctx, void *subject, uint64_t commands)
{
	const struct library *library = subject;
	int rc = 0;

	for (uint64_t i = 0; rc == 0 && i < library->count; i++)
		rc = BRANT_TELL(ctx, library->clients[i], client, library->entities[i], commands,
				library->events_per_command);
	return rc;
}

static void check_acknowledged(struct stage *stage, void *subject, uint64_t commands, uint64_t sum)
{
	struct library *library = subject;

	library->events += commands * library->events_per_command;
	stage_expect(stage, "the number of acknowledged events", sum,
		     library->count * library->events);
}

static void recover_all(struct stage *stage, struct library *library)
{
	stage_expect(stage, "the number of stored events",
		     stage_run(stage, wake_entities, library, library->count, library->count),
		     library->count * library->events);
}

static void library_open(struct stage *stage, struct bench *bench, struct library *library,
			 uint64_t count, uint64_t events_per_command)
{
	*library = (struct library){ .count = count, .events_per_command = events_per_command };
	if (getrandom(&library->run, sizeof(uint32_t), 0) < 0)
		bench_fail(bench, "there are no random numbers");
	stage_open(stage, bench,
		   (struct setting[]){ { "journal", bench->options.journal }, { 0 } });
	recover_all(stage, library);
	stage_run(stage, spawn_clients, library, count, 0);
}

static uint64_t entities_of(const struct bench *bench)
{
	return MIN(bench->options.actors, ENTITIES_MAX);
}

void case_journal_write(struct bench *bench)
{
	struct library library;
	struct stage stage;

	library_open(&stage, bench, &library, entities_of(bench), 1);
	stage_measure_rate(&stage, &(struct workload){ .subject = &library,
						       .start = start_clients,
						       .results = library.count,
						       .steps_min = 2,
						       .items_per_step = library.count,
						       .check = check_acknowledged });
	recover_all(&stage, &library);
	stage_close(&stage);
}

static void measure_replay(struct bench *bench, uint64_t count, uint64_t commands,
			   uint64_t events_per_command)
{
	uint64_t events = count * commands * events_per_command, began_ns;
	struct library library;
	struct stage stage;

	library_open(&stage, bench, &library, count, events_per_command);
	check_acknowledged(&stage, &library, commands,
			   stage_run(&stage, start_clients, &library, commands, count));
	shim_start(bench, events);
	began_ns = wall_clock_ns();
	recover_all(&stage, &library);
	shim_counter(bench, "items_per_second",
		     (double)events * 1e9 / (double)(wall_clock_ns() - began_ns));
	shim_stop(bench);
	stage_close(&stage);
}

void case_journal_replay_long(struct bench *bench)
{
	uint64_t events_per_command = MIN(bench->options.actors, EVENTS_PER_COMMAND_MAX);

	measure_replay(bench, 1, bench->options.actors / events_per_command, events_per_command);
}

void case_journal_replay_short(struct bench *bench)
{
	measure_replay(bench, entities_of(bench), SHORT_HISTORY_EVENTS, 1);
}
