#include "actors/messaging/events.h"

#include <errno.h>

#include "actors/life/tie.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/held.h"
#include "actors/messaging/post.h"
#include "actors/messaging/send.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "dataplane/table.h"

/* A value of the system's table: a bit for each worker. */
struct audience {
	uint64_t words[HOSTS_MAX / 64];
};

/* One worker's subscribers to one type. */
struct topic {
	struct map_entry entry;
	LIST_HEAD(, subscription) subscriptions;
};

struct subscription {
	struct tie tie;
	struct topic *topic;
	LIST_ENTRY(subscription) in_topic;
};

static struct topic *topic_find(const struct host *host, uint32_t type)
{
	return (struct topic *)map_find(&host->topics, (struct map_key){ .low = type });
}

static bool read_audience(brant_system *system, uint32_t type, struct audience *audience)
{
	bool entered = rcu_enter();
	const struct audience *found = table_find(system->audiences, &type, sizeof(type));

	*audience = found ? *found : (struct audience){ 0 };
	rcu_leave(entered);
	return found != NULL;
}

/* @return 0, or -ENOMEM, which leaves the table as it was. */
static int set_listening(struct host *host, uint32_t type, bool listens)
{
	brant_system *system = host->system;
	uint64_t bit = UINT64_C(1) << host->index % 64;
	struct audience audience;
	uint64_t *word = &audience.words[host->index / 64];
	int rc = 0;

	pthread_mutex_lock(&system->lock);
	read_audience(system, type, &audience);
	*word = listens ? *word | bit : *word & ~bit;
	if (memcmp(&audience, &(struct audience){ 0 }, sizeof(audience)) == 0)
		table_remove(system->audiences, &type, sizeof(type));
	else
		rc = table_put(system->audiences, &type, sizeof(type), &audience, sizeof(audience));
	pthread_mutex_unlock(&system->lock);
	return rc;
}

static void count_topic(brant_system *system, uint32_t type, int change)
{
	if (type == BRANT_ID(brant_dead_letter))
		atomic_fetch_add(&system->dead_letter_topics, change);
	else if (type == BRANT_ID(brant_life_cycle))
		atomic_fetch_add(&system->life_cycle_topics, change);
}

static int topic_create(struct host *host, uint32_t type, struct topic **created)
{
	struct topic *topic = pool_alloc(host_pool(host), sizeof(*topic), NEED_ORDINARY);
	int rc = topic ? set_listening(host, type, true) : -ENOBUFS;

	if (rc < 0) {
		pool_free(host_pool(host), topic, sizeof(*topic));
		return rc;
	}
	*topic = (struct topic){ .entry.key.low = type };
	map_add(&host->topics, host_pool(host), &topic->entry);
	count_topic(host->system, type, 1);
	*created = topic;
	return 0;
}

static void subscription_end(struct host *host, struct tie *tie)
{
	struct subscription *subscription = (struct subscription *)tie;
	struct topic *topic = subscription->topic;
	uint32_t type = topic->entry.key.low;

	LIST_REMOVE(subscription, in_topic);
	tie_free(host, tie);
	if (!LIST_EMPTY(&topic->subscriptions))
		return;
	set_listening(host, type, false); /* A bit that stays costs only a signal. */
	count_topic(host->system, type, -1);
	map_remove(&host->topics, host_pool(host), &topic->entry);
	pool_free(host_pool(host), topic, sizeof(*topic));
}

static const struct tie_kind subscription_kind = { false, subscription_end, subscription_end };

int brant_subscribe(brant_ctx *ctx, uint32_t type)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	brant_ref id = { .cell = type };
	struct subscription *subscription;
	int rc;

	if (slot == SLOT_NONE)
		return -EPERM;
	if (tie_find(host, slot, &subscription_kind, id))
		return 0;
	subscription = tie_create(host, slot, &subscription_kind, id, sizeof(*subscription),
				  NEED_ORDINARY);
	if (!subscription)
		return -ENOBUFS;
	subscription->topic = topic_find(host, type);
	rc = subscription->topic ? 0 : topic_create(host, type, &subscription->topic);
	if (rc < 0)
		tie_free(host, &subscription->tie);
	else
		LIST_INSERT_HEAD(&subscription->topic->subscriptions, subscription, in_topic);
	return rc;
}

