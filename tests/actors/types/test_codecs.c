/* Objects through every kind of send, with a user's codec and with the JSON one. */
#include <errno.h>
#include <stdlib.h>

#include <brant/codec.h>

#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "tests/support/rig.h"

/* A run of one letter. On the wire it is its length, then the letter. */
struct run {
	uint32_t length;
	const char *letters;
};

static int run_encode(const void *schema, const void *object, brant_output *output)
{
	const struct run *run = object;

	(void)schema;
	if (!run->letters)
		return -EDOM;
	brant_output_write(output, &run->length, sizeof(run->length));
	brant_output_text(output, run->letters);
	return 0;
}

static const void *run_decode(const void *schema, const void *data, size_t size, brant_arena *arena)
{
	struct run *run = brant_arena_alloc(arena, 1, sizeof(*run));
	char *letters;

	(void)schema;
	if (!run || size <= sizeof(run->length))
		return NULL;
	memcpy(&run->length, data, sizeof(run->length));
	letters = brant_arena_alloc(arena, (size_t)run->length + 1, 1);
	if (!letters)
		return NULL;
	run->letters = memset(letters, ((const char *)data)[size - 1], run->length);
	return run;
}

static const brant_codec run_codec = { "run", .encode = run_encode, .decode = run_decode };

BRANT_CODED_MESSAGE(run, 0x5200, struct run, .codec = &run_codec);
BRANT_CODED_MESSAGE(long_run, 0x5201, struct run, .codec = &run_codec,
		    .decoded_max_bytes = MIB(64));

struct login {
	char user[8];
	uint64_t pin;
	bool is_new;
	float place[2];
	uint8_t salt[3];
};
BRANT_JSON_MESSAGE(login, 0x5202, BRANT_ARRAY_FIELD(login, user), BRANT_FIELD(login, pin),
		   BRANT_FIELD(login, is_new), BRANT_ARRAY_FIELD(login, place),
		   BRANT_ARRAY_FIELD(login, salt));

/* Answers a run with one that is a letter longer, and JSON with itself. */
RECEIVE(grower_receive)
{
	const struct run *run = BRANT_DECODE(ctx, msg, run) ?: BRANT_DECODE(ctx, msg, long_run);
	brant_json json = brant_json_of(ctx, msg);

	if (run)
		BRANT_REPLY_OBJECT(ctx, run, &(struct run){ run->length + 1, run->letters });
	else if (json.text)
		brant_reply(ctx, BRANT_JSON, json.text, json.size);
	else
		brant_unhandled(ctx);
}

static const brant_actor_type grower = { "grower", .receive = grower_receive };

static brant_reason ask(struct rig *rig, brant_letter letter, const brant_msg **reply)
{
	int rc = brant_ask_wait(rig->ctx, &letter, reply);

	REQUIRE(rc == 0 || rc == -ECOMM);
	return rc ? BRANT_AS(*reply, brant_ask_failed)->reason : BRANT_REASON_NONE;
}

/* Stashes until `go`; then forwards the first, and sends the rest round a timer and an ask. */
struct relay {
	brant_ref target;
	brant_ref client;
	bool is_open;
};

RECEIVE(relay_receive)
{
	const struct run *run = BRANT_DECODE(ctx, msg, run);
	struct relay *relay = state;
	brant_letter letter = { .tag = brant_tag(ctx) + 1 };

	if (!run) {
		relay->is_open = true;
		brant_unstash_all(ctx);
	} else if (!relay->is_open) {
		brant_stash(ctx);
	} else if (brant_tag(ctx) == 2) {
		BRANT_TELL_OBJECT(ctx, relay->client, run, run);
	} else if (*run->letters == 'f') {
		brant_forward(ctx, relay->target);
	} else if (brant_tag(ctx) == 0 && BRANT_ENCODE(ctx, &letter, run, run) == 0) {
		relay->client = msg->sender;
		letter.delay_ns = BRANT_MS(1);
		brant_schedule(ctx, &letter);
	} else if (BRANT_ENCODE(ctx, &letter, run, run) == 0) {
		letter.to = relay->target;
		brant_ask(ctx, &letter);
	}
}

