#include "mgmt/config/section.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/error.h"
#include "mgmt/config/forms.h"
#include "mgmt/config/nearest.h"

#define SHOWN_NAME_BYTES 300

int origin_blame(const char *origin, int code, brant_error *error)
{
	if (code < 0 && origin && error) {
		brant_error cause = *error;

		error_format(error, "%s: %s", origin, cause.text);
	}
	return code;
}

static bool is_built_in(const char *section)
{
	for (size_t i = 0; i < config_key_count; i++) {
		const char *name = config_keys[i].name;

		if (!strncasecmp(name, section, strlen(section)) && name[strlen(section)] == '.')
			return true;
	}
	return false;
}

int section_classify(const char *name, enum section_kind *kind, brant_error *error)
{
	const char *advice = NULL;

	if (strchr(name, '/')) {
		*kind = SECTION_PATH;
		advice = form_check_deployed_path(name);
	} else if (!strncasecmp(name, DISPATCHER_PREFIX, strlen(DISPATCHER_PREFIX))) {
		*kind = SECTION_DISPATCHER;
		advice = form_check_dispatcher(name + strlen(DISPATCHER_PREFIX));
	} else if (!strcasecmp(name, "dispatcher") || !strcasecmp(name, "dispatchers")) {
		advice = "give each dispatcher its own, such as [" DISPATCHER_PREFIX "fast]";
	} else {
		*kind = is_built_in(name) || !form_is_word(name) ? SECTION_BUILT_IN
								 : SECTION_MODULE;
	}
	return advice ? error_set(error, -EINVAL, "wrong section '%.200s'; %s", name, advice) : 0;
}

static int refuse_key(struct key_table table, const struct assignment *assignment,
		      brant_error *error)
{
	struct nearest nearest = { .typed = assignment->name };
	char all[512] = "no keys";

	for (size_t i = 0, used = 0; i < table.count && used < sizeof(all); i++) {
		nearest_offer(&nearest, table.keys[i].name);
		used += snprintf(all + used, sizeof(all) - used, "%s%s", i ? ", " : "",
				 table.keys[i].name);
	}
	if (nearest.best)
		return error_set(error, -ENOENT,
				 "unknown key '%.100s' in [%.200s]; did you mean '%s'?",
				 assignment->name, assignment->section, nearest.best);
	return error_set(error, -ENOENT, "unknown key '%.100s' in [%.200s], which takes %s",
			 assignment->name, assignment->section, all);
}

static int section_assign(struct section *section, const struct assignment *assignment,
			  brant_error *error)
{
	for (size_t i = 0; i < section->key_count; i++) {
		struct section_value *value = &section->values[i];
		struct config_key key = section->keys[i];
		char name[SHOWN_NAME_BYTES];
		int rc;

		if (!text_is_same_word(assignment->name, key.name))
			continue;
		snprintf(name, sizeof(name), "%.200s.%s", assignment->section, key.name);
		key.name = name;
		rc = value_assign(value, &key, assignment, error);
		value->origin = assignment->origin;
		value->is_set = key.kind == KEY_LIST ? value->list.count > 0 : *assignment->value;
		return rc;
	}
	return refuse_key((struct key_table){ section->keys, section->key_count }, assignment,
			  error);
}

static int section_create(struct key_table table, struct section **list, brant_error *error)
{
	struct section *section =
		calloc(1, sizeof(*section) +
				  table.count * (sizeof(*section->values) + sizeof(*table.keys)));

	if (!section)
		return error_set(error, -ENOMEM, "out of memory for the config");
	section->next = *list;
	section->key_count = table.count;
	section->keys = (struct config_key *)&section->values[table.count];
	for (size_t i = 0; i < table.count; i++) {
		section->keys[i] = table.keys[i];
		value_reset(&section->values[i], &table.keys[i]);
	}
	*list = section;
	return 0;
}

