/*
 * /user/writer sends entries at a steady rate, whatever becomes of them. Each has a slot in the
 * file writes/WRITER, which is filled before the send and again with the outcome. The kernel has
 * the slot when pwrite() returns, so a SIGKILL loses nothing that was noted.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <brant/ledger.h>
#include <brant/system.h>

#include "soak.h"

#define NODES 5
#define TICKS_PER_SECOND 20
#define HOT_TARGETS 8
#define COLD_EVERY 8  /* So seldom that the other targets often passivate. */
#define RIVAL_EVERY 4 /* Ticks, on average. */
#define PATH_BYTES 32
#define ASK_TIMEOUT_NS BRANT_SECONDS(10)
#define LEDGER_READS 1000

BRANT_EMPTY_MESSAGE(soak_tick, 0x7b000204);
BRANT_EMPTY_MESSAGE(soak_rest, 0x7b000205); /* Send no more. It is answered in kind. */

/** For so long, also write through rivals, each of which takes one entry. */
struct soak_rivals {
	uint32_t duration_ms;
};
BRANT_MESSAGE(soak_rivals, 0x7b000206, BRANT_FIELDS(BRANT_FIELD(soak_rivals, duration_ms)));

struct slot {
	struct receipt receipt; /* Zeros, unless it was acknowledged. */
	uint32_t target;
	char failure[28]; /* The reason's name, if the ask failed. */
};

struct soak {
	uint64_t node;
	uint64_t rate;

	uint32_t writer;
	int file;
};

struct writer {
	const struct soak *soak;
	uint32_t sent;
	uint32_t next_cold;
	uint64_t credit; /* In writes, times TICKS_PER_SECOND. */
	uint64_t rivals_until_ns;
	bool is_resting;
};

static void note(const struct writer *self, uint32_t number, const struct slot *slot)
{
	if (pwrite(self->soak->file, slot, sizeof(*slot), (off_t)(number * sizeof(*slot))) !=
	    sizeof(*slot))
		err(EXIT_FAILURE, "cannot note a write");
}

static uint32_t pick_target(brant_ctx *ctx, struct writer *self)
{
	if (self->sent % COLD_EVERY)
		return brant_random(ctx) % HOT_TARGETS;
	return HOT_TARGETS + self->next_cold++ % (TARGETS - HOT_TARGETS);
}

static const char *path_of(uint32_t target, char path[PATH_BYTES])
{
	snprintf(path, PATH_BYTES, "/sharded/account/%" PRIu32, target);
	return target ? path : "/sharded/registry";
}

static void send_entry(brant_ctx *ctx, struct writer *self, uint32_t target, brant_ref to,
		       const char *path)
{
	struct slot slot = { .target = target };
	uint32_t number = self->sent++;

	note(self, number, &slot);
	if (brant_ask(ctx, &(brant_letter){ .to = to,
					    .path = path,
					    BRANT_BODY(entry, self->soak->writer, number),
					    .timeout_ns = ASK_TIMEOUT_NS,
					    .tag = (uint64_t)target << 32 | number }) < 0) {
		snprintf(slot.failure, sizeof(slot.failure), "refused");
		note(self, number, &slot);
	}
}

static void tick(brant_ctx *ctx, struct writer *self)
{
	char path[PATH_BYTES];
	brant_ref rival;

	for (self->credit += self->soak->rate; self->credit >= TICKS_PER_SECOND;
	     self->credit -= TICKS_PER_SECOND) {
		uint32_t target = pick_target(ctx, self);

		send_entry(ctx, self, target, BRANT_NOBODY, path_of(target, path));
	}
	if (brant_now(ctx) < self->rivals_until_ns && brant_random(ctx) % RIVAL_EVERY == 0 &&
	    histories_spawn_rival(ctx, &rival) == 0) {
		send_entry(ctx, self, RIVAL, rival, NULL);
		BRANT_TELL(ctx, rival, brant_poison_pill, 0);
	}
}

/* Any message starts an account, which then sends what a crash has left in its outbox. */
static void rest(brant_ctx *ctx, struct writer *self)
{
	char path[PATH_BYTES];

	self->is_resting = true;
	for (uint32_t target = 1; target < TARGETS; target++)
		brant_send(ctx, &(brant_letter){ .path = path_of(target, path),
						 BRANT_BODY(soak_rest, 0) });
	BRANT_REPLY(ctx, soak_rest, 0);
}

