/*
 * An actor that makes HTTP requests. Asked to `measure` a page, it streams the body, counts its
 * lines and answers:
 *
 *     brantd --module ./fetch.so --set fetch.url=https://example.org/pages &
 *     brantctl ready
 *     brantctl ask /user/reader measure '{"page":"any text"}'
 */
#include <stdio.h>

#include <brant/flows.h>
#include <brant/http_client.h>

struct fetch {
	const char *url;
	brant_ref client;
};

struct measure {
	char page[128];
};
BRANT_MESSAGE(measure, 0x7b100001, BRANT_FIELDS(BRANT_ARRAY_FIELD(measure, page)));

struct measured {
	uint64_t lines;
	uint32_t status;
	char failure[256];
};
BRANT_MESSAGE(measured, 0x7b100002,
	      BRANT_FIELDS(BRANT_FIELD(measured, lines), BRANT_FIELD(measured, status),
			   BRANT_ARRAY_FIELD(measured, failure)));

/* A child of the reader, for one page. */
struct job {
	brant_ref asker;
	struct measure measure;
	struct measured result;
};

static void finish(brant_ctx *ctx, struct job *job, const char *failure)
{
	snprintf(job->result.failure, sizeof(job->result.failure), "%.255s", failure);
	brant_tell(ctx, job->asker, BRANT_ID(measured), &job->result, sizeof(job->result));
	brant_stop(ctx, brant_self(ctx));
}

static int job_start(brant_ctx *ctx, void *state)
{
	const struct fetch *fetch = brant_module_state(ctx, "fetch");
	struct job *job = state;
	brant_error error;

	job->measure.page[sizeof(job->measure.page) - 1] = '\0';
	if (brant_fetch(ctx, fetch->client,
			&(brant_fetch_options){ .url = fetch->url,
						.path = BRANT_TEXTS(job->measure.page),
						.streams_response = true },
			&error) < 0)
		finish(ctx, job, error.text);
	return 0;
}

static int count_lines(brant_stage *stage, void *lines, const void *element)
{
	const brant_item *item = element;

	(void)stage;
	for (uint32_t i = 0; i < item->size; i++)
		*(uint64_t *)lines += ((const char *)item->data)[i] == '\n';
	return 0;
}

static void read_body(brant_ctx *ctx, struct job *job, const struct brant_fetched *fetched)
{
	brant_graph *graph = brant_graph_create(ctx);
	brant_flow body = brant_source_ref(graph, fetched->stream, BRANT_ITEMS, NULL);
	brant_error error;

	job->result.status = fetched->status;
	brant_sink_each(body, count_lines, .context = &job->result.lines);
	if (brant_graph_run(graph, &(brant_run_options){ .notify = brant_self(ctx) }, &error) < 0)
		finish(ctx, job, error.text);
}

static void job_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_fetched *fetched = BRANT_AS(msg, brant_fetched);
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);

	if (fetched && fetched->error)
		finish(ctx, state, fetched->text);
	else if (fetched)
		read_body(ctx, state, fetched);
	else if (ended)
		finish(ctx, state, ended->text);
	else if (failed)
		finish(ctx, state, brant_reason_text(failed->reason));
	else
		brant_unhandled(ctx);
}

static const brant_actor_type job_type = { "job", sizeof(struct job), job_receive,
					   .pre_start = job_start };

static void reader_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct measure *measure = BRANT_AS(msg, measure);
	struct job job = { .asker = msg->sender };

	(void)state;
	if (measure)
		job.measure = *measure;
	if (!measure ||
	    brant_spawn(ctx, &job_type, &(brant_spawn_options){ .state = &job }, NULL) < 0)
		brant_unhandled(ctx);
}

static int fetch_start(brant_ctx *ctx)
{
	static const brant_actor_type reader = { .name = "reader", .receive = reader_receive };
	struct fetch *fetch = brant_module_state(ctx, "fetch");

	return brant_http_client_spawn(ctx, NULL, &fetch->client, NULL)
		       ?: brant_spawn(ctx, &reader, &(brant_spawn_options){ .name = "reader" },
				      NULL);
}

static const brant_setting settings[] = { BRANT_SETTING(struct fetch, url, TEXT, "url"), { 0 } };

BRANT_MODULE(fetch, fetch_start, .state_size = sizeof(struct fetch), .settings = settings);
