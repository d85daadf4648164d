/* What becomes of the traced messages that a conduit has sent. */
#include "actors/trace/trace.h"
#include "remoting/endpoint/state.h"

struct traced_send {
	STAILQ_ENTRY(traced_send) in_conduit;
	uint64_t mark;
	uint32_t sequence; /* Of its last segment. */
};

void conduit_trace_send(struct conduit *conduit, uint64_t mark)
{
	struct host *host = host_of(conduit->endpoint->sink.ctx);
	struct traced_send *send;

	/* So there are no more of these than the trace's log holds. */
	if (!trace_note(host, mark, TRACE_TRANSMITTED, conduit->unpacker.from_place))
		return;
	send = pool_alloc(host_pool(host), sizeof(*send), NEED_PROMISED);
	*send = (struct traced_send){ .mark = mark, .sequence = conduit->channel.sender.next };
	STAILQ_INSERT_TAIL(&conduit->traced, send, in_conduit);
}

void conduit_trace_outcomes(struct conduit *conduit, bool is_ending)
{
	struct host *host = host_of(conduit->endpoint->sink.ctx);
	struct traced_send *send;

	while ((send = STAILQ_FIRST(&conduit->traced))) {
		bool has_arrived = (int32_t)(conduit->channel.sender.oldest - send->sequence) > 0;

		if (!has_arrived && !is_ending)
			return;
		trace_note(host, send->mark, has_arrived ? TRACE_ACKNOWLEDGED : TRACE_UNCONFIRMED,
			   conduit->unpacker.from_place);
		STAILQ_REMOVE_HEAD(&conduit->traced, in_conduit);
		pool_free(host_pool(host), send, sizeof(*send));
	}
}
