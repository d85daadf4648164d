/* The session tier at its edges: bursts, lost farewells, odd names and unsound input. */
#include <errno.h>
#include <stdio.h>

#include "remoting/edge/push/device.h"
#include "tests/remoting/push/stand_in.h"

#define BURST 3000
#define HEAVY_BURST 1500
#define SHORT_BURST 300

static struct phone *const ann = &town.phones[0], *const bob = &town.phones[1];

static brant_ctx *first_ctx(void)
{
	return brant_sim_ctx(fleet.nodes[A].machine);
}

static void emit_to_all(brant_ctx *ctx, unsigned count, size_t ballast_size)
{
	static const char ballast[4000];

	for (unsigned number = 1; number <= count; number++) {
		char json[16];

		sprintf(json, "[%u]", number);
		if (brant_push_emit(ctx, .name = "all", .json = json, .tag = TAG_COUNTED,
				    .attachments = &(brant_bytes){ ballast, ballast_size },
				    .attachment_count = 1) < 0)
			fleet_condemn("an emit is refused");
	}
}

static void emit_burst(brant_ctx *ctx)
{
	emit_to_all(ctx, BURST, 1);
}

static void emit_short_burst(brant_ctx *ctx)
{
	emit_to_all(ctx, SHORT_BURST, 1);
}

static void emit_heavy_burst(brant_ctx *ctx)
{
	emit_to_all(ctx, HEAVY_BURST, 4000);
}

TEST(a_device_that_connects_to_a_busy_namespace_keeps_up_with_it)
{
	town_begin(3, 2, "");
	phone_dial(ann, A, PUSH_BIND_NEW);
	handler_begin(A, emit_burst);
	for (unsigned i = 1; i < 6; i++) {
		town.phones[i].is_late = true;
		phone_begin_dialling(&town.phones[i], i % GATEWAYS, PUSH_BIND_NEW);
		fleet_run(BRANT_MS(1));
	}
	CU_ASSERT(town.confirmed < BURST / 2);
	fleet_run(BRANT_SECONDS(3));
	for (unsigned i = 0; i < 6; i++) {
		CHECK_EQUAL(town.phones[i].cause, 0);
		CHECK_EQUAL(town.phones[i].all, BURST);
	}
	fleet_end();
}

/* One of the two hosts has the room, and the other is slow in its turn. */
TEST(a_burst_goes_at_the_pace_of_a_rooms_slowest_node)
{
	for (unsigned slow = C; slow <= C + 1; slow++) {
		town_begin(1, 2, "topics.backlog=64KiB push.undelivered=12");
		for (unsigned i = 0; i < 4; i++)
			phone_dial(&town.phones[i], A, PUSH_BIND_NEW);
		brant_sim_set_journal(fleet.nodes[slow].machine,
				      &(brant_sim_journal){ .delay_ns = BRANT_MS(30) }, NULL);
		handler_begin(A, emit_heavy_burst);
		fleet_run(BRANT_SECONDS(10));
		for (unsigned i = 0; i < 4; i++)
			CHECK_EQUAL(town.phones[i].all, HEAVY_BURST);
		fleet_end();
	}
}

TEST(connections_stay_up_though_a_room_runs_on_through_a_failover)
{
	for (unsigned victim = C; victim <= C + 1; victim++) {
		town_begin(1, 3, "push.undelivered=100");
		for (unsigned i = 0; i < PHONES; i++)
			phone_dial(&town.phones[i], A, PUSH_BIND_NEW);
		fleet_crash(victim);
		handler_begin(A, emit_short_burst);
		fleet_run(BRANT_SECONDS(15));
		for (unsigned i = 0; i < PHONES; i++)
			CHECK_EQUAL(town.phones[i].all, SHORT_BURST);
		fleet_end();
	}
}

TEST(the_windows_of_a_node_share_one_limit)
{
	const struct push_sessions *sessions;

	town_begin(1, 1, "push.undelivered_total=64KiB push.recovery_time=2s");
	sessions = sessions_of(brant_sim_ctx(fleet.nodes[C].machine));
	for (unsigned i = 0; i < PHONES; i++)
		phone_dial(&town.phones[i], A, PUSH_BIND_NEW);
	bob->is_deaf = true;
	as_handler(A, emit_short_burst);
	CHECK_EQUAL(ann->all, SHORT_BURST);
	CU_ASSERT(sessions->window_bytes > 32 << 10 && sessions->window_bytes <= 128 << 10);
	phone_dial(bob, B, PUSH_BIND_RESUME);
	CHECK_EQUAL(bob->error, -ERANGE);

	/* A restart gives its share back. */
	brant_sim_set_journal(fleet.nodes[C].machine, &(brant_sim_journal){ .failure = 1 }, NULL);
	brant_push_emit(first_ctx(), .device = ann->sid, .name = "news");
	fleet_run(BRANT_MS(50));
	brant_sim_set_journal(fleet.nodes[C].machine, NULL, NULL);
	fleet_run(BRANT_SECONDS(10));
	CHECK_TEXT(ann->heard, "[\"news\"]");
	CHECK_EQUAL(sessions->windows + sessions->window_bytes, 0);
	fleet_end();
}

