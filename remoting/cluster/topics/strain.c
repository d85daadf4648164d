/*
 * A strain: a queue on the way to subscribers that is past its high mark. It holds back the
 * publishers that add to it for as long as it moves. Once it has stood still for `topics.patience`
 * it is stalled: it lets them go, and takes no more than `topics.backlog`.
 */
#include "remoting/cluster/topics/state.h"

#include <inttypes.h>
#include <stdio.h>

#include <xxhash.h>

#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/dead_letter.h"
#include "actors/naming/names.h"

#define LOOK_MIN_NS BRANT_US(100)
#define LOOK_MAX_NS BRANT_MS(5)
#define LOOK_SHARE_NS BRANT_US(5) /* For each strain, so that very many cost no more in all. */
#define LOOK_STALLED_NS BRANT_MS(100)
#define RECOVERY_LOOKS 3  /* In a row with progress, which end a stall. */
#define OVERRUN_FACTOR 16 /* Times `topics.backlog`, for a queue that still moves. */
#define LOGGED_MAX 16     /* Laggards of one worker at a time. */

struct topic_strain {
	struct map_entry entry; /* Its kind and its id. */
	struct hub *hub;
	struct timer look;
	struct dam_list dams;
	uint64_t pause_ns;
	uint64_t admitted;
	int64_t taken;
	unsigned good_looks;
	bool is_stalled;
	bool is_logged;

	/* The listing reads these, while it is named. */
	_Atomic uint64_t moved_ns;
	_Atomic uint64_t backlog_bytes;
	struct counter lost;
	TAILQ_ENTRY(topic_strain) in_laggards;
	char name[BRANT_TOPIC_NAME_MAX + 1]; /* Empty until then. */
	char path[TOPIC_PATH_MAX];           /* Of the first publication that met it. */
};

struct reading {
	uint64_t bytes;
	int64_t taken; /* It grows when the queue moves. */
};

static struct map_key key_of(enum strain_kind kind, uint64_t id)
{
	return (struct map_key){ kind, id };
}

static struct reading read_mailbox(const struct host *host, uint64_t word)
{
	const struct mailbox *mailbox =
		word_phase(&host->cells, word) == PHASE_FREE
			? NULL
			: cell_mailbox(&host->cells, slot_of(&host->cells, word));

	if (!mailbox)
		return (struct reading){ 0 };
	return (struct reading){ mailbox->bytes + mailbox->stashed_bytes,
				 -(int64_t)(mailbox->count + mailbox->stashed_count) };
}

static struct reading read_hub(const struct hub *hub, unsigned scale)
{
	int64_t bytes = -(int64_t)counter_read(&hub->finished_bytes[scale]);

	bytes += (int64_t)atomic_load_explicit(&hub->offered_bytes[scale], memory_order_relaxed);
	return (struct reading){ MAX(bytes, 0), (int64_t)counter_read(&hub->progress) };
}

static uint64_t weigh_whole_hub(const struct hub *hub)
{
	uint64_t bytes = 0;

	for (unsigned scale = 0; scale < HUB_SCALES; scale++)
		bytes += read_hub(hub, scale).bytes;
	return bytes;
}

static struct reading read_route(struct host *host, uint64_t node)
{
	struct route *route;

	if (host->is_fenced || topics_route(host, node, &route) != BRANT_REASON_NONE)
		return (struct reading){ 0 };
	return (struct reading){ lane_backlog_pages(&route->lane) * POOL_PAGE_BYTES +
					 route->charged.large_bytes,
				 (int64_t)counter_read(&route->lane.pages_drained) };
}

static struct reading read_queue(const struct hub *hub, struct map_key key, const char *path,
				 size_t path_size)
{
	struct host *host = hub->host;

	switch (key.high) {
	case STRAIN_SUBSCRIBER:
		return read_mailbox(host, key.low);
	case STRAIN_HUB:
		return read_hub(hub->topics->hubs[key.low / HUB_SCALES], key.low % HUB_SCALES);
	case STRAIN_NODE:
		return read_route(host, key.low);
	default:
		if (pressure_has_room(host,
				      &(struct parcel){ .path = path, .path_size = path_size }))
			return (struct reading){ 0 };
		return (struct reading){ host->system->config.high_mark_bytes,
					 (int64_t)host->worker.now_ns };
	}
}

