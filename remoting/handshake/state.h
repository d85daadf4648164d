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
#define SEARCH_ROUNDS 32
#define RETRY_FIRST_NS BRANT_MS(25)

/** What a handshake has settled. */
struct agreement {
	struct profile profile;
	struct session session;
	struct key_ids keys; /* The peer's. */
};

/** The evidence against the data paths of one session. */
struct inquest {
	enum path_health health;
	uint8_t vigils[SYSTEM_LCORES_MAX]; /* The peer's, as of its last heartbeat. */
	struct path_case {
		uint64_t round;
		uint64_t suspects; /* A bit for each of the peer's lcores. */
		unsigned strikes;
		bool is_renewed;    /* Since the last heartbeat. */
	} cases[SYSTEM_LCORES_MAX]; /* For each of this node's lcores. */
};

/** A node that has proved the key. There is one for each name. */
struct peer {
	TAILQ_ENTRY(peer) in_roster;
	struct listing listing;
	uint64_t meeting;  /* The value of `meetings` once its latest session had begun. */
	uint64_t heard_ns; /* Its last fresh answer, or when it was lost. */
	uint64_t since_ns;
	uint64_t until_ns;   /* The end of its gate or its quarantine. */
	const char *problem; /* Why its last session ended. */
	bool is_gone;        /* This incarnation will not answer at its address again. */
	bool is_released;    /* It was a member. */
	uint16_t load_plus_one;
	struct inquest inquest;
	struct key_ids keys;
	uint32_t awaited_rounds; /* A bit for each round of searches that it has not answered. */

	/* If it called: how to know its confirm again, and what to answer. */
	uint8_t confirmed_cookie[CONTROL_COOKIE_BYTES];
	uint8_t own_share[SHARE_BYTES];
};

/** An address that hellos go to: a seed's, a peer's, or one that a message named. */
struct contact {
	TAILQ_ENTRY(contact) in_roster;
	struct net_address address;
	struct peer *peer; /* Who last answered there. */
	bool is_self;
	bool is_seed;
	uint64_t wanted_until_ns; /* After this it is tried only while its peer is active. */
	const char *problem;
	uint64_t since_ns;
	uint64_t verified_ns; /* When the last hello that `peer` answered was first sent. */
	uint32_t key_id;      /* Of the key to call it with. */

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
		uint64_t began_ns;
		uint64_t ends_ns;
		uint64_t meetings; /* When it began. */
		uint8_t nonce[CONTROL_NONCE_BYTES];
		uint8_t cookie[CONTROL_COOKIE_BYTES];
		struct profile profile;
		uint8_t private_key[SECRET_BYTES];
		uint8_t share[SHARE_BYTES];
	} attempt;
};

/** Incarnations that the peers are asked about together. It is free while it has none. */
struct round {
	unsigned count;
	uint64_t subjects[CONTROL_SUBJECTS];
	struct lead {
		bool is_settled;
		brant_reason reason;        /* The best explanation so far. */
		struct net_address address; /* Where a peer last said that it listens. */
	} leads[CONTROL_SUBJECTS];
	bool is_asked; /* Then it takes no more subjects. */
	uint8_t nonce[CONTROL_NONCE_BYTES];
	uint64_t began_ns;
	uint64_t retry_ns;
	uint64_t due_ns;
};

/** The incarnations that were given one kind of fate, so that the oldest can make room. */
struct fate_ring {
	uint64_t count;
	uint64_t incarnations[REMOTING_QUARANTINES_MAX];
};

/** Each has a ring, so that a flood of one kind cannot push out another. */
enum fate_kind {
	FATE_NAMED,
	FATE_REPLACED,
	FATE_NOT_FOUND,
	FATE_KINDS,
};

struct handshake {
	struct handshake_config config;
	char cluster[REMOTING_NAME_MAX + 1];
	struct keyring keys;
	uint8_t cookie_secret[SECRET_BYTES];
	bool has_left;
	struct notice shut_out; /* The last, until it has been repeated. */
	uint64_t now_ns;
	uint64_t due_ns;   /* Of the next walk. Whatever changes a peer or a contact makes it 0. */
	uint64_t meetings; /* Counts sessions, and so orders them with cookies and hellos. */
	uint64_t quiet_until_ns[REMOTING_COUNTER_COUNT]; /* For the log. */
	struct refusal_status refusals[REMOTING_COUNTER_COUNT];
	struct refusal_status rebuff;

	TAILQ_HEAD(, peer) peers;
	TAILQ_HEAD(, contact) contacts;
	size_t peer_count;
	size_t contact_count;

	uint64_t next_round_ns;
	struct round rounds[SEARCH_ROUNDS];
	struct fate_ring rings[FATE_KINDS];
};

