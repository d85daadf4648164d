/*
 * /user/load adds 1 to each of its counters, again and again. As their only writer it knows what
 * every answer must be. A write whose ask fails may have happened, so a read then settles that.
 */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/actor.h>

#include "../../mgmt/modules/counter.h"

#define COUNTERS_MAX 1024
#define PREFIX_BYTES 96
#define ASK_TIMEOUT_NS BRANT_SECONDS(40) /* Past sharding.wait, so that no write lands late. */
#define RETRY_NS BRANT_MS(10)

/* Take on the counters at PREFIX0, PREFIX1 and so on. All three are answered by a report. */
struct load_start {
	char prefix[PREFIX_BYTES];
	uint32_t counters;
	uint32_t rest_ms; /* Between an answer and the next write. */
};
BRANT_MESSAGE(load_start, 0x7b000101,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(load_start, prefix), BRANT_FIELD(load_start, counters),
			   BRANT_FIELD(load_start, rest_ms)));
BRANT_EMPTY_MESSAGE(load_report, 0x7b000102);
BRANT_EMPTY_MESSAGE(load_stop, 0x7b000103);

BRANT_EMPTY_MESSAGE(load_rested, 0x7b000104);

enum step {
	STEP_FIRST_READ,
	STEP_WRITE,
	STEP_SETTLE,
};

struct counter {
	char path[PREFIX_BYTES + 16];
	enum step step;
	bool is_running;
	uint64_t rest_ns;

	int64_t first; /* What it held before. */
	int64_t total; /* The last answer. */
	int64_t acknowledged;
	int64_t unanswered; /* Writes that happened, though their asks failed. */
	int64_t failed;
	int64_t wrong;
	uint64_t acknowledged_ns;
	uint64_t pause_ns; /* The longest between two acknowledgements. */
};

struct load {
	struct counter *counters;
	uint32_t count;
	bool is_stopping;
};

static uint64_t tag_of(const struct load *self, const struct counter *counter)
{
	return counter - self->counters + 1;
}

static void rest(brant_ctx *ctx, struct load *self, struct counter *counter, uint64_t delay_ns)
{
	counter->is_running = brant_schedule(ctx, &(brant_letter){ BRANT_BODY(load_rested, 0),
								   .tag = tag_of(self, counter),
								   .delay_ns = delay_ns }) == 0;
}

static void ask(brant_ctx *ctx, struct load *self, struct counter *counter)
{
	counter->is_running = !self->is_stopping || counter->step != STEP_WRITE;
	if (counter->is_running &&
	    brant_ask(ctx, &(brant_letter){ .path = counter->path,
					    BRANT_BODY(add, .amount = counter->step == STEP_WRITE),
					    .timeout_ns = ASK_TIMEOUT_NS,
					    .tag = tag_of(self, counter) }) < 0) {
		counter->failed++;
		rest(ctx, self, counter, RETRY_NS);
	}
}

static void take_total(brant_ctx *ctx, struct counter *counter, int64_t total)
{
	uint64_t now_ns = brant_now(ctx);
	bool has_grown = total == counter->total + 1;

	if (counter->step == STEP_FIRST_READ) {
		counter->first = total;
	} else if (!has_grown && (counter->step == STEP_WRITE || total != counter->total)) {
		counter->wrong++;
		brant_log(ctx, BRANT_ERROR, "%s answered %" PRId64 " after %" PRId64, counter->path,
			  total, counter->total);
	}
	if (counter->step == STEP_WRITE) {
		if (counter->acknowledged++ &&
		    now_ns - counter->acknowledged_ns > counter->pause_ns)
			counter->pause_ns = now_ns - counter->acknowledged_ns;
		counter->acknowledged_ns = now_ns;
	}
	counter->unanswered += counter->step == STEP_SETTLE && has_grown;
	counter->total = total;
	counter->step = STEP_WRITE;
}

static void advance(brant_ctx *ctx, struct load *self, struct counter *counter,
		    const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct total *total = BRANT_AS(msg, total);

	if (total)
		take_total(ctx, counter, total->value);
	if (failed) {
		if (!counter->failed++)
			brant_log(ctx, BRANT_WARNING, "an ask of %s failed: %s", counter->path,
				  brant_reason_text(failed->reason));
		if (counter->step == STEP_WRITE)
			counter->step = STEP_SETTLE;
		rest(ctx, self, counter, RETRY_NS);
	} else if (total && counter->rest_ns) {
		rest(ctx, self, counter, counter->rest_ns);
	} else {
		ask(ctx, self, counter);
	}
}

static bool take_on(brant_ctx *ctx, struct load *self, const struct load_start *start)
{
	self->counters = self->counters ?: brant_alloc(ctx, COUNTERS_MAX * sizeof(*self->counters));
	if (!self->counters || start->counters > COUNTERS_MAX - self->count)
		return false;
	for (uint32_t i = 0; i < start->counters; i++) {
		struct counter *counter = &self->counters[self->count++];

		*counter = (struct counter){ .rest_ns = BRANT_MS(start->rest_ms) };
		snprintf(counter->path, sizeof(counter->path), "%.*s%" PRIu32, PREFIX_BYTES,
			 start->prefix, i);
		ask(ctx, self, counter);
	}
	return true;
}

static json_t *describe(const struct counter *counter)
{
	return json_pack("{ss sb sI sI sI sI sI sI sf}", "path", counter->path, "is_running",
			 counter->is_running, "first", (json_int_t)counter->first, "total",
			 (json_int_t)counter->total, "acknowledged",
			 (json_int_t)counter->acknowledged, "unanswered",
			 (json_int_t)counter->unanswered, "failed", (json_int_t)counter->failed,
			 "wrong", (json_int_t)counter->wrong, "pause_seconds",
			 (double)counter->pause_ns / 1e9);
}

static void report(brant_ctx *ctx, const struct load *self)
{
	json_t *list = json_array();
	int rc = 0;
	char *text;

	for (uint32_t i = 0; i < self->count; i++)
		rc |= json_array_append_new(list, describe(&self->counters[i]));
	text = rc ? NULL : json_dumps(list, JSON_COMPACT);
	if (text)
		brant_reply(ctx, BRANT_JSON, text, strlen(text));
	else
		brant_unhandled(ctx);
	free(text);
	json_decref(list);
}

static void load_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct load_start *start = BRANT_AS(msg, load_start);
	struct load *self = state;

	self->is_stopping |= msg->type == BRANT_ID(load_stop);
	if (brant_tag(ctx))
		advance(ctx, self, &self->counters[brant_tag(ctx) - 1], msg);
	else if (start ? take_on(ctx, self, start)
		       : msg->type == BRANT_ID(load_stop) || msg->type == BRANT_ID(load_report))
		report(ctx, self);
	else
		brant_unhandled(ctx);
}

static int load_spawn(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "load",
					       .state_size = sizeof(struct load),
					       .receive = load_receive };

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "load" }, NULL);
}
BRANT_MODULE(load, load_spawn);
