/*
 * Modules: what brantd loads from a shared object, and what a program starts from its own main.
 * One that was built with the headers of a later minor version than the library's is refused.
 */
#ifndef BRANT_MODULE_H
#define BRANT_MODULE_H

#include <brant/send.h> /* It declares messages, without which a module has no list of them. */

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

/** What a setting holds, with the type of its field. Texts last as long as the system. */
typedef enum brant_setting_kind {
	BRANT_SETTING_TEXT = 1, /* const char *, or NULL */
	BRANT_SETTING_PATH,     /* The same. A relative one starts from the config file's folder. */
	BRANT_SETTING_LIST,     /* brant_texts, empty by default */
	BRANT_SETTING_COUNT,    /* uint64_t */
	BRANT_SETTING_SIZE,     /* uint64_t, in bytes */
	BRANT_SETTING_DURATION, /* uint64_t, in nanoseconds */
	BRANT_SETTING_SWITCH,   /* bool */
	BRANT_SETTING_CHOICE,   /* unsigned or an enum: the index among `words` */
} brant_setting_kind;

typedef struct brant_texts {
	const char *const *items;
	size_t count;
} brant_texts;

/** BRANT_TEXTS("Accept", "text/plain") is a `brant_texts`. */
#define BRANT_TEXTS(...)                                      \
	((brant_texts){ (const char *const[]){ __VA_ARGS__ }, \
			sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(const char *) })

/** One key of a module's config section, and one field of its state. Use BRANT_SETTING. */
typedef struct brant_setting {
	const char *name; /* Lower-case letters, digits and '_'. */
	uint32_t kind;
	uint32_t offset;

	const char *text; /* The default of a text or a path. */
	uint64_t number;  /* The default of any other kind. */
	uint64_t min;
	uint64_t max;             /* 0 for no limit. */
	const char *const *words; /* Of a choice. Ends with NULL. */
	/** For a text, a path or an item of a list. @return NULL, or how to write a right one. */
	const char *(*check)(const char *text);
	uint64_t is_secret; /* Then `brantctl config show` hides its value. */

	const void *reserved[3];
} brant_setting;

/**
 * BRANT_SETTING(struct web, timeout_ns, DURATION, "timeout", .number = BRANT_SECONDS(5))
 * It does not compile if the field's type is not the kind's.
 */
#define BRANT_SETTING(state, field, setting_kind, ...)                               \
	{                                                                            \
		.kind = BRANT_SETTING_##setting_kind,                                \
		.offset = _Generic(((state *)0)->field, BRANT_##setting_kind##_TYPE_ \
				   : offsetof(state, field)),                        \
		.name = __VA_ARGS__                                                  \
	}
#define BRANT_TEXT_TYPE_ const char *
#define BRANT_PATH_TYPE_ const char *
#define BRANT_LIST_TYPE_ brant_texts
#define BRANT_COUNT_TYPE_ uint64_t
#define BRANT_SIZE_TYPE_ uint64_t
#define BRANT_DURATION_TYPE_ uint64_t
#define BRANT_SWITCH_TYPE_ bool
#define BRANT_CHOICE_TYPE_ unsigned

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
	/**
	 * Runs at shutdown if `start` succeeded: after the actors have stopped, and before the stop
	 * of any module that started earlier. It may log, but can spawn nothing.
	 */
	void (*stop)(brant_ctx *ctx, void *state);
	size_t state_size;             /* Each system has its own. Zeros, but for the settings. */
	const brant_setting *settings; /* Ends with a zeroed one. */
	const struct brant_journal_backend *journal; /* See <brant/journal.h>. */
	uint64_t built_with;                         /* The BRANT_VERSION of its headers. */
} brant_module;

/**
 * The state of the module called @p name in the context's system, from just before its `start`
 * until the system ends; or NULL. It never moves. Actors on all workers share it, so what they
 * change in it must be atomic or locked. It is reset before each later `start`, when the node
 * starts again as a new incarnation. Thread: any.
 */
BRANT_API void *brant_module_state(const brant_ctx *ctx, const char *name);

/**
 * Define `const brant_module NAME_module`, at most once in a source file:
 *
 *     BRANT_MODULE(echo, echo_start);
 *     BRANT_MODULE(web, web_start, .stop = web_stop, .state_size = sizeof(struct web),
 *                  .settings = web_settings);
 */
#define BRANT_MODULE(id, ...)                                               \
	BRANT_API extern const brant_module id##_module;                    \
	const brant_module id##_module = {                                  \
		.abi_version = BRANT_ABI_VERSION,                           \
		.size = sizeof(brant_module),                               \
		.built_with = BRANT_VERSION,                                \
		.name = #id,                                                \
		.messages = { brant_messages_begin_, brant_messages_end_ }, \
		.start = __VA_ARGS__,                                       \
	};                                                                  \
	BRANT_API __attribute__((weak)) const brant_module *const brant_module_entry = &id##_module

#endif
