/* What members, and nodes that would be, say to each other. It travels inside a seal. */
#ifndef MGMT_MEMBERSHIP_GOSSIP_H
#define MGMT_MEMBERSHIP_GOSSIP_H

#include "mgmt/membership/roster.h"

#define GOSSIP_MAX_BYTES 1150

/* The numbers are on the wire. An unknown kind is ignored. */
enum gossip_kind {
	/* Forming and joining. A total is the size of the sender's cluster. */
	GOSSIP_PROBE = 1, /* nonce, rank; attempt: asks for a pledge; flag: invites; the terms */
	/* nonce, rank, leader, stamp, attempt; echo: the pledged one; flag: to a seed; the terms */
	GOSSIP_ANSWER,     /* Also index: where a node that has moved is now */
	GOSSIP_JOIN,       /* echo of the leader's stamp; the member */
	GOSSIP_NAME_TAKEN, /* The same echo */

	/* Facts, which need not be fresh. */
	GOSSIP_SYNC,    /* attempt: the epoch of the copy being read; index */
	GOSSIP_PAGE,    /* attempt, index, total, leader; members */
	GOSSIP_COMMIT,  /* attempt: the epoch that it leads to; leader; entries */
	GOSSIP_OUTCAST, /* The receiver has been removed. */

	/* Between members. */
	GOSSIP_PULSE,   /* flag: the leader is silent */
	GOSSIP_BEAT,    /* stamp, echo, lease; index: the age of its backing; a bit for each accused
			   member */
	GOSSIP_ACK,     /* stamp, echo, flag: it backs the round; ballot, index: a wish; charges */
	GOSSIP_PREPARE, /* ballot */
	GOSSIP_PROMISE, /* ballot; attempt: the one accepted, leader, entries; duration since
			   backing */
	GOSSIP_ACCEPT,  /* ballot, leader; entries */
	GOSSIP_ACCEPTED, /* ballot */
	GOSSIP_OUTBID,   /* ballot: the higher one */
	GOSSIP_FAREWELL, /* The sender has stopped serving, for good. */
	GOSSIP_DISMISS,  /* An operator wants the receiver to leave. */
};

/** How much a node remembers of its last cluster. */
struct rank {
	uint64_t epoch;
	uint64_t accepted; /* 1 more than the ballot of the amendment that it accepted, or 0. */
};

/** A number that is zero is not sent. */
struct gossip {
	uint64_t kind;
	uint64_t from; /* An address. */
	uint64_t from_incarnation;
	uint64_t to_incarnation;
	uint64_t cluster; /* The incarnation that founded it. */
	uint64_t epoch;
	uint64_t sequence;

	uint64_t nonce;
	struct rank rank;
	uint64_t leader;
	uint64_t stamp;
	uint64_t echo;
	uint64_t duration_ns;
	uint64_t ballot;
	uint64_t attempt;
	uint64_t index;
	uint64_t total;
	uint64_t flag;
	uint64_t former; /* As in the sender's recollection. */
	struct entries_block body;
};

/** @return Its length. */
size_t gossip_write(const struct gossip *gossip, uint8_t bytes[GOSSIP_MAX_BYTES]);
/** Any bytes are safe, and unknown fields are skipped. @return false if they are malformed. */
bool gossip_read(const uint8_t *bytes, size_t size, struct gossip *gossip);

#endif
