/* Tell, reply, ask, and what becomes of messages that nobody handles. */
#include <errno.h>
#include <stdlib.h>

#include "tests/support/rig.h"

struct note {
	uint16_t urgency;
	char text[];
};
BRANT_MESSAGE(note, 0x1000, BRANT_TAIL(note, text));

struct sequence {
	uint64_t next;
	uint64_t out_of_order;
};

RECEIVE(checker_receive)
{
	struct sequence *sequence = *(struct sequence **)state;
	const struct number *number = BRANT_AS(msg, number);

	if (number)
		sequence->out_of_order += number->value != sequence->next++;
	else
		brant_unhandled(ctx);
}

static const brant_actor_type checker = { .name = "checker",
					  .state_size = sizeof(struct sequence *),
					  .receive = checker_receive };

RECEIVE(counting_receive)
{
	for (uint64_t i = 0; i < 20000; i++)
		BRANT_TELL(ctx, *(brant_ref *)state, number, i);
}

static const brant_actor_type counting = { .name = "counting",
					   .state_size = sizeof(brant_ref),
					   .receive = counting_receive };

RECEIVE(ignore)
{
}

static const brant_actor_type silent = { .name = "silent", .receive = ignore };

static brant_reason failure_of(struct rig *rig, brant_letter letter)
{
	const brant_msg *reply;

	letter.type = BRANT_ID(go);
	REQUIRE(brant_ask_wait(rig->ctx, &letter, &reply) < 0);
	REQUIRE(reply && BRANT_AS(reply, brant_ask_failed));
	return BRANT_AS(reply, brant_ask_failed)->reason;
}

RIG_TEST(messages_from_an_actor_arrive_in_order)
{
	struct sequence sequence = { 0 };
	brant_ref target = rig_spawn(rig, &checker, 0, &(struct sequence *){ &sequence });

	BRANT_TELL(rig->ctx, rig_spawn(rig, &counting, 1, &target), go);
	rig_settle(rig);
	CHECK_EQUAL(sequence.next, 20000);
	CHECK_EQUAL(sequence.out_of_order, 0);
}

RIG_TEST(messages_from_a_thread_arrive_in_order)
{
	struct sequence sequence = { 0 };
	brant_ref target = rig_spawn(rig, &checker, 1, &(struct sequence *){ &sequence });

	for (uint64_t i = 0; i < 50000; i++)
		REQUIRE(BRANT_TELL(rig->ctx, target, number, i) == 0);
	rig_settle(rig);
	CHECK_EQUAL(sequence.next, 50000);
	CHECK_EQUAL(sequence.out_of_order, 0);
}

RIG_TEST(payloads_of_any_size_come_back_whole)
{
	static const size_t sizes[] = { 0, 1, 7, 8, 1023, 1024, 1025, 16384, MIB(16) };
	brant_ref echo = rig_spawn(rig, &rig_echo, 1, NULL);
	char *payload = malloc(MIB(16));

	for (size_t i = 0; i < MIB(16); i++)
		payload[i] = (char)(i * 31 + (i >> 8));
	for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
		brant_letter letter = {
			.to = echo, .type = 0x2000, .data = payload, .size = sizes[i]
		};
		const brant_msg *reply;

		REQUIRE(brant_ask_wait(rig->ctx, &letter, &reply) == 0);
		CHECK_EQUAL(reply->size, sizes[i]);
		CHECK_EQUAL(memcmp(brant_msg_data(reply), payload, sizes[i]), 0);
		CHECK_EQUAL((uintptr_t)brant_msg_data(reply) % 8, 0);
		CU_ASSERT(brant_ref_equal(reply->sender, echo));
	}
	free(payload);
}

