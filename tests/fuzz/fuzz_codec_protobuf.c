/* Protobuf payloads as a peer may send them, and their JSON form. */
#include "actors/types/codec.h"
#include "tests/actors/types/protos.h"
#include "tests/fuzz/json_forms.h"

static void check_type(const brant_message_type *type, const uint8_t *data, size_t size)
{
	brant_output output = { .max_bytes = MIB(16) };
	brant_arena arena = { 0 };
	const void *object;

	if (codec_decode(type, data, size, &arena, &object) == 0) {
		FUZZ_CHECK(codec_encode(type, object, &output) == 0);
		FUZZ_CHECK(codec_decode(type, output.data, output.size, &arena, &object) == 0);
	}
	arena_clear(&arena);
	output_clear(&output);
	check_json_forms(type, data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_type(BRANT_CODED_TYPE(kinds), data, size);
	check_type(BRANT_CODED_TYPE(legacy), data, size);
	return 0;
}
