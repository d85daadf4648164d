/* Routers under load: backpressure, and pools that resize. */
#include "tests/actors/routers/crew.h"
#include "tests/support/budget.h"
#include "tests/support/sizes.h"

static struct crew crew;

struct producer {
	brant_ref target;
	uint64_t total;
	_Atomic uint64_t sent;
	_Atomic unsigned waits;
};

RECEIVE(produce)
{
	struct producer *producer = *(struct producer **)state;
	static const char payload[200];

	for (unsigned i = 0; i < 50 && producer->sent < producer->total; i++)
		producer->sent +=
			!brant_tell(ctx, producer->target, BRANT_JSON, payload, sizeof(payload));
	if (producer->sent == producer->total)
		return;
	if (brant_has_room(ctx, producer->target)) {
		BRANT_TELL(ctx, brant_self(ctx), go);
	} else {
		producer->waits++;
		brant_await_room(ctx, producer->target);
	}
}

static void start_producer(struct rig *rig, struct producer *producer, unsigned worker)
{
	static const brant_actor_type type = { .state_size = sizeof(struct producer *),
					       .receive = produce };

	BRANT_TELL(rig->ctx, rig_spawn(rig, &type, worker, &producer), go);
}

/* The producer would send 5 MB, or half that. The routees have mailboxes, and take their time. */
static void check_memory_stays_level(brant_routing routing, unsigned worker, bool is_nested)
{
	static const char *const paths[] = { "/user/pool" };
	struct producer producer = { .total = BY_BUILD(25000, 25000, 12500) };
	uint64_t expected = producer.total * (routing == BRANT_BROADCAST ? 3 : 1);
	size_t peak_bytes = 0;
	size_t idle_bytes;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 3, .high_mark_bytes = KIB(64) });
	crew = (struct crew){ .clock = &rig.clock, .cost_ns = BRANT_US(200) };
	producer.target = crew_pool_with(&rig, &crew,
					 (brant_spawn_options){ .mailbox = BRANT_MAILBOX_PRIORITY,
								.placement = BRANT_PLACE_WORKER },
					 (brant_router){ .routing = routing, .size = 3 });
	if (is_nested)
		REQUIRE(brant_spawn(rig.ctx, NULL,
				    &(brant_spawn_options){
					    .placement = BRANT_PLACE_WORKER,
					    .worker = 2,
					    .router = &(brant_router){ .routing = BRANT_RANDOM,
								       .paths = paths,
								       .path_count = 1 } },
				    &producer.target) == 0);
	idle_bytes = used_bytes(rig.system);
	start_producer(&rig, &producer, worker);
	while (system_step(rig.system))
		peak_bytes = MAX(peak_bytes, used_bytes(rig.system));
	CHECK_EQUAL(crew_handled(&crew), expected);
	CU_ASSERT(producer.waits > 0);
	CU_ASSERT(peak_bytes < idle_bytes + MIB(2));
	rig_close(&rig);
}

TEST(a_polite_producer_keeps_memory_level_behind_a_slow_pool)
{
	check_memory_stays_level(BRANT_ROUND_ROBIN, 0, false);
	check_memory_stays_level(BRANT_ROUND_ROBIN, 1, false);
	check_memory_stays_level(BRANT_SMALLEST_MAILBOX, 1, false);
	check_memory_stays_level(BRANT_BROADCAST, 1, false);
	check_memory_stays_level(BRANT_RANDOM, 1, true);
}

RIG_TEST(a_stalled_routee_holds_the_producer_back_until_it_is_removed)
{
	static const brant_supervision long_pause = { .backoff_min_ns = 10 * PATIENCE_NS };
	static struct producer producer;
	brant_ref stalled;
	brant_ref pool;

	crew = (struct crew){ 0 };
	pool = crew_pool_with(rig, &crew, (brant_spawn_options){ .placement = BRANT_PLACE_WORKER },
			      (brant_router){ .routing = BRANT_ROUND_ROBIN,
					      .size = 2,
					      .supervision = &long_pause });
	stalled = routee_at(rig, pool, 0);
	BRANT_TELL(rig->ctx, stalled, stumble);
	producer = (struct producer){ .target = pool, .total = 30000 };
	start_producer(rig, &producer, 1);
	/* The stalled routee's mail is in flight, so the rig would never settle. */
	for (unsigned i = 0; i < 50 || !producer.waits; i++)
		brant_poll(rig->ctx, BRANT_MS(1));
	CU_ASSERT(producer.sent < producer.total / 2);
	BRANT_TELL(rig->ctx, pool, brant_remove_routee, stalled);
	for (uint64_t end_ns = brant_now(rig->ctx) + PATIENCE_NS;
	     producer.sent < producer.total && brant_now(rig->ctx) < end_ns;)
		brant_poll(rig->ctx, BRANT_MS(1));
	CHECK_EQUAL(producer.sent, producer.total);
	brant_stop(rig->ctx, stalled);
	rig_settle(rig);
	/* Its mail ends with the pill that its removal sent. */
	CHECK_EQUAL(crew_handled(&crew) + rig_dead(rig, BRANT_REASON_STALE_REF),
		    producer.total + 1);
}

