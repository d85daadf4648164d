#include "actors/types/registry.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <brant/codec.h>
#include <brant/send.h> /* Lists its messages in this library's section. */

#include "dataplane/error.h"
#include "dataplane/table.h"

#define BUILT_IN_PREFIX "brant_"

/* GCC drops the visibility of a symbol that is renamed, so the library would export these. */
__asm__(".hidden __start_brant_messages, __stop_brant_messages");

struct registration {
	const brant_message_type *type;
	uint64_t addition; /* Which call made it, so that a failed one can be undone. */
	char module[64];
};

struct type_index {
	struct table *by_id;
	struct table *by_name;
};

struct type_registry {
	struct type_index index;
	pthread_mutex_t add_lock;
	uint64_t additions;
};

static const brant_message_type json_type = {
	.name = "json",
	.id = BRANT_JSON,
	.tail_element_size = 1,
};

static bool index_open(struct type_index *index)
{
	index->by_id = table_create();
	index->by_name = table_create();
	return index->by_id && index->by_name;
}

static void index_close(struct type_index *index)
{
	table_destroy(index->by_id);
	table_destroy(index->by_name);
}

static int index_put(struct type_index *index, const struct registration *entry)
{
	const brant_message_type *type = entry->type;
	int rc = table_put(index->by_id, &type->id, sizeof(type->id), entry, sizeof(*entry));

	if (rc < 0)
		return rc;
	return table_put(index->by_name, type->name, strlen(type->name), entry, sizeof(*entry));
}

static const struct registration *index_by_id(struct type_index *index, uint32_t id)
{
	return table_find(index->by_id, &id, sizeof(id));
}

static const struct registration *index_by_name(struct type_index *index, const char *name)
{
	return table_find(index->by_name, name, strlen(name));
}

/* By name too, since a module may come from a header that has more of them than this library. */
static bool is_built_in(const brant_message_type *type)
{
	return type == &json_type ||
	       (type && type->name && type->id > BRANT_JSON && type->id < BRANT_FIRST_USER_ID &&
		strncmp(type->name, BUILT_IN_PREFIX, strlen(BUILT_IN_PREFIX)) == 0);
}

/*
 * A list has each built-in type once for every source file, so thousands of entries. The linker has
 * merged most of their names, which spares the comparison.
 */
static bool is_repeat(const char *seen[BRANT_FIRST_USER_ID], const brant_message_type *type)
{
	if (!type || type->id >= BRANT_FIRST_USER_ID || !type->name)
		return false;
	if (seen[type->id])
		return seen[type->id] == type->name || is_built_in(type);
	seen[type->id] = is_built_in(type) ? type->name : NULL;
	return false;
}

static brant_message_list own_types;

static void condense_own_types(void)
{
	const char *seen[BRANT_FIRST_USER_ID] = { 0 };
	brant_message_list all = { brant_messages_begin_, brant_messages_end_ };
	const brant_message_type **kept = calloc(all.end - all.begin, sizeof(void *));
	size_t count = 0;

	for (const brant_message_type *const *at = all.begin; kept && at < all.end; at++)
		if (!is_repeat(seen, *at))
			kept[count++] = *at;
	own_types = kept ? (brant_message_list){ kept, kept + count } : all;
}

/* This library's own list is sifted once, since a simulation makes thousands of registries. */
static brant_message_list condensed(brant_message_list types)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (types.begin != brant_messages_begin_ || types.end != brant_messages_end_)
		return types;
	pthread_once(&once, condense_own_types);
	return own_types;
}

static bool field_is_inside(const brant_message_type *type, const brant_field *field)
{
	uint64_t end = field->offset + (uint64_t)field->element_size * MAX(field->count, 1);

	if (field->count == BRANT_FIELD_IS_TAIL)
		return type->tail_element_size && field->offset == type->tail_offset &&
		       field->element_size == type->tail_element_size;
	return end <= (type->tail_element_size ? type->tail_offset : type->size);
}

