/*
 * Starting again as a new incarnation, in the same process. The node stops serving at once; then
 * its actors and modules stop, it draws an incarnation, and remoting and the modules start afresh.
 *
 * Thread: management, unless a call says otherwise. Nothing there blocks.
 */
#ifndef MGMT_NODE_REBIRTH_H
#define MGMT_NODE_REBIRTH_H

#include <pthread.h>
#include <stdatomic.h>

#include <brant/node.h>

/** Called from node_tick(), whatever the cause of the new start. Any may be NULL. */
struct rebirth_hooks {
	/** No handler of the old incarnation runs, and none will. A stuck one delays this. */
	void (*stopped)(void *argument);
	/** system_incarnation() is the new one, and remoting runs. The modules have yet to start.
	 */
	void (*renewed)(void *argument);
	/**
	 * With 0, the new incarnation is up. Otherwise @p error says why not, and the node serves
	 * nothing but keeps trying: -ETIMEDOUT if a handler or a module's hook has outlasted
	 * `shutdown.timeout`, or what a module's start returned. Then the hooks all come again,
	 * since that incarnation is given up too.
	 */
	void (*started)(void *argument, int rc, const brant_error *error);
	void *argument;
};

enum rebirth_step {
	REBIRTH_NONE,
	REBIRTH_FENCING,
	REBIRTH_STOPPING_USER,
	REBIRTH_STOPPING_SYSTEM,
	REBIRTH_STOPPING_MODULES,
	REBIRTH_RESTING, /* After a module has failed to start. */
	REBIRTH_STARTING_MODULES,
};

/** The modules' hooks may block, so they run away from the management thread. */
struct errand {
	int (*run)(brant_ctx *ctx, brant_error *error);
	pthread_t thread;
	bool has_thread;
	_Atomic bool is_done; /* Publishes the rest. */
	int rc;
	brant_error error;
};

struct rebirth {
	struct rebirth_hooks hooks; /* Set before the first node_tick(), or under the lock. */
	pthread_mutex_t lock;       /* Held over each advance, so that a stop comes between two. */
	enum rebirth_step step;
	uint64_t step_ends_ns; /* When it is overdue, or the rest is over. */
	uint64_t rest_ns;
	uint64_t news_due_ns; /* When the new actors hear who shut the node out, or 0. */
	bool is_wanted;       /* It waits for the node's first start to end. */
	struct errand errand;
};

/**
 * Stop serving, and start again. @p why is for the log, as in "this node was downed". A worker
 * finishes the pass that it is in. It is harmless while a new start is under way, and safe in the
 * hooks and in remoting's callbacks.
 */
void node_start_again(brant_node *node, const char *why);
/**
 * Serve only until @p deadline_ns, or with TIME_NEVER for good, as each incarnation does at first.
 * Each worker stops by itself once that has passed, and then the node starts again.
 * Thread: any, but one at a time.
 * @return false, with nothing changed, if the last lease has run out or the node serves no more.
 */
bool node_set_lease(brant_node *node, uint64_t deadline_ns, uint64_t now_ns);
/** Whether the present incarnation may still act. Ask before sending anything in its name. */
bool node_is_in_tenure(brant_node *node, uint64_t now_ns);

/** Do what is due. @return When something next is, or TIME_NEVER. */
uint64_t rebirth_tick(brant_node *node, uint64_t now_ns);
/** Do the errand that the platform's `defer` was asked for. Thread: the simulator's. */
void rebirth_run_errand(brant_node *node);
/**
 * Go no further, once the node's phase says that it stops. Thread: the one that stops it.
 * @return 0, or -ETIMEDOUT if a module's hook is stuck: then nothing of the node may be freed.
 */
int rebirth_cancel(brant_node *node);

#endif
