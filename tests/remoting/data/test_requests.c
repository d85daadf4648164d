/* Gets, updates and deletions on one node, and all that they can be refused for. */
#include <stdio.h>

#include "tests/remoting/data/clerk.h"

static struct clerk clerk;

static void begin(const char *settings)
{
	replicas_form(1, settings);
	clerk_hire(&clerk, A);
}

TEST(a_thread_updates_reads_and_deletes)
{
	begin("");
	CHECK_EQUAL(GET(A, "visits"), -ENOENT);
	CHECK_EQUAL(answer->reason, BRANT_REASON_NO_SUCH_KEY);
	CHECK_EQUAL(answer->type, 0);
	CHECK_EQUAL(UPDATE(A, "visits", PLUS(2), .tag = 7), 0);
	CU_ASSERT(answer->is_applied && !answer->is_notice && !answer->has_other_types);
	CHECK_EQUAL(answer->tag, 7);
	CHECK_EQUAL(answer->replicas, 1);
	CHECK_TEXT(answer->key, "visits");
	CHECK_EQUAL(brant_data_value(answer).type, 0);
	CHECK_EQUAL(UPDATE(A, "visits", PLUS(3), AT_ALL), 0);
	CHECK_EQUAL(GET(A, "visits", AT_MAJORITY), 0);
	CHECK_EQUAL(answer->type, BRANT_GCOUNTER);
	CHECK_EQUAL(number_of(brant_data_value(answer)), 5);

	CHECK_EQUAL(DELETE(A, "visits"), 0);
	CU_ASSERT(answer->is_applied);
	CHECK_EQUAL(GET(A, "visits"), -EIDRM);
	CHECK_EQUAL(UPDATE(A, "visits", WITH("x")), -EIDRM);
	CU_ASSERT(answer->reason == BRANT_REASON_KEY_DELETED && !answer->is_applied);
	CHECK_EQUAL(DELETE(A, "never made"), 0);
	CHECK_EQUAL(UPDATE(A, "never made", PLUS(1)), -EIDRM);
	fleet_stop(A);
	fleet_end();
}

