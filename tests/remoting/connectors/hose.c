/*
 * Runs one stream from a connector to a connector, and says how it ended:
 *
 *     hose file path=in lines=1 -- tcp host=127.0.0.1 port=7000
 *
 * The keys are the options' fields. The sink `print` is a connector of the program's own, which
 * hangs up once before the element `hiccup`, and writes no more than `stall`. After a source,
 * `take` ends the stream early, `rows` splits lines into rows at each '|', and `topics` into a
 * topic and a payload. `groups` gathers so many within 20 ms, `asks` has an actor echo each
 * element, and `abort` names a file whose first bytes throw a kill switch.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/file.h>
#include <brant/mqtt.h>
#include <brant/node.h>
#include <brant/postgresql.h>
#include <brant/stream.h>
#include <brant/tcp.h>

#define VALUES_MAX 8

static char **words; /* Of the end that is being built. */
static brant_tcp_duplex *duplex;
static brant_kill_switch *kill_switch;

static const char *text(const char *key)
{
	for (char **word = words + 1; *word; word++)
		if (strncmp(*word, key, strlen(key)) == 0 && (*word)[strlen(key)] == '=')
			return *word + strlen(key) + 1;
	return NULL;
}

static uint64_t number(const char *key)
{
	return strtoull(text(key) ?: "0", NULL, 10);
}

#define TEXT(field) .field = text(#field)
#define NUMBER(field) .field = number(#field)

static brant_connector_limits limits(void)
{
	return (brant_connector_limits){ NUMBER(attempts),
					 NUMBER(window),
					 NUMBER(element_max_bytes),
					 NUMBER(connect_timeout_ns),
					 .backoff_min_ns = BRANT_MS(10),
					 .backoff_max_ns = BRANT_MS(100) };
}

static brant_tcp_options tcp_options(void)
{
	return (brant_tcp_options){ TEXT(host),        NUMBER(port),    NUMBER(listens),
				    NUMBER(lines),     NUMBER(follows), NUMBER(idle_timeout_ns),
				    .limits = limits() };
}

static brant_mqtt_options mqtt_options(void)
{
	return (brant_mqtt_options){ TEXT(host),        NUMBER(port),    TEXT(topic),
				     TEXT(client_id),   TEXT(user),      TEXT(password),
				     TEXT(ca_file),     NUMBER(retains), NUMBER(keep_alive_s),
				     .limits = limits() };
}

struct printer {
	uint64_t printed;
	uint64_t hiccup;
	uint64_t stall;
	const char *secret;
};

static void print(const brant_item *element)
{
	const char *values[VALUES_MAX];
	int count = brant_row_unpack(element, values, VALUES_MAX);
	brant_mqtt_message message;

	if (brant_mqtt_unpack(element, &message))
		printf("%s %.*s", message.topic, (int)message.size, (const char *)message.payload);
	else if (count < 0)
		fwrite(element->data, 1, element->size, stdout);
	for (int i = 0; i < count && i < VALUES_MAX; i++)
		printf("%s%s", i ? "|" : "", values[i] ?: "NULL");
	putchar('\n');
}

static int printer_write(brant_connection *connection, void *state, const brant_item *elements,
			 size_t count)
{
	struct printer *self = state;
	int done = 0;

	for (; (size_t)done < count && self->printed < self->stall; self->printed++) {
		if (self->printed + 1 == self->hiccup) {
			self->hiccup = 0;
			brant_connection_lost(connection, -EPIPE, "a hiccup\nwith %s",
					      self->secret);
			break;
		}
		print(&elements[done++]);
	}
	fflush(stdout);
	if ((size_t)done < count && self->printed == self->stall)
		brant_log(brant_connection_ctx(connection), BRANT_INFO, "stalled with %zu",
			  count - done);
	return done;
}

static const brant_connector printer = { .state_size = sizeof(struct printer),
					 .write = printer_write };

static int split(brant_stage *stage, void *state, const void *element, void *result)
{
	const brant_item *line = element;
	const char *values[VALUES_MAX];
	char copy[256], *rest = copy;
	size_t count = 0;

	(void)state;
	snprintf(copy, sizeof(copy), "%.*s", (int)line->size, (const char *)line->data);
	while (rest && count < VALUES_MAX) {
		const char *value = strsep(&rest, "|");

		values[count++] = strcmp(value, "NULL") ? value : NULL;
	}
	return brant_row_pack(stage, result, values, count);
}

static int address(brant_stage *stage, void *state, const void *element, void *result)
{
	const brant_item *line = element;
	char topic[256], *payload = topic;

	(void)state;
	snprintf(topic, sizeof(topic), "%.*s", (int)line->size, (const char *)line->data);
	strsep(&payload, "|");
	return payload ? brant_mqtt_pack(stage, result, topic, payload, strlen(payload)) : -EINVAL;
}

static int ungroup(brant_stage *stage, void *state, const void *group, uint64_t index, void *result)
{
	size_t *cursor = state;

	(void)stage;
	*cursor = index ? *cursor : 0;
	return brant_group_next(group, cursor, result);
}

static void echo_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
}

