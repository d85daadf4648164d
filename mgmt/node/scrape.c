#include "mgmt/node/scrape.h"

#include <stdio.h>
#include <stdlib.h>

#include "actors/diagnosis/watchdog.h"
#include "dataplane/table.h"
#include "dataplane/utf8.h"
#include "remoting/cluster/region.h"

#define DROPPED_PREFIX "dropped_"
#define PUT(scrape, value, ...) put(scrape, value, (const char *[]){ __VA_ARGS__, NULL })

static void read_members(struct scrape *scrape)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(scrape->node->system);

	for (const brant_member *at = view->members; at < view->members + view->count; at++) {
		if (at->status < ARRAY_COUNT(scrape->members))
			scrape->members[at->status]++;
		scrape->members_unreachable += !at->is_reachable;
		scrape->is_leader |= at->is_self && at->is_leader;
	}
	rcu_leave(entered);
}

void scrape_read(struct scrape *scrape)
{
	brant_node *node = scrape->node;

	brant_ledger_read(node->system, &scrape->ledger);
	system_read_status(node->system, &scrape->system);
	journal_read_status(node->system, &scrape->journal);
	topics_read_totals(node->system, &scrape->topics);
	data_read_status(node->system, &scrape->data);
	scrape->stalls = watchdog_count(node->system, &scrape->stalls_ongoing);
	read_members(scrape);
	if (node->remoting)
		remoting_read_counters(node->remoting, scrape->remoting);
	pthread_mutex_lock(&node->monitor.lock);
	scrape->sounding = node->monitor.sounding;
	pthread_mutex_unlock(&node->monitor.lock);
	scrape->uptime_ns = clock_now_ns(node->platform->clock) - node->started_ns;
	scrape->is_live = brant_node_check_live(node, NULL) == 0;
	scrape->is_ready = brant_node_check_ready(node, NULL) == 0;
	scrape->log_lines_dropped = log_count_dropped(node->log);
	scrape->budget_bytes = scrape->system.budget_bytes;
	scrape->used_bytes = scrape->system.used_bytes;
	scrape->link_is_up = node->link && node->link->is_up(node->link);
	scrape->journal_recoveries = scrape->journal.recoveries;
}

/* What is not harmless UTF-8 becomes "%XX", so that two names that differ there stay apart. */
static void copy_label(const char *text, char label[METRIC_LABEL_BYTES])
{
	size_t used = 0;

	while (*text && used + sizeof("\U00010000") <= METRIC_LABEL_BYTES) {
		uint32_t code;
		size_t length = utf8_decode(text, strnlen(text, 4), &code);

		if (length && !utf8_is_control(code)) {
			memcpy(label + used, text, length);
			used += length;
			text += length;
		} else {
			used += sprintf(label + used, "%%%02X", (unsigned char)*text++);
		}
	}
	label[used] = '\0';
}

static void put(const struct scrape *scrape, uint64_t value, const char *const *labels)
{
	struct sample sample = { .metric = scrape->metric, .value = value };

	while (*labels)
		copy_label(*labels++, sample.labels[sample.label_count++]);
	scrape->visit(scrape->argument, &sample);
}

static uint64_t figure_at(const struct scrape *scrape, size_t step_bytes)
{
	uint64_t figure;

	memcpy(&figure, (const char *)scrape + scrape->metric->key + step_bytes, sizeof(figure));
	return figure;
}

void collect_figure(struct scrape *scrape)
{
	PUT(scrape, figure_at(scrape, 0), NULL);
}

void collect_link_figure(struct scrape *scrape)
{
	if (scrape->node->link)
		collect_figure(scrape);
}

void collect_nic_figure(struct scrape *scrape)
{
	if (scrape->sounding.has_nic)
		collect_figure(scrape);
}

void collect_socket_figure(struct scrape *scrape)
{
	if (scrape->sounding.has_sockets)
		collect_figure(scrape);
}

/* Zeros too: a rate cannot see the first step of a series that appears. */
void collect_by_reason(struct scrape *scrape)
{
	for (unsigned reason = 1; reason < BRANT_REASON_LIMIT; reason++)
		if (brant_reason_name(reason))
			PUT(scrape, figure_at(scrape, reason * sizeof(uint64_t)),
			    brant_reason_name(reason));
}

