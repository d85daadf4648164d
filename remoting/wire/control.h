/* The datagrams of the listening socket: handshakes, heartbeats, searches, goodbyes, gossip. */
#ifndef REMOTING_WIRE_CONTROL_H
#define REMOTING_WIRE_CONTROL_H

#include "remoting/counters.h"
#include "remoting/crypto/exchange.h"
#include "remoting/session.h"

#define CONTROL_HEADER_BYTES 28
#define CONTROL_SALT_BYTES 16
#define CONTROL_NONCE_BYTES 16
#define CONTROL_COOKIE_BYTES 48
#define CONTROL_HELLO_BYTES 512 /* Padded, so that no answer to it is longer. */
#define CONTROL_SUBJECTS 32
#define CONTROL_FIELDS_MAX_BYTES \
	(REMOTING_CONTROL_MAX_BYTES - CONTROL_HEADER_BYTES - AEAD_TAG_BYTES)

enum control_kind {
	CONTROL_REFUSAL, /* Not sealed, and the same in every version. */
	CONTROL_HELLO,
	CONTROL_CHALLENGE,
	CONTROL_CONFIRM,
	CONTROL_ACCEPT,
	CONTROL_GOODBYE,
	CONTROL_QUERY,
	CONTROL_REPORT,
	CONTROL_GOSSIP, /* Its body is not made of these fields, nor is the next's. */
	CONTROL_CANVASS,
};

/** A field that is zero is not sent, and one that was not sent is zero. */
struct control {
	uint8_t kind;
	uint8_t salt[CONTROL_SALT_BYTES]; /* Random, but a refusal repeats that of the hello. */
	verdict refusal;
	uint32_t key_id;       /* As read. The writer takes it from the key. */
	uint32_t other_key_id; /* Of the sender's other key, if it has two. */
	uint8_t nonce[CONTROL_NONCE_BYTES];
	uint8_t cookie[CONTROL_COOKIE_BYTES];
	uint32_t session;
	char cluster[REMOTING_NAME_MAX + 1];
	struct profile profile;
	uint8_t share[SHARE_BYTES];
	uint8_t is_shut_out;
	uint16_t load_plus_one;
	uint8_t vigils[SYSTEM_LCORES_MAX];
	/* In a query, incarnations. In a report, an address_key() or a reason for each. */
	uint64_t subjects[CONTROL_SUBJECTS];
};

struct control_key {
	const struct aead *aead;
	uint8_t secret[SECRET_BYTES];
	uint32_t id;
};

/** A NULL @p secret is the key that anyone knows. @return false without memory. */
bool control_key_open(struct control_key *key, const struct aead *aead, const uint8_t *secret);

/** @return The datagram's length, or 0 without memory. */
size_t control_write(const struct control_key *key, const struct control *control,
		     uint8_t datagram[REMOTING_CONTROL_MAX_BYTES]);
/** Even a datagram that is dropped gives its kind, salt and key ids, if it has a header. */
verdict control_read(const struct control_key *key, const uint8_t *datagram, size_t size,
		     struct control *control);

/** control_write(), for any @p body. Only the kind, the salt and the other key of @p head count. */
size_t control_seal(const struct control_key *key, const struct control *head, const uint8_t *body,
		    size_t size, uint8_t datagram[REMOTING_CONTROL_MAX_BYTES]);
/** The first half of control_read(). */
verdict control_read_head(const uint8_t *datagram, size_t size, struct control *head);
/** Open a datagram whose head was sound. @p size becomes that of the body. */
verdict control_unseal(const struct control_key *key, const uint8_t *datagram, size_t *size,
		       const struct control *head, uint8_t body[CONTROL_FIELDS_MAX_BYTES]);

/** The fields alone, as they are inside the seal. @return At most CONTROL_FIELDS_MAX_BYTES. */
size_t control_write_fields(const struct control *control, uint8_t *to);
/** @return false if they are malformed. */
bool control_read_fields(const uint8_t *from, size_t size, struct control *control);

#endif
