/*
 * The capture command. Each lcore fills one buffer while the other is sent to the client, and
 * drops the frames that find it full. After the RESULT come ITEMs of whole tap records, and a
 * RESULT with the totals. Any frame from the client ends the capture.
 */
#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/clock.h"
#include "mgmt/control/command.h"

#define MEMORY_MAX_BYTES MIB(16)
#define BUDGET_SHARE 8
#define BUFFER_MIN_BYTES KIB(64)
#define BACKLOG_MAX_BYTES KIB(256) /* Also the most that one turn copies. */

struct spool {
	struct tap *tap;
	struct tap_buffer reading;
	size_t read_bytes;
	struct tap_buffer last; /* What the tap held when it closed. */
};

struct capture {
	uint64_t frames;
	uint64_t frames_max;
	uint64_t dropped;
	uint64_t dropped_last; /* After each queue's last record. */
	uint64_t deadline_ns;
	bool is_closed;
	bool is_interrupted;
	size_t memory_bytes;
	uint8_t *memory;
	unsigned spool_count;
	struct spool spools[SYSTEM_LCORES_MAX];
};

static uint64_t limit_in(const json_t *request, const char *key)
{
	json_int_t limit = integer_at(request, key);

	return limit > 0 ? (uint64_t)limit : INT64_MAX;
}

static void open_taps(struct capture *capture, const struct link *link, size_t buffer_bytes)
{
	for (unsigned i = 0; i < capture->spool_count; i++) {
		struct net_address own = { link->address.ip, link->address.port + i };
		uint8_t *bytes = capture->memory + 2 * i * buffer_bytes;
		struct spool *spool = &capture->spools[i];

		spool->tap = &link->queues[i]->tap;
		spool->reading = (struct tap_buffer){ bytes, buffer_bytes, 0 };
		tap_open(spool->tap, (struct tap_buffer){ bytes + buffer_bytes, buffer_bytes, 0 },
			 &own);
	}
}

static void close_taps(struct capture *capture)
{
	for (unsigned i = 0; i < capture->spool_count && !capture->is_closed; i++)
		capture->dropped_last +=
			tap_close(capture->spools[i].tap, &capture->spools[i].last);
	capture->is_closed = true;
}

static struct capture *create_capture(struct connection *connection, size_t memory_bytes)
{
	struct capture *capture;

	if (!connection_charge(connection, memory_bytes)) {
		connection_fail(
			connection, "over_budget",
			"the node's memory budget has no room for a capture's %zu KiB; raise "
			"memory.budget",
			memory_bytes / KIB(1));
		return NULL;
	}
	capture = malloc(sizeof(*capture) + memory_bytes);
	if (!capture) {
		connection_refund(connection, memory_bytes);
		connection_answer(connection, NULL);
		return NULL;
	}
	*capture = (struct capture){ .memory_bytes = memory_bytes,
				     .memory = (uint8_t *)(capture + 1) };
	return capture;
}

static void start_capture(struct connection *connection, const json_t *request)
{
	const brant_node *node = connection->node;
	unsigned lcores = brant_system_lcores(node->system);
	size_t share_bytes = MIN(node->system->budget.limit_bytes / BUDGET_SHARE, MEMORY_MAX_BYTES);
	size_t buffer_bytes = MAX(share_bytes / lcores / 2, BUFFER_MIN_BYTES);
	struct connection *other =
		connection_next_running(connection->control, capture_commands, NULL);
	struct capture *capture;

	if (!need_remoting(connection))
		return;
	if (other) {
		connection_fail(connection, "busy", "another capture is running; end it first");
		return;
	}
	capture = create_capture(connection, 2 * lcores * buffer_bytes);
	if (!capture)
		return;
	capture->frames_max = limit_in(request, "count");
	capture->deadline_ns = clock_now_ns(NULL) + limit_in(request, "duration_ns");
	capture->spool_count = lcores;
	open_taps(capture, node->link, buffer_bytes);
	connection->state = capture;
	connection_answer(connection, json_pack("{s:s, s:b}", "link", node->link->kind,
						"is_ethernet", node->config->port != NULL));
}

