/* Sharding under random faults from a seed. A single seed also prints its log. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/mgmt/sharding/trail.h"
#include "tests/support/seeds.h"

#define EVENTS 3U
#define EVENING_LOOKS 7

enum weather {
	WEATHER_GENTLE,
	WEATHER_GENTLE_LOSSY,
	WEATHER_FAULTS,
	WEATHER_FAULTS_IN_MOVES,
	WEATHER_COUNT,
};

static uint64_t delay_ns; /* The most, on a usual link. */
static bool troubles_journals;

static void start(unsigned node)
{
	char settings[16];

	sprintf(settings, "lcores=%u", roll(2) ? 1 : 1 + (unsigned)roll(3));
	fleet_start(node, settings);
}

/* Threads send while the time passes. */
static void pass(uint64_t duration_ns)
{
	for (unsigned i = 0; i < 3; i++) {
		for (unsigned node = 0; node < fleet.count; node++)
			trail_send(node, roll(TRAIL_ENTITIES));
		fleet_run(duration_ns / 3);
	}
}

static bool is_up(unsigned node)
{
	const brant_member *self = fleet_node(node) ? fleet_view(node, node) : NULL;

	return self && self->is_self && self->status == BRANT_MEMBER_UP;
}

static unsigned count_up(void)
{
	unsigned count = 0;

	for (unsigned node = 0; node < fleet.count; node++)
		count += is_up(node);
	return count;
}

static void force_moves(void)
{
	trail_hurry();
	for (unsigned left = 1 + roll(6); left; left--)
		trail_move(roll(TRAIL_ENTITIES), roll(fleet.count));
}

static void drain(unsigned node)
{
	trail_hurry();
	trail_drain(node, false);
	pass(roll(2) ? roll(16 * delay_ns) : BRANT_MS(300));
	if (roll(2))
		trail_drain(node, true);
	else
		trail_stop(node);
}

static void do_gently(void)
{
	unsigned node = roll(fleet.count);
	unsigned choice = roll(8);

	if (!fleet_node(node)) {
		start(node);
	} else if (choice < 3 && is_up(node) && count_up() > 1) {
		if (choice == 0)
			force_moves();
		trail_hurry();
		pass(roll(4 * delay_ns));
		trail_stop(node);
		if (roll(3))
			start(node);
	} else if (choice == 3) {
		force_moves();
		pass(roll(8 * delay_ns));
		brant_sim_pause(machine(node), roll(BRANT_MS(300)));
	} else if (choice == 4 && is_up(node) && count_up() > 1) {
		drain(node);
	} else {
		force_moves();
	}
}

static unsigned find_coordinator(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		if (is_up(node) && cluster_view(fleet_cluster(node))->members[0].is_self)
			return node;
	return A;
}

/* Its writes reach the store late. Only the epoch stops one whose successor has yet to write. */
static void pause_in_writes(unsigned node)
{
	for (unsigned entity = TRAIL_DIARIST; entity < TRAIL_ENTITIES; entity++)
		trail_peek(node, entity);
	fleet_run(BRANT_MS(200));
	for (unsigned entity = TRAIL_DIARIST; entity < TRAIL_ENTITIES; entity++)
		trail_send(node, entity);
	fleet_run(roll(BRANT_US(200)));
	brant_sim_pause(machine(node), BRANT_SECONDS(5) + roll(BRANT_SECONDS(2)));
	fleet_run(BRANT_SECONDS(3));
	for (unsigned entity = TRAIL_DIARIST; entity < TRAIL_ENTITIES; entity++)
		trail_peek(roll(fleet.count), entity);
	fleet_run(BRANT_SECONDS(2));
}

static void do_harm(bool is_in_move)
{
	unsigned node = roll(2) ? find_coordinator() : roll(fleet.count);

	if (troubles_journals && roll(2)) {
		strike_journal(node);
		pass(roll(BRANT_MS(300)));
	}
	if (is_in_move) {
		force_moves();
		pass(roll(8 * delay_ns));
	}
	if (roll(8) == 0) {
		pause_in_writes(node);
		return;
	}
	if (roll(is_in_move ? 2 : 6)) {
		strike(false);
		return;
	}
	fleet_crash(node);
	if (roll(2))
		start(node);
}

