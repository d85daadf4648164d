/* Scatter-gather and tail-chopping. */
#include "tests/actors/routers/crew.h"

#define SCATTER(...) ((brant_router){ .routing = BRANT_SCATTER_GATHER, __VA_ARGS__ })
#define CHOP(...) ((brant_router){ .routing = BRANT_TAIL_CHOPPING, __VA_ARGS__ })

static void silence(struct crew *crew, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		crew->hands[i].is_silent = true;
}

static void check_only_answer_wins(struct rig *rig, struct crew *crew, brant_ref router)
{
	silence(crew, 2);
	for (unsigned i = 0; i < 5; i++)
		CHECK_EQUAL(ask_who(rig, (brant_letter){ .to = router, BRANT_BODY(go) }), 2);
}

RIG_TEST(the_routee_that_answers_wins)
{
	crew_each_shape(rig, SCATTER(.within_ns = PATIENCE_NS), 3, check_only_answer_wins);
	crew_each_shape(rig, CHOP(.within_ns = PATIENCE_NS, .interval_ns = BRANT_MS(1)), 3,
			check_only_answer_wins);
}

static void check_losers_stay_out(struct rig *rig, struct crew *crew, brant_ref router)
{
	uint64_t late = rig_dead(rig, BRANT_REASON_LATE_REPLY);
	brant_ref client = crew_hire(rig, crew, 9);

	brant_send(rig->ctx, &(brant_letter){ .to = router, .sender = &client, BRANT_BODY(go) });
	rig_settle(rig);
	CHECK_EQUAL(crew->hands[9].handled, 1);
	CHECK_EQUAL(crew_handled(crew), 3 + 1);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_LATE_REPLY), late + 2);
	brant_stop(rig->ctx, client);
}

RIG_TEST(the_sender_gets_one_reply_of_many)
{
	crew_each_shape(rig, SCATTER(.within_ns = PATIENCE_NS), 3, check_losers_stay_out);
}

static void check_one_attempt(struct rig *rig, struct crew *crew, brant_ref router)
{
	for (unsigned i = 0; i < 10; i++)
		ask_who(rig, (brant_letter){ .to = router, BRANT_BODY(go) });
	rig_settle(rig);
	CHECK_EQUAL(crew_handled(crew), 10);
}

RIG_TEST(a_quick_answer_spares_the_other_routees)
{
	crew_each_shape(rig, CHOP(.within_ns = PATIENCE_NS, .interval_ns = BRANT_SECONDS(30)), 3,
			check_one_attempt);
}

static void check_silence_fails(struct rig *rig, struct crew *crew, brant_ref router)
{
	brant_ref client = crew_hire(rig, crew, 9);
	uint64_t began_ns = brant_now(rig->ctx);

	silence(crew, 3);
	CHECK_EQUAL(failure_of_ask(rig, (brant_letter){ .to = router, BRANT_BODY(go) }),
		    BRANT_REASON_TIMEOUT);
	CU_ASSERT(brant_now(rig->ctx) - began_ns < PATIENCE_NS);
	brant_send(rig->ctx, &(brant_letter){ .to = router, .sender = &client, BRANT_BODY(go) });
	AWAIT(rig, crew->hands[9].last_type == BRANT_ID(brant_ask_failed));
	rig_settle(rig);
	CHECK_EQUAL(crew->hands[9].handled, 1);
	brant_stop(rig->ctx, client);
}

RIG_TEST(a_race_that_nobody_answers_fails)
{
	crew_each_shape(rig, SCATTER(.within_ns = BRANT_MS(10)), 3, check_silence_fails);
	crew_each_shape(rig, CHOP(.within_ns = BRANT_MS(10), .interval_ns = BRANT_MS(2)), 3,
			check_silence_fails);
}

