/* A device's entity: its binding to a gateway, from its start to its end. */
#include <errno.h>
#include <sys/param.h>

#include "device.h"

#define STASHED_MAX 128
/* While it keeps packets, it tells its gateway this often which was the last. */
#define MARK_EVERY_NS BRANT_SECONDS(5)

static void change_link(brant_ctx *ctx, struct push_device *self, enum change_kind kind)
{
	device_change(ctx, self, (struct push_change){ .kind = kind }, (brant_bytes){ 0 });
}

void device_wait(brant_ctx *ctx, struct push_device *self)
{
	if (self->stashed < STASHED_MAX && brant_stash(ctx) == 0)
		self->stashed++;
}

void device_wake(brant_ctx *ctx, struct push_device *self)
{
	if (self->stashed)
		brant_unstash_all(ctx);
	self->stashed = 0;
}

static void close_link(brant_ctx *ctx, const struct push_device *self, enum push_cause cause)
{
	BRANT_TELL(ctx, self->facts.gateway, push_close, .link = self->facts.link, .cause = cause);
}

/* With no cause the gateway is not told, and with no reason the logic is not. */
void device_end(brant_ctx *ctx, struct push_device *self, enum push_cause cause, const char *reason)
{
	bool is_linked = cause && (self->facts.is_attached || !self->is_durable);

	if (is_linked)
		close_link(ctx, self, cause);
	/* The gateway reports a displaced link as recoverable, and one in doubt perhaps never. */
	if (reason && (!is_linked || cause == PUSH_DISPLACED || self->is_in_doubt))
		push_report(ctx, BRANT_NOBODY,
			    &(struct push_report){ .kind = BRANT_PUSH_EXPIRE,
						   .sid = brant_entity_id(ctx, NULL),
						   .nsp = self->nsp,
						   .reason = reason });
	change_link(ctx, self, CHANGE_ENDED);
	if (self->is_durable)
		brant_snapshot(ctx);
	device_wake(ctx, self);
}

static void send_packets(brant_ctx *ctx, struct push_device *self, uint64_t after)
{
	for (uint64_t n = MAX(after, backlog_dropped(&self->backlog));
	     n < self->backlog.counts.last;) {
		const struct kept *kept = backlog_at(&self->backlog, ++n);
		bool is_blank = kept->kind == PUSH_QUESTION && n <= self->facts.resumed_at;

		brant_send(
			ctx,
			&(brant_letter){
				.to = self->facts.gateway,
				BRANT_BODY(push_packet, .link = self->facts.link, .number = n,
					   .kind = is_blank ? PUSH_BLANK : kept->kind,
					   .body = is_blank ? (struct push_body){ 0 } : kept->body),
				.tail = kept->data,
				.tail_size = is_blank ? 0 : kept->size });
	}
	self->sent = self->backlog.counts.last;
}

static void watch_gateway(brant_ctx *ctx, struct push_device *self, brant_ref gateway)
{
	if (brant_ref_equal(self->watched, gateway))
		return;
	if (!brant_is_nobody(self->watched))
		brant_unwatch(ctx, self->watched);
	self->watched = brant_watch(ctx, gateway) == 0 ? gateway : BRANT_NOBODY;
}

static void enrol(brant_ctx *ctx, struct push_device *self)
{
	const char *sid = brant_entity_id(ctx, NULL);
	struct push_enrol enrol = { 0 };

	memcpy(enrol.sid, sid, strnlen(sid, BRANT_PUSH_ID_SIZE));
	self->is_enrolled = brant_tell(ctx, sessions_of(ctx)->roster, BRANT_ID(push_enrol), &enrol,
				       sizeof(enrol)) == 0;
}

static bool has_overflowed(const struct push_device *self)
{
	return self->backlog.counts.lost > self->facts.left_at;
}

/* An unbind may have died with the last instance, and then no gateway will ever bind again. */
static bool is_unattended(const struct push_device *self)
{
	return !self->facts.is_attached || self->is_in_doubt;
}

