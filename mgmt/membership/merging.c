/*
 * A member that is alone gives its cluster up for another: one that an operator names, a larger one
 * that has a seed of its own, or one that lists it as a seed, as when it has restarted with no
 * seeds and no memory.
 */
#include "mgmt/membership/state.h"

#define NONCE_BEATS 5

static void court(struct membership *node, uint64_t address)
{
	struct gossip probe = { .kind = GOSSIP_PROBE, .nonce = node->forming.nonces[0] };

	terms_write(node, &probe.body);
	membership_say(node, address, 0, &probe);
}

static void invite(struct membership *node, uint64_t address)
{
	struct gossip probe = { .kind = GOSSIP_PROBE, .flag = true, .total = node->roster.count };

	membership_say(node, address, 0, &probe);
}

static bool is_courting(const struct membership *node)
{
	return is_alone(node) && node->now_ns < node->forming.courting_ends_ns;
}

/* With the manual strategy a dead seed stays in the roster, until its successor asks to join. */
static bool is_absent(const struct membership *node, uint64_t seed)
{
	const struct member *member = roster_find(&node->roster, seed);

	return !member || member->rapport.is_suspected;
}

bool merging_has_calls(const struct membership *node)
{
	for (unsigned i = 0; i < node->forming.seed_count; i++)
		if (is_absent(node, node->forming.seeds[i]))
			return true;
	return is_courting(node);
}

static void renew_nonce(struct membership *node)
{
	node->forming.nonces[1] = node->forming.nonces[0];
	node->forming.nonces[0] = random_next(&node->random_state) | 1;
}

void merging_beat(struct membership *node)
{
	struct forming *forming = &node->forming;

	if (node->now_ns >= forming->due_ns) {
		forming->due_ns = node->now_ns + NONCE_BEATS * node->config.beat_ns;
		renew_nonce(node);
	}
	if (is_courting(node))
		court(node, forming->hint);
	for (unsigned i = 0; node->wish == WISH_STAY && i < forming->seed_count; i++)
		if (is_absent(node, forming->seeds[i]))
			invite(node, forming->seeds[i]);
}

/* Members only answer their leader, so nothing else would reach one that has restarted. */
void merging_call_late_leader(struct membership *node)
{
	const struct member *leader = roster_find(&node->roster, node->roster.leader);

	if (leader && node->now_ns - leader->rapport.phi.heard_ns > node->config.beat_ns * 3 / 2 &&
	    forming_is_seed(node, leader->address))
		invite(node, leader->address);
}

void merging_take_invitation(struct membership *node, const struct gossip *probe)
{
	if (node->standing != STANDING_MEMBER || probe->cluster == node->cluster)
		return;
	if (is_alone(node)) {
		renew_nonce(node);
		court(node, probe->from);
	} else if (probe->total == 1) {
		invite(node, probe->from);
	} else {
		membership_complain(node, PROBLEM_RIVAL, probe->from, "");
	}
}

void merging_take_answer(struct membership *node, const struct gossip *answer)
{
	struct forming *forming = &node->forming;
	bool is_wanted = answer->flag || node->now_ns < forming->courting_ends_ns ||
			 (answer->total > 1 && forming_is_seed(node, answer->from));

	if (!is_alone(node) || node->wish != WISH_STAY || !is_wanted || !answer->leader ||
	    answer->cluster == node->cluster || !terms_agree(node, answer))
		return;
	forming->hint = answer->from;
	forming->abandoned = node->cluster;
	forming->courting_ends_ns = 0;
	forming->quiet_until_ns = node->now_ns + node->lease_length_ns;
	contacts_list(node);
	membership_return_to_free(node);
}
