/*
 * A node's record, in memory. Each kind of incident, and each reason, has a ring of its own, so
 * that a flood of one pushes out no other. Repeats are folded into a count.
 * Thread: any, also in a signal handler. Nothing here waits, allocates or enters the kernel.
 */
#ifndef ACTORS_DIAGNOSIS_RECORDER_H
#define ACTORS_DIAGNOSIS_RECORDER_H

#include "actors/diagnosis/incident.h"
#include "dataplane/clock.h"

#define RECORDER_FOLD_GAP_NS BRANT_SECONDS(10) /* After a longer pause, a repeat is new. */
#define RECORDER_SAMPLES_PER_REASON 16
#define RECORDER_SAMPLES_PER_SECOND 10

struct recorder;

/** What is cheap to say of an incident. */
struct occurrence {
	uint8_t kind;
	uint8_t reason;
	uint16_t worker;
	bool goes_on; /* It was counted before, and has only grown longer or ended. */
	bool is_ongoing;
	uint64_t subject; /* Equal for repeats. */
	uint64_t now_ns;  /* Monotonic. */
	uint64_t length_ns;

	/* The recorder's own. */
	uint64_t key;
	bool is_mixed;
};

/** @p clock is borrowed, or NULL for the real one. @return NULL without memory. */
struct recorder *recorder_create(const struct simulated_clock *clock, uint64_t incarnation);
/** NULL is harmless. */
void recorder_destroy(struct recorder *recorder);
void recorder_set_incarnation(struct recorder *recorder, uint64_t incarnation);
/** The time now, as incidents have it. */
uint64_t recorder_time_ns(const struct recorder *recorder);

/**
 * Count a repeat. When new subjects come faster than one a second for long, they too are counted
 * together. @return false if it is new: then describe it to recorder_add().
 */
bool recorder_fold(struct recorder *recorder, struct occurrence *occurrence);
/** Whether a sample of a dead letter is due, which is then for recorder_add(). */
bool recorder_wants_sample(struct recorder *recorder, uint8_t reason, uint64_t now_ns);
/** Fills in what @p occurrence says. A `first_ns` that is set is kept. */
void recorder_add(struct recorder *recorder, const struct occurrence *occurrence,
		  struct incident *incident);

enum recorder_part {
	RECORDER_INCIDENTS,
	RECORDER_SAMPLES,
	RECORDER_CHANGES, /* The incidents that have changed since this part was last read. */
};

struct recorder_cursor {
	enum recorder_part part;
	unsigned slot; /* Of the incident that was read last. The rest starts as zero. */
	unsigned ring;
	unsigned at;
};

/** Copy the next incident, in no order. @return false at the end. */
bool recorder_next(struct recorder *recorder, struct recorder_cursor *cursor,
		   struct incident *incident);

/** Put back an incident of an earlier run, before any other call. A misplaced one is ignored. */
void recorder_restore(struct recorder *recorder, unsigned slot, const struct incident *incident);

#endif
