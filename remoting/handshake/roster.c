/* The peers and the contacts, and what the lcores are told of them. */
#include <stdlib.h>

#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

/* Room for every peer's own address, and as many again that were only dialled. */
#define CONTACTS_MAX ((size_t)2 * REMOTING_PEERS_MAX)

struct peer *roster_find_peer(const struct handshake *handshake, const char *name)
{
	struct peer *peer;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (strcmp(peer->listing.profile.name, name) == 0)
			break;
	return peer;
}

struct peer *roster_find_incarnation(const struct handshake *handshake, uint64_t incarnation)
{
	struct peer *peer;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (peer->listing.profile.incarnation == incarnation)
			break;
	return peer;
}

struct peer *roster_find_session(const struct handshake *handshake, uint32_t id)
{
	struct peer *peer;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (peer_is_active(peer) && peer->listing.session.id == id)
			break;
	return peer;
}

struct peer *roster_find_sender(const struct handshake *handshake, const struct control *control)
{
	struct peer *peer = roster_find_session(handshake, control->session);

	return peer && peer->listing.profile.incarnation == control->profile.incarnation ? peer
											 : NULL;
}

struct contact *roster_find_contact(const struct handshake *handshake, struct net_address address)
{
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		if (address_key(contact->address) == address_key(address))
			break;
	return contact;
}

struct contact *roster_add_contact(struct handshake *handshake, struct net_address address)
{
	struct contact *contact = roster_find_contact(handshake, address);

	if (contact || handshake->contact_count == CONTACTS_MAX)
		return contact;
	contact = calloc(1, sizeof(*contact));
	if (!contact)
		return NULL;
	contact->address = address;
	contact->since_ns = handshake->now_ns;
	TAILQ_INSERT_TAIL(&handshake->contacts, contact, in_roster);
	handshake->contact_count++;
	return contact;
}

static void remove_contact(struct handshake *handshake, struct contact *contact)
{
	directory_remove_name(handshake->config.directory, contact->address);
	TAILQ_REMOVE(&handshake->contacts, contact, in_roster);
	handshake->contact_count--;
	explicit_bzero(contact, sizeof(*contact));
	free(contact);
}

static void unbind_contacts(struct handshake *handshake, const struct peer *peer)
{
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster) {
		if (contact->peer != peer)
			continue;
		contact->peer = NULL;
		directory_remove_name(handshake->config.directory, contact->address);
	}
}

static void remove_peer(struct handshake *handshake, struct peer *peer)
{
	uint64_t incarnation = peer->listing.profile.incarnation;

	unbind_contacts(handshake, peer);
	if (!directory_fate(handshake->config.directory, incarnation).serial)
		directory_remove_fate(handshake->config.directory, incarnation);
	directory_remove(handshake->config.directory, peer->listing.profile.name);
	TAILQ_REMOVE(&handshake->peers, peer, in_roster);
	handshake->peer_count--;
	explicit_bzero(peer, sizeof(*peer));
	free(peer);
}

/* A peer's record is what stops its last confirm being replayed, so it outlives that cookie. */
static bool forget_a_lost_peer(struct handshake *handshake)
{
	struct peer *peer;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster) {
		if (!peer_is_active(peer) && handshake->now_ns - peer->heard_ns > COOKIE_LIFE_NS) {
			remove_peer(handshake, peer);
			return true;
		}
	}
	return false;
}

static struct peer *add_peer(struct handshake *handshake, const struct profile *profile)
{
	struct peer *peer = roster_find_peer(handshake, profile->name);

	if (peer || (handshake->peer_count == REMOTING_PEERS_MAX && !forget_a_lost_peer(handshake)))
		return peer;
	peer = calloc(1, sizeof(*peer));
	if (!peer)
		return NULL;
	peer->listing.profile = *profile;
	TAILQ_INSERT_TAIL(&handshake->peers, peer, in_roster);
	handshake->peer_count++;
	return peer;
}

