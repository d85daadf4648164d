/*
 * The asker leads, and the other keeps no state: one digest, then those of the buckets, then the
 * keys of the buckets that differ, a page at a time, and an exchange for each key that does.
 */
#include <errno.h>

#include "remoting/cluster/data/exchange.h"
#include "remoting/cluster/data/quorum.h"
#include "remoting/wire/bytes.h"

#define PATIENCE_NS BRANT_MS(500)
#define PATIENCE_MAX_NS BRANT_SECONDS(8)
#define FAILURES_TO_WARN 4
#define LOADING_NS BRANT_MS(250)
#define OTHER_VIEW_NS BRANT_MS(20)
#define PAGE_MAX_BYTES KIB(16)
#define ROW_HEAD_BYTES 9
#define BUCKETS_BYTES (KEY_BUCKETS * sizeof(uint64_t))

static bool has_bucket(const uint8_t *buckets, unsigned bucket)
{
	return buckets[bucket / 8] >> bucket % 8 & 1;
}

static void send_scratch(struct replicator *self, struct data_peer *peer, enum record_kind kind,
			 uint64_t id, size_t size)
{
	outbox_add(self, peer,
		   &(struct data_record){ kind, .id = id, .body = { self->scratch, size } });
}

static int answer_compare(struct replicator *self, struct data_peer *peer,
			  const struct data_record *record)
{
	size_t size = STANDING_BYTES;

	if (record->body.size < 8)
		return -EBADMSG;
	standing_write(self->scratch, self->peers.standing);
	if (load64(record->body.data) != self->keys.digest)
		for (unsigned i = 0; i < KEY_BUCKETS; i++, size += 8)
			store64(self->scratch + size, self->keys.buckets[i]);
	send_scratch(self, peer, RECORD_BUCKETS, record->id, size);
	return 0;
}

/* The first key from @p key on that is in one of the buckets. */
static struct data_key *seek(struct replicator *self, struct data_key *key, const uint8_t *buckets)
{
	while (key && !has_bucket(buckets, key_bucket(key->hash))) {
		uint64_t next = (uint64_t)(key_bucket(key->hash) + 1) << KEY_BUCKET_SHIFT;

		key = next ? key_from_hash(self, next) : NULL;
	}
	return key;
}

static int answer_list(struct replicator *self, struct data_peer *peer,
		       const struct data_record *record)
{
	const uint8_t *buckets = (const uint8_t *)record->body.data + 8;
	struct data_key *key;
	size_t size = 8;
	uint64_t from;

	if (record->body.size < 8 + KEY_BUCKETS / 8)
		return -EBADMSG;
	from = load64(record->body.data);
	for (key = seek(self, key_from_hash(self, from), buckets); key && size < PAGE_MAX_BYTES;
	     key = seek(self, key_next_by_hash(key), buckets)) {
		if (!key->exists)
			continue;
		store64(self->scratch + size, key->digest);
		self->scratch[size + 8] = key->name.size;
		memcpy(self->scratch + size + ROW_HEAD_BYTES, key->name.data, key->name.size);
		size += ROW_HEAD_BYTES + key->name.size;
	}
	store64(self->scratch, key ? MAX(key->hash, from + 1) : 0);
	send_scratch(self, peer, RECORD_KEYS, record->id, size);
	return 0;
}

static void become_current_if_due(struct replicator *self)
{
	struct data_standing *own = &self->peers.standing;

	for (enum durability kind = 0; kind < (own->is_loading ? KEYS_DURABLE : DURABILITY_COUNT);
	     kind++) {
		struct poll poll = { .kind = kind };
		struct data_peer *peer;

		PEERS_FOREACH(peer, self)
			poll_count(&poll, peer, peer->is_compared ? &peer->standing : NULL);
		if (poll.has_current || poll_is_majority(self, &poll))
			own->kinds[kind] = (struct footing){ self->peers.count / 2, true };
	}
}

