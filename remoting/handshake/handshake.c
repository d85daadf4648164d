#include <stdio.h>
#include <stdlib.h>

#include "actors/ref.h"
#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

#define COMPLAINT_INTERVAL_NS BRANT_SECONDS(10)

void handshake_random(const struct handshake *handshake, void *bytes, size_t size)
{
	handshake->config.node.random(handshake->config.node.argument, bytes, size);
}

static bool add_seeds(struct handshake *handshake, const struct remoting_config *node)
{
	for (size_t i = 0; i < node->seed_count; i++) {
		struct contact *seed = roster_add_contact(handshake, node->seeds[i]);

		if (!seed)
			return false;
		seed->is_seed = true;
		seed->wanted_until_ns = TIME_NEVER;
		if (address_key(seed->address) == address_key(node->listen))
			roster_bind(handshake, seed, NULL);
	}
	roster_tick(handshake);
	return true;
}

struct handshake *handshake_create(const struct handshake_config *config)
{
	struct handshake *handshake = calloc(1, sizeof(*handshake));

	if (!handshake)
		return NULL;
	handshake->config = *config;
	TAILQ_INIT(&handshake->peers);
	TAILQ_INIT(&handshake->contacts);
	snprintf(handshake->cluster, sizeof(handshake->cluster), "%s", config->node.cluster_name);
	handshake_random(handshake, handshake->cookie_secret, SECRET_BYTES);
	handshake->keys = *config->keys;
	if (add_seeds(handshake, &config->node))
		return handshake;
	handshake_destroy(handshake);
	return NULL;
}

void handshake_destroy(struct handshake *handshake)
{
	if (!handshake)
		return;
	roster_clear(handshake);
	explicit_bzero(handshake, sizeof(*handshake));
	free(handshake);
}

void handshake_send(struct handshake *handshake, struct net_address to, struct control *control)
{
	const struct remoting_config *node = &handshake->config.node;
	uint8_t datagram[REMOTING_CONTROL_MAX_BYTES];
	size_t size;

	if (control->kind != CONTROL_REFUSAL)
		handshake_random(handshake, control->salt, sizeof(control->salt));
	if (control->kind >= CONTROL_HELLO && control->kind <= CONTROL_CONFIRM) {
		control->profile = handshake->config.profile;
		memcpy(control->cluster, handshake->cluster, sizeof(control->cluster));
	}
	if (control->kind >= CONTROL_GOODBYE)
		control->profile.incarnation = handshake->config.profile.incarnation;
	size = keyring_write(&handshake->keys, control, datagram);
	if (size)
		node->send(node->argument, to, datagram, size);
}

bool handshake_agree(const struct handshake *handshake, const struct control *confirm,
		     const uint8_t *answerers_share, const uint8_t *secret,
		     struct agreement *agreement)
{
	struct session *session = &agreement->session;
	uint8_t salt[CONTROL_NONCE_BYTES + CONTROL_COOKIE_BYTES + 2 * SHARE_BYTES];
	uint8_t bytes[SECRET_BYTES + sizeof(session->id)];
	uint8_t *at = mempcpy(salt, confirm->nonce, CONTROL_NONCE_BYTES);

	at = mempcpy(at, confirm->cookie, CONTROL_COOKIE_BYTES);
	at = mempcpy(at, confirm->share, SHARE_BYTES);
	memcpy(at, answerers_share, SHARE_BYTES);
	if (!derive_bytes(&(struct derivation){ secret, "brant 1 session", salt, sizeof(salt) },
			  bytes, sizeof(bytes)))
		return false;
	memcpy(session->secret, bytes, SECRET_BYTES);
	session->id = load32(bytes + SECRET_BYTES) | 1;
	explicit_bzero(bytes, sizeof(bytes));
	return keyring_equip(&handshake->keys, agreement->keys, session);
}

static bool profile_is_sound(const struct profile *profile)
{
	return profile->name[0] && profile->incarnation &&
	       profile->incarnation <= INCARNATION_MASK && profile->lcores &&
	       profile->lcores <= SYSTEM_LCORES_MAX && profile->data_address.port &&
	       profile->data_address.port + profile->lcores - 1 <= UINT16_MAX &&
	       profile->datagram_max_bytes >= REMOTING_DATAGRAM_MIN_BYTES && profile->credit;
}

