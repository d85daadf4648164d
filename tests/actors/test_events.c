/* The event stream. */
#include "tests/actors/puppet.h"

static struct puppet *cast_subscriber(struct rig *rig, const char *name, unsigned worker,
				      uint32_t type)
{
	struct puppet *puppet = CAST(rig, name, .worker = worker);

	CHECK_EQUAL(ACT(rig, puppet, subscribes, .n = type), 0);
	return puppet;
}

static DEED(unsubscribes)
{
	return brant_unsubscribe(ctx, cue->n);
}

static DEED(publishes)
{
	return brant_publish(ctx, &cue->letter);
}

static void publish(struct rig *rig, uint64_t value)
{
	CHECK_EQUAL(brant_publish(rig->ctx, &(brant_letter){ NUMBER(value) }), 0);
	rig_settle(rig);
}

RIG_TEST(each_subscriber_gets_one_copy_until_it_leaves)
{
	struct puppet *a = cast_subscriber(rig, "a", 0, BRANT_ID(number));
	struct puppet *b = cast_subscriber(rig, "b", 1, BRANT_ID(number));
	struct puppet *c = cast_subscriber(rig, "c", 1, BRANT_ID(number));
	struct puppet *other = cast_subscriber(rig, "other", 0, BRANT_ID(go));

	ACT(rig, a, subscribes, .n = BRANT_ID(number));
	ACT(rig, other, publishes, .letter = { NUMBER(1) });
	CU_ASSERT(brant_ref_equal(b->sender, other->ref));
	ACT(rig, a, fails);
	ACT(rig, b, unsubscribes, .n = BRANT_ID(number));
	publish(rig, 2);
	brant_stop(rig->ctx, c->ref);
	publish(rig, 3);
	CHECK_TRACE(rig, a, "1 stop start 2 3");
	CHECK_TRACE(rig, b, "1");
	CHECK_TRACE(rig, c, "1 2 stop");
	CHECK_TRACE(rig, other, "");
}

RIG_TEST(dead_letters_and_unhandled_messages_are_events)
{
	struct puppet *listener = cast_subscriber(rig, "listener", 0, BRANT_ID(brant_dead_letter));
	struct puppet *picky = CAST(rig, "picky", .worker = 1);

	BRANT_TELL(rig->ctx, picky->ref, go, 0);
	CHECK_TRACE(rig, listener, "unhandled:/user/picky");
	brant_send(rig->ctx, &(brant_letter){ .path = "/user/nobody" });
	CHECK_TRACE(rig, listener, "no_such_path:/user/nobody");
	brant_send(rig->ctx, &(brant_letter){ .path = "/user/x*" });
	CHECK_TRACE(rig, listener, "no_such_path:/user/x*");
	brant_stop_gracefully(rig->ctx, &(brant_letter){ .to = picky->ref });
	tell_number(rig, picky, 1);
	CHECK_TRACE(rig, listener, "stale_ref:");
}

RECEIVE(decline)
{
	brant_unhandled(ctx);
}

static DEED(declines_all)
{
	return brant_become(ctx, decline);
}

RIG_TEST(a_declined_event_makes_no_further_one)
{
	struct puppet *listener = cast_subscriber(rig, "listener", 1, BRANT_ID(brant_dead_letter));

	ACT(rig, listener, declines_all);
	BRANT_TELL(rig->ctx, BRANT_NOBODY, go, 0);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNHANDLED), 1);
}

static brant_directive by_code(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)ctx, (void)state;
	return (brant_directive)failure->code;
}

RIG_TEST(each_step_of_a_life_is_an_event)
{
	static const brant_supervision as_told = { .decide = by_code };
	struct puppet *listener = cast_subscriber(rig, "listener", 0, BRANT_ID(brant_life_cycle));
	struct puppet *a = CAST(rig, "a", .worker = 1, .options.supervision = &as_told);

	ACT(rig, a, fails, .n = BRANT_RESUME);
	ACT(rig, a, fails, .n = BRANT_RESTART);
	ACT(rig, a, fails, .n = BRANT_STOP);
	CHECK_TRACE(rig, listener,
		    "started:/user/a failed:/user/a resumed:/user/a failed:/user/a "
		    "restarted:/user/a failed:/user/a stopped:/user/a");
}