static void writer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct soak_rivals *rivals = BRANT_AS(msg, soak_rivals);
	const struct receipt *receipt = BRANT_AS(msg, receipt);
	struct slot slot = { .target = brant_tag(ctx) >> 32 };
	struct writer *self = state;

	if (receipt) {
		slot.receipt = *receipt;
		note(self, (uint32_t)brant_tag(ctx), &slot);
	} else if (failed) {
		snprintf(slot.failure, sizeof(slot.failure), "%s",
			 brant_reason_name(failed->reason));
		note(self, (uint32_t)brant_tag(ctx), &slot);
	} else if (BRANT_AS(msg, soak_tick)) {
		if (!self->is_resting)
			tick(ctx, self);
	} else if (rivals) {
		self->rivals_until_ns = brant_now(ctx) + BRANT_MS(rivals->duration_ms);
	} else if (BRANT_AS(msg, soak_rest)) {
		rest(ctx, self);
	} else {
		brant_unhandled(ctx);
	}
}

static int writer_start(brant_ctx *ctx, void *state)
{
	struct writer *self = state;

	self->soak = brant_module_state(ctx, "soak");
	self->next_cold = brant_random(ctx) % TARGETS;
	return brant_schedule(ctx,
			      &(brant_letter){ BRANT_BODY(soak_tick, 0),
					       .period_ns = BRANT_SECONDS(1) / TICKS_PER_SECOND });
}

/* Each incarnation is a new writer, whose number modulo NODES is its node's. */
static int soak_start(brant_ctx *ctx)
{
	static const brant_actor_type writer = { .name = "writer",
						 .state_size = sizeof(struct writer),
						 .pre_start = writer_start,
						 .receive = writer_receive };
	struct soak *soak = brant_module_state(ctx, "soak");
	int rc = histories_start(ctx);
	char name[32];

	for (soak->writer = soak->node; rc >= 0; soak->writer += NODES) {
		snprintf(name, sizeof(name), "writes/%" PRIu32, soak->writer);
		soak->file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (soak->file >= 0)
			return brant_spawn(ctx, &writer, &(brant_spawn_options){ .name = "writer" },
					   NULL);
		rc = errno == EEXIST ? 0 : -errno;
	}
	return rc;
}

/* Adds the incarnation's last ledger to the file `ledgers`, as brantctl would print it. */
static void soak_stop(brant_ctx *ctx, void *state)
{
	const struct soak *soak = state;
	FILE *file = fopen("ledgers", "ae");
	uint64_t dead_letters = 0;
	brant_ledger ledger;

	/* Peers still send, and the counters are not read at one instant. */
	for (unsigned i = 0; i < LEDGER_READS; i++) {
		brant_ledger_read(brant_system_of(ctx), &ledger);
		if (brant_ledger_balances(&ledger))
			break;
		usleep(1000);
	}
	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		dead_letters += ledger.dead_letters[i];
	if (!file ||
	    fprintf(file,
		    "{\"writer\":%" PRIu32 ",\"sent\":%" PRIu64 ",\"received\":%" PRIu64
		    ",\"handled\":%" PRIu64 ",\"transmitted\":%" PRIu64 ",\"unconfirmed\":%" PRIu64
		    ",\"in_flight\":%" PRIu64 ",\"dead_letters\":{\"all\":%" PRIu64 "}}\n",
		    soak->writer, ledger.sent, ledger.received, ledger.handled, ledger.transmitted,
		    ledger.unconfirmed, ledger.in_flight, dead_letters) < 0 ||
	    fclose(file))
		err(EXIT_FAILURE, "cannot note the ledger");
	close(soak->file);
}

static const brant_setting settings[] = {
	BRANT_SETTING(struct soak, node, COUNT, "node", .max = NODES - 1),
	BRANT_SETTING(struct soak, rate, COUNT, "rate"),
	{ 0 },
};

BRANT_MODULE(soak, soak_start, .stop = soak_stop, .state_size = sizeof(struct soak),
	     .settings = settings);
