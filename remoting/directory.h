/*
 * What passes between the management thread and the lcores: downward, who the peers are; upward,
 * what the lcores want done.
 */
#ifndef REMOTING_DIRECTORY_H
#define REMOTING_DIRECTORY_H

#include "dataplane/table.h"
#include "remoting/session.h"

/** A node that was met. */
struct listing {
	struct profile profile;     /* Its data address is never a wildcard. */
	struct session session;     /* With an id of 0 unless the node is active. */
	struct net_address address; /* Where it listens. */
	enum peer_state state;
};

/** What becomes of a message for an incarnation with no session. */
struct fate {
	brant_reason reason;
	struct net_address address; /* If there is one, the message first waits for a call to it. */
	uint64_t until_ns;          /* When a quarantine lapses, or a search may be repeated. */
	bool is_hearsay;            /* A search found it. */
	uint64_t serial;            /* The management thread's own. */
};

/** Whether @p fate is still the last word. A replaced incarnation's stays so until it is met. */
static inline bool fate_holds(const struct fate *fate, uint64_t now_ns)
{
	if (fate->is_hearsay || fate->reason == BRANT_REASON_QUARANTINED)
		return now_ns < fate->until_ns;
	return fate->reason != BRANT_REASON_NONE;
}

/** An event, on its way to the lcore that publishes it. */
struct notice {
	uint32_t type;
	uint32_t size;
	union {
		struct brant_peer_changed peer_changed;
		struct brant_shut_out shut_out;
	} event;
};

/** Which of a member's lcores have left one lcore's last sounding unanswered. */
struct doubt {
	uint32_t session;
	uint8_t lcore;
	bool is_attentive; /* It has emptied its own port since that sounding. */
	uint64_t round;    /* Requests are not taken in order. */
	uint64_t silent;   /* A bit for each. */
};

_Static_assert(SYSTEM_LCORES_MAX <= 64, "a doubt has a bit for each lcore");

/** What an lcore asks of the management thread. */
struct request {
	enum request_kind {
		REQUEST_DIAL,   /* Call `address`. */
		REQUEST_FAIL,   /* End the session whose id is `subject`, because of `problem`. */
		REQUEST_SEARCH, /* Ask the peers about the incarnation `subject`. */
		REQUEST_DOUBT,  /* Weigh `doubt`. */
	} kind;
	uint64_t subject; /* Requests of one kind and subject count as one. */
	struct net_address address;
	const char *problem; /* Static. */
	struct doubt doubt;
};

typedef void request_server(const struct request *request, void *argument);

struct directory {
	struct table *listings; /* By name. */
	struct table *names;    /* Who answered at each address. */
	struct table *fates;    /* By incarnation. */
	struct table *notices;  /* By their number. */
	struct table *requests;
	uint64_t notices_put;
	_Atomic uint64_t notices_taken;
	_Atomic uint64_t version; /* Moves after every change but a request. */
	_Atomic bool has_unmet_seeds;
	_Atomic bool has_requests;
	/* Each lcore counts the rounds of its patrol before which it had emptied its port. */
	_Atomic uint8_t vigils[SYSTEM_LCORES_MAX];
};

/** @return false without memory. Close it even so. */
bool directory_open(struct directory *directory);
void directory_close(struct directory *directory);

/* Thread: management. The first three return false without memory, and then change nothing. */
bool directory_put(struct directory *directory, const struct listing *listing);
bool directory_put_name(struct directory *directory, struct net_address address, const char *name);
bool directory_put_fate(struct directory *directory, uint64_t incarnation, const struct fate *fate);
void directory_remove_fate(struct directory *directory, uint64_t incarnation);
/** Like any event, it is dropped if too many wait. */
void directory_put_notice(struct directory *directory, const struct notice *notice);
void directory_remove(struct directory *directory, const char *name);
void directory_remove_name(struct directory *directory, struct net_address address);
void directory_set_unmet_seeds(struct directory *directory, bool has_unmet_seeds);
/** Move the version, for a change to something else that the lcores read with it. */
void directory_touch(struct directory *directory);
/** Call @p serve once for each request since the last call. */
void directory_take_requests(struct directory *directory, request_server *serve, void *argument);

/** Thread: any, inside a read section. @return The name, or NULL. */
const char *directory_name_at(struct directory *directory, struct net_address address);
/** Thread: any. @return Zeros if it has none. */
struct fate directory_fate(struct directory *directory, uint64_t incarnation);
/** Thread: lcore 0, or management while that is fenced. @return false if none waits. */
bool directory_take_notice(struct directory *directory, struct notice *notice);
/** Thread: any. The caller then wakes the management thread. */
void directory_request(struct directory *directory, const struct request *request);

/** Read this before the rest, which is then at least as new. Thread: any. */
static inline uint64_t directory_version(const struct directory *directory)
{
	/* Pairs with the increment in directory_changed(). */
	return atomic_load_explicit(&directory->version, memory_order_acquire);
}

/** One number for an address, and 0 for none. */
static inline uint64_t address_key(struct net_address address)
{
	return (uint64_t)address.ip << 16 | address.port;
}

static inline struct net_address address_of_key(uint64_t key)
{
	return (struct net_address){ .ip = key >> 16, .port = key };
}

/** Whether @p address can be a single node's. */
static inline bool address_is_unicast(struct net_address address)
{
	return address.port && address.ip && address.ip >> 28 < 0xe;
}

#endif
