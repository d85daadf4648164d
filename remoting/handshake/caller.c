/* The side that sends the hello. To an active peer, that same hello is the heartbeat. */
#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

#define ATTEMPT_LIFE_NS BRANT_SECONDS(2)
/* The peer may already be using the session, and would lose it if the attempt ran out. */
#define CONFIRM_RETRY_MAX_NS BRANT_MS(100)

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

/* The hello or the confirm that a contact's attempt has come to. */
static struct control next_call(const struct contact *contact)
{
	const struct attempt *attempt = &contact->attempt;
	struct control call = {
		.kind = attempt->stage == ATTEMPT_CONFIRMING ? CONTROL_CONFIRM : CONTROL_HELLO,
		.key_id = contact->key_id,
	};

	memcpy(call.nonce, attempt->nonce, sizeof(call.nonce));
	memcpy(call.cookie, attempt->cookie, sizeof(call.cookie));
	memcpy(call.share, attempt->share, sizeof(call.share));
	return call;
}

static void send_next(struct handshake *handshake, struct contact *contact)
{
	uint64_t heartbeat_ns = handshake->config.node.heartbeat_ns;
	struct attempt *attempt = &contact->attempt;
	uint64_t first_retry_ns = RETRY_FIRST_NS;
	struct control control;

	if (attempt->stage == ATTEMPT_NONE || handshake->now_ns >= attempt->ends_ns) {
		*attempt = (struct attempt){ .stage = ATTEMPT_GREETING,
					     .began_ns = handshake->now_ns,
					     .ends_ns = handshake->now_ns + ATTEMPT_LIFE_NS,
					     .meetings = handshake->meetings };
		handshake_random(handshake, attempt->nonce, sizeof(attempt->nonce));
	}
	if (attempt->stage == ATTEMPT_GREETING && peer_is_active(contact->peer))
		first_retry_ns = heartbeat_ns / 4;
	control = next_call(contact);
	handshake_send(handshake, contact->address, &control);
	contact->key_id = control.key_id;
	memcpy(contact->salt, control.salt, sizeof(contact->salt));
	contact->retry_ns = MIN(MAX(2 * contact->retry_ns, first_retry_ns), heartbeat_ns);
	if (attempt->stage == ATTEMPT_CONFIRMING)
		contact->retry_ns = MIN(contact->retry_ns, CONFIRM_RETRY_MAX_NS);
	contact->due_ns = time_after(handshake->now_ns, contact->retry_ns);
}

/* Any other address that led to this node is called again, since it may lead elsewhere later. */
static bool is_listening_address(const struct handshake *handshake, const struct contact *contact)
{
	return contact->is_self &&
	       address_key(contact->address) == address_key(handshake->config.node.listen);
}

