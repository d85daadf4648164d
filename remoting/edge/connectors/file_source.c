/* Reading a file, following it, and keeping the place in it. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <brant/file.h>

#include "bytes.h"
#include "options.h"

#define POLL_NS BRANT_MS(100)
#define PLACE_BYTES 63 /* Always the same, so one small write replaces it whole. */

/* An inode's number is soon used again, so its time of birth helps to tell files apart. */
struct place {
	uint64_t offset;
	uint64_t inode;
	uint64_t birth_ns;
};

struct file_source {
	const char *path;
	const char *offset_path;
	bool follows;
	int file;
	int offset_file;
	struct place place; /* After the last element. No inode means whichever file is there. */
	struct reader reader;
	bool is_replaced;
};

static int identify(int folder, const char *path, struct statx *status, struct place *place)
{
	if (statx(folder, path, AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) < 0)
		return -errno;
	*place = (struct place){ .inode = status->stx_ino };
	if (status->stx_mask & STATX_BTIME)
		place->birth_ns =
			BRANT_SECONDS(status->stx_btime.tv_sec) + status->stx_btime.tv_nsec;
	return 0;
}

static bool is_same_file(const struct place *a, const struct place *b)
{
	return a->inode == b->inode && a->birth_ns == b->birth_ns;
}

static int fail_for_offset(brant_connection *connection, const struct file_source *self)
{
	return brant_connection_fail(connection, -errno, "cannot keep its offset in %s: %m",
				     self->offset_path);
}

static int load_place(brant_connection *connection, struct file_source *self)
{
	char text[PLACE_BYTES + 2] = "", *end;
	ssize_t size = -1;

	self->offset_file = open(self->offset_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (self->offset_file >= 0)
		size = pread(self->offset_file, text, PLACE_BYTES + 1, 0);
	if (size < 0)
		return fail_for_offset(connection, self);
	if (!text[0] && size <= PLACE_BYTES)
		return 0;
	self->place.offset = strtoull(text, &end, 10);
	self->place.inode = strtoull(end, &end, 10);
	self->place.birth_ns = strtoull(end, &end, 10);
	if (size != PLACE_BYTES || end != text + PLACE_BYTES - 1)
		return brant_connection_fail(connection, -EBADMSG, "%s does not hold an offset",
					     self->offset_path);
	return 0;
}

/* @return 0, or -EAGAIN while it follows a file that is not there. */
static int open_file(brant_connection *connection, struct file_source *self)
{
	struct statx status;
	struct place found = { 0 };
	int rc;

	/* Without O_NONBLOCK, a FIFO would hold the thread up before it could be refused. */
	self->file = open(self->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (self->file < 0)
		return errno == ENOENT && self->follows ? -EAGAIN : -errno;
	rc = identify(self->file, "", &status, &found);
	if (rc < 0)
		return rc;
	if (!S_ISREG(status.stx_mode))
		return brant_connection_fail(connection, -EINVAL, "it is not a regular file");
	if (!self->place.inode && self->place.offset > status.stx_size)
		return brant_connection_fail(connection, -EINVAL,
					     "the offset %" PRIu64 " is past its end",
					     self->place.offset);
	if (!self->place.inode ||
	    (is_same_file(&found, &self->place) && self->place.offset <= status.stx_size))
		found.offset = self->place.offset;
	self->place = found;
	return lseek(self->file, (off_t)found.offset, SEEK_SET) < 0 ? -errno : 0;
}

static int file_connect(brant_connection *connection, void *state)
{
	struct file_source *self = state;

	return self->offset_path ? load_place(connection, self) : 0;
}

static bool is_replaced(const struct file_source *self)
{
	struct statx status;
	struct place found = { 0 };

	return identify(AT_FDCWD, self->path, &status, &found) == 0 &&
	       (!is_same_file(&found, &self->place) ||
		status.stx_size < (uint64_t)lseek(self->file, 0, SEEK_CUR));
}

static int reach_end(brant_connection *connection, struct file_source *self, brant_item *element)
{
	/* Once it is replaced it is read once more, for what was written just before. */
	if (self->follows && !self->is_replaced) {
		self->is_replaced = is_replaced(self);
		return -EAGAIN;
	}
	if (reader_take_rest(&self->reader, element, &self->place.offset))
		return 1;
	if (!self->follows)
		return 0;
	close(self->file);
	reader_clear(connection, &self->reader);
	self->file = -1;
	self->place.offset = 0;
	self->is_replaced = false;
	return -EAGAIN;
}

static int file_read(brant_connection *connection, void *state, brant_item *element,
		     brant_item *receipt)
{
	struct file_source *self = state;
	int rc = self->file < 0 ? open_file(connection, self) : 0;

	if (rc == 0)
		rc = reader_next(connection, &self->reader, self->file, element,
				 &self->place.offset);
	if (rc == 0)
		rc = reach_end(connection, self, element);
	if (rc == -EAGAIN)
		brant_connection_wake_in(connection, POLL_NS);
	*receipt = (brant_item){ .data = &self->place, .size = sizeof(self->place) };
	return rc;
}

/* It is not synced here: an older offset only makes elements come again. */
static int file_acknowledge(brant_connection *connection, void *state, const brant_item *receipts,
			    size_t count)
{
	struct file_source *self = state;
	char text[PLACE_BYTES + 1];
	struct place place;

	if (!count)
		return 0;
	memcpy(&place, receipts[count - 1].data, sizeof(place));
	snprintf(text, sizeof(text), "%-20" PRIu64 " %20" PRIu64 " %20" PRIu64 "\n", place.offset,
		 place.inode, place.birth_ns);
	errno = ENOSPC;
	if (pwrite(self->offset_file, text, PLACE_BYTES, 0) != PLACE_BYTES)
		return fail_for_offset(connection, self);
	return (int)count;
}

static void file_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct file_source *self = state;

	(void)reason;
	if (self->file >= 0)
		close(self->file);
	if (self->offset_file >= 0) {
		fdatasync(self->offset_file);
		close(self->offset_file);
	}
	reader_clear(connection, &self->reader);
}

static const brant_connector plain = { .state_size = sizeof(struct file_source),
				       .read = file_read,
				       .close = file_close };

static const brant_connector keeping_offset = { .state_size = sizeof(struct file_source),
						.connect = file_connect,
						.read = file_read,
						.acknowledge = file_acknowledge,
						.close = file_close };

brant_flow brant_source_file_sized(brant_graph *graph, const brant_file_source_options *given,
				   size_t size)
{
	struct file_source self = { .file = -1, .offset_file = -1 };
	brant_file_source_options options;

	if (!options_take(graph, &options, sizeof(options), given, size) || !options.path)
		return brant_graph_fail(graph, -EINVAL, "a file source needs a path");
	self.path = options_copy_text(graph, options.path);
	self.offset_path = options_copy_text(graph, options.offset_path);
	self.follows = options.follows;
	self.place.offset = options.offset;
	self.reader.lines = options.lines;
	return brant_source_connector(graph, options.offset_path ? &keeping_offset : &plain,
				      &(brant_connector_options){ .label = options.path,
								  .state = &self,
								  .limits = options.limits });
}
