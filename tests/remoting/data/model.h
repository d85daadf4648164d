/*
 * An actor on each node of a fleet reads and writes several keys at random levels. The model knows
 * every write, and condemns the run when a value tells of too little or too much.
 */
#ifndef TESTS_REMOTING_DATA_MODEL_H
#define TESTS_REMOTING_DATA_MODEL_H

#include "tests/remoting/data/replicas.h"

extern const brant_module scribes_module;

extern struct model {
	bool is_gentle;  /* No node fails, so nothing may be lost. */
	bool is_durable; /* Nor may what a replica has acknowledged, once all are back. */
	bool is_quiet;   /* No more requests begin. */
	uint64_t pace_ns;
	uint64_t proofs; /* Times that a majority read had to show a write. */
} model;

void model_begin(void);
/** Have each node's actor make a few requests now. */
void model_hurry(void);
/** Wait for the replicas of a healed cluster to match, and judge what they hold. */
void model_end(void);

#endif
