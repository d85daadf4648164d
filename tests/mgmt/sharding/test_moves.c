/* What an entity takes along: its stash, its open asks, and a state of any size or version. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/behaviour.h>
#include <brant/module.h>
#include <brant/sharding.h>
#include <brant/system.h>

#include "actors/ref.h"
#include "dataplane/util.h"
#include "mgmt/placement/operator.h"
#include "remoting/cluster/roll.h"
#include "tests/mgmt/sim/crowd.h"

#define ASK_TAG 77
#define AT_ONCE_NS BRANT_MS(20)

enum deed {
	READ,
	NOTE,  /* Its number must be the next. Stashed while the entity holds. */
	QUERY, /* As READ, but stashed too. */
	HOLD,
	RELEASE,
	STOP,
	ASK_CLERK, /* With a timeout of `number` ms. It holds until the outcome. */
	ASK_OTHER, /* The same, of the entity with that number. */
	PASSIVATE, /* And then send itself `number` notes by id. */
};

struct task {
	uint32_t deed;
	uint32_t number;
	uint8_t ballast[];
};
BRANT_MESSAGE(task, 0x7520, BRANT_TAIL(task, ballast));

struct tenant {
	uint32_t notes;
	uint32_t is_holding;
};
BRANT_MESSAGE(tenant, 0x7521);

static struct seen {
	unsigned starts, stops, notes, disorders, outcomes, loads;
	brant_reason failure;
	brant_ref note_sender, outcome_sender;
	brant_ref clerk, asker; /* The clerk notes who has asked, and answers when told to. */
	brant_ref earlier_asker;
	uint64_t instant_ns;
	unsigned in_instant, most_in_instant;
	size_t saved_size;
	unsigned sender; /* The node that tells. */
} seen;

static brant_entity_type tenants;

static void count_work(const brant_ctx *ctx)
{
	seen.in_instant = brant_now(ctx) == seen.instant_ns ? seen.in_instant + 1 : 1;
	seen.instant_ns = brant_now(ctx);
	seen.most_in_instant = MAX(seen.most_in_instant, seen.in_instant);
}

static const char *path_of(unsigned id)
{
	static char path[32];

	snprintf(path, sizeof(path), "/sharded/tenant/%u", id);
	return path;
}

static void ask_and_hold(brant_ctx *ctx, struct tenant *self, const struct task *task)
{
	brant_letter letter = { BRANT_BODY(task, .deed = QUERY), .tag = ASK_TAG };

	if (task->deed == ASK_OTHER) {
		letter.path = path_of(task->number);
	} else {
		letter.to = seen.clerk;
		letter.timeout_ns = BRANT_MS(task->number);
	}
	CHECK_EQUAL(brant_ask(ctx, &letter), 0);
	self->is_holding = true;
}

static void tenant_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct task *task = BRANT_AS(msg, task);
	struct tenant *self = state;

	if (!task) {
		CHECK_EQUAL(brant_tag(ctx), ASK_TAG);
		seen.outcomes++;
		seen.failure = failed ? failed->reason : BRANT_REASON_NONE;
		seen.outcome_sender = msg->sender;
	}
	if (!task || task->deed == RELEASE) {
		self->is_holding = false;
		brant_unstash_all(ctx);
	} else if ((task->deed == NOTE || task->deed == QUERY) && self->is_holding) {
		CHECK_EQUAL(brant_stash(ctx), 0);
	} else if (task->deed == READ || task->deed == QUERY) {
		brant_reply(ctx, BRANT_ID(tenant), self, sizeof(*self));
	} else if (task->deed == NOTE) {
		seen.disorders += task->number != ++self->notes;
		seen.notes++;
		seen.note_sender = msg->sender;
		count_work(ctx);
	} else if (task->deed == HOLD) {
		self->is_holding = true;
	} else if (task->deed == STOP) {
		brant_stop(ctx, brant_self(ctx));
	} else if (task->deed == PASSIVATE) {
		brant_passivate(ctx);
		for (uint32_t number = 1; number <= task->number; number++)
			BRANT_TELL_ENTITY(ctx, &tenants, "0", task, NOTE, number);
	} else {
		ask_and_hold(ctx, self, task);
	}
}

