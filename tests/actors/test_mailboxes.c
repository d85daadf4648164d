/* The kinds of mailbox, fair turns and gauges. */
#include "actors/mailboxes/gauge.h"
#include "tests/actors/puppet.h"

static const brant_supervision slowly = { .backoff_min_ns = BRANT_SECONDS(1) };

static int by_tens(const brant_msg *msg)
{
	return BRANT_AS(msg, number) ? (int)BRANT_AS(msg, number)->value / 10 : 0;
}

/* Its mail waits for the second that it backs off. */
static struct puppet *cast_paused(struct rig *rig, const char *name, brant_mailbox mailbox)
{
	struct puppet *puppet = CAST(
		rig, name, .worker = 1, .priority = by_tens,
		.options = { .supervision = &slowly, .mailbox = mailbox, .mailbox_capacity = 4 });

	ACT(rig, puppet, fails);
	CHECK_TRACE(rig, puppet, "stop");
	return puppet;
}

CLOCK_TEST(each_mailbox_has_its_order_and_its_bound)
{
	static const uint64_t values[] = { 31, 12, 30, 11, 20, 10 };
	static const struct {
		const char *name;
		const char *trace;
	} kinds[] = {
		[BRANT_MAILBOX_UNBOUNDED] = { "a", "start 31 12 30 11 20 10" },
		[BRANT_MAILBOX_BOUNDED] = { "b", "start 31 12 30 11" },
		[BRANT_MAILBOX_PRIORITY] = { "c", "start 12 11 10 20 31 30" },
		[BRANT_MAILBOX_BOUNDED_PRIORITY] = { "d", "start 12 11 31 30" },
	};

	for (unsigned kind = 0; kind < ARRAY_COUNT(kinds); kind++) {
		struct puppet *puppet = cast_paused(rig, kinds[kind].name, kind);

		for (unsigned i = 0; i < ARRAY_COUNT(values); i++)
			tell_number(rig, puppet, values[i]);
		rig_sleep(rig, BRANT_SECONDS(1));
		CHECK_TRACE(rig, puppet, kinds[kind].trace);
	}
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_MAILBOX_FULL), 4);
}

CLOCK_TEST(a_full_mailbox_fails_an_ask_at_once)
{
	struct puppet *asker = CAST(rig, "asker");
	struct puppet *full = cast_paused(rig, "full", BRANT_MAILBOX_BOUNDED);

	ACT(rig, asker, bursts, .ref = full->ref, .n = 4);
	ACT(rig, asker, asks, .letter = { full->ref, NUMBER(5), .tag = 1 });
	CHECK_TRACE(rig, asker, "mailbox_full#1");
}

CLOCK_TEST(a_poison_pill_overtakes_nothing_in_a_priority_mailbox)
{
	struct puppet *puppet = cast_paused(rig, "ranked", BRANT_MAILBOX_PRIORITY);

	tell_number(rig, puppet, 90);
	BRANT_TELL(rig->ctx, puppet->ref, brant_poison_pill, 0);
	tell_number(rig, puppet, 91);
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_TRACE(rig, puppet, "start 90 stop");
}

TEST(the_config_gives_a_path_its_mailbox_and_urgent_types)
{
	static const char *const urgent[] = { "no_such_type", "brant_receive_timeout" };
	static const struct deployment deployments[] = {
		{ "/user/*", .has_mailbox = true, .mailbox = BRANT_MAILBOX_BOUNDED,
		  .mailbox_capacity = 1 },
		{ "/user/de?k", .has_mailbox = true, .mailbox = BRANT_MAILBOX_PRIORITY,
		  .urgent_types = urgent, .urgent_type_count = 2 },
	};
	struct puppet *other;
	struct puppet *desk;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .deployments = deployments, .deployment_count = 2 });
	desk = cast_paused(&rig, "desk", BRANT_MAILBOX_UNBOUNDED);
	other = cast_paused(&rig, "other", BRANT_MAILBOX_UNBOUNDED);
	for (unsigned i = 1; i <= 2; i++) {
		tell_number(&rig, desk, i);
		tell_number(&rig, other, i);
	}
	BRANT_TELL(rig.ctx, desk->ref, brant_receive_timeout, 0);
	rig_sleep(&rig, BRANT_SECONDS(1));
	CHECK_TRACE(&rig, desk, "start idle 1 2");
	CHECK_TRACE(&rig, other, "start 1");
	rig_close(&rig);
}

struct turns {
	uint64_t last;
	unsigned run;
	unsigned longest_run;
	unsigned handled;
};

RECEIVE(count_turns)
{
	struct turns *turns = *(struct turns **)state;

	turns->run = turns->last == brant_self(ctx).cell ? turns->run + 1 : 1;
	turns->last = brant_self(ctx).cell;
	turns->longest_run = MAX(turns->longest_run, turns->run);
	turns->handled++;
}

static DEED(floods_two)
{
	bursts(ctx, state, cue);
	return bursts(ctx, state, &(struct cue){ .ref = cue->letter.to, .n = cue->n });
}

TEST(actors_with_mailboxes_take_turns)
{
	static const brant_actor_type type = { "turns", sizeof(void *), .receive = count_turns };
	struct turns turns = { 0 };
	brant_spawn_options options = { .state = &(struct turns *){ &turns },
					.mailbox = BRANT_MAILBOX_BOUNDED };
	brant_ref refs[2];
	struct rig rig;

	rig_open(&rig, (struct system_config){ 0 });
	for (unsigned i = 0; i < 2; i++)
		REQUIRE(brant_spawn(rig.ctx, &type, &options, &refs[i]) == 0);
	ACT(&rig, CAST(&rig, "source"), floods_two, .ref = refs[0], .letter.to = refs[1],
	    .n = 1000);
	CHECK_EQUAL(turns.handled, 2000);
	CU_ASSERT(turns.longest_run <= 32);
	rig_close(&rig);
}

CLOCK_TEST(a_gauge_shows_what_waits_and_what_is_done)
{
	struct puppet *puppet = cast_paused(rig, "measured", BRANT_MAILBOX_BOUNDED);
	struct gauge *gauge = gauge_open(host_of(rig->ctx), puppet->ref);

	for (unsigned i = 0; i < 5; i++)
		tell_number(rig, puppet, i);
	rig_settle(rig);
	CU_ASSERT(gauge->is_suspended);
	CHECK_EQUAL(counter_read(&gauge->waiting), 4);
	CHECK_EQUAL(counter_read(&gauge->finished), 1);
	rig_sleep(rig, BRANT_SECONDS(1));
	CU_ASSERT_FALSE(gauge->is_suspended);
	CHECK_EQUAL(counter_read(&gauge->waiting), 0);
	CHECK_EQUAL(counter_read(&gauge->finished), 5);
	brant_stop(rig->ctx, puppet->ref);
	rig_settle(rig);
	CU_ASSERT(gauge->is_suspended);
	gauge_close(host_of(rig->ctx), gauge);
}
