/* Stream refs between simulated nodes. */
#include <brant/sim.h>

#include "actors/streams/link.h"
#include "tests/actors/streams/stand.h"
#include "tests/mgmt/sim/fleet.h"

static struct outcome upstream;
static struct outcome downstream;
static bool are_swapped; /* The parts of A and B. */

static brant_ctx *on(unsigned node)
{
	return brant_sim_ctx(fleet.nodes[node ^ are_swapped].machine);
}

static void form(uint64_t seed)
{
	fleet_begin(seed, 1, "lcores=2");
	fleet.has_no_actors = true;
	fleet_form(2);
	are_swapped = false;
	basin = (struct basin){ .allowed = ALL };
}

static brant_ref offer_spring(const brant_stream_ref_options *options)
{
	brant_graph *own = brant_graph_create(on(A));
	brant_ref offer;

	brant_sink_offer(source_spring(own, &spring), &offer, options);
	OK(run_for(own, &upstream));
	return offer;
}

static void take_into(brant_ref offer, size_t size, struct basin *into, struct outcome *end)
{
	brant_graph *own = brant_graph_create(on(B));

	sink_basin(brant_source_ref(own, offer, size, &(brant_stream_ref_options){ .window = 64 }),
		   into);
	OK(run_for(own, end));
}

static brant_ref offer_basin(size_t size)
{
	brant_graph *own = brant_graph_create(on(B));
	brant_ref offer;

	sink_basin(
		brant_source_offer(own, &offer, size, &(brant_stream_ref_options){ .window = 64 }),
		&basin);
	OK(run_for(own, &downstream));
	return offer;
}

static void give_to(brant_ref offer, struct spring *from, struct outcome *end)
{
	brant_graph *own = brant_graph_create(on(A));

	brant_sink_ref(source_spring(own, from), offer, NULL);
	OK(run_for(own, end));
}

/* From the spring on A to the basin on B. The seed says who offers, and whether they are items. */
static void join(void)
{
	size_t size = fleet.seed & 2 ? BRANT_ITEMS : NUMBERS;

	spring.has_items = size == BRANT_ITEMS;
	if (fleet.seed & 1)
		give_to(offer_basin(size), &spring, &upstream);
	else
		take_into(offer_spring(NULL), size, &basin, &downstream);
	fleet_run(BRANT_MS(100));
}

static int end_of(const struct outcome *end)
{
	return end->has_ended ? end->error : 1;
}

#define REF_TEST(name)                                      \
	static void name##_once(void);                      \
	TEST(name)                                          \
	{                                                   \
		for (uint64_t seed = 0; seed < 4; seed++) { \
			form(seed);                         \
			name##_once();                      \
			fleet_end();                        \
		}                                           \
	}                                                   \
	static void name##_once(void)

REF_TEST(elements_cross_a_lossy_network_once_and_in_order_before_their_failure)
{
	OK(brant_sim_set_link(
		fleet.sim, NULL, NULL,
		&(brant_sim_link){ .data_loss = 0.2, .duplication = 0.1, .reordering = 0.2 },
		&why));
	spring = (struct spring){ 2000, .error = -EIO };
	join();
	fleet_run(BRANT_SECONDS(10));
	CU_ASSERT(basin.count == 2000 && !basin.has_gaps);
	CHECK_EQUAL(spring.confirmed, 2000);
	CHECK_EQUAL(end_of(&upstream), -EIO);
	CHECK_TEXT(downstream.text, "the spring is dry");
}

REF_TEST(demand_and_confirmation_cross_back)
{
	spring = (struct spring){ .count = 1000 };
	basin = (struct basin){ .allowed = 10, .held = 4 };
	join();
	fleet_run(BRANT_SECONDS(40));
	CHECK_EQUAL(basin.count, 10);
	CU_ASSERT(spring.emitted >= 64 && spring.emitted <= 10 + 64);
	CHECK_EQUAL(spring.confirmed, 6);
	basin_allow(on(B), &basin, ALL);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(spring.confirmed, 996);
	CHECK_EQUAL(upstream.has_ended, false);
	basin.held = 0;
	basin_allow(on(B), &basin, 0);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(spring.confirmed, 1000);
	CHECK_EQUAL(end_of(&upstream), 0);
	CHECK_EQUAL(end_of(&downstream), 0);
}