static int tenant_start(brant_ctx *ctx, void *state)
{
	(void)state;
	seen.starts++;
	count_work(ctx);
	return 0;
}

static void tenant_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	seen.stops++;
	count_work(ctx);
}

static const brant_actor_type tenant = { "tenant", sizeof(struct tenant), .receive = tenant_receive,
					 .pre_start = tenant_start, .post_stop = tenant_stop };

static void clerk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct task *task = BRANT_AS(msg, task);

	(void)state;
	if (task->deed == QUERY) {
		seen.earlier_asker = seen.asker;
		seen.asker = msg->sender;
	} else {
		brant_schedule(ctx, &(brant_letter){ .to = seen.asker,
						     BRANT_BODY(tenant, 0),
						     .tag = 1,
						     .delay_ns = BRANT_MS(task->number) });
	}
}

static int let_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &tenants);
}

BRANT_MODULE(let, let_start);

static void begin_move(const char *node)
{
	struct brant_move_shard move = { .type = "tenant", .node = { *node } };

	REQUIRE(brant_send(crowd_ctx(0), &(brant_letter){ .path = "/system/placement",
							  .type = BRANT_ID(brant_move_shard),
							  .data = &move,
							  .size = sizeof(move) }) == 0);
}

/* By the sender of its reply. @return The entity's state. */
static struct tenant read_at(unsigned id, const char *node)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(crowd_ctx(0),
			       &(brant_letter){ .path = path_of(id), BRANT_BODY(task, READ) },
			       &reply) == 0);
	CHECK_EQUAL(place_incarnation(reply->sender.place),
		    place_incarnation(brant_self(crowd_ctx(*node - 'a')).place));
	return *BRANT_AS(reply, tenant);
}

/* It must be over long before any timer could end it. */
static void move_to(const char *node)
{
	uint64_t began_ns = brant_sim_now(crowd.sim);

	begin_move(node);
	crowd_run(AT_ONCE_NS / 2);
	read_at(0, node);
	CU_ASSERT(brant_sim_now(crowd.sim) - began_ns < AT_ONCE_NS);
}

/* The one shard is on b. The test's own node, a, hosts none. */
static void form_of(unsigned nodes, brant_entity_type type, const char *const *settings)
{
	static const brant_actor_type clerk = { "clerk", .receive = clerk_receive };

	tenants = type;
	tenants.actor = &tenant;
	tenants.shards = type.shards ?: 1;
	tenants.role = "host";
	seen = (struct seen){ 0 };
	crowd_form(1, (const char *const[]){ "", "host", "host", "" }, nodes, &let_module,
		   settings);
	REQUIRE(brant_spawn(crowd_ctx(0), &clerk, NULL, &seen.clerk) == 0);
	move_to("b");
	seen.stops = 0;
}

static void form(brant_entity_type type, const char *const *settings)
{
	form_of(3, type, settings);
}

static void tell_sized(unsigned id, enum deed deed, uint32_t number, size_t ballast_size)
{
	static const char ballast[4000];

	REQUIRE(brant_send(crowd_ctx(seen.sender), &(brant_letter){ .path = path_of(id),
								    .sender = &seen.clerk,
								    BRANT_BODY(task, deed, number),
								    .tail = ballast,
								    .tail_size = ballast_size }) ==
		0);
}

static void tell(unsigned id, enum deed deed, uint32_t number)
{
	tell_sized(id, deed, number, 0);
}

static void answer_after(uint32_t delay_ms)
{
	BRANT_TELL(crowd_ctx(0), seen.clerk, task, RELEASE, delay_ms);
}

static uint64_t dead_letters(unsigned node, brant_reason reason)
{
	brant_ledger ledger;

	brant_ledger_read(brant_system_of(crowd_ctx(node)), &ledger);
	return ledger.dead_letters[reason];
}

