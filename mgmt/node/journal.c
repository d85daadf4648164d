#include "mgmt/node/journal.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "actors/persistence/memory.h"
#include "dataplane/error.h"
#include "remoting/cluster/sharding.h"

#define SCHEME_MAX 63

static const brant_journal_backend *offered_by(const struct module_set *modules, const char *scheme)
{
	for (const struct loaded_module *at = atomic_load(&modules->first); at;
	     at = atomic_load(&at->next)) {
		brant_module module;

		if (options_read(&module, sizeof(module), at->module, at->module->size) == 0 &&
		    module.journal && strcmp(module.journal->scheme, scheme) == 0)
			return module.journal;
	}
	return NULL;
}

/* One that ships with Brant is a module with its scheme's name. */
static int find_backend(brant_node *node, const char *url, const brant_journal_backend **backend,
			brant_error *error)
{
	char scheme[SCHEME_MAX + 1];
	brant_module module;
	int rc = 0;

	snprintf(scheme, sizeof(scheme), "%.*s", (int)strcspn(url, ":"), url);
	if (strcmp(scheme, "postgres") == 0)
		snprintf(scheme, sizeof(scheme), "postgresql");
	*backend = strcmp(scheme, memory_backend.scheme) == 0
			   ? &memory_backend
			   : offered_by(&node->modules, scheme) ?: offered_by(&node->backends, scheme);
	if (!*backend) {
		rc = modules_open(&node->backends, node->system, scheme, &module, error);
		*backend = offered_by(&node->backends, scheme);
	}
	if (*backend || (rc < 0 && rc != -ENOENT))
		return *backend ? 0 : rc;
	return error_set(error, -ENOENT,
			 "there is no journal of the kind '%s'; write memory:, leveldb:DIR or a "
			 "postgresql:// URL, or load the module that offers it",
			 scheme);
}

int node_open_store(void *argument, struct store *store, brant_error *error)
{
	brant_node *node = argument;
	const brant_config *config = node->config;
	brant_journal_setup setup = { sizeof(setup), config->journal,
				      config->persistence.timeout_ns };
	char url[PATH_MAX + sizeof("leveldb:/journal")];

	if (!setup.url && !config->data_dir)
		return error_set(error, -EINVAL,
				 "this node has nowhere to keep events; give it --data-dir or "
				 "--journal (data_dir or journal in a config)");
	if (!setup.url) {
		snprintf(url, sizeof(url), "leveldb:%s/journal", config->data_dir);
		setup.url = url;
	}
	return find_backend(node, setup.url, &store->backend, error)
		       ?: store->backend->open(&setup, &store->self, error);
}

int node_check_journal(brant_node *node, brant_error *error)
{
	const char *url = node->config->journal;
	const brant_journal_backend *backend;

	return url ? config_blame(node->config, "journal", find_backend(node, url, &backend, error),
				  error)
		   : 0;
}

int node_open_journal(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	struct journal_config journal = node->platform->journal;
	int rc;

	journal.owner = node;
	journal.readers = config->persistence.readers;
	journal.recoveries_max = config->persistence.recoveries;
	journal.timeout_ns = config->persistence.timeout_ns;
	rc = journal_create(node->system, &journal, error);
	if (rc < 0 || (!config->journal && !config->data_dir))
		return rc;
	return config_blame(config, config->journal ? "journal" : "data_dir",
			    journal_open(node->system, error), error);
}

static bool may_host(const brant_config *config, const brant_entity_type *type)
{
	bool has_role = !type->role;

	for (size_t i = 0; i < config->roles.count && !has_role; i++)
		has_role = strcmp(config->roles.items[i], type->role) == 0;
	return has_role && !type->is_proxy;
}

void node_warn_of_no_journal(brant_node *node)
{
	unsigned index = 0;

	if (node->config->journal || node->config->data_dir || node->client ||
	    node->platform->clock)
		return;
	for (const struct kind *kind; (kind = kinds_next(node->system, &index));)
		if (kind_is_persistent(kind) && may_host(node->config, &kind->type))
			log_write(node->log, BRANT_WARNING, "node",
				  "the entities of %s are persistent, and will "
				  "fail: " NO_JOURNAL_ADVICE,
				  kind->name);
}
