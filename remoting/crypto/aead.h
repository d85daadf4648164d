/* AES-128-GCM, from whichever library is fastest here. */
#ifndef REMOTING_CRYPTO_AEAD_H
#define REMOTING_CRYPTO_AEAD_H

#include <stdbool.h>

#include "dataplane/util.h"

#define AEAD_KEY_BYTES 16
#define AEAD_TAG_BYTES 16

/** A key, expanded as its library likes. It must not move. Thread: one at a time. */
struct aead_key {
	alignas(16) uint8_t storage[1088];
};

/** One datagram's work. Its nonce is `number`, little-endian, and four zero bytes. */
struct aead_job {
	uint64_t number;
	const uint8_t *header; /* Authenticated, but not hidden. */
	size_t header_bytes;
	const uint8_t *from;
	uint8_t *to;
	size_t bytes; /* Without the tag, which follows the sealed text. */
};

/** Thread: any. Ownership: free() it. */
struct aead {
	const char *name;
	/** @return false without memory. */
	bool (*key_open)(const struct aead *aead, struct aead_key *key,
			 const uint8_t raw[AEAD_KEY_BYTES]);
	void (*key_close)(struct aead_key *key);
	void (*seal)(const struct aead *aead, struct aead_key *key, const struct aead_job *job);
	/** @return Whether the tag was right. If not, what was written means nothing. */
	bool (*unseal)(const struct aead *aead, struct aead_key *key, const struct aead_job *job);
};

/** @return NULL without memory. */
struct aead *aead_create_openssl(void);

#ifdef BRANT_HAVE_IPSEC_MB
/** @return NULL without memory. */
struct aead *aead_create_ipsec_mb(void);
#define aead_create aead_create_ipsec_mb
#else
#define aead_create aead_create_openssl
#endif

#endif
