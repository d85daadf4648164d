#include "remoting/cluster/data/durable_format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "dataplane/grow.h"

#define PAGE_MAX 1024

brant_bytes durable_key_of(brant_bytes id)
{
	const char *at = id.data, *end = at + id.size;

	for (unsigned slashes = 0; at < end && slashes < 3;)
		slashes += *at++ == '/';
	return (brant_bytes){ at, end - at };
}

void pieces_add(struct host *host, struct scroll *pieces, brant_bytes piece)
{
	uint32_t size = piece.size;
	char *to = scroll_extend(host, pieces, sizeof(size) + size, 1, NEED_PROMISED);

	memcpy(mempcpy(to, &size, sizeof(size)), piece.data, size);
}

bool pieces_take(brant_bytes *pieces, brant_bytes *piece)
{
	uint32_t size;

	if (pieces->size < sizeof(size))
		return false;
	memcpy(&size, pieces->data, sizeof(size));
	if (pieces->size - sizeof(size) < size)
		return false;
	*piece = (brant_bytes){ (const char *)pieces->data + sizeof(size), size };
	*pieces = (brant_bytes){ (const char *)piece->data + size,
				 pieces->size - sizeof(size) - size };
	return true;
}

uint32_t durable_draft(struct host *host, struct scroll *records, const brant_history *history,
		       enum durable_record type, brant_bytes pieces)
{
	uint64_t time_ns = entity_time_ns(host);
	uint32_t count = 0;

	for (size_t at = 0, size; at < pieces.size; at += size) {
		struct record *record;

		size = MIN(pieces.size - at, DURABLE_PAYLOAD_MAX_BYTES);
		record = scroll_extend(host, records, sizeof(*record) + size, 8, NEED_PROMISED);
		*record = (struct record){ .kind = RECORD_DATA,
					   .type = at ? DURABLE_CONTINUED : type,
					   .version = DURABLE_VERSION,
					   .size = size,
					   .time_ns = time_ns };
		memcpy(record->payload, (const char *)pieces.data + at, size);
		record_seal(record, history->id, history->last + ++count);
	}
	return count;
}

static int add_bytes(struct durable_reading *reading, const void *bytes, size_t size)
{
	size_t end = reading->size + size;

	if (grow_block(&reading->bytes, &reading->capacity, reading->size, end + 1) < 0)
		return -ENOMEM;
	memcpy(reading->bytes + reading->size, bytes, size);
	reading->size = end;
	return 0;
}

static int explain(int fault, uint64_t sequence, brant_error *error)
{
	if (fault == -ENOMEM)
		return error_set(error, fault, "there is no memory to read it");
	return error_set(error, fault, "record %" PRIu64 " %s", sequence, record_fault(fault));
}

struct reader {
	struct durable_reading *reading;
	size_t write_at; /* Where the pieces of the present write begin. */
	bool is_in_write;
	bool is_in_whole;
	struct durable_reading spoilt; /* A damaged record, until it has been set aside. */
	bool has_spoilt;
	int fault;
};

/* Damage may have cut the write's last piece short. */
static void end_write(struct reader *reader)
{
	struct durable_reading *reading = reader->reading;
	brant_bytes rest, piece;

	if (!reader->is_in_write)
		return;
	rest = (brant_bytes){ reading->bytes + reader->write_at, reading->size - reader->write_at };
	while (pieces_take(&rest, &piece))
		continue;
	reading->size -= rest.size;
	if (rest.size)
		reading->damaged = reading->last;
	reader->is_in_write = false;
}

static void note_damage(struct reader *reader, uint64_t sequence)
{
	end_write(reader);
	reader->reading->damaged = reader->reading->last = sequence;
}

static int take_sound(struct reader *reader, const brant_stored *stored)
{
	struct durable_reading *reading = reader->reading;
	struct record head;

	memcpy(&head, stored->bytes.data, sizeof(head));
	if (head.kind != RECORD_DATA || head.version != DURABLE_VERSION || !head.type ||
	    head.type > DURABLE_CONTINUED)
		return -EPROTONOSUPPORT;
	if (head.type != DURABLE_CONTINUED) {
		end_write(reader);
		reader->is_in_write = true;
		reader->is_in_whole = head.type == DURABLE_WHOLE;
		if (reader->is_in_whole)
			*reading = (struct durable_reading){ reading->bytes,
							     .capacity = reading->capacity };
		reader->write_at = reading->size;
	}
	reading->stored_bytes += stored->bytes.size;
	if (!reader->is_in_write) {
		reading->damaged = reading->damaged ?: stored->sequence - 1;
		return 0;
	}
	reading->whole_bytes += reader->is_in_whole ? head.size : 0;
	return add_bytes(reading, (const char *)stored->bytes.data + sizeof(head), head.size);
}

