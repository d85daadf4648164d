/*
 * Evening out measured load. A hot shard on a loaded lcore changes places with a cold one on a
 * quiet lcore, so every count stays as policy.c wants it.
 */
#include "mgmt/placement/book.h"

#define SWAPS_MAX 64 /* In one round, for one type. */
#define TRIES_MAX 128
#define RATE_MAX UINT32_MAX
#define RATE_LIFE_TICKS 2

#define BUSY_PERCENT 50 /* Such an lcore is hot, however few its messages. */
#define FULL_PERCENT 80 /* Such an lcore is given no more. */

/* Parts of the loaded lcore's rate. */
#define GAP_TO_BEGIN 0.25
#define GAP_TO_END 0.05
#define REMOTE_HANDICAP 0.1 /* A move within a node is cheaper. */
#define GAIN_LEAST 0.002
#define SHARD_MOST 0.6 /* A hotter shard stays, and its neighbours go. */

#define GAIN_MOST 0.75 /* Of the gap. More would only turn it round. */
#define NOISE_DEVIATIONS 3

#define SETTLING_TICKS 2 /* After a move, until the rates are whole again. */
#define PATIENCE_TICKS 3
#define PATIENCE_DOUBLINGS_MAX 5
#define FORGIVING_TICKS 60

/* One lcore of a party. */
struct spot {
	struct party *party;
	unsigned lcore;
};

void balance_note(struct book *book, uint64_t incarnation, struct shard_figure figure)
{
	uint64_t sample = MIN(figure.messages, RATE_MAX);
	struct heat *heat;

	if (figure.shard >= book->table->shards ||
	    place_incarnation(book->table->seats[figure.shard].owner) != incarnation)
		return;
	/* It falls fast, so that a burst is forgotten before it is acted on. */
	heat = &book->heats[figure.shard];
	*heat = (struct heat){ MIN((heat->rate + sample + 1) / 2, 2 * sample), RATE_LIFE_TICKS };
}

static uint64_t *rate_of(struct spot spot)
{
	return &spot.party->strain->rates[spot.lcore];
}

static uint64_t place_of(struct spot spot)
{
	return place_make(spot.party->incarnation, spot.lcore);
}

/* Whether counts with that difference could well come from one source. */
static bool is_noise(double greater, double difference)
{
	return difference <= 0 ||
	       difference * difference < NOISE_DEVIATIONS * NOISE_DEVIATIONS * 2 * greater;
}

static struct spot hottest(const struct book *book, uint64_t hot_rate)
{
	struct spot best = { 0 };

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
		for (uint64_t left = at->untried; left; left &= left - 1) {
			struct spot spot = { at, __builtin_ctzll(left) };

			if ((*rate_of(spot) >= hot_rate ||
			     at->strain->busy_percent[spot.lcore] >= BUSY_PERCENT) &&
			    (!best.party || *rate_of(spot) > *rate_of(best)))
				best = spot;
		}
	return best;
}

static struct spot coolest(const struct book *book, struct spot from)
{
	double least = (double)*rate_of(from), handicap = least * REMOTE_HANDICAP;
	struct spot best = { 0 };

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
		for (uint64_t left = at->untried; left; left &= left - 1) {
			struct spot spot = { at, __builtin_ctzll(left) };
			double rate = (double)*rate_of(spot) + (at == from.party ? 0 : handicap);

			if (rate < least && at->strain->busy_percent[spot.lcore] < FULL_PERCENT) {
				best = spot;
				least = rate;
			}
		}
	return best;
}

static bool is_loose_on(const struct seat *seat, uint64_t place)
{
	return seat->owner == place && seat->phase == SEAT_OPEN && !seat->is_pinned;
}

/* @return A shard, or -1. */
static int find_cold(const struct book *book, struct spot spot)
{
	int best = -1;

	for (int i = 0; i < (int)book->table->shards; i++)
		if (is_loose_on(&book->table->seats[i], place_of(spot)) &&
		    (best < 0 || book->heats[i].rate < book->heats[best].rate))
			best = i;
	return best;
}

/* The one that, in exchange for a shard with @p cold_rate, leaves the least of the gap; or -1. */
static int find_hot(const struct book *book, struct spot spot, double gap, double cold_rate)
{
	double total = (double)*rate_of(spot), least = gap;
	int best = -1;

	for (int i = 0; i < (int)book->table->shards; i++) {
		double rate = book->heats[i].rate, gain = rate - cold_rate;
		double left = __builtin_fabs(gap - 2 * gain);

		if (is_loose_on(&book->table->seats[i], place_of(spot)) && left < least &&
		    rate <= total * SHARD_MOST && gain <= gap * GAIN_MOST &&
		    gain >= total * GAIN_LEAST && gain >= rate * GAP_TO_BEGIN &&
		    !is_noise(rate, gain)) {
			best = i;
			least = left;
		}
	}
	return best;
}

