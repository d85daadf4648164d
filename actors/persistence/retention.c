#include "actors/persistence/retention.h"

#include "actors/persistence/entity.h"

#define DEFAULT_SNAPSHOTS_KEPT 2
/* A store may hold up its writers while it is read. */
#define SCAN_STEP_RECORDS 2048

struct census {
	const brant_persistent_type *type;
	uint64_t oldest; /* The sequence number of the last that was counted. */
	uint32_t count;
	uint32_t usable;
};

static bool count_snapshot(void *argument, const brant_stored *stored)
{
	struct census *census = argument;
	struct record head;

	census->oldest = stored->sequence;
	census->count++;
	if (record_check(stored) == 0)
		census->usable += snapshot_suits(census->type,
						 memcpy(&head, stored->bytes.data, sizeof(head)));
	return false;
}

/* One that a recovery would pass over is no fallback, so it does not count among those kept. */
static int prune(const struct store *store, const brant_persistent_type *type,
		 const brant_stored *saved, uint64_t *oldest, brant_error *error)
{
	uint32_t wanted = type->snapshots_kept ?: DEFAULT_SNAPSHOTS_KEPT;
	struct census census = { type, saved->sequence, .count = 1, .usable = 1 };

	for (uint32_t before = 0; census.usable < wanted && census.count > before;) {
		int rc;

		before = census.count;
		rc = store->backend->load_snapshot(store->self, saved->id, census.oldest - 1,
						   count_snapshot, &census, error);
		if (rc < 0)
			return rc;
	}
	return store->backend->prune_snapshots(
		store->self, saved->id, census.count + (wanted - census.usable), oldest, error);
}

struct scan {
	uint64_t untagged; /* No record up to this one is in a feed. */
	bool has_found;
};

/* A damaged record may have had tags. */
static bool pass_untagged(void *argument, const brant_stored *stored)
{
	struct scan *scan = argument;
	struct record head;

	scan->has_found = true;
	if (record_check(stored) == 0) {
		memcpy(&head, stored->bytes.data, sizeof(head));
		scan->has_found = head.tags_size;
	}
	scan->untagged = stored->sequence - scan->has_found;
	return !scan->has_found;
}

/* Lower @p through to just before the first record that is in a feed. */
static int spare_feeds(const struct store *store, brant_bytes id, uint64_t *through,
		       brant_error *error)
{
	struct scan scan = { 0 };
	uint64_t before;
	int rc;

	do {
		before = scan.untagged;
		rc = store->backend->replay(store->self, id, before + 1, *through,
					    SCAN_STEP_RECORDS, pass_untagged, &scan, error);
	} while (rc == 0 && !scan.has_found && scan.untagged > before && scan.untagged < *through);
	*through = scan.untagged;
	return rc;
}

int retention_enforce(const struct store *store, const brant_persistent_type *type,
		      const brant_stored *saved, brant_error *error)
{
	uint64_t through = 0;
	int rc = prune(store, type, saved, &through, error);

	if (rc < 0 || !through || !type->deletes_events)
		return rc;
	if (!type->deletes_tagged_events)
		rc = spare_feeds(store, saved->id, &through, error);
	return rc < 0 || !through ? rc
				  : store->backend->trim(store->self, saved->id, through, error);
}
