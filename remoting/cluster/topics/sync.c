#include "remoting/cluster/topics/sync.h"

#include <errno.h>

#include "dataplane/clock.h"

#define TIDIED_PER_STEP_MAX 256

void sync_open(struct topic_sync *sync, struct topic_registry *registry)
{
	*sync = (struct topic_sync){ .registry = registry };
	TAILQ_INIT(&sync->peers);
	TAILQ_INIT(&sync->gone);
}

void sync_remove_all(struct topic_sync *sync)
{
	while (!TAILQ_EMPTY(&sync->peers))
		sync_remove(sync, TAILQ_FIRST(&sync->peers));
}

void sync_close(struct topic_sync *sync)
{
	struct topic_peer *peer;
	struct topic_peer *next;

	sync_remove_all(sync);
	TAILQ_FOREACH_SAFE(peer, &sync->gone, in_sync, next)
		pool_free(&sync->registry->pool, peer, sizeof(*peer));
}

static struct topic_peer *find_in(const struct topic_peers *peers, uint64_t node)
{
	struct topic_peer *peer = TAILQ_FIRST(peers);

	while (peer && peer->node != node)
		peer = TAILQ_NEXT(peer, in_sync);
	return peer;
}

struct topic_peer *sync_find(const struct topic_sync *sync, uint64_t node)
{
	return find_in(&sync->peers, node);
}

static void begin_round(struct topic_sync *sync, struct topic_peer *peer)
{
	peer->round = ++sync->rounds;
	peer->round_began_at = sync->registry->version;
	peer->taken = peer->confirmed = peer->sent.round = 0;
}

struct topic_peer *sync_add(struct topic_sync *sync, uint64_t node)
{
	struct topic_peer *peer = find_in(&sync->gone, node);

	if (peer) {
		TAILQ_REMOVE(&sync->gone, peer, in_sync);
	} else {
		peer = pool_alloc_zeroed(&sync->registry->pool, sizeof(*peer), NEED_PROMISED);
		peer->node = node;
		TAILQ_INIT(&peer->holdings);
	}
	peer->is_reachable = true;
	peer->heard_round = peer->heard = peer->stale_before = 0;
	begin_round(sync, peer);
	TAILQ_INSERT_TAIL(&sync->peers, peer, in_sync);
	return peer;
}

void sync_remove(struct topic_sync *sync, struct topic_peer *peer)
{
	TAILQ_REMOVE(&sync->peers, peer, in_sync);
	TAILQ_INSERT_TAIL(&sync->gone, peer, in_sync);
	peer->stale_before = UINT64_MAX;
}

void sync_check_next(struct topic_sync *sync)
{
	struct topic_peer *peer = TAILQ_FIRST(&sync->peers);

	if (!peer || !sync->registry->version)
		return;
	peer->is_to_be_checked = true;
	TAILQ_REMOVE(&sync->peers, peer, in_sync);
	TAILQ_INSERT_TAIL(&sync->peers, peer, in_sync);
}

/* A round need not name a key that had ended before it began. */
static uint64_t needs_tombstones_after(const struct topic_peer *peer)
{
	return MAX(peer->taken, peer->round_began_at);
}

uint64_t sync_due_ns(const struct topic_sync *sync, const struct topic_peer *peer)
{
	if (!peer->is_reachable)
		return TIME_NEVER;
	if (peer->sent.round)
		return peer->retry_ns;
	return peer->confirmed < sync->registry->version || peer->is_to_be_checked ? 0 : TIME_NEVER;
}

size_t sync_write_delta(struct topic_sync *sync, struct topic_peer *peer, uint64_t now_ns,
			uint8_t delta[TOPIC_DELTA_MAX_BYTES])
{
	struct topic_registry *registry = sync->registry;
	size_t size = TOPIC_HEAD_BYTES;
	struct topic_entry *entry;

	if (registry->floor > needs_tombstones_after(peer))
		begin_round(sync, peer);
	for (entry = registry_after_version(registry, peer->taken); entry;
	     entry = registry_next_version(entry)) {
		size_t added = topic_record_write(
			delta + size, TOPIC_DELTA_MAX_BYTES - size, entry->key, entry->key_size,
			(struct topic_count){ entry->here, entry->stalled_here });

		if (!added)
			break;
		size += added;
	}
	peer->sent = (struct topic_head){ .round = peer->round,
					  .from = peer->taken,
					  .to = entry ? entry->version - 1 : registry->version,
					  .is_complete = !entry };
	peer->retry_ns = now_ns + SYNC_RETRY_NS;
	peer->is_to_be_checked = false;
	topic_head_write(delta, &peer->sent);
	return size;
}