RIG_TEST(a_tail_is_joined_to_its_head)
{
	brant_ref echo = rig_spawn(rig, &rig_echo, 0, NULL);
	char text[3000];

	memset(text, 'x', sizeof(text));
	for (size_t size = 0; size <= sizeof(text); size += 1000) {
		brant_letter letter = {
			.to = echo, BRANT_BODY(note, .urgency = 9), .tail = text, .tail_size = size
		};
		const brant_msg *reply;

		REQUIRE(brant_ask_wait(rig->ctx, &letter, &reply) == 0 && BRANT_AS(reply, note));
		CHECK_EQUAL(BRANT_AS(reply, note)->urgency, 9);
		CHECK_EQUAL(BRANT_TAIL_COUNT(reply, note), size);
		CHECK_EQUAL(memcmp(BRANT_AS(reply, note)->text, text, size), 0);
	}
}

TEST(a_message_past_the_size_limit_is_refused)
{
	static char payload[2049];
	struct rig rig;
	brant_ref echo;

	rig_open(&rig, (struct system_config){ .message_max_bytes = 2048 });
	echo = rig_spawn(&rig, &rig_echo, 0, NULL);
	CHECK_EQUAL(brant_tell(rig.ctx, echo, 0x2000, payload, 2049), -EMSGSIZE);
	CHECK_EQUAL(brant_send(rig.ctx, &(brant_letter){ .to = echo,
							 BRANT_BODY(note),
							 .tail = payload,
							 .tail_size = SIZE_MAX }),
		    -EMSGSIZE);
	CHECK_EQUAL(rig_ledger(&rig).sent, 0);
	CHECK_EQUAL(rig_ledger(&rig).refused[BRANT_REASON_TOO_LARGE], 2);
	CHECK_EQUAL(brant_tell(rig.ctx, echo, 0x2000, payload, 2048), 0);
	rig_close(&rig);
}

RIG_TEST(a_wrong_size_is_not_taken_for_its_type)
{
	struct sequence sequence = { 0 };
	brant_ref target = rig_spawn(rig, &checker, 0, &(struct sequence *){ &sequence });

	brant_tell(rig->ctx, target, BRANT_ID(number), "short", 5);
	rig_settle(rig);
	CHECK_EQUAL(sequence.next, 0);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNHANDLED), 1);
}

RIG_TEST(a_reply_to_no_sender_is_a_dead_letter)
{
	BRANT_TELL(rig->ctx, rig_spawn(rig, &rig_echo, 1, NULL), go);
	BRANT_TELL(rig->ctx, BRANT_NOBODY, go);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NO_RECIPIENT), 2);
}

RIG_TEST(a_stale_ref_never_reaches_the_next_tenant)
{
	brant_ref gone = rig_spawn(rig, &rig_echo, 0, NULL);

	brant_stop(rig->ctx, gone);
	rig_settle(rig);
	for (unsigned i = 0; i < 1000; i++)
		rig_spawn(rig, &rig_echo, 0, NULL);
	CHECK_EQUAL(failure_of(rig, (brant_letter){ .to = gone }), BRANT_REASON_STALE_REF);
}

RIG_TEST(made_up_refs_are_dead_letters)
{
	struct sequence sequence = { 0 };
	brant_ref real = rig_spawn(rig, &checker, 0, &(struct sequence *){ &sequence });

	for (unsigned bit = 0; bit < 64; bit++) {
		uint64_t flip = UINT64_C(1) << bit;

		BRANT_TELL(rig->ctx, ((brant_ref){ real.place, real.cell ^ flip }), number, 1);
		BRANT_TELL(rig->ctx, ((brant_ref){ real.place ^ flip, real.cell }), number, 1);
	}
	rig_settle(rig);
	CHECK_EQUAL(sequence.next, 0);
	CHECK_EQUAL(rig_ledger(rig).in_flight, 0);
}

RIG_TEST(an_ask_fails_at_once_with_the_reason)
{
	brant_ref picky = rig_spawn(rig, &checker, 1, &(struct sequence *){ NULL });

	CHECK_EQUAL(failure_of(rig, (brant_letter){ .to = picky }), BRANT_REASON_UNHANDLED);
	CHECK_EQUAL(failure_of(rig, (brant_letter){ 0 }), BRANT_REASON_NO_RECIPIENT);
	CHECK_EQUAL(failure_of(rig, (brant_letter){ .path = "/user/none" }),
		    BRANT_REASON_NO_SUCH_PATH);
	CHECK_EQUAL(failure_of(rig, (brant_letter){ .path = "brant://elsewhere/user/a" }),
		    BRANT_REASON_UNKNOWN_NODE);
}

