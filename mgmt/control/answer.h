/* The answer to one item, held until those before it have gone to the client. */
#ifndef MGMT_CONTROL_ANSWER_H
#define MGMT_CONTROL_ANSWER_H

#include "mgmt/control/command.h"

/** Its text counts toward the node's budget. All zeros is one that is not known yet. */
struct answer {
	bool is_known;
	bool is_failure;
	brant_reason reason; /* For a failure that has no text. */
	char *text;
	size_t size;
};

void answer_with_reason(struct answer *answer, brant_reason reason);
/** For a failure that the ledger has no reason for, such as "bad_json". */
void answer_with_failure(struct answer *answer, struct connection *connection, const char *reason,
			 const char *detail);
/** With a reply as JSON, or with why its ask failed. */
void answer_with_outcome(struct answer *answer, struct connection *connection,
			 const brant_msg *msg);

/** Queue it for the client. */
void answer_put(const struct answer *answer, struct connection *connection);
/** Free its text and make it unknown again. */
void answer_forget(struct answer *answer, struct connection *connection);

#endif
