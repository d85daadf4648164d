/* What replicators send each other; docs/data-protocol.md has the layout. Thread: any. */
#ifndef REMOTING_CLUSTER_DATA_RECORDS_H
#define REMOTING_CLUSTER_DATA_RECORDS_H

#include <brant/data.h>

#include "dataplane/util.h"

#define RECORDS_VERSION 1
#define RECORDS_MAX_BYTES KIB(64)
#define RECORDS_HEAD_BYTES 24
#define RECORD_HEAD_BYTES 16
#define STANDING_BYTES 15

struct brant_data_records {
	uint8_t version;
	uint8_t bytes[];
};
BRANT_MESSAGE(brant_data_records, 0x254, BRANT_TAIL(brant_data_records, bytes));

struct records_head {
	bool has_more;     /* The sender has more waiting, so its silence is no loss. */
	uint64_t to;       /* An incarnation. */
	uint64_t sequence; /* One more than that of its last message to this node. */
};

/** On the wire. One that a node does not know is passed over. */
enum record_kind {
	RECORD_PIECE = 1, /* Of the key's value. */
	RECORD_DELETED,
	RECORD_ASK,     /* A sequence number, the key's digest, and with ASK_FETCHES a summary. */
	RECORD_SUMMARY, /* Of a key whose digest was not the asker's. */
	RECORD_DONE,    /* A sequence number and a standing. */
	RECORD_COMPARE, /* The digest of all keys. */
	RECORD_BUCKETS, /* A standing and, unless that digest matched, each bucket's. */
	RECORD_LIST,    /* The first hash, and a bit for each bucket. */
	RECORD_KEYS,    /* The next hash, or 0; then each key's digest, size and name. */
	RECORD_PLEA,    /* The sender is leaving, and wants to be compared with. */
	RECORD_RELIEF,  /* That has been done. */
};

enum piece_flag {
	PIECE_PRECEDES = 1, /* Another of the same value or delta. */
	PIECE_FOLLOWS = 2,
};

enum done_flag {
	DONE_IS_DURABLE = 1, /* The key is, on the node that answers. */
};

enum ask_flag {
	ASK_COMPARES = 1, /* Answer with a summary, if the digests differ. */
	ASK_FETCHES = 2,  /* First send what the summary lacks. */
	ASK_REPAIRS = 4,  /* It confirms nothing, so neither a loss nor the journal holds it up. */
};

/** It borrows its bytes. */
struct data_record {
	uint8_t kind;
	uint8_t flags;
	uint64_t id; /* Chosen by whoever asks, and repeated in the answer. */
	brant_bytes key;
	brant_bytes body;
};

/** A node that has yet to read its journal can vouch only for the keys that are not durable. */
enum durability {
	KEYS_VOLATILE,
	KEYS_DURABLE,
	DURABILITY_COUNT,
};

/** What a node knew of the members when it answered. */
struct data_standing {
	uint64_t view; /* A digest of their incarnations. */
	struct footing {
		uint16_t spare;  /* How many may go unheard, and no majority write be missed. */
		bool is_current; /* It holds every majority write from before that view. */
	} kinds[DURABILITY_COUNT];
	bool is_loading;
};

void records_write_head(uint8_t *message, const struct records_head *head);
/** Take the head off @p message. @return false if it has none of this version. */
bool records_read_head(brant_bytes *message, struct records_head *head);

/** Write all but the body, which follows. @return How many bytes that was. */
size_t record_write_head(uint8_t *at, const struct data_record *record);
/** Take the next record off @p message. @return false if what is there is not one. */
bool record_read(brant_bytes *message, struct data_record *record);

void standing_write(uint8_t *at, struct data_standing standing);
struct data_standing standing_read(const uint8_t *at);

/** Take @p size bytes off the front of @p bytes. @return NULL if there are fewer. */
const uint8_t *bytes_take(brant_bytes *bytes, size_t size);
/** Whether a caller could have named this key. */
bool key_name_is_valid(brant_bytes name);

#endif
