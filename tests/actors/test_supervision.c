/* What becomes of an actor that fails, and of its relatives. */
#include "tests/actors/puppet.h"

/* The failure's code is the directive. */
static brant_directive by_code(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)ctx;
	if (state)
		puppet_note(((struct puppet_state *)state)->puppet, "decide");
	return (brant_directive)failure->code;
}

#define ALWAYS(name, directive)                                                                \
	static brant_directive name(brant_ctx *ctx, void *state, const brant_failure *failure) \
	{                                                                                      \
		(void)ctx, (void)state, (void)failure;                                         \
		return directive;                                                              \
	}
ALWAYS(resume, BRANT_RESUME)
ALWAYS(restart, BRANT_RESTART)
ALWAYS(escalate, BRANT_ESCALATE)

static const brant_supervision as_told = { .decide = by_code };
static const brant_supervision all_as_told = { .decide = by_code, .all_for_one = true };
static const brant_supervision resuming = { .decide = resume };
static const brant_supervision restarting = { .decide = restart };
static const brant_supervision escalating = { .decide = escalate };
static const brant_supervision slowly = { .backoff_min_ns = BRANT_SECONDS(1) };

static void fail_amid_mail(struct rig *rig, struct puppet *child, brant_directive directive)
{
	tell_number(rig, child, 1);
	CUE(rig, child, fails, .n = directive);
	tell_number(rig, child, 2);
	tell_number(rig, child, 3);
}

RIG_TEST(each_directive_does_what_it_says_to_one_child)
{
	struct puppet *parent = CAST(rig, "parent", .supervision = &as_told);
	struct puppet *child = CAST(rig, "child", parent, 1);
	struct puppet *sibling = CAST(rig, "sibling", parent);

	fail_amid_mail(rig, child, BRANT_RESUME);
	CHECK_TRACE(rig, child, "1 2 3");
	CHECK_EQUAL(ACT(rig, child, sums), 6);
	fail_amid_mail(rig, child, BRANT_RESTART);
	CHECK_TRACE(rig, child, "1 stop start 2 3");
	CHECK_EQUAL(ACT(rig, child, sums), 5);
	fail_amid_mail(rig, child, 99);
	CHECK_TRACE(rig, child, "1 stop start 2 3");
	fail_amid_mail(rig, child, BRANT_STOP);
	CHECK_TRACE(rig, child, "1 stop");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 2);
	CHECK_TRACE(rig, parent, "decide decide decide decide");
	CHECK_TRACE(rig, sibling, "");
}

RIG_TEST(all_for_one_restarts_and_stops_siblings_but_resumes_one)
{
	struct puppet *parent = CAST(rig, "parent", .supervision = &all_as_told);
	struct puppet *child = CAST(rig, "child", parent, 1);
	struct puppet *near = CAST(rig, "near", parent);
	struct puppet *far = CAST(rig, "far", parent, 1, .has_restart_hooks = true);

	ACT(rig, child, fails, .n = BRANT_RESUME);
	ACT(rig, child, fails, .n = BRANT_RESTART);
	ACT(rig, child, fails, .n = BRANT_STOP);
	CHECK_TRACE(rig, child, "stop start stop");
	CHECK_TRACE(rig, near, "stop start stop");
	CHECK_TRACE(rig, far, "pre_restart:2 post_restart stop");
	CHECK_TRACE(rig, parent, "decide decide decide");
}

RIG_TEST(top_level_actors_are_never_all_for_one)
{
	struct puppet *a = CAST(rig, "a", .options.supervision = &all_as_told);
	struct puppet *b = CAST(rig, "b");

	ACT(rig, a, fails, .n = BRANT_ESCALATE);
	ACT(rig, a, fails, .n = BRANT_STOP);
	CHECK_TRACE(rig, a, "stop start stop");
	CHECK_TRACE(rig, b, "");
}

RIG_TEST(a_childs_own_supervision_comes_before_its_parents)
{
	struct puppet *parent = CAST(rig, "parent", .supervision = &as_told);
	struct puppet *child = CAST(rig, "child", parent, 1, .options.supervision = &restarting);

	BRANT_TELL(rig->ctx, child->ref, brant_kill, 0);
	CHECK_TRACE(rig, child, "stop start");
	CHECK_TRACE(rig, parent, "");
}

