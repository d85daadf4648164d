/* What the two ends of a link share, and the calls that add them. */
#include "actors/streams/link.h"

#include <errno.h>

#include "actors/messaging/dead_letter.h"
#include "dataplane/error.h"

#define DEFAULT_WINDOW 4096
#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(30)

static void watch_peer(brant_stage *stage, const struct link_end *end)
{
	if (brant_watch(brant_stage_ctx(stage), end->peer) < 0)
		brant_stage_fail(stage, -ENOBUFS, "the memory budget has no room for the stream");
}

void link_start(brant_stage *stage, void *state)
{
	struct link_end *end = state;

	if (end->partner)
		end->peer = end->partner->actor;
	end->has_met = end->partner != NULL;
	end->deadline_ns = time_after(brant_now(brant_stage_ctx(stage)), end->timeout_ns);
	end->is_due = true;
	if (!brant_is_nobody(end->peer))
		watch_peer(stage, end);
}

static void send_refusal(brant_ctx *ctx, const brant_msg *msg, int error, const char *text)
{
	struct brant_stream_credit refusal = { .head = { LINK_ENDS | LINK_REFUSAL,
							 .error = error } };

	brant_send(ctx, &(brant_letter){ .to = msg->sender,
					 .type = BRANT_ID(brant_stream_credit),
					 .data = &refusal,
					 .size = sizeof(refusal),
					 .tail = text,
					 .tail_size = strlen(text) });
}

const brant_stream_fault *link_read_fault(const brant_msg *msg, size_t text_offset,
					  brant_stream_fault *fault)
{
	const struct link_head *head = brant_msg_data(msg);

	*fault = (brant_stream_fault){ .error = head->error };
	memcpy(fault->text, (const char *)head + text_offset,
	       MIN(msg->size - text_offset, sizeof(fault->text) - 1));
	return head->error ? fault : NULL;
}

static void take_loss(brant_stage *stage, const struct brant_terminated *terminated)
{
	const struct link_end *end = stage->state;

	brant_stage_fail(stage, end->partner ? -ECANCELED : -ECONNRESET,
			 "the other end of the stream is lost: %s",
			 brant_reason_text(terminated->reason ?: BRANT_REASON_STALE_REF));
}

const struct link_head *link_admit(brant_stage *stage, struct link_end *end, const brant_msg *msg,
				   const brant_message_type *type)
{
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct brant_stream_credit *credit = BRANT_AS(msg, brant_stream_credit);
	const struct link_head *head =
		credit ? &credit->head : brant_as(msg, &brant_type_brant_stream_batch);
	bool is_peer = brant_ref_equal(msg->sender, end->peer);
	brant_ctx *ctx = brant_stage_ctx(stage);
	brant_stream_fault fault;

	if (terminated && brant_ref_equal(terminated->actor, end->peer)) {
		take_loss(stage, terminated);
	} else if (!head || brant_is_nobody(msg->sender) ||
		   (head->flags & LINK_REFUSAL && !credit)) {
		dead_letter_being_handled(host_of(ctx), BRANT_REASON_UNHANDLED);
	} else if (head->flags & LINK_REFUSAL) {
		link_read_fault(msg, sizeof(*credit), &fault);
		if (is_peer)
			brant_stage_fail(stage, fault.error, "%s", fault.text);
	} else if (!is_peer && !brant_is_nobody(end->peer)) {
		send_refusal(ctx, msg, -EBUSY, "the stream ref has been taken already");
	} else if (msg->type != type->id) {
		send_refusal(ctx, msg, -EPROTOTYPE, "the stream ref is for the other direction");
	} else if (head->size != end->size) {
		const char *text = "the elements at the two ends of the stream ref differ in size";

		send_refusal(ctx, msg, -EPROTOTYPE, text);
		brant_stage_fail(stage, -EPROTOTYPE, "%s", text);
	} else {
		end->is_due |= !end->has_met && !is_peer;
		end->has_met = true;
		end->peer = msg->sender;
		if (!is_peer)
			watch_peer(stage, end);
		return head;
	}
	return NULL;
}

void link_keep_time(brant_stage *stage, struct link_end *end)
{
	uint64_t now_ns = brant_now(brant_stage_ctx(stage));
	/* Between nodes a message can become a dead letter, which only a later one shows. */
	bool beats =
		!brant_is_nobody(end->peer) && !host_is_local(stage->island->host, end->peer.place);
	uint64_t due_ns = end->has_met ? TIME_NEVER : end->deadline_ns;

	if (now_ns >= due_ns)
		brant_stage_fail(stage, -ETIMEDOUT,
				 "the two ends of the stream ref did not meet in time");
	if (beats && now_ns >= end->beat_ns) {
		end->is_due = true;
		end->beat_ns = now_ns + LINK_BEAT_NS;
	}
	due_ns = beats ? MIN(due_ns, end->beat_ns) : due_ns;
	if (!timer_is_running(&stage->alarm) || stage->alarm.due_ns != due_ns)
		brant_stage_wake_at(stage, due_ns);
}

