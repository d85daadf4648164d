/* Failures of the actor and of its journal, and ends that come at awkward moments. */
#include "actors/host.h"
#include "purse.h"

static void fail_and_stop(brant_ctx *own)
{
	fail_itself(own);
	stop_itself(own);
}

static void stop_and_fail(brant_ctx *own)
{
	stop_itself(own);
	fail_itself(own);
}

/* A good command, a bad one and another good one, all waiting for the same write. */
static void fail_between_two(struct add bad, brant_directive directive, unsigned recoveries)
{
	int64_t before = recover(purse_kind());
	brant_ref actor;

	stall(CALL(CLAIM));
	actor = SPAWN(purse_kind(), .supervision = always(directive));
	ADD(actor, 1, .times = 1);
	ADD(actor, bad.amount, bad.times, bad.deed);
	ADD(actor, 10, .times = 1);
	rig_settle(&office.rig);
	stall(0);
	EXPECT_TOTAL(before + 1);
	if (recoveries) {
		EXPECT_TOTAL(before + 11);
		CHECK_EQUAL(counts.recovered, recoveries);
		brant_stop(tester, actor);
	}
	EXPECT_END(actor);
	CHECK_EQUAL(recover(purse_kind()), before + (recoveries ? 11 : 1));
}

STORY(a_failure_in_decide_drops_that_command_alone)
{
	struct add bad = { 100, 2, fail_itself };

	fail_between_two(bad, BRANT_RESUME, 1);
	fail_between_two(bad, BRANT_RESTART, 2);
	fail_between_two(bad, BRANT_STOP, 0);
	fail_between_two(bad, BRANT_ESCALATE, 2);
	fail_between_two((struct add){ 100, 2, fail_and_stop }, BRANT_RESUME, 0);
	fail_between_two((struct add){ 100, 2, stop_and_fail }, BRANT_RESUME, 0);
}

STORY(a_failure_in_apply_never_resumes_and_writes_nothing)
{
	for (int64_t amount = AMOUNT_FAILS; amount <= AMOUNT_REFUSED; amount++) {
		struct add bad = { amount, 2, take_snapshot };

		fail_between_two(bad, BRANT_RESUME, 2);
		fail_between_two(bad, BRANT_RESTART, 2);
		fail_between_two(bad, BRANT_STOP, 0);
		fail_between_two((struct add){ amount, 1, stop_itself }, BRANT_RESUME, 0);
	}
}

static void fail_when_recovered(brant_ctx *own, const void *state)
{
	(void)state;
	fail_itself(own);
}

STORY(a_failure_in_recovered_is_a_failure_to_start)
{
	brant_persistent_type *kind = purse_kind();
	brant_ref actor;

	kind->recovered = fail_when_recovered;
	actor = SPAWN(kind);
	EXPECT_END(actor);
	EXPECT_LOG("failed to start: on request");
	CHECK_EQUAL(history_of(PURSE_ID).epoch, 1);
}

static void snapshot_and_stop(brant_ctx *own)
{
	take_snapshot(own);
	stop_itself(own);
}

STORY(an_actor_that_stops_itself_first_writes_and_replies)
{
	brant_ref actor = SPAWN(purse_kind());

	OK(brant_probe_watch(probe, actor));
	stall(CALL(APPEND));
	ADD(actor, 1, .times = 3, snapshot_and_stop);
	await_stall(CALL(APPEND));
	EXPECT_NOTHING();
	stall(0);
	EXPECT_TOTAL(3);
	EXPECT_END(actor);
	settle();
	CHECK_TEXT(snapshots_of(PURSE_ID), "3");
}

STORY(an_actor_that_stops_itself_stays_stopped_if_its_write_fails)
{
	brant_ref actor = SPAWN(purse_kind());

	office.fails = CALL(APPEND);
	CHECK_EQUAL(ASK(actor, 1, .times = 1, stop_itself), -BRANT_REASON_WRITE_FAILED);
	EXPECT_END(actor);
	CHECK_EQUAL(counts.recovered, 1);
}

enum ending {
	BY_STOP,
	BY_PILL,
	BY_KILL,
	BY_RESTART,
	ENDINGS
};

static void end(brant_ref actor, enum ending ending)
{
	if (ending == BY_STOP)
		brant_stop(tester, actor);
	else if (ending == BY_PILL)
		BRANT_PROBE_TELL(probe, actor, brant_poison_pill, 0);
	else
		BRANT_PROBE_TELL(probe, actor, brant_kill, 0);
	if (ending == BY_RESTART)
		BRANT_PROBE_TELL(probe, actor, brant_poison_pill, 0);
}

