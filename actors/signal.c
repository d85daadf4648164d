#include "actors/signal.h"

#include "actors/ask.h"
#include "actors/lifecycle.h"
#include "actors/post.h"
#include "actors/spawn.h"

bool signal_send(struct host *host, brant_ref to, enum signal signal, const void *data, size_t size,
		 enum need need)
{
	struct parcel parcel = { .to = to,
				 .is_signal = true,
				 .type = signal,
				 .size = size,
				 .sender = host_nobody(host),
				 .data = data };
	struct route *route;

	return post_find_route(host, &parcel, &route) != BRANT_REASON_NONE ||
	       route_push(route, &parcel, need);
}

void signal_receive(struct host *host, const struct parcel *parcel)
{
	uint32_t slot = slot_of(&host->cells, parcel->to.cell);
	enum phase phase = word_phase(&host->cells, parcel->to.cell);

	switch (parcel->type) {
	case SIGNAL_ASK_FAILED:
		if (phase == PHASE_ASK && parcel->size >= sizeof(struct brant_ask_failed))
			ask_fail(host, slot,
				 ((const struct brant_ask_failed *)parcel->data)->reason);
		break;
	case SIGNAL_CONGESTED:
	case SIGNAL_CLEARED:
		pressure_notice(host, parcel->data, parcel->size / sizeof(struct map_key),
				parcel->type == SIGNAL_CONGESTED);
		break;
	case SIGNAL_BIRTH:
		birth_arrive(host, slot, parcel->data);
		break;
	case SIGNAL_STOP:
		if (phase == PHASE_RUNNING && slot >= SLOT_FIRST_FREE)
			actor_stop(host, slot);
		break;
	case SIGNAL_CHILD_GONE:
		actor_leave_parent(host, slot);
		break;
	default:
		break; /* From a newer peer. */
	}
}

void signal_discard(struct host *host, const struct parcel *parcel)
{
	if (parcel->type == SIGNAL_BIRTH)
		birth_discard(host, parcel->data);
}
