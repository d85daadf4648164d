/* Writing records. */
#ifndef REMOTING_WIRE_PACK_H
#define REMOTING_WIRE_PACK_H

#include "remoting/wire/record.h"

/* Payloads are copied 16 bytes at a time, so this much is read and written past their ends. */
#define PACK_SLACK_BYTES 8

/** Fills one segment. */
struct packer {
	uint8_t *cursor;
	uint8_t *limit;
	size_t fragment_min_bytes;
	unsigned worker; /* Whom plain envelopes are for. */
	unsigned stream; /* For fragments. The caller sets it. */
	struct record_memory memory;
	const uint8_t *path; /* The last one written. */
	size_t path_size;
};

/** @p capacity is a multiple of 8, and the places are those of the channel's two ends. */
void packer_start(struct packer *packer, uint8_t *records, size_t capacity, uint64_t from_place,
		  uint64_t to_place);

/**
 * Write the entries from @p entry to @p end, for as long as they are plain and fit, and add their
 * number to @p count. @return The first that was not written.
 */
const char *pack_envelopes(struct packer *packer, const char *entry, const char *end,
			   unsigned *count);
/** A quick look at a lane's entry. @return true if none of it would go into this segment. */
bool packer_is_full_for(const struct packer *packer, const char *entry);

/**
 * Write a parcel, or as much of it as is worth it. @p progress starts at 0 and is kept between
 * segments. @return true once all is written, with @p progress 0 again; false if this one is full.
 */
bool pack_parcel(struct packer *packer, const struct parcel *parcel, size_t *progress);

#endif
