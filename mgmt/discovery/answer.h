/* What DNS says of one seed. */
#ifndef MGMT_DISCOVERY_ANSWER_H
#define MGMT_DISCOVERY_ANSWER_H

#include <netdb.h>

#include "mgmt/discovery/seeds.h"

/** The lowest SEEDS_MAX of the addresses added, ascending. Zero is empty. */
struct address_set {
	unsigned count;
	bool has_overflowed;
	uint64_t keys[SEEDS_MAX];
};

struct answer {
	struct address_set addresses;
	uint32_t ttl_seconds;
	int status;                      /* The first failure, as a c-ares code. */
	char culprit[SEED_NAME_MAX + 1]; /* The SRV target that it came from, or empty. */
};

void address_set_add(struct address_set *set, uint64_t key);
void address_set_merge(struct address_set *set, const struct address_set *other);

/** Add the addresses that a node can have. @return ARES_ENODATA if there is none. */
int answer_add_host(struct answer *answer, const struct hostent *host, uint16_t port);
/** The same for a reply of A records. @return A c-ares code. */
int answer_add_reply(struct answer *answer, const uint8_t *reply, int size, uint16_t port);
/** Lower the TTL to the least in @p reply, whose CNAMEs count too. */
void answer_note_ttl(struct answer *answer, const uint8_t *reply, int size);

#endif
