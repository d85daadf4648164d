#include "remoting/cluster/data/notices.h"

#include "remoting/cluster/data/replies.h"

struct subscriber {
	struct map_entry entry; /* By its ref. */
	struct replicator *replicator;
	brant_ref actor;
	struct map subscriptions;
};

struct subscription {
	struct map_entry entry; /* By its key's address. */
	LIST_ENTRY(subscription) in_key;
	struct subscriber *subscriber;
	struct data_key *key;
	brant_data_type type;
	uint64_t tag;
	uint64_t version;      /* Of the key, in its last notice. */
	struct buffer *notice; /* The last, which has been handled once nobody else holds it. */
};

static struct subscriber *find_subscriber(struct replicator *self, brant_ref actor)
{
	return (struct subscriber *)map_find(&self->subscribers,
					     (struct map_key){ actor.place, actor.cell });
}

static struct subscription *find_subscription(struct subscriber *subscriber,
					      const struct data_key *key)
{
	return subscriber ? (struct subscription *)map_find(&subscriber->subscriptions,
							    (struct map_key){ 0, (uintptr_t)key })
			  : NULL;
}

static void subscription_free(struct subscription *subscription)
{
	struct replicator *self = subscription->subscriber->replicator;

	LIST_REMOVE(subscription, in_key);
	map_remove(&subscription->subscriber->subscriptions, data_pool(self), &subscription->entry);
	buffer_release(data_pool(self), subscription->notice);
	pool_free(data_pool(self), subscription, sizeof(*subscription));
	counter_subtract(&self->shared->subscriptions, 1);
}

static void release_subscription(struct map_entry *entry)
{
	struct subscription *subscription = (struct subscription *)entry;
	struct replicator *self = subscription->subscriber->replicator;
	struct data_key *key = subscription->key;

	subscription_free(subscription);
	key_release(self, key);
}

static void release_subscriber(struct map_entry *entry)
{
	struct subscriber *subscriber = (struct subscriber *)entry;
	struct replicator *self = subscriber->replicator;

	map_drain(&subscriber->subscriptions, release_subscription);
	map_close(&subscriber->subscriptions, data_pool(self));
	map_remove(&self->subscribers, data_pool(self), entry);
	pool_free(data_pool(self), subscriber, sizeof(*subscriber));
}

/* It is watched, and remembered, until it stops. */
static struct subscriber *add_subscriber(struct replicator *self, brant_ref actor)
{
	struct subscriber *subscriber;

	if (brant_watch(&self->host->ctx, actor) < 0)
		return NULL;
	subscriber = pool_alloc(data_pool(self), sizeof(*subscriber), NEED_PROMISED);
	*subscriber = (struct subscriber){ .entry.key = { actor.place, actor.cell },
					   .replicator = self,
					   .actor = actor };
	map_add(&self->subscribers, data_pool(self), &subscriber->entry);
	return subscriber;
}

static bool is_unhandled(const struct subscription *subscription)
{
	return subscription->notice &&
	       atomic_load_explicit(&subscription->notice->holders, memory_order_relaxed) > 1;
}

/* This may end the subscription. @return false if it must be tried again. */
static bool notify(struct replicator *self, struct subscription *subscription)
{
	const struct data_key *key = subscription->key;
	struct brant_data_reply notice;
	const struct crdt *value;

	if (!key->exists || subscription->version == key->version)
		return true;
	if (is_unhandled(subscription))
		return false;
	reply_open(&notice, key, subscription->type, subscription->tag);
	notice.is_notice = true;
	value = reply_find_value(&notice, key, subscription->type);
	buffer_release(data_pool(self), subscription->notice);
	subscription->notice = value ? reply_lend(self, &notice, value) : NULL;
	if ((value && !subscription->notice) ||
	    reply_send(self, subscription->subscriber->actor, &notice, subscription->notice) < 0)
		return false;
	data_count(self, DATA_NOTICES, 1);
	subscription->version = key->version;
	if (!value)
		subscription_free(subscription);
	return true;
}

bool notices_subscribe(struct replicator *self, struct data_key *key, brant_ref actor,
		       brant_data_type type, uint64_t tag)
{
	struct subscriber *subscriber = find_subscriber(self, actor) ?: add_subscriber(self, actor);
	struct subscription *subscription = find_subscription(subscriber, key);

	if (!subscription) {
		subscription = subscriber ? pool_alloc(data_pool(self), sizeof(*subscription),
						       NEED_ORDINARY)
					  : NULL;
		if (!subscription)
			return false;
		*subscription = (struct subscription){ .entry.key = { 0, (uintptr_t)key },
						       .subscriber = subscriber,
						       .key = key };
		map_add(&subscriber->subscriptions, data_pool(self), &subscription->entry);
		LIST_INSERT_HEAD(&key->subscriptions, subscription, in_key);
		counter_add(&self->shared->subscriptions, 1);
	}
	subscription->type = type;
	subscription->tag = tag;
	subscription->version = 0;
	if (!notify(self, subscription))
		key_queue(self, key);
	return true;
}

void notices_unsubscribe(struct replicator *self, struct data_key *key, brant_ref actor)
{
	struct subscription *subscription = find_subscription(find_subscriber(self, actor), key);

	if (subscription)
		subscription_free(subscription);
}

void notices_forget(struct replicator *self, brant_ref actor)
{
	struct subscriber *subscriber = find_subscriber(self, actor);

	if (subscriber)
		release_subscriber(&subscriber->entry);
}

bool notices_send(struct replicator *self, struct data_key *key)
{
	struct subscription *subscription;
	struct subscription *next;
	bool must_wait = false;

	LIST_FOREACH_SAFE(subscription, &key->subscriptions, in_key, next)
		must_wait |= !notify(self, subscription);
	return must_wait;
}

unsigned notices_count(const struct data_key *key)
{
	const struct subscription *subscription;
	unsigned count = 0;

	LIST_FOREACH(subscription, &key->subscriptions, in_key)
		count++;
	return count;
}

void notices_close(struct replicator *self)
{
	map_drain(&self->subscribers, release_subscriber);
	map_close(&self->subscribers, data_pool(self));
}
