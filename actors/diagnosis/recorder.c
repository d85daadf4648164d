#include "actors/diagnosis/recorder.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include <brant/ledger.h>

#include "dataplane/region.h"

#define REASON_SLOTS 64
#define LARGE_SLOTS 256
#define HINT_SETS 1024
#define HINT_WAYS 4
#define NEW_SUBJECT_PERIOD_NS BRANT_SECONDS(1)
#define SAMPLE_PERIOD_NS (BRANT_SECONDS(1) / RECORDER_SAMPLES_PER_SECOND)
#define BUSY_NS BRANT_SECONDS(1) /* An incident that was repeated this lately keeps its slot. */
#define CLAIMS_MAX 4
#define WORDS (sizeof(struct incident) / sizeof(uint64_t))

enum {
	RING_LIFE,
	RING_NETWORK,
	RING_WARNINGS,
	RING_STALLS,
	RING_JOURNAL,
	RING_FAILURES,
	RING_RESTARTS,
	RING_TIMEOUTS,
	RING_FIRST_REASON,
	RING_FIRST_SAMPLES = RING_FIRST_REASON + BRANT_REASON_LIMIT,
	RING_COUNT = RING_FIRST_SAMPLES + BRANT_REASON_LIMIT,
};

#define SLOT_COUNT                         \
	(RING_FIRST_REASON * LARGE_SLOTS + \
	 BRANT_REASON_LIMIT * (REASON_SLOTS + RECORDER_SAMPLES_PER_REASON))

/*
 * A seqlock that a second writer passes by. A repeat changes only the fields before `words`; should
 * it race with the slot's reuse, one count goes astray.
 */
struct slot {
	alignas(CACHE_LINE_BYTES) _Atomic uint64_t version; /* Odd during a write; 0 if unused. */
	_Atomic uint64_t key;                               /* 0 if it takes no repeats. */
	_Atomic uint64_t count;
	_Atomic uint64_t added_ns; /* Monotonic, like the next. */
	_Atomic uint64_t seen_ns;
	_Atomic uint64_t length_ns;
	_Atomic bool is_ongoing;
	_Atomic bool has_changed;
	_Atomic uint64_t words[WORDS];
};

struct ring {
	alignas(CACHE_LINE_BYTES) _Atomic uint64_t claimed;
	_Atomic uint64_t paid_until_ns; /* Each new entry moves this on by a period. */
	_Atomic bool has_changed;
	unsigned first;
	unsigned size;
	uint64_t restored_serial;
};

struct recorder {
	const struct simulated_clock *clock;
	_Atomic uint64_t incarnation;
	_Atomic uint16_t hints[HINT_SETS][HINT_WAYS]; /* Where a key was last found. */
	_Atomic uint64_t serial;
	struct ring rings[RING_COUNT];
	struct slot slots[SLOT_COUNT];
};

#define PEEK(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define POKE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

struct recorder *recorder_create(const struct simulated_clock *clock, uint64_t incarnation)
{
	struct recorder *recorder = region_map(sizeof(*recorder), sizeof(*recorder));
	unsigned first = 0;

	if (!recorder)
		return NULL;
	madvise(recorder, sizeof(*recorder), MADV_NOHUGEPAGE); /* Most of it is never touched. */
	recorder->clock = clock;
	recorder->incarnation = incarnation;
	for (unsigned i = 0; i < RING_COUNT; i++) {
		recorder->rings[i].first = first;
		recorder->rings[i].size = i < RING_FIRST_REASON    ? LARGE_SLOTS
					  : i < RING_FIRST_SAMPLES ? REASON_SLOTS
								   : RECORDER_SAMPLES_PER_REASON;
		first += recorder->rings[i].size;
	}
	return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
	region_unmap(recorder, sizeof(*recorder));
}

void recorder_set_incarnation(struct recorder *recorder, uint64_t incarnation)
{
	POKE(recorder->incarnation, incarnation);
}

