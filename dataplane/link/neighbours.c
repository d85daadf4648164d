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
		if (entry.expiry_ns)
			neighbours->version++;
		entry = (struct neighbour){ .ip = ip };
	}
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = entry;
	return set;
}

struct neighbour_answer neighbours_find(struct neighbours *neighbours, uint32_t ip, uint64_t now_ns)
{
	struct neighbour_answer answer;
	struct neighbour *entry;

	latch_take(&neighbours->latch);
	entry = touch(neighbours, ip);
	answer = (struct neighbour_answer){ .is_known = now_ns < entry->expiry_ns,
					    .mac = entry->mac };
	if (now_ns >= entry->ask_due_ns) {
		/* A host that is still there answers the first request, which disturbs no other. */
		answer.question = answer.is_known && !entry->was_asked ? NEIGHBOUR_ASK_DIRECTLY
								       : NEIGHBOUR_ASK_EVERYONE;
		entry->was_asked = true;
		entry->ask_due_ns = now_ns + NEIGHBOUR_ASK_EVERY_NS;
	}
	latch_release(&neighbours->latch);
	return answer;
}

void neighbours_learn(struct neighbours *neighbours, uint32_t ip, const struct mac *mac,
		      uint64_t now_ns)
{
	struct neighbour *entry;

	latch_take(&neighbours->latch);
	entry = touch(neighbours, ip);
	if (entry->expiry_ns && !mac_equal(&entry->mac, mac))
		neighbours->version++;
	*entry = (struct neighbour){
		.ip = ip,
		.mac = *mac,
		.ask_due_ns = now_ns + NEIGHBOUR_REFRESH_NS,
		.expiry_ns = now_ns + NEIGHBOUR_EXPIRY_NS,
	};
	latch_release(&neighbours->latch);
}

void neighbours_forget_all(struct neighbours *neighbours)
{
	latch_take(&neighbours->latch);
	memset(neighbours->sets, 0, sizeof(neighbours->sets));
	neighbours->version++;
	latch_release(&neighbours->latch);
}