RIG_TEST(by_default_a_fatal_failure_climbs_to_the_guardian_which_stops_it)
{
	struct puppet *top = CAST(rig, "top");
	struct puppet *middle = CAST(rig, "middle", top, 1);
	struct puppet *leaf = CAST(rig, "leaf", middle);
	struct puppet *bystander = CAST(rig, "bystander");

	ACT(rig, leaf, fails_fatally);
	CHECK_TRACE(rig, leaf, "stop");
	CHECK_TRACE(rig, middle, "stop");
	CHECK_TRACE(rig, top, "stop");
	CU_ASSERT(leaf->stop_order < middle->stop_order && middle->stop_order < top->stop_order);
	CHECK_TRACE(rig, bystander, "");
}

RIG_TEST(an_escalated_failure_is_resumed_all_the_way_down_or_restarts_the_top)
{
	struct puppet *top = CAST(rig, "top", .supervision = &as_told);
	struct puppet *upper =
		CAST(rig, "upper", top, 1, .supervision = &escalating, .has_restart_hooks = true);
	struct puppet *lower = CAST(rig, "lower", upper, .supervision = &escalating);
	struct puppet *leaf = CAST(rig, "leaf", lower, 1);

	fail_amid_mail(rig, leaf, BRANT_RESUME);
	CHECK_TRACE(rig, leaf, "1 2 3");
	tell_number(rig, lower, 4);
	CHECK_TRACE(rig, lower, "4");
	fail_amid_mail(rig, leaf, BRANT_RESTART);
	CHECK_TRACE(rig, leaf, "1 stop");
	CHECK_TRACE(rig, lower, "stop");
	CHECK_TRACE(rig, upper, "pre_restart:2 post_restart");
	CU_ASSERT(brant_ref_equal(upper->cause.actor, upper->ref));
}

RIG_TEST(a_restart_stops_watched_children_unheard_or_keeps_and_restarts_them)
{
	struct puppet *parent = CAST(rig, "parent");
	struct puppet *keeper = CAST(rig, "keeper", .keeps_children = true);
	struct puppet *lost = CAST(rig, "lost", parent, 1);
	struct puppet *kept = CAST(rig, "kept", keeper, 1);

	ACT(rig, parent, watches, .ref = lost->ref);
	CUE(rig, parent, fails);
	CHECK_EQUAL(ACT(rig, parent, counts_children), 0);
	CHECK_TRACE(rig, parent, "stop start");
	CHECK_TRACE(rig, lost, "stop");
	CUE(rig, keeper, fails);
	ACT(rig, keeper, bursts, .ref = kept->ref, .n = 1);
	CHECK_TRACE(rig, kept, "stop start 1");
}

RIG_TEST(a_failed_start_stops_by_default_and_is_never_resumed)
{
	struct puppet *parent = CAST(rig, "parent");
	struct puppet *doomed = CAST(rig, "doomed", parent, 1, .failing_starts = 1);
	struct puppet *late = CAST(rig, "late", parent, 1, .failing_starts = 2,
				   .has_restart_hooks = true, .options.supervision = &resuming);
	struct puppet *relapsing = CAST(rig, "relapsing", parent, 1);

	CHECK_TRACE(rig, doomed, "start");
	CHECK_TRACE(rig, late, "start post_restart post_restart");
	CHECK_EQUAL(late->cause.kind, BRANT_FAILURE_START);
	CHECK_EQUAL(late->cause.code, -EIO);
	relapsing->role.failing_starts = 1;
	ACT(rig, relapsing, fails);
	CHECK_TRACE(rig, relapsing, "stop start");
	CHECK_EQUAL(ACT(rig, parent, counts_children), 1);
}

CLOCK_TEST(one_restart_too_many_within_the_window_is_a_stop)
{
	static const brant_supervision twice = { .max_restarts = 2,
						 .within_ns = BRANT_SECONDS(10) };
	struct puppet *parent = CAST(rig, "parent", .supervision = &twice);
	struct puppet *child = CAST(rig, "child", parent, 1);
	struct puppet *sibling = CAST(rig, "sibling", parent);

	for (unsigned window = 0; window < 2; window++) {
		rig_sleep(rig, BRANT_SECONDS(11));
		ACT(rig, child, fails);
		ACT(rig, sibling, fails);
		ACT(rig, child, fails);
		CHECK_TRACE(rig, child, "stop start stop start");
	}
	rig_sleep(rig, BRANT_SECONDS(9));
	ACT(rig, child, fails);
	CHECK_TRACE(rig, child, "stop");
	CHECK_TRACE(rig, sibling, "stop start stop start");
}

