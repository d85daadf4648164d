/* The effects of a channel: from a route to the link, and from the link to the actors. */
#include "remoting/endpoint/state.h"
#include "remoting/wire/pack.h"

/* A link that had no room is tried every pass, and this soon if the lcore goes to sleep. */
#define BLOCKED_RETRY_NS BRANT_MS(1)

_Static_assert(PACK_SLACK_BYTES <= LANE_SLACK_BYTES, "packing would read past a page");

static struct conduit *conduit_of(struct channel *channel)
{
	return CONTAINER_OF(channel, struct conduit, channel);
}

/* Take the route's first entry the slow way. It stays there until its last byte is packed. */
static void pack_entry(struct conduit *conduit, struct packer *packer, const char *entry,
		       struct filling *filling)
{
	struct endpoint *endpoint = conduit->endpoint;
	struct parcel parcel;
	size_t length = envelope_read((const struct brant_envelope *)entry,
				      conduit->unpacker.from_place, &parcel);

	if (!parcel.is_signal &&
	    parcel.size > conduit->association->listing.profile.message_max_bytes) {
		transport_dead_letter(endpoint->sink.ctx, &parcel, BRANT_REASON_TOO_LARGE);
	} else if (pack_parcel(packer, &parcel, &conduit->progress)) {
		filling->messages += !parcel.is_signal;
	} else {
		filling->is_full = true;
		return;
	}
	transport_take(conduit->route, entry + length, !parcel.is_signal);
	buffer_release(&endpoint->worker->pool, parcel.buffer);
}

static struct filling fill(struct channel *channel, uint8_t *records, size_t capacity)
{
	struct conduit *conduit = conduit_of(channel);
	bool takes_any_plain =
		conduit->association->listing.profile.message_max_bytes >= BRANT_INLINE_MAX;
	struct filling filling = { 0 };
	struct packer packer;

	packer_start(&packer, records, capacity, conduit->endpoint->place,
		     conduit->unpacker.from_place);
	while (!filling.is_full) {
		const char *entry;
		const char *end = transport_peek(conduit->route, &entry);
		unsigned count = 0;

		if (entry == end)
			break;
		if (takes_any_plain && !conduit->progress)
			entry = pack_envelopes(&packer, entry, end, &count);
		if (count)
			transport_take(conduit->route, entry, count);
		filling.messages += count;
		if (entry < end)
			pack_entry(conduit, &packer, entry, &filling);
	}
	filling.bytes = packer.cursor - records;
	return filling;
}

static bool deliver(struct channel *channel, uint8_t *records, size_t size)
{
	return unpack_segment(&conduit_of(channel)->unpacker, records, size);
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
	transport_transmitted(conduit_of(channel)->endpoint->sink.ctx, messages);
}

static const struct channel_effects effects = { fill, deliver, reserve, confirm };

void conduit_mark_ready(struct conduit *conduit)
{
	if (!conduit->is_ready)
		TAILQ_INSERT_TAIL(&conduit->endpoint->ready, conduit, in_ready);
	conduit->is_ready = true;
}

/* Heartbeats take another path, so nothing else would notice that this one is dead. */
static void warn_if_stalled(struct conduit *conduit)
{
	const struct remoting_config *node = &conduit->endpoint->config->node;
	const struct sender *sender = &conduit->channel.sender;
	uint64_t waited_ns = conduit->endpoint->worker->now_ns - sender->progress_ns;
	bool is_stalled = !sender_is_idle(sender) && waited_ns / 2 > node->silence_ns;
	char address[NET_ADDRESS_TEXT_BYTES];

	if (is_stalled && !conduit->has_warned)
		log_write(system_log(node->system), BRANT_WARNING, "remoting",
			  "%s answers heartbeats but not messages; check that datagrams of %zu "
			  "bytes can reach %s and come back, and that no handler there is stuck",
			  conduit->association->listing.profile.name,
			  conduit->channel.record_max_bytes + PACKET_OVERHEAD_BYTES,
			  net_address_format(conduit->address, address));
	conduit->has_warned = is_stalled;
}

static void timer_fired(struct timer *timer)
{
	struct conduit *conduit = CONTAINER_OF(timer, struct conduit, timer);

	warn_if_stalled(conduit);
	conduit_mark_ready(conduit);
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
	conduit->unpacker =
		(struct unpacker){ &endpoint->sink, remote_place, endpoint->place, NULL };
	conduit->timer.fire = timer_fired;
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

struct route *conduit_route(struct conduit *conduit)
{
	if (!conduit->route)
		conduit->route = transport_open_route(conduit->endpoint->sink.ctx,
						      conduit->unpacker.from_place, conduit);
	return conduit->route;
}

void conduit_destroy(struct conduit *conduit, brant_reason reason)
{
	struct endpoint *endpoint = conduit->endpoint;

	if (conduit->route)
		transport_close_route(endpoint->sink.ctx, conduit->route, reason);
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

unsigned conduits_flush(struct endpoint *endpoint)
{
	struct conduit_list turn = TAILQ_HEAD_INITIALIZER(turn);
	uint64_t now_ns = endpoint->worker->now_ns;
	struct conduit *conduit;

	TAILQ_CONCAT(&turn, &endpoint->ready, in_ready);
	while ((conduit = TAILQ_FIRST(&turn))) {
		enum channel_outcome outcome = channel_flush(&conduit->channel, now_ns);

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
	return 1;
}
