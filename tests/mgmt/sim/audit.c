/* What remoting promises, checked against the record of what was sent. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "actors/host.h"
#include "mgmt/sim/state.h"
#include "tests/mgmt/sim/world.h"

/* What a lane, or a channel with its route and its keys, may keep while it is idle. */
#define IDLE_LANE_BYTES (POOL_PAGE_BYTES + KIB(2))
#define IDLE_CHANNEL_BYTES (2 * POOL_PAGE_BYTES + KIB(16))

void world_fail(struct world *world, const char *format, ...)
{
	va_list arguments;

	if (world->has_failed)
		return;
	world->has_failed = true;
	va_start(arguments, format);
	vsnprintf(world->error.text, sizeof(world->error.text), format, arguments);
	va_end(arguments);
}

void world_check(struct world *world, int rc, const brant_error *error)
{
	if (rc != 0)
		world_fail(world, "%s", error ? error->text : strerror(-rc));
}

static void look_for_breaks(struct world *world, struct site *site)
{
	uint64_t counters[REMOTING_COUNTER_COUNT];

	if (site->is_up)
		remoting_read_counters(site->node->node->remoting, counters);
	if (site->is_up && counters[REMOTING_PEERS_LOST] == site->peers_lost)
		return;
	site->peers_lost = site->is_up ? counters[REMOTING_PEERS_LOST] : 0;
	site->broke_ns = brant_sim_now(world->sim);
}

static bool knows(const struct site *site, const struct site *other)
{
	struct peer_status peers[2 * SITES_MAX];
	size_t count = remoting_read_peers(site->node->node->remoting, peers, ARRAY_COUNT(peers));

	for (size_t i = 0; i < MIN(count, ARRAY_COUNT(peers)); i++)
		if (peers[i].state == PEER_ACTIVE &&
		    peers[i].incarnation == system_incarnation(other->node->node->system))
			return true;
	return false;
}

struct hop audit_begin_hop(struct world *world, struct site *from, struct site *to,
			   unsigned to_life)
{
	look_for_breaks(world, from);
	look_for_breaks(world, to);
	return (struct hop){
		.from = from,
		.to = to,
		.began_ns = brant_sim_now(world->sim),
		.was_associated = from->is_up && to->is_up && to->life == to_life &&
				  (from == to || (knows(from, to) && knows(to, from))),
	};
}

/* Whether the association was there when the hop began, and has lived ever since. */
static bool is_unbroken(struct world *world, const struct hop *hop)
{
	look_for_breaks(world, hop->from);
	look_for_breaks(world, hop->to);
	return hop->was_associated && MAX(hop->from->broke_ns, hop->to->broke_ns) < hop->began_ns;
}

static void fail_item(struct world *world, const struct item *item, const char *what)
{
	static const char *const forms[] = { "ref", "name", "address", "relay" };

	world_fail(world, "%s: message %td of %zu bytes, by %s, left n%u for n%u at %" PRIu64 " ns",
		   what, item - world->items, item->tail_size, forms[item->stream->key.form],
		   item->hop.from->index, item->hop.to->index, item->hop.began_ns);
}

/* Everything from @p item back to the last that was delivered is missing. */
static void check_gap(struct world *world, const struct item *item)
{
	for (; item && !item->is_delivered; item = item->previous)
		if (is_unbroken(world, &item->hop))
			fail_item(world, item, "lost or overtaken while its association lived");
}

void audit_delivery(struct world *world, struct item *item)
{
	struct stream *stream = item->stream;

	if (item->is_delivered)
		fail_item(world, item, "delivered twice");
	else if (stream->last_delivered && stream->last_delivered > item)
		fail_item(world, item, "delivered out of order");
	check_gap(world, item->previous);
	item->is_delivered = true;
	stream->last_delivered = item;
}

void audit_outcome(struct world *world, struct item *item, brant_reason reason)
{
	bool is_direct = item->stream->key.form != BY_RELAY;

	if (item->has_outcome || item->manner == TELL)
		fail_item(world, item, "an outcome too many");
	else if (!reason && item->manner == ASK && !item->is_delivered)
		fail_item(world, item, "answered but never delivered");
	else if (reason && reason != BRANT_REASON_TIMEOUT && is_direct &&
		 is_unbroken(world, &item->hop))
		fail_item(world, item, brant_reason_name(reason));
	item->has_outcome = true;
	item->has_succeeded = !reason;
}