void roster_keep_calling(struct handshake *handshake, const struct peer *peer)
{
	struct contact *contact = roster_find_contact(handshake, peer->listing.address);

	if (!contact || contact->is_seed)
		return;
	if (peer->is_released)
		contact->wanted_until_ns =
			time_after(handshake->now_ns, handshake->config.node.connect_ns);
	else
		contact->wanted_until_ns =
			MAX(contact->wanted_until_ns, handshake->now_ns + PEER_MEMORY_NS);
}

void roster_bind(struct handshake *handshake, struct contact *contact, struct peer *peer)
{
	const struct profile *profile = peer ? &peer->listing.profile : &handshake->config.profile;
	struct peer *before = contact->peer;

	contact->problem = NULL;
	contact->key_id = peer ? peer->listing.session.keys[0].id : 0;
	contact->verified_ns = contact->attempt.began_ns;
	contact->attempt = (struct attempt){ 0 };
	contact->retry_ns = 0;
	contact->due_ns = time_after(handshake->now_ns, handshake->config.node.heartbeat_ns);
	if (peer ? before == peer : contact->is_self)
		return;
	if (peer_is_active(before) &&
	    address_key(before->listing.address) == address_key(contact->address))
		peer_dismiss(handshake, before, "replaced", "was replaced by another node");
	contact->peer = peer;
	contact->is_self = !peer;
	if (!directory_put_name(handshake->config.directory, contact->address, profile->name))
		directory_remove_name(handshake->config.directory, contact->address);
}

/* Call it while the peer still has its last listing. */
static void announce(struct handshake *handshake, struct peer *peer, const struct listing *next)
{
	const struct listing *last = &peer->listing;
	char address[NET_ADDRESS_TEXT_BYTES];
	const char *note = "";

	if (last->profile.incarnation != next->profile.incarnation) {
		note = ", which has restarted";
		if (last->state != PEER_QUARANTINED)
			peer_announce(handshake, peer, PEER_QUARANTINED, "replaced");
		peer->problem = NULL;
	} else if (address_key(last->address)) {
		note = " again";
		if (last->session.id) {
			peer->problem = "session_replaced";
			peer_announce(handshake, peer, PEER_IDLE, peer->problem);
		}
	}
	if (last->session.id)
		counts_add(handshake->config.counts, REMOTING_PEERS_LOST);
	counts_add(handshake->config.counts, REMOTING_PEERS_MET);
	log_write(handshake->config.log, BRANT_INFO, LOG_SOURCE, "met %s at %s%s",
		  next->profile.name, net_address_format(next->address, address), note);
}

verdict roster_meet(struct handshake *handshake, struct net_address address,
		    const struct agreement *agreement)
{
	const struct profile *profile = &agreement->profile;
	struct listing listing = { *profile, agreement->session, address, PEER_ACTIVE };
	struct contact *overtaken;
	struct contact *contact;
	struct peer *peer;

	if (fates_is_quarantined(handshake, profile->incarnation))
		return REMOTING_QUARANTINED;
	contact = roster_add_contact(handshake, address);
	/* Should two sessions draw one id, the caller tries again and draws another. */
	if (!contact || roster_find_session(handshake, listing.session.id))
		return REMOTING_NO_ROOM;
	peer = add_peer(handshake, profile);
	if (!listing.profile.data_address.ip)
		listing.profile.data_address.ip = address.ip;
	if (!peer)
		return REMOTING_NO_ROOM;
	if (peer->listing.profile.incarnation != profile->incarnation) {
		fates_replace(handshake, peer->listing.profile.incarnation);
		/* Whoever is at the old addresses must not pass for this node, restarted. */
		unbind_contacts(handshake, peer);
	}
	if (!directory_put(handshake->config.directory, &listing))
		return REMOTING_NO_ROOM;
	directory_remove_fate(handshake->config.directory, profile->incarnation);
	announce(handshake, peer, &listing);
	peer->listing = listing;
	peer->keys = agreement->keys;
	peer->meeting = ++handshake->meetings;
	peer->heard_ns = peer->since_ns = handshake->now_ns;
	peer->is_gone = peer->is_released = false;
	peer->load_plus_one = 0;
	peer->inquest = (struct inquest){ .health = PATH_SOUND };
	memset(peer->confirmed_cookie, 0, sizeof(peer->confirmed_cookie));
	peer_announce(handshake, peer, PEER_ACTIVE, NULL);
	overtaken = caller_confirming(handshake, profile->incarnation);
	if (overtaken && overtaken != contact)
		roster_bind(handshake, overtaken, peer);
	roster_bind(handshake, contact, peer);
	return ACCEPTED;
}

