#include "actors/diagnosis/hotspots.h"

#include <stdlib.h>

#include "actors/diagnosis/lane_sample.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/memory/letter.h"

/* Whole passes are overheard, for at most 50,000 messages a second. */
#define SAMPLE_PRICE_NS BRANT_US(20)
#define SAVINGS_MAX_NS BRANT_MS(100)
/* Fewer of many could be chance. */
#define SAMPLES_MIN 8
#define LOOKS_MIN 3

#define SLOTS_PER_STEP 8192
#define LETTERS_SAMPLED 1024

/* An ask's ref serves once, and so would never be frequent. Only its worker knows who asked. */
static brant_ref sender_key(const struct host *host, brant_ref sender)
{
	if (sender.place == host->ctx.self.place)
		sender.cell = word_of_asker(host, sender.cell);
	return (brant_ref){ sender.place & ~PLACE_IS_ORIGIN_ONLY,
			    sender.cell & CELL_IS_ASK ? CELL_IS_ASK : sender.cell };
}

static void note_message(struct hotspots *spots, uint64_t word, brant_ref sender, uint32_t type)
{
	struct frequency *place =
		frequent_add(&spots->senders, word, sender_key(spots->lookup.host, sender), 1);

	if (place)
		place->example = sender.cell;
	frequent_add(&spots->seen, word, BRANT_NOBODY, 1);
	frequent_add(&spots->types, word, (brant_ref){ .cell = type }, 1);
}

static void overhear(struct lookup *lookup, uint64_t word, const brant_msg *msg)
{
	struct hotspots *spots = CONTAINER_OF(lookup, struct hotspots, lookup);

	spots->heard++;
	frequent_add(&spots->handled, word, BRANT_NOBODY, 1);
	note_message(spots, word, msg->sender, msg->type);
}

static enum lookup_progress pace_listening(struct hotspots *spots)
{
	uint64_t now_ns = spots->lookup.host->worker.now_ns;

	spots->paid_until_ns = MAX(spots->paid_until_ns, now_ns - MIN(now_ns, SAVINGS_MAX_NS)) +
			       (spots->heard - spots->heard_and_paid) * SAMPLE_PRICE_NS;
	spots->heard_and_paid = spots->heard;
	spots->lookup.due_ns = spots->paid_until_ns;
	spots->lookup.is_listening = spots->paid_until_ns <= now_ns;
	spots->has_skipped |= !spots->lookup.is_listening;
	return LOOKUP_WAITS;
}

static void note_in_lane(void *argument, const struct parcel *parcel, uint64_t weight)
{
	struct hotspots *spots = argument;

	spots->in_lanes += weight;
	if (parcel->path || !parcel->to.cell ||
	    parcel->to.place != spots->lookup.host->ctx.self.place)
		return;
	frequent_add(&spots->waiting, parcel->to.cell, BRANT_NOBODY, weight);
	note_message(spots, parcel->to.cell, parcel->sender, parcel->type);
}

/* Only mailboxes that are ready are on a list, and the stuck ones matter most. */
static bool count_some_mailboxes(struct hotspots *spots, struct host *host)
{
	uint32_t used = slots_in_use(host);

	if (spots->in_mailboxes >= counter_read(&host->tally.queued))
		return true;
	for (uint32_t end = MIN(used, spots->next_slot + SLOTS_PER_STEP); spots->next_slot < end;
	     spots->next_slot++) {
		const struct mailbox *mailbox =
			phase_is_actor(cell_phase(&host->cells, spots->next_slot))
				? cell_mailbox(&host->cells, spots->next_slot)
				: NULL;
		uint64_t count = mailbox ? mailbox->count + mailbox->stashed_count : 0;

		spots->in_mailboxes += count;
		if (count)
			frequent_add(&spots->waiting, cell_word(&host->cells, spots->next_slot),
				     BRANT_NOBODY, count);
	}
	return spots->next_slot == used;
}

static void nominate(struct hotspots *spots, const struct frequent *measure, uint64_t least)
{
	struct frequency ranked[HOT_ACTORS_MAX];
	size_t count = frequent_rank(measure, 0, ranked, spots->limit);

	for (size_t i = 0; i < count && ranked[i].count >= least; i++) {
		size_t at = 0;

		while (at < spots->count && spots->actors[at].word != ranked[i].word)
			at++;
		if (at == spots->count)
			spots->actors[spots->count++].word = ranked[i].word;
	}
}

