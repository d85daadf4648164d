#include <errno.h>
#include <stdio.h>

#include <brant/node.h>

#include "tests/support/rig.h"

struct counter_module {
	const char *label;
	uint64_t step;
	uint64_t total;
};

static char story[128];

static void tell_story(const char *word)
{
	snprintf(story + strlen(story), sizeof(story) - strlen(story), "%s ", word);
}

RECEIVE(adder_receive)
{
	struct counter_module *module = brant_module_state(ctx, "adder");

	BRANT_REPLY(ctx, number, .value = module->total += module->step);
}

static void adder_post_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	tell_story("actor");
}

static int adder_start(brant_ctx *ctx)
{
	static const brant_actor_type adder = { .receive = adder_receive,
						.post_stop = adder_post_stop };

	return brant_spawn(ctx, &adder, &(brant_spawn_options){ .name = "adder" }, NULL);
}

static void adder_stop(brant_ctx *ctx, void *state)
{
	CHECK_EQUAL(brant_spawn(ctx, &rig_echo, NULL, NULL), -ESHUTDOWN);
	tell_story(((struct counter_module *)state)->label);
}

static const brant_setting settings[] = {
	BRANT_SETTING(struct counter_module, label, TEXT, "label", .text = "plain"),
	BRANT_SETTING(struct counter_module, step, COUNT, "step", .number = 1),
	{ 0 },
};

BRANT_MODULE(adder, adder_start, .stop = adder_stop, .state_size = sizeof(struct counter_module),
	     .settings = settings);

static uint64_t add(brant_ctx *ctx)
{
	brant_letter letter = { .path = "/user/adder",
				BRANT_BODY(go),
				.timeout_ns = BRANT_SECONDS(60) };
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(ctx, &letter, &reply) == 0);
	return BRANT_AS(reply, number)->value;
}

static int start_dependent(brant_ctx *ctx)
{
	struct counter_module *self = brant_module_state(ctx, "dependent");

	self->label = "dependent";
	return brant_module_start(ctx, &adder_module, NULL);
}

TEST(on_a_bare_system_modules_get_defaults_and_stop_in_reverse_after_the_actors)
{
	brant_module dependent = adder_module, failing = adder_module;
	struct rig rig;

	dependent.name = "dependent";
	dependent.start = start_dependent;
	failing.name = "failing";
	story[0] = '\0';
	rig_open(&rig, (struct system_config){ 0 });
	REQUIRE(!brant_module_state(rig.ctx, "adder"));
	CHECK_EQUAL(brant_module_start(rig.ctx, &dependent, NULL), 0);
	CHECK_EQUAL(brant_module_start(rig.ctx, &adder_module, NULL), -EEXIST);
	CHECK_EQUAL(brant_module_start(rig.ctx, &failing, NULL), -EEXIST);
	CHECK_EQUAL(add(rig.ctx), 1);
	rig_close(&rig);
	CHECK_TEXT(story, "actor dependent plain ");
}

TEST(a_system_that_is_only_destroyed_still_stops_its_modules)
{
	struct rig rig;

	story[0] = '\0';
	rig_open(&rig, (struct system_config){ 0 });
	CHECK_EQUAL(brant_module_start(rig.ctx, &adder_module, NULL), 0);
	brant_detach(rig.ctx);
	system_destroy(rig.system);
	CHECK_TEXT(story, "plain ");
}

TEST(settings_that_do_not_fit_the_state_are_refused)
{
	brant_module module = adder_module;
	brant_error error;
	struct rig rig;

	module.state_size = 0;
	rig_open(&rig, (struct system_config){ 0 });
	CHECK_EQUAL(brant_module_start(rig.ctx, &module, &error), -EINVAL);
	REQUIRE(strstr(error.text, "state_size"));
	rig_close(&rig);
}

static brant_node *start_node(const char *label, const char *step, brant_ctx **ctx)
{
	const char *pairs[][2] = { { "later_modules", "adder" },
				   { "adder.label", label },
				   { "adder.step", step },
				   { "cpus", "none" },
				   { "log.level", "error" } };
	brant_config *config = brant_config_create();
	brant_node *node;

	for (size_t i = 0; i < ARRAY_COUNT(pairs); i++)
		REQUIRE(brant_config_set(config, pairs[i][0], pairs[i][1], NULL) == 0);
	REQUIRE(brant_node_start(config, &node, NULL) == 0);
	brant_config_destroy(config);
	REQUIRE(brant_attach(brant_node_system(node), ctx) == 0);
	return node;
}

TEST(two_nodes_in_one_process_keep_their_settings_and_state_apart)
{
	brant_ctx *contexts[3];
	brant_node *nodes[] = { start_node("a", "10", &contexts[0]),
				start_node("b", "7", &contexts[1]),
				start_node("c", "seven", &contexts[2]) };

	story[0] = '\0';
	CHECK_EQUAL(brant_module_start(contexts[0], &adder_module, NULL), 0);
	CHECK_EQUAL(brant_module_start(contexts[1], &adder_module, NULL), 0);
	CHECK_EQUAL(brant_module_start(contexts[2], &adder_module, NULL), -EINVAL);
	CHECK_EQUAL(add(contexts[0]), 10);
	CHECK_EQUAL(add(contexts[1]), 7);
	CHECK_EQUAL(add(contexts[0]), 20);
	for (size_t i = 0; i < ARRAY_COUNT(nodes); i++) {
		brant_detach(contexts[i]);
		CHECK_EQUAL(brant_node_stop(nodes[i]), 0);
	}
	CHECK_TEXT(story, "actor a actor b ");
}

static const void *count_hashing(const brant_msg *msg, size_t *size)
{
	tell_story("hashed");
	*size = msg->size;
	return brant_msg_data(msg);
}

TEST(a_router_from_the_config_keeps_the_functions_of_the_codes)
{
	const struct deployment deployment = {
		.path = "/user/*", .router = { .routing = BRANT_CONSISTENT_HASHING, .size = 3 }
	};
	brant_router coded = { .routing = BRANT_RANDOM, .size = 1, .hash_key = count_hashing };
	struct rig rig;
	brant_ref pool;

	story[0] = '\0';
	rig_open(&rig, (struct system_config){ .deployments = &deployment, .deployment_count = 1 });
	REQUIRE(brant_spawn(rig.ctx, &rig_echo, &(brant_spawn_options){ .router = &coded },
			    &pool) == 0);
	CHECK_EQUAL(brant_ask_wait(rig.ctx, &(brant_letter){ .to = pool, BRANT_BODY(go) }, NULL),
		    0);
	CHECK_TEXT(story, "hashed ");
	CHECK_EQUAL(rig_actors(&rig), 4);
	CHECK_EQUAL(brant_spawn(rig.ctx, NULL, &(brant_spawn_options){ .router = &coded }, NULL),
		    -EINVAL);
	rig_close(&rig);
}
