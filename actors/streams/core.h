/*
 * The insides of a stream. Its stages are dealt into islands. One actor runs all the stages of an
 * island, which pass elements through conduits; islands, like nodes, are joined by links.
 *
 * Thread: the builder's until the run, and then each island's own.
 */
#ifndef ACTORS_STREAMS_CORE_H
#define ACTORS_STREAMS_CORE_H

#include <brant/stage.h>

#include "actors/host.h"

#define STREAMS_LOG_SOURCE "streams"
#define CONDUIT_BATCH_MAX 1024
#define CHECKPOINTS_MAX 4

/** The queue from one stage's outlet to the next one's inlet. */
struct conduit {
	char *elements;
	uint32_t first;
	uint32_t count;
	uint32_t capacity;
	uint32_t wanted;   /* Asked for, and not emitted yet. */
	uint32_t reserved; /* Of those, what this step may commit. */
	uint32_t stride;
	bool has_items;
	bool is_closed;
	bool is_cancelled;
	bool is_abandoned; /* Its consumer will confirm no more. */
	size_t item_bytes;
	size_t pinned_bytes; /* Of the buffers that those items lie in, but for the last one's. */
	brant_stage *producer;
	brant_stage *consumer;
	const brant_stream_fault *fault;
	const brant_stream_fault *cause; /* Of the cancellation. */
	uint64_t emitted;
	uint64_t consumed;
	uint64_t held;
	uint64_t confirmed;
};

struct brant_stage {
	const brant_stage_type *type;
	void *state;
	struct island *island;
	struct conduit **inlets;
	struct conduit *outlets;
	unsigned inlet_count;
	unsigned outlet_count;
	STAILQ_ENTRY(brant_stage) in_ready;
	bool is_ready; /* In that queue: to step, or only to pass confirmation on. */
	bool needs_step;
	bool has_ended;
	bool has_stopped;
	bool is_tracked;      /* Something before it wants confirmation. */
	bool has_lost_output; /* And has logged that confirmation stops there. */
	bool is_inner; /* A sink only for its island, whose failure is not yet the stream's. */
	const brant_stream_fault *fault;
	brant_ref actor;
	struct timer alarm;
	brant_buffer *made; /* By brant_stage_item(). */

	/* A ring of what each inlet had dealt with, and what each outlet had emitted by then. */
	uint64_t *checkpoints;
	unsigned first_checkpoint;
	unsigned checkpoint_count;

	STAILQ_ENTRY(brant_stage) in_island;
	struct island *onward; /* Where the stages after it go. */
	brant_ref *actor_out;
	unsigned mailbox_capacity;
};

struct island {
	STAILQ_ENTRY(island) in_graph;
	brant_graph *graph;
	STAILQ_HEAD(, brant_stage) stages;
	brant_spawn_options place;
	struct island *before; /* Whose lcore it keeps off, if it can. */
	bool is_reserved;      /* For stages that name its dispatcher. */

	struct host *host;
	brant_ref actor;
	STAILQ_HEAD(, brant_stage) ready;
	unsigned running_count;
	unsigned batch; /* The most that a pull grants, from how long stages have been taking. */
	size_t step_elements; /* What the present step has consumed and emitted. */
	bool has_begun;
	bool is_broken; /* One of its actors stopped before it began. */
	/* Set by the run once all its actors exist, and by a stop before it began. */
	_Atomic bool is_spawned_or_lost;
	bool is_awake; /* It is running, or has been told to. */
};

struct graph_block;
struct waiter;

struct brant_graph {
	struct host *builder;
	_Atomic unsigned holders; /* The builder, and each actor. */
	_Atomic(struct graph_block *) blocks;
	_Atomic(const brant_stream_fault *) result;
	STAILQ_HEAD(, island) islands;
	brant_stage **stages;
	unsigned stage_count;
	unsigned stage_capacity;
	brant_stream_fault mistake;
	bool has_run;
	brant_ref notify;
	struct waiter *waiter;
	uint64_t tag;
	bool is_discarded;
	brant_graph *next_discarded;
};

