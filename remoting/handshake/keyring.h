/* The cluster keys that a node holds, and what sessions make of them. */
#ifndef REMOTING_HANDSHAKE_KEYRING_H
#define REMOTING_HANDSHAKE_KEYRING_H

#include "remoting/wire/control.h"

struct keyring {
	struct control_key keys[REMOTING_KEYS_MAX]; /* Oldest first. */
	unsigned count;
};

/** Take the keys of a remoting_config. @return 0, -EINVAL or -ENOMEM. */
int keyring_open(struct keyring *ring, const struct aead *aead, const uint8_t *key,
		 const uint8_t *newer_key, brant_error *error);
struct key_ids keyring_ids(const struct keyring *ring);
/** The key with this @p id, or NULL. */
const struct control_key *keyring_find(const struct keyring *ring, uint32_t id);
/** The id of the key beside the one with this @p id, or 0. */
uint32_t keyring_other_id(const struct keyring *ring, uint32_t id);

/** control_write(), under the key that `key_id` names, or else under the newest. Sets both ids. */
size_t keyring_write(const struct keyring *ring, struct control *control,
		     uint8_t datagram[REMOTING_CONTROL_MAX_BYTES]);
/** control_read(), under any of the keys. OTHER_KEY means that the sender's other one would do. */
verdict keyring_read(const struct keyring *ring, const uint8_t *datagram, size_t size,
		     struct control *control);

/**
 * Derive the keys of @p session from its secret. It seals with the newest that the peer holds too.
 * @return false without memory, and then the session is of no use.
 */
bool keyring_equip(const struct keyring *ring, struct key_ids peers_keys, struct session *session);

/** The keys that the sender of @p control holds, in an order that does not depend on its choice. */
static inline struct key_ids control_key_ids(const struct control *control)
{
	return (struct key_ids){ { MAX(control->key_id, control->other_key_id),
				   MIN(control->key_id, control->other_key_id) } };
}

#endif
