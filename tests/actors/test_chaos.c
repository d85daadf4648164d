/* Actors that do everything at random, and check what must hold regardless. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/rig.h"
#include "tests/support/seeds.h"
#include "tests/support/sizes.h"

#define SEEDS_DEFAULT 100
#define SEEDS_PER_THREADED_RUN 10
/* ThreadSanitizer can find something only in the runs on threads, which keep all their seeds. */
#define STEPPED_SEEDS BY_BUILD(SEEDS_DEFAULT, SEEDS_DEFAULT, 10)
#define ACTORS_MAX 96
#define ROUNDS 12
#define FUEL_PER_ROUND 400
#define TIMER_TAGS 3
#define ASKS_MAX 64
#define BUDGET_BYTES MIB(12)
#define HOARD_MAX 16

struct note {
	uint32_t from;
	uint32_t serial; /* Among the notes from that actor to this one. */
	char padding[2 * BRANT_INLINE_MAX];
};
#define NOTE 0x2000
#define TICK 0x2001 /* Holds its timer's serial. */

/* What is known of an actor. Once it has been spawned, only its worker writes here. */
struct dossier {
	brant_ref ref;
	struct dossier *parent;
	atomic_bool is_known;
	atomic_bool is_up; /* Between a start hook that succeeded and a stop hook. */
	uint32_t sent[ACTORS_MAX];
	uint32_t received[ACTORS_MAX];
	bool watches[ACTORS_MAX];
	uint64_t timers[TIMER_TAGS + 1]; /* The serial of each that runs. */
	uint64_t due_ns[TIMER_TAGS + 1];
	uint64_t timers_made;
	bool asks_pending[ASKS_MAX + 1];
	unsigned asks_made;
	bool is_stashing;
};

static struct world {
	struct dossier actors[ACTORS_MAX];
	atomic_uint count;
	atomic_int fuel;
	_Atomic(const char *) broken;
} world;

#define INVARIANT(condition) ((condition) ? (void)0 : (void)(world.broken = #condition))

static unsigned roll(brant_ctx *ctx, unsigned sides)
{
	return brant_random(ctx) % sides;
}

static bool burn_fuel(void)
{
	return atomic_fetch_sub_explicit(&world.fuel, 1, memory_order_relaxed) > 0;
}

static struct dossier *pick(brant_ctx *ctx)
{
	unsigned count = atomic_load_explicit(&world.count, memory_order_relaxed);
	struct dossier *other = &world.actors[roll(ctx, MIN(count, ACTORS_MAX))];

	return other->is_known ? other : &world.actors[0];
}

static brant_directive decide(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)failure;
	INVARIANT(!state || (*(struct dossier **)state)->is_up);
	return roll(ctx, 8) < 4 ? BRANT_RESUME + roll(ctx, 2) : roll(ctx, BRANT_ESCALATE + 1);
}

static const brant_supervision supervisions[] = {
	{ .decide = decide },
	{ .decide = decide, .all_for_one = true },
	{ .max_restarts = 3, .within_ns = BRANT_MS(2) },
	{ .all_for_one = true, .max_restarts = 5, .backoff_min_ns = BRANT_US(50) },
	{ .decide = decide, .backoff_min_ns = BRANT_US(20), .jitter = 0.5 },
};

static brant_actor_type types[4 * ARRAY_COUNT(supervisions)];

static void spawn(brant_ctx *ctx, struct dossier *parent)
{
	static const char *const dispatchers[16] = { BRANT_BLOCKING, BRANT_CALLING_THREAD };
	unsigned index = atomic_fetch_add_explicit(&world.count, 1, memory_order_relaxed);
	struct dossier *child = &world.actors[index % ACTORS_MAX];
	char name[] = { (char)('a' + index % 26), '\0' };
	brant_spawn_options options = { .state = &child };

	if (index >= ACTORS_MAX)
		return;
	options.name = roll(ctx, 2) ? name : NULL;
	options.dispatcher = dispatchers[roll(ctx, ARRAY_COUNT(dispatchers))];
	options.placement = roll(ctx, BRANT_PLACE_SPREAD + 1);
	options.mailbox = roll(ctx, 2) ? 0 : roll(ctx, BRANT_MAILBOX_BOUNDED_PRIORITY + 1);
	options.mailbox_capacity = 1 + roll(ctx, 8);
	options.stash_capacity = roll(ctx, 4);
	options.supervision =
		roll(ctx, 3) ? NULL : &supervisions[index % ARRAY_COUNT(supervisions)];
	child->parent = parent;
	child->is_known =
		brant_spawn(ctx, &types[roll(ctx, ARRAY_COUNT(types))], &options, &child->ref) == 0;
}

