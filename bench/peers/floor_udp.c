/* The floor of `rtt/udp`: the kernel's share of a round trip. */
#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>

#include "floor.h"

#define WORDS 4

/* Each end is connected to the other, which saves the kernel a route lookup for each datagram. */
static int open_socket(bool is_server)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);

	address.sin_port = htons(server_port() + !is_server);
	check(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0, "bind");
	address.sin_port = htons(server_port() + is_server);
	check(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0, "connect");
	return fd;
}

static void put(int fd, const int64_t frame[WORDS])
{
	check(send(fd, frame, WORDS * sizeof(*frame), 0) > 0, "send");
}

static void take(int fd, int64_t frame[WORDS])
{
	while (recv(fd, frame, WORDS * sizeof(*frame), 0) < 0)
		check(errno == EAGAIN, "receive");
}

void floor_udp_serve(void)
{
	int fd = open_socket(true);
	int64_t frame[WORDS];

	announce_ready();
	for (;;) {
		take(fd, frame);
		put(fd, frame);
	}
}

double floor_udp_round_trip_us(double seconds)
{
	static struct meter meter;
	int fd = open_socket(false);
	int64_t frame[WORDS] = { 0 }, echo[WORDS];
	double sent_at;

	do {
		frame[0]++;
		sent_at = now();
		put(fd, frame);
		take(fd, echo);
		check(echo[0] == frame[0], "the echo");
	} while (meter_note(&meter, sent_at, frame[0], seconds));
	return meter_median_us(&meter);
}
