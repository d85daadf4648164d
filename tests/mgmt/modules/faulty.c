/* A module that cannot start, and that takes the id of the desk's `add` for another layout. */
#include <errno.h>

#include <brant/actor.h>

struct rival {
	char name[12];
};
BRANT_MESSAGE(rival, 0x1000);

static int faulty_start(brant_ctx *ctx)
{
	(void)ctx;
	return -EDOM;
}

BRANT_MODULE(faulty, faulty_start);
