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
void phrase_add_livelock(struct phrase *phrase, uint64_t steps);

/** Write "expected ..., but ..." with the seed of a simulated system. @return @p code. */
int fail_expectation(brant_error *error, int code, const brant_ctx *ctx, const char *expected,
		     const char *instead);
int fail_livelock(brant_error *error, const struct patience *patience, const char *expected);
int fail_wrong_thread(brant_error *error);
/** As fail_expectation(), with no context to take the seed from. */
int fail_with_seed(brant_error *error, int code, uint64_t seed, const char *expected,
		   const char *instead);
/** Say what a simulated system's ledger holds instead. @return -EPROTO. */
int fail_ledger(brant_system *system, const char *expected, brant_error *error);
/** Fail so unless every actor has stopped and every message has ended. */
int check_end(brant_system *system, brant_error *error);

#endif
