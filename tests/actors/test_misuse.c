/* Bad input gets its documented error, and harms nobody. */
#include "tests/actors/puppet.h"
#include "tests/remoting/lab.h"

#define CHECK_REFUSED(call) CHECK_EQUAL(call, -EPERM)

static void call_what_needs_an_actor(brant_ctx *ctx, brant_ref ref)
{
	brant_letter letter = { ref, NUMBER(1) };
	char path[BRANT_PATH_MAX];
	const int results[] = {
		brant_children(ctx, NULL, 0),
		brant_self_path(ctx, path),
		brant_become(ctx, puppet_receive),
		brant_become_stacked(ctx, puppet_receive),
		brant_unbecome(ctx),
		brant_stash(ctx),
		brant_unstash_all(ctx),
		brant_schedule(ctx, &letter),
		brant_cancel(ctx, 1),
		brant_set_receive_timeout(ctx, 1),
		brant_subscribe(ctx, 1),
		brant_unsubscribe(ctx, 1),
		brant_ask(ctx, &letter),
		brant_await_room(ctx, ref),
		brant_path_await_room(ctx, "/user"),
		brant_fail(ctx, 1, "no"),
		brant_fail_fatally(ctx, 1, "no"),
		brant_watch(ctx, ref),
		brant_unwatch(ctx, ref),
	};

	for (unsigned i = 0; i < ARRAY_COUNT(results); i++)
		CHECK_REFUSED(results[i]);
	CU_ASSERT(brant_is_nobody(brant_parent(ctx)));
	CU_ASSERT_FALSE(brant_is_scheduled(ctx, 1));
	CU_ASSERT_PTR_NULL(brant_arguments(ctx, NULL));
	CU_ASSERT_PTR_NULL(brant_alloc(ctx, 1));
	CU_ASSERT_PTR_NULL(brant_realloc(ctx, NULL, 1));
	CHECK_EQUAL(brant_tag(ctx), 0);
	brant_unhandled(ctx);
	brant_log(ctx, BRANT_WARNING, "harmless");
}

RIG_TEST(a_thread_cannot_do_what_needs_an_actor)
{
	struct puppet *target = CAST(rig, "target");

	call_what_needs_an_actor(rig->ctx, target->ref);
	CHECK_EQUAL(brant_forward(rig->ctx, target->ref), -EALREADY);
	CHECK_TRACE(rig, target, "");
}

static void *call_everything(void *stolen)
{
	brant_ctx *ctx = stolen;
	brant_ref ref = brant_self(ctx);
	brant_letter letter = { ref, NUMBER(1) };

	call_what_needs_an_actor(ctx, ref);
	CHECK_REFUSED(BRANT_TELL(ctx, ref, go, 0));
	CHECK_REFUSED(BRANT_REPLY(ctx, go, 0));
	CHECK_REFUSED(brant_send(ctx, &letter));
	CHECK_REFUSED(brant_forward(ctx, ref));
	CHECK_REFUSED(brant_publish(ctx, &letter));
	CHECK_REFUSED(brant_stop(ctx, ref));
	CHECK_REFUSED(brant_stop_gracefully(ctx, &letter));
	CHECK_REFUSED(brant_ask_wait(ctx, &letter, NULL));
	CHECK_REFUSED(brant_poll(ctx, 0));
	CHECK_REFUSED(brant_spawn(ctx, &rig_echo, NULL, NULL));
	CHECK_REFUSED(brant_resolve(ctx, "/user", &ref));
	CU_ASSERT_FALSE(brant_has_room(ctx, ref));
	CU_ASSERT_PTR_NULL(brant_buffer_create(ctx, 1));
	CU_ASSERT_PTR_NULL(brant_buffer_keep(ctx, ctx->msg));
	brant_detach(ctx);
	return NULL;
}

static DEED(lends_its_context)
{
	pthread_t thief;

	return pthread_create(&thief, NULL, call_everything, ctx) ?: pthread_join(thief, NULL);
}

CLOCK_TEST(a_handlers_context_does_nothing_on_another_thread)
{
	struct puppet *lender = CAST(rig, "lender");

	CHECK_EQUAL(ACT(rig, lender, lends_its_context), 0);
	CHECK_TRACE(rig, lender, "");
}

