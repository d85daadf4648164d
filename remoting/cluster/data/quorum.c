#include "remoting/cluster/data/quorum.h"

#include "remoting/cluster/data/exchange.h"
#include "remoting/cluster/data/gossip.h"

#define PATIENCE_NS BRANT_MS(200) /* Before an exchange begins again. It then doubles. */
#define PATIENCE_MAX_NS BRANT_SECONDS(10)
#define OTHER_VIEW_NS BRANT_MS(20)

/*
 * One for each level's reads, and one for its writes. In each, a request needs all that the one
 * before it does, unless they name different numbers of replicas.
 */
#define QUEUE_COUNT (2 * (BRANT_ALL + 1))
#define FIRST_SHARED_QUEUE 2 /* Those before it wait for no peer. */

TAILQ_HEAD(request_queue, data_request);

/** What a peer has said in the exchanges that it finished. */
struct answers {
	uint64_t last_id;
	struct data_standing standing;
	/* As of the last that fetched. One that is current since may have more than it gave. */
	struct data_standing read_standing;
};

/** Where a key stands with one peer. */
struct dealing {
	struct data_peer *peer;
	struct answers heard;
	bool is_behind; /* A read has since fetched news from another peer. */

	uint64_t id; /* Of the open exchange, or 0. It serves the requests below that. */
	uint64_t since;
	uint64_t active_ns;
	uint64_t patience_ns;
	uint64_t fetch_version; /* The key's next, when it asked for what it lacks; or 0. */
	bool is_read;
	bool needs_view; /* An answer counts only if the peer knows the same members. */
};

struct quorum {
	LIST_ENTRY(quorum) in_replicator;
	struct replicator *replicator;
	struct data_key *key;
	struct request_queue queues[QUEUE_COUNT];
	size_t request_count;
	uint64_t stored_ticket; /* The last that the journal has stored. */
	struct timer review;
	unsigned peer_count;
	struct dealing *dealings; /* NULL until the next review. */
};

static unsigned replicas_wanted(const struct replicator *self, brant_consistency consistency,
				unsigned replicas)
{
	unsigned members = self->peers.count + 1;

	if (consistency == BRANT_LOCAL)
		return 1;
	if (consistency == BRANT_N_REPLICAS)
		return self->peers.is_adrift ? replicas : MIN(replicas, members);
	if (self->peers.is_adrift)
		return 2;
	return consistency == BRANT_ALL ? members : members / 2 + 1;
}

bool quorum_is_local(const struct replicator *self, brant_consistency consistency,
		     unsigned replicas)
{
	return replicas_wanted(self, consistency, replicas) == 1 &&
	       (consistency < BRANT_MAJORITY || poll_excludes_rivals(self, &(struct poll){ 0 }));
}

static struct request_queue *queue_of(struct quorum *quorum, const struct data_request *request)
{
	return &quorum->queues[2 * request->consistency + request->is_read];
}

static void drop_dealings(struct quorum *quorum)
{
	pool_free(data_pool(quorum->replicator), quorum->dealings,
		  quorum->peer_count * sizeof(struct dealing));
	quorum->dealings = NULL;
	quorum->peer_count = 0;
}

static void make_dealings(struct quorum *quorum)
{
	struct replicator *self = quorum->replicator;
	struct data_peer *peer;

	if (quorum->dealings || !self->peers.count)
		return;
	quorum->dealings = pool_alloc(data_pool(self), self->peers.count * sizeof(struct dealing),
				      NEED_PROMISED);
	PEERS_FOREACH(peer, self)
		quorum->dealings[quorum->peer_count++] = (struct dealing){ .peer = peer };
}

