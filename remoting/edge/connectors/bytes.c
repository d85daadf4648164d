#include "bytes.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define CHUNK_BYTES (64 << 10)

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

		if (reader->end - reader->start > max_bytes)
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
	}
	*offset += element->size + reader->lines;
	return 1;
}

bool reader_take_rest(struct reader *reader, brant_item *element)
{
	if (reader->start == reader->end)
		return false;
	take(reader, element, reader->end - reader->start, 0);
	return true;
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
