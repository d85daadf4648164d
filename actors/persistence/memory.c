#include "actors/persistence/memory.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "dataplane/error.h"

/** A record or a snapshot. */
struct item {
	RB_ENTRY(item) in_history;
	RB_ENTRY(item) in_feed; /* If it has tags. */
	const struct history *history;
	uint64_t sequence;
	uint64_t position; /* Among all of the store's records. */
	size_t size;
	size_t tags_size;
	char bytes[]; /* And then the tags. */
};

RB_HEAD(items, item);

struct history {
	RB_ENTRY(history) in_store;
	brant_history head;
	struct items records;
	struct items snapshots;
	char id[];
};

struct lease {
	SLIST_ENTRY(lease) in_store;
	brant_stored stored;
	char bytes[]; /* And then the id. */
};

struct memory {
	pthread_mutex_t lock;
	RB_HEAD(histories, history) histories;
	RB_HEAD(feed, item) feed;
	SLIST_HEAD(, lease) leases;
	uint64_t position;
	/* In its offsets. It follows from the first record, so that a simulation repeats. */
	uint64_t identity;
};

static int compare_ids(const struct history *a, const struct history *b)
{
	size_t shared = MIN(a->head.id.size, b->head.id.size);

	return (shared ? memcmp(a->head.id.data, b->head.id.data, shared) : 0)
		       ?: COMPARE(a->head.id.size, b->head.id.size);
}

static int compare_sequences(const struct item *a, const struct item *b)
{
	return COMPARE(a->sequence, b->sequence);
}

static int compare_positions(const struct item *a, const struct item *b)
{
	return COMPARE(a->position, b->position);
}

