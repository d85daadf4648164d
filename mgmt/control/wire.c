#include "mgmt/control/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct frame_header {
	uint32_t size;
	uint32_t kind;
};

void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}

/* Moves only what a larger consumed part has paid for, so that the cost stays linear. */
static int make_room(struct bytes *bytes, size_t room)
{
	size_t size = bytes_size(bytes), capacity;
	char *data;

	if (bytes->begin && bytes->begin >= size) {
		memmove(bytes->data, bytes->data + bytes->begin, size);
		bytes->begin = 0;
		bytes->end = size;
	}
	if (bytes->capacity - bytes->end >= room)
		return 0;
	capacity = MAX(MAX(bytes->end + room, bytes->capacity * 3 / 2), WIRE_BUFFER_BYTES);
	data = realloc(bytes->data, capacity);
	if (!data)
		return -ENOMEM;
	bytes->data = data;
	bytes->capacity = capacity;
	return 0;
}

void *bytes_extend(struct bytes *bytes, size_t size)
{
	if (make_room(bytes, size) < 0)
		return NULL;
	bytes->end += size;
	return bytes->data + bytes->end - size;
}

void bytes_consume(struct bytes *bytes, size_t size)
{
	bytes->begin += size;
	if (!bytes_size(bytes) && bytes->capacity > WIRE_BUFFER_BYTES)
		bytes_free(bytes);
}

ssize_t bytes_read(struct bytes *bytes, int fd)
{
	ssize_t size;

	if (make_room(bytes, WIRE_BUFFER_BYTES / 4) < 0)
		return -ENOMEM;
	size = read(fd, bytes->data + bytes->end, bytes->capacity - bytes->end);
	if (size < 0)
		return errno == EINTR ? -EAGAIN : -errno;
	bytes->end += size;
	return size;
}

int bytes_send(struct bytes *bytes, int fd)
{
	ssize_t size;

	if (!bytes_size(bytes))
		return 0;
	size = send(fd, bytes->data + bytes->begin, bytes_size(bytes), MSG_DONTWAIT | MSG_NOSIGNAL);
	if (size < 0)
		return errno == EAGAIN ? 0 : -errno;
	bytes_consume(bytes, size);
	return 0;
}

int frame_put_parts(struct bytes *bytes, enum frame_kind kind, const void *head, size_t head_size,
		    const void *data, size_t size)
{
	struct frame_header header = { .size = (uint32_t)(head_size + size), .kind = kind };
	char *at = head_size + size > UINT32_MAX
			   ? NULL
			   : bytes_extend(bytes, sizeof(header) + header.size);

	if (!at)
		return -ENOMEM;
	at = mempcpy(at, &header, sizeof(header));
	if (head_size)
		memcpy(at, head, head_size);
	if (size)
		memcpy(at + head_size, data, size);
	return 0;
}

int frame_put(struct bytes *bytes, enum frame_kind kind, const void *data, size_t size)
{
	return frame_put_parts(bytes, kind, NULL, 0, data, size);
}

int frame_put_json(struct bytes *bytes, enum frame_kind kind, json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT);
	int rc = text ? frame_put(bytes, kind, text, strlen(text)) : -ENOMEM;

	free(text);
	json_decref(value);
	return rc;
}

int frame_peek(const struct bytes *bytes, size_t max_bytes, struct frame *frame)
{
	struct frame_header header;

	if (bytes_size(bytes) < sizeof(header))
		return 0;
	memcpy(&header, bytes->data + bytes->begin, sizeof(header));
	if (header.size > max_bytes)
		return -EMSGSIZE;
	*frame = (struct frame){
		.kind = header.kind,
		.size = header.size,
		.data = bytes->data + bytes->begin + sizeof(header),
	};
	return bytes_size(bytes) - sizeof(header) >= header.size;
}

void frame_consume(struct bytes *bytes, const struct frame *frame)
{
	bytes_consume(bytes, sizeof(struct frame_header) + frame->size);
}