static brant_persistent_type *snapshotting_kind(void)
{
	brant_persistent_type *kind = purse_kind();

	kind->snapshot_every = 4;
	return kind;
}

/* Whatever was answered is stored, and nothing else is. Every answer comes before the end. */
static void check_outcome(brant_ref actor, int64_t *total)
{
	OK(brant_probe_watch(probe, actor));
	for (;;) {
		REQUIRE(BRANT_EXPECT(probe, &last_error, .type = 0) == 0);
		if (!BRANT_AS(brant_probe_last(probe), total))
			break;
		*total += 3;
		CHECK_EQUAL(BRANT_AS(brant_probe_last(probe), total)->value, *total);
	}
	CHECK_EQUAL(history_of(PURSE_ID).last, *total);
	CHECK_EQUAL(recover(purse_kind()), *total);
}

static brant_ref spawn_busy(enum ending ending)
{
	brant_ref actor = SPAWN(snapshotting_kind(),
				.supervision = ending == BY_RESTART ? always(BRANT_RESTART) : NULL);

	for (unsigned i = 0; i < 3; i++)
		ADD(actor, 1, .times = 3);
	return actor;
}

STORY(every_ending_after_every_number_of_steps, .needs_clock = true)
{
	int64_t total = 0;

	for (enum ending ending = 0; ending < ENDINGS; ending++)
		for (unsigned steps = 0; steps < 30; steps++) {
			brant_ref actor = spawn_busy(ending);

			for (unsigned i = 0; i < steps; i++)
				system_step(office.rig.system);
			end(actor, ending);
			check_outcome(actor, &total);
		}
}

static const unsigned moments[] = { CALL(CLAIM), CALL(LOAD_SNAPSHOT), CALL(REPLAY), CALL(APPEND),
				    CALL(SAVE_SNAPSHOT) };

/* An event after the last snapshot gives the next recovery something to replay. */
static brant_ref spawn_stalled_at(unsigned moment, enum ending ending, int64_t *total)
{
	brant_ref actor;

	write_history(purse_kind(), 1);
	++*total;
	stall(moment);
	actor = spawn_busy(ending);
	await_stall(moment);
	return actor;
}

STORY(every_ending_inside_every_call_of_the_store)
{
	int64_t total = 0;

	for (enum ending ending = 0; ending < ENDINGS; ending++)
		for (unsigned i = 0; i < 5; i++) {
			brant_ref actor = spawn_stalled_at(moments[i], ending, &total);

			end(actor, ending);
			rig_settle(&office.rig);
			stall(0);
			check_outcome(actor, &total);
		}
}

static unsigned moment;

static void shut_down_at_the_moment(void)
{
	int64_t total = 0;

	spawn_stalled_at(moment, BY_STOP, &total);
	shut_down();
	if (moment & (CALL(APPEND) | CALL(SAVE_SNAPSHOT)))
		CU_ASSERT(history_of(PURSE_ID).last > 1);
	CHECK_EQUAL(history_of(PURSE_ID).last % 3, 1);
}

/* The old incarnation's job comes back to the new one. */
static void start_again_at_the_moment(void)
{
	brant_system *system = office.rig.system;
	int64_t total = 0;
	brant_ref actor;

	brant_ref old = spawn_stalled_at(moment, BY_STOP, &total);

	tenure_retreat(system, RETREAT_EMPTY);
	AWAIT(tenure_has_reached(system, RETREAT_EMPTY));
	tenure_begin(system, system_incarnation(system) + 2);
	actor = SPAWN(purse_kind());
	CU_ASSERT(actor.place != old.place);
	brant_poll(tester, BRANT_MS(1));
	stall(0);
	total = ASK(actor, 1, .times = 1);
	CHECK_EQUAL(history_of(PURSE_ID).last, total);
	CU_ASSERT(total % 3 == 2 &&
		  (total > 2) == (moment == CALL(APPEND) || moment == CALL(SAVE_SNAPSHOT)));
	if (moment == CALL(APPEND))
		AWAIT(rig_dead(&office.rig, BRANT_REASON_SHUTDOWN) >= 3);
	AWAIT(!journal_status().recoveries);
}

static void run_at_every_moment(void (*story)(void))
{
	for (unsigned i = 0; i < 5; i++) {
		moment = moments[i];
		office_run(story, (struct office_options){ 0 });
	}
}

TEST(a_shutdown_inside_every_call_of_the_store)
{
	run_at_every_moment(shut_down_at_the_moment);
}

TEST(a_new_incarnation_inside_every_call_of_the_store)
{
	run_at_every_moment(start_again_at_the_moment);
}

