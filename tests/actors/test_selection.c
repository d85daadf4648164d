/* The hierarchy, and finding actors in it. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/actors/puppet.h"

static int send_to(struct rig *rig, const char *path, uint64_t value)
{
	return brant_send(rig->ctx, &(brant_letter){ .path = path, NUMBER(value) });
}

static const char *identify(struct rig *rig, const char *path)
{
	const brant_msg *reply;

	if (brant_ask_wait(rig->ctx, &(brant_letter){ .path = path, BRANT_BODY(brant_identify, 0) },
			   &reply) < 0)
		return brant_reason_name(BRANT_AS(reply, brant_ask_failed)->reason);
	return BRANT_AS(reply, brant_identity)->path;
}

static DEED(has_parent)
{
	return brant_ref_equal(brant_parent(ctx), cue->ref);
}

static DEED(has_only_child)
{
	brant_ref children[2];

	return brant_children(ctx, children, 2) == 1 && brant_ref_equal(children[0], cue->ref);
}

RIG_TEST(parents_and_children_know_each_other)
{
	struct puppet *parent = CAST(rig, "parent");
	struct puppet *near = CAST(rig, "near", parent);
	struct puppet *far = CAST(rig, "far", parent, 1);
	brant_ref user;

	REQUIRE(brant_resolve(rig->ctx, "/user", &user) == 0);
	CU_ASSERT(ACT(rig, parent, has_parent, .ref = user));
	CU_ASSERT(ACT(rig, near, has_parent, .ref = parent->ref));
	CU_ASSERT(ACT(rig, far, has_parent, .ref = parent->ref));
	CHECK_EQUAL(ACT(rig, parent, counts_children), 2);
	brant_stop(rig->ctx, near->ref);
	rig_settle(rig);
	CU_ASSERT(ACT(rig, parent, has_only_child, .ref = far->ref));
}

RIG_TEST(system_actors_have_a_tree_of_their_own)
{
	struct puppet *user = CAST(rig, "desk");
	struct puppet *system = CAST(rig, "desk", .worker = 1, .options.is_system = true);

	send_to(rig, "/system/desk", 1);
	send_to(rig, "/user/desk", 2);
	send_to(rig, "/*/desk", 3);
	CHECK_TRACE(rig, system, "1 3");
	CHECK_TRACE(rig, user, "2 3");
}

RIG_TEST(relative_paths_start_at_the_caller)
{
	struct puppet *a = CAST(rig, "a");
	struct puppet *b = CAST(rig, "b", a, 1);
	struct puppet *c = CAST(rig, "c", a);
	struct puppet *d = CAST(rig, "d", b);

	ACT(rig, b, sends, .letter = { .path = "../c", NUMBER(1) });
	ACT(rig, b, sends, .letter = { .path = "..", NUMBER(2) });
	ACT(rig, b, sends, .letter = { .path = "d", NUMBER(3) });
	ACT(rig, b, sends, .letter = { .path = ".", NUMBER(4) });
	ACT(rig, d, sends, .letter = { .path = "../../*", NUMBER(5) });
	CHECK_TRACE(rig, a, "2");
	CHECK_TRACE(rig, b, "4 5");
	CHECK_TRACE(rig, c, "1 5");
	CHECK_TRACE(rig, d, "3");
	CU_ASSERT(brant_ref_equal(c->sender, d->ref));
	CHECK_EQUAL(ACT(rig, a, sends, .letter = { .path = "../../../x", NUMBER(6) }), -EINVAL);
	CHECK_EQUAL(send_to(rig, "../a", 7), -EINVAL);
}

RIG_TEST(a_wildcard_reaches_each_match_once)
{
	struct puppet *one = CAST(rig, "w1");
	struct puppet *two = CAST(rig, "w22", .worker = 1);
	struct puppet *x = CAST(rig, "x", one, 1);
	struct puppet *y = CAST(rig, "x", two, 1);
	const char *const paths[] = { "/user/w*",   "/user/w?",   "/user/w*/x",
				      "/user/w1/*", "/user/*2/?", "brant://brant/u*/w*2" };

	for (unsigned i = 0; i < ARRAY_COUNT(paths); i++) {
		CHECK_EQUAL(send_to(rig, paths[i], i + 1), 0);
		rig_settle(rig);
	}
	CHECK_TRACE(rig, one, "1 2");
	CHECK_TRACE(rig, two, "1 6");
	CHECK_TRACE(rig, x, "3 4");
	CHECK_TRACE(rig, y, "3 5");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NO_SUCH_PATH), 0);
}

RIG_TEST(a_wildcard_without_a_match_is_one_dead_letter)
{
	brant_ref ref;

	CAST(rig, "a", .worker = 1);
	CHECK_TEXT(identify(rig, "/user/b*"), "no_such_path");
	CHECK_TEXT(identify(rig, "/user/a/*"), "no_such_path");
	CHECK_TEXT(identify(rig, "/user/b/*"), "no_such_path");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NO_SUCH_PATH), 3);
	CHECK_EQUAL(brant_resolve(rig->ctx, "/user/*", &ref), -EINVAL);
}

RIG_TEST(a_path_with_an_incarnation_names_only_that_one)
{
	struct puppet *first = CAST(rig, "desk", .worker = 1);
	struct puppet *second;
	char path[128];

	snprintf(path, sizeof(path), "brant://brant/user/desk#%" PRIx64,
		 brant_incarnation(first->ref));
	CHECK_TEXT(identify(rig, "/user/desk"), path);
	ACT(rig, first, fails);
	CHECK_TEXT(identify(rig, path), path);
	REQUIRE(brant_stop_gracefully(rig->ctx, &(brant_letter){ .path = path }) == 0);
	second = CAST(rig, "desk", .worker = 1);
	CU_ASSERT(brant_incarnation(second->ref) != brant_incarnation(first->ref));
	CHECK_TEXT(identify(rig, path), "stale_ref");
	CHECK_TRACE(rig, second, "");
}

RIG_TEST(every_actor_identifies_itself_unseen)
{
	struct puppet *asker = CAST(rig, "asker");
	struct puppet *known = CAST(rig, "known", .worker = 1);

	ACT(rig, asker, asks,
	    .letter = { .path = "../k*", BRANT_BODY(brant_identify, 0), .tag = 4 });
	CHECK_TRACE(rig, asker, "identity:known#4");
	CHECK_TRACE(rig, known, "");
	CU_ASSERT_PTR_NOT_NULL(strstr(identify(rig, "/"), "brant://brant/#"));
	CU_ASSERT_PTR_NOT_NULL(strstr(identify(rig, "/system"), "brant://brant/system#"));
}
