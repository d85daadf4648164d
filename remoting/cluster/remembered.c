#include "remoting/cluster/remembered.h"

void remembered_follow_role(struct region *region, struct shard *shard, enum shard_role before)
{
	(void)region, (void)shard, (void)before;
}

void remembered_note_start(struct resident *resident)
{
	(void)resident;
}

void remembered_note_stop(struct resident *resident)
{
	(void)resident;
}

void remembered_sweep(struct region *region)
{
	(void)region;
}

void remembered_close(struct region *region)
{
	(void)region;
}
