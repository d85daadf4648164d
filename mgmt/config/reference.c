/* Prints the table of keys for people. docs/configuration.md holds a copy, which a test checks. */
#include "mgmt/config/section.h"

static void print_form(FILE *out, const struct config_key *key)
{
	char min[QUANTITY_TEXT_BYTES], max[QUANTITY_TEXT_BYTES];

	switch (key->kind) {
	case KEY_CHOICE:
		for (size_t i = 0; key->words[i]; i++)
			fprintf(out, "%s`%s`", i ? ", " : "", key->words[i]);
		break;
	case KEY_NUMBER:
		fprintf(out, "%s to %s", quantity_format(key->quantity, key->min, min),
			quantity_format(key->quantity, key->max, max));
		break;
	case KEY_TEXT:
	case KEY_LIST:
		for (const char *at = key->form; *at; at++)
			fprintf(out, *at == '|' ? "\\%c" : "%c", *at);
		fputs(key->kind == KEY_LIST ? ", ..." : "", out);
		break;
	}
}

static void print_default(FILE *out, const struct config_key *key)
{
	char text[QUANTITY_TEXT_BYTES];

	if (key->unset)
		fputs(key->unset, out);
	else if (key->kind == KEY_CHOICE)
		fprintf(out, "`%s`", key->words[key->fallback]);
	else if (key->kind == KEY_NUMBER)
		fputs(quantity_format(key->quantity, key->fallback, text), out);
	else
		fputs("None", out);
}

static void print_rows(FILE *out, const char *prefix, struct key_table table)
{
	for (const struct config_key *key = table.keys; key < table.keys + table.count; key++) {
		fprintf(out, "| `%s%s`", prefix, key->name);
		if (key->flag)
			fprintf(out, ", `--%s`", key->flag);
		fputs(" | ", out);
		print_form(out, key);
		fputs(" | ", out);
		print_default(out, key);
		fprintf(out, " | %s |\n", key->help);
	}
}

void config_keys_print(FILE *out)
{
	fputs("| Key, flag | Value | Default | Meaning |\n|---|---|---|---|\n", out);
	print_rows(out, "", (struct key_table){ config_keys, config_key_count });
	print_rows(out, DISPATCHER_PREFIX "NAME.", dispatcher_keys);
	print_rows(out, "/PATH.", path_keys);
}
