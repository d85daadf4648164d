/* What a seed does to its nodes: faults amid traffic, then healing, then the reckoning. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "tests/mgmt/sim/world.h"

#define ROUNDS_MIN 8
#define BURST_MAX 40
#define CALL_ROUNDS_MAX 12
#define REST_MAX_NS BRANT_SECONDS(60)

PRINTF_LIKE(2, 3) static void tell(const struct world *world, const char *format, ...)
{
	va_list arguments;

	if (!world->tells_story)
		return;
	printf("%12" PRIu64 " ns: ", brant_sim_now(world->sim));
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

PRINTF_LIKE(4, 5)
static void set(struct world *world, brant_config *config, const char *key, const char *format, ...)
{
	va_list arguments;
	brant_error error;
	char value[128];

	va_start(arguments, format);
	vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	world_check(world, brant_config_set(config, key, value, &error), &error);
}

static brant_config *pick_config(struct world *world, const struct site *site)
{
	static const unsigned mtus[] = { 576, 1280, 1500, 1500, 4001, 9000 };
	unsigned seed_count = pick(world, 2) ? world->site_count : site->index;
	unsigned mtu = mtus[pick(world, ARRAY_COUNT(mtus))];
	unsigned lcores = 1 + pick(world, 3);
	brant_config *config = brant_config_create();

	tell(world, "n%u starts with %u lcore(s) and an MTU of %u", site->index, lcores, mtu);
	set(world, config, "name", "n%u", site->index);
	set(world, config, "listen", "127.0.1.1%u:7000", site->index);
	set(world, config, "peers", "%.*s", seed_count ? (int)seed_count * 16 - 1 : 0,
	    "127.0.1.10:7000,127.0.1.11:7000,127.0.1.12:7000,127.0.1.13:7000");
	set(world, config, "lcores", "%u", lcores);
	set(world, config, "limits.actors", "256");
	set(world, config, "limits.asks", "1024");
	set(world, config, "memory.high_mark", pick(world, 2) ? "32KiB" : "256KiB");
	set(world, config, "remoting.mtu", "%u", mtu);
	set(world, config, "remoting.heartbeat", "250ms");
	set(world, config, "remoting.silence_timeout", "600ms");
	set(world, config, "remoting.connect_timeout", "200ms");
	set(world, config, "remoting.gate_time", "50ms");
	return config;
}

static void start(struct world *world, struct site *site)
{
	brant_config *config = pick_config(world, site);
	brant_sim_plan plan = { .config = config };
	brant_error error;
	int rc = site->node ? brant_sim_restart(site->node, &plan, &error)
			    : brant_sim_add(world->sim, &plan, &site->node, &error);

	brant_config_destroy(config);
	world_check(world, rc, &error);
	if (rc < 0)
		return;
	site->is_up = true;
	site->life = ++world->lives;
	site->peers_lost = 0;
	site->paused_until_ns = 0;
	site->broke_ns = brant_sim_now(world->sim);
	traffic_open(world, site);
}

static void end(struct world *world, struct site *site, bool crashes)
{
	brant_error error;

	if (!site->is_up)
		return;
	tell(world, "n%u %s", site->index, crashes ? "crashes" : "stops");
	site->is_up = false;
	world_check(world, (crashes ? brant_sim_crash : brant_sim_stop)(site->node, &error),
		    &error);
	audit_end_of_life(world, site);
}

/* One time in @p odds, a chance of up to @p percent. */
static double pick_chance(struct world *world, unsigned odds, unsigned percent)
{
	return pick(world, odds) ? 0 : (double)pick(world, percent + 1) / 100;
}

