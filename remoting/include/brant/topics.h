/*
 * Publish and subscribe across the cluster, at most once. A subscriber receives the published
 * message itself, with its sender, in order for each publisher and topic. A direct message or a
 * `brant_terminated` may overtake it.
 *
 * Thread: the context's own. Ownership: names and payloads are copied before a call returns.
 * Errors, beside those of a send: -EINVAL for a name that is missing, empty or not UTF-8, and
 * -ENAMETOOLONG for one over the limit.
 */
#ifndef BRANT_TOPICS_H
#define BRANT_TOPICS_H

#include <brant/send.h>

#define BRANT_TOPIC_NAME_MAX 255   /* Bytes in a topic, a group or a registered path. */
#define BRANT_TOPIC_GROUPS_MAX 256 /* Groups of one topic. */

typedef struct brant_subscription {
	const char *topic;
	/* A member of a group gets only its share of what is published to each group. */
	const char *group;
	/* Instead of those: take what is sent to the caller's own path, "/user/a", on any node. */
	bool is_own_path;
	bool is_quiet;      /* No acknowledgement is wanted. */
	bool hears_of_loss; /* It is sent `brant_topic_missed`. */
	uint64_t tag;       /* For the acknowledgement, and for brant_topic_of(). */
} brant_subscription;

/**
 * brant_topic_subscribe(ctx, &(brant_subscription){ .topic = "news" }) subscribes the calling actor
 * until it unsubscribes or stops. That holds on this node at once, and `brant_subscribed` follows
 * when it holds on the others. Doing it again changes only the tag, and is acknowledged again.
 * @return 0; -ENOSPC past `topics.limit`, `topics.subscriptions` or BRANT_TOPIC_GROUPS_MAX;
 *         -ENOBUFS; -ENOMEM; or -EPERM if no actor is calling.
 */
#define brant_topic_subscribe(ctx, ...) \
	brant_topic_subscribe_sized(ctx, __VA_ARGS__, sizeof(brant_subscription))
BRANT_API int brant_topic_subscribe_sized(brant_ctx *ctx, const brant_subscription *subscription,
					  size_t subscription_size);

/**
 * End a subscription, if there is one; `brant_unsubscribed` follows. Only copies that are in the
 * actor's own mailbox or stash still arrive. @return 0, -ENOBUFS or -EPERM.
 */
#define brant_topic_unsubscribe(ctx, ...) \
	brant_topic_unsubscribe_sized(ctx, __VA_ARGS__, sizeof(brant_subscription))
BRANT_API int brant_topic_unsubscribe_sized(brant_ctx *ctx, const brant_subscription *subscription,
					    size_t subscription_size);

/**
 * Every reachable member knows of the subscription, so whatever they publish from now on reaches
 * it; or 5 s have passed. Publications may arrive before this does. If the node has still to join
 * its cluster by then, `unaware` is at least 1.
 */
struct brant_subscribed {
	uint64_t tag;
	uint32_t unaware; /* Members that may not know yet, reachable or not. They will be told. */
	uint32_t reserved;
	char topic[]; /* Or the path. Terminated. */
};
BRANT_MESSAGE(brant_subscribed, 0x200, BRANT_TAIL(brant_subscribed, topic),
	      BRANT_FIELDS(BRANT_FIELD(brant_subscribed, tag),
			   BRANT_FIELD(brant_subscribed, unaware),
			   BRANT_TAIL_FIELD(brant_subscribed, topic)));

/** The same for the end of one. */
struct brant_unsubscribed {
	uint64_t tag;
	uint32_t unaware;
	uint32_t reserved;
	char topic[];
};
BRANT_MESSAGE(brant_unsubscribed, 0x201, BRANT_TAIL(brant_unsubscribed, topic),
	      BRANT_FIELDS(BRANT_FIELD(brant_unsubscribed, tag),
			   BRANT_FIELD(brant_unsubscribed, unaware),
			   BRANT_TAIL_FIELD(brant_unsubscribed, topic)));

/**
 * Stands in the place of copies that were lost because the subscriber's mailbox or stash was too
 * long, or full. What a whole thread or node loses is counted only in the ledger.
 */
struct brant_topic_missed {
	uint64_t tag;
	uint64_t count;
	char topic[];
};
BRANT_MESSAGE(brant_topic_missed, 0x202, BRANT_TAIL(brant_topic_missed, topic),
	      BRANT_FIELDS(BRANT_FIELD(brant_topic_missed, tag),
			   BRANT_FIELD(brant_topic_missed, count),
			   BRANT_TAIL_FIELD(brant_topic_missed, topic)));

/**
 * The subscription that the message being handled came by, with a registered path as its `topic`.
 * NULL for any other message, and once the subscription has ended; it is borrowed until then.
 * For such a message brant_tag() is a number of Brant's own, with its top bit set.
 */
BRANT_API const brant_subscription *brant_topic_of(const brant_ctx *ctx);

/** Who gets a publication. */
typedef enum brant_reach {
	BRANT_TO_TOPIC,       /* Every subscriber of the topic that is in no group. */
	BRANT_TO_EACH_GROUP,  /* One member of each of its groups, in turn over the cluster. */
	BRANT_TO_ONE_PATH,    /* One of the actors that have registered the path, in turn. */
	BRANT_TO_NEAR_PATH,   /* The same, but this node's if it has one. */
	BRANT_TO_EVERY_PATH,  /* All of them. */
	BRANT_TO_OTHER_PATHS, /* All but this node's. */
} brant_reach;

/**
 * brant_topic_send(ctx, reach, name, letter) publishes a letter, which needs no address, to a topic
 * or a registered path. With nobody to get it, it is a dead letter: `no_subscribers`. An attached
 * thread waits for room.
 * @return As brant_send(); -EINVAL for a type below BRANT_FIRST_USER_ID, other than BRANT_JSON
 *         or a service's.
 */
#define brant_topic_send(ctx, reach, name, ...) \
	brant_topic_send_sized(ctx, reach, name, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_topic_send_sized(brant_ctx *ctx, brant_reach reach, const char *name,
				     const brant_letter *letter, size_t letter_size);

/** brant_topic_publish(ctx, "news", &(brant_letter){ BRANT_BODY(headline, .number = 7) }) */
#define brant_topic_publish(ctx, topic, ...) \
	brant_topic_send(ctx, BRANT_TO_TOPIC, topic, __VA_ARGS__)

/**
 * Whether this node knows of anybody who would get a publication with BRANT_TO_TOPIC. It is one
 * look-up on the calling thread, so a publisher can spare itself a message that nobody wants.
 */
BRANT_API bool brant_topic_has_subscribers(brant_ctx *ctx, const char *topic);
/** The same for the members of one of its groups. */
BRANT_API bool brant_topic_has_members(brant_ctx *ctx, const char *topic, const char *group);

/**
 * As brant_has_room() and brant_await_room(), for all who would get such a publication; the target
 * of `brant_room` is nobody. A subscriber or a node that has taken nothing for `topics.patience`
 * holds up no publisher. Its copies past `topics.backlog` are dead letters: `lagging`.
 */
BRANT_API bool brant_topic_has_room(brant_ctx *ctx, brant_reach reach, const char *name);
BRANT_API int brant_topic_await_room(brant_ctx *ctx, brant_reach reach, const char *name);

#endif
