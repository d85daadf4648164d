#include "actors/cluster/loads.h"

#include <errno.h>

#include "actors/host.h"
#include "dataplane/table.h"

void member_load_set(brant_system *system, uint64_t incarnation, unsigned permille)
{
	int load = (int)MIN(permille, BRANT_LOAD_MAX);

	if (load != member_load(system, incarnation))
		table_put(system->members, &incarnation, sizeof(incarnation), &load, sizeof(load));
}

void member_load_drop(brant_system *system, uint64_t incarnation)
{
	table_remove(system->members, &incarnation, sizeof(incarnation));
}

int member_load(const brant_system *system, uint64_t incarnation)
{
	bool entered = rcu_enter();
	const int *found = table_find(system->members, &incarnation, sizeof(incarnation));
	int load = found ? *found : -ENODATA;

	rcu_leave(entered);
	return load;
}

int brant_member_load(brant_ctx *ctx, uint64_t incarnation)
{
	return member_load(brant_system_of(ctx), incarnation);
}
