#include "row.h"

#include <errno.h>

size_t row_size(const char *const *values, size_t count)
{
	size_t size = 2 * count;

	for (size_t i = 0; i < count; i++)
		size += strlen(values[i] ?: "");
	return size;
}

void row_lay_out(char *bytes, const char *const *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*bytes++ = values[i] ? 'v' : 'n';
		bytes = stpcpy(bytes, values[i] ?: "") + 1;
	}
}

int brant_row_pack(brant_stage *stage, brant_item *item, const char *const *values, size_t count)
{
	size_t size = row_size(values, count);
	char *bytes;

	if (count > BRANT_ROW_VALUES_MAX || size > BRANT_CONNECTOR_ELEMENT_MAX)
		return -EMSGSIZE;
	bytes = brant_stage_item(stage, item, BRANT_ROW, size);
	if (!bytes)
		return -ENOBUFS;
	row_lay_out(bytes, values, count);
	return 0;
}

int brant_row_unpack(const brant_item *item, const char **values, size_t max)
{
	const char *bytes = item->data;
	size_t count = 0;

	if (item->type != BRANT_ROW || (item->size && bytes[item->size - 1]))
		return -EINVAL;
	for (size_t at = 0; at < item->size; at += strlen(bytes + at) + 1, count++) {
		if (!bytes[at] || count == BRANT_ROW_VALUES_MAX)
			return -EINVAL;
		if (count < max)
			values[count] = bytes[at] == 'n' ? NULL : bytes + at + 1;
	}
	return (int)count;
}
