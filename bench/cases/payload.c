/* A one-way stream of payloads of one size, every byte of which the receiver adds up. */
#include <sys/param.h>

#include "cases.h"
#include "course.h"

#define PAYLOAD_MAX_BYTES 65536
#define BURST_BYTES 16384

struct cargo {
	uint64_t sequence;
	uint64_t words[];
};
BRANT_MESSAGE(cargo, 0x1410, BRANT_TAIL(cargo, words));

struct freight {
	struct course course;
	uint32_t payload_bytes;
	uint64_t image[PAYLOAD_MAX_BYTES / sizeof(uint64_t)]; /* Of the next cargo. */
};

static void reader_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct cargo *cargo = BRANT_AS(msg, cargo);
	struct sink *self = state;
	uint64_t sum;

	if (!cargo) {
		sink_answer(ctx, self, msg);
		return;
	}
	sum = cargo->sequence;
	for (size_t i = 0, count = BRANT_TAIL_COUNT(msg, cargo); i < count; i++)
		sum += cargo->words[i];
	self->count++;
	self->sum += sum;
}

static const brant_actor_type reader_type = {
	.name = "reader",
	.state_size = sizeof(struct sink),
	.receive = reader_receive,
};

static inline void send_cargo(brant_ctx *ctx, struct course *course, uint64_t sequence)
{
	struct freight *freight = (struct freight *)course;

	freight->image[0] = sequence;
	brant_tell(ctx, course->sinks[sequence % SINKS], BRANT_ID(cargo), freight->image,
		   freight->payload_bytes);
}

static void shipper_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct freight *freight = *(struct freight **)state;
	unsigned burst = MIN(BURST, howmany(BURST_BYTES, freight->payload_bytes));

	(void)msg;
	course_take_turn(ctx, &freight->course, freight->course.total, burst, send_cargo);
}

static const brant_actor_type shipper_type = {
	.name = "shipper",
	.state_size = sizeof(struct freight *),
	.receive = shipper_receive,
};

static const struct course_cast cast = { &shipper_type, &reader_type, "reader", false };

void part_reader(struct bench *bench)
{
	course_serve(bench, &cast);
}

void case_payload(struct bench *bench)
{
	struct freight freight = { .payload_bytes = bench->what->payload_bytes };
	struct workload work = course_workload(&freight.course);
	double rate;

	/* No two words are alike, so a piece that is missing or repeated changes the sum. */
	for (size_t i = 1; i < freight.payload_bytes / sizeof(uint64_t); i++) {
		freight.image[i] = i * UINT64_C(0x9e3779b97f4a7c15);
		freight.course.ballast += freight.image[i];
	}
	course_open(&freight.course, bench, &cast);
	rate = stage_measure(&freight.course.duet.stage, &work);
	shim_counter(bench, "items_per_second", rate);
	shim_counter(bench, "bytes_per_second", rate * freight.payload_bytes);
	course_close(&freight.course);
}
