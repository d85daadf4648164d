/*
 * An actor's queries. Events go from the page straight to the handler, one at a time, so that none
 * is left in a mailbox when the query is cancelled or the actor restarts.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/query.h>

#include "actors/life/tie.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/queries/page.h"
#include "actors/queries/query.h"
#include "dataplane/error.h"

#define TURN_NS BRANT_US(500) /* Then the worker's other actors run. */
#define PAUSE_MIN_NS BRANT_US(500)
#define PAUSE_MAX_NS BRANT_MS(50)
#define OUTAGE_PAUSE_NS BRANT_MS(250)
/* A store may hold events back, so it is read this often even if nothing has been written. */
#define QUIET_READ_NS BRANT_SECONDS(1)

struct query_tie {
	struct tie tie;
	struct query *query;
};

/** It outlives its tie while it is being read or delivered. */
struct query {
	struct job job;
	/* The journal's, while `is_reading`. */
	struct cursor cursor;
	struct event_page page;

	struct host *host;
	struct query_tie *tie; /* NULL once it has ended. */
	struct timer timer;
	brant_query_options options;
	uint64_t demand;
	size_t charged_bytes;
	const brant_recorded *delivering;
	bool is_reading;
	bool is_over; /* Only the page and the end are left to deliver. */
	bool is_failing;
	uint64_t pause_ns;
	uint64_t read_ns;
	uint64_t writes_at_read;
	int rc;
	char *cause;
	size_t bytes;
	char key[]; /* The id, or the tag. */
};

static int read_page(struct job *job, const struct store *store, brant_error *error)
{
	struct query *query = (struct query *)job;

	return event_page_read(&query->page, &query->cursor, store, error);
}

static void drop_page(struct query *query)
{
	pool_refund(host_pool(query->host), query->charged_bytes);
	query->charged_bytes = 0;
	event_page_free(&query->page);
}

static void free_if_unused(struct query *query)
{
	if (query->tie || query->is_reading || query->delivering)
		return;
	drop_page(query);
	free(query->cause);
	pool_free(host_pool(query->host), query, query->bytes);
}

static void end_tie(struct host *host, struct tie *tie)
{
	struct query *query = ((struct query_tie *)tie)->query;

	timer_stop(&host->worker.timers, &query->timer);
	atomic_store(&query->job.is_cancelled, true);
	query->tie = NULL;
	tie_free(host, tie);
	free_if_unused(query);
}

static const struct tie_kind query_kind = { true, end_tie, end_tie };

static void step_after(struct query *query, uint64_t pause_ns)
{
	timer_start(&query->host->worker.timers, &query->timer,
		    time_after(host_clock_ns(query->host), pause_ns));
}

