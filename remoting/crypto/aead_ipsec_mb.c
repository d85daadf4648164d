/* AES-128-GCM through intel-ipsec-mb, the fastest on x86-64. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define NO_COMPAT_IMB_API_053
#include <intel-ipsec-mb.h>

#include "remoting/crypto/aead.h"

/* The direct GCM calls need nothing of the library's large manager but its choice of code. */
struct ipsec_mb {
	struct aead aead;
	aes_gcm_pre_t expand;
	aes_gcm_enc_dec_t encrypt;
	aes_gcm_enc_dec_t decrypt;
};

_Static_assert(sizeof(struct gcm_key_data) + CACHE_LINE_BYTES <= sizeof(struct aead_key),
	       "no room to align the expanded key");

static struct gcm_key_data *expanded(struct aead_key *key)
{
	return (struct gcm_key_data *)(key->storage + -(uintptr_t)key->storage % CACHE_LINE_BYTES);
}

static bool key_open(const struct aead *aead, struct aead_key *key,
		     const uint8_t raw[AEAD_KEY_BYTES])
{
	((const struct ipsec_mb *)aead)->expand(raw, expanded(key));
	return true;
}

static void key_close(struct aead_key *key)
{
	explicit_bzero(key, sizeof(*key));
}

static void run(aes_gcm_enc_dec_t code, struct aead_key *key, const struct aead_job *job, void *tag)
{
	const uint64_t nonce[2] = { htole64(job->number), 0 };
	struct gcm_context_data context;

	code(expanded(key), &context, job->to, job->from, job->bytes, (const uint8_t *)nonce,
	     job->header, job->header_bytes, tag, AEAD_TAG_BYTES);
}

static void seal(const struct aead *aead, struct aead_key *key, const struct aead_job *job)
{
	run(((const struct ipsec_mb *)aead)->encrypt, key, job, job->to + job->bytes);
}

static bool unseal(const struct aead *aead, struct aead_key *key, const struct aead_job *job)
{
	uint64_t given[2];
	uint64_t right[2];

	memcpy(given, job->from + job->bytes, sizeof(given));
	run(((const struct ipsec_mb *)aead)->decrypt, key, job, right);
	/* One branch, so the time taken says nothing of where they differ. */
	return ((given[0] ^ right[0]) | (given[1] ^ right[1])) == 0;
}

struct aead *aead_create_ipsec_mb(void)
{
	IMB_MGR *manager = alloc_mb_mgr(0);
	struct ipsec_mb *library;

	if (!manager)
		return NULL;
	init_mb_mgr_auto(manager, NULL);
	library = manager->gcm128_pre ? malloc(sizeof(*library)) : NULL;
	if (library)
		*library = (struct ipsec_mb){
			.aead = { "intel-ipsec-mb", key_open, key_close, seal, unseal },
			.expand = manager->gcm128_pre,
			.encrypt = manager->gcm128_enc,
			.decrypt = manager->gcm128_dec,
		};
	free_mb_mgr(manager);
	return (struct aead *)library;
}
