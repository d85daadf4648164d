#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mgmt/discovery/seeds.h"
#include "tests/mgmt/discovery/dnsmasq.h"
#include "tests/support/suite.h"

#define PATIENCE_NS BRANT_SECONDS(30)
#define TEXTS(...)                                \
	.texts = (const char *[]){ __VA_ARGS__ }, \
	.count = ARRAY_COUNT(((const char *[]){ __VA_ARGS__ }))
#define RUN_UNTIL(condition)                                             \
	for (uint64_t end_ns = uv_hrtime() + PATIENCE_NS; !(condition);) \
	turn(end_ns)

static struct {
	struct dnsmasq server;
	uv_loop_t loop;
	int log_fd;
	struct log *log;
	struct seeds *seeds;
	bool closes_at_change;

	unsigned changes;
	unsigned count;
	bool is_complete;
	char list[SEEDS_MAX * NET_ADDRESS_TEXT_BYTES + 1];
} world;

static void on_change(void *argument, const uint64_t *addresses, unsigned count, bool is_complete)
{
	char text[NET_ADDRESS_TEXT_BYTES], *at = world.list;

	(void)argument;
	world.changes++;
	world.count = count;
	world.is_complete = is_complete;
	*at = '\0';
	for (unsigned i = 0; i < count; i++) {
		struct net_address address = { .ip = addresses[i] >> 16, .port = addresses[i] };

		at += sprintf(at, "%s%s", i ? " " : "", net_address_format(address, text));
	}
	if (world.closes_at_change) {
		seeds_close(world.seeds);
		world.seeds = NULL;
	}
}

static void begin(const char *records, struct seeds_config config)
{
	static const char *const no_domains[] = { NULL };

	memset(&world, 0, sizeof(world));
	dnsmasq_serve(&world.server, records);
	world.log_fd = memfd_create("log", MFD_CLOEXEC);
	REQUIRE(log_open(&(struct log_config){ .fd = world.log_fd, .synchronous = true },
			 &world.log, NULL) == 0);
	REQUIRE(uv_loop_init(&world.loop) == 0);
	config.loop = &world.loop;
	config.log = world.log;
	config.changed = on_change;
	config.name_servers = world.server.address_text;
	config.search_domains = config.search_domains ? config.search_domains : no_domains;
	config.refresh_min_ns = config.refresh_min_ns ? config.refresh_min_ns : BRANT_MS(10);
	config.refresh_max_ns = config.refresh_max_ns ? config.refresh_max_ns : BRANT_MS(40);
	REQUIRE(seeds_open(&config, &world.seeds, NULL) == 0);
}

static void end(void)
{
	seeds_close(world.seeds);
	uv_run(&world.loop, UV_RUN_NOWAIT);
	CHECK_EQUAL(uv_loop_close(&world.loop), 0);
	log_close(world.log);
	close(world.log_fd);
	dnsmasq_stop(&world.server);
}

static void turn(uint64_t end_ns)
{
	if (uv_hrtime() > end_ns) {
		char log[2048] = "";

		if (pread(world.log_fd, log, sizeof(log) - 1, 0) >= 0)
			printf("\nthe list is \"%s\", and the log:\n%s", world.list, log);
		suite_fail("the wait ends", __FILE__, __LINE__);
	}
	uv_run(&world.loop, UV_RUN_NOWAIT);
	usleep(500);
}

static void run_for(uint64_t duration_ns)
{
	uint64_t until_ns = uv_hrtime() + duration_ns;

	RUN_UNTIL(uv_hrtime() > until_ns);
}

static void await(const char *list, bool is_complete)
{
	RUN_UNTIL(!strcmp(world.list, list) && world.is_complete == is_complete);
}

static unsigned logged(const char *text)
{
	return count_in_file(world.log_fd, text);
}

static unsigned asked(const char *text)
{
	return dnsmasq_count(&world.server, text);
}

/** Node N has the address 10.0.0.N, both under all.test and as a target of _b._udp.test. */
static const char *many_nodes(unsigned count)
{
	static char records[32768];
	char *at = records;

	for (unsigned i = 1; i <= count; i++)
		at += sprintf(at,
			      "host-record=all.test,10.0.0.%u\nhost-record=n%03u.test,10.0.0.%u\n"
			      "srv-host=_b._udp.test,n%03u.test,7\n",
			      i, i, i, i);
	return records;
}

