/* Parameters and results in PostgreSQL's binary form. */
#ifndef POSTGRESQL_WIRE_H
#define POSTGRESQL_WIRE_H

#include <brant/journal.h>
#include <endian.h>
#include <libpq-fe.h>
#include <string.h>
#include <sys/param.h>

#define PARAMETERS_MAX 12
#define ARRAY_HEAD_BYTES 20

/* The server's numbers for its types. */
enum element_type {
	TYPE_BYTEA = 17,
	TYPE_INT8 = 20,
	TYPE_INT4 = 23,
};

/** A bigint parameter that lasts to the end of the block. What is too large becomes the largest. */
#define BIGINT(value) \
	((brant_bytes){ &(uint64_t){ htobe64(MIN((uint64_t)(value), INT64_MAX)) }, 8 })

/** Fills memory that is known to be large enough. */
struct column {
	char *begin;
	char *end;
};

static inline void column_put(struct column *column, const void *data, size_t size)
{
	if (size)
		column->end = mempcpy(column->end, data, size);
}

static inline size_t column_size(const struct column *column)
{
	return column->end - column->begin;
}

static inline void array_begin(struct column *column, enum element_type type, size_t count)
{
	/* One dimension, no nulls, and subscripts from 0. */
	uint32_t head[] = { htobe32(1), 0, htobe32(type), htobe32(count), 0 };

	column_put(column, head, sizeof(head));
}

static inline void array_add(struct column *column, const void *data, size_t size)
{
	column_put(column, &(uint32_t){ htobe32(size) }, sizeof(uint32_t));
	column_put(column, data, size);
}

static inline void array_add_int4(struct column *column, uint32_t value)
{
	array_add(column, &(uint32_t){ htobe32(value) }, sizeof(value));
}

static inline void array_add_int8(struct column *column, uint64_t value)
{
	array_add(column, &(uint64_t){ htobe64(value) }, sizeof(value));
}

static inline uint64_t int8_at(const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return be64toh(value);
}

static inline brant_bytes field_bytes(const PGresult *result, int row, int field)
{
	return (brant_bytes){ PQgetvalue(result, row, field), PQgetlength(result, row, field) };
}

/** A bigint, or 0 for a null. */
static inline uint64_t field_number(const PGresult *result, int row, int field)
{
	brant_bytes bytes = field_bytes(result, row, field);

	return bytes.size == sizeof(uint64_t) ? int8_at(bytes.data) : 0;
}

#endif