RIG_TEST(an_object_survives_stash_forward_timer_ask_and_reply)
{
	static const brant_actor_type relay = { "relay", sizeof(struct relay),
						.receive = relay_receive };
	static const struct run runs[] = { { 3, "f" }, { 3, "t" }, { 50000, "f" }, { 50000, "t" } };
	brant_ref target = rig_spawn(rig, &grower, brant_system_lcores(rig->system) - 1, NULL);

	for (size_t i = 0; i < ARRAY_COUNT(runs); i++) {
		brant_letter letter = { rig_spawn(rig, &relay, 0,
						  &(struct relay){ .target = target }),
					.timeout_ns = BRANT_SECONDS(60) };
		const brant_msg *reply;
		const struct run *run;

		REQUIRE(BRANT_ENCODE(rig->ctx, &letter, run, &runs[i]) == 0);
		/* The first waits in the stash, and its answer goes to nobody. */
		brant_send(rig->ctx,
			   &(brant_letter){ letter.to, .type = letter.type, .data = "\1\0\0\0f",
					    .size = 5, .sender = &BRANT_NOBODY });
		BRANT_TELL(rig->ctx, letter.to, go);
		REQUIRE(ask(rig, letter, &reply) == BRANT_REASON_NONE);
		run = BRANT_DECODE(rig->ctx, reply, run);
		rig_settle(rig);
		REQUIRE(run && run->length == runs[i].length + 1);
		CHECK_EQUAL(strspn(run->letters, runs[i].letters), run->length);
		CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NO_RECIPIENT), i + 1);
	}
}

RIG_TEST(what_does_not_decode_is_one_dead_letter_and_the_actor_lives)
{
	brant_letter letter = { rig_spawn(rig, &grower, 0, NULL), .type = BRANT_ID(run),
				.data = "[1,]", .size = 4, .timeout_ns = BRANT_SECONDS(60) };
	const brant_msg *reply;

	CHECK_EQUAL(ask(rig, letter, &reply), BRANT_REASON_MALFORMED);
	letter.type = BRANT_JSON;
	CHECK_EQUAL(ask(rig, letter, &reply), BRANT_REASON_MALFORMED);
	letter.data = "[1] ";
	CHECK_EQUAL(ask(rig, letter, &reply), BRANT_REASON_NONE);
	REQUIRE(BRANT_ENCODE(rig->ctx, &letter, run, &(struct run){ UINT32_MAX, "x" }) == 0);
	CHECK_EQUAL(ask(rig, letter, &reply), BRANT_REASON_TOO_LARGE);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_MALFORMED), 2);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNHANDLED), 0);
}

RECEIVE(reader_receive)
{
	const struct run *first = BRANT_DECODE(ctx, msg, long_run);
	const struct run *second = BRANT_DECODE(ctx, msg, long_run);

	**(unsigned **)state += first && second && first != second && *first->letters == 'x';
}

TEST(objects_count_toward_the_budget_until_their_handler_returns)
{
	static const brant_actor_type reader = { "reader", sizeof(unsigned *),
						 .receive = reader_receive };
	struct system_status status;
	unsigned read = 0;
	struct rig rig;
	brant_ref ref;

	rig_open(&rig, (struct system_config){ .lcores = 1, .budget_bytes = MIB(8) });
	ref = rig_spawn(&rig, &reader, 0, &(unsigned *){ &read });
	for (unsigned i = 0; i < 20; i++)
		BRANT_TELL_OBJECT(rig.ctx, ref, long_run,
				  &(struct run){ MIB(i == 5 ? 9 : 2), "x" });
	rig_settle(&rig);
	CHECK_EQUAL(read, 19);
	CHECK_EQUAL(rig_dead(&rig, BRANT_REASON_OVER_BUDGET), 1);
	system_read_status(rig.system, &status);
	CU_ASSERT(status.used_bytes < MIB(2));
	rig_close(&rig);
}

