#include "mgmt/config/listing.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "mgmt/config/keys.h"
#include "mgmt/config/settings.h"

json_t *listing_row(const char *value, const char *from)
{
	return json_pack("{s:o, s:o}", "value",
			 value && *value ? json_string_nocheck(value) : json_null(), "from",
			 json_string_nocheck(from));
}

static json_t *list_row(const struct text_list *list, const char *from)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	json_t *row;

	if (!out)
		return NULL;
	for (size_t i = 0; i < list->count; i++)
		fprintf(out, "%s%s", i ? ", " : "", list->items[i]);
	fclose(out);
	row = listing_row(text, from);
	free(text);
	return row;
}

static json_t *number_row(const struct config_key *key, uint64_t number, const char *from)
{
	char text[QUANTITY_TEXT_BYTES];

	if (key->kind == KEY_CHOICE)
		return listing_row(key->words[number], from);
	return listing_row(number < key->min ? NULL : quantity_format(key->quantity, number, text),
			   from);
}

static json_t *built_in_row(const brant_config *config, const struct config_key *key)
{
	const void *field = (const char *)config + key->offset;
	const char *from = config->origins[key - config_keys];

	switch (key->kind) {
	case KEY_TEXT:
		return listing_row(*(char *const *)field, from
								  ?: *(char *const *)field
								     ? "set"
								     : "default");
	case KEY_LIST:
		return list_row(field, from
					       ?: ((const struct text_list *)field)->count
						  ? "set"
						  : "default");
	default:
		return number_row(key, *(const uint64_t *)field,
				  from
					  ?: *(const uint64_t *)field != key->fallback ? "set"
										       : "default");
	}
}

static void add_entry(json_t *listing, const struct entry *entry)
{
	const struct assignment *assignment = &entry->assignment;
	char key[2 * BRANT_PATH_MAX], *joined = NULL;
	const json_t *earlier;

	snprintf(key, sizeof(key), "%s.%s", assignment->section, assignment->name);
	for (char *at = entry->kind == SECTION_MODULE ? key : strrchr(key, '.'); *at; at++)
		*at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
	earlier = json_object_get(listing, key);
	/* Only a list's key may be repeated in a file. */
	if (assignment->line && row_value(earlier) &&
	    strcmp(json_string_value(json_object_get(earlier, "from")), "set") != 0 &&
	    asprintf(&joined, "%s, %s", row_value(earlier), assignment->value) < 0)
		joined = NULL;
	json_object_set_new_nocheck(
		listing, key,
		listing_row(joined ?: assignment->value, assignment->origin ?: "set"));
	free(joined);
}

json_t *config_list(const brant_config *config)
{
	json_t *listing = json_object();

	for (const struct config_key *key = config_keys; key < config_keys + config_key_count;
	     key++)
		json_object_set_new(listing, key->name, built_in_row(config, key));
	for (size_t i = 0; i < config->entries.count; i++)
		add_entry(listing, &config->entries.items[i]);
	return listing;
}

void listing_add_defaults(json_t *listing, const brant_module *module)
{
	for (const brant_setting *at = module->settings; at && at->name; at++) {
		struct config_key key = settings_key_of(at);
		char name[2 * BRANT_PATH_MAX];

		snprintf(name, sizeof(name), "%s.%s", module->name, at->name);
		if (!row_value(json_object_get(listing, name)))
			json_object_set_new_nocheck(
				listing, name,
				key.kind >= KEY_NUMBER ? number_row(&key, at->number, "default")
						       : listing_row(at->text, "default"));
	}
}
