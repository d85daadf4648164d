#include "remoting/cluster/topics/state.h"

#include <stdio.h>

static void describe(const struct topic_entry *entry, struct topic_row *row)
{
	const struct topic_holding *holding;

	*row = (struct topic_row){ .is_path = entry->key[0] == TOPIC_KIND_PATH,
				   .nodes = entry->here != 0,
				   .here = entry->here };
	snprintf(row->name, sizeof(row->name), "%s", topic_key_name(entry->key));
	snprintf(row->group, sizeof(row->group), "%s",
		 topic_key_group(entry->key, entry->key_size) ?: "");
	LIST_FOREACH(holding, &entry->holdings, in_entry) {
		row->nodes += holding->holder.node != 0;
		row->subscribers += holding->holder.count;
	}
}

unsigned topics_list(brant_system *system, const struct topic_row *after, struct topic_row *rows,
		     unsigned max)
{
	struct topics *topics = topics_of(system);
	struct topic_key key = { 0 };
	struct topic_entry *entry;
	unsigned count = 0;

	if (!topics)
		return 0;
	if (after)
		topic_key_make(&key, after->is_path ? TOPIC_KIND_PATH : TOPIC_KIND_TOPIC,
			       after->name, strnlen(after->name, BRANT_TOPIC_NAME_MAX));
	if (after && after->group[0])
		topic_key_add_group(&key, after->group,
				    strnlen(after->group, BRANT_TOPIC_NAME_MAX));
	pthread_mutex_lock(&topics->lock);
	for (entry = registry_after_key(&topics->registry, &key);
	     entry && count < MIN(max, TOPIC_ROWS_MAX); entry = registry_next_key(entry))
		if (!LIST_EMPTY(&entry->holdings))
			describe(entry, &rows[count++]);
	pthread_mutex_unlock(&topics->lock);
	return count;
}

void topics_read_totals(brant_system *system, struct topic_totals *totals)
{
	struct topics *topics = topics_of(system);

	*totals = (struct topic_totals){ 0 };
	if (!topics)
		return;
	pthread_mutex_lock(&topics->lock);
	totals->topics = topics->registry.here_count;
	totals->known = topics->registry.known_count;
	totals->subscriptions = topics->registry.subscription_count;
	totals->tombstones = topics->registry.tombstone_count;
	totals->laggards = topics->laggard_count;
	pthread_mutex_unlock(&topics->lock);
	totals->delta_bytes = counter_read(&topics->delta_bytes);
	for (unsigned i = 0; i < system_host_count(system); i++) {
		const struct hub *hub = topics->hubs[i];

		if (!hub)
			continue;
		totals->published += counter_read(&hub->published);
		totals->delivered += counter_read(&hub->delivered);
		totals->forwarded += counter_read(&hub->forwarded);
	}
}
