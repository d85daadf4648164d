/* Keys from keys, by HKDF with SHA-256. */
#ifndef REMOTING_CRYPTO_DERIVE_H
#define REMOTING_CRYPTO_DERIVE_H

#include "remoting/crypto/aead.h"

#define SECRET_BYTES 32

struct derivation {
	const uint8_t *secret; /* SECRET_BYTES. */
	const char *label;     /* HKDF's "info". */
	const void *salt;
	size_t salt_bytes;
};

/** @return false without memory. */
bool derive_bytes(const struct derivation *derivation, void *bytes, size_t size);
/** Derive a key and open it. @return false without memory. */
bool derive_key(const struct derivation *derivation, const struct aead *aead, struct aead_key *key);

#endif