static bool has_enough(const struct quorum *quorum, struct data_request *request)
{
	const struct replicator *self = quorum->replicator;
	struct poll poll = { .kind = quorum->key->is_durable ? KEYS_DURABLE : KEYS_VOLATILE };

	for (unsigned i = 0; i < quorum->peer_count; i++) {
		const struct answers *heard = &quorum->dealings[i].heard;
		const struct data_standing *standing =
			request->is_read ? &heard->read_standing : &heard->standing;

		poll_count(&poll, quorum->dealings[i].peer,
			   heard->last_id > request->id ? standing : NULL);
	}
	if (request->stored_ticket <= quorum->stored_ticket)
		request->stored_ticket = 0;
	request->heard = poll.heard + 1;
	request->wanted = replicas_wanted(self, request->consistency, request->replicas);
	if (request->consistency >= BRANT_MAJORITY && !poll_excludes_rivals(self, &poll))
		return false;
	return request->consistency == BRANT_MAJORITY ? poll_is_majority(self, &poll)
						      : request->heard >= request->wanted;
}

static void end_request(struct quorum *quorum, struct data_request *request, brant_reason reason,
			const char *cause)
{
	struct replicator *self = quorum->replicator;

	TAILQ_REMOVE(queue_of(quorum, request), request, in_quorum);
	quorum->request_count--;
	data_stop_timer(self, &request->expiry);
	counter_subtract(&self->shared->requests, 1);
	if (request->end)
		request->end(self, quorum->key, request, reason, cause);
	crdt_destroy(request->delta);
	pool_free(data_pool(self), request, sizeof(*request));
}

static void end_requests(struct quorum *quorum, struct request_queue *queue)
{
	struct data_request *request;
	struct data_request *next;

	TAILQ_FOREACH_SAFE(request, queue, in_quorum, next) {
		if (has_enough(quorum, request) && !request->stored_ticket)
			end_request(quorum, request, BRANT_REASON_NONE, NULL);
		else if (request->consistency != BRANT_N_REPLICAS || request->heard < 2)
			return;
	}
}

/* The first of the queue's requests that the peer has not answered, or NULL. */
static const struct data_request *first_unheard(struct request_queue *queue,
						const struct dealing *dealing)
{
	const struct data_request *first = NULL;
	struct data_request *request;

	TAILQ_FOREACH_REVERSE(request, queue, request_queue, in_quorum)
	{
		if (request->id < dealing->heard.last_id)
			break;
		first = request;
	}
	return first;
}

/* A failure to send is left to the patience, as a loss is. */
static void begin_exchange(struct quorum *quorum, struct dealing *dealing)
{
	struct replicator *self = quorum->replicator;
	struct data_record ask = { .flags = dealing->is_behind ? ASK_COMPARES : 0,
				   .key = quorum->key->name };
	struct data_peer *peer = dealing->peer;
	const struct data_request *request;
	bool is_wanted = dealing->is_behind;
	bool is_sent = true;

	dealing->since = peer->next_sequence;
	dealing->is_read = dealing->needs_view = dealing->is_behind = false;
	dealing->fetch_version = 0;
	for (unsigned i = FIRST_SHARED_QUEUE; i < QUEUE_COUNT; i++) {
		for (request = first_unheard(&quorum->queues[i], dealing); request;
		     request = TAILQ_NEXT(request, in_quorum)) {
			is_wanted = true;
			dealing->is_read |= request->is_read;
			dealing->needs_view |= request->consistency != BRANT_N_REPLICAS;
			ask.flags |= request->is_read || request->is_thorough ? ASK_COMPARES : 0;
			if (request->delta && is_sent)
				is_sent = outbox_add_value(self, peer, quorum->key, request->delta,
							   true);
		}
	}
	if (!is_wanted)
		return;
	/* Otherwise the digests would differ by what is only waiting for its turn. */
	if (ask.flags)
		gossip_send(self, quorum->key);
	ask.id = dealing->id = ++self->last_id;
	dealing->active_ns = data_now_ns(self);
	dealing->patience_ns = MAX(PATIENCE_NS, MIN(2 * dealing->patience_ns, PATIENCE_MAX_NS));
	if (is_sent)
		exchange_ask(self, peer, quorum->key, ask, dealing->since);
}

