/*
 * Meeting peers, and noticing that they are gone. Datagrams and the time come in; datagrams and
 * changes to the directory go out. Thread: management.
 */
#ifndef REMOTING_HANDSHAKE_HANDSHAKE_H
#define REMOTING_HANDSHAKE_HANDSHAKE_H

#include "remoting/counters.h"
#include "remoting/directory.h"
#include "remoting/handshake/keyring.h"

struct handshake;

/** The keys, the cluster's name and the seeds are copied, and the rest is borrowed. */
struct handshake_config {
	/* With no default left open. Its link and keys are unused. */
	struct remoting_config node;
	struct profile profile;
	const struct keyring *keys;
	struct directory *directory;
	struct counts *counts;
	struct log *log;
};

/** @return NULL without memory. */
struct handshake *handshake_create(const struct handshake_config *config);
/** NULL is harmless. */
void handshake_destroy(struct handshake *handshake);

/* These do what their namesakes in remoting.h say. */
void handshake_receive(struct handshake *handshake, struct net_address from, const void *data,
		       size_t size, uint64_t now_ns);
uint64_t handshake_tick(struct handshake *handshake, uint64_t now_ns);
void handshake_send_sealed(struct handshake *handshake, uint8_t kind, struct net_address to,
			   const void *data, size_t size);
void handshake_dial(struct handshake *handshake, struct net_address address, uint64_t now_ns);
struct refusal_status handshake_read_rebuff(const struct handshake *handshake);
void handshake_release(struct handshake *handshake, uint64_t incarnation);
struct peer_health handshake_read_health(const struct handshake *handshake, uint64_t incarnation);
void handshake_goodbye(struct handshake *handshake);
int handshake_quarantine(struct handshake *handshake, uint64_t incarnation, uint64_t duration_ns,
			 uint64_t now_ns);
void handshake_fall_silent(struct handshake *handshake);
void handshake_renew(struct handshake *handshake, uint64_t incarnation, uint64_t now_ns);
void handshake_repeat_shut_out(struct handshake *handshake);
void handshake_set_keys(struct handshake *handshake, const struct keyring *keys, uint64_t now_ns);
struct key_ids handshake_key_ids(const struct handshake *handshake);
struct refusal_status handshake_read_refusal(const struct handshake *handshake, verdict reason);
size_t handshake_read_peers(const struct handshake *handshake, struct peer_status *peers,
			    size_t max);

#endif