static void finish(unsigned notes, unsigned outcomes)
{
	crowd_run(BRANT_SECONDS(10));
	CHECK_EQUAL(seen.notes, notes);
	CHECK_EQUAL(seen.disorders, 0);
	CHECK_EQUAL(seen.outcomes, outcomes);
	crowd_finish();
}

static void ask_clerk(uint32_t timeout_ms)
{
	tell(0, ASK_CLERK, timeout_ms);
	tell(0, NOTE, 1);
	crowd_run(BRANT_MS(1));
}

TEST(a_stash_goes_ahead_of_the_kept_messages_with_its_senders)
{
	for (int is_flat = 0; is_flat < 2; is_flat++) {
		form((brant_entity_type){ .is_flat = is_flat }, NULL);
		tell(0, HOLD, 0);
		for (uint32_t number = 1; number <= 100; number++)
			tell_sized(0, NOTE, number, number * 37);
		move_to("c");
		/* One that starts afresh does not hold. */
		CHECK_EQUAL(seen.notes, is_flat ? 0 : 100);
		begin_move("b");
		for (uint32_t number = 101; is_flat && number <= 200; number++) {
			tell(0, NOTE, number);
			crowd_run(BRANT_US(10));
		}
		tell(0, RELEASE, 0);
		crowd_run(AT_ONCE_NS);
		CU_ASSERT(brant_ref_equal(seen.note_sender, seen.clerk));
		finish(is_flat ? 200 : 100, 0);
	}
}

TEST(entities_that_await_each_other_move_at_once)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	for (unsigned id = 0; id < 2; id++)
		tell(id, HOLD, 0);
	for (unsigned id = 0; id < 2; id++) {
		tell(id, ASK_OTHER, 1 - id);
		tell(id, NOTE, 1);
	}
	move_to("c");
	CHECK_EQUAL(seen.outcomes, 0);
	tell(0, RELEASE, 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.outcomes, 2);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(2, 2);
}

TEST(a_reply_follows_through_several_moves_and_comes_once)
{
	form((brant_entity_type){ .is_flat = true, .idle_ns = BRANT_MS(500) }, NULL);
	ask_clerk(5000);
	move_to("c");
	move_to("b");
	move_to("c");
	crowd_run(BRANT_SECONDS(2));
	CHECK_EQUAL(seen.outcomes, 0);
	for (unsigned i = 0; i < 2; i++)
		BRANT_TELL(crowd_ctx(0), seen.asker, tenant, 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.notes, 1);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	CHECK_EQUAL(dead_letters(1, BRANT_REASON_LATE_REPLY), 1);
	finish(1, 1);
}

TEST(a_full_buffer_or_mailbox_takes_a_stash_and_an_outcome)
{
	form((brant_entity_type){ .is_flat = true, .mailbox_capacity = 2, .is_remembered = true },
	     (const char *const[]){ "sharding.buffer", "1", "lcores", "1", NULL });
	ask_clerk(5000);
	for (uint32_t number = 2; number <= 10; number++) {
		tell(0, NOTE, number);
		crowd_run(BRANT_MS(1));
	}
	tell(1, ASK_CLERK, 5000);
	crowd_run(BRANT_MS(1));
	begin_move("c");
	/* Both asks end while their shard is under way. */
	while (!seen.stops)
		crowd_run(BRANT_US(1));
	brant_sim_pause(crowd.nodes[2], BRANT_MS(200));
	BRANT_TELL(crowd_ctx(0), seen.earlier_asker, tenant, 0);
	BRANT_TELL(crowd_ctx(0), seen.asker, tenant, 0);
	crowd_run(BRANT_MS(100));
	CHECK_EQUAL(seen.outcomes, 0);
	crowd_run(BRANT_MS(200));
	CHECK_EQUAL(seen.outcomes, 2);
	finish(10, 2);
}

