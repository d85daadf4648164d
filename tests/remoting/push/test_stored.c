/* What a device has stored, from tests/remoting/samples/push.hex. */
#include "remoting/edge/push/device.h"
#include "tests/remoting/push/stand_in.h"
#include "tests/remoting/samples/sample.h"

static void apply_sample(brant_ctx *ctx, struct push_device *device, const char *name)
{
	const struct sample *event = sample_part("push_", name);
	alignas(struct push_change) uint8_t payload[sizeof(event->bytes)];
	size_t size = event->size - sizeof(uint32_t);

	CU_ASSERT(memcmp(event->bytes, &brant_type_push_change.id, sizeof(uint32_t)) == 0);
	memcpy(payload, event->bytes + sizeof(uint32_t), size);
	CHECK_EQUAL(
		device_apply(ctx, device, (const void *)payload, size - sizeof(struct push_change)),
		0);
}

static void check_state_and_end(brant_ctx *ctx, struct push_device *device)
{
	char bytes[sizeof(sample("push_snapshot")->bytes)];
	struct pen pen = { .bytes = bytes, .capacity = sizeof(bytes) };

	if (device->facts.seat_count != 2 || device->backlog.counts.count != 2) {
		CU_FAIL("the device has other seats or packets");
		return;
	}
	CHECK_TEXT(device->nsp, "/");
	CHECK_TEXT(device->seats[1].room, "red");
	CHECK_EQUAL(device->seats[1].cursor, 6);
	CHECK_EQUAL(backlog_at(&device->backlog, 3)->kind, PUSH_QUESTION);
	device_save(&pen, device);
	check_sample(sample("push_snapshot"), bytes, pen.size);
	apply_sample(ctx, device, "ended");
	CHECK_EQUAL(device->facts.seat_count, 0);
}

static bool has_opened;

static void open_samples(brant_ctx *ctx)
{
	static const char *const events[] = { "opened",   "seated",   "joined",  "joined_again",
					      "left",     "kept",     "relayed", "trimmed",
					      "detached", "attached", "asked",   "noted" };
	const struct sample *snapshot = sample("push_snapshot");
	struct push_device replayed = { 0 }, loaded = { 0 };

	for (size_t i = 0; i < ARRAY_COUNT(events); i++)
		apply_sample(ctx, &replayed, events[i]);
	check_state_and_end(ctx, &replayed);
	CHECK_EQUAL(device_load(ctx, &loaded, 0, snapshot->bytes, snapshot->size), 0);
	check_state_and_end(ctx, &loaded);
	has_opened = true;
}

TEST(a_stored_device_is_the_same_from_its_events_and_from_its_snapshot)
{
	town_begin(1, 1, "");
	as_handler(0, open_samples);
	CU_ASSERT(has_opened);
	fleet_end();
}
