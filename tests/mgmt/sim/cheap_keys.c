/*
 * Linked in place of HKDF and X25519, which would take over half of the time of a thousand seeds.
 * Datagrams are still sealed, and both ends must still come to the same keys, but none is secret.
 */
#include <string.h>

#include <xxhash.h>

#include "dataplane/random.h"
#include "remoting/crypto/exchange.h"

bool derive_bytes(const struct derivation *derivation, void *bytes, size_t size)
{
	uint64_t state = XXH64(derivation->secret, SECRET_BYTES, 0);

	state = XXH64(derivation->label, strlen(derivation->label), state);
	state = XXH64(derivation->salt, derivation->salt_bytes, state);
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = random_next(&state);
	return true;
}

bool derive_key(const struct derivation *derivation, const struct aead *aead, struct aead_key *key)
{
	uint8_t raw[AEAD_KEY_BYTES];

	derive_bytes(derivation, raw, sizeof(raw));
	return aead->key_open(aead, key, raw);
}

bool exchange_share(const uint8_t private_key[SECRET_BYTES], uint8_t share[SHARE_BYTES])
{
	memcpy(share, private_key, SHARE_BYTES);
	return true;
}

bool exchange_agree(const uint8_t private_key[SECRET_BYTES], const uint8_t other_share[SHARE_BYTES],
		    uint8_t secret[SECRET_BYTES])
{
	for (size_t i = 0; i < SECRET_BYTES; i++)
		secret[i] = private_key[i] ^ other_share[i];
	return true;
}
