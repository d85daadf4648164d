/* Between elements and a run of bytes, for files and sockets. */
#ifndef BRANT_CONNECTORS_BYTES_H
#define BRANT_CONNECTORS_BYTES_H

#include <sys/uio.h>

#include <brant/connector.h>

struct reader {
	bool lines;
	char *bytes;
	size_t capacity;
	size_t start; /* Of what is not yet an element. */
	size_t searched;
	size_t end;
};

/*
 * Read the next element, and add the bytes that it took to `*offset`, which is 0 at the start.
 * @return 1; 0 at the end, where part of a line may be left; or a negative errno.
 */
int reader_next(brant_connection *connection, struct reader *reader, int descriptor,
		brant_item *element, uint64_t *offset);
/* Make an element of the line that has no end. @return Whether there is one. */
bool reader_take_rest(struct reader *reader, brant_item *element, uint64_t *offset);
void reader_clear(brant_connection *connection, struct reader *reader);

/* How far the elements that a sink was offered have been written. */
struct writer {
	bool lines;
	size_t whole;
	size_t part_bytes; /* Of the next. */
};

#define WRITER_PIECES_MAX 1024

/*
 * Point at what to write next. It stops before a line that holds a line's end.
 * @return How many pieces; or -EINVAL, and a failed stream, once that line is the first element.
 */
int writer_gather(brant_connection *connection, const struct writer *writer,
		  const brant_item *elements, size_t count, struct iovec pieces[WRITER_PIECES_MAX]);
void writer_advance(struct writer *writer, const brant_item *elements, size_t count, size_t bytes);

#endif
