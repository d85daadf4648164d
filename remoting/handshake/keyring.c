#include "remoting/handshake/keyring.h"

#include <errno.h>
#include <string.h>

#include "dataplane/error.h"

_Static_assert(REMOTING_KEYS_MAX == 2, "a control datagram names one other key");

int keyring_open(struct keyring *ring, const struct aead *aead, const uint8_t *key,
		 const uint8_t *newer_key, brant_error *error)
{
	struct control_key *keys = ring->keys;

	*ring = (struct keyring){ .count = 1 };
	if (!control_key_open(&keys[0], aead, key))
		return error_set(error, -ENOMEM, "no memory for the cluster key");
	if (!newer_key || memcmp(newer_key, keys[0].secret, SECRET_BYTES) == 0)
		return 0;
	if (!control_key_open(&keys[ring->count++], aead, newer_key))
		return error_set(error, -ENOMEM, "no memory for the newer cluster key");
	if (keys[0].id == keys[1].id)
		return error_set(error, -EINVAL, "both keys have the id %08x; make another new key",
				 keys[0].id);
	return 0;
}

struct key_ids keyring_ids(const struct keyring *ring)
{
	return (struct key_ids){ { ring->keys[0].id, ring->keys[1].id } };
}

const struct control_key *keyring_find(const struct keyring *ring, uint32_t id)
{
	for (unsigned i = 0; i < ring->count; i++)
		if (ring->keys[i].id == id)
			return &ring->keys[i];
	return NULL;
}

uint32_t keyring_other_id(const struct keyring *ring, uint32_t id)
{
	return ring->keys[ring->keys[0].id == id].id;
}

static bool has_id(struct key_ids keys, uint32_t id)
{
	return id && (keys.ids[0] == id || keys.ids[1] == id);
}

/* The newest of @p wanted or, if the ring has none of those, of all. */
static const struct control_key *choose(const struct keyring *ring, struct key_ids wanted)
{
	const struct control_key *newest = &ring->keys[ring->count - 1];

	return !has_id(wanted, newest->id) && has_id(wanted, ring->keys[0].id) ? ring->keys
									       : newest;
}

size_t keyring_write(const struct keyring *ring, struct control *control,
		     uint8_t datagram[REMOTING_CONTROL_MAX_BYTES])
{
	const struct control_key *key = choose(ring, (struct key_ids){ { control->key_id } });

	if (control->kind != CONTROL_REFUSAL) {
		control->key_id = key->id;
		control->other_key_id = keyring_other_id(ring, key->id);
	}
	return control_write(key, control, datagram);
}

verdict keyring_read(const struct keyring *ring, const uint8_t *datagram, size_t size,
		     struct control *control)
{
	verdict outcome = REMOTING_WRONG_KEY;

	for (unsigned i = 0; i < ring->count && outcome == REMOTING_WRONG_KEY; i++)
		outcome = control_read(&ring->keys[i], datagram, size, control);
	if (outcome == REMOTING_WRONG_KEY && has_id(keyring_ids(ring), control->other_key_id))
		return REMOTING_OTHER_KEY;
	return outcome;
}

bool keyring_equip(const struct keyring *ring, struct key_ids peers_keys, struct session *session)
{
	const struct control_key *sealing = choose(ring, peers_keys);

	explicit_bzero(session->keys, sizeof(session->keys));
	for (const struct control_key *key = ring->keys; key < ring->keys + ring->count; key++) {
		struct session_key *derived = &session->keys[key != sealing];

		derived->id = key->id;
		if (!derive_bytes(&(struct derivation){ key->secret, "brant 1 traffic",
							session->secret, SECRET_BYTES },
				  derived->secret, SECRET_BYTES))
			return false;
	}
	return true;
}