REF_TEST(a_stopped_consumer_cancels_the_producer_with_its_cause)
{
	spring = (struct spring){ .count = ALL };
	basin.allowed = 5;
	join();
	OK(brant_stop(on(B), basin.actor));
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(spring.confirmed, 5);
	CHECK_EQUAL(spring.cause, -ECANCELED);
	CHECK_EQUAL(end_of(&upstream), -ECANCELED);
	CHECK_EQUAL(end_of(&downstream), -ECANCELED);
}

REF_TEST(the_loss_of_either_node_fails_the_other_end)
{
	unsigned lost = fleet.seed == 1 || fleet.seed == 2 ? A : B;

	are_swapped = lost == A; /* Of two, only the first node serves on alone. */
	spring = (struct spring){ .count = ALL };
	basin.allowed = 5;
	join();
	fleet_crash(B);
	fleet_run(BRANT_SECONDS(20));
	CHECK_EQUAL(end_of(lost == A ? &downstream : &upstream), -ECONNRESET);
	CHECK_EQUAL(end_of(lost == A ? &upstream : &downstream), 1);
	CU_ASSERT(spring.has_stopped && basin.has_stopped);
	CHECK_EQUAL(fleet.nodes[B].machine->driver.unreturned_bytes, 0);
	CHECK_EQUAL(spring.confirmed, 5);
}

REF_TEST(a_node_that_is_cut_off_and_downed_ends_its_streams)
{
	spring = (struct spring){ .count = ALL };
	basin.allowed = 5;
	join();
	fleet_split("A|B");
	fleet_run(BRANT_SECONDS(20));
	CU_ASSERT(end_of(&upstream) < 0 && spring.has_stopped && basin.has_stopped);
}

REF_TEST(an_offer_lapses_and_a_late_taker_fails)
{
	brant_ref offer;

	spring = (struct spring){ .count = fleet.seed };
	offer = fleet.seed & 1 ? offer_basin(NUMBERS) : offer_spring(NULL);
	fleet_run(BRANT_SECONDS(29));
	CHECK_EQUAL(end_of(fleet.seed & 1 ? &downstream : &upstream), 1);
	fleet_run(BRANT_SECONDS(2));
	CHECK_EQUAL(end_of(fleet.seed & 1 ? &downstream : &upstream), -ETIMEDOUT);
	if (fleet.seed & 1)
		give_to(offer, &spring, &upstream);
	else
		take_into(offer, NUMBERS, &basin, &downstream);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(end_of(fleet.seed & 1 ? &upstream : &downstream), -ECONNRESET);
}

REF_TEST(a_second_taker_and_one_of_the_wrong_direction_are_turned_away)
{
	struct spring second_spring = { .count = 9 };
	struct basin second_basin = { .allowed = ALL };
	struct outcome giver = { 0 };
	struct outcome taker = { 0 };
	brant_ref offer;

	spring = (struct spring){ .count = 500 };
	basin.allowed = 5;
	offer = fleet.seed & 1 ? offer_basin(NUMBERS) : offer_spring(NULL);
	for (unsigned is_taken = 0; is_taken < 2; is_taken++) {
		if (is_taken || !(fleet.seed & 1))
			give_to(offer, &second_spring, &giver);
		if (is_taken || fleet.seed & 1)
			take_into(offer, NUMBERS, &second_basin, &taker);
		fleet_run(BRANT_MS(100));
		CHECK_EQUAL(end_of(fleet.seed & 1 ? &taker : &giver),
			    is_taken ? -EBUSY : -EPROTOTYPE);
		if (!is_taken && fleet.seed & 1)
			give_to(offer, &spring, &upstream);
		else if (!is_taken)
			take_into(offer, NUMBERS, &basin, &downstream);
		fleet_run(BRANT_MS(100));
	}
	CU_ASSERT(end_of(&giver) == -EBUSY && end_of(&taker) == -EBUSY);
	basin_allow(on(B), &basin, ALL);
	fleet_run(BRANT_MS(100));
	CU_ASSERT(basin.count == 500 && !basin.has_gaps && second_basin.count == 0);
	CHECK_EQUAL(end_of(&upstream), 0);
}