TEST(an_outcome_does_not_start_an_entity_that_has_stopped)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	tell(0, ASK_CLERK, 5000);
	move_to("c");
	tell(0, STOP, 0);
	seen.starts = 0;
	answer_after(100);
	crowd_run(BRANT_MS(200));
	CHECK_EQUAL(seen.starts, 0);
	CHECK_EQUAL(dead_letters(2, BRANT_REASON_LATE_REPLY), 1);
	finish(0, 0);
}

TEST(a_stash_that_a_failed_node_may_have_handled_is_not_handled_again)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	ask_clerk(1000);
	begin_move("c");
	while (!seen.stops)
		crowd_run(BRANT_US(1));
	REQUIRE(brant_sim_crash(crowd.nodes[2], NULL) == 0);
	crowd_run(BRANT_SECONDS(10));
	CHECK_EQUAL(dead_letters(1, BRANT_REASON_CONNECTION_LOST) > 0, true);
	CHECK_EQUAL(seen.failure, BRANT_REASON_TIMEOUT);
	finish(0, 1);
}

TEST(a_failure_follows_too)
{
	form((brant_entity_type){ .is_flat = true },
	     (const char *const[]){ "limits.message_size", "4KiB", NULL });
	ask_clerk(5000);
	move_to("c");
	/* It leaves no room to say whose outcome it is. */
	REQUIRE(brant_send(crowd_ctx(0), &(brant_letter){ .to = seen.asker,
							  .type = BRANT_ID(task),
							  .data = (char[4096]){ 0 },
							  .size = 4096 }) == 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.failure, BRANT_REASON_TOO_LARGE);
	finish(1, 1);
}

TEST(an_ask_times_out_on_time_even_if_the_old_owner_crashes)
{
	for (int crashes = 0; crashes < 2; crashes++) {
		form((brant_entity_type){ .is_flat = true }, NULL);
		ask_clerk(2000);
		crowd_run(BRANT_SECONDS(1));
		move_to("c");
		if (crashes)
			REQUIRE(brant_sim_crash(crowd.nodes[1], NULL) == 0);
		crowd_run(BRANT_MS(950));
		CHECK_EQUAL(seen.outcomes, 0);
		crowd_run(BRANT_MS(100));
		CHECK_EQUAL(seen.failure, BRANT_REASON_TIMEOUT);
		finish(1, 1);
	}
}

TEST(a_node_that_leaves_waits_for_a_reply_within_its_timeout)
{
	for (int is_in_time = 0; is_in_time < 2; is_in_time++) {
		form((brant_entity_type){ .is_flat = true }, NULL);
		ask_clerk(9000);
		answer_after(is_in_time ? 4000 : 8000);
		REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
		crowd_run(BRANT_SECONDS(5));
		CHECK_EQUAL(seen.failure, is_in_time ? BRANT_REASON_NONE : BRANT_REASON_TIMEOUT);
		CHECK_EQUAL(brant_ref_equal(seen.outcome_sender, seen.clerk), is_in_time);
		finish(1, 1);
	}
}

TEST(with_no_heir_an_entity_awaits_its_reply_itself)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
	ask_clerk(5000);
	answer_after(1000);
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(1, 1);
}

TEST(one_that_passivates_leaves_its_stash_and_asks_to_the_next)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	seen.starts = 0;
	ask_clerk(5000);
	tell(0, PASSIVATE, 0);
	tell(0, NOTE, 2);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.starts, 1);
	CHECK_EQUAL(seen.notes, 2);
	answer_after(4000);
	crowd_run(BRANT_MS(4100));
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(2, 1);
}

TEST(one_that_is_to_make_way_stays_if_its_last_mail_makes_it_ask)
{
	form((brant_entity_type){ .is_flat = true, .entities_max = 1 },
	     (const char *const[]){ "lcores", "1", NULL });
	tell(0, NOTE, 1);
	crowd_run(AT_ONCE_NS);
	tell(0, ASK_CLERK, 4000);
	tell(1, NOTE, 1);
	tell(0, NOTE, 2);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(read_at(0, "b").notes, 1);
	finish(3, 1);
}

