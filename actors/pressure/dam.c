/* The queue's side of backpressure: a dam tells one sending worker to hold back. */
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/pressure/pressure_keys.h"

struct dam {
	struct map_entry entry;
	LIST_ENTRY(dam) in_list;
	struct timer repeat;
	struct host *host;
	uint64_t told_place;
	uint64_t author; /* Of the parcel that met a congested route. */
	unsigned key_count;
	struct map_key keys[KEYS_MAX];
};

static void dam_tell(struct dam *dam, bool is_congested)
{
	if (dam->told_place == dam->host->ctx.self.place)
		pressure_notice(dam->host, dam->keys, dam->key_count, is_congested);
	else
		signal_send(dam->host, (brant_ref){ dam->told_place, 0 },
			    is_congested ? SIGNAL_CONGESTED : SIGNAL_CLEARED, dam->keys,
			    dam->key_count * sizeof(dam->keys[0]), NEED_RELIEF);
}

static void dam_repeat(struct timer *repeat)
{
	struct dam *dam = CONTAINER_OF(repeat, struct dam, repeat);
	struct worker *worker = &dam->host->worker;

	dam_tell(dam, true);
	timer_start(&worker->timers, repeat, worker->now_ns + DAM_REPEAT_NS);
}

/* @return A dam that has yet to speak, or NULL if that worker has been told already. */
static struct dam *dam_create(struct host *host, struct dam_list *dams, uint64_t sender_place,
			      struct map_key key)
{
	uint64_t place = sender_place & ~PLACE_IS_ORIGIN_ONLY;
	struct map_key id = { (uintptr_t)dams, XXH3_64bits_withSeed(&key, sizeof(key), place) };
	struct dam *dam;

	if (map_find(&host->dams, id))
		return NULL;
	dam = pool_alloc(host_pool(host), sizeof(*dam), NEED_RELIEF);
	if (!dam)
		return NULL;
	*dam = (struct dam){ .entry.key = id,
			     .repeat.fire = dam_repeat,
			     .host = host,
			     .told_place = place,
			     .key_count = 1,
			     .keys = { key } };
	map_add(&host->dams, host_pool(host), &dam->entry);
	LIST_INSERT_HEAD(dams, dam, in_list);
	return dam;
}

static void dam_free(struct dam *dam)
{
	struct host *host = dam->host;

	LIST_REMOVE(dam, in_list);
	map_remove(&host->dams, host_pool(host), &dam->entry);
	timer_stop(&host->worker.timers, &dam->repeat);
	pool_free(host_pool(host), dam, sizeof(*dam));
}

void pressure_set_source(brant_ctx *ctx, uint64_t place)
{
	host_of(ctx)->source_place = place;
}

static void dam_actor(struct host *host, struct dam_list *dams, uint32_t slot,
		      uint64_t sender_place)
{
	struct dam *dam = dam_create(host, dams, sender_place, ref_key(host_ref(host, slot)));
	const struct traits *traits = cell_traits(&host->cells, slot);
	char path[BRANT_PATH_MAX];

	if (!dam)
		return;
	/* Another node may know the actor only by its path, and so may any worker an entity. */
	if (!host_is_local(host, sender_place) || (traits && traits->resident))
		dam->keys[dam->key_count++] =
			text_key(KEY_LOCAL_PATH, path, names_local_path(host, slot, path));
	dam_repeat(&dam->repeat);
}

void pressure_dam_actor(struct host *host, struct dam_list *dams, uint32_t slot,
			uint64_t sender_place)
{
	dam_actor(host, dams, slot, sender_place);
	if (host->source_place && host->source_place != (sender_place & ~PLACE_IS_ORIGIN_ONLY))
		dam_actor(host, dams, slot, host->source_place);
}

void pressure_dam_route(struct host *host, struct route *route, const struct parcel *parcel,
			bool is_full)
{
	uint64_t place = parcel->author ? host_worker_ref(host, place_worker(parcel->author)).place
					: parcel->sender.place;
	struct dam *dam = dam_create(host, &route->dams, place, route_key(parcel, is_full));

	if (!dam)
		return;
	dam->author = parcel_author(parcel);
	route_watch(host, route);
	dam_repeat(&dam->repeat);
}

void pressure_dam_path(struct host *host, struct dam_list *dams, const struct parcel *parcel,
		       uint64_t cause)
{
	uint64_t places[] = { parcel->sender.place, host->source_place ?: host->ctx.self.place };

	for (unsigned i = 0; i < 2; i++) {
		struct dam *dam = dam_create(host, dams, places[i], route_key(parcel, false));

		if (!dam)
			continue;
		if (cause)
			dam->keys[dam->key_count++] = (struct map_key){ KEY_CAUSE, cause };
		dam_repeat(&dam->repeat);
	}
}

void pressure_defer(brant_ctx *ctx, const struct parcel *parcel)
{
	struct host *host = host_of(ctx);
	brant_ref to = parcel->to;
	struct path path;

	if (parcel->path &&
	    (!path_parse(parcel->path, parcel->path_size, &path) || path.has_wildcard ||
	     names_resolve(host->system, &path, &to) != BRANT_REASON_NONE))
		return;
	if (!parcel->is_signal && to.place == ctx->self.place &&
	    word_phase(&host->cells, to.cell) == PHASE_RUNNING)
		mailbox_ensure(host, slot_of(&host->cells, to.cell));
}

void pressure_lift(struct dam_list *dams)
{
	struct dam *dam;
	struct dam *next;

	LIST_FOREACH_SAFE(dam, dams, in_list, next) {
		dam_tell(dam, false);
		dam_free(dam);
	}
}

void pressure_discard(struct dam_list *dams)
{
	struct dam *dam;
	struct dam *next;

	LIST_FOREACH_SAFE(dam, dams, in_list, next)
		dam_free(dam);
}

void dams_lift_drained(struct host *host, struct route *route)
{
	struct dam *dam;
	struct dam *next;

	LIST_FOREACH_SAFE(dam, &route->dams, in_list, next) {
		const struct siding *siding = yard_find(route, dam->author);

		if (siding && siding->is_congested) {
			route_watch(host, route);
		} else {
			dam_tell(dam, false);
			dam_free(dam);
		}
	}
}
