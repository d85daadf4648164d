/*
 * A room, or a whole namespace. It does not know its members: they subscribe to its topic. With
 * recovery on it numbers and keeps its posts, so that a member can fetch what the topic has lost.
 */
#include <errno.h>
#include <sys/param.h>

#include "backlog.h"

#define FETCH_MAX 128
#define FETCH_MAX_BYTES (256 << 10)
/* It tells its extent this long after a post, and then ever more rarely. */
#define BEAT_MIN_NS BRANT_MS(250)
#define BEAT_MAX_NS BRANT_SECONDS(8)

enum {
	TAG_BEAT = 1,
	TAG_SWEEP,
};

struct push_room {
	struct backlog backlog;
	/* These are not stored. */
	uint64_t beat_ns;
	uint64_t swept; /* The last post at the last sweep. */
	bool is_leaving;
	bool is_held; /* It has stashed its orders until its members have room. */
};

static void name_into(const brant_ctx *ctx, char room[PUSH_ROOM_ROOM])
{
	const char *comma = strchr(brant_entity_id(ctx, NULL), ',');

	if (comma)
		memcpy(room, comma + 1, strnlen(comma + 1, BRANT_PUSH_ROOM_MAX));
}

#define TOPIC_SIZE (sizeof(ROOM_TOPICS) + BRANT_ENTITY_ID_MAX)

static const char *topic_into(const brant_ctx *ctx, char topic[TOPIC_SIZE])
{
	stpcpy(stpcpy(topic, ROOM_TOPICS), brant_entity_id(ctx, NULL));
	return topic;
}

/* To one device, or with nobody to all that are in the room. */
static void hand_out(brant_ctx *ctx, brant_ref device, brant_letter letter)
{
	char topic[TOPIC_SIZE];

	letter.to = device;
	if (!brant_is_nobody(device)) {
		brant_send(ctx, &letter);
		return;
	}
	if (brant_topic_has_subscribers(ctx, topic_into(ctx, topic)))
		brant_topic_publish(ctx, topic, &letter);
}

static void send_post(brant_ctx *ctx, brant_ref device, struct push_post post, const char *except,
		      brant_bytes bytes)
{
	name_into(ctx, post.room);
	memcpy(post.except, except, BRANT_PUSH_ID_SIZE);
	hand_out(ctx, device,
		 (brant_letter){ .type = BRANT_ID(push_post),
				 .data = &post,
				 .size = sizeof(post),
				 .tail = bytes.data,
				 .tail_size = bytes.size });
}

static void send_extent(brant_ctx *ctx, const struct push_room *self, brant_ref device)
{
	struct push_extent extent = { .dropped = backlog_dropped(&self->backlog),
				      .last = self->backlog.counts.last,
				      .is_answer = !brant_is_nobody(device) };

	name_into(ctx, extent.room);
	hand_out(ctx, device,
		 (brant_letter){
			 .type = BRANT_ID(push_extent), .data = &extent, .size = sizeof(extent) });
}

static void serve_fetch(brant_ctx *ctx, const struct push_room *self, brant_ref device,
			uint64_t after)
{
	const struct backlog *backlog = &self->backlog;
	size_t bytes = 0;

	for (uint64_t n = after; after >= backlog_dropped(backlog) && n < backlog->counts.last &&
				 n - after < FETCH_MAX && bytes < FETCH_MAX_BYTES;) {
		const struct kept *kept = backlog_at(backlog, ++n);

		send_post(ctx, device, (struct push_post){ .number = n, .body = kept->body },
			  kept->except, (brant_bytes){ kept->data, kept->size });
		bytes += kept->size;
	}
	send_extent(ctx, self, device);
}

static void start_beating(brant_ctx *ctx, struct push_room *self)
{
	if (self->beat_ns != BEAT_MIN_NS)
		set_alarm(ctx, TAG_BEAT, self->beat_ns = BEAT_MIN_NS);
}

static void beat(brant_ctx *ctx, struct push_room *self)
{
	send_extent(ctx, self, BRANT_NOBODY);
	self->beat_ns = MIN(2 * self->beat_ns, BEAT_MAX_NS);
	if (self->backlog.counts.count)
		set_alarm(ctx, TAG_BEAT, self->beat_ns);
}

/* A post lasts from one sweep to the next at least. With none left, only the counts stay. */
static void sweep(brant_ctx *ctx, struct push_room *self)
{
	if (self->swept > backlog_dropped(&self->backlog))
		persist_change(
			ctx, &(struct push_change){ .kind = CHANGE_TRIMMED, .detail = self->swept },
			(brant_bytes){ 0 });
	if (self->swept == self->backlog.counts.last) {
		brant_snapshot(ctx);
		self->is_leaving = brant_passivate(ctx) == 0;
	}
	self->swept = self->backlog.counts.last;
	set_alarm(ctx, TAG_SWEEP, sessions_of(ctx)->recovery_time_ns);
}

/* A room that ran ahead of its members would end their sessions. Couriers wait instead. */
static bool must_hold(brant_ctx *ctx, struct push_room *self)
{
	char topic[TOPIC_SIZE];

	if (!self->is_held && !brant_topic_has_room(ctx, BRANT_TO_TOPIC, topic_into(ctx, topic)))
		self->is_held = brant_topic_await_room(ctx, BRANT_TO_TOPIC, topic) == 0;
	return self->is_held;
}