uint64_t caller_tick(struct handshake *handshake)
{
	uint64_t due_ns = TIME_NEVER;
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster) {
		if (is_listening_address(handshake, contact) ||
		    (contact->peer && contact->peer->listing.state == PEER_GATED))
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

/* @return Whether it is news. */
static bool note_problem(struct handshake *handshake, struct contact *contact, const char *problem,
			 const char *remedy)
{
	char address[NET_ADDRESS_TEXT_BYTES];

	if (contact->problem && strcmp(problem, contact->problem) == 0)
		return false;
	contact->problem = problem;
	log_write(handshake->config.log, BRANT_WARNING, LOG_SOURCE, "cannot meet %s: %s; %s",
		  net_address_format(contact->address, address), problem, remedy);
	return true;
}

static verdict note_refusal(struct handshake *handshake, struct contact *contact, verdict reason)
{
	if (!refusal_remedy(reason))
		return reason;
	note_problem(handshake, contact, refusal_name(reason), refusal_remedy(reason));
	handshake->rebuff =
		(struct refusal_status){ refusal_name(reason), contact->address, handshake->now_ns,
					 handshake->rebuff.count + 1, refusal_remedy(reason) };
	return reason;
}

static void hear_shut_out(struct handshake *handshake, struct contact *contact,
			  const struct profile *by)
{
	const struct remoting_config *node = &handshake->config.node;
	struct peer *peer = roster_find_incarnation(handshake, by->incarnation);
	struct notice notice = { BRANT_ID(brant_shut_out), sizeof(struct brant_shut_out),
				 .event.shut_out.incarnation = by->incarnation };

	if (peer_is_active(peer))
		peer_gate(handshake, peer, "shut_out", "has quarantined this node");
	contact->attempt = (struct attempt){ 0 };
	if (!note_problem(handshake, contact, "shut_out",
			  "it refuses this incarnation of this node until the quarantine lapses"))
		return;
	memcpy(notice.event.shut_out.name, by->name, sizeof(by->name));
	directory_put_notice(handshake->config.directory, &notice);
	handshake->shut_out = notice;
	if (node->shut_out)
		node->shut_out(node->argument, by->name);
}

static void hear_heartbeat(struct handshake *handshake, struct contact *contact, struct peer *peer,
			   const struct control *challenge)
{
	const struct key_ids keys = control_key_ids(challenge);

	peer->heard_ns = handshake->now_ns;
	if (memcmp(&keys, &peer->keys, sizeof(keys)) != 0) {
		peer->keys = keys;
		peer_rekey(handshake, peer);
	}
	peer->load_plus_one = challenge->load_plus_one;
	roster_bind(handshake, contact, peer);
	inquest_hear_heartbeat(handshake, contact, challenge);
}

static verdict begin_confirming(struct handshake *handshake, struct contact *contact,
				const struct control *challenge)
{
	struct attempt *attempt = &contact->attempt;

	/* One session at a time, however many of its addresses were dialled. */
	if (caller_confirming(handshake, challenge->profile.incarnation))
		return ACCEPTED;
	handshake_random(handshake, attempt->private_key, sizeof(attempt->private_key));
	if (!exchange_share(attempt->private_key, attempt->share))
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
		return note_refusal(handshake, contact, vetting);
	if (fates_is_quarantined(handshake, incarnation)) {
		contact->problem = refusal_name(REMOTING_QUARANTINED);
		return REMOTING_QUARANTINED;
	}
	if (incarnation == handshake->config.profile.incarnation) {
		/* It takes no key to send a hello back, and then the answer to it. */
		if (!peer_is_active(contact->peer))
			roster_bind(handshake, contact, NULL);
		return ACCEPTED;
	}
	peer = roster_find_peer(handshake, challenge->profile.name);
	if (peer_is_active(peer) && peer->listing.session.id == challenge->session &&
	    peer->listing.profile.incarnation == incarnation) {
		hear_heartbeat(handshake, contact, peer, challenge);
		return ACCEPTED;
	}
	/* An answer that may be older than the session says nothing about it, so ask again. */
	if (peer && contact->attempt.meetings < peer->meeting) {
		contact->attempt.stage = ATTEMPT_NONE;
		contact->due_ns = MIN(contact->due_ns, handshake->now_ns + RETRY_FIRST_NS);
		return ACCEPTED;
	}
	if (challenge->is_shut_out) {
		hear_shut_out(handshake, contact, &challenge->profile);
		return ACCEPTED;
	}
	return begin_confirming(handshake, contact, challenge);
}

static verdict meet(struct handshake *handshake, struct contact *contact,
		    const struct control *accept)
{
	struct agreement agreement = { contact->attempt.profile, .keys = control_key_ids(accept) };
	const struct control confirm = next_call(contact);
	verdict outcome = REMOTING_MALFORMED;
	uint8_t secret[SECRET_BYTES];

	if (exchange_agree(contact->attempt.private_key, accept->share, secret) &&
	    handshake_agree(handshake, &confirm, accept->share, secret, &agreement) &&
	    agreement.session.id == accept->session)
		outcome = roster_meet(handshake, contact->address, &agreement);
	explicit_bzero(secret, sizeof(secret));
	explicit_bzero(&agreement, sizeof(agreement));
	return outcome;
}

verdict caller_accepted(struct handshake *handshake, const struct control *accept)
{
	struct contact *contact = find_attempt(handshake, accept, ATTEMPT_CONFIRMING);
	verdict outcome = REMOTING_REPLAYED;
	const struct peer *peer;

	if (!contact)
		return roster_find_session(handshake, accept->session) ? ACCEPTED
								       : REMOTING_REPLAYED;
	/* An accept that was long on its way must not displace a node that has been met since. */
	peer = roster_find_peer(handshake, contact->attempt.profile.name);
	if (!peer || contact->attempt.meetings >= peer->meeting)
		outcome = meet(handshake, contact, accept);
	explicit_bzero(&contact->attempt, sizeof(contact->attempt));
	return outcome;
}

/* It is not sealed, so it only informs the operator, or chooses between this node's keys. */
verdict caller_refused(struct handshake *handshake, const struct control *refusal)
{
	struct contact *contact;

	TAILQ_FOREACH(contact, &handshake->contacts, in_roster) {
		if (contact->attempt.stage == ATTEMPT_NONE ||
		    memcmp(contact->salt, refusal->salt, sizeof(contact->salt)) != 0)
			continue;
		handshake_random(handshake, contact->salt, sizeof(contact->salt));
		if (refusal->refusal == REMOTING_OTHER_KEY) {
			contact->key_id = keyring_other_id(&handshake->keys, contact->key_id);
			contact->due_ns = MIN(contact->due_ns, handshake->now_ns + RETRY_FIRST_NS);
		}
		return note_refusal(handshake, contact, refusal->refusal);
	}
	return REMOTING_REPLAYED;
}
