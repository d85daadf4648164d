/* The operator's list of keys. */
#include "actors/messaging/dead_letter.h"
#include "remoting/cluster/data/notices.h"
#include "remoting/cluster/data/serving.h"

#define TYPE_COUNT BRANT_FLAG

static unsigned count_writers(const struct crdt *value)
{
	struct crdt_writer writer = { 0 };
	uint64_t last = UINT64_MAX;
	unsigned count = 0;

	while (writer.node < UINT64_MAX && crdt_next_writer(value, writer.node + 1, &writer)) {
		if (!writer.has_entries)
			continue;
		count += place_incarnation(writer.node) != last;
		last = place_incarnation(writer.node);
	}
	return count;
}

static void describe(struct data_row *row, const struct data_key *key, const struct facet *facet)
{
	*row = (struct data_row){ .subscribers = notices_count(key),
				  .is_deleted = key->is_deleted,
				  .is_durable = key->is_durable };
	memcpy(row->key, key->name.data, key->name.size);
	if (facet) {
		brant_value value = crdt_value(facet->value);

		row->bytes = crdt_size(facet->value);
		row->count = brant_value_count(&value);
		row->type = value.type;
		row->writers = count_writers(facet->value);
		row->has_other_types = key->facets->next != NULL;
	}
}

void serve_listing(struct replicator *self, const struct brant_data_list *list)
{
	size_t bytes = sizeof(struct brant_data_listing) +
		       (DATA_LIST_ROWS_MAX + TYPE_COUNT) * sizeof(struct data_row);
	struct brant_data_listing *listing = pool_alloc(data_pool(self), bytes, NEED_RELIEF);
	brant_bytes after = { list->after, strnlen(list->after, sizeof(list->after)) };
	unsigned left = list->limit ?: DATA_LIST_ROWS_MAX;
	struct data_key *key;
	size_t count = 0;

	if (!listing) {
		dead_letter_being_handled(self->host, BRANT_REASON_OVER_BUDGET);
		return;
	}
	for (key = key_after(self, after); key; key = key_next_by_name(key)) {
		const struct facet *facet = key->facets;

		if (!key->exists)
			continue;
		if (!left-- || count >= DATA_LIST_ROWS_MAX)
			break;
		do
			describe(&listing->rows[count++], key, facet);
		while (facet && (facet = facet->next));
	}
	memset(listing, 0, sizeof(*listing));
	listing->has_more = key != NULL;
	listing->is_loading = self->durable && !self->is_loaded;
	brant_reply(&self->host->ctx, BRANT_ID(brant_data_listing), listing,
		    sizeof(*listing) + count * sizeof(struct data_row));
	pool_free(data_pool(self), listing, bytes);
}
