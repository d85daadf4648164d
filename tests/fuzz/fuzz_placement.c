/*
 * A lone node's placement agent. The input is a run of reports, tables, figures and operators'
 * requests, which seem to come from a member, and of waits and sends to entities.
 */
#include <brant/testkit.h>

#include "mgmt/placement/operator.h"
#include "mgmt/placement/protocol.h"
#include "tests/fuzz/fuzz.h"

#define STEPS_MAX 16
#define INPUTS_PER_KIT 20 /* Making one costs far more than an input does. */
#define SHARDS 2
#define PAYLOAD_MAX 512
#define AGENT "/system/placement"

/* What no fuzzer would guess is filled in. */
enum {
	FILL_TYPE = 1,
	FILL_SIZES = 2,
	FILL_PLACES = 4,
};

static const uint32_t types[] = {
	BRANT_ID(brant_placement_report),  BRANT_ID(brant_placement_table),
	BRANT_ID(brant_placement_poll),    BRANT_ID(brant_placement_probe),
	BRANT_ID(brant_placement_figures), BRANT_ID(brant_placement_ranking),
	BRANT_ID(brant_list_shards),       BRANT_ID(brant_list_hot_ids),
	BRANT_ID(brant_locate_entity),     BRANT_ID(brant_move_shard),
	BRANT_ID(brant_list_types),
};

static void ignore(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
}

static const brant_actor_type cell = { "cell", sizeof(uint64_t), .receive = ignore };
static const brant_entity_type cells = { &cell, SHARDS, .is_flat = true };

static brant_kit *kit;

static void finish(void)
{
	brant_kit_finish(kit, NULL); /* Its log may well hold errors. */
}

static void fill(uint64_t *words, size_t size, uint32_t type, unsigned fills, brant_ref member)
{
	struct report_section *section = (void *)((struct brant_placement_report *)words)->sections;
	bool is_report = type == BRANT_ID(brant_placement_report);

	/* Small numbers with the top bit set stand for the node's lcores. */
	for (size_t i = 0; fills & FILL_PLACES && i < size / sizeof(*words); i++)
		if (words[i] >> 63)
			words[i] = (member.place & ~UINT64_C(0xffff)) | (words[i] & 3);
	if (fills & FILL_TYPE)
		memcpy(is_report ? section->type : (char *)words, "cell", sizeof("cell"));
	if (fills & FILL_SIZES && is_report) {
		section->size = size - sizeof(struct brant_placement_report);
		section->shards = SHARDS;
	} else if (fills & FILL_SIZES) {
		((struct brant_placement_table *)words)->shards = SHARDS;
	}
}

static void take_step(brant_ref member, struct fuzz_input *input)
{
	uint32_t type = types[fuzz_number(input, 1) % (sizeof(types) / sizeof(*types))];
	unsigned fills = fuzz_number(input, 1);
	struct fuzz_input body = fuzz_take(input, fuzz_number(input, 2) % PAYLOAD_MAX);
	uint64_t words[PAYLOAD_MAX / sizeof(uint64_t)] = { 0 };

	memcpy(words, body.data, body.size);
	fill(words, body.size, type, fills, member);
	FUZZ_CHECK(brant_send(brant_kit_ctx(kit), &(brant_letter){ .path = AGENT,
								   .type = type,
								   .data = words,
								   .size = body.size,
								   .sender = &member }) == 0);
	brant_tell_entity(brant_kit_ctx(kit), &cells, &"abcd"[fills >> 3 & 3], 1, BRANT_JSON, "0",
			  1);
	FUZZ_CHECK(brant_kit_advance(kit, BRANT_MS(200) * (fills >> 5), NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t inputs;
	static brant_ref member;
	struct fuzz_input input = { data, size };
	const brant_msg *reply;

	if (!inputs)
		atexit(finish); /* The leak check cannot see into an actor's cell. */
	if (inputs++ % INPUTS_PER_KIT == 0) {
		finish();
		FUZZ_CHECK(brant_kit_create(NULL, &kit, NULL) == 0 &&
			   brant_shard(brant_kit_ctx(kit), &cells) == 0 &&
			   brant_spawn(brant_kit_ctx(kit), &cell, NULL, &member) == 0 &&
			   brant_kit_settle(kit, NULL) == 0);
	}
	for (unsigned i = 0; i < STEPS_MAX && input.size; i++)
		take_step(member, &input);
	FUZZ_CHECK(brant_ask_wait(brant_kit_ctx(kit),
				  &(brant_letter){ .path = AGENT, BRANT_BODY(brant_list_types, 0) },
				  &reply) == 0 &&
		   BRANT_AS(reply, brant_type_list)->rows[0].shards == SHARDS);
	return 0;
}
