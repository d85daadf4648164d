/* JSON to structs: as brantctl converts it, and as the JSON codec decodes it. */
#include <brant/codec.h>

#include "tests/fuzz/json_forms.h"

struct flat {
	bool b;
	int8_t i;
	uint64_t u;
	float f;
	double d;
	brant_ref r;
	char t[5];
	uint8_t y[4];
	int16_t a[3];
};
BRANT_JSON_MESSAGE(flat, 0x5400, BRANT_FIELD(flat, b), BRANT_FIELD(flat, i), BRANT_FIELD(flat, u),
		   BRANT_FIELD(flat, f), BRANT_FIELD(flat, d), BRANT_FIELD(flat, r),
		   BRANT_ARRAY_FIELD(flat, t), BRANT_ARRAY_FIELD(flat, y),
		   BRANT_ARRAY_FIELD(flat, a));

#define TAILED(tag, id, element)                   \
	struct tag {                               \
		uint8_t i;                         \
		element t[];                       \
	};                                         \
	BRANT_MESSAGE(tag, id, BRANT_TAIL(tag, t), \
		      BRANT_FIELDS(BRANT_FIELD(tag, i), BRANT_TAIL_FIELD(tag, t)))

TAILED(text, 0x5401, char);
TAILED(bytes, 0x5402, uint8_t);
TAILED(numbers, 0x5403, int64_t);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_json_forms(BRANT_CODED_TYPE(flat), data, size);
	check_json_forms(&brant_type_text, data, size);
	check_json_forms(&brant_type_bytes, data, size);
	check_json_forms(&brant_type_numbers, data, size);
	return 0;
}
