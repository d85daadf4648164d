/*
 * Sections with names of the user's choice: for a dispatcher, for a path and for a module. A config
 * keeps their lines as text, since a module's keys are not known until it is loaded.
 */
#ifndef MGMT_CONFIG_SECTION_H
#define MGMT_CONFIG_SECTION_H

#include "mgmt/config/text.h"
#include "mgmt/config/value.h"

#define SECTION_ENTRIES_MAX 4096
#define DISPATCHER_PREFIX "dispatcher."

enum section_kind {
	SECTION_BUILT_IN,
	SECTION_DISPATCHER,
	SECTION_PATH,
	SECTION_MODULE,
};

struct entry {
	enum section_kind kind;
	struct assignment assignment; /* It owns its texts, and `name` has no section in it. */
};

struct entries {
	struct entry *items;
	size_t count;
	size_t file_start; /* The first that came from the file being read. */
};

struct section_value {
	union {
		uint64_t number;
		char *text;
		struct text_list list;
	};
	bool is_set;
	const char *origin;
};

/** One section's values, parsed. Its name and its origins are borrowed from the entries. */
struct section {
	struct section *next;
	const char *name;
	const char *origin; /* Of its first line. */
	size_t key_count;
	struct config_key *keys;
	struct section_value values[];
};

/** Find what kind of section @p name is. @return 0, or -EINVAL if it can be none. */
int section_classify(const char *name, enum section_kind *kind, brant_error *error);

/** Keep a copy of @p assignment, checked if its keys are known. @return As brant_config_set(). */
int entries_add(struct entries *entries, enum section_kind kind,
		const struct assignment *assignment, brant_error *error);
/** @return 0 or -ENOMEM. */
int entries_copy(struct entries *to, const struct entries *from);
void entries_clear(struct entries *entries);
bool entry_is_in(const struct entry *entry, enum section_kind kind, const char *section);

/**
 * Parse the entries of the section @p name, and put the result in front of `*list`, which is to
 * be freed after a failure too. @return 0, -ENOENT, -EINVAL or -ENOMEM.
 */
int section_read(const struct entries *entries, enum section_kind kind, const char *name,
		 struct key_table table, struct section **list, brant_error *error);
void sections_free(struct section *list);

/** Put @p origin, unless it is NULL, in front of @p error if @p code is negative. @return That. */
int origin_blame(const char *origin, int code, brant_error *error);

#endif
