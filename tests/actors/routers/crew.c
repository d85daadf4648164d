#include "tests/actors/routers/crew.h"

#include <stdio.h>
#include <stdlib.h>

struct hand_state {
	struct crew *crew;
};

const brant_supervision crew_pause = { .backoff_min_ns = CREW_PAUSE_NS,
				       .backoff_max_ns = CREW_PAUSE_NS };

static unsigned own_index(brant_ctx *ctx)
{
	char path[BRANT_PATH_MAX];

	brant_self_path(ctx, path);
	return (strtoul(strrchr(path, '-') + 1, NULL, 10) - 1) % CREW_MAX;
}

static struct hand *own_hand(brant_ctx *ctx, const struct hand_state *state)
{
	return &state->crew->hands[own_index(ctx)];
}

static void answer(brant_ctx *ctx, const struct hand *hand, brant_ref sender)
{
	brant_letter letter = { .to = sender,
				BRANT_BODY(number, own_index(ctx)),
				.delay_ns = hand->delay_ns };

	if (letter.delay_ns)
		brant_schedule(ctx, &letter);
	else
		brant_send(ctx, &letter);
}

RECEIVE(hand_receive)
{
	struct crew *crew = ((struct hand_state *)state)->crew;
	struct hand *hand = own_hand(ctx, state);

	if (msg->type == BRANT_ID(stumble)) {
		brant_fail(ctx, 1, "stumbled");
		return;
	}
	if (msg->type == BRANT_ID(collapse)) {
		brant_fail_fatally(ctx, 1, "collapsed");
		return;
	}
	hand->handled++;
	hand->bytes += msg->size;
	hand->last_type = msg->type;
	if (crew->clock)
		crew->clock->now_ns += crew->cost_ns;
	if ((msg->type == BRANT_ID(go) || msg->type == BRANT_ID(keyed)) && !hand->is_silent)
		answer(ctx, hand, msg->sender);
}

static int hand_start(brant_ctx *ctx, void *state)
{
	own_hand(ctx, state)->place = brant_self(ctx).place;
	own_hand(ctx, state)->starts++;
	return 0;
}

static void hand_stop(brant_ctx *ctx, void *state)
{
	own_hand(ctx, state)->stops++;
}

const brant_actor_type hand_type = { .name = "hand",
				     .state_size = sizeof(struct hand_state),
				     .receive = hand_receive,
				     .pre_start = hand_start,
				     .post_stop = hand_stop };

brant_ref crew_pool_with(struct rig *rig, struct crew *crew, brant_spawn_options options,
			 brant_router router)
{
	brant_ref ref;

	options.name = "pool";
	options.state = &crew;
	options.router = &router;
	REQUIRE(brant_spawn(rig->ctx, &hand_type, &options, &ref) == 0);
	rig_settle(rig);
	return ref;
}

brant_ref crew_hire(struct rig *rig, struct crew *crew, unsigned index)
{
	char name[32];
	brant_ref ref;

	snprintf(name, sizeof(name), "hand-%u", index + 1);
	REQUIRE(brant_spawn(rig->ctx, &hand_type,
			    &(brant_spawn_options){
				    .name = name, .state = &crew, .supervision = &crew_pause },
			    &ref) == 0);
	return ref;
}

brant_ref spawn_group(struct rig *rig, brant_router router)
{
	brant_ref ref;

	REQUIRE(brant_spawn(rig->ctx, NULL, &(brant_spawn_options){ .router = &router }, &ref) ==
		0);
	return ref;
}

static brant_ref spawn_shape(struct rig *rig, struct crew *crew, enum shape shape,
			     brant_router router, unsigned size)
{
	char texts[CREW_MAX][32];
	const char *paths[CREW_MAX];
	brant_ref refs[CREW_MAX];

	if (shape == SHAPE_POOL) {
		router.size = size;
		router.supervision = &crew_pause;
		return crew_pool_with(rig, crew, (brant_spawn_options){ 0 }, router);
	}
	for (unsigned i = 0; i < size; i++) {
		refs[i] = crew_hire(rig, crew, i);
		snprintf(texts[i], sizeof(texts[i]), "/user/hand-%u", i + 1);
		paths[i] = texts[i];
	}
	router.refs = refs;
	router.paths = paths;
	*(shape == SHAPE_REFS ? &router.ref_count : &router.path_count) = size;
	return spawn_group(rig, router);
}

void crew_each_shape(struct rig *rig, brant_router router, unsigned size,
		     void (*check)(struct rig *rig, struct crew *crew, brant_ref router))
{
	for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
		struct crew crew = { 0 };
		brant_ref ref = spawn_shape(rig, &crew, shape, router, size);

		check(rig, &crew, ref);
		brant_stop(rig->ctx, ref);
		if (shape != SHAPE_POOL)
			brant_send(rig->ctx, &(brant_letter){ .path = "/user/hand-*",
							      BRANT_BODY(brant_poison_pill) });
		AWAIT(rig, rig_actors(rig) == 0);
		rig_settle(rig);
	}
}

uint64_t crew_handled(const struct crew *crew)
{
	uint64_t handled = 0;

	for (unsigned i = 0; i < CREW_MAX; i++)
		handled += crew->hands[i].handled;
	return handled;
}

void send_numbers(struct rig *rig, brant_ref to, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		REQUIRE(BRANT_TELL(rig->ctx, to, number, i) == 0);
}

const brant_msg *ask(struct rig *rig, brant_letter letter)
{
	const brant_msg *outcome;

	letter.timeout_ns = letter.timeout_ns ?: PATIENCE_NS;
	brant_ask_wait(rig->ctx, &letter, &outcome);
	REQUIRE(outcome);
	return outcome;
}

brant_reason failure_of_ask(struct rig *rig, brant_letter letter)
{
	const struct brant_ask_failed *failed = BRANT_AS(ask(rig, letter), brant_ask_failed);

	return failed ? failed->reason : BRANT_REASON_NONE;
}

unsigned ask_who(struct rig *rig, brant_letter letter)
{
	const struct number *who = BRANT_AS(ask(rig, letter), number);

	REQUIRE(who);
	return who->value;
}

static const struct brant_routees *list_routees(struct rig *rig, brant_ref router)
{
	const brant_msg *reply =
		ask(rig, (brant_letter){ .to = router, BRANT_BODY(brant_get_routees) });
	const struct brant_routees *list = BRANT_AS(reply, brant_routees);

	REQUIRE(list && list->count == BRANT_TAIL_COUNT(reply, brant_routees));
	return list;
}

unsigned routee_count(struct rig *rig, brant_ref router)
{
	return list_routees(rig, router)->count;
}

brant_ref routee_at(struct rig *rig, brant_ref router, unsigned index)
{
	const struct brant_routees *list = list_routees(rig, router);

	REQUIRE(index < list->count);
	return list->refs[index];
}
