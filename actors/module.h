/* A system's modules: their state, and the order in which they stop. */
#ifndef ACTORS_MODULE_H
#define ACTORS_MODULE_H

#include "actors/system.h"

/** Check @p given, copy it to @p module and register its message types. Repeating is harmless. */
int module_admit(brant_system *system, const brant_module *given, brant_module *module,
		 brant_error *error);

/** Put a value into the setting's field. Its kind decides which of the three counts. */
void module_store_setting(void *state, const brant_setting *setting, uint64_t number,
			  const char *text, brant_texts list);

/** Whether any module has yet to be stopped. */
bool modules_are_running(brant_system *system);
/** Stop those, the last first, with a context of the calling thread. */
void modules_stop(brant_ctx *ctx);
/** Start, in their first order, the modules that ran before modules_stop(), until one fails. */
int modules_start_again(brant_ctx *ctx, brant_error *error);
void modules_free(brant_system *system);

#endif
