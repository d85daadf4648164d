/* One connection to a broker, by libmosquitto, which reads and writes only when it is told to. */
#ifndef BRANT_CONNECTORS_MQTT_CLIENT_H
#define BRANT_CONNECTORS_MQTT_CLIENT_H

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include <brant/mqtt.h>

#include "../options.h"

/* The first member of a source's or a sink's state, which the library's callbacks are given. */
struct client {
	brant_mqtt_options options;
	brant_connection *connection;
	struct mosquitto *library;
	unsigned turn, next_turn; /* Of the host's addresses. A failed attempt takes the next. */
	bool is_accepted;
	bool has_unsent; /* The last write may have stopped inside a packet. */
	uint64_t ping_due_ns;
	int farewell;        /* The reason in the broker's DISCONNECT. */
	char complaint[160]; /* The first error that the library has logged. */
};

/* Copy the options, and fill in @p common and @p label. @return false after a mistake. */
bool client_configure(brant_graph *graph, struct client *client, const brant_mqtt_options *given,
		      size_t size, brant_connector_options *common, char label[LABEL_MAX]);

/* As a connector's `connect`. @p prepare sets a new `library` up. */
int client_connect(brant_connection *connection, struct client *client, bool keeps_session,
		   void (*prepare)(struct client *client));
/* These four return 0, or a negative errno with the connection lost or failed. */
int client_check(struct client *client, int library_rc);
int client_read(struct client *client);
/* Write all that the library has queued, with a ping if one is due. */
int client_write(struct client *client);
/* In its place, keep the connection alive and write nothing that is queued. */
int client_ping(struct client *client);

/* Lose the connection or fail the stream, as the broker's reason deserves. */
void client_refused(struct client *client, int reason, const char *what);
/* A farewell also writes what the library has queued. */
void client_close(struct client *client, bool says_farewell);

/* An item's bytes: the topic, a NUL and the payload. */
void message_lay_out(char *bytes, const char *topic, const void *payload, size_t size);

#endif
