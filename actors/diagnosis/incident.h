/* One entry of a node's record: something that went wrong, once or many times in a row. */
#ifndef ACTORS_DIAGNOSIS_INCIDENT_H
#define ACTORS_DIAGNOSIS_INCIDENT_H

#include <string.h>

#include <brant/message.h>

#define INCIDENT_CUT_MARK "..."
#define INCIDENT_NO_WORKER 0x7fff

/* The numbers are stored and the names are in brantctl's JSON, so neither ever changes. */
#define INCIDENT_KINDS(X)                     \
	X(1, DEAD_LETTER, "dead_letter")      \
	X(2, REFUSAL, "refusal")              \
	X(3, ASK_FAILED, "ask_failed")        \
	X(4, FAILURE, "failure")              \
	X(5, RESTART, "restart")              \
	X(6, STALL, "stall")                  \
	X(7, JOURNAL_SLOW, "journal_slow")    \
	X(8, JOURNAL, "journal")              \
	X(9, NETWORK, "network")              \
	X(10, WARNING, "warning")             \
	X(11, START, "start")                 \
	X(12, STOP, "stop")                   \
	X(13, CRASH, "crash")                 \
	X(14, KILLED, "killed")               \
	X(15, RESTART_LIMIT, "restart_limit") \
	X(16, SAMPLE, "sample")

#define INCIDENT_KIND_ENUM(number, id, name) INCIDENT_##id = (number),
enum incident_kind {
	INCIDENT_KINDS(INCIDENT_KIND_ENUM) INCIDENT_KIND_LIMIT
};

enum incident_flag {
	INCIDENT_IS_MIXED = 1, /* It counts many targets, and describes the first. */
	INCIDENT_IS_ONGOING = 2,
	INCIDENT_NEVER_ENDED = 4, /* It went on until the process ended. */
	INCIDENT_ON_LCORE = 8,
	INCIDENT_IS_ROUTINE = 16, /* A change that the log does not warn of. */
	INCIDENT_LACKS_PAYLOAD = 32,
};

/** Also the layout of a slot in the record's file. What is not known is zero. */
struct incident {
	uint64_t checksum; /* In the file: XXH3 of the rest. */
	uint64_t serial;
	uint64_t first_ns; /* Since 1970, or on the simulated clock. */
	uint64_t last_ns;
	uint64_t count;
	uint64_t length_ns;   /* The longest wait; or how long the target had been gone. */
	uint64_t incarnation; /* Of the node that recorded it. */
	brant_ref target_ref; /* With no cell, it may still say which node. */
	brant_ref sender_ref;
	uint32_t type;
	uint32_t size; /* Of the payload. */
	uint16_t worker;
	uint8_t kind;
	uint8_t reason;
	uint32_t flags;
	char type_name[56];
	char actor_type[48];
	char target[256]; /* Or the actor that failed, stalled or crashed. */
	char sender[176]; /* Or the part of the node that speaks. */
	char text[384];   /* In a sample, which is never stored, the start of the payload. */
};
_Static_assert(sizeof(struct incident) == 1024, "the record's format changed");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the record is little-endian");

/** Copy @p size bytes and a NUL. What does not fit ends in the cut mark. Safe in a signal. */
static inline void incident_copy_text(char *field, size_t room, const char *text, size_t size)
{
	if (size < room) {
		memcpy(field, text, size);
		field[size] = '\0';
		return;
	}
	size = room - sizeof(INCIDENT_CUT_MARK);
	while (size && (text[size] & 0xc0) == 0x80)
		size--;
	memcpy(field, text, size);
	memcpy(field + size, INCIDENT_CUT_MARK, sizeof(INCIDENT_CUT_MARK));
}

/** Fill an array with a terminated text. */
#define INCIDENT_SET(field, text) incident_copy_text(field, sizeof(field), text, strlen(text))

#endif
