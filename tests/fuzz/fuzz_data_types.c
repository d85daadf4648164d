/*
 * Two replicas of one type. The input is a run of pieces, updates, summaries, prunings and the
 * stored histories of a durable key.
 */
#include <errno.h>

#include "actors/persistence/memory.h"
#include "remoting/cluster/data/durable_format.h"
#include "remoting/cluster/data/types/crdt.h"
#include "remoting/wire/bytes.h"
#include "tests/fuzz/fuzz.h"

#define STEPS_MAX 32
#define RECORDS_MAX 8
#define BODY_MAX 256
#define HEADER_BYTES 12

static void read_all(const brant_value *value)
{
	size_t count = 0;
	int64_t number;

	brant_value_number(value, &number);
	FUZZ_CHECK(brant_value_bytes(value).size <= BRANT_DATA_REGISTER_MAX);
	for (brant_bytes key = { 0 }; brant_value_next(value, &key); count++) {
		brant_value inner = brant_value_at(value, key);

		FUZZ_CHECK(brant_value_contains(value, key));
		read_all(&inner);
	}
	FUZZ_CHECK(count == brant_value_count(value));
}

/** Merge a piece whose header, which a fuzzer would be slow to guess, is filled in. */
static int merge_records(struct crdt *crdt, struct fuzz_input body)
{
	uint8_t piece[HEADER_BYTES + BODY_MAX] = { 1, crdt_type(crdt) };
	unsigned counts = fuzz_number(&body, 1);

	store32(piece + 4, counts & 3);
	store32(piece + 8, counts >> 2 & 3);
	memcpy(piece + HEADER_BYTES, body.data, body.size);
	return crdt_merge_piece(crdt, piece, HEADER_BYTES + body.size, NULL);
}

static void send_pieces(struct crdt *to, const struct crdt *from)
{
	static uint8_t piece[CRDT_PIECE_MIN];

	for (struct crdt_cursor cursor = { 0 }; !cursor.is_done;) {
		size_t size = crdt_encode(from, &cursor, piece, sizeof(piece));

		FUZZ_CHECK(size <= crdt_size(from) && crdt_merge_piece(to, piece, size, NULL) >= 0);
	}
}

/** Update a twin too, which nothing shares, so that it may change in place. */
static int update(struct crdt *crdt, struct crdt_author author, struct fuzz_input body,
		  struct crdt *delta)
{
	static brant_change changes[BRANT_DATA_CHANGES_MAX];
	int count = crdt_changes_unpack(body.data, body.size, changes), rc;
	struct crdt *twin;

	if (count < 0)
		return count;
	twin = crdt_create(crdt_type(crdt), 3);
	send_pieces(twin, crdt);
	rc = crdt_update(crdt, changes, count, author, delta, NULL);
	FUZZ_CHECK(crdt_update(twin, changes, count, author, NULL, NULL) == rc &&
		   crdt_digest(twin) == crdt_digest(crdt));
	crdt_destroy(twin);
	return rc;
}

/** Add a record to @p history. Most are given their size and checksum, which no fuzzer guesses. */
static void store_record(void *store, brant_history *history, struct fuzz_input *body)
{
	alignas(struct record) uint8_t bytes[sizeof(struct record) + BODY_MAX];
	struct record *record = (struct record *)bytes;
	unsigned form = fuzz_number(body, 1);
	struct fuzz_input payload = fuzz_take(body, fuzz_number(body, 1));
	brant_entry entry = { .bytes = { bytes, sizeof(*record) + payload.size } };
	brant_append append = { history->id, history->epoch, ++history->last, &entry, 1, 0 };

	*record = (struct record){ .kind = form == 0xff ? RECORD_EVENT : RECORD_DATA,
				   .type = form == 0xfe ? 4 : DURABLE_CHANGES + form % 3,
				   .version = DURABLE_VERSION + (form == 0xfd),
				   .size = payload.size + (form == 0xfc) };
	memcpy(record->payload, payload.data, payload.size);
	record->payload[payload.size] = 0;
	record_seal(record, history->id, history->last);
	if (form >> 5 == 6)
		entry.bytes = (brant_bytes){ payload.data, payload.size };
	FUZZ_CHECK(memory_backend.append(store, &append, 1, NULL) == 0 && append.result == 0);
}

