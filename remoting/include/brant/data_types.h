/*
 * The replicated data types: how to change one, and how to read one. Replicas that have seen the
 * same updates, in any order, hold the same value. Elements, keys and registers are bytes.
 *
 *	brant_change changes[] = {
 *		{ BRANT_DATA_AT, brant_text("items"), .type = BRANT_ORSET },
 *		{ BRANT_DATA_ADD, .value = brant_text("tea") },
 *		{ BRANT_DATA_AT, brant_text("cents"), .type = BRANT_PNCOUNTER },
 *		{ BRANT_DATA_INCREMENT, .amount = 250 },
 *	};
 *
 *	brant_value items = brant_value_at(cart, brant_text("items"));
 *
 *	for (brant_bytes item = { 0 }; brant_value_next(&items, &item);)
 *		pack(item);
 *
 * Thread: any. A value never changes, so several threads may read it at once.
 */
#ifndef BRANT_DATA_TYPES_H
#define BRANT_DATA_TYPES_H

#include <string.h>

#include <brant/base.h>

#define BRANT_DATA_ELEMENT_MAX 1024        /* Bytes in a set's element or a map's key. */
#define BRANT_DATA_REGISTER_MAX (32 << 10) /* Bytes in a register or an LWWMap's value. */
#define BRANT_DATA_CHANGES_MAX 256         /* In one update. */
#define BRANT_DATA_DEPTH_MAX 4             /* ORMaps inside one another. */
/* An update may not grow a value past these. Concurrent updates may, and then it can shrink. */
#define BRANT_DATA_ENTRIES_MAX 1000000  /* Elements, registers, and nodes' shares of counters. */
#define BRANT_DATA_BYTES_MAX (64 << 20) /* Of those entries, encoded. */

typedef enum brant_data_type {
	BRANT_GCOUNTER = 1, /* A number that only grows. */
	BRANT_PNCOUNTER,    /* A number that grows and shrinks. */
	BRANT_GSET,         /* A set that only grows. */
	BRANT_ORSET,        /* A set in which an add beats a concurrent remove. */
	BRANT_ORMAP,        /* From keys to values of any of these types. */
	BRANT_ORMULTIMAP,   /* From keys to ORSets. */
	BRANT_LWWMAP,       /* From keys to LWWRegisters. */
	BRANT_PNCOUNTERMAP, /* From keys to PNCounters. */
	BRANT_LWWREGISTER,  /* Bytes. The last writer wins, and the lower node wins a tie. */
	BRANT_FLAG,         /* Off, until it is on for good. */
} brant_data_type;

/** With a `key`, the first five apply to that entry of an ORMultiMap, LWWMap or PNCounterMap. */
typedef enum brant_data_verb {
	BRANT_DATA_INCREMENT = 1, /* A counter, by `amount`, which a PNCounter lets be negative. */
	BRANT_DATA_ADD,           /* `value` to a set. */
	BRANT_DATA_REMOVE,        /* `value` from an ORSet. */
	BRANT_DATA_SET,           /* A register to `value`. */
	BRANT_DATA_CLEAR,         /* An ORSet or a map. */
	BRANT_DATA_ENABLE,        /* A flag. */
	BRANT_DATA_REMOVE_KEY,    /* `key`, and all that it holds, from any map. */
	BRANT_DATA_AT,            /* The next change applies to the `type` at `key` of an ORMap. */
	BRANT_DATA_PUT = BRANT_DATA_SET, /* `value` at `key` of an LWWMap. */
} brant_data_verb;

/** An update is a list of these, applied in order, all or none. Unused fields must be zero. */
typedef struct brant_change {
	brant_data_verb verb;
	brant_bytes key; /* Never empty, where one is needed. */
	brant_bytes value;
	int64_t amount;
	brant_data_type type;
	uint64_t reserved[2];
} brant_change;

/** A string's bytes, without its terminator. */
static inline brant_bytes brant_text(const char *text)
{
	brant_bytes bytes = { text, strlen(text) };

	return bytes;
}

/**
 * A value as it was at one moment. It is borrowed from whatever gave it, as are the bytes and the
 * values that are read from it. Zero is empty. Read as a type that it is not, it is empty too.
 */
typedef struct brant_value {
	brant_data_type type;
	uint32_t path_size; /* This and the rest are private. */
	const void *path;
	void *root;
	uint64_t count;
	uint64_t reserved[2];
} brant_value;

/**
 * Read a counter.
 * @return 0; -EOVERFLOW if concurrent updates took it out of range, and then @p number is the
 *         nearest that fits; or -EPROTOTYPE if it is of another type.
 */
BRANT_API int brant_value_number(const brant_value *counter, int64_t *number);
BRANT_API bool brant_value_is_enabled(const brant_value *flag);
/** Read a register. The data is not aligned, and is NULL if it was never set. */
BRANT_API brant_bytes brant_value_bytes(const brant_value *lww_register);

/** Whether a set has this element, or a map this key. */
BRANT_API bool brant_value_contains(const brant_value *value, brant_bytes element);
/** How many elements or keys. For a value inside a map, this walks them. */
BRANT_API size_t brant_value_count(const brant_value *value);
/**
 * Step to the first element or key after @p element, in the order of their bytes; or to the
 * first of all if its data is NULL. @return Whether there is one.
 */
BRANT_API bool brant_value_next(const brant_value *value, brant_bytes *element);
/** What a map holds at @p key. Where that is nothing, it is empty, and in an ORMap of type 0. */
BRANT_API brant_value brant_value_at(const brant_value *map, brant_bytes key);

/** Own a value until brant_value_release(). This copies nothing, and cannot fail. */
BRANT_API brant_value brant_value_keep(const brant_value *value);
/** Give up what brant_value_keep() returned, and leave it zero. */
BRANT_API void brant_value_release(brant_value *value);

/** Such as "orset"; NULL if there is no such type. Ownership: static. */
BRANT_API const char *brant_data_type_name(brant_data_type type);

#endif