TEST(the_limit_is_divided_among_the_lcores_that_host)
{
	form((brant_entity_type){ .entities_max = 10 },
	     (const char *const[]){ "lcores", "2", "dispatcher.fast.lcores", "1", NULL });
	for (unsigned id = 0; id < 10; id++)
		tell(id, NOTE, 1);
	crowd_run(BRANT_SECONDS(1));
	CHECK_EQUAL(seen.stops, 0);
	finish(10, 0);
}

static size_t save_pattern(const void *state, void *bytes, size_t capacity)
{
	(void)state;
	for (size_t i = 0; i < capacity; i++)
		((uint8_t *)bytes)[i] = i % 251;
	return seen.saved_size;
}

static int load_pattern(brant_ctx *ctx, void *state, uint32_t version, const void *bytes,
			size_t size)
{
	size_t same = 0;

	(void)ctx, (void)state, (void)version;
	while (same < size && ((const uint8_t *)bytes)[same] == same % 251)
		same++;
	CHECK_EQUAL(same, seen.saved_size);
	seen.loads++;
	return 0;
}

TEST(a_large_state_moves_in_pieces_up_to_the_limit)
{
	static const size_t sizes[] = { 0, 1, 4000, 4024, 4040, 4048, 4072, 4073, 70001, MIB(3) };

	form((brant_entity_type){ .save = save_pattern, .load = load_pattern },
	     (const char *const[]){ "limits.message_size", "4KiB", "remoting.queue_size", "1MiB",
				    NULL });
	read_at(1, "b");
	brant_sim_set_link(crowd.sim, crowd.nodes[1], crowd.nodes[2],
			   &(brant_sim_link){ .loss = 0.01 }, NULL);
	for (unsigned i = 0; i < ARRAY_COUNT(sizes); i++) {
		seen.saved_size = sizes[i];
		seen.loads = 0;
		begin_move(i % 2 ? "b" : "c");
		crowd_run(BRANT_MS(500));
		CHECK_EQUAL(seen.loads, 2);
	}
	seen.saved_size = BRANT_ENTITY_STATE_MAX + 1;
	begin_move("c");
	crowd_run(BRANT_MS(500));
	read_at(0, "c");
	CHECK_EQUAL(seen.loads, 2);
	CHECK_EQUAL(brant_sim_expect_log(crowd.sim, "is over 256 MiB", NULL), 0);
	finish(0, 0);
}

static int load_doubled(brant_ctx *ctx, void *state, uint32_t version, const void *bytes,
			size_t size)
{
	(void)ctx;
	if (version != 1 || size != sizeof(struct tenant))
		return -EPROTO;
	((struct tenant *)state)->notes = 2 * ((const struct tenant *)bytes)->notes;
	return 0;
}

TEST(an_upgrade_loads_an_older_flat_state_or_logs_its_loss)
{
	for (int has_load = 0; has_load < 2; has_load++) {
		form((brant_entity_type){ .is_flat = true, .state_version = 1 }, NULL);
		tell(0, NOTE, 1);
		REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
		tenants.state_version = 2;
		tenants.load = has_load ? load_doubled : NULL;
		for (unsigned node = 2; node > 0; node--) {
			REQUIRE(brant_sim_restart(crowd.nodes[node], NULL, NULL) == 0);
			crowd_run(BRANT_SECONDS(5));
			REQUIRE(brant_sim_stop(crowd.nodes[3 - node], NULL) == 0);
			CHECK_EQUAL(read_at(0, node == 2 ? "c" : "b").notes, has_load ? 2 : 0);
		}
		CHECK_EQUAL(strstr(brant_sim_log(crowd.sim),
				   "entities of tenant lose their state of version 1") == NULL,
			    has_load);
		finish(1, 0);
	}
}

static void note_each(unsigned count)
{
	for (unsigned id = 0; id < count; id++) {
		tell(id, NOTE, 1);
		if (id % 500 == 0)
			crowd_run(BRANT_MS(1));
	}
	crowd_run(AT_ONCE_NS);
}

