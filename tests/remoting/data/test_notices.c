/* Subscriptions to keys. */
#include "tests/remoting/data/clerk.h"

#define SETTLE_NS BRANT_MS(100)

static struct clerk reader, writer;

static void begin(unsigned node_count)
{
	replicas_form(node_count, "");
	clerk_hire(&reader, A);
	clerk_hire(&writer, node_count - 1);
}

static void increment(const char *key)
{
	CHECK_EQUAL(UPDATE(writer.node, key, PLUS(1)), 0);
	fleet_run(SETTLE_NS);
}

TEST(a_subscriber_hears_of_a_key_once_it_exists_and_after_each_change_on_any_node)
{
	begin(2);
	CHECK_EQUAL(CALL(&reader, subscribe, "n", .tag = 4), 0);
	increment("other");
	CHECK_EQUAL(reader.count, 0);
	for (unsigned i = 1; i <= 3; i++) {
		increment("n");
		CHECK_EQUAL(reader.count, i);
		CHECK_EQUAL(reader.last.number, i);
	}
	CU_ASSERT(reader.last.is_notice && reader.last.reply_tag == 4 && reader.last.tag == 0);
	CHECK_EQUAL(GET(B, "n", AT_ALL), 0);
	fleet_run(BRANT_SECONDS(20));
	CHECK_EQUAL(reader.count, 3);

	CHECK_EQUAL(CALL(&writer, subscribe, "n"), 0);
	fleet_run(SETTLE_NS);
	CU_ASSERT(writer.count == 1 && writer.last.number == 3);
	fleet_stop(A);
	fleet_end();
}

TEST(a_burst_of_changes_makes_few_notices_and_the_last_is_the_newest)
{
	begin(1);
	CHECK_EQUAL(CALL(&reader, subscribe, "n"), 0);
	CHECK_EQUAL(clerk_call(&writer, brant_data_update_sized,
			       REQUEST("n", PLUS(1), .is_one_way = true), 1000),
		    0);
	fleet_run(SETTLE_NS);
	CU_ASSERT(reader.count <= 2);
	CHECK_EQUAL(reader.last.number, 1000);
	fleet_end();
}

TEST(a_full_mailbox_takes_notices)
{
	char key[] = "a";

	begin(1);
	clerk_hire_with(
		&reader, A,
		(brant_spawn_options){ .mailbox = BRANT_MAILBOX_BOUNDED, .mailbox_capacity = 2 });
	for (*key = 'a'; *key <= 'z'; ++*key) {
		CHECK_EQUAL(CALL(&reader, subscribe, key), 0);
		CHECK_EQUAL(UPDATE(A, key, PLUS(1)), 0);
	}
	fleet_run(SETTLE_NS);
	CHECK_EQUAL(reader.count, 26);
	fleet_end();
}

TEST(subscribing_again_replaces_the_tag_and_unsubscribing_ends_it)
{
	begin(1);
	CHECK_EQUAL(CALL(&reader, subscribe, "n", .tag = 1), 0);
	CHECK_EQUAL(CALL(&reader, subscribe, "n", .tag = 2), 0);
	increment("n");
	CU_ASSERT(reader.count == 1 && reader.last.reply_tag == 2);
	CHECK_EQUAL(status_at(A).subscriptions, 1);
	CHECK_EQUAL(CALL(&reader, unsubscribe, "n"), 0);
	CHECK_EQUAL(CALL(&reader, unsubscribe, "n"), 0);
	CHECK_EQUAL(CALL(&reader, unsubscribe, "never"), 0);
	increment("n");
	CHECK_EQUAL(reader.count, 1);
	CHECK_EQUAL(status_at(A).subscriptions, 0);
	fleet_end();
}

TEST(a_notice_with_a_reason_is_the_last)
{
	begin(2);
	increment("n");
	CHECK_EQUAL(CALL(&reader, subscribe, "n", BRANT_ORSET), 0);
	increment("n");
	CU_ASSERT(reader.count == 1 && reader.last.is_notice);
	CHECK_EQUAL(reader.last.reason, BRANT_REASON_WRONG_DATA_TYPE);

	CHECK_EQUAL(CALL(&reader, subscribe, "n"), 0);
	fleet_run(SETTLE_NS);
	CHECK_EQUAL(DELETE(B, "n"), 0);
	fleet_run(BRANT_SECONDS(5));
	CU_ASSERT(reader.count == 3 && reader.last.reason == BRANT_REASON_KEY_DELETED);
	CHECK_EQUAL(CALL(&reader, subscribe, "n"), 0);
	fleet_run(SETTLE_NS);
	CU_ASSERT(reader.count == 4 && reader.last.reason == BRANT_REASON_KEY_DELETED);
	CHECK_EQUAL(status_at(A).subscriptions, 0);
	fleet_end();
}

TEST(a_subscriber_that_stops_is_forgotten)
{
	uint64_t bytes;

	begin(1);
	increment("n");
	CHECK_EQUAL(CALL(&writer, subscribe, "n"), 0);
	fleet_run(SETTLE_NS);
	bytes = status_at(A).bytes;
	CHECK_EQUAL(CALL(&reader, subscribe, "n"), 0);
	CHECK_EQUAL(CALL(&reader, subscribe, "never made"), 0);
	fleet_run(SETTLE_NS);
	CHECK_EQUAL(status_at(A).subscriptions, 3);
	brant_stop(on(A), reader.ref);
	fleet_run(SETTLE_NS);
	CHECK_EQUAL(status_at(A).subscriptions, 1);
	CHECK_EQUAL(status_at(A).bytes, bytes);
	increment("n");
	CHECK_EQUAL(writer.last.number, 2);
	fleet_stop(A);
	fleet_end();
}