RECEIVE(remember_sender)
{
	**(brant_ref **)state = msg->sender;
}

RIG_TEST(an_ask_times_out_and_a_late_reply_is_named)
{
	static const brant_actor_type slow = { .name = "slow",
					       .state_size = sizeof(brant_ref *),
					       .receive = remember_sender };
	brant_ref asker;
	brant_letter letter = { .to = rig_spawn(rig, &slow, 0, &(brant_ref *){ &asker }),
				.timeout_ns = BRANT_MS(20) };
	uint64_t began_ns = brant_now(rig->ctx);

	CHECK_EQUAL(failure_of(rig, letter), BRANT_REASON_TIMEOUT);
	CU_ASSERT(brant_now(rig->ctx) - began_ns >= BRANT_MS(20));
	rig_settle(rig);
	BRANT_TELL(rig->ctx, asker, go);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_LATE_REPLY), 1);
}

struct asking {
	brant_ref target;
	unsigned count;
	unsigned matched;
	unsigned failed;
	unsigned refused;
};

RECEIVE(asker_receive)
{
	struct asking *asking = *(struct asking **)state;
	const struct number *number = BRANT_AS(msg, number);

	asking->matched += number && number->value == brant_tag(ctx);
	asking->failed += BRANT_AS(msg, brant_ask_failed) && brant_tag(ctx);
	for (unsigned i = 1; BRANT_AS(msg, go) && i <= asking->count; i++)
		asking->refused += brant_ask(ctx, &(brant_letter){ .to = asking->target,
								   BRANT_BODY(number, i),
								   .tag = i }) == -EAGAIN;
}

static const brant_actor_type asker = { .name = "asker",
					.state_size = sizeof(struct asking *),
					.receive = asker_receive };

RIG_TEST(an_actor_matches_replies_by_their_tags)
{
	struct asking asking = { rig_spawn(rig, &rig_echo, 1, NULL), .count = 1000 };

	BRANT_TELL(rig->ctx, rig_spawn(rig, &asker, 0, &(struct asking *){ &asking }), go);
	rig_settle(rig);
	CHECK_EQUAL(asking.matched, 1000);
	CHECK_EQUAL(asking.failed, 0);
}

TEST(unanswered_asks_are_bounded)
{
	struct asking asking = { .count = 150 };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .asks_max = 100 });
	asking.target = rig_spawn(&rig, &silent, 0, NULL);
	BRANT_TELL(rig.ctx, rig_spawn(&rig, &asker, 0, &(struct asking *){ &asking }), go);
	rig_sleep(&rig, BRANT_MS(4999));
	CHECK_EQUAL(asking.refused, 50);
	CHECK_EQUAL(asking.failed, 0);
	rig_sleep(&rig, BRANT_MS(1));
	CHECK_EQUAL(asking.failed, 100);
	rig_close(&rig);
}

static void *misuse(void *argument)
{
	brant_ctx *ctx = argument;
	brant_letter letter = { .path = "/user/a", BRANT_BODY(go) };
	bool refused = BRANT_TELL(ctx, brant_self(ctx), go) == -EPERM &&
		       BRANT_REPLY(ctx, go) == -EPERM && brant_send(ctx, &letter) == -EPERM &&
		       brant_ask(ctx, &letter) == -EPERM &&
		       brant_ask_wait(ctx, &letter, NULL) == -EPERM &&
		       brant_spawn(ctx, &silent, NULL, NULL) == -EPERM &&
		       brant_stop(ctx, brant_self(ctx)) == -EPERM && !brant_alloc(ctx, 1);

	return refused ? ctx : NULL;
}