/** Makes an island begin. */
BRANT_EMPTY_MESSAGE(brant_stream_begin, 0x301);
BRANT_EMPTY_MESSAGE(brant_stream_wake, 0x302);

/** Whether the calling thread may use, through @p host, what belongs to @p system. */
static inline bool host_serves(const struct host *host, const brant_system *system)
{
	return host_is_mine(host) && host->system == system;
}

/* graph.c */

/** Zeros that last as long as the graph. Thread: any host's. @return NULL past the budget. */
void *graph_alloc(brant_graph *graph, struct host *host, size_t bytes, enum need need);
void graph_free(brant_graph *graph, struct host *host);
/** The outlet of a flow that leads nowhere yet; or NULL, with a mistake noted. */
struct conduit *graph_open_outlet(brant_flow flow);
/** brant_graph_add() for inputs that are in @p island already. */
brant_flow graph_add_to(struct island *island, const brant_stage_type *type,
			const brant_stage_options *options);

/* run.c */

/** A send that neither waits nor is refused, for what a stream owes. */
void stream_tell(struct host *host, brant_ref from, brant_ref to, uint32_t type, const void *data,
		 size_t size);

/** Have the stage whose actor this is look at what it shares. Thread: any host's. */
static inline void stream_nudge(struct host *host, brant_ref actor)
{
	stream_tell(host, host_nobody(host), actor, BRANT_ID(brant_stream_wake),
		    &(struct brant_stream_wake){ 0 }, sizeof(struct brant_stream_wake));
}

/** Give up a hold. The last tells of the end. */
void graph_release(brant_graph *graph, struct host *host);

/* island.c */

/** Spawn its actors, each with a hold on the graph. @return As brant_spawn(). */
int island_spawn(struct island *island, struct host *host);
/** Stop those that were spawned. */
void island_dismiss(struct island *island, struct host *host);
/** The run and an early stop of the island's own actor each call this. The later dismisses it. */
void island_meet(struct island *island, struct host *host);
/** On a halted node: take its graph from the actor in @p slot. @return NULL if it has none. */
brant_graph *islander_take_graph(struct host *host, uint32_t slot);
/** Have it take a turn soon. */
void island_wake(struct island *island);

static inline void stage_queue(brant_stage *stage)
{
	if (stage->is_ready)
		return;
	stage->is_ready = true;
	STAILQ_INSERT_TAIL(&stage->island->ready, stage, in_ready);
}

static inline void stage_rouse(brant_stage *stage)
{
	stage->needs_step = true;
	stage_queue(stage);
}

/** Have @p stage step, from outside its island's turn but on its worker. NULL is harmless. */
static inline void stage_poke(brant_stage *stage)
{
	if (!stage)
		return;
	stage_rouse(stage);
	island_wake(stage->island);
}

/* ports.c */

void conduit_close(struct conduit *conduit, const brant_stream_fault *fault);
void conduit_cancel(struct conduit *conduit, const brant_stream_fault *cause);
/** Free its room, once its consumer has stopped. */
void conduit_free(struct conduit *conduit);

/* confirmation.c */

static inline size_t checkpoints_bytes(unsigned ports)
{
	return CHECKPOINTS_MAX * sizeof(uint64_t) * ports;
}

static inline bool conduit_is_settled(const struct conduit *conduit)
{
	return conduit->is_abandoned ||
	       ((conduit->is_closed || conduit->is_cancelled) && !conduit->count &&
		conduit->confirmed == conduit->consumed);
}

/** Note how far a tracked stage has got, and pass on what its outlets have had confirmed. */
void confirmation_pass_on(brant_stage *stage);

/* link.c */

/** Lead @p flow into @p island. @p window is 0 for the default. */
brant_flow link_islands(brant_flow flow, struct island *island, unsigned window);

#endif
