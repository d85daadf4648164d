/* Writing a file durably. Its failures are final: after one, nobody knows what the disk holds. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <brant/file.h>

#include "bytes.h"
#include "options.h"

struct file_sink {
	brant_file_sink_options options;
	int file;
};

/* A new file's name lasts only once its folder is synced. */
static int sync_folder(const char *path)
{
	char copy[PATH_MAX];
	int folder, rc;

	snprintf(copy, sizeof(copy), "%s", path);
	folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return -errno;
	rc = fsync(folder) < 0 ? -errno : 0;
	close(folder);
	return rc;
}

/* A crash may have left part of a line, which must not spoil the next. */
static int end_last_line(int file, off_t size)
{
	char last = '\n';

	if (pread(file, &last, 1, size - 1) < 0 || (last != '\n' && write(file, "\n", 1) < 0))
		return -errno;
	return 0;
}

static int file_connect(brant_connection *connection, void *state)
{
	struct file_sink *self = state;
	const brant_file_sink_options *options = &self->options;
	int flags = O_CREAT | O_NONBLOCK | O_CLOEXEC | (options->appends ? O_APPEND : O_TRUNC);
	bool mends = options->appends && options->lines;
	struct stat status;

	self->file =
		open(options->path, flags | (mends ? O_RDWR : O_WRONLY), options->mode ?: 0666);
	if (self->file < 0 || fstat(self->file, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return brant_connection_fail(connection, -EINVAL, "it is not a regular file");
	if (!status.st_size)
		return sync_folder(options->path);
	return mends ? end_last_line(self->file, status.st_size) : 0;
}

/* On a full disk, take back the start of an element, unless another writer has come after it. */
static void cut_back(int file, size_t part_bytes)
{
	off_t end = lseek(file, 0, SEEK_CUR);
	struct stat status;

	if (part_bytes && fstat(file, &status) == 0 && status.st_size == end)
		(void)!ftruncate(file, end - (off_t)part_bytes);
}

static int file_write(brant_connection *connection, void *state, const brant_item *elements,
		      size_t count)
{
	struct file_sink *self = state;
	struct writer writer = { .lines = self->options.lines };
	struct iovec pieces[WRITER_PIECES_MAX];
	int used, error = 0;

	while ((used = writer_gather(connection, &writer, elements, count, pieces)) > 0) {
		ssize_t size = TEMP_FAILURE_RETRY(writev(self->file, pieces, used));

		if (size < 0) {
			error = -errno;
			cut_back(self->file, writer.part_bytes);
			break;
		}
		writer_advance(&writer, elements, count, size);
	}
	if (used < 0)
		return used;
	if (error)
		brant_connection_fail(connection, error, "%s", strerror(-error));
	if (writer.whole < count)
		brant_connection_wake_in(connection, 0);
	return writer.whole && fdatasync(self->file) < 0 ? -errno : (int)writer.whole;
}

static void file_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct file_sink *self = state;

	(void)connection;
	(void)reason;
	if (self->file >= 0)
		close(self->file);
}

static const brant_connector file_sink = { .state_size = sizeof(struct file_sink),
					   .connect = file_connect,
					   .write = file_write,
					   .close = file_close };

void brant_sink_file_sized(brant_flow flow, const brant_file_sink_options *given, size_t size)
{
	brant_graph *graph = brant_flow_graph(flow);
	struct file_sink self = { .file = -1 };

	if (!options_take(graph, &self.options, sizeof(self.options), given, size) ||
	    !self.options.path) {
		brant_graph_fail(graph, -EINVAL, "a file sink needs a path");
		return;
	}
	self.options.path = options_copy_text(graph, self.options.path);
	brant_sink_connector(flow, &file_sink,
			     &(brant_connector_options){ .label = self.options.path,
							 .state = &self,
							 .limits = self.options.limits });
}
