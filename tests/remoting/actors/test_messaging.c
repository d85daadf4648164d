/* Ask, forward, selection and receipts between nodes. */
#include "tests/remoting/actors/stage.h"

#define RECEIPT(agent, ...) OUTCOME(agent, SEND_WITH_RECEIPT, brant_receipt, __VA_ARGS__)->reason

SCENE(an_ask_is_answered_by_ref_by_path_and_through_a_forward)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *beside = agent_on(A, NULL);
	struct agent *there = agent_on(B, "there");
	const struct heard *reply =
		OUTCOME(here, ASK, note, there->ref, BRANT_BODY(ping, 1), .tag = 9);

	CHECK_EQUAL(reply->tag, 9);
	CU_ASSERT(brant_ref_equal(reply->note.actor, there->ref));
	reply = OUTCOME(here, ASK, note, .path = "brant://b/user/there", BRANT_BODY(ping, 2));
	CHECK_EQUAL(reply->note.number, 2);
	reply = OUTCOME(here, ASK, note, there->ref, BRANT_BODY(relay, 3, beside->ref));
	CU_ASSERT(brant_ref_equal(reply->sender, beside->ref));
	CHECK_EQUAL(tie_count(A), 0);
}

SCENE(an_ask_is_sent_again_until_somebody_lives_at_the_path)
{
	struct agent *here = agent_on(A, NULL);

	DO(here, ASK, .path = "brant://b/user/late", BRANT_BODY(ping, 1), .retries = 2,
	   .timeout_ns = BRANT_SECONDS(1));
	settle();
	CHECK_EQUAL(here->count, 0);
	agent_on(B, "late");
	lab_run(lab, BRANT_SECONDS(4));
	only_new(here, 0, BRANT_ID(note));
}

SCENE(an_ask_fails_as_soon_as_its_node_is_lost)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, "there");

	DO(here, ASK, there->ref, BRANT_BODY(note, .number = 1), .timeout_ns = BRANT_SECONDS(600));
	if (here->is_on_lcore)
		DO(here, ASK, .path = "brant://b/user/there", BRANT_BODY(note, .number = 1),
		   .timeout_ns = BRANT_SECONDS(600));
	DO(here, ASK, here->ref, BRANT_BODY(note, .number = 2), .timeout_ns = BRANT_SECONDS(600));
	settle();
	cut_off(B);
	CHECK_EQUAL(count_of(here, BRANT_ID(brant_ask_failed)), 1 + here->is_on_lcore);
	CHECK_EQUAL(here->heard[here->count - 1].reason, BRANT_REASON_CONNECTION_LOST);
}

SCENE(a_reply_by_path_reaches_whoever_lives_there_by_then)
{
	struct agent *first = agent_on(A, "desk");
	struct agent *there = agent_on(B, NULL);
	struct agent *second;

	DO(there, PAUSE, .tag = 0);
	DO(first, SEND, there->ref, BRANT_BODY(ping, 1), .reply_to = ".");
	DO(first, STOP, .to = first->ref);
	second = agent_on(A, "desk");
	settle();
	only_new(second, 0, BRANT_ID(note));
}

SCENE(a_wildcard_reaches_each_match_and_identify_gives_their_refs)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *tills[] = { agent_on(B, "till1"), agent_on(B, "till2") };
	struct agent *other = agent_on(B, "door");

	DO(here, SEND, .path = "brant://b/user/till?", BRANT_BODY(brant_identify, 0));
	settle();
	REQUIRE(count_of(here, BRANT_ID(brant_identity)) == 2);
	for (unsigned i = 0; i < 2; i++)
		DO(here, SEND, here->heard[i].identity, BRANT_BODY(note, .number = 1));
	DO(here, SEND, .path = "brant://b/user/*", BRANT_BODY(note, .number = 2));
	CHECK_EQUAL(OUTCOME(here, ASK, brant_ask_failed, .path = "brant://b/user/x*",
			    BRANT_BODY(ping, 0))
			    ->reason,
		    BRANT_REASON_NO_SUCH_PATH);
	CHECK_EQUAL(tills[0]->count, 2);
	CHECK_EQUAL(tills[1]->count, 2);
	CHECK_EQUAL(other->count, 1);
}

