/*
 * A node's courier carries its orders to devices and rooms. Each target has a lane, whose orders
 * are sent ahead of their answers. A target takes them only in order, and only once, so a lane
 * that stands still just starts again from its first.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/queue.h>

#include <bsd/sys/tree.h>

#include "compose.h"

#define AHEAD_MAX 128
#define TICK_NS BRANT_MS(100)
#define PATIENCE_NS BRANT_MS(500)
#define COMPLAINT_EVERY_NS BRANT_SECONDS(1)
#define TAG_TICK 1 /* Any other is the serial of a question. */

struct errand {
	RB_ENTRY(errand) by_serial;
	TAILQ_ENTRY(errand) in_lane;
	TAILQ_ENTRY(errand) in_gate;
	struct lane *lane; /* NULL for a question that only awaits its answer. */
	struct lane *gate;
	brant_ref caller;
	uint64_t serial;
	uint64_t deadline_ns;
	uint32_t size;
	bool is_sent;
	struct push_order *order; /* It follows. */
};

/*
 * A device's lane has no room, and its sid as the place. A room's has its namespace. One with no
 * place is a **gate**: it lists the joins and leaves that the posts to rooms of its name wait for,
 * and sorts just before those rooms.
 */
struct lane {
	RB_ENTRY(lane) by_name;
	TAILQ_HEAD(errands, errand) errands;
	struct errand *unsent;
	uint64_t moved_ns;
	unsigned ahead;
	bool is_probing; /* It has stood still, and sends one order until that is answered. */
	const char *room;
	const char *place;
};

struct courier {
	struct push_sessions *sessions;
	RB_HEAD(lanes, lane) lanes;
	RB_HEAD(serials, errand) serials;
	uint64_t serial;
	uint64_t complained_ns;
	uint64_t failures; /* Of orders with no tag, since then. */
	bool is_leaving;
};

static int compare_lanes(const struct lane *a, const struct lane *b)
{
	return strcmp(a->room, b->room) ?: strcmp(a->place, b->place);
}

static int compare_errands(const struct errand *a, const struct errand *b)
{
	return (a->serial > b->serial) - (a->serial < b->serial);
}

