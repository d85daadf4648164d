/* The state of a connector's stage, and the part of it that sources and sinks share. */
#ifndef BRANT_CONNECTORS_CONNECTION_H
#define BRANT_CONNECTORS_CONNECTION_H

#include <brant/connector.h>

/* A source's receipts or a sink's elements, side by side, until they are acknowledged. */
struct backlog {
	brant_item *items; /* Room for two windows, so that they are seldom moved. */
	size_t first;
	size_t count;
	size_t bytes;
};

struct brant_connection {
	const brant_connector *connector;
	void *state;
	const char *label;
	const char *secret;
	brant_connector_limits limits;
	brant_stage *stage;

	enum {
		DOWN,
		CONNECTING,
		UP
	} phase;
	uint64_t since_ns; /* When the phase began. */
	uint64_t retry_ns;
	unsigned failures; /* In a row. */
	bool has_connected;
	bool has_progressed; /* On this connection. */

	/* What the hooks of this step have said. */
	enum {
		FINE,
		LOST,
		FAILED
	} verdict;
	brant_stream_fault fault;
	int descriptor;
	unsigned events;
	uint64_t wake_ns;

	struct backlog backlog;
	size_t element_size;   /* Of a sink. */
	uint64_t acknowledged; /* Of a source. */
	bool is_read_out;
	bool has_failed;
	uint64_t give_up_ns; /* Or 0, unless a stream that is over waits for the far side. */
};

/* Add a stage of @p type, which has @p input if it is a sink. */
brant_flow connection_add(brant_graph *graph, const brant_stage_type *type, const brant_flow *input,
			  const brant_connector *connector, const brant_connector_options *given,
			  size_t size);
void connection_receive(brant_stage *stage, void *state, const brant_msg *msg);
void connection_stop(brant_stage *stage, void *state, const brant_stream_fault *fault);

/* Every step is begun and finished. In between it may try to have a connection. */
void connection_begin_step(brant_connection *self, brant_stage *stage);
bool connection_establish(brant_connection *self);
void connection_finish_step(brant_connection *self);

/* For a stream that is over but for the far side: whether that has done nothing for too long. */
bool connection_gives_up(brant_connection *self);

/* Note what a hook returned. @return Whether the connection is still good. */
bool connection_check(brant_connection *self, int rc);
bool connection_admits(brant_connection *self, const brant_item *element);

typedef int offer_fn(brant_connection *connection, void *state, const brant_item *items,
		     size_t count);

bool backlog_has_room(const brant_connection *self);
/* @return false if the stage has ended. */
bool backlog_add(brant_connection *self, brant_item item);
/* Offer the first @p count to `write` or `acknowledge`, and drop those that it is done with. */
size_t backlog_offer(brant_connection *self, offer_fn *hook, size_t count);

#endif
