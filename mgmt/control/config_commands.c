/* Commands for a running node's config and its modules. */
#include <limits.h>

#include "mgmt/config/keys.h"
#include "mgmt/config/listing.h"
#include "mgmt/config/secrets.h"
#include "mgmt/config/settings.h"
#include "mgmt/control/task.h"

static const brant_setting *find_setting(brant_node *node, const char *section, const char *name)
{
	for (const struct loaded_module *at = atomic_load(&node->modules.first); at;
	     at = atomic_load(&at->next)) {
		brant_module module = modules_describe(at);

		for (const brant_setting *setting = module.settings; setting && setting->name;
		     setting++)
			if (!at->has_failed && text_is_same_word(module.name, section) &&
			    !strcmp(setting->name, name))
				return setting;
	}
	return NULL;
}

/* Until a module is loaded, nothing says which of its settings are secret. */
static bool is_secret(brant_node *node, const char *key)
{
	const char *name = strrchr(key, '.');
	char section[BRANT_PATH_MAX];
	const brant_setting *setting;

	if (!name || *key == '/' || !strncmp(key, DISPATCHER_PREFIX, strlen(DISPATCHER_PREFIX)) ||
	    config_key_find(key, NULL))
		return false;
	snprintf(section, sizeof(section), "%.*s", (int)(name - key), key);
	setting = find_setting(node, section, name + 1);
	return !setting || settings_key_of(setting).is_secret;
}

static json_t *show_value(brant_node *node, const char *key, const char *value)
{
	return json_without_secrets(value && is_secret(node, key) ? SECRET_HIDDEN : value);
}

/* It takes @p listing. */
static json_t *show_rows(brant_node *node, json_t *listing)
{
	json_t *rows = json_array(), *row;
	const char *key;

	json_object_foreach(listing, key, row)
		json_array_append_new(
			rows,
			json_pack("{s:o, s:o, s:o}", "key", json_text(key), "value",
				  show_value(node, key, row_value(row)), "from",
				  json_text(json_string_value(json_object_get(row, "from")))));
	json_decref(listing);
	return rows;
}

/* A key that was left open, or has been changed by other means. */
static void settle(json_t *listing, const char *key, const char *value, const char *from)
{
	if (*value && strcmp(row_value(json_object_get(listing, key)) ?: "", value) != 0)
		json_object_set_new(listing, key, listing_row(value, from));
}

static void settle_open_keys(brant_node *node, json_t *listing)
{
	const brant_config *config = node->config;
	char text[PATH_MAX + sizeof("leveldb:/journal")] = "";

	for (unsigned i = 0; !config->cpus && i < node->cpus.count; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%u", i ? "," : "",
			 node->cpus.cpus[i]);
	settle(listing, "cpus", text, "default");
	snprintf(text, sizeof(text), "%u", brant_system_lcores(node->system));
	settle(listing, "lcores", text, "default");
	settle(listing, "cluster", config->cluster ?: REMOTING_DEFAULT_CLUSTER_NAME, "default");
	if (!config->journal && config->data_dir) {
		snprintf(text, sizeof(text), "leveldb:%s/journal", config->data_dir);
		settle(listing, "journal", text, "default");
	}
	settle(listing, "log.level", log_level_name(log_level(node->log)), "set");
}

static void start_show(struct connection *connection, const json_t *request)
{
	brant_node *node = connection->node;
	json_t *listing = node_list_config(node);

	(void)request;
	settle_open_keys(node, listing);
	for (const struct loaded_module *at = atomic_load(&node->modules.first); at;
	     at = atomic_load(&at->next)) {
		brant_module module = modules_describe(at);

		if (!at->has_failed)
			listing_add_defaults(listing, &module);
	}
	connection_answer(connection, show_rows(node, listing));
}

static int reload(brant_node *node, const char *argument, json_t **result, brant_error *error)
{
	int rc = node_reload(node, result, error);
	const char *part;
	json_t *listing;

	(void)argument;
	json_object_foreach(*result, part, listing)
		json_object_set_new(*result, part, show_rows(node, json_incref(listing)));
	return rc;
}

static void start_reload(struct connection *connection, const json_t *request)
{
	(void)request;
	task_start(connection, reload, "", "bad_config");
}

static json_t *describe_module(const struct loaded_module *loaded)
{
	brant_module module = modules_describe(loaded);
	json_t *messages = json_array();

	for (const brant_message_type *const *at = module.messages.begin; at < module.messages.end;
	     at++) {
		json_t *name = json_text((*at)->name), *known;
		bool is_new = (*at)->id >= BRANT_FIRST_USER_ID;
		size_t i;

		json_array_foreach(messages, i, known)
			is_new &= !json_equal(known, name);
		if (is_new)
			json_array_append(messages, name);
		json_decref(name);
	}
	return json_pack("{s:o, s:s, s:o, s:o}", "name", json_text(module.name), "state",
			 atomic_load(&loaded->is_started) ? "started"
			 : loaded->has_failed             ? "failed"
							  : "starting",
			 "file", json_text(loaded->file), "messages", messages);
}

static json_t *describe_modules(brant_node *node)
{
	json_t *rows = json_array();

	for (const struct loaded_module *at = atomic_load(&node->modules.first); at;
	     at = atomic_load(&at->next))
		json_array_append_new(rows, describe_module(at));
	return rows;
}

static void start_list(struct connection *connection, const json_t *request)
{
	(void)request;
	connection_answer(connection, describe_modules(connection->node));
}

static int load(brant_node *node, const char *module, json_t **result, brant_error *error)
{
	int rc = brant_node_load(node, module, error);
	json_t *rows = describe_modules(node);

	*result = json_incref(json_array_get(rows, json_array_size(rows) - 1));
	json_decref(rows);
	log_write(node->log, rc < 0 ? BRANT_ERROR : BRANT_INFO, "node",
		  rc < 0 ? "an operator's module was not loaded: %s"
			 : "an operator has loaded the module %s",
		  rc < 0 ? error->text : module);
	return rc;
}

static void start_load(struct connection *connection, const json_t *request)
{
	task_start(connection, load, text_at(request, "module"), "bad_module");
}

const struct command config_commands[] = {
	{ .name = "config show", .start = start_show },
	{ "config reload", start_reload, task_advance, task_interrupt, task_end },
	{ .name = "module list", .start = start_list },
	{ "module load", start_load, task_advance, task_interrupt, task_end },
	{ 0 },
};