SCENE(a_ref_works_on_a_third_node_that_has_never_met_the_first)
{
	struct agent *first = agent_on(A, NULL);
	struct agent *second = agent_on(B, NULL);
	struct agent *third;

	stage_start(C);
	reconnect(C);
	third = agent_on(C, "third");
	DO(first, SEND, second->ref, BRANT_BODY(note, 1, first->ref));
	settle();
	DO(second, SEND, .path = "brant://c/user/third",
	   BRANT_BODY(note, 1, second->heard[0].note.actor));
	settle();
	REQUIRE(!lab_have_met(lab, A, C));
	DO(third, WATCH, .to = third->heard[0].note.actor);
	DO(third, ASK, third->heard[0].note.actor, BRANT_BODY(ping, 2));
	lab_run(lab, BRANT_SECONDS(4));
	CU_ASSERT(brant_ref_equal(only_new(third, 1, BRANT_ID(note))->sender, first->ref));
	DO(first, STOP, .to = first->ref);
	settle();
	CHECK_EQUAL(only_new(third, 2, BRANT_ID(brant_terminated))->terminated.reason, 0);
}

static void check_receipts(unsigned node, const char *path, const char *empty_path)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *target = agent_on(node, "target");
	struct agent *narrow =
		agent_with(node, (brant_spawn_options){ .mailbox = BRANT_MAILBOX_BOUNDED,
							.mailbox_capacity = 1 });

	CHECK_EQUAL(RECEIPT(here, target->ref, BRANT_BODY(note, .number = 1)), BRANT_REASON_NONE);
	CHECK_EQUAL(RECEIPT(here, .path = path, BRANT_BODY(note, .number = 2)), BRANT_REASON_NONE);
	CHECK_EQUAL(target->count, 2);
	CU_ASSERT(brant_ref_equal(target->heard[1].sender, here->ref));
	CHECK_EQUAL(RECEIPT(here, .path = empty_path, BRANT_BODY(note, .number = 3)),
		    BRANT_REASON_NO_SUCH_PATH);
	DO(narrow, PAUSE, .tag = 0);
	DO(here, SEND, narrow->ref, BRANT_BODY(note, .number = 4));
	CHECK_EQUAL(RECEIPT(here, narrow->ref, BRANT_BODY(note, .number = 5)),
		    BRANT_REASON_MAILBOX_FULL);
	DO(target, STOP, .to = target->ref);
	CHECK_EQUAL(RECEIPT(here, target->ref, BRANT_BODY(note, .number = 6)),
		    BRANT_REASON_STALE_REF);
	CHECK_EQUAL(tie_count(A), 0);
}

SCENE(a_receipt_says_where_a_message_went)
{
	check_receipts(A, "/user/target", "/user/nobody");
	check_receipts(B, "brant://b/user/target", "brant://b/user/nobody");
}

SCENE(a_receipt_says_why_a_message_did_not_cross)
{
	struct agent *here = agent_on(A, NULL);
	struct agent *there = agent_on(B, NULL);

	CHECK_EQUAL(RECEIPT(here, .path = "brant://nowhere/user/a", BRANT_BODY(note, .number = 1)),
		    BRANT_REASON_UNKNOWN_NODE);
	CHECK_EQUAL(RECEIPT(here, there->ref, BRANT_BODY(brant_kill, 0)),
		    BRANT_REASON_NOT_PERMITTED);
	lab->nodes[B].is_cut = true;
	CHECK_EQUAL(RECEIPT(here, there->ref, BRANT_BODY(note, .number = 2),
			    .timeout_ns = BRANT_MS(100)),
		    BRANT_REASON_TIMEOUT);
	lab_kill(lab, B);
	stage_start(B);
	reconnect(B);
	CHECK_EQUAL(RECEIPT(here, there->ref, BRANT_BODY(note, .number = 3)),
		    BRANT_REASON_STALE_INCARNATION);
}

SCENE(an_attached_thread_waits_for_a_receipt)
{
	brant_ctx *ctx = lab->nodes[A].guest;
	brant_letter letter = { agent_on(A, NULL)->ref, BRANT_BODY(note, .number = 1),
				.timeout_ns = BRANT_MS(5) };

	CHECK_EQUAL(brant_send_with_receipt(ctx, &letter), 0);
	letter.path = "/user/nobody";
	CHECK_EQUAL(brant_send_with_receipt(ctx, &letter), -ECOMM);
	letter.path = "/user/*";
	CHECK_EQUAL(brant_send_with_receipt(ctx, &letter), -EINVAL);
	lab->nodes[B].is_cut = true;
	letter.path = "brant://b/user/a";
	CHECK_EQUAL(brant_send_with_receipt(ctx, &letter), -ETIMEDOUT);
}
