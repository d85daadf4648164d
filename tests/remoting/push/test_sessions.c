/* What the session tier and the calls of business logic promise, one case at a time. */
#include <errno.h>
#include <stdio.h>

#include <brant/flows.h>
#include <brant/system.h>

#include "actors/persistence/journal.h"
#include "tests/remoting/push/stand_in.h"

#define JSON(text) ((brant_json){ text, sizeof(text) - 1 })
#define FIRST_ATTACHMENT "{\"_placeholder\":true,\"num\":0}"

static const char *const modes[] = { "push.recovery=off push.rooms=2", "push.rooms=2" };
static struct phone *const ann = &town.phones[0], *const bob = &town.phones[1],
			   *const cyd = &town.phones[2];

static void begin(const char *settings)
{
	town_begin(1, 1, settings);
	phone_dial(ann, A, PUSH_BIND_NEW);
	phone_dial(bob, B, PUSH_BIND_NEW);
	REQUIRE(ann->link && !ann->binding && bob->link && !bob->binding);
}

static brant_ctx *first_ctx(void)
{
	return brant_sim_ctx(fleet.nodes[A].machine);
}

static void emit_numbered(unsigned from, unsigned to)
{
	for (unsigned number = from; number <= to; number++) {
		char json[16];

		sprintf(json, "[%u]", number);
		CHECK_EQUAL(brant_push_emit(first_ctx(), .device = ann->sid, .name = "own",
					    .json = json),
			    0);
	}
	fleet_run(BRANT_MS(100));
}

static void use_rooms(brant_ctx *ctx)
{
	brant_push_join(ctx, ann->sid, "a,*/#\"", 0);
	brant_push_emit(ctx, .room = "a,*/#\"", .name = "one\"\n", .text = "\"],\\\x1e");
	brant_push_join(ctx, ann->sid, "second", 0);
	brant_push_join(ctx, ann->sid, "second", 0);
}

static void use_more_rooms(brant_ctx *ctx)
{
	brant_push_join(ctx, ann->sid, "third", 1);
	brant_push_leave(ctx, ann->sid, "second", 0);
	brant_push_join(ctx, bob->sid, "second", 0);
	brant_push_emit(ctx, .room = "second", .name = "two", .json = " [ " FIRST_ATTACHMENT "] ",
			.attachments = &(brant_bytes){ "xyz", 3 }, .attachment_count = 1);
	brant_push_emit(ctx, .nsp = "/other", .room = "second", .name = "elsewhere");
}

static void use_the_namespace(brant_ctx *ctx)
{
	brant_push_emit(ctx, .except = bob->sid, .name = "three", .json = "[ ]", .tag = 2);
}

static void dismiss(brant_ctx *ctx)
{
	brant_push_emit(ctx, .device = ann->sid, .name = "bye");
	brant_push_disconnect(ctx, ann->sid, 3);
	brant_push_emit(ctx, .device = ann->sid, .name = "late", .tag = 4);
}

static const char *list(const char *after, unsigned limit)
{
	static char text[TEXT_BYTES];
	struct push_list page = { .limit = limit };
	const brant_msg *reply;
	brant_probe *probe;

	snprintf(page.after, sizeof(page.after), "%s", after);
	REQUIRE(brant_probe_create(first_ctx(), NULL, &probe) == 0);
	brant_probe_send(probe, &(brant_letter){ .path = PUSH_ROSTER,
						 .type = BRANT_ID(push_list),
						 .data = &page,
						 .size = sizeof(page) });
	REQUIRE(BRANT_EXPECT(probe, NULL, .type = BRANT_JSON) == 0);
	reply = brant_probe_last(probe);
	snprintf(text, sizeof(text), "%.*s", (int)reply->size, (const char *)brant_msg_data(reply));
	brant_probe_destroy(probe);
	return text;
}

