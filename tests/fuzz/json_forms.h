#ifndef TESTS_FUZZ_JSON_FORMS_H
#define TESTS_FUZZ_JSON_FORMS_H

#include "actors/types/json.h"
#include "tests/fuzz/fuzz.h"

/** Whatever @p text converts to can be shown, and what is shown converts to the same again. */
static inline void check_from_json(const brant_message_type *type, const void *text, size_t size)
{
	char *shown[2] = { 0 };
	void *payload;

	for (unsigned i = 0; i < 2; i++) {
		if (payload_from_json(type, text, size, &payload, &size, NULL) < 0) {
			FUZZ_CHECK(i == 0);
			return;
		}
		FUZZ_CHECK(payload_to_json(type, payload, size, &shown[i], &size, NULL) == 0);
		free(payload);
		text = shown[i];
	}
	FUZZ_CHECK(strcmp(shown[0], shown[1]) == 0);
	free(shown[0]);
	free(shown[1]);
}

/** Take the input as JSON, and then as a payload. */
static inline void check_json_forms(const brant_message_type *type, const void *data, size_t size)
{
	char *shown;

	check_from_json(type, data, size);
	if (payload_to_json(type, data, size, &shown, &size, NULL) == 0)
		free(shown);
}

#endif
