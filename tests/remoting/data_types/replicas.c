#include "tests/remoting/data_types/replicas.h"

#include <inttypes.h>
#include <stdlib.h>

brant_error refusal;

static struct crdt *made[4096];
static size_t made_count;

struct crdt *replica_adopt(struct crdt *crdt)
{
	REQUIRE(crdt && made_count < ARRAY_COUNT(made));
	return made[made_count++] = crdt;
}

struct crdt *replica(brant_data_type type)
{
	return replica_adopt(crdt_create(type, made_count << 32));
}

struct crdt *replica_copy(const struct crdt *crdt)
{
	return replica_adopt(crdt_copy(crdt));
}

void replicas_free(void)
{
	while (made_count) {
		crdt_destroy(made[--made_count]);
		made[made_count] = NULL;
	}
}

brant_bytes encoded(const struct crdt *crdt)
{
	static uint8_t piece[MIB(4)];
	struct crdt_cursor cursor = { 0 };
	size_t size;

	REQUIRE(crdt_size(crdt) <= sizeof(piece));
	size = crdt_encode(crdt, &cursor, piece, crdt_size(crdt));
	REQUIRE(cursor.is_done);
	return (brant_bytes){ piece, size };
}

void send_to(struct crdt *to, const struct crdt *from)
{
	brant_bytes piece = encoded(from);
	uint64_t before = crdt_digest(to);
	int rc = crdt_merge_piece(to, piece.data, piece.size, NULL);

	CHECK_EQUAL(rc, crdt_digest(to) != before);
}

void exchange(struct crdt *a, struct crdt *b)
{
	send_to(a, b);
	send_to(b, a);
	REQUIRE(replicas_match(a, b));
}

bool replicas_match(const struct crdt *a, const struct crdt *b)
{
	brant_bytes first = encoded(a), second;
	void *kept = malloc(first.size);
	bool is_same;

	REQUIRE(kept);
	memcpy(kept, first.data, first.size);
	second = encoded(b);
	is_same = first.size == second.size && memcmp(kept, second.data, first.size) == 0;
	free(kept);
	CHECK_EQUAL(crdt_digest(a) == crdt_digest(b), is_same);
	return is_same;
}

static void describe(FILE *out, const brant_value *value)
{
	brant_bytes bytes = brant_value_bytes(value);
	size_t count = 0;
	int64_t number;

	if (brant_value_number(value, &number) != -EPROTOTYPE) {
		fprintf(out, " %" PRId64, number);
	} else if (value->type == BRANT_FLAG) {
		fputs(brant_value_is_enabled(value) ? " on" : " off", out);
	} else if (value->type == BRANT_LWWREGISTER) {
		fprintf(out, " %.*s", (int)bytes.size, bytes.data ? (const char *)bytes.data : "");
	} else {
		fputc('{', out);
		for (brant_bytes key = { 0 }; brant_value_next(value, &key); count++) {
			brant_value inner = brant_value_at(value, key);

			REQUIRE(brant_value_contains(value, key));
			fprintf(out, "%s%.*s", count ? "," : "", (int)key.size,
				(const char *)key.data);
			if (value->type == BRANT_ORMAP)
				fprintf(out, ":%s", brant_data_type_name(inner.type));
			if (inner.type)
				describe(out, &inner);
		}
		fputc('}', out);
	}
	CHECK_EQUAL(brant_value_count(value), count);
}

const char *value_text(const brant_value *value)
{
	static char text[KIB(16)];
	FILE *out = fmemopen(text, sizeof(text), "w");

	REQUIRE(out);
	describe(out, value);
	REQUIRE(fclose(out) == 0);
	return text + (text[0] == ' ');
}

const char *text_of(const struct crdt *crdt)
{
	brant_value value = crdt_value(crdt);

	return value_text(&value);
}
