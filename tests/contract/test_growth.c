/* Programs that were built with older, shorter structs, and with newer, longer ones. */
#include <errno.h>
#include <stdalign.h>
#include <stdio.h>

#include <brant/data.h>
#include <brant/delivery.h>
#include <brant/file.h>
#include <brant/http.h>
#include <brant/http_client.h>
#include <brant/mqtt.h>
#include <brant/postgresql.h>
#include <brant/push.h>
#include <brant/query.h>
#include <brant/remote_spawn.h>
#include <brant/sim.h>
#include <brant/stream.h>
#include <brant/tcp.h>
#include <brant/topic_streams.h>

#include "tests/support/suite.h"

#define LONGER_BYTES 1024 /* Than any option struct. */
#define POISON 0xa5
#define MESSAGES ((brant_message_list){ brant_messages_begin_, brant_messages_end_ })

BRANT_EMPTY_MESSAGE(attempt, 0x1000);

/* What a call may need beside its options, and where it may put its results. */
struct scene {
	const void *options;
	size_t size;
	brant_ctx *ctx;
	brant_graph *graph;
	brant_flow flow;
	brant_probe *probe;
	brant_kit *kit;
	brant_sim *sim;
	brant_sim_node *node;
	brant_queue *queue;
	brant_tcp_duplex *duplex;
	brant_ref ref;
	const brant_msg *reply;
	const struct brant_fetched *fetched;
	brant_push_event event;
};

struct call {
	const char *name;
	int (*run)(struct scene *s);
	enum {
		IN_THREAD,
		IN_ACTOR,
		IN_GRAPH,
		IN_SIM
	} place;
};

static struct call calls[128];
static size_t call_count;

