/* The TCP link on loopback, against another link and against sockets that misbehave. */
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "dataplane/link/socket.h"
#include "dataplane/link/tcp/framing.h"
#include "tests/dataplane/link/traffic.h"
#include "tests/support/suite.h"

#define LONG_NS BRANT_SECONDS(60)
#define FULL_BYTES TCP_DATAGRAM_MAX_BYTES

static const struct tcp_keys old_key = { { { 1 }, { 1 } } };
static const struct tcp_keys both_keys = { { { 2 }, { 1 } } };
static const struct tcp_keys new_key = { { { 2 }, { 2 } } };

#define UNTIL(condition, step)                                               \
	for (uint64_t deadline_ns = now_ns() + PATIENCE_NS; !(condition);) { \
		if (now_ns() > deadline_ns)                                  \
			suite_fail(#condition, __FILE__, __LINE__);          \
		step;                                                        \
	}

/* On ports below the kernel's own. @p port 0 takes any. */
static struct link *open_at(uint16_t port, const struct tcp_keys *keys, uint64_t patience_ns)
{
	struct tcp_config config = { { INADDR_LOOPBACK, port }, 1, patience_ns, NULL };
	struct link *link = NULL;
	brant_error error;
	int rc;

	do {
		config.listen.port = port ?: 30000 + arc4random_uniform(2700);
		rc = tcp_link_open(&config, keys, &link, &error);
	} while (rc == -EADDRINUSE && !port);
	REQUIRE(rc == 0);
	return link;
}

static struct link *open_link(void)
{
	return open_at(0, &old_key, LONG_NS);
}

static struct net_address listening_address(const struct link *link)
{
	return (struct net_address){ link->address.ip, link->address.port - 1 };
}

/* @return Whether a datagram came. */
static bool take(struct link_queue *queue, struct datagram *datagram)
{
	return queue->receive(queue, datagram, 1, now_ns(), true);
}

static void serve(struct link *link)
{
	struct datagram datagram;

	for (unsigned i = 0; i < link->queue_count; i++)
		take(link->queues[i], &datagram);
}

static bool post(struct link *from, struct net_address to, unsigned number, size_t size)
{
	bool is_taken = traffic_send(from->queues[0], to, number, size);

	from->queues[0]->flush(from->queues[0]);
	return is_taken;
}

/* Offer a datagram until one arrives, as a channel would. */
static void get_through(struct link *from, struct link *to)
{
	struct datagram got;
	bool is_posted = false;

	UNTIL(take(to->queues[0], &got), serve(from);
	      is_posted = is_posted || post(from, to->address, 7, 100));
	CU_ASSERT(traffic_is(&got, 7, 100) && same_address(got.from, from->address));
}

static int connect_to(struct net_address to, const void *bytes, size_t size)
{
	struct sockaddr_in address = to_socket_address(to);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK_EQUAL(send(fd, bytes, size, 0), size);
	return fd;
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1;
}

/* One end of a connection, played by hand. */
struct caller {
	int fd;
	struct framing framing;
	struct greeting sent[2];
};

static void call(struct caller *caller, struct link *link, struct net_address to,
		 const struct tcp_keys *keys, uint16_t own_port)
{
	struct greeting answer;
	struct framing_input input = { .next = (uint8_t *)&answer,
				       .end = (uint8_t *)(&answer + 1) };

	framing_await(&caller->framing, keys, own_port);
	framing_call(&caller->framing, to.port, &caller->sent[0]);
	caller->fd = connect_to(to, &caller->sent[0], sizeof(answer));
	UNTIL(is_readable(caller->fd), serve(link));
	CHECK_EQUAL(recv(caller->fd, &answer, sizeof(answer), MSG_WAITALL), sizeof(answer));
	CHECK_EQUAL(framing_read(&caller->framing, &input), FRAMING_ANSWERED);
	caller->sent[1] = input.reply;
}

static void confirm(struct caller *caller, const char *frames, size_t size)
{
	CHECK_EQUAL(send(caller->fd, &caller->sent[1], sizeof(struct greeting), 0), 56);
	CHECK_EQUAL(send(caller->fd, frames, size, 0), size);
}

static size_t size_of(unsigned number)
{
	return number % 3 ? FULL_BYTES : 8 + number * 7919 % (FULL_BYTES - 8);
}

TEST(a_full_connection_refuses_datagrams_and_loses_none_that_it_took)
{
	struct link *a = open_link(), *b = open_link();
	unsigned sent = 0, received = 0;
	struct datagram got;

	get_through(a, b);
	for (unsigned round = 0; round < 20; round++) {
		while (traffic_send(a->queues[0], b->address, sent, size_of(sent)))
			REQUIRE(++sent - received < 10000);
		a->queues[0]->flush(a->queues[0]);
		UNTIL(
			received == sent, serve(a); while (take(b->queues[0], &got)) {
				REQUIRE(traffic_is(&got, received, size_of(received)));
				received++;
			});
	}
	CHECK_EQUAL(counted(a, 0, LINK_SENT), sent + 1);
	CHECK_EQUAL(counted(a, 0, LINK_SEND_FAILED), 0);
	CU_ASSERT_PTR_NULL(a->queues[0]->reserve(a->queues[0], b->address, FULL_BYTES + 1));
	a->close(a);
	b->close(b);
}

TEST(the_wake_descriptor_is_readable_only_while_there_is_work)
{
	struct link *a = open_link(), *b = open_link();
	int fd = b->queues[0]->wake_fd;

	get_through(a, b);
	UNTIL(!is_readable(fd), serve(b));
	REQUIRE(post(a, b->address, 1, 100));
	CHECK_EQUAL(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 30000), 1);
	a->close(a);
	b->close(b);
}

