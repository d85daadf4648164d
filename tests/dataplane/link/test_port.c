#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/link/eal.h"
#include "dataplane/link/port.h"
#include "tests/dataplane/link/traffic.h"
#include "tests/support/suite.h"

#define LCORES 4

static const struct eal_config small_eal = { EAL_HUGEPAGES_OFF, MIB(96), NULL, NULL };

/* Open host 10.0.0.@p host with whatever else @p config says. */
static int try_port(const char *device, unsigned host, struct port_config config,
		    struct link **link, brant_error *error)
{
	REQUIRE(eal_start(&small_eal, NULL) == 0);
	config.device = device;
	config.address = (struct net_address){ 0x0a000000 + host, 7000 };
	config.prefix_bits = 24;
	config.queue_count = MAX(config.queue_count, 1);
	return port_link_open(&config, link, error);
}

static const char *memif(const char *arguments)
{
	static char device[256];

	snprintf(device, sizeof(device), "net_memif0,socket=brant-test-%d,%s", getpid(), arguments);
	return device;
}

static struct link *start(struct keeper *keeper, const char *arguments, struct port_config config)
{
	unsigned host = strstr(arguments, "server") ? 1 : 2;
	brant_error error = { "" };
	struct link *link = NULL;

	try_port(memif(arguments), host, config, &link, &error);
	CHECK_TEXT(error.text, "");
	REQUIRE(link);
	keeper_start(keeper, link);
	return link;
}

static void await_state(const struct link *link, bool up)
{
	for (uint64_t end_ns = now_ns() + PATIENCE_NS; link->is_up(link) != up; usleep(1000))
		REQUIRE(now_ns() < end_ns);
}

static void check_both_ways(struct link *a, struct link *b)
{
	CU_ASSERT(stream_run(&(struct stream){ a, b, 0, 0, 3000, size_mixed, false }));
	CU_ASSERT(stream_run(&(struct stream){ b, a, 0, 0, 3000, size_full, false }));
}

static void check_refused(const char *device, struct port_config config, const char *words)
{
	brant_error error = { "" };
	struct link *link;

	CU_ASSERT(try_port(device, 1, config, &link, &error) < 0);
	if (!strstr(error.text, words))
		CHECK_TEXT(error.text, words);
}

static const struct port_config plain;

TEST(the_eal_refuses_impossible_memory_and_then_starts_without_a_trace)
{
	size_t host_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	char folder[] = "/tmp/brant-test-XXXXXX";
	cpu_set_t before, after;
	brant_error error;

	CHECK_EQUAL(eal_start(&(struct eal_config){ .memory_bytes = MIB(1) }, &error), -ENOMEM);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "from 32 MiB"));
	CHECK_EQUAL(
		eal_start(&(struct eal_config){ EAL_HUGEPAGES_ON, host_bytes, NULL, NULL }, &error),
		-ENOMEM);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "vm.nr_hugepages="));
	CU_ASSERT_FALSE(eal_is_started());

	REQUIRE(mkdtemp(folder) && setenv("RUNTIME_DIRECTORY", folder, true) == 0);
	sched_getaffinity(0, sizeof(before), &before);
	CHECK_EQUAL(eal_start(&small_eal, NULL), 0);
	sched_getaffinity(0, sizeof(after), &after);
	unsetenv("RUNTIME_DIRECTORY");
	CU_ASSERT(CPU_EQUAL(&before, &after) && eal_is_started() && !eal_uses_hugepages());
	CHECK_EQUAL(rmdir(folder), 0);
}

TEST(either_end_may_start_first_and_either_may_restart)
{
	const char *roles[] = { "role=client", "role=server" };

	for (unsigned stays = 0; stays < 2; stays++) {
		struct keeper first, second;
		struct link *link = start(&first, roles[stays], plain);

		for (unsigned life = 0; life < 3; life++) {
			await_state(link, false);
			check_both_ways(link, start(&second, roles[!stays], plain));
			keeper_stop(&second);
		}
		CHECK_EQUAL(counted(link, 0, LINK_SENT), 9000);
		CHECK_EQUAL(counted(link, 0, LINK_RECEIVED), 9000);
		keeper_stop(&first);
	}
}

static void *run_lcore(void *stream)
{
	eal_lcore_enter();
	stream_run(stream);
	eal_lcore_leave();
	return NULL;
}

TEST(four_lcores_share_one_queue_without_offloads_loss_or_reordering)
{
	struct port_config config = { .queue_count = LCORES };
	struct keeper server, client;
	struct link *a = start(&server, "role=server", config);
	struct link *b = start(&client, "role=client", config);
	struct stream streams[LCORES];
	pthread_t threads[LCORES];
	uint64_t handed_over = 0;

	for (unsigned i = 0; i < LCORES; i++) {
		streams[i] = (struct stream){ a, b, i, (i + 1) % LCORES, 10000, size_mixed, false };
		REQUIRE(pthread_create(&threads[i], NULL, run_lcore, &streams[i]) == 0);
	}
	for (unsigned i = 0; i < LCORES; i++) {
		pthread_join(threads[i], NULL);
		CU_ASSERT(streams[i].intact);
	}
	for (unsigned i = 0; i < LCORES; i++)
		handed_over += counted(b, i, LINK_HANDED_OVER);
	CHECK_EQUAL(handed_over, LCORES * 10000);
	keeper_stop(&client);
	keeper_stop(&server);
}