bool link_send(brant_stage *stage, struct link_end *end, brant_letter letter,
	       const brant_stream_fault *fault)
{
	brant_ctx *ctx = brant_stage_ctx(stage);
	int rc;

	letter.to = end->peer;
	if (fault) {
		letter.tail = fault->text;
		letter.tail_size = strlen(fault->text);
	}
	rc = brant_send(ctx, &letter);
	if (rc == 0)
		end->is_due = false;
	else
		brant_stage_wake_at(stage, brant_now(ctx) + LINK_RETRY_NS);
	return rc == 0;
}

static brant_flow add_end(struct island *island, const brant_stage_type *type,
			  brant_stage_options options, struct link_end end)
{
	brant_flow flow = graph_add_to(island, type, &options);
	struct link_end *state = brant_flow_state(flow);

	end.size = (uint32_t)options.size;
	end.window = end.window ?: DEFAULT_WINDOW;
	end.timeout_ns = end.timeout_ns ?: DEFAULT_TIMEOUT_NS;
	if (state)
		*state = end;
	return flow;
}

static brant_flow add_sender(brant_flow flow, brant_ref *offer, struct link_end end)
{
	const struct conduit *outlet = graph_open_outlet(flow);

	if (!outlet)
		return brant_graph_fail(flow.graph, -EINVAL, "a link was not added");
	return add_end(
		outlet->producer->island, &link_sender_type,
		(brant_stage_options){ &flow, 1, .size = brant_flow_size(flow), .actor = offer },
		end);
}

brant_flow link_islands(brant_flow flow, struct island *island, unsigned window)
{
	brant_flow near = add_sender(flow, NULL, (struct link_end){ 0 });
	brant_flow far = add_end(island, &link_receiver_type,
				 (brant_stage_options){ .size = brant_flow_size(flow) },
				 (struct link_end){ .window = window });
	brant_stage *sender;
	brant_stage *receiver;

	if (flow.graph->mistake.error)
		return far;
	sender = flow.graph->stages[near.stage];
	receiver = flow.graph->stages[far.stage];
	((struct link_end *)sender->state)->partner = receiver;
	((struct link_end *)receiver->state)->partner = sender;
	sender->is_inner = true;
	receiver->is_tracked = sender->is_tracked;
	return far;
}

/* @return Whether the end can be added. */
static bool plan_end(brant_graph *graph, struct link_end *end, bool has_offer,
		     const brant_stream_ref_options *given, size_t size)
{
	brant_stream_ref_options options;
	int rc = options_read(&options, sizeof(options), given, size);

	if (rc < 0)
		brant_graph_fail(graph, rc, "a stream ref has options that this Brant lacks");
	if (!has_offer && brant_is_nobody(end->peer))
		brant_graph_fail(graph, -EINVAL, "a stream ref needs an offer");
	end->timeout_ns = options.timeout_ns;
	end->window = options.window;
	return graph && !graph->mistake.error;
}

static brant_flow add_source(brant_graph *graph, brant_ref peer, brant_ref *offer,
			     size_t element_size, const brant_stream_ref_options *given,
			     size_t size)
{
	struct link_end end = { .peer = peer };

	if (!plan_end(graph, &end, offer, given, size))
		return brant_graph_fail(graph, -EINVAL, "a stream ref was not added");
	return add_end(STAILQ_FIRST(&graph->islands), &link_receiver_type,
		       (brant_stage_options){ .size = element_size, .actor = offer }, end);
}

brant_flow brant_source_ref_sized(brant_graph *graph, brant_ref offer, size_t element_size,
				  const brant_stream_ref_options *options, size_t size)
{
	return add_source(graph, offer, NULL, element_size, options, size);
}

brant_flow brant_source_offer_sized(brant_graph *graph, brant_ref *offer, size_t element_size,
				    const brant_stream_ref_options *options, size_t size)
{
	return add_source(graph, BRANT_NOBODY, offer, element_size, options, size);
}

void brant_sink_offer_sized(brant_flow flow, brant_ref *offer,
			    const brant_stream_ref_options *options, size_t size)
{
	struct link_end end = { 0 };

	if (plan_end(flow.graph, &end, offer, options, size))
		add_sender(flow, offer, end);
}

void brant_sink_ref_sized(brant_flow flow, brant_ref offer, const brant_stream_ref_options *options,
			  size_t size)
{
	struct link_end end = { .peer = offer };

	if (plan_end(flow.graph, &end, false, options, size))
		add_sender(flow, NULL, end);
}
