#include "mgmt/brantctl/table.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include <brant/actor.h>

#include "dataplane/util.h"
#include "mgmt/config/text.h"

#define CELL_BYTES BRANT_PATH_MAX
#define COLUMNS_MAX 16
#define INDENT 2
#define GAP 2
#define SIZE_SUFFIX "_bytes"

static bool is_size(const char *key)
{
	const char *suffix = strrchr(key, '_');

	return suffix && !strcmp(suffix, SIZE_SUFFIX);
}

static const char *format_label(const char *key, char label[CELL_BYTES])
{
	size_t size = strlen(key) - (is_size(key) ? strlen(SIZE_SUFFIX) : 0);

	snprintf(label, CELL_BYTES, "%.*s", (int)size, key);
	return text_make_printable(label);
}

static const char *format_words(json_t *words, char cell[CELL_BYTES])
{
	json_t *word;
	size_t i;

	snprintf(cell, CELL_BYTES, "none");
	json_array_foreach(words, i, word) {
		size_t used = i ? strlen(cell) : 0;

		snprintf(cell + used, CELL_BYTES - used, "%s%s", i ? ", " : "",
			 json_is_string(word) ? json_string_value(word) : "-");
	}
	return text_make_printable(cell);
}

static const char *format_cell(const char *key, json_t *value, char cell[CELL_BYTES])
{
	if (json_is_boolean(value))
		return json_is_true(value) ? "yes" : "no";
	if (json_is_array(value) || (json_is_object(value) && !json_object_size(value)))
		return format_words(value, cell);
	if (json_is_integer(value) && is_size(key))
		snprintf(cell, CELL_BYTES, "%.1f MiB", json_number_value(value) / (double)MIB(1));
	else if (json_is_integer(value))
		snprintf(cell, CELL_BYTES, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else
		snprintf(cell, CELL_BYTES, "%s",
			 json_is_string(value) ? json_string_value(value) : "-");
	return text_make_printable(cell);
}

/* Row -1 is the heading. With @p measuring it only widens @p widths. */
static void lay_out_row(json_t *rows, ssize_t row, int widths[COLUMNS_MAX], int indent,
			bool measuring)
{
	json_t *first = json_array_get(rows, 0), *unused;
	size_t column = 0;
	int padding = indent;
	const char *key;

	json_object_foreach(first, key, unused) {
		char buffer[CELL_BYTES];
		const char *cell =
			row < 0 ? format_label(key, buffer)
				: format_cell(key, json_object_get(json_array_get(rows, row), key),
					      buffer);

		if (column == COLUMNS_MAX)
			break;
		for (char *at = buffer; row < 0 && *at; at++)
			*at = (char)toupper((unsigned char)*at);
		widths[column] = MAX(widths[column], (int)strlen(cell));
		if (!measuring)
			printf("%*s%s", padding, "", cell);
		padding = widths[column++] - (int)strlen(cell) + GAP;
	}
	if (!measuring)
		putchar('\n');
}

static void print_rows(json_t *rows, int indent)
{
	ssize_t count = (ssize_t)json_array_size(rows);
	int widths[COLUMNS_MAX] = { 0 };

	for (ssize_t row = -1; row < count; row++)
		lay_out_row(rows, row, widths, indent, true);
	for (ssize_t row = -1; row < count; row++)
		lay_out_row(rows, row, widths, indent, false);
}

static bool is_section(json_t *value)
{
	return json_object_size(value) || json_is_object(json_array_get(value, 0));
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth. */
static void print_members(json_t *object, int indent)
{
	char label[CELL_BYTES], cell[CELL_BYTES];
	const char *key;
	json_t *value;
	int width = 0;

	json_object_foreach(object, key, value)
		if (!is_section(value))
			width = MAX(width, (int)strlen(format_label(key, label)));
	json_object_foreach(object, key, value) {
		printf("%*s", indent, "");
		if (!is_section(value)) {
			printf("%-*s%s\n", width + GAP, format_label(key, label),
			       format_cell(key, value, cell));
			continue;
		}
		puts(format_label(key, label));
		if (json_is_object(value))
			print_members(value, indent + INDENT);
		else
			print_rows(value, indent + INDENT);
	}
}

void table_print(json_t *object)
{
	print_members(object, 0);
}

void table_print_rows(json_t *rows)
{
	if (json_array_size(rows))
		print_rows(rows, 0);
}
