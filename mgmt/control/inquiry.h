/* A command that asks an actor, perhaps again and again, until the request's time is up. */
#ifndef MGMT_CONTROL_INQUIRY_H
#define MGMT_CONTROL_INQUIRY_H

#include "mgmt/control/command.h"

#define INQUIRY_BODY_MAX 1024

struct inquiry;

/** Take an answer. @return false to ask again; otherwise the client has its result or failure. */
typedef bool inquiry_reader(struct inquiry *inquiry, const brant_msg *msg);

struct inquiry {
	struct connection *connection;
	inquiry_reader *read;
	char path[BRANT_PATH_MAX];
	uint32_t type;
	size_t size;
	alignas(8) char body[INQUIRY_BODY_MAX];

	unsigned repeats;
	brant_error why_late; /* What to say if the time runs out. */

	/* The rest is inquiry.c's. */
	brant_ref actor;
	uint64_t deadline_ns;
};

/** Start a copy of @p plan. The command ends with inquiry_interrupt() and inquiry_end(). */
void inquiry_start(const struct inquiry *plan, const json_t *request);
/** Give the client @p result, and finish. @return true. */
bool inquiry_answer(struct inquiry *inquiry, json_t *result);
void inquiry_advance(struct connection *connection);
void inquiry_interrupt(struct connection *connection);
void inquiry_end(struct connection *connection);

#endif
