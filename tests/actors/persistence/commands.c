/* Commands: what they write, what they send, and when. */
#include "purse.h"

#define LARGE_BYTES 100000

static brant_ref audience;
static _Atomic int outcome;

STORY(a_successor_has_every_acknowledged_event)
{
	brant_ref actor = SPAWN(purse_kind());

	for (int64_t i = 1; i <= 2500; i++)
		ADD(actor, 1, .times = 2);
	for (int64_t i = 1; i <= 2500; i++)
		EXPECT_TOTAL(2 * i);
	retire(actor);
	CHECK_EQUAL(recover(purse_kind()), 5000);
	CHECK_EQUAL(counts.applied, 5000);
}

STORY(commands_wait_for_a_recovery_and_a_write_and_then_share_one)
{
	brant_ref actor;

	stall(CALL(CLAIM) | CALL(APPEND));
	actor = SPAWN(purse_kind());
	ADD(actor, 1, .times = 1);
	rig_settle(&office.rig);
	CHECK_EQUAL(counts.applied + counts.recovered, 0);
	stall(CALL(APPEND));
	await_stall(CALL(APPEND));
	for (unsigned i = 0; i < 500; i++)
		ADD(actor, 1, .times = 1);
	rig_settle(&office.rig);
	CHECK_EQUAL(counts.applied, 1);
	EXPECT_NOTHING();
	stall(0);
	for (int64_t i = 1; i <= 501; i++)
		EXPECT_TOTAL(i);
	AWAIT(!journal_status().jobs);
	CHECK_EQUAL(journal_status().counters[JOURNAL_WRITES], 2);
}

STORY(one_commit_carries_the_writes_of_many_actors)
{
	const brant_persistent_type *kind = purse_kind();
	brant_ref actors[100];

	for (unsigned i = 0; i < 100; i++)
		actors[i] = SPAWN(kind, .id = &i, .id_size = sizeof(i));
	AWAIT(counts.recovered == 100);
	stall(CALL(APPEND));
	for (unsigned i = 0; i < 100; i++)
		ADD(actors[i], 7, .times = 1);
	AWAIT(journal_status().jobs == 100);
	rig_settle(&office.rig);
	stall(0);
	for (unsigned i = 0; i < 100; i++)
		EXPECT_TOTAL(7);
	CU_ASSERT(journal_status().counters[JOURNAL_COMMITS] <= 2);
}

STORY(a_read_waits_for_the_events_that_it_has_seen)
{
	brant_ref actor;

	stall(CALL(CLAIM));
	actor = SPAWN(purse_kind());
	ADD(actor, 5, .times = 1);
	ADD(actor, 0);
	rig_settle(&office.rig);
	stall(CALL(APPEND));
	await_stall(CALL(APPEND));
	EXPECT_NOTHING();
	stall(0);
	EXPECT_TOTAL(5);
	EXPECT_TOTAL(5);
	stall(CALL(APPEND));
	CHECK_EQUAL(ASK(actor, 0), 5);
}

static void send_every_way(brant_ctx *own)
{
	static const char large[LARGE_BYTES] = "large";

	BRANT_TELL(own, audience, number, 1);
	BRANT_REPLY(own, number, 2);
	brant_send(own, &(brant_letter){ .path = "/user/probe", BRANT_BODY(number, 3) });
	brant_ask(own, &(brant_letter){ audience, BRANT_BODY(number, 4) });
	brant_send_with_receipt(own, &(brant_letter){ audience, BRANT_BODY(number, 5) });
	brant_tell(own, audience, BRANT_JSON, large, sizeof(large));
	brant_forward(own, audience);
	brant_publish(own, &(brant_letter){ BRANT_BODY(go) });
	brant_send(own, &(brant_letter){ .path = "/user/pro*", BRANT_BODY(added, 6) });
}

/* A publication and a wildcard take a longer way, so they have no place in the order. */
static void expect_every_way(void)
{
	const uint32_t order[] = { BRANT_ID(number), BRANT_ID(number), BRANT_ID(number),
				   BRANT_ID(number), BRANT_ID(number), BRANT_JSON,
				   BRANT_ID(add),    BRANT_ID(total) };
	unsigned next = 0, others = 0;

	while (next < 8 || others < 2) {
		const brant_msg *msg;

		REQUIRE(BRANT_EXPECT(probe, &last_error, .type = 0) == 0);
		msg = brant_probe_last(probe);
		if (msg->type == BRANT_ID(go) || msg->type == BRANT_ID(added)) {
			others++;
			continue;
		}
		REQUIRE(next < 8 && msg->type == order[next++]);
		if (msg->type == BRANT_ID(number))
			CHECK_EQUAL(BRANT_AS(msg, number)->value, next);
		if (msg->type == BRANT_JSON)
			CU_ASSERT(msg->size == LARGE_BYTES &&
				  !strcmp(brant_msg_data(msg), "large"));
	}
}

