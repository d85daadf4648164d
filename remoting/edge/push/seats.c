/* How a device follows its rooms: by their topics, and with recovery on by fetching what is lost.
 */
#include <errno.h>
#include <sys/param.h>

#include "device.h"

#define FETCH_AGAIN_NS BRANT_SECONDS(1)

struct seat *seat_find(const struct push_device *self, const char *room)
{
	for (uint32_t i = 0; i < self->facts.seat_count; i++)
		if (strncmp(self->seats[i].room, room, PUSH_ROOM_ROOM) == 0)
			return &self->seats[i];
	return NULL;
}

static void fetch_later(brant_ctx *ctx)
{
	if (!brant_is_scheduled(ctx, ALARM_FETCH))
		set_alarm(ctx, ALARM_FETCH, FETCH_AGAIN_NS);
}

static void fetch(brant_ctx *ctx, const struct push_device *self, struct seat *seat)
{
	char path[ROOM_ADDRESS_SIZE];

	seat->is_fetching = true;
	seat->asked = seat->cursor;
	brant_send(ctx,
		   &(brant_letter){ .path = room_address(path, PUSH_ROOMS, self->nsp, seat->room),
				    BRANT_BODY(push_fetch, .after = seat->cursor) });
	fetch_later(ctx);
}

void seats_subscribe(brant_ctx *ctx, struct push_device *self)
{
	char topic[ROOM_ADDRESS_SIZE];

	self->has_new_seats = false;
	for (struct seat *seat = self->seats; seat < self->seats + self->facts.seat_count; seat++) {
		if (seat->is_subscribed)
			continue;
		room_address(topic, ROOM_TOPICS, self->nsp, seat->room);
		seat->is_subscribed =
			brant_topic_subscribe(ctx,
					      &(brant_subscription){ .topic = topic,
								     .hears_of_loss = true }) == 0;
		if (!seat->is_subscribed)
			fetch_later(ctx);
		if (self->is_durable)
			fetch(ctx, self, seat);
	}
}

void seat_unsubscribe(brant_ctx *ctx, const struct push_device *self, const struct seat *seat)
{
	char topic[ROOM_ADDRESS_SIZE];

	room_address(topic, ROOM_TOPICS, self->nsp, seat->room);
	brant_topic_unsubscribe(ctx, &(brant_subscription){ .topic = topic, .is_quiet = true });
}

void seats_fetch(brant_ctx *ctx, struct push_device *self)
{
	for (struct seat *seat = self->seats; seat < self->seats + self->facts.seat_count; seat++)
		if (seat->is_fetching && seat->is_subscribed)
			fetch(ctx, self, seat);
	seats_subscribe(ctx, self);
}

static void place(brant_ctx *ctx, struct push_device *self, const struct seat *seat,
		  uint64_t cursor)
{
	device_change(ctx, self,
		      (struct push_change){ .kind = CHANGE_SEATED,
					    .number = cursor,
					    .detail = seat - self->seats },
		      (brant_bytes){ 0 });
	device_wake(ctx, self);
}

static void hear_of(brant_ctx *ctx, struct push_device *self, struct seat *seat, uint64_t number)
{
	seat->known = MAX(seat->known, number);
	if (!seat->is_fetching && seat->known > seat->cursor)
		fetch(ctx, self, seat);
}

static void take_post(brant_ctx *ctx, struct push_device *self, const struct push_post *post,
		      size_t size)
{
	struct seat *seat = seat_find(self, post->room);
	bool is_left_out = strncmp(post->except, brant_entity_id(ctx, NULL), PUSH_SID_ROOM) == 0;

	if (!seat)
		return;
	if (seat->cursor == SEAT_UNPLACED || (self->is_durable && post->number != seat->cursor + 1))
		hear_of(ctx, self, seat, post->number);
	else
		device_change(ctx, self,
			      (struct push_change){ .kind = CHANGE_RELAYED,
						    .number = post->number,
						    .detail = seat - self->seats,
						    .body = post->body },
			      (brant_bytes){ post->data, is_left_out ? 0 : size });
}

static void take_extent(brant_ctx *ctx, struct push_device *self, const struct push_extent *extent)
{
	struct seat *seat = seat_find(self, extent->room);

	if (!seat)
		return;
	/* A fetch that has brought nothing is left to the alarm, or it might be repeated at once.
	 */
	if (extent->is_answer)
		seat->is_fetching = seat->cursor == seat->asked && seat->cursor < extent->last;
	if (seat->cursor != SEAT_UNPLACED) {
		if (extent->is_answer && seat->cursor < extent->dropped)
			device_end(ctx, self, PUSH_BROKEN, "it has missed more than a room keeps");
		else
			hear_of(ctx, self, seat, extent->last);
	} else if (extent->is_answer) {
		/* A post has overtaken this answer, so the alarm is to fetch it. */
		seat->is_fetching = seat->known > extent->last;
		place(ctx, self, seat, extent->last);
	}
}

static struct seat *seat_of_topic(const struct push_device *self, const char *topic, size_t size)
{
	const char *comma = size && !topic[size - 1] ? strchr(topic, ',') : NULL;

	return comma ? seat_find(self, comma + 1) : NULL;
}

/* From now on the topic brings every post. A fetch covers those until now. */
static void take_subscribed(brant_ctx *ctx, struct push_device *self, struct seat *seat)
{
	if (seat && self->is_durable)
		fetch(ctx, self, seat);
	else if (seat && seat->cursor == SEAT_UNPLACED)
		place(ctx, self, seat, 0);
}

bool seats_receive(brant_ctx *ctx, struct push_device *self, const brant_msg *msg)
{
	const struct brant_subscribed *subscribed = BRANT_AS(msg, brant_subscribed);
	const struct push_extent *extent = BRANT_AS(msg, push_extent);
	const struct push_post *post = BRANT_AS(msg, push_post);

	if (post && is_body(post->body, post->data, BRANT_TAIL_COUNT(msg, push_post)))
		take_post(ctx, self, post, BRANT_TAIL_COUNT(msg, push_post));
	else if (extent)
		take_extent(ctx, self, extent);
	else if (subscribed)
		take_subscribed(ctx, self,
				seat_of_topic(self, subscribed->topic,
					      BRANT_TAIL_COUNT(msg, brant_subscribed)));
	else if (!BRANT_AS(msg, brant_topic_missed))
		return false;
	else if (!self->is_durable && self->facts.seat_count)
		device_end(ctx, self, PUSH_BROKEN, "it has fallen behind a room");
	return true;
}
