#include "mgmt/bench/load.h"

#include <errno.h>
#include <unistd.h>

#include "actors/messaging/transport.h"
#include "actors/ref.h"
#include "dataplane/clock.h"
#include "mgmt/bench/bench.h"

#define BURST_BYTES KIB(32) /* Of lane, between two looks at the room that is left. */
#define BURSTS_PER_TURN 4   /* Then the lcore gets to send them. */
#define LOOK_PERIOD_NS BRANT_MS(1)
#define WORD_BYTES sizeof(uint64_t)
#define DEFAULT_WORDS (BENCH_DEFAULT_SIZE_BYTES / WORD_BYTES)
#define ALWAYS_INLINE inline __attribute__((always_inline))

struct brant_bench_load {
	uint64_t sequence; /* From 0. It also says which sink gets it. */
	uint8_t filler[];
};
BRANT_MESSAGE(brant_bench_load, FIRST_PLAIN_ID, BRANT_TAIL(brant_bench_load, filler));

struct brant_bench_ping {
	uint64_t sent_ns;
	uint64_t phase;
	uint64_t padding[2];
};
BRANT_MESSAGE(brant_bench_ping, FIRST_PLAIN_ID + 1);

BRANT_EMPTY_MESSAGE(brant_bench_look, 0xb2);

/** The state of any of these actors. */
struct part {
	struct stream *stream;
	uint64_t next;       /* The sequence number to send, or to expect. */
	uint64_t *body;      /* The producer's. */
	uint64_t filler_sum; /* The checksum of that with a sequence number of 0. */
};

static size_t word_count(size_t size)
{
	return howmany(size, WORD_BYTES);
}

/* Fletcher's sum, in which a word weighs as much as there are words from it to the end. */
static ALWAYS_INLINE uint64_t checksum_of(const uint64_t *words, size_t size)
{
	uint64_t sum = 0, weighted = 0, last = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < size / WORD_BYTES; i++) {
		sum += words[i];
		weighted += sum;
	}
	if (size % WORD_BYTES == 0)
		return weighted;
	memcpy(&last, words + size / WORD_BYTES, size % WORD_BYTES);
	return weighted + sum + last;
}

static enum load_phase phase_of(const struct stream *stream)
{
	return atomic_load_explicit(&stream->load->phase, memory_order_relaxed);
}

static void check(struct stream *stream, int rc)
{
	if (rc < 0)
		atomic_store(&stream->error, rc);
}

static ALWAYS_INLINE void take(struct part *self, const uint64_t *words, size_t size)
{
	if (UNLIKELY(words[0] != self->next))
		counter_add(&self->stream->disordered, 1);
	self->next = words[0] + STREAM_SINKS;
	counter_add(&self->stream->checksum, checksum_of(words, size));
	counter_add(&self->stream->messages, 1);
}

/* A program's messages have a size that its compiler knows, so the default one has too. */
static void sink_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const void *load = BRANT_AS(msg, brant_bench_load);

	if (!load)
		brant_unhandled(ctx);
	else if (msg->size == BENCH_DEFAULT_SIZE_BYTES)
		take(state, load, BENCH_DEFAULT_SIZE_BYTES);
	else
		take(state, load, msg->size);
}

static int note_thread(brant_ctx *ctx, void *state)
{
	const struct part *self = state;

	(void)ctx;
	atomic_store(&self->stream->thread_id, gettid());
	return 0;
}

static void echo_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_bench_ping *ping = BRANT_AS(msg, brant_bench_ping);
	const struct part *self = state;

	if (ping)
		check(self->stream, brant_reply(ctx, msg->type, ping, sizeof(*ping)));
	else
		brant_unhandled(ctx);
}

/* A send that a congested channel refuses is tried again when there is room. */
static void send_ping(brant_ctx *ctx, struct stream *stream)
{
	enum load_phase phase = phase_of(stream);
	brant_ref echo = stream->targets[STREAM_ECHO];

	if (phase == LOAD_OVER)
		atomic_fetch_add(&stream->senders_done, 1);
	else if (BRANT_TELL(ctx, echo, brant_bench_ping, clock_now_ns(NULL), .phase = phase) < 0)
		check(stream, brant_await_room(ctx, echo));
}

static int pinger_start(brant_ctx *ctx, void *state)
{
	const struct part *self = state;

	send_ping(ctx, self->stream);
	return note_thread(ctx, state);
}

static void record_trip(struct stream *stream, const struct brant_bench_ping *ping)
{
	uint64_t trip_ns = clock_now_ns(NULL) - ping->sent_ns;

	counter_add(&stream->round_trips, 1);
	if (ping->phase == LOAD_IDLE && phase_of(stream) == LOAD_IDLE)
		histogram_add(&stream->load->idle_trips, trip_ns);
	else if (ping->phase == LOAD_MEASURED)
		histogram_add(&stream->load->loaded_trips, trip_ns);
}

static void pinger_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_bench_ping *ping = BRANT_AS(msg, brant_bench_ping);
	const struct part *self = state;

	if (ping)
		record_trip(self->stream, ping);
	if (ping || msg->type == BRANT_ID(brant_room))
		send_ping(ctx, self->stream);
	else
		brant_unhandled(ctx);
}

