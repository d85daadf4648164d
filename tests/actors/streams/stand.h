/* A test stand for streams: a source and a sink that a test steers and reads, on a kit. */
#ifndef TESTS_ACTORS_STREAMS_STAND_H
#define TESTS_ACTORS_STREAMS_STAND_H

#include <errno.h>

#include <brant/stream.h>
#include <brant/testkit.h>

#include "tests/support/rig.h"

#define ALL UINT64_MAX
#define NUMBERS sizeof(struct number)
#define OK(call) (why.text[0] = '\0', check_ok(call, #call, __FILE__, __LINE__))
#define CHECK_HAS(text, part) CHECK_TEXT(strstr(text, part) ? (part) : (text), part)

/** Emits 1 to `count` as `number`s, and stays until they are confirmed, as a connector does. */
struct spring {
	uint64_t count;
	int error; /* To end with. */
	bool stays_open;
	bool has_items;

	uint64_t emitted;
	uint64_t confirmed;
	bool has_stopped;
	int cause;
};

/** Takes as many as it is allowed, and notes the first 8 bytes of each. */
struct basin {
	uint64_t allowed;
	uint64_t held;

	brant_ref actor;
	uint64_t count;
	uint64_t last;
	bool has_gaps; /* They were not 1, 2, 3 and so on. */
	char story[256];
	char times_ms[256];
	uint64_t began_ns;
	bool has_stopped;
	brant_stream_fault fault;
};

/** A `brant_stream_ended`, if one has come. */
struct outcome {
	bool has_ended;
	int error;
	char text[252];
};

extern brant_error why;
extern brant_kit *kit;
extern brant_ctx *outside;
extern brant_graph *graph; /* The one that is being built. */
extern struct spring spring;
extern struct basin basin;
extern struct outcome outcome;

void check_ok(int rc, const char *call, const char *file, unsigned line);
void note(char story[256], uint64_t value);

brant_flow source_spring(brant_graph *into, struct spring *own);
void sink_basin(brant_flow flow, struct basin *own);
/** Run a graph whose end goes to @p own. @return As brant_graph_run(). */
int run_for(brant_graph *built, struct outcome *own);
/** Let the basin take @p count more, and see any other change. */
void basin_allow(brant_ctx *ctx, struct basin *own, uint64_t count);

/** Start a kit of two workers, and a graph. */
void begin(uint64_t seed);
void begin_with(brant_kit_options options);
void finish(void);
/** The spring, from these settings. */
#define SPRING(...) \
	(spring = (struct spring){ .count = __VA_ARGS__ }, source_spring(graph, &spring))
/** Run the graph, settle, and begin another. */
void run(void);
/** The same, leading @p flow into a fresh basin first. */
void run_into_basin(brant_flow flow, uint64_t allowed);
void allow(uint64_t count);
void pass(uint64_t duration_ns);
uint64_t dead(brant_reason reason);
brant_probe *new_probe(void);

/** Check that the graph does not run, for a mistake with @p words in it, and begin another. */
#define REFUSED(code, words) (CHECK_EQUAL(try_run(), code), CHECK_HAS(why.text, words))
int try_run(void);
#define CHECK_ENDED(code) (CHECK_EQUAL(outcome.has_ended, true), CHECK_EQUAL(outcome.error, code))

/** A test that runs under several orders of work, with elements of a fixed size and with items. */
#define STREAM_TEST(name)                                            \
	static void name##_with(__attribute__((unused)) bool items); \
	TEST(name)                                                   \
	{                                                            \
		for (uint64_t seed = 0; seed < 4; seed++) {          \
			begin(seed);                                 \
			name##_with(seed % 2);                       \
			finish();                                    \
		}                                                    \
	}                                                            \
	static void name##_with(__attribute__((unused)) bool items)

static inline uint64_t value_of(const void *element, bool items)
{
	return *(const uint64_t *)(items ? ((const brant_item *)element)->data : element);
}

#endif
