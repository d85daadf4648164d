/* Subscribing and unsubscribing. */
#include "remoting/cluster/topics/state.h"

#include <errno.h>

#include "actors/naming/names.h"
#include "dataplane/error.h"

#define PROMISE_WAIT_NS BRANT_SECONDS(5)

/** A caller's brant_subscription, read and checked. */
struct request {
	struct hub *hub;
	uint32_t slot;
	brant_subscription given;
	struct topic_key key;
	struct map_key digest;
};

static void subscriber_free(struct host *host, struct tie *tie)
{
	hub_remove(topics_of(host->system)->hubs[host->index], (struct topic_subscriber *)tie);
	tie_free(host, tie);
}

static struct topic_key key_of(const struct topic_subscriber *subscriber)
{
	struct topic_key key = { .size = subscriber->key_size };

	memcpy(key.bytes, subscriber->key, key.size);
	return key;
}

/* With the lock, like the next. Only those who take turns need to tell. */
static void set_stalled(struct host *host, struct topic_subscriber *subscriber, bool is_stalled)
{
	struct topic_key key;

	if (subscriber->is_stalled == is_stalled ||
	    (!subscriber->shown.group && !subscriber->shown.is_own_path))
		return;
	key = key_of(subscriber);
	subscriber->is_stalled = is_stalled;
	registry_stall(&topics_of(host->system)->registry, &key, host->index, is_stalled);
	mediator_rouse(host);
}

static void withdraw(struct host *host, struct topic_subscriber *subscriber)
{
	struct topic_key key = key_of(subscriber);

	set_stalled(host, subscriber, false);
	registry_leave(&topics_of(host->system)->registry, &key, host->index);
	if (subscriber->path)
		LIST_REMOVE(subscriber, in_named);
	subscriber_free(host, &subscriber->tie);
	mediator_rouse(host);
}

static void subscriber_end(struct host *host, struct tie *tie)
{
	struct topics *topics = topics_of(host->system);

	pthread_mutex_lock(&topics->lock);
	withdraw(host, (struct topic_subscriber *)tie);
	pthread_mutex_unlock(&topics->lock);
}

static const struct tie_kind subscriber_tie = { false, subscriber_end, subscriber_free };

static struct topic_subscriber *subscriber_find(const struct host *host, uint32_t slot,
						uint64_t tag)
{
	return tie_find(host, slot, &subscriber_tie, (brant_ref){ tag, 0 });
}

void subscriptions_set_stalled(struct hub *hub, uint64_t word, bool is_stalled)
{
	const struct cells *cells = &hub->host->cells;
	struct tie *tie;

	if (!phase_takes_mail(word_phase(cells, word)) ||
	    !cell_affairs(cells, slot_of(cells, word)))
		return;
	pthread_mutex_lock(&hub->topics->lock);
	LIST_FOREACH(tie, &cell_affairs(cells, slot_of(cells, word))->lasting_ties, in_actor)
		if (tie->kind == &subscriber_tie)
			set_stalled(hub->host, (struct topic_subscriber *)tie, is_stalled);
	pthread_mutex_unlock(&hub->topics->lock);
}

static size_t size_of_name(const char *name)
{
	return name ? strnlen(name, BRANT_TOPIC_NAME_MAX + 1) : 0;
}

static int read_key(const struct host *host, struct request *request)
{
	const brant_subscription *given = &request->given;
	const char *name = given->topic;
	char path[BRANT_PATH_MAX];
	int rc;

	if (given->is_own_path) {
		if (given->topic || given->group)
			return -EINVAL;
		names_local_path(host, request->slot, path);
		name = path;
	}
	rc = topic_check_name(name, size_of_name(name));
	if (rc == 0 && given->group)
		rc = topic_check_name(given->group, size_of_name(given->group));
	if (rc < 0)
		return rc;
	topic_key_make(&request->key, given->is_own_path ? TOPIC_KIND_PATH : TOPIC_KIND_TOPIC, name,
		       size_of_name(name));
	if (given->group)
		topic_key_add_group(&request->key, given->group, strlen(given->group));
	return 0;
}

static int read_request(struct host *host, const brant_subscription *given, size_t size,
			struct request *request)
{
	int rc;

	request->slot = host_caller(host);
	if (request->slot == SLOT_NONE)
		return -EPERM;
	rc = options_read(&request->given, sizeof(request->given), given, size)
		     ?: read_key(host, request) ?: topics_open(host->system);
	if (rc < 0)
		return rc;
	request->hub = hub_ensure(host);
	if (!request->hub)
		return -ENOMEM;
	request->digest = topics_digest(request->hub->topics, &request->key);
	return 0;
}

