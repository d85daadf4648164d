/* A worker's subscribers, and the fan-out to them. Each key has a queue, and they take turns. */
#include "remoting/cluster/topics/state.h"

#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/dispatch.h"
#include "actors/messaging/signal.h"
#include "actors/trace/trace.h"

#define BATCH_MAX 4096
#define PREFETCH_AHEAD 16
#define SKIPPED_MAX 16 /* Stalled members of a group, for one copy. */
#define WORD_IS_OWED 2 /* A flag that no gate has, so that the next copy goes the slow way. */

/** The subscribers of one key on one worker. It lasts while it has any, or copies. */
struct topic_audience {
	struct map_entry entry;
	uint32_t count;
	uint32_t capacity;
	uint32_t turn;
	uint64_t *words; /* Apart from the subscribers, so that a fan-out reads nothing else. */
	struct topic_subscriber **subscribers;
	STAILQ_HEAD(, topic_copy) copies;
	STAILQ_ENTRY(topic_audience) in_turns;

	/* The fan-out of the first copy, which goes from the last subscriber to the first. */
	uint32_t left;
	bool has_begun;
	bool has_delivered;
};

/** A publication on its way to one worker. Its payload follows, and then its path. */
struct topic_copy {
	STAILQ_ENTRY(topic_copy) in_audience;
	struct topic_aim aim;
	uint64_t source_place;
	uint64_t mark;
	uint32_t path_size;
	brant_msg msg;
};

static size_t rows_bytes(uint32_t capacity)
{
	return capacity * (sizeof(uint64_t) + sizeof(void *));
}

static bool resize(struct pool *pool, struct topic_audience *audience, uint32_t capacity)
{
	uint64_t *words = pool_alloc(pool, rows_bytes(capacity), NEED_ORDINARY);

	if (!words)
		return false;
	if (audience->count) {
		memcpy(words, audience->words, audience->count * sizeof(uint64_t));
		memcpy(words + capacity, audience->subscribers, audience->count * sizeof(void *));
	}
	pool_free(pool, audience->words, rows_bytes(audience->capacity));
	audience->words = words;
	audience->subscribers = (struct topic_subscriber **)(words + capacity);
	audience->capacity = capacity;
	return true;
}

static void put(struct topic_audience *audience, uint32_t index,
		struct topic_subscriber *subscriber)
{
	audience->words[index] = subscriber->word | (subscriber->missed ? WORD_IS_OWED : 0);
	audience->subscribers[index] = subscriber;
	subscriber->index = index;
}

static struct topic_audience *audience_find(const struct hub *hub, struct map_key digest)
{
	return (struct topic_audience *)map_find(&hub->audiences, digest);
}

static void audience_free_if_unused(struct hub *hub, struct topic_audience *audience)
{
	struct pool *pool = host_pool(hub->host);

	if (audience->count || !STAILQ_EMPTY(&audience->copies))
		return;
	map_remove(&hub->audiences, pool, &audience->entry);
	pool_free(pool, audience->words, rows_bytes(audience->capacity));
	pool_free(pool, audience, sizeof(*audience));
}

bool hub_add(struct hub *hub, struct map_key digest, struct topic_subscriber *subscriber)
{
	struct topic_audience *audience = audience_find(hub, digest);
	struct pool *pool = host_pool(hub->host);

	if (!audience) {
		audience = pool_alloc_zeroed(pool, sizeof(*audience), NEED_ORDINARY);
		if (!audience)
			return false;
		audience->entry.key = digest;
		STAILQ_INIT(&audience->copies);
		map_add(&hub->audiences, pool, &audience->entry);
	}
	if (audience->count == audience->capacity &&
	    !resize(pool, audience, MAX(1, 2 * audience->capacity))) {
		audience_free_if_unused(hub, audience);
		return false;
	}
	subscriber->audience = audience;
	put(audience, audience->count++, subscriber);
	return true;
}

