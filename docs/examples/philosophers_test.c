/* philosophers.c under the test kit: whatever the order of work, all eat and no neighbours at once.
 */
#include <err.h>
#include <stdio.h>

#include <brant/testkit.h>

#include "philosophers.h"

#define SEEDS 25

extern const brant_module philosophers_module;

static brant_error error;

static void check(int rc)
{
	if (rc < 0)
		errx(1, "%s", error.text);
}

static void follow_everyone(brant_ctx *ctx, brant_probe *probe, brant_ref seats[SEATS])
{
	for (unsigned i = 0; i < SEATS; i++) {
		char path[32];

		snprintf(path, sizeof(path), "/user/philosopher%u", i);
		if (brant_resolve(ctx, path, &seats[i]) < 0)
			errx(1, "%s is not at the table", path);
		BRANT_PROBE_TELL(probe, seats[i], brant_fsm_subscribe, 0);
		check(BRANT_EXPECT(probe, &error, BRANT_BODY(brant_fsm_current, THINKING),
				   .sender = &seats[i]));
	}
}

static void watch_meals(brant_ctx *ctx, brant_probe *probe, const brant_ref seats[SEATS],
			unsigned seed)
{
	uint64_t eats_until_ns[SEATS] = { 0 };

	for (unsigned meal = 0; meal < SEATS * MEALS; meal++) {
		unsigned seat = 0;

		check(BRANT_EXPECT(probe, &error,
				   BRANT_BODY(brant_fsm_transition, REACHING_RIGHT, EATING),
				   .fishes = true));
		while (seat < SEATS - 1 &&
		       !brant_ref_equal(seats[seat], brant_probe_last(probe)->sender))
			seat++;
		if (brant_now(ctx) < eats_until_ns[(seat + 1) % SEATS] ||
		    brant_now(ctx) < eats_until_ns[(seat + SEATS - 1) % SEATS])
			errx(1, "philosopher %u eats beside a neighbour (seed %u)", seat, seed);
		eats_until_ns[seat] = brant_now(ctx) + MEAL_NS;
	}
}

static void dine(unsigned seed)
{
	brant_ref seats[SEATS];
	brant_probe *probe;
	brant_kit *kit;
	brant_ctx *ctx;

	check(brant_kit_create(&(brant_kit_options){ .workers = 3, .seed = seed }, &kit, &error));
	ctx = brant_kit_ctx(kit);
	check(brant_module_start(ctx, &philosophers_module, &error));
	if (brant_probe_create(ctx, NULL, &probe) < 0)
		errx(1, "cannot make a probe");

	follow_everyone(ctx, probe, seats);
	watch_meals(ctx, probe, seats, seed);
	check(brant_kit_advance(kit, BRANT_SECONDS(1), &error));
	for (unsigned i = 0; i < SEATS; i++)
		check(brant_kit_expect_log(kit, "leaves after 3 meals", &error));

	brant_probe_destroy(probe);
	check(brant_kit_finish(kit, &error));
}

int main(void)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++)
		dine(seed);
	printf("everyone ate under %d seeds\n", SEEDS);
	return 0;
}
