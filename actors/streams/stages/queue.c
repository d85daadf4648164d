/* A ring that threads share with a source. The lock is held only to copy elements. */
#include <stdarg.h>
#include <stdio.h>

#include <brant/ends.h>

#include "actors/messaging/signal.h"
#include "actors/streams/core.h"
#include "actors/streams/stages/mail.h"
#include "actors/streams/stages/ring.h"
#include "actors/threads/guest.h"

/** On the stack of a thread that waits for room. */
struct sleeper {
	LIST_ENTRY(sleeper) in_queue;
	unsigned host_index;
	bool is_listed;
};

struct brant_queue {
	brant_system *system;
	brant_overflow overflow;
	_Atomic unsigned holders; /* The user and the stage. */

	pthread_mutex_t lock; /* Guards the rest. */
	struct ring ring;
	LIST_HEAD(, sleeper) sleepers;
	brant_ref idle_stage;    /* Its actor, while it needs a nudge to look again. */
	brant_ref blocked_stage; /* The same while it waits for demand, when only an overflow is
				    news. */
	uint64_t nudges;         /* That have been sent. */
	bool is_closed;
	brant_stream_fault fault;
};

struct queue_source {
	brant_queue *queue;
	bool is_nudge_owed; /* It has said that it is idle, and no nudge has come since. */
	uint64_t nudges;    /* That have come. */
};

static void let_go(struct host *host, brant_queue *queue)
{
	/* Every holder's use comes before the free. Pairs with itself on the other thread. */
	if (atomic_fetch_sub_explicit(&queue->holders, 1, memory_order_acq_rel) == 1)
		pool_free(host_pool(host), queue, sizeof(*queue) + ring_bytes(&queue->ring));
}

static void do_nothing(struct host *host, void *argument, bool is_discarded)
{
	(void)host, (void)argument, (void)is_discarded;
}

/* Give the lock up, and tell whoever can now go on. */
static void unlock(struct host *host, brant_queue *queue)
{
	bool has_room = queue->is_closed || queue->ring.count < queue->ring.capacity;
	brant_ref stage = BRANT_NOBODY;
	struct sleeper *sleeper;

	if (queue->is_closed || queue->ring.count) {
		stage = queue->idle_stage;
		queue->idle_stage = BRANT_NOBODY;
		queue->nudges += !brant_is_nobody(stage);
	}
	while (has_room && (sleeper = LIST_FIRST(&queue->sleepers))) {
		LIST_REMOVE(sleeper, in_queue);
		sleeper->is_listed = false;
		signal_call(host, sleeper->host_index, do_nothing, NULL);
	}
	pthread_mutex_unlock(&queue->lock);
	if (!brant_is_nobody(stage))
		stream_nudge(host, stage);
}

static bool must_wait(const brant_queue *queue)
{
	return queue->ring.count == queue->ring.capacity && !queue->is_closed &&
	       queue->overflow == BRANT_OVERFLOW_BACKPRESSURE;
}

/* Call with the lock held. */
static void wait_for_room(struct host *host, brant_queue *queue, uint64_t wait_ns)
{
	uint64_t deadline_ns = time_after(host_clock_ns(host), wait_ns);
	struct sleeper sleeper = { .host_index = host->index };

	while (must_wait(queue) && host_clock_ns(host) < deadline_ns) {
		LIST_INSERT_HEAD(&queue->sleepers, &sleeper, in_queue);
		sleeper.is_listed = true;
		pthread_mutex_unlock(&queue->lock);
		guest_wait(host, deadline_ns);
		pthread_mutex_lock(&queue->lock);
		if (sleeper.is_listed)
			LIST_REMOVE(&sleeper, in_queue);
	}
}

/* @return As brant_queue_offer(). */
static int make_room(brant_ctx *ctx, brant_queue *queue)
{
	struct ring *ring = &queue->ring;
	size_t dropped = queue->overflow == BRANT_OVERFLOW_DROP_BUFFER ? ring->count : 1;

	if (queue->is_closed)
		return -EPIPE;
	if (ring->count < ring->capacity)
		return 0;
	switch (queue->overflow) {
	case BRANT_OVERFLOW_BACKPRESSURE:
		return -EAGAIN;
	case BRANT_OVERFLOW_FAIL:
		queue->is_closed = true;
		queue->fault = (brant_stream_fault){ -EOVERFLOW, "the queue of a source is full" };
		ring_drop(ring, ctx, ring->count);
		if (!brant_is_nobody(queue->blocked_stage))
			queue->idle_stage = queue->blocked_stage;
		return -EOVERFLOW;
	case BRANT_OVERFLOW_DROP_TAIL:
		ring_release(ring, ctx, --ring->count, 1);
		return 1;
	default:
		ring_drop(ring, ctx, dropped);
		return (int)dropped;
	}
}

static bool copy_item(brant_ctx *ctx, brant_item *copy, const brant_item *item)
{
	*copy = *item;
	copy->buffer = brant_buffer_create(ctx, item->size);
	if (copy->buffer)
		copy->data = brant_buffer_data(copy->buffer);
	if (copy->buffer && item->size)
		memcpy(brant_buffer_data(copy->buffer), item->data, item->size);
	return copy->buffer != NULL;
}