static void sample_letters(struct hotspots *spots, uint64_t word, const struct letter *last)
{
	const struct letter *letter = last;

	for (unsigned i = 0; last && i < LETTERS_SAMPLED && (!i || letter != last); i++) {
		letter = letter->next;
		if (!letter->is_signal)
			note_message(spots, word, letter->msg.sender, letter->msg.type);
	}
}

static uint64_t least_samples(const struct hotspots *spots)
{
	return spots->has_skipped ? SAMPLES_MIN : 1;
}

static double share_of(uint64_t count, uint64_t least, uint64_t total)
{
	return count >= least ? (double)count / (double)MAX(total, count) : 0;
}

static void describe(struct hotspots *spots, const struct host *host, struct hot_actor *actor)
{
	uint64_t word = actor->word, seen;
	struct frequency ranked[HOT_SENDERS];
	const struct mailbox *mailbox;

	if (!outline_draw(&actor->outline, host, word))
		return;
	mailbox = cell_mailbox(&host->cells, slot_of(&host->cells, word));
	if (mailbox) {
		sample_letters(spots, word, mailbox->last);
		sample_letters(spots, word, mailbox->last_stashed);
	}
	actor->time_share =
		share_of(frequent_count(&spots->running, word, BRANT_NOBODY), 1, spots->looks);
	actor->message_share = share_of(frequent_count(&spots->handled, word, BRANT_NOBODY),
					least_samples(spots), spots->heard);
	actor->backlog = frequent_count(&spots->waiting, word, BRANT_NOBODY);
	if (frequent_rank(&spots->types, word, ranked, 1))
		actor->message_type = ranked[0].other.cell;
	seen = frequent_count(&spots->seen, word, BRANT_NOBODY);
	actor->sender_count = frequent_rank(&spots->senders, word, ranked, HOT_SENDERS);
	for (size_t i = 0; i < actor->sender_count; i++)
		actor->senders[i] = (struct hot_sender){ ranked[i].other,
							 ranked[i].other.cell == CELL_IS_ASK
								 ? ranked[i].example
								 : ranked[i].other.cell,
							 share_of(ranked[i].count, 1, seen) };
}

/* Among many actors that each have a little waiting, none is worth a row. */
static uint64_t least_backlog(const struct hotspots *spots)
{
	return (spots->in_lanes + spots->in_mailboxes) / FREQUENT_MAX + 1;
}

static enum lookup_progress step(struct lookup *lookup)
{
	struct hotspots *spots = CONTAINER_OF(lookup, struct hotspots, lookup);

	if (!lookup->is_hurried)
		return pace_listening(spots);
	lookup->is_listening = false;
	if (spots->stage == HOT_LISTENING) {
		lanes_sample(lookup->host, note_in_lane, spots);
		spots->stage = HOT_COUNTING;
	}
	if (spots->stage == HOT_COUNTING) {
		if (!count_some_mailboxes(spots, lookup->host))
			return LOOKUP_GOES_ON;
		nominate(spots, &spots->waiting, least_backlog(spots));
		nominate(spots, &spots->running, LOOKS_MIN);
		nominate(spots, &spots->handled, least_samples(spots));
		spots->stage = HOT_NAMING;
	}
	/* A pass may be long, so all that have no letters to read go in one step. */
	for (size_t letters = 0; spots->named < spots->count && letters < 4 * LETTERS_SAMPLED;) {
		struct hot_actor *actor = &spots->actors[spots->named++];

		describe(spots, lookup->host, actor);
		letters += MIN(actor->outline.mailbox + actor->outline.stash, LETTERS_SAMPLED);
	}
	return spots->named < spots->count ? LOOKUP_GOES_ON : LOOKUP_DONE;
}

void hotspots_post(struct hotspots *spots, struct host *host)
{
	spots->lookup.step = step;
	spots->lookup.overhear = overhear;
	lookup_post(&spots->lookup, host);
}

void hotspots_look(struct hotspots *spots)
{
	uint64_t word = __atomic_load_n(&spots->lookup.host->ctx.self.cell, __ATOMIC_RELAXED);

	spots->looks++;
	spots->busy_looks += word != 0;
	if (word)
		frequent_add(&spots->running, word, BRANT_NOBODY, 1);
}

void hotspots_end(struct hotspots *spots)
{
	lookup_take_back(&spots->lookup);
	for (size_t i = 0; i < spots->count; i++)
		free(spots->actors[i].outline.path);
}
