/* The stored form of events and snapshots, which is the same in every backend. Thread: any. */
#ifndef ACTORS_PERSISTENCE_RECORD_H
#define ACTORS_PERSISTENCE_RECORD_H

#include <brant/journal.h>

#include "dataplane/util.h"

#define RECORD_FORMAT 1
#define ID_TEXT_BYTES 160

/* The numbers are stored. */
enum record_kind {
	RECORD_EVENT = 1,
	RECORD_SNAPSHOT,
	/* For reliable delivery. Brant's own part of a snapshot is a run of these. */
	RECORD_OUTGOING,
	RECORD_CONFIRMED,
	RECORD_STREAM,
	RECORD_SEEN,
	RECORD_ROLL, /* Of remembered entities. */
	RECORD_DATA, /* Of replicated data. */
};

/** Little-endian. The payload follows, and then the tags. The first two fields never move. */
struct record {
	uint64_t checksum; /* Of all the rest, the id and the sequence number. */
	uint8_t format;
	uint8_t kind;
	uint16_t tags_size;
	uint32_t type; /* In a snapshot: how much of the payload is Brant's own, a multiple of 8. */
	uint32_t version;
	uint32_t size;
	uint64_t time_ns; /* Since 1970. */
	uint8_t payload[];
};

static inline size_t record_bytes(const struct record *record)
{
	return sizeof(*record) + record->size + record->tags_size;
}

static inline brant_bytes record_tags(const struct record *record)
{
	return (brant_bytes){ record->payload + record->size, record->tags_size };
}

/** In a run of records, each is aligned to 8 bytes. */
static inline struct record *record_after(const struct record *record)
{
	return (struct record *)((const char *)record + align_up(record_bytes(record), 8));
}

/** Set the format and the checksum. */
void record_seal(struct record *record, brant_bytes id, uint64_t sequence);
/**
 * Any bytes are safe, at any alignment.
 * @return 0, -EBADMSG if they are damaged, or -EPROTONOSUPPORT if they are in a newer format.
 */
int record_check(const brant_stored *stored);
/** Finishes "event 7 ...", for what record_check() returned. */
const char *record_fault(int rc);

/** An id for people: quoted, with escapes for what is not printable, and cut if it is long. */
const char *id_text(brant_bytes id, char text[ID_TEXT_BYTES]);

#endif
