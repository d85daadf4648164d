/* What one end measures. Every figure only grows, so that two readings give a rate. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/link/statistics.h"
#include "mgmt/bench/state.h"

static void add_count(json_t *object, const char *key, uint64_t amount)
{
	set_integer(object, key, (json_int_t)((uint64_t)integer_at(object, key) + amount));
}

json_t *read_facts(const struct bench_station *station)
{
	const brant_node *node = station->node;
	struct nic_status nic = { 0 };

	nic_read_status(node->link, &nic);
	return json_pack("{s:s, s:s, s:o}", "node", brant_system_name(node->system), "link",
			 nic.driver ?: node->link->kind, "speed_mbps",
			 nic.speed_mbps && !nic.is_virtual
				 ? json_integer((json_int_t)nic.speed_mbps)
				 : json_null());
}

/* @return The file's one line, which is empty if the kernel has no such file. */
static const char *read_task_file(pid_t thread_id, const char *name, char *line, int size)
{
	FILE *file;

	snprintf(line, size, "/proc/self/task/%d/%s", thread_id, name);
	file = fopen(line, "re");
	if (!file || !fgets(line, size, file))
		*line = '\0';
	if (file)
		fclose(file);
	return line;
}

/* The number that follows so many @p spaces of @p text, or 0. */
static uint64_t number_after(const char *text, unsigned spaces)
{
	for (; text && spaces; spaces--)
		text = *text ? strchr(text + 1, ' ') : NULL;
	return text ? strtoull(text, NULL, 10) : 0;
}

/* A pass that the kernel interrupts counts as busy, so the kernel's own account is needed too. */
static void add_kernel_times(json_t *lcore, pid_t thread_id)
{
	const unsigned run_delay_field = 1, system_time_field = 13; /* See proc(5). */
	char line[512];
	const char *after_name =
		strrchr(read_task_file(thread_id, "stat", line, sizeof(line)), ')');

	add_count(lcore, "kernel_ns",
		  number_after(after_name, system_time_field) *
			  (BRANT_SECONDS(1) / sysconf(_SC_CLK_TCK)));
	add_count(lcore, "cpu_wait_ns",
		  number_after(read_task_file(thread_id, "schedstat", line, sizeof(line)),
			       run_delay_field));
}

static json_t *read_lcore(const brant_node *node, const struct stream *stream)
{
	json_t *lcore = json_pack("{s:i}", "lcore", stream->lcore);
	const struct worker *worker = ctx_worker(system_lcore(node->system, stream->lcore));

	add_count(lcore, "messages", counter_read(&stream->messages));
	add_count(lcore, "busy_ns", counter_read(&worker->busy_ns));
	add_kernel_times(lcore, atomic_load(&stream->thread_id));
	return lcore;
}

static void add_streams(json_t *figures, const struct bench_station *station)
{
	static const char *const holdups[HOLDUP_KINDS] = { "held_not", "held_by_credit",
							   "held_by_window", "held_by_link" };
	const struct load *load = &station->load;
	json_t *lcores = json_array();

	for (const struct stream *at = load->streams; at < load->streams + load->stream_count;
	     at++) {
		json_t *lcore = read_lcore(station->node, at);

		add_count(figures, "messages", integer_at(lcore, "messages"));
		add_count(figures, "checksum", counter_read(&at->checksum));
		add_count(figures, "disordered", counter_read(&at->disordered));
		for (unsigned i = 0; i < HOLDUP_KINDS; i++) {
			uint64_t looks = counter_read(&at->holdups[i]);

			add_count(figures, holdups[i], looks);
			add_count(figures, "looks", looks);
		}
		json_array_append_new(lcores, lcore);
	}
	json_object_set_new(figures, "lcores", lcores);
}

static void add_link(json_t *figures, struct link *link)
{
	json_t *queues = json_array();
	struct nic_status nic = { 0 };
	struct socket_status socket;

	nic_read_status(link, &nic);
	add_count(figures, "drops",
		  nic.counters[NIC_imissed] + nic.counters[NIC_rx_nombuf] +
			  nic.counters[NIC_ierrors] + nic.counters[NIC_oerrors] +
			  link_read_counter(link, LINK_SEND_FAILED) +
			  link_read_counter(link, LINK_HANDOVER_FULL));
	for (unsigned i = 0; i < link->queue_count && socket_read_status(link, i, &socket); i++)
		add_count(figures, "drops", socket.missed);
	for (unsigned i = 0; i < MIN(nic.queue_pairs, NIC_COUNTED_QUEUES); i++)
		json_array_append_new(
			queues, json_pack("{s:I, s:I}", "sent", (json_int_t)nic.sent_by_queue[i],
					  "received", (json_int_t)nic.received_by_queue[i]));
	json_object_set_new(figures, "queues", queues);
}

json_t *read_figures(const struct bench_station *station)
{
	const brant_node *node = station->node;
	uint64_t counters[REMOTING_COUNTER_COUNT];
	json_t *figures = json_object();

	remoting_read_counters(node->remoting, counters);
	add_count(figures, "time_ns", clock_now_ns(node->platform->clock));
	add_count(figures, "datagrams", counters[REMOTING_DATAGRAMS_SENT]);
	add_count(figures, "bytes", counters[REMOTING_BYTES_SENT]);
	add_count(figures, "resends", counters[REMOTING_RESENDS]);
	add_streams(figures, station);
	add_link(figures, node->link);
	return figures;
}
