/* One key's value, parsed as its description says. */
#ifndef MGMT_CONFIG_VALUE_H
#define MGMT_CONFIG_VALUE_H

#include "mgmt/config/keys.h"

/** One `key = value`, from a file, a flag or a program. */
struct assignment {
	const char *section; /* The heading above it in a file, or NULL. */
	const char *name;
	const char *value;
	const char *origin;  /* "FILE:LINE", or NULL. */
	const char *folder;  /* What a relative path starts from, or NULL. */
	unsigned line;       /* 0 outside a file. */
	unsigned first_line; /* Where that file set the key before, or 0. */
};

/* @p field is a `char *`, a `struct text_list` or a `uint64_t`, by the key's kind. */

/** A wrong value changes nothing. @return 0, -EINVAL or -ENOMEM. */
int value_assign(void *field, const struct config_key *key, const struct assignment *assignment,
		 brant_error *error);
/** Free it, and make it the default. */
void value_reset(void *field, const struct config_key *key);
/** @return 0 or -ENOMEM. */
int value_copy(void *to, const void *from, const struct config_key *key);

#endif
