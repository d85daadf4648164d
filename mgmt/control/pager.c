#include "mgmt/control/pager.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/error.h"

#define IDLE_PAUSE_NS BRANT_MS(40)

const char *journal_failure_reason(int rc)
{
	switch (rc) {
	case -EBADMSG:
		return "damaged";
	case -EPROTONOSUPPORT:
		return "newer_format";
	case -ENODATA:
		return "deleted";
	case -ENOMSG:
		return "unknown_id";
	case -ERANGE:
		return "foreign_offset";
	case -EEXIST:
		return "differs";
	case -ESTALE:
	case -EILSEQ:
		return "in_use";
	case -ENOTCONN:
		return "journal_unavailable";
	case -ENOMEM:
		return "no_memory";
	default:
		return "journal_failed";
	}
}

int pager_print(struct pager *pager, enum frame_kind kind, const char *format, ...)
{
	va_list arguments;
	char *text;
	int rc;

	va_start(arguments, format);
	rc = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (rc < 0)
		return -ENOMEM;
	rc = frame_put(&pager->page, kind, text, rc);
	free(text);
	return rc;
}

int pager_print_json(struct pager *pager, json_t *value)
{
	return frame_put_json(&pager->page, FRAME_ITEM, value);
}

int pager_conclude(struct pager *pager, json_t *result)
{
	pager->result = result;
	return result ? 0 : -ENOMEM;
}

static int read_page(struct job *job, const struct store *store, brant_error *error)
{
	struct pager *pager = (struct pager *)job;
	int rc = pager->read(pager, store, error);

	if (rc == -ENOMEM)
		error_format(error, "the daemon is out of memory");
	/* A repeat would add to the page without bound. */
	return rc == -ENOTCONN && bytes_size(&pager->page) ? 0 : rc;
}

static void pager_free(struct pager *pager)
{
	bytes_free(&pager->page);
	json_decref(pager->result);
	free(pager);
}

static void pass_on(struct pager *pager)
{
	struct connection *connection = pager->connection;
	struct frame frame;

	for (; frame_peek(&pager->page, SIZE_MAX, &frame) > 0; frame_consume(&pager->page, &frame))
		connection_put(connection, frame.kind, frame.data, frame.size);
	if (!pager->follows)
		connection_put(connection, FRAME_PROGRESS, NULL, 0);
}

static void page_done(struct host *host, struct job *job, bool is_discarded)
{
	struct pager *pager = (struct pager *)job;
	struct connection *connection = pager->connection;
	bool waits = pager->follows && job->rc == -ENOTCONN;

	pager->is_busy = false;
	if (is_discarded || !connection) {
		pager_free(pager);
		return;
	}
	connection_wake(connection);
	if (!connection_charge(connection, bytes_size(&pager->page))) {
		connection_fail(connection, "over_budget",
				"the node's memory budget has no room for a page of the journal; "
				"raise memory.budget");
		return;
	}
	pager->charged_bytes = bytes_size(&pager->page);
	pager->due_ns = pager->is_idle || waits ? host_clock_ns(host) + IDLE_PAUSE_NS : 0;
	pager->is_over = pager->result || (job->rc < 0 && !waits);
	if (job->rc < 0 && !waits)
		pager_print(pager, FRAME_FAILURE, "%s %s", journal_failure_reason(job->rc),
			    job_cause(job));
	pass_on(pager);
	if (pager->result)
		connection_answer(connection, json_incref(pager->result));
}

void *pager_start(struct connection *connection, const json_t *request, size_t size,
		  int (*read)(struct pager *pager, const struct store *store, brant_error *error))
{
	struct pager *pager = calloc(1, size);

	connection_answer(connection, pager ? json_object() : NULL);
	if (!pager)
		return NULL;
	*pager = (struct pager){ .job = { .run = read_page, .done = page_done },
				 .read = read,
				 .prints_json = flag_at(request, "json"),
				 .connection = connection };
	connection->state = pager;
	return pager;
}

/* A finished connection has a deadline, so it finishes only when a slow client has had it all. */
void pager_advance(struct connection *connection)
{
	struct pager *pager = connection->state;

	if (pager->is_over && !bytes_size(&connection->out))
		connection_finish(connection);
	if (pager->is_busy || pager->is_over || bytes_size(&connection->out) >= WIRE_BUFFER_BYTES ||
	    clock_now_ns(NULL) < pager->due_ns)
		return;
	connection_refund(connection, pager->charged_bytes);
	pager->charged_bytes = 0;
	pager->is_busy = true;
	journal_submit(host_of(connection->ctx), &pager->job);
}

void pager_interrupt(struct connection *connection)
{
	struct pager *pager = connection->state;

	connection_wake(connection);
	if (pager->is_over)
		return;
	if (pager->follows)
		connection_answer(connection, json_object());
	else
		connection_fail(connection, "stopping", "the daemon is stopping");
	connection_finish(connection);
}

void pager_end(struct connection *connection)
{
	struct pager *pager = connection->state;

	connection_refund(connection, pager->charged_bytes);
	pager->connection = NULL;
	atomic_store(&pager->job.is_cancelled, true);
	if (!pager->is_busy)
		pager_free(pager);
}