#define DEFINE(name, place, body)                                                \
	static int try_##name(struct scene *s)                                   \
	{                                                                        \
		body;                                                            \
	}                                                                        \
	__attribute__((constructor)) static void list_##name(void)               \
	{                                                                        \
		calls[call_count++] = (struct call){ #name, try_##name, place }; \
	}
#define CALL(name, place, ...) \
	DEFINE(name, place, return brant_##name##_sized(__VA_ARGS__, s->size))
#define THREAD(name, ...) CALL(name, IN_THREAD, __VA_ARGS__)
#define ACTOR(name, ...) CALL(name, IN_ACTOR, s->ctx, __VA_ARGS__)
#define SIM(name, ...) CALL(name, IN_SIM, __VA_ARGS__)
#define STAGE(name, ...) \
	DEFINE(name, IN_GRAPH, brant_##name##_sized(__VA_ARGS__, s->options, s->size); return 0)

static void ignore(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx, (void)state, (void)msg;
}

static void rest(brant_stage *stage, void *state)
{
	(void)stage, (void)state;
}

static int read_none(brant_connection *connection, void *state, brant_item *element,
		     brant_item *receipt)
{
	(void)connection, (void)state, (void)element, (void)receipt;
	return 0;
}

static int write_none(brant_connection *connection, void *state, const brant_item *elements,
		      size_t count)
{
	(void)connection, (void)state, (void)elements, (void)count;
	return 0;
}

static const brant_actor_type idler = { .name = "idler", .receive = ignore };
static const brant_stage_type resting = { .name = "resting", .step = rest };
static const brant_connector closed = { .read = read_none, .write = write_none };

/* clang-format off */
ACTOR(ask, s->options)
ACTOR(data_delete, s->options)
ACTOR(data_get, s->options)
ACTOR(data_subscribe, s->options)
ACTOR(data_update, s->options)
ACTOR(deliver, s->options)
ACTOR(fetch, s->ref, s->options, NULL)
ACTOR(http_respond, s->ref, s->options)
ACTOR(persist, s->options)
ACTOR(publish, s->options)
ACTOR(push_ack, &s->event, s->options)
ACTOR(push_emit, s->options)
ACTOR(push_reply, &s->event, s->options)
ACTOR(query_feed, "tag", NULL, s->options)
ACTOR(query_replay, brant_text("id"), 1, 1, 1, s->options)
ACTOR(schedule, s->options)
ACTOR(send, s->options)
ACTOR(send_with_receipt, s->options)
ACTOR(spawn, &idler, s->options, NULL)
ACTOR(spawn_on, s->options)
ACTOR(stop_gracefully, s->options)
ACTOR(topic_send, BRANT_TO_TOPIC, "news", s->options)
ACTOR(topic_subscribe, s->options)
ACTOR(topic_unsubscribe, s->options)
THREAD(ask_wait, s->ctx, s->options, &s->reply)
THREAD(expect, s->probe, s->options, NULL)
THREAD(fetch_wait, s->ctx, s->ref, s->options, &s->fetched, NULL)
THREAD(graph_run, brant_graph_create(s->ctx), s->options, NULL)
THREAD(http_client_spawn, s->ctx, s->options, &s->ref, NULL)
THREAD(http_serve, s->ctx, s->options, NULL, NULL)
THREAD(kit_create, s->options, &s->kit, NULL, MESSAGES)
THREAD(probe_send, s->probe, s->options)
THREAD(register_actor_type, s->ctx, &idler, s->options)
THREAD(sim_create, s->options, &s->sim, NULL, MESSAGES)
THREAD(spawn_on_wait, s->ctx, s->options, NULL)
DEFINE(probe_create, IN_THREAD, brant_probe_destroy(s->probe); s->probe = NULL;
       return brant_probe_create_sized(s->ctx, s->options, &s->probe, s->size))
SIM(sim_add, s->sim, s->options, &s->node, NULL)
SIM(sim_restart, s->node, s->options, NULL)
SIM(sim_set_journal, s->node, s->options, NULL)
SIM(sim_set_link, s->sim, NULL, NULL, s->options, NULL)
STAGE(flow_ask, s->flow)
STAGE(flow_boundary, s->flow)
STAGE(flow_conflate, s->flow)
STAGE(flow_filter, s->flow)
STAGE(flow_fold, s->flow)
STAGE(flow_length_decode, s->flow)
STAGE(flow_length_encode, s->flow)
STAGE(flow_map, s->flow)
STAGE(flow_map_concat, s->flow)
STAGE(flow_partition, s->flow, &s->flow, 1)
STAGE(flow_recover, s->flow)
STAGE(flow_restart, s->flow)
STAGE(flow_scan, s->flow)
STAGE(flow_split, s->flow)
STAGE(flow_throttle, s->flow)
STAGE(flow_zip, s->graph, &s->flow, 1)
STAGE(graph_add, s->graph, &resting)
STAGE(sink_actor, s->flow)
STAGE(sink_connector, s->flow, &closed)
STAGE(sink_each, s->flow)
STAGE(sink_file, s->flow)
STAGE(sink_mqtt, s->flow)
STAGE(sink_offer, s->flow, &s->ref)
STAGE(sink_postgresql, s->flow)
STAGE(sink_ref, s->flow, s->ref)
STAGE(sink_restart, s->flow)
STAGE(sink_tcp, s->flow)
STAGE(sink_topic, s->flow)
STAGE(source_actor, s->graph, &s->ref)
STAGE(source_connector, s->graph, &closed)
STAGE(source_feed, s->graph)
STAGE(source_file, s->graph)
STAGE(source_generate, s->graph)
STAGE(source_mqtt, s->graph)
STAGE(source_offer, s->graph, &s->ref, sizeof(int))
STAGE(source_postgresql, s->graph)
STAGE(source_queue, s->graph, &s->queue)
STAGE(source_ref, s->graph, s->ref, sizeof(int))
STAGE(source_restart, s->graph)
STAGE(source_tcp, s->graph)
STAGE(source_tcp_duplex, s->graph, &s->duplex)
STAGE(source_topic, s->graph)
/* clang-format on */

/* Persistent, so that it may make every call that any actor may. */
struct caller {
	const struct call *call;
	struct scene *scene;
	int *result;
};

static void caller_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct caller *self = state;
	struct scene scene = *self->scene;

	scene.ctx = ctx;
	if (command->type == BRANT_ID(attempt) && *self->result == INT32_MIN)
		*self->result = self->call->run(&scene);
}

static int caller_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	ignore(ctx, state, event);
	return 0;
}

BRANT_PERSISTENT(caller, caller_decide, caller_apply);

static int call_in_actor(brant_kit *kit, const struct call *call, struct scene *s)
{
	int result = INT32_MIN;
	struct caller state = { call, s, &result };
	brant_ref actor;

	REQUIRE(brant_spawn(s->ctx, &caller.actor,
			    &(brant_spawn_options){ "caller", .state = &state }, &actor) == 0);
	REQUIRE(BRANT_TELL(s->ctx, actor, attempt, 0) == 0);
	REQUIRE(brant_kit_advance(kit, BRANT_MS(10), NULL) == 0 && result != INT32_MIN);
	REQUIRE(brant_stop(s->ctx, actor) == 0 && brant_kit_settle(kit, NULL) == 0);
	return result;
}

static int call_in_graph(const struct call *call, struct scene *s)
{
	static const int element;

	s->graph = brant_graph_create(s->ctx);
	s->flow = brant_source_array(s->graph, &element, 1, sizeof(element));
	call->run(s);
	return brant_graph_run(s->graph, NULL, NULL);
}

static int call_in_sim(const struct call *call, struct scene *s)
{
	REQUIRE(brant_sim_create(NULL, &s->sim, NULL) == 0);
	REQUIRE(brant_sim_add(s->sim, NULL, &s->node, NULL) == 0);
	REQUIRE(brant_sim_stop(s->node, NULL) == 0);
	return call->run(s);
}

static int outcome_of(const struct call *call, const void *options, size_t size)
{
	struct scene s = { .options = options, .size = size };
	brant_kit *kit;
	int rc;

	REQUIRE(brant_kit_create(NULL, &kit, NULL) == 0);
	s.ctx = brant_kit_ctx(kit);
	REQUIRE(brant_probe_create(s.ctx, NULL, &s.probe) == 0);
	s.ref = brant_probe_ref(s.probe);
	s.event = (brant_push_event){ .kind = BRANT_PUSH_EVENT, .wants_ack = true };
	if (call->place == IN_ACTOR)
		rc = call_in_actor(kit, call, &s);
	else if (call->place == IN_GRAPH)
		rc = call_in_graph(call, &s);
	else
		rc = call->place == IN_SIM ? call_in_sim(call, &s) : call->run(&s);
	brant_probe_destroy(s.probe);
	CHECK_EQUAL(brant_sim_finish(s.sim, NULL), 0);
	CHECK_EQUAL(brant_kit_finish(s.kit, NULL), 0);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
	return rc;
}

static void check_call(const struct call *call, bool holds, const char *fault, int rc)
{
	if (!holds)
		fprintf(stderr, "brant_%s %s: %d\n", call->name, fault, rc);
	CU_ASSERT(holds);
}

TEST(every_call_takes_missing_fields_as_zero_and_refuses_unknown_ones)
{
	alignas(16) char options[LONGER_BYTES];

	for (const struct call *call = calls; call < calls + call_count; call++) {
		int with_zeros = outcome_of(call, memset(options, 0, LONGER_BYTES), LONGER_BYTES);
		int rc;

		check_call(call, with_zeros != -ENOTSUP, "refuses fields that are zero",
			   with_zeros);
		options[LONGER_BYTES - 1] = 1;
		rc = outcome_of(call, options, LONGER_BYTES);
		check_call(call, rc == -ENOTSUP, "does not refuse a later field", rc);
		rc = outcome_of(call, memset(options, POISON, LONGER_BYTES), 0);
		check_call(call, rc == with_zeros, "reads past the size", rc);
	}
}

TEST(a_program_with_shorter_structs_spawns_and_sends)
{
	brant_probe_options probe_options;
	brant_letter letter;
	brant_probe *probe;
	brant_kit *kit;

	REQUIRE(brant_kit_create(NULL, &kit, NULL) == 0);
	memset(&probe_options, POISON, sizeof(probe_options));
	probe_options.name = "old";
	REQUIRE(brant_probe_create_sized(brant_kit_ctx(kit), &probe_options, &probe,
					 offsetof(brant_probe_options, within_ns)) == 0);

	letter = (brant_letter){ .path = "/user/old", BRANT_BODY(attempt, 0) };
	memset(&letter.tail, POISON, sizeof(letter) - offsetof(brant_letter, tail));
	CHECK_EQUAL(brant_send_sized(brant_kit_ctx(kit), &letter, offsetof(brant_letter, tail)), 0);
	CHECK_EQUAL(BRANT_EXPECT(probe, NULL, BRANT_BODY(attempt, 0)), 0);
	brant_probe_destroy(probe);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(a_result_is_cut_to_an_older_struct_and_padded_for_a_newer)
{
	struct {
		brant_ledger ledger;
		uint64_t later;
	} whole;
	size_t older_size = offsetof(brant_ledger, refused);
	brant_sim_node *node;
	brant_sim *sim;

	REQUIRE(brant_sim_create(NULL, &sim, NULL) == 0);
	REQUIRE(brant_sim_add(sim, NULL, &node, NULL) == 0);
	REQUIRE(BRANT_TELL(brant_sim_ctx(node), BRANT_NOBODY, attempt, 0) == 0);
	memset(&whole, POISON, sizeof(whole));
	brant_ledger_read_sized(brant_system_of(brant_sim_ctx(node)), &whole.ledger, older_size);
	CHECK_EQUAL(whole.ledger.dead_letters[BRANT_REASON_NO_RECIPIENT], 1);
	CHECK_EQUAL((uint8_t)whole.ledger.refused[0], POISON);
	REQUIRE(brant_sim_stop(node, NULL) == 0);
	brant_sim_ledger_sized(node, &whole.ledger, sizeof(whole));
	CHECK_EQUAL(whole.ledger.dead_letters[BRANT_REASON_NO_RECIPIENT], 1);
	CHECK_EQUAL(whole.later, 0);
	CHECK_EQUAL(brant_sim_finish(sim, NULL), 0);
}

TEST(a_push_event_is_cut_to_an_older_struct)
{
	/* A head whose ninth word is the size of the arguments; two empty names; the arguments. */
	struct {
		uint64_t head[10];
		char data[4];
	} payload = { .head[8] = 2, .data = { 0, 0, '[', ']' } };
	brant_push_event event;

	memset(&event, POISON, sizeof(event));
	REQUIRE(brant_push_read_sized(&payload, sizeof(payload.head) + sizeof(payload.data), &event,
				      offsetof(brant_push_event, attachment_count)));
	CHECK_EQUAL(brant_json_kind_of(event.arguments), BRANT_JSON_ARRAY);
	CHECK_EQUAL((uint8_t)event.attachment_count, POISON);
}

static int start_module(brant_module module, brant_error *error)
{
	brant_kit *kit;
	int rc;

	module.abi_version = BRANT_ABI_VERSION;
	module.name = "other";
	REQUIRE(brant_kit_create(NULL, &kit, NULL) == 0);
	rc = brant_module_start(brant_kit_ctx(kit), &module, error);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
	return rc;
}

TEST(a_module_of_a_later_minor_version_is_refused_and_any_other_starts)
{
	uint64_t later = BRANT_VERSION_OF(BRANT_VERSION_MAJOR, BRANT_VERSION_MINOR + 1, 0);
	brant_module module = { .size = sizeof(module), .built_with = later };
	brant_error error;

	CHECK_EQUAL(start_module(module, &error), -ENOEXEC);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "module other needs a newer Brant than"));
	module.built_with = later - 1;
	CHECK_EQUAL(start_module(module, NULL), 0);
	module = (brant_module){ .size = offsetof(brant_module, built_with), .built_with = later };
	CHECK_EQUAL(start_module(module, NULL), 0);
}

TEST(a_module_starts_that_knows_fewer_fields_of_a_built_in_message)
{
	brant_message_type older = brant_type_brant_terminated;
	const brant_message_type *types[] = { &older };
	brant_module module = { .size = sizeof(module), .messages = { types, types + 1 } };

	older.fields = (const brant_field[]){ BRANT_FIELD(brant_terminated, actor), { 0 } };
	CHECK_EQUAL(start_module(module, NULL), 0);
	older.size += 8;
	CHECK_EQUAL(start_module(module, NULL), -EEXIST);
}
