/* Publishing. Each connection is a new session, on which all that lacks a PUBACK goes again. */
#include "client.h"

struct mqtt_sink {
	struct client client;
	size_t published; /* Of the elements on offer. */
	size_t answered;
	int next_id; /* Of the first that awaits its PUBACK. */
};

static void on_publish(struct mosquitto *library, void *state, int id, int reason,
		       const mosquitto_property *properties)
{
	struct mqtt_sink *self = state;

	(void)library, (void)properties;
	if (reason >= MQTT_RC_UNSPECIFIED) {
		client_refused(&self->client, reason, "a message");
	} else if (id != self->next_id || self->answered == self->published) {
		brant_connection_lost(self->client.connection, -EPROTO, "a PUBACK is out of order");
	} else {
		self->answered++;
		self->next_id = id % UINT16_MAX + 1;
	}
}

static void prepare(struct client *client)
{
	mosquitto_publish_v5_callback_set(client->library, on_publish);
}

static int sink_connect(brant_connection *connection, void *state)
{
	return client_connect(connection, state, false, prepare);
}

/* @return 0, or -EAGAIN for a bad element that must wait until those before it are answered. */
static int publish(struct mqtt_sink *self, const brant_item *element)
{
	const brant_mqtt_options *options = &self->client.options;
	brant_mqtt_message message = { .payload = element->data, .size = element->size };
	bool is_first = self->published == self->answered;
	int id, rc;

	brant_mqtt_unpack(element, &message);
	message.topic = options->topic ?: message.topic;
	if (!message.topic || !message.topic[0] ||
	    mosquitto_pub_topic_check(message.topic) != MOSQ_ERR_SUCCESS)
		return is_first ? brant_connection_fail(
					  self->client.connection, -EINVAL,
					  "an element has no topic, or a wildcard in it")
				: -EAGAIN;
	rc = client_check(&self->client, mosquitto_publish(self->client.library, &id, message.topic,
							   (int)message.size, message.payload, 1,
							   options->retains));
	if (rc < 0)
		return rc;
	if (is_first)
		self->next_id = id;
	self->published++;
	return 0;
}

static int sink_write(brant_connection *connection, void *state, const brant_item *elements,
		      size_t count)
{
	struct mqtt_sink *self = state;
	size_t answered;
	int rc;

	(void)connection;
	do {
		answered = self->answered;
		rc = client_read(&self->client);
	} while (rc == 0 && self->answered > answered);
	while (rc == 0 && self->published < count)
		rc = publish(self, &elements[self->published]);
	if (rc == 0 || rc == -EAGAIN)
		client_write(&self->client);
	answered = self->answered;
	self->published -= answered;
	self->answered = 0;
	return (int)answered;
}

static void sink_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct mqtt_sink *self = state;

	(void)connection;
	client_close(&self->client, reason == BRANT_CLOSING_DONE);
	self->published = 0;
}

static const brant_connector sink = { .state_size = sizeof(struct mqtt_sink),
				      .connect = sink_connect,
				      .write = sink_write,
				      .close = sink_close };

void brant_sink_mqtt_sized(brant_flow flow, const brant_mqtt_options *given, size_t size)
{
	struct mqtt_sink self = { 0 };
	brant_connector_options common;
	char label[LABEL_MAX];

	if (client_configure(brant_flow_graph(flow), &self.client, given, size, &common, label))
		brant_sink_connector(flow, &sink, &common);
}
