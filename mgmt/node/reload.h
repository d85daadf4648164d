/* Reading a running node's config again, and what the config in force then is. */
#ifndef MGMT_NODE_RELOAD_H
#define MGMT_NODE_RELOAD_H

#include <jansson.h>
#include <pthread.h>

#include "mgmt/config/config.h"

struct reload {
	pthread_mutex_t lock; /* Held through a reload. */
	brant_config *given;  /* As it was before the node completed it. */

	/* Under the node's `settings_lock`. */
	json_t *changes; /* The rows of a listing that reloads have put in force. */
	struct edition_of_config {
		struct edition_of_config *older;
		brant_config *config;
	} * for_modules; /* Newest first. Modules borrow from the one that they started with. */
};

/** Call before the node changes its config. @return 0 or -ENOMEM. */
int reload_open(brant_node *node, brant_error *error);
void reload_close(brant_node *node);
/** The config whose sections a module that starts now gets. Under `settings_lock`. */
const brant_config *reload_module_config(const brant_node *node);

/**
 * As brant_node_reload_config(). `*report` is then {"applied":{...},"needs_restart":{...}}, two
 * listings with the new values.
 */
int node_reload(brant_node *node, json_t **report, brant_error *error);
/** The listing of what is in force. Thread: any. */
json_t *node_list_config(brant_node *node);

#endif
