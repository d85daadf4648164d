/* Spawning, stopping, names and paths. */
#include <errno.h>
#include <stdio.h>

#include "tests/support/rig.h"

/* Spawns children until `depth` is spent, each on the next worker. */
struct branch {
	unsigned depth;
	unsigned fan_out;
	struct record *record;
	const char *child_name;
};

struct record {
	_Atomic unsigned stopped;
	_Atomic unsigned stop_order[BRANT_DEPTH_MAX + 2];
	_Atomic int spawn_error;
};

static const brant_actor_type branch;

static int branch_start(brant_ctx *ctx, void *state)
{
	const struct branch *self = state;
	struct branch child = *self;
	brant_spawn_options options = { .name = self->child_name,
					.state = &child,
					.placement = BRANT_PLACE_WORKER };

	child.depth--;
	for (unsigned i = 0; self->depth && i < self->fan_out; i++) {
		int rc;

		options.worker = self->depth + i;
		rc = brant_spawn(ctx, &branch, &options, NULL);
		if (rc < 0)
			self->record->spawn_error = rc;
	}
	return 0;
}

static void branch_stop(brant_ctx *ctx, void *state)
{
	const struct branch *self = state;

	(void)ctx;
	self->record->stop_order[self->depth] = ++self->record->stopped;
}

RECEIVE(tell_path)
{
	char path[BRANT_PATH_MAX];

	if (BRANT_AS(msg, number))
		brant_reply(ctx, 0x2000, &(brant_ref[]){ brant_parent(ctx) }, sizeof(brant_ref));
	else
		brant_reply(ctx, 0x2000, path, brant_self_path(ctx, path) + 1);
}

static const brant_actor_type branch = { .name = "branch",
					 .state_size = sizeof(struct branch),
					 .receive = tell_path,
					 .pre_start = branch_start,
					 .post_stop = branch_stop };

static const void *answer(struct rig *rig, brant_letter letter)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(rig->ctx, &letter, &reply) == 0);
	return brant_msg_data(reply);
}

static int spawn_named(struct rig *rig, const char *name)
{
	return brant_spawn(rig->ctx, &rig_echo, &(brant_spawn_options){ .name = name }, NULL);
}

RIG_TEST(paths_reach_children_on_any_worker)
{
	static struct record record;
	brant_spawn_options options = { .name = "top",
					.state = &(struct branch){ 3, 1, &record, "kid" } };
	brant_ref parent;

	REQUIRE(brant_spawn(rig->ctx, &branch, &options, NULL) == 0);
	rig_settle(rig);
	CHECK_TEXT(answer(rig, (brant_letter){ .path = "/user/top/kid/kid/kid" }),
		   "brant://brant/user/top/kid/kid/kid");
	CHECK_TEXT(answer(rig, (brant_letter){ .path = "brant://brant/user/top/kid" }),
		   "brant://brant/user/top/kid");
	CHECK_EQUAL(brant_resolve(rig->ctx, "/user/top/kid", &parent), 0);
	CU_ASSERT(brant_ref_equal(
		parent, *(const brant_ref *)answer(rig, (brant_letter){ .path = "/user/top/kid/kid",
									BRANT_BODY(number) })));
	CHECK_EQUAL(brant_resolve(rig->ctx, "/user/kid", &parent), -ENOENT);
	CHECK_EQUAL(brant_resolve(rig->ctx, "brant://far/user/top", &parent), -EREMOTE);
}

RIG_TEST(an_actor_without_a_name_has_a_path_too)
{
	static struct record record;
	brant_ref ref = rig_spawn(rig, &branch, 1, &(struct branch){ 1, 1, &record, "kid" });
	char path[BRANT_PATH_MAX];
	char child[BRANT_PATH_MAX + 4];

	snprintf(path, sizeof(path), "%s", (const char *)answer(rig, (brant_letter){ .to = ref }));
	snprintf(child, sizeof(child), "%s/kid", path);
	CHECK_EQUAL(strncmp(path, "brant://brant/user/$", 20), 0);
	CHECK_TEXT(answer(rig, (brant_letter){ .path = path }), path);
	CHECK_TEXT(answer(rig, (brant_letter){ .path = child }), child);
}

RIG_TEST(a_path_names_whoever_lives_there_now)
{
	brant_ref first;
	brant_ref second;

	CHECK_EQUAL(spawn_named(rig, "desk"), 0);
	CHECK_EQUAL(spawn_named(rig, "desk"), -EEXIST);
	CHECK_EQUAL(brant_resolve(rig->ctx, "/user/desk", &first), 0);
	brant_stop(rig->ctx, first);
	rig_settle(rig);
	CHECK_EQUAL(brant_resolve(rig->ctx, "/user/desk", &second), -ENOENT);
	CHECK_EQUAL(spawn_named(rig, "desk"), 0);
	CHECK_EQUAL(brant_resolve(rig->ctx, "/user/desk", &second), 0);
	CU_ASSERT_FALSE(brant_ref_equal(first, second));
}