static void release(brant_ctx *ctx, struct push_room *self)
{
	self->is_held = false;
	brant_unstash_all(ctx);
}

/* @return Whether the order is to be carried out now. */
static bool admit(brant_ctx *ctx, struct push_room *self, const struct push_order *order)
{
	enum turn turn = backlog_turn(&self->backlog, order);

	if (order->verb != PUSH_POST)
		brant_unhandled(ctx);
	else if (turn == TURN_PAST)
		confirm(ctx, order, 0);
	else if (must_hold(ctx, self))
		brant_stash(ctx);
	else
		return turn == TURN_NOW;
	return false;
}

static void keep_post(brant_ctx *ctx, struct push_room *self, const struct push_order *order,
		      brant_bytes bytes)
{
	struct push_change change = change_for(order, CHANGE_KEPT);

	memcpy(change.except, order->device, sizeof(change.except));
	persist_change(ctx, &change, bytes);
	send_post(
		ctx, BRANT_NOBODY,
		(struct push_post){ .number = self->backlog.counts.last + 1, .body = order->body },
		order->device, bytes);
	confirm(ctx, order, 0);
	start_beating(ctx, self);
}

static void room_decide(brant_ctx *ctx, const void *state, const brant_msg *msg)
{
	const struct push_fetch *fetch = BRANT_AS(msg, push_fetch);
	const struct push_order *order = order_of(msg);
	struct push_room *self = (struct push_room *)state;

	if (order && self->is_leaving) {
		/* For the next instance, as this one would neither repeat its extent nor sweep. */
		brant_stash(ctx);
	} else if (order) {
		if (admit(ctx, self, order))
			keep_post(ctx, self, order, order_bytes(msg, order));
	} else if (fetch && !brant_is_nobody(msg->sender)) {
		serve_fetch(ctx, self, msg->sender, fetch->after);
	} else if (BRANT_AS(msg, brant_room)) {
		release(ctx, self);
	} else if (!BRANT_AS(msg, push_alarm)) {
		brant_unhandled(ctx);
	} else if (brant_tag(ctx) == TAG_BEAT) {
		beat(ctx, self);
	} else {
		sweep(ctx, self);
	}
}

static int room_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct push_change *change = BRANT_AS(event, push_change);
	struct backlog *backlog = &((struct push_room *)state)->backlog;

	backlog->is_of_room = true;
	if (change && change->kind == CHANGE_KEPT)
		return backlog_note(ctx, backlog, change)
			       ?: backlog_add(ctx, backlog, change,
					      BRANT_TAIL_COUNT(event, push_change), PUSH_EVENT);
	if (!change || change->kind != CHANGE_TRIMMED)
		return -ENOMSG;
	backlog_trim(ctx, backlog, change->detail);
	return 0;
}

static void room_recovered(brant_ctx *ctx, const void *state)
{
	struct push_room *self = (struct push_room *)state;

	self->swept = self->backlog.counts.last;
	set_alarm(ctx, TAG_SWEEP, sessions_of(ctx)->recovery_time_ns);
	if (self->backlog.counts.count)
		start_beating(ctx, self);
}

static int room_save(brant_ctx *ctx, const void *state)
{
	struct pen pen = { .ctx = ctx };

	backlog_save(&pen, &((const struct push_room *)state)->backlog);
	return pen.rc;
}

static int room_load(brant_ctx *ctx, void *state, uint32_t version, const void *data, size_t size)
{
	(void)version;
	return backlog_load(ctx, &(struct reader){ data, size },
			    &((struct push_room *)state)->backlog);
}

BRANT_PERSISTENT(push_room, room_decide, room_apply, .recovered = room_recovered, .save = room_save,
		 .load = room_load, BACKLOG_PERSISTENCE);

/* With recovery off it only keeps a courier's repeats from being published. */
static void fleeting_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct push_order *order = order_of(msg);
	struct push_room *self = state;
	struct push_change change;

	if (!order) {
		if (BRANT_AS(msg, brant_room))
			release(ctx, self);
		else
			brant_unhandled(ctx);
		return;
	}
	change = change_for(order, CHANGE_NOTED);
	if (!admit(ctx, self, order) || backlog_note(ctx, &self->backlog, &change) < 0)
		return;
	send_post(ctx, BRANT_NOBODY, (struct push_post){ .body = order->body }, order->device,
		  order_bytes(msg, order));
	confirm(ctx, order, 0);
}

static size_t fleeting_save(const void *state, void *bytes, size_t capacity)
{
	struct pen pen = { .bytes = bytes, .capacity = capacity };

	backlog_save(&pen, &((const struct push_room *)state)->backlog);
	return pen.size;
}

static const brant_actor_type fleeting_room = { .name = "push_room",
						.state_size = sizeof(struct push_room),
						.receive = fleeting_receive };

brant_entity_type room_entity_type(bool is_durable)
{
	/* One that is remembered comes back after a crash, to tell of posts that went with it. */
	if (is_durable)
		return (brant_entity_type){ .actor = &push_room.actor, .is_remembered = true };
	return (brant_entity_type){ .actor = &fleeting_room,
				    .save = fleeting_save,
				    .load = room_load };
}