TEST(emits_reach_rooms_and_namespaces_and_text_stays_text)
{
	for (unsigned mode = 0; mode < 2; mode++) {
		begin(modes[mode]);
		CHECK_EQUAL(ann->is_recoverable, mode);
		as_handler(A, use_rooms);
		CHECK_TAKEN(ann->heard, "[\"one\\\"\\u000a\",\"\\\"],\\\\\\u001e\"]");
		as_handler(A, use_more_rooms);
		CHECK_TAKEN(town.told, "(1 ENOSPC [])");
		as_handler(B, use_the_namespace);
		CHECK_TAKEN(ann->heard, "[\"three\"]");
		CHECK_TAKEN(bob->heard, "[\"two\"," FIRST_ATTACHMENT "]+xyz");
		CHECK_TEXT(list("", 1),
			   "{\"sessions\":[{\"id\":\"aaaaaaaaaaaaaaaaaaaa\",\"namespace\":\"/\","
			   "\"rooms\":[\"a,*/#\\\"\"],\"undelivered\":0,\"connected\":true}],"
			   "\"next\":\"aaaaaaaaaaaaaaaaaaaa\",\"silent_count\":0}");
		as_handler(A, dismiss);
		CHECK_TAKEN(town.told, "(2 ok [])(3 ok [])(4 ENOENT [])");
		CHECK_TEXT(ann->heard, "[\"bye\"]");
		CHECK_EQUAL(ann->cause, PUSH_DISMISSED);
		CU_ASSERT(strstr(list("", 1), "\"next\":null") &&
			  strstr(list(ann->sid, 0), bob->sid));
		CHECK_TEXT(list(bob->sid, 0), "{\"sessions\":[],\"next\":null,\"silent_count\":0}");
		fleet_end();
	}
}

static void knock_twice(brant_ctx *ctx)
{
	struct push_report report = { BRANT_PUSH_KNOCK, ann->sid, "/nobody", .link = ann->link };

	CHECK_EQUAL(push_knock(ctx, &report), -ENOENT);
	report.nsp = "/";
	CHECK_EQUAL(push_knock(ctx, &report), 0);
	report.json = JSON("{\"banned\":1}");
	CHECK_EQUAL(push_knock(ctx, &report), 0);
}

static void speak_twice(brant_ctx *ctx)
{
	struct push_report report = { BRANT_PUSH_EVENT,
				      ann->sid,
				      "/",
				      ann->link,
				      .ack_id = 9,
				      .wants_ack = true,
				      .is_recoverable = ann->is_recoverable,
				      .json = JSON("[ 12 ]") };

	push_report(ctx, ann->handler, &report);
	report.wants_ack = false;
	report.json = JSON("[\"h\\u0069\" ," FIRST_ATTACHMENT "]");
	report.attachments = &(brant_bytes){ "xyz", 3 };
	report.attachment_count = 1;
	push_report(ctx, ann->handler, &report);
}

static void ask_thrice(brant_ctx *ctx)
{
	for (unsigned i = 0; i < 3; i++)
		brant_push_emit(ctx, .device = i < 2 ? bob->sid : cyd->sid, .name = "well?",
				.tag = i + 1, .ack_timeout_ns = BRANT_SECONDS(1));
}

static void stop(brant_ctx *ctx)
{
	brant_stop(ctx, brant_self(ctx));
}

static int note_name(__attribute__((unused)) brant_stage *stage, void *context, const void *element)
{
	const brant_item *item = element;
	brant_push_event event;

	if (brant_push_read(item->data, item->size, &event))
		sprintf(strchr(context, '\0'), "<%s>", event.name);
	return 0;
}