void hub_remove(struct hub *hub, struct topic_subscriber *subscriber)
{
	struct topic_audience *audience = subscriber->audience;
	uint32_t gap = subscriber->index;

	loss_forget(hub, subscriber);
	/* Those that a fan-out has yet to reach stay in front of the others. */
	if (gap < audience->left) {
		put(audience, gap, audience->subscribers[--audience->left]);
		gap = audience->left;
	}
	if (gap != --audience->count)
		put(audience, gap, audience->subscribers[audience->count]);
	if (!audience->count)
		audience_free_if_unused(hub, audience);
	else if (audience->count <= audience->capacity / 4)
		resize(host_pool(hub->host), audience, audience->capacity / 2);
}

static size_t copy_bytes(uint32_t size, size_t path_size)
{
	return offsetof(struct topic_copy, msg) + msg_bytes(size) + path_size;
}

static uint64_t copy_weight(const struct topic_copy *copy)
{
	return sizeof(*copy) + copy->msg.size + copy->path_size;
}

static struct publication publication_of(const struct topic_copy *copy)
{
	struct publication publication = { parcel_of(&copy->msg, BRANT_NOBODY),
					   copy->source_place };

	publication.parcel.path = (const char *)&copy->msg + msg_bytes(copy->msg.size);
	publication.parcel.path_size = copy->path_size;
	publication.parcel.mark = copy->mark;
	return publication;
}

static void copy_free(struct host *host, struct topic_copy *copy)
{
	buffer_release(host_pool(host), parcel_of(&copy->msg, BRANT_NOBODY).buffer);
	pool_free(host_pool(host), copy, copy_bytes(copy->msg.size, copy->path_size));
}

void hub_note_missed(struct topic_subscriber *subscriber)
{
	put(subscriber->audience, subscriber->index, subscriber);
}

/* @return Whether the subscriber's mailbox took it. */
static bool queue_for(struct hub *hub, struct topic_subscriber *subscriber, struct parcel *parcel,
		      uint64_t tag)
{
	struct mailbox *mailbox = mailbox_ensure(hub->host, subscriber->tie.slot);

	/* The notice must not take the room that was there for the copy. */
	if (mailbox_refusal(hub->host, mailbox, NEED_ORDINARY) == BRANT_REASON_NONE &&
	    budget_allows(&hub->host->system->budget, NEED_ORDINARY))
		parcel->is_owed = loss_tell(hub, subscriber);
	return mailbox_push(hub->host, mailbox, parcel, tag, NEED_ORDINARY);
}

/* To a subscriber that has a mailbox, or is being looked at. @return Whether it got a copy. */
static bool deliver_slowly(struct hub *hub, const struct topic_copy *copy,
			   struct topic_subscriber *subscriber)
{
	uint64_t word = subscriber->word;
	uint64_t tag = topic_tag(copy->aim.digest);
	struct publication publication = publication_of(copy);
	struct host *host = hub->host;
	struct parcel *parcel = &publication.parcel;
	enum phase phase = word_phase(&host->cells, word);

	if (!phase_takes_mail(phase))
		return false;
	if (!strain_admits(hub, STRAIN_SUBSCRIBER, word, &publication)) {
		loss_count(hub, subscriber);
		return true;
	}
	parcel->to = (brant_ref){ host->ctx.self.place, word };
	parcel->path = NULL;
	parcel->path_size = 0;
	if (phase == PHASE_RUNNING && !subscriber->missed &&
	    !cell_mailbox(&host->cells, subscriber->tie.slot)) {
		deliver_here(host, parcel, tag, NEED_ORDINARY);
	} else if (!queue_for(hub, subscriber, parcel, tag)) {
		loss_count(hub, subscriber);
		return true;
	}
	counter_add(&hub->delivered, 1);
	return true;
}

static inline struct cell *cell_of(const struct host *host, uint64_t word)
{
	return (struct cell *)(host->cells.base + (word & host->cells.offset_mask));
}

