/*
 * A projection. /user/north and /user/south record sales, and /user/takings adds them up from
 * their feed. It stores its offset in the same event as each sum, so every sale counts once.
 */
#include <errno.h>

#include <brant/persistence.h>
#include <brant/query.h>

struct sale {
	int64_t cents;
};
BRANT_MESSAGE(sale, 0x1200, BRANT_FIELDS(BRANT_FIELD(sale, cents)));

struct takings {
	int64_t cents;
	uint64_t sales;
	brant_offset offset;
};
BRANT_MESSAGE(takings, 0x1201,
	      BRANT_FIELDS(BRANT_FIELD(takings, cents), BRANT_FIELD(takings, sales)));

BRANT_EMPTY_MESSAGE(get_takings, 0x1202);

struct till {
	uint64_t sales;
};

static void till_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct sale *sale = BRANT_AS(command, sale);

	(void)state;
	if (!sale) {
		brant_unhandled(ctx);
		return;
	}
	brant_persist(ctx, &(brant_event){ BRANT_BODY(sale, sale->cents),
					   .tags = (const char *[]){ "sales", NULL } });
	BRANT_REPLY(ctx, sale, sale->cents);
}

static int till_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	((struct till *)state)->sales++;
	return BRANT_AS(event, sale) ? 0 : -ENOMSG;
}

BRANT_PERSISTENT(till, till_decide, till_apply, .snapshot_every = 1000);

static void follow_sales(brant_ctx *ctx, const void *state)
{
	int rc = brant_query_feed(ctx, "sales", &((const struct takings *)state)->offset,
				  &(brant_query_options){ .is_live = true });

	if (rc < 0)
		brant_fail(ctx, rc, "it cannot follow the sales");
}

static void takings_decide(brant_ctx *ctx, const void *state, const brant_msg *msg)
{
	const struct brant_query_ended *ended = BRANT_AS(msg, brant_query_ended);
	const brant_recorded *recorded = brant_query_event(ctx);
	const struct sale *sale = BRANT_AS(msg, sale);
	const struct takings *now = state;

	if (recorded && sale) {
		BRANT_PERSIST(ctx, takings, now->cents + sale->cents, now->sales + 1,
			      recorded->offset);
	} else if (ended && ended->error == -ERANGE) {
		/* The events have moved to another store, so count them again. */
		BRANT_PERSIST(ctx, takings, 0);
		follow_sales(ctx, &(struct takings){ 0 });
	} else if (ended) {
		brant_log(ctx, BRANT_ERROR, "it counts no further: %s", ended->text);
		brant_stop(ctx, brant_self(ctx));
	} else if (BRANT_AS(msg, get_takings)) {
		BRANT_REPLY(ctx, takings, .cents = now->cents, .sales = now->sales);
	} else {
		brant_unhandled(ctx);
	}
}

static int takings_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct takings *takings = BRANT_AS(event, takings);

	(void)ctx;
	if (!takings)
		return -ENOMSG;
	*(struct takings *)state = *takings;
	return 0;
}

BRANT_PERSISTENT(takings, takings_decide, takings_apply, .recovered = follow_sales,
		 .snapshot_every = 1000, .deletes_events = true);

static int takings_start(brant_ctx *ctx)
{
	int rc = brant_spawn(ctx, &till.actor, &(brant_spawn_options){ .name = "north" }, NULL);

	if (rc == 0)
		rc = brant_spawn(ctx, &till.actor, &(brant_spawn_options){ .name = "south" }, NULL);
	if (rc < 0)
		return rc;
	return brant_spawn(ctx, &takings.actor, &(brant_spawn_options){ .name = "takings" }, NULL);
}

BRANT_MODULE(takings, takings_start);
