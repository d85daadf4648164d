#include "actors/behaviour/schedule.h"

#include <errno.h>

#include "actors/life/tie.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/send.h"
#include "actors/messaging/signal.h"
#include "actors/persistence/entity.h"

struct schedule_id {
	uint64_t tag;
	uint64_t serial; /* Tells it from an earlier timer with the tag. */
};

struct schedule {
	struct tie tie;
	struct timer timer;
	struct host *host;
	struct schedule_id id;
	uint64_t period_ns;
	struct saved_parcel *saved;
	bool is_for_itself;
	bool is_queued;
};

static void schedule_end(struct host *host, struct tie *tie)
{
	struct schedule *schedule = (struct schedule *)tie;

	timer_stop(&host->worker.timers, &schedule->timer);
	saved_parcel_free(host_pool(host), schedule->saved);
	tie_free(host, tie);
}

static const struct tie_kind schedule_kind = { true, schedule_end, schedule_end };

bool tie_is_timer(const struct tie *tie)
{
	return tie->kind == &schedule_kind;
}

static brant_ref tie_id(struct schedule_id id)
{
	return (brant_ref){ id.tag, id.tag ? 0 : id.serial };
}

static struct schedule *find_tagged(const struct host *host, uint32_t slot, uint64_t tag)
{
	return tag ? tie_find(host, slot, &schedule_kind, tie_id((struct schedule_id){ tag, 0 }))
		   : NULL;
}

static struct schedule *find_signalled(struct host *host, uint32_t slot, const brant_msg *signal)
{
	const struct schedule_id *id = brant_msg_data(signal);
	struct schedule *schedule = tie_find(host, slot, &schedule_kind, tie_id(*id));

	return schedule && schedule->id.serial == id->serial ? schedule : NULL;
}

const brant_msg *schedule_peek(struct host *host, uint32_t slot, const brant_msg *signal)
{
	const struct schedule *schedule = find_signalled(host, slot, signal);

	return schedule ? &schedule->saved->letter->msg : NULL;
}

void schedule_deliver(struct host *host, uint32_t slot, const brant_msg *signal)
{
	struct schedule *schedule = find_signalled(host, slot, signal);
	struct letter *copy;
	struct parcel parcel;

	if (!schedule)
		return;
	/* The handler may cancel the timer, so it reads a copy. */
	parcel = saved_parcel_read(schedule->saved);
	copy = letter_create(host_pool(host), &parcel, schedule->id.tag, NEED_PROMISED);
	schedule->is_queued = false;
	if (!schedule->period_ns)
		schedule_end(host, &schedule->tie);
	counter_add(&host->tally.sent, 1);
	deliver_letter(host, slot, copy);
	letter_free(host_pool(host), copy);
}

static void signal_owner(struct host *host, struct schedule *schedule)
{
	struct schedule_id id = schedule->id;

	if (schedule->is_queued)
		return;
	schedule->is_queued = true;
	deliver_here(host,
		     &(struct parcel){ .to = host_ref(host, schedule->tie.slot),
				       .is_signal = true,
				       .type = SIGNAL_TIMER,
				       .size = sizeof(id),
				       .data = &id },
		     0, NEED_PROMISED);
}

static void schedule_fire(struct timer *timer)
{
	struct schedule *schedule = CONTAINER_OF(timer, struct schedule, timer);
	struct host *host = schedule->host;
	uint64_t period_ns = schedule->period_ns;
	struct parcel parcel;

	if (period_ns) {
		uint64_t late_ns = host->worker.now_ns - timer->due_ns;

		timer_start(&host->worker.timers, timer,
			    time_after(host->worker.now_ns, period_ns - late_ns % period_ns));
	}
	if (schedule->is_for_itself) {
		signal_owner(host, schedule);
		return;
	}
	parcel = saved_parcel_read(schedule->saved);
	write_post_behind(host, schedule->tie.slot, &parcel);
	if (!period_ns)
		schedule_end(host, &schedule->tie);
}

/* A timer that is refused leaves the one that it would have replaced. */
static int schedule_draft(struct host *host, uint32_t slot, struct draft *draft)
{
	const brant_letter *letter = &draft->letter;
	struct schedule_id id = { letter->tag, ++host->schedules_made };
	struct schedule *schedule = find_tagged(host, slot, id.tag);
	struct saved_parcel *saved;
	int rc = saved_parcel_create(host, &draft->parcel, &saved);

	if (rc < 0)
		return rc;
	if (schedule)
		saved_parcel_free(host_pool(host), schedule->saved);
	else
		schedule = tie_create(host, slot, &schedule_kind, tie_id(id), sizeof(*schedule),
				      NEED_ORDINARY);
	if (!schedule) {
		saved_parcel_free(host_pool(host), saved);
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	}
	schedule->timer.fire = schedule_fire;
	schedule->host = host;
	schedule->id = id;
	schedule->period_ns = letter->period_ns;
	schedule->saved = saved;
	schedule->is_queued = false;
	schedule->is_for_itself = !letter->path && (brant_is_nobody(letter->to) ||
						    brant_ref_equal(letter->to, host->ctx.self));
	timer_start(&host->worker.timers, &schedule->timer,
		    time_after(host_clock_ns(host), letter->delay_ns));
	return 0;
}

int brant_schedule_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct draft draft;
	int rc = slot == SLOT_NONE ? -EPERM : draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	rc = draft.letter.reply_to ? -EINVAL : schedule_draft(host, slot, &draft);
	draft_close(host, &draft);
	return rc;
}

int brant_cancel(brant_ctx *ctx, uint64_t tag)
{
	struct host *host = host_of(ctx);
	struct schedule *schedule;

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	schedule = find_tagged(host, host_caller(host), tag);
	if (!schedule)
		return -ENOENT;
	schedule_end(host, &schedule->tie);
	return 0;
}

bool brant_is_scheduled(const brant_ctx *ctx, uint64_t tag)
{
	const struct host *host = host_of(ctx);

	return host_caller(host) != SLOT_NONE && find_tagged(host, host_caller(host), tag);
}
