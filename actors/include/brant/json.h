/*
 * Reading JSON in place, with no tree and no allocation. A value is a span of the text, borrowed
 * like the text, which needs no terminating NUL.
 *
 * Thread: any. Errors: a lookup that finds nothing gives the absent value, which every call here
 * takes, so lookups chain. A getter that fails leaves its result alone. Each call takes time in
 * proportion to the span that it is given, and reads nothing outside it.
 */
#ifndef BRANT_JSON_H
#define BRANT_JSON_H

#include <brant/context.h>

/** A value's raw text, quotes and brackets included. Zeroed, it is the absent value. */
typedef struct brant_json {
	const char *text;
	size_t size;
} brant_json;

typedef enum brant_json_kind {
	BRANT_JSON_ABSENT,
	BRANT_JSON_NULL,
	BRANT_JSON_BOOL,
	BRANT_JSON_NUMBER,
	BRANT_JSON_STRING,
	BRANT_JSON_ARRAY,
	BRANT_JSON_OBJECT,
} brant_json_kind;

#define BRANT_JSON_DEPTH_MAX 1024

/** The value in @p text; absent unless all of it is JSON, within BRANT_JSON_DEPTH_MAX levels. */
BRANT_API brant_json brant_json_parse(const void *text, size_t size);

/**
 * The value in a message of the type `json`; absent for any other type. If the text is not JSON it
 * is absent too, and the message being handled becomes a dead letter, `malformed`.
 * Thread: the context's own.
 */
BRANT_API brant_json brant_json_of(brant_ctx *ctx, const brant_msg *msg);

BRANT_API brant_json_kind brant_json_kind_of(brant_json value);

/** The member of @p object whose unescaped key is @p key. Of a repeated key, the last. */
BRANT_API brant_json brant_json_get_n(brant_json object, const char *key, size_t key_size);

static inline brant_json brant_json_get(brant_json object, const char *key)
{
	return brant_json_get_n(object, key, strlen(key));
}

BRANT_API brant_json brant_json_at(brant_json array, size_t index);

/** Follow a JSON Pointer (RFC 6901), such as "/items/0/name". Each step is one lookup. */
BRANT_API brant_json brant_json_find(brant_json value, const char *pointer);

/** One member of an object, or one element of an array, whose key is then absent. */
typedef struct brant_json_item {
	brant_json key;
	brant_json value;
} brant_json_item;

/**
 * Step to the next item of an array or an object, in the order of the text:
 *
 *     for (brant_json_item item = { 0 }; brant_json_next(object, &item);)
 */
BRANT_API bool brant_json_next(brant_json container, brant_json_item *item);

BRANT_API bool brant_json_bool(brant_json value, bool *result);
/** @return Whether the number is whole and in range. It is read exactly, as are 1e3 and 2.0. */
BRANT_API bool brant_json_int64(brant_json value, int64_t *result);
BRANT_API bool brant_json_uint64(brant_json value, uint64_t *result);
/** The nearest double, in any locale. @return Whether it is a number, and not too big for one. */
BRANT_API bool brant_json_double(brant_json value, double *result);

/**
 * Unescape a string into @p buffer, as UTF-8 with a NUL after it; `value.size` bytes are always
 * enough. "\u0000" gives a NUL, and half of a surrogate pair gives U+FFFD.
 * @return Its length; -EINVAL if it is no string, or -ENOSPC, and then the buffer holds "".
 */
BRANT_API ptrdiff_t brant_json_string(brant_json value, char *buffer, size_t buffer_size);

/** Whether @p value is a string that unescapes to @p text. */
BRANT_API bool brant_json_equals_n(brant_json value, const char *text, size_t size);

static inline bool brant_json_equals(brant_json value, const char *text)
{
	return brant_json_equals_n(value, text, strlen(text));
}

#endif