static bool claims_part_of(const struct profile *claim, const struct profile *holder)
{
	return (claim->incarnation == holder->incarnation) != !strcmp(claim->name, holder->name);
}

verdict handshake_vet(struct handshake *handshake, const struct control *control,
		      struct net_address address)
{
	const struct contact *contact = roster_find_contact(handshake, address);
	const struct profile *claim = &control->profile;
	const struct peer *peer;

	if (!profile_is_sound(claim))
		return REMOTING_MALFORMED;
	if (strcmp(control->cluster, handshake->cluster) != 0)
		return REMOTING_WRONG_CLUSTER;
	if (claims_part_of(claim, &handshake->config.profile))
		return REMOTING_DUPLICATE_NAME;
	/* At the holder's own address it is a restart. Elsewhere it waits for the holder to go. */
	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (peer_is_active(peer) && claims_part_of(claim, &peer->listing.profile) &&
		    !(contact && contact->peer == peer))
			return REMOTING_DUPLICATE_NAME;
	return ACCEPTED;
}

const char *refusal_remedy(verdict reason)
{
	switch (reason) {
	case REMOTING_WRONG_VERSION:
		return "run versions of Brant that speak the same protocol";
	case REMOTING_WRONG_KEY:
		return "give both nodes the same key file";
	case REMOTING_WRONG_CLUSTER:
		return "give both nodes the same cluster name";
	case REMOTING_DUPLICATE_NAME:
		return "give each node a name of its own";
	default:
		return NULL;
	}
}

const char *refusal_name(verdict reason)
{
	return remoting_counter_name(reason) + strlen("dropped_");
}

static void report_refusal(struct handshake *handshake, struct net_address from,
			   const struct control *control, verdict reason)
{
	struct refusal_status *status = &handshake->refusals[reason];
	char address[NET_ADDRESS_TEXT_BYTES];
	char who[sizeof(control->profile.name) + sizeof(control->cluster) + 32] = "a node";

	*status = (struct refusal_status){ refusal_name(reason), from, handshake->now_ns,
					   status->count + 1, refusal_remedy(reason) };
	if (handshake->now_ns < handshake->quiet_until_ns[reason])
		return;
	handshake->quiet_until_ns[reason] = handshake->now_ns + COMPLAINT_INTERVAL_NS;
	if (control->profile.name[0])
		snprintf(who, sizeof(who), "node %s of cluster %s", control->profile.name,
			 control->cluster);
	log_write(handshake->config.log, BRANT_WARNING, LOG_SOURCE, "refused %s at %s: %s; %s", who,
		  net_address_format(from, address), refusal_name(reason), refusal_remedy(reason));
}

static void refuse(struct handshake *handshake, struct net_address from,
		   const struct control *control, verdict reason)
{
	struct control refusal = { .kind = CONTROL_REFUSAL, .refusal = reason };

	memcpy(refusal.salt, control->salt, sizeof(refusal.salt));
	handshake_send(handshake, from, &refusal);
	if (reason != REMOTING_OTHER_KEY)
		report_refusal(handshake, from, control, reason);
}

static verdict hear_goodbye(struct handshake *handshake, const struct control *goodbye)
{
	struct peer *peer = roster_find_sender(handshake, goodbye);

	if (!peer)
		return REMOTING_UNKNOWN_SESSION;
	peer_dismiss(handshake, peer, NULL, "said goodbye");
	return ACCEPTED;
}

static verdict dispatch(struct handshake *handshake, struct net_address from,
			const struct control *control)
{
	switch (control->kind) {
	case CONTROL_REFUSAL:
		return caller_refused(handshake, control);
	case CONTROL_HELLO:
		return answerer_greeted(handshake, from, control);
	case CONTROL_CHALLENGE:
		return caller_challenged(handshake, control);
	case CONTROL_CONFIRM:
		return answerer_confirmed(handshake, from, control);
	case CONTROL_ACCEPT:
		return caller_accepted(handshake, control);
	case CONTROL_GOODBYE:
		return hear_goodbye(handshake, control);
	case CONTROL_QUERY:
		return search_queried(handshake, from, control);
	case CONTROL_REPORT:
		return search_reported(handshake, control);
	default:
		return ACCEPTED; /* From a newer node. */
	}
}