static void change_link(struct world *world, struct site *from, struct site *to)
{
	brant_sim_link link = { 0 };
	brant_error error;

	link.loss = pick_chance(world, 1, pick(world, 2) ? 5 : 30);
	link.duplication = pick_chance(world, 2, 30);
	link.reordering = pick_chance(world, 2, 30);
	link.delay_ns = BRANT_US(5) << pick(world, 10);
	link.jitter_ns = pick(world, 2) * link.delay_ns;
	link.reordering_ns = link.delay_ns << pick(world, 8);
	link.bits_per_second = pick(world, 3) ? 0 : UINT64_C(10000000) << pick(world, 10);
	link.queue_bytes = KIB(4) << pick(world, 6);
	link.mtu_bytes = pick(world, 8) ? 0 : 1280;
	tell(world,
	     "from n%d to n%d: loss %.2f, duplication %.2f, reordering %.2f, %" PRIu64
	     " ns, %" PRIu64 " bit/s, MTU %" PRIu64,
	     from ? (int)from->index : -1, to ? (int)to->index : -1, link.loss, link.duplication,
	     link.reordering, link.delay_ns, link.bits_per_second, link.mtu_bytes);
	world_check(world,
		    brant_sim_set_link(world->sim, from ? from->node : NULL, to ? to->node : NULL,
				       &link, &error),
		    &error);
}

static void cut(struct world *world, struct site *site, struct site *other)
{
	brant_sim_node *far = pick(world, 3) ? other->node : NULL;
	bool is_one_way = pick(world, 2);

	tell(world, "cut from n%u to n%d%s", site->index, far ? (int)other->index : -1,
	     is_one_way ? "" : " and back");
	brant_sim_cut(world->sim, site->node, far);
	if (!is_one_way)
		brant_sim_cut(world->sim, far, site->node);
}

static void pause_for(struct world *world, struct site *site, uint64_t duration_ns)
{
	tell(world, "n%u pauses for %" PRIu64 " ns", site->index, duration_ns);
	site->paused_until_ns = brant_sim_now(world->sim) + duration_ns;
	brant_sim_pause(site->node, duration_ns);
}

/* A gentle storm ends no node, and most of its associations outlive it. */
static void strike(struct world *world, bool is_gentle)
{
	struct site *site = &world->sites[pick(world, world->site_count)];
	struct site *other = pick_other(world, site);
	uint64_t fault = pick(world, is_gentle ? 6 : 8);

	if (!site->is_up) {
		start(world, site);
	} else if (fault == 0) {
		change_link(world, NULL, NULL);
	} else if (fault == 1) {
		change_link(world, site, other);
	} else if (fault == 2) {
		cut(world, site, other);
	} else if (fault == 3) {
		pause_for(world, site, BRANT_MS(1) << pick(world, is_gentle ? 7 : 11));
	} else if (fault < 6) {
		tell(world, "the cuts heal");
		brant_sim_heal(world->sim, NULL, NULL);
	} else {
		end(world, site, pick(world, 3));
		if (pick(world, 2))
			start(world, site);
	}
}

static void stir(struct world *world)
{
	struct site *site = &world->sites[pick(world, world->site_count)];
	bool is_paused = brant_sim_now(world->sim) < site->paused_until_ns;
	unsigned author = pick(world, is_paused ? TALKERS : TALKERS + 1);

	if (!site->is_up)
		return;
	traffic_burst(world, site, author, 1 + pick(world, BURST_MAX));
	if (pick(world, 3) == 0)
		traffic_watch(world, site);
	if (world->watch_count && pick(world, 4) == 0)
		traffic_doom(&world->watches[pick(world, world->watch_count)]);
}

static bool counts_down(void *steps)
{
	return (*(uint64_t *)steps)-- == 0;
}

static void run(struct world *world, uint64_t duration_ns)
{
	brant_error error;

	world_check(world, brant_sim_run(world->sim, duration_ns, &error), &error);
}