STORY(every_kind_of_send_leaves_once_durable_on_every_dispatcher)
{
	const char *const dispatchers[] = { BRANT_DEFAULT_DISPATCHER, BRANT_PINNED, BRANT_BLOCKING,
					    BRANT_CALLING_THREAD };

	audience = brant_probe_ref(probe);
	OK(brant_probe_subscribe(probe, BRANT_ID(go)));
	for (unsigned i = 0; i < 4; i++) {
		brant_ref actor = SPAWN(purse_kind(), .dispatcher = dispatchers[i]);

		stall(CALL(APPEND));
		ADD(actor, 1, .times = 1, send_every_way);
		await_stall(CALL(APPEND));
		EXPECT_NOTHING();
		stall(0);
		expect_every_way();
		CHECK_EQUAL(ASK(actor, 0), i + 1);
		brant_stop(tester, actor);
		EXPECT_END(actor);
	}
}

STORY(no_kind_of_send_leaves_if_the_write_fails)
{
	brant_ref actor = SPAWN(purse_kind());

	audience = brant_probe_ref(probe);
	OK(brant_probe_subscribe(probe, BRANT_ID(go)));
	office.fails = CALL(APPEND);
	ADD(actor, 1, .times = 1, send_every_way);
	AWAIT(counts.recovered == 2);
	EXPECT_NOTHING();
	CHECK_EQUAL(rig_dead(&office.rig, BRANT_REASON_WRITE_FAILED), 9);
}

static void send_later(brant_ctx *own)
{
	brant_ask(own, &(brant_letter){ audience, BRANT_BODY(number, 1), .timeout_ns = BRANT_MS(10),
					.retries = 1000 });
	brant_schedule(own, &(brant_letter){ audience, BRANT_BODY(go), .delay_ns = BRANT_MS(1) });
}

STORY(a_timer_and_a_repeated_ask_wait_for_the_write, .needs_clock = true)
{
	brant_ref actor = SPAWN(purse_kind());

	audience = brant_probe_ref(probe);
	stall(CALL(APPEND));
	ADD(actor, 1, .times = 1, send_later);
	OK(brant_expect_nothing(probe, BRANT_MS(200), &last_error));
	stall(0);
	EXPECT(BRANT_BODY(number, 1));
	EXPECT_TOTAL(1);
	EXPECT(BRANT_BODY(go));
	EXPECT(BRANT_BODY(number, 1));
}

STORY(an_ask_whose_events_were_lost_is_never_repeated, .needs_clock = true)
{
	audience = brant_probe_ref(probe);
	office.fails = CALL(APPEND);
	ADD(SPAWN(purse_kind()), 1, .times = 1, send_later);
	OK(brant_expect_nothing(probe, BRANT_SECONDS(1), &last_error));
}

static void persist_no_type(brant_ctx *own)
{
	BRANT_REPLY(own, number, 1);
	outcome = brant_persist(own, &(brant_event){ 0 });
}

static void persist_empty_tag(brant_ctx *own)
{
	outcome = brant_persist(
		own, &(brant_event){ BRANT_BODY(added), .tags = (const char *[]){ "", NULL } });
}

static void persist_too_much(brant_ctx *own)
{
	static const char block[1 << 20];

	for (outcome = 0; outcome == 0;)
		outcome = brant_persist(own,
					&(brant_event){ .type = BRANT_JSON, block, sizeof(block) });
}

STORY(a_rejected_command_leaves_nothing_and_its_neighbours_stand)
{
	brant_ref actor = SPAWN(purse_kind());

	ADD(actor, 1, .times = 1);
	ADD(actor, 100, .times = 3, persist_no_type);
	ADD(actor, 1, .times = 1);
	EXPECT_TOTAL(1);
	EXPECT_TOTAL(2);
	CHECK_EQUAL(outcome, -EINVAL);
	CHECK_EQUAL(ASK(actor, 100, .times = 1, persist_empty_tag), -BRANT_REASON_REJECTED);
	CHECK_EQUAL(history_of(PURSE_ID).last, 2);
	CHECK_EQUAL(counts.recovered, 1);
}

STORY(a_command_past_the_size_limit_is_refused, .runs_once = true)
{
	CHECK_EQUAL(ASK(SPAWN(purse_kind()), 1, .times = 1, persist_too_much),
		    -BRANT_REASON_TOO_LARGE);
	CHECK_EQUAL(outcome, -EMSGSIZE);
	CHECK_EQUAL(history_of(PURSE_ID).last, 0);
}

STORY(a_command_past_the_budget_is_refused, .runs_once = true, .budget_bytes = MIB(8))
{
	brant_ref actor = SPAWN(purse_kind());

	CHECK_EQUAL(ASK(actor, 1, .times = 1, persist_too_much), -BRANT_REASON_OVER_BUDGET);
	CHECK_EQUAL(ASK(actor, 1, .times = 1), 1);
}

static void try_to_become(brant_ctx *own)
{
	outcome = brant_become(own, rig_echo.receive);
}

