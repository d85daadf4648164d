#include "actors/testkit/transcript.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "actors/testkit/wording.h"
#include "dataplane/error.h"

int transcript_open(struct transcript *transcript, brant_error *error)
{
	int rc;

	*transcript = (struct transcript){ .fd = memfd_create("brant-log", MFD_CLOEXEC) };
	if (transcript->fd >= 0)
		return 0;
	rc = -errno;
	return error_set(error, rc, "cannot make a file for the log: %s", strerror(-rc));
}

void transcript_close(struct transcript *transcript)
{
	if (transcript->fd >= 0)
		close(transcript->fd);
	free(transcript->lines);
}

/* The date is the real one, and would tell two runs of a seed apart. @return The size left. */
static size_t drop_dates(char *text)
{
	char *kept_end = text;

	for (const char *line = text; (line = strchr(line, ' '));) {
		size_t size = strcspn(++line, "\n");

		size += line[size] == '\n';
		memmove(kept_end, line, size);
		kept_end += size;
		line += size;
	}
	*kept_end = '\0';
	return kept_end - text;
}

const char *transcript_read(struct transcript *transcript)
{
	size_t new_bytes = lseek(transcript->fd, 0, SEEK_END) - transcript->read_bytes;
	char *lines = realloc(transcript->lines, transcript->lines_size + new_bytes + 1);
	char *fresh;
	ssize_t got;

	if (!lines)
		return NULL;
	transcript->lines = lines;
	fresh = lines + transcript->lines_size;
	got = pread(transcript->fd, fresh, new_bytes, transcript->read_bytes);
	if (got < 0)
		return NULL;
	fresh[got] = '\0';
	transcript->read_bytes += got;
	transcript->lines_size += drop_dates(fresh);
	return lines;
}

static int fail_log(const struct transcript *transcript, const char *text, uint64_t seed,
		    brant_error *error)
{
	const char *rest = transcript->lines + transcript->lines_expected;
	size_t size = transcript->lines_size - transcript->lines_expected;
	const char *last_break = size ? memrchr(rest, '\n', size - 1) : NULL;
	const char *last = last_break ? last_break + 1 : rest;
	struct phrase expected = { 0 };
	struct phrase instead = { 0 };

	phrase_add(&expected, "a log line with \"%s\"", text);
	if (size)
		phrase_add(&instead, "none has it; the last is \"%.*s\"", (int)strcspn(last, "\n"),
			   last);
	else
		phrase_add(&instead, "there are no new lines");
	return fail_with_seed(error, -ENOMSG, seed, expected.text, instead.text);
}

int transcript_expect(struct transcript *transcript, const char *text, uint64_t seed,
		      brant_error *error)
{
	const char *found;

	if (!transcript_read(transcript))
		return error_set(error, -ENOMEM, "there is no memory for the log");
	found = strstr(transcript->lines + transcript->lines_expected, text);
	if (!found)
		return fail_log(transcript, text, seed, error);
	found = strchrnul(found, '\n');
	transcript->lines_expected = found - transcript->lines + (*found == '\n');
	return 0;
}
