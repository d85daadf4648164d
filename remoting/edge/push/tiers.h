/*
 * What a gateway, a device's entity and a handler say to each other. A **link** is a gateway's own
 * number for one socket of one connection: never 0, and never used twice by that gateway.
 *
 * A client connects:
 *  1. push_knock() finds a handler. It answers `push_verdict`, whose sender the gateway keeps for
 *     the device's later events, and watches.
 *  2. The gateway asks the entity `push_bind`: RESUME if the client gave a pid, and else NEW. If a
 *     RESUME is refused, it makes a new pid and sid, and goes back to step 1.
 *  3. At `push_bound` it watches the sender, answers CONNECT, and reports BRANT_PUSH_CONNECT.
 *
 * The entity numbers its packets from 1. Those that come while a bind is open are dropped, as the
 * entity sends them again behind its answer. Otherwise, with `last` from `push_bound`, a packet is
 * a repeat up to `last`, is written if it is the next, and else shows a gap. At a gap, at
 * `push_rebind` and when the entity terminates, the gateway binds AGAIN with the connection up. If
 * that is refused, or the handler terminates, it closes the transport, so the client reconnects.
 *
 * A bind that fails as an ask is repeated; each kind is safe to repeat on its link.
 */
#ifndef PUSH_TIERS_H
#define PUSH_TIERS_H

#include <stdatomic.h>

#include <brant/push.h>
#include <brant/sharding.h>

#define PUSH_MODULE "push"
#define PUSH_DEVICES "/sharded/push_device/" /* And then the sid. */

/* BRANT_PUSH_ID_SIZE characters of base64url, and a NUL. The rest is zeros. */
#define PUSH_SID_ROOM 24

/*
 * A body is a JSON array of `json_size` bytes, and then each attachment: its size in 4 bytes,
 * unaligned and in host order, and its bytes.
 */
struct push_body {
	uint32_t json_size;
	uint32_t attachment_count;
};

/* @return Whether @p data is such a body, and then where its attachments are. */
bool push_body_read(struct push_body body, const void *data, size_t size,
		    brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX]);

/* Handler to gateway. The tail of a refusal is its reason: a JSON string, with its quotes. */
struct push_verdict {
	uint64_t link;
	uint32_t is_accepted;
	uint32_t reserved;
	char reason[];
};
BRANT_MESSAGE(push_verdict, 0x401, BRANT_TAIL(push_verdict, reason));

enum push_binding {
	PUSH_BIND_NEW = 1,
	/*
	 * `last` is the client's offset. The client keeps its offset from one session to the next,
	 * so the text of one names its session, as in "<8 characters of the sid>-<number>". With
	 * none, or another session's, `last` is 0: it has seen nothing of this one.
	 */
	PUSH_BIND_RESUME,
	PUSH_BIND_AGAIN, /* `last` is the last that this link has taken. */
};

/* Gateway to entity, as an ask. */
struct push_bind {
	brant_ref gateway;
	uint64_t link;
	uint64_t last;
	uint32_t binding;
	uint32_t reserved;
	char nsp[]; /* Not terminated. */
};
BRANT_MESSAGE(push_bind, 0x402, BRANT_TAIL(push_bind, nsp));

/*
 * The entity's answer. It is told to `gateway` itself, so that no packet overtakes it, and the ask
 * gets `push_bind_taken`, which needs no action. One for a link that is gone needs `push_unbind`.
 * One that comes with no bind open is a repeat, and is ignored.
 */
struct push_bound {
	uint64_t link;
	uint64_t last; /* The next packet has the number after this. */
	/* -ENOENT: no such session. -ERANGE: it has lost packets. -ESTALE: another link has it. */
	int32_t error;
	uint32_t is_recoverable; /* Recovery is on: give the client its pid, and offsets. */
	char sid[PUSH_SID_ROOM];
};
BRANT_MESSAGE(push_bound, 0x403);
BRANT_EMPTY_MESSAGE(push_bind_taken, 0x404);

/* Gateway to entity, by its path. It is best sent with a receipt and retries. */
struct push_unbind {
	brant_ref gateway;
	uint64_t link;
	uint32_t is_final; /* The client has said DISCONNECT, or never learnt its pid. */
	uint32_t reserved;
};
BRANT_MESSAGE(push_unbind, 0x405);

enum push_packet_kind {
	PUSH_EVENT = 1, /* With recovery on, the gateway adds the offset as a last argument. */
	PUSH_QUESTION,  /* An event with `number` as its ack id, and no offset. */
	PUSH_ACK,       /* From a handler, with `number` as the client's ack id. */
	PUSH_REPLY,     /* From a handler: an event with no number, and no offset. */
	PUSH_BLANK,     /* Takes its number, and writes nothing. */
	PUSH_MARK,      /* `number` has been sent. If that is past `last`, there is a gap. */
};

/* Entity or handler to gateway. The JSON of an event is ["name",...], and of an ack [...]. */
struct push_packet {
	uint64_t link;
	uint64_t number;
	uint32_t kind;
	uint32_t reserved;
	struct push_body body;
	uint8_t data[];
};
BRANT_MESSAGE(push_packet, 0x406, BRANT_TAIL(push_packet, data));

/* Entity to gateway: it has restarted, and may have failed to send something. */
struct push_rebind {
	uint64_t link;
};
BRANT_MESSAGE(push_rebind, 0x407);

enum push_cause {
	PUSH_DISMISSED = 1, /* By the logic: send DISCONNECT. */
	PUSH_DISPLACED,     /* Another link has the session: close the transport. */
	PUSH_BROKEN,        /* It has missed something for good: close the transport. */
};

