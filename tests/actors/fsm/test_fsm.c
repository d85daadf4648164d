#include <brant/fsm.h>
#include <brant/testkit.h>

#include "tests/support/rig.h"

#define SHORT_NS BRANT_MS(5)
#define LONG_NS BRANT_SECONDS(3600)

enum {
	IDLE,
	BRIEF,
	LASTING,
	HOARDING,
	NO_SUCH_STATE
};

enum verb {
	GOTO,
	GOTO_BRIEFLY,
	GOTO_FOREVER,
	STAY,
	STAY_BRIEFLY,
	STOP,
	FAIL,
	DECLINE,
	TICK,
	WATCH_SENDER,
	COUNT_CHILDREN,
};

struct command {
	uint32_t verb;
	uint32_t state;
};
BRANT_MESSAGE(command, 0x7100);

enum sight {
	STARTED,
	MOVED,
	TIMED_OUT,
	TICKED,
	ENDED,
	BEREAVED,
};

struct report {
	uint32_t sight;
	uint32_t first;
	uint32_t second;
};
BRANT_MESSAGE(report, 0x7101);

struct puppet {
	brant_fsm fsm;
	brant_ref witness;
	uint32_t commands;
};

static brant_error error;
static brant_probe *witness;
static brant_probe *other;

#define MUST(call) ((call) == 0 ? suite_pass() : suite_fail(error.text, __FILE__, __LINE__))
#define GETS(probe, ...) MUST(BRANT_EXPECT(probe, &error, BRANT_BODY(__VA_ARGS__)))
#define SEES(what, a, b) GETS(witness, report, what, a, b)
#define ORDER(ref, what, target) BRANT_PROBE_TELL(witness, ref, command, what, target)
#define IS_QUIET(probe) (rig_settle(rig), MUST(brant_expect_nothing(probe, 4 * SHORT_NS, &error)))

static void report(brant_ctx *ctx, const struct puppet *self, enum sight sight, uint32_t first,
		   uint32_t second)
{
	if (!brant_is_nobody(self->witness))
		BRANT_TELL(ctx, self->witness, report, sight, first, second);
}

static brant_fsm_next obey(brant_ctx *ctx, const struct command *command, brant_ref sender)
{
	switch (command->verb) {
	case GOTO:
		return brant_fsm_goto(command->state);
	case GOTO_BRIEFLY:
		return brant_fsm_goto_for(command->state, SHORT_NS);
	case GOTO_FOREVER:
		return brant_fsm_goto_for(command->state, BRANT_FSM_FOREVER);
	case STAY_BRIEFLY:
		return brant_fsm_stay_for(SHORT_NS);
	case STOP:
		return brant_fsm_stop();
	case FAIL:
		brant_fail(ctx, 1, "as ordered");
		return brant_fsm_goto(command->state);
	case DECLINE:
		return brant_fsm_unhandled();
	case TICK:
		brant_schedule(ctx,
			       &(brant_letter){ BRANT_BODY(go), .tag = 7, .delay_ns = SHORT_NS });
		break;
	case WATCH_SENDER:
		brant_watch(ctx, sender);
		break;
	case COUNT_CHILDREN:
		BRANT_REPLY(ctx, number, brant_children(ctx, NULL, 0));
		break;
	default:
		break;
	}
	return brant_fsm_stay();
}

static brant_fsm_next when_obedient(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	struct puppet *self = data;

	switch (msg->type) {
	case BRANT_ID(command):
		self->commands++;
		return obey(ctx, BRANT_AS(msg, command), msg->sender);
	case BRANT_ID(brant_fsm_timeout):
		report(ctx, self, TIMED_OUT, self->fsm.state, 0);
		return brant_fsm_stay_for(BRANT_FSM_FOREVER);
	case BRANT_ID(go):
		report(ctx, self, TICKED, self->fsm.state, brant_tag(ctx));
		return brant_fsm_stay();
	case BRANT_ID(brant_terminated):
		report(ctx, self, BEREAVED, 0, 0);
		return brant_fsm_unhandled();
	default:
		return brant_fsm_unhandled();
	}
}

static brant_fsm_next when_hoarding(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	if (msg->type != BRANT_ID(number))
		return when_obedient(ctx, data, msg);
	brant_stash(ctx);
	return brant_fsm_stay();
}

