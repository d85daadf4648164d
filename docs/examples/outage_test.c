/* Two simulated nodes: one asks the other's greeter through loss, a partition and a crash. */
#include <err.h>
#include <stdio.h>

#include <brant/sim.h>

#include "hello.h"

#define SEEDS 20

extern const brant_module hello_module;

static brant_error error;

static void check(int rc)
{
	if (rc < 0)
		errx(1, "%s", error.text);
}

static brant_sim_node *add_node(brant_sim *sim, const char *name, const char *listen)
{
	const brant_module *modules[] = { &hello_module, NULL };
	brant_config *config = brant_config_create();
	brant_sim_node *node;

	if (!config)
		errx(1, "out of memory");
	check(brant_config_set(config, "name", name, &error));
	check(brant_config_set(config, "listen", listen, &error));
	check(brant_config_set(config, "peers", "127.0.0.1:7000", &error));
	check(brant_sim_add(sim, &(brant_sim_plan){ .config = config, .modules = modules }, &node,
			    &error));
	brant_config_destroy(config);
	return node;
}

static void greet_server(brant_probe *probe)
{
	brant_probe_send(probe, &(brant_letter){ .path = "brant://server/user/greeter",
						 BRANT_BODY(greet, "you") });
}

static void test_outages(uint64_t seed)
{
	brant_probe_options patient = { .within_ns = BRANT_SECONDS(30) };
	brant_sim_node *server, *client;
	brant_probe *probe;
	brant_sim *sim;

	check(brant_sim_create(&(brant_sim_options){ .seed = seed }, &sim, &error));
	check(brant_sim_set_link(sim, NULL, NULL,
				 &(brant_sim_link){ .loss = 0.05, .jitter_ns = BRANT_MS(2) },
				 &error));
	server = add_node(sim, "server", "127.0.0.1:7000");
	client = add_node(sim, "client", "127.0.0.2:7000");
	if (brant_probe_create(brant_sim_ctx(client), &patient, &probe) < 0)
		errx(1, "cannot make a probe");

	greet_server(probe);
	check(BRANT_EXPECT(probe, &error, BRANT_BODY(greeting, 1, "Hello, you!")));

	/* A short partition only delays the answer. */
	brant_sim_cut(sim, server, client);
	greet_server(probe);
	check(brant_expect_nothing(probe, BRANT_SECONDS(2), &error));
	brant_sim_heal(sim, NULL, NULL);
	check(BRANT_EXPECT(probe, &error, BRANT_BODY(greeting, 2, "Hello, you!")));

	/* After a crash the path works again, and the greeter counts from the start. */
	check(brant_sim_crash(server, &error));
	check(brant_sim_restart(server, NULL, &error));
	check(brant_sim_run(sim, BRANT_SECONDS(5), &error));
	greet_server(probe);
	check(BRANT_EXPECT(probe, &error, BRANT_BODY(greeting, 1, "Hello, you!")));

	brant_probe_destroy(probe);
	check(brant_sim_finish(sim, &error));
}

int main(void)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		test_outages(seed);
	printf("the greeter answered under %d seeds\n", SEEDS);
	return 0;
}
