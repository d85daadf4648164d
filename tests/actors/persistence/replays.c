/* Recovery from events: their versions and encodings, their faults, and the limits. */
#include <brant/protobuf.h>

#include "actors/persistence/memory.h"
#include "kinds.pb-c.h"
#include "purse.h"

#define FAILED (-BRANT_REASON_RECOVERY_FAILED)

/* Version 0 counted in twos, and 0 meant nothing. */
static int upgrade(brant_ctx *own, uint32_t version, const brant_msg *event)
{
	const struct added *old = BRANT_AS(event, added);

	for (unsigned i = 0; old->amount && i < 2; i++)
		BRANT_PERSIST(own, added, old->amount);
	return version == 0 ? 0 : -ENOMSG;
}

STORY(old_events_are_upgraded_and_newer_ones_refused)
{
	brant_persistent_type *later = purse_kind(), *latest = purse_kind();
	brant_ref actor = SPAWN(purse_kind());

	later->event_version = 1;
	latest->event_version = 2;
	later->upgrade = latest->upgrade = upgrade;
	CHECK_EQUAL(ASK(actor, 5, .times = 2), 10);
	CHECK_EQUAL(ASK(actor, 0, .times = 1), 10);
	retire(actor);
	write_history(later, 1);
	CHECK_EQUAL(recover(later), 21);
	CHECK_EQUAL(counts.applied, 5);
	CHECK_EQUAL(history_of(PURSE_ID).last, 4);
	CHECK_EQUAL(recover(purse_kind()), FAILED);
	EXPECT_LOG("event 4 is from a newer Brant, or has version 1");
	CHECK_EQUAL(recover(latest), FAILED);
	EXPECT_LOG("it cannot apply event 4");
}

static const struct fault {
	const char *words;
	int64_t amount;
	uint32_t type;
	uint8_t kind;
	uint64_t sealed_as; /* A sequence number. */
	size_t cut_bytes;
} * fault, faults[] = {
	{ "event 3 is damaged", .sealed_as = 4 },
	{ "event 3 is damaged", .cut_bytes = 1 },
	{ "event 3 is damaged", .cut_bytes = 39 },
	{ "it cannot apply event 3, of type 0x7777", .type = 0x7777 },
	{ "it cannot apply event 3", .amount = AMOUNT_FAILS },
	{ "event 3 is from a newer Brant", .kind = 200 },
};

static void recover_with_the_fault(void)
{
	union {
		struct record record;
		char room[sizeof(struct record) + sizeof(int64_t)];
	} on_stack = { .record = { .kind = fault->kind ?: RECORD_EVENT,
				   .type = fault->type ?: BRANT_ID(added),
				   .size = sizeof(int64_t) } };

	write_history(purse_kind(), 2);
	memcpy(on_stack.room + sizeof(struct record), &fault->amount, sizeof(int64_t));
	record_seal(&on_stack.record, text_bytes(PURSE_ID), fault->sealed_as ?: 3);
	store_record(PURSE_ID,
		     (brant_entry){ .bytes = { &on_stack, sizeof(on_stack) - fault->cut_bytes } });
	CHECK_EQUAL(recover(purse_kind()), FAILED);
	CHECK_EQUAL(counts.recovered, 0);
	EXPECT_LOG(fault->words);
}

TEST(a_damaged_or_unknown_event_stops_the_actor)
{
	for (fault = faults; fault < faults + sizeof(faults) / sizeof(*faults); fault++)
		office_run(recover_with_the_fault, (struct office_options){ 0 });
}

STORY(a_missing_event_is_never_skipped)
{
	const char *const words[] = { "event 1 is missing", "event 2 is missing",
				      "event 3 is missing" };

	write_history(purse_kind(), 3);
	for (unsigned i = 0; i < 3; i++) {
		office.lost_event = i + 1;
		CHECK_EQUAL(recover(purse_kind()), FAILED);
		EXPECT_LOG(words[i]);
	}
}

STORY(a_damaged_head_stops_no_actor_that_shares_its_claim)
{
	const brant_persistent_type *kind = purse_kind();
	brant_ref before, after;

	office.has_damaged_head = true;
	stall(CALL(CLAIM));
	SPAWN(kind, .id = "z", .id_size = 1);
	await_stall(CALL(CLAIM));
	before = SPAWN(kind, .id = "b", .id_size = 1);
	SPAWN(kind);
	after = SPAWN(kind, .id = "c", .id_size = 1);
	AWAIT(journal_status().jobs == 4);
	stall(0);
	CHECK_EQUAL(ASK(before, 1, .times = 1), 1);
	CHECK_EQUAL(ASK(after, 2, .times = 1), 2);
	EXPECT_LOG("'purse/a' cannot recover: a head is damaged; it stops");
}

