#include "actors/mailboxes/gauge.h"

#include "actors/messaging/signal.h"

/* The signal carries one hold. */
static void hand_over(struct host *host, struct gauge *gauge, enum signal signal)
{
	signal_send_pointer(host, gauge->actor, signal, gauge, NEED_PROMISED);
}

struct gauge *gauge_open(struct host *host, brant_ref actor)
{
	struct gauge *gauge;

	if (!host_knows_worker(host, actor.place))
		return NULL;
	gauge = pool_alloc(host_pool(host), sizeof(*gauge), NEED_ORDINARY);
	if (!gauge)
		return NULL;
	*gauge = (struct gauge){ .actor = actor, .holders = 2 };
	hand_over(host, gauge, SIGNAL_GAUGE_ATTACH);
	return gauge;
}

void gauge_close(struct host *host, struct gauge *gauge)
{
	if (gauge)
		hand_over(host, gauge, SIGNAL_GAUGE_DETACH);
}

void gauge_release(struct host *host, struct gauge *gauge)
{
	/* Each side's last use comes before the free. Pairs with itself on the other worker. */
	if (atomic_fetch_sub_explicit(&gauge->holders, 1, memory_order_acq_rel) == 1)
		pool_free(host_pool(host), gauge, sizeof(*gauge));
}

void gauge_attach(struct host *host, uint32_t slot, struct gauge *gauge)
{
	struct mailbox *mailbox;

	if (slot == SLOT_NONE) {
		atomic_store_explicit(&gauge->is_suspended, true, memory_order_relaxed);
		gauge_release(host, gauge);
		return;
	}
	mailbox = mailbox_ensure(host, slot);
	gauge->is_attached = true;
	LIST_INSERT_HEAD(&mailbox->gauges, gauge, in_mailbox);
	gauges_update(host, mailbox, 0);
}

static void unlink_gauge(struct gauge *gauge)
{
	LIST_REMOVE(gauge, in_mailbox);
	gauge->is_attached = false;
	atomic_store_explicit(&gauge->is_suspended, true, memory_order_relaxed);
}

void gauge_detach(struct host *host, struct gauge *gauge)
{
	if (gauge->is_attached) {
		unlink_gauge(gauge);
		atomic_fetch_sub_explicit(&gauge->holders, 1, memory_order_relaxed);
	}
	gauge_release(host, gauge);
}

void gauges_release(struct host *host, struct mailbox *mailbox)
{
	struct gauge *gauge;
	struct gauge *next;

	LIST_FOREACH_SAFE(gauge, &mailbox->gauges, in_mailbox, next) {
		unlink_gauge(gauge);
		gauge_release(host, gauge);
	}
}
