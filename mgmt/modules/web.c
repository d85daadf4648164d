/* The module `web`: GET /hello, POST /sha256, GET /zeros/N and, if it is turned on, GET /metrics.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <brant/http.h>
#include <brant/metrics.h>
#include <brant/stage.h>

/* Small enough that a step never holds its lcore up. */
#define BLOCK_BYTES (16U << 10)
#define BLOCKS_AHEAD 4

struct web {
	brant_http_options options;
	bool has_metrics;
};

enum page {
	PAGE_HELLO,
	PAGE_SHA256,
	PAGE_ZEROS,
};

struct digest {
	brant_ref asker;
	EVP_MD_CTX *sum;
};

static void digest_start(brant_stage *stage, void *state)
{
	struct digest *digest = state;

	digest->sum = EVP_MD_CTX_new();
	if (!digest->sum || !EVP_DigestInit_ex(digest->sum, EVP_sha256(), NULL))
		brant_stage_fail(stage, -ENOMEM, "cannot begin a digest");
}

static void digest_step(brant_stage *stage, void *state)
{
	struct digest *digest = state;
	const brant_item *items;
	size_t count = brant_stage_peek(stage, 0, (const void **)&items);
	unsigned char sum[SHA256_DIGEST_LENGTH];
	char text[2 * sizeof(sum) + 2];

	for (size_t i = 0; i < count; i++)
		EVP_DigestUpdate(digest->sum, items[i].data, items[i].size);
	brant_stage_consume(stage, 0, count);
	if (!brant_stage_is_drained(stage, 0)) {
		brant_stage_pull(stage, 0, BLOCKS_AHEAD);
		return;
	}
	EVP_DigestFinal_ex(digest->sum, sum, NULL);
	for (size_t i = 0; i < sizeof(sum); i++)
		snprintf(text + 2 * i, 4, "%02x\n", sum[i]);
	brant_http_respond(brant_stage_ctx(stage), digest->asker, .text = text);
	brant_stage_complete(stage);
}

static void digest_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)stage;
	(void)fault;
	EVP_MD_CTX_free(((struct digest *)state)->sum);
}

static const brant_stage_type digest_type = { .name = "sha256",
					      .state_size = sizeof(struct digest),
					      .start = digest_start,
					      .step = digest_step,
					      .stop = digest_stop,
					      .is_sink = true };

static void zeros_step(brant_stage *stage, void *state)
{
	static char zeros[BLOCK_BYTES];
	uint64_t *left = state;

	while (*left && brant_stage_demand(stage, 0)) {
		brant_item block = { zeros, .size = *left < BLOCK_BYTES ? *left : BLOCK_BYTES };

		if (!brant_stage_emit(stage, 0, &block, 1))
			return;
		*left -= block.size;
	}
	if (!*left)
		brant_stage_complete(stage);
}

static const brant_stage_type zeros_type = { .name = "zeros",
					     .state_size = sizeof(uint64_t),
					     .step = zeros_step };

/* The notice keeps a client that leaves out of the log. */
static bool run(brant_ctx *ctx, brant_graph *graph, brant_ref asker)
{
	if (brant_graph_run(graph, &(brant_run_options){ .notify = brant_self(ctx) }, NULL) == 0)
		return true;
	brant_http_respond(ctx, asker, .status = 503, .text = "cannot start a stream\n");
	return false;
}

static void serve_sha256(brant_ctx *ctx, brant_ref body, brant_ref asker)
{
	brant_graph *graph = brant_graph_create(ctx);

	brant_flow_via(brant_source_ref(graph, body, BRANT_ITEMS,
					&(brant_stream_ref_options){ .window = 8 }),
		       &digest_type, 0, &(struct digest){ .asker = asker });
	run(ctx, graph, asker);
}

static void serve_zeros(brant_ctx *ctx, const char *number, brant_ref asker)
{
	size_t digits = strspn(number, "0123456789");
	uint64_t count = strtoull(number, NULL, 10);
	brant_stage_options source = { .size = BRANT_ITEMS, .state = &count };
	brant_graph *graph;
	brant_ref body;

	if (!digits || digits > 19 || number[digits]) {
		brant_http_respond(ctx, asker, .status = 400,
				   .text = "N is a number of bytes, of up to 19 digits\n");
		return;
	}
	graph = brant_graph_create(ctx);
	brant_sink_offer(brant_graph_add(graph, &zeros_type, &source), &body, NULL);
	if (run(ctx, graph, asker))
		brant_http_respond(ctx, asker, .type = "application/octet-stream", .stream = body);
}

static void pages_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_http_request *request = BRANT_AS(msg, brant_http_request);

	(void)state;
	if (request && request->tag == PAGE_HELLO)
		brant_http_respond(ctx, msg->sender, .text = "Hello, world!\n");
	else if (request && request->tag == PAGE_SHA256)
		serve_sha256(ctx, request->stream, msg->sender);
	else if (request)
		serve_zeros(ctx, brant_http_param(msg, "count") ?: "", msg->sender);
	else if (msg->type != BRANT_ID(brant_stream_ended))
		brant_unhandled(ctx);
}

static void metrics_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	char *text;

	(void)state;
	if (msg->type != BRANT_ID(brant_http_request)) {
		brant_unhandled(ctx);
	} else if (brant_metrics_text(brant_system_of(ctx), &text) < 0) {
		brant_http_respond(ctx, msg->sender, .status = 503, .text = "no metrics\n");
	} else {
		brant_http_respond(ctx, msg->sender, .type = BRANT_METRICS_CONTENT_TYPE,
				   .text = text);
		free(text);
	}
}

static const brant_actor_type pages_type = { .name = "web", .receive = pages_receive };
static const brant_actor_type metrics_type = { .name = "web-metrics", .receive = metrics_receive };

static int serve(brant_ctx *ctx, const struct web *web, brant_ref pages, brant_ref metrics)
{
	const brant_http_route routes[] = {
		{ "GET", "/hello", pages, .tag = PAGE_HELLO },
		{ "POST", "/sha256", pages, .tag = PAGE_SHA256, .streams_body = true },
		{ "GET", "/zeros/:count", pages, .tag = PAGE_ZEROS },
		{ "GET", web->has_metrics ? "/metrics" : NULL, .to = metrics },
		{ 0 },
	};
	brant_http_options options = web->options;

	options.listen = options.listen ?: "127.0.0.1:8080";
	options.routes = routes;
	options.name = "web-server";
	return brant_http_serve(ctx, &options, NULL, NULL);
}

static int web_start(brant_ctx *ctx)
{
	/* Off the lcores, so that the metrics can still be read when those are stuck. */
	const brant_spawn_options aside = { .name = "web-metrics", .dispatcher = BRANT_BLOCKING };
	const struct web *web = brant_module_state(ctx, "web");
	brant_ref pages, metrics = BRANT_NOBODY;
	int rc = brant_spawn(ctx, &pages_type, &(brant_spawn_options){ .name = "web" }, &pages);

	if (rc == 0 && web->has_metrics)
		rc = brant_spawn(ctx, &metrics_type, &aside, &metrics);
	return rc ?: serve(ctx, web, pages, metrics);
}

static const brant_setting web_settings[] = {
	BRANT_HTTP_SETTINGS,
	BRANT_SETTING(struct web, has_metrics, SWITCH, "metrics"),
	{ 0 },
};

BRANT_MODULE(web, web_start, .state_size = sizeof(struct web), .settings = web_settings);