/* NOLINTBEGIN: the library's own code. */
RB_GENERATE_INTERNAL(histories, history, in_store, compare_ids, TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(items, item, in_history, compare_sequences, TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(feed, item, in_feed, compare_positions, TREE_FUNCTIONS)
/* NOLINTEND */

static int no_memory(brant_error *error)
{
	return error_set(error, -ENOMEM, "the journal in memory has no more room");
}

static struct memory *lock(void *store)
{
	pthread_mutex_lock(&((struct memory *)store)->lock);
	return store;
}

static int unlock(struct memory *memory, int rc)
{
	pthread_mutex_unlock(&memory->lock);
	return rc;
}

static struct history *find(struct memory *memory, brant_bytes id)
{
	return RB_FIND(histories, &memory->histories, &(struct history){ .head.id = id });
}

static struct history *find_or_add(struct memory *memory, brant_bytes id)
{
	struct history *history = find(memory, id);

	if (history)
		return history;
	history = calloc(1, sizeof(*history) + id.size);
	if (!history)
		return NULL;
	history->head.id = (brant_bytes){ memcpy(history->id, id.data, id.size), id.size };
	RB_INSERT(histories, &memory->histories, history);
	return history;
}

static void remove_item(struct memory *memory, struct items *items, struct item *item)
{
	RB_REMOVE(items, items, item);
	if (item->tags_size)
		RB_REMOVE(feed, &memory->feed, item);
	free(item);
}

static void remove_through(struct memory *memory, struct items *items, uint64_t through)
{
	struct item *item;

	while ((item = RB_MIN(items, items)) && item->sequence <= through)
		remove_item(memory, items, item);
}

static bool add_item(struct memory *memory, struct history *history, struct items *items,
		     uint64_t sequence, brant_entry entry)
{
	struct item *item = malloc(sizeof(*item) + entry.bytes.size + entry.tags.size);
	struct item *before = RB_FIND(items, items, &(struct item){ .sequence = sequence });

	if (!item)
		return false;
	*item = (struct item){ .history = history,
			       .sequence = sequence,
			       .position = ++memory->position,
			       .size = entry.bytes.size,
			       .tags_size = entry.tags.size };
	if (item->size)
		memcpy(item->bytes, entry.bytes.data, item->size);
	if (before)
		remove_item(memory, items, before);
	RB_INSERT(items, items, item);
	if (item->tags_size) {
		memcpy(item->bytes + item->size, entry.tags.data, item->tags_size);
		RB_INSERT(feed, &memory->feed, item);
	}
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): its number was free, so the tree has it. */
	return true;
}

static bool show(const struct memory *memory, const struct item *item, brant_stored_visitor *visit,
		 void *argument)
{
	brant_stored stored = { .id = item->history->head.id,
				.sequence = item->sequence,
				.bytes = { item->bytes, item->size } };

	memcpy(stored.offset.bytes, (uint64_t[]){ item->position, memory->identity },
	       2 * sizeof(uint64_t));
	return visit(argument, &stored);
}

static int memory_open(const brant_journal_setup *setup, void **store, brant_error *error)
{
	struct memory *memory = calloc(1, sizeof(*memory));

	(void)setup;
	if (!memory)
		return no_memory(error);
	pthread_mutex_init(&memory->lock, NULL);
	*store = memory;
	return 0;
}

static void memory_close(void *store)
{
	struct memory *memory = store;
	struct history *history;

	while ((history = RB_ROOT(&memory->histories))) {
		remove_through(memory, &history->records, UINT64_MAX);
		remove_through(memory, &history->snapshots, UINT64_MAX);
		RB_REMOVE(histories, &memory->histories, history);
		free(history);
	}
	for (struct lease *lease; (lease = SLIST_FIRST(&memory->leases)); free(lease))
		SLIST_REMOVE_HEAD(&memory->leases, in_store);
	pthread_mutex_destroy(&memory->lock);
	free(memory);
}

static int memory_claim(void *store, brant_history *histories, size_t count, brant_error *error)
{
	struct memory *memory = lock(store);

	for (brant_history *claim = histories; claim < histories + count; claim++) {
		struct history *history = find_or_add(memory, claim->id);

		if (!history)
			return unlock(memory, no_memory(error));
		*claim = (brant_history){ claim->id, ++history->head.epoch, history->head.last,
					  history->head.trimmed };
	}
	return unlock(memory, 0);
}

static int check_writer(const struct history *history, uint64_t epoch, uint64_t first)
{
	if (!history || !epoch || history->head.epoch != epoch)
		return -ESTALE;
	return history->head.last + 1 == first ? 0 : -EILSEQ;
}

static bool add_records(struct memory *memory, struct history *history, const brant_append *append)
{
	if (!memory->identity)
		memory->identity = XXH64(append->entries->bytes.data, append->entries->bytes.size,
					 XXH64(append->id.data, append->id.size, 0));
	for (uint32_t i = 0; i < append->count; i++) {
		if (add_item(memory, history, &history->records, append->first + i,
			     append->entries[i]))
			continue;
		while (i--)
			remove_item(memory, &history->records, RB_MAX(items, &history->records));
		return false;
	}
	history->head.last += append->count;
	return true;
}

static int memory_append(void *store, brant_append *appends, size_t count, brant_error *error)
{
	struct memory *memory = lock(store);

	for (brant_append *append = appends; append < appends + count; append++) {
		struct history *history = find(memory, append->id);

		append->result = check_writer(history, append->epoch, append->first);
		if (append->result == 0 && !add_records(memory, history, append))
			return unlock(memory, no_memory(error));
	}
	return unlock(memory, 0);
}

static int memory_replay(void *store, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
			 brant_stored_visitor *visit, void *argument, brant_error *error)
{
	struct memory *memory = lock(store);
	struct history *history = find(memory, id);
	struct item *item =
		history ? RB_NFIND(items, &history->records, &(struct item){ .sequence = from })
			: NULL;

	(void)error;
	for (; item && item->sequence <= to && max && show(memory, item, visit, argument); max--)
		item = RB_NEXT(items, &history->records, item);
	return unlock(memory, 0);
}

static int memory_list(void *store, brant_bytes from, uint64_t max, brant_history_visitor *visit,
		       void *argument, brant_error *error)
{
	struct memory *memory = lock(store);
	struct history *history =
		RB_NFIND(histories, &memory->histories, &(struct history){ .head.id = from });

	(void)error;
	for (; history && max && visit(argument, &history->head); max--)
		history = RB_NEXT(histories, &memory->histories, history);
	return unlock(memory, 0);
}

static bool has_tag(const struct item *item, const char *tag)
{
	const char *tags = item->bytes + item->size;

	for (const char *at = tags; at < tags + item->tags_size; at += strlen(at) + 1)
		if (strcmp(at, tag) == 0)
			return true;
	return false;
}

static int memory_feed(void *store, const char *tag, const brant_offset *after, uint64_t max,
		       brant_stored_visitor *visit, void *argument, brant_error *error)
{
	struct memory *memory = lock(store);
	uint64_t words[sizeof(*after) / sizeof(uint64_t)];
	struct item *item;

	memcpy(words, after, sizeof(words));
	if (words[0] > memory->position || words[1] != (words[0] ? memory->identity : 0) ||
	    words[2] || words[3])
		return unlock(memory,
			      error_set(error, -ERANGE, "that offset is another journal's"));
	item = RB_NFIND(feed, &memory->feed, &(struct item){ .position = words[0] + 1 });
	for (; item && max; item = RB_NEXT(feed, &memory->feed, item))
		if (has_tag(item, tag))
			max = show(memory, item, visit, argument) ? max - 1 : 0;
	return unlock(memory, 0);
}

static int memory_trim(void *store, brant_bytes id, uint64_t through, brant_error *error)
{
	struct memory *memory = lock(store);
	struct history *history = find(memory, id);

	(void)error;
	if (history) {
		remove_through(memory, &history->records, through);
		history->head.trimmed =
			MAX(history->head.trimmed, MIN(through, history->head.last));
	}
	return unlock(memory, 0);
}

static int memory_skip(void *store, const brant_history *head, brant_error *error)
{
	struct memory *memory = lock(store);
	struct history *history = find(memory, head->id);
	int rc = check_writer(history, head->epoch, 1);

	if (rc < 0)
		return unlock(memory, error_set(error, rc, "that history is in use"));
	history->head.last = history->head.trimmed = head->last;
	return unlock(memory, 0);
}

static int memory_save_snapshot(void *store, const brant_stored *snapshot, brant_error *error)
{
	struct memory *memory = lock(store);
	struct history *history = find_or_add(memory, snapshot->id);

	if (!history || !add_item(memory, history, &history->snapshots, snapshot->sequence,
				  (brant_entry){ .bytes = snapshot->bytes }))
		return unlock(memory, no_memory(error));
	return unlock(memory, 0);
}

static struct item *newest_snapshot(struct memory *memory, brant_bytes id)
{
	struct history *history = find(memory, id);

	return history ? RB_MAX(items, &history->snapshots) : NULL;
}

static int memory_load_snapshot(void *store, brant_bytes id, uint64_t at_most,
				brant_stored_visitor *visit, void *argument, brant_error *error)
{
	struct memory *memory = lock(store);
	struct item *item = newest_snapshot(memory, id);

	(void)error;
	while (item && item->sequence > at_most)
		item = RB_PREV(items, NULL, item);
	if (item)
		show(memory, item, visit, argument);
	return unlock(memory, 0);
}

static int memory_prune_snapshots(void *store, brant_bytes id, uint32_t keep, uint64_t *oldest,
				  brant_error *error)
{
	struct memory *memory = lock(store);
	struct item *item = newest_snapshot(memory, id);

	(void)error;
	*oldest = 0;
	for (; item && keep; keep--, item = RB_PREV(items, NULL, item))
		*oldest = keep == 1 ? item->sequence : 0;
	if (item)
		remove_through(memory, &find(memory, id)->snapshots, item->sequence);
	return unlock(memory, 0);
}

static struct lease *find_lease(struct memory *memory, brant_bytes id)
{
	struct lease *lease = SLIST_FIRST(&memory->leases);

	while (lease && (lease->stored.id.size != id.size ||
			 memcmp(lease->stored.id.data, id.data, id.size) != 0))
		lease = SLIST_NEXT(lease, in_store);
	return lease;
}

static struct lease *replace_lease(struct memory *memory, struct lease *last,
				   const brant_stored *wanted)
{
	struct lease *lease = malloc(sizeof(*lease) + wanted->bytes.size + wanted->id.size);

	if (!lease)
		return NULL;
	lease->stored = *wanted;
	lease->stored.id.data =
		memcpy(lease->bytes + wanted->bytes.size, wanted->id.data, wanted->id.size);
	lease->stored.bytes.data =
		memcpy(lease->bytes, wanted->bytes.data ?: "", wanted->bytes.size);
	if (last)
		SLIST_REMOVE(&memory->leases, last, lease, in_store);
	free(last);
	SLIST_INSERT_HEAD(&memory->leases, lease, in_store);
	return lease;
}

static int memory_swap_lease(void *store, const brant_stored *wanted, uint64_t expected,
			     brant_stored_visitor *visit, void *argument, brant_error *error)
{
	struct memory *memory = lock(store);
	struct lease *lease = find_lease(memory, wanted->id);

	if (wanted->sequence && expected == (lease ? lease->stored.sequence : 0)) {
		lease = replace_lease(memory, lease, wanted);
		if (!lease)
			return unlock(memory, no_memory(error));
	}
	if (lease)
		visit(argument, &lease->stored);
	return unlock(memory, 0);
}

const brant_journal_backend memory_backend = {
	.scheme = "memory",
	.open = memory_open,
	.close = memory_close,
	.claim = memory_claim,
	.append = memory_append,
	.replay = memory_replay,
	.list = memory_list,
	.feed = memory_feed,
	.trim = memory_trim,
	.skip = memory_skip,
	.save_snapshot = memory_save_snapshot,
	.load_snapshot = memory_load_snapshot,
	.prune_snapshots = memory_prune_snapshots,
	.swap_lease = memory_swap_lease,
};