static DEED(overreaches)
{
	brant_letter letter = { brant_self(ctx), NUMBER(1) };

	CHECK_REFUSED(brant_ask_wait(ctx, &letter, NULL));
	CHECK_REFUSED(brant_poll(ctx, 0));
	CHECK_EQUAL(brant_become(ctx, NULL), -EINVAL);
	for (unsigned i = 0; i <= BRANT_BEHAVIOURS_MAX; i++)
		CHECK_EQUAL(brant_become_stacked(ctx, puppet_receive),
			    i < BRANT_BEHAVIOURS_MAX ? 0 : -EOVERFLOW);
	CHECK_EQUAL(brant_watch(ctx, BRANT_NOBODY), -EINVAL);
	CHECK_EQUAL(brant_schedule(ctx, &(brant_letter){ .path = "/a//b" }), -EINVAL);
	CHECK_EQUAL(brant_send(ctx, &(brant_letter){ letter.to, .reply_to = "/a b" }), -EINVAL);
	CHECK_EQUAL(brant_send(ctx, &(brant_letter){ letter.to, .size = 8 }), -EINVAL);
	CHECK_EQUAL(brant_spawn(ctx, &rig_echo, &(brant_spawn_options){ .is_system = true }, NULL),
		    -EINVAL);
	CHECK_EQUAL(brant_spawn(ctx, &rig_echo, &(brant_spawn_options){ .mailbox = 9 }, NULL),
		    -EINVAL);
	CHECK_EQUAL(brant_spawn(ctx, &rig_echo, &(brant_spawn_options){ .dispatcher = "x" }, NULL),
		    -ENODEV);
	CHECK_EQUAL(brant_stash(ctx), 0);
	CHECK_EQUAL(brant_stash(ctx), -EALREADY);
	CHECK_EQUAL(brant_forward(ctx, letter.to), -EALREADY);
	brant_stop(ctx, letter.to);
	return brant_spawn(ctx, &rig_echo, NULL, NULL);
}

CLOCK_TEST(an_actor_that_asks_for_the_impossible_is_told_so)
{
	CHECK_EQUAL(ACT(rig, CAST(rig, "greedy", .worker = 1), overreaches), -ESHUTDOWN);
}

RIG_TEST(garbage_refs_are_dead_or_on_another_node)
{
	struct puppet *watcher = CAST(rig, "watcher");
	brant_ref real = CAST(rig, "real", .worker = 1)->ref;
	brant_ref foreign = { real.place ^ UINT64_C(1) << 40, real.cell };
	const brant_ref garbage[] = { { real.place, ~UINT64_C(0) },
				      { real.place, real.cell ^ 1 },
				      { real.place, real.cell + (100 << 6) },
				      { real.place, real.cell + (UINT64_C(1) << 32) },
				      { real.place + 900, real.cell },
				      { real.place | 0xffff, real.cell } };

	for (unsigned i = 0; i < ARRAY_COUNT(garbage); i++) {
		CHECK_EQUAL(brant_stop(rig->ctx, garbage[i]), 0);
		CHECK_EQUAL(brant_stop_gracefully(rig->ctx, &(brant_letter){ .to = garbage[i] }),
			    0);
		CHECK_EQUAL(ACT(rig, watcher, watches, .ref = garbage[i]), 0);
		CHECK_TRACE(rig, watcher, "terminated:?");
	}
	CHECK_EQUAL(brant_stop(rig->ctx, foreign), 0);
	CHECK_EQUAL(ACT(rig, watcher, watches, .ref = foreign), 0);
	CHECK_TRACE(rig, watcher, "terminated:?");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNKNOWN_NODE), 1);
	CHECK_EQUAL(rig_actors(rig), 2);
}

RIG_TEST(nobody_can_stop_a_guardian)
{
	struct puppet *child = CAST(rig, "child");
	brant_ref user;

	REQUIRE(brant_resolve(rig->ctx, "/user", &user) == 0);
	brant_stop(rig->ctx, user);
	BRANT_TELL(rig->ctx, user, brant_poison_pill, 0);
	brant_send(rig->ctx, &(brant_letter){ .path = "/*", BRANT_BODY(brant_kill, 0) });
	CHECK_TRACE(rig, child, "");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NOT_PERMITTED), 3);
}

