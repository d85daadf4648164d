/* Refs, messages and message types. Everything here is a value, and any thread may use it. */
#ifndef BRANT_MESSAGE_H
#define BRANT_MESSAGE_H

#include <brant/base.h>

/**
 * One incarnation of one actor. It means the same on every node, so it may sit inside a message.
 * Its fields are opaque. A zeroed ref is nobody.
 */
typedef struct brant_ref {
	uint64_t place;
	uint64_t cell;
} brant_ref;

#define BRANT_NOBODY ((brant_ref){ 0, 0 })

static inline bool brant_is_nobody(brant_ref ref)
{
	return ref.cell == 0;
}

static inline bool brant_ref_equal(brant_ref a, brant_ref b)
{
	return a.cell == b.cell && (a.place == b.place || a.cell == 0);
}

/** Payloads up to this size are copied with their message; larger ones travel by reference. */
#define BRANT_INLINE_MAX 1024

/** A received message, borrowed until its handler returns. Do not copy the struct. */
typedef struct brant_msg {
	uint32_t type;
	uint32_t size;
	brant_ref sender;
} brant_msg;

/** The payload: `size` bytes, aligned to 8, borrowed like the message. */
static inline const void *brant_msg_data(const brant_msg *msg)
{
	return msg->size <= BRANT_INLINE_MAX ? (const void *)(msg + 1)
					     : *(const void *const *)(msg + 1);
}

/** Ids below this one are Brant's own, as are names that begin with `brant_` or `push_`. */
#define BRANT_FIRST_USER_ID 0x1000

/** Ids from here, for 256, are for messages that Brant handles on the receiver's behalf. */
#define BRANT_FIRST_CONTROL_ID 0x100

static inline bool brant_is_control(uint32_t type)
{
	return type >> 8 == BRANT_FIRST_CONTROL_ID >> 8;
}

/** The built-in type `json`: any JSON text, unchanged, with no terminating NUL. */
#define BRANT_JSON 1

typedef enum brant_field_kind {
	BRANT_FIELD_BOOL = 1,
	BRANT_FIELD_SIGNED,
	BRANT_FIELD_UNSIGNED,
	BRANT_FIELD_FLOAT,
	BRANT_FIELD_REF,
	BRANT_FIELD_TEXT,  /* UTF-8 in a char array, padded with NULs, or in a char tail. */
	BRANT_FIELD_BYTES, /* Base64 in JSON. */
} brant_field_kind;

/** One field of a message, for JSON. Make it with the BRANT_FIELD macros. */
typedef struct brant_field {
	const char *name;
	uint32_t kind;
	uint32_t offset;
	uint32_t element_size;
	uint32_t count; /* 0 for a single value, the array's length, or BRANT_FIELD_IS_TAIL. */
	const void *reserved;
} brant_field;

#define BRANT_FIELD_IS_TAIL UINT32_MAX

/** A layout or an encoding with a stable id. Make it with BRANT_MESSAGE or its like. */
typedef struct brant_message_type {
	const char *name;
	uint32_t id;
	uint32_t size;
	uint32_t tail_offset;
	uint32_t tail_element_size; /* 0 without a tail. */
	const brant_field *fields;  /* Ends with a zeroed field; NULL if not described. */

	/* Of a type from <brant/codec.h>, whose payload is any number of bytes. */
	const struct brant_codec *codec;
	const void *schema;       /* For the codec. */
	size_t decoded_max_bytes; /* By default 1 MiB plus 64 times the payload, up to 128 MiB. */

	const void *reserved[1];
} brant_message_type;

/**
 * Declare `struct tag` a message type, at file scope or in a header:
 *
 *     BRANT_MESSAGE(greet, 0x1000);
 *     BRANT_MESSAGE(note, 0x1001, BRANT_TAIL(note, text),
 *                   BRANT_FIELDS(BRANT_FIELD(note, urgency), BRANT_TAIL_FIELD(note, text)));
 *
 * A layout never changes under its id. The struct needs no more than 8-byte alignment.
 */
#define BRANT_MESSAGE(tag, ...)                                                          \
	enum {                                                                           \
		brant_id_##tag = BRANT_FIRST_(__VA_ARGS__, 0)                            \
	};                                                                               \
	static const brant_message_type brant_type_##tag = { .name = #tag,               \
							     .size = sizeof(struct tag), \
							     .id = __VA_ARGS__ };        \
	static const brant_message_type *const brant_listed_##tag                        \
		__attribute__((used, section("brant_messages"))) = &brant_type_##tag;    \
	_Static_assert(_Alignof(struct tag) <= 8, "a message is aligned to 8 bytes at most")

