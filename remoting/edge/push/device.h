/*
 * A device's entity. With recovery on its changes are journalled, and applied when the handler
 * returns; with it off they are applied at once. So a handler reads nothing after it has made a
 * change, and leaves what follows from one to device_settle().
 */
#ifndef PUSH_DEVICE_H
#define PUSH_DEVICE_H

#include "backlog.h"

#define QUESTIONS_MAX 256
#define SEAT_UNPLACED UINT64_MAX

/* Its place in one room. The first seat is in the namespace, whose name is empty. */
struct seat {
	uint64_t cursor; /* The last post that it has; or SEAT_UNPLACED, until it is sure of the
			    next. */
	char *room;
	/* These are not stored. */
	uint64_t known; /* The last post that it has heard of. */
	uint64_t asked; /* The cursor at the last fetch. */
	bool is_subscribed;
	bool is_fetching;
};

struct question {
	uint64_t number;
	struct sender asker;
};

struct push_device {
	struct device_facts {
		brant_ref gateway; /* And the link: the last, even once it is detached. */
		uint64_t link;
		uint64_t left_at;    /* The last packet when it was detached. */
		uint64_t resumed_at; /* Questions up to here were for an earlier connection. */
		uint32_t seat_count; /* 0 while there is no session. */
		uint32_t question_count;
		uint32_t is_attached;
		uint32_t reserved;
	} facts;
	char *nsp;
	struct seat *seats;
	struct question *questions;
	struct backlog backlog;

	/* These are not stored. */
	brant_ref watched;
	uint64_t charged_bytes; /* Its part of the node's `window_bytes`. */
	uint64_t sent;
	uint64_t swept;    /* The last packet at the last sweep, */
	uint64_t swept_ns; /* and when that was. */
	uint8_t stashed;
	bool is_durable;
	bool is_enrolled;
	bool is_leaving;
	bool is_in_doubt; /* It has recovered as attached, and its gateway has yet to bind. */
	bool has_new_seats;
};

_Static_assert(sizeof(struct device_facts) == 56 && sizeof(struct question) == 32,
	       "the stored layout");

enum device_alarm {
	ALARM_EXPIRY = 1,
	ALARM_FETCH,
	ALARM_SWEEP,
};

/* device_state.c */
int device_apply(brant_ctx *ctx, struct push_device *self, const struct push_change *change,
		 size_t size);
void device_save(struct pen *pen, const struct push_device *self);
int device_load(brant_ctx *ctx, void *state, uint32_t version, const void *data, size_t size);
/** @return false if it has failed, and then nothing more is to be sent. */
bool device_change(brant_ctx *ctx, struct push_device *self, struct push_change change,
		   brant_bytes data);
/** Count its window toward `push.undelivered_total`. Past that, cut it down to an equal share. */
void device_share(brant_ctx *ctx, struct push_device *self);
/** The `free` of a persistent one. */
void device_free(brant_ctx *ctx, void *state);
/** Reply with its row of the operator's list. */
void device_describe(brant_ctx *ctx, const struct push_device *self, brant_ref to);

/* device.c */
/** End the session, and tell its gateway, or else the logic. */
void device_end(brant_ctx *ctx, struct push_device *self, enum push_cause cause,
		const char *reason);
/** Put the message aside until a seat is placed or given up. Its sender repeats it if need be. */
void device_wait(brant_ctx *ctx, struct push_device *self);
void device_wake(brant_ctx *ctx, struct push_device *self);

/* device_orders.c */
void device_take_order(brant_ctx *ctx, struct push_device *self, const brant_msg *msg,
		       const struct push_order *order);
/** Pass a client's answer on to whoever asked. */
void device_take_answer(brant_ctx *ctx, const struct push_device *self,
			const struct push_answer *answer, size_t size);

/* seats.c */
struct seat *seat_find(const struct push_device *self, const char *room);
void seats_subscribe(brant_ctx *ctx, struct push_device *self);
void seat_unsubscribe(brant_ctx *ctx, const struct push_device *self, const struct seat *seat);
/** Ask again for whatever has not come. */
void seats_fetch(brant_ctx *ctx, struct push_device *self);
/** @return Whether @p msg was from a room, or about one's topic. */
bool seats_receive(brant_ctx *ctx, struct push_device *self, const brant_msg *msg);

#endif
