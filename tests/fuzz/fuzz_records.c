/* A peer's segments, through the transport and into running actors. */
#include "actors/messaging/transport.h"
#include "actors/trace/session.h"
#include "remoting/wire/unpack.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"

#define INCARNATION 1
#define INPUTS_PER_SYSTEM 500 /* A system costs far more than an input. */
#define STEPS_MAX 1000

static struct rig rig;

static void open_system(void)
{
	static const brant_message_type *const types[] = { &brant_type_number, &brant_type_go };
	const brant_module module = { .abi_version = BRANT_ABI_VERSION,
				      .size = sizeof(module),
				      .name = "fuzz",
				      .messages = { types, types + ARRAY_COUNT(types) } };
	const brant_router router = { .routing = BRANT_ROUND_ROBIN, .size = 2 };

	rig.clock.now_ns = BRANT_SECONDS(1);
	FUZZ_CHECK(system_create(&(struct system_config){ .incarnation = INCARNATION,
							  .lcores = 2,
							  .actors_max = 256,
							  .asks_max = 256,
							  .budget_bytes = MIB(16),
							  .message_max_bytes = KIB(8),
							  .clock = &rig.clock },
				 &rig.system, NULL) == 0);
	FUZZ_CHECK(brant_attach(rig.system, &rig.ctx) == 0);
	FUZZ_CHECK(brant_module_start(rig.ctx, &module, NULL) == 0);
	FUZZ_CHECK(brant_spawn(rig.ctx, &rig_echo, &(brant_spawn_options){ .name = "echo" },
			       NULL) == 0);
	FUZZ_CHECK(brant_spawn(rig.ctx, &rig_echo,
			       &(brant_spawn_options){ .name = "pool", .router = &router },
			       NULL) == 0);
}

/* A mark counts if its bits from 38 up are 1, and the first messages of any kind are marked too. */
static void start_trace(void)
{
	struct trace_session *session;

	FUZZ_CHECK(trace_session_open(host_of(rig.ctx), 0, "/user/*") == 0);
	session = trace_session_find(host_of(rig.ctx), 0);
	trace_session_start(session, 20, 0, NULL, 0);
	trace_session_release(session);
}

static void close_system(void)
{
	if (!rig.system)
		return;
	brant_detach(rig.ctx);
	FUZZ_CHECK(system_stop_actors(rig.system, BRANT_SECONDS(1)) == 0);
	system_halt(rig.system);
	system_destroy(rig.system);
	rig.system = NULL;
}

/* An echo can be told that it is its own sender. @return Whether the system came to rest. */
static bool settle(void)
{
	for (unsigned i = 0; i < STEPS_MAX; i++)
		if (!system_step(rig.system))
			return true;
	return false;
}

static void feed(struct fuzz_input input)
{
	brant_ctx *ctx = system_lcore(rig.system, 0);
	struct unpack_sink sink = { ctx,
				    &ctx_worker(ctx)->pool,
				    KIB(8),
				    transport_deliver,
				    transport_deliver_parcel,
				    transport_reject,
				    transport_deliver_run };
	struct unpacker unpacker = { .sink = &sink,
				     .from_place = place_make(INCARNATION + 1, 0),
				     .to_place = place_make(INCARNATION, 0) };

	while (input.size) {
		struct fuzz_input piece = fuzz_take(&input, 8 * fuzz_number(&input, 1));
		size_t size = align_up(piece.size, 8);
		uint8_t *segment = calloc(1, UNPACK_HEADROOM_BYTES + size);

		memcpy(segment + UNPACK_HEADROOM_BYTES, piece.data, piece.size);
		unpack_segment(&unpacker, segment + UNPACK_HEADROOM_BYTES, size);
		free(segment);
	}
	unpacker_close(&unpacker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static unsigned inputs;
	brant_ledger ledger;
	bool is_at_rest;

	/* The leak check cannot see into a running system's cells. */
	if (inputs++ == 0)
		atexit(close_system);
	if (!rig.system) {
		open_system();
		start_trace();
	}
	settle();
	feed((struct fuzz_input){ data, size });
	is_at_rest = settle();
	brant_ledger_read(rig.system, &ledger);
	FUZZ_CHECK(brant_ledger_balances(&ledger));
	if (!is_at_rest || inputs % INPUTS_PER_SYSTEM == 0)
		close_system();
	return 0;
}
