/* A million actors: tokens scattered among them at random, and the memory that they take. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "cases.h"
#include "partner.h"

#define ACTORS_PER_TOKEN 10
#define HOPS_MIN 20
#define SPAWN_BATCH 1000
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

struct crowd {
	const brant_actor_type *type;
	uint32_t size;
	_Alignas(sizeof(brant_ref)) brant_ref members[];
};

struct member {
	const struct crowd *crowd;
	uint32_t id;
	uint32_t visits;
};
_Static_assert(sizeof(struct member) == 16, "footprint is defined for 16 bytes of state");

/* A token is its hops left in the upper half, and its random number in the lower. */
#define ONE_HOP (UINT64_C(1) << 32)

static uint32_t next_random(uint64_t token)
{
	return (token % ONE_HOP) * 48271 % 2147483647;
}

/* Any member but @p id. */
static uint32_t other_member(const struct crowd *crowd, uint32_t id, uint32_t random)
{
	uint32_t other = id + 1 + random % (crowd->size - 1);

	return other < crowd->size ? other : other - crowd->size;
}

static void member_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *token = BRANT_AS(msg, number);
	struct member *self = state;
	uint64_t hops_left;
	uint32_t random;

	if (!token) {
		answer_report(ctx, msg, &(uint64_t){ self->visits });
		self->visits = 0;
		return;
	}
	self->visits++;
	hops_left = token->value / ONE_HOP;
	random = next_random(token->value);
	if (hops_left)
		BRANT_TELL(ctx, self->crowd->members[other_member(self->crowd, self->id, random)],
			   number, (hops_left - 1) * ONE_HOP + random);
	else
		stage_result(ctx, (uint64_t)random + self->id);
}

static void member_prefetch(const void *state, const brant_msg *msg)
{
	const struct number *token = BRANT_AS(msg, number);
	const struct member *self = state;
	const struct crowd *crowd = self->crowd;

	if (token)
		__builtin_prefetch(
			&crowd->members[other_member(crowd, self->id, next_random(token->value))]);
}

static const brant_actor_type plain_member_type = {
	.name = "member",
	.state_size = sizeof(struct member),
	.receive = member_receive,
};

static const brant_actor_type prefetching_member_type = {
	.name = "member",
	.state_size = sizeof(struct member),
	.receive = member_receive,
	.prefetch = member_prefetch,
};

/* The table is resident on return, and on huge pages where the kernel gives them. */
static struct crowd *crowd_create(struct bench *bench, const brant_actor_type *type)
{
	uint32_t size = bench->options.actors;
	size_t bytes = roundup(sizeof(struct crowd) + size * sizeof(brant_ref), HUGE_PAGE_BYTES);
	struct crowd *crowd = aligned_alloc(HUGE_PAGE_BYTES, bytes);

	if (!crowd) {
		bench_fail(bench, "no memory for the table of refs");
		return NULL;
	}
	madvise(crowd, bytes, MADV_HUGEPAGE);
	explicit_bzero(crowd, bytes);
	crowd->type = type;
	crowd->size = size;
	return crowd;
}

static int spawn_batch(brant_ctx *ctx, void *subject, uint64_t first)
{
	struct crowd *crowd = subject;
	int rc = 0;

	for (uint32_t id = first; rc == 0 && id < MIN(first + SPAWN_BATCH, crowd->size); id++)
		rc = spawn_on(ctx, id, crowd->type, &(struct member){ .crowd = crowd, .id = id },
			      &crowd->members[id]);
	return rc;
}

/* Every member has started, and has answered a message, on return. */
static void populate(struct stage *stage, struct crowd *crowd)
{
	for (uint32_t first = 0; first < crowd->size; first += SPAWN_BATCH) {
		size_t count = MIN(SPAWN_BATCH, crowd->size - first);

		stage_run(stage, spawn_batch, crowd, first, 0);
		stage_expect(stage, "the new actors' count",
			     stage_tally(stage, &crowd->members[first], count), 0);
	}
}

