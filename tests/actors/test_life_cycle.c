/* Hooks, the ways to stop, death watch and shutdown. */
#include "tests/actors/puppet.h"

RIG_TEST(a_restart_runs_its_own_hooks_or_else_stop_and_start)
{
	struct puppet *plain = CAST(rig, "plain");
	struct puppet *hooked = CAST(rig, "hooked", plain, 1, .has_restart_hooks = true);

	ACT(rig, hooked, fails, .n = 7);
	CHECK_TRACE(rig, hooked, "pre_restart:7 post_restart");
	CHECK_EQUAL(hooked->cause.kind, BRANT_FAILURE_ERROR);
	CHECK_EQUAL(hooked->cause.message_type, BRANT_ID(cue));
	CHECK_TEXT(hooked->cause.text, "told to, with 7");
	CU_ASSERT(brant_ref_equal(hooked->cause.actor, hooked->ref));
	ACT(rig, plain, fails);
	CHECK_TRACE(rig, plain, "stop start");
	CHECK_TRACE(rig, hooked, "stop");
}

RIG_TEST(a_poison_pill_and_a_kill_wait_their_turn)
{
	const uint32_t types[] = { BRANT_ID(brant_poison_pill), BRANT_ID(brant_kill) };

	for (unsigned i = 0; i < ARRAY_COUNT(types); i++) {
		struct puppet *victim = CAST(rig, "victim", .worker = 1);

		tell_number(rig, victim, 1);
		brant_tell(rig->ctx, victim->ref, types[i], "", 1);
		tell_number(rig, victim, 2);
		CHECK_TRACE(rig, victim, "1 stop");
		CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), i + 1);
	}
}

RIG_TEST(a_thread_waits_for_a_graceful_stop)
{
	struct puppet *parent = CAST(rig, "parent");
	struct puppet *child = CAST(rig, "child", parent, 1);
	brant_letter ignored = { parent->ref, NUMBER(1), .timeout_ns = BRANT_MS(5) };
	brant_letter by_path = { .path = "/user/parent" };

	CHECK_EQUAL(brant_stop_gracefully(rig->ctx, &ignored), -ETIMEDOUT);
	CHECK_EQUAL(brant_stop_gracefully(rig->ctx, &by_path), 0);
	CU_ASSERT(child->stop_order && child->stop_order < parent->stop_order);
	CHECK_TRACE(rig, parent, "1 stop");
	CHECK_EQUAL(brant_stop_gracefully(rig->ctx, &by_path), -ENOENT);
	CHECK_EQUAL(brant_stop_gracefully(rig->ctx, &(brant_letter){ .to = parent->ref }), 0);
	CHECK_EQUAL(brant_stop_gracefully(rig->ctx, &(brant_letter){ 0 }), -EINVAL);
}

CLOCK_TEST(an_actor_hears_how_a_graceful_stop_went)
{
	struct puppet *boss = CAST(rig, "boss", .ignores_deaths = true);
	struct puppet *hand = CAST(rig, "hand", .worker = 1);

	ACT(rig, boss, stops_gracefully, .letter = { hand->ref, NUMBER(1), .tag = 1 });
	rig_sleep(rig, BRANT_SECONDS(5));
	ACT(rig, boss, stops_gracefully, .letter = { hand->ref, .tag = 2 });
	CHECK_TRACE(rig, boss, "timeout#1 terminated:hand#2");
	CHECK_TRACE(rig, hand, "1 stop");
}

static DEED(says_last_words)
{
	bursts(ctx, state, cue);
	return brant_stop(ctx, brant_self(ctx));
}

static int larger_first(const brant_msg *msg)
{
	return BRANT_AS(msg, number) ? 10 - (int)BRANT_AS(msg, number)->value : 0;
}

RIG_TEST(terminated_comes_once_and_after_the_last_words)
{
	struct puppet *watcher = CAST(rig, "watcher");
	struct puppet *ranked = CAST(rig, "ranked", .options.mailbox = BRANT_MAILBOX_PRIORITY,
				     .priority = larger_first);
	struct puppet *a = CAST(rig, "a", .worker = 1);
	struct puppet *b = CAST(rig, "b", .worker = 1);

	ACT(rig, watcher, watches, .ref = a->ref);
	ACT(rig, watcher, watches, .ref = a->ref);
	ACT(rig, watcher, watches, .ref = watcher->ref);
	ACT(rig, a, says_last_words, .ref = watcher->ref, .n = 3);
	CHECK_TRACE(rig, watcher, "1 2 3 terminated:a");
	CU_ASSERT(brant_ref_equal(watcher->sender, a->ref));
	ACT(rig, ranked, watches, .ref = b->ref);
	ACT(rig, b, says_last_words, .ref = ranked->ref, .n = 1);
	CHECK_TRACE(rig, ranked, "1 terminated:b");
}

