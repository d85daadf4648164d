/*
 * A canvass: one question to this node, its members and its peers. It travels sealed on the
 * management sockets, so a node answers while its lcores are stalled or its data link is cut.
 * Each node answers a question once at most. Thread: management. Nothing here blocks.
 */
#ifndef MGMT_CANVASS_CANVASS_H
#define MGMT_CANVASS_CANVASS_H

#include <jansson.h>

#include "mgmt/node/node.h"

#define CANVASS_QUESTION_MAX_BYTES 1100 /* As compact JSON, with the topic. */
#define CANVASS_ANSWER_MAX_BYTES MIB(1)
#define CANVASS_PATIENCE_NS BRANT_SECONDS(2)

/**
 * Answer at once. @p question is borrowed, and may be any JSON, as it may come from another
 * version.
 * @return A new value, or NULL without memory.
 */
typedef json_t *topic_answerer(brant_node *node, brant_ctx *ctx, const json_t *question);

/* What can be asked. The function answer_NAME lives with the command that asks. */
/* clang-format off */
#define TOPICS(X) \
	X(bench) \
	X(inspect) \
	X(trace) \
	X(topics) \
	X(dead_letters) \
	X(why) \
	X(ledger)

/* clang-format on */

#define TOPIC_DECLARE(name) topic_answerer answer_##name;
TOPICS(TOPIC_DECLARE)

struct canvass_plan {
	const char *topic;
	json_t *question;             /* Taken. NULL is JSON's null. */
	const char *only;             /* If not NULL, the name or IP:PORT of the one node to ask. */
	uint64_t timeout_ns;          /* For a node's silence. CANVASS_PATIENCE_NS by default. */
	void (*done)(void *argument); /* Optional. It must not finish the canvass itself. */
	void *argument;
};

struct canvass;

/** @return 0; -ENOENT if `only` is no known node; -EMSGSIZE for a long question; or -ENOMEM. */
int canvass_start(brant_node *node, brant_ctx *ctx, const struct canvass_plan *plan,
		  struct canvass **started);
/** Whether every node has answered or been given up. That may be so from the start. */
bool canvass_is_done(const struct canvass *canvass);
/**
 * End it, done or not. NULL is harmless.
 * @return A new array, this node first: {"node":NAME,"answer":...}, or {"node":NAME,"error":WORD}
 * with "timeout", "busy", "too_large", "no_memory", "malformed" or "unknown_topic".
 */
json_t *canvass_finish(struct canvass *canvass);

/* For the node. */

void canvassing_receive(brant_node *node, struct net_address from, const void *data, size_t size,
			uint64_t now_ns);
/** @return When something is next due, or TIME_NEVER. */
uint64_t canvassing_tick(brant_node *node, brant_ctx *ctx, uint64_t now_ns);
/** Once every canvass has finished. */
void canvassing_close(brant_node *node);

#endif
