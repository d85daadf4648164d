/* What an operator is shown of one actor. Thread: its worker, between handlers. */
#ifndef ACTORS_DIAGNOSIS_PORTRAIT_H
#define ACTORS_DIAGNOSIS_PORTRAIT_H

#include "actors/diagnosis/lookup.h"
#include "actors/host.h"

#define PORTRAIT_TIES_MAX 10000

/** A row in a list. Its texts but the path last as long as the system. */
struct outline {
	char *path; /* The owner frees it. NULL if there is no such actor. */
	const char *type;
	const char *phase;
	const char *state; /* Of a state machine, or NULL. */
	unsigned worker;
	uint32_t restarts;
	uint64_t mailbox;
	uint64_t stash;
};

static inline bool phase_is_actor(enum phase phase)
{
	return phase >= PHASE_STARTING && phase <= PHASE_STOPPING;
}

const char *outline_type(const struct host *host, uint32_t slot);
/** Of whoever @p word names. @return false, with no path, if that is no actor or memory is out. */
bool outline_draw(struct outline *outline, const struct host *host, uint64_t word);

/** If @p word names a pending ask of an actor, that actor's; otherwise @p word. */
uint64_t word_of_asker(const struct host *host, uint64_t word);

/** A lookup that outlines some actors of one worker. An ask stands for its asker. */
struct naming {
	struct lookup lookup;
	size_t count;
	size_t done;
	uint64_t *words;
	struct outline *outlines;
};

enum lookup_progress naming_step(struct lookup *lookup);

/** A lookup that describes one actor in full. Set `word`. */
struct portrait {
	struct lookup lookup;
	uint64_t word;
	uint32_t next_slot;

	struct outline outline;
	uint64_t in_lanes;
	uint64_t mailbox_bytes;
	uint32_t mailbox_capacity;
	bool has_become;
	uint64_t children;
	uint32_t asks;
	unsigned timers; /* These three each stop at PORTRAIT_TIES_MAX. */
	unsigned watchers;
	unsigned watching;
	bool is_persistent;
	uint64_t sequence;
	uint64_t snapshot_sequence;
	bool has_failure;
	brant_failure failure;
	uint64_t failed_ns; /* 0 if it was restarted for another's failure. */
};

enum lookup_progress portrait_step(struct lookup *lookup);

/** One more than the highest slot that has been used. */
uint32_t slots_in_use(struct host *host);

#endif
