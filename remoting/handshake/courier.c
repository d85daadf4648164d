/* Gossip and canvasses are the management plane's. Here they only get their seal checked or made.
 */
#include <xxhash.h>

#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

#define CLUSTER_TAG_BYTES 4

_Static_assert(CLUSTER_TAG_BYTES + REMOTING_GOSSIP_MAX_BYTES <= CONTROL_FIELDS_MAX_BYTES,
	       "gossip could overflow a datagram");

static uint32_t cluster_tag(const struct handshake *handshake)
{
	return XXH32(handshake->cluster, strlen(handshake->cluster), 0);
}

/* Nothing says which keys the receiver holds, so it gets a copy under each. */
void handshake_send_sealed(struct handshake *handshake, uint8_t kind, struct net_address to,
			   const void *data, size_t size)
{
	const struct remoting_config *node = &handshake->config.node;
	const struct keyring *ring = &handshake->keys;
	uint8_t datagram[REMOTING_CONTROL_MAX_BYTES];
	uint8_t body[CONTROL_FIELDS_MAX_BYTES];

	store32(body, cluster_tag(handshake));
	memcpy(body + CLUSTER_TAG_BYTES, data, size);
	for (const struct control_key *key = ring->keys; key < ring->keys + ring->count; key++) {
		struct control head = { .kind = kind,
					.other_key_id = keyring_other_id(ring, key->id) };
		size_t length;

		handshake_random(handshake, head.salt, sizeof(head.salt));
		length = control_seal(key, &head, body, CLUSTER_TAG_BYTES + size, datagram);
		if (length)
			node->send(node->argument, to, datagram, length);
	}
}

verdict courier_receive(struct handshake *handshake, struct net_address from,
			const uint8_t *datagram, size_t size, const struct control *head)
{
	const struct remoting_config *node = &handshake->config.node;
	const struct control_key *key = keyring_find(&handshake->keys, head->key_id);
	uint8_t body[CONTROL_FIELDS_MAX_BYTES];
	verdict outcome;

	/* The other copy counts instead. */
	if (keyring_find(&handshake->keys, head->other_key_id) &&
	    (!key || head->key_id < head->other_key_id))
		return ACCEPTED;
	outcome = control_unseal(key ?: handshake->keys.keys, datagram, &size, head, body);
	if (outcome != ACCEPTED)
		return outcome;
	if (size < CLUSTER_TAG_BYTES)
		return REMOTING_MALFORMED;
	if (load32(body) != cluster_tag(handshake))
		return REMOTING_WRONG_CLUSTER;
	if (head->kind == CONTROL_CANVASS && node->canvass)
		node->canvass(node->argument, from, body + CLUSTER_TAG_BYTES,
			      size - CLUSTER_TAG_BYTES, handshake->now_ns);
	if (head->kind == CONTROL_GOSSIP && node->gossip)
		node->gossip(node->argument, body + CLUSTER_TAG_BYTES, size - CLUSTER_TAG_BYTES,
			     handshake->now_ns);
	return ACCEPTED;
}