static int apply_and_misbehave(brant_ctx *own, void *state, const brant_msg *event)
{
	(void)event;
	((struct purse *)state)->total =
		(BRANT_TELL(own, audience, go, 0) == -EPERM) +
		(BRANT_PERSIST(own, added, 1) == -EPERM) + (brant_snapshot(own) == -EPERM) +
		(brant_save(own, "", 1) == -EPERM) + (brant_then(own, NULL) == -EPERM);
	return 0;
}

static void free_and_tell(brant_ctx *own, void *state)
{
	(void)state;
	outcome = BRANT_TELL(own, audience, go, 0);
}

STORY(calls_outside_their_hook_are_refused)
{
	brant_persistent_type *kind = purse_kind();
	brant_ref actor;

	audience = brant_probe_ref(probe);
	kind->apply = apply_and_misbehave;
	kind->free = free_and_tell;
	actor = SPAWN(kind);
	CHECK_EQUAL(ASK(actor, 1, .times = 1, try_to_become), 5);
	CHECK_EQUAL(atomic_exchange(&outcome, 0), -EPERM);
	retire(actor);
	CHECK_EQUAL(outcome, -EPERM);
	CHECK_EQUAL(BRANT_PERSIST(tester, added, 1), -EPERM);
	CHECK_EQUAL(brant_sequence(tester) + brant_persistence_id(tester).size, 0);
}

STORY(the_older_of_two_writers_is_refused_and_stops)
{
	brant_ref older = SPAWN(purse_kind()), newer;

	CHECK_EQUAL(ASK(older, 1, .times = 1), 1);
	newer = SPAWN(purse_kind());
	CHECK_EQUAL(ASK(newer, 10, .times = 1), 11);
	CHECK_EQUAL(ASK(older, 100, .times = 1), -BRANT_REASON_SUPERSEDED);
	EXPECT_END(older);
	EXPECT_LOG("a newer writer has claimed its history; it stops");
	CHECK_EQUAL(ASK(newer, 0), 11);
}

STORY(ids_are_any_bytes)
{
	static const char longest[BRANT_JOURNAL_ID_MAX - sizeof("purse/") + 1];
	const brant_bytes ids[] = {
		{ "a", 1 },        { "a\0", 2 },         { "a\0b", 3 },
		{ "../..", 5 },    { "/$", 2 },          { "'; \"\\\n", 6 },
		{ "\xff\xfe", 2 }, text_bytes("Zoë 名"), { longest, sizeof(longest) }
	};
	const brant_persistent_type *kind = purse_kind();

	for (int64_t round = 1; round <= 2; round++)
		for (int64_t i = 0; i < 9; i++) {
			brant_ref actor = SPAWN(kind, .id = ids[i].data, .id_size = ids[i].size);

			CHECK_EQUAL(ASK(actor, i + 1, .times = 1), round * (i + 1));
			brant_stop(tester, actor);
		}
	office.fails = CALL(APPEND);
	ASK(SPAWN(kind, .id = "\n\x1b'", .id_size = 3), 1, .times = 1);
	settle();
	EXPECT_LOG("x1b");
	CU_ASSERT(!strchr(transcript_read(&office.transcript), '\x1b'));
}

STORY(without_an_id_the_path_is_one)
{
	brant_ref actor;

	OK(brant_spawn(tester, &purse_kind()->actor, &(brant_spawn_options){ .name = "sum" },
		       &actor));
	CHECK_EQUAL(ASK(actor, 1, .times = 3), 3);
	CHECK_EQUAL(history_of("purse//user/sum").last, 3);
}

static int save_nothing(brant_ctx *own, const void *state)
{
	return brant_save(own, state, 0);
}

static void before_restart(brant_ctx *own, void *state, const brant_failure *cause)
{
	(void)cause;
	free_and_tell(own, state);
}

#define EXPECT_NO_START(actor, why)       \
	do {                              \
		brant_ref doomed = actor; \
                                          \
		EXPECT_END(doomed);       \
		EXPECT_LOG(why);          \
	} while (0)

STORY(an_actor_that_could_lose_its_history_does_not_start, .runs_once = true)
{
	static const char id[BRANT_JOURNAL_ID_MAX];
	brant_persistent_type *kind;

	EXPECT_NO_START(rig_spawn(&office.rig, &purse_kind()->actor, 0, NULL), "it needs an id");
	EXPECT_NO_START(SPAWN(purse_kind(), .id = id, .id_size = sizeof(id)), "over 1,024 bytes");
	(kind = purse_kind())->apply = NULL;
	EXPECT_NO_START(SPAWN(kind), "needs `decide` and `apply`");
	(kind = purse_kind())->save = save_nothing;
	EXPECT_NO_START(SPAWN(kind), "`save` and no `load`");
	(kind = purse_kind())->free = free_and_tell;
	kind->snapshot_every = 10;
	EXPECT_NO_START(SPAWN(kind), "its snapshots need `save` and `load`");
	(kind = purse_kind())->actor.pre_restart = before_restart;
	EXPECT_NO_START(SPAWN(kind), "has a restart hook");
	CHECK_EQUAL(journal_status().counters[JOURNAL_CLAIMS], 0);
}