/* Do what the state now calls for. */
static void device_settle(brant_ctx *ctx, const void *state, const brant_msg *msg)
{
	struct push_device *self = (struct push_device *)state;

	(void)msg;
	if (!self->facts.seat_count) {
		if (!self->is_leaving)
			self->is_leaving = brant_passivate(ctx) == 0;
		return;
	}
	if (!self->is_enrolled)
		enrol(ctx, self);
	if (self->has_new_seats)
		seats_subscribe(ctx, self);
	if (!self->facts.is_attached && has_overflowed(self))
		set_alarm(ctx, ALARM_EXPIRY, 0);
	else if (is_unattended(self) && !brant_is_scheduled(ctx, ALARM_EXPIRY))
		set_alarm(ctx, ALARM_EXPIRY, sessions_of(ctx)->recovery_time_ns);
	if (!self->facts.is_attached)
		return;
	watch_gateway(ctx, self, self->facts.gateway);
	send_packets(ctx, self, self->sent);
	if (!self->is_durable)
		backlog_trim(ctx, &self->backlog, UINT64_MAX);
	else if ((self->backlog.counts.count || self->is_in_doubt) &&
		 !brant_is_scheduled(ctx, ALARM_SWEEP))
		set_alarm(ctx, ALARM_SWEEP, MIN(MARK_EVERY_NS, sessions_of(ctx)->recovery_time_ns));
}

static void answer_bind(brant_ctx *ctx, const struct push_device *self, const brant_msg *msg,
			uint64_t last, int error)
{
	const struct push_bind *bind = brant_msg_data(msg);
	struct push_bound bound = { bind->link, last, error, self->is_durable, "" };
	const char *sid = brant_entity_id(ctx, NULL);

	memcpy(bound.sid, sid, strnlen(sid, BRANT_PUSH_ID_SIZE));
	brant_tell(ctx, bind->gateway, BRANT_ID(push_bound), &bound, sizeof(bound));
	if (!brant_is_nobody(msg->sender))
		BRANT_TELL(ctx, msg->sender, push_bind_taken, 0);
}

static bool is_link(const struct push_device *self, brant_ref gateway, uint64_t link)
{
	return self->facts.link == link && brant_ref_equal(self->facts.gateway, gateway);
}

static int judge_bind(const struct push_device *self, const struct push_bind *bind, size_t nsp_size)
{
	const struct backlog_counts *counts = &self->backlog.counts;

	if (!self->facts.seat_count || strlen(self->nsp) != nsp_size ||
	    memcmp(self->nsp, bind->nsp, nsp_size) != 0)
		return -ENOENT;
	if (!is_link(self, bind->gateway, bind->link)) {
		if (bind->binding != PUSH_BIND_RESUME)
			return -ESTALE;
		if (!self->is_durable)
			return -ENOENT;
	}
	return bind->last < counts->lost || bind->last > counts->last ? -ERANGE : 0;
}

static void open_session(brant_ctx *ctx, struct push_device *self, const struct push_bind *bind,
			 size_t nsp_size)
{
	struct push_change change = { bind->gateway, bind->link, .kind = CHANGE_OPENED };

	/* One that is leaving passes its stash to the next instance. */
	if (self->is_leaving ||
	    device_change(ctx, self, change, (brant_bytes){ bind->nsp, nsp_size }))
		device_wait(ctx, self);
}