/* @return false if a send was refused. */
static ALWAYS_INLINE bool send_burst(brant_ctx *ctx, struct part *self, size_t size)
{
	uint64_t first = self->next, sequence = first, count;
	uint64_t end = first + MAX(BURST_BYTES / (sizeof(struct brant_envelope) + size), 1);
	struct stream *stream = self->stream;
	uint64_t *body = self->body;

	for (; sequence < end; sequence++) {
		const uint64_t *fixed =
			size == BENCH_DEFAULT_SIZE_BYTES
				? (uint64_t[DEFAULT_WORDS]){ sequence, body[1], body[2], body[3] }
				: NULL;

		if (!fixed)
			body[0] = sequence;
		if (UNLIKELY(brant_tell(ctx, stream->targets[sequence % STREAM_SINKS],
					BRANT_ID(brant_bench_load), fixed ?: body, size) < 0))
			break;
	}
	count = sequence - first;
	self->next = sequence;
	counter_add(&stream->messages, count);
	counter_add(&stream->checksum,
		    count * self->filler_sum +
			    (count * first + count * (count - 1) / 2) * word_count(size));
	return sequence == end;
}

/* One channel leads to all the sinks. */
static void take_turn(brant_ctx *ctx, struct part *self)
{
	struct stream *stream = self->stream;
	size_t size = stream->load->size_bytes;
	bool is_accepted = true;

	if (phase_of(stream) == LOAD_OVER) {
		atomic_fetch_add(&stream->senders_done, 1);
		return;
	}
	for (unsigned i = 0;
	     i < BURSTS_PER_TURN && is_accepted && brant_has_room(ctx, stream->targets[0]); i++)
		is_accepted = size == BENCH_DEFAULT_SIZE_BYTES
				      ? send_burst(ctx, self, BENCH_DEFAULT_SIZE_BYTES)
				      : send_burst(ctx, self, size);
	check(stream, self->next ? brant_await_room(ctx, stream->targets[0]) : -ENOBUFS);
}

static void producer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct part *self = state;
	struct stream *stream = self->stream;

	if (msg->type == BRANT_ID(brant_room))
		take_turn(ctx, self);
	else if (msg->type == BRANT_ID(brant_bench_look))
		counter_add(&stream->holdups[holdup_toward(ctx, stream->targets[0])], 1);
	else
		brant_unhandled(ctx);
}

static int make_body(brant_ctx *ctx, struct part *self)
{
	size_t size = self->stream->load->size_bytes;
	uint64_t stride = brant_random(ctx) | 1;

	self->body = brant_alloc(ctx, word_count(size) * WORD_BYTES);
	if (!self->body)
		return -ENOBUFS;
	for (size_t i = 0; i < word_count(size); i++)
		self->body[i] = i * stride;
	self->filler_sum = checksum_of(self->body, size);
	return 0;
}

static int producer_start(brant_ctx *ctx, void *state)
{
	struct part *self = state;
	brant_letter look = { BRANT_BODY(brant_bench_look, 0), .period_ns = LOOK_PERIOD_NS };

	check(self->stream, make_body(ctx, self)
				    ?: brant_schedule(ctx, &look)
				    ?: brant_await_room(ctx, self->stream->targets[0]));
	return 0;
}

static const brant_actor_type sink_type = { .name = "bench_sink",
					    .state_size = sizeof(struct part),
					    .receive = sink_receive };
static const brant_actor_type echo_type = { .name = "bench_echo",
					    .state_size = sizeof(struct part),
					    .receive = echo_receive,
					    .pre_start = note_thread };
static const brant_actor_type pinger_type = { .name = "bench_pinger",
					      .state_size = sizeof(struct part),
					      .receive = pinger_receive,
					      .pre_start = pinger_start };
static const brant_actor_type producer_type = { .name = "bench_producer",
						.state_size = sizeof(struct part),
						.receive = producer_receive,
						.pre_start = producer_start };

/* Start one actor of @p type for each stream. A @p target below 0 keeps no ref. */
static int spawn_row(brant_ctx *ctx, struct load *load, const brant_actor_type *type, int target)
{
	int rc = 0;

	for (unsigned i = 0; i < load->stream_count && rc == 0; i++) {
		struct stream *stream = &load->streams[i];
		brant_spawn_options options = {
			.state = &(struct part){ stream, .next = MAX(target, 0) },
			.placement = BRANT_PLACE_WORKER,
			.worker = i,
		};
		brant_ref actor;

		rc = brant_spawn(ctx, type, &options, &actor);
		stream->lcore = place_worker(actor.place) % SYSTEM_LCORES_MAX;
		if (target >= 0)
			stream->targets[target] = actor;
	}
	return rc;
}

int load_spawn_targets(brant_ctx *ctx, struct load *load)
{
	int rc = spawn_row(ctx, load, &echo_type, STREAM_ECHO);

	for (int i = 0; i < STREAM_SINKS && rc == 0; i++)
		rc = spawn_row(ctx, load, &sink_type, i);
	return rc;
}

int load_spawn_pingers(brant_ctx *ctx, struct load *load)
{
	return spawn_row(ctx, load, &pinger_type, -1);
}

int load_spawn_producers(brant_ctx *ctx, struct load *load)
{
	return spawn_row(ctx, load, &producer_type, -1);
}