static void finish(struct replicator *self)
{
	struct repair *repair = &self->repair;
	struct data_peer *peer = repair->peer;
	bool has_same_view = repair->standing.view == self->peers.standing.view;

	repair->id = 0;
	peer->patience_ns = 0;
	peer->failures = 0;
	peer->resume_ns = repair->standing.is_loading ? data_now_ns(self) + LOADING_NS : 0;
	if (!has_same_view)
		peer->resume_ns = data_now_ns(self) + OTHER_VIEW_NS;
	if (repair->plea)
		outbox_add(self, peer, &(struct data_record){ RECORD_RELIEF, .id = repair->plea });
	if (has_same_view) {
		peer->is_compared = true;
		peer->standing = repair->standing;
		become_current_if_due(self);
		quorums_review(self, false);
	}
	data_wake_in(self, &repair->timer, 0);
}

static void ask_for_page(struct replicator *self)
{
	struct repair *repair = &self->repair;

	store64(self->scratch, repair->next_hash);
	memcpy(self->scratch + 8, repair->buckets, sizeof(repair->buckets));
	send_scratch(self, repair->peer, RECORD_LIST, repair->id, 8 + sizeof(repair->buckets));
}

static int take_buckets(struct replicator *self, brant_bytes body)
{
	struct repair *repair = &self->repair;
	const uint8_t *standing = bytes_take(&body, STANDING_BYTES);
	const uint8_t *digests = body.data;

	if (!standing || (body.size && body.size != BUCKETS_BYTES))
		return -EBADMSG;
	repair->standing = standing_read(standing);
	if (!body.size) {
		finish(self);
		return 0;
	}
	for (size_t i = 0; i < KEY_BUCKETS; i++)
		repair->buckets[i / 8] |= (load64(digests + 8 * i) != self->keys.buckets[i])
					  << i % 8;
	ask_for_page(self);
	return 0;
}

static void advance(struct replicator *self)
{
	if (self->repair.fetching)
		return;
	if (self->repair.next_hash)
		ask_for_page(self);
	else
		finish(self);
}

static int take_keys(struct replicator *self, brant_bytes body)
{
	struct repair *repair = &self->repair;
	const uint8_t *head = bytes_take(&body, 8);

	if (!head)
		return -EBADMSG;
	repair->next_hash = load64(head);
	while (body.size) {
		struct data_record ask = { .flags = ASK_FETCHES | ASK_REPAIRS, .id = repair->id };
		const struct data_key *key;

		head = bytes_take(&body, ROW_HEAD_BYTES);
		if (head)
			ask.key = (brant_bytes){ bytes_take(&body, head[8]), head[8] };
		if (!head || !ask.key.data || !key_name_is_valid(ask.key))
			return -EBADMSG;
		key = key_find(self, ask.key);
		if (key && (key->is_deleted || key->digest == load64(head)))
			continue;
		repair->fetching++;
		data_count(self, DATA_REPAIRS, 1);
		exchange_ask(self, repair->peer, key, ask, 0);
	}
	advance(self);
	return 0;
}

/* After a loss the count never reaches 0, and the patience ends the comparison. */
static int take_done(struct replicator *self, const struct data_record *done)
{
	struct data_standing standing;
	int rc = exchange_read_done(self->repair.peer, done, &standing);

	if (rc > 0 && self->repair.fetching) {
		self->repair.fetching--;
		advance(self);
	}
	return MIN(rc, 0);
}

int repair_take(struct replicator *self, struct data_peer *peer, const struct data_record *record)
{
	struct repair *repair = &self->repair;

	if (record->kind == RECORD_COMPARE)
		return answer_compare(self, peer, record);
	if (record->kind == RECORD_LIST)
		return answer_list(self, peer, record);
	if (record->kind == RECORD_PLEA) {
		peer->plea = record->id;
		data_wake_in(self, &repair->timer, 0);
		return 0;
	}
	if (!repair->id || record->id != repair->id || peer != repair->peer)
		return 0;
	repair->active_ns = data_now_ns(self);
	if (record->kind == RECORD_BUCKETS)
		return take_buckets(self, record->body);
	return record->kind == RECORD_KEYS ? take_keys(self, record->body)
					   : take_done(self, record);
}

static bool needs_comparing(const struct replicator *self, const struct data_peer *peer)
{
	return !peer->is_compared ||
	       (peer->standing.is_loading && !self->peers.standing.kinds[KEYS_DURABLE].is_current);
}