static inline bool peer_is_active(const struct peer *peer)
{
	return peer && peer->listing.session.id;
}

/* handshake.c */

void handshake_random(const struct handshake *handshake, void *bytes, size_t size);
/** Salt and send @p control, with as much of this node's profile as its kind has. */
void handshake_send(struct handshake *handshake, struct net_address to, struct control *control);
/**
 * Derive a session from the nonce, the cookie and the caller's share in @p confirm, the answerer's
 * share, and the @p secret that the shares gave. @return false without memory.
 */
bool handshake_agree(const struct handshake *handshake, const struct control *confirm,
		     const uint8_t *answerers_share, const uint8_t *secret,
		     struct agreement *agreement);
/** Whether the node that sent @p control, with its profile, from @p address may be met. */
verdict handshake_vet(struct handshake *handshake, const struct control *control,
		      struct net_address address);
/** What the operator should do about a refusal, or NULL if @p reason is not one. */
const char *refusal_remedy(verdict reason);
/** Such as "wrong_key". */
const char *refusal_name(verdict reason);

/* courier.c */

verdict courier_receive(struct handshake *handshake, struct net_address from,
			const uint8_t *datagram, size_t size, const struct control *head);

/* roster.c */

struct peer *roster_find_peer(const struct handshake *handshake, const char *name);
struct peer *roster_find_incarnation(const struct handshake *handshake, uint64_t incarnation);
struct peer *roster_find_session(const struct handshake *handshake, uint32_t id);
/** By session and incarnation, so that a node's own datagram cannot be sent back to it. */
struct peer *roster_find_sender(const struct handshake *handshake, const struct control *control);
struct contact *roster_find_contact(const struct handshake *handshake, struct net_address address);
/** Find or make a contact. @return NULL if there is no room. */
struct contact *roster_add_contact(struct handshake *handshake, struct net_address address);
/** Record who answered at a contact: @p peer, or this node if that is NULL. */
void roster_bind(struct handshake *handshake, struct contact *contact, struct peer *peer);
/** Begin a session, in place of any other with that name. */
verdict roster_meet(struct handshake *handshake, struct net_address address,
		    const struct agreement *agreement);
/** Keep calling a lost peer: for as long as it is remembered or, if it is released, briefly. */
void roster_keep_calling(struct handshake *handshake, const struct peer *peer);
/** Give up on silent peers, and forget what is no longer needed. @return When it is next due. */
uint64_t roster_tick(struct handshake *handshake);
void roster_clear(struct handshake *handshake);

/* states.c: what a peer goes through between its sessions */

/** Tell the event stream of a state. */
void peer_announce(struct handshake *handshake, const struct peer *peer, enum peer_state state,
		   const char *problem);
/** End the session of a peer that has failed. @p why finishes the sentence "lost NAME, which". */
void peer_gate(struct handshake *handshake, struct peer *peer, const char *problem,
	       const char *why);
/** End the session of a peer that will not be back. Without a @p problem it left in good order. */
void peer_dismiss(struct handshake *handshake, struct peer *peer, const char *problem,
		  const char *why);
/** Bring an active peer's session up to date with its keys and this node's. */
void peer_rekey(struct handshake *handshake, struct peer *peer);
/** Move on a peer whose time has come. @return When it next does, or 0 if it can be forgotten. */
uint64_t peer_age(struct handshake *handshake, struct peer *peer);

/* inquest.c: telling a dead data path from an lcore that is held up */

void inquest_hear_doubt(struct handshake *handshake, const struct doubt *doubt);
/** Take a sign of life from the contact's peer, once its next heartbeat has been planned. */
void inquest_hear_heartbeat(struct handshake *handshake, struct contact *contact,
			    const struct control *challenge);
/** Say in the answer to a heartbeat how this node's lcores are doing. */
void inquest_testify(const struct handshake *handshake, struct control *challenge);

/* fates.c: incarnations with no session */

/** Record a fate that outlasts any peer's record. @return false without memory. */
bool fates_record(struct handshake *handshake, enum fate_kind kind, uint64_t incarnation,
		  struct fate fate);
/** Quarantine an incarnation whose name another has taken. */
void fates_replace(struct handshake *handshake, uint64_t incarnation);
bool fates_is_quarantined(const struct handshake *handshake, uint64_t incarnation);

/* search.c: finding the node of a ref that another node passed on */

void search_begin(struct handshake *handshake, uint64_t incarnation);
/** @return When it is next due. */
uint64_t search_tick(struct handshake *handshake);
verdict search_queried(struct handshake *handshake, struct net_address from,
		       const struct control *query);
verdict search_reported(struct handshake *handshake, const struct control *report);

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
