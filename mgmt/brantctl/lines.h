/* Splits JSON Lines as people save them, in bounded memory. */
#ifndef MGMT_BRANTCTL_LINES_H
#define MGMT_BRANTCTL_LINES_H

#include "mgmt/control/wire.h"

/** Start with only `max_bytes` set. End with bytes_free() of `buffer`. */
struct line_reader {
	size_t max_bytes;
	struct bytes buffer;
	size_t scanned_bytes; /* At the front of the buffer, known to hold no line end. */
	size_t lent_bytes;    /* The line that the caller last got. */
	uint64_t line_count;
	bool is_skipping; /* The rest of a line that is too long. */
	bool is_after_cr;
	bool is_at_end;
};

struct line {
	uint64_t number;
	bool is_oversized; /* Then it has no text. */
	const char
		*text; /* Without its line end or a byte order mark. Valid until the next call. */
	size_t size;
};

/** Read @p fd once. @return 0, -EILSEQ for UTF-16, or another negative errno. */
int lines_fill(struct line_reader *reader, int fd);

/** Take the next line that is not blank. @return false if that needs more input, or at the end. */
bool lines_next(struct line_reader *reader, struct line *line);

#endif