static brant_flow ask_echo(brant_flow flow, brant_ctx *ctx)
{
	static const brant_actor_type echo = { .name = "echo", .receive = echo_receive };
	brant_ref actor;

	if (brant_spawn(ctx, &echo, NULL, &actor) < 0)
		errx(2, "cannot spawn the echo");
	return brant_flow_ask(flow, .to = actor);
}

static int throw_switch(brant_stage *stage, void *state, const void *element)
{
	(void)state, (void)element;
	return brant_kill_switch_abort(brant_stage_ctx(stage), kill_switch, -EINTR, "aborted");
}

static brant_flow abort_at(brant_flow flow, brant_ctx *ctx, const char *path)
{
	const brant_file_source_options file = { .path = path, .follows = true };
	brant_graph *trigger = brant_graph_create(ctx);

	kill_switch = brant_kill_switch_create(ctx);
	brant_sink_each(brant_flow_take(brant_source_file(trigger, &file), 1), throw_switch);
	if (brant_graph_run(trigger, NULL, NULL) < 0)
		errx(2, "cannot await %s", path);
	return brant_flow_kill_switch(flow, kill_switch);
}

static bool is(const char *kind)
{
	return strcmp(words[0], kind) == 0;
}

static brant_flow add_source(brant_graph *graph)
{
	const brant_file_source_options file = { TEXT(path),        NUMBER(lines),
						 NUMBER(follows),   NUMBER(offset),
						 TEXT(offset_path), .limits = limits() };
	const brant_postgresql_source_options postgresql = {
		TEXT(url),         TEXT(query),      TEXT(after),       TEXT(acknowledge),
		NUMBER(follows),   NUMBER(is_queue), NUMBER(page_rows), .poll_ns = BRANT_MS(20),
		.limits = limits()
	};
	const brant_mqtt_options mqtt = mqtt_options();
	const brant_tcp_options tcp = tcp_options();

	if (is("file"))
		return brant_source_file(graph, &file);
	if (is("tcp"))
		return brant_source_tcp(graph, &tcp);
	if (is("duplex"))
		return brant_source_tcp_duplex(graph, &duplex, &tcp);
	if (is("mqtt"))
		return brant_source_mqtt(graph, &mqtt);
	return brant_source_postgresql(graph, &postgresql);
}

static void add_sink(brant_flow flow)
{
	const brant_file_sink_options file = { TEXT(path), NUMBER(lines), NUMBER(appends),
					       .limits = limits() };
	const brant_postgresql_sink_options postgresql = { TEXT(url), TEXT(statement),
							   .limits = limits() };
	const struct printer state = { NUMBER(hiccup), TEXT(secret),
				       .stall = text("stall") ? number("stall") : UINT64_MAX };
	const brant_connector_options own = { "the printer", TEXT(secret), &state, limits() };
	const brant_mqtt_options mqtt = mqtt_options();
	const brant_tcp_options tcp = tcp_options();

	if (is("file"))
		brant_sink_file(flow, &file);
	else if (is("tcp"))
		brant_sink_tcp(flow, &tcp);
	else if (is("duplex"))
		brant_sink_tcp_duplex(flow, duplex);
	else if (is("mqtt"))
		brant_sink_mqtt(flow, &mqtt);
	else if (is("postgresql"))
		brant_sink_postgresql(flow, &postgresql);
	else
		brant_sink_connector(flow, &printer, &own);
}

static int run(brant_ctx *ctx, char **source, char **sink, brant_error *error)
{
	brant_graph *graph = brant_graph_create(ctx);
	brant_flow flow;

	words = source;
	flow = add_source(graph);
	if (text("take"))
		flow = brant_flow_take(flow, number("take"));
	if (text("rows"))
		flow = brant_flow_map(flow, split);
	if (text("topics"))
		flow = brant_flow_map(flow, address);
	if (text("groups"))
		flow = brant_flow_map_concat(
			brant_flow_grouped_within(flow, number("groups"), BRANT_MS(20)), ungroup,
			.state_size = sizeof(size_t));
	if (text("asks"))
		flow = ask_echo(flow, ctx);
	if (text("abort"))
		flow = abort_at(flow, ctx, text("abort"));
	words = sink;
	add_sink(flow);
	return brant_graph_run(graph, &(brant_run_options){ .waits = true }, error);
}

int main(int argc, char **argv)
{
	brant_error error = { "cannot attach" };
	brant_node *node;
	brant_ctx *ctx;
	int cut = 1, rc;

	while (cut < argc && strcmp(argv[cut], "--") != 0)
		cut++;
	if (cut == 1 || cut + 1 >= argc)
		errx(2, "usage: hose SOURCE [KEY=VALUE]... -- SINK [KEY=VALUE]...");
	argv[cut] = NULL;
	if (brant_node_start(NULL, &node, &error) < 0 ||
	    brant_attach(brant_node_system(node), &ctx) < 0)
		errx(2, "%s", error.text);
	rc = run(ctx, argv + 1, argv + cut + 1, &error);
	brant_kill_switch_release(ctx, kill_switch);
	brant_detach(ctx);
	if (brant_node_stop(node) < 0)
		errx(2, "the node did not stop");
	if (rc < 0)
		fprintf(stderr, "failed with %s: %s\n", strerrorname_np(-rc), error.text);
	return rc < 0;
}
