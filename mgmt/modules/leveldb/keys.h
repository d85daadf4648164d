/* The database's keys and values. Numbers are big-endian, so that keys sort by them. */
#ifndef MGMT_MODULES_LEVELDB_KEYS_H
#define MGMT_MODULES_LEVELDB_KEYS_H

#include <endian.h>
#include <string.h>

#include <brant/journal.h>

#define NUMBER_BYTES sizeof(uint64_t)
#define LENGTH_BYTES sizeof(uint16_t)

/* A cursor wades through deleted keys, so the order puts a live one after heads and commits. */
enum key_kind {
	KEY_EVENT = 'e',
	KEY_HEAD = 'h',
	KEY_IDENTITY = 'i',
	KEY_COMMIT = 'm',
	KEY_TAG = 't',
};

struct key {
	size_t size;
	char bytes[1 + LENGTH_BYTES + BRANT_JOURNAL_ID_MAX + NUMBER_BYTES];
};

/** The value of a KEY_EVENT. */
struct event {
	brant_entry entry;
	uint64_t position; /* In its feeds, if it has tags. */
};

static inline bool id_fits(brant_bytes id)
{
	return id.size && id.size <= BRANT_JOURNAL_ID_MAX;
}

static inline char *put_number(void *to, uint64_t number)
{
	return mempcpy(to, &(uint64_t){ htobe64(number) }, NUMBER_BYTES);
}

/** The number at @p index in a run of them. */
static inline uint64_t get_number(const void *from, size_t index)
{
	uint64_t number;

	memcpy(&number, (const char *)from + index * NUMBER_BYTES, NUMBER_BYTES);
	return be64toh(number);
}

static inline char *put_length(void *to, size_t length)
{
	return mempcpy(to, &(uint16_t){ htobe16(length) }, LENGTH_BYTES);
}

static inline char *put_bytes(char *to, brant_bytes bytes)
{
	return bytes.size ? mempcpy(to, bytes.data, bytes.size) : to;
}

static inline void key_of(struct key *key, enum key_kind kind, brant_bytes rest)
{
	key->bytes[0] = (char)kind;
	key->size = put_bytes(key->bytes + 1, rest) - key->bytes;
}

static inline void key_add_number(struct key *key, uint64_t number)
{
	key->size = put_number(key->bytes + key->size, number) - key->bytes;
}

/** The number that ends a key which is as long as @p like; or else 0. */
static inline uint64_t key_number(brant_bytes key, const struct key *like)
{
	return key.size == like->size
		       ? get_number((const char *)key.data + key.size - NUMBER_BYTES, 0)
		       : 0;
}

static inline void key_of_event(struct key *key, brant_bytes id, uint64_t sequence)
{
	key->bytes[0] = KEY_EVENT;
	key->size = put_bytes(put_length(key->bytes + 1, id.size), id) - key->bytes;
	key_add_number(key, sequence);
}

static inline void key_of_tag(struct key *key, const char *tag, uint64_t position)
{
	key_of(key, KEY_TAG, (brant_bytes){ tag, strlen(tag) + 1 });
	key_add_number(key, position);
}

static inline void key_of_commit(struct key *key, uint64_t commit)
{
	key_of(key, KEY_COMMIT, (brant_bytes){ 0 });
	key_add_number(key, commit);
}

/** The tag after @p tag, or the first if that is NULL; or NULL at the end. */
static inline const char *next_tag(brant_bytes tags, const char *tag)
{
	tag = tag ? tag + strlen(tag) + 1 : tags.data;
	return (uintptr_t)tag - (uintptr_t)tags.data < tags.size ? tag : NULL;
}

static inline bool tags_fit(brant_bytes tags)
{
	if (tags.size > (size_t)BRANT_TAGS_MAX * (BRANT_TAG_MAX + 1) ||
	    (tags.size && ((const char *)tags.data)[tags.size - 1]))
		return false;
	for (const char *tag = NULL; (tag = next_tag(tags, tag));)
		if (strlen(tag) > BRANT_TAG_MAX)
			return false;
	return true;
}

static inline size_t event_bytes(const brant_entry *entry)
{
	return LENGTH_BYTES + (entry->tags.size ? NUMBER_BYTES : 0) + entry->tags.size +
	       entry->bytes.size;
}

static inline void event_encode(char *to, const struct event *event)
{
	to = put_length(to, event->entry.tags.size);
	if (event->entry.tags.size)
		to = put_number(to, event->position);
	put_bytes(put_bytes(to, event->entry.tags), event->entry.bytes);
}

/** @return Whether @p value is sound. */
static inline bool event_decode(brant_bytes value, struct event *event)
{
	const uint8_t *bytes = value.data;
	size_t tags_size, head_size;

	if (value.size < LENGTH_BYTES)
		return false;
	tags_size = bytes[0] << 8 | bytes[1];
	head_size = event_bytes(&(brant_entry){ .tags.size = tags_size });
	if (value.size < head_size)
		return false;
	*event = (struct event){ { { bytes + head_size, value.size - head_size },
				   { bytes + head_size - tags_size, tags_size } },
				 tags_size ? get_number(bytes + LENGTH_BYTES, 0) : 0 };
	return tags_fit(event->entry.tags);
}

#endif
