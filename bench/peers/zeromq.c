/* The ZeroMQ peer: `stream` and `rtt`, with PUSH and PULL sockets each way. */
#include <zmq.h>

#include "peer.h"

struct frame {
	int64_t kind, number, sum, unused;
};

static void *open_socket(void *context, int type, bool is_server, int port)
{
	void *socket = zmq_socket(context, type);
	int unlimited = 0; /* The window bounds the queues. */
	char address[40];

	zmq_setsockopt(socket, ZMQ_SNDHWM, &unlimited, sizeof(unlimited));
	zmq_setsockopt(socket, ZMQ_RCVHWM, &unlimited, sizeof(unlimited));
	snprintf(address, sizeof(address), "tcp://127.0.0.1:%d", port);
	check((is_server ? zmq_bind : zmq_connect)(socket, address) == 0, address);
	return socket;
}

static void put(void *socket, int64_t kind, int64_t number, int64_t sum)
{
	struct frame frame = { kind, number, sum, 0 };

	check(zmq_send(socket, &frame, sizeof(frame), 0) == sizeof(frame), "send");
}

static struct frame take(void *socket)
{
	struct frame frame;

	check(zmq_recv(socket, &frame, sizeof(frame), 0) == sizeof(frame), "receive");
	return frame;
}

static void serve(void *in, void *out)
{
	announce_ready();
	for (int64_t count = 1, sum = 0;; count++) {
		struct frame frame = take(in);

		sum += frame.number;
		if (frame.kind == ACK)
			put(out, ACK, count, sum);
	}
}

static void pump(void *in, void *out, bool is_stream, double seconds)
{
	static struct meter meter;
	int64_t window = is_stream ? WINDOW : 1, every = is_stream ? ACK_EVERY : 1, sent = 0;
	struct frame ack;
	double sent_at;

	do {
		sent_at = now();
		while (sent < meter.acked + window) {
			sent++;
			put(out, sent % every ? DATA : ACK, sent, 0);
		}
		ack = take(in);
		check(ack.sum == ack.number * (ack.number + 1) / 2, "checksum");
	} while (meter_note(&meter, sent_at, ack.number, seconds));
	print_figure(is_stream ? meter_rate(&meter) : meter_median_us(&meter));
}

int main(int argc, char **argv)
{
	struct request request = read_request(argc, argv);
	bool is_server = asks_for(&request, "serve"), is_stream = asks_for(&request, "stream");

	if (asks_for(&request, "version")) {
		int major, minor, patch;

		zmq_version(&major, &minor, &patch);
		printf("%d.%d.%d\n", major, minor, patch);
		return 0;
	}
	check(is_server || is_stream || asks_for(&request, "rtt"), "the workload is known");
	void *context = zmq_ctx_new();
	void *in = open_socket(context, ZMQ_PULL, is_server, server_port() + !is_server);
	void *out = open_socket(context, ZMQ_PUSH, is_server, server_port() + is_server);

	if (is_server)
		serve(in, out);
	else
		pump(in, out, is_stream, request.seconds);
	return 0;
}
