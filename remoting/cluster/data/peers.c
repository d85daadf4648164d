/*
 * Majorities of different lists of members need not overlap. So after each change a node is not
 * current until it has compared itself with enough members to hold every earlier majority write,
 * and until then its own majorities are larger.
 */
#include <stdio.h>

#include "actors/cluster/members.h"
#include "dataplane/table.h"
#include "remoting/cluster/data/replicator.h"
#include "remoting/wire/bytes.h"

static bool takes_part(const brant_member *member)
{
	return !member->is_self && member->status <= BRANT_MEMBER_LEAVING;
}

static const brant_member *member_in(const struct member_view *view, uint64_t node)
{
	for (unsigned i = 0; i < view->count; i++)
		if (view->members[i].incarnation == node)
			return &view->members[i];
	return NULL;
}

bool peers_has_member(struct replicator *self, uint64_t node)
{
	bool entered = rcu_enter();
	bool is_member = member_in(members_view(self->host->system), node);

	rcu_leave(entered);
	return is_member || node == place_incarnation(self->author);
}

struct data_peer *peer_find(struct replicator *self, uint64_t node)
{
	struct data_peer *peer;

	PEERS_FOREACH(peer, self)
		if (peer->node == node)
			return peer;
	return NULL;
}

static struct data_peer *peer_add(struct replicator *self, const brant_member *member)
{
	struct data_peer *peer = pool_alloc_zeroed(data_pool(self), sizeof(*peer), NEED_PROMISED);

	peer->node = member->incarnation;
	peer->next_sequence = host_random(self->host);
	snprintf(peer->path, sizeof(peer->path), "brant://%s" REPLICATOR_PATH, member->name);
	STAILQ_INIT(&peer->outbox);
	TAILQ_INSERT_TAIL(&self->peers.list, peer, in_peers);
	self->peers.count++;
	return peer;
}

static void peer_remove(struct replicator *self, struct data_peer *peer)
{
	outbox_clear(self, peer);
	staging_clear(self, &peer->staging);
	TAILQ_REMOVE(&self->peers.list, peer, in_peers);
	self->peers.count--;
	pool_free(data_pool(self), peer, sizeof(*peer));
}

static void count_leased(struct peers *peers, const struct member_view *view)
{
	peers->leased = 0;
	peers->is_joining = false;
	for (const brant_member *at = view->members; at < view->members + view->count; at++) {
		if (at->status == BRANT_MEMBER_JOINING)
			peers->is_joining |= at->is_self;
		else
			peers->leased += at->is_self || at->status != BRANT_MEMBER_EXITING;
	}
}

/* @return How many have gone. */
static unsigned match_view(struct replicator *self, const struct member_view *view)
{
	struct data_peer *peer;
	struct data_peer *next;
	unsigned gone = 0;

	TAILQ_FOREACH_SAFE(peer, &self->peers.list, in_peers, next) {
		const brant_member *member = member_in(view, peer->node);

		if (!member || !takes_part(member)) {
			peer_remove(self, peer);
			gone++;
		}
	}
	for (const brant_member *at = view->members; at < view->members + view->count; at++) {
		if (!takes_part(at))
			continue;
		peer = peer_find(self, at->incarnation) ?: peer_add(self, at);
		if (!peer->is_reachable)
			peer->resume_ns = 0;
		peer->is_reachable = at->is_reachable;
		peer->is_leaving = at->status == BRANT_MEMBER_LEAVING;
		peer->is_joining = at->status == BRANT_MEMBER_JOINING;
		if (!peer->is_reachable)
			outbox_clear(self, peer);
	}
	count_leased(&self->peers, view);
	self->peers.is_adrift = !view->count && self->config->awaits_cluster;
	self->peers.is_oldest = view->count ? view->members[0].is_self : !self->peers.is_adrift;
	return gone;
}

static uint64_t node_digest(uint64_t node)
{
	uint8_t bytes[8];

	store64(bytes, node);
	return XXH3_64bits(bytes, sizeof(bytes));
}

bool peers_follow(struct replicator *self)
{
	struct peers *peers = &self->peers;
	struct data_standing *standing = &peers->standing;
	bool is_first = peers->is_adrift;
	bool entered = rcu_enter();
	unsigned gone = match_view(self, members_view(self->host->system));
	uint64_t view = peers->is_adrift ? 0 : node_digest(place_incarnation(self->author));
	struct data_peer *peer;

	rcu_leave(entered);
	PEERS_FOREACH(peer, self)
		view += node_digest(peer->node);
	if (view == standing->view)
		return false;
	for (struct footing *own = standing->kinds; own < standing->kinds + DURABILITY_COUNT;
	     own++) {
		/* Each member that has gone may be one of the few that held a write. */
		own->spare = MIN(peers->count / 2,
				 is_first ? UINT16_MAX : own->spare - MIN(gone, own->spare));
		own->is_current = !peers->count && !peers->is_adrift;
	}
	standing->view = view;
	PEERS_FOREACH(peer, self)
		peer->is_compared = false;
	return true;
}

void peers_open(struct replicator *self)
{
	TAILQ_INIT(&self->peers.list);
	self->peers.pump.fire = outboxes_pump;
	self->peers.is_adrift = true;
}

void peers_close(struct replicator *self)
{
	while (!TAILQ_EMPTY(&self->peers.list))
		peer_remove(self, TAILQ_FIRST(&self->peers.list));
	data_stop_timer(self, &self->peers.pump);
}

void poll_count(struct poll *poll, const struct data_peer *peer,
		const struct data_standing *standing)
{
	if (!standing || (poll->kind == KEYS_DURABLE && standing->is_loading)) {
		poll->unheard++;
		poll->misses_reachable |= peer->is_reachable;
		return;
	}
	poll->heard++;
	poll->leased_heard += !peer->is_joining;
	poll->most_spent =
		MAX(poll->most_spent, (unsigned)UINT16_MAX - standing->kinds[poll->kind].spare);
	poll->has_current |= standing->kinds[poll->kind].is_current;
}

bool poll_is_majority(const struct replicator *self, const struct poll *poll)
{
	const struct footing *own = &self->peers.standing.kinds[poll->kind];

	if (self->peers.is_adrift || poll->unheard > poll->heard)
		return false;
	if (own->is_current || poll->has_current)
		return true;
	return !poll->misses_reachable &&
	       poll->unheard <= MIN(own->spare, UINT16_MAX - poll->most_spent);
}

/* A joining member is removed unawares, and one that is down serves until its lease ends. */
bool poll_excludes_rivals(const struct replicator *self, const struct poll *poll)
{
	return !self->peers.leased ||
	       2 * (poll->leased_heard + !self->peers.is_joining) > self->peers.leased;
}

void peer_hear(struct replicator *self, struct data_peer *peer, const struct records_head *head)
{
	peer->unbroken = head->sequence == peer->received_sequence + 1 ? peer->unbroken + 1 : 1;
	if (head->sequence != peer->received_sequence + 1)
		staging_clear(self, &peer->staging);
	peer->received_sequence = head->sequence;
	if (head->has_more)
		peer->busy_ns = data_now_ns(self);
}
