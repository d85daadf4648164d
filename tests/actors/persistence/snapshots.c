/* Taking snapshots, keeping them, and doing without. */
#include "purse.h"

#define FAILED (-BRANT_REASON_RECOVERY_FAILED)

static brant_persistent_type *every(unsigned events)
{
	brant_persistent_type *kind = purse_kind();

	kind->snapshot_every = events;
	return kind;
}

static void damage_snapshot(uint64_t sequence)
{
	store_snapshot(PURSE_ID, sequence, text_bytes("forty bytes that are no snapshot at all."));
}

STORY(snapshots_come_every_n_events_and_the_newest_are_kept)
{
	brant_persistent_type *three = every(5);

	write_history(every(5), 17);
	CHECK_TEXT(snapshots_of(PURSE_ID), "15 10");
	CHECK_EQUAL(recover(purse_kind()), 17);
	CHECK_EQUAL(counts.applied, 2);
	three->snapshots_kept = 3;
	write_history(three, 8);
	CHECK_TEXT(snapshots_of(PURSE_ID), "25 20 15");
	CHECK_EQUAL(history_of(PURSE_ID).trimmed, 0);
}

STORY(a_snapshot_on_demand_waits_for_its_events)
{
	brant_ref actor = SPAWN(purse_kind());

	CHECK_EQUAL(ASK(actor, 0, .deed = take_snapshot), 0);
	office.fails = CALL(APPEND);
	CHECK_EQUAL(ASK(actor, 1, .times = 2, take_snapshot), -BRANT_REASON_WRITE_FAILED);
	office.fails = 0;
	CHECK_EQUAL(ASK(actor, 1, .times = 3), 3);
	CHECK_EQUAL(ASK(actor, 0, .deed = take_snapshot), 3);
	retire(actor);
	CHECK_TEXT(snapshots_of(PURSE_ID), "3");
	CHECK_EQUAL(recover(purse_kind()), 3);
	CHECK_EQUAL(counts.applied, 0);
}

STORY(deleted_events_are_those_of_the_oldest_kept_snapshot)
{
	brant_persistent_type *kind = every(3);

	kind->deletes_events = true;
	write_history(kind, 4);
	CHECK_EQUAL(history_of(PURSE_ID).trimmed, 0);
	write_history(kind, 6);
	CHECK_EQUAL(history_of(PURSE_ID).trimmed, 6);
	damage_snapshot(9);
	CHECK_EQUAL(recover(kind), 10);
	damage_snapshot(6);
	CHECK_EQUAL(recover(kind), FAILED);
	EXPECT_LOG("its events up to 6 have been deleted, and no usable snapshot covers them");
}

STORY(a_damaged_snapshot_does_not_count_among_those_kept)
{
	brant_persistent_type *kind = every(3);

	kind->deletes_events = true;
	write_history(kind, 6);
	damage_snapshot(6);
	write_history(kind, 1);
	CHECK_TEXT(snapshots_of(PURSE_ID), "7 6 3");
	damage_snapshot(7);
	CHECK_EQUAL(recover(kind), 7);
	write_history(kind, 4);
	CHECK_TEXT(snapshots_of(PURSE_ID), "11 8");
	CHECK_EQUAL(history_of(PURSE_ID).trimmed, 8);
}

static void persist_tagged(brant_ctx *own)
{
	brant_persist(
		own, &(brant_event){ BRANT_BODY(added, 1), .tags = (const char *[]){ "t", NULL } });
}

STORY(a_tagged_event_is_deleted_only_if_the_type_says_so, .runs_once = true)
{
	brant_persistent_type *kind = every(3), *careless = every(3);
	brant_ref actor;

	kind->deletes_events = careless->deletes_events = careless->deletes_tagged_events = true;
	actor = SPAWN(kind);
	CHECK_EQUAL(ASK(actor, 1, .times = 5000, persist_tagged), 5001);
	retire(actor);
	write_history(kind, 9);
	CHECK_EQUAL(history_of(PURSE_ID).trimmed, 5000);
	write_history(careless, 3);
	CHECK_EQUAL(history_of(PURSE_ID).trimmed, 5010);
}

STORY(a_recovery_outlives_a_deletion_by_the_last_writer)
{
	brant_persistent_type *kind = every(3);
	brant_ref actor;

	/* So the deletion makes no replay of its own, which would be stalled. */
	kind->deletes_events = kind->deletes_tagged_events = true;
	kind->snapshots_kept = 1;
	stall(CALL(SAVE_SNAPSHOT) | CALL(REPLAY));
	CHECK_EQUAL(ASK(SPAWN(kind), 1, .times = 3, stop_itself), 3);
	actor = SPAWN(kind);
	await_stall(CALL(SAVE_SNAPSHOT) | CALL(REPLAY));
	stall(CALL(REPLAY));
	AWAIT(history_of(PURSE_ID).trimmed == 3);
	stall(0);
	CHECK_EQUAL(ASK(actor, 0), 3);
}

