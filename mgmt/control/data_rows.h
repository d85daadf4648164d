/*
 * A replicated value on the control socket, for both ends: its rows, depth first, each in an ITEM.
 * The value itself has depth 0, and its elements or keys have depth 1.
 */
#ifndef MGMT_CONTROL_DATA_ROWS_H
#define MGMT_CONTROL_DATA_ROWS_H

#include <brant/data_types.h>

/* The ORMaps, a map, a set and its elements. */
#define DATA_ROW_DEPTHS (BRANT_DATA_DEPTH_MAX + 3)

/** The element or key follows, and then a register's bytes. */
struct value_row {
	int64_t number; /* A counter's; or 1 for a flag that is on, or a register that is set. */
	uint32_t name_size;
	uint16_t depth;
	uint16_t type; /* 0 for an element. */
};

static inline bool data_type_is_set(brant_data_type type)
{
	return type == BRANT_GSET || type == BRANT_ORSET;
}

static inline bool data_type_is_counter(brant_data_type type)
{
	return type == BRANT_GCOUNTER || type == BRANT_PNCOUNTER;
}

/** Whether deeper rows may follow its own. */
static inline bool data_type_is_collection(brant_data_type type)
{
	return type >= BRANT_GSET && type <= BRANT_PNCOUNTERMAP;
}

#endif
