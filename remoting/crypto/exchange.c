#include "remoting/crypto/exchange.h"

#include <openssl/err.h>
#include <openssl/evp.h>

bool exchange_share(const uint8_t private_key[SECRET_BYTES], uint8_t share[SHARE_BYTES])
{
	EVP_PKEY *own =
		EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, private_key, SECRET_BYTES);
	size_t size = SHARE_BYTES;
	bool is_done = own && EVP_PKEY_get_raw_public_key(own, share, &size) > 0;

	EVP_PKEY_free(own);
	return is_done;
}

bool exchange_agree(const uint8_t private_key[SECRET_BYTES], const uint8_t other_share[SHARE_BYTES],
		    uint8_t secret[SECRET_BYTES])
{
	EVP_PKEY *own =
		EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, private_key, SECRET_BYTES);
	EVP_PKEY *other =
		EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, other_share, SHARE_BYTES);
	EVP_PKEY_CTX *context = own && other ? EVP_PKEY_CTX_new(own, NULL) : NULL;
	size_t size = SECRET_BYTES;
	bool is_done = context && EVP_PKEY_derive_init(context) > 0 &&
		       EVP_PKEY_derive_set_peer(context, other) > 0 &&
		       EVP_PKEY_derive(context, secret, &size) > 0;

	EVP_PKEY_CTX_free(context);
	EVP_PKEY_free(other);
	EVP_PKEY_free(own);
	if (!is_done)
		ERR_clear_error();
	return is_done;
}