TEST(the_forms_are_checked)
{
	const char *right[] = { "10.0.0.1:7470",          "a:1",
				"A-1.b_c.example.:65535", "srv:7470",
				"srv:_b._udp.test",       "SRV:b.test.",
				"10-0-0-1.pod:7" };
	const char *wrong[] = { "",
				":",
				":7",
				"a",
				"a:",
				"a:0",
				"a:65536",
				"a:-1",
				"a:7x",
				"a:7:7",
				"a:99999999999999999999999",
				"10.0.0.1",
				"10.0.0.256:7",
				"10.0.1:7",
				"0.0.0.0:7",
				"224.0.0.1:7",
				"[::1]:7",
				"a..b:7",
				".:7",
				".a:7",
				"a b:7",
				"a\n:7",
				"srv:",
				"srv:.",
				"srv:a:7",
				"srv:10.0.0.1",
				"http://a:7" };
	char text[300];

	for (unsigned i = 0; i < ARRAY_COUNT(right); i++)
		CHECK_TEXT(seed_check(right[i]) ? "refused" : right[i], right[i]);
	for (unsigned i = 0; i < ARRAY_COUNT(wrong); i++)
		CHECK_TEXT(seed_check(wrong[i]) ? wrong[i] : "accepted", wrong[i]);
	for (int size = 63; size <= 64; size++) {
		sprintf(text, "a%0*d:7", size - 1, 0);
		CHECK_EQUAL(!seed_check(text), size == 63);
		sprintf(text, "%063d.%063d.%063d.a%0*d.:7", 0, 0, 0, size - 3, 0);
		CHECK_EQUAL(!seed_check(text), size == 63);
	}
}

TEST(a_bad_list_is_refused)
{
	struct seeds *seeds;
	brant_error error;

	CHECK_EQUAL(
		seeds_open(&(struct seeds_config){ TEXTS("10.0.0.1:7", "b:0") }, &seeds, &error),
		-EINVAL);
	CHECK_TEXT(error.text, "bad seed 'b:0': write a port from 1 to 65535");
	CHECK_EQUAL(seeds_open(&(struct seeds_config){ .count = SEEDS_MAX + 1 }, &seeds, &error),
		    -EINVAL);
}

TEST(no_seeds_are_a_complete_list)
{
	begin("", (struct seeds_config){ 0 });
	CHECK_EQUAL(world.changes, 0);
	await("", true);
	end();
}

TEST(all_forms_make_one_sorted_list)
{
	begin("host-record=all.test,10.0.0.3\nhost-record=all.test,10.0.0.1\n"
	      "host-record=b.test,10.0.0.2\ncname=alias.test,b.test\n"
	      "srv-host=_b._udp.test,all.test,7\nsrv-host=_b._udp.test,alias.test,8",
	      (struct seeds_config){ TEXTS("10.0.0.9:7", "all.test:7", "alias.test:9", "10.0.0.1:7",
					   "srv:_b._udp.test", "localhost:5") });
	RUN_UNTIL(world.is_complete);
	CHECK_TEXT(world.list,
		   "10.0.0.1:7 10.0.0.2:8 10.0.0.2:9 10.0.0.3:7 10.0.0.9:7 127.0.0.1:5");
	world.changes = 0;
	RUN_UNTIL(asked("query[SRV]") > 4);
	CHECK_EQUAL(world.changes, 0);
	end();
}

TEST(search_domains_apply_to_relative_names_alone)
{
	begin("host-record=a.two.test,10.0.0.1\nsrv-host=_b._udp.two.test,a.two.test,8",
	      (struct seeds_config){ TEXTS("a:7", "srv:_b._udp", "a.:9"),
				     .search_domains =
					     (const char *[]){ "one.test", "two.test", NULL } });
	await("10.0.0.1:7 10.0.0.1:8", false);
	RUN_UNTIL(logged("cannot resolve a.: there is no such name"));
	end();
}

TEST(a_list_is_incomplete_until_every_name_resolves)
{
	begin("host-record=a.test,10.0.0.1",
	      (struct seeds_config){ TEXTS("a.test:7", "b.test:7") });
	await("10.0.0.1:7", false);
	RUN_UNTIL(asked("query[A] b.test") > 3);
	CHECK_EQUAL(logged("cannot resolve b.test: there is no such name (NXDOMAIN)"), 1);
	dnsmasq_serve(&world.server, "host-record=a.test,b.test,10.0.0.1");
	await("10.0.0.1:7", true);
	CHECK_EQUAL(logged("b.test resolves now"), 1);
	end();
}

TEST(a_target_with_no_address_makes_the_list_incomplete)
{
#define SERVICE "srv-host=s.test,a.test,7\nsrv-host=s.test,b.test,7\nhost-record=a.test,10.0.0.1\n"
	begin(SERVICE, (struct seeds_config){ TEXTS("srv:s.test") });
	await("10.0.0.1:7", false);
	RUN_UNTIL(logged("cannot resolve b.test, a target of s.test: there is no such name"));
	dnsmasq_serve(&world.server, SERVICE "host-record=b.test,10.0.0.2");
	await("10.0.0.1:7 10.0.0.2:7", true);
	dnsmasq_serve(&world.server, SERVICE);
	await("10.0.0.1:7 10.0.0.2:7", false);
	dnsmasq_serve(&world.server, "srv-host=s.test,c.test,7\nhost-record=c.test,10.0.0.3");
	await("10.0.0.3:7", true);
	end();
}

