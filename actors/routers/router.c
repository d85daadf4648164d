#include "actors/routers/router.h"

#include <errno.h>

int router_spawn(struct host *host, const brant_actor_type *type,
		 const brant_spawn_options *options, const struct deployment *deployment,
		 brant_ref *ref)
{
	(void)host, (void)type, (void)options, (void)deployment, (void)ref;
	return -ENOTSUP;
}

bool router_take_poison_pill(struct host *host)
{
	(void)host;
	return false;
}
