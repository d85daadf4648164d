/* Whatever befalls a parent of very many children, each pass does only a little of it. */
#include "actors/host.h"
#include "tests/actors/puppet.h"
#include "tests/support/sizes.h"

#define CHILDREN BY_BUILD(1000000, 50000, 15000)
#define HOOKS_PER_PASS_MAX 4096
#define PAGES_PER_PASS_MAX 32

static uint64_t stops;

RECEIVE(fail_at_once)
{
	brant_fail(ctx, 0, "told to");
}

static void count_stop(brant_ctx *ctx, void *state)
{
	(void)ctx, (void)state;
	stops++;
}

static const brant_actor_type child_type = { "child", .receive = fail_at_once,
					     .post_stop = count_stop };
static const brant_supervision all = { .all_for_one = true };

static DEED(breeds)
{
	brant_ref *child = cue->pointer;
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < CHILDREN; i++)
		rc = brant_spawn(ctx, &child_type, NULL, child) ?: brant_watch(ctx, *child);
	return rc;
}

/* Run the system out, with a neighbour on the same worker that must answer in every pass. */
static void check_passes(struct rig *rig, struct puppet *neighbour, uint64_t stops_wanted)
{
	const struct lane *lane = &host_of(system_lcore(rig->system, 0))->home->lane;
	uint64_t most_hooks = 0;
	uint64_t most_pages = 0;
	uint64_t unanswered = 0;

	for (unsigned pass = 0; stops < stops_wanted; pass++) {
		uint64_t before = stops;

		REQUIRE(pass < CHILDREN);
		neighbour->result = -1;
		CUE(rig, neighbour, sums);
		system_step(rig->system);
		unanswered += neighbour->result != 0;
		most_hooks = MAX(most_hooks, stops - before);
		most_pages = MAX(most_pages, lane_backlog_pages(lane));
	}
	rig_settle(rig);
	CHECK_EQUAL(stops, stops_wanted);
	CHECK_EQUAL(unanswered, 0);
	CU_ASSERT(most_hooks <= HOOKS_PER_PASS_MAX);
	CU_ASSERT(most_pages <= PAGES_PER_PASS_MAX);
}

static void fail_and_stop(struct role role, bool fails_child)
{
	struct puppet *neighbour;
	struct puppet *parent;
	brant_ref child;
	struct rig rig;

	stops = 0;
	rig_open(&rig, (struct system_config){ 0 });
	neighbour = CAST(&rig, "neighbour");
	parent = puppet_cast(&rig, &role);
	REQUIRE(ACT(&rig, parent, breeds, .pointer = &child) == 0);
	BRANT_TELL(rig.ctx, fails_child ? child : parent->ref, cue, .deed = fails);
	check_passes(&rig, neighbour, CHILDREN);
	CHECK_TRACE(&rig, parent, fails_child ? "" : "stop start");
	stops = CHILDREN - ACT(&rig, parent, counts_children);
	CHECK_EQUAL(stops, fails_child || role.keeps_children ? 0 : CHILDREN);
	brant_stop(rig.ctx, parent->ref);
	check_passes(&rig, neighbour, CHILDREN);
	CHECK_TRACE(&rig, parent, "stop");
	rig_close(&rig);
}

TEST(a_restart_stops_the_children_a_few_at_a_time)
{
	fail_and_stop((struct role){ .name = "parent" }, false);
}

TEST(kept_children_restart_and_then_stop_a_few_at_a_time)
{
	fail_and_stop((struct role){ "parent", .keeps_children = true }, false);
}

TEST(all_for_one_restarts_a_few_at_a_time)
{
	fail_and_stop((struct role){ "parent", .supervision = &all }, true);
}

#define FEW 3000

/* Two in three stop as the first fails, among them the last. */
static DEED(breeds_and_culls)
{
	static brant_ref children[FEW];

	for (unsigned i = 0; i < FEW; i++)
		brant_spawn(ctx, &child_type, NULL, &children[i]);
	BRANT_TELL(ctx, children[0], go, 0);
	for (unsigned i = FEW - 1; i > 0; i--)
		if (i % 3)
			brant_stop(ctx, children[i]);
	return 0;
}

TEST(children_may_leave_while_their_siblings_are_being_restarted)
{
	struct puppet *parent;
	struct rig rig;

	stops = 0;
	rig_open(&rig, (struct system_config){ 0 });
	parent = CAST(&rig, "parent", .supervision = &all);
	ACT(&rig, parent, breeds_and_culls);
	CHECK_EQUAL(ACT(&rig, parent, counts_children), FEW / 3);
	CU_ASSERT(stops >= FEW);
	rig_close(&rig);
}
