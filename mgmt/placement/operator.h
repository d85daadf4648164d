/*
 * What an operator may ask of "/system/placement", on any node. Each request is answered as its
 * comment says, or by `brant_placement_refused`. Text in an answer is terminated.
 *
 * A node has that actor once it, or another member, has an entity type.
 */
#ifndef MGMT_PLACEMENT_OPERATOR_H
#define MGMT_PLACEMENT_OPERATOR_H

#include <brant/sharding.h>

#define OPERATOR_TOP_MAX 100
#define OPERATOR_NAME_BYTES 64

struct brant_placement_refused {
	int32_t error; /* -ENOENT, -EINVAL, -EAGAIN (worth repeating) or -ENOBUFS. */
	char text[252];
};
BRANT_MESSAGE(brant_placement_refused, 0x80,
	      BRANT_FIELDS(BRANT_FIELD(brant_placement_refused, error),
			   BRANT_ARRAY_FIELD(brant_placement_refused, text)));

/** Answered at once by `brant_type_list`. */
BRANT_EMPTY_MESSAGE(brant_list_types, 0x81);

struct type_row {
	char type[OPERATOR_NAME_BYTES];
	uint32_t shards;
	uint32_t hosted; /* By the node that answers. */
	uint32_t moving;
	uint32_t unowned;
	uint32_t refusal;        /* A brant_reason, if that node refuses the type. */
	uint32_t oldest_version; /* The least `app_version` of the members with the type. */
};

struct brant_type_list {
	uint64_t app_version;
	struct type_row rows[];
};
BRANT_MESSAGE(brant_type_list, 0x82, BRANT_TAIL(brant_type_list, rows));

/** Answered by `brant_shard_list`, when the owners have been heard or after 2 s. */
struct brant_list_shards {
	char type[OPERATOR_NAME_BYTES];
	uint32_t top; /* 0 for all, in order. Otherwise that many, the hottest first. */
};
BRANT_MESSAGE(brant_list_shards, 0x83,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(brant_list_shards, type),
			   BRANT_FIELD(brant_list_shards, top)));

/** Also the answer to a locate or a move, and then without `entities` and `load`. */
struct brant_shard_row {
	char node[OPERATOR_NAME_BYTES]; /* Empty if it has no owner. */
	uint32_t shard;
	uint32_t lcore;
	uint32_t entities;
	uint8_t phase; /* 0 open, 1 freezing, 2 moving. */
	bool is_pinned;
	uint16_t reserved;
	uint64_t load; /* Messages in the last second. */
};
BRANT_MESSAGE(brant_shard_row, 0x84,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(brant_shard_row, node),
			   BRANT_FIELD(brant_shard_row, shard), BRANT_FIELD(brant_shard_row, lcore),
			   BRANT_FIELD(brant_shard_row, phase),
			   BRANT_FIELD(brant_shard_row, is_pinned)));

struct brant_shard_list {
	uint64_t silent; /* Owners that did not answer, and whose figures are missing. */
	struct brant_shard_row rows[];
};
BRANT_MESSAGE(brant_shard_list, 0x85, BRANT_TAIL(brant_shard_list, rows));

/** Counts messages for a second, and is answered by `brant_hot_list` within 3 s. */
struct brant_list_hot_ids {
	char type[OPERATOR_NAME_BYTES];
	uint32_t top; /* From 1 to OPERATOR_TOP_MAX. */
};
BRANT_MESSAGE(brant_list_hot_ids, 0x86,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(brant_list_hot_ids, type),
			   BRANT_FIELD(brant_list_hot_ids, top)));

struct hot_row {
	char node[OPERATOR_NAME_BYTES];
	uint32_t shard;
	uint32_t lcore;
	uint64_t load;
	char id[BRANT_ENTITY_ID_MAX + 8];
};

/** The hottest first. An id that had no message is left out. */
struct brant_hot_list {
	uint64_t silent;
	struct hot_row rows[];
};
BRANT_MESSAGE(brant_hot_list, 0x87, BRANT_TAIL(brant_hot_list, rows));

/** Answered at once by `brant_shard_row`. It starts no entity. */
struct brant_locate_entity {
	char type[OPERATOR_NAME_BYTES];
	char id[]; /* Not terminated. */
};
BRANT_MESSAGE(brant_locate_entity, 0x88, BRANT_TAIL(brant_locate_entity, id),
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(brant_locate_entity, type),
			   BRANT_TAIL_FIELD(brant_locate_entity, id)));

/**
 * Answered by `brant_shard_row` when the shard is open there and every member knows. It is then
 * pinned: it stays until its node drains, leaves or fails. If the coordinator is lost meanwhile
 * there is no answer, and the request may be repeated.
 */
struct brant_move_shard {
	char type[OPERATOR_NAME_BYTES];
	char node[OPERATOR_NAME_BYTES]; /* A name or IP:PORT. Empty only takes the pin out. */
	uint32_t shard;
	uint32_t lcore;
	bool has_lcore;
};
BRANT_MESSAGE(brant_move_shard, 0x89,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(brant_move_shard, type),
			   BRANT_ARRAY_FIELD(brant_move_shard, node),
			   BRANT_FIELD(brant_move_shard, shard),
			   BRANT_FIELD(brant_move_shard, lcore),
			   BRANT_FIELD(brant_move_shard, has_lcore)));

/** For the node that is asked. Answered at once by `brant_drain_status`, so repeat it to wait. */
struct brant_drain {
	bool is_undone; /* It takes shards again. */
	bool only_asks; /* Nothing changes. */
};
BRANT_MESSAGE(brant_drain, 0x8a,
	      BRANT_FIELDS(BRANT_FIELD(brant_drain, is_undone),
			   BRANT_FIELD(brant_drain, only_asks)));

struct brant_drain_status {
	uint32_t shards;   /* That it has, or is being given, of all types. */
	uint32_t stranded; /* Those of them that no other member could take. */
	bool is_draining;
	bool is_empty; /* It has none, and keeps no message for one. */
};
BRANT_MESSAGE(brant_drain_status, 0x8b,
	      BRANT_FIELDS(BRANT_FIELD(brant_drain_status, shards),
			   BRANT_FIELD(brant_drain_status, stranded),
			   BRANT_FIELD(brant_drain_status, is_draining),
			   BRANT_FIELD(brant_drain_status, is_empty)));

#endif