void sections_free(struct section *list)
{
	for (struct section *next; list; list = next) {
		next = list->next;
		for (size_t i = 0; i < list->key_count; i++)
			value_reset(&list->values[i], &list->keys[i]);
		free(list);
	}
}

bool entry_is_in(const struct entry *entry, enum section_kind kind, const char *section)
{
	size_t skipped = kind == SECTION_DISPATCHER ? strlen(DISPATCHER_PREFIX) : 0;

	if (entry->kind != kind)
		return false;
	return kind == SECTION_MODULE
		       ? text_is_same_word(entry->assignment.section, section)
		       : !strcmp(entry->assignment.section + skipped, section + skipped);
}

int section_read(const struct entries *entries, enum section_kind kind, const char *name,
		 struct key_table table, struct section **list, brant_error *error)
{
	int rc = section_create(table, list, error);

	for (size_t i = 0; i < entries->count && rc == 0; i++) {
		const struct assignment *assignment = &entries->items[i].assignment;

		if (!entry_is_in(&entries->items[i], kind, name))
			continue;
		(*list)->name = assignment->section;
		(*list)->origin = (*list)->origin ?: assignment->origin;
		rc = origin_blame(assignment->origin, section_assign(*list, assignment, error),
				  error);
	}
	return rc;
}

static void entry_free(struct entry *entry)
{
	const struct assignment *own = &entry->assignment;
	const char *texts[] = { own->section, own->name, own->value, own->origin, own->folder };

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		free((char *)texts[i]);
}

static int append(struct entries *entries, struct entry entry)
{
	struct assignment *own = &entry.assignment;
	const char **texts[] = { &own->section, &own->name, &own->value, &own->origin,
				 &own->folder };
	struct entry *items = reallocarray(entries->items, entries->count + 1, sizeof(*items));
	bool is_whole = items != NULL;

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		if (*texts[i]) {
			*texts[i] = strdup(*texts[i]);
			is_whole = is_whole && *texts[i];
		}
	entries->items = items ?: entries->items;
	if (!is_whole) {
		entry_free(&entry);
		return -ENOMEM;
	}
	items[entries->count++] = entry;
	return 0;
}

static int rehearse(const struct entry *entry, brant_error *error)
{
	struct section *scratch = NULL;
	int rc = section_create(entry->kind == SECTION_PATH ? path_keys : dispatcher_keys, &scratch,
				error);

	if (rc == 0)
		rc = section_assign(scratch, &entry->assignment, error);
	sections_free(scratch);
	return rc;
}

static unsigned first_line(const struct entries *entries, const struct entry *entry)
{
	for (size_t i = entries->file_start; entry->assignment.line && i < entries->count; i++)
		if (entry_is_in(&entries->items[i], entry->kind, entry->assignment.section) &&
		    text_is_same_word(entries->items[i].assignment.name, entry->assignment.name))
			return entries->items[i].assignment.line;
	return 0;
}

int entries_add(struct entries *entries, enum section_kind kind,
		const struct assignment *assignment, brant_error *error)
{
	struct entry entry = { kind, *assignment };
	int rc;

	if (entries->count == SECTION_ENTRIES_MAX)
		return error_set(error, -EINVAL,
				 "there are over %d settings of dispatchers, paths and modules; "
				 "cover paths that are alike with a wildcard",
				 SECTION_ENTRIES_MAX);
	entry.assignment.first_line = first_line(entries, &entry);
	rc = kind == SECTION_MODULE ? 0 : rehearse(&entry, error);
	if (rc == 0 && append(entries, entry) < 0)
		return error_set(error, -ENOMEM, "out of memory for the config");
	return rc;
}

int entries_copy(struct entries *to, const struct entries *from)
{
	int rc = 0;

	for (size_t i = 0; i < from->count && rc == 0; i++)
		rc = append(to, from->items[i]);
	return rc;
}

void entries_clear(struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		entry_free(&entries->items[i]);
	free(entries->items);
	*entries = (struct entries){ 0 };
}
