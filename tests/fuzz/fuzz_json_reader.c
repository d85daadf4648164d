/* The JSON reader: against jansson on what is JSON, and for its bounds on what is not. */
#include "tests/actors/types/json_oracle.h"
#include "tests/fuzz/fuzz.h"

#define UNCHECKED_DEPTH_MAX 8

static void read_unchecked(brant_json value, unsigned depth)
{
	char text[32];
	int64_t whole;
	double real;

	brant_json_int64(value, &whole);
	brant_json_double(value, &real);
	FUZZ_CHECK(brant_json_string(value, text, sizeof(text)) < (ptrdiff_t)sizeof(text));
	FUZZ_CHECK(brant_json_find(value, "/a~1/0").size <= value.size);
	FUZZ_CHECK(brant_json_find(value, "/1/a").size <= value.size);
	if (depth == UNCHECKED_DEPTH_MAX)
		return;
	for (brant_json_item item = { 0 }; brant_json_next(value, &item);) {
		read_unchecked(item.key, depth + 1);
		read_unchecked(item.value, depth + 1);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	brant_json value = brant_json_parse(text, size);
	json_error_t failure;
	json_t *tree = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &failure);

	read_unchecked((brant_json){ text, size }, 0);
	/* jansson refuses some JSON, takes more levels, and lets a NUL end a word or a number. */
	if (tree && size <= BRANT_JSON_DEPTH_MAX && !memchr(text, 0, size))
		FUZZ_CHECK(json_reads_as(value, tree));
	if (!tree && value.text)
		FUZZ_CHECK(json_error_code(&failure) == json_error_numeric_overflow ||
			   memmem(text, size, "\\u", 2));
	json_decref(tree);
	return 0;
}
