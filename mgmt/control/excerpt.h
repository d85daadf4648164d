/* The part of a record that answers a question, as JSON: in a node, or in brantctl from a file. */
#ifndef MGMT_CONTROL_EXCERPT_H
#define MGMT_CONTROL_EXCERPT_H

#include <jansson.h>

#include "actors/diagnosis/incident.h"
#include "actors/naming/path.h"

#define EXCERPT_DEFAULT_LIMIT 100
#define EXCERPT_LIMIT_MAX 500

struct excerpt {
	bool has_target;
	struct path target; /* It borrows from the question. */
	uint64_t since_ns;
	size_t limit;

	struct incident *incidents;
	size_t count;
	size_t room;
	bool has_failed;
};

/** @p question is {"target":PATH,"ago_ns":N,"limit":N}, each optional; or any other JSON. */
void excerpt_open(struct excerpt *excerpt, const json_t *question, uint64_t now_ns);
/** Keep a copy if it is recent enough, and may bear on the target. */
void excerpt_offer(struct excerpt *excerpt, const struct incident *incident);
/**
 * Free it. Over the limit it takes the newest of each kind and reason in turn.
 * @return {"incidents":[...],"left_out":N}, or NULL without memory.
 */
json_t *excerpt_close(struct excerpt *excerpt);

/** Only the members that are known. @return NULL without memory. */
json_t *describe_incident(const struct incident *incident);
/** Give @p object ROLE_node, ROLE_worker and ROLE_ref, as far as @p ref tells them. */
void describe_ref(json_t *object, const char *role, brant_ref ref);
/** A string with '?' for each byte that is not UTF-8, and for NUL. */
json_t *json_any_text(const char *text, size_t size);

#endif