TEST(a_session_whose_farewell_died_with_its_node_still_expires)
{
	town_begin(1, 1, "push.recovery_time=2s");
	phone_dial(ann, A, PUSH_BIND_NEW);
	phone_dial(bob, B, PUSH_BIND_NEW);
	ann->link = 0;
	fleet_crash(C);
	fleet_start(C, "");
	fleet_run(BRANT_SECONDS(20));
	CHECK_TEXT(town.told, "(a: it did not come back)");
	CU_ASSERT(bob->link && !bob->binding && !bob->cause);
	fleet_end();
}

TEST(a_room_may_have_any_text_as_its_name)
{
	char longest[BRANT_PUSH_ROOM_MAX + 1] = "";
	const char *const rooms[] = {
		"a\n\x01\x7f", "a/", "a//b", "/../a", "a", "%61", " ", longest
	};

	memset(longest, 'r', BRANT_PUSH_ROOM_MAX);
	town_begin(1, 2, "");
	phone_dial(ann, A, PUSH_BIND_NEW);
	for (unsigned i = 0; i < sizeof(rooms) / sizeof(*rooms); i++) {
		CHECK_EQUAL(brant_push_join(first_ctx(), ann->sid, rooms[i], 0), 0);
		CHECK_EQUAL(brant_push_emit(first_ctx(), .room = rooms[i], .name = "hi"), 0);
		fleet_run(BRANT_MS(100));
		CHECK_TAKEN(ann->heard, "[\"hi\"]");
	}
	fleet_end();
}

static void send_order(uint64_t serial, enum push_verb verb, uint32_t json_size)
{
	static const char data[] = "\0\0[\"x\"]";

	brant_send(first_ctx(),
		   &(brant_letter){ .path = PUSH_DEVICES "aaaaaaaaaaaaaaaaaaaa",
				    BRANT_BODY(push_order, town.gateways[B], serial, .verb = verb,
					       .names_size = 2, .body.json_size = json_size),
				    .tail = data,
				    .tail_size = sizeof(data) - 1 });
	fleet_run(BRANT_MS(20));
}

TEST(an_unsound_order_is_not_kept)
{
	town_begin(1, 1, "");
	phone_dial(ann, A, PUSH_BIND_NEW);
	send_order(1, PUSH_EMIT, 6);
	send_order(1, PUSH_POST, 5);
	send_order(1, PUSH_POST + 1, 5);
	CHECK_EQUAL(ann->last, 0);
	send_order(1, PUSH_EMIT, 5);
	CHECK_TEXT(ann->heard, "[\"x\"]");
	fleet_end();
}

static int apply(brant_ctx *ctx, struct push_device *device, enum change_kind kind, size_t size)
{
	alignas(8) char bytes[sizeof(struct push_change) + BRANT_PUSH_ROOM_MAX + 1];
	struct push_change *change = memset(bytes, '/', sizeof(bytes));

	*change = (struct push_change){ .kind = kind, .body.json_size = 2 };
	change->detail = kind == CHANGE_KEPT ? PUSH_EVENT : 0;
	return device_apply(ctx, device, change, size);
}

static int load(brant_ctx *ctx, const void *snapshot, size_t size)
{
	struct push_device device = { 0 };
	int rc = device_load(ctx, &device, 0, snapshot, size);

	apply(ctx, &device, CHANGE_ENDED, 0);
	return rc;
}

static void spoil_a_history(brant_ctx *ctx)
{
	struct push_device device = { 0 };
	alignas(8) char bytes[512];
	struct pen pen = { .bytes = bytes, .capacity = sizeof(bytes) };

	CHECK_EQUAL(apply(ctx, &device, CHANGE_JOINED, 1), -EBADMSG);
	CHECK_EQUAL(apply(ctx, &device, CHANGE_OPENED, BRANT_PUSH_NAMESPACE_MAX + 1), -EBADMSG);
	CHECK_EQUAL(apply(ctx, &device, CHANGE_OPENED, 1), 0);
	CHECK_EQUAL(apply(ctx, &device, CHANGE_JOINED, BRANT_PUSH_ROOM_MAX + 1), -EBADMSG);
	CHECK_EQUAL(apply(ctx, &device, CHANGE_LEFT, 0), -EBADMSG);
	CHECK_EQUAL(apply(ctx, &device, CHANGE_KEPT, 1), -EBADMSG);
	CHECK_EQUAL(apply(ctx, &device, CHANGE_KEPT, 2), 0);

	device_save(&pen, &device);
	CHECK_EQUAL(load(ctx, bytes, pen.size), 0);
	for (size_t size = 0; size < pen.size; size++)
		CHECK_EQUAL(load(ctx, bytes, size), -EBADMSG);
	device.backlog.counts.lost = 2;
	pen.size = 0;
	device_save(&pen, &device);
	CHECK_EQUAL(load(ctx, bytes, pen.size), -EBADMSG);
	apply(ctx, &device, CHANGE_ENDED, 0);
}

TEST(an_unsound_event_or_snapshot_is_refused)
{
	town_begin(1, 1, "");
	as_handler(A, spoil_a_history);
	fleet_end();
}