/* The subscriber whose handler holds the worker, or else its newest; or the worker itself. */
static void name_hub(struct topic_strain *strain, const struct hub *hub)
{
	uint64_t running = __atomic_load_n(&hub->host->ctx.self.cell, __ATOMIC_RELAXED);
	const struct topic_subscriber *subscriber = LIST_FIRST(&hub->named);

	while (subscriber && subscriber->word != running)
		subscriber = LIST_NEXT(subscriber, in_named);
	subscriber = subscriber ?: LIST_FIRST(&hub->named);
	if (subscriber)
		snprintf(strain->name, sizeof(strain->name), "%s", subscriber->path);
	else
		snprintf(strain->name, sizeof(strain->name), "%s %u", host_kind_name(hub->host),
			 hub->host->index);
}

static void write_name(struct topic_strain *strain)
{
	const struct host *host = strain->hub->host;
	uint64_t id = strain->entry.key.low;
	const brant_member *member;
	char path[BRANT_PATH_MAX];

	if (strain->entry.key.high == STRAIN_HUB) {
		name_hub(strain, strain->hub->topics->hubs[id / HUB_SCALES]);
	} else if (strain->entry.key.high == STRAIN_SUBSCRIBER) {
		names_local_path(host, slot_of(&host->cells, id), path);
		snprintf(strain->name, sizeof(strain->name), "%.*s", BRANT_TOPIC_NAME_MAX, path);
	} else {
		bool entered = rcu_enter();

		member = topics_member(host, id);
		snprintf(strain->name, sizeof(strain->name), "%s", member ? member->name : "?");
		rcu_leave(entered);
	}
}

static const char *topic_of(const struct topic_strain *strain)
{
	return strchr(strain->path + 1, '/') + 1;
}

static void name_laggard(struct topic_strain *strain)
{
	struct hub *hub = strain->hub;

	if (strain->name[0])
		return;
	pthread_mutex_lock(&hub->topics->lock);
	write_name(strain);
	TAILQ_INSERT_TAIL(&hub->topics->laggards, strain, in_laggards);
	hub->topics->laggard_count++;
	pthread_mutex_unlock(&hub->topics->lock);
	strain->is_logged = hub->logged_count < LOGGED_MAX && hub->host->system->config.log;
	if (!strain->is_logged)
		return;
	hub->logged_count++;
	log_write(hub->host->system->config.log, BRANT_WARNING, TOPICS_LOG_SOURCE,
		  "%s%s lags on the topic %s: %s",
		  strain->entry.key.high == STRAIN_NODE ? "the node " : "", strain->name,
		  topic_of(strain),
		  strain->is_stalled
			  ? "it takes nothing, so its copies past topics.backlog are lost"
			  : "its publishers do not wait for room, so its copies are lost");
}

static void strain_free(struct topic_strain *strain)
{
	struct hub *hub = strain->hub;

	if (strain->name[0]) {
		pthread_mutex_lock(&hub->topics->lock);
		TAILQ_REMOVE(&hub->topics->laggards, strain, in_laggards);
		hub->topics->laggard_count--;
		pthread_mutex_unlock(&hub->topics->lock);
	}
	hub->logged_count -= strain->is_logged;
	pressure_discard(&strain->dams);
	timer_stop(&hub->host->worker.timers, &strain->look);
	map_remove(&hub->strains, host_pool(hub->host), &strain->entry);
	pool_free(host_pool(hub->host), strain, sizeof(*strain));
}

static void set_stalled(struct topic_strain *strain, bool is_stalled)
{
	if (strain->is_stalled != is_stalled && strain->entry.key.high == STRAIN_SUBSCRIBER)
		subscriptions_set_stalled(strain->hub, strain->entry.key.low, is_stalled);
	strain->is_stalled = is_stalled;
}

static void end(struct topic_strain *strain)
{
	if (strain->is_logged)
		log_write(strain->hub->host->system->config.log, BRANT_INFO, TOPICS_LOG_SOURCE,
			  "%s lags no more; it lost %" PRIu64 " copies", strain->name,
			  counter_read(&strain->lost));
	set_stalled(strain, false);
	pressure_lift(&strain->dams);
	strain_free(strain);
}

