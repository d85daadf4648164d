#include "mgmt/config/value.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/error.h"
#include "mgmt/config/secrets.h"
#include "mgmt/config/text.h"

#define LIST_ITEMS_MAX 1024

void value_reset(void *field, const struct config_key *key)
{
	if (key->kind == KEY_TEXT)
		text_replace(field, NULL);
	else if (key->kind == KEY_LIST)
		text_list_clear(field);
	else
		*(uint64_t *)field = key->fallback;
}

int value_copy(void *to, const void *from, const struct config_key *key)
{
	if (key->kind == KEY_TEXT)
		return text_replace(to, *(char *const *)from);
	if (key->kind == KEY_LIST)
		return text_list_add_all(to, from);
	memcpy(to, from, sizeof(uint64_t));
	return 0;
}

static int refuse(const struct config_key *key, const char *value, const char *advice,
		  brant_error *error)
{
	if (key->is_secret || value_may_hold_secret(value))
		return error_set(error, -EINVAL, "wrong value for %s; %s", key->name, advice);
	return error_set(error, -EINVAL, "wrong value '%.100s' for %s; %s", value, key->name,
			 advice);
}

static int parse_number(const struct config_key *key, const char *text, uint64_t *field,
			brant_error *error)
{
	char min[QUANTITY_TEXT_BYTES], max[QUANTITY_TEXT_BYTES], advice[128];
	uint64_t value;
	int rc = quantity_parse(key->quantity, text, &value);

	if (rc == -EINVAL)
		return refuse(key, text, quantity_advice(key->quantity), error);
	if (rc == 0 && value >= key->min && value <= key->max) {
		*field = value;
		return 0;
	}
	snprintf(advice, sizeof(advice), "give from %s to %s",
		 quantity_format(key->quantity, key->min, min),
		 quantity_format(key->quantity, key->max, max));
	return refuse(key, text, advice, error);
}

static const char *plain_word(const char *text)
{
	static const char *const synonyms[][2] = {
		{ "yes", "true" },  { "on", "true" }, { "1", "true" },       { "no", "false" },
		{ "off", "false" }, { "0", "false" }, { "warn", "warning" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(synonyms); i++)
		if (!strcasecmp(text, synonyms[i][0]))
			return synonyms[i][1];
	return text;
}

static int parse_choice(const struct config_key *key, const char *text, uint64_t *field,
			brant_error *error)
{
	char advice[256] = "write";

	for (size_t i = 0; key->words[i]; i++) {
		size_t used = strlen(advice);
		const char *last_joint = key->words[i + 1] ? ", " : " or ";

		if (text_is_same_word(plain_word(text), plain_word(key->words[i]))) {
			*field = i;
			return 0;
		}
		snprintf(advice + used, sizeof(advice) - used, "%s%s", i ? last_joint : " ",
			 key->words[i]);
	}
	return refuse(key, text, advice, error);
}

/* @return The part of @p text that is a path, or NULL. */
static const char *path_within(const struct config_key *key, const char *text)
{
	if (key->path_scheme && strncmp(text, key->path_scheme, strlen(key->path_scheme)) == 0)
		return text + strlen(key->path_scheme);
	return key->is_path && key->is_path(text) ? text : NULL;
}

/* Check a text or a list's item, and write what is to be stored in @p result. */
static int parse_text(const struct config_key *key, const struct assignment *assignment,
		      const char *text, char result[PATH_MAX], brant_error *error)
{
	const char *advice = key->check ? key->check(text) : NULL;
	const char *path = path_within(key, text);
	const char *folder = path && *path != '/' ? assignment->folder : NULL;
	int before = path ? (int)(path - text) : 0;

	if (advice)
		return refuse(key, text, advice, error);
	if (snprintf(result, PATH_MAX, "%.*s%s%s", before, text, folder ?: "", text + before) >=
	    PATH_MAX)
		return refuse(key, text, "keep it under 4096 bytes", error);
	return 0;
}

static int parse_items(const struct config_key *key, const struct assignment *assignment,
		       char *rest, struct text_list *items, brant_error *error)
{
	char result[PATH_MAX];
	int rc = 0;

	while (rest && rc == 0) {
		const char *item = text_trim(strsep(&rest, ","));

		if (!*item)
			continue;
		rc = parse_text(key, assignment, item, result, error);
		if (rc == 0)
			rc = text_list_add(items, result);
		if (rc == 0 && items->count > LIST_ITEMS_MAX)
			rc = refuse(key, item, "list at most 1024", error);
	}
	return rc;
}

static int parse_list(const struct config_key *key, const struct assignment *assignment, char *text,
		      struct text_list *field, brant_error *error)
{
	struct text_list items = { 0 };
	int rc = assignment->first_line ? text_list_add_all(&items, field) : 0;

	if (rc == 0)
		rc = parse_items(key, assignment, text, &items, error);
	text_list_clear(rc == 0 ? field : &items);
	if (rc == 0)
		*field = items;
	return rc;
}

static int store(void *field, const struct config_key *key, const struct assignment *assignment,
		 char *text, brant_error *error)
{
	char result[PATH_MAX];
	int rc;

	if (key->kind == KEY_LIST)
		return parse_list(key, assignment, text, field, error);
	if (assignment->first_line)
		return error_set(error, -EINVAL,
				 "%s is already set on line %u; remove one of the two", key->name,
				 assignment->first_line);
	if (!*text) {
		value_reset(field, key);
		return 0;
	}
	if (key->kind == KEY_NUMBER)
		return parse_number(key, text, field, error);
	if (key->kind == KEY_CHOICE)
		return parse_choice(key, text, field, error);
	rc = parse_text(key, assignment, text, result, error);
	return rc < 0 ? rc : text_replace(field, result);
}

int value_assign(void *field, const struct config_key *key, const struct assignment *assignment,
		 brant_error *error)
{
	char *copy = strdup(assignment->value);
	int rc = copy ? store(field, key, assignment, copy, error) : -ENOMEM;

	free(copy);
	return rc == -ENOMEM ? error_set(error, rc, "out of memory for the config") : rc;
}
