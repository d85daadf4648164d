#include "mgmt/node/reload.h"

#include <errno.h>

#include "dataplane/error.h"
#include "mgmt/config/listing.h"
#include "mgmt/config/settings.h"
#include "mgmt/node/node.h"
#include "mgmt/node/tuning.h"

#define LOG_SOURCE "config"

int reload_open(brant_node *node, brant_error *error)
{
	pthread_mutex_init(&node->reload.lock, NULL);
	node->reload.given = config_copy(node->config);
	node->reload.changes = json_object();
	if (!node->reload.given || !node->reload.changes)
		return error_set(error, -ENOMEM, "out of memory for the config");
	return 0;
}

void reload_close(brant_node *node)
{
	for (struct edition_of_config *at; (at = node->reload.for_modules); free(at)) {
		node->reload.for_modules = at->older;
		brant_config_destroy(at->config);
	}
	brant_config_destroy(node->reload.given);
	json_decref(node->reload.changes);
}

const brant_config *reload_module_config(const brant_node *node)
{
	return node->reload.for_modules ? node->reload.for_modules->config : node->config;
}

static json_t *list_with_changes(brant_node *node, const brant_config *config)
{
	json_t *listing = config_list(config), *changes;

	pthread_mutex_lock(&node->settings_lock);
	changes = json_deep_copy(node->reload.changes);
	pthread_mutex_unlock(&node->settings_lock);
	json_object_update_new(listing, changes);
	return listing;
}

json_t *node_list_config(brant_node *node)
{
	return list_with_changes(node, node->config);
}

static bool lists_new_module(const brant_node *node, const brant_config *fresh)
{
	const struct text_list *old = &node->config->modules;

	for (size_t i = 0; i < fresh->modules.count; i++) {
		bool is_new = true;

		for (size_t j = 0; j < old->count && is_new; j++)
			is_new = strcmp(old->items[j], fresh->modules.items[i]) != 0;
		if (is_new)
			return true;
	}
	return false;
}

/* As at a start, but a module that was listed since is not loaded to check its section. */
static int check_sections(brant_node *node, const brant_config *fresh, brant_error *error)
{
	struct text_list names = { 0 };
	int rc = 0;

	for (const struct loaded_module *at = atomic_load(&node->modules.first); at && rc == 0;
	     at = atomic_load(&at->next)) {
		brant_module module = modules_describe(at);
		struct section *sections = NULL;

		/* Its next build may have other settings. */
		if (at->has_failed)
			continue;
		rc = text_list_add(&names, module.name) < 0
			     ? error_set(error, -ENOMEM, "out of memory for the config")
			     : settings_read(fresh, &module, NULL, &sections, error);
		sections_free(sections);
	}
	if (rc == 0 && !lists_new_module(node, fresh))
		rc = settings_check_owners(fresh, &names, error);
	text_list_clear(&names);
	return rc;
}

static bool is_for_later_module(brant_node *node, const char *key)
{
	enum section_kind kind = SECTION_BUILT_IN;
	char section[BRANT_PATH_MAX];

	snprintf(section, sizeof(section), "%.*s", (int)strcspn(key, "."), key);
	if (strchr(key, '.') && strncmp(key, DISPATCHER_PREFIX, strlen(DISPATCHER_PREFIX)) != 0)
		section_classify(section, &kind, NULL);
	for (const struct loaded_module *at = atomic_load(&node->modules.first); at;
	     at = atomic_load(&at->next))
		if (!at->has_failed && text_is_same_word(at->module->name, section))
			return false;
	return kind == SECTION_MODULE || !strcmp(key, "later_modules");
}

/* The rows of @p fresh that differ from what the node was given, with nulls for keys that are gone.
 */
static json_t *find_differences(brant_node *node, const brant_config *fresh)
{
	json_t *before = list_with_changes(node, node->reload.given), *after = config_list(fresh);
	const char *key;
	json_t *row;
	void *next;

	json_object_foreach(before, key, row)
		if (!json_object_get(after, key))
			json_object_set_new_nocheck(after, key, listing_row(NULL, "default"));
	json_object_foreach_safe(after, next, key,
				 row) if (!strcmp(row_value(row) ?: "",
						  row_value(json_object_get(before, key)) ?: ""))
		json_object_del(after, key);
	json_decref(before);
	return after;
}

static json_t *apply(brant_node *node, brant_config **fresh, const struct layout *layout)
{
	json_t *differences = find_differences(node, *fresh), *row;
	json_t *applied = json_object(), *left = json_object();
	struct edition_of_config *edition = NULL;
	const char *key;

	json_object_foreach(differences, key, row) {
		bool is_later = is_for_later_module(node, key);
		bool is_applied;

		if (is_later && !edition)
			edition = malloc(sizeof(*edition));
		is_applied = is_later ? edition != NULL : tuning_apply(node, *fresh, layout, key);
		json_object_set_nocheck(is_applied ? applied : left, key, row);
		log_write(node->log, is_applied ? BRANT_INFO : BRANT_WARNING, LOG_SOURCE,
			  is_applied ? "%s has changed" : "%s changes only at a restart", key);
	}
	json_decref(differences);
	pthread_mutex_lock(&node->settings_lock);
	json_object_update_new(node->reload.changes, json_deep_copy(applied));
	if (edition) {
		*edition = (struct edition_of_config){ node->reload.for_modules, *fresh };
		node->reload.for_modules = edition;
		*fresh = NULL;
	}
	pthread_mutex_unlock(&node->settings_lock);
	return json_pack("{s:o, s:o}", "applied", applied, "needs_restart", left);
}

int node_reload(brant_node *node, json_t **report, brant_error *error)
{
	struct layout layout = { 0 };
	brant_config *fresh = NULL;
	brant_error cause;
	int rc;

	pthread_mutex_lock(&node->reload.lock);
	rc = config_read_again(node->reload.given, &fresh, &cause)
		     ?: (fresh->client ? 0 : config_check(fresh, &cause))
		     ?: layout_read(&layout, &fresh->entries,
				    MAX(fresh->lcores, brant_system_lcores(node->system)), &cause)
		     ?: check_sections(node, fresh, &cause)
		     ?: tuning_check(node, fresh, &cause);
	*report = rc == 0 ? apply(node, &fresh, &layout) : NULL;
	layout_free(&layout);
	brant_config_destroy(fresh);
	pthread_mutex_unlock(&node->reload.lock);
	if (rc == 0)
		return 0;
	log_write(node->log, BRANT_ERROR, LOG_SOURCE, "the config stays as it was: %s", cause.text);
	return error_set(error, rc, "%s", cause.text);
}

int brant_node_reload_config(brant_node *node, brant_error *error)
{
	json_t *report;
	int rc = node_reload(node, &report, error);
	int left = (int)json_object_size(json_object_get(report, "needs_restart"));

	json_decref(report);
	return rc ?: left;
}
