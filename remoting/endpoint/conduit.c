/* The effects of a channel: from a route to the link, and from the link to the actors. */
#include "actors/trace/trace.h"
#include "remoting/endpoint/state.h"

/* A link that had no room is tried every pass, and this soon if the lcore goes to sleep. */
#define BLOCKED_RETRY_NS BRANT_MS(1)
/* Once a pass is late and handlers are still slow, the rest of its messages go to mailboxes. */
#define LATE_NS BRANT_MS(1)
#define SLOW_NS BRANT_US(50)
/* How much is delivered between looks at the clock. A lone message needs none. */
#define TIMED_BYTES 256
#define TIMED_WHILE_EARLY_BYTES 8192

static struct conduit *conduit_of(struct channel *channel)
{
	return CONTAINER_OF(channel, struct conduit, channel);
}

static struct filling fill(struct channel *channel, uint8_t *records, size_t capacity)
{
	return conduit_load(conduit_of(channel), records, capacity);
}

/* One long wait may be only the scheduler's doing, so it takes a second. */
static void time_handlers(struct endpoint *endpoint)
{
	struct delivery_pace *pace = &endpoint->pace;
	uint64_t now_ns = clock_now_ns(endpoint->worker->clock);
	bool is_late = now_ns - endpoint->worker->now_ns > LATE_NS;

	pace->is_behind |= pace->late_ns && now_ns - pace->late_ns > SLOW_NS;
	pace->late_ns = is_late ? now_ns : 0;
	pace->timed_at_bytes = pace->bytes + (is_late ? 0 : TIMED_WHILE_EARLY_BYTES);
}

/* Having any announcer keeps messages off the direct path, so that a trace sees them. */
static void announce_nothing(brant_ctx *ctx, const struct parcel *parcel)
{
	(void)ctx, (void)parcel;
}

/* Handlers run straight from the packet, so a slow one would hold up everyone on the link. */
static bool deliver(struct channel *channel, uint8_t *records, size_t size)
{
	struct conduit *conduit = conduit_of(channel);
	struct endpoint *endpoint = conduit->endpoint;
	bool is_sound;

	conduit->unpacker.announce = endpoint->pace.is_behind ? pressure_defer
				     : trace_is_hunting(host_of(endpoint->sink.ctx))
					     ? announce_nothing
					     : NULL;
	pressure_set_source(endpoint->sink.ctx, conduit->unpacker.from_place);
	is_sound = unpack_segment(&conduit->unpacker, records, size);
	pressure_set_source(endpoint->sink.ctx, 0);
	endpoint->pace.bytes += size;
	if (endpoint->pace.bytes >= endpoint->pace.timed_at_bytes + TIMED_BYTES)
		time_handlers(endpoint);
	return is_sound;
}

static uint8_t *reserve(struct channel *channel, size_t size)
{
	struct conduit *conduit = conduit_of(channel);
	struct endpoint *endpoint = conduit->endpoint;
	uint8_t *datagram = endpoint->queue->reserve(endpoint->queue, conduit->address, size);

	endpoint->has_reserved |= datagram != NULL;
	return datagram;
}

static void confirm(struct channel *channel, uint64_t messages)
{
	struct conduit *conduit = conduit_of(channel);

	transport_transmitted(conduit->endpoint->sink.ctx, messages);
	if (UNLIKELY(!STAILQ_EMPTY(&conduit->traced)))
		conduit_trace_outcomes(conduit, false);
}

static const struct channel_effects effects = { fill, deliver, reserve, confirm };

void conduit_mark_ready(struct conduit *conduit)
{
	if (!conduit->is_ready)
		TAILQ_INSERT_TAIL(&conduit->endpoint->ready, conduit, in_ready);
	conduit->is_ready = true;
}

static void timer_fired(struct timer *timer)
{
	conduit_mark_ready(CONTAINER_OF(timer, struct conduit, timer));
}

static struct conduit *conduit_create(struct endpoint *endpoint, struct association *association,
				      unsigned lcore)
{
	const struct profile *local = &endpoint->config->profile;
	const struct profile *remote = &association->listing.profile;
	uint64_t remote_place = place_make(remote->incarnation, lcore);
	struct pool *pool = &endpoint->worker->pool;
	struct conduit *conduit = pool_alloc_zeroed(pool, sizeof(*conduit), NEED_PROMISED);

	conduit->endpoint = endpoint;
	conduit->association = association;
	conduit->address = remote->data_address;
	conduit->address.port += lcore;
	conduit->unpacker = (struct unpacker){ .sink = &endpoint->sink,
					       .from_place = remote_place,
					       .to_place = endpoint->place };
	conduit->timer.fire = timer_fired;
	STAILQ_INIT(&conduit->traced);
	channel_open(&conduit->channel,
		     &(struct channel_config){
			     .effects = &effects,
			     .aead = endpoint->config->aead,
			     .session = &association->listing.session,
			     .pool = pool,
			     .counts = &endpoint->counts,
			     .local_place = endpoint->place,
			     .remote_place = remote_place,
			     .datagram_max_bytes =
				     MIN(local->datagram_max_bytes, remote->datagram_max_bytes),
			     .local_credit = local->credit,
			     .remote_credit = remote->credit,
		     });
	return conduit;
}

