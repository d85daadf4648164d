#include "mgmt/placement/book.h"

#include "actors/ref.h"
#include "dataplane/util.h"

struct party *book_party(const struct book *book, uint64_t place)
{
	for (unsigned i = 0; place && i < book->party_count; i++)
		if (book->parties[i].incarnation == place_incarnation(place))
			return &book->parties[i];
	return NULL;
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
	       (struct seat){ seat->owner, target, book->table->version + 1, SEAT_FREEZING,
			      false });
}

static void open_at_target(struct book *book, struct seat *seat)
{
	change(book, seat, (struct seat){ .owner = seat->target, .since = seat->since });
}

void book_note_arrival(struct book *book, uint64_t incarnation, struct arrival arrival)
{
	struct seat *seat =
		arrival.shard < book->table->shards ? &book->table->seats[arrival.shard] : NULL;

	if (seat && seat->phase == SEAT_MOVING && seat->since == arrival.since &&
	    place_incarnation(seat->target) == incarnation)
		open_at_target(book, seat);
}

/* A party is lost only once its member is removed, so its entities have stopped. */
static void advance_seat(struct book *book, struct seat *seat, uint64_t settled)
{
	uint64_t owner = book_party(book, seat->owner) ? seat->owner : 0;

	if (seat->phase != SEAT_OPEN && !book_party(book, seat->target))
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
		       (struct seat){ owner, seat->target, seat->since, SEAT_MOVING, false });
}

void book_advance(struct book *book)
{
	uint64_t settled = UINT64_MAX;

	for (unsigned i = 0; i < book->party_count; i++)
		settled = MIN(settled, book->parties[i].settled);
	for (uint32_t i = 0; i < book->table->shards; i++)
		advance_seat(book, &book->table->seats[i], settled);
	policy_place(book);
	book->table->version += book->has_changed;
	book->has_changed = false;
}