/* Entity to gateway: the link is over, and needs no `push_unbind`. Report the disconnect. */
struct push_close {
	uint64_t link;
	uint32_t cause;
	uint32_t reserved;
};
BRANT_MESSAGE(push_close, 0x408);

/* Gateway to entity, by its path: the client's ACK. One that nobody waits for is ignored. */
struct push_answer {
	uint64_t number;
	struct push_body body;
	uint8_t data[];
};
BRANT_MESSAGE(push_answer, 0x409, BRANT_TAIL(push_answer, data));

/* What a `brant_push_message` is made from. The calling actor is its gateway. */
struct push_report {
	brant_push_kind kind;
	const char *sid;
	const char *nsp;
	uint64_t link;
	uint64_t ack_id;
	bool wants_ack;
	bool is_recovered;
	bool is_recoverable;
	/*
	 * Checked by the caller. Of an event, the packet's whole array, whose first element is a
	 * string or a number. Of a knock or a connect, the auth object without `pid` and `offset`,
	 * or absent for {}. Of an outcome, the answer.
	 */
	brant_json json;
	const char *reason; /* Of a disconnect or an expiry. */
	const brant_bytes *attachments;
	size_t attachment_count;
	uint64_t tag;
	int error;
};

/* Send it to one handler of the namespace. @return As a send, or -ENOENT if there is none. */
int push_knock(brant_ctx *ctx, const struct push_report *report);
/* Send it to @p handler (any, for nobody), and to the namespace's topic if that has subscribers.
 * @return As a send.
 */
int push_report(brant_ctx *ctx, brant_ref handler, const struct push_report *report);

/*
 * Ask PUSH_ROSTER, on any node, for a page of the cluster's sessions in the order of their ids. The
 * reply is JSON, where `next` is the next page's `after` or null, and `silent_count` is of the
 * nodes and the sessions that gave no answer:
 *   {"sessions":[{"id":"..","namespace":"/","rooms":[".."],"undelivered":0,"connected":true}],
 *    "next":null,"silent_count":0}
 */
#define PUSH_ROSTER "/system/push-roster"
#define PUSH_PAGE_MAX 250

struct push_list {
	char after[PUSH_SID_ROOM];
	uint32_t limit; /* 100 by default. A page is also cut short at about 48 KiB. */
	uint32_t reserved;
};
BRANT_MESSAGE(push_list, 0x40a,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(push_list, after), BRANT_FIELD(push_list, limit)));

enum push_recovery {
	PUSH_RECOVERY_AUTO,
	PUSH_RECOVERY_ON,
	PUSH_RECOVERY_OFF,
};

/* The FIRST member of the state of the module PUSH_MODULE, where every actor finds it. */
struct push_sessions {
	unsigned recovery;
	uint64_t recovery_time_ns;
	uint64_t rooms;
	uint64_t undelivered;
	uint64_t undelivered_bytes;
	uint64_t undelivered_total_bytes;
	uint64_t waiting;
	uint64_t waiting_bytes;
	uint64_t emit_timeout_ns;

	/* From push_sessions_start() on. */
	brant_entity_type devices;
	brant_entity_type room_type;
	uint64_t node; /* Tells this node from every other. */
	brant_ref courier;
	brant_ref roster;
	atomic_bool is_started;
	atomic_uint_fast64_t orders;
	atomic_uint_fast64_t order_bytes;
	atomic_uint_fast64_t windows; /* Of devices, that hold packets. */
	atomic_uint_fast64_t window_bytes;
};

#define PUSH_SETTING_(...) BRANT_SETTING(struct push_sessions, __VA_ARGS__)

/* Rows for the module's settings. */
#define PUSH_SESSION_SETTINGS                                                                 \
	PUSH_SETTING_(recovery, CHOICE, "recovery",                                           \
		      .words = (const char *const[]){ "auto", "on", "off", NULL }),           \
		PUSH_SETTING_(recovery_time_ns, DURATION, "recovery_time",                    \
			      .number = BRANT_SECONDS(120), .min = BRANT_SECONDS(1)),         \
		PUSH_SETTING_(rooms, COUNT, "rooms", .number = 64, .min = 1, .max = 256),     \
		PUSH_SETTING_(undelivered, COUNT, "undelivered", .number = 1000, .min = 1,    \
			      .max = 1000000),                                                \
		PUSH_SETTING_(undelivered_bytes, SIZE, "undelivered_size", .number = 4 << 20, \
			      .min = 1024, .max = 128 << 20),                                 \
		PUSH_SETTING_(undelivered_total_bytes, SIZE, "undelivered_total",             \
			      .number = 256 << 20, .min = 1024),                              \
		PUSH_SETTING_(waiting, COUNT, "waiting", .number = 100000, .min = 1),         \
		PUSH_SETTING_(waiting_bytes, SIZE, "waiting_size", .number = 64 << 20,        \
			      .min = 1024),                                                   \
		PUSH_SETTING_(emit_timeout_ns, DURATION, "emit_timeout",                      \
			      .number = BRANT_SECONDS(60), .min = BRANT_SECONDS(1))

/*
 * Call it in the module's start, on every node, before the gateway and the logic start. A node that
 * @p is_host has the role `session`, or none. @return 0, or an error whose cause is in the log.
 */
int push_sessions_start(brant_ctx *ctx, bool is_host);

/* The session tier's own messages, which the module must declare as well. */
#include "orders.h"

#endif