static int fields_check(const brant_message_type *type, const char *module, brant_error *error)
{
	for (const brant_field *field = type->fields; field && field->name; field++)
		if (!field_is_inside(type, field))
			return error_set(error, -EINVAL,
					 "field %s lies outside message type %s of module %s; "
					 "a tail needs both BRANT_TAIL and BRANT_TAIL_FIELD",
					 field->name, type->name, module);
	return 0;
}

static int codec_check(const brant_message_type *type, const char *module, brant_error *error)
{
	const brant_codec *codec = type->codec;

	if (!codec->name || !codec->encode || !codec->decode || type->fields)
		return error_set(error, -EINVAL,
				 "message type %s of module %s needs a codec with a name, encode "
				 "and decode, and no BRANT_FIELDS beside it",
				 type->name, module);
	return codec == &brant_json_codec ? fields_check(type->schema, module, error) : 0;
}

static int type_check(const brant_message_type *type, const char *module, brant_error *error)
{
	if (!type || !type->name || !*type->name)
		return error_set(error, -EINVAL, "module %s has a message type without a name",
				 module);
	if (type->id < BRANT_FIRST_USER_ID && !is_built_in(type) && !type_id_is_service(type->id))
		return error_set(error, -EINVAL,
				 "message type %s of module %s has the id %#x, which is reserved; "
				 "choose one from %#x up",
				 type->name, module, type->id, BRANT_FIRST_USER_ID);
	return type->codec ? codec_check(type, module, error) : fields_check(type, module, error);
}

static bool same_fields(const brant_field *a, const brant_field *b)
{
	for (; a->name && b->name; a++, b++)
		if (strcmp(a->name, b->name) != 0 || a->kind != b->kind || a->offset != b->offset ||
		    a->element_size != b->element_size || a->count != b->count)
			return false;
	return !a->name && !b->name;
}

static bool same_layout(const brant_message_type *a, const brant_message_type *b)
{
	/* Schemas may differ, since each module decodes by its own. */
	if (a->codec || b->codec)
		return a->codec && b->codec && strcmp(a->codec->name, b->codec->name) == 0;
	/* Brant's own types gain fields in `reserved`, which an older module does not describe. */
	return a->size == b->size && a->tail_offset == b->tail_offset &&
	       a->tail_element_size == b->tail_element_size &&
	       (!a->fields || !b->fields || is_built_in(a) || same_fields(a->fields, b->fields));
}

static int clash_check(struct type_index *index, const struct registration *entry,
		       brant_error *error)
{
	const brant_message_type *type = entry->type;
	const struct registration *other = index_by_id(index, type->id);
	const char *cause;

	if (!other)
		other = index_by_name(index, type->name);
	if (!other)
		return 0;
	if (other->type->id != type->id)
		cause = "they share a name; rename one";
	else if (strcmp(other->type->name, type->name) != 0)
		cause = "they share an id; give one another";
	else if (!same_layout(other->type, type))
		cause = "their layouts differ; a new layout needs a new id and name";
	else
		return 0;
	return error_set(error, -EEXIST,
			 "message type %s (id %#x) of module %s clashes with %s (id %#x) of module "
			 "%s: %s",
			 type->name, type->id, entry->module, other->type->name, other->type->id,
			 other->module, cause);
}

/** Keep the first of equal types, unless a later one describes its fields. */
static int index_merge(struct type_index *index, const struct registration *entry)
{
	const struct registration *known = index_by_id(index, entry->type->id);
	struct registration described;

	if (!known)
		return index_put(index, entry);
	if (known->type->fields || !entry->type->fields)
		return 0;
	described = *known;
	described.type = entry->type;
	return index_put(index, &described);
}

