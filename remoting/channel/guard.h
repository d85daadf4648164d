/* What protects one channel's packets: their numbers, the keys and the record of those seen. */
#ifndef REMOTING_CHANNEL_GUARD_H
#define REMOTING_CHANNEL_GUARD_H

#include "remoting/session.h"
#include "remoting/wire/packet.h"

#define GUARD_SEEN_WORDS 16

struct epoch_key {
	bool is_open;
	uint64_t epoch;
	struct aead_key key;
};

/** Set the first five fields and zero the rest. */
struct guard {
	const struct aead *aead;
	const struct session *session;
	struct counts *counts;
	uint64_t local_place;
	uint64_t remote_place;

	uint64_t sent;    /* The last packet number that was used. */
	uint64_t highest; /* The highest that was accepted. */
	uint64_t seen[GUARD_SEEN_WORDS];
	struct epoch_key sending;
	struct epoch_key receiving[REMOTING_KEYS_MAX]
				  [2]; /* By the session's key, and by key phase. */
};

/** Wipe the keys. Call it also when the session's have changed: they are derived again on use. */
void guard_close(struct guard *guard);

/** Have the key for the next packet ready. @return false without memory. */
bool guard_prepare(struct guard *guard);
/** After guard_prepare(), write a whole datagram under a new packet number, which is `sent`. */
void guard_seal(struct guard *guard, uint8_t *datagram, const uint8_t *body, size_t body_bytes,
		bool ack_is_partial);
/** Check a datagram whose header was read, and write its body to @p body. */
verdict guard_unseal(struct guard *guard, const struct packet_header *header,
		     const uint8_t *datagram, size_t body_bytes, uint8_t *body);

#endif
