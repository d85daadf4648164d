/* Finding an entity's id in a message. */
#include <inttypes.h>
#include <stdio.h>

#include "actors/types/registry.h"
#include "remoting/cluster/region.h"

#define ID_FIELD "id"

static size_t read_field(const brant_field *field, const struct parcel *parcel,
			 char id[BRANT_ENTITY_ID_MAX])
{
	const char *bytes = (const char *)parcel->data + field->offset;
	bool is_signed = field->kind == BRANT_FIELD_SIGNED;
	size_t size = field->element_size;
	uint64_t wide;

	if (field->kind == BRANT_FIELD_TEXT) {
		size = strnlen(bytes, field->count == BRANT_FIELD_IS_TAIL
					      ? parcel->size - field->offset
					      : field->count);
		memcpy(id, bytes, MIN(size, BRANT_ENTITY_ID_MAX));
		return size;
	}
	if (field->count || !(is_signed || field->kind == BRANT_FIELD_UNSIGNED))
		return 0;
	wide = is_signed && (signed char)bytes[size - 1] < 0 ? UINT64_MAX : 0;
	memcpy(&wide, bytes, size);
	return is_signed ? sprintf(id, "%" PRId64, (int64_t)wide) : sprintf(id, "%" PRIu64, wide);
}

size_t kind_extract_id(struct host *host, const struct kind *kind, const struct parcel *parcel,
		       char id[BRANT_ENTITY_ID_MAX])
{
	const brant_message_type *type;
	struct msg_copy copy;

	if (parcel->type != BRANT_JSON && parcel->type < BRANT_FIRST_USER_ID)
		return 0;
	if (kind->type.id_of) {
		msg_write(&copy.msg, parcel);
		return kind->type.id_of(&copy.msg, id);
	}
	type = type_by_id(host->system->types, parcel->type);
	if (!type || !brant_type_fits(type, parcel->size))
		return 0;
	for (const brant_field *field = type->fields; field && field->name; field++)
		if (strcmp(field->name, ID_FIELD) == 0)
			return read_field(field, parcel, id);
	return 0;
}
