/* Where shards should be: spread by the number of lcores, with the fewest moves. */
#include "actors/ref.h"
#include "actors/system.h"
#include "mgmt/placement/book.h"

#define MOVES_MAX 128 /* At once, unless their owner is going. */

static uint64_t destination(const struct seat *seat)
{
	return seat->target ?: seat->owner;
}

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

static uint64_t newest_version(const struct book *book)
{
	uint64_t newest = 0;

	for (const struct party *at = book->parties; at < book->parties + book->party_count; at++)
		newest = can_take(at) ? MAX(newest, at->app_version) : newest;
	return newest;
}

static unsigned idlest_lcore(const struct party *party)
{
	unsigned best = __builtin_ctzll(party->lcores);

	for (unsigned i = best; i < SYSTEM_LCORES_MAX; i++)
		if (party->lcores >> i & 1 && party->lcore_counts[i] < party->lcore_counts[best])
			best = i;
	return best;
}

static void tally(struct book *book, uint64_t place, int amount)
{
	struct party *party = book_party(book, place);

	if (!party)
		return;
	party->count += amount;
	party->lcore_counts[place_worker(place) % SYSTEM_LCORES_MAX] += amount;
}

static void give(struct book *book, uint32_t shard, const struct party *party)
{
	uint64_t target = place_make(party->incarnation, idlest_lcore(party));

	tally(book, book->table->seats[shard].owner, -1);
	tally(book, target, 1);
	book_move(book, shard, target);
}

static bool is_busiest_lcore(const struct party *party, uint64_t place)
{
	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
		if (party->lcore_counts[i] >
		    party->lcore_counts[place_worker(place) % SYSTEM_LCORES_MAX])
			return false;
	return true;
}

/* @return Whether @p from had a shard that could go. */
static bool shed(struct book *book, const struct party *from, const struct party *to)
{
	for (uint32_t i = 0; i < book->table->shards; i++) {
		const struct seat *seat = &book->table->seats[i];

		if (seat->phase == SEAT_OPEN &&
		    place_incarnation(seat->owner) == from->incarnation &&
		    is_busiest_lcore(from, seat->owner)) {
			give(book, i, to);
			return true;
		}
	}
	return false;
}

static bool is_lopsided(const struct party *party)
{
	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
		if (party->lcore_counts[i] > party->lcore_counts[idlest_lcore(party)] + 1)
			return true;
	return false;
}

/* One move, from the heaviest that has somewhere better, and never to an older version. */
static bool even_out(struct book *book)
{
	struct party *from = NULL, *to = NULL;

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++) {
		struct party *other;

		if (!can_take(at) || (from && !is_lighter(from, from->count, at, at->count)))
			continue;
		other = lightest(book, at->app_version);
		if (is_lighter(other, other->count + 1, at, at->count)) {
			from = at;
			to = other;
		}
	}
	if (from)
		return shed(book, from, to);
	for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
		if (can_take(at) && is_lopsided(at) && shed(book, at, at))
			return true;
	return false;
}

void policy_place(struct book *book)
{
	uint64_t newest = newest_version(book);
	unsigned moves = 0;

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++) {
		at->count = 0;
		memset(at->lcore_counts, 0, sizeof(at->lcore_counts));
	}
	for (uint32_t i = 0; i < book->table->shards; i++)
		tally(book, destination(&book->table->seats[i]), 1);
	for (uint32_t i = 0; i < book->table->shards; i++) {
		const struct seat *seat = &book->table->seats[i];
		const struct party *owner = book_party(book, seat->owner);
		bool must_go = seat->phase == SEAT_OPEN && (!owner || owner->is_going);
		const struct party *heir = must_go ? lightest(book, newest) : NULL;

		if (heir)
			give(book, i, heir);
		moves += seat->phase != SEAT_OPEN;
	}
	while (moves++ < MOVES_MAX && even_out(book))
		;
}
