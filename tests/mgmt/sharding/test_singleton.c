/* Singletons in a simulated cluster. */
#include <errno.h>

#include <brant/persistence.h>
#include <brant/singleton.h>

#include "actors/cluster/sharded.h"
#include "mgmt/placement/operator.h"
#include "tests/mgmt/sim/crowd.h"

#define DOOR 0 /* The member without the role. */
#define NOBODY 3

struct ticket {
	uint64_t number; /* 0 only reads. */
};
BRANT_MESSAGE(ticket, 0x7590);
BRANT_EMPTY_MESSAGE(resign, 0x7591);

static struct office {
	int running[NOBODY];
	uint64_t handed_in;
	unsigned starts;
	unsigned overlaps;
	unsigned disorders;
	bool cannot_start;
} office;

static int *running_here(brant_ctx *ctx)
{
	char path[BRANT_PATH_MAX];

	brant_self_path(ctx, path);
	return &office.running[path[strlen("brant://")] - 'a'];
}

static unsigned holder(void)
{
	unsigned node = 0;

	while (node < NOBODY && !office.running[node])
		node++;
	return node;
}

static int clerk_start(brant_ctx *ctx, void *state)
{
	(void)state;
	office.starts++;
	if (office.cannot_start)
		return -EIO;
	office.overlaps += holder() != NOBODY;
	++*running_here(ctx);
	return 0;
}

static void clerk_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	--*running_here(ctx);
}

static void clerk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct ticket *ticket = BRANT_AS(msg, ticket);
	uint64_t *served = state;

	if (!ticket)
		brant_stop(ctx, brant_self(ctx));
	else if (ticket->number)
		office.disorders += ticket->number != ++*served;
	else
		BRANT_REPLY(ctx, ticket, *served);
}

static const brant_actor_type clerk = {
	.name = "clerk", sizeof(uint64_t), clerk_receive, clerk_start, clerk_stop
};
static const brant_singleton the_clerk = { .actor = &clerk, .role = "back", .is_flat = true };

struct archive {
	uint64_t sum;
};

static void archive_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	uint64_t number = BRANT_AS(command, ticket)->number;

	BRANT_PERSIST(ctx, ticket, number);
	BRANT_REPLY(ctx, ticket, ((const struct archive *)state)->sum + number);
}

static int archive_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	((struct archive *)state)->sum += BRANT_AS(event, ticket)->number;
	return 0;
}

BRANT_PERSISTENT(archive, archive_decide, archive_apply);
static const brant_singleton the_archive = { .actor = &archive.actor, .role = "back" };

static int bureau_start(brant_ctx *ctx)
{
	return brant_declare_singleton(ctx, &the_clerk)
		       ?: brant_declare_singleton(ctx, &the_archive);
}

BRANT_MODULE(bureau, bureau_start);

static void form(uint64_t seed)
{
	office = (struct office){ 0 };
	crowd_form(seed, (const char *const[]){ "front", "back", "back" }, 3, &bureau_module,
		   (const char *const[]){ "lcores", "2", "journal", "postgresql://db/b", NULL });
	REQUIRE(holder() == 1 || holder() == 2);
}

static void finish(void)
{
	CHECK_EQUAL(office.overlaps + office.disorders, 0);
	crowd_finish();
}

static void hand_in(uint64_t number)
{
	REQUIRE(brant_send(crowd_ctx(DOOR), &(brant_letter){ .path = "/sharded/clerk",
							     BRANT_BODY(ticket, number) }) == 0);
}

static int64_t ask(const char *path, uint64_t number)
{
	const brant_msg *reply;
	int rc =
		brant_ask_wait(crowd_ctx(DOOR),
			       &(brant_letter){ .path = path, BRANT_BODY(ticket, number) }, &reply);

	return rc < 0 ? rc : (int64_t)BRANT_AS(reply, ticket)->number;
}

static void crash(unsigned node)
{
	REQUIRE(brant_sim_crash(crowd.nodes[node], NULL) == 0);
	office.running[node] = 0;
}

static void caller_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state, (void)msg;
	brant_send(ctx, &(brant_letter){ .path = "/sharded/clerk",
					 BRANT_BODY(ticket, ++office.handed_in) });
}

static int caller_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_schedule(
		ctx, &(brant_letter){ BRANT_BODY(ticket, 0), .tag = 1, .period_ns = BRANT_US(50) });
}

TEST(a_singleton_is_handed_over_with_its_state_and_every_message_in_order)
{
	static const brant_actor_type caller = {
		.name = "caller", 0, caller_receive, caller_start
	};

	for (uint64_t seed = 0; seed < 3; seed++) {
		form(seed);
		for (unsigned turn = 0; turn < 3; turn++) {
			unsigned old = holder();
			brant_ref ref;

			REQUIRE(brant_spawn(crowd_ctx(DOOR), &caller, NULL, &ref) == 0);
			crowd_run(BRANT_MS(1));
			REQUIRE(brant_sim_stop(crowd.nodes[old], NULL) == 0);
			brant_stop(crowd_ctx(DOOR), ref);
			REQUIRE(brant_sim_restart(crowd.nodes[old], NULL, NULL) == 0);
			crowd_run(BRANT_SECONDS(5));
			CHECK_EQUAL(holder(), 3 - old);
		}
		CU_ASSERT(office.handed_in > 100);
		CHECK_EQUAL(ask("/sharded/clerk", 0), office.handed_in);
		finish();
	}
}

