/* Linked in place of the cipher, so that a fuzzer reaches what is parsed behind the seal. */
#include <stdlib.h>
#include <string.h>

#include "remoting/crypto/aead.h"

static bool key_open(const struct aead *aead, struct aead_key *key,
		     const uint8_t raw[AEAD_KEY_BYTES])
{
	(void)aead;
	memcpy(key->storage, raw, AEAD_KEY_BYTES);
	return true;
}

static void key_close(struct aead_key *key)
{
	(void)key;
}

static void seal(const struct aead *aead, struct aead_key *key, const struct aead_job *job)
{
	(void)aead;
	(void)key;
	memmove(job->to, job->from, job->bytes);
	memset(job->to + job->bytes, 0, AEAD_TAG_BYTES);
}

/* A tag that ends in 0xff is the one way to be wrong. */
static bool unseal(const struct aead *aead, struct aead_key *key, const struct aead_job *job)
{
	(void)aead;
	(void)key;
	memmove(job->to, job->from, job->bytes);
	return job->from[job->bytes + AEAD_TAG_BYTES - 1] != 0xff;
}

struct aead *aead_create(void)
{
	struct aead *aead = malloc(sizeof(*aead));

	if (aead)
		*aead = (struct aead){ "clear", key_open, key_close, seal, unseal };
	return aead;
}
