#include "dataplane/table.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <urcu/rculfhash.h>
#include <urcu/urcu-qsbr.h>
#include <xxhash.h>

#include "dataplane/thread.h"
#include "dataplane/util.h"

/*
 * ThreadSanitizer cannot see inside liburcu, so it is told of its two guarantees: an entry is
 * written before it is found, and read sections end before a callback that waited for them.
 */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char grace_period;
#define HAPPENS_BEFORE(address) __tsan_release(address)
#define HAPPENS_AFTER(address) __tsan_acquire(address)
#else
#define HAPPENS_BEFORE(address) ((void)0)
#define HAPPENS_AFTER(address) ((void)0)
#endif

#define FIRST_BUCKETS 16
/* Growing past this takes too long for an lcore, and makes threads. */
#define INLINE_GROWTH_BUCKETS_MAX 4096

/*
 * The table grows itself, and never shrinks. With CDS_LFHT_AUTO_RESIZE, liburcu 0.13 stops growing
 * for good if its worker finishes before the caller has marked the resize as begun, as it does on
 * a shared CPU; and destroying such a table may wait for a reader.
 */
struct table {
	struct cds_lfht *entries;
	unsigned char secret[XXH3_SECRET_SIZE_MIN];

	atomic_long count;
	atomic_long buckets;
	atomic_bool growing;
	atomic_uint owners; /* The user, and a growth under way. */
	struct rcu_head growth;
};

struct entry {
	struct cds_lfht_node node;
	struct rcu_head reclaim;
	size_t key_size;
	alignas(8) char bytes[]; /* The key, padded, then the value. */
};

struct key {
	const void *bytes;
	size_t size;
};

static pthread_once_t rcu_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit_key;
static _Thread_local bool thread_registered;

static void thread_unregister(void *unused)
{
	(void)unused;
	HAPPENS_BEFORE(&grace_period);
	urcu_qsbr_unregister_thread();
	thread_registered = false;
}

static void rcu_start(void)
{
	sigset_t signals = signals_block();

	pthread_key_create(&thread_exit_key, thread_unregister);
	/* Made on first use instead, this thread would share the CPU of some pinned lcore. */
	urcu_qsbr_get_default_call_rcu_data();
	signals_restore(&signals);
}

bool rcu_enter(void)
{
	if (urcu_qsbr_read_ongoing())
		return false;
	if (LIKELY(thread_registered)) {
		urcu_qsbr_thread_online();
		return true;
	}
	pthread_once(&rcu_once, rcu_start);
	pthread_setspecific(thread_exit_key, &thread_exit_key);
	urcu_qsbr_register_thread();
	thread_registered = true;
	return true;
}

void rcu_leave(bool entered)
{
	if (!entered)
		return;
	HAPPENS_BEFORE(&grace_period);
	urcu_qsbr_thread_offline();
}

void rcu_quiesce(void)
{
	/* Outside a section, liburcu would open one that nobody closes. */
	if (!urcu_qsbr_read_ongoing())
		return;
	HAPPENS_BEFORE(&grace_period);
	urcu_qsbr_quiescent_state();
}

static void *entry_value(struct entry *entry)
{
	return entry->bytes + align_up(entry->key_size, 8);
}

static struct entry *entry_create(struct key key, const void *value, size_t value_size)
{
	struct entry *entry = malloc(sizeof(*entry) + align_up(key.size, 8) + value_size);

	if (!entry)
		return NULL;
	entry->key_size = key.size;
	if (key.size)
		memcpy(entry->bytes, key.bytes, key.size);
	if (value_size)
		memcpy(entry_value(entry), value, value_size);
	HAPPENS_BEFORE(entry);
	return entry;
}

static struct entry *entry_found(struct cds_lfht_node *node)
{
	struct entry *entry = CONTAINER_OF(node, struct entry, node);

	HAPPENS_AFTER(entry);
	return entry;
}

static int entry_matches(struct cds_lfht_node *node, const void *argument)
{
	const struct entry *entry = entry_found(node);
	const struct key *key = argument;

	return entry->key_size == key->size &&
	       (!key->size || memcmp(entry->bytes, key->bytes, key->size) == 0);
}

static void entry_reclaim(struct rcu_head *head)
{
	HAPPENS_AFTER(&grace_period);
	free(CONTAINER_OF(head, struct entry, reclaim));
}

static void entry_retire(struct cds_lfht_node *node)
{
	urcu_qsbr_call_rcu(&entry_found(node)->reclaim, entry_reclaim);
}

static unsigned long key_hash(const struct table *table, struct key key)
{
	return XXH3_64bits_withSecret(key.bytes, key.size, table->secret, sizeof(table->secret));
}

static struct cds_lfht_node *table_lookup(struct table *table, struct key key)
{
	struct cds_lfht_iter at;

	cds_lfht_lookup(table->entries, key_hash(table, key), entry_matches, &key, &at);
	return cds_lfht_iter_get_node(&at);
}

struct table *table_create(void)
{
	struct table *table = calloc(1, sizeof(*table));

