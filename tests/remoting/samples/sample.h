/* The samples in this folder's .hex files, and what they all have in common. */
#ifndef TESTS_REMOTING_SAMPLES_SAMPLE_H
#define TESTS_REMOTING_SAMPLES_SAMPLE_H

#include <brant/actor.h>

#include "dataplane/util.h"
#include "tests/support/suite.h"

#define NORTH UINT64_C(0xa1a2a3a4a5a6)
#define SOUTH UINT64_C(0xb1b2b3b4b5b6)
#define FROM_PLACE (NORTH << 16 | 1)
#define TO_PLACE (SOUTH << 16 | 2)
#define TARGET_CELL UINT64_C(0x100000040)
#define SENDER_CELL UINT64_C(0x2000000c0)

struct sample {
	char name[48];
	size_t size;
	alignas(8) uint8_t bytes[1472];
};

/** The one whose name is @p name and then @p suffix. It must exist, and it lasts. */
const struct sample *sample_part(const char *name, const char *suffix);

static inline const struct sample *sample(const char *name)
{
	return sample_part(name, "");
}

/** Check that @p bytes are those of @p expected, and name the first that is not. */
void check_sample(const struct sample *expected, const void *bytes, size_t size);

/** For a sample that is a message's type and then its payload: a letter to @p to with those. */
brant_letter sample_letter(const char *name, brant_ref to);
/** Check that a message has the type and the payload of such a sample. */
void check_sample_message(const char *name, uint32_t type, const void *payload, size_t size);

#endif
