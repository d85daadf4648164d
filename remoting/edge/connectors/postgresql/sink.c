/* A statement for each element. */
#include "session.h"

static const brant_connector sink = { .state_size = sizeof(struct session),
				      .connect = session_connect,
				      .write = session_run_each,
				      .close = session_close };

void brant_sink_postgresql_sized(brant_flow flow, const brant_postgresql_sink_options *given,
				 size_t size)
{
	brant_graph *graph = brant_flow_graph(flow);
	brant_postgresql_sink_options options;
	brant_connector_options common;
	struct session session;
	char label[LABEL_MAX];

	if (!options_take(graph, &options, sizeof(options), given, size) || !options.statement) {
		brant_graph_fail(graph, -EINVAL, "a PostgreSQL sink needs a statement");
		return;
	}
	session = (struct session){ .url = options.url, .each = options.statement };
	common = (brant_connector_options){ .limits = options.limits };
	if (session_configure(graph, &session, &common, label))
		brant_sink_connector(flow, &sink, &common);
}
