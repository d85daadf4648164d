/* The text of a failed expectation. */
#ifndef ACTORS_TESTKIT_WORDING_H
#define ACTORS_TESTKIT_WORDING_H

#include "actors/testkit/patience.h"
#include "dataplane/util.h"

/** Part of a sentence, cut short enough that two of them and the seed fit in an error. */
struct phrase {
	char text[400];
};

void phrase_add(struct phrase *phrase, const char *format, ...) PRINTF_LIKE(2, 3);
void phrase_add_duration(struct phrase *phrase, uint64_t duration_ns);
void phrase_add_type(struct phrase *phrase, const brant_ctx *ctx, uint32_t type);
void phrase_add_payload(struct phrase *phrase, const brant_ctx *ctx, uint32_t type,
			const void *data, size_t size);
void phrase_add_ref(struct phrase *phrase, const brant_ctx *ctx, brant_ref ref);
/** Its type, its payload and its sender. */
void phrase_add_message(struct phrase *phrase, const brant_ctx *ctx, const brant_msg *msg);

/** Write "expected ..., but ..." with the seed of a simulated system. @return @p code. */
int fail_expectation(brant_error *error, int code, const brant_ctx *ctx, const char *expected,
		     const char *instead);
int fail_livelock(brant_error *error, const struct patience *patience, const char *expected);
int fail_wrong_thread(brant_error *error);

#endif
