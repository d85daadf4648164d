/*
 * A ref names its node only by incarnation. For one that this node has never met, it asks its peers
 * where that incarnation listens, and calls there. They answer from what they know themselves.
 */
#include <netinet/in.h>

#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

#define ROUND_LIFE_NS BRANT_SECONDS(1)
#define RETRY_MAX_NS BRANT_MS(100)
#define MISS_MEMORY_NS BRANT_SECONDS(1)
/* Between rounds, so that no flood of refs costs more than 1,000 first queries a second. */
#define PAUSE_MIN_NS BRANT_MS(10)
#define PAUSE_PER_PEER_NS BRANT_MS(1)

_Static_assert(SEARCH_ROUNDS <= 32, "a peer has a bit for each round");

static uint32_t round_bit(const struct handshake *handshake, const struct round *round)
{
	return UINT32_C(1) << (round - handshake->rounds);
}

static bool is_known(const struct handshake *handshake, uint64_t incarnation)
{
	const struct fate fate = directory_fate(handshake->config.directory, incarnation);

	return fate_holds(&fate, handshake->now_ns) ||
	       roster_find_incarnation(handshake, incarnation);
}

static void give_up(struct handshake *handshake, uint64_t incarnation, brant_reason reason)
{
	fates_record(handshake, FATE_NOT_FOUND, incarnation,
		     (struct fate){ reason, .until_ns = handshake->now_ns + MISS_MEMORY_NS,
				    .is_hearsay = true });
}

static bool round_seeks(const struct round *round, uint64_t incarnation)
{
	for (unsigned i = 0; i < round->count; i++)
		if (round->subjects[i] == incarnation && !round->leads[i].is_settled)
			return true;
	return false;
}

void search_begin(struct handshake *handshake, uint64_t incarnation)
{
	struct round *open = NULL;

	if (is_known(handshake, incarnation))
		return;
	for (unsigned i = 0; i < SEARCH_ROUNDS; i++) {
		struct round *round = &handshake->rounds[i];

		if (round_seeks(round, incarnation))
			return;
		if (!round->is_asked && round->count < CONTROL_SUBJECTS &&
		    (!open || round->count > open->count))
			open = round;
	}
	if (!open) {
		give_up(handshake, incarnation, BRANT_REASON_CONGESTED);
		return;
	}
	if (!open->count)
		open->began_ns = handshake->now_ns;
	open->leads[open->count].reason = BRANT_REASON_UNKNOWN_NODE;
	open->subjects[open->count++] = incarnation;
	counts_add(handshake->config.counts, REMOTING_SEARCHES);
}

static void round_start(struct handshake *handshake, struct round *round)
{
	struct peer *peer;

	round->is_asked = true;
	round->began_ns = handshake->now_ns;
	handshake_random(handshake, round->nonce, sizeof(round->nonce));
	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		peer->awaited_rounds |= round_bit(handshake, round);
	handshake->next_round_ns =
		handshake->now_ns + MAX(PAUSE_MIN_NS, handshake->peer_count * PAUSE_PER_PEER_NS);
}

static bool is_awaited(const struct handshake *handshake, const struct round *round,
		       const struct peer *peer)
{
	return peer_is_active(peer) && (peer->awaited_rounds & round_bit(handshake, round));
}

static void round_ask(struct handshake *handshake, struct round *round)
{
	struct control query = { .kind = CONTROL_QUERY };
	const struct peer *peer;

	memcpy(query.nonce, round->nonce, sizeof(query.nonce));
	memcpy(query.subjects, round->subjects, sizeof(query.subjects));
	TAILQ_FOREACH(peer, &handshake->peers, in_roster) {
		if (!is_awaited(handshake, round, peer))
			continue;
		query.session = peer->listing.session.id;
		query.key_id = peer->listing.session.keys[0].id;
		handshake_send(handshake, peer->listing.address, &query);
	}
	round->retry_ns = MIN(MAX(2 * round->retry_ns, RETRY_FIRST_NS), RETRY_MAX_NS);
	round->due_ns = handshake->now_ns + round->retry_ns;
}

static bool round_is_answered(const struct handshake *handshake, const struct round *round)
{
	const struct peer *peer;

	TAILQ_FOREACH(peer, &handshake->peers, in_roster)
		if (is_awaited(handshake, round, peer))
			return false;
	return true;
}

/* Whether somebody else has answered at a lead's address since the search began. */
static bool is_superseded(const struct handshake *handshake, const struct round *round,
			  const struct lead *lead)
{
	const struct contact *contact = roster_find_contact(handshake, lead->address);

	return contact &&
	       (contact->is_self || (contact->peer && contact->verified_ns >= round->began_ns));
}