TEST(empty_answers_are_logged_once_and_give_no_list)
{
	begin("txt-record=text.test,x\nsrv-host=none.test\nhost-record=group.test,224.0.0.1",
	      (struct seeds_config){
		      TEXTS("text.test:7", "srv:text.test", "srv:none.test", "group.test:7") });
	RUN_UNTIL(logged("the answer is empty") >= 4 && asked("query[") > 20);
	CHECK_EQUAL(logged("text.test: the answer is empty; give the name A records"), 1);
	CHECK_EQUAL(logged("text.test: the answer is empty; give the name SRV records"), 1);
	CHECK_EQUAL(logged("none.test: the answer is empty"), 1);
	CHECK_EQUAL(logged("group.test: the answer is empty"), 1);
	CHECK_EQUAL(world.changes, 0);
	end();
}

TEST(the_last_answer_outlasts_every_failure)
{
	begin("host-record=a.test,10.0.0.1",
	      (struct seeds_config){ TEXTS("a.test:7"), .timeout_ns = BRANT_MS(50) });
	await("10.0.0.1:7", true);
	kill(world.server.pid, SIGSTOP);
	RUN_UNTIL(logged("a.test: the query timed out"));
	dnsmasq_stop(&world.server);
	RUN_UNTIL(logged("a.test: the name servers are down"));
	dnsmasq_serve(&world.server, "");
	RUN_UNTIL(logged("a.test: there is no such name"));
	CHECK_EQUAL(world.changes, 1);
	dnsmasq_serve(&world.server, "host-record=a.test,10.0.0.2");
	await("10.0.0.2:7", true);
	end();
}

TEST(large_answers_come_whole_up_to_the_limit)
{
	static const char *const texts[] = { "all.test:7", "srv:_b._udp.test" };
	char full[sizeof(world.list)];

	for (unsigned i = 0; i < ARRAY_COUNT(texts); i++) {
		begin(many_nodes(SEEDS_MAX),
		      (struct seeds_config){ .texts = texts + i, .count = 1 });
		RUN_UNTIL(world.is_complete);
		CHECK_EQUAL(world.count, SEEDS_MAX);
		memcpy(full, world.list, sizeof(full));
		dnsmasq_serve(&world.server, many_nodes(200));
		RUN_UNTIL(logged("more than 64 addresses"));
		run_for(BRANT_MS(100));
		CHECK_EQUAL(logged("more than 64 addresses"), 1);
		CHECK_TEXT(world.list, full);
		CHECK_EQUAL(world.is_complete, false);
		end();
	}
}

TEST(lookups_follow_the_ttl_within_bounds_and_failures_back_off)
{
	uint64_t start_ns = uv_hrtime(), spent_ms;

	begin("local-ttl=1\nhost-record=zero.test,10.0.0.1,0\nhost-record=long.test,10.0.0.2,9999\n"
	      "srv-host=s.test,target.test,7\nhost-record=target.test,10.0.0.3,9999\n"
	      "cname=alias.test,target.test,1",
	      (struct seeds_config){ TEXTS("zero.test:7", "long.test:7", "srv:s.test",
					   "alias.test:7", "missing.test:7"),
				     .timeout_ns = PATIENCE_NS, .refresh_min_ns = BRANT_MS(100),
				     .refresh_max_ns = BRANT_SECONDS(1000) });
	RUN_UNTIL(logged("missing.test") && asked("query[SRV] s.test") > 1 &&
		  asked("query[A] alias.test") > 1);
	spent_ms = (uv_hrtime() - start_ns) / BRANT_MS(1) + 20;
	CU_ASSERT(spent_ms >= 1000);
	CHECK_EQUAL(asked("query[A] long.test"), 1);
	CU_ASSERT(asked("query[A] zero.test") <= 1 + spent_ms / 100);
	CU_ASSERT(25 * ((UINT64_C(1) << (asked("query[A] missing.test") - 1)) - 1) <= spent_ms);
	end();

	begin("host-record=long.test,10.0.0.2,9999", (struct seeds_config){ TEXTS("long.test:7") });
	RUN_UNTIL(asked("query[A] long.test") > 2);
	end();
}

TEST(it_closes_with_queries_unanswered)
{
	begin("", (struct seeds_config){ TEXTS("10.0.0.1:7", "a.test:7", "srv:s.test") });
	kill(world.server.pid, SIGSTOP);
	run_for(BRANT_MS(20));
	CHECK_TEXT(world.list, "10.0.0.1:7");
	end();
}

TEST(it_closes_from_its_callback)
{
	begin(many_nodes(3), (struct seeds_config){ TEXTS("all.test:7", "srv:_b._udp.test") });
	world.closes_at_change = true;
	RUN_UNTIL(!uv_loop_alive(&world.loop));
	CHECK_EQUAL(world.changes, 1);
	end();
}
