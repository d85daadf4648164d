/*
 * A simulated node's replicator, and a member that sends it any records. The input is a run of
 * those, of requests that wait for that member, and of pauses.
 */
#include "remoting/cluster/data/records.h"
#include "tests/fuzz/fuzz.h"
#include "tests/remoting/data/replicas.h"

#define STEPS_MAX 16
#define INPUTS_PER_FLEET 200 /* Making one costs far more than an input does. */

enum step {
	STEP_RECORD,
	STEP_RAW,
	STEP_WAIT,
	STEP_REQUEST,
	STEP_COUNT
};

static brant_ref member;
static uint64_t sequence;
static uint8_t message[1024];

static void send_records(size_t size)
{
	records_write_head(message,
			   &(struct records_head){ false, fleet_incarnation(A), ++sequence });
	FUZZ_CHECK(brant_send(on(B), &(brant_letter){ .path = "brant://n0" REPLICATOR_PATH,
						      .type = BRANT_ID(brant_data_records),
						      .data = message,
						      .size = RECORDS_HEAD_BYTES + size,
						      .sender = &member }) == 0);
}

static void take_step(struct fuzz_input *input)
{
	uint8_t choice = fuzz_number(input, 1);
	char key[] = { (char)('a' + choice / 64), '\0' };
	struct fuzz_input bytes = fuzz_take(input, fuzz_number(input, 1));
	uint8_t *at = message + RECORDS_HEAD_BYTES;
	struct data_record record = { choice / STEP_COUNT % 16, .key = brant_text(key) };

	if (choice % STEP_COUNT == STEP_WAIT) {
		fleet_run(BRANT_MS(1) << record.kind / 2);
		return;
	}
	if (choice % STEP_COUNT == STEP_REQUEST) {
		brant_change add = { BRANT_DATA_ADD, .value = { bytes.data, bytes.size } };

		UPDATE(A, key, BRANT_ORSET, &add, 1, AT_ALL, .timeout_ns = BRANT_US(15));
		return;
	}
	if (choice % STEP_COUNT == STEP_RECORD) {
		record.flags = fuzz_number(&bytes, 1);
		record.id = fuzz_number(&bytes, 2);
		record.body.size = bytes.size;
		at += record_write_head(at, &record);
	}
	memcpy(at, bytes.data, bytes.size);
	send_records(at + bytes.size - message - RECORDS_HEAD_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static unsigned inputs;
	struct fuzz_input input = { data, size };

	if (inputs++ % INPUTS_PER_FLEET == 0) {
		if (fleet.sim)
			fleet_end();
		else
			atexit(fleet_end); /* The leak check cannot see into an actor's cell. */
		replicas_form(2, "log.level=error limits.actors=64 data.durable=a "
				 "data.repair=20ms data.prune_after=100ms");
		FUZZ_CHECK(brant_resolve(on(B), REPLICATOR_PATH, &member) == 0);
	}
	for (unsigned step = 0; step < STEPS_MAX && input.size; step++)
		take_step(&input);
	fleet_run(BRANT_US(100));
	for (const char *key = "a\0b\0c\0d\0"; *key; key += 2)
		replicas_match(key);
	FUZZ_CHECK(GET(A, "a", .timeout_ns = BRANT_SECONDS(1)) != -ETIMEDOUT && answer);
	return 0;
}
