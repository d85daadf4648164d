#include "tests/mgmt/sharding/tenant.h"

struct seen seen;
brant_entity_type tenants;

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

const brant_actor_type tenant = { "tenant", sizeof(struct tenant), .receive = tenant_receive,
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

void begin_move(const char *node)
{
	struct brant_move_shard move = { .type = "tenant", .node = { *node } };

	REQUIRE(brant_send(crowd_ctx(0), &(brant_letter){ .path = "/system/placement",
							  .type = BRANT_ID(brant_move_shard),
							  .data = &move,
							  .size = sizeof(move) }) == 0);
}

struct tenant read_at(unsigned id, const char *node)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(crowd_ctx(0),
			       &(brant_letter){ .path = path_of(id), BRANT_BODY(task, READ) },
			       &reply) == 0);
	CHECK_EQUAL(place_incarnation(reply->sender.place),
		    place_incarnation(brant_self(crowd_ctx(*node - 'a')).place));
	return *BRANT_AS(reply, tenant);
}

void move_to(const char *node)
{
	uint64_t began_ns = brant_sim_now(crowd.sim);

	begin_move(node);
	crowd_run(AT_ONCE_NS / 2);
	read_at(0, node);
	CU_ASSERT(brant_sim_now(crowd.sim) - began_ns < AT_ONCE_NS);
}

void form_of(unsigned nodes, brant_entity_type type, const char *const *settings)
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

void form(brant_entity_type type, const char *const *settings)
{
	form_of(3, type, settings);
}

void tell_sized(unsigned id, enum deed deed, uint32_t number, size_t ballast_size)
{
	static const char ballast[4000];

	REQUIRE(brant_send(crowd_ctx(seen.sender), &(brant_letter){ .path = path_of(id),
								    .sender = &seen.clerk,
								    BRANT_BODY(task, deed, number),
								    .tail = ballast,
								    .tail_size = ballast_size }) ==
		0);
}

void tell(unsigned id, enum deed deed, uint32_t number)
{
	tell_sized(id, deed, number, 0);
}

void answer_after(uint32_t delay_ms)
{
	BRANT_TELL(crowd_ctx(0), seen.clerk, task, RELEASE, delay_ms);
}

uint64_t dead_letters(unsigned node, brant_reason reason)
{
	brant_ledger ledger;

	brant_ledger_read(brant_system_of(crowd_ctx(node)), &ledger);
	return ledger.dead_letters[reason];
}

void finish(unsigned notes, unsigned outcomes)
{
	crowd_run(BRANT_SECONDS(10));
	CHECK_EQUAL(seen.notes, notes);
	CHECK_EQUAL(seen.disorders, 0);
	CHECK_EQUAL(seen.outcomes, outcomes);
	crowd_finish();
}

void ask_clerk(uint32_t timeout_ms)
{
	tell(0, ASK_CLERK, timeout_ms);
	tell(0, NOTE, 1);
	crowd_run(BRANT_MS(1));
}

const struct region *region_on(unsigned node)
{
	return brant_system_of(crowd_ctx(node))->hosts[0]->regions;
}
