/*
 * One persistent actor that delivers and receives. The input is a run of deliveries and
 * confirmations as a peer may send them, of stored records, of its own sends and of waits.
 */
#include <brant/delivery.h>
#include <brant/testkit.h>

#include "actors/delivery/outbox.h"
#include "tests/fuzz/fuzz.h"

#define STEPS_MAX 32
#define INPUTS_PER_KIT 1000 /* Making one costs far more than an input does. */

enum step {
	STEP_DELIVERY,
	STEP_CONFIRMATION,
	STEP_RECORD,
	STEP_SEND,
	STEP_WAIT,
	STEP_RESTART,
	STEP_COUNT
};

struct order {
	uint8_t step;
	uint8_t argument;
	uint8_t bytes[];
};
BRANT_MESSAGE(order, 0x7500, BRANT_TAIL(order, bytes));

BRANT_EMPTY_MESSAGE(note, 0x7501);

struct subject {
	uint64_t unused;
};

/* Of its first stream, which no fuzzer would guess. */
static struct stream_id known;

static void check_stream(const struct stream *stream)
{
	const struct outgoing *at = stream->first;
	uint64_t count = 0, bytes = 0;

	for (; at != stream->flow.next; at = at->next, count++)
		bytes += at->size;
	FUZZ_CHECK(count == stream->flow.passed && bytes == stream->flow.passed_bytes);
	for (; at; at = at->next)
		count++;
	FUZZ_CHECK(count && count == stream->count &&
		   stream->flow.doubted_end <= stream->base + count);
}

static void apply_record(brant_ctx *ctx, const struct order *order, size_t size)
{
	struct record *record = calloc(1, sizeof(*record) + size);

	FUZZ_CHECK(record);
	*record = (struct record){ .kind = order->argument % 8,
				   .type = order->argument & 8 ? BRANT_ID(note) : order->argument,
				   .size = size };
	memcpy(record->payload, order->bytes, size);
	if (record->kind == RECORD_CONFIRMED && size >= sizeof(known))
		memcpy(record->payload, &known, sizeof(known));
	entity_apply_own(host_of(ctx), entity_of_caller(ctx), record);
	free(record);
}

static void subject_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct order *order = BRANT_AS(command, order);
	const struct outbox *outbox = entity_of_caller(ctx)->outbox;
	const struct stream *stream = outbox ? LIST_FIRST(&outbox->busy) : NULL;

	(void)state;
	for (; stream; stream = LIST_NEXT(stream, in_busy)) {
		check_stream(stream);
		known = stream->id;
	}
	if (order && order->step == STEP_RECORD)
		apply_record(ctx, order, BRANT_TAIL_COUNT(command, order));
	for (unsigned i = 0; order && order->step == STEP_SEND && i < order->argument / 8U; i++)
		BRANT_DELIVER(ctx, order->argument % 2 ? "/user/subject" : "/user/nobody", note, 0);
}

static int subject_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	(void)state;
	(void)event;
	return 0;
}

BRANT_PERSISTENT(subject, subject_decide, subject_apply, .snapshot_every = 5,
		 .guarantee = BRANT_EXACTLY_ONCE);

static void take_step(brant_kit *kit, struct fuzz_input *input)
{
	struct order order = { fuzz_number(input, 1) % STEP_COUNT, 0 };
	brant_letter letter = { .path = "/user/subject",
				.type = BRANT_ID(order),
				.data = &order,
				.size = sizeof(order) };
	struct fuzz_input tail;

	order.argument = fuzz_number(input, 1);
	tail = fuzz_take(input, fuzz_number(input, 1));
	letter.tail = tail.data;
	letter.tail_size = tail.size;
	if (order.step == STEP_DELIVERY || order.step == STEP_CONFIRMATION) {
		letter.type = order.step == STEP_DELIVERY ? BRANT_ID(brant_delivery)
							  : BRANT_ID(brant_confirmation);
		letter.data = &known;
		letter.size = order.argument % 2 ? sizeof(known) : 0;
	}
	if (order.step == STEP_RESTART)
		letter = (brant_letter){ .path = letter.path, BRANT_BODY(brant_poison_pill, 0) };
	brant_send(brant_kit_ctx(kit), &letter);
	FUZZ_CHECK(brant_kit_advance(kit,
				     order.step == STEP_WAIT ? BRANT_MS(20) * order.argument : 0,
				     NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t inputs;
	static brant_kit *kit;
	struct fuzz_input input = { data, size };
	brant_spawn_options options = { .name = "subject",
					.id = &inputs,
					.id_size = sizeof(inputs) };
	brant_ref ref;

	if (inputs++ % INPUTS_PER_KIT == 0)
		FUZZ_CHECK(brant_kit_finish(kit, NULL) == 0 &&
			   brant_kit_create(NULL, &kit, NULL) == 0);
	known = (struct stream_id){ 0 };
	for (unsigned i = 0; i < STEPS_MAX && input.size; i++) {
		/* Unless it lives. */
		brant_spawn(brant_kit_ctx(kit), &subject.actor, &options, NULL);
		take_step(kit, &input);
	}
	if (brant_resolve(brant_kit_ctx(kit), "/user/subject", &ref) == 0)
		brant_stop(brant_kit_ctx(kit), ref);
	FUZZ_CHECK(brant_kit_settle(kit, NULL) == 0);
	return 0;
}