void audit_terminated(struct world *world, const struct brant_terminated *terminated)
{
	struct watch *watch = world->watches;

	while (watch < world->watches + world->watch_count &&
	       !brant_ref_equal(watch->actor, terminated->actor))
		watch++;
	if (watch == world->watches + world->watch_count || watch->has_ended) {
		world_fail(world, "a Terminated too many");
		return;
	}
	watch->has_ended = true;
	if (terminated->reason && is_unbroken(world, &watch->hop))
		world_fail(world, "Terminated for %s, while the association lived",
			   brant_reason_name(terminated->reason));
	else if (!terminated->reason && !watch->is_doomed && watch->hop.to->is_up &&
		 watch->hop.to->life == watch->actor_life)
		world_fail(world, "Terminated for an actor that runs");
}

void audit_end_of_life(struct world *world, struct site *site)
{
	brant_ledger *sum = &world->ended;
	brant_ledger ledger;

	look_for_breaks(world, site);
	brant_sim_ledger(site->node, &ledger);
	sum->received += ledger.received;
	sum->transmitted += ledger.transmitted;
	sum->unconfirmed += ledger.unconfirmed;
	sum->in_flight += ledger.in_flight;
	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		sum->dead_letters[i] += ledger.dead_letters[i];
}

const char *audit_unrest(struct world *world)
{
	for (struct site *site = world->sites; site < world->sites + world->site_count; site++) {
		brant_ledger ledger;

		brant_sim_ledger(site->node, &ledger);
		if (!brant_ledger_balances(&ledger))
			world_fail(world, "the ledger of n%u does not balance", site->index);
		if (ledger.in_flight)
			return "messages are still in flight";
	}
	for (struct item *item = world->items; item < world->items + world->item_count; item++)
		if (item->stream && item->manner != TELL && !item->has_outcome &&
		    item->stream->key.author_life == item->author->life)
			return "an ask or a receipt has no outcome";
	for (struct watch *at = world->watches; at < world->watches + world->watch_count; at++)
		if (at->has_begun && !at->has_ended && at->watcher_life == at->hop.from->life)
			return "a watch has no Terminated";
	return NULL;
}

static void check_memory(struct world *world, const struct site *site, unsigned all_lcores)
{
	brant_system *system = site->node->node->system;
	size_t hosts = system_host_count(system);
	size_t lcores = brant_system_lcores(system);
	size_t idle_bytes = hosts * hosts * IDLE_LANE_BYTES +
			    lcores * (all_lcores - lcores) * IDLE_CHANNEL_BYTES;
	size_t used_bytes = atomic_load(&system->budget.used_bytes);

	for (size_t i = 0; i < hosts; i++)
		used_bytes -= host_pool(system->hosts[i])->credit_bytes;
	if (used_bytes > idle_bytes)
		world_fail(world, "n%u holds %zu bytes at rest, where %zu would do", site->index,
			   used_bytes, idle_bytes);
}

void audit_rest(struct world *world)
{
	unsigned all_lcores = 0;

	for (unsigned i = 0; i < world->stream_count; i++)
		check_gap(world, world->streams[i].last_sent);
	for (struct item *item = world->items; item < world->items + world->item_count; item++)
		if (item->has_succeeded && !item->is_delivered &&
		    item->stream->key.form != BY_RELAY &&
		    item->hop.to->broke_ns < item->hop.began_ns)
			fail_item(world, item, "a receipt, but no delivery");
	for (unsigned i = 0; i < world->site_count; i++)
		all_lcores += brant_system_lcores(world->sites[i].node->node->system);
	for (unsigned i = 0; i < world->site_count; i++)
		check_memory(world, &world->sites[i], all_lcores);
}

void audit_ledgers(struct world *world)
{
	const brant_ledger *sum = &world->ended;
	/* What is in flight was in a node when it crashed. */
	uint64_t admitted = sum->unconfirmed + sum->in_flight;
	uint64_t missing = 0;

	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		admitted += i == BRANT_REASON_LATE_REPLY ? 0 : sum->dead_letters[i];
	for (unsigned i = 0; i < world->item_count; i++)
		missing += world->items[i].stream && !world->items[i].is_delivered;
	if (missing > admitted)
		world_fail(world,
			   "%" PRIu64 " messages are missing, and the ledgers admit to %" PRIu64,
			   missing, admitted);
	if (sum->received < sum->transmitted || sum->received > sum->transmitted + sum->unconfirmed)
		world_fail(world,
			   "the nodes received %" PRIu64 " messages, but transmitted %" PRIu64
			   " and left %" PRIu64 " unconfirmed",
			   sum->received, sum->transmitted, sum->unconfirmed);
}
