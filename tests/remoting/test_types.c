/* What a node does with types that it lacks, and sizes that do not fit. */
#include <stdio.h>

#include <brant/router.h>

#include "actors/types/registry.h"
#include "tests/remoting/lab.h"

enum {
	FIXED = 0x5000,
	TAILED,
	STRANGE,
};

static const brant_message_type fixed = { "fixed", FIXED, .size = 16 };
static const brant_message_type tailed = { "tailed", TAILED, 8, 8, .tail_element_size = 4 };
static const brant_message_type strange = { "strange", STRANGE, .size = 16 };
static const uint64_t zeros[2048];

static struct lab *lab;
static brant_ref asker;
static brant_ref echoes[2]; /* One on each lcore of B. */
static unsigned echoed;
static unsigned outcomes;
static brant_reason outcome;

struct order {
	brant_letter letter;
	bool wants_receipt;
};

static void declare(unsigned node, const brant_message_type *type)
{
	REQUIRE(type_registry_add(system_types(lab->nodes[node].system), "test",
				  (brant_message_list){ &type, &type + 1 }, NULL) == 0);
}

static void echo_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	echoed++;
	if (!brant_is_nobody(msg->sender) && !brant_ref_equal(msg->sender, asker))
		brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
}

static void asker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct brant_receipt *receipt = BRANT_AS(msg, brant_receipt);
	const struct order *order = brant_msg_data(msg);

	(void)state;
	if (brant_tag(ctx)) {
		outcomes++;
		outcome = failed ? failed->reason : receipt ? receipt->reason : BRANT_REASON_NONE;
	} else if (order->wants_receipt) {
		CHECK_EQUAL(brant_send_with_receipt(ctx, &order->letter), 0);
	} else {
		CHECK_EQUAL(brant_ask(ctx, &order->letter), 0);
	}
}

static brant_ref spawn(unsigned node, unsigned lcore, const char *name,
		       const brant_actor_type *type)
{
	brant_spawn_options options = { name, .placement = BRANT_PLACE_WORKER, .worker = lcore };
	brant_ref ref;

	REQUIRE(brant_spawn(lab->nodes[node].guest, type, &options, &ref) == 0);
	return ref;
}

static void start(void)
{
	static const brant_actor_type echo_type = { "echo", .receive = echo_receive };
	static const brant_actor_type asker_type = { "asker", .receive = asker_receive };

	lab = lab_create(1);
	lab_start_pair(lab, DEFAULTS, (struct node_plan){ .lcores = 2 });
	for (unsigned node = A; node <= B; node++) {
		declare(node, &fixed);
		declare(node, &tailed);
	}
	asker = spawn(A, 0, "asker", &asker_type);
	echoes[0] = spawn(B, 0, "near", &echo_type);
	echoes[1] = spawn(B, 1, "far", &echo_type);
	echoed = 0;
}

/* The outcome must come long before any deadline. */
static brant_reason outcome_of(struct order order)
{
	order.letter.tag = 1;
	order.letter.data = order.letter.data ?: zeros;
	outcomes = 0;
	REQUIRE(brant_tell(lab->nodes[A].guest, asker, STRANGE, &order, sizeof(order)) == 0);
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(outcomes, 1);
	return outcome;
}

/* Eight ways: by ref and by path, to either lcore, as an ask and with a receipt. */
static void check_every_way(uint32_t type, size_t size, brant_reason expected)
{
	static const char *const paths[] = { "brant://b/user/near", "brant://b/user/far" };
	uint64_t dead = lab_ledger(lab, B).dead_letters[expected];
	unsigned echoed_before = echoed;

	for (unsigned way = 0; way < 8; way++) {
		struct order order = { { .type = type, .size = size }, way & 4 };

		if (way & 2)
			order.letter.path = paths[way & 1];
		else
			order.letter.to = echoes[way & 1];
		CHECK_EQUAL(outcome_of(order), expected);
	}
	CHECK_EQUAL(echoed - echoed_before, expected ? 0 : 8);
	CHECK_EQUAL(lab_ledger(lab, B).dead_letters[expected] - dead, expected ? 8 : 0);
}

