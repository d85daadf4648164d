/* Two registries, and the bytes between them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataplane/clock.h"
#include "dataplane/random.h"
#include "remoting/cluster/topics/sync.h"
#include "remoting/wire/bytes.h"
#include "tests/support/sizes.h"
#include "tests/support/suite.h"

static struct budget budget;
static struct side {
	struct topic_registry registry;
	struct topic_sync sync;
	struct topic_peer *other;
} teller, hearer;
static uint8_t delta[TOPIC_DELTA_MAX_BYTES], status[TOPIC_HEAD_BYTES];

static void open_side(struct side *side)
{
	REQUIRE(registry_open(&side->registry, &budget) == 0);
	sync_open(&side->sync, &side->registry);
	side->other = sync_add(&side->sync, 1);
}

static void close_side(struct side *side)
{
	sync_close(&side->sync);
	registry_close(&side->registry);
}

static void begin(void)
{
	budget_open(&budget, MIB(512));
	open_side(&teller);
	open_side(&hearer);
}

static void end(void)
{
	close_side(&teller);
	close_side(&hearer);
	CHECK_EQUAL(budget.used_bytes, 0);
	budget_close(&budget);
}

static void change(unsigned room, bool joins)
{
	struct topic_key key;
	char name[16];

	topic_key_make(&key, TOPIC_KIND_TOPIC, name, sprintf(name, "room-%06u", room));
	if (!joins)
		registry_leave(&teller.registry, &key, 0);
	else if (registry_join(&teller.registry, &key, 0, UINT64_MAX) < 0)
		suite_fail("registry_join", __FILE__, __LINE__);
}

static void tidy(void)
{
	while (sync_tidy(&teller.sync) || sync_tidy(&hearer.sync))
		;
}

/* @return The size of the delta. */
static size_t exchange(bool loses_delta, bool loses_status)
{
	size_t size = sync_write_delta(&teller.sync, teller.other, 0, delta);

	if (!loses_delta)
		CHECK_EQUAL(sync_take_delta(&hearer.sync, hearer.other, delta, size, status), 0);
	if (!loses_delta && !loses_status)
		CHECK_EQUAL(sync_take_status(&teller.sync, teller.other, status, sizeof(status)),
			    0);
	tidy();
	return size;
}

static size_t converge(void)
{
	size_t bytes = 0;

	while (sync_due_ns(&teller.sync, teller.other) != TIME_NEVER)
		bytes += exchange(false, false);
	CHECK_EQUAL(hearer.registry.known_count, teller.registry.here_count);
	CHECK_EQUAL(teller.registry.tombstone_count, 0);
	return bytes;
}

TEST(one_more_beside_100000_costs_one_record)
{
	const size_t record_bytes = 9 + strlen("room-000000");
	const unsigned count = getenv("BRANT_SANITIZER") ? 10000 : 100000;

	begin();
	for (unsigned i = 0; i < count; i++)
		change(0, true);
	CHECK_EQUAL(converge(), TOPIC_HEAD_BYTES + record_bytes);
	for (unsigned i = 1; i < count; i++)
		change(i, true);
	CU_ASSERT(converge() < count * (record_bytes + 1));
	for (unsigned room = 0; room <= count; room += count) {
		change(room, true);
		CHECK_EQUAL(converge(), TOPIC_HEAD_BYTES + record_bytes);
	}
	sync_check_next(&teller.sync);
	CHECK_EQUAL(converge(), TOPIC_HEAD_BYTES);
	end();
}

TEST(tombstones_are_bounded_and_whoever_missed_them_starts_again)
{
	begin();
	change(0, true);
	change(1, true);
	converge();
	change(1, false);
	for (unsigned i = 2; i < 2 * TOMBSTONES_KEPT; i++) {
		change(i, true);
		change(i, false);
	}
	tidy();
	CHECK_EQUAL(teller.registry.tombstone_count, TOMBSTONES_KEPT);
	CU_ASSERT(converge() <= 2 * TOPIC_DELTA_MAX_BYTES);
	CHECK_EQUAL(hearer.other->heard_round, 2);
	CHECK_EQUAL(hearer.registry.known_count, 1);
	end();
}

static void check_counts(const unsigned *counts)
{
	const struct topic_holding *holding;
	unsigned wrong = 0;

	TAILQ_FOREACH(holding, &hearer.other->holdings, in_node)
		wrong += holding->holder.count !=
			 counts[strtoul(strchr(holding->entry->key, '-') + 1, NULL, 10)];
	CHECK_EQUAL(wrong, 0);
}

TEST(they_converge_through_churn_loss_and_amnesia)
{
	for (uint64_t seed = 1; seed <= BY_BUILD(5, 5, 1); seed++) {
		unsigned counts[1500] = { 0 };
		uint64_t dice = seed;

		begin();
		for (unsigned step = 0; step < 60; step++) {
			for (unsigned i = random_next(&dice) % 700; i; i--) {
				unsigned room = random_next(&dice) % ARRAY_COUNT(counts);
				bool joins = !counts[room] || random_next(&dice) % 3 == 0;

				change(room, joins);
				counts[room] += joins ? 1 : -1;
			}
			exchange(random_next(&dice) % 4 == 0, random_next(&dice) % 4 == 0);
			if (teller.other->confirmed == teller.registry.version)
				check_counts(counts);
			if (random_next(&dice) % 20 == 0) {
				sync_remove(&hearer.sync, hearer.other);
				tidy();
				hearer.other = sync_add(&hearer.sync, 1);
			}
		}
		sync_check_next(&teller.sync);
		converge();
		check_counts(counts);
		end();
	}
}

TEST(a_malformed_delta_changes_nothing_and_a_newer_one_is_read)
{
	static const uint8_t newer[] = {
		10, 0, 77, 1, 0, 1, 0, 0, 0, 'a', /* A new kind. */
		12, 0, 1,  1, 0, 1, 0, 0, 0, 'b', 99, 99
	}; /* A new field. */
	const struct {
		size_t at;
		uint8_t value;
	} faults[] = { { 0, 27 }, { 1, 1 },   { 4, 0 },  { 12, 9 },    { 48, 8 }, { 48, 21 },
		       { 51, 0 }, { 51, 12 }, { 52, 1 }, { 57, 0xff }, { 58, 0 } };
	size_t size;

	begin();
	change(1, true);
	change(2, true);
	size = sync_write_delta(&teller.sync, teller.other, 0, delta);
	for (unsigned i = 0; i < ARRAY_COUNT(faults); i++) {
		uint8_t was = delta[faults[i].at];

		delta[faults[i].at] = faults[i].value;
		CHECK_EQUAL(sync_take_delta(&hearer.sync, hearer.other, delta, size, status),
			    -EBADMSG);
		delta[faults[i].at] = was;
	}
	CHECK_EQUAL(sync_take_delta(&hearer.sync, hearer.other, delta, size - 1, status), -EBADMSG);
	CHECK_EQUAL(hearer.registry.known_count + hearer.other->heard_round, 0);

	store16(delta, TOPIC_HEAD_BYTES + 4);
	store16(delta + 2, 0xffff);
	memcpy(delta + TOPIC_HEAD_BYTES + 4, newer, sizeof(newer));
	CHECK_EQUAL(sync_take_delta(&hearer.sync, hearer.other, delta,
				    TOPIC_HEAD_BYTES + 4 + sizeof(newer), status),
		    0);
	REQUIRE(hearer.registry.known_count == 1);
	CHECK_TEXT(topic_key_name(TAILQ_FIRST(&hearer.other->holdings)->entry->key), "b");
	end();
}
