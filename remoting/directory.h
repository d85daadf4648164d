/*
 * What passes between the management thread and the lcores: downward, who the peers are; upward,
 * what the lcores want done.
 */
#ifndef REMOTING_DIRECTORY_H
#define REMOTING_DIRECTORY_H

#include "dataplane/table.h"
#include "remoting/session.h"

#define LISTING_FORMER_MAX 8

/** A node that was met. */
struct listing {
	struct profile profile;              /* Its data address is never a wildcard. */
	struct session session;              /* With an id of 0 while the node is lost. */
	struct net_address address;          /* Where it listens. */
	uint64_t former[LISTING_FORMER_MAX]; /* The incarnations that it replaced, newest first. */
};

/** What an lcore asks of the management thread. */
struct request {
	enum request_kind {
		REQUEST_DIAL, /* Call `address`. */
		REQUEST_FAIL, /* End the session whose id is `subject`, because of `problem`. */
	} kind;
	uint64_t subject; /* Requests of one kind and subject count as one. */
	struct net_address address;
	const char *problem; /* Static. */
};

typedef void request_server(const struct request *request, void *argument);

struct directory {
	struct table *listings; /* By name. */
	struct table *names;    /* Who answered at each address. */
	struct table *requests;
	_Atomic uint64_t version; /* Moves after every change to the listings or the names. */
	_Atomic bool has_unmet_seeds;
	_Atomic bool has_requests;
};

/** @return false without memory. Close it even so. */
bool directory_open(struct directory *directory);
void directory_close(struct directory *directory);

/* Thread: management. The first two return false without memory, and then change nothing. */
bool directory_put(struct directory *directory, const struct listing *listing);
bool directory_put_name(struct directory *directory, struct net_address address, const char *name);
void directory_remove(struct directory *directory, const char *name);
void directory_remove_name(struct directory *directory, struct net_address address);
void directory_set_unmet_seeds(struct directory *directory, bool has_unmet_seeds);
/** Call @p serve once for each request since the last call. */
void directory_take_requests(struct directory *directory, request_server *serve, void *argument);

/** Thread: any, inside a read section. @return The name, or NULL. */
const char *directory_name_at(struct directory *directory, struct net_address address);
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

/** Whether @p address can be a single node's. */
static inline bool address_is_unicast(struct net_address address)
{
	return address.port && address.ip && address.ip >> 28 < 0xe;
}

#endif
