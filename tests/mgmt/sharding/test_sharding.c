/* Entities in a simulated cluster. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/sharding.h>

#include "tests/mgmt/sim/crowd.h"

#define ENTITIES 50

struct step {
	uint64_t number; /* Of this sender's messages to this entity; 0 only reads. */
	uint32_t sender;
	uint32_t id;
};
BRANT_MESSAGE(step, 0x7500, BRANT_FIELDS(BRANT_FIELD(step, id)));

struct steps {
	uint64_t counts[CROWD_MAX];
};
BRANT_MESSAGE(steps, 0x7501);

static unsigned disorders;

static void walker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct step *step = BRANT_AS(msg, step);
	struct steps *self = state;

	if (step->number)
		disorders += step->number != ++self->counts[step->sender];
	else
		brant_reply(ctx, BRANT_ID(steps), self, sizeof(*self));
}

static const brant_actor_type walker = { "walker", sizeof(struct steps),
					 .receive = walker_receive };
static const brant_entity_type walkers = { .actor = &walker, .shards = 100, .is_flat = true };

static int walk_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &walkers);
}

BRANT_MODULE(walk, walk_start);

static void send_round(unsigned sender, uint64_t number)
{
	for (uint32_t id = 0; id < ENTITIES; id++)
		REQUIRE(brant_send(crowd_ctx(sender),
				   &(brant_letter){ .path = "/sharded/walker",
						    BRANT_BODY(step, number, sender, id) }) == 0);
}

static uint64_t count_at(unsigned asker, uint32_t id, unsigned sender)
{
	const brant_msg *reply;
	char path[64];

	snprintf(path, sizeof(path), "/sharded/walker/%u", id);
	if (brant_ask_wait(crowd_ctx(asker), &(brant_letter){ .path = path, BRANT_BODY(step, 0) },
			   &reply) < 0) {
		puts(brant_sim_log(crowd.sim));
		REQUIRE(!"an answer");
	}
	return BRANT_AS(reply, steps)->counts[sender];
}

static void form(uint64_t seed)
{
	disorders = 0;
	crowd_form(seed, (const char *const[]){ "", "", "" }, 3, &walk_module,
		   (const char *const[]){ "lcores", "2", NULL });
}

TEST(nothing_is_lost_or_reordered_while_the_others_restart_in_turn)
{
	for (uint64_t seed = 1; seed <= (getenv("BRANT_SANITIZER") ? 3 : 12); seed++) {
		unsigned stays = seed % 3;
		uint64_t number = 0;

		form(seed);
		for (unsigned turn = 0; turn < 6; turn++) {
			if (turn % 3 == stays)
				continue;
			send_round(stays, ++number);
			REQUIRE(brant_sim_stop(crowd.nodes[turn % 3], NULL) == 0);
			REQUIRE(brant_sim_restart(crowd.nodes[turn % 3], NULL, NULL) == 0);
			for (unsigned i = 0; i < 100; i++) {
				send_round(stays, ++number);
				crowd_run(i % 2 ? BRANT_MS(20) : BRANT_US(30));
			}
		}
		for (uint32_t id = 0; id < ENTITIES; id++)
			CHECK_EQUAL(count_at(stays, id, stays), number);
		CHECK_EQUAL(disorders, 0);
		crowd_finish();
	}
}

TEST(every_entity_answers_again_within_6_s_after_any_member_crashes)
{
	for (unsigned victim = 0; victim < 3; victim++) {
		unsigned asker = (victim + 1) % 3, survivors = 0;
		uint64_t crashed_ns;

		form(victim);
		send_round(asker, 1);
		crowd_run(BRANT_SECONDS(1));
		REQUIRE(brant_sim_crash(crowd.nodes[victim], NULL) == 0);
		crashed_ns = brant_now(crowd_ctx(asker));
		crowd_run(BRANT_SECONDS(3));
		for (uint32_t id = 0; id < ENTITIES; id++)
			survivors += count_at(asker, id, asker);
		CU_ASSERT(brant_now(crowd_ctx(asker)) - crashed_ns <= BRANT_SECONDS(6));
		CU_ASSERT(survivors > ENTITIES / 3 && survivors < ENTITIES);
		crowd_finish();
	}
}
