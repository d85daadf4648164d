#include <errno.h>
#include <string.h>

#include <brant/send.h>

#include "actors/types/registry.h"
#include "tests/support/suite.h"

struct greet {
	char name[32];
};
BRANT_MESSAGE(greet, 0x1000, BRANT_FIELDS(BRANT_ARRAY_FIELD(greet, name)));

static const brant_message_type bystander = { .name = "bystander", .id = 0x2000, .size = 8 };

static brant_error error;

static int add_two(struct type_registry *registry, const char *module, const brant_message_type *a,
		   const brant_message_type *b)
{
	const brant_message_type *types[] = { a, b };

	return type_registry_add(registry, module, (brant_message_list){ types, types + 2 },
				 &error);
}

TEST(a_new_registry_holds_the_built_in_types_alone)
{
	struct type_registry *registry = type_registry_create();
	const brant_message_type *json = type_by_name(registry, "json");

	REQUIRE(json && json == type_by_id(registry, BRANT_JSON));
	CU_ASSERT(brant_type_fits(json, 1) && brant_type_fits(json, 12345));
	CU_ASSERT_PTR_NOT_NULL(type_by_id(registry, BRANT_ID(brant_ask_failed)));
	CU_ASSERT_PTR_NOT_NULL(type_by_name(registry, "brant_room"));
	CU_ASSERT_PTR_NULL(type_by_name(registry, "greet"));
	type_registry_destroy(registry);
}

TEST(the_same_types_may_come_again)
{
	struct type_registry *registry = type_registry_create();
	brant_message_list own = { brant_messages_begin_, brant_messages_end_ };

	CHECK_EQUAL(type_registry_add(registry, "one", own, NULL), 0);
	CHECK_EQUAL(type_registry_add(registry, "two", own, NULL), 0);
	CHECK_EQUAL(type_registry_add(registry, "empty", (brant_message_list){ 0 }, NULL), 0);
	CU_ASSERT_PTR_EQUAL(type_by_id(registry, 0x1000), &brant_type_greet);
	CU_ASSERT_PTR_EQUAL(type_by_name(registry, "greet"), &brant_type_greet);
	type_registry_destroy(registry);
}

TEST(a_description_is_kept_whenever_it_comes)
{
	struct type_registry *registry = type_registry_create();
	brant_message_type bare = brant_type_greet;

	bare.fields = NULL;
	CHECK_EQUAL(add_two(registry, "one", &bare, &brant_type_greet), 0);
	CHECK_EQUAL(add_two(registry, "two", &bare, &bare), 0);
	CU_ASSERT_PTR_EQUAL(type_by_name(registry, "greet"), &brant_type_greet);
	type_registry_destroy(registry);
}

static void check_clash(const brant_message_type *rival, const char *cause)
{
	struct type_registry *registry = type_registry_create();

	CHECK_EQUAL(add_two(registry, "both", &brant_type_greet, rival), -EEXIST);
	CU_ASSERT_PTR_NULL(type_by_name(registry, "greet"));

	CHECK_EQUAL(add_two(registry, "first", &brant_type_greet, &brant_type_greet), 0);
	CHECK_EQUAL(add_two(registry, "second", &bystander, rival), -EEXIST);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "greet (id 0x1000) of module first"));
	CU_ASSERT(strstr(error.text, rival->name) && strstr(error.text, "module second"));
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, cause));
	CU_ASSERT_PTR_NULL(type_by_id(registry, bystander.id));
	type_registry_destroy(registry);
}

TEST(a_clash_names_both_sides_and_adds_nothing)
{
	const brant_field as_bytes[] = { { "name", BRANT_FIELD_BYTES, 0, 1, 32, NULL }, { 0 } };

	check_clash(&(brant_message_type){ .name = "wave", .id = 0x1000, .size = 32 }, "an id");
	check_clash(&(brant_message_type){ .name = "greet", .id = 0x1001, .size = 32 }, "a name");
	check_clash(&(brant_message_type){ .name = "greet", .id = 0x1000, .size = 8 }, "layouts");
	check_clash(
		&(brant_message_type){
			.name = "greet", .id = 0x1000, .size = 32, .fields = as_bytes },
		"layouts");
}

TEST(low_ids_are_for_built_in_types_even_unknown_ones)
{
	struct type_registry *registry = type_registry_create();
	const brant_message_type newer = { .name = "brant_newer", .id = 0xfff, .size = 8 };
	const brant_message_type mine = { .name = "mine", .id = 0xffe, .size = 8 };
	const brant_message_type json = { .name = "json", .id = 0x1000, .size = 8 };

	CHECK_EQUAL(add_two(registry, "m", &newer, &mine), -EINVAL);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "mine of module m has the id 0xffe"));
	CHECK_EQUAL(add_two(registry, "m", &newer, &json), -EEXIST);
	CHECK_EQUAL(add_two(registry, "m", &newer, &bystander), 0);
	CU_ASSERT_PTR_EQUAL(type_by_id(registry, 0xfff), &newer);
	type_registry_destroy(registry);
}

TEST(a_field_outside_its_type_is_refused)
{
	struct type_registry *registry = type_registry_create();
	brant_field fields[] = { { "text", BRANT_FIELD_TEXT, 4, 1, 5, NULL }, { 0 } };
	const brant_message_type type = { .name = "t", .id = 0x1000, .size = 8, .fields = fields };

	CHECK_EQUAL(add_two(registry, "m", &type, &type), -EINVAL);
	fields[0].count = BRANT_FIELD_IS_TAIL;
	CHECK_EQUAL(add_two(registry, "m", &type, &type), -EINVAL);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "BRANT_TAIL"));
	type_registry_destroy(registry);
}
