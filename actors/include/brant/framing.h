/*
 * Stages that find frames in a run of bytes, however that is cut into items or elements of a fixed
 * size. Each frame is an item of plain bytes, with no alignment. One over `max_bytes` fails the
 * stream with -EMSGSIZE, without waiting for its end. Thread, ownership, errors: as
 * <brant/graph.h>.
 */
#ifndef BRANT_FRAMING_H
#define BRANT_FRAMING_H

#include <brant/graph.h>

#define BRANT_FRAME_DEFAULT_MAX_BYTES (1 << 20)
#define BRANT_DELIMITER_MAX 64

/** Zero means the default. */
typedef struct brant_split_options {
	const char *delimiter; /* By default the frames are lines, as for brant_flow_lines(). */
	size_t delimiter_size; /* By default, its length as a string. */
	uint32_t max_bytes;    /* Of a frame, without its delimiter. */
	bool is_strict; /* Bytes after the last delimiter fail with -EBADMSG, and are no frame. */
} brant_split_options;

/** brant_flow_split(flow, options) emits what lies before each delimiter. */
#define brant_flow_split(flow, ...) \
	brant_flow_split_sized(flow, __VA_ARGS__, sizeof(brant_split_options))
BRANT_API brant_flow brant_flow_split_sized(brant_flow flow, const brant_split_options *options,
					    size_t size);

/**
 * Emit lines without their LF or CRLF, which the last may lack. A UTF-8 byte order mark at the
 * start is dropped, and a UTF-16 one fails with -EILSEQ. @p max_bytes is 0 for the default.
 */
static inline brant_flow brant_flow_lines(brant_flow flow, uint32_t max_bytes)
{
	return brant_flow_split(flow, &(brant_split_options){ .max_bytes = max_bytes });
}

/** Each frame follows its length, which does not count itself. Zero means the default. */
typedef struct brant_length_options {
	unsigned length_bytes; /* 1 to 8; 4 by default. */
	uint32_t max_bytes;    /* Of a frame, without its length. */
	bool is_little_endian;
} brant_length_options;

/** brant_flow_length_decode(flow, options). Completion within a frame fails with -EBADMSG. */
#define brant_flow_length_decode(flow, ...) \
	brant_flow_length_decode_sized(flow, __VA_ARGS__, sizeof(brant_length_options))
BRANT_API brant_flow brant_flow_length_decode_sized(brant_flow flow,
						    const brant_length_options *options,
						    size_t size);

/** brant_flow_length_encode(flow, options) emits each element behind its length, as one item. */
#define brant_flow_length_encode(flow, ...) \
	brant_flow_length_encode_sized(flow, __VA_ARGS__, sizeof(brant_length_options))
BRANT_API brant_flow brant_flow_length_encode_sized(brant_flow flow,
						    const brant_length_options *options,
						    size_t size);

#endif
