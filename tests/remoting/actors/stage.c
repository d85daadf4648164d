#include "tests/remoting/actors/stage.h"

#include <stdio.h>
#include <stdlib.h>

#include "actors/host.h"

#define AGENTS_MAX 128
#define SPAWN_ON (PAUSE + 1)

enum seat {
	ON_FIRST_LCORE,
	ON_LAST_LCORE,
	ON_PINNED_THREAD,
	ON_ATTACHED_THREAD,
	SEAT_COUNT
};

struct order {
	unsigned deed;
	const brant_letter *letter;
	const brant_remote_spawn *spawn;
};
BRANT_MESSAGE(order, 0x1104);

struct lab *lab;
struct agent *wards[64];
unsigned ward_count;

static struct agent agents[AGENTS_MAX];
static enum seat seat_on_a;
static enum seat seat_on_b;
static unsigned agent_count;
static unsigned lcores[LAB_NODES];

static struct agent *agent_create(unsigned node)
{
	REQUIRE(agent_count < AGENTS_MAX);
	agents[agent_count] = (struct agent){ .node = node };
	return &agents[agent_count++];
}

static int obey(brant_ctx *ctx, const struct order *order)
{
	switch (order->deed) {
	case SEND:
		return brant_send(ctx, order->letter);
	case ASK:
		return brant_ask(ctx, order->letter);
	case SEND_WITH_RECEIPT:
		return brant_send_with_receipt(ctx, order->letter);
	case STOP_GRACEFULLY:
		return brant_stop_gracefully(ctx, order->letter);
	case STOP:
		return brant_stop(ctx, order->letter->to);
	case WATCH:
		return brant_watch(ctx, order->letter->to);
	case UNWATCH:
		return brant_unwatch(ctx, order->letter->to);
	case PAUSE:
		return brant_fail(ctx, 0, "as told");
	default:
		return brant_spawn_on(ctx, order->spawn);
	}
}

static void agent_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct agent *agent = *(struct agent **)state;
	const struct relay *relay = BRANT_AS(msg, relay);
	const struct trip *trip = BRANT_AS(msg, trip);
	struct heard *heard = &agent->heard[agent->count];

	if (BRANT_AS(msg, order)) {
		CHECK_EQUAL(obey(ctx, brant_msg_data(msg)), 0);
		return;
	}
	REQUIRE(++agent->count < ARRAY_COUNT(agent->heard));
	*heard = (struct heard){ msg->type, brant_tag(ctx), msg->sender, .note = { 0 } };
	memcpy(&heard->note, brant_msg_data(msg), MIN(msg->size, sizeof(heard->note)));
	if (relay && !brant_ref_equal(relay->actor, agent->ref))
		brant_forward(ctx, relay->actor);
	else if (relay || BRANT_AS(msg, ping))
		BRANT_REPLY(ctx, note, heard->note.number, agent->ref);
	else if (trip)
		(trip->is_fatal ? brant_fail_fatally : brant_fail)(ctx, 0, "it tripped");
}

static struct agent *find_ward(brant_ctx *ctx)
{
	unsigned node = brant_system_name(brant_system_of(ctx))[0] - 'a';

	for (unsigned i = 0; i < ward_count; i++)
		if (brant_ref_equal(wards[i]->ref, brant_self(ctx)))
			return wards[i];
	REQUIRE(ward_count < ARRAY_COUNT(wards));
	return wards[ward_count++] = agent_create(node);
}

/* A ward's first note is its arguments. */
static int agent_start(brant_ctx *ctx, void *state)
{
	struct agent **agent = state;
	size_t size;
	const void *arguments = brant_arguments(ctx, &size);

	*agent = *agent ?: find_ward(ctx);
	(*agent)->ref = brant_self(ctx);
	(*agent)->has_stopped = false;
	if ((*agent)->starts++ == 0 && size == sizeof(struct note))
		(*agent)->heard[(*agent)->count++].note = *(const struct note *)arguments;
	return 0;
}

static void agent_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(*(struct agent **)state)->has_stopped = true;
}

const brant_actor_type agent_type = { "agent", sizeof(struct agent *), agent_receive,
				      .pre_start = agent_start, .post_stop = agent_stop };

static int stage_register(brant_ctx *ctx)
{
	return brant_register_actor_type(ctx, &agent_type, NULL);
}

BRANT_MODULE(stage, stage_register);

void stage_start(unsigned node)
{
	lab_start(lab, node,
		  (struct node_plan){ .lcores = lcores[node],
				      .seeds = node == A ? 0 : LAB_SEED(node == B ? A : B) });
	REQUIRE(brant_module_start(lab->nodes[node].guest, &stage_module, NULL) == 0);
}

void stage_allow_stop(unsigned node)
{
	lab->nodes[node].system->config.peers_may_stop = true;
}

