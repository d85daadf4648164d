/* Reading a value: the entries of one snapshot whose names begin with a path. */
#include <errno.h>

#include "remoting/cluster/data/types/shape.h"

static struct treap entries_of(const brant_value *value)
{
	return (struct treap){ value->root, .is_by_name = true };
}

static brant_bytes path_of(const brant_value *value)
{
	return (brant_bytes){ value->path, value->path_size };
}

static bool has_elements(const brant_value *value)
{
	return shape_is_set(value->type) || shape_is_map(value->type);
}

static void name_element(struct crdt_name *name, const brant_value *value, brant_bytes element)
{
	name->size = value->path_size;
	if (name->size)
		memcpy(name->bytes, value->path, name->size);
	name_append(name, element);
}

static const struct crdt_record *find(const brant_value *value, brant_bytes element)
{
	struct treap entries = entries_of(value);
	struct crdt_name name;

	if (!has_elements(value) || element.size > BRANT_DATA_ELEMENT_MAX)
		return NULL;
	name_element(&name, value, element);
	return shape_first_under(&entries, name_bytes(&name));
}

int brant_value_number(const brant_value *counter, int64_t *number)
{
	struct treap entries = entries_of(counter);
	crdt_share sum;

	*number = 0;
	if (!shape_is_counter(counter->type))
		return counter->type ? -EPROTOTYPE : 0;
	sum = shape_count(&entries, path_of(counter), 0).sum;
	*number = (int64_t)MAX(MIN(sum, INT64_MAX), INT64_MIN);
	return *number == sum ? 0 : -EOVERFLOW;
}

bool brant_value_is_enabled(const brant_value *flag)
{
	return flag->type == BRANT_FLAG && flag->root;
}

brant_bytes brant_value_bytes(const brant_value *lww_register)
{
	struct treap entries = entries_of(lww_register);
	const struct crdt_record *winner = NULL;
	const uint8_t *start;

	if (lww_register->type == BRANT_LWWREGISTER)
		winner = shape_winner(&entries, path_of(lww_register));
	if (!winner)
		return (brant_bytes){ 0 };
	start = entry_payload(winner) + STAMP_BYTES;
	return (brant_bytes){ start, winner->bytes + winner->size - start };
}

bool brant_value_contains(const brant_value *value, brant_bytes element)
{
	return find(value, element);
}

size_t brant_value_count(const brant_value *value)
{
	size_t count = 0;

	if (!value->path_size)
		return value->count;
	for (brant_bytes element = { 0 }; brant_value_next(value, &element);)
		count++;
	return count;
}

bool brant_value_next(const brant_value *value, brant_bytes *element)
{
	struct treap entries = entries_of(value);
	struct treap_key key = { .name = path_of(value) };
	const struct crdt_record *entry;
	struct crdt_name name;

	if (!has_elements(value))
		return false;
	if (element->data) {
		/* No element lies between a longer one and as much of it as one can hold. */
		name_element(
			&name, value,
			(brant_bytes){ element->data, MIN(element->size, BRANT_DATA_ELEMENT_MAX) });
		key = (struct treap_key){ name_bytes(&name), .is_past_name = true };
	}
	entry = treap_seek(&entries, &key).after;
	if (!entry || !entry_is_under(entry, path_of(value)))
		return false;
	*element = name_segment(entry_name(entry), value->path_size);
	return true;
}

brant_value brant_value_at(const brant_value *map, brant_bytes key)
{
	const struct crdt_record *entry = shape_is_map(map->type) ? find(map, key) : NULL;
	brant_value value = { .type = shape_of_values(map->type) };

	if (!entry)
		return value;
	value.root = map->root;
	value.path = entry_name(entry).data;
	value.path_size = map->path_size + SEGMENT_HEADER_BYTES + key.size;
	if (map->type == BRANT_ORMAP) {
		value.type = shape_after_key(entry, value.path_size);
		value.path_size += SEGMENT_HEADER_BYTES + 1;
	}
	return value;
}

brant_value brant_value_keep(const brant_value *value)
{
	treap_hold(value->root);
	return *value;
}

void brant_value_release(brant_value *value)
{
	treap_release(value->root);
	*value = (brant_value){ 0 };
}