TEST(an_unknown_type_is_a_dead_letter_however_it_comes)
{
	start();
	check_every_way(0, 0, BRANT_REASON_UNKNOWN_TYPE);
	check_every_way(STRANGE, 16, BRANT_REASON_UNKNOWN_TYPE);
	check_every_way(STRANGE, sizeof(zeros), BRANT_REASON_UNKNOWN_TYPE);
	check_every_way(BRANT_FIRST_USER_ID - 1, 8, BRANT_REASON_UNKNOWN_TYPE);
	lab_destroy(lab);
}

TEST(a_wrong_size_is_a_dead_letter_even_in_a_run_of_right_ones)
{
	start();
	check_every_way(FIXED, 16, BRANT_REASON_NONE);
	check_every_way(FIXED, 15, BRANT_REASON_WRONG_SIZE);
	check_every_way(FIXED, sizeof(zeros), BRANT_REASON_WRONG_SIZE);
	check_every_way(TAILED, 8, BRANT_REASON_NONE);
	check_every_way(TAILED, 4, BRANT_REASON_WRONG_SIZE);
	check_every_way(TAILED, sizeof(zeros), BRANT_REASON_NONE);
	check_every_way(TAILED, sizeof(zeros) - 1, BRANT_REASON_WRONG_SIZE);
	check_every_way(BRANT_ID(brant_ask_failed), 1, BRANT_REASON_WRONG_SIZE);
	lab_destroy(lab);
}

TEST(a_type_is_accepted_once_it_is_registered)
{
	start();
	check_every_way(STRANGE, 16, BRANT_REASON_UNKNOWN_TYPE);
	declare(A, &strange);
	declare(B, &strange);
	check_every_way(STRANGE, 16, BRANT_REASON_NONE);
	lab_destroy(lab);
}

TEST(a_reply_of_an_unknown_type_fails_its_ask)
{
	start();
	declare(B, &strange);
	CHECK_EQUAL(
		outcome_of((struct order){ .letter = { echoes[0], .type = STRANGE, .size = 16 } }),
		BRANT_REASON_UNKNOWN_TYPE);
	CHECK_EQUAL(lab_ledger(lab, A).dead_letters[BRANT_REASON_UNKNOWN_TYPE], 1);
	lab_destroy(lab);
}

TEST(a_broadcast_is_judged_by_what_it_holds)
{
	static const struct brant_broadcast head = { FIXED, 0 };
	struct order order = { .letter = { .type = BRANT_ID(brant_broadcast),
					   .data = &head,
					   .size = sizeof(head),
					   .tail = zeros,
					   .tail_size = 16 },
			       .wants_receipt = true };

	start();
	order.letter.to = echoes[0];
	CHECK_EQUAL(outcome_of(order), BRANT_REASON_NONE);
	order.letter.tail_size = 8;
	CHECK_EQUAL(outcome_of(order), BRANT_REASON_WRONG_SIZE);
	lab_destroy(lab);
}

TEST(more_types_than_the_cache_holds_may_alternate)
{
	static brant_message_type types[200];
	static char names[200][8];

	start();
	for (unsigned i = 0; i < ARRAY_COUNT(types); i++) {
		snprintf(names[i], sizeof(names[i]), "t%u", i);
		types[i] = (brant_message_type){ names[i], 0x6000 + i, .size = i };
		declare(B, &types[i]);
	}
	for (unsigned i = 0; i < 4 * ARRAY_COUNT(types); i++)
		CHECK_EQUAL(brant_tell(lab->nodes[A].guest, echoes[0], 0x6000 + i / 2 % 200, zeros,
				       i / 2 % 200 + i % 2),
			    0);
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(echoed, 400);
	CHECK_EQUAL(lab_ledger(lab, B).dead_letters[BRANT_REASON_WRONG_SIZE], 400);
	lab_destroy(lab);
}
