/* Cargo that is cut short or damaged. */
#include "tests/mgmt/sharding/tenant.h"

/* The luggage of the entity "7": a state, an ask and a note. */
static struct sample {
	struct luggage head;
	struct tenant state;
	char id[8];
	struct bequest ask;
	struct packed_letter letter;
	struct task note;
} const sample = {
	{ sizeof(struct tenant), .id_size = 1, .has_state = true, .ask_count = 1,
	  .mail_size = sizeof(struct packed_letter) + sizeof(struct task) },
	.id = "7",
	.ask = { .origin = { 1, 1 }, .tag = ASK_TAG, .left_ns = 1 },
	.letter = { .type = BRANT_ID(task), .size = sizeof(struct task) },
	.note = { NOTE, 1 },
};

static bool is_retiring(void *unused)
{
	(void)unused;
	return region_on(1)->shards[0].role == ROLE_SOURCE;
}

/* The old owner crashes, so the shard opens with only this, which comes in two pieces. */
static void open_with(const struct sample *luggage, size_t cut)
{
	form((brant_entity_type){ .is_flat = true }, (const char *const[]){ "lcores", "1", NULL });
	begin_move("c");
	REQUIRE(brant_sim_run_until(crowd.sim, is_retiring, NULL, AT_ONCE_NS, NULL) == 0);
	REQUIRE(brant_sim_crash(crowd.nodes[1], NULL) == 0);
	for (size_t from = 0, to = cut; from < sizeof(*luggage); from = to, to = sizeof(*luggage))
		REQUIRE(brant_send(
				crowd_ctx(0),
				&(brant_letter){ .path = "brant://c/sharded/tenant",
						 BRANT_BODY(brant_shard_cargo,
							    .since = region_on(2)->shards[0].since,
							    .offset = from),
						 .tail = (const char *)luggage + from,
						 .tail_size = to - from }) == 0);
	seen.starts = 0;
	crowd_run(BRANT_SECONDS(10));
}

TEST(a_cargo_may_be_cut_at_any_word_past_its_head)
{
	for (size_t cut = 8; cut <= sizeof(sample); cut += 20) {
		bool is_sound = cut >= sizeof(struct luggage) && cut % 8 == 0;

		open_with(&sample, cut);
		finish(is_sound, is_sound);
	}
}

TEST(a_damaged_cargo_starts_nothing_or_loses_only_what_is_damaged)
{
	static const struct {
		size_t offset;
		uint32_t value;
		unsigned starts, notes;
	} cases[] = {
		{ offsetof(struct sample, head.state_size), UINT32_MAX, 0, 0 },
		{ offsetof(struct sample, head.id_size), 0, 0, 0 },
		{ offsetof(struct sample, head.id_size), 2, 0, 0 }, /* It then has a NUL. */
		{ offsetof(struct sample, head.ask_count), UINT32_MAX, 0, 0 },
		{ offsetof(struct sample, head.mail_size), 4, 0, 0 },
		{ offsetof(struct sample, ask.goal), UINT32_MAX, 1, 1 },
		{ offsetof(struct sample, ask.expiry), UINT32_MAX, 1, 1 },
		{ offsetof(struct sample, letter.size), UINT32_MAX, 1, 0 },
		{ offsetof(struct sample, letter.size), 1, 1, 0 },
		{ offsetof(struct sample, letter.type), SHARDED_RESUME_ID, 1, 0 },
	};

	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		struct sample damaged = sample;

		memcpy((char *)&damaged + cases[i].offset, &cases[i].value, sizeof(uint32_t));
		open_with(&damaged, sizeof(damaged));
		CHECK_EQUAL(seen.starts, cases[i].starts);
		finish(cases[i].notes, cases[i].starts);
	}
}