static brant_fsm_next echo_numbers(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	(void)data;
	if (msg->type != BRANT_ID(number))
		return brant_fsm_unhandled();
	BRANT_REPLY(ctx, number, BRANT_AS(msg, number)->value);
	return brant_fsm_stay();
}

static int started(brant_ctx *ctx, void *data)
{
	const struct puppet *self = data;

	report(ctx, self, STARTED, self->fsm.state, self->commands);
	return 0;
}

static void moved(brant_ctx *ctx, void *data, unsigned from, unsigned to)
{
	report(ctx, data, MOVED, from, to);
	if (from == HOARDING)
		brant_unstash_all(ctx);
}

static void ended(brant_ctx *ctx, void *data, brant_fsm_ending ending)
{
	const struct puppet *self = data;

	report(ctx, self, ENDED, ending, self->fsm.state);
}

static const brant_fsm_state puppet_states[] = {
	[IDLE] = { .name = "idle", .handle = when_obedient },
	[BRIEF] = { .name = "brief", .handle = when_obedient, .timeout_ns = SHORT_NS },
	[LASTING] = { .name = "lasting", .handle = when_obedient, .timeout_ns = LONG_NS },
	[HOARDING] = { .name = "hoarding", .handle = when_hoarding },
};

BRANT_FSM(puppet, puppet_states, .on_start = started, .on_transition = moved,
	  .on_unhandled = echo_numbers, .on_termination = ended);

RECEIVE(ignore)
{
}

static const brant_actor_type sink = { .name = "sink", .receive = ignore };

static brant_ref spawn_puppet(struct rig *rig, unsigned state, brant_spawn_options options)
{
	const brant_probe_options patient = { .within_ns = BRANT_SECONDS(60) };
	struct puppet data = { .fsm.state = state };
	brant_ref ref;

	REQUIRE(brant_probe_create(rig->ctx, &patient, &witness) == 0);
	REQUIRE(brant_probe_create(rig->ctx, &patient, &other) == 0);
	data.witness = options.router ? BRANT_NOBODY : brant_probe_ref(witness);
	options.state = &data;
	REQUIRE(brant_spawn(rig->ctx, &puppet.actor, &options, &ref) == 0);
	return ref;
}

static brant_ref begin(struct rig *rig)
{
	brant_ref ref = spawn_puppet(rig, IDLE, (brant_spawn_options){ 0 });

	SEES(STARTED, IDLE, 0);
	return ref;
}

static void subscribe(brant_probe *probe, brant_ref machine, unsigned state)
{
	BRANT_PROBE_TELL(probe, machine, brant_fsm_subscribe, 0);
	GETS(probe, brant_fsm_current, state);
}

#define FSM_TEST(name)                           \
	static void name##_run(struct rig *rig); \
	RIG_TEST(name)                           \
	{                                        \
		name##_run(rig);                 \
		brant_probe_destroy(witness);    \
		brant_probe_destroy(other);      \
	}                                        \
	static void name##_run(struct rig *rig)

FSM_TEST(a_goto_is_a_transition_even_to_the_same_state_and_a_stay_is_not)
{
	brant_ref ref = begin(rig);

	ORDER(ref, GOTO, LASTING);
	ORDER(ref, STAY, 0);
	ORDER(ref, GOTO, LASTING);
	SEES(MOVED, IDLE, LASTING);
	SEES(MOVED, LASTING, LASTING);
	BRANT_PROBE_TELL(witness, ref, brant_fsm_query, 0);
	MUST(BRANT_EXPECT(witness, &error, BRANT_BODY(brant_fsm_current, LASTING),
			  .tail = "lasting", .tail_size = 7));
	CU_ASSERT_PTR_NULL(brant_fsm_state_name(&(brant_fsm){ 0 }));
}

FSM_TEST(a_state_times_out_and_so_does_the_first)
{
	uint64_t began_ns = brant_now(rig->ctx);
	brant_ref ref = spawn_puppet(rig, BRIEF, (brant_spawn_options){ 0 });

	SEES(STARTED, BRIEF, 0);
	SEES(TIMED_OUT, BRIEF, 0);
	ORDER(ref, STAY, 0);
	SEES(TIMED_OUT, BRIEF, 0);
	CU_ASSERT(brant_now(rig->ctx) - began_ns >= 2 * SHORT_NS);
}

