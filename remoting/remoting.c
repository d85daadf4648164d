#include "remoting/remoting.h"

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/messaging/transport.h"
#include "dataplane/error.h"
#include "remoting/channel/channel.h"
#include "remoting/endpoint/endpoint.h"
#include "remoting/handshake/handshake.h"
#include "remoting/wire/control.h"

#define CREDIT_MIN 16

_Static_assert(REMOTING_KEY_BYTES == SECRET_BYTES, "the cluster key is a secret like any other");

struct remoting {
	struct endpoint_config shared;
	struct aead *aead;
	struct directory directory;
	uint64_t announced_version;
	struct handshake *handshake;
	struct counts counts;
	struct endpoint *endpoints[SYSTEM_LCORES_MAX];

	pthread_mutex_t keys_lock;
	struct keyring next_keys; /* Under that lock, and empty once a tick has taken them. */
};

static void system_random(void *argument, void *bytes, size_t size)
{
	(void)argument;
	arc4random_buf(bytes, size);
}

static struct remoting_config with_defaults(struct remoting_config config)
{
	if (!config.cluster_name)
		config.cluster_name = REMOTING_DEFAULT_CLUSTER_NAME;
	if (!config.silence_ns)
		config.silence_ns = REMOTING_DEFAULT_SILENCE_NS;
	if (!config.heartbeat_ns)
		config.heartbeat_ns = MIN(REMOTING_DEFAULT_HEARTBEAT_NS, config.silence_ns / 2 + 1);
	if (!config.connect_ns)
		config.connect_ns = REMOTING_DEFAULT_CONNECT_NS;
	if (!config.gate_ns)
		config.gate_ns = REMOTING_DEFAULT_GATE_NS;
	if (!config.quarantine_ns)
		config.quarantine_ns = REMOTING_DEFAULT_QUARANTINE_NS;
	if (!config.random)
		config.random = system_random;
	return config;
}

static int check_seeds(const struct remoting_config *config, brant_error *error)
{
	char address[NET_ADDRESS_TEXT_BYTES];

	if (config->seed_count > REMOTING_PEERS_MAX)
		return error_set(error, -EINVAL, "%zu seeds are too many; list at most %d",
				 config->seed_count, REMOTING_PEERS_MAX);
	for (size_t i = 0; i < config->seed_count; i++)
		if (!address_is_unicast(config->seeds[i]) &&
		    address_key(config->seeds[i]) != address_key(config->listen))
			return error_set(error, -EINVAL,
					 "the seed %s is not one node's address; give the IP and "
					 "the port at which that node can be reached",
					 net_address_format(config->seeds[i], address));
	return 0;
}

static int check_config(const struct remoting_config *config, brant_error *error)
{
	unsigned lcores = brant_system_lcores(config->system);

	if (!config->cluster_name[0] || strlen(config->cluster_name) > REMOTING_NAME_MAX)
		return error_set(error, -EINVAL, "a cluster's name must have from 1 to %d bytes",
				 REMOTING_NAME_MAX);
	if (config->heartbeat_ns >= config->silence_ns)
		return error_set(error, -EINVAL,
				 "peers would be given up between heartbeats; make the silence "
				 "limit longer than the heartbeat interval");
	if (config->link->queue_count < lcores)
		return error_set(error, -EINVAL,
				 "the link has %u queues, and %u lcores need one each",
				 config->link->queue_count, lcores);
	if (config->link->datagram_max_bytes < REMOTING_DATAGRAM_MIN_BYTES)
		return error_set(error, -EINVAL,
				 "the link carries datagrams of %zu bytes and remoting needs %d; "
				 "raise the MTU",
				 config->link->datagram_max_bytes, REMOTING_DATAGRAM_MIN_BYTES);
	return check_seeds(config, error);
}

/* More than the link can buffer would only be lost and sent again. */
static uint16_t link_credit(const struct link *link)
{
	if (!link->receive_capacity)
		return CHANNEL_DEFAULT_CREDIT;
	return (uint16_t)MAX(MIN(link->receive_capacity, CHANNEL_DEFAULT_CREDIT), CREDIT_MIN);
}