static bool are_well_formed(struct topic_records records)
{
	struct topic_count count;
	struct topic_key key;
	int rc;

	do
		rc = topic_record_next(&records, &key, &count);
	while (rc > 0);
	return rc == 0;
}

static int apply(struct topic_sync *sync, struct topic_peer *peer, const struct topic_head *head,
		 struct topic_records records)
{
	struct topic_count count;
	struct topic_key key;

	while (topic_record_next(&records, &key, &count) > 0) {
		struct topic_holder holder = { peer->node, 0, count.all, count.stalled };

		if (registry_hear(sync->registry, &key, holder, &peer->holdings, head->round) < 0)
			return -ENOBUFS;
	}
	peer->heard = head->to;
	if (head->is_complete)
		peer->stale_before = head->round;
	return 0;
}

int sync_take_delta(struct topic_sync *sync, struct topic_peer *peer, const uint8_t *delta,
		    size_t size, uint8_t status[TOPIC_HEAD_BYTES])
{
	struct topic_records records;
	struct topic_head head;
	int rc = 0;

	if (!topic_head_read(delta, size, &head, &records) || !are_well_formed(records) ||
	    head.round == UINT64_MAX)
		return -EBADMSG;
	if (head.round > peer->heard_round && head.from == 0) {
		peer->heard_round = head.round;
		peer->heard = 0;
	}
	if (head.round == peer->heard_round && head.from <= peer->heard && head.to >= peer->heard)
		rc = apply(sync, peer, &head, records);
	topic_head_write(status, &(struct topic_head){
					 .round = head.round,
					 .to = head.round == peer->heard_round ? peer->heard : 0 });
	return rc;
}

int sync_take_status(struct topic_sync *sync, struct topic_peer *peer, const uint8_t *status,
		     size_t size)
{
	struct topic_records rest;
	struct topic_head head;

	if (!topic_head_read(status, size, &head, &rest) || head.to > sync->registry->version)
		return -EBADMSG;
	if (head.round != peer->round)
		return 0;
	if (head.to < peer->taken) {
		begin_round(sync, peer);
		return 0;
	}
	peer->taken = head.to;
	if (!peer->sent.round || head.to < peer->sent.to)
		return 0;
	/* A key that has changed twice may be past the end of a delta that is not complete. */
	if (peer->sent.is_complete)
		peer->confirmed = peer->sent.to;
	peer->sent.round = 0;
	return 0;
}

static void forget_stale(struct topic_sync *sync, struct topic_peer *peer, unsigned *effort)
{
	for (; *effort && !TAILQ_EMPTY(&peer->holdings) &&
	       TAILQ_FIRST(&peer->holdings)->round < peer->stale_before;
	     --*effort)
		registry_forget(sync->registry, &peer->holdings);
}

static bool can_bury(const struct topic_registry *registry, uint64_t needed_after)
{
	return registry->tombstone_count > MAX(TOMBSTONES_KEPT, registry->here_count) ||
	       (registry->tombstone_count &&
		TAILQ_FIRST(&registry->tombstones)->version <= needed_after);
}

bool sync_tidy(struct topic_sync *sync)
{
	unsigned effort = TIDIED_PER_STEP_MAX;
	uint64_t needed_after = UINT64_MAX;
	struct topic_peer *peer;
	struct topic_peer *next;

	TAILQ_FOREACH_SAFE(peer, &sync->gone, in_sync, next) {
		forget_stale(sync, peer, &effort);
		if (!TAILQ_EMPTY(&peer->holdings))
			break;
		TAILQ_REMOVE(&sync->gone, peer, in_sync);
		pool_free(&sync->registry->pool, peer, sizeof(*peer));
	}
	TAILQ_FOREACH(peer, &sync->peers, in_sync) {
		forget_stale(sync, peer, &effort);
		needed_after = MIN(needed_after, needs_tombstones_after(peer));
	}
	for (; effort && can_bury(sync->registry, needed_after); effort--)
		registry_bury(sync->registry);
	return !effort;
}
