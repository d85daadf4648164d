/* Member events: from views that the test publishes, and from a simulated cluster. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/behaviour.h>

#include "actors/host.h"
#include "tests/mgmt/sim/crowd.h"

#define VIEWS 300

BRANT_EMPTY_MESSAGE(filler, 0x7400);
BRANT_EMPTY_MESSAGE(release, 0x7401);
BRANT_EMPTY_MESSAGE(fall, 0x7402);
BRANT_EMPTY_MESSAGE(quit, 0x7403);

struct diary {
	char story[1024];
	bool stashes;
	uint64_t newest; /* The greatest incarnation that it has heard of. */
	unsigned gaps;
	_Atomic unsigned marks;
	_Atomic unsigned arrivals;
	_Atomic int present;
};

static const char *word_for(const struct brant_member_changed *changed)
{
	if (changed->change == BRANT_LEADER_CHANGED)
		return changed->member.is_leader ? "leads" : "resigns";
	if (changed->change == BRANT_REACHABILITY_CHANGED)
		return changed->member.is_reachable ? "reachable" : "unreachable";
	return brant_member_status_name(changed->member.status);
}

static void count_change(struct diary *diary, const struct brant_member_changed *changed)
{
	if (changed->member.status == BRANT_MEMBER_REMOVED) {
		diary->present--;
	} else if (changed->member.incarnation > diary->newest) {
		diary->gaps += changed->member.incarnation != diary->newest + 1;
		diary->newest = changed->member.incarnation;
		diary->present++;
		diary->arrivals++;
	}
}

static void listen_to(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_member_changed *changed = BRANT_AS(msg, brant_member_changed);
	const struct brant_members_listed *listed = BRANT_AS(msg, brant_members_listed);
	struct diary *diary = *(struct diary **)state;
	char *end = strchr(diary->story, '\0');
	size_t room = diary->story + sizeof(diary->story) - end;

	if (msg->type == BRANT_ID(release)) {
		diary->stashes = false;
		brant_unstash_all(ctx);
	} else if (msg->type == BRANT_ID(fall)) {
		brant_fail(ctx, 1, "as asked");
	} else if (msg->type == BRANT_ID(quit)) {
		brant_unsubscribe_members(ctx);
	} else if (diary->stashes) {
		brant_stash(ctx);
	} else if (changed) {
		snprintf(end, room, "%s %s; ", changed->member.name, word_for(changed));
		count_change(diary, changed);
	} else if (listed) {
		snprintf(end, room, "%u listed; ", listed->count);
		diary->marks++;
	} else if (msg->type == BRANT_ID(brant_cluster_left)) {
		snprintf(end, room, "left; ");
	}
}

static int subscribe_twice(brant_ctx *ctx, void *state)
{
	*(struct diary **)state = *(struct diary *const *)brant_arguments(ctx, NULL);
	return brant_subscribe_members(ctx) ?: brant_subscribe_members(ctx);
}

static const brant_actor_type listener = { .name = "listener",
					   .state_size = sizeof(struct diary *),
					   .pre_start = subscribe_twice,
					   .receive = listen_to };

static brant_ref add_listener(brant_ctx *ctx, struct diary *diary, brant_spawn_options options)
{
	brant_ref ref;

	options.arguments = &diary;
	options.arguments_size = sizeof(struct diary *);
	REQUIRE(brant_spawn(ctx, &listener, &options, &ref) == 0);
	return ref;
}

static void publish(brant_ctx *ctx, const brant_member *members, unsigned count)
{
	struct member_view *view = calloc(1, member_view_bytes(count));

	REQUIRE(view);
	for (; view->count < count; view->count++)
		view->members[view->count] = members[view->count];
	REQUIRE(members_publish(brant_system_of(ctx), view));
	free(view);
}

static brant_member member(unsigned number)
{
	return (brant_member){ .incarnation = number,
			       .joined = number,
			       .status = BRANT_MEMBER_UP,
			       .is_reachable = true,
			       .is_self = number == 1,
			       .name = { (char)('a' + (number - 1) % 26) } };
}