static struct profile own_profile(const struct remoting_config *config)
{
	struct profile profile = {
		.incarnation = system_incarnation(config->system),
		.data_address = config->link->address,
		.message_max_bytes = MIN(system_message_max_bytes(config->system), UINT32_MAX),
		.lcores = brant_system_lcores(config->system),
		.datagram_max_bytes = MIN(config->link->datagram_max_bytes, PACKET_MAX_BYTES),
		.credit = link_credit(config->link),
	};

	snprintf(profile.name, sizeof(profile.name), "%s", brant_system_name(config->system));
	return profile;
}

static bool create_parts(struct remoting *remoting, const struct remoting_config *config,
			 const struct keyring *keys)
{
	remoting->shared = (struct endpoint_config){ *config, own_profile(config), remoting->aead,
						     &remoting->directory };
	if (!directory_open(&remoting->directory))
		return false;
	remoting->handshake = handshake_create(&(struct handshake_config){
		.node = *config,
		.profile = remoting->shared.profile,
		.keys = keys,
		.directory = &remoting->directory,
		.counts = &remoting->counts,
		.log = system_log(config->system),
	});
	for (unsigned i = 0; i < remoting->shared.profile.lcores; i++) {
		remoting->endpoints[i] = endpoint_create(&remoting->shared, i);
		if (!remoting->endpoints[i])
			return false;
	}
	return remoting->handshake;
}

static int open_parts(struct remoting *remoting, const struct remoting_config *config,
		      brant_error *error)
{
	struct keyring keys;
	int rc = -ENOMEM;

	if (remoting) {
		pthread_mutex_init(&remoting->keys_lock, NULL);
		remoting->aead = aead_create();
	}
	if (remoting && remoting->aead)
		rc = keyring_open(&keys, remoting->aead, config->key, config->newer_key, error);
	if (rc == 0 && !create_parts(remoting, config, &keys))
		rc = -ENOMEM;
	explicit_bzero(&keys, sizeof(keys));
	return rc == -ENOMEM ? error_set(error, rc, "no memory to start remoting") : rc;
}

int remoting_create(const struct remoting_config *config, struct remoting **remoting,
		    brant_error *error)
{
	const struct remoting_config full = with_defaults(*config);
	struct net_address alias = full.listen;
	char text[NET_ADDRESS_TEXT_BYTES];
	struct remoting *created;
	int rc = check_config(&full, error);

	if (rc < 0)
		return rc;
	created = calloc(1, sizeof(*created));
	rc = open_parts(created, &full, error);
	if (rc < 0) {
		remoting_destroy(created);
		return rc;
	}
	for (unsigned i = 0; i < created->shared.profile.lcores; i++)
		endpoint_install(created->endpoints[i]);
	if (!alias.ip)
		alias.ip = INADDR_LOOPBACK;
	transport_set_alias(full.system, net_address_format(alias, text));
	*remoting = created;
	return 0;
}

void remoting_destroy(struct remoting *remoting)
{
	if (!remoting)
		return;
	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
		endpoint_destroy(remoting->endpoints[i]);
	handshake_destroy(remoting->handshake);
	directory_close(&remoting->directory);
	free(remoting->aead);
	pthread_mutex_destroy(&remoting->keys_lock);
	explicit_bzero(&remoting->next_keys, sizeof(remoting->next_keys));
	free(remoting);
}

static void announce_changes(struct remoting *remoting)
{
	uint64_t version = directory_version(&remoting->directory);

	if (version == remoting->announced_version)
		return;
	remoting->announced_version = version;
	for (unsigned i = 0; i < remoting->shared.profile.lcores; i++)
		worker_wake(ctx_worker(system_lcore(remoting->shared.node.system, i)));
}

void remoting_receive(struct remoting *remoting, struct net_address from, const void *data,
		      size_t size, uint64_t now_ns)
{
	handshake_receive(remoting->handshake, from, data, size, now_ns);
	announce_changes(remoting);
}

int remoting_set_keys(struct remoting *remoting, const uint8_t *key, const uint8_t *newer_key,
		      struct key_ids *ids, brant_error *error)
{
	const struct remoting_config *node = &remoting->shared.node;
	struct keyring keys;
	int rc = keyring_open(&keys, remoting->aead, key, newer_key, error);

