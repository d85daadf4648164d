/* Prints the table of keys for people. docs/configuration.md holds a copy, which a test checks. */
#include <string.h>

#include "mgmt/config/section.h"

const char *config_key_form(const struct config_key *key, char text[KEY_TEXT_BYTES])
{
	char min[QUANTITY_TEXT_BYTES], max[QUANTITY_TEXT_BYTES];

	*text = '\0';
	for (size_t i = 0; key->kind == KEY_CHOICE && key->words[i]; i++)
		snprintf(text + strlen(text), KEY_TEXT_BYTES - strlen(text), "%s`%s`",
			 i ? ", " : "", key->words[i]);
	if (key->kind == KEY_NUMBER)
		snprintf(text, KEY_TEXT_BYTES, "%s to %s",
			 quantity_format(key->quantity, key->min, min),
			 quantity_format(key->quantity, key->max, max));
	if (key->kind == KEY_TEXT || key->kind == KEY_LIST)
		snprintf(text, KEY_TEXT_BYTES, "%s%s", key->form,
			 key->kind == KEY_LIST ? ", ..." : "");
	return text;
}

const char *config_key_default(const struct config_key *key, char text[KEY_TEXT_BYTES])
{
	if (key->unset || key->kind == KEY_TEXT || key->kind == KEY_LIST)
		return key->unset ?: "None";
	if (key->kind == KEY_NUMBER)
		return quantity_format(key->quantity, key->fallback, text);
	snprintf(text, KEY_TEXT_BYTES, "`%s`", key->words[key->fallback]);
	return text;
}

static void print_rows(FILE *out, const char *prefix, struct key_table table)
{
	for (const struct config_key *key = table.keys; key < table.keys + table.count; key++) {
		char text[KEY_TEXT_BYTES];

		fprintf(out, "| `%s%s`", prefix, key->name);
		if (key->flag)
			fprintf(out, ", `--%s`", key->flag);
		fputs(" | ", out);
		for (const char *at = config_key_form(key, text); *at; at++)
			fprintf(out, *at == '|' ? "\\%c" : "%c", *at);
		fprintf(out, " | %s | %s |\n", config_key_default(key, text), key->help);
	}
}

void config_keys_print(FILE *out)
{
	fputs("| Key, flag | Value | Default | Meaning |\n|---|---|---|---|\n", out);
	print_rows(out, "", (struct key_table){ config_keys, config_key_count });
	print_rows(out, DISPATCHER_PREFIX "NAME.", dispatcher_keys);
	print_rows(out, "/PATH.", path_keys);
}
