#include "remoting/cluster/data/types/shape.h"

#include <strings.h>

#include "remoting/cluster/data/types/crdt.h"

static const char *const type_names[] = {
	[BRANT_GCOUNTER] = "gcounter",
	[BRANT_PNCOUNTER] = "pncounter",
	[BRANT_GSET] = "gset",
	[BRANT_ORSET] = "orset",
	[BRANT_ORMAP] = "ormap",
	[BRANT_ORMULTIMAP] = "ormultimap",
	[BRANT_LWWMAP] = "lwwmap",
	[BRANT_PNCOUNTERMAP] = "pncountermap",
	[BRANT_LWWREGISTER] = "lwwregister",
	[BRANT_FLAG] = "flag",
};

const char *brant_data_type_name(brant_data_type type)
{
	return (size_t)type < ARRAY_COUNT(type_names) ? type_names[type] : NULL;
}

brant_data_type crdt_type_named(const char *name)
{
	for (size_t type = 1; type < ARRAY_COUNT(type_names); type++)
		if (strcasecmp(name, type_names[type]) == 0)
			return type;
	return 0;
}

/** Pass a segment of @p least to @p most bytes, if one is next. */
static bool skip_segment(brant_bytes name, size_t *offset, size_t least, size_t most)
{
	size_t size;

	if (name.size - *offset < SEGMENT_HEADER_BYTES)
		return false;
	size = name_segment(name, *offset).size;
	*offset += SEGMENT_HEADER_BYTES + size;
	return size >= least && size <= most && *offset <= name.size;
}

static bool payload_suits(brant_data_type type, const struct crdt_record *entry)
{
	size_t size = entry_payload_size(entry);

	if (type == BRANT_LWWREGISTER)
		return size >= STAMP_BYTES && size - STAMP_BYTES <= BRANT_DATA_REGISTER_MAX;
	if (shape_is_counter(type))
		return size == SHARE_BYTES && entry_share(entry) <= SHARE_MAX &&
		       entry_share(entry) >= (type == BRANT_GCOUNTER ? 0 : -SHARE_MAX);
	return size == 0 && (shape_is_set(type) || type == BRANT_FLAG);
}

brant_data_type shape_of_entry(brant_data_type type, const struct crdt_record *entry)
{
	brant_bytes name = entry_name(entry);
	size_t offset = 0;

	for (unsigned depth = 0; shape_is_map(type); depth++) {
		size_t key_end;

		if (!skip_segment(name, &offset, 1, BRANT_DATA_ELEMENT_MAX))
			return 0;
		key_end = offset;
		if (type != BRANT_ORMAP)
			type = shape_of_values(type);
		else if (depth < BRANT_DATA_DEPTH_MAX && skip_segment(name, &offset, 1, 1))
			type = shape_after_key(entry, key_end);
		else
			return 0;
	}
	if (shape_is_set(type) && !skip_segment(name, &offset, 0, BRANT_DATA_ELEMENT_MAX))
		return 0;
	return offset == name.size && payload_suits(type, entry) ? type : 0;
}

struct crdt_record *shape_first_under(const struct treap *by_name, brant_bytes path)
{
	struct crdt_record *entry = treap_seek(by_name, &(struct treap_key){ .name = path }).after;

	return entry && entry_is_under(entry, path) ? entry : NULL;
}

struct reading {
	brant_bytes path;
	uint64_t node;
	const struct crdt_record *held;
	struct crdt_count count;
};

static int add_share(struct crdt_record *entry, void *argument)
{
	struct reading *reading = argument;

	if (!entry_is_under(entry, reading->path))
		return 1;
	/* While a delta is missing, a node may have several. Its latest includes the others. */
	if (reading->held && dot_of(reading->held).node == dot_of(entry).node)
		reading->count.sum -= entry_share(reading->held);
	reading->count.sum += entry_share(entry);
	reading->held = entry;
	if (dot_of(entry).node == reading->node)
		reading->count.share = entry;
	return 0;
}

struct crdt_count shape_count(const struct treap *by_name, brant_bytes path, uint64_t node)
{
	struct reading reading = { path, .node = node };

	treap_each(by_name, &(struct treap_key){ .name = path }, add_share, &reading);
	return reading.count;
}

/* Entries come lowest node first, and a node's latest last. */
static int contest(struct crdt_record *entry, void *argument)
{
	struct reading *reading = argument;
	const struct crdt_record *held = reading->held;
	int order;

	if (!entry_is_under(entry, reading->path))
		return 1;
	order = held ? COMPARE(load64(entry_payload(entry)), load64(entry_payload(held))) : 1;
	if (order > 0 || (order == 0 && dot_of(entry).node == dot_of(held).node))
		reading->held = entry;
	return 0;
}

const struct crdt_record *shape_winner(const struct treap *by_name, brant_bytes path)
{
	struct reading reading = { .path = path };

	treap_each(by_name, &(struct treap_key){ .name = path }, contest, &reading);
	return reading.held;
}
