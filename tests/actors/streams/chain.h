/* Stages in a row, and beside them a model of what they must emit. */
#ifndef TESTS_ACTORS_STREAMS_CHAIN_H
#define TESTS_ACTORS_STREAMS_CHAIN_H

#include "tests/actors/streams/trial.h"

struct chain {
	brant_flow flow;
	struct sequence in;  /* What comes to the stage that is being added. */
	struct sequence out; /* It starts empty, with the size and the end of `in`. */
	size_t first_lost; /* The first element of the source that nothing deals with, or NEVER. */
	bool is_cut;       /* A stage may end before its input does. */
};

/** Add a stage behind `flow`, with options drawn by below(), and fill in `out` by a plain loop. */
typedef void row_fn(struct chain *chain);

void chain_add_row(const char *name, row_fn *row);

/** ROW(take) { ... } is checked alone, and in chains with the others. */
#define ROW(name)                                                          \
	static row_fn row_##name;                                          \
	__attribute__((constructor)) static void register_row_##name(void) \
	{                                                                  \
		chain_add_row(#name, row_##name);                          \
	}                                                                  \
	static void row_##name(struct chain *chain)

/** The model of a stage that changes nothing. */
void model_pass(struct chain *chain);
/** The stage ends with @p error, or 0, and has not dealt with the input from @p index on. */
void model_end(struct chain *chain, size_t index, int error);
/** The least origin of @p count of the input's elements. */
size_t model_origin(const struct chain *chain, size_t index, size_t count);

#endif
