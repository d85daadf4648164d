#include "remoting/crypto/derive.h"

#include <string.h>

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/params.h>

bool derive_bytes(const struct derivation *derivation, void *bytes, size_t size)
{
	const OSSL_PARAM parameters[] = {
		OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", strlen("SHA256")),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)derivation->secret,
					SECRET_BYTES),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)derivation->label,
					strlen(derivation->label)),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SALT, (void *)derivation->salt,
					derivation->salt_bytes),
		OSSL_PARAM_END,
	};
	EVP_KDF *hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
	EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
	bool is_done = context && EVP_KDF_derive(context, bytes, size, parameters) > 0;

	EVP_KDF_CTX_free(context);
	EVP_KDF_free(hkdf);
	return is_done;
}

bool derive_key(const struct derivation *derivation, const struct aead *aead, struct aead_key *key)
{
	uint8_t raw[AEAD_KEY_BYTES];
	bool is_open = derive_bytes(derivation, raw, sizeof(raw)) && aead->key_open(aead, key, raw);

	explicit_bzero(raw, sizeof(raw));
	return is_open;
}