struct conduit *conduit_get(struct endpoint *endpoint, struct association *association,
			    unsigned worker)
{
	unsigned lcores = association->listing.profile.lcores;
	unsigned lcore = LIKELY(worker < lcores) ? worker : worker % lcores;

	if (UNLIKELY(!association->conduits[lcore]))
		association->conduits[lcore] = conduit_create(endpoint, association, lcore);
	return association->conduits[lcore];
}

size_t endpoint_queue_bytes(const struct endpoint *endpoint)
{
	size_t budget_bytes = endpoint->worker->pool.budget->limit_bytes;

	return (endpoint->config->node.queue_bytes ?: budget_bytes / QUOTAS_PER_BUDGET) /
	       endpoint->config->profile.lcores;
}

struct route *conduit_route(struct conduit *conduit)
{
	struct quota *quota = &conduit->association->quota;

	if (LIKELY(conduit->route))
		return conduit->route;
	conduit->route = transport_open_route(conduit->endpoint->sink.ctx,
					      conduit->unpacker.from_place, conduit);
	quota->limit_bytes = endpoint_queue_bytes(conduit->endpoint);
	conduit->route->quota = quota;
	yard_open(conduit->route);
	return conduit->route;
}

void conduit_destroy(struct conduit *conduit, brant_reason reason)
{
	struct endpoint *endpoint = conduit->endpoint;

	if (conduit->route) {
		yard_close(conduit->route, reason);
		transport_close_route(endpoint->sink.ctx, conduit->route, reason);
	}
	conduit_trace_outcomes(conduit, true);
	transport_unconfirmed(endpoint->sink.ctx, channel_close(&conduit->channel));
	unpacker_close(&conduit->unpacker);
	timer_stop(&endpoint->worker->timers, &conduit->timer);
	if (conduit->is_ready)
		TAILQ_REMOVE(&endpoint->ready, conduit, in_ready);
	pool_free(&endpoint->worker->pool, conduit, sizeof(*conduit));
}

/* A timer that is early only costs a look, so it is not moved for every datagram. */
static void wake_by(struct conduit *conduit, uint64_t due_ns)
{
	if (due_ns < (timer_is_running(&conduit->timer) ? conduit->timer.due_ns : TIME_NEVER))
		timer_start(&conduit->endpoint->worker->timers, &conduit->timer, due_ns);
}

/* The longest of late, since a guess that is too low would look like a queue in the network. */
static void measure_lag(struct endpoint *endpoint)
{
	uint64_t lag_ns = clock_now_ns(endpoint->worker->clock) - endpoint->worker->now_ns;

	endpoint->scratch.lag_ns = MAX(lag_ns, endpoint->scratch.lag_ns / 16 * 15);
}

unsigned conduits_flush(struct endpoint *endpoint)
{
	struct conduit_list turn = TAILQ_HEAD_INITIALIZER(turn);
	uint64_t now_ns = endpoint->worker->now_ns;
	struct conduit *conduit;

	endpoint->pace = (struct delivery_pace){ 0 };
	TAILQ_CONCAT(&turn, &endpoint->ready, in_ready);
	while ((conduit = TAILQ_FIRST(&turn))) {
		enum channel_outcome outcome = channel_flush(&conduit->channel, now_ns);

		if (UNLIKELY(conduit->channel.sounder.news))
			conduit_report_path(conduit);
		TAILQ_REMOVE(&turn, conduit, in_ready);
		conduit->is_ready = outcome != CHANNEL_DONE;
		if (outcome == CHANNEL_BLOCKED) {
			/* Those that found the link full get the first of it next time. */
			TAILQ_INSERT_HEAD(&endpoint->ready, conduit, in_ready);
			wake_by(conduit, now_ns + BLOCKED_RETRY_NS);
		} else if (outcome == CHANNEL_MORE) {
			TAILQ_INSERT_TAIL(&endpoint->ready, conduit, in_ready);
		} else {
			wake_by(conduit, channel_due_ns(&conduit->channel));
		}
	}
	if (!endpoint->has_reserved)
		return 0;
	endpoint->has_reserved = false;
	endpoint->queue->flush(endpoint->queue);
	measure_lag(endpoint);
	return 1;
}
