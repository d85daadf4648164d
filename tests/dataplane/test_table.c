#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <urcu/urcu-qsbr.h>

#include "dataplane/table.h"
#include "dataplane/util.h"
#include "tests/support/suite.h"

#define CONTESTED_KEYS 64
#define CHURN_ROUNDS 20000

static int add(struct table *table, uint64_t key, uint64_t value)
{
	return table_add(table, &key, sizeof(key), &value, sizeof(value));
}

static int put(struct table *table, uint64_t key, uint64_t value)
{
	return table_put(table, &key, sizeof(key), &value, sizeof(value));
}

static bool drop(struct table *table, uint64_t key)
{
	return table_remove(table, &key, sizeof(key));
}

/** @return The value, or 0. */
static uint64_t get(struct table *table, uint64_t key)
{
	bool entered = rcu_enter();
	const uint64_t *found = table_find(table, &key, sizeof(key));
	uint64_t value = found ? *found : 0;

	rcu_leave(entered);
	return value;
}

static void add_up(const void *value, void *sum)
{
	*(uint64_t *)sum += *(const uint64_t *)value;
}

TEST(add_keeps_the_first_value_and_put_the_last)
{
	struct table *table = table_create();

	CHECK_EQUAL(add(table, 1, 10), 0);
	CHECK_EQUAL(add(table, 1, 11), -EEXIST);
	CHECK_EQUAL(get(table, 1), 10);
	CHECK_EQUAL(put(table, 1, 12), 0);
	CHECK_EQUAL(get(table, 1), 12);
	CU_ASSERT(drop(table, 1));
	CU_ASSERT(!drop(table, 1));
	CHECK_EQUAL(get(table, 1), 0);
	table_destroy(table);
}

TEST(keys_of_any_length_are_distinct_and_values_aligned)
{
	static const char zeros[300];
	struct table *table = table_create();
	bool entered = rcu_enter();

	for (size_t size = 0; size < sizeof(zeros); size++)
		CHECK_EQUAL(table_add(table, zeros, size, &size, sizeof(size)), 0);
	for (size_t size = 0; size < sizeof(zeros); size++) {
		const size_t *value = table_find(table, zeros, size);

		REQUIRE(value && (uintptr_t)value % 8 == 0);
		CHECK_EQUAL(*value, size);
	}
	rcu_leave(entered);
	table_destroy(table);
}

TEST(a_table_grows_without_losing_an_entry)
{
	const uint64_t count = 50000;
	struct table *table = table_create();
	uint64_t wrong = 0;
	uint64_t sum = 0;

	for (uint64_t key = 1; key <= count; key++)
		wrong += add(table, key, key) != 0;
	for (uint64_t key = 1; key <= count; key++)
		wrong += get(table, key) != key;
	table_each(table, add_up, &sum);
	CHECK_EQUAL(wrong, 0);
	CHECK_EQUAL(sum, count * (count + 1) / 2);
	table_destroy(table);
}

TEST(sections_nest_and_quiescing_opens_none)
{
	bool outer = rcu_enter();

	CU_ASSERT(outer);
	rcu_leave(rcu_enter());
	rcu_quiesce();
	CU_ASSERT(urcu_qsbr_read_ongoing());
	rcu_leave(outer);
	rcu_quiesce();
	CU_ASSERT(!urcu_qsbr_read_ongoing());
}

static void *fill_and_destroy(void *unused)
{
	struct table *table = table_create();

	for (uint64_t key = 0; key < 10000; key++)
		add(table, key, key);
	table_destroy(table);
	return unused;
}

TEST(a_slow_reader_keeps_its_value_and_holds_nobody_up)
{
	struct table *table = table_create();
	bool entered = rcu_enter();
	const char *value;
	pthread_t other;

	table_add(table, "k", 1, "kept", 5);
	value = table_find(table, "k", 1);
	CU_ASSERT(table_remove(table, "k", 1));
	REQUIRE(pthread_create(&other, NULL, fill_and_destroy, NULL) == 0);
	pthread_join(other, NULL);
	for (uint64_t key = 0; key < 1000; key++) {
		add(table, key, key);
		usleep(30);
	}
	CHECK_TEXT(value, "kept");
	rcu_leave(entered);
	table_destroy(table);
	urcu_qsbr_barrier();
}

static void *end_inside_a_section(void *entered)
{
	*(bool *)entered = rcu_enter();
	return NULL;
}

TEST(a_thread_that_ends_leaves_its_section)
{
	for (int i = 0; i < 4; i++) {
		bool entered = false;
		pthread_t thread;

		REQUIRE(pthread_create(&thread, NULL, end_inside_a_section, &entered) == 0);
		pthread_join(thread, NULL);
		CU_ASSERT(entered);
		urcu_qsbr_synchronize_rcu(); /* Never returns if it has not. */
	}
}

struct contest {
	struct table *table;
	atomic_long present;
	atomic_long wrong;
};

/* Even keys come and go; odd keys are only ever replaced, so they must never be missed. */
static void *churn(void *argument)
{
	struct contest *contest = argument;
	bool entered = rcu_enter();

	for (uint64_t round = 0; round < CHURN_ROUNDS; round++) {
		uint64_t even = round * 2 % CONTESTED_KEYS;

		contest->present += add(contest->table, even, 1) == 0;
		contest->present -= drop(contest->table, (even + 6) % CONTESTED_KEYS);
		put(contest->table, even + 1, 1);
		contest->wrong += get(contest->table, (even + 9) % CONTESTED_KEYS) != 1;
		rcu_quiesce();
	}
	rcu_leave(entered);
	return NULL;
}

TEST(threads_add_replace_and_remove_at_once)
{
	struct contest contest = { .table = table_create(), .present = CONTESTED_KEYS / 2 };
	pthread_t threads[3];
	uint64_t count = 0;

	for (uint64_t key = 1; key < CONTESTED_KEYS; key += 2)
		add(contest.table, key, 1);
	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		REQUIRE(pthread_create(&threads[i], NULL, churn, &contest) == 0);
	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	table_each(contest.table, add_up, &count);
	CHECK_EQUAL(count, contest.present);
	CHECK_EQUAL(contest.wrong, 0);
	table_destroy(contest.table);
	urcu_qsbr_barrier();
}
