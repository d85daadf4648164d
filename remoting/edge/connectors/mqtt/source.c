/*
 * A subscription in a persistent session. The library queues a PUBACK for each message as it reads
 * it, and can only write its whole queue. It may therefore write only while every message that it
 * has read is handled. So it reads in rounds, and during one it pings past the library.
 */
#include "client.h"

#define FIRST_ROUND 16

struct letter {
	struct letter *next;
	bool needs_puback;
	size_t size;
	char bytes[];
};

struct mqtt_source {
	struct client client;
	struct letter *first, *last; /* Read, but not yet emitted. TLS can bring several at once. */
	struct letter *emitted;
	unsigned unhandled; /* Messages whose PUBACKs are queued, and must not go yet. */
	unsigned queued;    /* PUBACKs, of handled messages too. */
	unsigned round_max;
	uint64_t generation; /* The receipt, since a PUBACK means nothing on a later connection. */
};

static unsigned window_of(const struct mqtt_source *self)
{
	return brant_connection_limits(self->client.connection)->window;
}

/* Rounds begin small, since a stream that ends in one is sent all of it again. */
static void end_round(struct mqtt_source *self)
{
	if (self->queued >= self->round_max)
		self->round_max = MIN(self->round_max * 2, window_of(self));
	self->queued = 0;
}

static void on_message(struct mosquitto *library, void *state,
		       const struct mosquitto_message *message)
{
	struct mqtt_source *self = state;
	brant_connection *connection = self->client.connection;
	size_t size = strlen(message->topic) + 1 + message->payloadlen;
	bool is_too_large = size > brant_connection_limits(connection)->element_max_bytes;
	struct letter *letter;

	(void)library;
	self->unhandled += message->qos > 0;
	self->queued += message->qos > 0;
	if (is_too_large) {
		brant_connection_fail(connection, -EMSGSIZE,
				      "a message of %zu bytes on %s is over the limit of %zu", size,
				      message->topic,
				      brant_connection_limits(connection)->element_max_bytes);
		return;
	}
	letter = brant_alloc(brant_connection_ctx(connection), sizeof(*letter) + size);
	if (!letter) {
		brant_connection_lost(connection, -ENOBUFS, "the memory budget is spent");
		return;
	}
	*letter = (struct letter){ .needs_puback = message->qos > 0, .size = size };
	message_lay_out(letter->bytes, message->topic, message->payload, message->payloadlen);
	*(self->first ? &self->last->next : &self->first) = letter;
	self->last = letter;
}

static void on_subscribe(struct mosquitto *library, void *state, int id, int count,
			 const int *granted)
{
	struct client *client = state;

	(void)library, (void)id;
	if (count == 1 && granted[0] == 1)
		brant_log(brant_connection_ctx(client->connection), BRANT_INFO, "subscribed to %s",
			  client->options.topic);
	else
		client_refused(client,
			       count == 1 && granted[0] ? granted[0] : MQTT_RC_QOS_NOT_SUPPORTED,
			       "the subscription");
}

static void prepare(struct client *client)
{
	struct mqtt_source *self = (struct mqtt_source *)client;

	self->round_max = MIN(FIRST_ROUND, window_of(self));
	mosquitto_int_option(client->library, MOSQ_OPT_RECEIVE_MAXIMUM, (int)window_of(self));
	mosquitto_message_callback_set(client->library, on_message);
	mosquitto_subscribe_callback_set(client->library, on_subscribe);
}

static int source_connect(brant_connection *connection, void *state)
{
	struct client *client = state;
	int rc = client_connect(connection, client, true, prepare);

	if (rc < 0)
		return rc;
	/* Each time, since the broker may have lost the session. */
	return client_check(client,
			    mosquitto_subscribe_v5(client->library, NULL, client->options.topic, 1,
						   MQTT_SUB_OPT_SEND_RETAIN_NEW, NULL));
}

static void free_letter(brant_connection *connection, struct letter *letter)
{
	if (letter)
		brant_free(brant_connection_ctx(connection), letter);
}

static int source_read(brant_connection *connection, void *state, brant_item *element,
		       brant_item *receipt)
{
	struct mqtt_source *self = state;
	struct letter *letter;

	if (!self->first && self->queued < self->round_max) {
		int rc = client_read(&self->client);

		if (rc < 0)
			return rc;
	}
	letter = self->first;
	if (!letter)
		return -EAGAIN;
	self->first = letter->next;
	free_letter(connection, self->emitted);
	self->emitted = letter;
	*element = (brant_item){ letter->bytes, letter->size, BRANT_MQTT_MESSAGE, NULL };
	if (letter->needs_puback)
		*receipt = (brant_item){ .data = &self->generation, .size = sizeof(uint64_t) };
	return 1;
}

static int source_acknowledge(brant_connection *connection, void *state, const brant_item *receipts,
			      size_t count)
{
	struct mqtt_source *self = state;

	(void)connection;
	for (size_t i = 0; i < count; i++)
		self->unhandled -= receipts[i].size &&
				   !memcmp(receipts[i].data, &self->generation, sizeof(uint64_t));
	if (self->unhandled)
		client_ping(&self->client);
	else if (client_write(&self->client) == 0 && !self->client.has_unsent)
		end_round(self);
	return (int)count;
}

static void source_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct mqtt_source *self = state;

	client_close(&self->client, reason != BRANT_CLOSING_TO_RETRY && !self->unhandled);
	free_letter(connection, self->emitted);
	while (self->first) {
		struct letter *letter = self->first;

		self->first = letter->next;
		free_letter(connection, letter);
	}
	*self = (struct mqtt_source){ .client = self->client, .generation = self->generation + 1 };
}

static const brant_connector source = { .state_size = sizeof(struct mqtt_source),
					.connect = source_connect,
					.read = source_read,
					.acknowledge = source_acknowledge,
					.close = source_close };

brant_flow brant_source_mqtt_sized(brant_graph *graph, const brant_mqtt_options *given, size_t size)
{
	struct mqtt_source self = { 0 };
	const brant_mqtt_options *options = &self.client.options;
	brant_connector_options common;
	char label[LABEL_MAX];

	if (!client_configure(graph, &self.client, given, size, &common, label))
		return (brant_flow){ .graph = graph };
	if (!options->client_id || !options->client_id[0])
		return brant_graph_fail(graph, -EINVAL, "an MQTT source needs a client_id");
	if (!options->topic || !options->topic[0] ||
	    mosquitto_sub_topic_check(options->topic) != MOSQ_ERR_SUCCESS)
		return brant_graph_fail(graph, -EINVAL, "an MQTT source needs a topic filter");
	return brant_source_connector(graph, &source, &common);
}
