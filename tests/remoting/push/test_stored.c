/* What a device has stored, and what a handler is sent, from tests/remoting/samples/. */
#include <errno.h>

#include <brant/testkit.h>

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

#define SID "abcdefghijklmnopqrst"

static brant_probe *handler;

static void report_sample(brant_ctx *ctx)
{
	struct push_report report = { .kind = BRANT_PUSH_EVENT,
				      .sid = SID,
				      .nsp = "/n",
				      .link = 9,
				      .ack_id = 5,
				      .wants_ack = true,
				      .is_recoverable = true,
				      .json = { "[\"e\",1]", 7 },
				      .attachments = &(brant_bytes){ "\xfe\xff", 2 },
				      .attachment_count = 1,
				      .tag = 6,
				      .error = -ETIMEDOUT };

	CHECK_EQUAL(push_report(ctx, brant_probe_ref(handler), &report), 0);
}

TEST(an_event_is_written_as_its_sample)
{
	alignas(8) uint8_t payload[256];
	const brant_msg *msg;

	town_begin(1, 1, "");
	REQUIRE(brant_probe_create(brant_sim_ctx(fleet.nodes[0].machine), NULL, &handler) == 0);
	as_gateway(0, report_sample);
	REQUIRE(BRANT_EXPECT(handler, NULL, 0) == 0);
	msg = brant_probe_last(handler);
	REQUIRE(msg->size <= sizeof(payload));
	memcpy(payload, brant_msg_data(msg), msg->size);
	/* Only the gateway's ref differs from run to run. */
	CU_ASSERT(memcmp(payload, &msg->sender, sizeof(brant_ref)) == 0);
	memcpy(payload, &(brant_ref){ FROM_PLACE, SENDER_CELL }, sizeof(brant_ref));
	check_sample_message("push_message", msg->type, payload, msg->size);
	brant_probe_destroy(handler);
	fleet_end();
}

TEST(the_sample_of_an_event_is_read_as_it_was_meant)
{
	brant_letter letter = sample_letter("push_message", BRANT_NOBODY);
	alignas(8) uint8_t payload[sizeof(sample("push_message")->bytes)];
	brant_push_event event;

	REQUIRE(brant_push_read(memcpy(payload, letter.data, letter.size), letter.size, &event));
	CU_ASSERT(brant_push_is(&event, "e") && event.tag == 6 && event.error == -ETIMEDOUT);
	CU_ASSERT(event.wants_ack && !event.is_recovered && event.is_recoverable);
	CHECK_TEXT(event.device, SID);
	CHECK_TEXT(event.nsp, "/n");
	CU_ASSERT(event.arguments.size == 3 && memcmp(event.arguments.text, "[1]", 3) == 0);
	REQUIRE(event.attachment_count == 1 && event.attachments[0].size == 2);
	CU_ASSERT(memcmp(event.attachments[0].data, "\xfe\xff", 2) == 0);
}