static uint64_t retry_due_ns(const struct dealing *dealing)
{
	return MAX(dealing->active_ns, dealing->peer->busy_ns) + dealing->patience_ns;
}

/* @return When to look again. */
static uint64_t tend_exchange(struct quorum *quorum, struct dealing *dealing)
{
	if (dealing->id && data_now_ns(quorum->replicator) >= retry_due_ns(dealing))
		dealing->id = 0;
	if (!dealing->peer->is_reachable)
		*dealing = (struct dealing){ dealing->peer, .heard = dealing->heard };
	else if (!dealing->id)
		begin_exchange(quorum, dealing);
	return dealing->id ? retry_due_ns(dealing) : TIME_NEVER;
}

static void quorum_free(struct quorum *quorum)
{
	struct replicator *self = quorum->replicator;
	struct data_key *key = quorum->key;

	drop_dealings(quorum);
	data_stop_timer(self, &quorum->review);
	LIST_REMOVE(quorum, in_replicator);
	pool_free(data_pool(self), quorum, sizeof(*quorum));
	key->quorum = NULL;
	key_release(self, key);
}

/* It outlasts its requests while an exchange is open, so that a slow peer is not asked twice. */
static void review(struct timer *timer)
{
	struct quorum *quorum = CONTAINER_OF(timer, struct quorum, review);
	uint64_t due_ns = TIME_NEVER;

	if (quorum->replicator->host->is_fenced)
		return;
	make_dealings(quorum);
	for (unsigned i = 0; i < QUEUE_COUNT; i++)
		end_requests(quorum, &quorum->queues[i]);
	for (unsigned i = 0; i < quorum->peer_count; i++) {
		uint64_t retry_ns = tend_exchange(quorum, &quorum->dealings[i]);

		due_ns = MIN(due_ns, retry_ns);
	}
	if (due_ns == TIME_NEVER && !quorum->request_count)
		quorum_free(quorum);
	else
		data_wake_by(quorum->replicator, timer, due_ns);
}

/* Once for all the mail of this pass. */
static void review_soon(struct quorum *quorum)
{
	data_wake_in(quorum->replicator, &quorum->review, 0);
}

static void expire(struct timer *timer)
{
	struct data_request *request = CONTAINER_OF(timer, struct data_request, expiry);
	struct quorum *quorum = request->quorum;
	bool is_met;

	if (quorum->replicator->host->is_fenced)
		return;
	make_dealings(quorum);
	is_met = has_enough(quorum, request) && !request->stored_ticket;
	end_request(quorum, request, is_met ? BRANT_REASON_NONE : BRANT_REASON_TIMEOUT, NULL);
	review_soon(quorum);
}

void quorum_add(struct replicator *self, struct data_key *key, const struct data_request *request)
{
	struct data_request *copy = pool_alloc(data_pool(self), sizeof(*copy), NEED_PROMISED);
	struct quorum *quorum = key->quorum;

	if (!quorum) {
		quorum = key->quorum = pool_alloc(data_pool(self), sizeof(*quorum), NEED_PROMISED);
		*quorum = (struct quorum){ .replicator = self, .key = key, .review.fire = review };
		for (unsigned i = 0; i < QUEUE_COUNT; i++)
			TAILQ_INIT(&quorum->queues[i]);
		LIST_INSERT_HEAD(&self->quorums, quorum, in_replicator);
	}
	*copy = *request;
	copy->id = ++self->last_id;
	copy->quorum = quorum;
	copy->expiry.fire = expire;
	data_wake_by(self, &copy->expiry, copy->deadline_ns);
	TAILQ_INSERT_TAIL(queue_of(quorum, copy), copy, in_quorum);
	quorum->request_count++;
	counter_add(&self->shared->requests, 1);
	review_soon(quorum);
}

