/*
 * An MQTT 5 broker as a source and a sink, at QoS 1. Link with brant-mqtt.
 * Thread, ownership and errors: as <brant/graph.h>. A refusal of the user, of a topic or of the
 * broker's certificate fails the stream with -EACCES.
 */
#ifndef BRANT_MQTT_H
#define BRANT_MQTT_H

#include <brant/connector.h>

/** The type of an item that holds a topic and a payload. Its layout is private. */
#define BRANT_MQTT_MESSAGE 0x3a0

typedef struct brant_mqtt_message {
	const char *topic;
	const void *payload;
	size_t size;
	uint64_t reserved[5];
} brant_mqtt_message;

/** Point @p message into @p item. Thread: any. @return false if it is not an MQTT message. */
BRANT_API bool brant_mqtt_unpack(const brant_item *item, brant_mqtt_message *message);
/** Make @p item as brant_stage_item() does. @return 0, -EMSGSIZE or -ENOBUFS. */
BRANT_API int brant_mqtt_pack(brant_stage *stage, brant_item *item, const char *topic,
			      const void *payload, size_t size);

/** Zero means the default. */
typedef struct brant_mqtt_options {
	const char *host; /* Required. */
	unsigned port;    /* 1883 by default, or 8883 with TLS. */
	/* A source's filter, which is required. For a sink, it replaces the elements' topics. */
	const char *topic;
	/* Required of a source, since it names the session. No two clients may share one. */
	const char *client_id;

	const char *user;
	const char *password;
	const char *ca_file; /* Turns TLS on, and the broker's name is checked. */
	const char *certificate_file;
	const char *key_file;

	unsigned keep_alive_s;     /* 60 by default, and at least 5. */
	unsigned session_expiry_s; /* How long a source may be away: a week by default. */
	bool retains;              /* The broker keeps a sink's last message of each topic. */
	brant_connector_limits limits;
} brant_mqtt_options;

/**
 * brant_source_mqtt(graph, options) emits MQTT messages, at least once. It acknowledges only when
 * all that it has read is handled, so no later stage may wait for more without a time limit.
 */
#define brant_source_mqtt(graph, ...) \
	brant_source_mqtt_sized(graph, __VA_ARGS__, sizeof(brant_mqtt_options))
BRANT_API brant_flow brant_source_mqtt_sized(brant_graph *graph, const brant_mqtt_options *options,
					     size_t size);

/**
 * brant_sink_mqtt(flow, options) publishes MQTT messages, or with a `topic` any elements, at least
 * once. An element is handled at its PUBACK.
 */
#define brant_sink_mqtt(flow, ...) \
	brant_sink_mqtt_sized(flow, __VA_ARGS__, sizeof(brant_mqtt_options))
BRANT_API void brant_sink_mqtt_sized(brant_flow flow, const brant_mqtt_options *options,
				     size_t size);

#endif