/** Store records, lose some from either end, and merge what is read back. */
static int merge_history(struct crdt *crdt, struct fuzz_input body)
{
	struct store store = { .backend = &memory_backend };
	brant_history history = { .id = brant_text(DURABLE_PREFIX "cluster/node/key") };
	struct durable_reading reading = { 0 };
	unsigned lost = fuzz_number(&body, 1);
	brant_bytes pieces, piece;
	int rc, changed = 0;

	FUZZ_CHECK(memory_backend.open(NULL, &store.self, NULL) == 0 &&
		   memory_backend.claim(store.self, &history, 1, NULL) == 0);
	for (unsigned i = 0; i < RECORDS_MAX && body.size; i++)
		store_record(store.self, &history, &body);
	FUZZ_CHECK(memory_backend.trim(store.self, history.id, lost & 3, NULL) == 0);
	history.last += lost >> 7;
	rc = durable_read(&store, &history, &reading, NULL);
	FUZZ_CHECK(rc == -EPROTONOSUPPORT || (rc == 0 && reading.last == history.last));
	pieces = (brant_bytes){ reading.bytes, rc == 0 ? reading.size : 0 };
	while (pieces_take(&pieces, &piece))
		changed |= merge_records(crdt, (struct fuzz_input){ piece.data, piece.size }) > 0;
	FUZZ_CHECK(pieces.size == 0 && reading.damaged <= reading.last);
	free(reading.bytes);
	memory_backend.close(store.self);
	return changed;
}

static void take_step(struct crdt *crdt, uint64_t node, unsigned kind, struct fuzz_input body)
{
	struct crdt *before = crdt_copy(crdt), *delta = NULL;
	int rc;

	if (kind == 0) {
		rc = crdt_merge_piece(crdt, body.data, body.size, NULL);
	} else if (kind == 1) {
		rc = merge_records(crdt, body);
	} else if (kind == 2) {
		delta = crdt_difference(crdt, body.data, body.size);
		rc = crdt_merge(crdt, delta, NULL);
		FUZZ_CHECK(rc == 0);
	} else if (kind == 3) {
		delta = crdt_create(crdt_type(crdt), 0);
		rc = crdt_prune(crdt, fuzz_number(&body, 8), node, delta);
	} else if (kind == 4) {
		rc = merge_history(crdt, body);
	} else {
		delta = crdt_create(crdt_type(crdt), 0);
		rc = update(crdt, (struct crdt_author){ node, kind }, body, delta);
	}
	FUZZ_CHECK((rc > 0) == (crdt_digest(crdt) != crdt_digest(before)));
	FUZZ_CHECK(!delta || (crdt_merge(before, delta, NULL) >= 0 &&
			      crdt_digest(before) == crdt_digest(crdt)));
	crdt_destroy(delta);
	crdt_destroy(before);
}

/** The answer to a summary of any size does all that a merge would. */
static void repair(struct crdt *to, const struct crdt *from, size_t capacity)
{
	uint8_t summary[BODY_MAX];
	struct crdt *delta = crdt_difference(from, summary, crdt_summarize(to, summary, capacity));
	struct crdt *joined = crdt_copy(to);

	send_pieces(to, delta);
	FUZZ_CHECK(crdt_merge(joined, from, NULL) >= 0 && crdt_digest(joined) == crdt_digest(to));
	crdt_destroy(joined);
	crdt_destroy(delta);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	brant_data_type type = BRANT_GCOUNTER + fuzz_number(&input, 1) % BRANT_FLAG;
	struct crdt *replicas[2] = { crdt_create(type, 1), crdt_create(type, 2) }, *joined;
	brant_value value;

	for (unsigned i = 0; i < STEPS_MAX && input.size; i++) {
		unsigned choice = fuzz_number(&input, 1), node = choice & 1, kind = choice >> 1 & 7;
		size_t body_size = fuzz_number(&input, 1);

		if (kind == 7)
			repair(replicas[node], replicas[!node], body_size);
		else
			take_step(replicas[node], node, kind, fuzz_take(&input, body_size));
	}
	joined = crdt_copy(replicas[0]);
	FUZZ_CHECK(crdt_merge(joined, replicas[1], NULL) >= 0);
	send_pieces(replicas[1], replicas[0]);
	FUZZ_CHECK(crdt_digest(joined) == crdt_digest(replicas[1]));
	value = crdt_value(joined);
	read_all(&value);
	crdt_destroy(joined);
	crdt_destroy(replicas[0]);
	crdt_destroy(replicas[1]);
	return 0;
}