RIG_TEST(watching_the_dead_gives_terminated)
{
	struct puppet *watcher = CAST(rig, "watcher");
	struct puppet *dead = CAST(rig, "dead", .worker = 1);

	brant_stop(rig->ctx, dead->ref);
	rig_settle(rig);
	CAST(rig, "next", .worker = 1);
	CHECK_EQUAL(ACT(rig, watcher, watches, .ref = dead->ref), 0);
	CHECK_TRACE(rig, watcher, "terminated:dead");
}

RIG_TEST(a_watch_outlasts_restarts_and_ends_with_unwatch)
{
	struct puppet *watcher = CAST(rig, "watcher");
	struct puppet *kept = CAST(rig, "kept", .worker = 1);
	struct puppet *dropped = CAST(rig, "dropped", .worker = 1);

	ACT(rig, watcher, watches, .ref = kept->ref);
	ACT(rig, watcher, watches, .ref = dropped->ref);
	ACT(rig, kept, fails);
	ACT(rig, watcher, fails);
	ACT(rig, watcher, unwatches, .ref = dropped->ref);
	brant_stop(rig->ctx, dropped->ref);
	brant_stop(rig->ctx, kept->ref);
	CHECK_TRACE(rig, watcher, "stop start terminated:kept");
}

static const brant_supervision slowly = { .backoff_min_ns = BRANT_SECONDS(1) };

CLOCK_TEST(unwatch_drops_a_terminated_that_is_queued)
{
	struct puppet *watcher = CAST(rig, "watcher", .options.supervision = &slowly);
	struct puppet *dying = CAST(rig, "dying", .worker = 1);

	ACT(rig, watcher, watches, .ref = dying->ref);
	ACT(rig, watcher, fails);
	ACT(rig, watcher, unwatches, .ref = dying->ref);
	brant_stop(rig->ctx, dying->ref);
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_TRACE(rig, watcher, "stop start");
}

CLOCK_TEST(a_full_mailbox_still_gets_terminated)
{
	struct puppet *watcher = CAST(rig, "watcher",
				      .options = { .supervision = &slowly,
						   .mailbox = BRANT_MAILBOX_BOUNDED,
						   .mailbox_capacity = 2 });
	struct puppet *dying = CAST(rig, "dying", .worker = 1);

	ACT(rig, watcher, watches, .ref = dying->ref);
	ACT(rig, watcher, fails);
	ACT(rig, dying, says_last_words, .ref = watcher->ref, .n = 5);
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_TRACE(rig, watcher, "stop start 1 2 terminated:dying");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_MAILBOX_FULL), 3);
}

RIG_TEST(an_unhandled_terminated_is_a_death_pact)
{
	struct puppet *watcher = CAST(rig, "watcher", .ignores_deaths = true);
	struct puppet *dying = CAST(rig, "dying", .worker = 1);

	BRANT_TELL(rig->ctx, watcher->ref, brant_terminated, .actor = dying->ref);
	ACT(rig, watcher, watches, .ref = dying->ref);
	CHECK_TRACE(rig, watcher, "terminated:dying");
	brant_stop(rig->ctx, dying->ref);
	CHECK_TRACE(rig, watcher, "terminated:dying stop");
}

/* Replaces its child as soon as that has stopped, until the sum is 100. */
RECEIVE(replace_child)
{
	struct puppet_state *self = state;
	brant_spawn_options options = { "heir", .placement = BRANT_PLACE_WORKER,
					.worker = self->sum };
	brant_ref heir;

	if (brant_children(ctx, NULL, 0) || brant_spawn(ctx, &rig_echo, &options, &heir) < 0)
		puppet_note(self->puppet, "taken");
	else if (++self->sum == 100)
		puppet_note(self->puppet, "done");
	else if (brant_watch(ctx, heir) == 0)
		brant_stop(ctx, heir);
}

static DEED(starts_replacing)
{
	return brant_become(ctx, replace_child);
}

RIG_TEST(the_name_is_free_when_terminated_arrives)
{
	struct puppet *parent = CAST(rig, "parent");

	ACT(rig, parent, starts_replacing);
	tell_number(rig, parent, 0);
	CHECK_TRACE(rig, parent, "done");
}

RIG_TEST(a_shutdown_ends_children_then_users_then_the_system)
{
	struct puppet *service = CAST(rig, "service", .options.is_system = true);
	struct puppet *parent = CAST(rig, "parent", .worker = 1);
	struct puppet *child = CAST(rig, "child", parent);

	tell_number(rig, child, 1);
	CHECK_EQUAL(system_stop_actors(rig->system, BRANT_SECONDS(60)), 0);
	CHECK_TEXT(child->trace, "1 stop");
	CU_ASSERT(child->stop_order < parent->stop_order);
	CU_ASSERT(parent->stop_order < service->stop_order);
	CHECK_EQUAL(brant_spawn(rig->ctx, &rig_echo, NULL, NULL), -ESHUTDOWN);
}