TEST(the_logic_judges_replies_acknowledges_asks_and_is_streamed_to)
{
	for (unsigned mode = 0; mode < 2; mode++) {
		char streamed[64] = "";
		brant_graph *graph;

		begin(modes[mode]);
		graph = brant_graph_create(brant_sim_ctx(fleet.nodes[C].machine));
		brant_sink_each(brant_source_push(graph, "/"), note_name, .context = streamed);
		REQUIRE(brant_graph_run(graph, NULL, NULL) == 0);
		as_gateway(A, knock_twice);
		CHECK_TAKEN(ann->heard, "accepted\"not \\\"you\\\"\"");
		CU_ASSERT(brant_ref_equal(ann->handler, town.handlers[A]));
		as_gateway(A, speak_twice);
		CHECK_TAKEN(ann->heard, "9[][\"hi\"," FIRST_ATTACHMENT "]+xyz");
		CHECK_TEXT(streamed, "<12><hi>");

		as_handler(A, ask_thrice);
		CHECK_TEXT(bob->heard, "1[\"well?\"]2[\"well?\"]");
		phone_answer(bob, 2, "[\"yes\"]");
		phone_answer(bob, 2, "[\"again\"]");
		fleet_run(BRANT_SECONDS(1));
		CHECK_TEXT(town.told, "(3 ENOENT [])(2 ok [\"yes\"])(1 ETIMEDOUT [])");

		as_handler(A, stop);
		as_gateway(A, knock_twice);
		CU_ASSERT(brant_ref_equal(ann->handler, town.handlers[B]));
		fleet_end();
	}
}

TEST(bad_input_and_too_many_orders_are_refused_at_the_call)
{
	char room[BRANT_PUSH_ROOM_MAX + 2] = "";
	brant_bytes one = { "x", 1 };
	brant_ctx *ctx;

	begin("push.waiting=3 push.emit_timeout=1s");
	ctx = first_ctx();
	memset(room, 'r', BRANT_PUSH_ROOM_MAX + 1);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "disconnect"), -EINVAL);
	CHECK_EQUAL(brant_push_emit(ctx, .json = "[]"), -EINVAL);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "\xff"), -EINVAL);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .json = "[1],[2]"), -EBADMSG);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .json = "{}"), -EBADMSG);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .json = "[\"\xff\"]"), -EBADMSG);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .json = "[]", .text = ""), -EINVAL);
	CHECK_EQUAL(
		brant_push_emit(ctx, .name = "a", .attachments = &one, .attachment_count = 1,
				.json = "[{\"a\":{\"num\":1,\"_placeholder\" : true},\"num\":0}]"),
		-EBADMSG);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .attachment_count = 65), -E2BIG);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .nsp = "/a,b"), -EINVAL);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .device = "short"), -EINVAL);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a", .tag = 1, .ack_timeout_ns = 1), -EINVAL);
	CHECK_EQUAL(brant_push_join(ctx, ann->sid, room, 0), -ENAMETOOLONG);
	CHECK_EQUAL(brant_push_join(ctx, ann->sid, "", 0), -EINVAL);

	fleet_crash(C);
	emit_numbered(1, 3);
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a"), -EAGAIN);
	fleet_run(BRANT_MS(1200));
	CU_ASSERT(fleet_logged("n0", "push.emit_timeout"));
	CHECK_EQUAL(brant_push_emit(ctx, .name = "a"), 0);
	fleet_end();
}

TEST(a_second_connection_displaces_the_first_and_gets_what_it_missed)
{
	begin("");
	ann->is_deaf = true;
	emit_numbered(1, 5);
	/* It has seen no offset yet. */
	*cyd = *ann;
	phone_dial(cyd, B, PUSH_BIND_RESUME);
	CHECK_EQUAL(ann->cause, PUSH_DISPLACED);
	CHECK_EQUAL(cyd->own, 5);
	phone_dial(ann, A, PUSH_BIND_AGAIN);
	CHECK_EQUAL(ann->error, -ESTALE);
	phone_dial(ann, A, PUSH_BIND_NEW);
	CHECK_EQUAL(ann->error, -ESTALE);
	phone_dial(&town.phones[3], A, PUSH_BIND_RESUME);
	CHECK_EQUAL(town.phones[3].error, -ENOENT);

	/* A question is for one connection. */
	bob->is_deaf = true;
	as_handler(A, ask_thrice);
	phone_dial(bob, A, PUSH_BIND_RESUME);
	as_handler(A, dismiss);
	CHECK_EQUAL(bob->last, 2);
	CHECK_TEXT(bob->heard, "");
	fleet_end();
}

