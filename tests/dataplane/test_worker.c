/* Timers, lanes, pools, maps and the loop that uses them. */
#include <stdlib.h>
#include <string.h>

#include "dataplane/lane.h"
#include "dataplane/map.h"
#include "dataplane/thread.h"
#include "dataplane/worker.h"
#include "tests/support/suite.h"

#define LANE_WORDS 2000000

static const struct timer *last_fired;
static unsigned fired_out_of_order;

static void note_order(struct timer *timer)
{
	if (last_fired)
		fired_out_of_order += last_fired->due_ns > timer->due_ns ||
				      (last_fired->due_ns == timer->due_ns && last_fired > timer);
	last_fired = timer;
}

TEST(timers_fire_by_deadline_and_then_by_starting_order)
{
	static struct timer all[3000];
	struct timers timers = { 0 };
	unsigned seed = 1;
	unsigned fired = 0;

	for (size_t i = 0; i < ARRAY_COUNT(all); i++) {
		all[i].fire = note_order;
		timer_start(&timers, &all[i], 1 + rand_r(&seed) % 100);
	}
	for (size_t i = 0; i < ARRAY_COUNT(all); i += 3)
		timer_stop(&timers, &all[i]);
	CHECK_EQUAL(timers_fire(&timers, 0), 0);
	while (timers_next_ns(&timers) != TIME_NEVER)
		fired += timers_fire(&timers, timers_next_ns(&timers));
	CHECK_EQUAL(fired, 2000);
	CHECK_EQUAL(fired_out_of_order, 0);
}

TEST(the_least_needed_memory_is_refused_first)
{
	struct budget budget;
	struct pool pool;

	budget_open(&budget, MIB(8));
	pool_open(&pool, &budget);
	CU_ASSERT(pool_charge(&pool, MIB(6), NEED_CONGESTED));
	CU_ASSERT_FALSE(pool_charge(&pool, MIB(1), NEED_CONGESTED));
	CU_ASSERT(pool_charge(&pool, MIB(2), NEED_ORDINARY));
	CU_ASSERT_PTR_NULL(pool_take_page(&pool, NEED_ORDINARY));
	CU_ASSERT_PTR_NULL(pool_alloc(&pool, 1, NEED_ORDINARY));
	CU_ASSERT(pool_charge(&pool, MIB(1), NEED_RELIEF));
	CU_ASSERT_FALSE(pool_charge(&pool, MIB(1), NEED_RELIEF));
	CU_ASSERT(pool_charge(&pool, MIB(1), NEED_PROMISED));
	pool_refund(&pool, MIB(10));
	pool_close(&pool);
	CHECK_EQUAL(budget.used_bytes, 0);
	budget_close(&budget);
}

TEST(a_map_finds_what_it_holds_as_it_grows_and_empties)
{
	static struct map_entry entries[5000];
	struct map map = { 0 };
	struct budget budget;
	struct pool pool;

	budget_open(&budget, MIB(8));
	pool_open(&pool, &budget);
	for (uint64_t i = 0; i < ARRAY_COUNT(entries); i++) {
		entries[i].key = (struct map_key){ i % 7, i / 7 };
		map_add(&map, &pool, &entries[i]);
	}
	for (size_t i = 0; i < ARRAY_COUNT(entries); i++) {
		REQUIRE(map_find(&map, entries[i].key) == &entries[i]);
		map_remove(&map, &pool, &entries[i]);
		REQUIRE(!map_find(&map, entries[i].key));
	}
	map_close(&map, &pool);
	pool_close(&pool);
	CHECK_EQUAL(budget.used_bytes, 0);
	budget_close(&budget);
}

struct consumer {
	struct stage stage;
	struct worker worker;
	struct lane lane;
	_Atomic uint64_t taken;
	uint64_t wrong;
};

static unsigned consume(struct stage *stage)
{
	struct consumer *consumer = (struct consumer *)stage;
	char *end = lane_peek(&consumer->lane, &consumer->worker.pool);
	uint64_t taken = consumer->taken;
	bool any = end != consumer->lane.head.cursor;

	for (; consumer->lane.head.cursor != end; consumer->lane.head.cursor += sizeof(taken))
		consumer->wrong += *(uint64_t *)consumer->lane.head.cursor != taken++;
	consumer->taken = taken;
	return any;
}

static unsigned flush_nothing(struct stage *stage)
{
	(void)stage;
	return 0;
}

static void *run_consumer(void *consumer)
{
	worker_run(&((struct consumer *)consumer)->worker, false);
	return NULL;
}

/* The consumer sleeps at every chance, so a lost wake-up hangs the test. */
TEST(a_lane_carries_everything_to_a_sleeping_worker)
{
	static struct consumer consumer = { .stage = { consume, flush_nothing, .wake_fd = -1 } };
	struct budget budget;
	struct pool pool;
	pthread_t thread;
	char *cursor;

	budget_open(&budget, MIB(64));
	pool_open(&pool, &budget);
	REQUIRE(worker_open(&consumer.worker, &budget, NULL, IDLE_SLEEP) == 0);
	worker_add_stage(&consumer.worker, &consumer.stage);
	cursor = lane_open(&consumer.lane, &pool);
	REQUIRE(thread_start(&thread, "consumer", NULL, run_consumer, &consumer) == 0);
	for (uint64_t i = 0; i < LANE_WORDS; i++) {
		if (cursor + sizeof(i) > lane_limit(&consumer.lane))
			cursor = lane_grow(&consumer.lane, &pool, cursor, NEED_PROMISED);
		cursor = mempcpy(cursor, &i, sizeof(i));
		if ((i + 1) % 5000)
			continue;
		lane_publish(&consumer.lane, cursor);
		worker_wake(&consumer.worker);
		while (consumer.taken != i + 1)
			sched_yield();
	}
	worker_stop(&consumer.worker);
	pthread_join(thread, NULL);
	CHECK_EQUAL(consumer.wrong, 0);
	lane_close(&consumer.lane, &pool);
	worker_close(&consumer.worker);
	pool_close(&pool);
	CHECK_EQUAL(budget.used_bytes, 0);
	budget_close(&budget);
}