/* Fails on each message and so backs off: a service time that needs no thread of its own. */
RECEIVE(serve_slowly)
{
	(**(_Atomic uint64_t **)state)++;
	brant_fail(ctx, 0, "resting");
}

static brant_ref slow_pool(struct rig *rig, _Atomic uint64_t *served, unsigned size_max)
{
	static const brant_actor_type type = { .state_size = sizeof(served),
					       .receive = serve_slowly };
	static const brant_supervision rest = { .backoff_min_ns = BRANT_MS(20),
						.backoff_max_ns = BRANT_MS(20) };
	brant_router router = { .routing = BRANT_SMALLEST_MAILBOX,
				.size_min = 2,
				.size_max = size_max,
				.supervision = &rest };
	brant_ref pool;

	REQUIRE(brant_spawn(rig->ctx, &type,
			    &(brant_spawn_options){ .state = &served, .router = &router },
			    &pool) == 0);
	return pool;
}

TEST(a_pool_follows_its_load_without_oscillating)
{
	for (unsigned lcores = 1; lcores <= 2; lcores++) {
		_Atomic uint64_t served = 0;
		unsigned size = 2;
		brant_ref pool;
		struct rig rig;

		rig_open(&rig, (struct system_config){ .lcores = lcores });
		pool = slow_pool(&rig, &served, 40);
		/* Work for five routees, for ten seconds. */
		for (unsigned i = 0; i < 2500; i++) {
			unsigned before = size;

			send_numbers(&rig, pool, 1);
			rig_sleep(&rig, BRANT_MS(4));
			size = routee_count(&rig, pool);
			CU_ASSERT(i < 500 ? size >= before : size == before);
		}
		CU_ASSERT(size >= 5 && size <= 16);
		rig_sleep(&rig, BRANT_SECONDS(20));
		CHECK_EQUAL(rig_actors(&rig), 1 + 2);
		CHECK_EQUAL(served, 2500);
		CHECK_EQUAL(system_next_timer_ns(rig.system), TIME_NEVER);
		rig_close(&rig);
	}
}

RIG_TEST(a_pool_grows_no_further_than_its_most)
{
	static _Atomic uint64_t served;
	brant_ref pool = slow_pool(rig, &served, 4);
	uint64_t end_ns = brant_now(rig->ctx) + PATIENCE_NS;

	for (unsigned at_most = 0; at_most < 40;) {
		unsigned size = routee_count(rig, pool);

		REQUIRE(size <= 4 && brant_now(rig->ctx) < end_ns);
		at_most += size == 4;
		send_numbers(rig, pool, 5);
		for (uint64_t next_ns = brant_now(rig->ctx) + BRANT_MS(5);
		     brant_now(rig->ctx) < next_ns;)
			brant_poll(rig->ctx, BRANT_MS(1));
	}
	brant_stop(rig->ctx, pool);
	rig_settle(rig);
}

RIG_TEST(a_resizing_pool_keeps_within_its_bounds_and_outlives_its_routees)
{
	brant_ref pool;

	crew = (struct crew){ 0 };
	pool = crew_pool(rig, &crew, BRANT_ROUND_ROBIN, .size_min = 2, .size_max = 3);
	BRANT_TELL(rig->ctx, pool, brant_adjust_pool, 10);
	CHECK_EQUAL(routee_count(rig, pool), 3);
	BRANT_TELL(rig->ctx, pool, brant_adjust_pool, -10);
	CHECK_EQUAL(routee_count(rig, pool), 2);
	for (unsigned round = 1; round <= 2; round++) {
		BRANT_TELL(rig->ctx, pool, brant_broadcast, .type = BRANT_ID(brant_poison_pill));
		rig_settle(rig);
		/* A message brings them back at once, and otherwise time does. */
		if (round == 2)
			ask_who(rig, (brant_letter){ .to = pool, BRANT_BODY(go) });
		AWAIT(rig, routee_count(rig, pool) == 2);
	}
}
