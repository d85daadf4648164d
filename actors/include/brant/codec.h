/*
 * Message types with a codec. The sender hands over an object, the payload is its encoding, and a
 * handler decodes it. In between it is an ordinary message, on one node or across several.
 */
#ifndef BRANT_CODEC_H
#define BRANT_CODEC_H

#include <brant/json.h>
#include <brant/send.h>

/**
 * Declare a type whose objects are of the C type @p object_type, at file scope or in a header:
 *
 *     BRANT_CODED_MESSAGE(route, 0x1010, struct route, .codec = &route_codec);
 *
 * It may also set `.schema` and `.decoded_max_bytes`. BRANT_ID works with it; BRANT_AS and
 * BRANT_TELL, which would take its bytes for a struct, do not compile.
 */
#define BRANT_CODED_MESSAGE(tag, type_id, object_type, ...)                            \
	enum {                                                                         \
		brant_id_##tag = (type_id)                                             \
	};                                                                             \
	static const brant_message_type brant_coded_##tag = {                          \
		.name = #tag, .id = (type_id), .tail_element_size = 1, __VA_ARGS__     \
	};                                                                             \
	static const brant_message_type *const brant_listed_##tag                      \
		__attribute__((used, section("brant_messages"))) = &brant_coded_##tag; \
	typedef object_type brant_object_##tag

/**
 * Declare `struct tag`, which has no tail, a type that travels as a JSON object. A receiver skips
 * the members that it lacks, and leaves zero the fields that are missing or null.
 *
 *     BRANT_JSON_MESSAGE(login, 0x1011, BRANT_ARRAY_FIELD(login, user), BRANT_FIELD(login, pin));
 */
#define BRANT_JSON_MESSAGE(tag, type_id, ...)                                               \
	static const brant_message_type brant_layout_##tag = { .name = #tag,                \
							       .id = (type_id),             \
							       .size = sizeof(struct tag),  \
							       BRANT_FIELDS(__VA_ARGS__) }; \
	BRANT_CODED_MESSAGE(tag, type_id, struct tag, .codec = &brant_json_codec,           \
			    .schema = &brant_layout_##tag)

/** The `brant_message_type *` of a type that has a codec. */
#define BRANT_CODED_TYPE(tag) (&brant_coded_##tag)
#define BRANT_OBJECT_(tag, ...) BRANT_CODED_TYPE(tag), ((const brant_object_##tag *){ __VA_ARGS__ })

/*
 * Sending and receiving. Thread: the context's own, or -EPERM.
 */

/** BRANT_TELL_OBJECT(ctx, desk, order, &order) */
#define BRANT_TELL_OBJECT(ctx, to, tag, ...) \
	brant_tell_object(ctx, to, BRANT_OBJECT_(tag, __VA_ARGS__))
#define BRANT_REPLY_OBJECT(ctx, tag, ...) brant_reply_object(ctx, BRANT_OBJECT_(tag, __VA_ARGS__))

/** @return As brant_tell(); also -EINVAL, or the codec's own error, if it refuses the object. */
BRANT_API int brant_tell_object(brant_ctx *ctx, brant_ref to, const brant_message_type *type,
				const void *object);
BRANT_API int brant_reply_object(brant_ctx *ctx, const brant_message_type *type,
				 const void *object);

/**
 * Make an object the body of a letter, for an ask, a timer or any other send:
 *
 *     rc = BRANT_ENCODE(ctx, &letter, order, &order);
 *
 * Ownership: the letter borrows its data until the context encodes another object, or the handler
 * returns. @return As brant_tell_object().
 */
#define BRANT_ENCODE(ctx, letter, tag, ...) \
	brant_encode(ctx, letter, BRANT_OBJECT_(tag, __VA_ARGS__))
BRANT_API int brant_encode(brant_ctx *ctx, brant_letter *letter, const brant_message_type *type,
			   const void *object);

/**
 * The object in @p msg, or NULL if it is of another type. If it cannot be decoded the result is
 * NULL too, and the message being handled becomes a dead letter: `malformed`, `too_large` or
 * `over_budget`. brant_unhandled() then does nothing.
 * Ownership: borrowed until the handler returns. Outside a handler, for as long as @p msg, and only
 * until the thread decodes again.
 */
#define BRANT_DECODE(ctx, msg, tag) \
	((const brant_object_##tag *)brant_decode_msg(ctx, msg, BRANT_CODED_TYPE(tag)))
BRANT_API const void *brant_decode_msg(brant_ctx *ctx, const brant_msg *msg,
				       const brant_message_type *type);

/**
 * The same for bytes from anywhere, which the object may point into. It makes no dead letter.
 * @return 0; -EBADMSG; -EMSGSIZE past the type's limit; -ENOBUFS; -EINVAL if it has no codec.
 */
BRANT_API int brant_decode(brant_ctx *ctx, const brant_message_type *type, const void *data,
			   size_t size, const void **object);

/*
 * Writing a codec. Its functions run on any thread, several at once, and must not block. An arena
 * and an output are borrowed for one call. Each remembers a failure, which Brant then reports.
 */

typedef struct brant_arena brant_arena;
typedef struct brant_output brant_output;

/** Each function gets the type's `schema`. It must outlive the system. */
typedef struct brant_codec {
	const char *name;
	/** @return 0 or a negative errno. */
	int (*encode)(const void *schema, const void *object, brant_output *output);
	/**
	 * It must be safe on any bytes. The object lives in @p arena, and may point into @p data.
	 * @return NULL if the bytes are malformed or the arena refuses.
	 */
	const void *(*decode)(const void *schema, const void *data, size_t size,
			      brant_arena *arena);

	/* Optional: the JSON form, for brantctl and the test kit. */

	/** @return 0 or a negative errno. */
	int (*to_json)(const void *schema, const void *object, brant_output *output);
	/** @return As `decode`, with the cause in @p error, which is never NULL. */
	const void *(*from_json)(const void *schema, brant_json value, brant_arena *arena,
				 brant_error *error);

	const void *reserved[4];
} brant_codec;

/** The codec of BRANT_JSON_MESSAGE. */
BRANT_API extern const brant_codec brant_json_codec;

/** @return @p count zeroed elements, aligned to 16; NULL past the type's limit or the budget. */
BRANT_API void *brant_arena_alloc(brant_arena *arena, size_t count, size_t element_size);

/** Append @p size bytes, to be filled before the next call. @return NULL if there is no room. */
BRANT_API void *brant_output_extend(brant_output *output, size_t size);
BRANT_API void brant_output_write(brant_output *output, const void *data, size_t size);
BRANT_API void brant_output_text(brant_output *output, const char *text);

/**
 * Append the JSON form that a struct's field of @p kind has. @p size is that of the one number,
 * bool or ref at @p data, or of all the text or bytes.
 */
BRANT_API void brant_output_json(brant_output *output, brant_field_kind kind, const void *data,
				 size_t size);
/**
 * The reverse, into `*size` bytes at @p data. For text and bytes that is the room, and becomes the
 * length; `value.size` is always enough.
 * @return 0, -EINVAL with what was wanted in @p error, or -ENOMEM.
 */
BRANT_API int brant_json_convert(brant_json value, brant_field_kind kind, void *data, size_t *size,
				 brant_error *error);

#endif
