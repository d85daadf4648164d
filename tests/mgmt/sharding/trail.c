/* The traffic. */
#include "tests/mgmt/sharding/trail.h"

#include <stdio.h>

#include "actors/ref.h"

#define HURRIED_STEPS 8
#define TAG_STEP 1
#define TAG_ASK 2
#define PATH_BYTES 32

BRANT_EMPTY_MESSAGE(hurry, 0x7582);

struct trail trail;

static unsigned thread_senders[TRAIL_NODES_MAX];

struct caller {
	unsigned node;
	unsigned sender;
	unsigned hurried_steps;
};

enum form {
	FORM_PATH,
	FORM_CONTENT,
	FORM_ID,
	FORM_ASK, /* Not from a thread, which would wait. */
};

static const char *path_of(unsigned entity, enum form form, char path[PATH_BYTES])
{
	int length = sprintf(path, "/sharded/%s", trail_type_of(entity)->actor->name);

	if (form != FORM_CONTENT)
		sprintf(path + length, "/%u", entity % TRAIL_IDS);
	return path;
}

static void send_step(brant_ctx *ctx, unsigned sender, unsigned entity, enum form form)
{
	struct step step = { brant_sim_now(fleet.sim), entity % TRAIL_IDS, sender,
			     .number = judge_next_number(sender, entity) };
	char path[PATH_BYTES], id = (char)('0' + step.id);
	brant_letter letter = { .path = path_of(entity, form, path),
				.type = BRANT_ID(step),
				.data = &step,
				.size = sizeof(step),
				.timeout_ns = BRANT_SECONDS(1),
				.tag = TAG_ASK };
	int rc;

	if (form == FORM_ID)
		rc = brant_tell_entity(ctx, trail_type_of(entity), &id, 1, letter.type, &step,
				       sizeof(step));
	else
		rc = form == FORM_ASK ? brant_ask(ctx, &letter) : brant_send(ctx, &letter);
	if (rc == 0)
		judge_note_sent(sender, entity);
	else if (trail.is_gentle)
		fleet_condemn("a send is refused: %s", strerror(-rc));
}

static int await_step(brant_ctx *ctx, const struct caller *self)
{
	uint64_t most_ns = self->hurried_steps ? trail.hurried_ns : trail.calm_ns;

	return most_ns ? brant_schedule(ctx, &(brant_letter){ BRANT_BODY(hurry, 0), .tag = TAG_STEP,
							      .delay_ns = 1 + roll(most_ns) })
		       : 0;
}

static void caller_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct progress *progress = BRANT_AS(msg, progress);
	struct caller *self = state;

	if (progress && progress->entity >= TRAIL_DIARIST) {
		judge_acknowledgement(progress);
		trail.acknowledged[self->node]++;
	} else if (BRANT_AS(msg, brant_ask_failed)) {
		trail.failed_asks[self->node]++;
	} else if (brant_tag(ctx) == TAG_STEP && trail.calm_ns) {
		enum form form = roll(FORM_ASK + 1);

		send_step(ctx, self->sender, trail.focus ?: roll(TRAIL_ENTITIES), form);
		trail.asks[self->node] += form == FORM_ASK;
		self->hurried_steps -= self->hurried_steps != 0;
		await_step(ctx, self);
	} else if (!progress && trail.calm_ns) {
		self->hurried_steps = HURRIED_STEPS;
		await_step(ctx, self);
	}
}

static int caller_start(brant_ctx *ctx, void *state)
{
	return brant_subscribe_members(ctx) ?: await_step(ctx, state);
}

static const brant_actor_type caller = { .name = "caller",
					 .state_size = sizeof(struct caller),
					 .receive = caller_receive,
					 .pre_start = caller_start };

