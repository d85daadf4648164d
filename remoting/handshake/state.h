/* What the parts of the handshake share. */
#ifndef REMOTING_HANDSHAKE_STATE_H
#define REMOTING_HANDSHAKE_STATE_H

#include <bsd/sys/queue.h>

#include "remoting/handshake/handshake.h"
#include "remoting/wire/control.h"

#define LOG_SOURCE "remoting"
#define COOKIE_LIFE_NS BRANT_SECONDS(10)
/* How long a lost peer is remembered, and a silent one is tried although it is no seed. */
#define PEER_MEMORY_NS BRANT_SECONDS(3600)

/** A node that has proved the key. There is one for each name. */
struct peer {
	TAILQ_ENTRY(peer) in_roster;
	struct listing listing;
	uint64_t meeting;    /* The value of `meetings` once its latest session had begun. */
	uint64_t heard_ns;   /* Its last fresh answer, or when it was lost. */
	const char *problem; /* Why its last session failed. */
};

/** An address that hellos go to: a seed's, a peer's, or one that a message named. */
struct contact {
	TAILQ_ENTRY(contact) in_roster;
	struct net_address address;
	struct peer *peer; /* Who last answered there. */
	bool is_self;
	bool is_seed;
	uint64_t wanted_until_ns; /* After this it is tried only while its peer is active. */
	verdict problem;

	uint64_t due_ns;
	uint64_t retry_ns;
	uint8_t salt[CONTROL_SALT_BYTES]; /* Of the last datagram, which a refusal must repeat. */

	/* One nonce's life: from a hello to its challenge and, for a new session, to its accept. */
	struct attempt {
		enum {
			ATTEMPT_NONE,
			ATTEMPT_GREETING,
			ATTEMPT_CONFIRMING,
		} stage;
		uint64_t ends_ns;
		uint64_t meetings; /* When it began. */
		uint8_t nonce[CONTROL_NONCE_BYTES];
		uint8_t cookie[CONTROL_COOKIE_BYTES];
		struct profile profile;
		struct session session;
	} attempt;
};

struct handshake {
	struct handshake_config config;
	char cluster[REMOTING_NAME_MAX + 1];
	struct control_key key;
	uint8_t cookie_secret[SECRET_BYTES];
	bool has_left;
	uint64_t now_ns;
	uint64_t meetings; /* Counts sessions, and so orders them with cookies and hellos. */
	uint64_t quiet_until_ns[REMOTING_COUNTER_COUNT]; /* For the log. */

	TAILQ_HEAD(, peer) peers;
	TAILQ_HEAD(, contact) contacts;
	size_t peer_count;
	size_t contact_count;
};

static inline bool peer_is_active(const struct peer *peer)
{
	return peer && peer->listing.session.id;
}

/* handshake.c */

void handshake_random(const struct handshake *handshake, void *bytes, size_t size);
/** Salt and send @p control, with this node's profile if its kind has one. */
void handshake_send(struct handshake *handshake, struct net_address to, struct control *control);
/** Derive the session of a nonce and a cookie. @return false without memory. */
bool handshake_session(const struct handshake *handshake, const struct control *control,
		       struct session *session);
/** Whether the node that sent @p control, with its profile, from @p address may be met. */
verdict handshake_vet(struct handshake *handshake, const struct control *control,
		      struct net_address address);
/** What the operator should do about a refusal, or NULL if @p reason is not one. */
const char *refusal_remedy(verdict reason);
/** Such as "wrong_key". */
const char *refusal_name(verdict reason);

/* roster.c */

struct peer *roster_find_peer(const struct handshake *handshake, const char *name);
struct peer *roster_find_session(const struct handshake *handshake, uint32_t id);
struct contact *roster_find_contact(const struct handshake *handshake, struct net_address address);
/** Find or make a contact. @return NULL if there is no room. */
struct contact *roster_add_contact(struct handshake *handshake, struct net_address address);
/** Record who answered at a contact: @p peer, or this node if that is NULL. */
void roster_bind(struct handshake *handshake, struct contact *contact, struct peer *peer);
/** Begin a session, in place of any other with that name. */
verdict roster_meet(struct handshake *handshake, struct net_address address,
		    const struct profile *profile, const struct session *session);
/** End a peer's session. @p why finishes the sentence "lost NAME, which". */
void roster_lose(struct handshake *handshake, struct peer *peer, brant_log_level level,
		 const char *why);
/** Lose the peer whose session has this @p id, if any has, and keep calling it. */
void roster_fail(struct handshake *handshake, uint32_t id, const char *problem);
/** Give up on silent peers, and forget what is no longer needed. @return When it is next due. */
uint64_t roster_tick(struct handshake *handshake);
void roster_clear(struct handshake *handshake);

/* caller.c: the side that sends the hello */

/** Try @p address, for as long as a message would wait. */
void caller_dial(struct handshake *handshake, struct net_address address);
/** @return When it is next due. */
uint64_t caller_tick(struct handshake *handshake);
/** The contact that awaits an accept from @p incarnation, or NULL. */
struct contact *caller_confirming(const struct handshake *handshake, uint64_t incarnation);
verdict caller_challenged(struct handshake *handshake, const struct control *challenge);
verdict caller_accepted(struct handshake *handshake, const struct control *accept);
verdict caller_refused(struct handshake *handshake, const struct control *refusal);

/* answerer.c: the side that keeps nothing until its challenge is answered */

verdict answerer_greeted(struct handshake *handshake, struct net_address from,
			 const struct control *hello);
verdict answerer_confirmed(struct handshake *handshake, struct net_address from,
			   const struct control *confirm);

#endif
