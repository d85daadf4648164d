/* One run of a stream on the test kit, between sources and sinks that work at random. */
#ifndef TESTS_ACTORS_STREAMS_TRIAL_H
#define TESTS_ACTORS_STREAMS_TRIAL_H

#include <errno.h>

#include <brant/stream.h>
#include <brant/testkit.h>

#include "dataplane/util.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#define NEVER SIZE_MAX

struct element {
	brant_item bytes;
	size_t origin; /* The first element of the source that went into it, or NEVER. */
	size_t moment; /* When it was confirmed to a source, or handled by a sink; or NEVER. */
};

struct sequence {
	struct element *elements;
	size_t count;
	size_t size; /* Or BRANT_ITEMS. */
	int error;   /* What it ends with. */
};

struct source {
	struct sequence sequence;
	const size_t *offers; /* If set, how many it may have emitted by each millisecond. */
	size_t emitted;
	size_t confirmed;
	bool has_closed;
	bool was_cancelled; /* Before it closed. */
	int cause;
	unsigned stops;
};

struct sink {
	struct sequence got;
	size_t quits_at; /* It cancels when it has this many. */
	int quit_error;
	const size_t *wants; /* If set, how many it has asked for by each millisecond. */
	size_t asked;
	unsigned stops;
};

struct trial {
	brant_kit *kit;
	brant_ctx *ctx;
	brant_graph *graph;
	uint64_t seed;
	uint64_t began_ns;
	size_t timetable_ms; /* The length of the timetables, within which it must end. */
	struct brant_stream_ended ended;
	char story[512]; /* What it is made of, for a failure. */
};

extern struct trial trial;

/** End the test unless @p condition holds, showing the seed and the story. */
#define HOLDS(condition) ((condition) ? (void)0 : trial_fail(#condition, __FILE__, __LINE__))
_Noreturn void trial_fail(const char *condition, const char *file, unsigned line);

/** Call @p play in a new kit for each of @p seeds, or those of BRANT_SEEDS: one, or FIRST-LAST. */
void trial_for_seeds(unsigned seeds, void (*play)(void));
/** Start a graph. What the trial before it allocated is freed. */
void trial_begin(void);
/** Run the graph to its end, and check that every actor stopped and its memory came back. */
void trial_run(void);
/** The same without those checks. */
void trial_run_to_end(void);
void trial_tell(const char *format, ...) PRINTF_LIKE(1, 2);

/** A random number below @p bound. */
size_t below(size_t bound);
/** A size of elements at random, which is often BRANT_ITEMS. */
size_t any_size(void);

void sequence_add(struct sequence *sequence, brant_item bytes, size_t origin);
bool are_same(brant_item a, brant_item b);
/** An element of a flow of @p size, as an item. */
brant_item bytes_of(size_t size, const void *element);
uint64_t hash_of(brant_item bytes);
/** The element of @p size that @p key stands for. Its bytes last for the trial. */
brant_item bytes_for(size_t size, uint64_t key);
/** Write @p bytes as the result of a callback. */
void give(size_t size, void *result, brant_item bytes);

/** Put a boundary here, one time in four. */
brant_flow maybe_cross(brant_flow flow);

/** With @p count elements made at random, and then @p error. */
struct source *source_create(size_t size, size_t count, int error);
brant_flow source_add(struct source *source);
struct sink *sink_create(void);
void sink_add(struct sink *sink, brant_flow flow);

#endif