static int trail_start(brant_ctx *ctx)
{
	unsigned node = brant_system_name(brant_system_of(ctx))[1] - '0';
	int rc = brant_shard(ctx, &trail_hikers) ?: brant_shard(ctx, &trail_diarists);

	thread_senders[node] = judge_add_sender(node);
	for (unsigned i = 0; rc == 0 && i < brant_system_lcores(brant_system_of(ctx)); i++)
		rc = brant_spawn(ctx, &caller,
				 &(brant_spawn_options){
					 .name = (char[]){ 'c', (char)('0' + i), '\0' },
					 .state = &(struct caller){ node, judge_add_sender(node), 0 },
					 .placement = BRANT_PLACE_WORKER,
					 .worker = i },
				 NULL);
	return rc;
}

BRANT_MODULE(trail, trail_start);

void trail_begin(uint64_t seed, unsigned seed_count, const char *settings)
{
	trail = (struct trail){ 0 };
	judge_begin();
	fleet_begin(seed, seed_count, settings);
	sprintf(strchr(fleet.settings, '\0'), " journal=postgresql://db/brant");
	fleet.module = &trail_module;
}

static brant_ctx *running_ctx(unsigned node)
{
	return machine(node)->paused_until_ns > brant_sim_now(fleet.sim)
		       ? NULL
		       : brant_sim_ctx(machine(node));
}

void trail_send(unsigned node, unsigned entity)
{
	if (running_ctx(node))
		send_step(running_ctx(node), thread_senders[node], entity, roll(FORM_ASK));
}

void trail_hurry(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		if (running_ctx(node))
			brant_send(running_ctx(node),
				   &(brant_letter){ .path = "/user/c?", BRANT_BODY(hurry, 0) });
}

void trail_stop(unsigned node)
{
	judge_note_leaving(node);
	fleet_stop(node);
}

struct tally trail_ask(unsigned node, unsigned entity)
{
	const brant_msg *reply = NULL;
	char path[PATH_BYTES];
	int rc = brant_ask_wait(brant_sim_ctx(machine(node)),
				&(brant_letter){ .path = path_of(entity, FORM_PATH, path),
						 BRANT_BODY(step, .id = entity % TRAIL_IDS),
						 .timeout_ns = BRANT_SECONDS(15) },
				&reply);
	const struct brant_ask_failed *failed = reply ? BRANT_AS(reply, brant_ask_failed) : NULL;
	struct tally tally = { 0 };

	if (rc == 0)
		tally = BRANT_AS(reply, progress)->tally;
	else
		fleet_condemn("%s does not answer n%u: %s", path, node,
			      failed ? brant_reason_name(failed->reason) : strerror(-rc));
	fleet_run(0);
	return tally;
}

static bool is_even(const uint64_t *places)
{
	uint64_t counts[TRAIL_NODES_MAX] = { 0 }, lcores[TRAIL_NODES_MAX] = { 0 };

	for (unsigned node = 0; node < fleet.count; node++) {
		if (!fleet_node(node))
			continue;
		lcores[node] = brant_system_lcores(fleet_node(node)->system);
		for (unsigned shard = 0; shard < TRAIL_SHARDS; shard++)
			counts[node] += place_incarnation(places[shard]) == fleet_incarnation(node);
	}
	for (unsigned from = 0; from < fleet.count; from++)
		for (unsigned to = 0; to < fleet.count; to++)
			if ((counts[to] + 1) * lcores[from] < counts[from] * lcores[to])
				return false;
	return true;
}

static unsigned any_running_node(void)
{
	unsigned node = roll(fleet.count);

	while (!fleet_node(node))
		node = (node + 1) % fleet.count;
	return node;
}

bool trail_is_even(void)
{
	for (unsigned entity = 0; entity < TRAIL_ENTITIES; entity++)
		trail_ask(any_running_node(), entity);
	return is_even(trail.places) && is_even(trail.places + TRAIL_DIARIST);
}

void trail_end(void)
{
	trail.calm_ns = 0;
	fleet_run(BRANT_MS(1500));
	for (unsigned entity = 0; entity < TRAIL_ENTITIES; entity++)
		judge_outcome(entity, trail_ask(any_running_node(), entity));
	fleet_end();
}
