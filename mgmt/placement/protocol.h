/*
 * What the agents say to each other. Each node has one, and that of the oldest member coordinates.
 * All messages carry whole states, so any may be repeated. These layouts cross the wire.
 *
 * A coordinator gives way only by being removed, and so having stopped. Its successor decides
 * nothing until every member has sent it the tables that it holds, and goes on from the newest.
 */
#ifndef MGMT_PLACEMENT_PROTOCOL_H
#define MGMT_PLACEMENT_PROTOCOL_H

#include "remoting/cluster/census.h"

/** From the coordinator: send a report, with the tables. */
BRANT_EMPTY_MESSAGE(brant_placement_poll, 0x75);

#define TABLE_HAS_NO_HEIR 1 /* No member could take a shard over. */

/** From the coordinator. With another count than the receiver's, it is a refusal, and has no seats.
 */
struct brant_placement_table {
	char type[TYPE_NAME_BYTES];
	uint64_t version;
	uint32_t shards;
	uint32_t flags;
	uint64_t oldest_app_version; /* Of the members with the type. */
	struct seat seats[];
};
BRANT_MESSAGE(brant_placement_table, 0x76, BRANT_TAIL(brant_placement_table, seats));

#define REPORT_LCORES 64
#define VERSION_MAX (UINT64_C(1) << 62) /* Of a table, so that none wraps round. */

static inline bool seats_are_sound(const struct seat *seats, size_t count)
{
	for (const struct seat *at = seats; at < seats + count; at++)
		if (at->phase > SEAT_MOVING || (at->phase == SEAT_OPEN) != !at->target)
			return false;
	return true;
}

enum {
	REPORT_HAS_TABLES = 1,
	REPORT_IS_DRAINING = 2,
	REPORT_IS_LEAVING = 4,
};

/** To the coordinator, at each change and once a second. A section follows for each type. */
struct brant_placement_report {
	uint64_t app_version;
	uint32_t flags;
	uint32_t reserved;
	uint8_t busy_percent[REPORT_LCORES]; /* In the last second. */
	uint8_t sections[];
};
BRANT_MESSAGE(brant_placement_report, 0x77, BRANT_TAIL(brant_placement_report, sections));

struct arrival {
	uint64_t since;
	uint64_t shard;
};

#define SECTION_KEEPS_STATE 1 /* Its entities lose nothing by a move. */

/** The arrivals follow, and then the seats. Whatever else there is up to `size` is skipped. */
struct report_section {
	char type[TYPE_NAME_BYTES];
	uint32_t size; /* With this head, a multiple of 8. */
	uint32_t shards;
	uint64_t lcores;  /* A bit for each that may host. */
	uint64_t version; /* Of the table that the node holds, or 0. */
	uint64_t settled; /* The last version that all its lcores have followed and flushed. */
	uint32_t arrival_count;
	uint32_t seat_count; /* `shards` or 0. */
	uint64_t flags;
};

/** From the node itself: its entity types have changed. */
BRANT_EMPTY_MESSAGE(brant_placement_review, 0x78);

/** From any agent, which wants one of the next two. */
struct brant_placement_probe {
	char type[TYPE_NAME_BYTES];
	uint64_t is_for_ids;
};
BRANT_MESSAGE(brant_placement_probe, 0x92);

/** A node's shards, with their messages a second. The coordinator gets it while there are any. */
struct brant_placement_figures {
	char type[TYPE_NAME_BYTES];
	struct shard_figure figures[];
};
BRANT_MESSAGE(brant_placement_figures, 0x93, BRANT_TAIL(brant_placement_figures, figures));

/** A node's hottest ids. */
struct brant_placement_ranking {
	char type[TYPE_NAME_BYTES];
	struct id_figure figures[];
};
BRANT_MESSAGE(brant_placement_ranking, 0x94, BRANT_TAIL(brant_placement_ranking, figures));

#endif