STORY(a_failed_snapshot_is_only_logged)
{
	brant_persistent_type *kind = every(2);

	kind->deletes_events = true;
	kind->snapshots_kept = 1;
	office.fails = CALL(SAVE_SNAPSHOT);
	write_history(kind, 3);
	EXPECT_LOG("at event 2 has failed, and its events stay: the disk is broken");
	CHECK_EQUAL(counts.recovered, 1);
	CHECK_EQUAL(recover(kind), 3);
	CHECK_EQUAL(counts.applied, 3);
}

STORY(recovery_falls_back_past_damaged_snapshots)
{
	write_history(every(3), 7);
	office.failure = -EBADMSG;
	office.fails = CALL(LOAD_SNAPSHOT);
	CHECK_EQUAL(recover(purse_kind()), 7);
	EXPECT_LOG("a snapshot is passed over: the disk is broken");
	office.fails = 0;
	damage_snapshot(6);
	CHECK_EQUAL(recover(purse_kind()), 7);
	CHECK_EQUAL(counts.applied, 4);
	EXPECT_LOG("at event 6 is damaged, so it is passed over");
	store_snapshot(PURSE_ID, 3, text_bytes(""));
	CHECK_EQUAL(recover(purse_kind()), 7);
	CHECK_EQUAL(counts.applied, 7);
}

STORY(a_flat_snapshot_needs_its_own_version_and_size)
{
	brant_persistent_type *first = every(2), *second = every(2), *wider = purse_kind();

	second->snapshot_version = 1;
	write_history(first, 2);
	write_history(second, 2);
	CHECK_EQUAL(recover(first), 4);
	CHECK_EQUAL(counts.applied, 2);
	EXPECT_LOG("at event 3 has a version or a size that this module cannot load");
	wider->actor.state_size = 100;
	CHECK_EQUAL(recover(wider), 4);
	CHECK_EQUAL(counts.applied, 4);
}

/* A state that is not flat. */
struct list {
	struct purse purse;
	int64_t *amounts;
	size_t count;
};

static _Atomic int blocks, save_rc, load_rc;
static _Atomic size_t unloadable_count;
static _Atomic uint32_t loaded_version;

static int list_add(brant_ctx *own, struct list *list, int64_t amount)
{
	blocks += !list->amounts;
	list->amounts = brant_realloc(own, list->amounts, ++list->count * sizeof(amount));
	list->purse.total += list->amounts[list->count - 1] = amount;
	return 0;
}

static int list_apply(brant_ctx *own, void *state, const brant_msg *event)
{
	counts.applied++;
	return list_add(own, state, BRANT_AS(event, added)->amount);
}

static int list_save(brant_ctx *own, const void *state)
{
	const struct list *list = state;

	for (size_t i = 0; i < list->count; i++)
		brant_save(own, &list->amounts[i], sizeof(int64_t));
	return save_rc;
}

static int list_load(brant_ctx *own, void *state, uint32_t version, const void *data, size_t size)
{
	loaded_version = version;
	for (size_t i = 0; i < size / sizeof(int64_t); i++)
		list_add(own, state, ((const int64_t *)data)[i]);
	return size / sizeof(int64_t) == unloadable_count ? -EINVAL : atomic_exchange(&load_rc, 0);
}

static void list_free(brant_ctx *own, void *state)
{
	struct list *list = state;

	blocks -= !!list->amounts;
	brant_free(own, list->amounts);
}

static brant_persistent_type *list_kind(uint32_t version)
{
	brant_persistent_type *kind = every(3);

	kind->actor.state_size = sizeof(struct list);
	kind->apply = list_apply;
	kind->save = list_save;
	kind->load = list_load;
	kind->free = list_free;
	kind->snapshot_version = version;
	save_rc = load_rc = 0;
	unloadable_count = 0;
	return kind;
}

STORY(a_state_with_pointers_is_saved_loaded_and_freed)
{
	brant_persistent_type *later;

	write_history(list_kind(4), 7);
	later = list_kind(5);
	CHECK_EQUAL(recover(later), 7);
	CHECK_EQUAL(counts.applied, 1);
	CHECK_EQUAL(loaded_version, 4);
	load_rc = -ENOBUFS;
	CHECK_EQUAL(recover(later), 7);
	CHECK_EQUAL(counts.applied, 1);
	unloadable_count = 6;
	CHECK_EQUAL(recover(later), 7);
	CHECK_EQUAL(counts.applied, 4);
	EXPECT_LOG("it cannot load the snapshot at event 6, so that is passed over");
	CHECK_EQUAL(recover(list_kind(3)), 7);
	CHECK_EQUAL(counts.applied, 7);
	CHECK_EQUAL(blocks, 0);
}

STORY(a_state_with_pointers_is_never_stored_as_it_is)
{
	brant_persistent_type *kind = list_kind(0);

	save_rc = -EDOM;
	write_history(kind, 3);
	EXPECT_LOG("at event 3 has failed");
	kind = list_kind(0);
	kind->snapshot_every = 0;
	kind->save = NULL;
	CHECK_EQUAL(ASK(SPAWN(kind), 1, .times = 1, take_snapshot), 4);
	settle();
	CHECK_TEXT(snapshots_of(PURSE_ID), "");
}
