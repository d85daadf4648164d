/* What a program learns of its node without the control socket. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <brant/metrics.h>

#include "mgmt/node/node.h"
#include "tests/support/suite.h"

#define TRIES_MAX 6000
#define PAUSE_US 10000

static bool await(int (*check)(brant_node *, brant_error *), brant_node *node, int wanted,
		  const char *words)
{
	for (int i = 0; i < TRIES_MAX; i++) {
		brant_error why = { "" };

		if (check(node, &why) == wanted && strstr(why.text, words))
			return true;
		usleep(PAUSE_US);
	}
	return false;
}

TEST(a_stuck_management_thread_fails_both_checks_until_it_moves_again)
{
	brant_config *config = brant_config_create();
	brant_node *node;

	REQUIRE(brant_config_set(config, "watchdog.live_timeout", "200ms", NULL) == 0);
	REQUIRE(brant_config_set(config, "log.level", "error", NULL) == 0);
	REQUIRE(brant_config_set(config, "cpus", "none", NULL) == 0);
	REQUIRE(brant_node_start(config, &node, NULL) == 0);
	CU_ASSERT(await(brant_node_check_ready, node, 0, ""));

	pthread_mutex_lock(&node->monitor.lock); /* The thread takes it once a second. */
	CU_ASSERT(await(brant_node_check_live, node, -ETIMEDOUT, "management thread"));
	CU_ASSERT(await(brant_node_check_ready, node, -ETIMEDOUT, "management thread"));
	pthread_mutex_unlock(&node->monitor.lock);

	CU_ASSERT(await(brant_node_check_live, node, 0, ""));
	CHECK_EQUAL(brant_node_stop(node), 0);
	brant_config_destroy(config);
}

TEST(a_node_that_does_not_listen_has_no_metrics_of_a_link)
{
	brant_config *config = brant_config_create();
	brant_node *node;
	char *text;

	REQUIRE(brant_config_set(config, "log.level", "error", NULL) == 0);
	REQUIRE(brant_config_set(config, "cpus", "none", NULL) == 0);
	REQUIRE(brant_node_start(config, &node, NULL) == 0);
	REQUIRE(brant_metrics_text(brant_node_system(node), &text) > 0);
	CU_ASSERT(strstr(text, "link=\"none\"} 1\n") && strstr(text, "\nbrant_actors "));
	CU_ASSERT(!strstr(text, "brant_link_") && !strstr(text, "brant_remoting_"));
	free(text);
	CHECK_EQUAL(brant_node_stop(node), 0);
	brant_config_destroy(config);
}

TEST(a_system_with_no_node_has_no_metrics)
{
	brant_system *system;
	char *text;

	REQUIRE(system_create(&(struct system_config){ 0 }, &system, NULL) == 0);
	CHECK_EQUAL(brant_metrics_text(system, &text), -ENOTSUP);
	CU_ASSERT_PTR_NULL(text);
	system_destroy(system);
}