static void judge(struct topic_strain *strain, struct reading reading, uint64_t now_ns)
{
	if (strain->entry.key.high == STRAIN_SUBSCRIBER)
		reading.taken += (int64_t)strain->admitted;
	/* Large payloads leave a route without turning its pages. */
	if (reading.taken > strain->taken ||
	    (strain->entry.key.high == STRAIN_NODE && reading.bytes < strain->backlog_bytes)) {
		strain->moved_ns = now_ns;
		if (++strain->good_looks >= RECOVERY_LOOKS)
			set_stalled(strain, false);
	} else {
		strain->good_looks = 0;
		if (now_ns - strain->moved_ns >= topics_settings(strain->hub->host)->patience_ns)
			set_stalled(strain, true);
	}
	strain->taken = reading.taken;
	strain->backlog_bytes = reading.bytes;
}

static void look_later(struct topic_strain *strain, uint64_t now_ns)
{
	uint64_t pause_ns = strain->is_stalled ? LOOK_STALLED_NS : strain->pause_ns;

	timer_start(&strain->hub->host->worker.timers, &strain->look,
		    now_ns + MAX(pause_ns, strain->hub->strains.count * LOOK_SHARE_NS));
	strain->pause_ns = MIN(strain->pause_ns + strain->pause_ns / 4, LOOK_MAX_NS);
}

static void look(struct timer *timer)
{
	struct topic_strain *strain = CONTAINER_OF(timer, struct topic_strain, look);
	struct host *host = strain->hub->host;
	uint64_t now_ns = host_clock_ns(host);
	struct reading reading =
		read_queue(strain->hub, strain->entry.key, strain->path, strlen(strain->path));

	if (reading.bytes < host->system->config.high_mark_bytes) {
		end(strain);
		return;
	}
	judge(strain, reading, now_ns);
	if (strain->is_stalled) {
		pressure_lift(&strain->dams);
		name_laggard(strain);
	}
	look_later(strain, now_ns);
}

static struct topic_strain *strain_create(struct hub *hub, struct map_key key,
					  struct reading reading, const struct parcel *parcel)
{
	struct pool *pool = host_pool(hub->host);
	struct topic_strain *strain = pool_alloc(pool, sizeof(*strain), NEED_PROMISED);

	*strain = (struct topic_strain){ .entry.key = key,
					 .hub = hub,
					 .look.fire = look,
					 .pause_ns = LOOK_MIN_NS,
					 .taken = reading.taken,
					 .moved_ns = host_clock_ns(hub->host),
					 .backlog_bytes = reading.bytes };
	memcpy(strain->path, parcel->path, parcel->path_size);
	map_add(&hub->strains, pool, &strain->entry);
	look_later(strain, strain->moved_ns);
	return strain;
}

/* The dead letter names the laggard, where that has a path. */
static void lose(struct topic_strain *strain, struct parcel parcel)
{
	char path[sizeof(PATH_SCHEME) + sizeof(strain->name) + TOPIC_PATH_MAX];
	struct host *host = strain->hub->host;

	name_laggard(strain);
	counter_add(&strain->lost, 1);
	if (strain->entry.key.high == STRAIN_SUBSCRIBER) {
		parcel.to = (brant_ref){ host->ctx.self.place, strain->entry.key.low };
		parcel.path = NULL;
		parcel.path_size = 0;
	} else if (strain->entry.key.high == STRAIN_NODE) {
		char *end = stpcpy(stpcpy(path, PATH_SCHEME), strain->name);

		parcel.path_size = (char *)mempcpy(end, parcel.path, parcel.path_size) - path;
		parcel.path = path;
	} else if (strain->name[0] == '/') {
		parcel.path = strain->name;
		parcel.path_size = strlen(strain->name);
	}
	dead_letter(host, &parcel, BRANT_REASON_LAGGING);
}

static void dam(struct topic_strain *strain, const struct publication *publication)
{
	struct host *host = strain->hub->host;
	uint64_t source_place = host->source_place;
	uint64_t cause = XXH3_64bits_withSeed(&strain->entry.key, sizeof(strain->entry.key),
					      host->ctx.self.place);

	pressure_set_source(&host->ctx, publication->source_place);
	pressure_dam_path(host, &strain->dams, &publication->parcel, cause | 1);
	pressure_set_source(&host->ctx, source_place);
}