uint64_t recorder_time_ns(const struct recorder *recorder)
{
	return recorder->clock ? recorder->clock->now_ns : clock_date_ns();
}

static struct ring *ring_for(struct recorder *recorder, uint8_t kind, uint8_t reason)
{
	static const uint8_t rings[INCIDENT_KIND_LIMIT] = {
		[INCIDENT_DEAD_LETTER] = RING_FIRST_REASON,
		[INCIDENT_REFUSAL] = RING_FIRST_REASON,
		[INCIDENT_ASK_FAILED] = RING_FIRST_REASON,
		[INCIDENT_FAILURE] = RING_FAILURES,
		[INCIDENT_RESTART] = RING_RESTARTS,
		[INCIDENT_RESTART_LIMIT] = RING_RESTARTS,
		[INCIDENT_STALL] = RING_STALLS,
		[INCIDENT_JOURNAL_SLOW] = RING_JOURNAL,
		[INCIDENT_JOURNAL] = RING_JOURNAL,
		[INCIDENT_NETWORK] = RING_NETWORK,
		[INCIDENT_WARNING] = RING_WARNINGS,
		[INCIDENT_SAMPLE] = RING_FIRST_SAMPLES,
	};
	unsigned ring = kind < INCIDENT_KIND_LIMIT ? rings[kind] : RING_WARNINGS;

	if (ring == RING_FIRST_REASON && reason == BRANT_REASON_TIMEOUT)
		return &recorder->rings[RING_TIMEOUTS];
	return &recorder->rings[ring +
				(ring < RING_FIRST_REASON ? 0 : reason % BRANT_REASON_LIMIT)];
}

static unsigned ring_extent(const struct ring *ring)
{
	uint64_t claimed = PEEK(ring->claimed);

	return MIN(claimed, ring->size);
}

/* Workers that race here may each get the last turn. */
static bool take_turn(struct ring *ring, uint64_t now_ns, uint64_t period_ns, unsigned burst)
{
	uint64_t paid_until_ns = PEEK(ring->paid_until_ns);

	if (paid_until_ns > now_ns + (burst - 1) * period_ns)
		return false;
	POKE(ring->paid_until_ns, MAX(paid_until_ns, now_ns) + period_ns);
	return true;
}

/* Follows a sequentially consistent write to the slot. Pairs with take_change(). */
static void mark_changed(struct ring *ring, struct slot *slot)
{
	if (atomic_load(&slot->has_changed))
		return;
	atomic_store(&slot->has_changed, true);
	atomic_store(&ring->has_changed, true);
}

static bool take_change(_Atomic bool *has_changed)
{
	return atomic_load(has_changed) && atomic_exchange(has_changed, false);
}

static uint64_t key_of(const struct occurrence *occurrence, uint64_t subject)
{
	const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t class = occurrence->kind | occurrence->reason << 8 |
			 (uint64_t)occurrence->worker << 16 | (uint64_t)occurrence->is_mixed << 32;

	return (subject * mixer + 2 * class + 1) * mixer ?: 1;
}

static _Atomic uint16_t *hints_for(struct recorder *recorder, uint64_t key)
{
	return recorder->hints[(key >> 48) % HINT_SETS];
}

/* In place of the hint that has been of no use for longest. */
static void leave_hint(struct recorder *recorder, uint64_t key, unsigned slot)
{
	_Atomic uint16_t *hints = hints_for(recorder, key), *idlest = hints;

	for (unsigned i = 1; i < HINT_WAYS; i++)
		if (PEEK(recorder->slots[PEEK(hints[i])].seen_ns) <
		    PEEK(recorder->slots[PEEK(*idlest)].seen_ns))
			idlest = &hints[i];
	POKE(*idlest, slot);
}

