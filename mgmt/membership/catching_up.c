/*
 * Spreading the roster. All gossip names its sender's epoch, and whoever hears of a later one asks
 * for the amendments since or, if those are forgotten, for a copy in pages.
 */
#include "mgmt/membership/state.h"

#define ASKS_PER_BEAT 4
#define COPY_LIFE_BEATS 25

static void ask(struct membership *node, const struct gossip *gossip)
{
	const struct roster *borrowed = &node->catching_up.borrowed;

	node->catching_up.due_ns = node->now_ns + node->config.beat_ns / ASKS_PER_BEAT;
	membership_say(node, gossip->from, gossip->from_incarnation,
		       &(struct gossip){ .kind = GOSSIP_SYNC,
					 .attempt = borrowed->epoch,
					 .index = borrowed->count });
}

void catching_up_ask(struct membership *node, const struct gossip *gossip)
{
	if (node->now_ns >= node->catching_up.due_ns)
		ask(node, gossip);
}

/* It may have missed the news that it leads, and then each would wait for the other's beat. */
void catching_up_prompt_leader(struct membership *node)
{
	const struct member *leader = roster_find(&node->roster, node->roster.leader);

	if (leader && node->now_ns - leader->rapport.phi.heard_ns > 2 * node->config.beat_ns)
		membership_say(node, leader->address, leader->incarnation,
			       &(struct gossip){ .kind = GOSSIP_SYNC });
}

static bool remembers_what_follows(const struct membership *node, uint64_t epoch)
{
	return epoch + 1 >= node->catching_up.history_from &&
	       node->roster.epoch - epoch <= HISTORY_EPOCHS;
}

static void send_page(struct membership *node, const struct gossip *request)
{
	struct catching_up *catching_up = &node->catching_up;
	struct roster *lent = &catching_up->lent;
	bool goes_on = request->kind == GOSSIP_SYNC && request->attempt == lent->epoch;
	struct gossip page = { .kind = GOSSIP_PAGE };

	if (!lent->count || (!goes_on && (lent->epoch <= request->epoch ||
					  !remembers_what_follows(node, lent->epoch)))) {
		goes_on = false;
		if (!roster_copy(lent, &node->roster))
			return;
	}
	catching_up->lent_ns = node->now_ns;
	page.attempt = lent->epoch;
	page.leader = lent->leader;
	page.total = lent->count;
	page.index = goes_on ? request->index : 0;
	for (uint64_t i = page.index;
	     i < lent->count && entries_add_member(&page.body, &lent->members[i]); i++)
		;
	membership_say(node, request->from, request->from_incarnation, &page);
}

void catching_up_offer(struct membership *node, const struct gossip *gossip)
{
	const struct amendment *next =
		&node->catching_up.history[(gossip->epoch + 1) % HISTORY_EPOCHS];

	if (node->standing != STANDING_MEMBER || gossip->epoch >= node->roster.epoch)
		return;
	if (node->now_ns - node->catching_up.lent_ns > COPY_LIFE_BEATS * node->config.beat_ns)
		roster_free(&node->catching_up.lent);
	if (!remembers_what_follows(node, gossip->epoch)) {
		send_page(node, gossip);
		return;
	}
	membership_say(node, gossip->from, gossip->from_incarnation,
		       &(struct gossip){ .kind = GOSSIP_COMMIT,
					 .attempt = gossip->epoch + 1,
					 .leader = next->leader,
					 .body = next->entries });
}

/* @return Whether it brought anything new. */
static bool take_page(struct membership *node, const struct gossip *page)
{
	struct roster *borrowed = &node->catching_up.borrowed;

	if (page->attempt <= node->roster.epoch)
		return false;
	if (page->attempt != borrowed->epoch && page->index == 0) {
		roster_free(borrowed);
		borrowed->epoch = page->attempt;
		borrowed->leader = page->leader;
	}
	if (page->attempt != borrowed->epoch || page->index != borrowed->count ||
	    !roster_apply(borrowed, &page->body, node->now_ns))
		return false;
	if (borrowed->count < page->total)
		return borrowed->count > page->index;
	epoch_replace(node, borrowed);
	return true;
}

static bool take_next_commit(struct membership *node)
{
	uint64_t epoch = node->roster.epoch + 1;
	const struct early_commit *next = &node->catching_up.early[epoch % EARLY_EPOCHS];

	return node->standing <= STANDING_MEMBER && next->cluster == node->cluster &&
	       next->epoch == epoch && epoch_amend(node, &next->amendment);
}

/* One that overtakes another is kept, since a leader that has left cannot be asked again. */
static bool take_commit(struct membership *node, const struct gossip *commit)
{
	uint64_t epoch = node->roster.epoch;

	if (!epoch || commit->attempt <= epoch || commit->attempt - epoch > EARLY_EPOCHS)
		return false;
	node->catching_up.early[commit->attempt % EARLY_EPOCHS] = (struct early_commit){
		node->cluster, commit->attempt, { commit->leader, commit->body }
	};
	while (take_next_commit(node))
		;
	return node->roster.epoch > epoch;
}

void catching_up_receive(struct membership *node, const struct gossip *gossip)
{
	bool has_moved = false;

	if (gossip->kind == GOSSIP_SYNC)
		catching_up_offer(node, gossip);
	else if (gossip->kind == GOSSIP_PAGE)
		has_moved = take_page(node, gossip);
	else if (gossip->kind == GOSSIP_COMMIT)
		has_moved = take_commit(node, gossip);
	else if (node->standing == STANDING_MEMBER && gossip->epoch > node->roster.epoch)
		membership_enter(node, node->wish == WISH_EXIT ? STANDING_LEFT : STANDING_DOWNED);
	if (node->standing > STANDING_MEMBER || gossip->epoch <= node->roster.epoch)
		return;
	(has_moved ? ask : catching_up_ask)(node, gossip);
}
