#include "actors/streams/stages/inbox.h"

#include "actors/mailboxes/mailbox.h"
#include "actors/memory/letter.h"
#include "actors/messaging/dead_letter.h"
#include "actors/streams/core.h"
#include "actors/streams/stages/mail.h"

#define DEFAULT_CAPACITY 1024

static struct letter *take_newest(struct host *host, struct inbox *self)
{
	struct letter *letter = self->newest;

	self->newest = NULL;
	self->count--;
	counter_subtract(&host->tally.queued, 1);
	return letter;
}

static struct letter *take_oldest(struct host *host, struct inbox *self)
{
	if (!self->older)
		return take_newest(host, self);
	self->count--;
	counter_subtract(&host->tally.queued, 1);
	return letters_take(&self->older);
}

static void drop(brant_stage *stage, struct letter *letter, brant_reason reason)
{
	struct host *host = host_of(brant_stage_ctx(stage));
	struct parcel parcel = letter_parcel(letter, stage->actor);

	dead_letter(host, &parcel, reason);
	letter_free(host_pool(host), letter);
}

static void drop_oldest(brant_stage *stage, struct inbox *self, size_t count, brant_reason reason)
{
	while (count--)
		drop(stage, take_oldest(host_of(brant_stage_ctx(stage)), self), reason);
}

static void overflow(brant_stage *stage, struct inbox *self)
{
	brant_overflow strategy = self->given.overflow;

	if (strategy == BRANT_OVERFLOW_DROP_TAIL)
		drop(stage, take_newest(host_of(brant_stage_ctx(stage)), self),
		     BRANT_REASON_MAILBOX_FULL);
	else
		drop_oldest(stage, self, strategy == BRANT_OVERFLOW_DROP_HEAD ? 1 : self->count,
			    BRANT_REASON_MAILBOX_FULL);
	if (strategy == BRANT_OVERFLOW_FAIL)
		brant_stage_fail(stage, -EOVERFLOW, "the buffer of %s is full", stage->type->name);
}

static void follow_count(brant_stage *stage, struct inbox *self)
{
	struct host *host = host_of(brant_stage_ctx(stage));
	bool is_full = self->given.overflow == BRANT_OVERFLOW_BACKPRESSURE &&
		       self->count >= self->given.capacity;

	if (is_full != self->is_paused)
		mailbox_set_paused(host, host_caller(host), is_full);
	self->is_paused = is_full;
}

static void emit_oldest(brant_stage *stage, struct inbox *self)
{
	brant_ctx *ctx = brant_stage_ctx(stage);
	struct letter *letter = take_oldest(host_of(ctx), self);
	struct parcel parcel = letter_parcel(letter, stage->actor);
	brant_item item = { parcel.data, parcel.size, parcel.type, (brant_buffer *)parcel.buffer };

	if (!brant_stage_emit(stage, 0, self->given.size == BRANT_ITEMS ? &item : item.data, 1)) {
		drop(stage, letter, BRANT_REASON_OVER_BUDGET);
		return;
	}
	counter_add(&host_of(ctx)->tally.handled, 1);
	if (self->given.acknowledges && !brant_is_nobody(parcel.sender))
		stream_tell(host_of(ctx), stage->actor, parcel.sender, BRANT_ID(brant_stream_ack),
			    &(struct brant_stream_ack){ 0 }, sizeof(struct brant_stream_ack));
	letter_free(host_pool(host_of(ctx)), letter);
}

static void emit_some(brant_stage *stage, struct inbox *self)
{
	while (self->count && brant_stage_demand(stage, 0))
		emit_oldest(stage, self);
}

static brant_reason refusal(const struct inbox *self, const brant_msg *msg)
{
	if (self->is_closed)
		return BRANT_REASON_STALE_REF;
	if (self->given.type && msg->type != self->given.type)
		return BRANT_REASON_UNHANDLED;
	return self->given.size == BRANT_ITEMS || msg->size == self->given.size
		       ? BRANT_REASON_NONE
		       : BRANT_REASON_WRONG_SIZE;
}

void inbox_admit(brant_stage *stage, struct inbox *inbox, const brant_msg *msg)
{
	struct host *host = host_of(brant_stage_ctx(stage));
	brant_reason reason = refusal(inbox, msg);
	struct parcel parcel = host_spend_msg(host);
	struct letter *letter = NULL;

	if (reason == BRANT_REASON_NONE && inbox->count >= inbox->given.capacity)
		emit_some(stage, inbox);
	if (reason == BRANT_REASON_NONE && inbox->count >= inbox->given.capacity)
		overflow(stage, inbox);
	if (brant_stage_has_ended(stage))
		reason = BRANT_REASON_MAILBOX_FULL;
	if (reason == BRANT_REASON_NONE)
		letter = letter_create(host_pool(host), &parcel, 0, NEED_ORDINARY);
	if (!letter) {
		dead_letter(host, &parcel, reason ?: BRANT_REASON_OVER_BUDGET);
		return;
	}
	if (inbox->newest)
		letters_append(&inbox->older, inbox->newest);
	inbox->newest = letter;
	inbox->count++;
	counter_add(&host->tally.queued, 1);
	follow_count(stage, inbox);
}

void inbox_close(struct inbox *inbox, int error, const char *text, size_t text_size)
{
	if (inbox->is_closed)
		return;
	inbox->is_closed = true;
	inbox->fault.error = error;
	memcpy(inbox->fault.text, text,
	       strnlen(text, MIN(text_size, sizeof(inbox->fault.text) - 1)));
}

void inbox_step(brant_stage *stage, void *state)
{
	struct inbox *self = state;

	emit_some(stage, self);
	follow_count(stage, self);
	if (!self->is_closed || self->count)
		return;
	if (self->fault.error)
		brant_stage_fail(stage, self->fault.error, "%s", self->fault.text);
	brant_stage_complete(stage);
}

void inbox_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct inbox *self = state;

	(void)fault;
	drop_oldest(stage, self, self->count, BRANT_REASON_STALE_REF);
}

brant_flow inbox_add(brant_graph *graph, const brant_stage_type *type, struct inbox *state,
		     brant_ref *actor)
{
	brant_actor_source_options *given = &state->given;

	check_capacity(graph, type->name, given->capacity, given->overflow);
	given->capacity = given->capacity ?: DEFAULT_CAPACITY;
	given->size = given->size ?: BRANT_ITEMS;
	return brant_graph_add(
		graph, type,
		&(brant_stage_options){ .size = given->size, .state = state, .actor = actor });
}