TEST(the_first_request_starts_the_replicator_under_the_test_kit)
{
	brant_kit *kit;
	brant_ctx *ctx;

	REQUIRE(brant_kit_create(&(brant_kit_options){ .workers = 2, .seed = 3 }, &kit, NULL) == 0);
	ctx = brant_kit_ctx(kit);
	CHECK_EQUAL(BRANT_DATA_UPDATE(ctx, "on", BRANT_FLAG, { BRANT_DATA_ENABLE, .amount = 0 }),
		    0);
	REQUIRE(brant_data_get(ctx, REQUEST("on", AT_ALL, .reply = &answer)) == 0);
	CU_ASSERT(brant_value_is_enabled((brant_value[]){ brant_data_value(answer) }));
	CHECK_EQUAL(brant_data_start(ctx), 0);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(an_update_without_changes_creates_a_key_of_any_type)
{
	begin("");
	for (brant_data_type type = BRANT_GCOUNTER; type <= BRANT_FLAG; type++) {
		const char *key = brant_data_type_name(type);

		CHECK_EQUAL(UPDATE(A, key, type), 0);
		CHECK_EQUAL(GET(A, key), 0);
		CHECK_EQUAL(brant_data_value(answer).type, type);
	}
	fleet_end();
}

static int update_then_get(brant_ctx *ctx, const brant_data_request *request, size_t size)
{
	return brant_data_update_sized(ctx, request, size)
		       ?: brant_data_get(ctx, REQUEST(request->key, .tag = 99));
}

TEST(an_actor_gets_one_outcome_for_each_request_and_reads_its_own_writes)
{
	begin("");
	CHECK_EQUAL(clerk_call(&clerk, update_then_get, REQUEST("n", PLUS(1), .tag = 5), 20), 0);
	fleet_run(BRANT_SECONDS(10));
	REQUIRE(clerk.count == 40);
	for (unsigned i = 0; i < clerk.count; i++) {
		const struct note *note = &clerk.notes[i];

		CHECK_EQUAL(note->tag, i % 2 ? 99 : 5);
		CHECK_EQUAL(note->reply_tag, note->tag);
		CHECK_EQUAL(note->number, i % 2 ? i / 2 + 1 : NO_NUMBER);
	}
	CHECK_EQUAL(CALL(&clerk, delete, "n", .tag = 6), 0);
	CHECK_EQUAL(CALL(&clerk, get, "n", .tag = 8), 0);
	CU_ASSERT(clerk.notes[40].tag == 6 && !clerk.notes[40].reason);
	CU_ASSERT(clerk.last.tag == 8 && clerk.last.reason == BRANT_REASON_KEY_DELETED);
	fleet_end();
}

TEST(a_one_way_write_has_no_outcome_and_its_failure_is_a_dead_letter)
{
	brant_probe *probe;

	begin("");
	REQUIRE(brant_probe_create(on(A), NULL, &probe) == 0);
	brant_probe_subscribe(probe, BRANT_ID(brant_dead_letter));
	CHECK_EQUAL(CALL(&clerk, update, "n", PLUS(1), .is_one_way = true), 0);
	CHECK_EQUAL(CALL(&clerk, delete, "gone", .is_one_way = true), 0);
	CHECK_EQUAL(brant_expect_nothing(probe, BRANT_SECONDS(1), NULL), 0);
	CHECK_EQUAL(CALL(&clerk, update, "n", WITH("x"), .is_one_way = true), 0);
	CHECK_EQUAL(brant_expect_dead_letter(probe, 0, BRANT_REASON_WRONG_DATA_TYPE, NULL), 0);
	CHECK_EQUAL(UPDATE(A, "gone", PLUS(1), .is_one_way = true), 0);
	CHECK_EQUAL(brant_expect_dead_letter(probe, 0, BRANT_REASON_KEY_DELETED, NULL), 0);
	CHECK_EQUAL(clerk.count, 0);
	CHECK_EQUAL(number_at(A, "n"), 1);
	brant_probe_destroy(probe);
	fleet_end();
}

TEST(a_refused_update_changes_nothing_and_says_why)
{
	begin("");
	CHECK_EQUAL(UPDATE(A, "n", PLUS(INT64_MAX - 1)), 0);
	CHECK_EQUAL(UPDATE(A, "n", BRANT_GCOUNTER,
			   BRANT_CHANGES({ BRANT_DATA_INCREMENT, .amount = 1 },
					 { BRANT_DATA_INCREMENT, .amount = 1 })),
		    -EOVERFLOW);
	CU_ASSERT(answer->reason == BRANT_REASON_OVERFLOW && !answer->is_applied && *answer->text);
	CHECK_EQUAL(UPDATE(A, "n", WITH("x")), -EPROTOTYPE);
	CU_ASSERT(answer->reason == BRANT_REASON_WRONG_DATA_TYPE && !answer->is_applied);
	CU_ASSERT(strstr(answer->text, "gcounter") != NULL);
	CHECK_EQUAL(GET(A, "n", BRANT_FLAG), -EPROTOTYPE);
	CHECK_EQUAL(number_at(A, "n"), INT64_MAX - 1);

	CHECK_EQUAL(UPDATE(A, "new", BRANT_GCOUNTER,
			   BRANT_CHANGES({ BRANT_DATA_INCREMENT, .amount = INT64_MAX },
					 { BRANT_DATA_INCREMENT, .amount = 1 })),
		    -EOVERFLOW);
	CHECK_EQUAL(UPDATE(A, "new", BRANT_GSET,
			   BRANT_CHANGES({ BRANT_DATA_REMOVE, .value = brant_text("x") })),
		    -EPROTOTYPE);
	CHECK_EQUAL(GET(A, "new"), -ENOENT);
	CHECK_EQUAL(status_at(A).keys, 1);
	fleet_end();
}

TEST(a_malformed_request_is_refused_by_the_call)
{
	static char text[BRANT_DATA_REGISTER_MAX + 1];
	static brant_change many[BRANT_DATA_CHANGES_MAX + 1];

	begin("");
	CHECK_EQUAL(GET(A, NULL), -EINVAL);
	CU_ASSERT_PTR_NULL(answer);
	CHECK_EQUAL(GET(A, ""), -EINVAL);
	CHECK_EQUAL(GET(A, "k", BRANT_FLAG + 1), -EINVAL);
	CHECK_EQUAL(GET(A, "k", .consistency = BRANT_ALL + 1), -EINVAL);
	CHECK_EQUAL(GET(A, "k", .is_one_way = true), -EINVAL);
	CHECK_EQUAL(UPDATE(A, "k", PLUS(1), AT_ALL, .is_one_way = true), -EINVAL);
	CHECK_EQUAL(CALL(&clerk, subscribe, "k", AT_ALL), -EINVAL);
	CHECK_EQUAL(UPDATE(A, "k"), -EINVAL);
	CHECK_EQUAL(UPDATE(A, "k", BRANT_GSET, NULL, 1), -EINVAL);
	CHECK_EQUAL(UPDATE(A, "k", BRANT_GSET, BRANT_CHANGES({ .verb = 99 })), -EINVAL);
	CHECK_EQUAL(CALL(&clerk, update, "", PLUS(1)), -EINVAL);
	CHECK_EQUAL(brant_data_subscribe(on(A), REQUEST("k")), -EPERM);

	memset(text, 'k', BRANT_DATA_KEY_MAX + 1);
	CHECK_EQUAL(UPDATE(A, text, PLUS(1)), -ENAMETOOLONG);
	CHECK_EQUAL(CALL(&clerk, subscribe, text), -ENAMETOOLONG);
	CHECK_EQUAL(UPDATE(A, text + 1, PLUS(1)), 0);
	CHECK_TEXT(answer->key, text + 1);

	for (size_t over = 0; over < 2; over++) {
		brant_bytes element = { text, BRANT_DATA_ELEMENT_MAX + over };
		brant_bytes value = { text, BRANT_DATA_REGISTER_MAX + over };
		int expected = over ? -EMSGSIZE : 0;

		for (size_t i = 0; i < ARRAY_COUNT(many); i++)
			many[i] = (brant_change){ BRANT_DATA_ADD, .value = element };
		CHECK_EQUAL(UPDATE(A, "s", BRANT_GSET, many, BRANT_DATA_CHANGES_MAX), expected);
		CHECK_EQUAL(UPDATE(A, "r", BRANT_LWWREGISTER,
				   BRANT_CHANGES({ BRANT_DATA_SET, .value = value })),
			    expected);
	}
	for (size_t i = 0; i < ARRAY_COUNT(many); i++)
		many[i].value.size = 1;
	CHECK_EQUAL(UPDATE(A, "s", BRANT_GSET, many, ARRAY_COUNT(many)), -EMSGSIZE);
	CHECK_EQUAL(clerk.count, 0);
	CHECK_EQUAL(status_at(A).keys, 3);
	fleet_end();
}

TEST(past_the_most_keys_none_is_made_and_the_rest_work)
{
	begin("data.keys=2");
	CHECK_EQUAL(CALL(&clerk, subscribe, "only wished for"), 0);
	CHECK_EQUAL(GET(A, "only read"), -ENOENT);
	CHECK_EQUAL(UPDATE(A, "a", PLUS(1)), 0);
	CHECK_EQUAL(DELETE(A, "b"), 0);
	CHECK_EQUAL(UPDATE(A, "c", PLUS(1)), -ENOSPC);
	CU_ASSERT(answer->reason == BRANT_REASON_DATA_FULL && strstr(answer->text, "data.keys"));
	CHECK_EQUAL(DELETE(A, "c"), -ENOSPC);
	CHECK_EQUAL(UPDATE(A, "a", PLUS(1)), 0);
	CHECK_EQUAL(number_at(A, "a"), 2);
	CHECK_EQUAL(DELETE(A, "a"), 0);
	fleet_end();
}

TEST(a_spent_budget_refuses_updates_until_a_key_is_deleted)
{
	begin("memory.budget=16MiB");
	CHECK_EQUAL(fill_set(A, "hoard", 0, 20000, BRANT_DATA_ELEMENT_MAX), -ENOBUFS);
	CU_ASSERT(!answer || (answer->reason == BRANT_REASON_OVER_BUDGET && !answer->is_applied));
	CHECK_EQUAL(row_at(A, "hoard").count % BRANT_DATA_CHANGES_MAX, 0);
	CU_ASSERT(status_at(A).bytes > 4 << 20);
	CHECK_EQUAL(DELETE(A, "hoard"), 0);
	fleet_run(BRANT_SECONDS(1));
	CU_ASSERT(status_at(A).bytes < 1 << 20);
	CHECK_EQUAL(fill_set(A, "next", 0, 1000, BRANT_DATA_ELEMENT_MAX), 0);
	fleet_stop(A);
	fleet_end();
}

TEST(a_kept_value_stays_as_it_was_and_a_copied_reply_has_none)
{
	struct brant_data_reply copy;
	brant_value kept;

	begin("");
	CHECK_EQUAL(UPDATE(A, "set", WITH("tea")), 0);
	REQUIRE(GET(A, "set") == 0);
	kept = brant_value_keep((brant_value[]){ brant_data_value(answer) });
	copy = *answer;
	CHECK_EQUAL(brant_data_value(&copy).type, 0);
	CHECK_EQUAL(UPDATE(A, "set", WITHOUT("tea")), 0);
	CHECK_EQUAL(DELETE(A, "set"), 0);
	fleet_run(BRANT_SECONDS(1));
	CU_ASSERT(brant_value_contains(&kept, brant_text("tea")));
	brant_value_release(&kept);
	fleet_stop(A);
	fleet_end();
}

TEST(keys_are_listed_in_order_and_in_pages)
{
	const struct brant_data_listing *page;
	size_t count;
	char key[8];

	begin("");
	for (unsigned i = 0; i < 250; i++) {
		sprintf(key, "k%03u", i * 7 % 250);
		CHECK_EQUAL(UPDATE(A, key, WITH("x")), 0);
	}
	CHECK_EQUAL(DELETE(A, "k001"), 0);
	CHECK_EQUAL(CALL(&clerk, subscribe, "k000"), 0);
	page = list_keys(A, "", 1000, &count);
	REQUIRE(count == DATA_LIST_ROWS_MAX && page->has_more && !page->is_loading);
	for (unsigned i = 0; i < count; i++) {
		sprintf(key, "k%03u", i % 1000);
		CHECK_TEXT(page->rows[i].key, key);
	}
	CU_ASSERT(page->rows[0].type == BRANT_ORSET && page->rows[0].count == 1);
	CU_ASSERT(page->rows[0].subscribers == 1 && page->rows[0].writers == 1);
	CU_ASSERT(page->rows[1].is_deleted && !page->rows[1].type);
	page = list_keys(A, "k247", 2, &count);
	REQUIRE(count == 2 && !page->has_more);
	CHECK_TEXT(page->rows[0].key, "k248");
	fleet_end();
}