static inline bool fold_into(struct ring *ring, struct slot *slot,
			     const struct occurrence *occurrence)
{
	uint64_t seen_ns = PEEK(slot->seen_ns);

	if (PEEK(slot->key) != occurrence->key ||
	    (occurrence->now_ns > seen_ns + RECORDER_FOLD_GAP_NS && !PEEK(slot->is_ongoing)))
		return false;
	POKE(slot->seen_ns, MAX(seen_ns, occurrence->now_ns));
	POKE(slot->is_ongoing, occurrence->is_ongoing);
	if (occurrence->length_ns > PEEK(slot->length_ns))
		POKE(slot->length_ns, occurrence->length_ns);
	atomic_fetch_add(&slot->count, !occurrence->goes_on);
	mark_changed(ring, slot);
	return true;
}

static inline bool fold_by_hint(struct recorder *recorder, struct ring *ring,
				const struct occurrence *occurrence)
{
	_Atomic uint16_t *hints = hints_for(recorder, occurrence->key);

	for (unsigned i = 0; i < HINT_WAYS; i++)
		if (fold_into(ring, &recorder->slots[PEEK(hints[i])], occurrence))
			return true;
	return false;
}

static bool fold_by_search(struct recorder *recorder, struct ring *ring,
			   const struct occurrence *occurrence)
{
	for (unsigned i = ring->first, end = i + ring_extent(ring); i < end; i++) {
		if (fold_into(ring, &recorder->slots[i], occurrence)) {
			leave_hint(recorder, occurrence->key, i);
			return true;
		}
	}
	return false;
}

bool recorder_fold(struct recorder *recorder, struct occurrence *occurrence)
{
	struct ring *ring = ring_for(recorder, occurrence->kind, occurrence->reason);

	occurrence->key = key_of(occurrence, occurrence->subject);
	if (fold_by_hint(recorder, ring, occurrence) ||
	    (occurrence->goes_on && fold_by_search(recorder, ring, occurrence)))
		return true;
	if (!take_turn(ring, occurrence->now_ns, NEW_SUBJECT_PERIOD_NS, ring->size / 2)) {
		occurrence->is_mixed = true;
		occurrence->key = key_of(occurrence, 0);
		if (fold_by_hint(recorder, ring, occurrence))
			return true;
	}
	return fold_by_search(recorder, ring, occurrence);
}

bool recorder_wants_sample(struct recorder *recorder, uint8_t reason, uint64_t now_ns)
{
	return take_turn(ring_for(recorder, INCIDENT_SAMPLE, reason), now_ns, SAMPLE_PERIOD_NS,
			 RECORDER_SAMPLES_PER_SECOND);
}

/* @return The ring's oldest slot that is at rest, with its version made odd; or NULL. */
static struct slot *claim(struct recorder *recorder, struct ring *ring, uint64_t now_ns)
{
	for (unsigned tries = 1; tries <= CLAIMS_MAX; tries++) {
		struct slot *slot =
			&recorder->slots[ring->first +
					 atomic_fetch_add(&ring->claimed, 1) % ring->size];
		uint64_t version = PEEK(slot->version) & ~UINT64_C(1);
		bool is_busy = PEEK(slot->key) && PEEK(slot->seen_ns) + BUSY_NS > now_ns;

		if ((!is_busy || tries == CLAIMS_MAX) &&
		    atomic_compare_exchange_strong(&slot->version, &version, version + 1))
			return slot;
	}
	return NULL;
}

static void fill(struct slot *slot, const struct incident *incident, uint64_t key, uint64_t now_ns)
{
	/* The odd version comes first. Pairs with the fence in copy_out(). */
	atomic_thread_fence(memory_order_release);
	for (size_t i = 0; i < WORDS; i++)
		POKE(slot->words[i], ((const uint64_t *)incident)[i]);
	POKE(slot->count, incident->count);
	POKE(slot->added_ns, now_ns);
	POKE(slot->seen_ns, now_ns);
	POKE(slot->length_ns, incident->length_ns);
	POKE(slot->is_ongoing, incident->flags & INCIDENT_IS_ONGOING);
	POKE(slot->key, key);
	atomic_fetch_add(&slot->version, 1);
}

