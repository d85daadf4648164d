#include "mgmt/brantctl/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <xxhash.h>

#define ARCHIVE_VERSION 1
/* Whatever treats the file as text changes the first byte or the line ends. */
#define MAGIC  \
	"\x89" \
	"BRANT-J\r\n\x1a\n"

/* These are stored, little-endian. */

struct header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version;
};

struct block_head {
	uint32_t size; /* Of what follows. */
	uint32_t kind; /* An index into `kinds`. */
	uint64_t checksum;
};

static const enum frame_kind kinds[] = { FRAME_RESULT, FRAME_HISTORY, FRAME_RECORD,
					 FRAME_SNAPSHOT };

static uint64_t checksum(const struct archive *archive, const struct block_head *head,
			 const void *data)
{
	return XXH64(data, head->size,
		     XXH64(head, offsetof(struct block_head, checksum), archive->checksum));
}

static void put(struct archive *archive, const void *data, size_t size)
{
	if (size)
		archive->position += fwrite(data, 1, size, archive->file);
}

void archive_write_header(struct archive *archive)
{
	struct header header = { .version = ARCHIVE_VERSION };

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	archive->checksum = XXH64(&header, sizeof(header), 0);
	put(archive, &header, sizeof(header));
}

void archive_write(struct archive *archive, const struct frame *frame)
{
	struct block_head head = { .size = frame->size };

	while (head.kind < ARRAY_COUNT(kinds) && kinds[head.kind] != frame->kind)
		head.kind++;
	archive->checksum = head.checksum = checksum(archive, &head, frame->data);
	put(archive, &head, sizeof(head));
	put(archive, frame->data, frame->size);
}

static bool get(struct archive *archive, void *data, size_t size, struct failure *failure)
{
	size_t got = fread(data, 1, size, archive->file);

	archive->position += got;
	if (got == size)
		return true;
	if (ferror(archive->file))
		failure_set(failure, "cannot_read", "cannot read %s: %s", archive->name,
			    strerror(errno));
	else
		failure_set(failure, "truncated",
			    "%s ends too soon, after %" PRIu64 " bytes; copy or export it again",
			    archive->name, archive->position);
	return false;
}

bool archive_read_header(struct archive *archive, struct failure *failure)
{
	struct header header = { 0 };
	bool is_whole;

	archive->position = 0;
	is_whole = get(archive, &header, sizeof(header), failure);
	if (memcmp(header.magic, MAGIC, MIN(archive->position, sizeof(header.magic))) != 0 ||
	    (is_whole && !header.version)) {
		failure_set(
			failure, "not_an_export",
			"%s is not from brantctl journal export, or has since been compressed or "
			"copied as text",
			archive->name);
		return false;
	}
	if (is_whole && header.version > ARCHIVE_VERSION) {
		failure_set(failure, "newer_format",
			    "%s has version %u of the format, and this Brant reads up to %u; use a "
			    "newer one",
			    archive->name, header.version, ARCHIVE_VERSION);
		return false;
	}
	archive->checksum = XXH64(&header, sizeof(header), 0);
	return is_whole;
}

static bool damaged(const struct archive *archive, uint64_t position, struct failure *failure)
{
	failure_set(failure, "damaged",
		    "%s is damaged in the block at byte %" PRIu64 "; copy or export it again",
		    archive->name, position);
	return false;
}

bool archive_read(struct archive *archive, struct frame *frame, struct failure *failure)
{
	uint64_t position = archive->position;
	struct block_head head;
	char *data;

	if (!get(archive, &head, sizeof(head), failure))
		return false;
	if (head.kind >= ARRAY_COUNT(kinds) || head.size > JOURNAL_FRAME_MAX_BYTES)
		return damaged(archive, position, failure);
	bytes_consume(&archive->block, bytes_size(&archive->block));
	data = bytes_extend(&archive->block, (size_t)head.size + 1);
	if (!data) {
		failure_set(failure, "no_memory", "out of memory");
		return false;
	}
	if (!get(archive, data, head.size, failure))
		return false;
	if (head.checksum != checksum(archive, &head, data))
		return damaged(archive, position, failure);
	archive->checksum = head.checksum;
	*frame = (struct frame){ kinds[head.kind], head.size, data };
	if (frame->kind == FRAME_RESULT && getc(archive->file) != EOF)
		return damaged(archive, archive->position, failure);
	return true;
}