bool strain_admits(struct hub *hub, enum strain_kind kind, uint64_t id,
		   const struct publication *publication)
{
	const struct parcel *parcel = &publication->parcel;
	uint64_t most_bytes = topics_settings(hub->host)->backlog_bytes;
	struct map_key key = key_of(kind, id);
	struct reading reading = read_queue(hub, key, parcel->path, parcel->path_size);
	struct topic_strain *strain;

	if (LIKELY(reading.bytes < hub->host->system->config.high_mark_bytes))
		return true;
	strain = (struct topic_strain *)map_find(&hub->strains, key)
			 ?: strain_create(hub, key, reading, parcel);
	if (!strain->is_stalled) {
		dam(strain, publication);
		most_bytes =
			MAX(most_bytes, hub->host->system->config.high_mark_bytes) * OVERRUN_FACTOR;
	} else if (kind == STRAIN_HUB) {
		reading.bytes = weigh_whole_hub(hub->topics->hubs[id / HUB_SCALES]);
	}
	if (reading.bytes >= most_bytes) {
		lose(strain, *parcel);
		return false;
	}
	strain->admitted++;
	return true;
}

bool strain_is_stalled(const struct hub *hub, enum strain_kind kind, uint64_t id)
{
	const struct topic_strain *strain = (void *)map_find(&hub->strains, key_of(kind, id));

	return strain && strain->is_stalled;
}

void topics_note_progress(brant_ctx *ctx, brant_ref subscriber)
{
	const struct topics *topics = topics_of(brant_system_of(ctx));
	const struct hub *hub = topics ? topics->hubs[host_of(ctx)->index] : NULL;
	struct map_key key = key_of(STRAIN_SUBSCRIBER, subscriber.cell);
	struct topic_strain *strain = hub ? (void *)map_find(&hub->strains, key) : NULL;

	/* It then seems to have taken one. */
	if (strain)
		strain->admitted++;
}

static void discard(struct map_entry *entry)
{
	strain_free((struct topic_strain *)entry);
}

void strains_discard(struct hub *hub)
{
	map_drain(&hub->strains, discard);
	map_close(&hub->strains, host_pool(hub->host));
}

/* Each lcore has a strain of its own for a worker or a node. */
static struct topic_laggard *row_for(const struct topic_strain *strain, struct topic_laggard *rows,
				     unsigned *count)
{
	bool is_node = strain->entry.key.high == STRAIN_NODE;
	struct topic_laggard *row = rows;

	for (; row < rows + *count; row++)
		if (row->is_node == is_node && strcmp(row->name, strain->name) == 0)
			return row;
	*row = (struct topic_laggard){ .is_node = is_node };
	memcpy(row->name, strain->name, sizeof(row->name));
	snprintf(row->topic, sizeof(row->topic), "%s", topic_of(strain));
	++*count;
	return row;
}

unsigned topics_list_laggards(brant_system *system, struct topic_laggard *laggards, unsigned max)
{
	struct topics *topics = topics_of(system);
	uint64_t now_ns = clock_now_ns(system->config.clock);
	const struct topic_strain *strain;
	unsigned count = 0;

	if (!topics)
		return 0;
	pthread_mutex_lock(&topics->lock);
	for (strain = TAILQ_FIRST(&topics->laggards); strain && count < MIN(max, TOPIC_ROWS_MAX);
	     strain = TAILQ_NEXT(strain, in_laggards)) {
		struct topic_laggard *row = row_for(strain, laggards, &count);
		uint64_t moved_ns = strain->moved_ns;
		uint64_t bytes = strain->backlog_bytes;

		row->stalled_ns = MAX(row->stalled_ns, now_ns - MIN(now_ns, moved_ns));
		row->backlog_bytes =
			row->is_node ? row->backlog_bytes + bytes : MAX(row->backlog_bytes, bytes);
		row->lost += counter_read(&strain->lost);
	}
	pthread_mutex_unlock(&topics->lock);
	return count;
}