/* Send to @p to without regard for its capacity, while only queue 0 of @p b reads. */
static void send_until_counted(struct link *a, struct link *b, struct net_address to, size_t size,
			       enum link_counter counter)
{
	struct link_queue *sender = a->queues[0], *reader = b->queues[0];
	uint64_t end_ns = now_ns() + PATIENCE_NS, before = counted(b, 0, counter);
	struct datagram datagram;

	while (counted(b, 0, counter) == before) {
		REQUIRE(now_ns() < end_ns &&
			!sender->receive(sender, &datagram, 1, now_ns(), true));
		traffic_send(sender, to, 0, size);
		sender->flush(sender);
		REQUIRE(!reader->receive(reader, &datagram, 1, now_ns(), true));
	}
}

TEST(what_cannot_be_delivered_is_counted)
{
	struct keeper server, client;
	struct link *b = start(&server, "role=server", (struct port_config){ .queue_count = 2 });
	struct link *a = start(&client, "role=client", (struct port_config){ .mtu_bytes = 9000 });

	await_state(a, true);
	await_state(b, true);
	send_until_counted(a, b, b->address, 1473, LINK_OVERSIZED);
	send_until_counted(a, b, b->address, a->datagram_max_bytes, LINK_OVERSIZED);
	send_until_counted(a, b, queue_address(b, 2), 8, LINK_NOT_OURS);
	send_until_counted(a, b, queue_address(b, 1), 8, LINK_HANDOVER_FULL);
	CU_ASSERT_FALSE(traffic_send(a->queues[0], (struct net_address){ 0x0a000101, 7000 }, 0, 8));
	CHECK_EQUAL(counted(a, 0, LINK_SEND_FAILED), 1);
	keeper_stop(&client);
	keeper_stop(&server);
}

static size_t size_jumbo(unsigned number)
{
	return 8972 - number % 3;
}

TEST(tagged_jumbo_frames_cross_a_small_ring_and_the_socket_file_is_removed)
{
	struct port_config config = { .mtu_bytes = 9000, .vlan = 4094 };
	char folder[] = "/tmp/brant-test-XXXXXX", arguments[2][128];
	struct keeper server, client;
	struct stream stream = { .count = 500, .size_of = size_jumbo };

	REQUIRE(mkdtemp(folder));
	for (unsigned i = 0; i < 2; i++)
		snprintf(arguments[i], sizeof(arguments[i]),
			 "role=%s,rsize=6,secret=s,socket-abstract=no,socket=%s/memif",
			 i ? "client" : "server", folder);
	stream.from = start(&server, arguments[0], config);
	stream.to = start(&client, arguments[1], config);
	CU_ASSERT(stream_run(&stream));
	keeper_stop(&server);
	keeper_stop(&client);
	CHECK_EQUAL(rmdir(folder), 0);
}

TEST(a_client_that_was_turned_away_tries_again)
{
	struct keeper server, client;
	struct link *b = start(&client, "role=client,secret=new", plain);

	start(&server, "role=server,secret=old", plain);
	usleep(100000);
	CU_ASSERT_FALSE(b->is_up(b));
	keeper_stop(&server);
	check_both_ways(start(&server, "role=server,secret=new", plain), b);
	keeper_stop(&client);
	keeper_stop(&server);
}

TEST(a_wrong_port_is_explained)
{
	struct keeper server;

	check_refused("", plain, "no device");
	check_refused("net_nonesuch0", plain, "no driver");
	check_refused("net_af_packet0,iface=brant-none", plain, "cannot attach");
	check_refused(memif(""), (struct port_config){ .gateway = 0x0a000101 },
		      "10.0.1.1 is not another host in the port's subnet 10.0.0.0/24");
	check_refused("net_null0", (struct port_config){ .gateway = 0x0a000001 }, "port_gateway");
	check_refused(memif("role=sever"), plain, "write server or client");
	check_refused(memif("rol=server"), plain, "the keys are");
	check_refused(memif("role"), plain, "memif");
	check_refused(memif("bsize=1000"), plain, "the MTU plus 14");
	check_refused(memif("role=server"),
		      (struct port_config){ .queue_count = 64, .mtu_bytes = 9000 },
		      "96 MiB in all");
	start(&server, "role=server", plain);
	check_refused(memif("role=server"), plain, "role=client");
	keeper_stop(&server);
}

TEST(any_other_driver_attaches_again_and_again_but_not_twice)
{
	struct link *link;

	for (unsigned life = 0; life < 40; life++) {
		REQUIRE(try_port("net_null0,no-rx=1", 1, plain, &link, NULL) == 0);
		check_refused("net_null0", plain, "in use");
		link->maintain(link, now_ns());
		CU_ASSERT(link->is_up(link));
		link->close(link);
	}
}

TEST(a_port_address_needs_a_prefix)
{
	struct port_config config = { .address.port = 9 };

	CHECK_EQUAL(port_address_parse("10.0.0.1", &config), -EINVAL);
	CHECK_EQUAL(port_address_parse("10.0.0.1/33", &config), -EINVAL);
	REQUIRE(port_address_parse("10.0.0.1/24", &config) == 0);
	CU_ASSERT(config.address.ip == 0x0a000001 && config.address.port == 9 &&
		  config.prefix_bits == 24);
}
