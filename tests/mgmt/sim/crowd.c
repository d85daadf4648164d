#include "tests/mgmt/sim/crowd.h"

#include <stdio.h>

#include <brant/cluster.h>

#define ADDRESS "127.0.0.%u:7000"

struct crowd crowd;

static brant_error error;

static void succeed(int rc)
{
	CHECK_TEXT(rc < 0 ? error.text : "", "");
	REQUIRE(rc >= 0);
}

void crowd_form(uint64_t seed, const char *const *roles, unsigned count, const brant_module *module,
		const char *const *settings)
{
	char seeds[CROWD_MAX * sizeof(ADDRESS)], *end = seeds;

	for (unsigned i = 0; i < count; i++)
		end += sprintf(end, "%s" ADDRESS, i ? "," : "", i + 1);
	succeed(brant_sim_create(&(brant_sim_options){ .seed = seed }, &crowd.sim, &error));
	for (unsigned i = 0; i < count; i++) {
		const brant_module *modules[] = { module, NULL };
		brant_config *config = brant_config_create();
		char listen[32];

		REQUIRE(config);
		sprintf(listen, ADDRESS, i + 1);
		succeed(brant_config_set(config, "name", (char[]){ (char)('a' + i), 0 }, &error));
		succeed(brant_config_set(config, "listen", listen, &error));
		succeed(brant_config_set(config, "seeds", seeds, &error));
		if (*roles[i])
			succeed(brant_config_set(config, "roles", roles[i], &error));
		for (const char *const *at = settings; at && *at; at += 2)
			succeed(brant_config_set(config, at[0], at[1], &error));
		succeed(brant_sim_add(crowd.sim, &(brant_sim_plan){ config, modules },
				      &crowd.nodes[i], &error));
		brant_config_destroy(config);
	}
	crowd_run(BRANT_SECONDS(5));
	for (unsigned i = 0; i < count; i++)
		REQUIRE(brant_members(crowd_ctx(i), NULL, 0) == (int)count);
}

void crowd_run(uint64_t duration_ns)
{
	succeed(brant_sim_run(crowd.sim, duration_ns, &error));
}

void crowd_finish(void)
{
	succeed(brant_sim_finish(crowd.sim, &error));
}
