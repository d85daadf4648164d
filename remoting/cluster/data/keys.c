#include <errno.h>
#include <fnmatch.h>

#include "remoting/cluster/data/replicator.h"
#include "remoting/wire/bytes.h"

#define REPLICA_BYTES 320        /* An empty one, with a writer's span. */
#define ENTRY_OVERHEAD_BYTES 192 /* Its record's head, and its nodes in two trees. */

static int compare_names(const struct data_key *a, const struct data_key *b)
{
	return memcmp(a->name.data, b->name.data, MIN(a->name.size, b->name.size))
		       ?: COMPARE(a->name.size, b->name.size);
}

static int compare_hashes(const struct data_key *a, const struct data_key *b)
{
	return COMPARE(a->hash, b->hash) ?: compare_names(a, b);
}

RB_GENERATE_INTERNAL(key_names, data_key, in_names, compare_names, TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(key_hashes, data_key, in_hashes, compare_hashes, TREE_FUNCTIONS)

size_t data_footprint(const struct crdt *crdt)
{
	return REPLICA_BYTES + crdt_size(crdt) + crdt_entries(crdt) * ENTRY_OVERHEAD_BYTES;
}

static size_t key_bytes(brant_bytes name)
{
	return sizeof(struct data_key) + name.size + 1;
}

static void charge(struct replicator *self, struct data_key *key, size_t bytes)
{
	if (bytes > key->charged_bytes)
		pool_charge(data_pool(self), bytes - key->charged_bytes, NEED_PROMISED);
	else if (bytes < key->charged_bytes)
		pool_refund(data_pool(self), key->charged_bytes - bytes);
	counter_add(&self->shared->bytes, bytes - key->charged_bytes);
	key->charged_bytes = bytes;
}

static void remove_facet(struct replicator *self, struct data_key *key, struct facet *facet)
{
	struct facet **link = &key->facets;

	while (*link != facet)
		link = &(*link)->next;
	*link = facet->next;
	crdt_destroy(facet->value);
	crdt_destroy(facet->delta);
	pool_free(data_pool(self), facet, sizeof(*facet));
}

static void drop_values(struct replicator *self, struct data_key *key)
{
	while (key->facets)
		remove_facet(self, key, key->facets);
	prune_drop_forgetting(self, key);
}

static void key_free(struct replicator *self, struct data_key *key)
{
	drop_values(self, key);
	key_unqueue(self, key);
	charge(self, key, 0);
	counter_subtract(&self->shared->keys, key->exists);
	RB_REMOVE(key_names, &self->keys.by_name, key);
	RB_REMOVE(key_hashes, &self->keys.by_hash, key);
	pool_free(data_pool(self), key, key_bytes(key->name));
}

void keys_open(struct replicator *self)
{
	TAILQ_INIT(&self->keys.changed);
}

void keys_close(struct replicator *self)
{
	while (!RB_EMPTY(&self->keys.by_name))
		key_free(self, RB_ROOT(&self->keys.by_name));
}

struct data_key *key_find(struct replicator *self, brant_bytes name)
{
	struct data_key wanted;

	wanted.name = name;
	wanted.hash = XXH3_64bits(name.data, name.size);
	return RB_FIND(key_hashes, &self->keys.by_hash, &wanted);
}

static bool is_durable(const struct data_config *config, const char *name)
{
	for (size_t i = 0; i < config->durable_count; i++)
		if (fnmatch(config->durable[i], name, 0) == 0)
			return true;
	return false;
}

struct data_key *key_enter(struct replicator *self, brant_bytes name)
{
	struct data_key *key = key_find(self, name);

	if (key)
		return key;
	key = pool_alloc_zeroed(data_pool(self), key_bytes(name), NEED_ORDINARY);
	if (!key)
		return NULL;
	key->name = (brant_bytes){ memcpy(key + 1, name.data, name.size), name.size };
	key->hash = XXH3_64bits(name.data, name.size);
	key->is_durable = is_durable(self->config, key->name.data);
	RB_INSERT(key_names, &self->keys.by_name, key);
	RB_INSERT(key_hashes, &self->keys.by_hash, key);
	return key;
}

void key_release(struct replicator *self, struct data_key *key)
{
	if (!key->exists && !key->quorum && LIST_EMPTY(&key->subscriptions))
		key_free(self, key);
}

struct data_key *key_after(struct replicator *self, brant_bytes name)
{
	struct data_key wanted = { .name = name };
	struct data_key *key = RB_NFIND(key_names, &self->keys.by_name, &wanted);

	return key && compare_names(key, &wanted) == 0 ? key_next_by_name(key) : key;
}

struct data_key *key_next_by_name(struct data_key *key)
{
	return RB_NEXT(key_names, NULL, key);
}

struct data_key *key_from_hash(struct replicator *self, uint64_t hash)
{
	struct data_key wanted = { .hash = hash, .name = brant_text("") };

	return RB_NFIND(key_hashes, &self->keys.by_hash, &wanted);
}

struct data_key *key_next_by_hash(struct data_key *key)
{
	return RB_NEXT(key_hashes, NULL, key);
}

struct facet *key_facet(const struct data_key *key, brant_data_type type)
{
	struct facet *facet = key->facets;

	while (facet && type && crdt_type(facet->value) != type)
		facet = facet->next;
	return facet;
}

void key_queue(struct replicator *self, struct data_key *key)
{
	if (key->is_changed)
		return;
	key->is_changed = true;
	self->keys.changed_count++;
	TAILQ_INSERT_TAIL(&self->keys.changed, key, in_changed);
	/* A node that is leaving may have no later chance. */
	data_wake_in(self, &self->gossip, self->plea ? 0 : self->config->gossip_ns);
}

void key_unqueue(struct replicator *self, struct data_key *key)
{
	if (!key->is_changed)
		return;
	key->is_changed = false;
	self->keys.changed_count--;
	TAILQ_REMOVE(&self->keys.changed, key, in_changed);
}

static uint64_t digest_part(const struct data_key *key, brant_data_type type, uint64_t digest)
{
	uint8_t bytes[17] = { type };

	store64(bytes + 1, key->hash);
	store64(bytes + 9, digest);
	return XXH3_64bits(bytes, sizeof(bytes));
}

void key_settle(struct replicator *self, struct data_key *key)
{
	uint64_t digest = key->is_deleted ? digest_part(key, 0, 0) : 0;
	bool has_news = key->owes_deletion || !LIST_EMPTY(&key->subscriptions);
	size_t bytes = 0;

	for (const struct facet *facet = key->facets; facet; facet = facet->next) {
		digest += digest_part(key, crdt_type(facet->value), crdt_digest(facet->value));
		bytes += data_footprint(facet->value);
		has_news |= facet->delta != NULL;
	}
	self->keys.digest += digest - key->digest;
	self->keys.buckets[key_bucket(key->hash)] += digest - key->digest;
	key->digest = digest;
	key->version++;
	charge(self, key, bytes);
	counter_add(&self->shared->keys, !key->exists);
	key->exists = true;
	if (has_news)
		key_queue(self, key);
}

static struct facet *add_facet(struct replicator *self, struct data_key *key, brant_data_type type)
{
	struct crdt *value = crdt_create(type, host_random(self->host));
	struct facet **link = &key->facets;
	struct facet *facet;

	if (!value)
		return NULL;
	while (*link && crdt_type((*link)->value) < type)
		link = &(*link)->next;
	facet = pool_alloc(data_pool(self), sizeof(*facet), NEED_PROMISED);
	*facet = (struct facet){ .next = *link, .value = value };
	return *link = facet;
}

int key_edit_begin(struct replicator *self, struct data_key *key, brant_data_type type,
		   struct key_edit *edit)
{
	/* Values never drain as mail does, so they leave a quarter of the budget to that. */
	bool is_short = !budget_allows(&self->host->system->budget, NEED_CONGESTED);

	*edit = (struct key_edit){ .key = key, .facet = key_facet(key, type) };
	edit->is_new = !edit->facet;
	if (edit->is_new && !is_short)
		edit->facet = add_facet(self, key, type);
	else if (edit->facet && is_short)
		edit->before = crdt_copy(edit->facet->value);
	return edit->facet && (edit->before || !is_short) ? 0 : -ENOBUFS;
}

int key_edit_end(struct replicator *self, struct key_edit *edit, int rc)
{
	struct facet *facet = edit->facet;

	/* The slack lets a counter's first overwrite through, which adds a gap. */
	if (edit->before && rc > 0 &&
	    data_footprint(facet->value) > data_footprint(edit->before) + ENTRY_OVERHEAD_BYTES) {
		struct crdt *grown = facet->value;

		facet->value = edit->before;
		edit->before = grown;
		rc = -ENOBUFS;
	}
	crdt_destroy(edit->before);
	if (rc < 0 && edit->is_new)
		remove_facet(self, edit->key, facet);
	if (rc < 0 || (rc == 0 && !edit->is_new))
		return rc;
	if (edit->is_new && edit->key->facets->next)
		data_count(self, DATA_CONFLICTS, 1);
	key_settle(self, edit->key);
	return 1;
}

int key_merge(struct replicator *self, struct data_key *key, brant_bytes piece)
{
	brant_data_type type = crdt_piece_type(piece.data, piece.size);
	struct key_edit edit;
	int rc;

	if (!type)
		return -EBADMSG;
	if (key->is_deleted)
		return 0;
	rc = key_edit_begin(self, key, type, &edit);
	if (rc < 0)
		return rc;
	rc = crdt_merge_piece(edit.facet->value, piece.data, piece.size, NULL);
	if (rc > 0)
		prune_forget_again(key, edit.facet);
	return key_edit_end(self, &edit, rc);
}

int key_merge_value(struct replicator *self, struct data_key *key, const struct crdt *value)
{
	struct key_edit edit;
	struct crdt *copy;
	int rc;

	if (key->is_deleted)
		return 0;
	rc = key_edit_begin(self, key, crdt_type(value), &edit);
	if (rc < 0)
		return rc;
	copy = edit.is_new ? crdt_copy(value) : NULL;
	if (copy) {
		crdt_destroy(edit.facet->value);
		edit.facet->value = copy;
	}
	rc = copy ? 1 : crdt_merge(edit.facet->value, value, NULL);
	if (rc > 0)
		prune_forget_again(key, edit.facet);
	return key_edit_end(self, &edit, rc);
}

bool key_delete(struct replicator *self, struct data_key *key)
{
	if (key->is_deleted)
		return false;
	drop_values(self, key);
	key->is_deleted = true;
	key_settle(self, key);
	return true;
}
