#include "actors/behaviour/become.h"

#include <errno.h>

#include "actors/persistence/entity.h"

struct behaviour {
	struct behaviour *below;
	brant_receive_fn *receive;
	unsigned depth;
};

static brant_receive_fn **handler_of(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);

	return type_has_outer_state(cell->type) ? &cell->outer.receive : &cell->receive;
}

/* @return Whether a handler had been kept. */
static bool go_back(struct host *host, uint32_t slot)
{
	struct affairs *affairs = cell_affairs(&host->cells, slot);
	struct behaviour *kept =
		affairs && !affairs->is_persistent ? affairs->kept_behaviour : NULL;

	*handler_of(host, slot) = kept ? kept->receive : cell_at(&host->cells, slot)->type->receive;
	if (!kept)
		return false;
	affairs->kept_behaviour = kept->below;
	pool_free(host_pool(host), kept, sizeof(*kept));
	return true;
}

void behaviours_reset(struct host *host, uint32_t slot)
{
	while (go_back(host, slot))
		;
}

static int keep_handler(struct host *host, uint32_t slot)
{
	struct affairs *affairs =
		affairs_ensure(&host->cells, slot, host_pool(host), NEED_ORDINARY);
	struct behaviour *kept;
	unsigned depth;

	if (!affairs)
		return -ENOBUFS;
	depth = affairs->kept_behaviour ? affairs->kept_behaviour->depth + 1 : 1;
	if (depth > BRANT_BEHAVIOURS_MAX)
		return -EOVERFLOW;
	kept = pool_alloc(host_pool(host), sizeof(*kept), NEED_ORDINARY);
	if (!kept)
		return -ENOBUFS;
	*kept = (struct behaviour){ affairs->kept_behaviour, *handler_of(host, slot), depth };
	affairs->kept_behaviour = kept;
	return 0;
}

static int become(struct host *host, brant_receive_fn *receive, bool keeps_present)
{
	uint32_t slot = host_caller(host);
	int rc;

	if (slot == SLOT_NONE || entity_at(host, slot))
		return -EPERM;
	if (!receive)
		return -EINVAL;
	rc = keeps_present ? keep_handler(host, slot) : 0;
	if (rc == 0)
		*handler_of(host, slot) = receive;
	return rc;
}

int brant_become(brant_ctx *ctx, brant_receive_fn *receive)
{
	return become(host_of(ctx), receive, false);
}

int brant_become_stacked(brant_ctx *ctx, brant_receive_fn *receive)
{
	return become(host_of(ctx), receive, true);
}

int brant_unbecome(brant_ctx *ctx)
{
	uint32_t slot = host_caller(host_of(ctx));

	if (slot == SLOT_NONE)
		return -EPERM;
	go_back(host_of(ctx), slot);
	return 0;
}
