#include "purse.h"

#define KINDS_MAX 32 /* In one story. */

struct purse_counts counts;

static void report(brant_ctx *own, const void *state, const brant_msg *command)
{
	(void)command;
	BRANT_REPLY(own, total, ((const struct purse *)state)->total);
}

static void decide(brant_ctx *own, const void *state, const brant_msg *command)
{
	const struct add *add = BRANT_AS(command, add);

	(void)state;
	if (!add)
		return;
	for (unsigned i = 0; i < add->times; i++)
		BRANT_PERSIST(own, added, add->amount);
	brant_then(own, report);
	if (add->deed)
		add->deed(own);
}

static int apply(brant_ctx *own, void *state, const brant_msg *event)
{
	const struct added *added = BRANT_AS(event, added);

	counts.applied++;
	if (!added || added->amount == AMOUNT_REFUSED)
		return -ENOMSG;
	((struct purse *)state)->total += added->amount;
	if (added->amount == AMOUNT_FAILS)
		brant_fail(own, -EDOM, "a bad amount");
	return 0;
}

static void recovered(brant_ctx *own, const void *state)
{
	(void)own;
	(void)state;
	counts.recovered++;
}

BRANT_PERSISTENT(purse, decide, apply, .recovered = recovered, .backoff_min_ns = BRANT_MS(2));

brant_persistent_type *purse_kind(void)
{
	static brant_persistent_type kinds[KINDS_MAX];
	static unsigned made;

	counts.applied = counts.recovered = 0;
	return memcpy(&kinds[made++ % KINDS_MAX], &purse, sizeof(purse));
}

brant_ref spawn_with(const brant_persistent_type *type, brant_spawn_options options)
{
	brant_ref ref;

	if (!options.id) {
		options.id = "a";
		options.id_size = 1;
	}
	REQUIRE(brant_spawn(tester, &type->actor, &options, &ref) == 0);
	return ref;
}

int64_t ask_add(brant_ref actor, struct add add)
{
	brant_letter letter = { actor, BRANT_BODY(add, add.amount, add.times, add.deed),
				.timeout_ns = BRANT_SECONDS(60) };
	const brant_msg *reply;
	int rc = brant_ask_wait(tester, &letter, &reply);

	REQUIRE(reply);
	return rc ? -(int64_t)BRANT_AS(reply, brant_ask_failed)->reason
		  : BRANT_AS(reply, total)->value;
}

void retire(brant_ref actor)
{
	brant_stop(tester, actor);
	EXPECT_END(actor);
	settle();
}

void write_history(const brant_persistent_type *type, unsigned count)
{
	brant_ref actor = SPAWN(type);

	for (unsigned i = 0; i < count; i++) {
		CU_ASSERT(ASK(actor, 1, .times = 1) > 0);
		AWAIT(!journal_status().jobs); /* So snapshots land in order. */
	}
	retire(actor);
}

int64_t recover(const brant_persistent_type *type)
{
	brant_ref actor;
	int64_t answer;

	/* The question has to be there before the recovery can fail. */
	counts.applied = 0;
	stall(CALL(CLAIM));
	actor = SPAWN(type);
	ADD(actor, 0);
	rig_settle(&office.rig);
	stall(0);
	OK(brant_probe_watch(probe, actor));
	EXPECT();
	if (!BRANT_AS(brant_probe_last(probe), total)) {
		CU_ASSERT(rig_dead(&office.rig, BRANT_REASON_RECOVERY_FAILED) > 0);
		return -BRANT_REASON_RECOVERY_FAILED;
	}
	answer = BRANT_AS(brant_probe_last(probe), total)->value;
	retire(actor);
	return answer;
}

void stop_itself(brant_ctx *own)
{
	brant_stop(own, brant_self(own));
}

void fail_itself(brant_ctx *own)
{
	brant_fail(own, -EDOM, "on request");
}

void take_snapshot(brant_ctx *own)
{
	brant_snapshot(own);
}

static _Atomic brant_directive verdict;

static brant_directive judge(brant_ctx *own, void *state, const brant_failure *failure)
{
	(void)own;
	(void)state;
	(void)failure;
	return verdict;
}

const brant_supervision *always(brant_directive directive)
{
	static const brant_supervision supervision = { .decide = judge };

	verdict = directive;
	return &supervision;
}
