/* brantctl's end of the control socket. */
#ifndef MGMT_BRANTCTL_CLIENT_H
#define MGMT_BRANTCTL_CLIENT_H

#include "mgmt/brantctl/command.h"
#include "mgmt/control/wire.h"

struct failure {
	char reason[32]; /* One word, such as "timeout". */
	char detail[sizeof(brant_error)];
};

struct client {
	int fd;
	struct bytes in;
	struct bytes out;
	json_t *result;
	struct failure failure; /* Set when a call fails. */
};

/**
 * Connect, send the invocation's command with the members of @p parameters, which may be NULL, and
 * wait until @p deadline_ns for `result`. Call client_close() even on failure.
 */
enum exit_status client_call(struct client *client, const struct invocation *invocation,
			     json_t *parameters, uint64_t deadline_ns);
/** The same within the invocation's timeout. It takes @p parameters. */
enum exit_status client_request(struct client *client, const struct invocation *invocation,
				json_t *parameters);
/** Send what is queued, and wait for the next `result`. */
enum exit_status client_await_result(struct client *client, uint64_t deadline_ns);
void client_close(struct client *client);
/** It also escapes DEL and the C1 controls, which JSON allows and a terminal may act on. */
void print_json_line(const json_t *value);
/** Write JSON text to a FILE with those escapes. @return 0. */
int write_json_escaped(const char *bytes, size_t size, void *file);
/** Print a call's outcome, for people with @p print or not at all, and close. @return @p status. */
enum exit_status client_conclude(struct client *client, const struct invocation *invocation,
				 enum exit_status status, void (*print)(json_t *result));
/** A whole command of one request. It takes @p parameters, which may be NULL. */
enum exit_status client_query(const struct invocation *invocation, json_t *parameters,
			      void (*print)(json_t *result));
/** A whole command whose argument, if it has one, is a node. */
enum exit_status client_call_about_node(const struct invocation *invocation,
					void (*print)(json_t *result));

/**
 * Ask this node, its members and its peers, or @p only that one, about a topic of
 * mgmt/canvass/canvass.h. It takes @p question. `result` is then the rows of canvass_finish().
 */
enum exit_status client_canvass(struct client *client, const struct invocation *invocation,
				const char *topic, json_t *question, const char *only);
/** The same, giving up sooner on a node that is silent for @p patience_ns. */
enum exit_status client_canvass_within(struct client *client, const struct invocation *invocation,
				       const char *topic, json_t *question, const char *only,
				       uint64_t patience_ns);
/** Name on standard error each of those nodes that gave no answer. @return How many. */
unsigned canvass_report_silent(const json_t *rows);

/**
 * Send what is queued, and wait until the socket or @p other_fd (or -1) has something new.
 * @return 1 if @p other_fd is readable, 0, or -1 at the deadline or the end of the connection.
 */
int client_exchange(struct client *client, int other_fd, uint64_t deadline_ns);
/** The same for a client that has more to queue: room in the socket also ends the wait. */
int client_pour(struct client *client, uint64_t deadline_ns);

/** A timeout for poll(). */
int milliseconds_until(uint64_t deadline_ns);
/** Have SIGINT, SIGTERM and SIGHUP make a descriptor readable. @return It, or -1. */
int catch_ending_signals(void);

/** Take one frame of a long answer. @return false, with `failure` set, to give up. */
typedef bool client_frame_fn(struct client *client, const struct frame *frame, void *argument);

/**
 * Give @p take, which may be NULL, the frames that have come. Notes go to standard error.
 * @return 1 once `result` is the last result, 0 if more is to come, or -1 with `failure` set.
 */
int client_take_frames(struct client *client, client_frame_fn *take, void *argument);
/** The same until the last result, for as long as the daemon is never silent for the timeout. */
enum exit_status client_take_all(struct client *client, const struct invocation *invocation,
				 client_frame_fn *take, void *argument);

void failure_set(struct failure *failure, const char *reason, const char *format, ...)
	PRINTF_LIKE(3, 4);
void failure_read(struct failure *failure, const struct frame *frame);
/** Print {"error":"REASON"} on standard output. */
void failure_print_json(const struct failure *failure);
/** Explain it on standard error, and with --json print it too. */
void failure_report(const struct failure *failure, const struct invocation *invocation);

#endif
