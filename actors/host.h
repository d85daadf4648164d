/* The insides of a system, and of a host: one worker with its actors. */
#ifndef ACTORS_HOST_H
#define ACTORS_HOST_H

#include "actors/cell.h"
#include "actors/cluster/editions.h"
#include "actors/cluster/member_feed.h"
#include "actors/cluster/tenure.h"
#include "actors/diagnosis/lookup.h"
#include "actors/leave.h"
#include "actors/messaging/transport.h"
#include "actors/system.h"
#include "actors/trace/state.h"
#include "actors/types/objects.h"
#include "actors/types/screen.h"
#include "dataplane/map.h"
#include "dataplane/random.h"

#define HOSTS_MAX 1024

enum host_kind {
	HOST_LCORE,
	HOST_GUEST,  /* Run by whichever thread is attached to it. */
	HOST_THREAD, /* Has a thread that may block: of a pool, or for one pinned actor. */
};

/** One worker's share of the ledger. */
struct tally {
	struct counter sent;
	struct counter received;
	struct counter handled;
	struct counter transmitted;
	struct counter unconfirmed;
	struct counter lane_in;  /* Appended to any lane. */
	struct counter lane_out; /* Taken from any lane. */
	struct counter queued;   /* In mailboxes and channels now. */
	struct counter dead_letters[BRANT_REASON_LIMIT];
	struct counter refused[BRANT_REASON_LIMIT];
};

/** How many messages one kind of work may handle in a pass, from how long they have been taking. */
struct pace {
	unsigned batch;
	bool was_spent; /* The last batch ran out before the work did. */
};

/** The wait for mail that is on its way, before a guardian stops. */
struct drain {
	uint64_t began_ns;
	unsigned passes;
	_Atomic uint32_t ready_for; /* The last guardian for which this host has drained. */
};

struct host {
	brant_ctx ctx;

	/* Written by the worker. */
	uint64_t tag;            /* Of the message being handled. */
	_Atomic bool is_suspect; /* But this by the watchdog, which may then take `inspection`. */
	unsigned unhandled;      /* Messages of this batch that counted as something else. */
	unsigned batch_has_decoded; /* Beside that, so that one store clears both. */
	brant_msg no_msg;           /* `ctx.msg` outside a handler. */
	brant_msg spent_msg;        /* `ctx.msg` once the message has been disposed of. */
	struct brant_outlet no_outlet;
	struct route *home;
	struct tracer tracer;
	brant_reason last_refusal;
	LIST_HEAD(, route) open_routes;
	LIST_HEAD(, route) watched_routes;
	struct waiter_list new_waiters; /* For room, in this pass. */
	TAILQ_HEAD(, mailbox) ready_mailboxes;
	uint32_t first_chore;
	uint32_t last_chore;
	struct pace lane_pace;
	struct pace turn_pace;
	uint64_t lanes_began_ns;
	uint64_t actors_at_last_run;
	uint64_t source_place; /* Of the worker whose messages are being delivered, or 0. */
	struct map holds;
	struct map dams;
	struct map ties;
	struct map topics;
	struct map aliases;
	struct map far_nodes;        /* With which there are watches. */
	LIST_HEAD(, affairs) askers; /* The actors that have asks pending. */
	struct held_sends *held;     /* Where sends go instead, while a persistent actor decides. */
	bool has_passed_on;          /* The delivery being handled. */
	LIST_HEAD(, router) routers;
	struct io_set *io;      /* From the first watch of a descriptor on. */
	struct region *regions; /* Of sharding. */
	uint64_t schedules_made;
	uint64_t random_state;
	uint32_t stopping_guardian; /* The last that was told to, by a shutdown. */
	bool is_fenced;             /* Its incarnation serves no more. */
	_Atomic uint64_t retreat;   /* How far it has got since. */
	struct drain drain;
	struct member_feed member_feed;
	struct lookups lookups;
	unsigned next_spread;
	unsigned outside_sends;
	struct letter *outcome; /* Of brant_ask_wait(). */
	bool has_outcome;
	struct tally tally;
	struct counter actors;
	struct counter asks;
	_Atomic bool guardian_is_done[SLOT_FIRST_FREE];
	struct stage stage;
	struct worker worker;
	struct cells cells;
	struct screen screen;
	struct objects objects;
	struct route *routes[HOSTS_MAX];

