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

struct peer *roster_find_session(const struct handshake *handshake, uint32_t id)
{
	struct peer *peer;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (peer_is_active(peer) && peer->listing.session.id == id)
			break;
	return peer;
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
	contact->problem = ACCEPTED;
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
	unbind_contacts(handshake, peer);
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

void roster_lose(struct handshake *handshake, struct peer *peer, brant_log_level level,
		 const char *why)
{
	char address[NET_ADDRESS_TEXT_BYTES];

	peer->listing.session = (struct session){ 0 };
	peer->heard_ns = handshake->now_ns;
	if (!directory_put(handshake->config.directory, &peer->listing))
		directory_remove(handshake->config.directory, peer->listing.profile.name);
	counts_add(handshake->config.counts, REMOTING_PEERS_LOST);
	log_write(handshake->config.log, level, LOG_SOURCE, "lost %s at %s, which %s",
		  peer->listing.profile.name, net_address_format(peer->listing.address, address),
		  why);
}

void roster_bind(struct handshake *handshake, struct contact *contact, struct peer *peer)
{
	const struct profile *profile = peer ? &peer->listing.profile : &handshake->config.profile;
	struct peer *before = contact->peer;

	contact->problem = ACCEPTED;
	contact->attempt = (struct attempt){ 0 };
	contact->retry_ns = 0;
	contact->due_ns = time_after(handshake->now_ns, handshake->config.node.heartbeat_ns);
	if (peer ? before == peer : contact->is_self)
		return;
	if (peer_is_active(before) &&
	    address_key(before->listing.address) == address_key(contact->address))
		roster_lose(handshake, before, BRANT_WARNING, "was replaced by another node");
	contact->peer = peer;
	contact->is_self = !peer;
	if (!directory_put_name(handshake->config.directory, contact->address, profile->name))
		directory_remove_name(handshake->config.directory, contact->address);
}

static struct listing next_listing(const struct listing *last, struct net_address address,
				   const struct profile *profile, const struct session *session)
{
	struct listing listing = { .profile = *profile, .session = *session, .address = address };
	size_t restarts = last->profile.incarnation != profile->incarnation;

	if (!listing.profile.data_address.ip)
		listing.profile.data_address.ip = address.ip;
	listing.former[0] = last->profile.incarnation;
	memcpy(listing.former + restarts, last->former,
	       (LISTING_FORMER_MAX - restarts) * sizeof(listing.former[0]));
	return listing;
}

static void announce(struct handshake *handshake, const struct listing *last,
		     const struct listing *next)
{
	char address[NET_ADDRESS_TEXT_BYTES];
	const char *note = "";

	if (last->profile.incarnation != next->profile.incarnation)
		note = ", which has restarted";
	else if (address_key(last->address))
		note = " again";
	if (last->session.id)
		counts_add(handshake->config.counts, REMOTING_PEERS_LOST);
	counts_add(handshake->config.counts, REMOTING_PEERS_MET);
	log_write(handshake->config.log, BRANT_INFO, LOG_SOURCE, "met %s at %s%s",
		  next->profile.name, net_address_format(next->address, address), note);
}

verdict roster_meet(struct handshake *handshake, struct net_address address,
		    const struct profile *profile, const struct session *session)
{
	struct contact *contact = roster_add_contact(handshake, address);
	struct contact *overtaken;
	struct listing listing;
	struct peer *peer;

	/* Should two sessions draw one id, the caller tries again and draws another. */
	if (!contact || roster_find_session(handshake, session->id))
		return REMOTING_NO_ROOM;
	peer = add_peer(handshake, profile);
	if (!peer)
		return REMOTING_NO_ROOM;
	listing = next_listing(&peer->listing, address, profile, session);
	if (!directory_put(handshake->config.directory, &listing))
		return REMOTING_NO_ROOM;
	announce(handshake, &peer->listing, &listing);
	/* Whoever is at the old addresses must not pass for this node, restarted. */
	if (peer->listing.profile.incarnation != profile->incarnation)
		unbind_contacts(handshake, peer);
	peer->listing = listing;
	peer->meeting = ++handshake->meetings;
	peer->heard_ns = handshake->now_ns;
	overtaken = caller_confirming(handshake, listing.profile.incarnation);
	if (overtaken)
		roster_bind(handshake, overtaken, peer);
	roster_bind(handshake, contact, peer);
	return ACCEPTED;
}

static void give_up(struct handshake *handshake, struct peer *peer, const char *why)
{
	struct contact *contact = roster_find_contact(handshake, peer->listing.address);

	roster_lose(handshake, peer, BRANT_WARNING, why);
	if (contact)
		contact->wanted_until_ns =
			MAX(contact->wanted_until_ns, handshake->now_ns + PEER_MEMORY_NS);
}

void roster_fail(struct handshake *handshake, uint32_t id, const char *problem)
{
	struct peer *peer = roster_find_session(handshake, id);

	if (!peer)
		return;
	peer->problem = problem;
	give_up(handshake, peer, "does not acknowledge messages");
}

static uint64_t peer_deadline_ns(const struct handshake *handshake, const struct peer *peer)
{
	return time_after(peer->heard_ns, peer_is_active(peer) ? handshake->config.node.silence_ns
							       : PEER_MEMORY_NS);
}

static uint64_t age_peers(struct handshake *handshake)
{
	uint64_t due_ns = TIME_NEVER;
	struct peer *peer;
	struct peer *next;

	TAILQ_FOREACH_SAFE(peer, &handshake->peers, in_roster, next) {
		if (handshake->now_ns >= peer_deadline_ns(handshake, peer)) {
			if (!peer_is_active(peer)) {
				remove_peer(handshake, peer);
				continue;
			}
			give_up(handshake, peer, "stopped answering");
		}
		due_ns = MIN(due_ns, peer_deadline_ns(handshake, peer));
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
		if (contact->is_self || peer_is_active(contact->peer))
			continue;
		if (handshake->now_ns >= contact->wanted_until_ns)
			remove_contact(handshake, contact);
		else if (contact->is_seed && !contact->peer)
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

static struct peer_status describe(const struct peer *peer, const struct contact *contact)
{
	struct peer_status status = { .state = PEER_CONNECTING };

	if (contact) {
		status.address = contact->address;
		status.problem =
			contact->problem == ACCEPTED ? NULL : refusal_name(contact->problem);
	}
	if (peer) {
		memcpy(status.name, peer->listing.profile.name, sizeof(status.name));
		status.address = peer->listing.address;
		status.incarnation = peer->listing.profile.incarnation;
		status.problem = status.problem ?: peer->problem;
		status.lcores = peer->listing.profile.lcores;
		status.state = peer_is_active(peer) ? PEER_ACTIVE : PEER_LOST;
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
			peers[count - 1] = describe(
				peer, roster_find_contact(handshake, peer->listing.address));
	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		if (!contact->peer && !contact->is_self && count++ < max)
			peers[count - 1] = describe(NULL, contact);
	return MIN(count, REMOTING_PEERS_MAX);
}
