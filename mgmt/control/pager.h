/*
 * A command whose answer is read on the journal's threads, a page at a time. The next page is read
 * once the client has taken most of the last.
 */
#ifndef MGMT_CONTROL_PAGER_H
#define MGMT_CONTROL_PAGER_H

#include "mgmt/control/command.h"
#include "mgmt/control/spelling.h"

#define PAGER_FULL_BYTES KIB(256)

/** The start of a larger record, all of which is the journal's while it is busy. */
struct pager {
	struct job job;
	/** Put frames in `page`, and set `result` with the last. It may be repeated, as a job is.
	 */
	int (*read)(struct pager *pager, const struct store *store, brant_error *error);
	struct bytes page;
	json_t *result;
	bool is_idle; /* Set by `read` if there is nothing more for now. */
	bool prints_json;
	bool follows; /* It outlasts an outage, and ends well when the daemon stops. */

	/* The management thread's. */
	struct connection *connection; /* NULL once the client has gone. */
	bool is_busy;
	bool is_over;
	uint64_t due_ns;
	size_t charged_bytes;
};

/** Start the command. @return Its zeroed record of @p size bytes, or NULL if it has failed. */
void *pager_start(struct connection *connection, const json_t *request, size_t size,
		  int (*read)(struct pager *pager, const struct store *store, brant_error *error));
void pager_advance(struct connection *connection);
void pager_interrupt(struct connection *connection);
void pager_end(struct connection *connection);

#define PAGER_COMMAND(name, start)                                     \
	{                                                              \
		name, start, pager_advance, pager_interrupt, pager_end \
	}

/** In `read`: add a frame of text. @return 0 or -ENOMEM. */
int pager_print(struct pager *pager, enum frame_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);
/** The same for an item that is @p value, which it takes. */
int pager_print_json(struct pager *pager, json_t *value);
/** In `read`: end with @p result, which it takes. @return 0, or -ENOMEM for NULL. */
int pager_conclude(struct pager *pager, json_t *result);

/** The one-word reason for a failure of the journal. */
const char *journal_failure_reason(int rc);

#endif
