/* What a command sees of the control socket. Thread: management. Nothing here blocks. */
#ifndef MGMT_CONTROL_COMMAND_H
#define MGMT_CONTROL_COMMAND_H

#include <sys/queue.h>

#include <uv.h>

#include "mgmt/control/wire.h"
#include "mgmt/node/node.h"

struct connection;

struct command {
	const char *name;
	/** Give the client its result or failure. @p request is borrowed. */
	void (*start)(struct connection *connection, const json_t *request);
	/** For a command that goes on: called after any I/O, after connection_wake(), and each
	 * tick. */
	void (*advance)(struct connection *connection);
	/** Optional. The daemon is stopping: the next `advance` is the last. */
	void (*interrupt)(struct connection *connection);
	/** Free the connection's `state`, if it was set. */
	void (*end)(struct connection *connection);
};

/* Each group is a file, whose table NAME_commands ends with a zeroed command. */
/* clang-format off */
#define COMMAND_GROUPS(X) \
	X(bench) \
	X(canvass) \
	X(capture) \
	X(config) \
	X(data) \
	X(diagnosis) \
	X(event) \
	X(import) \
	X(inspect) \
	X(journal) \
	X(member) \
	X(message) \
	X(monitor) \
	X(node) \
	X(operator) \
	X(peer) \
	X(top) \
	X(tree) \
	X(shard) \
	X(subscription) \
	X(survey)

/* clang-format on */

#define DECLARE_COMMAND_GROUP(name) extern const struct command name##_commands[];
COMMAND_GROUPS(DECLARE_COMMAND_GROUP)

/** One client. The memory outlives the client, and serves a later one. */
struct connection {
	brant_node *node;
	brant_ctx *ctx;
	struct bytes in;
	struct bytes out;
	size_t frame_max_bytes; /* A longer frame from the client ends the connection. */
	void *state; /* The command's. Without one, the connection ends after its answer. */

	/* The rest is control.c's to change. */
	struct control *control;
	const struct command *command;
	uv_poll_t poll;
	int fd;
	int events;
	size_t charged_bytes;
	uint64_t deadline_ns; /* For the request, and then for taking the last answer. */
	bool is_awake;
	bool is_finished;
	bool is_broken;
	TAILQ_ENTRY(connection) in_list;
};

/** Queue the result, taking @p result. NULL stands for a lack of memory. */
void connection_answer(struct connection *connection, json_t *result);
/** End the connection of a command that has gone on, once its answer is sent. */
void connection_finish(struct connection *connection);
/** Queue a failure with a one-word @p reason. The connection ends once that is sent. */
void connection_fail(struct connection *connection, const char *reason, const char *format, ...)
	PRINTF_LIKE(3, 4);
/** Queue any frame. */
void connection_put(struct connection *connection, enum frame_kind kind, const void *data,
		    size_t size);
/** The same for JSON, which it takes. NULL ends the connection. */
void connection_put_json(struct connection *connection, enum frame_kind kind, json_t *value);
/** Have `advance` called soon. */
void connection_wake(struct connection *connection);
/** An `end` for a state that is one block. */
void connection_free_state(struct connection *connection);
/** The connection on which @p command goes on that follows @p after, or with NULL the first. */
struct connection *connection_next_running(struct control *control, const struct command *command,
					   struct connection *after);

/**
 * Count memory that is held for a client toward the node's budget. Clients are refused before
 * actors are. @return false if the budget refuses.
 */
bool connection_charge(struct connection *connection, size_t bytes);
void connection_refund(struct connection *connection, size_t bytes);

/** JSON null for no text, and '?' for bytes that JSON cannot carry. */
json_t *json_text(const char *text);
/** The same for a value from the config. */
json_t *json_without_secrets(const char *text);
/** An id or a tag, as spell() writes it. */
json_t *json_spelling(brant_bytes bytes);
json_t *json_address(struct net_address address);
/** As text, since many readers of JSON round a 64-bit number; null for 0. */
json_t *json_incarnation(uint64_t incarnation);
/** Such as "2026-01-05T09:30:12Z". */
json_t *json_time(time_t time);
/** The same for a reading of the monotonic clock that has passed. */
json_t *json_moment(uint64_t at_ns);
/** @return What the caller frees, or NULL without memory. */
struct peer_status *read_peers(const struct remoting *remoting, size_t *count);
/** A row for each peer. */
json_t *describe_peers(const struct remoting *remoting);
json_t *describe_member(const brant_member *member);
/** This node's standing in its cluster, and the gossip that it has refused. */
json_t *describe_membership(const struct cluster *cluster);
/** Why the view has no members, or JSON null if it has some. */
json_t *explain_emptiness(const struct cluster *cluster);
/** The node's remoting. If it has none, the command has failed. */
struct remoting *need_remoting(struct connection *connection);

/** Answer the request in @p frame, or start to. @return Its command, or NULL if there is none. */
const struct command *command_dispatch(struct connection *connection, const struct frame *frame);

#endif
