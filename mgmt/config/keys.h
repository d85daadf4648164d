/* The one table of config keys, behind the checks, the flags, --set and the reference. */
#ifndef MGMT_CONFIG_KEYS_H
#define MGMT_CONFIG_KEYS_H

#include <stdio.h>

#include <brant/base.h>

#include "mgmt/config/quantity.h"

#define CONFIG_DEFAULT_LISTEN "127.0.0.1:7470"

enum key_kind {
	KEY_TEXT,
	KEY_LIST,
	KEY_NUMBER,
	KEY_CHOICE, /* Stored as the word's index. */
};

struct config_key {
	const char *name; /* "key", or "section.key". */
	enum key_kind kind;
	size_t offset; /* Of its field in brant_config. */
	const char *help;
	const char *form;  /* For the reference and --help, such as "IP:PORT". */
	const char *flag;  /* brantd's option that is short for it, or NULL. */
	const char *unset; /* What its absence means, if there is no plain default. */
	bool is_secret;

	/* For a text, and for each item of a list. */
	const char *(*check)(const char *text); /* @return NULL, or how to write a right one. */
	bool (*is_path)(const char *text);
	const char *path_scheme; /* Or else a text that begins with this goes on with a path. */

	/* For a number or a choice. */
	uint64_t fallback;
	enum quantity quantity;
	uint64_t min;
	uint64_t max;
	const char *const *words; /* Ends with NULL. */
};

struct key_table {
	const struct config_key *keys;
	size_t count;
};

enum dispatcher_key {
	DISPATCHER_KEY_LCORES,
	DISPATCHER_KEY_THREADS,
};

enum path_key {
	PATH_KEY_DISPATCHER,
	PATH_KEY_MAILBOX,
	PATH_KEY_MAILBOX_CAPACITY,
	PATH_KEY_STASH_CAPACITY,
	PATH_KEY_URGENT,
	PATH_KEY_DELIVERY,
	PATH_KEY_ROUTER,
	PATH_KEY_POOL_SIZE,
	PATH_KEY_POOL_MIN,
	PATH_KEY_POOL_MAX,
	PATH_KEY_POOL_NODES,
	PATH_KEY_ROUTEES,
	PATH_KEY_MEMBERS,
	PATH_KEY_ROLE,
	PATH_KEY_POOL_PER_MEMBER,
	PATH_KEY_WITHIN,
	PATH_KEY_INTERVAL,
	PATH_KEY_HASH_FIELD,
};

/* The keys of a dispatcher's and of a path's section, in the order of those enums. */
extern const struct key_table dispatcher_keys;
extern const struct key_table path_keys;

extern const struct config_key config_keys[];
extern const size_t config_key_count;

/**
 * Find a key. Case does not matter, and '-' is the same as '_'.
 * @return NULL if there is none, with the nearest one in @p error.
 */
const struct config_key *config_key_find(const char *name, brant_error *error);

#define KEY_TEXT_BYTES 256

/** For people, with literal words in backticks: what the key takes, and what it is by default. */
const char *config_key_form(const struct config_key *key, char text[KEY_TEXT_BYTES]);
const char *config_key_default(const struct config_key *key, char text[KEY_TEXT_BYTES]);

/** Write every key as a Markdown table. */
void config_keys_print(FILE *out);

#endif
