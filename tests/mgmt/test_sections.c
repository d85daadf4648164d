#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mgmt/config/config.h"
#include "mgmt/config/layout.h"
#include "tests/support/suite.h"

#define LCORES 4
#define LONG_PATH "/user/A.b/x]y=z;/a-name-that-goes-on-for-longer-than-an-ini-parser-expects"

static brant_config *config;
static struct layout layout;
static brant_error error;

static int load(const char *text)
{
	int fd = memfd_create("config", 0);
	char path[64];
	int rc;

	REQUIRE(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	config = brant_config_create();
	layout = (struct layout){ 0 };
	rc = brant_config_read(config, path, &error);
	close(fd);
	return rc ?: layout_read(&layout, &config->entries, LCORES, &error);
}

static void unload(void)
{
	layout_free(&layout);
	brant_config_destroy(config);
}

TEST(every_key_reaches_the_system)
{
	const struct deployment *pool, *group;

	REQUIRE(load("\xEF\xBB\xBF[" LONG_PATH "] # [comment]\r\n"
		     "dispatcher = Fast.1\nmailbox = Bounded_Priority\nmailbox-capacity = 5\n"
		     "stash_capacity = 6\nurgent = a, b\nurgent = c\nrouter = consistent-hashing\n"
		     "pool_size = 3\npool_min = 2\npool_max = 4\nhash_field = id\n"
		     "[ Dispatcher  Fast.1 ]\nlcores = 1 - 2, 3\n"
		     "[node]\ndispatcher.blocking.threads = 3\n"
		     "/user/g.router = tail-chopping\n"
		     "[/user/g]\nroutees = /user/a, brant://n/user/b\nwithin = 1s\ninterval = 5ms\n"
		     "[/user/blank]\nmailbox =\n") == 0);
	REQUIRE(layout.dispatcher_count == 2 && layout.deployment_count == 2);
	CHECK_TEXT(layout.dispatchers[0].name, "Fast.1");
	CHECK_EQUAL(layout.dispatchers[0].lcores, 0xe);
	CHECK_EQUAL(layout.dispatchers[1].threads, 3);
	pool = &layout.deployments[0];
	group = &layout.deployments[1];
	CHECK_TEXT(pool->path, LONG_PATH);
	CHECK_TEXT(pool->dispatcher, "Fast.1");
	REQUIRE(pool->has_mailbox && pool->mailbox == BRANT_MAILBOX_BOUNDED_PRIORITY);
	REQUIRE(pool->mailbox_capacity == 5 && pool->stash_capacity == 6);
	REQUIRE(pool->urgent_type_count == 3 && !strcmp(pool->urgent_types[2], "c"));
	REQUIRE(pool->router.routing == BRANT_CONSISTENT_HASHING && pool->router.size == 3);
	REQUIRE(pool->router.size_min == 2 && pool->router.size_max == 4);
	CHECK_TEXT(pool->router.hash_field, "id");
	REQUIRE(!group->has_mailbox && group->router.routing == BRANT_TAIL_CHOPPING);
	REQUIRE(group->router.path_count == 2 && group->router.within_ns == BRANT_SECONDS(1));
	CHECK_EQUAL(group->router.interval_ns, BRANT_MS(5));
	unload();
}

TEST(every_mistake_is_named_with_its_line)
{
	static const char *const cases[][2] = {
		{ "[/user/a]\nmailbx = 1", ":2: unknown key 'mailbx' in [/user/a]; did you mean" },
		{ "[/user/a]\nb.mailbox = bounded", ":2: unknown key 'b.mailbox' in [/user/a]" },
		{ "/user/a = 1", ":1: '/user/a' is a path with no key" },
		{ "\n[user/a]", ":2: wrong section 'user/a'; write a path such as" },
		{ "[/user/a/]", ":1: wrong section" },
		{ "[/user/a#1]", ":1: wrong section" },
		{ "[brant://n/user/a]", ":1: wrong section" },
		{ "[/user]", ":1: wrong section '/user'; write a path below" },
		{ "[/usr/a]", ":1: wrong section '/usr/a'; write a path below" },
		{ "[dispatcher]", ":1: wrong section 'dispatcher'; give each" },
		{ "[dispatcher.pinned]", ":1: wrong section 'dispatcher.pinned'; that dispatcher" },
		{ "[/user/a]\nmailbox = bounded\n[/user/a]\nMailbox = priority",
		  ":4: /user/a.mailbox is already set on line 2" },
		{ "[dispatcher.a]\nlcores = 2-1", ":2: wrong value '2-1' for dispatcher.a.lcores" },
		{ "[dispatcher.a]\nlcores = 4", ":2: [dispatcher.a]: there is no lcore 4" },
		{ "[dispatcher.a]\nlcores = 0-3", ":2: [dispatcher.a]: no lcore is left" },
		{ "[dispatcher.a]\nlcores = 1\nthreads = 1",
		  ":3: [dispatcher.a]: a dispatcher has" },
		{ "[dispatcher.blocking]\nlcores = 1",
		  ":2: [dispatcher.blocking]: this is a pool" },
		{ "dispatcher.a.lcores = 1\ndispatcher.b.lcores = 1-2",
		  ":2: [dispatcher.b]: lcore 1 belongs to the dispatcher a" },
		{ "[/user/a]\ndispatcher = pined",
		  ":2: [/user/a]: there is no dispatcher 'pined'; did you mean 'pinned'?" },
		{ "[/user/a]\ndispatcher = disk",
		  ":2: [/user/a]: there is no dispatcher 'disk'; give" },
		{ "[/user/a]\ndispatcher = calling-thread", ":2: [/user/a]: a top-level actor" },
		{ "[/user/a]\nmailbox_capacity = 1",
		  ":2: [/user/a]: mailbox_capacity has no effect" },
		{ "[/user/a]\nmailbox = bounded\nurgent = a",
		  ":3: [/user/a]: urgent has no effect" },
		{ "[/user/a]\nmailbox = priority\nurgent = a,b,c,d,e,f,g,h,i",
		  ":3: [/user/a]: list" },
		{ "[/user/a]\npool_size = 1", ":2: [/user/a]: pool_size has no effect" },
		{ "[/user/a]\nrouter = random", ":2: [/user/a]: the router has no routees" },
		{ "[/user/a]\nrouter = random\npool_min = 1", ":3: [/user/a]: pool_min has no" },
		{ "[/user/a]\nrouter = random\nwithin = 1s", ":3: [/user/a]: within has no" },
		{ "[/user/a]\nrouter = random\ninterval = 1s", ":3: [/user/a]: interval has no" },
		{ "[/user/a]\nrouter = random\nhash_field = a",
		  ":3: [/user/a]: hash_field has no" },
		{ "[/user/a]\nrouter = random\nroutees = /user/*", ":3: wrong value '/user/*'" },
		{ "[/user/a]\nrouter = consistent-hashing\npool_size = 1025",
		  ":3: [/user/a]: the pool is too large" },
		{ "[/user/a]\nrouter = random\nroutees = b", ":3: wrong value 'b'" },
		{ "[/user/a]\nrouter = random\nroutees = /user/a", ":3: [/user/a]: the router is" },
		{ "[/user/a]\nrouter = random\npool_size = 1\nroutees = /user/b",
		  ":4: [/user/a]: a pool spawns" },
		{ "[/user/a]\nrouter = random\npool_min = 3\npool_max = 2",
		  ":3: [/user/a]: pool_min is above" },
		{ "[/user/a]\nrouter = random\npool_size = 3\npool_max = 2",
		  ":3: [/user/a]: pool_size is where the pool starts; give from 1 to 2" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		CHECK_EQUAL(load(cases[i][0]), -EINVAL);
		if (!strstr(error.text, cases[i][1]))
			CHECK_TEXT(error.text, cases[i][1]);
		unload();
	}
}

TEST(a_program_sets_them_too_up_to_the_limit)
{
	char key[64];

	REQUIRE(load("[/user/A.b]\nmailbox = bounded") == 0);
	CHECK_EQUAL(brant_config_set(config, "/user/A.b.mailbox", "big", NULL), -EINVAL);
	CHECK_EQUAL(brant_config_set(config, "/user/A.b.box", "bounded", NULL), -ENOENT);
	CHECK_EQUAL(brant_config_set(config, "/user/A.b.MAILBOX", " priority", NULL), 0);
	for (unsigned i = 2; i <= SECTION_ENTRIES_MAX; i++) {
		snprintf(key, sizeof(key), "/user/a.%u.mailbox", i % 10);
		CHECK_EQUAL(brant_config_set(config, key, "bounded", NULL),
			    i < SECTION_ENTRIES_MAX ? 0 : -EINVAL);
	}
	layout_free(&layout);
	layout = (struct layout){ 0 };
	REQUIRE(layout_read(&layout, &config->entries, LCORES, NULL) == 0);
	CHECK_EQUAL(layout.deployment_count, 11);
	CHECK_EQUAL(layout.deployments[0].mailbox, BRANT_MAILBOX_PRIORITY);
	unload();
}
