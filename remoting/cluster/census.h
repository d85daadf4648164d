/*
 * Reading the regions' counters on their own lcores. Each lcore answers the node's placement.
 * Thread: the host's.
 */
#ifndef REMOTING_CLUSTER_CENSUS_H
#define REMOTING_CLUSTER_CENSUS_H

#include "remoting/cluster/sharding.h"

#define RANKING_MAX 100

/* These two cross the wire. */

struct shard_figure {
	uint32_t shard;
	uint32_t entities;
	uint64_t messages;
};

struct id_figure {
	uint64_t messages;
	uint32_t shard;
	uint16_t lcore;
	uint16_t id_size;
	char id[BRANT_ENTITY_ID_MAX];
};

/** The shards that an lcore hosts, with their messages since its last census. */
struct brant_region_census {
	char type[TYPE_NAME_BYTES];
	struct shard_figure figures[];
};
BRANT_MESSAGE(brant_region_census, 0x90, BRANT_TAIL(brant_region_census, figures));

/** An lcore's hottest ids, the hottest first. */
struct brant_region_ranking {
	char type[TYPE_NAME_BYTES];
	struct id_figure figures[];
};
BRANT_MESSAGE(brant_region_ranking, 0x91, BRANT_TAIL(brant_region_ranking, figures));

/** Have every lcore send `brant_region_census`. One that has no memory for it sends none. */
void census_of_shards(struct host *host, struct kind *kind);
/** Have every lcore count each id's messages from 0. */
void census_clear_ids(struct host *host, struct kind *kind);
/** Have every lcore send `brant_region_ranking`, likewise. */
void census_of_ids(struct host *host, struct kind *kind);

/**
 * Make room in a ranking of `*count` figures, up to RANKING_MAX, for one with that many messages.
 * @return Its place, to be filled; or NULL if it does not rank.
 */
struct id_figure *ranking_insert(struct id_figure *figures, unsigned *count, uint64_t messages);

#endif
