/* Holds a config's values, and finds where each assignment belongs. */
#include "mgmt/config/config.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dataplane/error.h"
#include "mgmt/config/keys.h"

static void *field_of(const brant_config *config, const struct config_key *key)
{
	return (char *)config + key->offset;
}

static int assign_built_in(brant_config *config, struct assignment assignment, brant_error *error)
{
	const struct config_key *key = config_key_find(assignment.name, error);
	size_t index;
	int rc;

	if (!key)
		return -ENOENT;
	index = key - config_keys;
	assignment.first_line = assignment.line ? config->lines[index] : 0;
	rc = value_assign(field_of(config, key), key, &assignment, error);
	if (rc < 0)
		return rc;
	config->lines[index] = assignment.first_line ?: assignment.line;
	if (text_replace(&config->origins[index], assignment.origin) < 0)
		return error_set(error, -ENOMEM, "out of memory for the config");
	return 0;
}

/* A key has no dot, so in "/user/a.b.mailbox" the last one ends the section. */
static int assign_by_name(brant_config *config, struct assignment assignment, char *name,
			  brant_error *error)
{
	char *dot = assignment.section ? name + strlen(assignment.section) : strrchr(name, '.');
	enum section_kind kind = SECTION_BUILT_IN;

	if (*name == '/' && (!dot || (!assignment.section && strchr(dot, '/'))))
		return error_set(error, -ENOENT,
				 "'%.200s' is a path with no key; write %.200s.mailbox or the like",
				 name, name);
	if (dot) {
		*dot = '\0';
		if (section_classify(name, &kind, error) < 0)
			return -EINVAL;
		assignment.section = name;
		assignment.name = dot + 1;
		if (kind != SECTION_BUILT_IN)
			return entries_add(&config->entries, kind, &assignment, error);
		*dot = '.';
	}
	assignment.name = name;
	return assign_built_in(config, assignment, error);
}

int config_assign(brant_config *config, struct assignment assignment, brant_error *error)
{
	char *value = strdup(assignment.value);
	char *name;
	int rc;

	if (!value || asprintf(&name, "%s%s%s", assignment.section ?: "",
			       assignment.section ? "." : "", assignment.name) < 0) {
		free(value);
		return error_set(error, -ENOMEM, "out of memory for the config");
	}
	assignment.value = text_trim(value);
	rc = assign_by_name(config, assignment, name, error);
	free(name);
	free(value);
	return rc;
}

void config_begin_file(brant_config *config)
{
	memset(config->lines, 0, sizeof(config->lines));
	config->entries.file_start = config->entries.count;
}

int brant_config_set(brant_config *config, const char *key, const char *value, brant_error *error)
{
	return config_assign(config, (struct assignment){ .name = key, .value = value }, error)
		       ?: config_note_source(config, key, value, error);
}

int config_note_source(brant_config *config, const char *key, const char *value, brant_error *error)
{
	struct source *sources =
		reallocarray(config->sources, config->source_count + 1, sizeof(*sources));
	struct source source = { 0 };

	config->sources = sources ?: config->sources;
	if (!sources || text_replace(&source.key, key) < 0 ||
	    text_replace(&source.value, value) < 0) {
		free(source.key);
		return error_set(error, -ENOMEM, "out of memory for the config");
	}
	sources[config->source_count++] = source;
	return 0;
}

static int repeat(brant_config *config, const struct source *source, brant_error *error)
{
	struct stat status;

	if (source->key)
		return brant_config_set(config, source->key, source->value, error);
	/* A pipe that has been read would seem to ask for every default. */
	if (stat(source->value, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL,
				 "the config file %s cannot be read again; use a regular file",
				 source->value);
	return brant_config_read(config, source->value, error);
}

int config_read_again(const brant_config *config, brant_config **fresh, brant_error *error)
{
	int rc = 0;

	*fresh = brant_config_create();
	if (!*fresh)
		return error_set(error, -ENOMEM, "out of memory for the config");
	for (size_t i = 0; rc == 0 && i < config->source_count; i++)
		rc = repeat(*fresh, &config->sources[i], error);
	return rc;
}

brant_config *brant_config_create(void)
{
	brant_config *config = calloc(1, sizeof(*config));

	for (size_t i = 0; config && i < config_key_count; i++)
		value_reset(field_of(config, &config_keys[i]), &config_keys[i]);
	return config;
}

void brant_config_destroy(brant_config *config)
{
	for (size_t i = 0; config && i < config_key_count; i++) {
		value_reset(field_of(config, &config_keys[i]), &config_keys[i]);
		free(config->origins[i]);
	}
	for (size_t i = 0; config && i < config->source_count; i++) {
		free(config->sources[i].key);
		free(config->sources[i].value);
	}
	if (config) {
		entries_clear(&config->entries);
		free(config->sources);
	}
	free(config);
}

brant_config *config_copy(const brant_config *config)
{
	brant_config *copy = brant_config_create();
	int rc = copy ? entries_copy(&copy->entries, &config->entries) : -ENOMEM;

	for (size_t i = 0; rc == 0 && i < config_key_count; i++) {
		const struct config_key *key = &config_keys[i];

		rc = value_copy(field_of(copy, key), field_of(config, key), key)
			     ?: text_replace(&copy->origins[i], config->origins[i]);
	}
	for (size_t i = 0; rc == 0 && i < config->source_count; i++)
		rc = config_note_source(copy, config->sources[i].key, config->sources[i].value,
					NULL);
	if (rc == 0)
		return copy;
	brant_config_destroy(copy);
	return NULL;
}

int config_blame(const brant_config *config, const char *name, int code, brant_error *error)
{
	const struct config_key *key = config_key_find(name, NULL);

	return origin_blame(key ? config->origins[key - config_keys] : NULL, code, error);
}
