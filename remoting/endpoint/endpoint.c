#include <stdlib.h>

#include "remoting/endpoint/state.h"

#define DATAGRAMS_PER_POLL 64

/* @return Whether there was anything new. */
static bool catch_up(struct endpoint *endpoint)
{
	if (UNLIKELY(endpoint->version != directory_version(endpoint->config->directory)))
		associations_update(endpoint);
	else if (LIKELY(!endpoint->must_review_rooms))
		return false;
	routing_review(endpoint);
	return true;
}

void endpoint_request(struct endpoint *endpoint, const struct request *request)
{
	const struct remoting_config *node = &endpoint->config->node;

	directory_request(endpoint->config->directory, request);
	if (node->wake)
		node->wake(node->argument);
}

static verdict receive(struct endpoint *endpoint, const struct datagram *datagram)
{
	struct association *association;
	struct packet_header header;
	struct conduit *conduit;
	verdict framing = packet_read_header(datagram->data, datagram->size, &header);

	if (framing != ACCEPTED)
		return framing;
	association = association_of_session(endpoint, header.session);
	if (!association && catch_up(endpoint))
		association = association_of_session(endpoint, header.session);
	if (!association)
		return REMOTING_UNKNOWN_SESSION;
	if (header.lcore >= association->listing.profile.lcores)
		return REMOTING_MALFORMED;
	conduit = conduit_get(endpoint, association, header.lcore);
	conduit_mark_ready(conduit);
	return channel_receive(&conduit->channel, &header, datagram, &endpoint->scratch,
			       endpoint->worker->now_ns);
}

static unsigned poll_stage(struct stage *stage)
{
	struct endpoint *endpoint = CONTAINER_OF(stage, struct endpoint, stage);
	struct link_queue *queue = endpoint->queue;
	struct datagram datagrams[DATAGRAMS_PER_POLL];
	bool has_news;
	unsigned count;

	transport_check_tenure(endpoint->sink.ctx);
	has_news = !endpoint->is_closing && catch_up(endpoint);
	count = queue->receive(queue, datagrams, DATAGRAMS_PER_POLL, endpoint->worker->now_ns,
			       endpoint->worker->was_idle);
	for (unsigned i = 0; i < count; i++)
		counts_add(&endpoint->counts, UNLIKELY(endpoint->is_closing)
						      ? REMOTING_UNKNOWN_SESSION
						      : receive(endpoint, &datagrams[i]));
	if (!count)
		endpoint->scratch.drained_ns = endpoint->worker->now_ns;
	stage->nap_max_ns = queue->nap_max_ns;
	return count + has_news;
}

static unsigned flush_stage(struct stage *stage)
{
	struct endpoint *endpoint = CONTAINER_OF(stage, struct endpoint, stage);

	return endpoint->must_review_rooms +
	       (TAILQ_EMPTY(&endpoint->ready) ? 0 : conduits_flush(endpoint));
}

static void route_ready(struct transport *transport, struct route *route)
{
	struct conduit *conduit = route->channel;

	(void)transport;
	if (!conduit)
		return; /* A waiting room's. */
	conduit->channel.has_backlog = true;
	conduit_mark_ready(conduit);
}

static void set_fenced(struct transport *transport, bool is_fenced)
{
	struct endpoint *endpoint = CONTAINER_OF(transport, struct endpoint, transport);

	endpoint->is_closing = is_fenced;
	endpoint->place = endpoint->sink.ctx->self.place;
	if (!is_fenced)
		return;
	routing_clear(endpoint);
	associations_clear(endpoint);
	endpoint->must_review_rooms = false;
}

struct endpoint *endpoint_create(const struct endpoint_config *config, unsigned lcore)
{
	struct endpoint *endpoint = aligned_alloc(alignof(struct endpoint), sizeof(*endpoint));
	struct link_queue *queue = config->node.link->queues[lcore];
	brant_ctx *ctx = system_lcore(config->node.system, lcore);
	struct worker *worker = ctx_worker(ctx);

	if (!endpoint)
		return NULL;
	*endpoint = (struct endpoint){
		.stage = { poll_stage, flush_stage, queue->wake_fd, queue->nap_max_ns },
		.transport = { routing_to_place, routing_to_node, route_ready, set_fenced },
		.config = config,
		.worker = worker,
		.queue = queue,
		.place = place_make(config->profile.incarnation, lcore),
		.sink = { ctx, &worker->pool, config->profile.message_max_bytes, transport_deliver,
			  transport_deliver_parcel, transport_reject, transport_deliver_run },
	};
	TAILQ_INIT(&endpoint->ready);
	TAILQ_INIT(&endpoint->rooms);
	return endpoint;
}

void endpoint_install(struct endpoint *endpoint)
{
	transport_install(endpoint->sink.ctx, &endpoint->transport);
	worker_add_stage(endpoint->worker, &endpoint->stage);
}

void endpoint_destroy(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	set_fenced(&endpoint->transport, true);
	transport_install(endpoint->sink.ctx, NULL);
	free(endpoint);
}

const struct counts *endpoint_counts(const struct endpoint *endpoint)
{
	return &endpoint->counts;
}