	pthread_once(&rcu_once, rcu_start);
	if (!table)
		return NULL;
	if (getentropy(table->secret, sizeof(table->secret)) == 0)
		table->entries = cds_lfht_new_flavor(FIRST_BUCKETS, FIRST_BUCKETS, 0, 0,
						     &urcu_qsbr_flavor, NULL);
	if (!table->entries) {
		free(table);
		return NULL;
	}
	atomic_init(&table->buckets, FIRST_BUCKETS);
	atomic_init(&table->owners, 1);
	return table;
}

void table_destroy(struct table *table)
{
	struct cds_lfht_node *node;
	struct cds_lfht_iter at;
	bool entered;

	if (!table || atomic_fetch_sub(&table->owners, 1) > 1)
		return;
	entered = rcu_enter();
	/* Nobody reads any more, so the entries need no grace period. */
	for (cds_lfht_first(table->entries, &at); (node = cds_lfht_iter_get_node(&at));) {
		cds_lfht_next(table->entries, &at);
		cds_lfht_del(table->entries, node);
		free(entry_found(node));
	}
	rcu_leave(entered);
	cds_lfht_destroy(table->entries, NULL);
	free(table);
}

/* Growth waits for no reader, so unlike shrinking it may run inside a read section. */
static void table_grow(struct table *table)
{
	long buckets = atomic_load(&table->buckets);

	while (buckets < atomic_load(&table->count))
		buckets *= 2;
	cds_lfht_resize(table->entries, buckets);
	atomic_store(&table->buckets, buckets);
	atomic_store(&table->growing, false);
}

static void table_grow_later(struct rcu_head *head)
{
	struct table *table = CONTAINER_OF(head, struct table, growth);

	HAPPENS_AFTER(&grace_period);
	table_grow(table);
	table_destroy(table);
}

static void table_count_added(struct table *table)
{
	long count = atomic_fetch_add(&table->count, 1) + 1;

	if (count <= atomic_load(&table->buckets) || atomic_exchange(&table->growing, true))
		return;
	if (count <= INLINE_GROWTH_BUCKETS_MAX) {
		table_grow(table);
		return;
	}
	atomic_fetch_add(&table->owners, 1);
	urcu_qsbr_call_rcu(&table->growth, table_grow_later);
}

int table_add(struct table *table, const void *key, size_t key_size, const void *value,
	      size_t value_size)
{
	struct key wanted = { key, key_size };
	struct entry *entry = entry_create(wanted, value, value_size);
	bool entered;
	bool added;

	if (!entry)
		return -ENOMEM;
	entered = rcu_enter();
	added = cds_lfht_add_unique(table->entries, key_hash(table, wanted), entry_matches, &wanted,
				    &entry->node) == &entry->node;
	if (added)
		table_count_added(table);
	else
		free(entry);
	rcu_leave(entered);
	return added ? 0 : -EEXIST;
}

int table_put(struct table *table, const void *key, size_t key_size, const void *value,
	      size_t value_size)
{
	struct key wanted = { key, key_size };
	struct entry *entry = entry_create(wanted, value, value_size);
	struct cds_lfht_node *replaced;
	bool entered;

	if (!entry)
		return -ENOMEM;
	entered = rcu_enter();
	replaced = cds_lfht_add_replace(table->entries, key_hash(table, wanted), entry_matches,
					&wanted, &entry->node);
	if (replaced)
		entry_retire(replaced);
	else
		table_count_added(table);
	rcu_leave(entered);
	return 0;
}

bool table_remove(struct table *table, const void *key, size_t key_size)
{
	bool entered = rcu_enter();
	struct cds_lfht_node *node;

	/* A deletion fails if the entry was replaced meanwhile, and the key is then still there. */
	do
		node = table_lookup(table, (struct key){ key, key_size });
	while (node && cds_lfht_del(table->entries, node) != 0);
	if (node) {
		atomic_fetch_sub(&table->count, 1);
		entry_retire(node);
	}
	rcu_leave(entered);
	return node != NULL;
}

const void *table_find(struct table *table, const void *key, size_t key_size)
{
	struct cds_lfht_node *node = table_lookup(table, (struct key){ key, key_size });

	return node ? entry_value(entry_found(node)) : NULL;
}

static int compare_keys(const void *left, const void *right)
{
	const struct entry *a = *(struct entry *const *)left;
	const struct entry *b = *(struct entry *const *)right;

	return memcmp(a->bytes, b->bytes, MIN(a->key_size, b->key_size))
		       ?: (a->key_size > b->key_size) - (a->key_size < b->key_size);
}

/* The table's own order follows from its secret, and would tell two runs of one seed apart. */
void table_each(struct table *table, void (*visit)(const void *value, void *argument),
		void *argument)
{
	bool entered = rcu_enter();
	long expected = atomic_load(&table->count);
	struct entry **sorted = expected > 1 ? calloc(expected, sizeof(struct entry *)) : NULL;
	struct cds_lfht_node *node;
	struct cds_lfht_iter at;
	long count = 0;

	for (cds_lfht_first(table->entries, &at); (node = cds_lfht_iter_get_node(&at));
	     cds_lfht_next(table->entries, &at)) {
		if (sorted && count < expected)
			sorted[count++] = entry_found(node);
		else
			visit(entry_value(entry_found(node)), argument);
	}
	if (sorted)
		qsort(sorted, count, sizeof(struct entry *), compare_keys);
	for (long i = 0; i < count; i++)
		visit(entry_value(sorted[i]), argument);
	free(sorted);
	rcu_leave(entered);
}