TEST(an_object_that_cannot_be_encoded_is_not_sent)
{
	static char letters[KIB(4) + 1];
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 1, .message_max_bytes = KIB(4) });
	memset(letters, 'x', KIB(4));
	CHECK_EQUAL(BRANT_TELL_OBJECT(rig.ctx, BRANT_NOBODY, run, &(struct run){ 0 }), -EDOM);
	CHECK_EQUAL(BRANT_TELL_OBJECT(rig.ctx, BRANT_NOBODY, run, NULL), -EINVAL);
	CHECK_EQUAL(BRANT_TELL_OBJECT(rig.ctx, BRANT_NOBODY, run, &(struct run){ 1, letters }),
		    -EMSGSIZE);
	CHECK_EQUAL(rig_ledger(&rig).refused[BRANT_REASON_TOO_LARGE], 1);
	CHECK_EQUAL(rig_ledger(&rig).sent, 0);
	rig_close(&rig);
}

static const struct login *read_login(struct rig *rig, const char *text)
{
	const void *object;

	brant_decode(rig->ctx, BRANT_CODED_TYPE(login), text, strlen(text), &object);
	return object;
}

CLOCK_TEST(a_json_struct_reads_older_and_newer_texts)
{
	static const char whole[] = "{\"user\":\"Zoë\",\"pin\":\"18446744073709551615\","
				    "\"is_new\":true,\"place\":[0.1,-2.0],\"salt\":\"AQID\"}";
	static const char *const malformed[] = {
		"[]",
		"{\"pin\":-1}",
		"{\"pin\":{}}",
		"{\"user\":\"123456789\"}",
		"{\"is_new\":1}",
		"{\"user\":\"a\\u0000\"}",
		"{\"place\":[1,2,3]}",
		"{\"salt\":\"AQIDBA==\"}",
	};
	const struct login *login = read_login(rig, whole);
	brant_letter letter = { 0 };

	REQUIRE(login && BRANT_ENCODE(rig->ctx, &letter, login, login) == 0);
	CU_ASSERT(letter.size == strlen(whole) && memcmp(letter.data, whole, letter.size) == 0);
	login = read_login(rig, "{\"later\":[{}],\"pin\":1,\"user\":null,\"pin\":2}");
	CU_ASSERT(login && login->pin == 2 && !*login->user && !login->is_new);
	for (size_t i = 0; i < ARRAY_COUNT(malformed); i++)
		CU_ASSERT(!read_login(rig, malformed[i]));
}

TEST(a_codec_without_a_json_form_says_so)
{
	brant_error error;
	void *payload;
	size_t size;

	CHECK_EQUAL(payload_from_json(BRANT_CODED_TYPE(run), "1", 1, &payload, &size, &error),
		    -EINVAL);
	CHECK_TEXT(error.text, "type run has no JSON form; give its codec to_json and from_json");
}

TEST(one_id_has_one_codec)
{
	static const brant_codec partial = { "partial", .encode = run_encode };
	static const brant_message_type others[] = {
		{ "run", BRANT_ID(run), .tail_element_size = 1 },
		{ "other", 0x5300, .tail_element_size = 1, .codec = &partial },
	};
	const brant_message_type *types[] = { BRANT_CODED_TYPE(run), &others[0], &others[1] };
	const int results[] = { 0, -EEXIST, -EINVAL };
	struct type_registry *registry = type_registry_create();

	for (size_t i = 0; i < ARRAY_COUNT(types); i++)
		CHECK_EQUAL(type_registry_add(registry, "test",
					      (brant_message_list){ types + i, types + i + 1 },
					      NULL),
			    results[i]);
	type_registry_destroy(registry);
}
