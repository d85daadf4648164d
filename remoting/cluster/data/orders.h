/* What the calls of <brant/data.h> send to their own node's replicator. */
#ifndef REMOTING_CLUSTER_DATA_ORDERS_H
#define REMOTING_CLUSTER_DATA_ORDERS_H

#include <brant/data.h>

enum order_verb {
	ORDER_GET,
	ORDER_UPDATE,
	ORDER_DELETE,
	ORDER_SUBSCRIBE,
	ORDER_UNSUBSCRIBE,
};

struct brant_data_order {
	uint64_t tag;
	uint64_t deadline_ns;
	uint32_t replicas;
	uint8_t verb;
	uint8_t type;
	uint8_t consistency;
	bool is_one_way;
	uint8_t key_size;
	char bytes[]; /* The key, and then an update's packed changes. */
};
BRANT_MESSAGE(brant_data_order, 0x251, BRANT_TAIL(brant_data_order, bytes));

/** Find the replicator, or start it. @return 0, or as brant_spawn(). */
int replicator_find(brant_ctx *ctx, brant_ref *replicator);

#endif