RIG_TEST(illegal_names_and_paths_are_refused)
{
	static const char *const names[] = { "", ".", "..", "a/b", "$a", "a b", "a*", "a?", "\n" };
	static const char *const paths[] = { "",          "/user//a",        "/user/a/",
					     "brant://",  "brant:///user/a", "brant://node",
					     "/user/a b", "http://x/user/a" };
	char long_text[BRANT_PATH_MAX + 1] = "";

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		CHECK_EQUAL(spawn_named(rig, names[i]), -EINVAL);
	for (size_t i = 0; i < ARRAY_COUNT(paths); i++)
		CHECK_EQUAL(brant_send(rig->ctx, &(brant_letter){ .path = paths[i] }), -EINVAL);
	CHECK_EQUAL(spawn_named(rig, "Zo\xc3\xab-1.x"), 0);
	memset(long_text, 'a', BRANT_NAME_MAX);
	CHECK_EQUAL(spawn_named(rig, long_text), 0);
	memset(long_text, 'a', BRANT_PATH_MAX);
	CHECK_EQUAL(spawn_named(rig, long_text), -ENAMETOOLONG);
	CHECK_EQUAL(brant_spawn(rig->ctx, NULL, NULL, NULL), -EINVAL);
}

RIG_TEST(children_stop_before_their_parent)
{
	struct record record = { 0 };
	brant_ref root = rig_spawn(rig, &branch, 0, &(struct branch){ 4, 3, &record, NULL });

	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 121);
	brant_stop(rig->ctx, root);
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 0);
	CHECK_EQUAL(record.stop_order[4], 121);
	for (unsigned depth = 0; depth < 4; depth++)
		CU_ASSERT(record.stop_order[depth] < record.stop_order[depth + 1]);
}

RIG_TEST(a_tree_has_a_greatest_depth)
{
	static struct record record;

	rig_spawn(rig, &branch, 0, &(struct branch){ BRANT_DEPTH_MAX + 1, 1, &record, NULL });
	while (rig_actors(rig) < BRANT_DEPTH_MAX)
		rig_settle(rig);
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), BRANT_DEPTH_MAX);
	CHECK_EQUAL(record.spawn_error, -ELOOP);
}

static int spawn_million(brant_ctx *ctx, void *state)
{
	int rc = 0;

	(void)state;
	for (unsigned i = 0; rc == 0 && i < 1000000; i++)
		rc = brant_spawn(ctx, &rig_echo, NULL, NULL);
	return rc;
}

TEST(a_million_children_stop_a_few_at_a_time)
{
	static const brant_actor_type parent = { .name = "parent",
						 .receive = tell_path,
						 .pre_start = spawn_million };
	uint64_t most_in_a_pass = 0;
	struct rig rig;
	brant_ref ref;

	rig_open(&rig, (struct system_config){ 0 });
	ref = rig_spawn(&rig, &parent, 0, NULL);
	rig_settle(&rig);
	CHECK_EQUAL(rig_actors(&rig), 1000001);
	brant_stop(rig.ctx, ref);
	for (uint64_t before = rig_actors(&rig); system_step(rig.system); before = rig_actors(&rig))
		most_in_a_pass = MAX(most_in_a_pass, before - rig_actors(&rig));
	CHECK_EQUAL(rig_actors(&rig), 0);
	CU_ASSERT(most_in_a_pass <= 1024);
	rig_close(&rig);
}

RECEIVE(stop_self)
{
	brant_stop(ctx, brant_self(ctx));
}

RIG_TEST(an_actor_that_stops_itself_handles_nothing_more)
{
	static const brant_actor_type once = { .name = "once", .receive = stop_self };
	brant_ref ref = rig_spawn(rig, &once, 1, NULL);

	for (unsigned i = 0; i < 10; i++)
		BRANT_TELL(rig->ctx, ref, go);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 9);
	CHECK_EQUAL(brant_stop(rig->ctx, ref), 0);
}

TEST(a_message_that_overtakes_the_birth_waits_for_it)
{
	struct rig rig;
	brant_ctx *spawner;
	brant_ctx *third;
	brant_ref ref;

	rig_open(&rig, (struct system_config){ .lcores = 3 });
	spawner = system_lcore(rig.system, 0);
	third = system_lcore(rig.system, 2);
	REQUIRE(brant_spawn(spawner, &rig_echo,
			    &(brant_spawn_options){ .placement = BRANT_PLACE_WORKER, .worker = 1 },
			    &ref) == 0);
	/* The spawner has not flushed its lane yet, and the third worker flushes its own. */
	BRANT_TELL(third, ref, go);
	BRANT_TELL(third, ref, go);
	brant_stop(third, ref);
	worker_pass(ctx_worker(third));
	worker_pass(ctx_worker(system_lcore(rig.system, 1)));
	CHECK_EQUAL(rig_ledger(&rig).in_flight, 2);
	rig_settle(&rig);
	CHECK_EQUAL(rig_ledger(&rig).handled, 2);
	CHECK_EQUAL(rig_actors(&rig), 0);
	rig_close(&rig);
}

struct big {
	uint64_t values[40];
};

RECEIVE(add_up)
{
	struct big *self = state;

	BRANT_REPLY(ctx, number, ++self->values[39] + (uintptr_t)state % 16);
}

RIG_TEST(large_state_starts_as_given_and_persists)
{
	static const brant_actor_type type = { .name = "big",
					       .state_size = sizeof(struct big),
					       .receive = add_up };
	brant_letter letter = { .to = rig_spawn(rig, &type, 1, &(struct big){ .values[39] = 6 }) };

	CHECK_EQUAL(*(const uint64_t *)answer(rig, letter), 7);
	CHECK_EQUAL(*(const uint64_t *)answer(rig, letter), 8);
}

TEST(a_worker_has_a_greatest_number_of_actors)
{
	struct rig rig;

	rig_open(&rig, (struct system_config){ .actors_max = 10 });
	for (unsigned i = 0; i < 10; i++)
		CHECK_EQUAL(spawn_named(&rig, NULL), 0);
	rig_settle(&rig);
	CHECK_EQUAL(spawn_named(&rig, NULL), -ENOSPC);
	rig_close(&rig);
}