int brant_unsubscribe(brant_ctx *ctx, uint32_t type)
{
	struct host *host = host_of(ctx);
	struct tie *tie;

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	tie = tie_find(host, host_caller(host), &subscription_kind, (brant_ref){ .cell = type });
	if (tie)
		subscription_end(host, tie);
	return 0;
}

void events_arrive(struct host *host, struct shared_letter *event)
{
	struct parcel copy = letter_parcel(event->letter, BRANT_NOBODY);
	const struct topic *topic = topic_find(host, copy.type);
	const struct subscription *subscription = topic ? LIST_FIRST(&topic->subscriptions) : NULL;

	for (; subscription; subscription = LIST_NEXT(subscription, in_topic)) {
		copy.to = host_ref(host, subscription->tie.slot);
		if (phase_takes_mail(cell_phase(&host->cells, subscription->tie.slot)))
			post_new(host, &copy);
	}
	shared_letter_release(host_pool(host), event);
}

int events_publish(struct host *host, const struct parcel *parcel, enum need need)
{
	struct shared_letter *event;
	struct audience audience;

	if (!read_audience(host->system, parcel->type, &audience))
		return 0;
	event = shared_letter_create(host_pool(host), parcel, need);
	if (!event)
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	for (unsigned i = 0; i < system_host_count(host->system); i++) {
		if (!(audience.words[i / 64] >> i % 64 & 1))
			continue;
		shared_letter_hold(event);
		/* The letter has paid for these, so that all subscribers get it or none. */
		signal_send_pointer(host, host_worker_ref(host, i), SIGNAL_EVENT, event,
				    NEED_PROMISED);
	}
	shared_letter_release(host_pool(host), event);
	return 0;
}

int brant_publish_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	struct host *host = host_of(ctx);
	struct draft draft;
	int rc = draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	draft.parcel.mark = host->tracer.handled; /* The cause of each subscriber's copy. */
	rc = draft_lease_sender(host, &draft);
	if (rc == 0)
		rc = host->held ? held_add(host, &draft.parcel, true)
				: events_publish(host, &draft.parcel, NEED_ORDINARY);
	draft_close(host, &draft);
	host_publish_outside(host);
	return rc;
}

/* Brant's own events are the first thing to go when memory is short. */
static void publish_own(struct host *host, uint32_t type, const void *event, size_t size)
{
	events_publish(
		host,
		&(struct parcel){
			.type = type, .size = size, .sender = host_nobody(host), .data = event },
		NEED_CONGESTED);
}

void events_publish_life_step(struct host *host, uint32_t slot, brant_life_step step)
{
	union {
		struct brant_life_cycle event;
		char room[sizeof(struct brant_life_cycle) + BRANT_PATH_MAX];
	} on_stack = { .event = { .actor = host_ref(host, slot), .step = step } };
	size_t head_size = offsetof(struct brant_life_cycle, path);

	publish_own(host, BRANT_ID(brant_life_cycle), &on_stack,
		    head_size + names_local_path(host, slot, on_stack.room + head_size));
}

static size_t write_target_path(struct host *host, const struct parcel *parcel, char *path)
{
	enum phase phase = word_phase(&host->cells, parcel->to.cell);

	if (parcel->path) {
		memcpy(path, parcel->path, MIN(parcel->path_size, BRANT_PATH_MAX));
		return MIN(parcel->path_size, BRANT_PATH_MAX);
	}
	if (parcel->to.place != host->ctx.self.place ||
	    !(phase_takes_mail(phase) || phase == PHASE_STOPPING))
		return 0;
	return names_local_path(host, slot_of(&host->cells, parcel->to.cell), path);
}

void events_publish_dead_letter(struct host *host, const struct parcel *parcel, brant_reason reason)
{
	union {
		struct brant_dead_letter event;
		char room[sizeof(struct brant_dead_letter) + BRANT_PATH_MAX];
	} on_stack = { .event = { .sender = parcel->sender.cell ? parcel->sender : BRANT_NOBODY,
				  .target = parcel->path ? BRANT_NOBODY : parcel->to,
				  .reason = reason,
				  .type = parcel->type,
				  .size = parcel->size } };
	size_t head_size = offsetof(struct brant_dead_letter, path);

	if (parcel->type != BRANT_ID(brant_dead_letter) &&
	    parcel->type != BRANT_ID(brant_life_cycle))
		publish_own(host, BRANT_ID(brant_dead_letter), &on_stack,
			    head_size + write_target_path(host, parcel, on_stack.room + head_size));
}
