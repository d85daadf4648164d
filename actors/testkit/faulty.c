#include "actors/testkit/faulty.h"

#include "actors/persistence/memory.h"

#define FAULTY ((const struct faulty_store *)store)
#define READ(kind, call, ...)                       \
	(FAULTY->before(FAULTY->owner, kind, error) \
		 ?: FAULTY->inner.backend->call(FAULTY->inner.self, __VA_ARGS__, error))
#define WRITE(kind, ...) \
	(READ(kind, __VA_ARGS__) ?: FAULTY->after ? FAULTY->after(FAULTY->owner, kind, error) : 0)

static void close_store(void *store)
{
	FAULTY->inner.backend->close(FAULTY->inner.self);
}

static int claim(void *store, brant_history *histories, size_t count, brant_error *error)
{
	return WRITE(STORE_CLAIM, claim, histories, count);
}

static int append(void *store, brant_append *appends, size_t count, brant_error *error)
{
	return WRITE(STORE_APPEND, append, appends, count);
}

static int replay(void *store, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		  brant_stored_visitor *visit, void *argument, brant_error *error)
{
	return READ(STORE_REPLAY, replay, id, from, to, max, visit, argument);
}

static int list(void *store, brant_bytes from, uint64_t max, brant_history_visitor *visit,
		void *argument, brant_error *error)
{
	return READ(STORE_OTHER_READ, list, from, max, visit, argument);
}

static int feed(void *store, const char *tag, const brant_offset *after, uint64_t max,
		brant_stored_visitor *visit, void *argument, brant_error *error)
{
	return READ(STORE_OTHER_READ, feed, tag, after, max, visit, argument);
}

static int trim(void *store, brant_bytes id, uint64_t through, brant_error *error)
{
	return WRITE(STORE_OTHER_WRITE, trim, id, through);
}

static int skip(void *store, const brant_history *history, brant_error *error)
{
	return WRITE(STORE_OTHER_WRITE, skip, history);
}

static int save_snapshot(void *store, const brant_stored *snapshot, brant_error *error)
{
	return WRITE(STORE_SAVE_SNAPSHOT, save_snapshot, snapshot);
}

static int load_snapshot(void *store, brant_bytes id, uint64_t at_most, brant_stored_visitor *visit,
			 void *argument, brant_error *error)
{
	return READ(STORE_LOAD_SNAPSHOT, load_snapshot, id, at_most, visit, argument);
}

static int prune_snapshots(void *store, brant_bytes id, uint32_t keep, uint64_t *oldest,
			   brant_error *error)
{
	return WRITE(STORE_OTHER_WRITE, prune_snapshots, id, keep, oldest);
}

static int swap_lease(void *store, const brant_stored *wanted, uint64_t expected,
		      brant_stored_visitor *visit, void *argument, brant_error *error)
{
	return WRITE(STORE_OTHER_WRITE, swap_lease, wanted, expected, visit, argument);
}

const brant_journal_backend faulty_backend = {
	.scheme = "memory",
	.close = close_store,
	.claim = claim,
	.append = append,
	.replay = replay,
	.list = list,
	.feed = feed,
	.trim = trim,
	.skip = skip,
	.save_snapshot = save_snapshot,
	.load_snapshot = load_snapshot,
	.prune_snapshots = prune_snapshots,
	.swap_lease = swap_lease,
};

int faulty_open_memory(void *faulty, struct store *store, brant_error *error)
{
	struct store *inner = &((struct faulty_store *)faulty)->inner;

	*store = (struct store){ &faulty_backend, faulty };
	inner->backend = &memory_backend;
	return memory_backend.open(NULL, &inner->self, error);
}