STORY(a_recovery_that_the_store_fails_is_tried_again)
{
	const unsigned calls[] = { CALL(CLAIM), CALL(LOAD_SNAPSHOT), CALL(REPLAY) };

	write_history(purse_kind(), 2);
	for (unsigned i = 0; i < 3; i++) {
		brant_ref actor;

		office.fails = calls[i];
		actor = SPAWN(purse_kind());
		ADD(actor, 0);
		CHECK_EQUAL(ASK(actor, 0), -BRANT_REASON_JOURNAL_UNAVAILABLE);
		office.fails = 0;
		EXPECT_TOTAL(2);
		retire(actor);
	}
}

STORY(only_so_many_recover_at_once, .recoveries_max = 3)
{
	const brant_persistent_type *kind = purse_kind();
	brant_ref actors[20];

	for (unsigned i = 0; i < 20; i++)
		CHECK_EQUAL(ASK(SPAWN(kind, .id = &i, .id_size = 4), 1, .times = 1, stop_itself),
			    1);
	stall(CALL(REPLAY));
	for (unsigned i = 0; i < 20; i++)
		actors[i] = SPAWN(kind, .id = &i, .id_size = 4);
	AWAIT(journal_status().counters[JOURNAL_CLAIMS] == 23);
	rig_sleep(&office.rig, BRANT_MS(3));
	CHECK_EQUAL(journal_status().counters[JOURNAL_CLAIMS], 23);
	CHECK_EQUAL(journal_status().recoveries, 3);
	/* Those that stop give up their turns. */
	for (unsigned i = 0; i < 10; i++)
		brant_stop(tester, actors[i]);
	stall(0);
	for (unsigned i = 10; i < 20; i++)
		CHECK_EQUAL(ASK(actors[i], 0), 1);
}

STORY(an_actor_flooded_during_a_long_replay_recovers_once)
{
	brant_ref actor;

	CHECK_EQUAL(ASK(SPAWN(purse_kind()), 1, .times = 10000, stop_itself), 10000);
	settle();
	stall(CALL(REPLAY));
	actor = SPAWN(purse_kind(), .stash_capacity = 100);
	await_stall(CALL(REPLAY));
	for (unsigned i = 0; i < 5000; i++)
		ADD(actor, 1, .times = 1);
	CHECK_EQUAL(ASK(actor, 1, .times = 1), -BRANT_REASON_STASH_FULL);
	stall(0);
	for (int64_t i = 1; i <= 100; i++)
		EXPECT_TOTAL(10000 + i);
	CHECK_EQUAL(rig_dead(&office.rig, BRANT_REASON_STASH_FULL), 4901);
	CHECK_EQUAL(counts.recovered, 1);
	CHECK_EQUAL(counts.applied, 10100);
}

BRANT_PROTOBUF_MESSAGE(kinds, 0x7210, Kinds, kinds__descriptor);

/* Small as JSON, and large once it is decoded. */
struct note {
	int64_t amount;
	char text[20000];
};
BRANT_JSON_MESSAGE(note, 0x7211, BRANT_FIELD(note, amount), BRANT_ARRAY_FIELD(note, text));

static void persist_objects(brant_ctx *own)
{
	static const struct note note = { 1, "hello" };
	static char large[5000] = { [0 ... 4998] = 'x' };
	Kinds kinds = KINDS__INIT;

	kinds.count = 10;
	for (unsigned i = 0; i < 50; i++) {
		BRANT_PERSIST_OBJECT(own, kinds, &kinds);
		BRANT_PERSIST_OBJECT(own, note, &note);
	}
	kinds.text = large;
	brant_persist_object(own, BRANT_CODED_TYPE(kinds), &kinds,
			     (const char *[]){ "large", "all", "large", NULL });
}

static int apply_object(brant_ctx *own, void *state, const brant_msg *event)
{
	const struct note *note = BRANT_DECODE(own, event, note);
	const Kinds *kinds = BRANT_DECODE(own, event, kinds);

	if (!note && !kinds)
		return -ENOMSG;
	((struct purse *)state)->total +=
		note ? note->amount : (int64_t)(kinds->count + strlen(kinds->text));
	return 0;
}

static bool count_record(void *count, const brant_stored *stored)
{
	*(unsigned *)count += record_check(stored) == 0;
	return true;
}

STORY(decoded_events_do_not_pile_up_in_a_replay, .budget_bytes = MIB(8), .runs_once = true)
{
	brant_persistent_type *kind = purse_kind();
	unsigned tagged = 0;
	brant_ref actor;

	kind->apply = apply_object;
	actor = SPAWN(kind);
	for (int64_t i = 1; i <= 60; i++)
		CHECK_EQUAL(ASK(actor, 0, .deed = persist_objects), i * 5559);
	retire(actor);
	CHECK_EQUAL(recover(kind), 60 * 5559);
	OK(memory_backend.feed(office.store.inner.self, "large", &(brant_offset){ 0 }, 1000,
			       count_record, &tagged, &last_error));
	CHECK_EQUAL(tagged, 60);
}
