#include "bytes.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define CHUNK_BYTES (64 << 10)
#define UTF8_MARK "\xef\xbb\xbf"
#define LINE_EXTRA_BYTES 4 /* What a line may lose: the mark, and a CR. */

static bool starts_with(const char *bytes, size_t size, const char *start)
{
	return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static bool is_utf16(const struct reader *reader)
{
	return starts_with(reader->bytes, reader->end, "\xff\xfe") ||
	       starts_with(reader->bytes, reader->end, "\xfe\xff");
}

/* Move `*offset` past a line, and leave of it what brant_flow_lines() would. */
static void trim_line(brant_item *line, bool has_end, uint64_t *offset)
{
	bool has_mark = !*offset && starts_with(line->data, line->size, UTF8_MARK);

	*offset += line->size + has_end;
	if (has_end && line->size && ((const char *)line->data)[line->size - 1] == '\r')
		line->size--;
	if (has_mark) {
		line->data = (const char *)line->data + strlen(UTF8_MARK);
		line->size -= strlen(UTF8_MARK);
	}
}

static void take(struct reader *reader, brant_item *element, size_t size, size_t skipped)
{
	*element = (brant_item){ .data = reader->bytes + reader->start, .size = size };
	reader->start += size + skipped;
	reader->searched = reader->start;
}

static bool find_element(struct reader *reader, brant_item *element, size_t max_bytes)
{
	const char *end;

	if (reader->start == reader->end)
		return false;
	if (!reader->lines) {
		take(reader, element, MIN(reader->end - reader->start, max_bytes), 0);
		return true;
	}
	end = memchr(reader->bytes + reader->searched, '\n', reader->end - reader->searched);
	reader->searched = reader->end;
	if (end)
		take(reader, element, end - reader->bytes - reader->start, 1);
	return end;
}

static int make_room(brant_connection *connection, struct reader *reader)
{
	size_t capacity = MAX(2 * reader->capacity, CHUNK_BYTES);
	char *bytes;

	if (reader->start) {
		reader->end -= reader->start;
		memmove(reader->bytes, reader->bytes + reader->start, reader->end);
		reader->searched = reader->end;
		reader->start = 0;
	}
	if (reader->end < reader->capacity)
		return 0;
	bytes = brant_realloc(brant_connection_ctx(connection), reader->bytes, capacity);
	if (!bytes)
		return brant_connection_fail(connection, -ENOBUFS, "the memory budget is spent");
	reader->bytes = bytes;
	reader->capacity = capacity;
	return 0;
}

int reader_next(brant_connection *connection, struct reader *reader, int descriptor,
		brant_item *element, uint64_t *offset)
{
	size_t max_bytes = brant_connection_limits(connection)->element_max_bytes;

	while (!find_element(reader, element, max_bytes)) {
		ssize_t size;
		int rc;

		if (reader->end - reader->start > max_bytes + LINE_EXTRA_BYTES)
			return brant_connection_fail(connection, -EMSGSIZE,
						     "a line is over the limit of %zu bytes",
						     max_bytes);
		rc = make_room(connection, reader);
		if (rc < 0)
			return rc;
		size = TEMP_FAILURE_RETRY(read(descriptor, reader->bytes + reader->end,
					       reader->capacity - reader->end));
		if (size <= 0)
			return size ? -errno : 0;
		reader->end += size;
		if (reader->lines && !*offset && is_utf16(reader))
			return brant_connection_fail(connection, -EILSEQ,
						     "the text is in UTF-16; convert it to UTF-8");
	}
	if (reader->lines)
		trim_line(element, true, offset);
	else
		*offset += element->size;
	return 1;
}

bool reader_take_rest(struct reader *reader, brant_item *element, uint64_t *offset)
{
	if (reader->start == reader->end)
		return false;
	take(reader, element, reader->end - reader->start, 0);
	trim_line(element, false, offset);
	return element->size;
}

void reader_clear(brant_connection *connection, struct reader *reader)
{
	if (reader->bytes)
		brant_free(brant_connection_ctx(connection), reader->bytes);
	*reader = (struct reader){ .lines = reader->lines };
}

int writer_gather(brant_connection *connection, const struct writer *writer,
		  const brant_item *elements, size_t count, struct iovec pieces[WRITER_PIECES_MAX])
{
	size_t skipped = writer->part_bytes;
	int used = 0;

	for (size_t i = writer->whole; i < count && used + 2 <= WRITER_PIECES_MAX; i++) {
		const brant_item *element = &elements[i];

		if (writer->lines && !skipped && memchr(element->data, '\n', element->size))
			return i ? used
				 : brant_connection_fail(connection, -EINVAL,
							 "an element holds a line's end");
		pieces[used++] =
			(struct iovec){ (char *)element->data + skipped, element->size - skipped };
		if (writer->lines)
			pieces[used++] = (struct iovec){ "\n", 1 };
		skipped = 0;
	}
	return used;
}

void writer_advance(struct writer *writer, const brant_item *elements, size_t count, size_t bytes)
{
	writer->part_bytes += bytes;
	while (writer->whole < count &&
	       writer->part_bytes >= elements[writer->whole].size + writer->lines)
		writer->part_bytes -= elements[writer->whole++].size + writer->lines;
}