static void send_notes(brant_ctx *ctx, struct dossier *self, struct dossier *other)
{
	for (unsigned left = 1 + roll(ctx, 4); left; left--) {
		struct note note = { self - world.actors, ++self->sent[other - world.actors], "" };

		brant_tell(ctx, other->ref, NOTE, &note,
			   roll(ctx, 16) ? offsetof(struct note, padding) : sizeof(note));
	}
}

static void ask(brant_ctx *ctx, struct dossier *self, struct dossier *other)
{
	brant_letter letter = { other->ref, BRANT_BODY(go), .tag = self->asks_made + 1 };

	if (self->asks_made == ASKS_MAX)
		return;
	letter.timeout_ns = BRANT_US(1 + roll(ctx, 500));
	letter.retries = roll(ctx, 3);
	self->asks_pending[++self->asks_made] =
		(roll(ctx, 8) ? brant_ask(ctx, &letter) : brant_stop_gracefully(ctx, &letter)) == 0;
}

static void set_timer(brant_ctx *ctx, struct dossier *self)
{
	uint64_t serial = ++self->timers_made;
	uint64_t now_ns = brant_now(ctx);
	brant_letter letter = { .type = TICK, .data = &serial, .size = sizeof(serial) };

	letter.tag = 1 + roll(ctx, TIMER_TAGS);
	letter.delay_ns = BRANT_US(roll(ctx, 300));
	letter.period_ns = BRANT_US(200) * roll(ctx, 2);
	if (roll(ctx, 3) == 0) {
		brant_cancel(ctx, letter.tag);
		self->timers[letter.tag] = 0;
	} else if (brant_schedule(ctx, &letter) == 0) {
		self->timers[letter.tag] = serial;
		self->due_ns[letter.tag] = now_ns + letter.delay_ns;
	}
}

static void do_harm(brant_ctx *ctx, struct dossier *other)
{
	unsigned harm = roll(ctx, 16);

	if (harm == 0)
		brant_stop(ctx, other->ref);
	else if (harm == 1)
		BRANT_TELL(ctx, other->ref, brant_poison_pill, 0);
	else if (harm == 2)
		BRANT_TELL(ctx, other->ref, brant_kill, 0);
	else if (harm == 3)
		brant_fail_fatally(ctx, 0, "chaos");
	else
		brant_fail(ctx, 0, "chaos");
}

static void do_something(brant_ctx *ctx, struct dossier *self)
{
	struct dossier *other = pick(ctx);

	if (!burn_fuel())
		return;
	switch (roll(ctx, 24)) {
	case 0:
		spawn(ctx, self);
		break;
	case 1:
	case 2:
		do_harm(ctx, other);
		break;
	case 3:
	case 4:
		ask(ctx, self, other);
		break;
	case 5:
	case 6:
		if (other != self && brant_watch(ctx, other->ref) == 0)
			self->watches[other - world.actors] = true;
		break;
	case 7:
		brant_unwatch(ctx, other->ref);
		self->watches[other - world.actors] = false;
		break;
	case 8:
		set_timer(ctx, self);
		break;
	case 9:
		self->is_stashing = !self->is_stashing;
		brant_unstash_all(ctx);
		break;
	case 10:
		brant_send(ctx, &(brant_letter){ .path = "../*", BRANT_BODY(go), .reply_to = "." });
		break;
	case 11:
		brant_subscribe(ctx, roll(ctx, 2) ? BRANT_ID(brant_dead_letter)
						  : BRANT_ID(brant_life_cycle));
		brant_set_receive_timeout(ctx, BRANT_US(300) * roll(ctx, 2));
		brant_alloc(ctx, 100);
		break;
	default:
		send_notes(ctx, self, other);
	}
}

/* Stashing ends only by unstashing all, so that it keeps the order too. */
static void check_note(brant_ctx *ctx, struct dossier *self, const struct note *note)
{
	INVARIANT(note->serial > self->received[note->from]);
	if (self->is_stashing)
		brant_stash(ctx);
	else
		self->received[note->from] = note->serial;
}