TEST(a_client_that_would_miss_something_gets_no_session_back)
{
	begin("push.undelivered=4");
	ann->is_deaf = true;
	emit_numbered(1, 5);
	phone_dial(ann, B, PUSH_BIND_RESUME);
	CHECK_EQUAL(ann->error, -ERANGE);
	CHECK_TAKEN(town.told, "(a: its offset is outside the window)");

	phone_dial(ann, A, PUSH_BIND_NEW);
	phone_hang_up(ann, false);
	emit_numbered(1, 4);
	CU_ASSERT(strstr(list("", 1), "\"undelivered\":4,\"connected\":false") != NULL);
	phone_dial(ann, A, PUSH_BIND_RESUME);
	CHECK_EQUAL(ann->own, 4);
	phone_hang_up(ann, false);
	emit_numbered(5, 9);
	CHECK_TEXT(town.told, "(a: too much was undelivered)");
	phone_dial(ann, A, PUSH_BIND_RESUME);
	CHECK_EQUAL(ann->error, -ENOENT);
	fleet_end();
}

static bool add_size(void *argument, const brant_stored *stored)
{
	*(size_t *)argument += stored->bytes.size;
	return true;
}

static size_t stored_bytes(const char *name)
{
	const struct store *store = journal_store(fleet_node(A)->system);
	brant_bytes id = { name, strlen(name) };
	brant_error error;
	size_t size = 0;

	store->backend->replay(store->self, id, 1, UINT64_MAX, UINT64_MAX, add_size, &size, &error);
	store->backend->load_snapshot(store->self, id, UINT64_MAX, add_size, &size, &error);
	return size;
}

TEST(a_session_expires_even_after_a_crash_and_gives_its_journal_space_back)
{
	static const char device[] = "push_device/aaaaaaaaaaaaaaaaaaaa", room[] = "push_room//,";

	begin("push.recovery_time=2s");
	emit_numbered(1, 50);
	for (unsigned i = 0; i < 20; i++)
		brant_push_emit(first_ctx(), .name = "news");
	phone_hang_up(ann, false);
	CU_ASSERT(stored_bytes(device) > 4000 && stored_bytes(room) > 1000);
	fleet_crash(C);
	fleet_start(C, "");
	fleet_run(BRANT_SECONDS(15));
	CHECK_TEXT(town.told, "(a: it did not come back)");
	CU_ASSERT(stored_bytes(device) < 128 && stored_bytes(room) < 128);
	CU_ASSERT(!strstr(list("", 0), ann->sid) && bob->link && !bob->binding);
	fleet_end();
}

TEST(with_recovery_off_a_lost_node_of_either_tier_ends_the_session_openly)
{
	begin(modes[0]);
	fleet_crash(B);
	fleet_run(BRANT_SECONDS(10));
	CHECK_TEXT(town.told, "(b: its connection's node is lost)");
	fleet_start(B, "push.gateway=2");
	REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
	fleet_crash(C);
	fleet_start(C, "");
	fleet_run(BRANT_SECONDS(15));
	CHECK_EQUAL(ann->error, -ENOENT);
	fleet_end();
}

TEST(the_largest_emit_that_a_call_takes_reaches_a_room)
{
	static char text[64 << 10];
	size_t size = sizeof(text) - 1;

	begin("limits.message_size=64KiB");
	memset(text, 'x', size);
	while (brant_push_emit(first_ctx(), .name = "all", .json = "[1]", .attachment_count = 1,
			       .attachments = &(brant_bytes){ text, size }) == -EMSGSIZE)
		size--;
	fleet_run(BRANT_MS(100));
	CU_ASSERT(size > sizeof(text) - 256 && ann->all == 1 && bob->all == 1);
	fleet_end();
}