	/* Written once, or seldom. */
	alignas(CACHE_LINE_BYTES) brant_system *system;
	unsigned index;
	enum host_kind kind;
	struct dispatcher *dispatcher; /* NULL for a guest. Under the lock for a HOST_THREAD. */
	struct transport *transport;
	_Atomic(const void *) owner; /* The thread that runs it, if any. */
	_Atomic(struct route *) inbound;
	_Atomic unsigned tenants; /* Of a HOST_THREAD: its actors, with those on their way. */
	bool is_attached;         /* Under the system's lock. */
	bool has_thread;          /* The same, until the system halts. */
	pthread_t thread;
	pthread_mutex_t inspection; /* Held while the watchdog reads the running actor's names. */

	/* Births on their way here, and calls of its thread that may cause one. */
	alignas(CACHE_LINE_BYTES) _Atomic unsigned tenure_holds;
};

struct brant_system {
	struct system_config config;
	char name[SYSTEM_NAME_MAX + 1];
	char alias[SYSTEM_NAME_MAX + 1];
	unsigned cpus[SYSTEM_LCORES_MAX];
	uint64_t high_mark_pages;
	struct table *names;
	struct type_registry *types;
	struct table *audiences; /* Of the event stream. */
	struct table *members;   /* The view of the cluster, and the loads by incarnation. */
	struct editions editions;
	struct dispatchers *dispatchers;
	_Atomic unsigned dead_letter_topics;
	_Atomic unsigned life_cycle_topics;
	_Atomic uint32_t stopping_guardian; /* How far a shutdown has got, or SLOT_NONE. */
	_Atomic unsigned lcores_caught_up;
	struct tenure tenure;
	_Atomic unsigned host_count;
	struct host *hosts[HOSTS_MAX]; /* Fixed below `host_count`. */
	pthread_mutex_t lock;    /* Guards adding and attaching hosts, and writing `audiences`. */
	bool is_halting;         /* Under the lock. */
	uint64_t shuffle_state;  /* With a seed. */
	struct journal *journal; /* Or NULL. */
	_Atomic(struct sharded_hooks *) sharded; /* From the first entity type on. */
	_Atomic(struct topical_hooks *) topical;
	struct tracing tracing;
	_Atomic(struct replicated_hooks *) replicated; /* From the first replicator on. */
	struct janitor *janitor;
	struct watchdog *watchdog;
	struct recorder *recorder; /* Its node's, like the next; or NULL. */
	struct epitaphs *epitaphs;
	_Atomic(struct extension *) extensions; /* The newest first. Added under the lock. */
	struct extension *stops_first;          /* Under the lock. */
	struct leave_hooks leave_hooks;
	struct budget budget;
};

/** The host whose handlers this thread may be running, for a crash report; or NULL. */
extern _Thread_local const struct host *host_on_this_thread;

/** Add a host to the system, with the lock held or before the start. @return A negative errno. */
int host_add(brant_system *system, enum host_kind kind, struct host **added);
/** Free what a host holds, in its cells and in the lanes to it. First do this for every host. */
void host_empty(struct host *host);
void host_free(struct host *host);
/** Make the calling thread the one that runs @p host, or nobody. */
void host_claim(struct host *host);
void host_abandon(struct host *host);

/** Before a public call returns: publish its sends, if no loop pass is soon going to. */
void host_publish_outside(struct host *host);

static inline struct host *host_of(const brant_ctx *ctx)
{
	return (struct host *)ctx;
}

static inline unsigned system_host_count(const brant_system *system)
{
	/* Pairs with the release store in host_add(). */
	return atomic_load_explicit(&system->host_count, memory_order_acquire);
}

/** What the operator calls it, in front of its index. */
static inline const char *host_kind_name(const struct host *host)
{
	return host->kind == HOST_LCORE ? "lcore" : "thread";
}

static inline struct pool *host_pool(struct host *host)
{
	return &host->worker.pool;
}

