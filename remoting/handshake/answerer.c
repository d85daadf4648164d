/* The side that answers a hello. All that it needs to remember travels in the cookie. */
#include <openssl/crypto.h>

#include "actors/cluster/loads.h"
#include "remoting/handshake/state.h"
#include "remoting/wire/bytes.h"

/* Only its maker reads a cookie, so the layout is no part of the protocol. */
struct cookie {
	uint8_t random[16];
	uint64_t made_ns;
	uint64_t meetings;
	uint8_t signature[16];
};

_Static_assert(sizeof(struct cookie) == CONTROL_COOKIE_BYTES, "the wire format changed");

/* Tie a cookie to one caller and one hello. */
static bool sign(const struct handshake *handshake, struct net_address from,
		 const struct control *call, struct cookie *cookie)
{
	struct {
		uint8_t cookie[offsetof(struct cookie, signature)];
		uint8_t nonce[CONTROL_NONCE_BYTES];
		uint64_t address;
		uint64_t incarnation;
	} facts = { .address = address_key(from), .incarnation = call->profile.incarnation };

	memcpy(facts.cookie, cookie, sizeof(facts.cookie));
	memcpy(facts.nonce, call->nonce, sizeof(facts.nonce));
	return derive_bytes(&(struct derivation){ handshake->cookie_secret, "brant 1 cookie",
						  &facts, sizeof(facts) },
			    cookie->signature, sizeof(cookie->signature));
}

static void describe_health(const struct handshake *handshake, struct control *challenge)
{
	int load =
		member_load(handshake->config.node.system, handshake->config.profile.incarnation);

	challenge->load_plus_one = MAX(load + 1, 0);
	inquest_testify(handshake, challenge);
}

verdict answerer_greeted(struct handshake *handshake, struct net_address from,
			 const struct control *hello)
{
	const struct peer *peer = roster_find_peer(handshake, hello->profile.name);
	struct cookie cookie = { .made_ns = handshake->now_ns, .meetings = handshake->meetings };
	struct control challenge = { .kind = CONTROL_CHALLENGE, .key_id = hello->key_id };
	verdict vetting = handshake_vet(handshake, hello, from);

	if (vetting != ACCEPTED)
		return vetting;
	memcpy(challenge.nonce, hello->nonce, sizeof(challenge.nonce));
	if (fates_is_quarantined(handshake, hello->profile.incarnation)) {
		challenge.is_shut_out = true;
		handshake_send(handshake, from, &challenge);
		return REMOTING_QUARANTINED;
	}
	handshake_random(handshake, cookie.random, sizeof(cookie.random));
	if (!sign(handshake, from, hello, &cookie))
		return REMOTING_NO_ROOM;
	memcpy(challenge.cookie, &cookie, sizeof(cookie));
	if (peer && peer->listing.profile.incarnation == hello->profile.incarnation)
		challenge.session = peer->listing.session.id;
	if (challenge.session)
		describe_health(handshake, &challenge);
	handshake_send(handshake, from, &challenge);
	return ACCEPTED;
}

/* Whether the cookie is ours, recent, and made since the last session with @p peer began. */
static bool cookie_is_fresh(const struct handshake *handshake, struct net_address from,
			    const struct control *confirm, const struct peer *peer)
{
	struct cookie cookie;

	memcpy(&cookie, confirm->cookie, sizeof(cookie));
	return sign(handshake, from, confirm, &cookie) &&
	       CRYPTO_memcmp(&cookie, confirm->cookie, sizeof(cookie)) == 0 &&
	       handshake->now_ns - cookie.made_ns <= COOKIE_LIFE_NS &&
	       (!peer || cookie.meetings >= peer->meeting);
}

/* When two nodes call each other at once, the call from the greater incarnation stands. */
static bool own_call_stands(const struct handshake *handshake, uint64_t incarnation)
{
	return handshake->config.profile.incarnation >= incarnation &&
	       (handshake->config.profile.incarnation == incarnation ||
		caller_confirming(handshake, incarnation));
}

/* The costly part, which only a caller that has answered a fresh challenge reaches. */
static verdict meet(struct handshake *handshake, struct net_address from,
		    const struct control *confirm)
{
	struct {
		uint8_t private_key[SECRET_BYTES];
		uint8_t secret[SECRET_BYTES];
		struct agreement agreement;
	} own = { .agreement = { confirm->profile, .keys = control_key_ids(confirm) } };
	verdict outcome = REMOTING_MALFORMED;
	uint8_t share[SHARE_BYTES];
	struct peer *peer;

	handshake_random(handshake, own.private_key, sizeof(own.private_key));
	if (exchange_share(own.private_key, share) &&
	    exchange_agree(own.private_key, confirm->share, own.secret))
		outcome = handshake_agree(handshake, confirm, share, own.secret, &own.agreement)
				  ? roster_meet(handshake, from, &own.agreement)
				  : REMOTING_NO_ROOM;
	explicit_bzero(&own, sizeof(own));
	if (outcome != ACCEPTED)
		return outcome;
	peer = roster_find_peer(handshake, confirm->profile.name);
	memcpy(peer->confirmed_cookie, confirm->cookie, sizeof(peer->confirmed_cookie));
	memcpy(peer->own_share, share, sizeof(share));
	return ACCEPTED;
}

/* The confirm of the open session comes again if its accept was lost. */
static bool is_repeated(const struct peer *peer, const struct control *confirm)
{
	static const uint8_t none[CONTROL_COOKIE_BYTES];

	return peer_is_active(peer) && memcmp(confirm->cookie, none, sizeof(none)) != 0 &&
	       CRYPTO_memcmp(peer->confirmed_cookie, confirm->cookie, CONTROL_COOKIE_BYTES) == 0;
}

verdict answerer_confirmed(struct handshake *handshake, struct net_address from,
			   const struct control *confirm)
{
	const struct peer *peer = roster_find_peer(handshake, confirm->profile.name);
	struct control accept = { .kind = CONTROL_ACCEPT, .key_id = confirm->key_id };
	verdict outcome = handshake_vet(handshake, confirm, from);

	if (outcome != ACCEPTED)
		return outcome;
	if (!is_repeated(peer, confirm)) {
		if (!cookie_is_fresh(handshake, from, confirm, peer))
			return REMOTING_REPLAYED;
		if (own_call_stands(handshake, confirm->profile.incarnation))
			return ACCEPTED;
		outcome = meet(handshake, from, confirm);
		if (outcome != ACCEPTED)
			return outcome;
		peer = roster_find_peer(handshake, confirm->profile.name);
	}
	memcpy(accept.nonce, confirm->nonce, sizeof(accept.nonce));
	memcpy(accept.share, peer->own_share, sizeof(accept.share));
	accept.session = peer->listing.session.id;
	handshake_send(handshake, from, &accept);
	return ACCEPTED;
}
