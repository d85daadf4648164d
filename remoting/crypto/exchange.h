/* A secret that two ends agree on and that no later theft of a key reveals, by X25519. */
#ifndef REMOTING_CRYPTO_EXCHANGE_H
#define REMOTING_CRYPTO_EXCHANGE_H

#include "remoting/crypto/derive.h"

#define SHARE_BYTES 32

/** The public @p share of a @p private_key, which is any random bytes. @return false without
 * memory. */
bool exchange_share(const uint8_t private_key[SECRET_BYTES], uint8_t share[SHARE_BYTES]);
/** @return false without memory, or if @p other_share would make the secret zero. */
bool exchange_agree(const uint8_t private_key[SECRET_BYTES], const uint8_t other_share[SHARE_BYTES],
		    uint8_t secret[SECRET_BYTES]);

#endif
