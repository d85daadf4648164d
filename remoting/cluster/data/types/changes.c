#include "remoting/cluster/data/types/changes.h"

#include <errno.h>

#include "dataplane/error.h"
#include "remoting/wire/bytes.h"

/* The verb (1), the type (1), the key's size (2), the value's size (4) and the amount (8). */
#define PACKED_HEADER_BYTES 16

static const struct verb {
	const char *name;
	size_t value_max;
	bool needs_key;
} verbs[] = {
	[BRANT_DATA_INCREMENT] = { .name = "increment" },
	[BRANT_DATA_ADD] = { "add", .value_max = BRANT_DATA_ELEMENT_MAX },
	[BRANT_DATA_REMOVE] = { "remove", .value_max = BRANT_DATA_ELEMENT_MAX },
	[BRANT_DATA_SET] = { "set", .value_max = BRANT_DATA_REGISTER_MAX },
	[BRANT_DATA_CLEAR] = { .name = "clear" },
	[BRANT_DATA_ENABLE] = { .name = "enable" },
	[BRANT_DATA_REMOVE_KEY] = { "remove-key", .needs_key = true },
	[BRANT_DATA_AT] = { "at", .needs_key = true },
};

const char *change_verb_name(const brant_change *change)
{
	return verbs[change->verb].name;
}

/** @return What is wrong with a change's fields, or NULL. */
static const char *fault_of(const brant_change *change, const struct verb *verb)
{
	if ((change->key.size && !change->key.data) || (change->value.size && !change->value.data))
		return "has a size but no data";
	if (verb->needs_key && !change->key.size)
		return "needs a key that is not empty";
	if (change->value.size && !verb->value_max)
		return "takes no value";
	if (change->amount && change->verb != BRANT_DATA_INCREMENT)
		return "takes no amount";
	if (change->verb == BRANT_DATA_AT && !brant_data_type_name(change->type))
		return "needs the type of the value at its key";
	if (change->verb != BRANT_DATA_AT && change->type)
		return "takes no type";
	if (change->reserved[0] || change->reserved[1])
		return "sets a field that this version lacks";
	return NULL;
}

static int check(const brant_change *change, brant_error *error)
{
	const struct verb *verb;
	const char *fault;

	if (!change->verb || (size_t)change->verb >= ARRAY_COUNT(verbs))
		return error_set(error, -EINVAL, "a change has the unknown verb %u", change->verb);
	verb = &verbs[change->verb];
	fault = fault_of(change, verb);
	if (fault)
		return error_set(error, -EINVAL, "the change '%s' %s", verb->name, fault);
	if (change->key.size > BRANT_DATA_ELEMENT_MAX)
		return error_set(error, -EMSGSIZE, "a map's key has %zu bytes, and the limit is %d",
				 change->key.size, BRANT_DATA_ELEMENT_MAX);
	if (change->value.size > verb->value_max)
		return error_set(error, -EMSGSIZE,
				 "the value to %s has %zu bytes, and the limit is %zu", verb->name,
				 change->value.size, verb->value_max);
	return 0;
}

int changes_check(const brant_change *changes, size_t count, brant_error *error)
{
	unsigned depth = 0;

	if (count > BRANT_DATA_CHANGES_MAX)
		return error_set(error, -EMSGSIZE,
				 "the update has %zu changes, and the limit is %d; split it", count,
				 BRANT_DATA_CHANGES_MAX);
	if (count && !changes)
		return error_set(error, -EINVAL, "the update has a count but no changes");
	for (size_t i = 0; i < count; i++) {
		int rc = check(&changes[i], error);

		if (rc < 0)
			return rc;
		depth = changes[i].verb == BRANT_DATA_AT ? depth + 1 : 0;
		if (depth > BRANT_DATA_DEPTH_MAX ||
		    (depth == BRANT_DATA_DEPTH_MAX && changes[i].type == BRANT_ORMAP))
			return error_set(error, -EMSGSIZE, "ormaps nest at most %d deep",
					 BRANT_DATA_DEPTH_MAX);
	}
	return depth ? error_set(error, -EINVAL, "the change 'at' needs another after it") : 0;
}

int crdt_changes_pack(const brant_change *changes, size_t count, void *bytes, size_t capacity,
		      brant_error *error)
{
	int rc = changes_check(changes, count, error);
	uint8_t *to = bytes;
	size_t size = 0;

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++)
		size += PACKED_HEADER_BYTES + changes[i].key.size + changes[i].value.size;
	for (size_t i = 0; i < count && size <= capacity; i++) {
		const brant_change *change = &changes[i];

		to[0] = change->verb;
		to[1] = change->type;
		store16(to + 2, (uint16_t)change->key.size);
		store32(to + 4, (uint32_t)change->value.size);
		store64(to + 8, (uint64_t)change->amount);
		to += PACKED_HEADER_BYTES;
		if (change->key.size)
			to = mempcpy(to, change->key.data, change->key.size);
		if (change->value.size)
			to = mempcpy(to, change->value.data, change->value.size);
	}
	return (int)size;
}

int crdt_changes_unpack(const void *bytes, size_t size,
			brant_change changes[BRANT_DATA_CHANGES_MAX])
{
	int count = 0;

	for (const uint8_t *from = bytes; size; count++) {
		size_t key_size, value_size;

		if (count == BRANT_DATA_CHANGES_MAX || size < PACKED_HEADER_BYTES)
			return -EBADMSG;
		size -= PACKED_HEADER_BYTES;
		key_size = load16(from + 2);
		value_size = load32(from + 4);
		if (size < key_size + value_size)
			return -EBADMSG;
		changes[count] = (brant_change){
			.verb = from[0],
			.type = from[1],
			.key = { from + PACKED_HEADER_BYTES, key_size },
			.value = { from + PACKED_HEADER_BYTES + key_size, value_size },
			.amount = (int64_t)load64(from + 8),
		};
		from += PACKED_HEADER_BYTES + key_size + value_size;
		size -= key_size + value_size;
	}
	return count;
}
