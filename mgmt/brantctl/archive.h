/*
 * The file of an export: a header, and then blocks. Each block's checksum continues from the one
 * before, so none can be lost or moved, and an end block shows that the file is whole.
 */
#ifndef MGMT_BRANTCTL_ARCHIVE_H
#define MGMT_BRANTCTL_ARCHIVE_H

#include "mgmt/brantctl/client.h"

/** Start with `file` and `name` set. */
struct archive {
	FILE *file;
	const char *name;
	uint64_t checksum; /* Of the last block. */
	uint64_t position;
	struct bytes block; /* The last that was read. */
};

/* The caller looks at ferror(). */

void archive_write_header(struct archive *archive);
/** A history, a record or a snapshot; or for an empty result, the end. */
void archive_write(struct archive *archive, const struct frame *frame);

/* These return false with @p failure set. End with bytes_free() of `block`. */

bool archive_read_header(struct archive *archive, struct failure *failure);
/** Read what archive_write() was given. It lasts until the next call. */
bool archive_read(struct archive *archive, struct frame *frame, struct failure *failure);

#endif
