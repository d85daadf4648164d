/*
 * Running a node inside your own program:
 *
 *     brant_node *node;
 *     brant_error error;
 *
 *     if (brant_node_start(NULL, &node, &error) < 0)
 *             errx(1, "%s", error.text);
 *     brant_attach(brant_node_system(node), &ctx);
 *     ...
 *     brant_detach(ctx);
 *     brant_node_stop(node);
 *
 * A node that its peers shut out starts again by itself, as a new incarnation: every actor stops,
 * and the modules start anew. The node, its system and attached contexts stay valid; refs do not.
 *
 * Errors are negative errno values, explained in `error`, which may be NULL.
 */
#ifndef BRANT_NODE_H
#define BRANT_NODE_H

#include <brant/system.h>

/** A node's settings, with the keys of brantd's config file. Thread: one at a time. */
typedef struct brant_config brant_config;
/** A running node. */
typedef struct brant_node brant_node;

/** Every key at its default. Ownership: the caller's. @return NULL without memory. */
BRANT_API brant_config *brant_config_create(void);
/** NULL is harmless. */
BRANT_API void brant_config_destroy(brant_config *config);

/**
 * Set a key, such as "lcores", "memory.budget" or "/user/a.mailbox". A list has commas between its
 * items, and an empty value restores the default. A module's key, such as "web.listen", is checked
 * when the module is loaded. Ownership: both strings are copied.
 * @return 0, -ENOENT for an unknown key, -EINVAL for a wrong value, or -ENOMEM.
 */
BRANT_API int brant_config_set(brant_config *config, const char *key, const char *value,
			       brant_error *error);

/**
 * Set the keys that the config file at @p path names.
 * @return 0; -EINVAL for a wrong line, with the lines before it applied; or why it cannot be read.
 */
BRANT_API int brant_config_read(brant_config *config, const char *path, brant_error *error);

/**
 * Make the checks of a start, but start nothing and open no port or store. It loads the modules, to
 * check their sections. Thread: any but a node's own. @return As brant_node_start().
 */
BRANT_API int brant_config_check(const brant_config *config, brant_error *error);

/**
 * Start a node and the modules that its config lists. With a NULL @p config every key has its
 * default. Without `listen` the node has no remoting, and without `control` no control socket.
 * A process may run several nodes, at once or in turn. Signals stay the program's own.
 * Thread: any but a node's own. Ownership: @p config is copied. End it with brant_node_stop().
 * @return 0, or a negative errno, such as -EINVAL for a wrong config. That leaves nothing behind.
 */
BRANT_API int brant_node_start(const brant_config *config, brant_node **node, brant_error *error);

/** The system, for brant_attach(). Thread: any. Ownership: the node's, until it stops. */
BRANT_API brant_system *brant_node_system(brant_node *node);

/**
 * Load a module and start it. @p module is a file if it has a '/' or ends in ".so", and otherwise
 * the name of one that ships with Brant. For a module that is linked into the program, use
 * brant_module_start(). Either way, one that the config has a section for is in `later_modules`.
 * Thread: any but a node's own.
 * @return As brant_module_start(); also -ENOENT if there is no such module, -ENOEXEC if the file
 *         is not one, and -EEXIST if it is already loaded.
 */
BRANT_API int brant_node_load(brant_node *node, const char *module, brant_error *error);

/**
 * Read `key_file` again, and use its one or two keys from now on. Sessions go on, and the outcome
 * is logged. Thread: any but a node's own.
 * @return 0; or, with nothing changed, -EINVAL for a wrong file or none, or why it cannot be read.
 */
BRANT_API int brant_node_reload_keys(brant_node *node, brant_error *error);

/**
 * Whether the node is live: no lcore, nor the management thread, has been stuck for
 * `watchdog.live_timeout`. Neither load nor the state of its cluster counts against it.
 * Thread: any, until brant_node_stop() is called. It waits for none of the node's threads.
 * @return 0, or -ETIMEDOUT, and then @p error names what is stuck.
 */
BRANT_API int brant_node_check_live(brant_node *node, brant_error *error);

/**
 * Whether the node is live and serves messages now: it is `up`, or as a client has reached a
 * member. Thread: as brant_node_check_live().
 * @return 0; -EAGAIN, and then @p error says why not; or -ETIMEDOUT if it is not live.
 */
BRANT_API int brant_node_check_ready(brant_node *node, brant_error *error);

/**
 * Make the config again, by the calls that made it and from what its files hold now, and apply the
 * keys that can change while the node runs. The outcome is logged. Thread: any but a node's own.
 * @return How many changed keys need a restart; or, with nothing changed, as brant_config_read().
 */
BRANT_API int brant_node_reload_config(brant_node *node, brant_error *error);

/**
 * Have @p heed called when an operator runs `brantctl leave` for this node, or now if one has. It
 * runs on the node's own thread, so it must only arrange for another to call brant_node_stop().
 * Thread: any but a node's own.
 */
BRANT_API void brant_node_on_leave_request(brant_node *node, void (*heed)(void *argument),
					   void *argument);

/**
 * Leave the cluster, stop every actor and then every module, and free the node. NULL is harmless.
 * Thread: any but a node's own, once every attached thread has detached.
 * @return 0, or -ETIMEDOUT if a handler is stuck; its thread and the node's memory then remain.
 */
BRANT_API int brant_node_stop(brant_node *node);

#endif
