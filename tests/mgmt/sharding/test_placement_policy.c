/* The coordinator's decisions, on a book whose parties obey at once. */
#include <stdlib.h>

#include "mgmt/placement/book.h"
#include "tests/support/suite.h"

#define PARTIES_MAX 300
#define SHARDS_MAX 1000
#define HOT_RATE 1000

static struct party parties[PARTIES_MAX];
static struct strain strains[PARTIES_MAX];
static struct heat heats[SHARDS_MAX];
static uint32_t rates[SHARDS_MAX];
static struct balancer balancer;
static struct book book;

static union {
	struct brant_placement_table table;
	char room[sizeof(struct brant_placement_table) + SHARDS_MAX * sizeof(struct seat)];
} store;

static struct party *join(uint64_t lcores, uint64_t app_version)
{
	unsigned index = book.party_count++;

	strains[index] = (struct strain){ 0 };
	parties[index] = (struct party){ .incarnation = index + 1,
					 .lcores = lcores,
					 .app_version = app_version,
					 .keeps_state = true,
					 .is_open = lcores,
					 .is_going = !lcores,
					 .strain = &strains[index] };
	return &parties[index];
}

static void drain(struct party *party)
{
	party->is_going = true;
	party->is_open = false;
}

static void begin(uint32_t shards, unsigned party_count, uint64_t lcores)
{
	memset(&store, 0, sizeof(store));
	memset(heats, 0, sizeof(heats));
	memset(rates, 0, sizeof(rates));
	store.table.shards = shards;
	book = (struct book){ .parties = parties, .table = &store.table, .heats = heats };
	balancer = (struct balancer){ 0 };
	while (book.party_count < party_count)
		join(lcores, 1);
}

static struct seat *seat(uint32_t shard)
{
	return &book.table->seats[shard];
}

/* @return How many shards went from one owner to another. */
static unsigned settle(void)
{
	unsigned moves = 0;

	for (uint64_t version = UINT64_MAX; version != book.table->version;) {
		version = book.table->version;
		REQUIRE(version < 100000);
		for (unsigned i = 0; i < book.party_count; i++)
			parties[i].settled = version;
		for (uint32_t i = 0; i < book.table->shards; i++) {
			moves += seat(i)->phase == SEAT_MOVING;
			book_note_arrival(&book, place_incarnation(seat(i)->target),
					  (struct arrival){ seat(i)->since, i });
		}
		book_advance(&book);
	}
	return moves;
}

/* On one of its lcores, or with -1 on all. */
static unsigned count(unsigned party, int lcore)
{
	unsigned sum = 0;

	for (uint32_t i = 0; i < book.table->shards; i++)
		sum += place_incarnation(seat(i)->owner) == party + 1 &&
		       (lcore < 0 || (int)place_worker(seat(i)->owner) == lcore);
	return sum;
}

TEST(counts_settle_with_the_fewest_moves)
{
	static const struct {
		unsigned before[3], after[3], moves;
	} cases[] = { { { 1, 2, 0 }, { 1, 1, 1 }, 1 },
		      { { 4, 4, 0 }, { 3, 3, 2 }, 2 },
		      { { 1, 1, 0 }, { 1, 1, 0 }, 0 } };

	for (unsigned i = 0; i < 3; i++) {
		begin(cases[i].before[0] + cases[i].before[1], 3, 1);
		for (uint32_t shard = 0; shard < book.table->shards; shard++)
			seat(shard)->owner = place_make(shard < cases[i].before[0] ? 1 : 2, 0);
		CHECK_EQUAL(settle(), cases[i].moves);
		for (unsigned party = 0; party < 3; party++)
			CHECK_EQUAL(count(party, -1), cases[i].after[party]);
	}
}

TEST(only_the_shards_of_a_joiner_or_a_leaver_move)
{
	begin(1000, 1, 3);
	CHECK_EQUAL(settle(), 0);
	for (unsigned size = 2; size <= 12; size++) {
		join(3, 1);
		CHECK_EQUAL(settle(), 1000 / size);
		for (unsigned i = 0; i < 2 * size; i++)
			CU_ASSERT(count(i / 2, i % 2) - 1000 / (2 * size) <= 1);
	}
	for (unsigned i = 0; i < 11; i++) {
		unsigned had = count(i, -1);

		drain(&parties[i]);
		CHECK_EQUAL(settle(), had);
		CHECK_EQUAL(count(i, -1), 0);
	}
}

TEST(hundreds_of_members_get_even_shares)
{
	begin(1000, 1, 1);
	settle();
	while (book.party_count < PARTIES_MAX)
		join(1, 1);
	CHECK_EQUAL(settle(), 996);
	for (unsigned i = 0; i < PARTIES_MAX; i++)
		CU_ASSERT(count(i, -1) - 3 <= 1);
}

TEST(shares_follow_the_lcores_that_may_host)
{
	begin(400, 1, 0x1);
	join(0x1a, 1);
	join(0, 1);
	settle();
	CHECK_EQUAL(count(0, 0), 100);
	CHECK_EQUAL(count(1, 1), 100);
	CHECK_EQUAL(count(1, 3), 100);
	CHECK_EQUAL(count(1, 4), 100);
}

