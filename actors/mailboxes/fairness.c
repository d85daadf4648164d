#include "actors/mailboxes/fairness.h"

#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/signal.h"

/* Whoever has longer than this to wait really waits. */
#define PERIOD_NS BRANT_MS(10)
#define SAMPLE_ENTRIES 512
#define FLOODED_MAX 16 /* An actor with this fraction of the sample, or more, is flooded. */
#define FLOODED_MIN_ENTRIES 8
#define SEARCH_ENTRIES_MAX 262144

struct flooded {
	uint64_t words[FLOODED_MAX];
	unsigned counts[FLOODED_MAX];
};

struct target {
	uint64_t word;
	bool is_told_to_stop;
};

/* Read the target of the entry at @p at, and step past it. @return false at the lane's end. */
static bool next_target(struct backlog *at, struct target *target)
{
	const struct brant_envelope *envelope;
	struct parcel parcel;

	for (;;) {
		struct lane_page *next = lane_page_next(at->page);

		if (at->cursor != lane_page_end(at->page))
			break;
		if (!next)
			return false;
		at->page = next;
		at->cursor = next->bytes;
		at->page_number++;
	}
	envelope = (const void *)at->cursor;
	if (envelope_is_plain(envelope)) {
		at->cursor += envelope_plain_bytes(envelope->msg.size);
		*target = (struct target){ envelope->cell, false };
	} else {
		at->cursor += envelope_read(envelope, 0, &parcel);
		*target = (struct target){ parcel.to.cell,
					   parcel.is_signal && parcel.type == SIGNAL_STOP };
	}
	return true;
}

static unsigned find_counter(const struct flooded *flooded, uint64_t word)
{
	unsigned i = 0;

	while (i < FLOODED_MAX && !(flooded->counts[i] && flooded->words[i] == word))
		i++;
	return i;
}

/* One step of Misra and Gries's search for the frequent items of a stream. */
static void count_target(struct flooded *flooded, uint64_t word)
{
	unsigned found = find_counter(flooded, word);

	for (unsigned i = 0; i < FLOODED_MAX && found == FLOODED_MAX; i++)
		if (!flooded->counts[i])
			found = i;
	if (found < FLOODED_MAX) {
		flooded->words[found] = word;
		flooded->counts[found]++;
		return;
	}
	for (unsigned i = 0; i < FLOODED_MAX; i++)
		flooded->counts[i]--;
}

static bool find_flooded(struct backlog at, struct flooded *flooded)
{
	unsigned sampled = 0;
	bool any = false;
	struct target target;

	for (; sampled < SAMPLE_ENTRIES && next_target(&at, &target); sampled++)
		count_target(flooded, target.word);
	for (unsigned i = 0; i < FLOODED_MAX; i++) {
		if (flooded->counts[i] < MAX(FLOODED_MIN_ENTRIES, sampled / (2 * FLOODED_MAX)))
			flooded->counts[i] = 0;
		any |= flooded->counts[i] != 0;
	}
	return any;
}

/*
 * Look past the next period's entries for another actor's, and past each entry only once. A stop
 * counts as another's, since it can overtake only what is in a mailbox.
 */
static bool others_wait(struct backlog *backlog, struct backlog head, const struct flooded *flooded)
{
	struct target target;

	if (!backlog->page || backlog->page_number < head.page_number ||
	    (backlog->page_number == head.page_number && backlog->cursor <= head.cursor)) {
		for (uint64_t i = 0; i < backlog->taken; i++)
			if (!next_target(&head, &target))
				return false;
		*backlog = head;
	}
	for (unsigned i = 0; i < SEARCH_ENTRIES_MAX; i++) {
		struct backlog at = *backlog;

		if (!next_target(&at, &target))
			return false;
		if (target.is_told_to_stop || find_counter(flooded, target.word) == FLOODED_MAX)
			return true;
		*backlog = at;
	}
	return false;
}

static void relieve(struct host *host, struct route *route)
{
	struct backlog head = { .page = route->lane.head.page,
				.cursor = route->lane.head.cursor,
				.page_number = counter_read(&route->lane.pages_drained) };
	struct flooded flooded = { 0 };

	/* Every entry is at least an envelope, so a short lane needs no search. */
	if ((lane_backlog_pages(&route->lane) + 1) * POOL_PAGE_BYTES <
	    route->backlog.taken * sizeof(struct brant_envelope))
		return;
	if (!find_flooded(head, &flooded) || !others_wait(&route->backlog, head, &flooded))
		return;
	for (unsigned i = 0; i < FLOODED_MAX; i++)
		if (flooded.counts[i] &&
		    word_phase(&host->cells, flooded.words[i]) == PHASE_RUNNING)
			mailbox_ensure(host, slot_of(&host->cells, flooded.words[i]));
}

void fairness_note_backlog(struct host *host, struct route *route, unsigned taken)
{
	struct backlog *backlog = &route->backlog;
	uint64_t now_ns = host->worker.now_ns + 1;

	if (backlog->since_ns && now_ns - backlog->since_ns < PERIOD_NS) {
		backlog->taken += taken;
		return;
	}
	if (backlog->since_ns) {
		backlog->taken = backlog->taken * PERIOD_NS / (now_ns - backlog->since_ns);
		relieve(host, route);
	}
	backlog->since_ns = now_ns;
	backlog->taken = taken;
}