/* NOLINTBEGIN */
RB_GENERATE_INTERNAL(lanes, lane, by_name, compare_lanes, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(serials, errand, by_serial, compare_errands, __attribute__((unused)) static)
/* NOLINTEND */

static struct lane *find_lane(struct courier *self, const char *room, const char *place)
{
	return RB_FIND(lanes, &self->lanes, &((struct lane){ .room = room, .place = place }));
}

static struct errand *find_errand(struct courier *self, uint64_t serial)
{
	return RB_FIND(serials, &self->serials, &(struct errand){ .serial = serial });
}

static struct lane *open_lane(brant_ctx *ctx, struct courier *self, const char *room,
			      const char *place)
{
	struct lane *lane = find_lane(self, room, place);
	char *names;

	if (lane)
		return lane;
	lane = brant_alloc(ctx, sizeof(*lane) + strlen(room) + strlen(place) + 2);
	if (!lane)
		return NULL;
	names = stpcpy((char *)(lane + 1), room) + 1;
	stpcpy(names, place);
	*lane = (struct lane){ .room = (char *)(lane + 1), .place = names };
	TAILQ_INIT(&lane->errands);
	RB_INSERT(lanes, &self->lanes, lane);
	return lane;
}

static void close_if_empty(brant_ctx *ctx, struct courier *self, struct lane *lane)
{
	if (lane && TAILQ_EMPTY(&lane->errands)) {
		RB_REMOVE(lanes, &self->lanes, lane);
		brant_free(ctx, lane);
	}
}

/* A send that is refused is as good as lost, and is repeated like one. */
static void transmit(brant_ctx *ctx, struct errand *errand)
{
	const struct errand *previous = TAILQ_PREV(errand, errands, in_lane);
	const struct lane *lane = errand->lane;
	char path[ROOM_ADDRESS_SIZE];

	if (errand->order->verb == PUSH_POST)
		room_address(path, PUSH_ROOMS, lane->place, lane->room);
	else
		stpcpy(stpcpy(path, PUSH_DEVICES), lane->place);
	errand->order->previous = previous ? previous->serial : 0;
	errand->is_sent = true;
	brant_send(ctx, &(brant_letter){ .path = path,
					 .type = BRANT_ID(push_order),
					 .data = errand->order,
					 .size = errand->size });
}

static void pump(brant_ctx *ctx, struct courier *self, struct lane *lane)
{
	const struct lane *gate = *lane->room ? find_lane(self, lane->room, "") : NULL;
	const struct errand *first = gate ? TAILQ_FIRST(&gate->errands) : NULL;

	while (lane->unsent && lane->ahead < (lane->is_probing ? 1 : AHEAD_MAX) &&
	       (!first || lane->unsent->serial < first->serial)) {
		if (!lane->ahead++)
			lane->moved_ns = brant_now(ctx);
		transmit(ctx, lane->unsent);
		lane->unsent = TAILQ_NEXT(lane->unsent, in_lane);
	}
}

static void leave_gate(brant_ctx *ctx, struct courier *self, struct errand *errand)
{
	struct lane *gate = errand->gate;

	if (!gate)
		return;
	TAILQ_REMOVE(&gate->errands, errand, in_gate);
	for (struct lane *lane = RB_NEXT(lanes, &self->lanes, gate);
	     lane && strcmp(lane->room, gate->room) == 0; lane = RB_NEXT(lanes, &self->lanes, lane))
		pump(ctx, self, lane);
	close_if_empty(ctx, self, gate);
}

static void leave_lane(brant_ctx *ctx, struct courier *self, struct errand *errand)
{
	struct lane *lane = errand->lane;

	if (!lane)
		return;
	errand->lane = NULL;
	if (errand == TAILQ_FIRST(&lane->errands))
		lane->moved_ns = brant_now(ctx);
	if (errand == lane->unsent)
		lane->unsent = TAILQ_NEXT(errand, in_lane);
	lane->ahead -= errand->is_sent;
	TAILQ_REMOVE(&lane->errands, errand, in_lane);
	pump(ctx, self, lane);
	close_if_empty(ctx, self, lane);
}

/* A device that has gone is too common to be worth a line. */
static void complain(brant_ctx *ctx, struct courier *self, const struct push_order *order,
		     int error)
{
	if (error == -ENOENT)
		return;
	self->failures++;
	if (self->complained_ns && brant_now(ctx) - self->complained_ns < COMPLAINT_EVERY_NS)
		return;
	brant_log(ctx, BRANT_WARNING,
		  "an order for %s has failed (%llu since the last such line): %s",
		  order->verb == PUSH_POST ? "a room" : order->device,
		  (unsigned long long)self->failures,
		  error == -ENOSPC      ? "it is in as many rooms as push.rooms allows"
		  : error == -ETIMEDOUT ? "no session node took it within push.emit_timeout"
					: "the memory budget is spent");
	self->complained_ns = brant_now(ctx);
	self->failures = 0;
}

static void tell_outcome(brant_ctx *ctx, struct courier *self, brant_ref caller,
			 const struct push_order *order, struct push_report report)
{
	report.kind = BRANT_PUSH_OUTCOME;
	report.sid = order->verb == PUSH_POST ? "" : order->device;
	report.nsp = order_namespace(order);
	report.tag = order->tag;
	if (order->tag)
		push_report(ctx, caller, &report);
	else if (report.error)
		complain(ctx, self, order, report.error);
}

static void finish(brant_ctx *ctx, struct courier *self, struct errand *errand,
		   struct push_report report)
{
	sessions_release(self->sessions, errand->size);
	tell_outcome(ctx, self, errand->caller, errand->order, report);
	if (errand->order->verb == PUSH_ASK)
		brant_cancel(ctx, errand->serial);
	leave_lane(ctx, self, errand);
	leave_gate(ctx, self, errand);
	RB_REMOVE(serials, &self->serials, errand);
	brant_free(ctx, errand);
}

static int enlist(brant_ctx *ctx, struct courier *self, struct errand *errand)
{
	const struct push_order *order = errand->order;
	bool has_gate = (order->verb == PUSH_JOIN || order->verb == PUSH_LEAVE) && *order->data;
	struct lane *lane = order->verb == PUSH_POST
				    ? open_lane(ctx, self, order->data, order_namespace(order))
				    : open_lane(ctx, self, "", order->device);
	struct lane *gate = has_gate ? open_lane(ctx, self, order->data, "") : NULL;

	if (!lane || (has_gate && !gate) ||
	    (!brant_is_scheduled(ctx, TAG_TICK) && set_alarm(ctx, TAG_TICK, TICK_NS) < 0) ||
	    (order->verb == PUSH_ASK &&
	     set_alarm(ctx, errand->serial, order->ack_timeout_ns) < 0)) {
		close_if_empty(ctx, self, lane);
		close_if_empty(ctx, self, gate);
		return -ENOBUFS;
	}
	errand->lane = lane;
	errand->gate = gate;
	RB_INSERT(serials, &self->serials, errand);
	TAILQ_INSERT_TAIL(&lane->errands, errand, in_lane);
	if (gate)
		TAILQ_INSERT_TAIL(&gate->errands, errand, in_gate);
	lane->unsent = lane->unsent ?: errand;
	pump(ctx, self, lane);
	return 0;
}

static void take_order(brant_ctx *ctx, struct courier *self, const brant_msg *msg,
		       const struct push_order *order)
{
	struct errand *errand = brant_alloc(ctx, sizeof(*errand) + msg->size);

	if (errand) {
		*errand = (struct errand){
			.caller = msg->sender,
			.serial = ++self->serial,
			.deadline_ns = brant_now(ctx) + self->sessions->emit_timeout_ns,
			.size = msg->size,
			.order = memcpy(errand + 1, order, msg->size),
		};
		errand->order->courier = brant_self(ctx);
		errand->order->serial = errand->serial;
		if (enlist(ctx, self, errand) == 0)
			return;
		brant_free(ctx, errand);
	}
	sessions_release(self->sessions, msg->size);
	tell_outcome(ctx, self, msg->sender, order, (struct push_report){ .error = -ENOBUFS });
}

static void take_done(brant_ctx *ctx, struct courier *self, const struct push_done *done)
{
	struct errand *errand = find_errand(self, done->serial);

	if (!errand || !errand->lane)
		return;
	errand->lane->is_probing = false;
	if (errand->order->verb == PUSH_ASK && !done->error)
		leave_lane(ctx, self, errand);
	else
		finish(ctx, self, errand, (struct push_report){ .error = done->error });
}

/* The device has put the order's serial in the place of the number. */
static void take_answer(brant_ctx *ctx, struct courier *self, const struct push_answer *answer,
			size_t size)
{
	brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX];
	struct errand *errand = find_errand(self, answer->number);

	if (errand && push_body_read(answer->body, answer->data, size, attachments))
		finish(ctx, self, errand,
		       (struct push_report){
			       .json = { (const char *)answer->data, answer->body.json_size },
			       .attachments = attachments,
			       .attachment_count = answer->body.attachment_count });
}

