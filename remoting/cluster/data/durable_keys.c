#include "remoting/cluster/data/durable_keys.h"

#include <stdio.h>

#include "actors/host.h"

static int compare_names(const struct durable_key *a, const struct durable_key *b)
{
	return COMPARE(a->name.size, b->name.size)
		       ?: memcmp(a->name.data, b->name.data, a->name.size);
}

RB_GENERATE_INTERNAL(durable_tree, durable_key, in_tree, compare_names, TREE_FUNCTIONS)

void durable_keys_open(struct durable_keys *keys, struct host *host, const char *cluster)
{
	*keys = (struct durable_keys){ .host = host };
	snprintf(keys->prefix, sizeof(keys->prefix), DURABLE_PREFIX "%s/%s/", cluster,
		 host->system->config.name);
}

static void drop_id(struct durable_keys *keys, const struct durable_key *key)
{
	pool_free(host_pool(keys->host), (void *)key->history.id.data, key->history.id.size);
}

void durable_keys_close(struct durable_keys *keys)
{
	for (struct durable_key *key; (key = RB_ROOT(&keys->tree));) {
		RB_REMOVE(durable_tree, &keys->tree, key);
		drop_id(keys, key);
		scroll_free(keys->host, &key->deltas);
		pool_free(host_pool(keys->host), key->fault, sizeof(*key->fault));
		pool_free(host_pool(keys->host), key, sizeof(*key));
	}
}

struct durable_key *durable_keys_find(struct durable_keys *keys, brant_bytes name)
{
	return RB_FIND(durable_tree, &keys->tree, &(struct durable_key){ .name = name });
}

static void set_id(struct durable_keys *keys, struct durable_key *key, brant_bytes prefix,
		   brant_bytes name)
{
	char *id = pool_alloc(host_pool(keys->host), prefix.size + name.size, NEED_PROMISED);

	drop_id(keys, key);
	key->history.id = (brant_bytes){ id, prefix.size + name.size };
	key->name =
		(brant_bytes){ memcpy(mempcpy(id, prefix.data, prefix.size), name.data, name.size),
			       name.size };
}

struct durable_key *durable_keys_enter(struct durable_keys *keys, brant_bytes name)
{
	struct durable_key *key = durable_keys_find(keys, name);

	if (key)
		return key;
	key = pool_alloc_zeroed(host_pool(keys->host), sizeof(*key), NEED_PROMISED);
	set_id(keys, key, (brant_bytes){ keys->prefix, strlen(keys->prefix) }, name);
	RB_INSERT(durable_tree, &keys->tree, key);
	return key;
}

struct durable_key *durable_keys_adopt(struct durable_keys *keys, brant_bytes listed)
{
	struct durable_span span;
	brant_bytes id = { (const char *)listed.data + sizeof(span), listed.size - sizeof(span) };
	brant_bytes name = durable_key_of(id), prefix = { id.data, id.size - name.size };
	bool is_own = prefix.size == strlen(keys->prefix) &&
		      !memcmp(prefix.data, keys->prefix, prefix.size);
	struct durable_key *key;

	if (!name.size || (!is_own && durable_keys_find(keys, name)))
		return NULL;
	key = durable_keys_enter(keys, name);
	set_id(keys, key, prefix, name);
	memcpy(&span, listed.data, sizeof(span));
	key->history.trimmed = span.trimmed;
	key->history.last = span.last;
	return key;
}