static bool take_record(void *argument, const brant_stored *stored)
{
	struct reader *reader = argument;
	int rc = record_check(stored);

	if (stored->sequence != reader->reading->last + 1)
		note_damage(reader, stored->sequence - 1);
	if (rc == -EBADMSG) {
		note_damage(reader, stored->sequence);
		reader->has_spoilt = true;
		reader->fault = add_bytes(&reader->spoilt, stored->bytes.data, stored->bytes.size);
		return false;
	}
	reader->fault = rc ?: take_sound(reader, stored);
	reader->reading->last = stored->sequence;
	return reader->fault == 0;
}

static int read_page(const struct store *store, brant_bytes id, struct reader *reader,
		     brant_error *error)
{
	const struct durable_reading *reading = reader->reading;
	int rc = store->backend->replay(store->self, id, reading->last + 1, UINT64_MAX, PAGE_MAX,
					take_record, reader, error);

	if (rc == 0 && reader->fault < 0)
		rc = explain(reader->fault, reading->last, error);
	if (rc == 0 && reader->has_spoilt)
		rc = store->backend->save_snapshot(
			store->self,
			&(brant_stored){ id, reading->last,
					 .bytes = { reader->spoilt.bytes, reader->spoilt.size } },
			error);
	free(reader->spoilt.bytes);
	reader->spoilt = (struct durable_reading){ 0 };
	reader->has_spoilt = false;
	return rc;
}

/* It reads past `last`, since a process that is still ending may have compacted the history. */
int durable_read(const struct store *store, const brant_history *history,
		 struct durable_reading *reading, brant_error *error)
{
	struct reader reader = { .reading = reading };

	free(reading->bytes);
	*reading = (struct durable_reading){ .last = history->trimmed };
	for (uint64_t before = UINT64_MAX; reading->last != before;) {
		int rc;

		before = reading->last;
		rc = read_page(store, history->id, &reader, error);
		if (rc < 0)
			return rc;
	}
	end_write(&reader);
	if (reading->last < history->last)
		note_damage(&reader, history->last);
	return 0;
}

struct lister {
	struct durable_reading *reading;
	const char *prefix;
	unsigned seen;
	int fault;
	size_t next_size;
	char next[BRANT_JOURNAL_ID_MAX + 1];
};

static bool take_history(void *argument, const brant_history *history)
{
	struct lister *lister = argument;
	struct durable_span span = { history->trimmed, history->last };
	brant_bytes id = history->id;
	uint32_t size = sizeof(span) + id.size;

	if (id.size < strlen(lister->prefix) || id.size > BRANT_JOURNAL_ID_MAX ||
	    memcmp(id.data, lister->prefix, strlen(lister->prefix)) != 0)
		return false;
	lister->seen++;
	*(char *)mempcpy(lister->next, id.data, id.size) = '\0';
	lister->next_size = id.size + 1;
	if (history->last > history->trimmed)
		lister->fault = add_bytes(lister->reading, &size, sizeof(size))
					?: add_bytes(lister->reading, &span, sizeof(span))
					?: add_bytes(lister->reading, id.data, id.size);
	return lister->fault == 0;
}

int durable_list(const struct store *store, const char *prefix, char from[BRANT_JOURNAL_ID_MAX + 1],
		 size_t *from_size, struct durable_reading *reading, brant_error *error)
{
	struct lister lister = { .reading = reading, .prefix = prefix };
	int rc;

	reading->size = 0;
	rc = store->backend->list(store->self, (brant_bytes){ from, *from_size }, PAGE_MAX,
				  take_history, &lister, error);
	if (rc < 0 || lister.fault < 0)
		return rc ?: explain(lister.fault, 0, error);
	*from_size = lister.seen == PAGE_MAX ? lister.next_size : 0;
	memcpy(from, lister.next, *from_size);
	return 0;
}
