/*
 * Persistent actors that chain each entry to those before it. Accounts passivate, and pass some
 * entries on to an audit, exactly once. Audits are remembered. The registry is a singleton.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <brant/delivery.h>
#include <brant/sharding.h>
#include <brant/singleton.h>

#include "soak.h"

#define AUDITS 4
#define AUDIT_EVERY 7
#define MIX UINT64_C(0x9e3779b97f4a7c15)

struct entered {
	struct entry entry;
	uint64_t hash; /* Comes from the state, so a wrong recovery shows in the journal. */
};
BRANT_MESSAGE(entered, 0x7b000203);

struct account {
	struct receipt last;
};

struct audit {
	struct receipt last;
};

struct registry {
	struct receipt last;
};

static uint64_t chained(const struct receipt *last, const struct entry *entry)
{
	uint64_t hash = (last->hash ^ ((uint64_t)entry->writer << 32 | entry->number)) * MIX;

	return hash ^ hash >> 32;
}

static int apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct entered *entered = BRANT_AS(event, entered);
	struct receipt *last = state;

	if (!entered)
		return -ENOMSG;
	*last = (struct receipt){ brant_sequence(ctx), chained(last, &entered->entry) };
	return 0;
}

static void enter(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct entry *entry = BRANT_AS(command, entry);

	if (entry)
		BRANT_PERSIST(ctx, entered, *entry, chained(state, entry));
	else
		brant_unhandled(ctx);
}

static void answer(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	(void)command;
	brant_reply(ctx, BRANT_ID(receipt), state, sizeof(struct receipt));
}

static void enter_and_answer(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	enter(ctx, state, command);
	if (BRANT_AS(command, entry))
		brant_then(ctx, answer);
}

static void account_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct entry *entry = BRANT_AS(command, entry);
	char path[32];

	enter_and_answer(ctx, state, command);
	if (entry && entry->number % AUDIT_EVERY == 0) {
		snprintf(path, sizeof(path), "/sharded/audit/%" PRIu32, entry->number % AUDITS);
		BRANT_DELIVER(ctx, path, entry, entry->writer, entry->number);
	}
}

BRANT_PERSISTENT(account, account_decide, apply, .snapshot_every = 50,
		 .guarantee = BRANT_EXACTLY_ONCE);
BRANT_PERSISTENT(audit, enter, apply, .snapshot_every = 200);
BRANT_PERSISTENT(registry, enter_and_answer, apply, .snapshot_every = 200);

int histories_start(brant_ctx *ctx)
{
	static const brant_entity_type accounts = { .actor = &account.actor,
						    .shards = 40,
						    .idle_ns = BRANT_SECONDS(1) };
	static const brant_entity_type audits = { .actor = &audit.actor,
						  .shards = 10,
						  .is_remembered = true };
	static const brant_singleton the_registry = { .actor = &registry.actor };
	int rc = brant_shard(ctx, &accounts);

	rc = rc < 0 ? rc : brant_shard(ctx, &audits);
	return rc < 0 ? rc : brant_declare_singleton(ctx, &the_registry);
}

int histories_spawn_rival(brant_ctx *ctx, brant_ref *rival)
{
	return brant_spawn(ctx, &account.actor, &(brant_spawn_options){ .id = "1", .id_size = 1 },
			   rival);
}
