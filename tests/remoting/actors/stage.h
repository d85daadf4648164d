/* Two nodes in the lab, and agents on them: actors that do as a test says and note what they get.
 */
#ifndef TESTS_REMOTING_ACTORS_STAGE_H
#define TESTS_REMOTING_ACTORS_STAGE_H

#include <errno.h>

#include <brant/remote_spawn.h>

#include "tests/remoting/lab.h"

/** An agent only notes it. */
struct note {
	uint64_t number;
	brant_ref actor;
};
BRANT_MESSAGE(note, 0x1100);

/** An agent answers it with a note of the same number, whose actor is itself. */
struct ping {
	uint64_t number;
};
BRANT_MESSAGE(ping, 0x1101);

/** An agent passes it on to `actor`, which answers as to a ping. */
struct relay {
	uint64_t number;
	brant_ref actor;
};
BRANT_MESSAGE(relay, 0x1102);

/** An agent fails. */
struct trip {
	bool is_fatal;
};
BRANT_MESSAGE(trip, 0x1103);

struct heard {
	uint32_t type;
	uint64_t tag;
	brant_ref sender;
	union {
		struct note note;
		struct brant_terminated terminated;
		struct brant_spawned spawned;
		uint32_t reason; /* Of a failed ask, or of a receipt. */
		uint32_t count;  /* Of routees. */
		brant_ref identity;
	};
};

struct agent {
	brant_ref ref;
	unsigned node;
	unsigned starts;
	bool is_on_lcore;
	bool has_stopped;
	unsigned count;
	struct heard heard[256];
};

/** What an agent can be told to do, to a target or with a letter. */
enum deed {
	SEND,
	ASK,
	SEND_WITH_RECEIPT,
	STOP_GRACEFULLY,
	STOP,
	WATCH,
	UNWATCH,
	PAUSE, /* Fail, and so leave its mail waiting for a while. */
};

extern struct lab *lab;
/** The actors of the registered type "agent", in the order of their first start. */
extern struct agent *wards[64];
extern unsigned ward_count;
extern const brant_actor_type agent_type;

/** Run @p scene with each pair of seats, over several numbers of lcores, with and without loss. */
void in_every_setting(void (*scene)(void));

#define SCENE(name)                             \
	static void name##_scene(void);         \
	TEST(name)                              \
	{                                       \
		in_every_setting(name##_scene); \
	}                                       \
	static void name##_scene(void)

/** Start another node, or one again. It registers "agent", and has B, or else A, as its seed. */
void stage_start(unsigned node);
void stage_allow_stop(unsigned node);
void stage_allow_spawn(unsigned node);

/** Long enough for any exchange, and too short for a timeout of the default length. */
void settle(void);
/** Cut @p node off until every other has given it up. */
void cut_off(unsigned node);
void reconnect(unsigned node);

/** Ownership: it lasts until the scene ends. */
struct agent *agent_on(unsigned node, const char *name);
struct agent *agent_with(unsigned node, brant_spawn_options options);
/** It is done when this returns, though nothing has crossed the link yet. */
void agent_do(struct agent *agent, enum deed deed, brant_letter letter);
void agent_spawn_on(struct agent *agent, brant_remote_spawn spawn);
/** Do it, settle, and require exactly one new message, of @p type. */
const struct heard *outcome_of(struct agent *agent, enum deed deed, brant_letter letter,
			       uint32_t type);
const struct heard *only_new(struct agent *agent, unsigned count_before, uint32_t type);

#define DO(agent, deed, ...) agent_do(agent, deed, (brant_letter){ __VA_ARGS__ })
#define OUTCOME(agent, deed, tag, ...) \
	outcome_of(agent, deed, (brant_letter){ __VA_ARGS__ }, BRANT_ID(tag))

unsigned count_of(const struct agent *agent, uint32_t type);
uint64_t dead_letters(unsigned node, brant_reason reason);
/** How many watches, timers and the like the node's actors hold. */
size_t tie_count(unsigned node);

#endif
