/* A peer's way from active through gated or quarantined to idle. roster_meet() leads back. */
#include <errno.h>
#include <stdio.h>

#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

_Static_assert(sizeof(((struct brant_peer_changed *)0)->name) == SYSTEM_NAME_MAX + 1 &&
		       sizeof(((struct brant_shut_out *)0)->name) == SYSTEM_NAME_MAX + 1,
	       "the events hold a node's name");

void peer_announce(struct handshake *handshake, const struct peer *peer, enum peer_state state,
		   const char *problem)
{
	struct notice notice = { BRANT_ID(brant_peer_changed),
				 .size = sizeof(struct brant_peer_changed) };
	struct brant_peer_changed *event = &notice.event.peer_changed;

	event->incarnation = peer->listing.profile.incarnation;
	event->state = state;
	memcpy(event->name, peer->listing.profile.name, sizeof(event->name));
	net_address_format(peer->listing.address, event->address);
	snprintf(event->problem, sizeof(event->problem), "%s", problem ? problem : "");
	directory_put_notice(handshake->config.directory, &notice);
}

/* The fate goes first, so that an lcore that has ended the session finds it. */
static void enter(struct handshake *handshake, struct peer *peer, enum peer_state state)
{
	struct directory *directory = handshake->config.directory;
	struct listing *listing = &peer->listing;
	struct fate fate = { .reason = state == PEER_GATED ? BRANT_REASON_GATED
							   : BRANT_REASON_CONNECTION_LOST };

	if (state == PEER_IDLE && !peer->is_gone)
		fate.address = listing->address;
	if (!fates_is_quarantined(handshake, listing->profile.incarnation))
		directory_put_fate(directory, listing->profile.incarnation, &fate);
	listing->state = state;
	peer->since_ns = handshake->now_ns;
	if (!directory_put(directory, listing))
		directory_remove(directory, listing->profile.name);
	peer_announce(handshake, peer, state, peer->problem);
}

static void end_session(struct handshake *handshake, struct peer *peer, const char *why)
{
	char address[NET_ADDRESS_TEXT_BYTES];

	explicit_bzero(&peer->listing.session, sizeof(peer->listing.session));
	peer->heard_ns = handshake->now_ns;
	counts_add(handshake->config.counts, REMOTING_PEERS_LOST);
	log_write(handshake->config.log, peer->problem ? BRANT_WARNING : BRANT_INFO, LOG_SOURCE,
		  "lost %s at %s, which %s", peer->listing.profile.name,
		  net_address_format(peer->listing.address, address), why);
}

void peer_gate(struct handshake *handshake, struct peer *peer, const char *problem, const char *why)
{
	struct contact *contact;

	peer->problem = problem;
	peer->until_ns = time_after(handshake->now_ns, handshake->config.node.gate_ns);
	end_session(handshake, peer, why);
	enter(handshake, peer, PEER_GATED);
	roster_keep_calling(handshake, peer);
	/* Or the answer to its last heartbeat would open the gate. */
	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		if (contact->peer == peer)
			contact->attempt = (struct attempt){ 0 };
}

void peer_dismiss(struct handshake *handshake, struct peer *peer, const char *problem,
		  const char *why)
{
	peer->problem = problem;
	peer->is_gone = true;
	end_session(handshake, peer, why);
	enter(handshake, peer, PEER_IDLE);
}