static void check_death(brant_ctx *ctx, struct dossier *self, brant_ref dead)
{
	struct dossier *other = world.actors;

	while (!other->is_known || !brant_ref_equal(other->ref, dead))
		other++;
	INVARIANT(self->watches[other - world.actors]);
	INVARIANT(!other->is_up);
	self->watches[other - world.actors] = false;
	if (roll(ctx, 8) == 0)
		brant_unhandled(ctx);
}

RECEIVE(receive)
{
	struct dossier *self = *(struct dossier **)state;
	uint64_t tag = brant_tag(ctx);

	INVARIANT(self->is_up);
	if (msg->type == NOTE) {
		check_note(ctx, self, brant_msg_data(msg));
	} else if (msg->type == TICK) {
		INVARIANT(self->timers[tag] == *(const uint64_t *)brant_msg_data(msg));
		INVARIANT(brant_now(ctx) >= self->due_ns[tag]);
		if (world.fuel <= 0)
			brant_cancel(ctx, tag);
	} else if (tag) {
		INVARIANT(self->asks_pending[tag]);
		self->asks_pending[tag] = false;
	} else if (BRANT_AS(msg, brant_terminated)) {
		check_death(ctx, self, BRANT_AS(msg, brant_terminated)->actor);
	} else if (msg->type == BRANT_ID(go) && roll(ctx, 4)) {
		BRANT_REPLY(ctx, number, 0);
	} else if (msg->type == BRANT_ID(brant_receive_timeout)) {
		brant_set_receive_timeout(ctx, 0);
	}
	if (msg->type >= BRANT_FIRST_USER_ID)
		do_something(ctx, self);
}

static int start(brant_ctx *ctx, void *state)
{
	struct dossier *self = *(struct dossier **)state;

	INVARIANT(!self->is_up);
	memset(self->timers, 0, sizeof(self->timers));
	self->is_stashing = false;
	if (roll(ctx, 16) == 0 && burn_fuel())
		return -EIO;
	self->is_up = true;
	if (roll(ctx, 3) == 0)
		spawn(ctx, self);
	return 0;
}

static int restart(brant_ctx *ctx, void *state, const brant_failure *cause)
{
	(void)cause;
	return start(ctx, state);
}

static void end_life(brant_ctx *ctx, void *state)
{
	struct dossier *self = *(struct dossier **)state;

	INVARIANT(self->is_up);
	send_notes(ctx, self, pick(ctx));
	self->is_up = false;
}

static void end_for_restart(brant_ctx *ctx, void *state, const brant_failure *cause)
{
	(void)cause;
	end_life(ctx, state);
}

static void end_for_good(brant_ctx *ctx, void *state)
{
	for (unsigned i = 0; i < ACTORS_MAX; i++)
		INVARIANT(!world.actors[i].is_up ||
			  world.actors[i].parent != *(struct dossier **)state);
	end_life(ctx, state);
}

static int by_sender(const brant_msg *msg)
{
	return (int)(msg->sender.cell >> 6) % 3;
}

static void make_types(void)
{
	for (unsigned i = 0; i < ARRAY_COUNT(types); i++)
		types[i] = (brant_actor_type){ .name = "chaos",
					       .state_size = sizeof(struct dossier *),
					       .receive = receive,
					       .pre_start = start,
					       .post_stop = i & 1 ? end_for_good : end_life,
					       .pre_restart = i & 1 ? end_for_restart : NULL,
					       .post_restart = i & 1 ? restart : NULL,
					       .keeps_children = i & 2,
					       .supervision = &supervisions[i / 4],
					       .priority = by_sender };
}

static void spend_budget(brant_ctx *ctx, brant_buffer *hoard[HOARD_MAX])
{
	size_t size = BUDGET_BYTES;

	for (unsigned i = 0; i < HOARD_MAX; i++, size /= 2)
		hoard[i] = brant_buffer_create(ctx, size);
}