static void start_again(brant_ctx *ctx, struct courier *self, struct lane *lane)
{
	for (struct errand *errand = TAILQ_FIRST(&lane->errands); errand != lane->unsent;
	     errand = TAILQ_NEXT(errand, in_lane))
		errand->is_sent = false;
	lane->unsent = TAILQ_FIRST(&lane->errands);
	lane->ahead = 0;
	lane->is_probing = true;
	pump(ctx, self, lane);
}

static void tick(brant_ctx *ctx, struct courier *self)
{
	uint64_t now_ns = brant_now(ctx);
	struct errand *errand, *next;

	/* Deadlines rise with serials. A question that has been taken has a timer of its own. */
	for (errand = RB_MIN(serials, &self->serials); errand && errand->deadline_ns <= now_ns;
	     errand = next) {
		next = RB_NEXT(serials, &self->serials, errand);
		if (errand->lane)
			finish(ctx, self, errand, (struct push_report){ .error = -ETIMEDOUT });
	}
	for (struct lane *lane = RB_MIN(lanes, &self->lanes); lane;
	     lane = RB_NEXT(lanes, &self->lanes, lane))
		if (lane->ahead && lane->moved_ns + PATIENCE_NS <= now_ns)
			start_again(ctx, self, lane);
	if (!RB_EMPTY(&self->lanes))
		set_alarm(ctx, TAG_TICK, TICK_NS);
}

static void courier_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct push_answer *answer = BRANT_AS(msg, push_answer);
	const struct push_done *done = BRANT_AS(msg, push_done);
	const struct push_order *order = order_of(msg);
	struct courier *self = state;
	struct errand *errand;

	if (order) {
		take_order(ctx, self, msg, order);
	} else if (done) {
		take_done(ctx, self, done);
	} else if (answer) {
		take_answer(ctx, self, answer, BRANT_TAIL_COUNT(msg, push_answer));
	} else if (BRANT_AS(msg, brant_leave)) {
		self->is_leaving = true;
	} else if (!BRANT_AS(msg, push_alarm)) {
		brant_unhandled(ctx);
	} else if (brant_tag(ctx) == TAG_TICK) {
		tick(ctx, self);
	} else {
		errand = find_errand(self, brant_tag(ctx));
		if (errand)
			finish(ctx, self, errand, (struct push_report){ .error = -ETIMEDOUT });
	}
	if (self->is_leaving && RB_EMPTY(&self->lanes))
		brant_leave_done(ctx, BRANT_LEAVE_FINISH_REQUESTS);
}

static int courier_start(brant_ctx *ctx, void *state)
{
	struct courier *self = state;

	self->sessions = sessions_of(ctx);
	/* A restart keeps the ref, and must not use a serial again. */
	self->serial = brant_now(ctx) + TAG_TICK;
	return brant_on_leave(ctx, BRANT_LEAVE_FINISH_REQUESTS);
}

/* What is left has no outcome, as its callers have stopped before a system actor does. */
static void courier_stop(brant_ctx *ctx, void *state)
{
	struct courier *self = state;
	size_t count = 0;

	for (struct errand *errand = RB_MIN(serials, &self->serials); errand;
	     errand = RB_NEXT(serials, &self->serials, errand)) {
		sessions_release(self->sessions, errand->size);
		count += errand->lane != NULL;
	}
	if (count)
		brant_log(ctx, BRANT_WARNING, "%zu orders were not confirmed before the stop",
			  count);
}

const brant_actor_type push_courier = { .name = "push-courier",
					.state_size = sizeof(struct courier),
					.receive = courier_receive,
					.pre_start = courier_start,
					.post_stop = courier_stop };