TEST(tail_chopping_asks_one_more_at_each_interval_and_takes_a_slow_first_answer)
{
	struct crew crew = { 0 };
	brant_ref client;
	brant_ref pool;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	pool = crew_pool(&rig, &crew, BRANT_TAIL_CHOPPING, .size = 5, .interval_ns = BRANT_MS(10));
	client = crew_hire(&rig, &crew, 9);
	for (unsigned i = 0; i < 5; i++)
		crew.hands[i].delay_ns = BRANT_MS(27);
	brant_send(rig.ctx, &(brant_letter){ .to = pool, .sender = &client, BRANT_BODY(go) });
	rig_sleep(&rig, BRANT_MS(5));
	for (unsigned asked = 1; asked <= 3; asked++) {
		CHECK_EQUAL(crew_handled(&crew), asked);
		rig_sleep(&rig, BRANT_MS(10));
	}
	rig_sleep(&rig, BRANT_SECONDS(10));
	CHECK_EQUAL(crew.hands[9].handled, 1);
	CHECK_EQUAL(crew_handled(&crew), 3 + 1);
	rig_close(&rig);
}

RIG_TEST(a_missing_routee_neither_fails_nor_delays_a_race)
{
	static const char *const paths[] = { "/user/gone", "/user/lost", "/user/hand-1" };
	brant_router chop = CHOP(.paths = paths, .path_count = 3, .within_ns = 10 * PATIENCE_NS,
				 .interval_ns = 2 * PATIENCE_NS);
	brant_ref routers[] = { spawn_group(rig, SCATTER(.paths = paths, .path_count = 3)),
				spawn_group(rig, chop) };
	static struct crew crew;

	for (unsigned i = 0; i < 2; i++)
		CHECK_EQUAL(failure_of_ask(rig, (brant_letter){ .to = routers[i], BRANT_BODY(go) }),
			    BRANT_REASON_NO_SUCH_PATH);
	crew_hire(rig, &crew, 0);
	for (unsigned i = 0; i < 10; i++)
		CHECK_EQUAL(ask_who(rig, (brant_letter){ .to = routers[i % 2], BRANT_BODY(go) }),
			    0);
}

RIG_TEST(a_race_carries_empty_and_large_payloads)
{
	static const char large[5000] = "large";
	brant_ref pool;

	REQUIRE(brant_spawn(rig->ctx, &rig_echo,
			    &(brant_spawn_options){
				    .router = &SCATTER(.size = 2, .within_ns = PATIENCE_NS) },
			    &pool) == 0);
	CHECK_EQUAL(ask(rig, (brant_letter){ .to = pool, .type = BRANT_JSON })->size, 0);
	CHECK_TEXT(brant_msg_data(ask(rig, (brant_letter){ .to = pool,
							   .type = BRANT_JSON,
							   .data = large,
							   .size = sizeof(large) })),
		   "large");
}

RIG_TEST(a_stop_fails_the_open_races)
{
	struct crew crew = { 0 };
	brant_ref pool = crew_pool(rig, &crew, BRANT_SCATTER_GATHER, 2, .within_ns = PATIENCE_NS);
	brant_ref client = crew_hire(rig, &crew, 9);

	silence(&crew, 2);
	brant_send(rig->ctx, &(brant_letter){ .to = pool, .sender = &client, BRANT_BODY(go) });
	rig_settle(rig);
	brant_stop(rig->ctx, pool);
	rig_settle(rig);
	CHECK_EQUAL(crew.hands[9].last_type, BRANT_ID(brant_ask_failed));
	brant_stop(rig->ctx, client);
	rig_settle(rig);
}

RIG_TEST(a_poison_pill_lets_the_open_races_finish)
{
	struct crew crew = { .hands = { { .delay_ns = BRANT_MS(20) } } };
	brant_ref pool = crew_pool(rig, &crew, BRANT_SCATTER_GATHER, 1, .within_ns = PATIENCE_NS);
	brant_ref client = crew_hire(rig, &crew, 9);

	brant_send(rig->ctx, &(brant_letter){ .to = pool, .sender = &client, BRANT_BODY(go) });
	BRANT_TELL(rig->ctx, pool, brant_poison_pill);
	AWAIT(rig, rig_actors(rig) == 1 && crew.hands[9].handled);
	CHECK_EQUAL(crew.hands[9].last_type, BRANT_ID(number));
	brant_stop(rig->ctx, client);
	rig_settle(rig);
}