/** Declare a message type that says all it has to say by arriving. */
#define BRANT_EMPTY_MESSAGE(tag, id) \
	struct tag {                 \
		char unused;         \
	};                           \
	BRANT_MESSAGE(tag, id, .fields = (const brant_field[]){ { 0 } })

/** The id of a message type: a constant, so it can be a `case`. */
#define BRANT_ID(tag) brant_id_##tag

/** In BRANT_MESSAGE: the struct ends in the flexible array @p member. */
#define BRANT_TAIL(tag, member)                      \
	.tail_offset = offsetof(struct tag, member), \
	.tail_element_size = sizeof(BRANT_MEMBER_(tag, member)[0])

/** In BRANT_MESSAGE: describe the fields, which gives the type a JSON form. */
#define BRANT_FIELDS(...) .fields = ((const brant_field[]){ __VA_ARGS__, { 0 } })

/* clang-format off */
/** A number, a bool or a ref. */
#define BRANT_FIELD(tag, member) \
	BRANT_FIELD_(tag, member, BRANT_MEMBER_(tag, member), 0)
/** A fixed array of those. An array of char is text, and one of uint8_t is bytes. */
#define BRANT_ARRAY_FIELD(tag, member) \
	BRANT_RUN_(tag, member, \
		   sizeof(BRANT_MEMBER_(tag, member)) / sizeof(BRANT_MEMBER_(tag, member)[0]))
/** The variable tail, read like an array. */
#define BRANT_TAIL_FIELD(tag, member) BRANT_RUN_(tag, member, BRANT_FIELD_IS_TAIL)

#define BRANT_FIRST_(first, ...) first
#define BRANT_MEMBER_(tag, member) (((struct tag *)0)->member)
#define BRANT_KIND_(value) _Generic((value), \
	bool: BRANT_FIELD_BOOL, brant_ref: BRANT_FIELD_REF, \
	float: BRANT_FIELD_FLOAT, double: BRANT_FIELD_FLOAT, \
	char: BRANT_FIELD_SIGNED, signed char: BRANT_FIELD_SIGNED, short: BRANT_FIELD_SIGNED, \
	int: BRANT_FIELD_SIGNED, long: BRANT_FIELD_SIGNED, long long: BRANT_FIELD_SIGNED, \
	unsigned char: BRANT_FIELD_UNSIGNED, unsigned short: BRANT_FIELD_UNSIGNED, \
	unsigned: BRANT_FIELD_UNSIGNED, unsigned long: BRANT_FIELD_UNSIGNED, \
	unsigned long long: BRANT_FIELD_UNSIGNED)
#define BRANT_FIELD_(tag, member, value, length) \
	{ #member, BRANT_KIND_(value), offsetof(struct tag, member), sizeof(value), length, NULL }
#define BRANT_RUN_(tag, member, length) \
	{ #member, \
	  _Generic(BRANT_MEMBER_(tag, member)[0], char: BRANT_FIELD_TEXT, \
		   unsigned char: BRANT_FIELD_BYTES, \
		   default: BRANT_KIND_(BRANT_MEMBER_(tag, member)[0])), \
	  offsetof(struct tag, member), sizeof(BRANT_MEMBER_(tag, member)[0]), length, NULL }
/* clang-format on */

/** Whether a payload of @p size bytes can be a @p type. */
static inline bool brant_type_fits(const brant_message_type *type, size_t size)
{
	if (!type->tail_element_size)
		return size == type->size;
	return size >= type->tail_offset &&
	       (type->tail_element_size == 1 ||
		(size - type->tail_offset) % type->tail_element_size == 0);
}

/** The payload, if @p msg has the id and a size of @p type; otherwise NULL. */
static inline const void *brant_as(const brant_msg *msg, const brant_message_type *type)
{
	if (msg->type != type->id || !brant_type_fits(type, msg->size))
		return NULL;
	return brant_msg_data(msg);
}

#define BRANT_AS(msg, tag) ((const struct tag *)brant_as(msg, &brant_type_##tag))

/** The number of elements in the tail of @p msg, which BRANT_AS has accepted. */
static inline size_t brant_tail_count(const brant_msg *msg, const brant_message_type *type)
{
	return type->tail_element_size ? (msg->size - type->tail_offset) / type->tail_element_size
				       : 0;
}

#define BRANT_TAIL_COUNT(msg, tag) brant_tail_count(msg, &brant_type_##tag)

#endif