/** Try the types against the registry and against each other, unseen by any reader. */
static int rehearse(struct type_index *index, struct registration entry, brant_message_list types,
		    brant_error *error)
{
	struct type_index earlier;
	const char *seen[BRANT_FIRST_USER_ID] = { 0 };
	int rc = index_open(&earlier) ? 0 : -ENOMEM;

	for (const brant_message_type *const *at = types.begin; rc == 0 && at < types.end; at++) {
		if (is_repeat(seen, *at))
			continue;
		entry.type = *at;
		rc = type_check(entry.type, entry.module, error);
		if (rc == 0)
			rc = clash_check(index, &entry, error);
		if (rc == 0)
			rc = clash_check(&earlier, &entry, error);
		if (rc == 0)
			rc = index_merge(&earlier, &entry);
	}
	index_close(&earlier);
	return rc;
}

static void undo(struct type_index *index, uint64_t addition, brant_message_list types)
{
	for (const brant_message_type *const *at = types.begin; at < types.end; at++) {
		const brant_message_type *type = *at;
		const struct registration *known = index_by_id(index, type->id);

		if (known && known->addition == addition) {
			table_remove(index->by_id, &type->id, sizeof(type->id));
			table_remove(index->by_name, type->name, strlen(type->name));
		}
	}
}

static int commit(struct type_index *index, struct registration entry, brant_message_list types)
{
	const char *seen[BRANT_FIRST_USER_ID] = { 0 };

	for (const brant_message_type *const *at = types.begin; at < types.end; at++) {
		entry.type = *at;
		if (!is_repeat(seen, *at) && index_merge(index, &entry) < 0) {
			undo(index, entry.addition, types);
			return -ENOMEM;
		}
	}
	return 0;
}

int type_registry_add(struct type_registry *registry, const char *module, brant_message_list types,
		      brant_error *error)
{
	struct registration entry = { 0 };
	bool entered;
	int rc;

	types = condensed(types);
	snprintf(entry.module, sizeof(entry.module), "%s", module);
	pthread_mutex_lock(&registry->add_lock);
	entered = rcu_enter();
	entry.addition = ++registry->additions;
	rc = rehearse(&registry->index, entry, types, error);
	if (rc == 0)
		rc = commit(&registry->index, entry, types);
	rcu_leave(entered);
	pthread_mutex_unlock(&registry->add_lock);
	if (rc == -ENOMEM)
		error_format(error, "no memory for the message types of module %s", module);
	return rc;
}

static bool add_built_in(struct type_registry *registry, const brant_message_type *type)
{
	return index_put(&registry->index,
			 &(struct registration){ .type = type, .module = "libbrant" }) == 0;
}

struct type_registry *type_registry_create(void)
{
	struct type_registry *registry = calloc(1, sizeof(*registry));
	brant_message_list own =
		condensed((brant_message_list){ brant_messages_begin_, brant_messages_end_ });
	const char *seen[BRANT_FIRST_USER_ID] = { 0 };
	bool made;

	if (!registry)
		return NULL;
	pthread_mutex_init(&registry->add_lock, NULL);
	made = index_open(&registry->index) && add_built_in(registry, &json_type);
	/* Linked statically, the section holds the program's own types too. */
	for (const brant_message_type *const *at = own.begin; made && at < own.end; at++)
		made = is_repeat(seen, *at) || !is_built_in(*at) || add_built_in(registry, *at);
	if (made)
		return registry;
	type_registry_destroy(registry);
	return NULL;
}

void type_registry_destroy(struct type_registry *registry)
{
	if (!registry)
		return;
	index_close(&registry->index);
	pthread_mutex_destroy(&registry->add_lock);
	free(registry);
}

static const brant_message_type *type_find(struct table *table, const void *key, size_t key_size)
{
	bool entered = rcu_enter();
	const struct registration *entry = table_find(table, key, key_size);
	const brant_message_type *type = entry ? entry->type : NULL;

	rcu_leave(entered);
	return type;
}

const brant_message_type *type_by_id(struct type_registry *registry, uint32_t id)
{
	return type_find(registry->index.by_id, &id, sizeof(id));
}

const brant_message_type *type_by_name(struct type_registry *registry, const char *name)
{
	return type_find(registry->index.by_name, name, strlen(name));
}
