/* AES-128-GCM through OpenSSL, which runs anywhere. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/evp.h>

#include "remoting/crypto/aead.h"

static EVP_CIPHER_CTX **context_of(struct aead_key *key)
{
	return (EVP_CIPHER_CTX **)key->storage;
}

static bool key_open(const struct aead *aead, struct aead_key *key,
		     const uint8_t raw[AEAD_KEY_BYTES])
{
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

	(void)aead;
	if (!context || !EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), NULL, raw, NULL)) {
		EVP_CIPHER_CTX_free(context);
		return false;
	}
	*context_of(key) = context;
	return true;
}

static void key_close(struct aead_key *key)
{
	EVP_CIPHER_CTX_free(*context_of(key));
}

static bool run(EVP_CIPHER_CTX *context, const struct aead_job *job, bool is_sealing)
{
	const uint64_t nonce[2] = { htole64(job->number), 0 };
	int written;

	return EVP_CipherInit_ex(context, NULL, NULL, NULL, (const uint8_t *)nonce, is_sealing) &&
	       EVP_CipherUpdate(context, NULL, &written, job->header, (int)job->header_bytes) &&
	       EVP_CipherUpdate(context, job->to, &written, job->from, (int)job->bytes);
}

static void seal(const struct aead *aead, struct aead_key *key, const struct aead_job *job)
{
	EVP_CIPHER_CTX *context = *context_of(key);
	uint8_t *tag = job->to + job->bytes;
	int written;

	(void)aead;
	/* After a failure nothing readable may leave. The peer takes it for a lost datagram. */
	if (!run(context, job, true) || !EVP_CipherFinal_ex(context, tag, &written) ||
	    !EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, AEAD_TAG_BYTES, tag))
		memset(job->to, 0, job->bytes + AEAD_TAG_BYTES);
}

static bool unseal(const struct aead *aead, struct aead_key *key, const struct aead_job *job)
{
	EVP_CIPHER_CTX *context = *context_of(key);
	uint8_t tag[AEAD_TAG_BYTES];
	int written;

	(void)aead;
	memcpy(tag, job->from + job->bytes, sizeof(tag));
	return run(context, job, false) &&
	       EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, sizeof(tag), tag) &&
	       EVP_CipherFinal_ex(context, tag, &written);
}

struct aead *aead_create_openssl(void)
{
	struct aead *aead = malloc(sizeof(*aead));

	if (aead)
		*aead = (struct aead){ "OpenSSL", key_open, key_close, seal, unseal };
	return aead;
}