static inline uint64_t host_clock_ns(const struct host *host)
{
	return clock_now_ns(host->worker.clock);
}

static inline bool host_is_mine(const struct host *host)
{
	return atomic_load_explicit(&host->owner, memory_order_relaxed) ==
	       __builtin_thread_pointer();
}

/** Whether the caller is an attached thread between loop passes, which may wait. */
static inline bool host_is_outside(const struct host *host)
{
	return host->kind == HOST_GUEST && !host->ctx.thread;
}

/** The slot of the actor that is calling, or SLOT_NONE: also on the wrong thread. */
static inline uint32_t host_caller(const struct host *host)
{
	return host_is_mine(host) ? slot_of(&host->cells, host->ctx.self.cell) : SLOT_NONE;
}

static inline brant_ref host_ref(const struct host *host, uint32_t slot)
{
	return (brant_ref){ host->ctx.self.place, cell_word(&host->cells, slot) };
}

/** The sender of what the host sends when no actor does. */
static inline brant_ref host_nobody(const struct host *host)
{
	return (brant_ref){ host->ctx.self.place | PLACE_IS_ORIGIN_ONLY, 0 };
}

static inline bool host_is_local(const struct host *host, uint64_t place)
{
	return place_incarnation(place) == place_incarnation(host->ctx.self.place);
}

/** Whether @p place is a worker of this node. */
static inline bool host_knows_worker(const struct host *host, uint64_t place)
{
	return host_is_local(host, place) && place_worker(place) < system_host_count(host->system);
}

/** The address for a signal to the worker numbered @p index itself. */
static inline brant_ref host_worker_ref(const struct host *host, unsigned index)
{
	return (brant_ref){ place_make(place_incarnation(host->ctx.self.place), index), 0 };
}

/** Look at the lease, before a pass runs handlers or reads its link. */
static inline void host_check_tenure(struct host *host)
{
	const struct tenure *tenure = &host->system->tenure;

	if (UNLIKELY(host->worker.now_ns >= atomic_load(&tenure->lease_ns) || host->is_fenced ||
		     atomic_load(&tenure->incarnation) != place_incarnation(host->ctx.self.place)))
		tenure_follow(host);
}

static inline uint64_t host_random(struct host *host)
{
	return random_next(&host->random_state);
}

/** Say who runs now. The stores are atomic only so that other threads may look. */
static inline void host_set_running(struct host *host, uint64_t word, const brant_msg *msg)
{
	__atomic_store_n(&host->ctx.self.cell, word, __ATOMIC_RELAXED);
	__atomic_store_n(&host->ctx.msg, msg, __ATOMIC_RELAXED);
}

/** Whether a handler is running, and has not disposed of its message. */
static inline bool host_has_msg(const struct host *host)
{
	return host->ctx.msg != &host->no_msg && host->ctx.msg != &host->spent_msg;
}

/** Take that message, so that it does not count as handled. The parcel lasts as the handler does.
 */
static inline struct parcel host_spend_msg(struct host *host)
{
	struct parcel parcel = parcel_of(host->ctx.msg, host->ctx.self);

	parcel.mark = host->tracer.handled;
	host->spent_msg = (brant_msg){ .type = parcel.type, .sender = parcel.sender };
	host_set_running(host, host->ctx.self.cell, &host->spent_msg);
	host->unhandled++;
	return parcel;
}

/** Wait until the watchdog has read the names of the actor that ran last. */
__attribute__((cold)) void host_await_inspection(struct host *host);

/** End a run of @p delivered handler calls. Only after this may their cells and mail be freed. */
static inline void host_end_batch(struct host *host, unsigned delivered)
{
	host_set_running(host, 0, &host->no_msg);
	/* No more is needed: the watchdog raises the flag a whole round before it looks. */
	atomic_signal_fence(memory_order_seq_cst);
	if (UNLIKELY(atomic_load_explicit(&host->is_suspect, memory_order_relaxed)))
		host_await_inspection(host);
	counter_add(&host->tally.handled, delivered - host->unhandled);
	host->unhandled = 0;
	host->batch_has_decoded = false;
}

#endif
