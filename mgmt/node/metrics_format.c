/* The metrics in Prometheus's text format, and as JSON under the same names. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/host.h"
#include "mgmt/node/metrics.h"

#define NS_PER_SECOND BRANT_SECONDS(1)

static const char *name_of(const struct metric *metric, char name[METRIC_NAME_BYTES])
{
	snprintf(name, METRIC_NAME_BYTES, "brant_%s%s%s", metric->stem,
		 metric->is_time ? "_seconds" : "", metric->kind == METRIC_COUNTER ? "_total" : "");
	return name;
}

static const char *type_of(const struct metric *metric)
{
	return metric->kind == METRIC_COUNTER ? "counter" : "gauge";
}

struct exposition {
	FILE *stream;
	const struct metric *metric; /* The last that has had its heading. */
};

static void write_labels(FILE *stream, const struct sample *sample)
{
	for (unsigned i = 0; i < sample->label_count; i++) {
		fprintf(stream, "%c%s=\"", i ? ',' : '{', sample->metric->labels[i]);
		for (const char *at = sample->labels[i]; *at; at++) {
			if (*at == '"' || *at == '\\')
				putc('\\', stream);
			putc(*at, stream);
		}
		putc('"', stream);
	}
	if (sample->label_count)
		putc('}', stream);
}

static void write_sample(void *argument, const struct sample *sample)
{
	struct exposition *exposition = argument;
	const struct metric *metric = sample->metric;
	FILE *stream = exposition->stream;
	char name[METRIC_NAME_BYTES];

	name_of(metric, name);
	if (exposition->metric != metric)
		fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, metric->help, name,
			type_of(metric));
	exposition->metric = metric;
	fputs(name, stream);
	write_labels(stream, sample);
	/* Not with %f, whose decimal point is the program's locale's. */
	if (metric->is_time)
		fprintf(stream, " %" PRIu64 ".%09" PRIu64 "\n", sample->value / NS_PER_SECOND,
			sample->value % NS_PER_SECOND);
	else
		fprintf(stream, " %" PRIu64 "\n", sample->value);
}

int brant_metrics_text(brant_system *system, char **text)
{
	struct exposition exposition = { 0 };
	size_t size = 0;
	bool has_failed;

	*text = NULL;
	if (!system->config.owner)
		return -ENOTSUP;
	exposition.stream = open_memstream(text, &size);
	if (!exposition.stream)
		return -ENOMEM;
	metrics_visit(system->config.owner, NULL, write_sample, &exposition);
	has_failed = ferror(exposition.stream);
	if (fclose(exposition.stream) == 0 && !has_failed && *text)
		return (int)size;
	free(*text);
	*text = NULL;
	return -ENOMEM;
}

struct families {
	json_t *by_name;
	bool has_failed;
};

static json_t *describe_sample(const struct sample *sample)
{
	json_t *labels = json_object();

	for (unsigned i = 0; i < sample->label_count; i++)
		json_object_set_new(labels, sample->metric->labels[i],
				    json_string(sample->labels[i]));
	return json_pack("{s:o, s:o}", "labels", labels, "value",
			 sample->metric->is_time
				 ? json_real((double)sample->value / (double)NS_PER_SECOND)
				 : json_integer((json_int_t)sample->value));
}

static void add_sample(void *argument, const struct sample *sample)
{
	struct families *families = argument;
	const struct metric *metric = sample->metric;
	char name[METRIC_NAME_BYTES];
	json_t *samples;

	if (!json_object_get(families->by_name, name_of(metric, name)))
		json_object_set_new(families->by_name, name,
				    json_pack("{s:s, s:s, s:[]}", "type", type_of(metric), "help",
					      metric->help, "samples"));
	samples = json_object_get(json_object_get(families->by_name, name), "samples");
	families->has_failed |= json_array_append_new(samples, describe_sample(sample)) < 0;
}

json_t *metrics_json(brant_node *node)
{
	struct families families = { .by_name = json_object() };

	metrics_visit(node, NULL, add_sample, &families);
	if (!families.has_failed)
		return families.by_name;
	json_decref(families.by_name);
	return NULL;
}
