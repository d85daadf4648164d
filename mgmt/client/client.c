/* A client's management: its defaults, and its calls to the members. */
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "mgmt/client/state.h"
#include "remoting/directory.h"

#define CALL_PERIOD_NS BRANT_MS(500)
#define PATIENCE_NS BRANT_SECONDS(3)

static bool seeds_are_on_loopback(const brant_config *config)
{
	for (size_t i = 0; i < config->seeds.count; i++)
		if (config_address(config->seeds.items[i]).ip >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET)
			return false;
	return true;
}

static const char *fault_of(const brant_node *node)
{
	const brant_config *config = node->config;

	if (!config->seeds.count)
		return "needs seeds: where some of the cluster's members listen";
	if (!config->listen &&
	    (node->platform->clock || config->port || config->link == KERNEL_LINK_TCP))
		return "needs listen = IP:PORT with link = tcp, a DPDK port or the simulator";
	if (!config->listen && !seeds_are_on_loopback(config) && !config->key_file &&
	    !config->insecure)
		return "whose seeds are names, or off loopback, needs the cluster's key; set "
		       "key_file, or insecure = true";
	return NULL;
}

int client_complete_config(brant_node *node, brant_error *error)
{
	brant_config *config = node->config;
	char name[SYSTEM_NAME_MAX + 1];
	unsigned long long number;

	if (!config->client)
		return 0;
	if (fault_of(node))
		return config_blame(config, "client",
				    error_set(error, -EINVAL, "a client %s", fault_of(node)),
				    error);
	node_random(node, &number, sizeof(number));
	snprintf(name, sizeof(name), "client-%012llx", number >> 16);
	config->name = config->name ?: strdup(name);
	config->cpus = config->cpus ?: strdup("none");
	config->listen =
		config->listen
			?: strdup(seeds_are_on_loopback(config) ? "127.0.0.1:0" : "0.0.0.0:0");
	if (!config->name || !config->cpus || !config->listen)
		return error_set(error, -ENOMEM, "out of memory for the client's config");
	return 0;
}

int client_open(brant_node *node, brant_error *error)
{
	if (!node->config->client)
		return 0;
	node->client = calloc(1, sizeof(*node->client));
	if (!node->client)
		return error_set(error, -ENOMEM, "out of memory for the client");
	pthread_mutex_init(&node->client->lock, NULL);
	return 0;
}

void client_close(brant_node *node)
{
	if (!node->client)
		return;
	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
		desk_destroy(node->client->desks[i]);
	pthread_mutex_destroy(&node->client->lock);
	free(node->client);
	node->client = NULL;
}

void client_set_seeds(brant_node *node, const uint64_t *addresses, unsigned count)
{
	struct client_node *client = node->client;

	client->seed_count = MIN(count, MEMBERSHIP_SEEDS_MAX);
	memcpy(client->seeds, addresses, client->seed_count * sizeof(*addresses));
}

static void call(brant_node *node, const uint64_t *addresses, unsigned count, uint64_t now_ns)
{
	for (unsigned i = 0; i < count; i++)
		if (address_is_unicast(address_of_key(addresses[i])))
			remoting_dial(node->remoting, address_of_key(addresses[i]), now_ns);
}

/* Remoting itself keeps calling the seeds that are given as addresses. */
uint64_t client_call_members(brant_node *node, uint64_t now_ns)
{
	struct client_node *client = node->client;
	uint64_t members[BEACON_MEMBERS_MAX];

	if (now_ns < client->call_due_ns)
		return client->call_due_ns;
	pthread_mutex_lock(&client->lock);
	memcpy(members, client->members, sizeof(members));
	pthread_mutex_unlock(&client->lock);
	call(node, client->seeds, client->seed_count, now_ns);
	call(node, members, BEACON_MEMBERS_MAX, now_ns);
	return client->call_due_ns = now_ns + CALL_PERIOD_NS;
}

static brant_reason reason_for_problem(const char *problem)
{
	if (problem && !strcmp(problem, brant_reason_name(BRANT_REASON_WRONG_KEY)))
		return BRANT_REASON_WRONG_KEY;
	if (problem && !strcmp(problem, brant_reason_name(BRANT_REASON_WRONG_CLUSTER)))
		return BRANT_REASON_WRONG_CLUSTER;
	return BRANT_REASON_NONE;
}

bool client_is_in_touch(const brant_node *node, brant_error *why)
{
	struct refusal_status rebuff = remoting_read_rebuff(node->remoting);
	char address[NET_ADDRESS_TEXT_BYTES];

	if (node->client->met.refusal && rebuff.problem)
		error_format(why, "%s refuses this client: %s; %s",
			     net_address_format(rebuff.from, address), rebuff.problem,
			     rebuff.remedy);
	else
		error_format(why, "this client has reached no member; check its seeds");
	return node->client->met.count;
}

static void complain_if_alone(brant_node *node, uint64_t now_ns)
{
	struct client_node *client = node->client;
	brant_error why;

	if (client->met.count || !client->alone_since_ns) {
		client->alone_since_ns = now_ns;
		client->has_complained = false;
	} else if (!client->has_complained && now_ns - client->alone_since_ns >= PATIENCE_NS) {
		client->has_complained = true;
		client_is_in_touch(node, &why);
		log_write(node->log, BRANT_WARNING, "client", "%s", why.text);
	}
}

void client_review_peers(brant_node *node, uint64_t now_ns)
{
	struct client_node *client = node->client;
	size_t count = remoting_read_peers(node->remoting, client->peers, REMOTING_PEERS_MAX);
	struct acquaintances met = { 0 };

	for (const struct peer_status *peer = client->peers; peer < client->peers + count; peer++)
		if (peer->state != PEER_ACTIVE)
			met.refusal = met.refusal ?: reason_for_problem(peer->problem);
		else if (met.count < CLIENT_PEERS_MAX)
			met.incarnations[met.count++] = peer->incarnation;
	if (met.count)
		met.refusal = BRANT_REASON_NONE;
	pthread_mutex_lock(&client->lock);
	client->met = met;
	pthread_mutex_unlock(&client->lock);
	complain_if_alone(node, now_ns);
}
