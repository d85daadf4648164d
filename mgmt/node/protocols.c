/* Between the management plane's protocols and the platform. What joins here is simulated too. */
#include "mgmt/canvass/canvass.h"
#include "mgmt/client/client.h"
#include "mgmt/node/node.h"

void node_receive(brant_node *node, struct net_address from, const void *data, size_t size,
		  uint64_t now_ns)
{
	if (node_is_in_tenure(node, now_ns))
		remoting_receive(node->remoting, from, data, size, now_ns);
}

static uint64_t tick_remoting(brant_node *node, uint64_t now_ns)
{
	uint64_t client_due_ns = node->client ? client_call_members(node, now_ns) : TIME_NEVER;
	uint64_t due_ns = remoting_tick(node->remoting, now_ns);

	if (node->client)
		client_review_peers(node, now_ns);
	return MIN(due_ns, client_due_ns);
}

uint64_t node_tick(brant_node *node, brant_ctx *ctx, uint64_t now_ns)
{
	uint64_t due_ns = rebirth_tick(node, now_ns);
	uint64_t cluster_due_ns = cluster_tick(node->cluster, ctx, now_ns);
	uint64_t canvass_due_ns = canvassing_tick(node, ctx, now_ns);
	uint64_t remoting_due_ns = TIME_NEVER;

	if (node->remoting && node_is_in_tenure(node, now_ns))
		remoting_due_ns = tick_remoting(node, now_ns);
	return MIN(MIN(due_ns, cluster_due_ns), MIN(canvass_due_ns, remoting_due_ns));
}

void node_leave(brant_node *node)
{
	if (node->remoting)
		remoting_goodbye(node->remoting);
}

void node_send(void *argument, struct net_address to, const void *data, size_t size)
{
	brant_node *node = argument;

	node->platform->send(node, to, data, size);
}

void node_wake(void *argument)
{
	brant_node *node = argument;

	node->platform->wake(node);
}

void node_random(void *argument, void *bytes, size_t size)
{
	brant_node *node = argument;

	node->platform->random(node, bytes, size);
}
