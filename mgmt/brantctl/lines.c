#include "mgmt/brantctl/lines.h"

#include <errno.h>
#include <string.h>

#include "mgmt/config/text.h"

#define MARK_BYTES (sizeof(TEXT_BYTE_ORDER_MARK) - 1)

static void take_back_line(struct line_reader *reader)
{
	bytes_consume(&reader->buffer, reader->lent_bytes);
	reader->lent_bytes = 0;
}

int lines_fill(struct line_reader *reader, int fd)
{
	struct bytes *buffer = &reader->buffer;
	ssize_t size;

	take_back_line(reader);
	size = bytes_read(buffer, fd);
	if (size < 0)
		return size == -EAGAIN ? 0 : (int)size;
	reader->is_at_end = size == 0;
	if (!reader->line_count && !reader->is_skipping &&
	    text_is_utf16(buffer->data + buffer->begin, bytes_size(buffer)))
		return -EILSEQ;
	return 0;
}

static bool is_blank(const struct line *line)
{
	for (size_t i = 0; i < line->size; i++)
		if (line->text[i] != ' ' && line->text[i] != '\t')
			return false;
	return true;
}

/* Files that were joined can have a byte order mark on any line. */
static void strip(struct line *line)
{
	if (line->size >= MARK_BYTES && !memcmp(line->text, TEXT_BYTE_ORDER_MARK, MARK_BYTES)) {
		line->text += MARK_BYTES;
		line->size -= MARK_BYTES;
	}
}

static const char *find_line_end(const char *at, const char *end)
{
	for (; at < end; at++)
		if (*at == '\n' || *at == '\r')
			return at;
	return NULL;
}

/* The two halves of a CRLF may come in different reads. */
static void finish_crlf(struct line_reader *reader)
{
	struct bytes *buffer = &reader->buffer;

	if (!reader->is_after_cr || !bytes_size(buffer))
		return;
	reader->is_after_cr = false;
	if (buffer->data[buffer->begin] == '\n')
		bytes_consume(buffer, 1);
}

static bool next_raw_line(struct line_reader *reader, struct line *line)
{
	struct bytes *buffer = &reader->buffer;
	const char *text, *newline;
	size_t size;

	take_back_line(reader);
	finish_crlf(reader);
	size = bytes_size(buffer);
	text = size ? buffer->data + buffer->begin : "";
	newline = find_line_end(text + reader->scanned_bytes, text + size);
	if (!newline && !(reader->is_at_end && (size || reader->is_skipping))) {
		reader->is_skipping |= size > reader->max_bytes + MARK_BYTES;
		if (reader->is_skipping)
			bytes_consume(buffer, size);
		reader->scanned_bytes = bytes_size(buffer);
		return false;
	}
	*line = (struct line){
		.number = ++reader->line_count,
		.is_oversized = reader->is_skipping,
		.text = text,
		.size = newline ? (size_t)(newline - text) : size,
	};
	reader->lent_bytes = line->size + (newline != NULL);
	reader->is_after_cr = newline && *newline == '\r';
	reader->scanned_bytes = 0;
	reader->is_skipping = false;
	return true;
}

bool lines_next(struct line_reader *reader, struct line *line)
{
	while (next_raw_line(reader, line)) {
		strip(line);
		line->is_oversized |= line->size > reader->max_bytes;
		if (line->is_oversized)
			line->size = 0;
		if (line->is_oversized || !is_blank(line))
			return true;
	}
	return false;
}
