#include "tests/support/scratch.h"

#include <stdalign.h>
#include <stdlib.h>

#include "tests/support/suite.h"

struct block {
	struct block *next;
	alignas(16) char bytes[];
};

static struct block *blocks;

void *scratch(size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		suite_fail("there is memory for scratch", __FILE__, __LINE__);
	block->next = blocks;
	blocks = block;
	return block->bytes;
}

void scratch_clear(void)
{
	for (struct block *block; (block = blocks); free(block))
		blocks = block->next;
}
