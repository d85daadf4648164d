#include "mgmt/brantctl/data_print.h"

#include <inttypes.h>
#include <stdlib.h>

#include "dataplane/hex.h"
#include "mgmt/control/spelling.h"

#define INDENT 2
#define GAP 2
#define WIDTH_MAX 40 /* A longer key pushes only its own value along. */

struct row {
	struct value_row head;
	brant_bytes name;
	brant_bytes bytes;
};

static bool row_read(const struct frame *frame, struct row *row)
{
	if (frame->size < sizeof(row->head))
		return false;
	memcpy(&row->head, frame->data, sizeof(row->head));
	row->name = (brant_bytes){ frame->data + sizeof(row->head), row->head.name_size };
	if (frame->size - sizeof(row->head) < row->name.size)
		return false;
	row->bytes = (brant_bytes){ (const char *)row->name.data + row->name.size,
				    frame->size - sizeof(row->head) - row->name.size };
	return row->head.depth < DATA_ROW_DEPTHS && row->bytes.size <= BRANT_DATA_REGISTER_MAX &&
	       row->name.size <= BRANT_DATA_ELEMENT_MAX;
}

bool data_row_is_sound(const struct frame *frame)
{
	struct row row;

	return row_read(frame, &row);
}

/* @p rows is a copy, so nothing is freed. */
static bool row_take(struct bytes *rows, struct row *row)
{
	struct frame frame;

	if (frame_peek(rows, SIZE_MAX, &frame) <= 0 || !row_read(&frame, row))
		return false;
	rows->begin = frame.data + frame.size - rows->data;
	return true;
}

json_t *data_json_bytes(brant_bytes bytes)
{
	json_t *text = json_stringn(bytes.data, bytes.size);
	char *digits = text ? NULL : malloc(2 * bytes.size + 1);

	if (!digits)
		return text;
	hex_write(digits, bytes.data, bytes.size);
	text = json_pack("{s:s%}", "hex", digits, 2 * bytes.size);
	free(digits);
	return text;
}

static json_t *json_of(const struct row *row)
{
	if (!row->head.type)
		return data_json_bytes(row->name);
	if (data_type_is_collection(row->head.type))
		return json_array();
	if (row->head.type == BRANT_FLAG)
		return json_boolean(row->head.number);
	if (row->head.type == BRANT_LWWREGISTER)
		return row->head.number ? data_json_bytes(row->bytes) : json_null();
	return json_integer(row->head.number);
}

json_t *data_rows_json(struct bytes rows)
{
	json_t *values[DATA_ROW_DEPTHS] = { 0 };
	uint16_t types[DATA_ROW_DEPTHS] = { 0 };

	for (struct row row; row_take(&rows, &row);) {
		unsigned depth = row.head.depth;
		json_t *item = values[depth] = json_of(&row);

		types[depth] = row.head.type;
		if (depth && row.head.type)
			item = json_pack("{s:o, s:s*, s:o}", "key", data_json_bytes(row.name),
					 "type",
					 types[depth - 1] == BRANT_ORMAP
						 ? brant_data_type_name(row.head.type)
						 : NULL,
					 "value", item);
		if (depth && json_array_append_new(values[depth - 1], item) < 0) {
			json_decref(values[0]);
			return NULL;
		}
	}
	return values[0];
}

static const char *text_of(brant_bytes bytes)
{
	static char text[4 * BRANT_DATA_REGISTER_MAX + 1];

	return spell_phrase(bytes, text);
}

static int columns_of(const char *text)
{
	int columns = 0;

	for (; *text; text++)
		columns += (*text & 0xc0) != 0x80;
	return columns;
}

static bool is_scalar(const struct row *row)
{
	return row->head.type && !data_type_is_collection(row->head.type);
}

static void print_scalar(const struct row *row)
{
	if (row->head.type == BRANT_FLAG)
		fputs(row->head.number ? "true" : "false", stdout);
	else if (row->head.type == BRANT_LWWREGISTER)
		fputs(text_of(row->bytes), stdout);
	else
		printf("%" PRId64, row->head.number);
}

static int indent_of(const struct row *row)
{
	return (row->head.depth - 1) * INDENT;
}

static int measure(struct bytes rows)
{
	int width = 0;

	for (struct row row; row_take(&rows, &row);)
		if (row.head.depth && is_scalar(&row))
			width = MAX(width, indent_of(&row) + columns_of(text_of(row.name)));
	return MIN(width, WIDTH_MAX);
}

void data_rows_print(struct bytes rows, bool is_raw)
{
	int width = measure(rows);

	for (struct row row; row_take(&rows, &row);) {
		if (is_raw && !row.head.depth && row.head.type == BRANT_LWWREGISTER) {
			fwrite(row.bytes.data, 1, row.bytes.size, stdout);
			return;
		}
		if (row.head.depth) {
			const char *name = text_of(row.name);
			int room = width - indent_of(&row) - columns_of(name);

			printf("%*s%s%*s", indent_of(&row), "", name,
			       is_scalar(&row) ? MAX(room, 0) + GAP : 0, "");
		}
		if (is_scalar(&row))
			print_scalar(&row);
		if (row.head.depth || is_scalar(&row))
			putchar('\n');
	}
}

void data_print_next(brant_bytes last)
{
	const char *text = text_of(last);

	fflush(stdout);
	fprintf(stderr, "For the next page, add: %s--after '",
		strchr(text, '\\') ? "--escaped " : "");
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stderr);
		else
			fputc(*text, stderr);
	fputs("'\n", stderr);
}