/* Call up to @p batch handlers, until one needs the slow way. @return How many. */
static unsigned deliver_directly(struct hub *hub, struct topic_audience *audience,
				 const struct topic_copy *copy, unsigned batch)
{
	struct host *host = hub->host;
	unsigned delivered = 0;

	host->tag = topic_tag(copy->aim.digest);
	/* A handler may change the audience. */
	for (; audience->left && delivered < batch; delivered++) {
		const uint64_t *word = audience->words + audience->left - 1;
		struct cell *cell = cell_of(host, *word);

		if (cell->gate != *word)
			break;
		if (--audience->left >= PREFETCH_AHEAD)
			__builtin_prefetch(cell_of(host, word[-PREFETCH_AHEAD]), 1);
		host->batch_has_decoded = false; /* They all have the message at one address. */
		host_set_running(host, *word, &copy->msg);
		cell->receive(&host->ctx, cell->state, &copy->msg);
		counter_add(&hub->progress, 1);
	}
	host->tag = 0;
	host_end_batch(host, delivered);
	counter_add(&hub->delivered, delivered);
	return delivered;
}

static struct topic_subscriber *next_in_turn(const struct hub *hub, struct topic_audience *audience)
{
	struct topic_subscriber *next = NULL;

	for (unsigned i = 0; i < MIN(audience->count, SKIPPED_MAX); i++) {
		next = audience->subscribers[audience->turn++ % audience->count];
		if (phase_takes_mail(word_phase(&hub->host->cells, next->word)) &&
		    !strain_is_stalled(hub, STRAIN_SUBSCRIBER, next->word))
			break;
	}
	return next;
}

/* The first that is made takes the place of the hub's own copy in the ledger. */
static void count_copies(struct hub *hub, struct topic_audience *audience, unsigned made)
{
	if (!made)
		return;
	counter_add(&hub->host->tally.sent, made - !audience->has_delivered);
	counter_subtract(&hub->host->tally.queued, !audience->has_delivered);
	audience->has_delivered = true;
}

static void begin(struct hub *hub, struct topic_audience *audience, const struct topic_copy *copy)
{
	audience->has_begun = true;
	if (!copy->aim.is_for_one)
		audience->left = audience->count;
	else if (audience->count)
		count_copies(hub, audience, deliver_slowly(hub, copy, next_in_turn(hub, audience)));
}

static void finish(struct hub *hub, struct topic_copy *copy, bool has_delivered)
{
	struct host *host = hub->host;

	if (!has_delivered) {
		struct publication publication = publication_of(copy);

		dead_letter(host, &publication.parcel,
			    host->is_fenced ? BRANT_REASON_SHUTDOWN : BRANT_REASON_NO_SUBSCRIBERS);
		counter_subtract(&host->tally.queued, 1);
	}
	counter_add(&hub->progress, 1);
	counter_add(&hub->finished_bytes[copy->aim.scale], copy_weight(copy));
	copy_free(host, copy);
}

static void end_turn(struct hub *hub, struct topic_audience *audience)
{
	STAILQ_REMOVE_HEAD(&hub->turns, in_turns);
	if (STAILQ_EMPTY(&audience->copies))
		audience_free_if_unused(hub, audience);
	else
		STAILQ_INSERT_TAIL(&hub->turns, audience, in_turns);
}

/* Work on the first copy of the next audience. @return The effort, from 1 to @p batch. */
static unsigned serve(struct hub *hub, unsigned batch)
{
	struct topic_audience *audience = STAILQ_FIRST(&hub->turns);
	struct topic_copy *copy = STAILQ_FIRST(&audience->copies);
	struct host *host = hub->host;
	bool has_delivered;
	unsigned made = 0;

	if (!audience->has_begun && !host->is_fenced)
		begin(hub, audience, copy);
	if (audience->left && !host->is_fenced) {
		if (!copy->mark && !trace_is_hunting(host) && !host->lookups.is_listening)
			made = deliver_directly(hub, audience, copy, batch);
		if (!made) {
			made = deliver_slowly(hub, copy, audience->subscribers[--audience->left]);
			counter_add(&hub->progress, 1);
		}
		count_copies(hub, audience, made);
	}
	if (audience->left && !host->is_fenced) {
		end_turn(hub, audience);
		return MAX(made, 1);
	}
	has_delivered = audience->has_delivered;
	audience->has_begun = audience->has_delivered = false;
	audience->left = 0;
	STAILQ_REMOVE_HEAD(&audience->copies, in_audience);
	end_turn(hub, audience);
	finish(hub, copy, has_delivered);
	return MAX(made, 1);
}