TEST(both_may_dial_at_once_and_either_may_restart)
{
	struct link *a = open_link(), *b = open_link();
	struct net_address address = b->address;

	CU_ASSERT(!post(a, b->address, 0, 100) && !post(b, a->address, 0, 100));
	get_through(a, b);
	get_through(b, a);
	b->close(b);
	for (unsigned i = 0; i < 100; i++) /* Writing to the dead must raise no signal. */
		post(a, address, 0, FULL_BYTES);
	CU_ASSERT(counted(a, 0, LINK_SEND_FAILED) > 0);
	b = open_at(address.port - 1, &old_key, LONG_NS);
	get_through(a, b);
	a->close(a);
	b->close(b);
}

TEST(one_key_in_common_is_enough_and_keys_can_change)
{
	struct link *a = open_at(0, &new_key, LONG_NS), *b = open_link(), *c = open_link();

	UNTIL(counted(b, 0, LINK_NOT_OURS), REQUIRE(!post(a, b->address, 0, 100)); serve(a);
	      serve(b));
	tcp_link_set_keys(b, &both_keys);
	get_through(a, b);
	get_through(c, b);
	a->close(a);
	b->close(b);
	c->close(c);
}

TEST(a_frame_may_come_byte_by_byte)
{
	struct link *link = open_link();
	struct caller caller;
	struct datagram got;

	call(&caller, link, link->address, &old_key, 999);
	confirm(&caller, "", 0);
	for (unsigned i = 0; i < 5; i++) {
		CU_ASSERT(!take(link->queues[0], &got));
		CHECK_EQUAL(send(caller.fd, &"\3\0abc"[i], 1, 0), 1);
		if (i < 4)
			poll(NULL, 0, 1);
	}
	UNTIL(take(link->queues[0], &got), );
	CU_ASSERT(got.size == 3 && !memcmp(got.data, "abc", 3) && got.from.port == 999);
	close(caller.fd);
	link->close(link);
}

TEST(a_wrong_length_or_half_a_frame_is_counted)
{
	const struct {
		const char *bytes;
		enum link_counter counter;
	} cases[] = { { "\0\0a", LINK_MALFORMED },
		      { "\xff\xff!", LINK_OVERSIZED },
		      { "\2\0a", LINK_MALFORMED } };

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		struct link *link = open_link();
		struct caller caller;

		call(&caller, link, link->address, &old_key, 999);
		confirm(&caller, cases[i].bytes, 3);
		shutdown(caller.fd, SHUT_WR);
		UNTIL(is_readable(caller.fd), serve(link));
		CHECK_EQUAL(counted(link, 0, cases[i].counter), 1);
		CHECK_EQUAL(counted(link, 0, LINK_RECEIVED), 0);
		close(caller.fd);
		link->close(link);
	}
}