/* @return Whether the round is over. Messages with a lead then wait on for the call to it. */
static bool round_settle(struct handshake *handshake, struct round *round)
{
	bool is_late = handshake->now_ns - round->began_ns >= ROUND_LIFE_NS;
	bool has_all_reports = is_late || round_is_answered(handshake, round);
	unsigned unsettled = 0;

	for (unsigned i = 0; i < round->count; i++) {
		struct lead *lead = &round->leads[i];

		if (lead->is_settled || is_known(handshake, round->subjects[i])) {
			lead->is_settled = true;
		} else if (has_all_reports &&
			   (!lead->address.port || is_superseded(handshake, round, lead))) {
			give_up(handshake, round->subjects[i],
				lead->address.port ? BRANT_REASON_STALE_INCARNATION : lead->reason);
			lead->is_settled = true;
		}
		unsettled += !lead->is_settled;
	}
	return is_late || !unsettled;
}

static struct round *longest_waiting(struct handshake *handshake)
{
	struct round *first = NULL;

	for (struct round *at = handshake->rounds; at < handshake->rounds + SEARCH_ROUNDS; at++)
		if (at->count && !at->is_asked && (!first || at->began_ns < first->began_ns))
			first = at;
	return first;
}

uint64_t search_tick(struct handshake *handshake)
{
	struct round *waiting = longest_waiting(handshake);
	uint64_t due_ns;

	if (waiting && handshake->now_ns >= handshake->next_round_ns)
		round_start(handshake, waiting);
	due_ns = longest_waiting(handshake) ? handshake->next_round_ns : TIME_NEVER;
	for (unsigned i = 0; i < SEARCH_ROUNDS; i++) {
		struct round *round = &handshake->rounds[i];

		if (!round->is_asked)
			continue;
		if (round_settle(handshake, round)) {
			*round = (struct round){ 0 };
			continue;
		}
		if (handshake->now_ns >= round->due_ns)
			round_ask(handshake, round);
		due_ns = MIN(due_ns, MIN(round->due_ns, round->began_ns + ROUND_LIFE_NS));
	}
	return due_ns;
}

static uint64_t whereabouts(const struct handshake *handshake, uint64_t incarnation)
{
	const struct peer *peer = roster_find_incarnation(handshake, incarnation);
	const struct fate fate = directory_fate(handshake->config.directory, incarnation);

	if (peer)
		return peer->is_gone ? BRANT_REASON_CONNECTION_LOST
				     : address_key(peer->listing.address);
	return !fate.is_hearsay && fate.reason == BRANT_REASON_STALE_INCARNATION ? fate.reason : 0;
}

/* The report has the query's own fields, so it is never the longer. */
verdict search_queried(struct handshake *handshake, struct net_address from,
		       const struct control *query)
{
	struct control report = { .kind = CONTROL_REPORT,
				  .key_id = query->key_id,
				  .session = query->session };

	if (!roster_find_sender(handshake, query))
		return REMOTING_UNKNOWN_SESSION;
	memcpy(report.nonce, query->nonce, sizeof(report.nonce));
	for (unsigned i = 0; i < CONTROL_SUBJECTS; i++)
		if (query->subjects[i])
			report.subjects[i] = whereabouts(handshake, query->subjects[i]);
	handshake_send(handshake, from, &report);
	return ACCEPTED;
}

static bool is_loopback(struct net_address address)
{
	return address.ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void follow(struct handshake *handshake, struct lead *lead, const struct peer *witness,
		   uint64_t word)
{
	struct net_address address = { (uint32_t)(word >> 16), (uint16_t)word };

	if (word == BRANT_REASON_STALE_INCARNATION || word == BRANT_REASON_CONNECTION_LOST)
		lead->reason = (brant_reason)word;
	if (lead->is_settled || !address_is_unicast(address))
		return;
	/* That is the witness's machine, which may not be this one. */
	if (is_loopback(address) && !is_loopback(witness->listing.address))
		address.ip = witness->listing.address.ip;
	lead->address = address;
	caller_dial(handshake, address);
}

verdict search_reported(struct handshake *handshake, const struct control *report)
{
	struct peer *witness = roster_find_sender(handshake, report);

	if (!witness)
		return REMOTING_UNKNOWN_SESSION;
	for (unsigned i = 0; i < SEARCH_ROUNDS; i++) {
		struct round *round = &handshake->rounds[i];

		if (!round->is_asked || !is_awaited(handshake, round, witness) ||
		    memcmp(round->nonce, report->nonce, sizeof(round->nonce)) != 0)
			continue;
		witness->awaited_rounds &= ~round_bit(handshake, round);
		for (unsigned subject = 0; subject < round->count; subject++)
			follow(handshake, &round->leads[subject], witness,
			       report->subjects[subject]);
	}
	return ACCEPTED; /* One that comes late or twice has changed nothing. */
}