static void step(struct timer *timer)
{
	struct hub *hub = CONTAINER_OF(timer, struct hub, step);
	struct host *host = hub->host;
	uint64_t began_ns = host_clock_ns(host);
	unsigned batch = hub->pace.batch;
	uint64_t took_ns;

	/* What a handler publishes meanwhile must not bring this back in the same pass. */
	timer_start(&host->worker.timers, timer, host->worker.now_ns + 1);
	while (batch && !STAILQ_EMPTY(&hub->turns))
		batch -= serve(hub, batch);
	took_ns = host_clock_ns(host) - began_ns;
	host->lanes_began_ns += took_ns;
	hub->pace.was_spent = !STAILQ_EMPTY(&hub->turns);
	if (hub->pace.was_spent) {
		pace_adapt(&hub->pace, took_ns, BATCH_MAX);
	} else {
		hub->pace.batch = MIN(hub->pace.batch, PACE_COLD_BATCH);
		timer_stop(&host->worker.timers, timer);
	}
}

static void enqueue(struct hub *hub, struct topic_copy *copy)
{
	struct topic_audience *audience = audience_find(hub, copy->aim.digest);
	struct worker *worker = &hub->host->worker;

	counter_add(&hub->host->tally.queued, 1);
	if (!audience) {
		finish(hub, copy, false);
		return;
	}
	if (STAILQ_EMPTY(&audience->copies))
		STAILQ_INSERT_TAIL(&hub->turns, audience, in_turns);
	STAILQ_INSERT_TAIL(&audience->copies, copy, in_audience);
	if (!timer_is_running(&hub->step))
		timer_start(&worker->timers, &hub->step, worker->now_ns);
}

static void arrive(struct host *host, void *copy, bool is_discarded)
{
	if (is_discarded) {
		copy_free(host, copy);
		return;
	}
	enqueue(topics_of(host->system)->hubs[host->index], copy);
	counter_add(&host->tally.lane_out, 1);
}

void hub_offer(struct hub *from, struct hub *to, const struct publication *publication,
	       struct topic_aim aim)
{
	const struct parcel *parcel = &publication->parcel;
	struct host *host = from->host;
	struct topic_copy *copy = pool_alloc(
		host_pool(host), copy_bytes(parcel->size, parcel->path_size), NEED_ORDINARY);

	if (!copy) {
		dead_letter(host, parcel, BRANT_REASON_OVER_BUDGET);
		return;
	}
	*copy = (struct topic_copy){ .aim = aim,
				     .source_place = publication->source_place,
				     .mark = parcel->mark,
				     .path_size = parcel->path_size };
	msg_write(&copy->msg, parcel);
	memcpy((char *)&copy->msg + msg_bytes(parcel->size), parcel->path, parcel->path_size);
	if (parcel->buffer)
		buffer_hold(parcel->buffer);
	atomic_fetch_add_explicit(&to->offered_bytes[aim.scale], copy_weight(copy),
				  memory_order_relaxed);
	if (to == from) {
		enqueue(to, copy);
		return;
	}
	counter_add(&host->tally.lane_in, 1);
	signal_queue_call(host, to->host->index, arrive, copy);
}

void hub_open(struct hub *hub)
{
	STAILQ_INIT(&hub->turns);
	losses_open(hub);
	hub->step.fire = step;
	hub->pace.batch = PACE_COLD_BATCH;
}

void hub_empty(struct hub *hub)
{
	while (!STAILQ_EMPTY(&hub->turns)) {
		struct topic_audience *audience = STAILQ_FIRST(&hub->turns);
		struct topic_copy *copy = STAILQ_FIRST(&audience->copies);

		STAILQ_REMOVE_HEAD(&audience->copies, in_audience);
		end_turn(hub, audience);
		copy_free(hub->host, copy);
	}
	timer_stop(&hub->host->worker.timers, &hub->reminder);
	timer_stop(&hub->host->worker.timers, &hub->step);
	map_close(&hub->audiences, host_pool(hub->host));
}
