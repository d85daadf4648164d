#include "dataplane/link/neighbours.h"

/* Move the entry for @p ip to the front of its set, making it in place of the oldest if need be. */
static struct neighbour *touch(struct neighbours *neighbours, uint32_t ip)
{
	struct neighbour *set = neighbours->sets[ip % NEIGHBOUR_SETS];
	struct neighbour entry;
	unsigned way = 0;

	while (way < NEIGHBOUR_WAYS - 1 && set[way].ip != ip)
		way++;
	entry = set[way];
	if (entry.ip != ip) {
		/* An address that we no longer hold could change without our noticing. */
		if (entry.known)
			neighbours->version++;
		entry = (struct neighbour){ .ip = ip };
	}
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = entry;
	return set;
}

enum neighbour_answer neighbours_find(struct neighbours *neighbours, uint32_t ip, uint64_t now_ns,
				      struct mac *mac)
{
	enum neighbour_answer answer = NEIGHBOUR_WAIT;
	struct neighbour *entry;

	latch_take(&neighbours->latch);
	entry = touch(neighbours, ip);
	if (entry->known) {
		*mac = entry->mac;
		answer = NEIGHBOUR_KNOWN;
	} else if (now_ns >= entry->ask_due_ns) {
		entry->ask_due_ns = now_ns + NEIGHBOUR_ASK_EVERY_NS;
		answer = NEIGHBOUR_ASK;
	}
	latch_release(&neighbours->latch);
	return answer;
}

void neighbours_learn(struct neighbours *neighbours, uint32_t ip, const struct mac *mac)
{
	struct neighbour *entry;

	latch_take(&neighbours->latch);
	entry = touch(neighbours, ip);
	if (entry->known && !mac_equal(&entry->mac, mac))
		neighbours->version++;
	entry->known = true;
	entry->mac = *mac;
	latch_release(&neighbours->latch);
}

void neighbours_forget_all(struct neighbours *neighbours)
{
	latch_take(&neighbours->latch);
	memset(neighbours->sets, 0, sizeof(neighbours->sets));
	neighbours->version++;
	latch_release(&neighbours->latch);
}
