#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/link/udp.h"
#include "mgmt/control/socket.h"
#include "mgmt/node/node.h"
#include "tests/support/suite.h"

static void mirror_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
}

static const brant_actor_type mirror = { .name = "mirror", .receive = mirror_receive };

/* Spawn /user/mirror on @p host, and ask it from @p asker by @p path. */
static void check_round_trip(brant_node *asker, brant_node *host, const char *path)
{
	brant_letter letter = { .path = path,
				.type = BRANT_JSON,
				.data = "42",
				.size = 2,
				.timeout_ns = BRANT_SECONDS(60) };
	const brant_msg *reply;
	brant_ctx *ctx;

	REQUIRE(brant_attach(brant_node_system(host), &ctx) == 0);
	CHECK_EQUAL(brant_spawn(ctx, &mirror, &(brant_spawn_options){ .name = "mirror" }, NULL), 0);
	brant_detach(ctx);
	REQUIRE(brant_attach(brant_node_system(asker), &ctx) == 0);
	REQUIRE(brant_ask_wait(ctx, &letter, &reply) == 0);
	REQUIRE(reply->size == 2 && !memcmp(brant_msg_data(reply), "42", 2));
	brant_detach(ctx);
}

static size_t open_descriptors(void)
{
	glob_t found;
	size_t count;

	REQUIRE(glob("/proc/self/fd/*", 0, NULL, &found) == 0);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void set(brant_config *config, const char *key, const char *value)
{
	REQUIRE(brant_config_set(config, key, value, NULL) == 0);
}

/* A node on two free ports, with a control socket named after the first. */
static brant_config *listening_config(void)
{
	struct udp_config udp = { .address.ip = 0x7F000001, .queue_count = 2 };
	brant_config *config = brant_config_create();
	char text[64];
	struct link *link;

	REQUIRE(udp_link_open(&udp, &link, NULL) == 0);
	set(config, "listen", net_address_format(link->address, text));
	snprintf(text, sizeof(text), "/tmp/brant-node-%d-%u.sock", getpid(), link->address.port);
	link->close(link);
	set(config, "control", text);
	set(config, "log.level", "error");
	return config;
}

static brant_node *start(const brant_config *config)
{
	brant_error error = { "" };
	brant_node *node;

	brant_node_start(config, &node, &error);
	CHECK_TEXT(error.text, "");
	REQUIRE(node);
	return node;
}

TEST(by_default_a_node_has_no_sockets)
{
	brant_node *node = start(NULL);

	REQUIRE(!node->remoting && !node->link && !node->config->control);
	check_round_trip(node, node, "brant://local/user/mirror");
	CHECK_EQUAL(brant_node_stop(node), 0);
}

TEST(a_node_starts_again_and_again_and_leaves_nothing)
{
	brant_config *config = listening_config();
	size_t descriptors;

	brant_node_stop(start(config)); /* Libraries keep some from their first use. */
	descriptors = open_descriptors();
	for (int i = 0; i < 5; i++) {
		brant_node *node = start(config);

		CHECK_EQUAL(access(config->control, F_OK), 0);
		check_round_trip(node, node, "/user/mirror");
		CHECK_EQUAL(brant_node_stop(node), 0);
		CHECK_EQUAL(access(config->control, F_OK), -1);
	}
	CHECK_EQUAL(open_descriptors(), descriptors);
	brant_config_destroy(config);
}

TEST(a_start_that_fails_at_any_step_leaves_nothing)
{
	static const char *const faults[][4] = {
		{ "port_address", "10.0.0.1/24", "name", "config" },
		{ "cpus", "9999", "name", "cpus" },
		{ "control", "/dev/null/brant.sock", "name", "control" },
		{ "memory.budget", "4MiB", "lcores", "2" },
		{ "port", "net_memif0,role=neither", "port_address", "10.0.0.1/24" },
		{ "key_file", "/proc/sys/kernel/ostype", "name", "remoting" },
		{ "modules", "/dev/null/absent.so", "name", "modules" },
	};
	brant_config *config = listening_config();
	size_t descriptors = 0;

	/* The first round lets libraries make what they keep. */
	for (size_t i = 0; i < 2 * ARRAY_COUNT(faults); i++) {
		const char *const *fault = faults[i % ARRAY_COUNT(faults)];
		brant_config *faulty = config_copy(config);
		brant_error error = { "" };
		brant_node *node;

		set(faulty, "cpus", "none");
		set(faulty, fault[0], fault[1]);
		set(faulty, fault[2], fault[3]);
		REQUIRE(brant_node_start(faulty, &node, &error) < 0 && !node && *error.text);
		CHECK_EQUAL(access(config->control, F_OK), -1);
		if (i < ARRAY_COUNT(faults))
			descriptors = open_descriptors();
		CHECK_EQUAL(open_descriptors(), descriptors);
		brant_config_destroy(faulty);
	}
	CHECK_EQUAL(brant_node_stop(start(config)), 0);
	brant_config_destroy(config);
}

TEST(the_default_socket_is_never_in_a_folder_that_is_not_the_users)
{
	char folder[] = "/tmp/brant-runtime-XXXXXX", path[PATH_MAX], expected[PATH_MAX];

	REQUIRE(mkdtemp(folder));
	setenv("XDG_RUNTIME_DIR", folder, true);
	snprintf(expected, sizeof(expected), "%s/brant.sock", folder);
	CHECK_TEXT(control_default_path(path), expected);
	rmdir(folder);
	snprintf(expected, sizeof(expected), "/tmp/brant-%u.sock", geteuid());
	CHECK_TEXT(control_default_path(path), expected);
	setenv("XDG_RUNTIME_DIR", geteuid() ? "/" : folder, true);
	CHECK_TEXT(control_default_path(path), expected);
}

TEST(two_nodes_in_one_process_meet)
{
	brant_config *first = listening_config(), *second;
	brant_node *app, *access;

	set(first, "name", "app");
	app = start(first);
	second = listening_config();
	set(second, "peers", first->listen);
	access = start(second);
	brant_config_destroy(first);
	brant_config_destroy(second);
	check_round_trip(access, app, "brant://app/user/mirror");
	CHECK_EQUAL(brant_node_stop(app), 0);
	CHECK_EQUAL(brant_node_stop(access), 0);
}
