/* Three simulated members: the front one prints what becomes of the others, and routes to them. */
#include <err.h>
#include <stdio.h>

#include <brant/cluster.h>
#include <brant/router.h>
#include <brant/sim.h>

#include "hello.h"

#define SEEDS "127.0.0.1:7000, 127.0.0.2:7000, 127.0.0.3:7000"

extern const brant_module hello_module;

static brant_error error;

static int herald_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_subscribe_members(ctx);
}

static void herald_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_member_changed *event = BRANT_AS(msg, brant_member_changed);
	const struct brant_members_listed *listed = BRANT_AS(msg, brant_members_listed);
	bool *has_list = state;

	(void)ctx;
	if (listed) {
		printf("there are %u members\n", listed->count);
		*has_list = true;
	} else if (*has_list && event && event->change == BRANT_STATUS_CHANGED) {
		printf("%s is %s\n", event->member.name,
		       brant_member_status_name(event->member.status));
	}
}

static const brant_actor_type herald = { .name = "herald",
					 .state_size = sizeof(bool),
					 .pre_start = herald_start,
					 .receive = herald_receive };

static void must(int rc, const char *what)
{
	if (rc < 0)
		errx(1, "cannot %s (%d): %s", what, rc, error.text);
}

static brant_sim_node *add_member(brant_sim *sim, const char *name, const char *role,
				  const char *listen)
{
	const char *settings[][2] = {
		{ "name", name }, { "roles", role }, { "listen", listen }, { "seeds", SEEDS }
	};
	brant_config *config = brant_config_create();
	brant_sim_plan plan = { config, (const brant_module *[]){ &hello_module, NULL } };
	brant_sim_node *node;

	must(config ? 0 : -1, "make a config");
	for (unsigned i = 0; i < sizeof(settings) / sizeof(*settings); i++)
		must(brant_config_set(config, settings[i][0], settings[i][1], &error), "configure");
	must(brant_sim_add(sim, &plan, &node, &error), "start a node");
	brant_config_destroy(config);
	return node;
}

static void greet_four_times(brant_ctx *ctx, brant_ref greeters)
{
	printf("the greeters count");
	for (unsigned i = 0; i < 4; i++) {
		const brant_msg *reply;

		must(brant_ask_wait(ctx,
				    &(brant_letter){ .to = greeters, BRANT_BODY(greet, "you") },
				    &reply),
		     "greet");
		printf(" %u", (unsigned)BRANT_AS(reply, greeting)->count);
	}
	printf("\n");
}

int main(void)
{
	brant_router group = { .routing = BRANT_ROUND_ROBIN,
			       .members = BRANT_ALL_MEMBERS,
			       .role = "back",
			       .paths = (const char *[]){ "/user/greeter" },
			       .path_count = 1 };
	brant_sim_node *east;
	brant_ref greeters, listener;
	brant_ctx *front;
	brant_sim *sim;

	must(brant_sim_create(NULL, &sim, &error), "simulate");
	front = brant_sim_ctx(add_member(sim, "door", "front", "127.0.0.1:7000"));
	add_member(sim, "west", "back", "127.0.0.2:7000");
	east = add_member(sim, "east", "back", "127.0.0.3:7000");
	must(brant_sim_run(sim, BRANT_SECONDS(5), &error), "form a cluster");

	must(brant_spawn(front, &herald, NULL, &listener), "spawn the herald");
	must(brant_spawn(front, NULL, &(brant_spawn_options){ .router = &group }, &greeters),
	     "spawn the router");
	must(brant_sim_run(sim, BRANT_MS(1), &error), "wait");
	greet_four_times(front, greeters);

	must(brant_sim_crash(east, &error), "crash");
	must(brant_sim_run(sim, BRANT_SECONDS(10), &error), "wait");
	greet_four_times(front, greeters);
	brant_stop(front, listener);
	must(brant_sim_finish(sim, &error), "finish");
	return 0;
}