int brant_queue_offer(brant_ctx *ctx, brant_queue *queue, const void *element, uint64_t wait_ns)
{
	struct host *host = host_of(ctx);
	brant_item item = { 0 };
	int rc;

	if (!queue)
		return -EPIPE;
	if (!host_serves(host, queue->system))
		return -EPERM;
	if (queue->ring.size == BRANT_ITEMS && !copy_item(ctx, &item, element))
		return -ENOBUFS;
	pthread_mutex_lock(&queue->lock);
	if (must_wait(queue) && host_is_outside(host))
		wait_for_room(host, queue, wait_ns);
	rc = make_room(ctx, queue);
	if (rc >= 0)
		ring_push(&queue->ring, item.buffer ? &item : element);
	unlock(host, queue);
	if (rc < 0)
		brant_buffer_release(ctx, item.buffer);
	return rc;
}

static int close_queue(struct host *host, brant_queue *queue, const brant_stream_fault *fault)
{
	bool was_closed;

	if (!queue)
		return -EPIPE;
	if (!host_serves(host, queue->system))
		return -EPERM;
	pthread_mutex_lock(&queue->lock);
	was_closed = queue->is_closed;
	if (!was_closed && fault)
		queue->fault = *fault;
	queue->is_closed = true;
	unlock(host, queue);
	return was_closed ? -EPIPE : 0;
}

int brant_queue_complete(brant_ctx *ctx, brant_queue *queue)
{
	return close_queue(host_of(ctx), queue, NULL);
}

int brant_queue_fail(brant_ctx *ctx, brant_queue *queue, int error, const char *format, ...)
{
	brant_stream_fault fault = { .error = error < 0 ? error : -EINVAL };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault.text, sizeof(fault.text), format, arguments);
	va_end(arguments);
	return close_queue(host_of(ctx), queue, &fault);
}

void brant_queue_release(brant_ctx *ctx, brant_queue *queue)
{
	if (queue && brant_queue_complete(ctx, queue) != -EPERM)
		let_go(host_of(ctx), queue);
}

static void source_step(brant_stage *stage, void *state)
{
	struct queue_source *self = state;
	brant_ctx *ctx = brant_stage_ctx(stage);
	brant_queue *queue = self->queue;

	/* Until then there is nothing new, or it would end with the nudge still on its way. */
	if (self->is_nudge_owed)
		return;
	/* Its holder may have lost its CPU, and a worker does not wait for that. */
	if (pthread_mutex_trylock(&queue->lock) != 0) {
		brant_stage_wake_at(stage, 0);
		return;
	}
	ring_drop(&queue->ring, ctx, ring_emit(&queue->ring, stage, 0));
	queue->blocked_stage = queue->ring.count ? brant_self(ctx) : BRANT_NOBODY;
	if (queue->nudges > self->nudges) {
		self->is_nudge_owed = true;
	} else if (queue->ring.count == 0 && queue->fault.error) {
		brant_stage_fail(stage, queue->fault.error, "%s", queue->fault.text);
	} else if (queue->ring.count == 0 && queue->is_closed) {
		brant_stage_complete(stage);
	} else if (queue->ring.count == 0) {
		queue->idle_stage = brant_self(ctx);
		self->is_nudge_owed = true;
	}
	unlock(host_of(ctx), queue);
}

static void source_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	struct queue_source *self = state;

	if (msg->type != BRANT_ID(brant_stream_wake)) {
		brant_unhandled(brant_stage_ctx(stage));
		return;
	}
	self->is_nudge_owed = false;
	self->nudges++;
}

static void source_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	brant_queue *queue = ((struct queue_source *)state)->queue;
	brant_ctx *ctx = brant_stage_ctx(stage);

	(void)fault;
	pthread_mutex_lock(&queue->lock);
	queue->is_closed = true;
	queue->idle_stage = queue->blocked_stage = BRANT_NOBODY;
	ring_drop(&queue->ring, ctx, queue->ring.count);
	unlock(host_of(ctx), queue);
	let_go(host_of(ctx), queue);
}

static const brant_stage_type queue_type = { .name = "queue",
					     .state_size = sizeof(struct queue_source),
					     .step = source_step,
					     .stop = source_stop,
					     .receive = source_receive };

static brant_queue *queue_create(struct host *host, const brant_queue_options *given)
{
	struct ring ring = ring_plan(given->size, given->capacity);
	brant_queue *queue =
		pool_alloc(host_pool(host), sizeof(*queue) + ring_bytes(&ring), NEED_ORDINARY);

	if (!queue)
		return NULL;
	ring.elements = (char *)(queue + 1);
	*queue = (brant_queue){ host->system, given->overflow, 2, PTHREAD_MUTEX_INITIALIZER,
				.ring = ring };
	return queue;
}

brant_flow brant_source_queue_sized(brant_graph *graph, brant_queue **queue,
				    const brant_queue_options *options, size_t size)
{
	struct queue_source self = { 0 };
	brant_queue_options given;
	brant_flow flow;

	if (!queue)
		return brant_graph_fail(graph, -EINVAL, "queue needs a place for its handle");
	*queue = NULL;
	stage_options_read(graph, "queue", &given, sizeof(given), options, size);
	if (!given.size || (given.size > BRANT_ELEMENT_MAX && given.size != BRANT_ITEMS))
		return brant_graph_fail(graph, -EINVAL,
					"queue needs a size of 1 to %d bytes, or BRANT_ITEMS",
					BRANT_ELEMENT_MAX);
	if (graph && check_capacity(graph, "queue", given.capacity, given.overflow))
		self.queue = queue_create(graph->builder, &given);
	if (!self.queue)
		return brant_graph_fail(graph, -ENOBUFS,
					"the memory budget has no room for the queue");
	flow = brant_graph_add(graph, &queue_type,
			       &(brant_stage_options){ .size = given.size, .state = &self });
	if (brant_flow_state(flow)) {
		*queue = self.queue;
	} else {
		self.queue->holders = 1;
		let_go(graph->builder, self.queue);
	}
	return flow;
}
