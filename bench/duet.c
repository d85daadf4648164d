#include "duet.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PORT 24100
#define PORTS_PER_NODE 100

enum side {
	RECEIVER,
	SENDER,
	SIDE_COUNT,
};

/* What the two processes agree on. */
struct plan {
	struct duet_options options;
	int cpus[SIDE_COUNT];
	struct {
		uint8_t key[32];
		/* A loopback address to itself keeps a run clear of any other's ports. */
		uint8_t host[2];
		uint8_t last_octet;
	} random;
};

static void make_plan(struct bench *bench, struct plan *plan)
{
	unsigned found = 0;
	cpu_set_t allowed;

	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && found < SIDE_COUNT; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			plan->cpus[found++] = cpu;
	if (found < SIDE_COUNT)
		bench_fail(bench, "this case needs two CPUs");
	if (getrandom(&plan->random, sizeof(plan->random), 0) < 0)
		bench_fail(bench, "cannot make a key: %m");
}

/* The file has no name, so nothing can leave it behind. */
static int open_key_file(struct bench *bench, const struct plan *plan)
{
	int fd = memfd_create("key", MFD_CLOEXEC);

	if (fd < 0 || fchmod(fd, 0600) < 0)
		bench_fail(bench, "cannot make the key file: %m");
	for (size_t i = 0; i < sizeof(plan->random.key); i++)
		dprintf(fd, "%02x", plan->random.key[i]);
	return fd;
}

static void open_side(struct stage *stage, struct bench *bench, const struct plan *plan,
		      enum side side)
{
	char host[16], addresses[SIDE_COUNT][32], cpu[16], key_file[32], port[128] = "";
	const char *port_address = side == RECEIVER ? "192.0.2.1/24" : "192.0.2.2/24";
	const struct setting settings[] = {
		{ "name", side == RECEIVER ? "receiver" : "sender" },
		{ "listen", addresses[side] },
		{ "seeds", side == SENDER ? addresses[RECEIVER] : "" },
		{ "cpus", cpu },
		{ "idle", plan->options.poll ? "poll" : "" },
		{ "key_file", key_file },
		{ "port", port },
		{ "port_address", plan->options.memif ? port_address : "" },
		{ 0 },
	};
	int key_fd = open_key_file(bench, plan);

	snprintf(host, sizeof(host), "127.%u.%u.%u", plan->random.host[0], plan->random.host[1],
		 plan->random.last_octet % 254 + 1);
	for (int i = 0; i < SIDE_COUNT; i++)
		snprintf(addresses[i], sizeof(addresses[i]), "%s:%d", host,
			 FIRST_PORT + i * PORTS_PER_NODE);
	snprintf(cpu, sizeof(cpu), "%d", plan->cpus[side]);
	snprintf(key_file, sizeof(key_file), "/proc/self/fd/%d", key_fd);
	/* memif's socket is abstract: its name is no file. */
	if (plan->options.memif)
		snprintf(port, sizeof(port), "net_memif0,role=%s,socket=/brant-bench-%s",
			 side == RECEIVER ? "server" : "client", host);
	stage_open(stage, bench, settings);
	if (key_fd >= 0)
		close(key_fd);
}

void duet_open(struct duet *duet, struct bench *bench, struct duet_options options)
{
	struct plan plan = { .options = options };
	bool ready;

	make_plan(bench, &plan);
	partner_start(bench, &duet->partner, options.part);
	partner_send(bench, duet->partner.socket, &plan, sizeof(plan));
	partner_receive(bench, duet->partner.socket, &ready, sizeof(ready));
	open_side(&duet->stage, bench, &plan, SENDER);
}

void duet_close(struct duet *duet)
{
	/* Each node needs the other's last acknowledgements before its ledger is at rest. */
	stage_check_ledger(&duet->stage);
	partner_finish(duet->stage.bench, &duet->partner);
	stage_close(&duet->stage);
}

void duet_serve(struct bench *bench, job_fn *populate, void *subject)
{
	struct plan plan = { 0 };
	struct stage stage;

	partner_receive(bench, PARTNER_SOCKET, &plan, sizeof(plan));
	open_side(&stage, bench, &plan, RECEIVER);
	stage_run(&stage, populate, subject, 0, 0);
	partner_send(bench, PARTNER_SOCKET, &(bool){ true }, sizeof(bool));
	if (!bench_failed(bench))
		partner_await_hangup();
	stage_close(&stage);
}