static void put_for_lcore(const struct scrape *scrape, unsigned lcore, uint64_t value)
{
	char number[sizeof("4294967295")];

	snprintf(number, sizeof(number), "%u", lcore);
	PUT(scrape, value, number);
}

void collect_by_lcore(struct scrape *scrape)
{
	for (unsigned i = 0; i < brant_system_lcores(scrape->node->system); i++)
		put_for_lcore(scrape, i, figure_at(scrape, i * sizeof(scrape->system.lcores[0])));
}

void collect_stuck_lcores(struct scrape *scrape)
{
	for (unsigned i = 0; i < brant_system_lcores(scrape->node->system); i++)
		put_for_lcore(scrape, i, scrape->sounding.stuck_ns[i]);
}

void collect_link_counter(struct scrape *scrape)
{
	if (scrape->node->link)
		PUT(scrape, link_read_counter(scrape->node->link, scrape->metric->key), NULL);
}

void collect_nic_counter(struct scrape *scrape)
{
	if (scrape->sounding.nic.has_counters)
		PUT(scrape, scrape->sounding.nic.counters[scrape->metric->key], NULL);
}

/* @return NULL for a counter of anything else. */
static const char *drop_reason(enum remoting_counter counter)
{
	const char *name = remoting_counter_name(counter);

	return strncmp(name, DROPPED_PREFIX, strlen(DROPPED_PREFIX))
		       ? NULL
		       : name + strlen(DROPPED_PREFIX);
}

void collect_remoting_counter(struct scrape *scrape)
{
	if (scrape->node->remoting && !drop_reason(scrape->metric->key))
		PUT(scrape, scrape->remoting[scrape->metric->key], NULL);
}

void collect_remoting_drops(struct scrape *scrape)
{
	for (unsigned i = 0; scrape->node->remoting && i < REMOTING_COUNTER_COUNT; i++)
		if (drop_reason(i))
			PUT(scrape, scrape->remoting[i], drop_reason(i));
}

static bool seat_counts(const struct seat *seat, enum shard_measure measure, uint64_t incarnation)
{
	if (measure == SHARDS_HERE)
		return place_incarnation(seat->owner) == incarnation;
	return measure == SHARDS_MOVING ? seat->phase != SEAT_OPEN : !seat->owner;
}

static uint64_t count_shards(brant_system *system, const struct kind *kind,
			     enum shard_measure measure)
{
	uint64_t count = measure == SHARDS_UNOWNED ? kind->type.shards : 0;
	const struct seating *seating;
	bool entered;

	if (measure == SHARDS_ALL)
		return kind->type.shards;
	entered = rcu_enter();
	seating = table_find(sharding_of(system)->seatings, &kind->index, sizeof(kind->index));
	if (seating && seating->count && seating->incarnation == system_incarnation(system)) {
		count = 0;
		for (uint32_t i = 0; i < seating->count; i++)
			count += seat_counts(&seating->seats[i], measure, seating->incarnation);
	}
	rcu_leave(entered);
	return count;
}

void collect_shards(struct scrape *scrape)
{
	brant_system *system = scrape->node->system;
	const struct kind *kind;

	for (unsigned index = 0; (kind = kinds_next(system, &index));)
		PUT(scrape, count_shards(system, kind, scrape->metric->key), kind->name);
}

void collect_node_info(struct scrape *scrape)
{
	const brant_node *node = scrape->node;

	PUT(scrape, 1, brant_system_name(node->system),
	    node->config->cluster ?: REMOTING_DEFAULT_CLUSTER_NAME, brant_version(),
	    node->link ? node->link->kind : "none");
}

void collect_nic_info(struct scrape *scrape)
{
	const struct nic_status *nic = &scrape->sounding.nic;

	if (scrape->sounding.has_nic)
		PUT(scrape, 1, nic->name, nic->driver, nic->mac);
}

void collect_members(struct scrape *scrape)
{
	for (unsigned status = BRANT_MEMBER_JOINING; status < BRANT_MEMBER_REMOVED; status++)
		PUT(scrape, scrape->members[status], brant_member_status_name(status));
}

void collect_peers(struct scrape *scrape)
{
	for (unsigned state = 0; scrape->node->remoting && state < PEER_STATE_COUNT; state++)
		PUT(scrape, scrape->sounding.peers[state], peer_state_name(state));
}