TEST(a_lone_shard_and_pinned_ones_stay)
{
	begin(1, 1, 1);
	settle();
	join(0xf, 1);
	CHECK_EQUAL(settle(), 0);

	begin(10, 1, 1);
	settle();
	for (uint32_t i = 0; i < 8; i++)
		book_pin(&book, i, true);
	join(1, 1);
	CHECK_EQUAL(settle(), 2);
	drain(&parties[0]);
	CHECK_EQUAL(settle(), 8);
	CU_ASSERT(!seat(0)->is_pinned);
}

TEST(a_shard_goes_to_an_older_version_only_when_no_newer_one_stays)
{
	begin(90, 3, 1);
	settle();
	drain(&parties[0]);
	join(1, 2);
	CHECK_EQUAL(settle(), 30);
	CHECK_EQUAL(count(3, -1), 30);
	drain(&parties[1]);
	CHECK_EQUAL(settle(), 30);
	CHECK_EQUAL(count(3, -1), 60);
	join(1, 1);
	CHECK_EQUAL(settle(), 0);
	drain(&parties[3]);
	settle();
	CHECK_EQUAL(count(2, -1), 45);
	CHECK_EQUAL(count(4, -1), 45);
}

TEST(a_freeze_is_called_off_for_an_absent_member_or_a_leaving_target)
{
	for (unsigned is_absent = 0; is_absent < 2; is_absent++) {
		begin(10, 1, 1);
		settle();
		join(1, 1);
		book_advance(&book);
		CHECK_EQUAL(seat(0)->phase, SEAT_FREEZING);
		if (is_absent)
			join(0, 1)->is_absent = true;
		else
			drain(&parties[1]);
		CHECK_EQUAL(settle(), 0);
		CHECK_EQUAL(seat(0)->phase, SEAT_OPEN);
	}
}

/* Each sample is off by up to a fifth. @return The moves. */
static unsigned run(unsigned seconds)
{
	static unsigned seed = 1;
	unsigned moves = 0;

	while (seconds--) {
		for (uint32_t i = 0; i < book.table->shards; i++)
			balance_note(&book, place_incarnation(seat(i)->owner),
				     (struct shard_figure){
					     i, 0, rates[i] * (80UL + rand_r(&seed) % 41) / 100 });
		balance_tick(&balancer, &book, HOT_RATE);
		moves += settle();
	}
	return moves;
}

static void load(unsigned party, unsigned lcore, unsigned shards, uint32_t rate)
{
	for (uint32_t i = 0; shards && i < book.table->shards; i++)
		if (seat(i)->owner == place_make(party + 1, lcore)) {
			rates[i] = rate;
			shards--;
		}
}

static uint64_t load_on(unsigned party, unsigned lcore)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < book.table->shards; i++)
		sum += seat(i)->owner == place_make(party + 1, lcore) ? rates[i] : 0;
	return sum;
}

static void begin_loaded(unsigned shards, uint32_t rate)
{
	begin(400, 2, 3);
	settle();
	load(0, 0, shards, rate);
}

TEST(a_skewed_load_evens_out_and_then_rests_with_the_counts_as_they_were)
{
	begin_loaded(40, 500);
	CU_ASSERT(run(30) <= 70);
	for (unsigned i = 0; i < 4; i++) {
		CU_ASSERT(load_on(i / 2, i % 2) >= 4000 && load_on(i / 2, i % 2) <= 6000);
		CHECK_EQUAL(count(i / 2, i % 2), 100);
	}
	CHECK_EQUAL(run(600), 0);
}

TEST(an_idle_even_or_light_load_moves_nothing_nor_does_a_burst)
{
	begin_loaded(0, 0);
	CHECK_EQUAL(run(60), 0);
	load(0, 0, 4, 200);
	CHECK_EQUAL(run(60), 0);
	for (unsigned i = 0; i < 400; i++)
		rates[i] = 5000;
	CHECK_EQUAL(run(300), 0);
	load(0, 0, 50, 1000000);
	CHECK_EQUAL(run(1), 0);
	load(0, 0, 50, 5000);
	CHECK_EQUAL(run(60), 0);
}

TEST(the_hottest_shard_stays_and_its_neighbours_go)
{
	uint64_t owner;

	begin_loaded(6, 2000);
	rates[0] = 100000;
	owner = seat(0)->owner;
	REQUIRE(owner == place_make(1, 0));
	run(60);
	CHECK_EQUAL(load_on(0, 0), 100000);
	CHECK_EQUAL(run(600), 0);
	CHECK_EQUAL(seat(0)->owner, owner);
}

TEST(busy_time_makes_a_light_load_hot_and_keeps_load_off_a_full_lcore)
{
	begin_loaded(4, 200);
	strains[0].busy_percent[0] = strains[0].busy_percent[1] = strains[1].busy_percent[0] = 90;
	run(30);
	CHECK_EQUAL(load_on(0, 0), 400);
	CHECK_EQUAL(load_on(1, 1), 400);
}

TEST(load_moves_no_state_that_would_be_lost)
{
	begin_loaded(40, 500);
	parties[0].keeps_state = parties[1].keeps_state = false;
	CHECK_EQUAL(run(60), 0);
}

TEST(a_load_that_always_runs_away_is_chased_ever_more_slowly)
{
	unsigned rounds = 0;

	begin_loaded(0, 0);
	for (unsigned second = 0; second < 600; second++) {
		memset(rates, 0, sizeof(rates));
		load(0, 0, 40, 500);
		rounds += run(1) != 0;
	}
	CU_ASSERT(rounds >= 3 && rounds <= 11);
}
