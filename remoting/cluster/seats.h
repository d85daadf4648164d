/* Who owns each shard. These layouts cross the wire. */
#ifndef REMOTING_CLUSTER_SEATS_H
#define REMOTING_CLUSTER_SEATS_H

#include <brant/sharding.h>

#define TYPE_NAME_BYTES (BRANT_ENTITY_TYPE_MAX + 1)

/*
 * A shard changes hands in three steps, also when it has no owner. While it freezes, every lcore
 * keeps new messages, and sends a marker behind its old ones. When all markers are through, the
 * owner retires the entities and sends their state to the target. When that has it all, the shard
 * opens.
 */
enum seat_phase {
	SEAT_OPEN,
	SEAT_FREEZING,
	SEAT_MOVING,
};

struct seat {
	uint64_t owner; /* An lcore's place, or 0. */
	uint64_t target;
	uint64_t since; /* The table's version when the last move began, or was called off. */
	uint32_t phase;
	uint16_t is_held;   /* In a node's own copy: the owner is out of reach or removed. */
	uint16_t is_pinned; /* By an operator, to where it is or is going. */
};

/** With no heir, a leaving member closes a shard by a move to where it is, which never opens. */
static inline bool seat_is_closing(const struct seat *seat)
{
	return seat->phase != SEAT_OPEN && seat->target == seat->owner;
}

/** One type's seats, as the management plane publishes them to the lcores. */
struct seating {
	uint64_t incarnation; /* Of this node. */
	uint64_t edition;     /* Counts this node's publications. */
	uint32_t refusal;     /* A brant_reason for every message, or none. */
	uint32_t count;       /* 0 while the node has no table. */
	struct seat seats[];
};

/* What a region tells its node's placement. */

/** It follows this edition, and its markers are through. */
struct brant_region_settled {
	char type[TYPE_NAME_BYTES];
	uint64_t edition;
	uint64_t waiting; /* Shards for which it keeps messages. */
};
BRANT_MESSAGE(brant_region_settled, 0x70);

/** It has all the state of a shard that is moving to it. */
struct brant_shard_arrived {
	char type[TYPE_NAME_BYTES];
	uint64_t since;
	uint64_t shard;
};
BRANT_MESSAGE(brant_shard_arrived, 0x71);

/* Between regions. The first two go to "/sharded/TYPE", on the route of the shards' messages. */

struct brant_shard_marker {
	uint64_t edition;
};
BRANT_MESSAGE(brant_shard_marker, 0x72);

/** A piece of the luggage of a moving shard's entities. It never cuts a struct luggage itself. */
struct brant_shard_cargo {
	uint64_t since;
	uint64_t offset; /* The bytes in the pieces before it. */
	uint32_t shard;
	uint32_t is_last;
	uint8_t bytes[];
};
BRANT_MESSAGE(brant_shard_cargo, 0x73, BRANT_TAIL(brant_shard_cargo, bytes));

/** The answer to a marker. */
struct brant_shard_echo {
	uint64_t edition;
};
BRANT_MESSAGE(brant_shard_echo, 0x74);

/* The version of luggage with no state that names a remembered entity which is not to start. */
#define LUGGAGE_FORGOTTEN UINT32_MAX

#define LUGGAGE_MAIL_MAX_BYTES (256 << 20)

/** Followed by the state and the id, each padded to 8 bytes, a struct bequest an ask, and the mail.
 */
struct luggage {
	uint32_t state_size;
	uint32_t version;
	uint32_t id_size;
	uint16_t has_state;
	uint16_t has_lost_mail; /* It has become dead letters. */
	uint32_t ask_count;
	uint32_t mail_size;
	uint8_t bytes[];
};

/** A message in luggage. */
struct packed_letter {
	uint64_t tag;
	brant_ref sender;
	uint32_t type;
	uint32_t size;
	uint8_t data[]; /* Padded to 8 bytes. */
};

#endif
