/* Modules: what brantd loads from a shared object, and what a program starts from its own main. */
#ifndef BRANT_MODULE_H
#define BRANT_MODULE_H

#include <brant/context.h>

/** The message types that BRANT_MESSAGE has declared in one program or shared object. */
typedef struct brant_message_list {
	const brant_message_type *const *begin;
	const brant_message_type *const *end;
} brant_message_list;

/* The linker defines these two for each program and shared object. */
extern const brant_message_type *const brant_messages_begin_[] __asm__("__start_brant_messages")
	__attribute__((visibility("hidden")));
extern const brant_message_type *const brant_messages_end_[] __asm__("__stop_brant_messages")
	__attribute__((visibility("hidden")));

/** Make one with BRANT_MODULE. It must outlive the system that runs it. */
typedef struct brant_module {
	uint32_t abi_version;
	uint32_t size;
	const char *name;
	brant_message_list messages;
	/**
	 * Spawns the module's top-level actors, with the context of an attached thread.
	 * @return 0, or a negative errno that fails the start.
	 */
	int (*start)(brant_ctx *ctx);
} brant_module;

/** Define `const brant_module NAME_module`, at most once in a source file. */
#define BRANT_MODULE(id, ...)                                               \
	BRANT_API extern const brant_module id##_module;                    \
	const brant_module id##_module = {                                  \
		.abi_version = BRANT_ABI_VERSION,                           \
		.size = sizeof(brant_module),                               \
		.name = #id,                                                \
		.messages = { brant_messages_begin_, brant_messages_end_ }, \
		.start = __VA_ARGS__,                                       \
	};                                                                  \
	BRANT_API __attribute__((weak)) const brant_module *const brant_module_entry = &id##_module

#endif
