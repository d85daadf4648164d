/* How each type lays its value out in entries, and what they read as. */
#ifndef REMOTING_CLUSTER_DATA_TYPES_SHAPE_H
#define REMOTING_CLUSTER_DATA_TYPES_SHAPE_H

#include "remoting/cluster/data/types/treap.h"

static inline bool shape_is_counter(brant_data_type type)
{
	return type == BRANT_GCOUNTER || type == BRANT_PNCOUNTER;
}

static inline bool shape_is_set(brant_data_type type)
{
	return type == BRANT_GSET || type == BRANT_ORSET;
}

/** The type of all of a map's values; 0 for an ORMap, and for what is no map. */
static inline brant_data_type shape_of_values(brant_data_type type)
{
	return type == BRANT_ORMULTIMAP     ? BRANT_ORSET
	       : type == BRANT_LWWMAP       ? BRANT_LWWREGISTER
	       : type == BRANT_PNCOUNTERMAP ? BRANT_PNCOUNTER
					    : 0;
}

static inline bool shape_is_map(brant_data_type type)
{
	return type == BRANT_ORMAP || shape_of_values(type);
}

/** The type in an entry's name, after the @p key_end bytes that lead to an ORMap's value. */
static inline brant_data_type shape_after_key(const struct crdt_record *entry, size_t key_end)
{
	return *(const uint8_t *)name_segment(entry_name(entry), key_end).data;
}

/** The counter, set, register or flag that an entry of a @p type belongs to; 0 if malformed. */
brant_data_type shape_of_entry(brant_data_type type, const struct crdt_record *entry);

/** The first entry whose name begins with @p path, or NULL. */
struct crdt_record *shape_first_under(const struct treap *by_name, brant_bytes path);

struct crdt_count {
	crdt_share sum;
	const struct crdt_record *share; /* The latest of the node that was asked for, or NULL. */
};

/** Add up the counter at @p path. */
struct crdt_count shape_count(const struct treap *by_name, brant_bytes path, uint64_t node);
/** The entry that wins the register at @p path, or NULL. */
const struct crdt_record *shape_winner(const struct treap *by_name, brant_bytes path);

#endif