TEST(a_crowded_shard_moves_in_small_steps_through_a_short_queue)
{
	unsigned count = getenv("BRANT_SANITIZER") ? 30000 : 100000;

	form((brant_entity_type){ .is_flat = true },
	     (const char *const[]){ "remoting.queue_size", "1MiB", "lcores", "1", NULL });
	note_each(count);
	seen.most_in_instant = seen.starts = 0;
	begin_move("c");
	crowd_run(BRANT_MS(500));
	CHECK_EQUAL(seen.starts, count);
	CU_ASSERT(seen.most_in_instant < 2000);
	CHECK_EQUAL(dead_letters(1, BRANT_REASON_CONGESTED), 0);
	CHECK_EQUAL(read_at(count - 1, "c").notes, 1);
	finish(count, 0);
}

/* They are kept on another node, and then on the new owner itself. */
TEST(kept_messages_go_on_in_small_steps_through_a_short_queue)
{
	const uint32_t count = 20000;

	for (unsigned sender = 0; sender <= 2; sender += 2) {
		form((brant_entity_type){ .is_flat = true },
		     (const char *const[]){ "remoting.queue_size", "1MiB", "lcores", "1", NULL });
		seen.sender = sender;
		/* The move cannot go on until the old owner does. */
		brant_sim_pause(crowd.nodes[1], BRANT_MS(200));
		begin_move("c");
		crowd_run(AT_ONCE_NS);
		for (uint32_t number = 1; number <= count; number++) {
			tell_sized(0, NOTE, number, 200);
			if (number % 500 == 0)
				crowd_run(BRANT_MS(1));
		}
		CHECK_EQUAL(seen.notes, 0);
		while (!seen.notes)
			crowd_run(BRANT_US(10));
		tell(0, NOTE, count + 1);
		crowd_run(AT_ONCE_NS);
		CU_ASSERT(sender == 0 || seen.most_in_instant < 2000);
		finish(count + 1, 0);
	}
}

TEST(messages_that_waited_for_a_passivation_go_on_in_small_steps)
{
	const uint32_t count = 5000;

	form((brant_entity_type){ .is_flat = true }, (const char *const[]){ "lcores", "1", NULL });
	tell(0, PASSIVATE, count);
	while (!seen.notes)
		crowd_run(1);
	tell(0, NOTE, count + 1);
	crowd_run(AT_ONCE_NS);
	CU_ASSERT(seen.most_in_instant < 2000);
	finish(count + 1, 0);
}