static unsigned urgency_of(const struct replicator *self, const struct data_peer *peer)
{
	if (!peer->is_reachable)
		return 0;
	if (peer->plea)
		return 3;
	if (data_now_ns(self) < peer->resume_ns)
		return 0;
	return needs_comparing(self, peer) ? 2 : data_now_ns(self) >= self->repair.routine_ns;
}

/* Equals take turns, in the order of their incarnations. */
static struct data_peer *choose(struct replicator *self)
{
	uint64_t after = self->repair.last_node + 1;
	struct data_peer *chosen = NULL;
	struct data_peer *peer;

	PEERS_FOREACH(peer, self) {
		int rank = COMPARE(urgency_of(self, peer), chosen ? urgency_of(self, chosen) : 0);

		if (rank > 0 || (chosen && rank == 0 && peer->node - after < chosen->node - after))
			chosen = peer;
	}
	return chosen;
}

static void begin(struct replicator *self, struct data_peer *peer)
{
	struct repair *repair = &self->repair;

	repair->id = ++self->last_id;
	repair->peer = peer;
	repair->plea = peer->plea;
	repair->last_node = peer->node;
	repair->active_ns = data_now_ns(self);
	repair->next_hash = 0;
	repair->fetching = 0;
	memset(repair->buckets, 0, sizeof(repair->buckets));
	peer->plea = 0;
	peer->patience_ns = MAX(PATIENCE_NS, MIN(2 * peer->patience_ns, PATIENCE_MAX_NS));
	store64(self->scratch, self->keys.digest);
	send_scratch(self, peer, RECORD_COMPARE, repair->id, 8);
}

static uint64_t given_up_ns(const struct repair *repair)
{
	return MAX(repair->active_ns, repair->peer->busy_ns) + repair->peer->patience_ns;
}

static void give_up(struct replicator *self)
{
	struct data_peer *peer = self->repair.peer;

	self->repair.id = 0;
	if (!peer->is_reachable)
		return;
	/* The first may only have come before the peer knew of this node, and costs it nothing. */
	peer->resume_ns = data_now_ns(self) + 2 * (peer->patience_ns - PATIENCE_NS);
	if (++peer->failures == FAILURES_TO_WARN)
		log_write(system_log(self->host->system), BRANT_WARNING, REPLICATOR_NAME,
			  "comparisons with %s keep failing, so the replicas may differ; see "
			  "memory.budget and limits.message_size on both nodes",
			  peer->path);
}

static uint64_t next_turn_ns(struct replicator *self)
{
	uint64_t due_ns = self->repair.routine_ns;
	struct data_peer *peer;

	PEERS_FOREACH(peer, self)
		if (peer->is_reachable && needs_comparing(self, peer))
			due_ns = MIN(due_ns, peer->resume_ns);
	return due_ns;
}

static void step(struct timer *timer)
{
	struct replicator *self = CONTAINER_OF(timer, struct replicator, repair.timer);
	struct repair *repair = &self->repair;
	struct data_peer *peer;

	if (self->host->is_fenced || !self->peers.count)
		return;
	if (repair->id && (data_now_ns(self) >= given_up_ns(repair) || !repair->peer->is_reachable))
		give_up(self);
	if (!repair->id) {
		peer = choose(self);
		if (peer)
			begin(self, peer);
		if (data_now_ns(self) >= repair->routine_ns)
			repair->routine_ns = data_now_ns(self) + self->config->repair_ns;
	}
	data_wake_by(self, timer, repair->id ? given_up_ns(repair) : next_turn_ns(self));
}

void repair_open(struct replicator *self)
{
	self->repair.timer.fire = step;
	self->repair.last_node = place_incarnation(self->author);
}

void repair_review(struct replicator *self, bool has_other_members)
{
	struct repair *repair = &self->repair;

	/* Otherwise it goes on, so that a large value is not fetched twice. */
	if (has_other_members && repair->id && !peer_find(self, repair->last_node))
		repair->id = 0;
	if (!self->peers.is_adrift)
		become_current_if_due(self);
	data_wake_in(self, &repair->timer, 0);
}