FSM_TEST(one_transition_can_have_a_timeout_of_its_own_or_none)
{
	brant_ref ref = begin(rig);

	ORDER(ref, GOTO_BRIEFLY, LASTING);
	SEES(MOVED, IDLE, LASTING);
	SEES(TIMED_OUT, LASTING, 0);
	ORDER(ref, STAY_BRIEFLY, 0);
	SEES(TIMED_OUT, LASTING, 0);
	ORDER(ref, GOTO_FOREVER, BRIEF);
	SEES(MOVED, LASTING, BRIEF);
	IS_QUIET(witness);
}

FSM_TEST(any_message_cancels_the_timeout)
{
	brant_ref ref = begin(rig);

	/* Both wait in the stash, so that no time can pass between them. */
	ORDER(ref, GOTO, HOARDING);
	BRANT_PROBE_TELL(witness, ref, number, 1);
	ORDER(ref, GOTO_BRIEFLY, IDLE);
	SEES(MOVED, IDLE, HOARDING);
	SEES(MOVED, HOARDING, IDLE);
	GETS(witness, number, 1);
	IS_QUIET(witness);
}

TEST(a_message_starts_the_timeout_again_but_a_subscription_does_not)
{
	struct rig rig;
	uint64_t began_ns;
	brant_ref ref;

	rig_open(&rig, (struct system_config){ 0 });
	ref = spawn_puppet(&rig, BRIEF, (brant_spawn_options){ 0 });
	SEES(STARTED, BRIEF, 0);
	rig_sleep(&rig, SHORT_NS - 1);
	began_ns = brant_now(rig.ctx);
	ORDER(ref, DECLINE, 0);
	rig_sleep(&rig, SHORT_NS - 1);
	subscribe(other, ref, BRIEF);
	SEES(TIMED_OUT, BRIEF, 0);
	CHECK_EQUAL(brant_now(rig.ctx) - began_ns, SHORT_NS);
	rig_close(&rig);
	brant_probe_destroy(witness);
	brant_probe_destroy(other);
}

FSM_TEST(a_named_timer_outlasts_a_transition)
{
	brant_ref ref = begin(rig);

	ORDER(ref, GOTO, LASTING);
	ORDER(ref, TICK, 0);
	ORDER(ref, GOTO, LASTING);
	MUST(BRANT_EXPECT(witness, &error, BRANT_BODY(report, TICKED, LASTING, 7), .fishes = true));
}

FSM_TEST(what_a_state_declines_goes_to_the_fallback_and_then_to_dead_letters)
{
	brant_ref ref = begin(rig);

	BRANT_PROBE_TELL(witness, ref, number, 4);
	GETS(witness, number, 4);
	ORDER(ref, DECLINE, 0);
	BRANT_TELL(rig->ctx, ref, brant_fsm_subscribe);
	IS_QUIET(witness);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNHANDLED), 2);
}

FSM_TEST(a_subscriber_hears_the_state_and_each_transition_until_it_unsubscribes)
{
	brant_ref ref = begin(rig);

	subscribe(other, ref, IDLE);
	subscribe(other, ref, IDLE);
	BRANT_PROBE_TELL(other, ref, command, GOTO, LASTING);
	MUST(BRANT_EXPECT(other, &error, BRANT_BODY(brant_fsm_transition, IDLE, LASTING),
			  .sender = &ref));
	BRANT_PROBE_TELL(other, ref, command, COUNT_CHILDREN, 0);
	GETS(other, number, 0);
	BRANT_PROBE_TELL(other, ref, brant_fsm_unsubscribe, 0);
	BRANT_PROBE_TELL(other, ref, command, GOTO, IDLE);
	IS_QUIET(other);
	CHECK_EQUAL(rig_actors(rig), 3);
}

FSM_TEST(a_subscriber_that_stops_is_dropped_without_a_death_pact)
{
	brant_ref ref = begin(rig);

	subscribe(other, ref, IDLE);
	subscribe(witness, ref, IDLE);
	brant_stop(rig->ctx, brant_probe_ref(other));
	IS_QUIET(witness);
	ORDER(ref, GOTO, LASTING);
	SEES(MOVED, IDLE, LASTING);
	GETS(witness, brant_fsm_transition, IDLE, LASTING);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 0);
}

