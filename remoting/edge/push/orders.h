/* The messages within the session tier: between couriers, devices, rooms and rosters. */
#ifndef PUSH_ORDERS_H
#define PUSH_ORDERS_H

/* A room's name with its NUL, in a message. The empty one is the whole namespace. */
#define PUSH_ROOM_ROOM (BRANT_PUSH_ROOM_MAX + 8)

enum push_verb {
	PUSH_EMIT = 1,
	PUSH_ASK,
	PUSH_JOIN,
	PUSH_LEAVE,
	PUSH_DISMISS,
	PUSH_POST, /* To a room. */
};

/*
 * From the logic to its node's courier, which fills in the first three and passes it on. The data
 * is a room and a namespace, each with its NUL, and then the body.
 */
struct push_order {
	brant_ref courier;
	uint64_t serial;   /* It rises, for one courier. */
	uint64_t previous; /* The target must have taken this one first. */
	uint64_t tag;
	uint64_t ack_timeout_ns;
	char device[PUSH_SID_ROOM]; /* The target; or of a post, who is left out. */
	uint32_t verb;
	uint32_t names_size;
	struct push_body body;
	uint8_t spare[96]; /* So that a body that fits in an order also fits in a post. */
	char data[];
};
BRANT_MESSAGE(push_order, 0x410, BRANT_TAIL(push_order, data));

/* To the courier: the order has been taken. */
struct push_done {
	uint64_t serial;
	int32_t error;
	uint32_t reserved;
};
BRANT_MESSAGE(push_done, 0x411);

/* From a room, by its topic or in answer to a fetch. Its number is 0 with recovery off. */
struct push_post {
	uint64_t number;
	char room[PUSH_ROOM_ROOM];
	char except[PUSH_SID_ROOM];
	struct push_body body;
	uint8_t data[];
};
BRANT_MESSAGE(push_post, 0x412, BRANT_TAIL(push_post, data));
_Static_assert(sizeof(struct push_post) <= sizeof(struct push_order), "an order is the largest");

/* A device asks a room for some of the posts after this one. `push_extent` follows them. */
struct push_fetch {
	uint64_t after;
};
BRANT_MESSAGE(push_fetch, 0x413);

/* Which posts a room has. It also publishes this now and then, to show up a loss. */
struct push_extent {
	uint64_t dropped; /* Those up to here are gone. */
	uint64_t last;
	uint64_t is_answer;
	char room[PUSH_ROOM_ROOM];
};
BRANT_MESSAGE(push_extent, 0x414);

/* A timer's message. */
BRANT_EMPTY_MESSAGE(push_alarm, 0x415);

/* From a device to its node's roster, which lists it until it stops. */
struct push_enrol {
	char sid[PUSH_SID_ROOM];
};
BRANT_MESSAGE(push_enrol, 0x416);

/* As `push_list`, but for one roster's own devices. It answers `push_entries`. */
struct push_browse {
	char after[PUSH_SID_ROOM];
	uint64_t limit;
};
BRANT_MESSAGE(push_browse, 0x417);

struct push_entry {
	char sid[PUSH_SID_ROOM];
	brant_ref device;
};

struct push_entries {
	uint64_t reserved;
	struct push_entry entries[];
};
BRANT_MESSAGE(push_entries, 0x418, BRANT_TAIL(push_entries, entries));

/* A device answers with its row of the list, as JSON, or with `null` if its session is over. */
BRANT_EMPTY_MESSAGE(push_describe, 0x419);

#endif
