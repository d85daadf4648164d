/* The traffic. */
#include "tests/mgmt/sharding/trail.h"

#include <stdio.h>

#include "actors/ref.h"
#include "mgmt/placement/operator.h"

#define HURRIED_STEPS 4
#define TAG_STEP 1
#define TAG_ASK 2
#define PATH_BYTES 32
#define BACKOFF_SECONDS 15

BRANT_EMPTY_MESSAGE(hurry, 0x7582);

struct trail trail;

static unsigned thread_senders[TRAIL_NODES_MAX];
static bool are_pinned[TRAIL_ENTITIES];
static unsigned last_moved;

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

/* Only a sender's second step to one entity can overtake its first. */
static unsigned pick_entity(const struct caller *self)
{
	if (trail.focus)
		return trail.focus;
	return self->hurried_steps && self->sender % 4 ? last_moved : roll(TRAIL_ENTITIES);
}

static void caller_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct milepost *milepost = BRANT_AS(msg, milepost);
	struct caller *self = state;

	if (milepost && milepost->entity >= TRAIL_DIARIST) {
		judge_acknowledgement(milepost);
		trail.acknowledged[self->node]++;
	} else if (BRANT_AS(msg, brant_ask_failed)) {
		trail.failed_asks[self->node]++;
	} else if (brant_tag(ctx) == TAG_STEP && trail.calm_ns) {
		enum form form = roll(FORM_ASK + 1);

		send_step(ctx, self->sender, pick_entity(self), form);
		trail.asks[self->node] += form == FORM_ASK;
		self->hurried_steps -= self->hurried_steps != 0;
		await_step(ctx, self);
	} else if (!milepost && trail.calm_ns) {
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
		rc = brant_spawn(
			ctx, &caller,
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
	memset(are_pinned, 0, sizeof(are_pinned));
	last_moved = seed % TRAIL_ENTITIES;
	judge_begin();
	entities_begin();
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

void trail_peek(unsigned node, unsigned entity)
{
	char path[PATH_BYTES];

	if (running_ctx(node))
		brant_send(running_ctx(node),
			   &(brant_letter){ .path = path_of(entity, FORM_PATH, path),
					    BRANT_BODY(step, .id = entity % TRAIL_IDS) });
}

void trail_hurry(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		if (running_ctx(node))
			brant_send(running_ctx(node),
				   &(brant_letter){ .path = "/user/c?", BRANT_BODY(hurry, 0) });
}

static unsigned any_running_node(void)
{
	unsigned node = roll(fleet.count);

	while (!fleet_node(node))
		node = (node + 1) % fleet.count;
	return node;
}

static brant_letter move_letter(unsigned entity, struct brant_move_shard *move)
{
	snprintf(move->type, sizeof(move->type), "%s", trail_type_of(entity)->actor->name);
	move->shard = entity % TRAIL_IDS % TRAIL_SHARDS;
	return (brant_letter){ .path = "/system/placement",
			       .type = BRANT_ID(brant_move_shard),
			       .data = move,
			       .size = sizeof(*move) };
}

void trail_move(unsigned entity, unsigned node)
{
	brant_ctx *ctx = running_ctx(roll(fleet.count));
	struct brant_move_shard move = { .node = { 'n', (char)('0' + node) } };
	brant_letter letter = move_letter(entity, &move);

	if (!ctx || !fleet_node(node))
		return;
	last_moved = entity;
	move.has_lcore = roll(2);
	move.lcore = roll(brant_system_lcores(fleet_node(node)->system));
	are_pinned[entity] |= brant_send(ctx, &letter) == 0;
}

void trail_drain(unsigned node, bool is_undone)
{
	REQUIRE(brant_send(brant_sim_ctx(machine(node)),
			   &(brant_letter){ .path = "/system/placement",
					    BRANT_BODY(brant_drain, .is_undone = is_undone) }) ==
		0);
}

void trail_unpin(void)
{
	for (unsigned entity = 0; entity < TRAIL_ENTITIES; entity++) {
		struct brant_move_shard move = { 0 };
		brant_letter letter = move_letter(entity, &move);

		if (are_pinned[entity])
			brant_send(brant_sim_ctx(machine(any_running_node())), &letter);
	}
}

void trail_stop(unsigned node)
{
	judge_note_leaving(node);
	fleet_stop(node);
}

static brant_reason ask_once(unsigned node, unsigned entity, struct tally *tally)
{
	const brant_msg *reply = NULL;
	char path[PATH_BYTES];
	int rc = brant_ask_wait(brant_sim_ctx(machine(node)),
				&(brant_letter){ .path = path_of(entity, FORM_PATH, path),
						 BRANT_BODY(step, .id = entity % TRAIL_IDS),
						 .timeout_ns = BRANT_SECONDS(30) },
				&reply);

	REQUIRE(reply);
	if (rc < 0)
		return BRANT_AS(reply, brant_ask_failed)->reason;
	*tally = BRANT_AS(reply, milepost)->tally;
	return BRANT_REASON_NONE;
}

/* After the journal has failed, an entity backs off for up to 10 s, and says so. */
static bool is_backing_off(brant_reason reason)
{
	return !trail.is_gentle && reason == BRANT_REASON_JOURNAL_UNAVAILABLE;
}

struct tally trail_ask(unsigned node, unsigned entity)
{
	struct tally tally = { 0 };
	brant_reason reason = ask_once(node, entity, &tally);

	for (unsigned second = 0; second < BACKOFF_SECONDS && is_backing_off(reason); second++) {
		fleet_run(BRANT_SECONDS(1));
		reason = ask_once(node, entity, &tally);
	}
	if (reason != BRANT_REASON_NONE)
		fleet_condemn("%s/%u does not answer n%u: %s", trail_type_of(entity)->actor->name,
			      entity % TRAIL_IDS, node, brant_reason_name(reason));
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

bool trail_is_even(void)
{
	for (unsigned entity = 0; entity < TRAIL_ENTITIES; entity++)
		trail_ask(any_running_node(), entity);
	return is_even(trail.places) && is_even(trail.places + TRAIL_DIARIST);
}

void trail_end(void)
{
	trail.calm_ns = 0;
	fleet_run(BRANT_SECONDS(1));
	for (unsigned entity = 0; entity < TRAIL_ENTITIES; entity++)
		judge_outcome(entity, trail_ask(any_running_node(), entity));
	fleet_end();
}