RIG_TEST(all_for_one_shares_one_limit)
{
	static const brant_supervision once = { .all_for_one = true, .max_restarts = 1 };
	struct puppet *parent = CAST(rig, "parent", .supervision = &once);
	struct puppet *a = CAST(rig, "a", parent);
	struct puppet *b = CAST(rig, "b", parent, 1);

	ACT(rig, a, fails);
	ACT(rig, b, fails);
	CHECK_TRACE(rig, a, "stop start stop");
	CHECK_TRACE(rig, b, "stop start stop");
}

TEST(backoff_has_akkas_values)
{
	CHECK_EQUAL(brant_backoff_ns(0, BRANT_SECONDS(300), BRANT_SECONDS(420)),
		    BRANT_SECONDS(300));
	CHECK_EQUAL(brant_backoff_ns(2, BRANT_SECONDS(5), BRANT_SECONDS(7)), BRANT_SECONDS(7));
	CHECK_EQUAL(brant_backoff_ns(2, BRANT_SECONDS(5), BRANT_SECONDS(604800)),
		    BRANT_SECONDS(20));
	CHECK_EQUAL(brant_backoff_ns(29, BRANT_SECONDS(300), BRANT_SECONDS(600)),
		    BRANT_SECONDS(600));
	CHECK_EQUAL(brant_backoff_ns(~0U, 1, UINT64_MAX), UINT64_MAX);
}

/* Fail the child, and time its answer to the next message. */
static uint64_t downtime_ms(struct rig *rig, struct puppet *child)
{
	uint64_t began_ns = brant_now(rig->ctx);

	CUE(rig, child, fails);
	REQUIRE(brant_ask_wait(
			rig->ctx,
			&(brant_letter){ child->ref, NUMBER(1), .timeout_ns = BRANT_SECONDS(100) },
			NULL) == 0);
	return (brant_now(rig->ctx) - began_ns) / BRANT_MS(1);
}

CLOCK_TEST(backoff_doubles_to_its_most_and_starts_over_after_a_quiet_time)
{
	static const brant_supervision doubling = { .backoff_min_ns = BRANT_SECONDS(5),
						    .backoff_max_ns = BRANT_SECONDS(30) };
	struct puppet *parent = CAST(rig, "parent", .supervision = &doubling);
	struct puppet *child = CAST(rig, "child", parent, 1, .answers = true);

	CHECK_EQUAL(downtime_ms(rig, child), 5000);
	CHECK_EQUAL(downtime_ms(rig, child), 10000);
	CHECK_EQUAL(downtime_ms(rig, child), 20000);
	rig_sleep(rig, BRANT_SECONDS(29));
	CHECK_EQUAL(downtime_ms(rig, child), 30000);
	rig_sleep(rig, BRANT_SECONDS(30));
	CHECK_EQUAL(downtime_ms(rig, child), 5000);
}

CLOCK_TEST(jitter_adds_up_to_its_share)
{
	static const brant_supervision jittery = { .backoff_min_ns = BRANT_SECONDS(1),
						   .backoff_max_ns = BRANT_SECONDS(1),
						   .jitter = 0.2 };
	struct puppet *child = CAST(rig, "child", .options.supervision = &jittery, .answers = true);
	uint64_t least_ms = UINT64_MAX;
	uint64_t most_ms = 0;

	for (unsigned i = 0; i < 200; i++) {
		uint64_t took_ms = downtime_ms(rig, child);

		least_ms = MIN(least_ms, took_ms);
		most_ms = MAX(most_ms, took_ms);
	}
	CU_ASSERT(least_ms >= 1000 && least_ms < 1050);
	CU_ASSERT(most_ms > 1150 && most_ms <= 1200);
}