TEST(an_ask_stays_open_if_the_old_owner_is_gone_before_the_news_of_the_move)
{
	brant_ref asker;

	form_of(4, (brant_entity_type){ .is_flat = true }, NULL);
	tell(0, HOLD, 0);
	crowd_run(AT_ONCE_NS);
	REQUIRE(brant_spawn(crowd_ctx(3), &tenant, NULL, &asker) == 0);
	BRANT_TELL(crowd_ctx(3), asker, task, ASK_OTHER, 0);
	crowd_run(AT_ONCE_NS);
	/* The asker's node hears that the shard freezes, and then only c's gossip comes in time. */
	brant_sim_pause(crowd.nodes[2], 2 * AT_ONCE_NS);
	begin_move("c");
	crowd_run(AT_ONCE_NS);
	for (unsigned node = 0; node < 2; node++)
		brant_sim_set_link(crowd.sim, crowd.nodes[node], crowd.nodes[3],
				   &(brant_sim_link){ .delay_ns = BRANT_MS(1500) }, NULL);
	crowd_run(2 * AT_ONCE_NS);
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	crowd_run(BRANT_MS(2500));
	tell(0, RELEASE, 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(0, 1);
}

static const struct region *region_on(unsigned node)
{
	return brant_system_of(crowd_ctx(node))->hosts[0]->regions;
}

static uint64_t count_records(void)
{
	uint64_t count = 0;

	for (unsigned node = 1; node <= 2; node++) {
		const struct region *region = region_on(node);

		count += region->residents.count;
		count += region->remembered ? region->remembered->rolls[0].entry_count : 0;
	}
	return count;
}

static uint64_t count_parked(void)
{
	return region_on(0)->parked_count;
}

struct meter {
	uint64_t (*count)(void);
	uint64_t last, largest_step;
};

static bool read_meter(void *argument)
{
	struct meter *meter = argument;
	uint64_t now = meter->count();

	meter->largest_step =
		MAX(meter->largest_step, MAX(now, meter->last) - MIN(now, meter->last));
	meter->last = now;
	return false;
}

/* @return The most that @p count changes in one pass of a worker. */
static uint64_t largest_step(uint64_t (*count)(void), uint64_t duration_ns)
{
	struct meter meter = { count, count(), 0 };

	CHECK_EQUAL(brant_sim_run_until(crowd.sim, read_meter, &meter, duration_ns, NULL),
		    -ETIMEDOUT);
	return meter.largest_step;
}

TEST(a_long_roll_is_packed_taken_over_and_freed_in_small_steps)
{
	const unsigned count = 10000;

	form((brant_entity_type){ .is_remembered = true },
	     (const char *const[]){ "lcores", "1", NULL });
	note_each(count);
	/* At the second move few have come back yet. */
	for (unsigned i = 0; i < 2; i++) {
		begin_move(i ? "b" : "c");
		CU_ASSERT(largest_step(count_records, AT_ONCE_NS) < count / 2);
	}
	crowd_run(BRANT_SECONDS(2));
	CHECK_EQUAL(region_on(1)->shards[0].live, count);
	CHECK_EQUAL(count_records(), 2 * count);
	finish(count, 0);
}

TEST(messages_that_have_waited_too_long_are_dropped_in_small_steps)
{
	const unsigned count = 10000;

	form((brant_entity_type){ 0 },
	     (const char *const[]){ "lcores", "1", "sharding.wait", "1s", NULL });
	for (unsigned node = 1; node <= 2; node++)
		REQUIRE(brant_sim_stop(crowd.nodes[node], NULL) == 0);
	crowd_run(BRANT_SECONDS(1));
	note_each(count);
	crowd_run(BRANT_MS(900));
	CHECK_EQUAL(count_parked(), count);
	CU_ASSERT(largest_step(count_parked, BRANT_MS(350)) < count / 5);
	CHECK_EQUAL(dead_letters(0, BRANT_REASON_NO_OWNER), count);
	finish(0, 0);
}

static uint64_t shard_by_digit(const char *id, size_t size)
{
	return id[size - 1] - '0';
}

/* As a thread does that waits only while the buffer is half full. */
static uint32_t keep_backlog(unsigned rounds)
{
	uint32_t notes = 0;

	while (rounds--) {
		for (uint64_t count = count_parked(); count < 1000; count++)
			tell_sized(0, NOTE, ++notes, 4000);
		crowd_run(BRANT_MS(1));
	}
	return notes;
}

TEST(an_endless_backlog_holds_up_no_other_move_and_is_sent_before_a_stop)
{
	uint32_t notes;

	form((brant_entity_type){ .is_flat = true, .shards = 2, .shard_of = shard_by_digit },
	     (const char *const[]){ "remoting.queue_size", "1MiB", "lcores", "1", NULL });
	crowd_run(AT_ONCE_NS);
	read_at(1, "c");
	brant_sim_set_link(crowd.sim, crowd.nodes[2], crowd.nodes[0],
			   &(brant_sim_link){ .delay_ns = BRANT_MS(5) }, NULL);
	brant_sim_pause(crowd.nodes[1], AT_ONCE_NS);
	/* The other shard then goes to b, for balance. */
	begin_move("c");
	notes = keep_backlog(300);
	CU_ASSERT(count_parked() > 0);
	CHECK_EQUAL(region_on(2)->shards[0].role, ROLE_HOST);
	CHECK_EQUAL(region_on(1)->shards[1].role, ROLE_HOST);
	REQUIRE(brant_sim_stop(crowd.nodes[0], NULL) == 0);
	finish(notes, 0);
}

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