static struct topic_subscriber *subscriber_create(const struct request *request)
{
	struct host *host = request->hub->host;
	const struct topic_key *key = &request->key;
	char path[BRANT_PATH_MAX];
	size_t path_size =
		host->kind == HOST_LCORE ? 0 : names_local_path(host, request->slot, path) + 1;
	struct topic_subscriber *subscriber = tie_create(
		host, request->slot, &subscriber_tie, (brant_ref){ topic_tag(request->digest), 0 },
		sizeof(*subscriber) + key->size + 1 + path_size, NEED_ORDINARY);

	if (!subscriber)
		return NULL;
	memcpy(subscriber->key, key->bytes, key->size);
	subscriber->key_size = key->size;
	subscriber->word = cell_word(&host->cells, request->slot);
	subscriber->shown = request->given;
	subscriber->shown.topic = topic_key_name(subscriber->key);
	subscriber->shown.group = topic_key_group(subscriber->key, key->size);
	if (path_size)
		subscriber->path = memcpy(subscriber->key + key->size + 1, path, path_size);
	if (hub_add(request->hub, request->digest, subscriber))
		return subscriber;
	tie_free(host, &subscriber->tie);
	return NULL;
}

/* With the lock, like the next. */
static int subscribe(const struct request *request, struct topic_subscriber *subscriber)
{
	struct topic_registry *registry = &request->hub->topics->registry;
	struct host *host = request->hub->host;
	int rc;

	if (subscriber) {
		subscriber->shown.tag = request->given.tag;
		return 0;
	}
	if (registry->subscription_count >= topics_settings(host)->subscriptions_max)
		return -ENOSPC;
	subscriber = subscriber_create(request);
	if (!subscriber)
		return -ENOBUFS;
	rc = registry_join(registry, &request->key, host->index, topics_settings(host)->topics_max);
	if (rc < 0)
		subscriber_free(host, &subscriber->tie);
	else if (subscriber->path)
		LIST_INSERT_HEAD(&request->hub->named, subscriber, in_named);
	return rc;
}

static int unsubscribe(const struct request *request, struct topic_subscriber *subscriber)
{
	if (subscriber)
		withdraw(request->hub->host, subscriber);
	return 0;
}

/* With the lock. The promise is paid for first, so that a refusal changes nothing. */
static int change(const struct request *request, uint32_t answer_type)
{
	bool is_start = answer_type == BRANT_ID(brant_subscribed);
	const char *name = topic_key_name(request->key.bytes);
	struct topics *topics = request->hub->topics;
	struct host *host = request->hub->host;
	struct topic_promise *promise = NULL;
	size_t name_size = strlen(name) + 1;
	int rc;

	if (!request->given.is_quiet) {
		promise = pool_alloc(&topics->registry.pool, promise_bytes(name_size),
				     is_start ? NEED_ORDINARY : NEED_RELIEF);
		if (!promise)
			return -ENOBUFS;
	}
	rc = (is_start ? subscribe : unsubscribe)(
		request, subscriber_find(host, request->slot, topic_tag(request->digest)));
	if (rc < 0) {
		pool_free(&topics->registry.pool, promise, promise_bytes(name_size));
		return rc;
	}
	if (promise) {
		*promise = (struct topic_promise){ .version = topics->registry.version,
						   .deadline_ns =
							   host_clock_ns(host) + PROMISE_WAIT_NS,
						   .actor = host_ref(host, request->slot),
						   .tag = request->given.tag,
						   .type = answer_type,
						   .name_size = name_size };
		memcpy(promise->name, name, name_size);
		STAILQ_INSERT_TAIL(&topics->promises, promise, in_topics);
	}
	mediator_rouse(host);
	return 0;
}

static int call(brant_ctx *ctx, const brant_subscription *given, size_t size, uint32_t answer_type)
{
	struct request request;
	int rc = read_request(host_of(ctx), given, size, &request);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&request.hub->topics->lock);
	rc = change(&request, answer_type);
	pthread_mutex_unlock(&request.hub->topics->lock);
	return rc;
}

int brant_topic_subscribe_sized(brant_ctx *ctx, const brant_subscription *subscription,
				size_t subscription_size)
{
	return call(ctx, subscription, subscription_size, BRANT_ID(brant_subscribed));
}

int brant_topic_unsubscribe_sized(brant_ctx *ctx, const brant_subscription *subscription,
				  size_t subscription_size)
{
	return call(ctx, subscription, subscription_size, BRANT_ID(brant_unsubscribed));
}

const brant_subscription *brant_topic_of(const brant_ctx *ctx)
{
	const struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	const struct topic_subscriber *subscriber =
		slot != SLOT_NONE && host->tag ? subscriber_find(host, slot, host->tag) : NULL;

	return subscriber ? &subscriber->shown : NULL;
}
