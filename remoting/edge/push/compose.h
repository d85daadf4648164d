/* Checking users' text, and putting the session tier's messages together. */
#ifndef PUSH_COMPOSE_H
#define PUSH_COMPOSE_H

#include <stdalign.h>

#include <brant/topics.h>

#include "tiers.h"

/* A message that is being written: on the stack, or in a buffer if it is large. */
struct draft {
	brant_buffer *buffer;
	char *begin;
	char *at;
	alignas(8) char small[BRANT_INLINE_MAX];
};

/** Make room for @p size bytes. @return 0 or -ENOBUFS. */
int draft_begin(brant_ctx *ctx, struct draft *draft, size_t size);
/** Zero what was not written, and give the letter for it. Its address is the caller's to fill. */
brant_letter draft_letter(struct draft *draft, uint32_t type);
void draft_end(brant_ctx *ctx, struct draft *draft);
/** Send it and close it. @return As a send. */
int draft_send(brant_ctx *ctx, struct draft *draft, brant_ref to, uint32_t type);

static inline void draft_add(struct draft *draft, const void *data, size_t size)
{
	if (size)
		memcpy(draft->at, data, size);
	draft->at += size;
}

static inline void draft_add_text(struct draft *draft, const char *text)
{
	draft_add(draft, text, strlen(text));
}

/* Text as a JSON string. */
size_t quoted_size(const char *text);
void draft_add_quoted(struct draft *draft, const char *text);

size_t attachments_size(const brant_bytes *attachments, size_t count);
void draft_add_attachments(struct draft *draft, const brant_bytes *attachments, size_t count);

/* @return 0, -EINVAL or -ENAMETOOLONG. */
int check_namespace(const char *nsp);
int check_room(const char *room);
int check_device(const char *device);

/* For what another node has sent, or the journal has kept. */
static inline bool is_name(const char *text, size_t size, size_t max)
{
	return size && size <= max && !memchr(text, '\0', size);
}

/** Whether @p data is a body whose JSON has at least its brackets. */
bool is_body(struct push_body body, const void *data, size_t size);

/** @return NULL if @p msg is no sound order. */
const struct push_order *order_of(const brant_msg *msg);

static inline const char *order_namespace(const struct push_order *order)
{
	return strchr(order->data, '\0') + 1;
}

static inline brant_bytes order_bytes(const brant_msg *msg, const struct push_order *order)
{
	return (brant_bytes){ order->data + order->names_size,
			      msg->size - sizeof(*order) - order->names_size };
}

/* A namespace has no comma, so a room's id is the two with one between them. */
#define PUSH_ROOMS "/sharded/push_room/"
#define ROOM_TOPICS "push.room"
#define ROOM_ADDRESS_SIZE (sizeof(PUSH_ROOMS) + BRANT_PUSH_NAMESPACE_MAX + BRANT_PUSH_ROOM_MAX + 1)

static inline const char *room_address(char address[ROOM_ADDRESS_SIZE], const char *prefix,
				       const char *nsp, const char *room)
{
	stpcpy(stpcpy(stpcpy(stpcpy(address, prefix), nsp), ","), room);
	return address;
}

static inline struct push_sessions *sessions_of(const brant_ctx *ctx)
{
	return brant_module_state(ctx, PUSH_MODULE);
}

/* An order of @p size bytes waits no longer. */
static inline void sessions_release(struct push_sessions *sessions, size_t size)
{
	atomic_fetch_sub(&sessions->orders, 1);
	atomic_fetch_sub(&sessions->order_bytes, size);
}

static inline int set_alarm(brant_ctx *ctx, uint64_t tag, uint64_t delay_ns)
{
	return brant_schedule(ctx, &(brant_letter){ BRANT_BODY(push_alarm, 0), .tag = tag,
						    .delay_ns = delay_ns });
}

extern const brant_actor_type push_courier;
extern const brant_actor_type push_roster;

#endif