static struct dealing *find_dealing(struct quorum *quorum, const struct data_peer *peer,
				    uint64_t id)
{
	for (unsigned i = 0; quorum && id && i < quorum->peer_count; i++)
		if (quorum->dealings[i].peer == peer && quorum->dealings[i].id == id)
			return &quorum->dealings[i];
	return NULL;
}

static int take_done(struct quorum *quorum, struct dealing *dealing, const struct data_record *done)
{
	struct replicator *self = quorum->replicator;
	struct data_standing standing;
	int rc = exchange_read_done(dealing->peer, done, &standing);

	if (rc <= 0)
		return rc;
	quorum->key->is_durable_elsewhere |= done->flags & DONE_IS_DURABLE;
	if (standing.view != self->peers.standing.view) {
		standing = (struct data_standing){ 0 };
		if (dealing->needs_view) {
			dealing->patience_ns = OTHER_VIEW_NS;
			review_soon(quorum);
			return 0;
		}
	}
	if (dealing->fetch_version && dealing->fetch_version <= quorum->key->version)
		for (unsigned i = 0; i < quorum->peer_count; i++)
			quorum->dealings[i].is_behind |= &quorum->dealings[i] != dealing;
	dealing->heard.last_id = dealing->id;
	dealing->heard.standing = standing;
	if (dealing->is_read)
		dealing->heard.read_standing = standing;
	*dealing =
		(struct dealing){ dealing->peer, dealing->heard, .is_behind = dealing->is_behind };
	review_soon(quorum);
	return 0;
}

int quorum_take(struct replicator *self, struct data_peer *peer, const struct data_record *record)
{
	struct data_key *key = key_find(self, record->key);
	struct dealing *dealing = key ? find_dealing(key->quorum, peer, record->id) : NULL;

	if (!dealing)
		return 0;
	dealing->active_ns = data_now_ns(self);
	if (record->kind == RECORD_DONE)
		return take_done(key->quorum, dealing, record);
	dealing->fetch_version = dealing->is_read ? key->version + 1 : 0;
	if (exchange_supply(self, peer, key, record->body))
		exchange_ask(self, peer, key,
			     (struct data_record){ .flags = dealing->is_read ? ASK_FETCHES : 0,
						   .id = dealing->id,
						   .key = key->name },
			     dealing->since);
	return 0;
}

/* End those that wait for a ticket up to @p ticket; or with none, all. */
static void fail_requests(struct quorum *quorum, uint64_t ticket, brant_reason reason,
			  const char *cause)
{
	for (unsigned i = 0; i < QUEUE_COUNT; i++) {
		struct data_request *request;
		struct data_request *next;

		TAILQ_FOREACH_SAFE(request, &quorum->queues[i], in_quorum, next) {
			if (ticket && (request->stored_ticket <= quorum->stored_ticket ||
				       request->stored_ticket > ticket))
				continue;
			request->end = reason ? request->end : NULL;
			end_request(quorum, request, reason, cause);
		}
	}
}

void quorum_stored(struct data_key *key, uint64_t ticket, const char *cause)
{
	if (!key->quorum || !ticket)
		return;
	if (cause)
		fail_requests(key->quorum, ticket, BRANT_REASON_WRITE_FAILED, cause);
	else
		key->quorum->stored_ticket = MAX(key->quorum->stored_ticket, ticket);
	review_soon(key->quorum);
}

void quorums_review(struct replicator *self, bool has_other_members)
{
	struct quorum *quorum;

	LIST_FOREACH(quorum, &self->quorums, in_replicator) {
		if (has_other_members)
			drop_dealings(quorum);
		review_soon(quorum);
	}
}

void quorums_close(struct replicator *self, brant_reason reason)
{
	struct quorum *quorum;
	struct quorum *next;

	LIST_FOREACH_SAFE(quorum, &self->quorums, in_replicator, next) {
		fail_requests(quorum, 0, reason, NULL);
		quorum_free(quorum);
	}
}