	if (rc == 0) {
		*ids = keyring_ids(&keys);
		pthread_mutex_lock(&remoting->keys_lock);
		remoting->next_keys = keys;
		pthread_mutex_unlock(&remoting->keys_lock);
		if (node->wake)
			node->wake(node->argument);
	}
	explicit_bzero(&keys, sizeof(keys));
	return rc;
}

struct key_ids remoting_key_ids(const struct remoting *remoting)
{
	return handshake_key_ids(remoting->handshake);
}

static void take_next_keys(struct remoting *remoting, uint64_t now_ns)
{
	pthread_mutex_lock(&remoting->keys_lock);
	if (remoting->next_keys.count) {
		handshake_set_keys(remoting->handshake, &remoting->next_keys, now_ns);
		explicit_bzero(&remoting->next_keys, sizeof(remoting->next_keys));
	}
	pthread_mutex_unlock(&remoting->keys_lock);
}

uint64_t remoting_tick(struct remoting *remoting, uint64_t now_ns)
{
	uint64_t due_ns;

	take_next_keys(remoting, now_ns);
	due_ns = handshake_tick(remoting->handshake, now_ns);
	announce_changes(remoting);
	return due_ns;
}

void remoting_goodbye(struct remoting *remoting)
{
	handshake_goodbye(remoting->handshake);
}

void remoting_send_gossip(struct remoting *remoting, struct net_address to, const void *data,
			  size_t size)
{
	handshake_send_sealed(remoting->handshake, CONTROL_GOSSIP, to, data, size);
}

void remoting_send_canvass(struct remoting *remoting, struct net_address to, const void *data,
			   size_t size)
{
	handshake_send_sealed(remoting->handshake, CONTROL_CANVASS, to, data, size);
}

void remoting_dial(struct remoting *remoting, struct net_address address, uint64_t now_ns)
{
	handshake_dial(remoting->handshake, address, now_ns);
}

void remoting_review_members(struct remoting *remoting)
{
	directory_touch(&remoting->directory);
	announce_changes(remoting);
}

void remoting_release(struct remoting *remoting, uint64_t incarnation)
{
	handshake_release(remoting->handshake, incarnation);
}

struct peer_health remoting_read_health(const struct remoting *remoting, uint64_t incarnation)
{
	return handshake_read_health(remoting->handshake, incarnation);
}

struct refusal_status remoting_read_rebuff(const struct remoting *remoting)
{
	return handshake_read_rebuff(remoting->handshake);
}

void remoting_fall_silent(struct remoting *remoting)
{
	handshake_fall_silent(remoting->handshake);
}

void remoting_renew(struct remoting *remoting, uint64_t incarnation, uint64_t now_ns)
{
	remoting->shared.profile.incarnation = incarnation;
	handshake_renew(remoting->handshake, incarnation, now_ns);
}

void remoting_repeat_shut_out(struct remoting *remoting)
{
	handshake_repeat_shut_out(remoting->handshake);
	announce_changes(remoting);
}

int remoting_quarantine(struct remoting *remoting, uint64_t incarnation, uint64_t duration_ns,
			uint64_t now_ns)
{
	int rc = handshake_quarantine(remoting->handshake, incarnation, duration_ns, now_ns);

	announce_changes(remoting);
	return rc;
}

struct refusal_status remoting_read_refusal(const struct remoting *remoting,
					    enum remoting_counter reason)
{
	return handshake_read_refusal(remoting->handshake, reason);
}

size_t remoting_read_peers(const struct remoting *remoting, struct peer_status *peers, size_t max)
{
	return handshake_read_peers(remoting->handshake, peers, max);
}

void remoting_read_counters(const struct remoting *remoting,
			    uint64_t counters[REMOTING_COUNTER_COUNT])
{
	for (unsigned id = 0; id < REMOTING_COUNTER_COUNT; id++) {
		counters[id] = counter_read(&remoting->counts.counters[id]);
		for (unsigned i = 0; i < remoting->shared.profile.lcores; i++)
			counters[id] += counter_read(
				&endpoint_counts(remoting->endpoints[i])->counters[id]);
	}
}
