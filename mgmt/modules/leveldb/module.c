/* The module `leveldb`, which offers the journal `leveldb:DIR`. */
#include <stdlib.h>
#include <unistd.h>

#include <brant/module.h>

#include "store.h"

/* A larger buffer spares compactions a little, but its skip list outgrows the CPU's caches. */
#define WRITE_BUFFER_BYTES (8 << 20)
#define TABLE_BYTES (8 << 20)
#define BLOCK_CACHE_BYTES (16 << 20)
#define OPEN_TABLES_MAX 256
#define FILTER_BITS_PER_KEY 10

static void store_close(void *self)
{
	struct store *store = self;

	recovery_close(store);
	leveldb_writebatch_destroy(store->batch);
	leveldb_readoptions_destroy(store->checked);
	leveldb_writeoptions_destroy(store->synced);
	leveldb_options_destroy(store->options);
	leveldb_cache_destroy(store->blocks);
	leveldb_filterpolicy_destroy(store->filter);
	if (store->folder >= 0)
		close(store->folder);
	pthread_rwlock_destroy(&store->reading);
	pthread_mutex_destroy(&store->writing);
	free(store->heads);
	free(store);
}

static void store_init(struct store *store)
{
	*store = (struct store){ .folder = -1,
				 .options = leveldb_options_create(),
				 .filter = leveldb_filterpolicy_create_bloom(FILTER_BITS_PER_KEY),
				 .blocks = leveldb_cache_create_lru(BLOCK_CACHE_BYTES),
				 .synced = leveldb_writeoptions_create(),
				 .checked = leveldb_readoptions_create(),
				 .reading = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
				 .writing = PTHREAD_MUTEX_INITIALIZER,
				 .witness = -1,
				 .batch = leveldb_writebatch_create(),
				 .heads = heads_create(),
				 .generation = 1 };
	leveldb_options_set_filter_policy(store->options, store->filter);
	leveldb_options_set_cache(store->options, store->blocks);
	leveldb_options_set_write_buffer_size(store->options, WRITE_BUFFER_BYTES);
	leveldb_options_set_max_file_size(store->options, TABLE_BYTES);
	leveldb_options_set_max_open_files(store->options, OPEN_TABLES_MAX);
	leveldb_writeoptions_set_sync(store->synced, true);
	leveldb_readoptions_set_verify_checksums(store->checked, true);
}

static int store_open(const brant_journal_setup *setup, void **self, brant_error *error)
{
	const char *colon = strchr(setup->url, ':');
	struct store *store = malloc(sizeof(*store));
	int rc;

	if (store)
		store_init(store);
	if (!store || !store->heads)
		rc = fail(error, -ENOMEM, "there is no memory for the journal");
	else
		rc = folder_open(store, colon ? colon + 1 : "", error) ?:
		     snapshots_open(store, error) ?: recovery_open(store, error);
	if (rc == 0)
		*self = store;
	else if (store)
		store_close(store);
	return rc;
}

static const brant_journal_backend backend = {
	.scheme = "leveldb",
	.open = store_open,
	.close = store_close,
	.claim = store_claim,
	.append = store_append,
	.replay = store_replay,
	.list = store_list,
	.feed = store_feed,
	.trim = store_trim,
	.skip = store_skip,
	.save_snapshot = snapshots_save,
	.load_snapshot = snapshots_load,
	.prune_snapshots = snapshots_prune,
};

BRANT_MODULE(leveldb, NULL, .journal = &backend);
