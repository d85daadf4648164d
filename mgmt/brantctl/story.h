/* The events that nodes have reported for a trace, and the trees of messages that they tell of. */
#ifndef MGMT_BRANTCTL_STORY_H
#define MGMT_BRANTCTL_STORY_H

#include <stdbool.h>

#include "mgmt/control/json.h"

struct story {
	json_t *nodes;    /* By name: the `now_ns`, `offset` and `shift_ns` of each. */
	json_t *names;    /* Of the nodes, by incarnation. */
	json_t *messages; /* By mark: `events`, `effects` and, once it is known, `first`. */
	json_t *roots;    /* The messages that matched. */
};

void story_open(struct story *story);
void story_close(struct story *story);

/** Add a node's answer, which may repeat events and may be any JSON. @return How many were new. */
size_t story_add(struct story *story, const char *node, json_t *answer);

/**
 * The first @p count traces, as `brantctl trace --json` prints them. `*is_settled` says whether
 * all their messages have met their fates.
 */
json_t *story_tell(struct story *story, size_t count, bool *is_settled);

/** Print such traces for people. */
void story_print(json_t *traces);

#endif
