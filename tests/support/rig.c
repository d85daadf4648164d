#include "tests/support/rig.h"

#include <stdio.h>

#include "actors/host.h"
#include "tests/support/sizes.h"

#define PATIENCE_NS BRANT_SECONDS(60)
#define QUIET_ROUNDS 4

RECEIVE(echo_receive)
{
	brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
}

const brant_actor_type rig_echo = { .name = "echo", .receive = echo_receive };

/* Signals and chores are outside the ledger. This answers with a number that any of them moves. */
RECEIVE(fence_receive)
{
	const struct host *host = host_of(ctx);
	uint64_t *busy_rounds = state;
	uint64_t mark = *busy_rounds += host->first_chore != SLOT_NONE;

	for (unsigned i = 0; i < system_host_count(host->system); i++)
		if (host->routes[i] && i != place_worker(msg->sender.place))
			mark += host->routes[i]->outlet->cursor;
	BRANT_REPLY(ctx, number, mark);
}

static const brant_actor_type fence_type = { "fence", sizeof(uint64_t), .receive = fence_receive };

static void open_system(struct rig *rig, const struct system_config *config)
{
	brant_error error;

	if (system_create(config, &rig->system, &error) < 0 ||
	    system_start(rig->system, &error) < 0)
		suite_fail(error.text, __FILE__, __LINE__);
	REQUIRE(brant_attach(rig->system, &rig->ctx) == 0);
}

void rig_open(struct rig *rig, struct system_config config)
{
	*rig = (struct rig){ .clock.now_ns = BRANT_SECONDS(1) };
	config.clock = &rig->clock;
	open_system(rig, &config);
}

void rig_open_threads(struct rig *rig, struct system_config config)
{
	*rig = (struct rig){ .has_threads = true };
	open_system(rig, &config);
	for (unsigned i = 0; i < brant_system_lcores(rig->system); i++)
		rig->fences[i] = rig_spawn(rig, &fence_type, i, NULL);
}

/* Mail in a stash, or for an actor that backs off, is at rest. Other threads have to finish theirs.
 */
static uint64_t count_parked(const struct rig *rig)
{
	uint64_t parked = 0;

	for (unsigned i = 0; i < system_host_count(rig->system); i++)
		if (rig->system->hosts[i]->kind != HOST_THREAD)
			parked += counter_read(&rig->system->hosts[i]->tally.queued);
	return parked;
}

/* A round trip through every lcore. @return Whether nothing else happened meanwhile. */
static bool fence(struct rig *rig)
{
	unsigned lcores = brant_system_lcores(rig->system);
	uint64_t sent = rig_ledger(rig).sent;
	uint64_t handled = rig_ledger(rig).handled;
	uint64_t actors = rig_actors(rig);
	uint64_t last_mark = rig->mark;
	brant_ledger after;

	rig->mark = 0;
	for (unsigned i = 0; i < lcores; i++) {
		const brant_msg *reply;

		REQUIRE(brant_ask_wait(rig->ctx,
				       &(brant_letter){ .to = rig->fences[i],
							BRANT_BODY(go),
							.timeout_ns = PATIENCE_NS },
				       &reply) == 0);
		rig->mark += BRANT_AS(reply, number)->value;
	}
	brant_poll(rig->ctx, BRANT_US(200));
	after = rig_ledger(rig);
	return rig->mark == last_mark && after.in_flight == count_parked(rig) &&
	       after.handled == handled + 2 * lcores && after.sent == sent + 2 * lcores &&
	       brant_ledger_balances(&after) && rig_actors(rig) == actors;
}

void rig_settle(struct rig *rig)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + PATIENCE_NS;

	while (!rig->has_threads && system_step(rig->system))
		;
	for (unsigned quiet = 0; rig->has_threads && quiet < QUIET_ROUNDS;) {
		quiet = fence(rig) ? quiet + 1 : 0;
		REQUIRE(clock_now_ns(NULL) < deadline_ns);
	}
}

void rig_sleep(struct rig *rig, uint64_t duration_ns)
{
	uint64_t end_ns;

	rig_settle(rig);
	end_ns = brant_now(rig->ctx) + duration_ns;
	for (uint64_t now_ns; (now_ns = brant_now(rig->ctx)) < end_ns;)
		brant_poll(rig->ctx, end_ns - now_ns);
	rig_settle(rig);
}

void rig_close(struct rig *rig)
{
	struct system_status status;
	brant_ledger ledger;

	brant_detach(rig->ctx);
	CHECK_EQUAL(system_stop_actors(rig->system, PATIENCE_NS), 0);
	while (!rig->has_threads && system_step(rig->system))
		;
	REQUIRE(system_halt(rig->system) == 0);
	ledger = rig_ledger(rig);
	CU_ASSERT(brant_ledger_balances(&ledger));
	system_read_status(rig->system, &status);
	CHECK_EQUAL(status.actors, 0);
	/* What is left is a page for each lane, and each pool's credit. */
	if (!rig->has_threads)
		CU_ASSERT(status.used_bytes < MIB(2));
	system_destroy(rig->system);
}

brant_ref rig_spawn(struct rig *rig, const brant_actor_type *type, unsigned worker,
		    const void *state)
{
	brant_spawn_options options = { .state = state,
					.placement = BRANT_PLACE_WORKER,
					.worker = worker };
	brant_ref ref;

	REQUIRE(brant_spawn(rig->ctx, type, &options, &ref) == 0);
	return ref;
}

brant_ledger rig_ledger(struct rig *rig)
{
	brant_ledger ledger;

	brant_ledger_read(rig->system, &ledger);
	return ledger;
}

uint64_t rig_dead(struct rig *rig, brant_reason reason)
{
	return rig_ledger(rig).dead_letters[reason];
}

uint64_t rig_actors(struct rig *rig)
{
	struct system_status status;

	system_read_status(rig->system, &status);
	return status.actors - (rig->has_threads ? brant_system_lcores(rig->system) : 0);
}

void rig_run(void (*test)(struct rig *rig), bool with_threads)
{
	/* ThreadSanitizer is spared one of the two runs that have no threads. */
	for (unsigned run = BY_BUILD(0, 0, 1); run < (with_threads ? 3 : 2); run++) {
		struct system_config config = { .lcores = run ? 2 : 1 };
		unsigned failures = CU_get_number_of_failures();
		struct rig rig;

		(run == 2 ? rig_open_threads : rig_open)(&rig, config);
		test(&rig);
		rig_close(&rig);
		if (CU_get_number_of_failures() > failures)
			printf("\nfailed on %u lcore(s)%s\n", config.lcores,
			       run == 2 ? " with threads" : "");
	}
}