void stage_allow_spawn(unsigned node)
{
	static const char *const types[] = { "unregistered", "agent" };

	lab->nodes[node].system->config.spawnable = types;
	lab->nodes[node].system->config.spawnable_count = ARRAY_COUNT(types);
}

void settle(void)
{
	lab_run(lab, BRANT_MS(800));
}

void cut_off(unsigned node)
{
	lab->nodes[node].is_cut = true;
	lab_run(lab, 2 * REMOTING_DEFAULT_SILENCE_NS);
}

void reconnect(unsigned node)
{
	struct weather weather = lab->ether.weather;

	lab->ether.weather = (struct weather){ 0 };
	lab->nodes[node].is_cut = false;
	for (unsigned i = 0; i < 100 && !lab_have_met(lab, node, node == B ? A : B); i++)
		lab_run(lab, BRANT_MS(200));
	REQUIRE(lab_have_met(lab, node, node == B ? A : B));
	lab->ether.weather = weather;
}

void in_every_setting(void (*scene)(void))
{
	static const unsigned shapes[][2] = { { 1, 1 }, { 2, 2 }, { 3, 2 }, { 1, 4 }, { 4, 3 } };

	for (unsigned i = 0; i < SEAT_COUNT * SEAT_COUNT; i++) {
		unsigned failures = CU_get_number_of_failures();

		seat_on_a = i / SEAT_COUNT;
		seat_on_b = i % SEAT_COUNT;
		lcores[A] = shapes[i % ARRAY_COUNT(shapes)][0];
		lcores[B] = lcores[C] = shapes[i % ARRAY_COUNT(shapes)][1];
		agent_count = ward_count = 0;
		lab = lab_create(i + 1);
		stage_start(A);
		stage_start(B);
		reconnect(B);
		if (i % 3)
			lab->ether.weather = (struct weather){ 10, 5, BRANT_US(50) };
		scene();
		lab_destroy(lab);
		if (CU_get_number_of_failures() != failures) {
			printf("That was in setting %u.\n", i);
			return;
		}
	}
}

struct agent *agent_with(unsigned node, brant_spawn_options options)
{
	enum seat seat = node == A ? seat_on_a : seat_on_b;
	static const brant_supervision slowly = { .backoff_min_ns = BRANT_MS(400) };
	struct agent *agent = agent_create(node);

	agent->is_on_lcore = seat <= ON_LAST_LCORE;
	options.state = &agent;
	options.supervision = &slowly;
	options.placement = seat == ON_ATTACHED_THREAD ? BRANT_PLACE_HERE : BRANT_PLACE_WORKER;
	options.worker = seat == ON_LAST_LCORE ? lcores[node] - 1 : 0;
	options.dispatcher = seat == ON_PINNED_THREAD ? BRANT_PINNED : NULL;
	REQUIRE(brant_spawn(lab->nodes[node].guest, &agent_type, &options, &agent->ref) == 0);
	return agent;
}

struct agent *agent_on(unsigned node, const char *name)
{
	return agent_with(node, (brant_spawn_options){ .name = name });
}

static void give(struct agent *agent, struct order order)
{
	struct lab_node *node = &lab->nodes[agent->node];

	REQUIRE(brant_tell(node->guest, agent->ref, BRANT_ID(order), &order, sizeof(order)) == 0);
	lab_run(lab, 1);
}

void agent_do(struct agent *agent, enum deed deed, brant_letter letter)
{
	give(agent, (struct order){ deed, &letter, NULL });
}

void agent_spawn_on(struct agent *agent, brant_remote_spawn spawn)
{
	give(agent, (struct order){ SPAWN_ON, NULL, &spawn });
}

const struct heard *only_new(struct agent *agent, unsigned count_before, uint32_t type)
{
	CHECK_EQUAL(agent->count, count_before + 1);
	CHECK_EQUAL(agent->heard[count_before].type, type);
	return &agent->heard[count_before];
}

const struct heard *outcome_of(struct agent *agent, enum deed deed, brant_letter letter,
			       uint32_t type)
{
	unsigned count = agent->count;

	agent_do(agent, deed, letter);
	settle();
	return only_new(agent, count, type);
}

unsigned count_of(const struct agent *agent, uint32_t type)
{
	unsigned count = 0;

	for (unsigned i = 0; i < agent->count; i++)
		count += agent->heard[i].type == type;
	return count;
}

uint64_t dead_letters(unsigned node, brant_reason reason)
{
	return lab_ledger(lab, node).dead_letters[reason];
}

size_t tie_count(unsigned node)
{
	const brant_system *system = lab->nodes[node].system;
	size_t count = 0;

	for (unsigned i = 0; i < system_host_count(system); i++)
		count += system->hosts[i]->ties.count + system->hosts[i]->far_nodes.count +
			 counter_read(&system->hosts[i]->asks);
	return count;
}
