/* Holds a config's values, and parses each as the table of keys says. */
#include "mgmt/config/config.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "mgmt/config/keys.h"

#define LIST_ITEMS_MAX 1024

static void *field_of(const brant_config *config, const struct config_key *key)
{
	return (char *)config + key->offset;
}

static int replace_text(char **field, const char *text)
{
	char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		return -ENOMEM;
	free(*field);
	*field = copy;
	return 0;
}

static void reset(brant_config *config, const struct config_key *key)
{
	if (key->kind == KEY_TEXT)
		replace_text(field_of(config, key), NULL);
	else if (key->kind == KEY_LIST)
		text_list_clear(field_of(config, key));
	else
		*(uint64_t *)field_of(config, key) = key->fallback;
}

static int refuse(const struct config_key *key, const char *value, const char *advice,
		  brant_error *error)
{
	/* A URL may hold a password. */
	if (strchr(value, '@'))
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

		if (!strcasecmp(plain_word(text), key->words[i])) {
			*field = i;
			return 0;
		}
		snprintf(advice + used, sizeof(advice) - used, "%s%s", i ? last_joint : " ",
			 key->words[i]);
	}
	return refuse(key, text, advice, error);
}

/* Check a text or a list's item, and write what is to be stored in @p result. */
static int parse_text(const struct assignment *assignment, const char *text, char result[PATH_MAX],
		      brant_error *error)
{
	const struct config_key *key = assignment->key;
	const char *advice = key->check ? key->check(text) : NULL;
	bool is_relative = assignment->folder && key->is_path && key->is_path(text) && *text != '/';

	if (advice)
		return refuse(key, text, advice, error);
	if (snprintf(result, PATH_MAX, "%s%s", is_relative ? assignment->folder : "", text) >=
	    PATH_MAX)
		return refuse(key, text, "keep it under 4096 bytes", error);
	return 0;
}

static int parse_items(const struct assignment *assignment, char *rest, struct text_list *items,
		       brant_error *error)
{
	char result[PATH_MAX];
	int rc = 0;

	while (rest && rc == 0) {
		const char *item = text_trim(strsep(&rest, ","));

		if (!*item)
			continue;
		rc = parse_text(assignment, item, result, error);
		if (rc == 0)
			rc = text_list_add(items, result);
		if (rc == 0 && items->count > LIST_ITEMS_MAX)
			rc = refuse(assignment->key, item, "list at most 1024", error);
	}
	return rc;
}

static int parse_list(const struct assignment *assignment, char *text, struct text_list *field,
		      brant_error *error)
{
	struct text_list items = { 0 };
	int rc = assignment->appends ? text_list_add_all(&items, field) : 0;

	if (rc == 0)
		rc = parse_items(assignment, text, &items, error);
	text_list_clear(rc == 0 ? field : &items);
	if (rc == 0)
		*field = items;
	return rc;
}

static int store(brant_config *config, const struct assignment *assignment, char *text,
		 brant_error *error)
{
	const struct config_key *key = assignment->key;
	char result[PATH_MAX];
	int rc;

	if (key->kind == KEY_LIST)
		return parse_list(assignment, text, field_of(config, key), error);
	if (!*text) {
		reset(config, key);
		return 0;
	}
	if (key->kind == KEY_NUMBER)
		return parse_number(key, text, field_of(config, key), error);
	if (key->kind == KEY_CHOICE)
		return parse_choice(key, text, field_of(config, key), error);
	rc = parse_text(assignment, text, result, error);
	return rc < 0 ? rc : replace_text(field_of(config, key), result);
}

int config_assign(brant_config *config, const struct assignment *assignment, brant_error *error)
{
	char *copy = strdup(assignment->value);
	int rc = copy ? store(config, assignment, text_trim(copy), error) : -ENOMEM;

	free(copy);
	if (rc == 0)
		rc = replace_text(&config->origins[assignment->key - config_keys],
				  assignment->origin);
	return rc == -ENOMEM ? error_set(error, rc, "out of memory for the config") : rc;
}

int brant_config_set(brant_config *config, const char *key, const char *value, brant_error *error)
{
	struct assignment assignment = { .key = config_key_find(key, error), .value = value };

	return assignment.key ? config_assign(config, &assignment, error) : -ENOENT;
}

brant_config *brant_config_create(void)
{
	brant_config *config = calloc(1, sizeof(*config));

	for (size_t i = 0; config && i < config_key_count; i++)
		reset(config, &config_keys[i]);
	return config;
}

void brant_config_destroy(brant_config *config)
{
	for (size_t i = 0; config && i < config_key_count; i++) {
		reset(config, &config_keys[i]);
		free(config->origins[i]);
	}
	free(config);
}

static int copy_field(brant_config *to, const brant_config *from, const struct config_key *key)
{
	if (key->kind == KEY_TEXT)
		return replace_text(field_of(to, key), *(char **)field_of(from, key));
	if (key->kind == KEY_LIST)
		return text_list_add_all(field_of(to, key), field_of(from, key));
	memcpy(field_of(to, key), field_of(from, key), sizeof(uint64_t));
	return 0;
}

brant_config *config_copy(const brant_config *config)
{
	brant_config *copy = brant_config_create();

	for (size_t i = 0; copy && i < config_key_count; i++)
		if (copy_field(copy, config, &config_keys[i]) < 0 ||
		    replace_text(&copy->origins[i], config->origins[i]) < 0) {
			brant_config_destroy(copy);
			return NULL;
		}
	return copy;
}

int config_blame(const brant_config *config, const char *name, int code, brant_error *error)
{
	const struct config_key *key = config_key_find(name, NULL);
	const char *origin = key ? config->origins[key - config_keys] : NULL;

	if (code < 0 && origin && error) {
		brant_error cause = *error;

		error_format(error, "%s: %s", origin, cause.text);
	}
	return code;
}
