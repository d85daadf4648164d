/*
 * The wire form of the registry's messages, which go to the path "/topics:R/registry". Numbers are
 * little-endian. A status is a head alone, and a delta is a head and then records.
 *
 *   head    2 its size, from 28 on; 2 flags; 8 round; 8 from; 8 to
 *   record  2 its size, from 9 on; 1 kind; 1 name size; 1 group size; 4 subscribers; name; group;
 *           and unless it is 0, 4 how many of the subscribers have stalled
 *
 * A reader skips what follows the fields that it knows, flags that it does not know, and records
 * of another kind. sync.h has the rules.
 */
#ifndef REMOTING_CLUSTER_TOPICS_DELTA_H
#define REMOTING_CLUSTER_TOPICS_DELTA_H

#include "remoting/cluster/topics/key.h"

#define TOPIC_HEAD_BYTES 28
#define TOPIC_DELTA_MAX_BYTES 8192    /* That this version writes. */
#define TOPIC_DELTA_LIMIT_BYTES 65536 /* That it reads. */

struct brant_topic_delta {
	uint8_t head[TOPIC_HEAD_BYTES];
	uint8_t rest[];
};
BRANT_MESSAGE(brant_topic_delta, 0x210, BRANT_TAIL(brant_topic_delta, rest));

struct brant_topic_status {
	uint8_t head[TOPIC_HEAD_BYTES];
	uint8_t rest[];
};
BRANT_MESSAGE(brant_topic_status, 0x211, BRANT_TAIL(brant_topic_status, rest));

struct topic_head {
	uint64_t round;
	uint64_t from;
	uint64_t to;      /* In a status, how far the receiver has got in that round. */
	bool is_complete; /* Flag 1: `to` was the sender's newest version. */
};

struct topic_count {
	uint32_t all;
	uint32_t stalled;
};

struct topic_records {
	const uint8_t *bytes;
	size_t size;
};

void topic_head_write(uint8_t bytes[TOPIC_HEAD_BYTES], const struct topic_head *head);
/** @return Its length, or 0 if that is over @p room. */
size_t topic_record_write(uint8_t *bytes, size_t room, const char *key, size_t key_size,
			  struct topic_count count);

/** @p records gets what follows. @return false if the head is malformed. */
bool topic_head_read(const uint8_t *bytes, size_t size, struct topic_head *head,
		     struct topic_records *records);
/** Cut off the next record of a known kind. @return 1, 0 at the end, or -EBADMSG. */
int topic_record_next(struct topic_records *records, struct topic_key *key,
		      struct topic_count *count);

#endif
