/* Death watch between nodes. */
#include "tests/remoting/actors/stage.h"

static struct agent *here;
static struct agent *there;

static void begin_watching(void)
{
	here = agent_on(A, NULL);
	there = agent_on(B, NULL);
	DO(here, WATCH, .to = there->ref);
	DO(here, WATCH, .to = there->ref);
	settle();
	CU_ASSERT(tie_count(A) && tie_count(B));
}

static void check_no_ties(void)
{
	CHECK_EQUAL(tie_count(A), 0);
	if (lab->nodes[B].system)
		CHECK_EQUAL(tie_count(B), 0);
}

static void check_terminated(unsigned count_before, brant_reason reason)
{
	const struct heard *notice = only_new(here, count_before, BRANT_ID(brant_terminated));

	CU_ASSERT(brant_ref_equal(notice->terminated.actor, there->ref));
	CHECK_EQUAL(notice->terminated.reason, reason);
	check_no_ties();
}

SCENE(the_notice_comes_once_and_after_the_last_message)
{
	begin_watching();
	for (unsigned i = 0; i < 100; i++)
		DO(there, SEND, here->ref, BRANT_BODY(note, .number = i),
		   .sender = i % 2 ? &BRANT_NOBODY : NULL);
	DO(there, STOP, .to = there->ref);
	settle();
	check_terminated(100, BRANT_REASON_NONE);
	cut_off(B);
	CHECK_EQUAL(here->count, 101);
}

SCENE(an_actor_that_is_already_dead_is_reported)
{
	here = agent_on(A, NULL);
	there = agent_on(B, NULL);
	DO(there, STOP, .to = there->ref);
	DO(here, WATCH, .to = there->ref);
	settle();
	check_terminated(0, BRANT_REASON_NONE);
}

SCENE(a_watch_outlasts_a_restart_of_either_actor)
{
	begin_watching();
	DO(here, PAUSE, .tag = 0);
	DO(there, PAUSE, .tag = 0);
	settle();
	CHECK_EQUAL(here->count, 0);
	DO(there, STOP, .to = there->ref);
	settle();
	check_terminated(0, BRANT_REASON_NONE);
}

SCENE(a_crash_is_a_lost_connection)
{
	begin_watching();
	lab_kill(lab, B);
	cut_off(B);
	check_terminated(0, BRANT_REASON_CONNECTION_LOST);
}

SCENE(a_node_that_starts_again_has_lost_its_actors)
{
	begin_watching();
	lab_kill(lab, B);
	stage_start(B);
	reconnect(B);
	settle();
	check_terminated(0, BRANT_REASON_STALE_INCARNATION);
	DO(here, WATCH, .to = there->ref);
	settle();
	check_terminated(1, BRANT_REASON_STALE_INCARNATION);
}

SCENE(after_a_lost_link_the_actor_can_be_watched_again)
{
	begin_watching();
	cut_off(B);
	check_terminated(0, BRANT_REASON_CONNECTION_LOST);
	reconnect(B);
	DO(here, WATCH, .to = there->ref);
	settle();
	CHECK_EQUAL(here->count, 1);
	DO(there, STOP, .to = there->ref);
	settle();
	check_terminated(1, BRANT_REASON_NONE);
}

SCENE(an_actor_on_an_unknown_node_is_reported)
{
	here = agent_on(A, NULL);
	there = agent_on(B, NULL);
	settle();
	there->ref.place ^= UINT64_C(1) << 40;
	DO(here, WATCH, .to = there->ref);
	lab_run(lab, 2 * REMOTING_DEFAULT_CONNECT_NS);
	check_terminated(0, BRANT_REASON_UNKNOWN_NODE);
}

SCENE(no_notice_follows_an_unwatch_that_crosses_it)
{
	begin_watching();
	DO(there, STOP, .to = there->ref);
	DO(here, UNWATCH, .to = there->ref);
	settle();
	CHECK_EQUAL(here->count, 0);
	check_no_ties();
}

SCENE(a_new_watch_that_crosses_the_old_notice_gets_one)
{
	begin_watching();
	DO(there, STOP, .to = there->ref);
	DO(here, UNWATCH, .to = there->ref);
	DO(here, WATCH, .to = there->ref);
	settle();
	check_terminated(0, BRANT_REASON_NONE);
}

SCENE(an_unwatch_or_the_watchers_end_leaves_nothing_on_the_other_node)
{
	begin_watching();
	DO(here, UNWATCH, .to = there->ref);
	settle();
	check_no_ties();
	DO(here, WATCH, .to = there->ref);
	DO(here, STOP, .to = here->ref);
	settle();
	check_no_ties();
}

SCENE(a_graceful_stop_ends_with_the_actor_or_with_the_link)
{
	stage_allow_stop(B);
	here = agent_on(A, NULL);
	there = agent_on(B, NULL);
	DO(there, PAUSE, .tag = 0);
	DO(here, SEND, there->ref, BRANT_BODY(note, .number = 1));
	CHECK_EQUAL(
		OUTCOME(here, STOP_GRACEFULLY, brant_terminated, .to = there->ref, .tag = 3)->tag,
		3);
	CHECK_EQUAL(there->count, 1);
	OUTCOME(here, STOP_GRACEFULLY, brant_terminated, .to = there->ref);
	check_no_ties();
	DO(here, STOP_GRACEFULLY, agent_on(B, NULL)->ref, BRANT_BODY(note, .number = 2),
	   .timeout_ns = BRANT_SECONDS(600));
	settle();
	cut_off(B);
	CHECK_EQUAL(only_new(here, 2, BRANT_ID(brant_ask_failed))->reason,
		    BRANT_REASON_CONNECTION_LOST);
	check_no_ties();
}
