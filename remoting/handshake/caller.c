/* The side that sends the hello. To an active peer, that same hello is the heartbeat. */
#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

#define RETRY_FIRST_NS BRANT_MS(25)
#define ATTEMPT_LIFE_NS BRANT_SECONDS(2)

void caller_dial(struct handshake *handshake, struct net_address address)
{
	uint64_t until_ns = time_after(handshake->now_ns, handshake->config.node.connect_ns);
	struct contact *contact = roster_find_contact(handshake, address);

	/* What was only dialled must not crowd out the nodes that call us. */
	if (!contact && handshake->contact_count < REMOTING_PEERS_MAX + handshake->peer_count)
		contact = roster_add_contact(handshake, address);
	if (!contact)
		return;
	contact->wanted_until_ns = MAX(contact->wanted_until_ns, until_ns);
	if (contact->retry_ns == RETRY_FIRST_NS)
		return;
	contact->due_ns = 0;
	contact->retry_ns = 0;
}

static void send_next(struct handshake *handshake, struct contact *contact)
{
	uint64_t heartbeat_ns = handshake->config.node.heartbeat_ns;
	struct attempt *attempt = &contact->attempt;
	struct control control = { .kind = CONTROL_HELLO };
	uint64_t first_retry_ns = RETRY_FIRST_NS;

	if (attempt->stage == ATTEMPT_NONE || handshake->now_ns >= attempt->ends_ns) {
		*attempt = (struct attempt){ .stage = ATTEMPT_GREETING,
					     .ends_ns = handshake->now_ns + ATTEMPT_LIFE_NS,
					     .meetings = handshake->meetings };
		handshake_random(handshake, attempt->nonce, sizeof(attempt->nonce));
	}
	if (attempt->stage == ATTEMPT_CONFIRMING)
		control.kind = CONTROL_CONFIRM;
	else if (peer_is_active(contact->peer))
		first_retry_ns = heartbeat_ns / 4;
	memcpy(control.nonce, attempt->nonce, sizeof(control.nonce));
	memcpy(control.cookie, attempt->cookie, sizeof(control.cookie));
	handshake_send(handshake, contact->address, &control);
	memcpy(contact->salt, control.salt, sizeof(contact->salt));
	contact->retry_ns = MIN(MAX(2 * contact->retry_ns, first_retry_ns), heartbeat_ns);
	contact->due_ns = time_after(handshake->now_ns, contact->retry_ns);
}

uint64_t caller_tick(struct handshake *handshake)
{
	uint64_t due_ns = TIME_NEVER;
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster) {
		if (contact->is_self)
			continue;
		if (handshake->now_ns >= contact->due_ns)
			send_next(handshake, contact);
		due_ns = MIN(due_ns, contact->due_ns);
	}
	return due_ns;
}

struct contact *caller_confirming(const struct handshake *handshake, uint64_t incarnation)
{
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		if (contact->attempt.stage == ATTEMPT_CONFIRMING &&
		    contact->attempt.profile.incarnation == incarnation)
			break;
	return contact;
}

/* A node with several addresses may answer from any, so an answer is known by its nonce. */
static struct contact *find_attempt(const struct handshake *handshake, const struct control *answer,
				    unsigned stage)
{
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster)
		if (contact->attempt.stage == stage &&
		    memcmp(contact->attempt.nonce, answer->nonce, sizeof(answer->nonce)) == 0)
			break;
	return contact;
}

static verdict note_problem(struct handshake *handshake, struct contact *contact, verdict problem)
{
	char address[NET_ADDRESS_TEXT_BYTES];

	if (!refusal_remedy(problem) || problem == contact->problem)
		return problem;
	contact->problem = problem;
	log_write(handshake->config.log, BRANT_WARNING, LOG_SOURCE, "cannot meet %s: %s; %s",
		  net_address_format(contact->address, address), refusal_name(problem),
		  refusal_remedy(problem));
	return problem;
}

static verdict begin_confirming(struct handshake *handshake, struct contact *contact,
				const struct control *challenge)
{
	struct attempt *attempt = &contact->attempt;

	/* One session at a time, however many of its addresses were dialled. */
	if (caller_confirming(handshake, challenge->profile.incarnation))
		return ACCEPTED;
	if (!handshake_session(handshake, challenge, &attempt->session))
		return REMOTING_NO_ROOM;
	attempt->stage = ATTEMPT_CONFIRMING;
	attempt->ends_ns = handshake->now_ns + ATTEMPT_LIFE_NS;
	attempt->profile = challenge->profile;
	memcpy(attempt->cookie, challenge->cookie, sizeof(attempt->cookie));
	contact->retry_ns = 0;
	send_next(handshake, contact);
	return ACCEPTED;
}

verdict caller_challenged(struct handshake *handshake, const struct control *challenge)
{
	struct contact *contact = find_attempt(handshake, challenge, ATTEMPT_GREETING);
	uint64_t incarnation = challenge->profile.incarnation;
	struct peer *peer;
	verdict vetting;

	/* After a simultaneous open or a repeated hello, this is only an answer too many. */
	if (!contact)
		return ACCEPTED;
	vetting = handshake_vet(handshake, challenge, contact->address);
	if (vetting != ACCEPTED)
		return note_problem(handshake, contact, vetting);
	if (incarnation == handshake->config.profile.incarnation) {
		roster_bind(handshake, contact, NULL);
		return ACCEPTED;
	}
	peer = roster_find_peer(handshake, challenge->profile.name);
	if (peer_is_active(peer) && peer->listing.session.id == challenge->session &&
	    peer->listing.profile.incarnation == incarnation) {
		peer->heard_ns = handshake->now_ns;
		roster_bind(handshake, contact, peer);
		return ACCEPTED;
	}
	/* An answer that may be older than the session says nothing about it, so ask again. */
	if (peer && contact->attempt.meetings < peer->meeting) {
		contact->attempt.stage = ATTEMPT_NONE;
		contact->due_ns = MIN(contact->due_ns, handshake->now_ns + RETRY_FIRST_NS);
		return ACCEPTED;
	}
	return begin_confirming(handshake, contact, challenge);
}

verdict caller_accepted(struct handshake *handshake, const struct control *accept)
{
	struct contact *contact = find_attempt(handshake, accept, ATTEMPT_CONFIRMING);
	struct attempt attempt;

	if (!contact || contact->attempt.session.id != accept->session)
		return roster_find_session(handshake, accept->session) ? ACCEPTED
								       : REMOTING_REPLAYED;
	attempt = contact->attempt;
	contact->attempt = (struct attempt){ 0 };
	return roster_meet(handshake, contact->address, &attempt.profile, &attempt.session);
}

/* It is not sealed, so it only ever informs the operator. */
verdict caller_refused(struct handshake *handshake, const struct control *refusal)
{
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster) {
		if (contact->attempt.stage == ATTEMPT_NONE ||
		    memcmp(contact->salt, refusal->salt, sizeof(contact->salt)) != 0)
			continue;
		handshake_random(handshake, contact->salt, sizeof(contact->salt));
		return note_problem(handshake, contact, refusal->refusal);
	}
	return REMOTING_REPLAYED;
}
