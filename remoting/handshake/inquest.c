/*
 * Whether a silent data path is dead. A heartbeat is a strike against it if, since the last one,
 * the lcores at both of its ends have emptied their ports and still nothing got through. An lcore
 * that is stalled or swamped does not empty its port, and so brings no strike about.
 */
#include "remoting/handshake/state.h"

#define STRIKES_FOR_DEATH 5
#define HEARTBEAT_IN_DOUBT_NS BRANT_MS(250)

static enum path_health judge(const struct handshake *handshake, const struct peer *peer)
{
	enum path_health health = PATH_SOUND;

	for (unsigned i = 0; i < handshake->config.profile.lcores; i++) {
		if (peer->inquest.cases[i].strikes == STRIKES_FOR_DEATH)
			return PATH_DEAD;
		if (peer->inquest.cases[i].suspects)
			health = PATH_IN_DOUBT;
	}
	return health;
}

static void review(struct handshake *handshake, struct peer *peer)
{
	const struct listing *listing = &peer->listing;
	enum path_health last = peer->inquest.health;
	char address[NET_ADDRESS_TEXT_BYTES];

	peer->inquest.health = judge(handshake, peer);
	if ((last == PATH_DEAD) == (peer->inquest.health == PATH_DEAD))
		return;
	net_address_format(listing->profile.data_address, address);
	if (last == PATH_DEAD)
		log_write(handshake->config.log, BRANT_INFO, LOG_SOURCE,
			  "the data path to %s at %s works again", listing->profile.name, address);
	else
		log_write(handshake->config.log, BRANT_WARNING, LOG_SOURCE,
			  "the data path to %s at %s is dead, although it answers heartbeats; "
			  "check that datagrams can pass both ways between the data ports",
			  listing->profile.name, address);
}

void inquest_hear_doubt(struct handshake *handshake, const struct doubt *doubt)
{
	struct peer *peer = roster_find_session(handshake, doubt->session);
	struct path_case *path_case = peer ? &peer->inquest.cases[doubt->lcore] : NULL;
	struct contact *contact;
	uint64_t suspects;

	if (!path_case || doubt->round < path_case->round)
		return;
	/* Strikes hold only against those that have been silent all along. */
	suspects = (path_case->suspects & doubt->silent) ?: doubt->silent;
	if (suspects != path_case->suspects)
		*path_case = (struct path_case){ .suspects = suspects };
	else
		path_case->is_renewed |= doubt->is_attentive;
	path_case->round = doubt->round;
	contact = roster_find_contact(handshake, peer->listing.address);
	if (contact && suspects && peer->inquest.health == PATH_SOUND)
		contact->due_ns = 0;
	review(handshake, peer);
}

void inquest_hear_heartbeat(struct handshake *handshake, struct contact *contact,
			    const struct control *challenge)
{
	struct inquest *inquest = &contact->peer->inquest;
	uint64_t attentive = 0;

	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
		attentive |= (uint64_t)(inquest->vigils[i] != challenge->vigils[i]) << i;
	memcpy(inquest->vigils, challenge->vigils, sizeof(inquest->vigils));
	for (unsigned i = 0; i < handshake->config.profile.lcores; i++) {
		struct path_case *path_case = &inquest->cases[i];

		if (path_case->is_renewed && (path_case->suspects & attentive))
			path_case->strikes = MIN(path_case->strikes + 1, STRIKES_FOR_DEATH);
		path_case->is_renewed = false;
	}
	review(handshake, contact->peer);
	if (inquest->health == PATH_IN_DOUBT)
		contact->due_ns = MIN(contact->due_ns, handshake->now_ns + HEARTBEAT_IN_DOUBT_NS);
}

void inquest_testify(const struct handshake *handshake, struct control *challenge)
{
	for (unsigned i = 0; i < handshake->config.profile.lcores; i++)
		challenge->vigils[i] = atomic_load_explicit(&handshake->config.directory->vigils[i],
							    memory_order_relaxed);
}

struct peer_health handshake_read_health(const struct handshake *handshake, uint64_t incarnation)
{
	const struct peer *peer = roster_find_incarnation(handshake, incarnation);

	if (!peer_is_active(peer))
		return (struct peer_health){ PATH_UNTRIED, .load = -1 };
	return (struct peer_health){ peer->inquest.health, peer->load_plus_one - 1 };
}
