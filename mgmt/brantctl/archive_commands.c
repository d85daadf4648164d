/* journal export and import. brantctl opens the file, with its own user's rights. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/folder.h"
#include "mgmt/brantctl/archive.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/text.h"

#define SPOOL_FULL_BYTES KIB(256)

/** The daemon may retract a history, so that goes to a file first, even on its way to a pipe. */
struct export
{
	struct archive archive;
	bool is_spool;
	char temporary[PATH_MAX];
	uint64_t mark_position; /* Where the last history began. */
	uint64_t mark_checksum;
};

static bool is_standard(const char *path)
{
	return !strcmp(path, "-");
}

static bool cannot_write(const struct export *export, struct failure *failure)
{
	failure_set(failure, "cannot_write", "cannot write %s: %s", export->archive.name,
		    strerror(errno));
	return false;
}

static bool go_back(struct archive *archive, uint64_t position)
{
	archive->position = position;
	return fseeko(archive->file, (off_t)position, SEEK_SET) == 0 &&
	       ftruncate(fileno(archive->file), (off_t)position) == 0;
}

static bool empty_spool(struct archive *archive)
{
	char chunk[WIRE_BUFFER_BYTES];
	size_t size;

	if (fseeko(archive->file, 0, SEEK_SET) < 0)
		return false;
	while ((size = fread(chunk, 1, sizeof(chunk), archive->file)))
		if (fwrite(chunk, 1, size, stdout) != size)
			return false;
	return !ferror(archive->file) && fflush(stdout) == 0 && go_back(archive, 0);
}

static bool store_frame(struct client *client, const struct frame *frame, void *argument)
{
	struct export *export = argument;
	struct archive *archive = &export->archive;

	if (frame->kind == FRAME_RETRACT) {
		archive->checksum = export->mark_checksum;
		return go_back(archive, export->mark_position) ||
		       cannot_write(export, &client->failure);
	}
	if (frame->kind == FRAME_HISTORY) {
		if (export->is_spool && archive->position >= SPOOL_FULL_BYTES &&
		    !empty_spool(archive))
			return cannot_write(export, &client->failure);
		export->mark_position = archive->position;
		export->mark_checksum = archive->checksum;
	}
	archive_write(archive, frame);
	return !ferror(archive->file) || cannot_write(export, &client->failure);
}

static bool open_export(struct export *export, struct failure *failure)
{
	const char *path = export->archive.name;
	struct stat status;
	int fd;

	if (export->is_spool) {
		export->archive.name = "standard output, or a temporary file";
		export->archive.file = tmpfile();
		return export->archive.file || cannot_write(export, failure);
	}
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		failure_set(failure, "cannot_write",
			    "%s is not a plain file; name one, or use - and redirect the output",
			    path);
		return false;
	}
	snprintf(export->temporary, sizeof(export->temporary), "%s.partial-XXXXXX", path);
	fd = mkstemp(export->temporary);
	export->archive.file = fd < 0 ? NULL : fdopen(fd, "w");
	return export->archive.file || cannot_write(export, failure);
}

static bool complete_export(struct export *export)
{
	struct archive *archive = &export->archive;

	archive_write(archive, &(struct frame){ .kind = FRAME_RESULT });
	if (fflush(archive->file) != 0 || ferror(archive->file))
		return false;
	if (export->is_spool)
		return empty_spool(archive);
	if (fsync(fileno(archive->file)) < 0 || rename(export->temporary, archive->name) < 0)
		return false;
	errno = -folder_sync_parent(archive->name);
	return errno == 0;
}

static enum exit_status write_export(struct export *export, struct client *client,
				     const struct invocation *invocation)
{
	enum exit_status status;

	if (!open_export(export, &client->failure))
		return STATUS_FAILED;
	archive_write_header(&export->archive);
	status = client_take_all(client, invocation, store_frame, export);
	if (status == STATUS_DONE && !complete_export(export) &&
	    !cannot_write(export, &client->failure))
		status = STATUS_FAILED;
	fclose(export->archive.file);
	if (status != STATUS_DONE && !export->is_spool)
		unlink(export->temporary);
	return status;
}

