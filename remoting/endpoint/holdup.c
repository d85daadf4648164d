#include "remoting/endpoint/holdup.h"

#include "actors/host.h"
#include "actors/ref.h"
#include "remoting/endpoint/state.h"

static const struct conduit *find_conduit(brant_ctx *ctx, uint64_t place)
{
	struct transport *transport = host_of(ctx)->transport;
	const struct association *association;

	if (!transport || place_worker(place) >= SYSTEM_LCORES_MAX)
		return NULL;
	association = association_of_incarnation(
		CONTAINER_OF(transport, struct endpoint, transport), place_incarnation(place));
	return association ? association->conduits[place_worker(place)] : NULL;
}

/* One is sent as soon as it is filled, unless the link refuses. A lost one is due as well. */
static bool has_unsent_segment(const struct sender *sender)
{
	const struct segment *segment;

	STAILQ_FOREACH(segment, &sender->window, in_window)
		if (!segment->sends)
			return true;
	return false;
}

enum holdup holdup_toward(brant_ctx *ctx, brant_ref target)
{
	const struct conduit *conduit = find_conduit(ctx, target.place);
	const struct sender *sender = conduit ? &conduit->channel.sender : NULL;

	if (!sender || (!conduit->channel.has_backlog && !sender->counts[SEGMENT_DUE]))
		return HOLDUP_NONE;
	if (sender->next - sender->oldest >= sender->credit)
		return HOLDUP_CREDIT;
	if (!sender_may_send(sender, ctx_worker(ctx)->now_ns))
		return HOLDUP_WINDOW;
	return sender->counts[SEGMENT_DUE] && has_unsent_segment(sender) ? HOLDUP_LINK
									 : HOLDUP_NONE;
}
