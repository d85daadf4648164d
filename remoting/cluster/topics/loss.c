/* A subscriber hears of its losses before its next copy, or else once its mailbox has room. */
#include "remoting/cluster/topics/state.h"

#include "actors/mailboxes/mailbox.h"

#define REMINDER_NS BRANT_MS(20)
#define REMINDED_PER_STEP_MAX 1024

static void remind_later(struct hub *hub)
{
	struct worker *worker = &hub->host->worker;

	if (!TAILQ_EMPTY(&hub->owed) && !timer_is_running(&hub->reminder))
		timer_start(&worker->timers, &hub->reminder, worker->now_ns + REMINDER_NS);
}

void loss_count(struct hub *hub, struct topic_subscriber *subscriber)
{
	if (!subscriber->shown.hears_of_loss || subscriber->missed++)
		return;
	TAILQ_INSERT_TAIL(&hub->owed, subscriber, in_owed);
	hub_note_missed(subscriber);
	remind_later(hub);
}

void loss_forget(struct hub *hub, struct topic_subscriber *subscriber)
{
	if (!subscriber->missed)
		return;
	TAILQ_REMOVE(&hub->owed, subscriber, in_owed);
	subscriber->missed = 0;
	hub_note_missed(subscriber);
}

bool loss_tell(struct hub *hub, struct topic_subscriber *subscriber)
{
	struct host *host = hub->host;
	union {
		struct brant_topic_missed head;
		char bytes[sizeof(struct brant_topic_missed) + BRANT_TOPIC_NAME_MAX + 1];
	} notice;
	const char *end;

	if (!subscriber->missed)
		return false;
	notice.head = (struct brant_topic_missed){ subscriber->shown.tag, subscriber->missed };
	end = stpcpy(notice.bytes + sizeof(notice.head), subscriber->shown.topic) + 1;
	loss_forget(hub, subscriber);
	counter_add(&host->tally.sent, 1);
	return mailbox_push(host, mailbox_ensure(host, subscriber->tie.slot),
			    &(struct parcel){ .to = { host->ctx.self.place, subscriber->word },
					      .is_owed = true,
					      .type = BRANT_ID(brant_topic_missed),
					      .size = end - notice.bytes,
					      .sender = host_nobody(host),
					      .data = &notice },
			    0, NEED_PROMISED);
}

static bool has_room(const struct host *host, const struct topic_subscriber *subscriber)
{
	const struct mailbox *mailbox = cell_mailbox(&host->cells, subscriber->tie.slot);

	return !mailbox ||
	       (mailbox->bytes + mailbox->stashed_bytes < host->system->config.high_mark_bytes &&
		mailbox_refusal(host, mailbox, NEED_ORDINARY) == BRANT_REASON_NONE);
}

static void remind(struct timer *timer)
{
	struct hub *hub = CONTAINER_OF(timer, struct hub, reminder);
	const struct topic_subscriber *first_kept = NULL;
	const struct host *host = hub->host;

	for (unsigned i = 0; i < REMINDED_PER_STEP_MAX; i++) {
		struct topic_subscriber *subscriber = TAILQ_FIRST(&hub->owed);

		if (!subscriber || subscriber == first_kept)
			break;
		if (host->is_fenced ||
		    !phase_takes_mail(word_phase(&host->cells, subscriber->word))) {
			loss_forget(hub, subscriber);
		} else if (has_room(host, subscriber)) {
			loss_tell(hub, subscriber);
		} else {
			TAILQ_REMOVE(&hub->owed, subscriber, in_owed);
			TAILQ_INSERT_TAIL(&hub->owed, subscriber, in_owed);
			first_kept = first_kept ?: subscriber;
		}
	}
	remind_later(hub);
}

void losses_open(struct hub *hub)
{
	TAILQ_INIT(&hub->owed);
	hub->reminder.fire = remind;
}
