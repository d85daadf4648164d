/* What the soak's writers and histories share. history.py reads these layouts. */
#ifndef BENCH_SOAK_H
#define BENCH_SOAK_H

#include <brant/actor.h>

/* Target 0 is the singleton, and the others are the accounts with those ids. */
#define TARGETS 72
#define RIVAL TARGETS /* The target of a write to account 1 that goes through a rival. */

/** A write, which no other shares `writer` and `number` with. It is sent only once. */
struct entry {
	uint32_t writer;
	uint32_t number;
};
BRANT_MESSAGE(entry, 0x7b000201);

/** The answer: where the entry is in its history, and the hash of all entries up to there. */
struct receipt {
	uint64_t sequence;
	uint64_t hash;
};
BRANT_MESSAGE(receipt, 0x7b000202);

/** Let this node host and reach the accounts, the audits and the singleton. */
int histories_start(brant_ctx *ctx);
/** Spawn a second actor on the history of account 1, from which only the journal protects it. */
int histories_spawn_rival(brant_ctx *ctx, brant_ref *rival);

#endif
