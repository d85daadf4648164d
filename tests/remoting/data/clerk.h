/* An actor that makes a test's calls as its own, and notes what it then receives. */
#ifndef TESTS_REMOTING_DATA_CLERK_H
#define TESTS_REMOTING_DATA_CLERK_H

#include "tests/remoting/data/replicas.h"

#define CLERK_NOTES_MAX 64

typedef int data_call(brant_ctx *ctx, const brant_data_request *request, size_t size);

struct clerk {
	brant_ref ref;
	unsigned node;
	unsigned count; /* Of notes. Past the most, the last is overwritten. */
	struct note {
		uint64_t tag; /* From brant_tag(). */
		uint64_t at_ns;
		bool is_failed_ask;
		uint64_t reply_tag;
		uint32_t reason;
		uint32_t type;
		bool is_applied;
		bool is_notice;
		int64_t number;
	} notes[CLERK_NOTES_MAX], last;
};

/** @p clerk must outlive the node. */
void clerk_hire(struct clerk *clerk, unsigned node);
void clerk_hire_with(struct clerk *clerk, unsigned node, brant_spawn_options options);
/** Have it make a call @p times in one turn. No time passes. @return What the last call did. */
int clerk_call(struct clerk *clerk, data_call *call, const brant_data_request *request,
	       unsigned times);
/** CALL(&clerk, get, "key", .tag = 1) */
#define CALL(clerk, verb, ...) clerk_call(clerk, brant_data_##verb##_sized, REQUEST(__VA_ARGS__), 1)
int brant_data_unsubscribe_sized(brant_ctx *ctx, const brant_data_request *request, size_t size);

#endif