static enum exit_status run_export(const struct invocation *invocation)
{
	const char *path = invocation->arguments[0];
	struct export export = { .archive.name = path, .is_spool = is_standard(path) };
	struct invocation reporting = *invocation;
	struct client client;
	enum exit_status status;

	if (!*path || (export.is_spool && isatty(STDOUT_FILENO))) {
		text_complain("an export is not text; name a file, or redirect the output");
		return STATUS_USAGE;
	}
	signal(SIGXFSZ, SIG_IGN);
	status = client_request(&client, invocation, NULL);
	status = status ?: write_export(&export, &client, invocation);
	reporting.json &= !export.is_spool;
	return client_conclude(&client, &reporting, status, export.is_spool ? NULL : table_print);
}

/* Queue blocks until enough wait. @return 1 after the last, 0, or -1. */
static int queue_blocks(struct archive *archive, struct client *client)
{
	struct frame frame;

	while (bytes_size(&client->out) < 4 * WIRE_BUFFER_BYTES) {
		if (!archive_read(archive, &frame, &client->failure))
			return -1;
		if (frame_put(&client->out, frame.kind, frame.data, frame.size) < 0) {
			failure_set(&client->failure, "no_memory", "out of memory");
			return -1;
		}
		if (frame.kind == FRAME_RESULT)
			return 1;
	}
	return 0;
}

static enum exit_status send_blocks(struct archive *archive, struct client *client,
				    const struct invocation *invocation)
{
	int rc;

	while ((rc = queue_blocks(archive, client)) == 0) {
		if (client_pour(client, clock_now_ns(NULL) + invocation->timeout_ns) < 0 ||
		    client_take_frames(client, NULL, NULL) != 0)
			return STATUS_FAILED;
	}
	return rc < 0 ? STATUS_FAILED : client_take_all(client, invocation, NULL, NULL);
}

static enum exit_status send_archive(struct archive *archive, struct client *client,
				     const struct invocation *invocation, bool only_checks)
{
	enum exit_status status;
	json_t *parameters;

	*client = (struct client){ .fd = -1 };
	if (!archive_read_header(archive, &client->failure))
		return STATUS_FAILED;
	parameters = json_pack("{s:b}", "only_checks", only_checks);
	status = client_request(client, invocation, parameters);
	return status ?: send_blocks(archive, client, invocation);
}

/* What can be read twice is checked first, so that a refusal changes nothing. */
static enum exit_status import_archive(struct archive *archive, struct client *client,
				       const struct invocation *invocation)
{
	off_t start = ftello(archive->file);

	if (start >= 0) {
		enum exit_status status = send_archive(archive, client, invocation, true);

		if (status != STATUS_DONE)
			return status;
		client_close(client);
		fseeko(archive->file, start, SEEK_SET);
	}
	return send_archive(archive, client, invocation, false);
}

static enum exit_status run_import(const struct invocation *invocation)
{
	const char *path = invocation->arguments[0];
	struct archive archive = { .file = is_standard(path) ? stdin : fopen(path, "r"),
				   .name = is_standard(path) ? "standard input" : path };
	struct client client = { .fd = -1 };
	enum exit_status status = STATUS_FAILED;

	if (archive.file) {
		status = import_archive(&archive, &client, invocation);
		bytes_free(&archive.block);
		fclose(archive.file);
	} else {
		failure_set(&client.failure, "cannot_read", "cannot read %s: %s", path,
			    strerror(errno));
	}
	return client_conclude(&client, invocation, status, table_print);
}

const struct cli_command cli_archive_commands[] = {
	{ "journal export", "FILE", 1, "Back the journal up; - is standard output", run_export,
	  .details = "The node goes on serving meanwhile. The file is checksummed, and holds every "
		     "history with its snapshots.",
	  .examples = "brantctl journal export backup.brant\n"
		      "brantctl journal export - | gzip > backup.brant.gz" },
	{ "journal import", "FILE", 1, "Add what the journal lacks of an export", run_import,
	  .details = "Importing the same file again changes nothing. This also moves data from one "
		     "kind of journal to another.",
	  .examples = "brantctl journal import backup.brant" },
	{ 0 },
};
