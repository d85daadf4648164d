/*
 * One end of a link, for tests of several processes. It runs until its input ends.
 *
 *   link-peer DEVICE IP/PREFIX [IP:PORT]   With a target it floods that; otherwise it echoes.
 *   link-peer udp IP/PREFIX [IP:PORT]      The same over the kernel's sockets.
 *   link-peer cpu                          Claims a CPU and prints its number.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "dataplane/link/cpus.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/port.h"
#include "dataplane/link/udp.h"
#include "tests/dataplane/link/traffic.h"

#define ANSWERS_PER_REPORT 200

static bool input_has_ended(int wait_ms)
{
	return poll(&(struct pollfd){ .events = POLLIN }, 1, wait_ms) > 0;
}

static unsigned echo(struct link_queue *queue)
{
	struct datagram burst[TRAFFIC_BURST];
	unsigned count = queue->receive(queue, burst, TRAFFIC_BURST, now_ns(), true);

	for (unsigned i = 0; i < count; i++) {
		uint8_t *bytes = queue->reserve(queue, burst[i].from, burst[i].size);

		if (bytes)
			memcpy(bytes, burst[i].data, burst[i].size);
	}
	return count;
}

/* @return How many datagrams came back intact. */
static unsigned flood(struct link_queue *queue, struct net_address target)
{
	struct datagram burst[TRAFFIC_BURST];
	unsigned count = queue->receive(queue, burst, TRAFFIC_BURST, now_ns(), true);
	unsigned intact = 0;

	for (unsigned i = 0; i < count; i++)
		intact += traffic_is(&burst[i], 0, size_full(0));
	for (unsigned i = 0; i < TRAFFIC_BURST; i++)
		traffic_send(queue, target, 0, size_full(0));
	return intact;
}

/* Print "flowing" once each time that the link has come up and carried traffic. */
static void serve(struct link *link, const struct net_address *target)
{
	struct link_queue *queue = link->queues[0];
	unsigned long answers = 0;

	for (unsigned pass = 0; pass % 64 || !input_has_ended(0); pass++) {
		unsigned long before = answers;

		answers += target ? flood(queue, *target) : echo(queue);
		queue->flush(queue);
		if (before < ANSWERS_PER_REPORT && answers >= ANSWERS_PER_REPORT)
			puts("flowing");
		if (!link->is_up(link)) {
			if (answers)
				puts("down");
			answers = 0;
			input_has_ended(1);
		}
	}
}

static int hold_cpu(void)
{
	struct cpu_choice choice;

	if (cpus_choose(1, NULL, &choice, NULL) < 0)
		return 1;
	printf("%u\n", choice.cpus[0]);
	return !input_has_ended(-1);
}

static int open_link(const struct port_config *config, struct link **link, brant_error *error)
{
	int rc;

	if (strcmp(config->device, "udp") == 0)
		return udp_link_open(&(struct udp_config){ config->address, 1, 0 }, link, error);
	rc = eal_start(&(struct eal_config){ EAL_HUGEPAGES_OFF, EAL_MEMORY_MIN_BYTES, NULL, NULL },
		       error);
	return rc < 0 ? rc : port_link_open(config, link, error);
}

int main(int argc, char **argv)
{
	struct port_config config = { .device = argv[1], .address.port = 7000, .queue_count = 1 };
	struct net_address target;
	struct keeper keeper;
	brant_error error;
	struct link *link;

	setlinebuf(stdout);
	if (argc == 2)
		return hold_cpu();
	if (argc < 3 || port_address_parse(argv[2], &config) < 0 ||
	    (argc > 3 && net_address_parse(argv[3], strlen(argv[3]), &target) < 0))
		return 2;
	if (open_link(&config, &link, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}
	keeper_start(&keeper, link);
	eal_lcore_enter();
	puts("open");
	serve(link, argc > 3 ? &target : NULL);
	eal_lcore_leave();
#define PRINT_COUNTER(id, name, help) printf(name " %lu\n", counted(link, 0, LINK_##id));
	LINK_COUNTERS(PRINT_COUNTER)
	keeper_stop(&keeper);
	return 0;
}