/* @return Whether there is a swap that is worth its pause. One of the spots is ruled out if not. */
static bool relieve(struct book *book, struct spot from, bool is_trial)
{
	struct spot to = coolest(book, from);
	uint64_t bit = lcore_bit(from.lcore), gain;
	double total = (double)*rate_of(from), gap = to.party ? total - (double)*rate_of(to) : 0;
	bool is_wide = gap > total * (from.party->relieved & bit ? GAP_TO_END : GAP_TO_BEGIN) &&
		       !is_noise(total, gap);
	int cold = is_wide ? find_cold(book, to) : -1;
	int hot = cold >= 0 ? find_hot(book, from, gap, book->heats[cold].rate) : -1;

	if (is_wide && cold < 0)
		to.party->untried &= ~lcore_bit(to.lcore);
	else if (hot < 0)
		from.party->untried &= ~bit;
	if (hot < 0 || is_trial)
		return hot >= 0;
	gain = book->heats[hot].rate - book->heats[cold].rate;
	*rate_of(from) -= gain;
	*rate_of(to) += gain;
	from.party->relieved |= bit;
	book_move(book, hot, place_of(to));
	book_move(book, cold, place_of(from));
	return true;
}

static bool balance_book(struct book *book, uint64_t hot_rate, bool is_trial)
{
	uint64_t newest = policy_newest_version(book);
	unsigned swaps = 0;

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++) {
		at->untried = at->is_open && at->keeps_state && at->app_version == newest
				      ? at->lcores
				      : 0;
		at->relieved = 0;
	}
	for (unsigned i = 0; i < TRIES_MAX && swaps < (is_trial ? 1 : SWAPS_MAX); i++) {
		struct spot from = hottest(book, hot_rate);

		if (!from.party)
			break;
		swaps += relieve(book, from, is_trial);
	}
	return swaps;
}

/* Add up every type's rates by lcore. @return Whether all is at rest, so that they mean much. */
static bool weigh(struct book *books)
{
	bool is_at_rest = true;

	for (struct book *book = books; book; book = book->next)
		for (unsigned i = 0; i < book->party_count; i++)
			memset(book->parties[i].strain->rates, 0,
			       sizeof(book->parties[i].strain->rates));
	for (struct book *book = books; book; book = book->next) {
		is_at_rest &= book_is_whole(book);
		for (uint32_t i = 0; i < book->table->shards; i++) {
			const struct seat *seat = &book->table->seats[i];
			struct heat *heat = &book->heats[i];
			struct party *owner;

			*heat = heat->life ? (struct heat){ heat->rate, heat->life - 1 }
					   : (struct heat){ 0 };
			owner = heat->rate ? book_party(book, seat->owner) : NULL;
			if (owner)
				owner->strain
					->rates[place_worker(seat->owner) % SYSTEM_LCORES_MAX] +=
					heat->rate;
			is_at_rest &= seat->phase == SEAT_OPEN;
		}
	}
	return is_at_rest;
}

static bool balance_books(struct book *books, uint64_t hot_rate, bool is_trial)
{
	bool has_swap = false;

	for (struct book *book = books; book; book = book->next)
		has_swap |= balance_book(book, hot_rate, is_trial);
	return has_swap;
}

void balance_tick(struct balancer *balancer, struct book *books, uint64_t hot_rate)
{
	if (!weigh(books))
		balancer->settling_ticks = SETTLING_TICKS + 1;
	if (balancer->settling_ticks) {
		balancer->settling_ticks--;
		balancer->uneven_ticks = 0;
	} else if (!hot_rate || !balance_books(books, hot_rate, true)) {
		balancer->uneven_ticks = 0;
		if (++balancer->even_ticks >= FORGIVING_TICKS)
			balancer->rounds = 0;
	} else if (++balancer->uneven_ticks >=
		   (unsigned)PATIENCE_TICKS << MIN(balancer->rounds, PATIENCE_DOUBLINGS_MAX)) {
		/* A load that will not stay put is chased ever more slowly. */
		balance_books(books, hot_rate, false);
		*balancer = (struct balancer){ .settling_ticks = SETTLING_TICKS,
					       .rounds = balancer->rounds + 1 };
	}
}