TEST(a_singleton_starts_elsewhere_after_a_crash_and_a_persistent_one_recovers)
{
	for (unsigned victim = 1; victim < 3; victim++) {
		form(victim);
		CHECK_EQUAL(ask("/sharded/archive", 40), 40);
		crash(victim);
		crowd_run(BRANT_SECONDS(8));
		CHECK_EQUAL(holder(), 3 - victim);
		CHECK_EQUAL(ask("/sharded/archive", 2), 42);
		finish();
	}
}

TEST(a_singleton_stays_where_it_is_when_a_larger_member_joins)
{
	unsigned other;
	brant_config *config = brant_config_create();
	brant_sim_node *large;
	const char *settings[] = { "name",    "d",
				   "listen",  "127.0.0.4:7000",
				   "seeds",   "127.0.0.1:7000",
				   "roles",   "back",
				   "lcores",  "8",
				   "journal", "postgresql://db/b",
				   NULL };

	form(1);
	other = holder();
	for (const char **at = settings; *at; at += 2)
		REQUIRE(brant_config_set(config, at[0], at[1], NULL) == 0);
	office.cannot_start = true;
	REQUIRE(brant_sim_add(crowd.sim,
			      &(brant_sim_plan){ config,
						 (const brant_module *[]){ &bureau_module, NULL } },
			      &large, NULL) == 0);
	brant_config_destroy(config);
	crowd_run(BRANT_SECONDS(200));
	CHECK_EQUAL(brant_members(crowd_ctx(DOOR), NULL, 0), 4);
	CHECK_EQUAL(holder(), other);
	CHECK_EQUAL(office.starts, 1);
	finish();
}

TEST(a_singleton_that_stops_starts_again_and_ever_more_slowly_if_it_cannot)
{
	brant_letter resign = { .path = "/sharded/clerk", BRANT_BODY(resign, 0) };

	form(1);
	REQUIRE(brant_send(crowd_ctx(DOOR), &resign) == 0);
	crowd_run(BRANT_MS(10));
	CHECK_EQUAL(office.starts, 2);
	office.cannot_start = true;
	REQUIRE(brant_send(crowd_ctx(DOOR), &resign) == 0);
	crowd_run(BRANT_SECONDS(60));
	CU_ASSERT(office.starts > 6 && office.starts < 16);
	office.cannot_start = false;
	crowd_run(BRANT_SECONDS(11));
	CU_ASSERT(holder() != NOBODY);
	finish();
}

TEST(messages_wait_within_a_bound_while_no_member_has_the_role)
{
	brant_ledger ledger;

	form(1);
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
	crowd_run(BRANT_SECONDS(1));
	hand_in(7);
	crowd_run(BRANT_SECONDS(120));
	brant_sim_ledger(crowd.nodes[DOOR], &ledger);
	CHECK_EQUAL(ledger.dead_letters[BRANT_REASON_NO_OWNER], 1);
	CHECK_EQUAL(holder(), NOBODY);
	hand_in(1);
	REQUIRE(brant_sim_restart(crowd.nodes[2], NULL, NULL) == 0);
	crowd_run(BRANT_SECONDS(5));
	CHECK_EQUAL(ask("/sharded/clerk", 0), 1);
	finish();
}

TEST(no_path_starts_a_second_instance_and_bad_declarations_are_refused)
{
	static const brant_singleton twin = { .actor = &clerk }, nameless = { 0 };

	form(1);
	CU_ASSERT(ask("/sharded/clerk/other", 0) < 0);
	CHECK_EQUAL(ask("/sharded/clerk/singleton", 0), 0);
	CHECK_EQUAL(office.starts, 1);
	CHECK_EQUAL(brant_declare_singleton(crowd_ctx(DOOR), &twin), -EEXIST);
	CHECK_EQUAL(brant_declare_singleton(crowd_ctx(DOOR), &nameless), -EINVAL);
	CHECK_EQUAL(brant_declare_singleton(crowd_ctx(DOOR), NULL), -EINVAL);
	finish();
}

static const brant_msg *locate(const char *id)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(crowd_ctx(DOOR),
			       &(brant_letter){ .path = PLACEMENT_PATH,
						BRANT_BODY(brant_locate_entity, "clerk"),
						.tail = id,
						.tail_size = strlen(id) },
			       &reply) == 0);
	return reply;
}

TEST(a_singleton_is_located_at_the_path_that_reaches_it)
{
	const struct brant_shard_row *row;

	form(1);
	row = BRANT_AS(locate(""), brant_shard_row);
	REQUIRE(row);
	CHECK_EQUAL(row->node[0], 'a' + holder());
	CU_ASSERT(BRANT_AS(locate("other"), brant_placement_refused) != NULL);
	finish();
}