static uint64_t age_peers(struct handshake *handshake)
{
	uint64_t due_ns = TIME_NEVER;
	struct peer *peer;
	struct peer *next;

	TAILQ_FOREACH_SAFE(peer, &handshake->peers, in_roster, next) {
		uint64_t peer_due_ns = peer_age(handshake, peer);

		if (peer_due_ns)
			due_ns = MIN(due_ns, peer_due_ns);
		else
			remove_peer(handshake, peer);
	}
	return due_ns;
}

uint64_t roster_tick(struct handshake *handshake)
{
	uint64_t due_ns = age_peers(handshake);
	bool has_unmet_seeds = false;
	struct contact *contact;
	struct contact *next;

	TAILQ_FOREACH_SAFE(contact, &handshake->contacts, in_roster, next) {
		if (!contact->since_ns)
			contact->since_ns =
				handshake->now_ns; /* A seed is older than the first tick. */
		if (peer_is_active(contact->peer))
			continue;
		if (handshake->now_ns >= contact->wanted_until_ns)
			remove_contact(handshake, contact);
		else if (contact->is_seed && !contact->peer && !contact->is_self)
			has_unmet_seeds = true;
	}
	directory_set_unmet_seeds(handshake->config.directory, has_unmet_seeds);
	return due_ns;
}

void roster_clear(struct handshake *handshake)
{
	struct contact *contact;
	struct contact *next_contact;
	struct peer *peer;
	struct peer *next_peer;

	TAILQ_FOREACH_SAFE(peer, &handshake->peers, in_roster, next_peer)
		remove_peer(handshake, peer);
	TAILQ_FOREACH_SAFE(contact, &handshake->contacts, in_roster, next_contact)
		remove_contact(handshake, contact);
}

static struct peer_status describe(const struct handshake *handshake, const struct peer *peer,
				   const struct contact *contact)
{
	struct peer_status status = { .state = PEER_CONNECTING };

	if (contact) {
		status.address = contact->address;
		status.problem = contact->problem;
		status.since_ns = contact->since_ns;
	}
	if (peer) {
		const struct listing *listing = &peer->listing;

		memcpy(status.name, listing->profile.name, sizeof(status.name));
		status.address = listing->address;
		status.incarnation = listing->profile.incarnation;
		status.state = listing->state;
		status.since_ns = peer->since_ns;
		status.lcores = listing->profile.lcores;
		status.datagram_max_bytes = MIN(listing->profile.datagram_max_bytes,
						handshake->config.profile.datagram_max_bytes);
		status.key_id = listing->session.keys[0].id;
		status.held_keys = peer->keys;
		status.problem = status.problem ?: peer->problem;
		if (peer_is_active(peer) && peer->inquest.health == PATH_DEAD)
			status.problem = "data_path_dead";
	}
	return status;
}

size_t handshake_read_peers(const struct handshake *handshake, struct peer_status *peers,
			    size_t max)
{
	const struct contact *contact;
	const struct peer *peer;
	size_t count = 0;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (count++ < max)
			peers[count - 1] =
				describe(handshake, peer,
					 roster_find_contact(handshake, peer->listing.address));
	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		if (!contact->peer && !contact->is_self && count++ < max)
			peers[count - 1] = describe(handshake, NULL, contact);
	return MIN(count, REMOTING_PEERS_MAX);
}
