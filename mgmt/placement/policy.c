/* Where shards should be: spread by the number of lcores, with the fewest moves. */
#include "actors/ref.h"
#include "actors/system.h"
#include "mgmt/placement/book.h"

#define MOVES_MAX 128 /* At once, unless their owner is going. */

static bool can_take(const struct party *party)
{
	return party->is_open && party->lcores;
}

static unsigned weight(const struct party *party)
{
	return __builtin_popcountll(party->lcores);
}

/* Whether @p a, with @p a_count shards, has fewer for each lcore than @p b with @p b_count. */
static bool is_lighter(const struct party *a, uint64_t a_count, const struct party *b,
		       uint64_t b_count)
{
	return a_count * weight(b) < b_count * weight(a);
}

/* Of those with at least that version. The one with the least afterwards is best. */
static struct party *lightest(const struct book *book, uint64_t app_version)
{
	struct party *best = NULL;

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
		if (can_take(at) && at->app_version >= app_version &&
		    (!best || is_lighter(at, at->count + 1, best, best->count + 1)))
			best = at;
	return best;
}

uint64_t policy_newest_version(const struct book *book)
{
	uint64_t newest = 0;

	for (const struct party *at = book->parties; at < book->parties + book->party_count; at++)
		newest = at->is_going ? newest : MAX(newest, at->app_version);
	return newest;
}

unsigned policy_idlest_lcore(const struct party *party)
{
	unsigned best = __builtin_ctzll(party->lcores);

	for (unsigned i = best; i < SYSTEM_LCORES_MAX && party->lcores >> i; i++)
		if (party->lcores >> i & 1 && party->lcore_counts[i] < party->lcore_counts[best])
			best = i;
	return best;
}

static unsigned count_at(const struct party *party, uint64_t place)
{
	return party->lcore_counts[place_worker(place) % SYSTEM_LCORES_MAX];
}

static void tally(struct book *book, const struct seat *seat, int amount)
{
	uint64_t place = seat->phase == SEAT_OPEN ? seat->owner : seat->target;
	struct party *party = book_party(book, place);

	if (!party)
		return;
	party->count += amount;
	party->loose_count += seat->phase == SEAT_OPEN && !seat->is_pinned ? amount : 0;
	party->lcore_counts[place_worker(place) % SYSTEM_LCORES_MAX] += amount;
}

static void give(struct book *book, uint32_t shard, const struct party *party)
{
	uint64_t target = place_make(party->incarnation, policy_idlest_lcore(party));

	tally(book, &book->table->seats[shard], -1);
	book_move(book, shard, target);
	tally(book, &book->table->seats[shard], 1);
}

/* The shard that @p party can best spare, from its fullest lcore; or NULL. */
static const struct seat *find_spare(const struct book *book, const struct party *party)
{
	const struct brant_placement_table *table = book->table;
	const struct seat *best = NULL;

	for (const struct seat *at = table->seats; at < table->seats + table->shards; at++)
		if (at->phase == SEAT_OPEN && !at->is_pinned &&
		    place_incarnation(at->owner) == party->incarnation &&
		    (!best || count_at(party, at->owner) > count_at(party, best->owner)))
			best = at;
	return best;
}

/* The one with the most for each lcore, of those with a shard to spare. */
static struct party *heaviest(const struct book *book)
{
	struct party *best = NULL;

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
		if (can_take(at) && at->loose_count &&
		    (!best || is_lighter(best, best->count, at, at->count)))
			best = at;
	return best;
}

static bool even_out_nodes(struct book *book, uint64_t newest)
{
	const struct party *from = heaviest(book), *to = lightest(book, newest);

	if (!from || !to || !is_lighter(to, to->count + 1, from, from->count))
		return false;
	give(book, find_spare(book, from) - book->table->seats, to);
	return true;
}

static bool even_out_lcores(struct book *book, const struct party *party)
{
	unsigned enough = party->lcore_counts[policy_idlest_lcore(party)] + 1, most = 0;
	const struct seat *spare;

	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
		most = MAX(most, party->lcore_counts[i]);
	spare = most > enough ? find_spare(book, party) : NULL;
	if (!spare || count_at(party, spare->owner) <= enough)
		return false;
	give(book, spare - book->table->seats, party);
	return true;
}

/* @return How many are moving. */
static unsigned count_shards(struct book *book)
{
	unsigned moves = 0;

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++) {
		at->count = at->loose_count = 0;
		memset(at->lcore_counts, 0, sizeof(at->lcore_counts));
	}
	for (uint32_t i = 0; i < book->table->shards; i++) {
		const struct seat *seat = &book->table->seats[i];

		tally(book, seat, 1);
		moves += seat->phase != SEAT_OPEN;
	}
	return moves;
}

void policy_place(struct book *book)
{
	uint64_t newest = policy_newest_version(book);
	unsigned moves = count_shards(book);
	bool is_whole = book_is_whole(book);

	for (uint32_t i = 0; i < book->table->shards; i++) {
		const struct seat *seat = &book->table->seats[i];
		const struct party *owner = book_party(book, seat->owner);
		bool must_go =
			seat->phase == SEAT_OPEN && (!owner || (owner->is_going && is_whole));
		const struct party *heir = must_go ? lightest(book, newest) : NULL;

		if (heir)
			give(book, i, heir);
		moves += heir != NULL;
	}
	/* A batch at a time, as one that is under way hides which shards could be spared. */
	if (!is_whole || moves || book->table->shards == 1) /* A singleton stays. */
		return;
	while (moves < MOVES_MAX && even_out_nodes(book, newest))
		moves++;
	for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
		while (moves < MOVES_MAX && can_take(at) && even_out_lcores(book, at))
			moves++;
}