static int release_tokens(brant_ctx *ctx, void *subject, uint64_t hops)
{
	const struct crowd *crowd = subject;
	int rc = 0;

	for (uint32_t id = 0; rc == 0 && id < crowd->size; id += ACTORS_PER_TOKEN)
		rc = BRANT_TELL(ctx, crowd->members[id], number,
				(hops - 1) * ONE_HOP + id / ACTORS_PER_TOKEN + 1);
	return rc;
}

/* Walks every token's path again, without actors. */
static void check_scatter(struct stage *stage, void *subject, uint64_t hops, uint64_t sum)
{
	const struct crowd *crowd = subject;
	uint32_t tokens = crowd->size / ACTORS_PER_TOKEN;
	uint64_t expected = 0;

	for (uint32_t token = 0; token < tokens; token++) {
		uint32_t id = token * ACTORS_PER_TOKEN;
		uint32_t random = next_random(token + 1);

		for (uint64_t hop = 1; hop < hops; hop++) {
			id = other_member(crowd, id, random);
			random = next_random(random);
		}
		expected += (uint64_t)random + id;
	}
	stage_expect(stage, "the checksum", sum, expected);
	stage_expect(stage, "the count", stage_tally(stage, crowd->members, crowd->size),
		     hops * tokens);
}

static void run_scatter(struct bench *bench, const brant_actor_type *type)
{
	struct crowd *crowd = crowd_create(bench, type);
	uint64_t tokens = bench->options.actors / ACTORS_PER_TOKEN;
	struct stage stage;

	if (!crowd)
		return;
	stage_open_crowded(&stage, bench);
	populate(&stage, crowd);
	stage_measure_rate(&stage, &(struct workload){ .subject = crowd,
						       .start = release_tokens,
						       .results = tokens,
						       .steps_min = HOPS_MIN,
						       .items_per_step = tokens,
						       .check = check_scatter });
	stage_close(&stage);
	free(crowd);
}

void case_scatter(struct bench *bench)
{
	run_scatter(bench, &prefetching_member_type);
}

void case_scatter_no_hook(struct bench *bench)
{
	run_scatter(bench, &plain_member_type);
}

struct footprint {
	double before_bytes;
	double after_bytes;
};

static double resident_bytes(struct bench *bench)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	double bytes = 0;
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, "Rss:", strlen("Rss:")) == 0)
			bytes = strtod(line + strlen("Rss:"), NULL) * 1024;
	if (file)
		fclose(file);
	if (bytes == 0)
		bench_fail(bench, "cannot read /proc/self/smaps_rollup");
	return bytes;
}

void part_footprint(struct bench *bench)
{
	double start_bytes;
	struct crowd *crowd = crowd_create(bench, &plain_member_type);
	struct footprint footprint;
	struct stage stage;

	if (!crowd)
		return;
	start_bytes = resident_bytes(bench);
	stage_open(&stage, bench, NULL);
	footprint.before_bytes = resident_bytes(bench) - start_bytes;
	populate(&stage, crowd);
	footprint.after_bytes = resident_bytes(bench) - start_bytes;
	partner_send(bench, PARTNER_SOCKET, &footprint, sizeof(footprint));
	stage_close(&stage);
	free(crowd);
}

/* In a new process, where no memory that an earlier case left can be used again unseen. */
void case_footprint(struct bench *bench)
{
	struct footprint footprint = { 0 };
	struct partner partner;

	shim_start(bench, 1);
	partner_start(bench, &partner, "footprint");
	partner_receive(bench, partner.socket, &footprint, sizeof(footprint));
	shim_stop(bench);
	partner_finish(bench, &partner);
	shim_counter(bench, "bytes_per_actor",
		     (footprint.after_bytes - footprint.before_bytes) / bench->options.actors);
	shim_counter(bench, "empty_node_bytes", footprint.before_bytes);
}