STORY(a_failed_write_restarts_the_actor_from_what_is_stored)
{
	brant_ref actor = SPAWN(purse_kind(), .supervision = always(BRANT_RESUME));

	office.fails = CALL(APPEND);
	CHECK_EQUAL(ASK(actor, 1, .times = 3), -BRANT_REASON_WRITE_FAILED);
	office.fails = 0;
	CHECK_EQUAL(ASK(actor, 0), 0);
	office.fails_after = CALL(APPEND);
	CHECK_EQUAL(ASK(actor, 1, .times = 3), -BRANT_REASON_WRITE_FAILED);
	office.fails_after = 0;
	CHECK_EQUAL(ASK(actor, 1, .times = 1), 4);
	CHECK_EQUAL(counts.recovered, 3);
	EXPECT_LOG("'purse/a' cannot write: the disk is broken; it starts again after a pause");
	EXPECT_LOG("the journal takes writes again");
}

static void snapshot_when_recovered(brant_ctx *own, const void *state)
{
	(void)state;
	take_snapshot(own);
}

static void check_backoff(brant_ref actor, uint64_t expected_ms)
{
	uint64_t began_ns = brant_now(tester), waited_ns;

	office.fails = CALL(APPEND);
	CHECK_EQUAL(ASK(actor, 1, .times = 1), -BRANT_REASON_WRITE_FAILED);
	CU_ASSERT(ASK(actor, 0) >= 0);
	waited_ns = brant_now(tester) - began_ns;
	CU_ASSERT(waited_ns >= BRANT_MS(expected_ms) && waited_ns <= BRANT_MS(expected_ms) * 5 / 4);
	office.fails = 0;
}

STORY(the_backoff_grows_to_its_limit_until_a_write_succeeds, .needs_clock = true)
{
	brant_persistent_type *kind = purse_kind();
	brant_ref actor;

	kind->backoff_min_ns = 0;
	kind->recovered = snapshot_when_recovered;
	actor = SPAWN(kind);
	for (unsigned i = 0; i < 70; i++)
		check_backoff(actor, i < 7 ? 100 << i : 10000);
	CHECK_EQUAL(ASK(actor, 1, .times = 1), 1);
	check_backoff(actor, 100);
}

STORY(a_kill_is_not_undone_by_a_write_that_fails)
{
	brant_ref actor;

	stall(CALL(CLAIM));
	office.fails = CALL(APPEND);
	actor = SPAWN(purse_kind());
	ADD(actor, 1, .times = 1);
	end(actor, BY_KILL);
	rig_settle(&office.rig);
	stall(0);
	EXPECT_END(actor);
}

STORY(an_unreachable_store_fails_asks_and_keeps_tells, .timeout_ns = BRANT_MS(20))
{
	brant_ref actor = SPAWN(purse_kind());

	CHECK_EQUAL(ASK(actor, 1, .times = 1), 1);
	office.unreachable = ~0U;
	CHECK_EQUAL(ASK(actor, 10, .times = 1), -BRANT_REASON_JOURNAL_UNAVAILABLE);
	ADD(actor, 100, .times = 1);
	CHECK_EQUAL(ASK(actor, 0), -BRANT_REASON_JOURNAL_UNAVAILABLE);
	EXPECT_LOG("'purse/a' cannot recover: the store is away");
	office.unreachable = 0;
	EXPECT_TOTAL(101);
}

TEST(the_kit_fails_its_journal_on_demand)
{
	brant_persistent_type *kind = purse_kind();
	brant_ref actor;
	brant_kit *kit;

	REQUIRE(brant_kit_create(NULL, &kit, &last_error) == 0);
	tester = brant_kit_ctx(kit);
	actor = SPAWN(kind);
	CHECK_EQUAL(brant_kit_fail_journal(kit, 99), -EINVAL);
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_LOSES_WRITES));
	CHECK_EQUAL(ASK(actor, 1, .times = 1), -BRANT_REASON_WRITE_FAILED);
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_LOSES_ANSWERS));
	CHECK_EQUAL(ASK(actor, 10, .times = 1), -BRANT_REASON_WRITE_FAILED);
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_LOSES_SNAPSHOTS));
	CHECK_EQUAL(ASK(actor, 100, .times = 1, take_snapshot), 110);
	OK(brant_kit_expect_log(kit, "at event 2 has failed", &last_error));
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_UNREACHABLE));
	OK(BRANT_TELL(tester, actor, add, 1, .times = 1));
	OK(brant_kit_expect_log(kit, "unreachable", &last_error));
	OK(brant_kit_finish(kit, &last_error));
}