static void take_bind(brant_ctx *ctx, struct push_device *self, const brant_msg *msg)
{
	const struct push_bind *bind = brant_msg_data(msg);
	size_t nsp_size = BRANT_TAIL_COUNT(msg, push_bind);
	bool is_same = is_link(self, bind->gateway, bind->link);
	int error = judge_bind(self, bind, nsp_size);

	if (!self->facts.seat_count && bind->binding == PUSH_BIND_NEW &&
	    is_name(bind->nsp, nsp_size, BRANT_PUSH_NAMESPACE_MAX)) {
		open_session(ctx, self, bind, nsp_size);
		return;
	}
	if (error) {
		answer_bind(ctx, self, msg, 0, error);
		if (error == -ERANGE && !is_same)
			device_end(ctx, self, PUSH_DISPLACED, "its offset is outside the window");
		return;
	}
	/* Whatever is emitted to the namespace after the client has connected must reach it. */
	if (self->seats[0].cursor == SEAT_UNPLACED) {
		device_wait(ctx, self);
		return;
	}
	if (!is_same && self->facts.is_attached)
		close_link(ctx, self, PUSH_DISPLACED);
	if (!is_same || !self->facts.is_attached)
		device_change(ctx, self,
			      (struct push_change){ bind->gateway, bind->link, !is_same,
						    .kind = CHANGE_ATTACHED },
			      (brant_bytes){ 0 });
	brant_cancel(ctx, ALARM_EXPIRY);
	self->is_in_doubt = false;
	self->sent = MAX(bind->last, backlog_dropped(&self->backlog));
	answer_bind(ctx, self, msg, self->sent, 0);
}

static void take_unbind(brant_ctx *ctx, struct push_device *self, const struct push_unbind *unbind)
{
	if (!self->facts.seat_count || !is_link(self, unbind->gateway, unbind->link))
		return;
	if (unbind->is_final || !self->is_durable)
		device_end(ctx, self, 0, NULL);
	else if (self->facts.is_attached)
		change_link(ctx, self, CHANGE_DETACHED);
}

/* After `connection_lost` the gateway may live on, and must not wait for packets in vain. */
static void lose_gateway(brant_ctx *ctx, struct push_device *self,
			 const struct brant_terminated *death)
{
	bool may_live = death->reason == BRANT_REASON_CONNECTION_LOST;

	if (brant_ref_equal(death->actor, self->watched))
		self->watched = BRANT_NOBODY;
	if (!self->facts.seat_count || !brant_ref_equal(death->actor, self->facts.gateway))
		return;
	if (!self->is_durable) {
		if (may_live)
			close_link(ctx, self, PUSH_BROKEN);
		device_end(ctx, self, 0, "its connection's node is lost");
	} else if (self->facts.is_attached) {
		if (may_live)
			BRANT_TELL(ctx, death->actor, push_rebind, .link = self->facts.link);
		change_link(ctx, self, CHANGE_DETACHED);
	}
}

/* A packet that was sent stays from one sweep to the next, in case its connection was dead. */
static void sweep(brant_ctx *ctx, struct push_device *self)
{
	if (!self->facts.is_attached)
		return;
	if (self->is_in_doubt) {
		BRANT_TELL(ctx, self->facts.gateway, push_rebind, .link = self->facts.link);
		return;
	}
	BRANT_TELL(ctx, self->facts.gateway, push_packet, .link = self->facts.link,
		   .number = self->backlog.counts.last, .kind = PUSH_MARK);
	if (self->swept_ns && brant_now(ctx) - self->swept_ns < sessions_of(ctx)->recovery_time_ns)
		return;
	if (self->swept > backlog_dropped(&self->backlog))
		device_change(ctx, self,
			      (struct push_change){ .kind = CHANGE_TRIMMED, .detail = self->swept },
			      (brant_bytes){ 0 });
	self->swept = self->backlog.counts.last;
	self->swept_ns = brant_now(ctx);
}

static void take_alarm(brant_ctx *ctx, struct push_device *self)
{
	if (brant_tag(ctx) == ALARM_FETCH)
		seats_fetch(ctx, self);
	else if (brant_tag(ctx) == ALARM_SWEEP)
		sweep(ctx, self);
	else if (self->facts.seat_count && is_unattended(self))
		device_end(ctx, self, PUSH_BROKEN,
			   !self->facts.is_attached && has_overflowed(self)
				   ? "too much was undelivered"
				   : "it did not come back");
}

