/* What a handshake agrees on. */
#ifndef REMOTING_SESSION_H
#define REMOTING_SESSION_H

#include "remoting/crypto/derive.h"
#include "remoting/remoting.h"

/** What a node says of itself. */
struct profile {
	char name[SYSTEM_NAME_MAX + 1];
	uint64_t incarnation;
	struct net_address data_address; /* Of lcore 0. An IP of 0 is wherever the node listens. */
	uint32_t message_max_bytes;
	uint16_t lcores;
	uint16_t datagram_max_bytes;
	uint16_t credit; /* The segments that each channel to it may have unacknowledged. */
};

/** What the channels' keys come from under one cluster key. */
struct session_key {
	uint32_t id; /* The cluster key's. */
	uint8_t secret[SECRET_BYTES];
};

/** One meeting of two incarnations. Channels start afresh with each, but not with its keys. */
struct session {
	uint32_t id; /* Never 0. */
	uint8_t secret[SECRET_BYTES];
	/* The first seals. The second, unless its id is 0, is accepted too. */
	struct session_key keys[REMOTING_KEYS_MAX];
};

#endif