static DEED(spends_the_budget)
{
	brant_letter letter = { cue->ref, NUMBER(1) };

	for (size_t size = KIB(64); size; size /= 2)
		while (brant_alloc(ctx, size))
			;
	CHECK_EQUAL(brant_spawn(ctx, &rig_echo, NULL, NULL), -ENOBUFS);
	CHECK_EQUAL(brant_watch(ctx, cue->ref), -ENOBUFS);
	CHECK_EQUAL(brant_ask(ctx, &letter), -ENOBUFS);
	CHECK_EQUAL(brant_stop_gracefully(ctx, &letter), -ENOBUFS);
	CHECK_EQUAL(brant_schedule(ctx, &letter), -ENOBUFS);
	CHECK_EQUAL(brant_set_receive_timeout(ctx, 1), -ENOBUFS);
	CHECK_EQUAL(brant_subscribe(ctx, 1), -ENOBUFS);
	CHECK_EQUAL(brant_become_stacked(ctx, puppet_receive), -ENOBUFS);
	CU_ASSERT_PTR_NULL(brant_buffer_create(ctx, KIB(64)));
	return brant_fail(ctx, 0, "out of memory");
}

TEST(a_spent_budget_refuses_new_things_but_not_the_restart_that_frees_it)
{
	struct puppet *hog;
	struct puppet *other;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2, .budget_bytes = MIB(8) });
	other = CAST(&rig, "other", .worker = 1);
	hog = CAST(&rig, "hog", other);
	ACT(&rig, hog, spends_the_budget, .ref = other->ref);
	CHECK_TRACE(&rig, hog, "stop start");
	CHECK_EQUAL(ACT(&rig, hog, watches, .ref = other->ref), 0);
	CHECK_TRACE(&rig, other, "");
	rig_close(&rig);
}

TEST(a_stash_leaves_room_for_the_message_that_ends_it)
{
	static const char filler[BRANT_INLINE_MAX];
	struct puppet *hoarder;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .budget_bytes = MIB(4) });
	hoarder = CAST(&rig, "hoarder");
	ACT(&rig, hoarder, starts_stashing);
	for (unsigned i = 0; i < 5000; i++) {
		REQUIRE(brant_tell(rig.ctx, hoarder->ref, 0x2000, filler, sizeof(filler)) == 0);
		rig_settle(&rig);
	}
	CHECK_EQUAL(hoarder->result, -ENOBUFS);
	CHECK_EQUAL(ACT(&rig, hoarder, unstashes, .n = ~0U),
		    5000 - rig_dead(&rig, BRANT_REASON_OVER_BUDGET));
	rig_close(&rig);
}

TEST(a_peer_may_identify_an_actor_but_not_end_it)
{
	static const uint32_t types[] = { BRANT_ID(brant_poison_pill), BRANT_ID(brant_kill) };
	static const char *const paths[] = { NULL, "brant://b/user/echo", "brant://b/user/*" };
	struct lab *lab = lab_create(1);
	brant_letter letter = { BRANT_BODY(brant_identify, 0) };
	brant_ref echo;

	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	REQUIRE(brant_spawn(lab->nodes[B].guest, &rig_echo,
			    &(brant_spawn_options){ .name = "echo" }, &echo) == 0);
	for (unsigned i = 0; i < 6; i++)
		brant_send(lab->nodes[A].guest, &(brant_letter){ echo, paths[i / 2], types[i % 2],
								 .data = "", .size = 1 });
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(lab_ledger(lab, B).dead_letters[BRANT_REASON_NOT_PERMITTED], 6);
	letter.to = echo;
	brant_send(lab->nodes[A].guest, &letter);
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(lab_ledger(lab, B).handled, 1);
	CHECK_EQUAL(lab_ledger(lab, B).dead_letters[BRANT_REASON_NO_RECIPIENT], 1);
	lab_destroy(lab);
}
