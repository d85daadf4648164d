/* What the management plane reads of replicated data, beyond <brant/data.h>. */
#ifndef REMOTING_CLUSTER_DATA_OPERATOR_H
#define REMOTING_CLUSTER_DATA_OPERATOR_H

#include <brant/data.h>

#include "actors/cluster/replicated.h"

#define DATA_LIST_ROWS_MAX 200

/** Ask REPLICATOR_PATH this, after brant_data_start(), for a `brant_data_listing`. */
struct brant_data_list {
	uint32_t limit;                     /* Of keys. 0 for DATA_LIST_ROWS_MAX. */
	char after[BRANT_DATA_KEY_MAX + 1]; /* Empty for the start. */
};
BRANT_MESSAGE(brant_data_list, 0x252);

struct data_row {
	uint64_t bytes;
	uint64_t count; /* Of a set's elements or a map's keys. */
	uint32_t type;  /* 0 if it is deleted. */
	uint32_t subscribers;
	uint32_t writers; /* Incarnations that the value still tells of. */
	bool is_deleted;
	bool is_durable;
	bool has_other_types; /* Each of which has a row. */
	char key[BRANT_DATA_KEY_MAX + 1];
};

/** In the order of the keys' bytes. */
struct brant_data_listing {
	bool has_more;
	bool is_loading; /* Durable keys may be missing. */
	struct data_row rows[];
};
BRANT_MESSAGE(brant_data_listing, 0x253, BRANT_TAIL(brant_data_listing, rows));

#define DATA_COUNTERS(X)                                                                \
	X(GETS, "gets", "reads")                                                        \
	X(UPDATES, "updates", "updates and deletions that were applied")                \
	X(REFUSALS, "refusals", "requests that failed, and changed nothing")            \
	X(TIMEOUTS, "timeouts", "requests that too few replicas answered in time")      \
	X(NOTICES, "notices", "notices of changes sent to subscribers")                 \
	X(SENT_BYTES, "sent_bytes", "bytes sent to other replicators")                  \
	X(RECEIVED_BYTES, "received_bytes", "bytes received from other replicators")    \
	X(REPAIRS, "repairs", "keys fetched because their digests differed")            \
	X(MALFORMED, "malformed", "records from other replicators that were not sound") \
	X(CONFLICTS, "conflicts", "keys that were found to have a further type")        \
	X(PRUNED, "pruned", "removed writers that this node pruned from a value")

#define DATA_COUNTER_ENUM(id, name, help) DATA_##id,
enum data_counter {
	DATA_COUNTERS(DATA_COUNTER_ENUM) DATA_COUNTER_COUNT
};

struct data_status {
	bool has_started;
	uint64_t keys;  /* With those that are deleted. */
	uint64_t bytes; /* Of the memory budget. */
	uint64_t requests;
	uint64_t subscriptions;
	uint64_t counters[DATA_COUNTER_COUNT];
};

/** Thread: any. */
void data_read_status(brant_system *system, struct data_status *status);

#endif
