/*
 * Readings come from MQTT, each goes to its sensor's entity, and that sensor's peak goes out again.
 * A reading is acknowledged only when the broker has the peak. So after a crash it may come twice,
 * which changes no peak. The stream belongs to a singleton, so one node of the cluster runs it.
 *
 *     brantd --module ./peaks.so --set peaks.host=localhost &
 *     brantctl ready
 *     mosquitto_sub -v -t 'peaks/+' &
 *     mosquitto_pub -q 1 -t readings/boiler-7 -m 61.5
 */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/mqtt.h>
#include <brant/sharding.h>
#include <brant/singleton.h>
#include <brant/stream.h>

#define SENSOR_MAX 64

struct measure {
	char sensor[SENSOR_MAX];
	double celsius;
};
BRANT_MESSAGE(measure, 0x1500);

struct peak {
	bool is_known;
	double celsius;
};

static void peak_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct measure *measure = BRANT_AS(msg, measure);
	struct peak *self = state;
	struct measure peak;

	if (!measure) {
		brant_unhandled(ctx);
		return;
	}
	if (!self->is_known || measure->celsius > self->celsius)
		*self = (struct peak){ true, measure->celsius };
	peak = *measure;
	peak.celsius = self->celsius;
	brant_reply(ctx, BRANT_ID(measure), &peak, sizeof(peak));
}

static const brant_actor_type peak = { .name = "peak",
				       .state_size = sizeof(struct peak),
				       .receive = peak_receive };
static const brant_entity_type peaks = { .actor = &peak };

/* A message that failed the stream would come again and again, so a bad one gets no sensor. */
static int parse(brant_stage *stage, void *state, const void *element, void *result)
{
	struct measure *measure = memset(result, 0, sizeof(*measure));
	brant_mqtt_message message;
	char text[32] = "", *end;
	const char *sensor;

	(void)state;
	if (!brant_mqtt_unpack(element, &message))
		return -EINVAL;
	sensor = message.topic + strlen("readings/");
	if (message.size < sizeof(text))
		memcpy(text, message.payload, message.size);
	measure->celsius = strtod(text, &end);
	if (end != text && !*end && isfinite(measure->celsius) && strlen(sensor) < SENSOR_MAX)
		snprintf(measure->sensor, SENSOR_MAX, "%s", sensor);
	else
		brant_log(brant_stage_ctx(stage), BRANT_WARNING, "skipped a bad reading");
	return 0;
}

static int has_sensor(brant_stage *stage, void *state, const void *element)
{
	(void)stage, (void)state;
	return ((const struct measure *)element)->sensor[0] != '\0';
}

static int sensor_of(void *context, const void *element, char *id, size_t capacity)
{
	const char *sensor = ((const struct measure *)element)->sensor;
	size_t length = strlen(sensor);

	(void)context;
	memcpy(id, sensor, length < capacity ? length : capacity);
	return (int)length;
}

static int announce(brant_stage *stage, void *state, const void *element, void *result)
{
	const struct measure *measure = element;
	char topic[sizeof("peaks/") + SENSOR_MAX], text[32];

	(void)state;
	snprintf(topic, sizeof(topic), "peaks/%s", measure->sensor);
	snprintf(text, sizeof(text), "%g", measure->celsius);
	return brant_mqtt_pack(stage, result, topic, text, strlen(text));
}

struct broker {
	const char *host;
	uint64_t port;
};

static int gateway_start(brant_ctx *ctx, void *state)
{
	const struct broker *broker = brant_module_state(ctx, "peaks");
	const brant_mqtt_options out = { .host = broker->host, .port = broker->port };
	brant_mqtt_options in = out;
	brant_flow flow;

	(void)state;
	in.topic = "readings/+";
	in.client_id = "peaks";
	flow = brant_source_mqtt(brant_graph_create(ctx), &in);
	flow = brant_flow_map(flow, parse, .size = sizeof(struct measure));
	flow = brant_flow_filter(flow, has_sensor);
	flow = brant_flow_ask(flow, .entity_type = "peak", .entity_id = sensor_of,
			      .type = BRANT_ID(measure), .reply_size = sizeof(struct measure),
			      .retries = 10);
	flow = brant_flow_map(flow, announce, .size = BRANT_ITEMS);
	brant_sink_mqtt(flow, &out);
	return brant_graph_run(brant_flow_graph(flow),
			       &(brant_run_options){ .notify = brant_self(ctx) }, NULL);
}

/* A singleton that stops is started again, and with it the stream. */
static void gateway_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);

	(void)state;
	if (!ended) {
		brant_unhandled(ctx);
		return;
	}
	brant_log(ctx, BRANT_ERROR, "the stream has ended: %s", ended->text);
	brant_stop(ctx, brant_self(ctx));
}

static const brant_actor_type gateway = { .name = "gateway",
					  .pre_start = gateway_start,
					  .receive = gateway_receive };
static const brant_singleton the_gateway = { .actor = &gateway };

static int peaks_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &peaks) ?: brant_declare_singleton(ctx, &the_gateway);
}

static const brant_setting settings[] = {
	BRANT_SETTING(struct broker, host, TEXT, "host", .text = "localhost"),
	BRANT_SETTING(struct broker, port, COUNT, "port", .number = 1883, .min = 1, .max = 65535),
	{ 0 },
};

BRANT_MODULE(peaks, peaks_start, .state_size = sizeof(struct broker), .settings = settings);
