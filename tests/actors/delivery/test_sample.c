/* The stored form of outboxes and inboxes: a sample of format 1 must stay readable. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "actors/persistence/desk.h"
#include "actors/persistence/record.h"
#include "tests/actors/delivery/post.h"

#define ID "shipper//user/shipper"
#define SAMPLE_MAX_BYTES 4096

/*
 * A shipper's records, each aligned to 8 bytes, and last a snapshot of them all. It has delivered
 * item 0 to the sink, which confirmed it; items 1 and 2, which wait; and item 3 to itself, which it
 * has handled but not confirmed.
 */
static void store_sample(bool has_snapshot)
{
	const struct store *store = &brant_system_of(post_ctx(SENDER))->journal->store;
	brant_history history = { .id = { ID, strlen(ID) } };
	uint64_t bytes[SAMPLE_MAX_BYTES / sizeof(uint64_t)];
	const struct record *record = (const void *)bytes;
	FILE *file = fopen(getenv("BRANT_DELIVERY_SAMPLE") ?: "", "rbe");
	uint64_t sequence = 0;

	REQUIRE(file && fread(bytes, 1, sizeof(bytes), file) > 0 && fclose(file) == 0);
	OK(store->backend->claim(store->self, &history, 1, &post.error));
	for (; record->kind != RECORD_SNAPSHOT; record = record_after(record)) {
		brant_entry entry = { .bytes = { record, record_bytes(record) } };
		brant_append append = { history.id, history.epoch, ++sequence, &entry, 1, 0 };

		OK(store->backend->append(store->self, &append, 1, &post.error));
	}
	if (!has_snapshot)
		return;
	OK(store->backend->save_snapshot(
		store->self,
		&(brant_stored){ history.id, sequence, .bytes = { record, record_bytes(record) } },
		&post.error));
	OK(store->backend->trim(store->self, history.id, sequence, &post.error));
}

TEST(the_sample_is_read_from_its_records_and_from_its_snapshot)
{
	for (unsigned has_snapshot = 0; has_snapshot < 2; has_snapshot++) {
		POST_BEGIN("journal", "memory:");
		store_sample(has_snapshot);
		post_spawn(RECEIVER, &post.book_type.actor, "sink");
		post_spawn_shipper();
		post_run(BRANT_MS(50));
		CHECK_EQUAL(post_report(), 0);
		CHECK_EQUAL(post.shipped, 4);
		CHECK_EQUAL(post.handled, 2);
		CHECK_EQUAL(post.handlings[1] * post.handlings[2], 1);
		CHECK_EQUAL(post_dead_letters(SENDER, BRANT_REASON_DUPLICATE), 1);
		post_finish();
	}
}
