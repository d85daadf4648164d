/* The one table of a node's metrics. Prometheus text, JSON and DPDK telemetry are made from it. */
#ifndef MGMT_NODE_METRICS_H
#define MGMT_NODE_METRICS_H

#include <jansson.h>

#include <brant/metrics.h>
#include <brant/node.h>

#define METRIC_LABELS_MAX 4
#define METRIC_NAME_BYTES 96
#define METRIC_LABEL_BYTES 256

enum metric_kind {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_INFO, /* Always 1: its labels are what it says. */
};

struct scrape;

struct metric {
	const char *group; /* One of `metric_groups`. */
	const char *stem;  /* Without "brant_", "_seconds" and "_total". */
	enum metric_kind kind;
	const char *help; /* With no backslash or newline. */
	/** Give each of its samples, if the node has any, to the visitor. */
	void (*collect)(struct scrape *scrape);
	size_t key; /* Tells `collect` which. */
	const char *labels[METRIC_LABELS_MAX];
	bool is_time; /* Its values are in nanoseconds. */
};

struct sample {
	const struct metric *metric;
	unsigned label_count;
	char labels[METRIC_LABELS_MAX][METRIC_LABEL_BYTES]; /* UTF-8 with no control character. */
	uint64_t value;
};

/** Ends with NULL. */
extern const char *const metric_groups[];

/**
 * Visit the samples of @p group, or with NULL all. Those of one metric come together.
 * Thread: any. It waits for no worker.
 */
void metrics_visit(brant_node *node, const char *group,
		   void (*visit)(void *argument, const struct sample *sample), void *argument);

/** The same samples as brant_metrics_text() writes. @return NULL without memory. */
json_t *metrics_json(brant_node *node);

#endif