RECEIVE(lend_context)
{
	void *refused = NULL;
	pthread_t thread;

	pthread_create(&thread, NULL, misuse, ctx);
	pthread_join(thread, &refused);
	BRANT_REPLY(ctx, number, refused != NULL);
}

RIG_TEST(a_context_is_refused_on_another_thread)
{
	static const brant_actor_type lender = { .name = "lender", .receive = lend_context };
	brant_letter letter = { .to = rig_spawn(rig, &lender, 0, NULL), BRANT_BODY(go) };
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(rig->ctx, &letter, &reply) == 0);
	CHECK_EQUAL(BRANT_AS(reply, number)->value, true);
}

struct caller {
	pthread_t thread;
	brant_system *system;
	brant_ref echo;
	unsigned answered;
};

static void *call_repeatedly(void *argument)
{
	struct caller *caller = argument;

	for (uint64_t i = 0; i < 500; i++) {
		brant_letter letter = { .to = caller->echo, BRANT_BODY(number, i) };
		const brant_msg *reply;
		brant_ctx *ctx;

		if (brant_attach(caller->system, &ctx) < 0)
			break;
		if (brant_ask_wait(ctx, &letter, &reply) == 0)
			caller->answered += BRANT_AS(reply, number)->value == i;
		brant_detach(ctx);
	}
	return NULL;
}

TEST(threads_attach_ask_and_detach_at_once)
{
	struct caller callers[4];
	struct rig rig;

	rig_open_threads(&rig, (struct system_config){ .lcores = 2 });
	for (unsigned i = 0; i < ARRAY_COUNT(callers); i++) {
		callers[i] = (struct caller){ .system = rig.system,
					      .echo = rig_spawn(&rig, &rig_echo, i % 2, NULL) };
		pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]);
	}
	for (unsigned i = 0; i < ARRAY_COUNT(callers); i++) {
		pthread_join(callers[i].thread, NULL);
		CHECK_EQUAL(callers[i].answered, 500);
	}
	rig_close(&rig);
}

TEST(a_newer_callers_letter_works_unless_it_uses_a_new_field)
{
	struct {
		brant_letter letter;
		uint64_t newer;
	} grown = { .letter = { BRANT_BODY(go) } };
	struct rig rig;

	rig_open(&rig, (struct system_config){ 0 });
	CHECK_EQUAL(brant_send_sized(rig.ctx, &grown.letter, sizeof(grown)), 0);
	grown.newer = 1;
	CHECK_EQUAL(brant_send_sized(rig.ctx, &grown.letter, sizeof(grown)), -ENOTSUP);
	rig_close(&rig);
}

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=";

RECEIVE(speller_receive)
{
	**(uint64_t **)state += memcmp(brant_msg_data(msg), alphabet, msg->size) ? 0 : msg->size;
}

/* The compiler must know each size. Together they fill pages, so some take the slow path. */
RECEIVE(reciter_receive)
{
	brant_ref to = *(brant_ref *)state;

	for (unsigned i = 0; i < 1000; i++) {
		brant_tell(ctx, to, BRANT_ID(note), alphabet, 3);
		brant_tell(ctx, to, BRANT_ID(note), alphabet, 12);
		brant_tell(ctx, to, BRANT_ID(note), alphabet, 31);
		brant_tell(ctx, to, BRANT_ID(note), alphabet, 64);
		brant_tell(ctx, to, BRANT_ID(note), alphabet, 65);
	}
}

RIG_TEST(payloads_of_a_fixed_size_arrive_whole)
{
	static const brant_actor_type speller = { "speller", sizeof(uint64_t *),
						  .receive = speller_receive };
	static const brant_actor_type reciter = { "reciter", sizeof(brant_ref),
						  .receive = reciter_receive };
	uint64_t sound_bytes = 0;
	brant_ref target = rig_spawn(rig, &speller, 0, &(uint64_t *){ &sound_bytes });

	BRANT_TELL(rig->ctx, rig_spawn(rig, &reciter, 1, &target), go);
	rig_settle(rig);
	CHECK_EQUAL(sound_bytes, 1000UL * (3 + 12 + 31 + 64 + 65));
}