TEST(garbage_half_a_greeting_and_silence_are_counted_and_closed)
{
	const char *const openings[] = { "GET /", FRAMING_MAGIC, "", "BrT\2" };
	struct link *link = open_at(0, &old_key, BRANT_MS(50));
	char reply[8] = "";

	for (size_t i = 0; i < ARRAY_COUNT(openings); i++) {
		int fd = connect_to(link->address, openings[i], strlen(openings[i]));

		UNTIL(is_readable(fd), serve(link); poll(NULL, 0, 1));
		CHECK_EQUAL(counted(link, 0, LINK_NOT_OURS), i + 1);
		recv(fd, reply, sizeof(reply) - 1, 0);
		close(fd);
	}
	CHECK_TEXT(reply, FRAMING_MAGIC);
	CHECK_EQUAL(counted(link, 0, LINK_MALFORMED), 2);
	link->close(link);
}

TEST(a_crowd_cannot_push_out_a_peer_that_is_half_way_in)
{
	struct link *link = open_link();
	int crowd[4 * TCP_STRANGERS_MAX];
	struct caller caller;
	struct datagram got;

	call(&caller, link, link->address, &old_key, 999);
	for (size_t i = 0; i < ARRAY_COUNT(crowd); i++) {
		crowd[i] = connect_to(link->address, "B", 1);
		serve(link);
	}
	UNTIL(counted(link, 0, LINK_NOT_OURS) == 3 * TCP_STRANGERS_MAX, serve(link));
	confirm(&caller, "\1\0!", 3);
	UNTIL(take(link->queues[0], &got), );
	for (size_t i = 0; i < ARRAY_COUNT(crowd); i++)
		close(crowd[i]);
	close(caller.fd);
	link->close(link);
}

TEST(a_replay_or_a_call_meant_for_another_port_takes_no_address)
{
	struct link *link = open_link(), *other = open_link();
	struct caller peer;
	struct datagram got;
	int replay, relay;

	call(&peer, link, link->address, &old_key, 999);
	confirm(&peer, "\1\0!", 3);
	UNTIL(take(link->queues[0], &got), );
	replay = connect_to(link->address, peer.sent, sizeof(peer.sent));
	relay = connect_to(other->address, peer.sent, sizeof(peer.sent[0]));
	UNTIL(counted(link, 0, LINK_NOT_OURS), serve(link));
	UNTIL(counted(other, 0, LINK_NOT_OURS), serve(other));
	REQUIRE(post(link, got.from, 0, 100));
	UNTIL(is_readable(peer.fd), );
	CHECK_EQUAL(recv(peer.fd, (char[102]){ 0 }, 102, MSG_WAITALL), 102);
	close(replay);
	close(relay);
	close(peer.fd);
	link->close(link);
	other->close(other);
}

TEST(the_listening_port_hears_a_wrong_key_briefly_and_not_as_the_port_that_it_claims)
{
	struct link *link = open_link();
	struct link_queue *queue = tcp_control_queue(link);
	struct caller stranger;
	struct datagram got;

	call(&stranger, link, listening_address(link), &new_key, 999);
	confirm(&stranger, "\1\0!", 3);
	UNTIL(take(queue, &got), );
	CU_ASSERT(got.from.port != 999);
	REQUIRE(traffic_send(queue, got.from, 0, 24));
	queue->flush(queue);
	CHECK_EQUAL(recv(stranger.fd, (char[26]){ 0 }, 26, MSG_WAITALL), 26);
	for (unsigned i = 0; i < 20; i++)
		send(stranger.fd, "\1\0!", 3, 0);
	UNTIL(counted(link, 1, LINK_NOT_OURS), serve(link));
	CHECK_EQUAL(counted(link, 1, LINK_RECEIVED), 8);
	close(stranger.fd);
	link->close(link);
}

TEST(with_no_descriptor_left_the_listener_rests_and_then_recovers)
{
	struct link *link = open_link();
	int fd = connect_to(link->address, "junk", 4);
	struct rlimit limit;

	UNTIL(is_readable(link->queues[0]->wake_fd), );
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max });
	UNTIL(!is_readable(link->queues[0]->wake_fd), serve(link));
	setrlimit(RLIMIT_NOFILE, &limit);
	CHECK_EQUAL(counted(link, 0, LINK_NOT_OURS), 0);
	UNTIL(counted(link, 0, LINK_NOT_OURS), serve(link); poll(NULL, 0, 1));
	close(fd);
	link->close(link);
}