void recorder_add(struct recorder *recorder, const struct occurrence *occurrence,
		  struct incident *incident)
{
	struct ring *ring = ring_for(recorder, occurrence->kind, occurrence->reason);
	uint64_t now_ns = clock_now_ns(recorder->clock);
	struct slot *slot = claim(recorder, ring, now_ns);

	if (!slot)
		return;
	incident->serial = atomic_fetch_add(&recorder->serial, 1) + 1;
	incident->last_ns = recorder_time_ns(recorder);
	incident->first_ns = incident->first_ns ?: incident->last_ns;
	incident->count = 1;
	incident->length_ns = MAX(incident->length_ns, occurrence->length_ns);
	incident->incarnation = PEEK(recorder->incarnation);
	incident->kind = occurrence->kind;
	incident->reason = occurrence->reason;
	incident->worker = occurrence->worker;
	incident->flags |= (occurrence->is_mixed ? INCIDENT_IS_MIXED : 0) |
			   (occurrence->is_ongoing ? INCIDENT_IS_ONGOING : 0);
	fill(slot, incident, occurrence->key, now_ns);
	if (occurrence->key)
		leave_hint(recorder, occurrence->key, slot - recorder->slots);
	mark_changed(ring, slot);
}

static bool copy_out(const struct slot *slot, struct incident *incident)
{
	uint64_t version = atomic_load(&slot->version);
	uint64_t added_ns = PEEK(slot->added_ns);
	uint64_t seen_ns;

	if (!version || version & 1)
		return false;
	for (size_t i = 0; i < WORDS; i++)
		((uint64_t *)incident)[i] = PEEK(slot->words[i]);
	incident->count = atomic_load(&slot->count);
	seen_ns = PEEK(slot->seen_ns);
	incident->last_ns += MAX(seen_ns, added_ns) - added_ns;
	incident->length_ns = PEEK(slot->length_ns);
	incident->flags &= ~INCIDENT_IS_ONGOING;
	incident->flags |= PEEK(slot->is_ongoing) ? INCIDENT_IS_ONGOING : 0;
	atomic_thread_fence(memory_order_acquire);
	return PEEK(slot->version) == version;
}

/* A write that it misses marks the slot as changed again when it ends. */
static bool next_in_ring(struct recorder *recorder, struct recorder_cursor *cursor,
			 struct incident *incident)
{
	struct ring *ring = &recorder->rings[cursor->ring];
	bool wants_changes = cursor->part == RECORDER_CHANGES;

	if (wants_changes && !cursor->at && !take_change(&ring->has_changed))
		return false;
	while (cursor->at < ring_extent(ring)) {
		struct slot *slot;

		cursor->slot = ring->first + cursor->at++;
		slot = &recorder->slots[cursor->slot];
		if ((!wants_changes || take_change(&slot->has_changed)) && copy_out(slot, incident))
			return true;
	}
	return false;
}

bool recorder_next(struct recorder *recorder, struct recorder_cursor *cursor,
		   struct incident *incident)
{
	bool wants_samples = cursor->part == RECORDER_SAMPLES;

	if (wants_samples)
		cursor->ring = MAX(cursor->ring, RING_FIRST_SAMPLES);
	for (; cursor->ring < (wants_samples ? RING_COUNT : RING_FIRST_SAMPLES); cursor->ring++) {
		if (next_in_ring(recorder, cursor, incident))
			return true;
		cursor->at = 0;
	}
	return false;
}

void recorder_restore(struct recorder *recorder, unsigned slot, const struct incident *incident)
{
	struct ring *ring = ring_for(recorder, incident->kind, incident->reason);

	if (slot - ring->first >= ring->size || incident->kind == INCIDENT_SAMPLE)
		return;
	recorder->slots[slot].version = 1;
	fill(&recorder->slots[slot], incident, 0, 0);
	if (incident->serial >= ring->restored_serial) {
		ring->restored_serial = incident->serial;
		ring->claimed = ring->size + slot - ring->first + 1;
	}
	if (incident->serial > recorder->serial)
		recorder->serial = incident->serial;
}
