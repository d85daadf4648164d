/* Two replicas of one type. The input is a run of pieces, updates, summaries and prunings. */
#include "remoting/cluster/data/types/crdt.h"
#include "remoting/wire/bytes.h"
#include "tests/fuzz/fuzz.h"

#define STEPS_MAX 32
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

static void take_step(struct crdt *crdt, uint64_t node, unsigned kind, struct fuzz_input body)
{
	static brant_change changes[BRANT_DATA_CHANGES_MAX];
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
	} else {
		delta = crdt_create(crdt_type(crdt), 0);
		rc = crdt_changes_unpack(body.data, body.size, changes);
		if (rc >= 0)
			rc = crdt_update(crdt, changes, rc, (struct crdt_author){ node, kind },
					 delta, NULL);
	}
	FUZZ_CHECK((rc > 0) == (crdt_digest(crdt) != crdt_digest(before)));
	FUZZ_CHECK(!delta || (crdt_merge(before, delta, NULL) >= 0 &&
			      crdt_digest(before) == crdt_digest(crdt)));
	crdt_destroy(delta);
	crdt_destroy(before);
}

static void send_pieces(struct crdt *to, const struct crdt *from)
{
	static uint8_t piece[CRDT_PIECE_MIN];

	for (struct crdt_cursor cursor = { 0 }; !cursor.is_done;) {
		size_t size = crdt_encode(from, &cursor, piece, sizeof(piece));

		FUZZ_CHECK(size <= crdt_size(from) && crdt_merge_piece(to, piece, size, NULL) >= 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	brant_data_type type = BRANT_GCOUNTER + fuzz_number(&input, 1) % BRANT_FLAG;
	struct crdt *replicas[2] = { crdt_create(type, 1), crdt_create(type, 2) }, *joined;
	brant_value value;

	for (unsigned i = 0; i < STEPS_MAX && input.size; i++) {
		unsigned choice = fuzz_number(&input, 1);

		take_step(replicas[choice & 1], choice & 1, choice >> 1 & 7,
			  fuzz_take(&input, fuzz_number(&input, 1)));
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
