#include "mgmt/placement/book.h"

#include <stdlib.h>

#include "actors/ref.h"
#include "dataplane/util.h"

static int compare_party(const void *incarnation, const void *party)
{
	return COMPARE(*(const uint64_t *)incarnation, ((const struct party *)party)->incarnation);
}

struct party *book_party(const struct book *book, uint64_t place)
{
	uint64_t incarnation = place_incarnation(place);

	if (!book->party_count)
		return NULL;
	return bsearch(&incarnation, book->parties, book->party_count, sizeof(*book->parties),
		       compare_party);
}

uint64_t book_settled(const struct book *book)
{
	uint64_t settled = UINT64_MAX;

	for (unsigned i = 0; i < book->party_count; i++)
		settled = MIN(settled, book->parties[i].settled);
	return settled;
}

bool book_is_whole(const struct book *book)
{
	for (unsigned i = 0; i < book->party_count; i++)
		if (book->parties[i].is_absent)
			return false;
	return true;
}

static void change(struct book *book, struct seat *seat, struct seat next)
{
	*seat = next;
	book->has_changed = true;
}

void book_move(struct book *book, uint32_t shard, uint64_t target)
{
	struct seat *seat = &book->table->seats[shard];

	change(book, seat,
	       (struct seat){ seat->owner, target, book->table->version + 1,
			      .phase = SEAT_FREEZING });
}

void book_pin(struct book *book, uint32_t shard, bool is_pinned)
{
	struct seat *seat = &book->table->seats[shard];

	book->has_changed |= seat->is_pinned != is_pinned;
	seat->is_pinned = is_pinned;
}

static void open_at_target(struct book *book, struct seat *seat)
{
	change(book, seat,
	       (struct seat){
		       .owner = seat->target, .since = seat->since, .is_pinned = seat->is_pinned });
}

void book_note_arrival(struct book *book, uint64_t incarnation, struct arrival arrival)
{
	struct seat *seat =
		arrival.shard < book->table->shards ? &book->table->seats[arrival.shard] : NULL;

	if (seat && seat->phase == SEAT_MOVING && !seat_is_closing(seat) &&
	    seat->since == arrival.since && place_incarnation(seat->target) == incarnation)
		open_at_target(book, seat);
}

/*
 * While it only freezes, a move can be called off. That spares its messages the wait for an absent
 * party, and a target that has begun to leave may have been seen to be empty.
 */
static bool is_in_vain(const struct book *book, const struct seat *seat, bool is_whole)
{
	const struct party *owner = book_party(book, seat->owner);
	const struct party *target = book_party(book, seat->target);

	return !target || (seat->phase == SEAT_FREEZING && !seat_is_closing(seat) &&
			   (target->is_going || (!is_whole && owner)));
}

/* A party is lost only once its member is removed, so its entities have stopped. */
static void advance_seat(struct book *book, struct seat *seat, uint64_t settled, bool is_whole)
{
	uint64_t owner = book_party(book, seat->owner) ? seat->owner : 0;

	if (seat->phase != SEAT_OPEN && is_in_vain(book, seat, is_whole))
		change(book, seat,
		       (struct seat){ .owner = owner, .since = book->table->version + 1 });
	else if (seat->phase == SEAT_OPEN && owner != seat->owner)
		change(book, seat, (struct seat){ .since = seat->since });
	else if (seat->phase == SEAT_OPEN ||
		 (seat->phase == SEAT_FREEZING && settled < seat->since))
		return;
	else if (!owner)
		open_at_target(book, seat);
	else if (seat->phase == SEAT_FREEZING)
		change(book, seat,
		       (struct seat){ owner, seat->target, seat->since, SEAT_MOVING,
				      .is_pinned = seat->is_pinned });
}

/* A closing waits for nobody who is absent, since no later owner could get messages out of order.
 */
static uint64_t settled_by_present(const struct book *book)
{
	uint64_t settled = UINT64_MAX;

	for (unsigned i = 0; i < book->party_count; i++)
		if (!book->parties[i].is_absent)
			settled = MIN(settled, book->parties[i].settled);
	return settled;
}

/* Only once every move is over, and what waited for it has gone on. */
static void close_heirless(struct book *book, uint64_t settled)
{
	const struct brant_placement_table *table = book->table;

	if (!(table->flags & TABLE_HAS_NO_HEIR) || book->has_changed || settled < table->version)
		return;
	for (uint32_t i = 0; i < table->shards; i++)
		if (table->seats[i].phase != SEAT_OPEN && !seat_is_closing(&table->seats[i]))
			return;
	for (uint32_t i = 0; i < table->shards; i++) {
		const struct party *owner = book_party(book, table->seats[i].owner);

		if (table->seats[i].phase == SEAT_OPEN && owner && owner->is_leaving)
			book_move(book, i, table->seats[i].owner);
	}
}

void book_advance(struct book *book)
{
	uint64_t settled = book_settled(book), by_present = settled_by_present(book);
	bool is_whole = book_is_whole(book);

	for (uint32_t i = 0; i < book->table->shards; i++) {
		struct seat *seat = &book->table->seats[i];

		advance_seat(book, seat, seat_is_closing(seat) ? by_present : settled, is_whole);
	}
	policy_place(book);
	close_heirless(book, by_present);
	book->table->version += book->has_changed;
	book->has_changed = false;
}
