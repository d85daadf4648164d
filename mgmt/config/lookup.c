/* Finds a key by its name, or the one that was meant. */
#include <string.h>

#include "dataplane/error.h"
#include "mgmt/config/keys.h"
#include "mgmt/config/nearest.h"
#include "mgmt/config/text.h"

static const char *without_section(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

/* A right key in the wrong section is as likely as a slip of the finger. */
static const char *nearest_key(const char *typed)
{
	struct nearest whole = { .typed = typed }, last = { .typed = without_section(typed) };
	const char *owner_of_last = NULL;

	for (size_t i = 0; i < config_key_count; i++) {
		const char *name = config_keys[i].name;

		nearest_offer(&whole, name);
		nearest_offer(&last, without_section(name));
		if (last.best == without_section(name))
			owner_of_last = name;
	}
	if (whole.best && (!last.best || whole.distance <= last.distance + 1))
		return whole.best;
	return owner_of_last ? owner_of_last : whole.best;
}

const struct config_key *config_key_find(const char *name, brant_error *error)
{
	const char *meant;

	for (size_t i = 0; i < config_key_count; i++)
		if (text_is_same_word(name, config_keys[i].name))
			return &config_keys[i];
	meant = nearest_key(name);
	if (!meant)
		error_format(error, "unknown key '%.100s'; brantd --list-keys shows them all",
			     name);
	else if (strchr(name, '.') && !strchr(meant, '.'))
		error_format(error, "unknown key '%.100s'; did you mean '%s', outside any section?",
			     name, meant);
	else
		error_format(error, "unknown key '%.100s'; did you mean '%s'?", name, meant);
	return NULL;
}