int handshake_quarantine(struct handshake *handshake, uint64_t incarnation, uint64_t duration_ns,
			 uint64_t now_ns)
{
	struct peer *peer = roster_find_incarnation(handshake, incarnation);
	const struct fate last = directory_fate(handshake->config.directory, incarnation);
	struct fate fate = { BRANT_REASON_QUARANTINED,
			     .until_ns = time_after(now_ns, duration_ns) };

	if (incarnation == handshake->config.profile.incarnation)
		return -EINVAL;
	handshake->now_ns = now_ns;
	handshake->due_ns = 0;
	if (fates_is_quarantined(handshake, incarnation))
		fate.until_ns = MAX(fate.until_ns, last.until_ns);
	if (!fates_record(handshake, FATE_NAMED, incarnation, fate))
		return -ENOMEM;
	/* A member that has left in good order is no problem, and its paths wait for its return. */
	if (!peer || (peer->is_released && peer->is_gone && !peer->problem))
		return 0;
	peer->problem = refusal_name(REMOTING_QUARANTINED);
	peer->until_ns = fate.until_ns;
	if (peer_is_active(peer))
		end_session(handshake, peer, "is now quarantined");
	if (peer->listing.state != PEER_QUARANTINED)
		enter(handshake, peer, PEER_QUARANTINED);
	roster_keep_calling(handshake, peer); /* For its next incarnation. */
	return 0;
}

void handshake_release(struct handshake *handshake, uint64_t incarnation)
{
	struct peer *peer = roster_find_incarnation(handshake, incarnation);

	if (!peer)
		return;
	handshake->due_ns = 0;
	peer->is_released = true;
	roster_keep_calling(handshake, peer);
}

void handshake_fall_silent(struct handshake *handshake)
{
	handshake->has_left = true;
}

/* What the last incarnation knew of the others still holds, so the new one calls them all. */
static void part_from(struct handshake *handshake, struct peer *peer)
{
	peer->awaited_rounds = 0;
	if (peer->listing.state != PEER_ACTIVE && peer->listing.state != PEER_GATED)
		return;
	peer->problem = NULL;
	if (peer_is_active(peer))
		end_session(handshake, peer, "knew this node's last incarnation");
	enter(handshake, peer, PEER_IDLE);
	roster_keep_calling(handshake, peer);
}

void handshake_renew(struct handshake *handshake, uint64_t incarnation, uint64_t now_ns)
{
	struct contact *contact;
	struct notice unread;
	struct peer *peer;

	handshake->now_ns = now_ns;
	handshake->due_ns = 0;
	handshake->has_left = false;
	fates_replace(handshake, handshake->config.profile.incarnation);
	handshake->config.profile.incarnation = incarnation;
	handshake_random(handshake, handshake->cookie_secret, SECRET_BYTES);
	memset(handshake->rounds, 0, sizeof(handshake->rounds));
	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		part_from(handshake, peer);
	TAILQ_FOREACH(contact, &handshake->contacts, in_roster) {
		explicit_bzero(&contact->attempt, sizeof(contact->attempt));
		contact->problem = NULL;
		contact->due_ns = contact->retry_ns = 0;
	}
	while (directory_take_notice(handshake->config.directory, &unread))
		;
}

void handshake_repeat_shut_out(struct handshake *handshake)
{
	if (handshake->shut_out.type)
		directory_put_notice(handshake->config.directory, &handshake->shut_out);
	handshake->shut_out.type = 0;
}

void peer_rekey(struct handshake *handshake, struct peer *peer)
{
	if (!keyring_equip(&handshake->keys, peer->keys, &peer->listing.session) ||
	    !directory_put(handshake->config.directory, &peer->listing))
		peer_gate(handshake, peer, "no_room", "cannot have new keys for lack of memory");
}

uint64_t peer_age(struct handshake *handshake, struct peer *peer)
{
	uint64_t now_ns = handshake->now_ns;
	uint64_t forget_ns;

	if (peer_is_active(peer)) {
		uint64_t limit_ns = time_after(peer->heard_ns, handshake->config.node.silence_ns);

		if (now_ns < limit_ns)
			return limit_ns;
		peer_gate(handshake, peer, "silent", "stopped answering");
	}
	if (peer->listing.state != PEER_IDLE && now_ns >= peer->until_ns)
		enter(handshake, peer, PEER_IDLE);
	forget_ns = peer->heard_ns + PEER_MEMORY_NS;
	if (now_ns >= forget_ns)
		return 0;
	return peer->listing.state == PEER_IDLE ? forget_ns : MIN(peer->until_ns, forget_ns);
}