static void device_handle(brant_ctx *ctx, struct push_device *self, const brant_msg *msg)
{
	const struct push_order *order = order_of(msg);
	const void *data = brant_msg_data(msg);

	if (order)
		device_take_order(ctx, self, msg, order);
	else if (BRANT_AS(msg, push_bind))
		take_bind(ctx, self, msg);
	else if (BRANT_AS(msg, push_unbind))
		take_unbind(ctx, self, data);
	else if (BRANT_AS(msg, push_answer))
		device_take_answer(ctx, self, data, BRANT_TAIL_COUNT(msg, push_answer));
	else if (BRANT_AS(msg, brant_terminated))
		lose_gateway(ctx, self, data);
	else if (BRANT_AS(msg, push_alarm))
		take_alarm(ctx, self);
	else if (BRANT_AS(msg, push_describe))
		device_describe(ctx, self, msg->sender);
	else if (!seats_receive(ctx, self, msg))
		brant_unhandled(ctx);
}

static void durable_decide(brant_ctx *ctx, const void *state, const brant_msg *msg)
{
	device_handle(ctx, (struct push_device *)state, msg);
	brant_then(ctx, device_settle);
}

static int durable_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct push_change *change = BRANT_AS(event, push_change);
	int rc;

	if (!change)
		return -ENOMSG;
	rc = device_apply(ctx, state, change, BRANT_TAIL_COUNT(event, push_change));
	device_share(ctx, state);
	return rc;
}

static int durable_load(brant_ctx *ctx, void *state, uint32_t version, const void *data,
			size_t size)
{
	int rc = device_load(ctx, state, version, data, size);

	device_share(ctx, state);
	return rc;
}

static void durable_recovered(brant_ctx *ctx, const void *state)
{
	struct push_device *self = (struct push_device *)state;

	self->is_durable = true;
	self->sent = self->backlog.counts.last;
	self->is_in_doubt = self->facts.is_attached;
	if (self->is_in_doubt)
		BRANT_TELL(ctx, self->facts.gateway, push_rebind, .link = self->facts.link);
	if (self->facts.seat_count) {
		device_settle(ctx, self, NULL);
		return;
	}
	/* A crash may have cut its end short. It then leaves even if no message has started it. */
	brant_snapshot(ctx);
	set_alarm(ctx, ALARM_EXPIRY, MARK_EVERY_NS);
}

static int durable_save(brant_ctx *ctx, const void *state)
{
	struct pen pen = { .ctx = ctx };

	device_save(&pen, state);
	return pen.rc;
}

BRANT_PERSISTENT(push_device, durable_decide, durable_apply, .recovered = durable_recovered,
		 .save = durable_save, .load = durable_load, .free = device_free,
		 BACKLOG_PERSISTENCE);

static void fleeting_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	device_handle(ctx, state, msg);
	device_settle(ctx, state, msg);
}

static size_t fleeting_save(const void *state, void *bytes, size_t capacity)
{
	struct pen pen = { .bytes = bytes, .capacity = capacity };

	device_save(&pen, state);
	return pen.size;
}

/* It keeps its packets until the gateway, which has seen the last instance stop, binds again. */
static int fleeting_load(brant_ctx *ctx, void *state, uint32_t version, const void *data,
			 size_t size)
{
	struct push_device *self = state;
	int rc = device_load(ctx, state, version, data, size);

	if (rc < 0)
		return rc;
	if (self->facts.is_attached)
		change_link(ctx, self, CHANGE_DETACHED);
	if (self->facts.seat_count)
		watch_gateway(ctx, self, self->facts.gateway);
	device_settle(ctx, self, NULL);
	return 0;
}

static const brant_actor_type fleeting_device = { .name = "push_device",
						  .state_size = sizeof(struct push_device),
						  .receive = fleeting_receive };

brant_entity_type device_entity_type(bool is_durable)
{
	/* One that is remembered comes back after a crash, to follow its rooms and to expire. */
	if (is_durable)
		return (brant_entity_type){ .actor = &push_device.actor, .is_remembered = true };
	return (brant_entity_type){ .actor = &fleeting_device,
				    .idle_ns = BRANT_NEVER,
				    .save = fleeting_save,
				    .load = fleeting_load };
}
