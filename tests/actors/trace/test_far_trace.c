/* Traced messages between nodes, from every kind of worker, with and without loss. */
#include "tests/actors/trace/trail.h"
#include "tests/remoting/actors/stage.h"

static brant_ctx *ctx_on(unsigned node)
{
	return lab->nodes[node].guest;
}

SCENE(a_mark_crosses_the_wire_with_a_request_and_with_its_reply)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, NULL);

	trail_start(ctx_on(A), NULL, BRANT_ID(ping), 1);
	trail_start(ctx_on(B), NULL, 0, 0);
	OUTCOME(here, SEND, note, there->ref, BRANT_BODY(ping, 1));
	CHECK_TEXT(trail_read(ctx_on(A)),
		   "sent transmitted acknowledged; received handling handled");
	CHECK_TEXT(trail_read(ctx_on(B)),
		   "received handling handled; (1) sent transmitted acknowledged");
}

SCENE(a_node_finds_a_message_that_its_sender_did_not_mark)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, "there");

	trail_start(ctx_on(B), "brant://b/user/th*", 0, 1);
	DO(here, SEND, there->ref, BRANT_BODY(note, .number = 1));
	settle();
	CHECK_TEXT(trail_read(ctx_on(B)), "seen handling handled");
}

SCENE(what_a_lost_node_never_acknowledged_is_unconfirmed)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, NULL);

	OUTCOME(here, SEND, note, there->ref, BRANT_BODY(ping, 1));
	lab->nodes[B].is_cut = true;
	trail_start(ctx_on(A), NULL, BRANT_ID(ping), 1);
	DO(here, SEND, there->ref, BRANT_BODY(ping, 2));
	settle();
	CHECK_TEXT(trail_read(ctx_on(A)), "sent transmitted");
	for (unsigned i = 0; i < 2 * REMOTING_DEFAULT_SILENCE_NS / BRANT_SECONDS(1); i++) {
		lab_run(lab, BRANT_SECONDS(1));
		trail_read(ctx_on(A)); /* Which renews the lease. */
	}
	CHECK_TEXT(trail_read(ctx_on(A)), "sent transmitted unconfirmed");
	CHECK_EQUAL(lab_ledger(lab, A).unconfirmed, 1);
}

SCENE(marked_messages_keep_their_places_among_the_others)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, NULL);
	uint64_t sent = 0;

	for (unsigned round = 0; round < 4; round++) {
		trail_start(ctx_on(A), NULL, BRANT_ID(note), 20);
		for (unsigned i = 0; i < 50; i++)
			DO(here, SEND, there->ref, BRANT_BODY(note, .number = sent++));
		CHECK_EQUAL(trail_count(ctx_on(A), TRACE_SENT), 20);
		trail_end(ctx_on(A));
	}
	settle();
	REQUIRE(there->count == sent);
	for (unsigned i = 0; i < sent; i++)
		CHECK_EQUAL(there->heard[i].note.number, i);
	CHECK_EQUAL(lab_ledger(lab, A).transmitted, lab_ledger(lab, B).received);
}