FSM_TEST(a_machine_that_watches_its_subscriber_still_has_a_death_pact)
{
	brant_ref ref = begin(rig);

	BRANT_PROBE_TELL(other, ref, command, WATCH_SENDER, 0);
	subscribe(other, ref, IDLE);
	brant_stop(rig->ctx, brant_probe_ref(other));
	SEES(BEREAVED, 0, 0);
	SEES(ENDED, BRANT_FSM_STOPPED, IDLE);
}

FSM_TEST(a_subscriber_past_the_limit_is_a_dead_letter)
{
	brant_ref ref = begin(rig);

	for (unsigned i = 0; i <= BRANT_FSM_SUBSCRIBERS_MAX; i++) {
		brant_ref sender = rig_spawn(rig, &sink, i, NULL);

		brant_send(rig->ctx, &(brant_letter){ .to = ref,
						      .sender = &sender,
						      BRANT_BODY(brant_fsm_subscribe) });
	}
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNHANDLED), 1);
}

FSM_TEST(a_stop_runs_the_termination_hook_and_leaves_nothing)
{
	brant_ref ref = begin(rig);

	subscribe(other, ref, IDLE);
	ORDER(ref, GOTO, LASTING);
	ORDER(ref, STOP, 0);
	ORDER(ref, GOTO, IDLE);
	SEES(MOVED, IDLE, LASTING);
	SEES(ENDED, BRANT_FSM_FINISHED, LASTING);
	MUST(brant_expect_terminated(witness, ref, &error));
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 2);
}

FSM_TEST(a_restart_goes_back_to_the_first_state_and_data_with_the_stash)
{
	brant_ref ref = begin(rig);

	ORDER(ref, GOTO, HOARDING);
	SEES(MOVED, IDLE, HOARDING);
	subscribe(other, ref, HOARDING);
	BRANT_PROBE_TELL(witness, ref, number, 9);
	ORDER(ref, FAIL, BRIEF);
	SEES(ENDED, BRANT_FSM_RESTARTING, HOARDING);
	SEES(STARTED, IDLE, 0);
	GETS(witness, number, 9);
	ORDER(ref, GOTO, LASTING);
	SEES(MOVED, IDLE, LASTING);
	IS_QUIET(other);
	CHECK_EQUAL(rig_actors(rig), 3);
}

static brant_directive always_resume(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)ctx;
	(void)state;
	return failure->kind == BRANT_FAILURE_START ? BRANT_STOP : BRANT_RESUME;
}

FSM_TEST(a_resumed_machine_keeps_its_state_and_its_timeout)
{
	static const brant_supervision lenient = { .decide = always_resume };
	brant_ref ref = spawn_puppet(rig, BRIEF, (brant_spawn_options){ .supervision = &lenient });

	SEES(STARTED, BRIEF, 0);
	SEES(TIMED_OUT, BRIEF, 0);
	ORDER(ref, FAIL, IDLE);
	SEES(TIMED_OUT, BRIEF, 0);
}

FSM_TEST(a_goto_to_no_state_is_a_failure)
{
	brant_ref ref = begin(rig);

	ORDER(ref, GOTO, NO_SUCH_STATE);
	SEES(ENDED, BRANT_FSM_RESTARTING, IDLE);
	SEES(STARTED, IDLE, 0);
}

FSM_TEST(a_start_in_no_state_stops_the_machine)
{
	brant_ref ref = spawn_puppet(rig, NO_SUCH_STATE, (brant_spawn_options){ 0 });

	MUST(brant_expect_terminated(witness, ref, &error));
}

FSM_TEST(each_routee_of_a_pool_has_its_own_state)
{
	brant_router pool = { .routing = BRANT_ROUND_ROBIN, .size = 2 };
	brant_ref ref = spawn_puppet(rig, IDLE, (brant_spawn_options){ .router = &pool });

	ORDER(ref, GOTO, LASTING);
	BRANT_PROBE_TELL(witness, ref, brant_fsm_query, 0);
	GETS(witness, brant_fsm_current, IDLE);
	BRANT_PROBE_TELL(witness, ref, brant_fsm_query, 0);
	GETS(witness, brant_fsm_current, LASTING);
}
