/* Modules in shared objects. */
#ifndef MGMT_NODE_MODULES_H
#define MGMT_NODE_MODULES_H

#include <pthread.h>
#include <stdatomic.h>

#include <brant/system.h>

struct loaded_module {
	void *handle; /* NULL if it is linked into the program. */
	const brant_module *module;
	_Atomic bool is_started;
	_Atomic bool has_failed; /* It stays loaded, since it may have left actors or types. */
	struct loaded_module *_Atomic next;
	char file[]; /* Empty if it is linked. dladdr() would wait for any dlopen() under way. */
};

/** The list only grows, so that anyone may walk it without waiting for a module's start. */
struct module_set {
	pthread_mutex_t lock; /* Held by whoever loads. */
	struct loaded_module *_Atomic first;
};

/** Its description, with zeros for what the module's version of the struct lacks. */
brant_module modules_describe(const struct loaded_module *loaded);
/** Load a module's file and register its types, but do not start it. Before the node runs. */
int modules_open(struct module_set *set, brant_system *system, const char *name_or_file,
		 brant_module *module, brant_error *error);
/** The same for a module that is linked into the program. */
int modules_adopt(struct module_set *set, brant_system *system, const brant_module *linked,
		  brant_module *module, brant_error *error);
/** Start those, in order, up to the first that fails. */
int modules_start_opened(struct module_set *set, brant_system *system, brant_error *error);
/** As brant_node_load(). */
int modules_load(struct module_set *set, brant_system *system, const char *name_or_file,
		 brant_error *error);
/** Call once the system has been destroyed. */
void modules_unload(struct module_set *set);

#endif
