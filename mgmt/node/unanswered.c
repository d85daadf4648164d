#include "mgmt/node/unanswered.h"

#include <stdlib.h>

#include "dataplane/link/socket.h"

#define LOOK_PERIOD_NS BRANT_SECONDS(1)
#define WARNING_LOOK 3

static unsigned looks_at(const struct unanswered *unanswered, struct net_address address)
{
	for (size_t i = 0; i < unanswered->count; i++)
		if (same_address(unanswered->calls[i].address, address))
			return unanswered->calls[i].looks;
	return 0;
}

void unanswered_review(struct unanswered *unanswered, const brant_node *node, uint64_t now_ns)
{
	struct unanswered next = { .due_ns = now_ns + LOOK_PERIOD_NS };
	char text[NET_ADDRESS_TEXT_BYTES];
	struct peer_status *peers;
	size_t count;

	if (now_ns < unanswered->due_ns)
		return;
	peers = malloc(REMOTING_PEERS_MAX * sizeof(*peers));
	count = peers ? remoting_read_peers(node->remoting, peers, REMOTING_PEERS_MAX) : 0;
	for (size_t i = 0; i < count && next.count < UNANSWERED_MAX; i++) {
		struct unanswered_call call = { peers[i].address, 0 };

		if (peers[i].name[0] || peers[i].problem)
			continue;
		call.looks = looks_at(unanswered, call.address) + 1;
		next.calls[next.count++] = call;
		if (call.looks == WARNING_LOOK)
			log_write(
				node->log, BRANT_WARNING, "udp",
				"no answer from %s; no node runs there, a firewall is in the way, "
				"or that node has link = tcp, which cannot meet link = udp",
				net_address_format(call.address, text));
	}
	free(peers);
	*unanswered = next;
}
