/* Each history's epoch and bounds, with a cache of fixed size that spares appends a read. */
#include <stdlib.h>

#include <openssl/sha.h>
#include <xxhash.h>

#include "store.h"

#define HEAD_BYTES (3 * NUMBER_BYTES)
#define CACHE_SETS (1 << 15)
#define CACHE_WAYS 4
#define NAME_BYTES 94 /* So that an entry fills two cache lines. */

struct cached_head {
	uint64_t generation;
	uint64_t epoch;
	uint64_t last;
	uint64_t trimmed;
	uint16_t id_size;
	uint8_t name[NAME_BYTES]; /* The id, or the digest of a longer one. */
};

struct cached_head *heads_create(void)
{
	return calloc((size_t)CACHE_SETS * CACHE_WAYS, sizeof(struct cached_head));
}

/* @return Whether @p entry has the id's head. If not, the caller must fill it in. */
static bool take_entry(struct store *store, brant_bytes id, struct cached_head **entry)
{
	uint64_t hash = XXH3_64bits_withSeed(id.data, id.size, store->identity);
	struct cached_head *set = store->heads + hash % CACHE_SETS * CACHE_WAYS;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	brant_bytes name = id;
	size_t way = 0;

	if (id.size > NAME_BYTES)
		name = (brant_bytes){ SHA256(id.data, id.size, digest), sizeof(digest) };
	/* OpenSSL had no memory. Forget every head, and give an entry that no id will match. */
	if (!name.data) {
		store->generation++;
		*entry = set;
		return false;
	}
	for (; way < CACHE_WAYS && set[way].generation == store->generation; way++) {
		*entry = &set[way];
		if (set[way].id_size == id.size && memcmp(set[way].name, name.data, name.size) == 0)
			return true;
	}
	/* The commit's number makes the victim vary, so that idle ids go in the end. */
	*entry = &set[way < CACHE_WAYS ? way : (hash / CACHE_SETS + store->commit) % CACHE_WAYS];
	(*entry)->generation = store->generation;
	(*entry)->id_size = id.size;
	memcpy((*entry)->name, name.data, name.size);
	return false;
}

static void fill_entry(struct cached_head *entry, const brant_history *head)
{
	entry->epoch = head->epoch;
	entry->last = head->last;
	entry->trimmed = head->trimmed;
}

int head_decode(const struct store *store, brant_bytes value, brant_history *head,
		brant_error *error)
{
	if (value.size != HEAD_BYTES)
		return database_damaged(store, "the head of a history is malformed", error);
	*head = (brant_history){ head->id, get_number(value.data, 0), get_number(value.data, 1),
				 get_number(value.data, 2) };
	return 0;
}

int head_read(const struct store *store, const leveldb_readoptions_t *options, brant_history *head,
	      brant_error *error)
{
	struct key key;
	size_t size;
	char *value;
	int rc;

	*head = (brant_history){ .id = head->id };
	if (!id_fits(head->id))
		return 0;
	key_of(&key, KEY_HEAD, head->id);
	rc = database_get(store, options, &key, &value, &size, error);
	if (value)
		rc = head_decode(store, (brant_bytes){ value, size }, head, error);
	leveldb_free(value);
	return rc;
}

/* A failure ends the write, and with it the cache's generation. */
int head_find(struct store *store, brant_history *head, brant_error *error)
{
	struct cached_head *entry;
	int rc;

	if (!id_fits(head->id))
		return fail(error, -EINVAL, "an id has 1 to %d bytes", BRANT_JOURNAL_ID_MAX);
	if (take_entry(store, head->id, &entry)) {
		*head = (brant_history){ head->id, entry->epoch, entry->last, entry->trimmed };
		return 0;
	}
	rc = head_read(store, store->checked, head, error);
	fill_entry(entry, head);
	return rc;
}

void head_put(struct store *store, const brant_history *head)
{
	struct cached_head *entry;
	char value[HEAD_BYTES];
	struct key key;

	take_entry(store, head->id, &entry);
	fill_entry(entry, head);
	key_of(&key, KEY_HEAD, head->id);
	put_number(put_number(put_number(value, head->epoch), head->last), head->trimmed);
	leveldb_writebatch_put(store->batch, key.bytes, key.size, value, sizeof(value));
}
