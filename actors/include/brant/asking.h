/* The stage that asks an actor about each element. Thread, ownership, errors: <brant/flows.h>. */
#ifndef BRANT_ASKING_H
#define BRANT_ASKING_H

#include <brant/flows.h>

#define BRANT_ASK_LIMIT_MAX 65536

/** Write up to @p capacity bytes of an id, with no NUL. @return Its length, as snprintf() does. */
typedef int brant_entity_id_fn(void *context, const void *element, char *id, size_t capacity);

/** Zero means the default. If a send is refused, the callbacks see the same element again. */
typedef struct brant_ask_options {
	/* Who is asked: one of these three. */
	brant_ref to;
	const char *path;
	const char *entity_type;       /* Its name. */
	brant_entity_id_fn *entity_id; /* By default the entity type finds it in the request. */

	uint32_t type;         /* Of the requests, where they are not items with a type. */
	brant_map_fn *request; /* Makes the request, an item. By default it is the element. */
	void *context;

	/* A reply that differs fails the stream with -EBADMSG. */
	uint32_t reply_type; /* By default any. */
	size_t reply_size;   /* By default any, and then the replies are emitted as items. */

	unsigned limit;      /* Of elements whose replies are not passed on yet; 16 by default. */
	uint64_t timeout_ns; /* For each attempt; 5 s by default. */
	unsigned retries;    /* As in a letter. */
	bool is_unordered;   /* Replies are passed on as they come. */
	bool emits_failures; /* A failed ask gives a `brant_ask_failed` item. */
} brant_ask_options;

/**
 * brant_flow_ask(flow, .to = adder, .type = BRANT_ID(add)) emits the reply to each element, which
 * is confirmed only then. A failed ask fails the stream in its reply's place, with its reason in
 * the text: -ETIMEDOUT if no reply came, and otherwise -ECOMM.
 */
#define brant_flow_ask(flow, ...) \
	brant_flow_ask_sized(flow, &(brant_ask_options){ __VA_ARGS__ }, sizeof(brant_ask_options))
BRANT_API brant_flow brant_flow_ask_sized(brant_flow flow, const brant_ask_options *options,
					  size_t size);

#endif
