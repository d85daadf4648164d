#include "mgmt/node/monitor.h"

#include <stdio.h>
#include <stdlib.h>

#include "dataplane/link/eal.h"
#include "mgmt/node/metrics.h"
#include "mgmt/node/node.h"

#define SOUNDING_PERIOD_NS BRANT_SECONDS(1)
#define LOG_SOURCE "telemetry"

static bool count_peers(const struct remoting *remoting, struct sounding *sounding)
{
	struct peer_status *peers = malloc(REMOTING_PEERS_MAX * sizeof(*peers));

	if (!peers)
		return false;
	for (size_t i = remoting_read_peers(remoting, peers, REMOTING_PEERS_MAX); i-- > 0;)
		sounding->peers[peers[i].state]++;
	free(peers);
	return true;
}

static void sound_link(struct link *link, struct sounding *sounding)
{
	struct socket_status socket;

	sounding->has_nic = nic_read_status(link, &sounding->nic);
	for (unsigned i = 0; i < link->queue_count && socket_read_status(link, i, &socket); i++) {
		sounding->has_sockets = true;
		sounding->sockets.waiting_bytes += socket.waiting_bytes;
		sounding->sockets.missed += socket.missed;
	}
}

void monitor_sound(brant_node *node)
{
	struct sounding sounding = { 0 };

	if (node->remoting && !count_peers(node->remoting, &sounding))
		return;
	if (node->link)
		sound_link(node->link, &sounding);
	for (unsigned i = 0; i < brant_system_lcores(node->system); i++)
		sounding.stuck_ns[i] = node->health.pulses[i].stuck_ns;
	pthread_mutex_lock(&node->monitor.lock);
	node->monitor.sounding = sounding;
	pthread_mutex_unlock(&node->monitor.lock);
}

void monitor_review(brant_node *node, uint64_t now_ns)
{
	if (now_ns < node->monitor.due_ns)
		return;
	node->monitor.due_ns = now_ns + SOUNDING_PERIOD_NS;
	monitor_sound(node);
}

/* Telemetry has neither labels nor fractions. */
static void put_in_page(void *page, const struct sample *sample)
{
	const struct metric *metric = sample->metric;
	char name[METRIC_NAME_BYTES];
	const char *parts[1 + METRIC_LABELS_MAX + 1] = { name };

	snprintf(name, sizeof(name), "%s%s", metric->stem, metric->is_time ? "_ns" : "");
	for (unsigned i = 0; i < sample->label_count; i++)
		if (metric->kind == METRIC_INFO)
			telemetry_put_text(page, (const char *[]){ name, metric->labels[i], NULL },
					   sample->labels[i]);
		else
			parts[1 + i] = sample->labels[i];
	if (metric->kind != METRIC_INFO)
		telemetry_put_number(page, parts, sample->value);
}

static void answer_telemetry(struct telemetry_source *source, const char *group,
			     struct telemetry_page *page)
{
	metrics_visit(CONTAINER_OF(source, brant_node, monitor.telemetry), group, put_in_page,
		      page);
}

bool monitor_wants_telemetry(const brant_node *node)
{
	const brant_config *config = node->config;

	return config->port && !node->platform->clock &&
	       (config->telemetry == TELEMETRY_AUTO ? config->control != NULL
						    : config->telemetry == TELEMETRY_ON);
}

void monitor_open_telemetry(brant_node *node)
{
	struct monitor *monitor = &node->monitor;
	brant_error why;

	if (!node->link || !monitor_wants_telemetry(node))
		return;
	monitor->telemetry_folder = eal_telemetry_folder(&why);
	if (!monitor->telemetry_folder) {
		log_write(node->log, BRANT_WARNING, LOG_SOURCE,
			  "there is no DPDK telemetry: %s; name another folder in "
			  "RUNTIME_DIRECTORY, or set telemetry to false",
			  why.text);
		return;
	}
	monitor->telemetry.name = brant_system_name(node->system);
	monitor->telemetry.answer = answer_telemetry;
	telemetry_offer(&monitor->telemetry, metric_groups);
}

void monitor_close_telemetry(brant_node *node)
{
	if (node->monitor.telemetry_folder)
		telemetry_withdraw(&node->monitor.telemetry);
}