/* @return Its next record, or NULL if it has none now. */
static const struct tap_record *peek(struct spool *spool)
{
	return spool->read_bytes < spool->reading.used_bytes
		       ? (const struct tap_record *)(spool->reading.bytes + spool->read_bytes)
		       : NULL;
}

static void refill(const struct capture *capture, struct spool *spool)
{
	if (peek(spool))
		return;
	spool->read_bytes = spool->reading.used_bytes = 0;
	if (capture->is_closed) {
		spool->reading = spool->last;
		spool->last.used_bytes = 0;
	} else {
		tap_exchange(spool->tap, &spool->reading);
	}
}

/* @return The one whose next record is the oldest, or NULL if none has any. */
static struct spool *next_spool(struct capture *capture)
{
	struct spool *oldest = NULL;

	for (struct spool *at = capture->spools; at < capture->spools + capture->spool_count; at++)
		if (peek(at) && (!oldest || peek(at)->time_ns < peek(oldest)->time_ns))
			oldest = at;
	return oldest;
}

/* The records of one burst go as one item. */
static void put_burst(struct connection *connection, struct spool *spool)
{
	struct capture *capture = connection->state;
	const struct tap_record *first = peek(spool), *record;
	size_t size = 0;

	while ((record = peek(spool)) && record->time_ns == first->time_ns &&
	       capture->frames < capture->frames_max && size < WIRE_BUFFER_BYTES) {
		capture->frames++;
		capture->dropped += record->dropped;
		size += tap_record_bytes(record);
		spool->read_bytes += tap_record_bytes(record);
	}
	connection_put(connection, FRAME_ITEM, first, size);
}

/* @return Whether there was nothing to send. */
static bool put_records(struct connection *connection)
{
	struct capture *capture = connection->state;
	struct spool *spool;
	bool is_empty;

	for (unsigned i = 0; i < capture->spool_count; i++)
		refill(capture, &capture->spools[i]);
	is_empty = !next_spool(capture);
	while (capture->frames < capture->frames_max &&
	       bytes_size(&connection->out) < BACKLOG_MAX_BYTES && (spool = next_spool(capture))) {
		put_burst(connection, spool);
		if (!peek(spool))
			break; /* Its other buffer may be older than what the rest have. */
	}
	return is_empty;
}

static void drop_the_rest(struct capture *capture)
{
	for (struct spool *at = capture->spools; at < capture->spools + capture->spool_count; at++)
		for (refill(capture, at); peek(at); refill(capture, at)) {
			capture->dropped += 1 + peek(at)->dropped;
			at->read_bytes += tap_record_bytes(peek(at));
		}
}

static void advance_capture(struct connection *connection)
{
	struct capture *capture = connection->state;
	bool is_empty;

	if (bytes_size(&connection->in) || capture->is_interrupted ||
	    clock_now_ns(NULL) >= capture->deadline_ns)
		close_taps(capture);
	bytes_consume(&connection->in, bytes_size(&connection->in));
	is_empty = put_records(connection);
	if (capture->frames < capture->frames_max) {
		if (capture->is_interrupted)
			drop_the_rest(capture);
		else if (!capture->is_closed || !is_empty)
			return;
		capture->dropped += capture->dropped_last;
	}
	close_taps(capture);
	connection_answer(connection, json_pack("{s:I, s:I}", "frames", (json_int_t)capture->frames,
						"dropped", (json_int_t)capture->dropped));
	connection_finish(connection);
}

static void interrupt_capture(struct connection *connection)
{
	((struct capture *)connection->state)->is_interrupted = true;
	connection_wake(connection);
}

static void end_capture(struct connection *connection)
{
	struct capture *capture = connection->state;

	close_taps(capture);
	connection_refund(connection, capture->memory_bytes);
	free(capture);
}

const struct command capture_commands[] = {
	{ "capture", start_capture, advance_capture, interrupt_capture, end_capture },
	{ 0 },
};