static void stir(struct rig *rig)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		brant_buffer *hoard[HOARD_MAX] = { 0 };

		world.fuel = FUEL_PER_ROUND;
		spawn(rig->ctx, NULL);
		spawn(rig->ctx, NULL);
		for (unsigned i = 0; i < 20; i++)
			BRANT_TELL(rig->ctx, pick(rig->ctx)->ref, go, 0);
		if (roll(rig->ctx, 8) == 0)
			spend_budget(rig->ctx, hoard);
		for (unsigned i = 0; i < 20; i++) {
			brant_poll(rig->ctx, BRANT_US(50));
			rig->clock.now_ns += BRANT_US(20);
		}
		for (unsigned i = 0; i < HOARD_MAX; i++)
			brant_buffer_release(rig->ctx, hoard[i]);
	}
	world.fuel = 0;
}

/* Nobody that lives is stuck, or still waits for a death that has happened or for an outcome. */
static void check_at_rest(struct rig *rig)
{
	uint64_t living = 0;

	for (struct dossier *self = world.actors; self < world.actors + ACTORS_MAX; self++) {
		if (!self->is_up)
			continue;
		living++;
		INVARIANT(
			brant_ask_wait(rig->ctx,
				       &(brant_letter){ self->ref, BRANT_BODY(brant_identify, 0) },
				       NULL) == 0);
		for (unsigned i = 0; i < ACTORS_MAX; i++)
			INVARIANT(!self->watches[i] || world.actors[i].is_up ||
				  world.actors[i].parent == self);
		for (unsigned i = 0; i <= ASKS_MAX; i++)
			INVARIANT(!self->asks_pending[i]);
	}
	INVARIANT(rig_actors(rig) == living);
}

static void open_world(struct rig *rig, uint64_t seed, bool has_threads)
{
	static const struct dispatcher_config pool = { BRANT_BLOCKING, .threads = 2 };
	struct system_config config = { .lcores = 1 + seed % 3,
					.seed = seed,
					.incarnation = seed,
					.budget_bytes = BUDGET_BYTES,
					.actors_max = 1024,
					.asks_max = 4096,
					.dispatchers = &pool,
					.dispatcher_count = 1 };

	make_types();
	world = (struct world){ 0 };
	(has_threads ? rig_open_threads : rig_open)(rig, config);
}

static void run_seeds(unsigned count, unsigned stride, void (*run)(uint64_t seed))
{
	FOR_EACH_SEED(seed, .usual = count, .sanitized = count, .shares = stride,
		      .share = 1 % stride) {
		run(seed);
		if (world.broken)
			printf("\nseed %" PRIu64 " broke %s\n", seed, world.broken);
		REQUIRE(!world.broken);
	}
}

static void close_world(struct rig *rig)
{
	rig_close(rig);
	for (unsigned i = 0; i < ACTORS_MAX; i++)
		INVARIANT(!world.actors[i].is_up);
}

static uint64_t handled;

static void run_to_rest(uint64_t seed)
{
	struct rig rig;

	open_world(&rig, seed, false);
	stir(&rig);
	rig_sleep(&rig, BRANT_SECONDS(10));
	check_at_rest(&rig);
	handled += rig_ledger(&rig).handled;
	close_world(&rig);
}

TEST(every_promise_holds_in_any_order_of_work)
{
	run_seeds(STEPPED_SEEDS, 1, run_to_rest);
	printf("%" PRIu64 " messages ", handled);
	CU_ASSERT(handled > FUEL_PER_ROUND || seeds_are_chosen());
}

static void run_on_threads(uint64_t seed)
{
	struct rig rig;

	open_world(&rig, seed, true);
	stir(&rig);
	close_world(&rig);
}

TEST(they_hold_on_threads_and_through_a_shutdown_under_load)
{
	run_seeds(SEEDS_DEFAULT, SEEDS_PER_THREADED_RUN, run_on_threads);
}

static void run_and_destroy(uint64_t seed)
{
	struct rig rig;

	open_world(&rig, seed, false);
	stir(&rig);
	world.fuel = FUEL_PER_ROUND;
	for (unsigned i = 0; i < 20; i++)
		BRANT_TELL(rig.ctx, pick(rig.ctx)->ref, go, 0);
	for (unsigned i = 0; i < seed % 8; i++)
		system_step(rig.system);
	system_destroy(rig.system);
}

/* The address sanitizer is what sees a leak. */
TEST(a_system_may_be_destroyed_in_the_middle_of_everything)
{
	run_seeds(STEPPED_SEEDS, 3, run_and_destroy);
}
