/* Commands about other nodes: peers, quarantine and reload-keys. */
#include <stdlib.h>

#include "dataplane/clock.h"
#include "mgmt/control/command.h"
#include "mgmt/node/network.h"

#define IP_AND_UDP_HEADER_BYTES 28

static json_t *json_key_id(uint32_t id)
{
	return id ? json_sprintf("%08x", id) : json_null();
}

static json_t *json_key_ids(struct key_ids keys)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < REMOTING_KEYS_MAX && keys.ids[i]; i++)
		json_array_append_new(list, json_key_id(keys.ids[i]));
	return list;
}

static json_t *describe_peer(const struct peer_status *peer)
{
	unsigned mtu = peer->datagram_max_bytes + IP_AND_UDP_HEADER_BYTES;

	return json_pack("{s:o, s:o, s:o, s:s, s:o, s:i, s:o, s:o, s:o, s:s?}", "name",
			 json_text(peer->name), "address", json_address(peer->address),
			 "incarnation", json_incarnation(peer->incarnation), "state",
			 peer_state_name(peer->state), "since", json_moment(peer->since_ns),
			 "lcores", peer->lcores, "mtu",
			 peer->datagram_max_bytes ? json_integer(mtu) : json_null(), "key_id",
			 json_key_id(peer->key_id), "holds_keys", json_key_ids(peer->held_keys),
			 "problem", peer->problem);
}

struct peer_status *read_peers(const struct remoting *remoting, size_t *count)
{
	struct peer_status *peers = calloc(REMOTING_PEERS_MAX, sizeof(*peers));

	*count = peers ? remoting_read_peers(remoting, peers, REMOTING_PEERS_MAX) : 0;
	return peers;
}

json_t *describe_peers(const struct remoting *remoting)
{
	size_t count;
	struct peer_status *peers = read_peers(remoting, &count);
	json_t *list = peers ? json_array() : NULL;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, describe_peer(&peers[i]));
	free(peers);
	return list;
}

static json_t *describe_refusals(const struct remoting *remoting)
{
	json_t *list = json_array();

	for (unsigned reason = 0; reason < REMOTING_COUNTER_COUNT; reason++) {
		struct refusal_status last = remoting_read_refusal(remoting, reason);

		if (last.problem)
			json_array_append_new(list, json_pack("{s:s, s:I, s:o, s:o}", "problem",
							      last.problem, "count",
							      (json_int_t)last.count, "last_from",
							      json_address(last.from), "last_at",
							      json_moment(last.at_ns)));
	}
	return list;
}

struct remoting *need_remoting(struct connection *connection)
{
	if (!connection->node->remoting)
		connection_fail(connection, "no_remoting",
				"this node has no peers; start it with --listen");
	return connection->node->remoting;
}

static void start_peers(struct connection *connection, const json_t *request)
{
	const struct remoting *remoting = need_remoting(connection);

	(void)request;
	if (remoting)
		connection_answer(connection, json_pack("{s:o, s:o, s:o}", "keys",
							json_key_ids(remoting_key_ids(remoting)),
							"peers", describe_peers(remoting),
							"refused", describe_refusals(remoting)));
}

static bool is_called(const struct peer_status *peer, const char *node)
{
	char address[NET_ADDRESS_TEXT_BYTES];

	return peer->incarnation && (!strcmp(peer->name, node) ||
				     !strcmp(net_address_format(peer->address, address), node));
}

/* An address may have served several names, of which at most one is active. */
static struct peer_status find_peer(const struct remoting *remoting, const char *node)
{
	struct peer_status found = { 0 };
	size_t count;
	struct peer_status *peers = read_peers(remoting, &count);

	for (size_t i = 0; i < count && found.state != PEER_ACTIVE; i++)
		if (is_called(&peers[i], node))
			found = peers[i];
	free(peers);
	return found;
}

static void start_quarantine(struct connection *connection, const json_t *request)
{
	const char *node = text_at(request, "node");
	uint64_t duration_ns = connection->node->config->remoting.quarantine_ns;
	struct remoting *remoting = need_remoting(connection);
	uint64_t now_ns = clock_now_ns(NULL);
	struct peer_status peer;

	if (!remoting)
		return;
	peer = find_peer(remoting, node);
	if (!peer.incarnation) {
		connection_fail(connection, "unknown_node",
				"no peer has that name or address; 'brantctl peers' lists them");
	} else if (remoting_quarantine(remoting, peer.incarnation, duration_ns, now_ns) < 0) {
		connection_answer(connection, NULL);
	} else {
		node_wake(connection->node);
		connection_answer(connection,
				  json_pack("{s:o, s:o, s:I}", "name", json_text(peer.name),
					    "incarnation", json_incarnation(peer.incarnation),
					    "lapses_in_s",
					    (json_int_t)(duration_ns / BRANT_SECONDS(1))));
	}
}

static void start_reload_keys(struct connection *connection, const json_t *request)
{
	struct key_ids ids;
	brant_error error;

	(void)request;
	if (network_reload_keys(connection->node, &ids, &error) < 0) {
		connection_fail(connection, "bad_key_file", "%s", error.text);
		return;
	}
	/* So that they are in force by the time that the client hears of it. */
	remoting_tick(connection->node->remoting, clock_now_ns(NULL));
	connection_answer(connection, json_pack("{s:o}", "keys", json_key_ids(ids)));
}

const struct command peer_commands[] = {
	{ .name = "peers", .start = start_peers },
	{ .name = "quarantine", .start = start_quarantine },
	{ .name = "reload-keys", .start = start_reload_keys },
	{ 0 },
};
