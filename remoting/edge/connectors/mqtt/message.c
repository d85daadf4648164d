/* A topic and a payload in one item. */
#include "client.h"

void message_lay_out(char *bytes, const char *topic, const void *payload, size_t size)
{
	bytes = stpcpy(bytes, topic) + 1;
	if (size)
		memcpy(bytes, payload, size);
}

int brant_mqtt_pack(brant_stage *stage, brant_item *item, const char *topic, const void *payload,
		    size_t size)
{
	size_t topic_size = strlen(topic) + 1;
	char *bytes;

	if (size > BRANT_CONNECTOR_ELEMENT_MAX || topic_size > UINT16_MAX + 1)
		return -EMSGSIZE;
	bytes = brant_stage_item(stage, item, BRANT_MQTT_MESSAGE, topic_size + size);
	if (!bytes)
		return -ENOBUFS;
	message_lay_out(bytes, topic, payload, size);
	return 0;
}

bool brant_mqtt_unpack(const brant_item *item, brant_mqtt_message *message)
{
	const char *end;

	if (item->type != BRANT_MQTT_MESSAGE || !item->size)
		return false;
	end = memchr(item->data, '\0', item->size);
	if (!end)
		return false;
	*message = (brant_mqtt_message){ .topic = item->data, .payload = end + 1 };
	message->size = item->size - (end + 1 - message->topic);
	return true;
}
