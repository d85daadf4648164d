#include "actors/messaging/signal.h"

#include "actors/asks/ask.h"
#include "actors/life/family.h"
#include "actors/life/lifecycle.h"
#include "actors/life/spawn.h"
#include "actors/mailboxes/gauge.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/events.h"
#include "actors/messaging/post.h"
#include "actors/naming/selection.h"
#include "actors/spawning/dismissal.h"
#include "actors/supervision/recovery.h"
#include "actors/supervision/supervisor.h"
#include "actors/supervision/watch.h"

struct call {
	signal_call_fn *run;
	void *argument;
};

bool signal_send_from(struct host *host, brant_ref from, brant_ref to, enum signal signal,
		      const void *data, size_t size, enum need need)
{
	struct parcel parcel = { .to = to,
				 .is_signal = true,
				 .type = signal,
				 .size = size,
				 .sender = from,
				 .data = data };
	struct route *route;
	brant_reason reason = post_find_route(host, &parcel, &route);

	if (reason == BRANT_REASON_NONE)
		return route_push(route, &parcel, need);
	dead_letter(host, &parcel, reason);
	return true;
}

void signal_queue_call(struct host *host, unsigned index, signal_call_fn *call, void *argument)
{
	signal_send(host, host_worker_ref(host, index), SIGNAL_CALL,
		    &(struct call){ call, argument }, sizeof(struct call), NEED_PROMISED);
}

void signal_call(struct host *host, unsigned index, signal_call_fn *call, void *argument)
{
	signal_queue_call(host, index, call, argument);
	host_publish_outside(host);
}

static void *pointer_in(const struct parcel *parcel)
{
	return *(void *const *)parcel->data;
}

static void run_call(struct host *host, const struct parcel *parcel, bool is_discarded)
{
	const struct call *call = parcel->data;

	call->run(host, call->argument, is_discarded);
}

/* The signals that mean nothing to an actor that has begun to stop. */
static void receive_as_actor(struct host *host, uint32_t slot, const struct parcel *parcel)
{
	if (parcel->type == SIGNAL_FAILED)
		supervisor_hear(host, slot, parcel);
	else if (parcel->type == SIGNAL_ORDER)
		recovery_obey(host, slot, parcel->data);
	else if (parcel->type == SIGNAL_STOP && slot >= SLOT_FIRST_FREE)
		actor_stop(host, slot);
	else if (parcel->type == SIGNAL_DISMISS)
		dismissal_receive(host, slot, parcel);
	else if (parcel->type == SIGNAL_RELEASED)
		watch_release(host, slot, parcel->sender);
	else if (parcel->type == SIGNAL_LEAVE)
		leave_arrive(host, slot, parcel->data);
}

void signal_receive(struct host *host, const struct parcel *parcel)
{
	uint32_t slot = slot_of(&host->cells, parcel->to.cell);
	enum phase phase = word_phase(&host->cells, parcel->to.cell);

	switch (parcel->type) {
	case SIGNAL_ASK_FAILED:
		if (phase == PHASE_ASK && parcel->size >= sizeof(struct brant_ask_failed))
			ask_lost(host, slot,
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
	case SIGNAL_CHILD_GONE:
		family_leave(host, slot);
		break;
	case SIGNAL_WATCH:
	case SIGNAL_UNWATCH:
		watch_signalled(host, parcel);
		break;
	case SIGNAL_NODE_LOST:
		watch_lose_node(host, parcel->data);
		break;
	case SIGNAL_SELECT:
		selection_visit(host, parcel);
		break;
	case SIGNAL_EVENT:
		events_arrive(host, pointer_in(parcel));
		break;
	case SIGNAL_GAUGE_ATTACH:
		gauge_attach(host, phase_takes_mail(phase) ? slot : SLOT_NONE, pointer_in(parcel));
		break;
	case SIGNAL_GAUGE_DETACH:
		gauge_detach(host, pointer_in(parcel));
		break;
	case SIGNAL_CALL:
		run_call(host, parcel, false);
		break;
	default: /* Also one from a newer peer, which is ignored. */
		if (phase_takes_mail(phase))
			receive_as_actor(host, slot, parcel);
	}
}

void signal_discard(struct host *host, const struct parcel *parcel)
{
	if (parcel->type == SIGNAL_BIRTH)
		birth_discard(host, parcel->data);
	else if (parcel->type == SIGNAL_SELECT)
		selection_discard(host, parcel);
	else if (parcel->type == SIGNAL_EVENT)
		shared_letter_release(host_pool(host), pointer_in(parcel));
	else if (parcel->type == SIGNAL_GAUGE_ATTACH || parcel->type == SIGNAL_GAUGE_DETACH)
		gauge_release(host, pointer_in(parcel));
	else if (parcel->type == SIGNAL_CALL)
		run_call(host, parcel, true);
}