/* A message on a slow link is overtaken by the news that its shard has moved. */
static void lay_links(enum weather weather)
{
	brant_sim_link link = { .loss = weather == WEATHER_GENTLE ? 0 : 0.02 * (double)roll(3),
				.duplication = 0.02 * (double)roll(2),
				.jitter_ns = delay_ns };

	brant_sim_set_link(fleet.sim, NULL, NULL, &link, NULL);
	link.delay_ns = 8 * delay_ns;
	for (unsigned left = roll(fleet.count + 1); left; left--) {
		brant_sim_node *from = machine(roll(fleet.count));

		brant_sim_set_link(fleet.sim, from, machine(roll(fleet.count)), &link, NULL);
	}
}

static void form(uint64_t seed, enum weather weather, bool prints_log)
{
	static const char *const strategies[] = { "keep-majority", "keep-oldest", "keep-majority",
						  "lease" };
	unsigned count = 2 + seed / WEATHER_COUNT % (TRAIL_NODES_MAX - 1);
	char settings[128];

	sprintf(settings, "limits.actors=256 membership.strategy=%s log.level=%s",
		strategies[seed / 16 % ARRAY_COUNT(strategies)], prints_log ? "info" : "error");
	trail_begin(seed, count, settings);
	fleet.prints_log = prints_log;
	/* A stopping entity waits for its write, which may then take many seconds. */
	troubles_journals = weather >= WEATHER_FAULTS && roll(2);
	if (troubles_journals)
		sprintf(strchr(fleet.settings, '\0'), " shutdown.timeout=30s");
	delay_ns = BRANT_US(50) << roll(8);
	trail.is_gentle = weather < WEATHER_FAULTS;
	trail.has_errands = true;
	trail.calm_ns = BRANT_MS(1500);
	trail.hurried_ns = 3 * delay_ns;
	for (unsigned node = 0; node < count; node++) {
		start(node);
		brant_sim_set_journal(machine(node),
				      &(brant_sim_journal){ .jitter_ns = BRANT_US(100) << roll(9) },
				      NULL);
	}
	lay_links(weather);
	REQUIRE(fleet_converge(BRANT_SECONDS(10)) != TIME_NEVER);
}

static void await_even_spread(void)
{
	for (unsigned look = 0; look < EVENING_LOOKS; look++) {
		trail_unpin();
		fleet_run(BRANT_MS(100) << look);
		if (trail_is_even())
			return;
	}
	fleet_condemn("the spread stays uneven");
}

static void run_seed(uint64_t seed, enum weather weather, bool prints_log)
{
	form(seed, weather, prints_log);
	fleet.on_change = trail.is_gentle || roll(4) ? NULL : strike_at_change;
	for (unsigned i = 0; i < EVENTS + trail.is_gentle; i++) {
		/* Short waits catch a change half made, and long ones let it finish. */
		pass(roll(2) ? roll(16 * delay_ns) : roll(BRANT_MS(trail.is_gentle ? 600 : 7000)));
		if (trail.is_gentle)
			do_gently();
		else
			do_harm(weather == WEATHER_FAULTS_IN_MOVES);
	}
	if (!trail.is_gentle)
		pass(roll(BRANT_SECONDS(6)));
	/* An operator's order to down a member may still be on its way as the views agree. */
	if (!trail.is_gentle && strikes_heal(false))
		fleet_run(BRANT_SECONDS(1));
	if (!strikes_heal(false))
		fleet_condemn("the healed cluster does not converge");
	await_even_spread();
	trail_end();
}

static void run_seeds(enum weather weather)
{
	uint64_t moved_errands = 0;

	FOR_EACH_SEED(seed, .usual = 1000, .sanitized = 24, .shares = WEATHER_COUNT,
		      .share = weather) {
		run_seed(seed, weather, seeds_are_one());
		moved_errands += trail.moved_errands;
	}
	CU_ASSERT(moved_errands > 0 || seeds_are_chosen() || getenv("BRANT_SANITIZER"));
}

TEST(joins_leaves_and_moves_lose_nothing)
{
	run_seeds(WEATHER_GENTLE);
}

TEST(joins_leaves_and_moves_lose_nothing_on_a_lossy_network)
{
	run_seeds(WEATHER_GENTLE_LOSSY);
}

TEST(faults_leave_one_instance_and_one_history)
{
	run_seeds(WEATHER_FAULTS);
}

TEST(faults_in_the_middle_of_moves_leave_one_instance_and_one_history)
{
	run_seeds(WEATHER_FAULTS_IN_MOVES);
}
