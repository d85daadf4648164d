#include "tests/mgmt/sharding/lodger.h"

#include <errno.h>
#include <stdio.h>

#include <brant/behaviour.h>
#include <brant/module.h>
#include <brant/system.h>

struct lodger {
	uint64_t count;
	bool is_holding;
};

struct lodging lodging;
brant_entity_type lodgers;

static void child_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state, (void)msg;
	brant_unhandled(ctx);
}

static void child_stop(brant_ctx *ctx, void *state)
{
	(void)ctx, (void)state;
	lodging.children--;
}

static const brant_actor_type child = { "child", .receive = child_receive,
					.post_stop = child_stop };

static void reply(brant_ctx *ctx, const struct lodger *self)
{
	struct reading reading = { .count = self->count };

	snprintf(reading.id, sizeof(reading.id), "%s", brant_entity_id(ctx, NULL));
	brant_reply(ctx, BRANT_ID(reading), &reading, sizeof(reading));
}

static void obey(brant_ctx *ctx, struct lodger *self, enum deed deed, brant_ref sender)
{
	bool is_next = strcmp(brant_entity_id(ctx, NULL), "next") == 0;

	if (deed == DO_READ || (deed == DO_FORWARD && is_next)) {
		reply(ctx, self);
	} else if (deed == DO_COUNT && self->is_holding) {
		CHECK_EQUAL(brant_stash(ctx), 0);
	} else if (deed == DO_COUNT) {
		self->count++;
		lodging.counted++;
	} else if (deed == DO_PASSIVATE) {
		CHECK_EQUAL(brant_passivate(ctx), 0);
	} else if (deed == DO_STOP) {
		brant_stop(ctx, brant_self(ctx));
	} else if (deed == DO_FAIL) {
		brant_fail(ctx, -EIO, "as told");
	} else if (deed == DO_TIME_OUT) {
		brant_set_receive_timeout(ctx, BRANT_SECONDS(1));
	} else if (deed == DO_SPAWN) {
		lodging.children += brant_spawn(ctx, &child, NULL, NULL) == 0;
	} else if (deed == DO_HOLD) {
		self->is_holding = true;
		brant_schedule(ctx, &(brant_letter){ BRANT_BODY(order, .deed = DO_RELEASE),
						     .tag = 1, .delay_ns = BRANT_SECONDS(1) });
	} else if (deed == DO_RELEASE) {
		self->is_holding = false;
		brant_unstash_all(ctx);
	} else if (deed == DO_ASK) {
		brant_ask(ctx, &(brant_letter){ .to = sender, BRANT_BODY(order, .deed = DO_READ) });
	} else if (deed == DO_FORWARD) {
		CHECK_EQUAL(brant_forward_to_entity(ctx, &lodgers, "", 0), -EINVAL);
		CHECK_EQUAL(brant_forward_to_entity(ctx, &lodgers, "next", 4), 0);
	} else {
		brant_schedule(ctx, &(brant_letter){ .path = "/sharded/lodger/next",
						     BRANT_BODY(order, .deed = DO_COUNT),
						     .tag = 1,
						     .delay_ns = BRANT_MS(100) });
	}
}

static void lodger_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct order *order = BRANT_AS(msg, order);

	if (order)
		obey(ctx, state, order->deed, msg->sender);
	else if (BRANT_AS(msg, brant_receive_timeout))
		brant_passivate(ctx);
	else
		brant_unhandled(ctx);
}

static int lodger_start(brant_ctx *ctx, void *state)
{
	(void)ctx, (void)state;
	lodging.starts++;
	return 0;
}

static void lodger_stop(brant_ctx *ctx, void *state)
{
	(void)ctx, (void)state;
	lodging.stops++;
}

const brant_actor_type lodger = { "lodger", sizeof(struct lodger), .receive = lodger_receive,
				  .pre_start = lodger_start, .post_stop = lodger_stop };

static int lodge_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &lodgers);
}

BRANT_MODULE(lodge, lodge_start);

const brant_module *const lodge = &lodge_module;

void lodgers_reset(brant_entity_type type)
{
	lodging = (struct lodging){ 0 };
	lodgers = type;
	lodgers.actor = &lodger;
	lodgers.is_flat = !type.save;
	lodgers.shards = type.shards ?: 20;
}

const char *lodger_path(const char *id)
{
	static char path[2 * BRANT_ENTITY_ID_MAX];

	snprintf(path, sizeof(path), "/sharded/lodger/%s", id);
	return path;
}

const char *lodger_numbered(unsigned number)
{
	char id[16];

	snprintf(id, sizeof(id), "%u", number);
	return lodger_path(id);
}

void lodger_tell(brant_ctx *ctx, const char *path, enum deed deed)
{
	REQUIRE(brant_send(ctx, &(brant_letter){ .path = path, BRANT_BODY(order, .deed = deed) }) ==
		0);
}

const brant_msg *lodger_ask(brant_ctx *ctx, const char *path)
{
	const brant_msg *answer;

	REQUIRE(brant_ask_wait(ctx,
			       &(brant_letter){ .path = path, BRANT_BODY(order, .deed = DO_READ) },
			       &answer) == 0);
	return answer;
}

uint64_t lodger_count(brant_ctx *ctx, const char *path)
{
	const brant_msg *answer = lodger_ask(ctx, path);

	return BRANT_AS(answer, reading)->count;
}

brant_reason lodger_failure(brant_ctx *ctx, const char *path, uint64_t timeout_ns)
{
	brant_letter letter = { .path = path,
				BRANT_BODY(order, .deed = DO_READ),
				.timeout_ns = timeout_ns };
	const brant_msg *answer;

	if (brant_ask_wait(ctx, &letter, &answer) == 0)
		return BRANT_REASON_NONE;
	REQUIRE(answer);
	return BRANT_AS(answer, brant_ask_failed)->reason;
}

uint64_t dead_letters_at(brant_ctx *ctx, brant_reason reason)
{
	brant_ledger ledger;

	brant_ledger_read(brant_system_of(ctx), &ledger);
	return ledger.dead_letters[reason];
}
