/* What every libFuzzer target shares. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/** A broken promise is a finding, like a crash. */
#define FUZZ_CHECK(condition)                                                           \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                        \
		}                                                                       \
	} while (0)

/** The input that is left, for a target that takes it in pieces. */
struct fuzz_input {
	const uint8_t *data;
	size_t size;
};

/** Take up to @p size bytes. */
static inline struct fuzz_input fuzz_take(struct fuzz_input *input, size_t size)
{
	struct fuzz_input piece = { input->data, MIN(size, input->size) };

	input->data += piece.size;
	input->size -= piece.size;
	return piece;
}

/** Take a number of up to 8 bytes. It is 0 once the input has run out. */
static inline uint64_t fuzz_number(struct fuzz_input *input, size_t bytes)
{
	struct fuzz_input piece = fuzz_take(input, bytes);
	uint64_t number = 0;

	memcpy(&number, piece.data, piece.size);
	return number;
}

#endif