REF_TEST(elements_of_another_size_fail_both_ends)
{
	size_t size = fleet.seed & 2 ? BRANT_ITEMS : 16;

	spring = (struct spring){ .count = 9 };
	if (fleet.seed & 1)
		give_to(offer_basin(size), &spring, &upstream);
	else
		take_into(offer_spring(NULL), size, &basin, &downstream);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(end_of(&upstream), -EPROTOTYPE);
	CHECK_EQUAL(end_of(&downstream), -EPROTOTYPE);
}

TEST(a_malformed_batch_fails_its_stream_and_nothing_of_it_is_emitted)
{
	static const struct {
		size_t size;
		uint32_t count;
		uint64_t first;
		size_t byte_count;
		uint32_t item_size;
		int error;
	} cases[] = {
		{ NUMBERS, 1, 0, 8, 0, 1 }, /* Sound. */
		{ NUMBERS, 2, 0, 8, 0, -EBADMSG },
		{ NUMBERS, 0, 0, 8, 0, -EBADMSG },
		{ NUMBERS, 65, 0, 520, 0, -EBADMSG },
		{ NUMBERS, 1, 1, 8, 0, -ECONNRESET },
		{ BRANT_ITEMS, 1, 0, 16, 8, 1 }, /* Sound. */
		{ BRANT_ITEMS, 1, 0, 16, 9, -EBADMSG },
		{ BRANT_ITEMS, 1, 0, 16, UINT32_MAX, -EBADMSG },
		{ BRANT_ITEMS, UINT32_MAX, 0, 16, 8, -EBADMSG },
		{ BRANT_ITEMS, 1, 0, 4, 0, -EBADMSG },
	};
	brant_probe *probe;

	form(0);
	OK(brant_probe_create(on(A), NULL, &probe));
	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		uint32_t bytes[130] = { cases[i].item_size };
		brant_ref offer;

		basin = (struct basin){ .allowed = ALL };
		offer = offer_basin(cases[i].size);
		OK(BRANT_PROBE_TELL(probe, offer, go));
		OK(brant_probe_send(probe, &(brant_letter){ .to = offer,
							    .type = BRANT_ID(brant_stream_batch),
							    .data = bytes,
							    .size = 3 }));
		OK(brant_probe_send(probe, &(brant_letter){ .to = offer,
							    BRANT_BODY(brant_stream_batch,
								       { .size = cases[i].size,
									 .count = cases[i].count },
								       .first = cases[i].first),
							    .tail = bytes,
							    .tail_size = cases[i].byte_count }));
		fleet_run(BRANT_MS(100));
		CHECK_EQUAL(end_of(&downstream), cases[i].error);
		CHECK_EQUAL(basin.count, cases[i].error > 0);
		OK(brant_stop(on(B), offer));
		fleet_run(BRANT_MS(100));
	}
	brant_probe_destroy(probe);
	fleet_end();
}

TEST(a_credit_that_confirms_too_much_confirms_only_what_was_sent)
{
	brant_probe *probe;
	brant_ref offer;

	form(0);
	spring = (struct spring){ .count = ALL };
	offer = offer_spring(NULL);
	OK(brant_probe_create(on(B), NULL, &probe));
	for (uint64_t elements = 3; elements >= 2; elements--) {
		OK(BRANT_PROBE_TELL(probe, offer, brant_stream_credit, { .size = NUMBERS },
				    elements, ALL, .confirmed = ALL));
		fleet_run(BRANT_MS(100));
		CHECK_EQUAL(spring.emitted, 3);
		CHECK_EQUAL(spring.confirmed, elements == 3 ? 0 : 3);
	}
	brant_probe_destroy(probe);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(end_of(&upstream), -ECONNRESET);
	fleet_end();
}
