#include "actors/persistence/record.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <xxhash.h>

#define CHECKSUM_BYTES sizeof(uint64_t)

_Static_assert(sizeof(struct record) == 32, "the stored format changed");

static uint64_t checksum(const void *record, size_t size, brant_bytes id, uint64_t sequence)
{
	return XXH64((const char *)record + CHECKSUM_BYTES, size - CHECKSUM_BYTES,
		     XXH64(id.data, id.size, sequence));
}

void record_seal(struct record *record, brant_bytes id, uint64_t sequence)
{
	record->format = RECORD_FORMAT;
	record->checksum = checksum(record, record_bytes(record), id, sequence);
}

int record_check(const brant_stored *stored)
{
	const char *bytes = stored->bytes.data;
	size_t size = stored->bytes.size;
	struct record head = { 0 };

	if (size <= CHECKSUM_BYTES)
		return -EBADMSG;
	memcpy(&head, bytes, MIN(size, sizeof(head)));
	if (head.checksum != checksum(bytes, size, stored->id, stored->sequence))
		return -EBADMSG;
	if (head.format > RECORD_FORMAT)
		return -EPROTONOSUPPORT;
	if (!head.format || record_bytes(&head) != size || (head.tags_size && bytes[size - 1]) ||
	    (head.kind == RECORD_SNAPSHOT && (head.type > head.size || head.type % 8)))
		return -EBADMSG;
	return 0;
}

const char *record_fault(int rc)
{
	return rc == -EPROTONOSUPPORT ? "is in the format of a newer Brant" : "is damaged";
}

const char *id_text(brant_bytes id, char text[ID_TEXT_BYTES])
{
	const uint8_t *bytes = id.data;
	size_t length = 0, at = 0;

	text[length++] = '\'';
	for (; at < id.size && length + sizeof("\\xff...'") < ID_TEXT_BYTES; at++) {
		if (bytes[at] < ' ' || bytes[at] > '~' || bytes[at] == '\\' || bytes[at] == '\'')
			length += sprintf(text + length, "\\x%02x", bytes[at]);
		else
			text[length++] = (char)bytes[at];
	}
	sprintf(text + length, "%s", at < id.size ? "...'" : "'");
	return text;
}
