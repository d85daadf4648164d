#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>

#include "dataplane/link/udp.h"
#include "tests/dataplane/link/traffic.h"
#include "tests/support/suite.h"

static struct link *open_link(unsigned queue_count, unsigned mtu_bytes)
{
	struct udp_config config = { { INADDR_LOOPBACK, 0 }, queue_count, mtu_bytes };
	struct link *link;

	REQUIRE(udp_link_open(&config, &link, NULL) == 0);
	return link;
}

static bool wakes(const struct link_queue *queue, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = queue->wake_fd, .events = POLLIN }, 1, wait_ms) == 1;
}

static void check_stream(size_t (*size_of)(unsigned), unsigned count)
{
	struct link *a = open_link(2, 0), *b = open_link(3, 0);

	CU_ASSERT(stream_run(&(struct stream){ a, b, 1, 2, count, size_of, false }));
	CHECK_EQUAL(counted(a, 1, LINK_SENT), count);
	CHECK_EQUAL(counted(b, 2, LINK_RECEIVED), count);
	a->close(a);
	b->close(b);
}

TEST(long_trains_arrive_whole_and_in_order)
{
	check_stream(size_full, 5000);
}

TEST(every_size_arrives_whole_and_in_order)
{
	check_stream(size_mixed, 7 * 1472);
}

TEST(a_queue_holds_its_stated_capacity_of_lone_datagrams)
{
	struct link *a = open_link(1, 0), *b = open_link(1, 0);
	struct link_queue *sender = a->queues[0], *receiver = b->queues[0];
	struct datagram burst[TRAFFIC_BURST];
	unsigned received = 0;

	CU_ASSERT(b->receive_capacity >= 64);
	for (unsigned i = 0; i < b->receive_capacity; i++) {
		REQUIRE(traffic_send(sender, b->address, i, b->datagram_max_bytes));
		sender->flush(sender);
	}
	while (received < b->receive_capacity && wakes(receiver, 5000))
		received += receiver->receive(receiver, burst, TRAFFIC_BURST, now_ns(), true);
	CHECK_EQUAL(received, b->receive_capacity);
	a->close(a);
	b->close(b);
}

TEST(datagrams_for_alternating_queues_reach_their_own)
{
	struct link *a = open_link(1, 0), *b = open_link(2, 0);
	struct datagram datagram;

	for (unsigned i = 0; i < 100; i++)
		REQUIRE(traffic_send(a->queues[0], queue_address(b, i % 2), i, 100));
	a->queues[0]->flush(a->queues[0]);
	for (unsigned i = 0; i < 100; i++) {
		struct link_queue *queue = b->queues[i % 2];

		while (!queue->receive(queue, &datagram, 1, now_ns(), true))
			REQUIRE(wakes(queue, 5000));
		CU_ASSERT(traffic_is(&datagram, i, 100));
	}
	a->close(a);
	b->close(b);
}

TEST(oversized_datagrams_are_counted_and_dropped)
{
	struct link *jumbo = open_link(1, 9000), *plain = open_link(1, 0);
	struct link_queue *sender = jumbo->queues[0], *receiver = plain->queues[0];
	struct datagram datagram;

	CU_ASSERT_FALSE(traffic_send(sender, plain->address, 0, 8973));
	CHECK_EQUAL(counted(jumbo, 0, LINK_OVERSIZED), 1);
	for (unsigned i = 0; i < 3; i++)
		REQUIRE(traffic_send(sender, plain->address, i, i < 2 ? 1473 : 1472));
	sender->flush(sender);
	while (!receiver->receive(receiver, &datagram, 1, now_ns(), true))
		REQUIRE(wakes(receiver, 5000));
	CU_ASSERT(traffic_is(&datagram, 2, 1472));
	CHECK_EQUAL(counted(plain, 0, LINK_OVERSIZED), 2);
	jumbo->close(jumbo);
	plain->close(plain);
}

TEST(what_the_kernel_refuses_is_counted_and_the_rest_goes)
{
	struct link *a = open_link(1, 0), *b = open_link(1, 0);

	for (unsigned i = 0; i < 3; i++)
		REQUIRE(traffic_send(a->queues[0], (struct net_address){ INADDR_LOOPBACK, 0 }, i,
				     9));
	CU_ASSERT(stream_run(&(struct stream){ a, b, 0, 0, 10, size_full, false }));
	CHECK_EQUAL(counted(a, 0, LINK_SEND_FAILED), 3);
	a->close(a);
	b->close(b);
}

TEST(a_quiet_socket_is_polled_only_now_and_then_unless_idle)
{
	struct link *link = open_link(1, 0);
	struct link_queue *queue = link->queues[0];
	struct datagram datagram;

	for (unsigned idle = 0; idle < 2; idle++) {
		CHECK_EQUAL(queue->receive(queue, &datagram, 1, 0, true), 0);
		REQUIRE(traffic_send(queue, link->address, 0, 8));
		queue->flush(queue);
		REQUIRE(wakes(queue, 5000));
		CHECK_EQUAL(queue->receive(queue, &datagram, 1, BRANT_US(1), false), 0);
		CHECK_EQUAL(queue->receive(queue, &datagram, 1, BRANT_US(idle ? 1 : 10), idle), 1);
	}
	link->close(link);
}

TEST(a_busy_port_is_named)
{
	struct link *holder = open_link(1, 0), *link;
	struct udp_config config = { .address = holder->address, .queue_count = 1 };
	char text[NET_ADDRESS_TEXT_BYTES];
	brant_error error;

	CHECK_EQUAL(udp_link_open(&config, &link, &error), -EADDRINUSE);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, net_address_format(holder->address, text)));
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "another port"));
	holder->close(holder);
}

TEST(impossible_settings_are_refused)
{
	const struct udp_config wrong[] = {
		{ { INADDR_LOOPBACK, 0 }, 0, 0 },     { { INADDR_LOOPBACK, 0 }, 65, 0 },
		{ { INADDR_LOOPBACK, 0 }, 1, 575 },   { { INADDR_LOOPBACK, 0 }, 1, 9001 },
		{ { INADDR_LOOPBACK, 65535 }, 2, 0 },
	};
	struct link *link;

	for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
		CHECK_EQUAL(udp_link_open(&wrong[i], &link, NULL), -EINVAL);
}

TEST(addresses_are_read_strictly)
{
	const char *wrong[] = { "",
				":1",
				"1.2.3.4",
				"1.2.3.4:",
				"1.2.3:4",
				"1.2.3.4:65536",
				"1.2.3.4:-1",
				"1.2.3.4:1x",
				"1.2.3.256:1",
				"host:1",
				"1.2.3.4:99999999999999999999",
				"1111.2222.3333.4444:1" };
	char text[NET_ADDRESS_TEXT_BYTES];
	struct net_address address;

	for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
		CHECK_EQUAL(net_address_parse(wrong[i], strlen(wrong[i]), &address), -EINVAL);
	REQUIRE(net_address_parse("255.2.3.4:65535/user", 15, &address) == 0);
	CHECK_TEXT(net_address_format(address, text), "255.2.3.4:65535");
}