/* After a few steps, the next fault finds messages in the lanes and half-made handshakes. */
static void wait_a_while(struct world *world, bool is_gentle)
{
	uint64_t steps = pick(world, 40);

	if (pick(world, 3) == 0)
		brant_sim_run_until(world->sim, counts_down, &steps, BRANT_MS(10), NULL);
	else if (!is_gentle && pick(world, 12) == 0)
		run(world, BRANT_MS(400 + pick(world, 500)));
	else
		run(world, BRANT_US(20) << pick(world, 11));
}

static void come_to_rest(struct world *world)
{
	uint64_t waited_ns = 0;
	const char *unrest;

	do {
		uint64_t slice_ns = waited_ns / 2 + BRANT_MS(1);

		run(world, slice_ns);
		waited_ns += slice_ns;
		unrest = audit_unrest(world);
	} while (unrest && waited_ns < REST_MAX_NS && !world->has_failed);
	if (unrest)
		world_fail(world, "a minute after healing, %s", unrest);
}

static bool everyone_answers(struct world *world)
{
	unsigned first = world->item_count;
	unsigned answered = 0;

	for (unsigned i = 0; i < world->site_count; i++)
		traffic_call_round(&world->sites[i]);
	come_to_rest(world);
	for (unsigned i = first; i < world->item_count; i++)
		answered += world->items[i].has_succeeded;
	return answered == 2 * world->site_count * (world->site_count - 1);
}

static void heal(struct world *world)
{
	tell(world, "everything heals");
	brant_sim_heal(world->sim, NULL, NULL);
	brant_sim_set_link(world->sim, NULL, NULL, NULL, NULL);
	for (unsigned i = 0; i < world->site_count; i++) {
		brant_sim_pause(world->sites[i].node, 0);
		if (!world->sites[i].is_up)
			start(world, &world->sites[i]);
	}
	for (unsigned i = 0; i < world->watch_count; i++)
		traffic_doom(&world->watches[i]);
	if (!world->has_failed)
		come_to_rest(world);
	for (unsigned round = 0; !world->has_failed && !everyone_answers(world); round++) {
		if (round == CALL_ROUNDS_MAX)
			world_fail(world, "traffic did not resume after healing");
		run(world, BRANT_MS(10) << round);
	}
}

static void blow(struct world *world)
{
	bool is_gentle = pick(world, 3) == 0;

	if (pick(world, 4))
		run(world, BRANT_MS(1));
	change_link(world, NULL, NULL);
	for (uint64_t left = ROUNDS_MIN + pick(world, ROUNDS_MIN); left && !world->has_failed;
	     left--) {
		stir(world);
		wait_a_while(world, is_gentle);
		if (pick(world, 2))
			strike(world, is_gentle);
	}
}

static void check_at_rest(struct world *world)
{
	audit_rest(world);
	for (unsigned i = 0; i < world->site_count; i++)
		end(world, &world->sites[i], false);
	audit_ledgers(world);
}

uint64_t storm_run(struct world *world, uint64_t seed, bool tells_story)
{
	static void (*const phases[])(struct world *) = { blow, heal, check_at_rest };
	brant_error error;
	uint64_t digest;

	memset(world, 0, offsetof(struct world, watches));
	world->tells_story = tells_story;
	world_check(world,
		    brant_sim_create(&(brant_sim_options){ .seed = seed }, &world->sim, &error),
		    &error);
	if (world->has_failed)
		return 0;
	world->site_count = 2 + pick(world, SITES_MAX - 1);
	for (unsigned i = 0; i < world->site_count; i++) {
		world->sites[i].index = i;
		start(world, &world->sites[i]);
	}
	for (size_t i = 0; i < ARRAY_COUNT(phases) && !world->has_failed; i++)
		phases[i](world);
	digest = brant_sim_digest(world->sim);
	tell(world, "the end, with the digest %016" PRIx64 ". The nodes logged:\n%s", digest,
	     brant_sim_log(world->sim));
	for (unsigned i = 0; i < world->site_count; i++)
		world->sites[i].is_up = false;
	world_check(world, brant_sim_finish(world->sim, &error), &error);
	return digest;
}