CLOCK_TEST(a_stop_during_a_restart_ends_it_with_no_further_hook)
{
	struct puppet *child = CAST(rig, "child", .worker = 1, .options.supervision = &slowly);

	fail_amid_mail(rig, child, 0);
	rig_settle(rig);
	brant_stop(rig->ctx, child->ref);
	rig_sleep(rig, BRANT_SECONDS(2));
	CHECK_TRACE(rig, child, "1 stop");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 2);
	CHECK_EQUAL(rig_actors(rig), 0);
}

CLOCK_TEST(a_child_that_fails_under_a_suspended_parent_waits_for_it)
{
	struct puppet *top = CAST(rig, "top", .options.supervision = &slowly,
				  .supervision = &resuming, .keeps_children = true);
	struct puppet *parent =
		CAST(rig, "parent", top, 1, .supervision = &as_told, .keeps_children = true);
	struct puppet *child = CAST(rig, "child", parent);

	ACT(rig, top, fails);
	ACT(rig, parent, fails);
	fail_amid_mail(rig, child, BRANT_RESTART);
	CHECK_TRACE(rig, child, "1");
	CHECK_TRACE(rig, parent, "");
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_TRACE(rig, child, "stop start 2 3");
	CHECK_TRACE(rig, top, "stop start");
}

static DEED(fails_with_its_child)
{
	BRANT_TELL(ctx, cue->ref, cue, .deed = fails, .n = BRANT_RESTART);
	BRANT_TELL(ctx, cue->ref, number, 1);
	return brant_fail(ctx, 0, "together");
}

RIG_TEST(a_resumed_parent_decides_on_what_failed_meanwhile)
{
	struct puppet *top = CAST(rig, "top", .worker = 1, .supervision = &resuming);
	struct puppet *parent = CAST(rig, "parent", top, .supervision = &as_told);
	struct puppet *child = CAST(rig, "child", parent);

	ACT(rig, parent, fails_with_its_child, .ref = child->ref);
	CHECK_TRACE(rig, child, "stop start 1");
	CHECK_TRACE(rig, parent, "decide");
}

static DEED(fails_and_stops)
{
	brant_fail(ctx, BRANT_RESTART, "on the way out");
	return brant_stop(ctx, brant_self(ctx));
}

RIG_TEST(a_child_that_fails_and_stops_itself_is_not_supervised_on_any_worker)
{
	struct puppet *parent = CAST(rig, "parent", .supervision = &all_as_told);
	struct puppet *child = CAST(rig, "child", parent, 1);

	ACT(rig, child, fails_and_stops);
	CHECK_TRACE(rig, child, "stop");
	CHECK_TRACE(rig, parent, "");
}

struct ledge {
	int *lent; /* The parent's memory. */
	int *seen;
};

static void read_at_stop(__attribute__((unused)) brant_ctx *ctx, void *state)
{
	*((struct ledge *)state)->seen = *((struct ledge *)state)->lent;
}

static DEED(lends_memory)
{
	static const brant_actor_type borrower = { "borrower", sizeof(struct ledge), puppet_receive,
						   .post_stop = read_at_stop };
	struct ledge ledge = { brant_alloc(ctx, sizeof(int)), cue->pointer };

	*ledge.lent = 42;
	return brant_spawn(ctx, &borrower,
			   &(brant_spawn_options){
				   .state = &ledge, .placement = BRANT_PLACE_WORKER, .worker = 1 },
			   NULL);
}

RIG_TEST(a_restarting_parents_memory_outlasts_the_children_that_it_stops)
{
	struct puppet *parent = CAST(rig, "parent");
	int seen = 0;

	ACT(rig, parent, lends_memory, .pointer = &seen);
	ACT(rig, parent, fails);
	CHECK_EQUAL(seen, 42);
}

CLOCK_TEST(an_ask_outlasts_its_actors_restart)
{
	struct puppet *asker = CAST(rig, "asker");
	struct puppet *silent = CAST(rig, "silent", .worker = 1);

	ACT(rig, asker, asks, .letter = { silent->ref, NUMBER(1), .timeout_ns = BRANT_SECONDS(1) });
	ACT(rig, asker, fails);
	rig_sleep(rig, BRANT_SECONDS(2));
	CHECK_TRACE(rig, asker, "stop start timeout");
}
