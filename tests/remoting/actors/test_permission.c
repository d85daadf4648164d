/* What another node may do to an actor, and state machines with subscribers there. */
#include <brant/fsm.h>

#include "tests/remoting/actors/stage.h"

static brant_fsm_next when_on(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	(void)ctx;
	(void)data;
	return msg->type == BRANT_ID(brant_fsm_timeout) ? brant_fsm_stop() : brant_fsm_goto(0);
}

struct lamp {
	brant_fsm fsm;
};

static const brant_fsm_state lamp_states[] = { { .name = "on", .handle = when_on } };
BRANT_FSM(lamp, lamp_states);

static brant_ref spawn_on_b(const brant_actor_type *type, const brant_router *router)
{
	brant_ref ref;

	REQUIRE(brant_spawn(lab->nodes[B].guest, type, &(brant_spawn_options){ .router = router },
			    &ref) == 0);
	return ref;
}

static const brant_router pool_of_two = { .routing = BRANT_ROUND_ROBIN, .size = 2 };

SCENE(a_peer_stops_nothing_by_default)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, "there");
	brant_ref pool = spawn_on_b(&agent_type, &pool_of_two);
	brant_ref machine = spawn_on_b(&lamp.actor, NULL);
	const struct brant_broadcast inner = { .type = BRANT_ID(brant_kill) };
	brant_letter letters[] = {
		{ there->ref, BRANT_BODY(brant_poison_pill, 0) },
		{ there->ref, BRANT_BODY(brant_kill, 0), .sender = &there->ref },
		{ .path = "brant://b/user/there", BRANT_BODY(brant_kill, 0) },
		{ .path = "brant://b/user/*", BRANT_BODY(brant_poison_pill, 0) },
		{ there->ref, BRANT_BODY(brant_receive_timeout, 0) },
		{ machine, BRANT_BODY(brant_fsm_timeout, 0) },
		{ pool, BRANT_BODY(brant_poison_pill, 0) },
		{ pool, BRANT_BODY(brant_broadcast, .type = BRANT_ID(brant_poison_pill)),
		  .sender = &there->ref },
		{ pool, BRANT_BODY(brant_broadcast, .type = BRANT_ID(brant_broadcast)),
		  .tail = &inner, .tail_size = sizeof(inner) },
		{ pool, BRANT_BODY(brant_adjust_pool, -1), .sender = &there->ref },
		{ pool, BRANT_BODY(brant_add_routee, here->ref) },
		{ pool, BRANT_BODY(brant_remove_routee, there->ref) },
	};

	DO(here, WATCH, .to = pool);
	DO(here, WATCH, .to = machine);
	for (unsigned i = 0; i < ARRAY_COUNT(letters); i++)
		agent_do(here, SEND, letters[i]);
	DO(here, STOP, .to = there->ref);
	CHECK_EQUAL(OUTCOME(here, STOP_GRACEFULLY, brant_ask_failed, .to = there->ref)->reason,
		    BRANT_REASON_NOT_PERMITTED);
	CHECK_EQUAL(dead_letters(B, BRANT_REASON_NOT_PERMITTED), ARRAY_COUNT(letters) + 2);
	DO(here, SEND, pool, BRANT_BODY(brant_broadcast, .type = BRANT_ID(ping)),
	   .tail = &(struct ping){ 1 }, .tail_size = sizeof(struct ping));
	settle();
	CHECK_EQUAL(count_of(here, BRANT_ID(note)), 2);
	CHECK_EQUAL(there->count + there->has_stopped, 0);
}

SCENE(nor_by_a_reply_an_alias_or_a_false_death_notice)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, NULL);
	brant_ref machine = spawn_on_b(&lamp.actor, NULL);

	DO(there, ASK, here->ref, BRANT_BODY(note, .number = 1));
	DO(there, SEND, here->ref, BRANT_BODY(note, .number = 2), .reply_to = ".");
	settle();
	REQUIRE(here->count == 2);
	for (unsigned i = 0; i < 2; i++)
		DO(here, SEND, here->heard[i].sender, BRANT_BODY(brant_poison_pill, 0));
	DO(here, SEND, machine, BRANT_BODY(brant_terminated, .actor = there->ref));
	OUTCOME(here, ASK, brant_fsm_current, machine, BRANT_BODY(brant_fsm_query, 0));
	CHECK_EQUAL(dead_letters(B, BRANT_REASON_NOT_PERMITTED), 2);
	CU_ASSERT(!there->has_stopped);
}

SCENE(with_permission_a_peer_stops_kills_and_changes_routers)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *targets[] = { agent_on(B, NULL), agent_on(B, NULL), agent_on(B, NULL) };
	brant_ref pool = spawn_on_b(&agent_type, &pool_of_two);

	stage_allow_stop(B);
	DO(here, STOP, .to = targets[0]->ref);
	DO(here, SEND, targets[1]->ref, BRANT_BODY(brant_poison_pill, 0));
	DO(here, SEND, targets[2]->ref, BRANT_BODY(brant_kill, 0));
	CHECK_EQUAL(
		OUTCOME(here, ASK, brant_routees, pool, BRANT_BODY(brant_adjust_pool, 1))->count,
		3);
	for (unsigned i = 0; i < ARRAY_COUNT(targets); i++)
		CU_ASSERT(targets[i]->has_stopped);
	DO(here, WATCH, .to = pool);
	OUTCOME(here, SEND, brant_terminated, pool,
		BRANT_BODY(brant_broadcast, .type = BRANT_ID(brant_kill)),
		.tail = &(struct brant_kill){ 0 }, .tail_size = sizeof(struct brant_kill));
	CHECK_EQUAL(OUTCOME(here, ASK, brant_ask_failed, .path = "brant://b/system/remote",
			    BRANT_BODY(brant_kill, 0))
			    ->reason,
		    BRANT_REASON_NOT_PERMITTED);
}

SCENE(a_subscriber_on_another_node_is_dropped_when_it_stops_or_is_lost)
{
	brant_ref machine = spawn_on_b(&lamp.actor, NULL);

	for (unsigned is_lost = 0; is_lost < 2; is_lost++) {
		struct agent *here = agent_on(A, NULL);

		OUTCOME(here, SEND, brant_fsm_current, machine, BRANT_BODY(brant_fsm_subscribe, 0));
		OUTCOME(here, SEND, brant_fsm_transition, machine, BRANT_BODY(note, .number = 0));
		if (is_lost) {
			cut_off(B);
			reconnect(B);
		} else {
			DO(here, STOP, .to = here->ref);
			settle();
		}
		BRANT_TELL(lab->nodes[B].guest, machine, note, .number = 0);
		settle();
		CHECK_EQUAL(here->count, 2);
		CHECK_EQUAL(dead_letters(A, BRANT_REASON_STALE_REF), 0);
		CHECK_EQUAL(tie_count(A) + tie_count(B), 0);
	}
}