/* Each view replaces the second member. */
static void churn(brant_ctx *ctx, unsigned first, unsigned last)
{
	for (unsigned number = first; number <= last; number++)
		publish(ctx, (brant_member[]){ member(1), member(number) }, 2);
}

static brant_kit *kit;

static brant_ctx *open_kit(void)
{
	REQUIRE(brant_kit_create(&(brant_kit_options){ .workers = 2, .seed = 5 }, &kit, NULL) == 0);
	return brant_kit_ctx(kit);
}

static void expect_story(struct diary *diary, const char *story)
{
	CHECK_EQUAL(brant_kit_advance(kit, BRANT_MS(20), NULL), 0);
	CHECK_TEXT(diary->story, story);
	*diary->story = '\0';
}

TEST(the_present_state_comes_first_and_then_every_change)
{
	brant_member members[] = { member(1), member(2) };
	brant_ctx *ctx = open_kit();
	struct diary diary = { 0 };

	CHECK_EQUAL(brant_subscribe_members(ctx), -EPERM);
	members[0].is_leader = true;
	members[1].is_reachable = false;
	publish(ctx, members, 2);
	CHECK_EQUAL(brant_system_of(ctx)->editions.count, 0);
	add_listener(ctx, &diary, (brant_spawn_options){ 0 });
	expect_story(&diary, "a up; a leads; b up; b unreachable; 2 listed; ");

	for (unsigned i = 0; i < 3; i++) {
		members[1].is_reachable ^= true;
		publish(ctx, members, 2);
	}
	members[0].is_leader = false;
	publish(ctx, members, 1);
	expect_story(&diary, "b reachable; b unreachable; b reachable; b removed; a resigns; ");
	CHECK_EQUAL(brant_system_of(ctx)->editions.count, 1);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(a_node_that_drops_out_hears_of_no_removal)
{
	brant_member members[] = { member(2), member(1) };
	brant_ctx *ctx = open_kit();
	struct diary diary = { 0 };

	add_listener(ctx, &diary, (brant_spawn_options){ 0 });
	expect_story(&diary, "0 listed; ");
	churn(ctx, 2, 2);
	publish(ctx, NULL, 0);
	expect_story(&diary, "a up; b up; 2 listed; left; ");

	/* Also with no empty view between the two clusters. */
	publish(ctx, &members[1], 1);
	members[1].joined = 3;
	publish(ctx, members, 2);
	expect_story(&diary, "a up; 1 listed; left; b up; a up; 2 listed; ");
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(a_full_mailbox_loses_no_event)
{
	brant_ctx *ctx = open_kit();
	struct diary diary = { 0 };
	brant_ref ref = add_listener(
		ctx, &diary,
		(brant_spawn_options){ .mailbox = BRANT_MAILBOX_BOUNDED, .mailbox_capacity = 1 });

	expect_story(&diary, "0 listed; ");
	for (unsigned i = 0; i < 2000; i++)
		BRANT_TELL(ctx, ref, filler, 0);
	churn(ctx, 2, VIEWS);
	CHECK_EQUAL(brant_kit_settle(kit, NULL), 0);
	CHECK_EQUAL(diary.arrivals, VIEWS);
	CHECK_EQUAL(diary.present, 2);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(only_a_subscriber_that_is_far_behind_gets_changes_merged)
{
	brant_ctx *ctx = open_kit();
	struct diary diary = { 0 };

	churn(ctx, 2, 2);
	add_listener(ctx, &diary, (brant_spawn_options){ 0 });
	expect_story(&diary, "a up; b up; 2 listed; ");
	churn(ctx, 3, 3 * EDITIONS_MAX);
	CHECK_EQUAL(brant_system_of(ctx)->editions.count <= EDITIONS_MAX, true);
	CHECK_EQUAL(brant_kit_settle(kit, NULL), 0);
	CHECK_EQUAL(diary.gaps, 1);
	CHECK_EQUAL(diary.newest, 3 * EDITIONS_MAX);
	CHECK_EQUAL(diary.present, 2);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(events_that_were_stashed_are_not_overtaken)
{
	brant_ctx *ctx = open_kit();
	struct diary diary = { .stashes = true };
	brant_ref ref = add_listener(ctx, &diary, (brant_spawn_options){ 0 });

	expect_story(&diary, "");
	churn(ctx, 2, VIEWS);
	expect_story(&diary, "");
	BRANT_TELL(ctx, ref, release, 0);
	churn(ctx, VIEWS + 1, 2 * VIEWS);
	CHECK_EQUAL(brant_kit_advance(kit, BRANT_MS(20), NULL), 0);
	CHECK_EQUAL(diary.arrivals, 2 * VIEWS);
	CHECK_EQUAL(diary.gaps, 0);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(a_subscription_ends_with_a_restart_a_stop_or_a_call)
{
	brant_ctx *ctx = open_kit();
	struct diary first = { 0 }, second = { 0 };
	brant_ref faller = add_listener(ctx, &first, (brant_spawn_options){ 0 });
	brant_ref quitter = add_listener(ctx, &second, (brant_spawn_options){ 0 });

	expect_story(&first, "0 listed; ");
	BRANT_TELL(ctx, quitter, quit, 0);
	expect_story(&second, "0 listed; ");
	churn(ctx, 2, 2);
	expect_story(&first, "a up; b up; 2 listed; ");
	BRANT_TELL(ctx, faller, fall, 0);
	CHECK_EQUAL(brant_kit_advance(kit, BRANT_SECONDS(2), NULL), 0);
	expect_story(&first, "a up; b up; 2 listed; ");
	brant_stop(ctx, faller);
	expect_story(&second, "");
	CHECK_EQUAL(brant_system_of(ctx)->editions.count, 0);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

static void poll_until(brant_ctx *ctx, const _Atomic unsigned *count, unsigned goal)
{
	for (unsigned i = 0; *count < goal && i < 60000; i++)
		brant_poll(ctx, BRANT_MS(1));
	CHECK_EQUAL(*count, goal);
}

TEST(every_kind_of_dispatcher_hears_every_change)
{
	const char *dispatchers[] = { NULL, BRANT_PINNED, BRANT_BLOCKING, BRANT_CALLING_THREAD };
	struct diary diaries[ARRAY_COUNT(dispatchers)] = { 0 };
	brant_system *system;
	brant_ctx *ctx;

	REQUIRE(system_create(&(struct system_config){ .actors_max = 64 }, &system, NULL) == 0);
	REQUIRE(system_start(system, NULL) == 0 && brant_attach(system, &ctx) == 0);
	for (unsigned i = 0; i < ARRAY_COUNT(diaries); i++) {
		add_listener(ctx, &diaries[i],
			     (brant_spawn_options){ .dispatcher = dispatchers[i] });
		poll_until(ctx, &diaries[i].marks, 1);
	}
	churn(ctx, 2, VIEWS);
	for (unsigned i = 0; i < ARRAY_COUNT(diaries); i++)
		poll_until(ctx, &diaries[i].arrivals, VIEWS);
	brant_detach(ctx);
	CHECK_EQUAL(system_stop_actors(system, BRANT_SECONDS(60)), 0);
	REQUIRE(system_halt(system) == 0);
	system_destroy(system);
}

TEST(a_cluster_tells_of_a_crash_a_return_and_a_leave)
{
	struct diary diary = { 0 };

	crowd_form(1, (const char *[]){ "", "", "" }, 3, NULL, NULL);
	add_listener(crowd_ctx(0), &diary, (brant_spawn_options){ 0 });
	crowd_run(BRANT_MS(1));
	CHECK_EQUAL(strstr(diary.story, "3 listed; ") != NULL, true);
	*diary.story = '\0';
	CHECK_EQUAL(brant_sim_crash(crowd.nodes[2], NULL), 0);
	crowd_run(BRANT_SECONDS(10));
	CHECK_EQUAL(brant_sim_restart(crowd.nodes[2], NULL, NULL), 0);
	crowd_run(BRANT_SECONDS(5));
	CHECK_EQUAL(brant_sim_stop(crowd.nodes[2], NULL), 0);
	crowd_run(BRANT_SECONDS(5));
	CHECK_TEXT(diary.story, "c unreachable; c down; c removed; c joining; c up; c leaving; "
				"c exiting; c removed; ");
	crowd_finish();
}
