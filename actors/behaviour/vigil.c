#include "actors/behaviour/vigil.h"

#include <errno.h>

#include "actors/life/tie.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/deliver.h"

/* This many messages within a blink make an actor busy. */
#define BUSY_MESSAGES 32
#define BLINK_NS BRANT_MS(1)

struct vigil {
	struct tie tie;
	struct timer timer;
	struct host *host;
	uint64_t timeout_ns;
	uint64_t active_ns;
	uint64_t burst_began_ns;
	unsigned burst;
	bool is_blinking;
};

static void set_gate(struct host *host, uint32_t slot, struct vigil *watching)
{
	cell_affairs(&host->cells, slot)->vigil = watching;
	cell_update_gate(&host->cells, slot);
}

static void vigil_end(struct host *host, struct tie *tie)
{
	timer_stop(&host->worker.timers, &((struct vigil *)tie)->timer);
	set_gate(host, tie->slot, NULL);
	tie_free(host, tie);
}

static const struct tie_kind vigil_kind = { true, vigil_end, vigil_end };

static void wait_from(struct vigil *vigil, uint64_t active_ns)
{
	vigil->active_ns = active_ns;
	vigil->is_blinking = false;
	set_gate(vigil->host, vigil->tie.slot, vigil);
	timer_start(&vigil->host->worker.timers, &vigil->timer,
		    time_after(active_ns, vigil->timeout_ns));
}

void vigil_note_message(struct vigil *vigil)
{
	struct host *host = vigil->host;
	uint64_t now_ns = host_clock_ns(host);

	vigil->active_ns = now_ns;
	if (now_ns - vigil->burst_began_ns > BLINK_NS) {
		vigil->burst_began_ns = now_ns;
		vigil->burst = 0;
	}
	if (++vigil->burst < BUSY_MESSAGES)
		return;
	vigil->burst = 0;
	vigil->is_blinking = true;
	set_gate(host, vigil->tie.slot, NULL);
	timer_start(&host->worker.timers, &vigil->timer, now_ns + BLINK_NS);
}

static void vigil_fire(struct timer *timer)
{
	struct vigil *vigil = CONTAINER_OF(timer, struct vigil, timer);
	struct host *host = vigil->host;
	uint32_t slot = vigil->tie.slot;
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);
	uint64_t now_ns = host_clock_ns(host);

	if (vigil->is_blinking || cell_phase(&host->cells, slot) != PHASE_RUNNING ||
	    (mailbox && mailbox_has_mail(mailbox))) {
		wait_from(vigil, now_ns);
	} else if (now_ns - vigil->active_ns < vigil->timeout_ns) {
		wait_from(vigil, vigil->active_ns);
	} else {
		wait_from(vigil, now_ns);
		deliver_notice(host, slot,
			       &(struct parcel){ .sender = host_nobody(host),
						 BRANT_BODY(brant_receive_timeout, 0) },
			       0);
	}
}

int brant_set_receive_timeout(brant_ctx *ctx, uint64_t timeout_ns)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct vigil *vigil;

	if (slot == SLOT_NONE)
		return -EPERM;
	vigil = tie_find(host, slot, &vigil_kind, BRANT_NOBODY);
	if (!timeout_ns) {
		if (vigil)
			vigil_end(host, &vigil->tie);
		return 0;
	}
	if (!vigil)
		vigil = tie_create(host, slot, &vigil_kind, BRANT_NOBODY, sizeof(*vigil),
				   NEED_ORDINARY);
	if (!vigil)
		return -ENOBUFS;
	vigil->timer.fire = vigil_fire;
	vigil->host = host;
	vigil->timeout_ns = timeout_ns;
	wait_from(vigil, host_clock_ns(host));
	return 0;
}