static void step_later(struct query *query)
{
	query->pause_ns = MIN(MAX(2 * query->pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
	step_after(query, query->pause_ns);
}

static void conclude(struct query *query, int rc, const char *cause)
{
	free(query->cause);
	query->is_over = true;
	query->rc = rc;
	query->cause = rc < 0 ? strdup(cause) : NULL;
}

static void refuse_event(struct query *query, const struct page_entry *entry, int rc,
			 const char *fault)
{
	char id[ID_TEXT_BYTES];
	brant_error error;

	error_format(&error, "event %" PRIu64 " of %s %s", entry->recorded.sequence,
		     id_text(entry->recorded.id, id), fault);
	conclude(query, rc, error.text);
	query->page.taken_bytes = query->page.size;
}

static uint64_t count_rejections(const struct host *host)
{
	const struct counter *counts = host->tally.dead_letters;

	return counter_read(&counts[BRANT_REASON_REJECTED]) +
	       counter_read(&counts[BRANT_REASON_OVER_BUDGET]) +
	       counter_read(&counts[BRANT_REASON_TOO_LARGE]) +
	       counter_read(&counts[BRANT_REASON_OUTBOX_FULL]);
}

static void deliver_event(struct query *query)
{
	const struct page_entry *entry = event_page_take(&query->page);
	struct host *host = query->host;
	uint32_t slot = query->tie->tie.slot;
	bool is_persistent = cell_affairs(&host->cells, slot)->is_persistent;
	uint64_t rejections = count_rejections(host);

	if (brant_is_control(entry->type)) {
		refuse_event(query, entry, -EBADMSG, "has the type of a control message");
		return;
	}
	query->demand -= query->demand != BRANT_NO_LIMIT;
	query->pause_ns = 0;
	query->delivering = &entry->recorded;
	deliver_notice(host, slot,
		       &(struct parcel){ .type = entry->type,
					 .size = entry->size,
					 .sender = host_nobody(host),
					 .data = entry->bytes },
		       query->options.name);
	query->delivering = NULL;
	/* Otherwise a projection would store a later offset, and never see this event again. */
	if (is_persistent && count_rejections(host) != rejections)
		refuse_event(query, entry, -ECANCELED, "was rejected by the actor that reads it");
}

static void deliver_end(struct query *query)
{
	struct host *host = query->host;
	uint32_t slot = query->tie->tie.slot;
	uint64_t name = query->options.name;
	union {
		struct brant_query_ended head;
		char bytes[sizeof(struct brant_query_ended) + sizeof(brant_error)];
	} ended = { { query->rc, query->cursor.history.last, query->cursor.history.trimmed } };
	char *text = ended.bytes + sizeof(ended.head);

	snprintf(text, sizeof(brant_error), "%s", query->cause ?: "");
	end_tie(host, &query->tie->tie);
	deliver_notice(host, slot,
		       &(struct parcel){ .type = BRANT_ID(brant_query_ended),
					 .size = sizeof(ended.head) + strlen(text) + 1,
					 .sender = host_nobody(host),
					 .data = &ended },
		       name);
}

static bool actor_is_ready(const struct query *query)
{
	const struct host *host = query->host;
	const struct mailbox *mailbox = cell_mailbox(&host->cells, query->tie->tie.slot);

	return !host->is_fenced &&
	       cell_phase(&host->cells, query->tie->tie.slot) == PHASE_RUNNING &&
	       !(mailbox && mailbox->is_paused);
}

/* At its end, a feed of a store that only this node writes need not be read until that has. */
static void read_if_worthwhile(struct query *query)
{
	uint64_t now_ns = host_clock_ns(query->host);
	struct journal_status status;

	journal_read_status(query->host->system, &status);
	if (query->cursor.is_at_end && status.backend && !status.backend->is_shared &&
	    status.counters[JOURNAL_WRITES] == query->writes_at_read &&
	    now_ns - query->read_ns < QUIET_READ_NS) {
		step_later(query);
		return;
	}
	query->writes_at_read = status.counters[JOURNAL_WRITES];
	query->read_ns = now_ns;
	query->is_reading = true;
	journal_submit(query->host, &query->job);
}

static bool has_event(const struct query *query)
{
	return event_page_has_more(&query->page);
}

static void take_turn(struct query *query)
{
	uint64_t until_ns = host_clock_ns(query->host) + TURN_NS;

	while (query->tie && has_event(query) && query->demand && actor_is_ready(query) &&
	       host_clock_ns(query->host) < until_ns)
		deliver_event(query);
	if (!query->tie) {
		free_if_unused(query);
	} else if (!has_event(query) && !query->is_over) {
		drop_page(query);
		read_if_worthwhile(query);
	} else if (has_event(query) && !query->demand) {
		return;
	} else if (!actor_is_ready(query)) {
		signal_send(query->host, host_ref(query->host, query->tie->tie.slot), SIGNAL_QUERY,
			    &query->options.name, sizeof(query->options.name), NEED_PROMISED);
	} else if (has_event(query)) {
		step_after(query, 0);
	} else {
		deliver_end(query);
	}
}

static void step(struct timer *timer)
{
	struct query *query = CONTAINER_OF(timer, struct query, timer);

	if (!query->is_reading)
		take_turn(query);
}

void query_take_turn(struct host *host, uint32_t slot, const brant_msg *signal)
{
	const uint64_t *name = brant_msg_data(signal);
	struct query_tie *tie = tie_find(host, slot, &query_kind, (brant_ref){ *name, 0 });

	if (!tie)
		return;
	timer_stop(&host->worker.timers, &tie->query->timer);
	step(&tie->query->timer);
}

static bool may_pass(int rc)
{
	return rc != -EBADMSG && rc != -ENODATA && rc != -EPROTONOSUPPORT && rc != -ERANGE;
}

static void page_done(struct host *host, struct job *job, bool is_discarded)
{
	struct query *query = (struct query *)job;
	bool waits = job->rc < 0 && query->options.is_live && may_pass(job->rc);

	query->is_reading = false;
	if (is_discarded || !query->tie) {
		free_if_unused(query);
		return;
	}
	if (pool_charge(host_pool(host), query->page.capacity, NEED_PROMISED))
		query->charged_bytes = query->page.capacity;
	if (waits && !query->is_failing)
		names_log(host, query->tie->tie.slot, BRANT_WARNING,
			  "a query waits for the journal: %s", job_cause(job));
	query->is_failing = waits;
	if (waits) {
		query->cursor.is_at_end = false;
		step_after(query, OUTAGE_PAUSE_NS);
		return;
	}
	if (job->rc < 0 || cursor_is_spent(&query->cursor) ||
	    (query->cursor.is_at_end && !query->options.is_live))
		conclude(query, job->rc, job->rc < 0 ? job_cause(job) : NULL);
	if (query->page.size || query->is_over || !query->cursor.is_at_end)
		step_after(query, 0);
	else
		step_later(query);
}

static struct query *find(const brant_ctx *ctx, uint64_t name)
{
	uint32_t slot = host_caller(host_of(ctx));
	struct query_tie *tie = slot == SLOT_NONE ? NULL
						  : tie_find(host_of(ctx), slot, &query_kind,
							     (brant_ref){ name, 0 });

	return tie ? tie->query : NULL;
}

/* @p cursor borrows @p key, which is its id or its tag. */
static int begin(brant_ctx *ctx, struct cursor cursor, brant_bytes key,
		 const brant_query_options *given, size_t options_size)
{
	struct host *host = host_of(ctx);
	size_t bytes = sizeof(struct query) + key.size + 1;
	brant_query_options options;
	struct query *query;
	int rc = options_read(&options, sizeof(options), given, options_size);

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	if (rc < 0 || !key.data || !key.size || options.name >= BRANT_FIRST_RESERVED_TAG ||
	    key.size > (cursor.tag ? BRANT_TAG_MAX : BRANT_JOURNAL_ID_MAX))
		return rc ?: -EINVAL;
	if (!host->system->journal)
		return -ENODEV;
	query = pool_alloc(host_pool(host), bytes, NEED_ORDINARY);
	if (!query)
		return -ENOBUFS;
	*query = (struct query){ .job = { .run = read_page, .done = page_done },
				 .cursor = cursor,
				 .host = host,
				 .timer.fire = step,
				 .options = options,
				 .demand = options.is_on_demand ? 0 : BRANT_NO_LIMIT,
				 .bytes = bytes };
	*(char *)mempcpy(query->key, key.data, key.size) = '\0';
	query->cursor.tag = cursor.tag ? query->key : NULL;
	query->cursor.history.id = (brant_bytes){ query->key, key.size };
	query->cursor.is_live = options.is_live;
	brant_query_cancel(ctx, options.name);
	query->tie = tie_create(host, host_caller(host), &query_kind,
				(brant_ref){ options.name, 0 }, sizeof(*query->tie), NEED_PROMISED);
	query->tie->query = query;
	step_after(query, 0);
	return 0;
}

int brant_query_replay_sized(brant_ctx *ctx, brant_bytes id, uint64_t from, uint64_t to,
			     uint64_t max, const brant_query_options *options, size_t options_size)
{
	return begin(ctx, (struct cursor){ .next = from ?: 1, .to = to, .left = max }, id, options,
		     options_size);
}

int brant_query_feed_sized(brant_ctx *ctx, const char *tag, const brant_offset *after,
			   const brant_query_options *options, size_t options_size)
{
	struct cursor cursor = { .tag = tag, .left = BRANT_NO_LIMIT };

	if (after)
		cursor.after = *after;
	return begin(ctx, cursor, (brant_bytes){ tag, tag ? strnlen(tag, BRANT_TAG_MAX + 1) : 0 },
		     options, options_size);
}

const brant_recorded *brant_query_event(const brant_ctx *ctx)
{
	const struct query *query = find(ctx, brant_tag(ctx));

	return query ? query->delivering : NULL;
}

static int explain_absence(const brant_ctx *ctx)
{
	return host_caller(host_of(ctx)) == SLOT_NONE ? -EPERM : -ENOENT;
}

int brant_query_request(brant_ctx *ctx, uint64_t name, uint64_t count)
{
	struct query *query = find(ctx, name);

	if (!query)
		return explain_absence(ctx);
	query->demand += MIN(count, BRANT_NO_LIMIT - query->demand);
	if (!query->is_reading && !query->delivering && has_event(query))
		step_after(query, 0);
	return 0;
}

int brant_query_cancel(brant_ctx *ctx, uint64_t name)
{
	struct query *query = find(ctx, name);

	if (!query)
		return explain_absence(ctx);
	end_tie(host_of(ctx), &query->tie->tie);
	return 0;
}
