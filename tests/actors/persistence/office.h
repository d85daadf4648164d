/* A system with a journal that stalls, fails and loses records on demand, for one test. */
#ifndef TESTS_ACTORS_PERSISTENCE_OFFICE_H
#define TESTS_ACTORS_PERSISTENCE_OFFICE_H

#include <errno.h>
#include <limits.h>

#include <brant/testkit.h>

#include "actors/persistence/record.h"
#include "actors/testkit/faulty.h"
#include "actors/testkit/transcript.h"
#include "tests/support/rig.h"

#define CALL(name) (1U << STORE_##name)

struct office {
	struct rig rig;
	struct faulty_store store;
	const brant_journal_backend *backend; /* Of `store.inner.self`, without the faults. */
	char folder[PATH_MAX];                /* LevelDB's, or empty. */
	struct transcript transcript;
	struct log *log;
	/* Sets of CALL(). */
	_Atomic unsigned stalls;
	_Atomic unsigned stalled; /* Those that have been held up. */
	_Atomic unsigned fails;
	_Atomic unsigned fails_after;
	_Atomic unsigned unreachable;
	_Atomic int failure;           /* -EIO by default. */
	_Atomic bool has_damaged_head; /* Any claim that includes "purse/a" then fails. */
	_Atomic uint64_t lost_event;   /* A replay passes over this one. */
};

/** Zero means the default. */
struct office_options {
	bool needs_clock;     /* So it leaves out the threads. */
	bool runs_once;       /* On the clock. */
	bool also_on_leveldb; /* Once, on the clock. BRANT_LEVELDB_MODULE is the path of its .so. */
	unsigned recoveries_max;
	uint64_t timeout_ns; /* By default too long to matter. */
	size_t budget_bytes;
};

extern struct office office;
extern brant_ctx *tester;
extern brant_probe *probe;
extern brant_error last_error;

/** Run @p story under several seeds and on threads. Each run checks the ledger and the budget. */
void office_run(void (*story)(void), struct office_options options);

#define STORY(name, ...)                                                          \
	static void name##_story(void);                                           \
	TEST(name)                                                                \
	{                                                                         \
		office_run(name##_story, (struct office_options){ __VA_ARGS__ }); \
	}                                                                         \
	static void name##_story(void)

#define OK(call)                                                         \
	CHECK_TEXT((last_error.text[0] = 0, call) == 0 ? ""              \
		   : *last_error.text                  ? last_error.text \
						       : #call,                           \
		   "")
#define EXPECT(...) OK(BRANT_EXPECT(probe, &last_error, __VA_ARGS__))
#define EXPECT_NOTHING() OK(brant_expect_nothing(probe, BRANT_MS(3), &last_error))
#define EXPECT_END(actor) OK(brant_expect_terminated(probe, actor, &last_error))
/** Later than what this last found. It waits, since another lcore may be about to log it. */
#define EXPECT_LOG(text) AWAIT(transcript_expect(&office.transcript, text, 0, &last_error) == 0)
/** Let the system run until @p condition holds. */
#define AWAIT(condition)                                                               \
	for (uint64_t end_ns = brant_now(tester) + BRANT_SECONDS(60); !(condition);) { \
		REQUIRE(brant_now(tester) < end_ns);                                   \
		brant_poll(tester, BRANT_MS(1));                                       \
	}

/** Until the actors and the journal are at rest. Nothing may be stalled. */
void settle(void);
/** Until a call of each of these kinds is held up. */
void await_stall(unsigned calls);
void stall(unsigned calls);
/** Stop the actors as a node does, and end the journal's stalls once they have begun to. */
void shut_down(void);

struct journal_status journal_status(void);
/** What the store has for @p id. */
brant_history history_of(const char *id);
/** The sequence numbers of its snapshots, the newest first, as "30 20". Static. */
const char *snapshots_of(const char *id);
/** Add bytes to a history, as another writer would. */
void store_record(const char *id, brant_entry entry);
void store_snapshot(const char *id, uint64_t sequence, brant_bytes bytes);

static inline brant_bytes text_bytes(const char *text)
{
	return (brant_bytes){ text, strlen(text) };
}

#endif