void handshake_receive(struct handshake *handshake, struct net_address from, const void *data,
		       size_t size, uint64_t now_ns)
{
	struct control control;
	verdict outcome;

	if (handshake->has_left)
		return;
	handshake->now_ns = now_ns;
	if (control_read_head(data, size, &control) == ACCEPTED &&
	    (control.kind == CONTROL_GOSSIP || control.kind == CONTROL_CANVASS)) {
		outcome = courier_receive(handshake, from, data, size, &control);
		counts_add(handshake->config.counts, outcome);
		/* A node that also says hello has been reported with its name. */
		if (refusal_remedy(outcome) &&
		    now_ns > handshake->refusals[outcome].at_ns + COMPLAINT_INTERVAL_NS)
			report_refusal(handshake, from, &control, outcome);
		return;
	}
	handshake->due_ns = 0;
	outcome = keyring_read(&handshake->keys, data, size, &control);
	if (!address_is_unicast(from) ||
	    (outcome == ACCEPTED && control.kind == CONTROL_HELLO && size < CONTROL_HELLO_BYTES))
		outcome = REMOTING_MALFORMED;
	if (outcome == ACCEPTED)
		outcome = dispatch(handshake, from, &control);
	counts_add(handshake->config.counts, outcome);
	if ((refusal_remedy(outcome) || outcome == REMOTING_OTHER_KEY) &&
	    (control.kind == CONTROL_HELLO || control.kind == CONTROL_CONFIRM))
		refuse(handshake, from, &control, outcome);
}

static void serve_request(const struct request *request, void *argument)
{
	struct handshake *handshake = argument;
	struct peer *peer;

	handshake->due_ns = 0;
	switch (request->kind) {
	case REQUEST_DIAL:
		caller_dial(handshake, request->address);
		break;
	case REQUEST_FAIL:
		peer = roster_find_session(handshake, request->subject);
		if (peer)
			peer_gate(handshake, peer, request->problem,
				  "does not acknowledge messages");
		break;
	case REQUEST_SEARCH:
		search_begin(handshake, request->subject);
		break;
	case REQUEST_DOUBT:
		inquest_hear_doubt(handshake, &request->doubt);
		break;
	}
}

uint64_t handshake_tick(struct handshake *handshake, uint64_t now_ns)
{
	uint64_t roster_due_ns;
	uint64_t caller_due_ns;
	uint64_t search_due_ns;

	if (handshake->has_left)
		return TIME_NEVER;
	handshake->now_ns = now_ns;
	directory_take_requests(handshake->config.directory, serve_request, handshake);
	/* A tick follows gossip too, which comes from every member and changes nothing here. */
	if (now_ns < handshake->due_ns)
		return handshake->due_ns;
	roster_due_ns = roster_tick(handshake);
	caller_due_ns = caller_tick(handshake);
	search_due_ns = search_tick(handshake);
	handshake->due_ns = MIN(MIN(roster_due_ns, caller_due_ns), search_due_ns);
	return handshake->due_ns;
}

void handshake_set_keys(struct handshake *handshake, const struct keyring *keys, uint64_t now_ns)
{
	struct contact *contact;
	struct peer *peer;

	handshake->now_ns = now_ns;
	handshake->due_ns = 0;
	handshake->keys = *keys;
	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (peer_is_active(peer))
			peer_rekey(handshake, peer);
	/* The answers say which keys the peers hold now. */
	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		contact->due_ns = 0;
}

struct key_ids handshake_key_ids(const struct handshake *handshake)
{
	return keyring_ids(&handshake->keys);
}

struct refusal_status handshake_read_refusal(const struct handshake *handshake, verdict reason)
{
	return handshake->refusals[reason];
}

struct refusal_status handshake_read_rebuff(const struct handshake *handshake)
{
	return handshake->rebuff;
}

void handshake_dial(struct handshake *handshake, struct net_address address, uint64_t now_ns)
{
	handshake->now_ns = now_ns;
	handshake->due_ns = 0;
	caller_dial(handshake, address);
}

void handshake_goodbye(struct handshake *handshake)
{
	struct peer *peer;

	if (handshake->has_left)
		return;
	handshake->has_left = true;
	TAILQ_FOREACH(peer, &handshake->peers, in_roster) {
		struct control goodbye = {
			.kind = CONTROL_GOODBYE,
			.key_id = peer->listing.session.keys[0].id,
			.session = peer->listing.session.id,
		};

		if (peer_is_active(peer))
			handshake_send(handshake, peer->listing.address, &goodbye);
	}
}
