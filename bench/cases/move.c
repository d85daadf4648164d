/* The pause that a shard's move causes, as a second node joins and leaves. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include <brant/sharding.h>

#include "cases.h"

#define SHARDS 2
#define ENTITIES_PER_SHARD 100 /* As with 100,000 in the default 1,000 shards. */
#define MOVES_MAX 64
#define ADDRESS_BYTES 32

/** The entity counts these, and sends each back with its count. */
struct beat {
	uint32_t id;
	uint64_t count;
	uint64_t sent_ns;
};
BRANT_MESSAGE(beat, 0x1020, BRANT_FIELDS(BRANT_FIELD(beat, id)));

/** Answered once that many moves have been seen; or with 0, once the beats have stopped. */
struct await_moves {
	uint64_t count;
};
BRANT_MESSAGE(await_moves, 0x1021);

/** The pacer's, until it has stopped. */
struct findings {
	uint64_t pauses_ns[MOVES_MAX];
	unsigned moves;
	uint64_t miscounts;
};

/** It keeps one beat in flight in each shard, to each of its entities in turn. */
struct pacer {
	struct findings *findings;
	brant_ref asker;
	uint64_t awaited;
	unsigned in_flight;
	uint64_t places[SHARDS];
	uint64_t beats[SHARDS];
};

static void drum_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct beat *beat = BRANT_AS(msg, beat);
	uint64_t *count = state;

	if (beat)
		BRANT_REPLY(ctx, beat, beat->id, ++*count, beat->sent_ns);
	else
		brant_unhandled(ctx);
}

static uint64_t shard_by_last_digit(const char *id, size_t size)
{
	return id[size - 1] - '0';
}

static const brant_actor_type drum_type = { "drum", sizeof(uint64_t), .receive = drum_receive };
static const brant_entity_type drums = {
	.actor = &drum_type, .shards = SHARDS, .shard_of = shard_by_last_digit, .is_flat = true
};

static void send_beat(brant_ctx *ctx, struct pacer *self, unsigned shard)
{
	uint32_t id = self->beats[shard] % ENTITIES_PER_SHARD * SHARDS + shard;

	self->in_flight +=
		brant_send(ctx, &(brant_letter){ .path = "/sharded/drum",
						 BRANT_BODY(beat, id, 0, wall_clock_ns()) }) == 0;
}

/* The first beat that a new owner answers is the one that waited. */
static void take_beat(brant_ctx *ctx, struct pacer *self, const struct beat *beat, uint64_t place)
{
	struct findings *findings = self->findings;
	unsigned shard = beat->id % SHARDS;

	self->in_flight--;
	findings->miscounts += beat->count != self->beats[shard]++ / ENTITIES_PER_SHARD + 1;
	if (self->places[shard] && self->places[shard] != place && findings->moves < MOVES_MAX)
		findings->pauses_ns[findings->moves++] = wall_clock_ns() - beat->sent_ns;
	self->places[shard] = place;
	if (self->awaited)
		send_beat(ctx, self, shard);
}

static void pacer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct await_moves *wish = BRANT_AS(msg, await_moves);
	const struct beat *beat = BRANT_AS(msg, beat);
	struct pacer *self = state;

	if (beat) {
		take_beat(ctx, self, beat, msg->sender.place);
	} else if (wish) {
		self->asker = msg->sender;
		self->awaited = wish->count;
	} else {
		brant_unhandled(ctx);
	}
	if (!brant_is_nobody(self->asker) &&
	    (self->awaited ? self->findings->moves >= self->awaited : !self->in_flight)) {
		BRANT_TELL(ctx, self->asker, number, self->findings->moves);
		self->asker = BRANT_NOBODY;
	}
}

static int pacer_start(brant_ctx *ctx, void *state)
{
	for (unsigned shard = 0; shard < SHARDS; shard++)
		send_beat(ctx, state, shard);
	return 0;
}

static const brant_actor_type pacer_type = { "pacer", sizeof(struct pacer),
					     .receive = pacer_receive, .pre_start = pacer_start };

static void open_host(struct stage *stage, struct bench *bench, const char *name,
		      const char *listen, const char *seeds)
{
	stage_open(stage, bench,
		   (const struct setting[]){
			   { "name", name }, { "listen", listen }, { "seeds", seeds }, { 0 } });
	if (!bench_failed(bench) && brant_shard(stage->ctx, &drums) < 0)
		bench_fail(bench, "the entity type was refused");
}

static void await_moves(struct stage *stage, brant_ref pacer, uint64_t count)
{
	brant_letter letter = { .to = pacer,
				BRANT_BODY(await_moves, count),
				.timeout_ns = BRANT_SECONDS(30) };

	if (!bench_failed(stage->bench) && brant_ask_wait(stage->ctx, &letter, NULL) < 0)
		bench_fail(stage->bench, "the shard did not move, or a message was lost");
}

static void close_host(struct stage *stage)
{
	brant_detach(stage->ctx);
	if (brant_node_stop(stage->node) < 0)
		bench_fail(stage->bench, "a node did not stop");
}

/* On a loopback address of its own, so that no other run has these ports. */
static void choose_addresses(struct bench *bench, char addresses[2][ADDRESS_BYTES])
{
	uint8_t host[3] = { 0 };

	if (getrandom(host, sizeof(host), 0) != sizeof(host))
		bench_fail(bench, "no random bytes");
	for (unsigned i = 0; i < 2; i++)
		snprintf(addresses[i], ADDRESS_BYTES, "127.%u.%u.%u:%u", host[0], host[1],
			 host[2] % 254 + 1, 7470 + 100 * i);
}

static int compare_pauses(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static void report_pauses(struct bench *bench, struct findings *findings)
{
	unsigned median = findings->moves / 2;

	if (bench_failed(bench))
		return;
	qsort(findings->pauses_ns, findings->moves, sizeof(uint64_t), compare_pauses);
	shim_counter(bench, "p50_us", (double)findings->pauses_ns[median] / 1e3);
	shim_counter(bench, "max_us", (double)findings->pauses_ns[findings->moves - 1] / 1e3);
	shim_counter(bench, "moves", findings->moves);
}

void case_move(struct bench *bench)
{
	uint64_t end_ns = wall_clock_ns() + (uint64_t)(bench->options.seconds * 1e9);
	struct findings findings = { 0 };
	char addresses[2][ADDRESS_BYTES];
	struct stage home, visitor;
	brant_ref pacer = BRANT_NOBODY;
	unsigned moves = 0;

	choose_addresses(bench, addresses);
	open_host(&home, bench, "home", addresses[0], "");
	if (!bench_failed(bench) &&
	    spawn_on(home.ctx, 0, &pacer_type,
		     &(struct pacer){ .findings = &findings, .awaited = 1 }, &pacer) < 0)
		bench_fail(bench, "the pacer did not start");
	shim_start(bench, 1);
	do {
		open_host(&visitor, bench, "visitor", addresses[1], addresses[0]);
		await_moves(&home, pacer, ++moves);
		close_host(&visitor);
		await_moves(&home, pacer, ++moves);
	} while (!bench_failed(bench) && moves < MOVES_MAX && wall_clock_ns() < end_ns);
	shim_stop(bench);
	await_moves(&home, pacer, 0);
	close_host(&home);
	stage_expect(&home, "the number of wrong counts", findings.miscounts, 0);
	report_pauses(bench, &findings);
}
