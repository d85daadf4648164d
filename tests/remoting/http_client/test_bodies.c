/* Bodies as streams. */
#include <sys/resource.h>
#include <unistd.h>

#include <brant/flows.h>

#include "tests/remoting/http_client/scene.h"

/* Only a plain build measures memory. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define LARGE_BYTES MIB(16)
#else
#define LARGE_BYTES MIB(128)
#endif
#define PERIOD 251

static uint8_t pattern[KIB(100) + PERIOD];

struct tally {
	uint64_t bytes;
	uint64_t limit;
	int error;          /* What it fails with at the limit, if anything. */
	useconds_t rest_us; /* At the start. */
	bool stalls;        /* At the limit. */
	sem_t stopped;
	int cause;
};

static int check_bytes(brant_stage *stage, void *state, const void *element)
{
	const brant_item *item = element;
	struct tally *tally = state;

	if (!tally->bytes)
		usleep(tally->rest_us);
	if (item->size > KIB(100) ||
	    memcmp(item->data, pattern + tally->bytes % PERIOD, item->size) != 0)
		tally->cause = -EBADMSG;
	tally->bytes += item->size;
	return tally->error ? brant_stage_fail(stage, tally->error, "enough") : 0;
}

static int download(struct scene *scene, struct tally *tally)
{
	brant_graph *graph = brant_graph_create(scene->rig.ctx);

	brant_sink_each(brant_source_ref(graph, scene->fetched->stream, BRANT_ITEMS, NULL),
			check_bytes, .context = tally);
	return brant_graph_run(graph,
			       &(brant_run_options){ .dispatcher = BRANT_BLOCKING, .waits = true },
			       &scene->error);
}

/* Its items are of all sizes, from none to more than a piece. */
static void make_bytes(brant_stage *stage, void *state)
{
	struct tally *tally = *(struct tally **)state;

	while (tally->bytes < tally->limit && brant_stage_demand(stage, 0)) {
		uint64_t size = brant_random(brant_stage_ctx(stage)) % 4 * 33333;
		brant_item item = { pattern + tally->bytes % PERIOD,
				    .size = MIN(size, tally->limit - tally->bytes) };

		brant_stage_emit(stage, 0, &item, 1);
		tally->bytes += item.size;
	}
	if (tally->bytes == tally->limit && tally->error)
		brant_stage_fail(stage, tally->error, "the disk is gone");
	else if (tally->bytes == tally->limit && !tally->stalls)
		brant_stage_complete(stage);
}

static void note_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct tally *tally = *(struct tally **)state;

	(void)stage;
	tally->cause = fault ? fault->error : 0;
	sem_post(&tally->stopped);
}

/* @return As a fetch, once the source has stopped too. */
static int upload(struct scene *scene, struct tally *tally, brant_fetch_options options)
{
	static const brant_stage_type source = { "bytes", sizeof(struct tally *), make_bytes,
						 .stop = note_stop };
	brant_graph *graph = brant_graph_create(scene->rig.ctx);
	int rc;

	sem_init(&tally->stopped, 0, 0);
	brant_sink_offer(
		brant_graph_add(graph, &source,
				&(brant_stage_options){ .size = BRANT_ITEMS, .state = &tally }),
		&options.upload, NULL);
	REQUIRE(brant_graph_run(graph, NULL, NULL) == 0);
	rc = scene_fetch(scene, options);
	sem_wait(&tally->stopped);
	return rc;
}

#define UPLOAD(scene, tally, ...) upload(scene, tally, (brant_fetch_options){ __VA_ARGS__ })

static void open_scene(struct scene *scene, uint64_t idle_timeout_ns)
{
	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i % PERIOD;
	scene_open(scene, NULL, (brant_http_client_options){ .idle_timeout_ns = idle_timeout_ns });
}

/* A sanitizer holds on to freed memory. */
static long peak_kib(void)
{
	struct rusage usage = { 0 };

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	getrusage(RUSAGE_SELF, &usage);
#endif
	return usage.ru_maxrss;
}

TEST(a_large_body_goes_each_way_to_a_slow_reader_in_flat_memory)
{
	struct tally down = { .rest_us = 400000 }, up = { .limit = LARGE_BYTES };
	const char *size = text_of("%zu", (size_t)LARGE_BYTES);
	struct scene scene;
	long before_kib;

	open_scene(&scene, 0);
	REQUIRE(FETCH(&scene, AT("echo")) == 0);
	before_kib = peak_kib();
	REQUIRE(FETCH(&scene, AT("large", size), .streams_response = true) == 0);
	CHECK_EQUAL(download(&scene, &down), 0);
	CHECK_EQUAL(down.bytes, LARGE_BYTES);
	CHECK_EQUAL(down.cause, 0);
	CHECK_EQUAL(UPLOAD(&scene, &up, AT("count", "0.4")), 0);
	CHECK_TEXT(scene.fetched->body, size);
	CU_ASSERT(peak_kib() - before_kib < 16 << 10);
	CHECK_TEXT(BODY(&scene, AT("connection")), "0");
	scene_close(&scene);
}

TEST(the_idle_timeout_ends_a_stream_that_nobody_takes_but_spares_a_slow_reader)
{
	struct tally tally = { .rest_us = 2200000 };
	struct scene scene;

	open_scene(&scene, BRANT_SECONDS(2));
	REQUIRE(FETCH(&scene, AT("large", "4000000"), .streams_response = true) == 0);
	CU_ASSERT(rig_actors(&scene.rig) > 1);
	REQUIRE(FETCH(&scene, AT("large", "4000000"), .streams_response = true) == 0);
	CHECK_EQUAL(download(&scene, &tally), 0);
	CHECK_EQUAL(tally.bytes, 4000000);
	for (unsigned tries = 0; rig_actors(&scene.rig) > 1; tries++)
		REQUIRE(tries < 600 && usleep(100000) == 0);
	scene_close(&scene);
}

static void check_downloads(struct scene *scene)
{
	struct tally tally = { 0 };

	REQUIRE(FETCH(scene, AT("canned", "cut"), .streams_response = true) == 0);
	CHECK_TEXT(brant_fetched_header(scene->fetched, "Content-Length"), "10");
	CHECK_EQUAL(download(scene, &tally), -ECONNRESET);
	CHECK_EQUAL(tally.bytes, 4);
	REQUIRE(FETCH(scene, .method = "HEAD", .streams_response = true) == 0);
	CHECK_EQUAL(download(scene, &tally), 0);
	CHECK_EQUAL(tally.bytes, 4);
	REQUIRE(FETCH(scene, AT("to", "/large/5"), .streams_response = true, .redirects = 1) == 0);
	CHECK_EQUAL(scene->fetched->status, 200);
	CHECK_EQUAL(download(scene, &tally), 0);
	CHECK_EQUAL(tally.bytes, 9);
	REQUIRE(FETCH(scene, AT("large", "900000"), .streams_response = true,
		      .response_max_bytes = 500000) == 0);
	CHECK_EQUAL(download(scene, &tally), -EMSGSIZE);
}

static void check_uploads(struct scene *scene)
{
	struct tally tally = { .stalls = true };

	CHECK_EQUAL(UPLOAD(scene, &tally, .url = "http://127.0.0.1:port"), -EINVAL);
	CHECK_EQUAL(tally.cause, -EINVAL);
	CHECK_EQUAL(UPLOAD(scene, &tally, AT("refuse")), 0);
	CHECK_EQUAL(scene->fetched->status, 413);
	CHECK_EQUAL(UPLOAD(scene, &tally, AT("hold"), .timeout_ns = BRANT_MS(50)), -ETIMEDOUT);
	CHECK_EQUAL(tally.cause, -ETIMEDOUT);
	CHECK_EQUAL(UPLOAD(scene, &(struct tally){ 0 }, .method = "PUT"), 0);
	CHECK_TEXT(scene->fetched->body, "PUT / Transfer-Encoding=chunked;");
	tally = (struct tally){ .limit = 300000, .error = -EIO };
	CHECK_EQUAL(UPLOAD(scene, &tally, AT("count", "0")), -EIO);
	CHECK_TEXT(scene->error.text, "the upload ended: the disk is gone");
	for (uint64_t size = 299999; size <= 300001; size++) {
		tally = (struct tally){ .limit = size };
		CHECK_EQUAL(UPLOAD(scene, &tally, AT("count", "0"), .upload_size = 300000),
			    size == 300000 ? 0 : -EINVAL);
		CHECK_TEXT(scene->fetched->body, size == 300000 ? "300000" : "");
	}
}

TEST(a_stream_and_its_request_end_together)
{
	struct scene scene;
	int rc;

	open_scene(&scene, 0);
	check_uploads(&scene);
	scene_await_held(&scene, 0);
	check_downloads(&scene);
	REQUIRE(FETCH(&scene, AT("hold", "body"), .streams_response = true) == 0);
	CHECK_EQUAL(download(&scene, &(struct tally){ .error = -ENOSPC }), -ENOSPC);
	scene_await_held(&scene, 0);
	REQUIRE(FETCH(&scene, AT("hold", "body"), .streams_response = true) == 0);
	brant_stop(scene.rig.ctx, scene.client);
	rc = download(&scene, &(struct tally){ 0 });
	CU_ASSERT(rc == -ECONNRESET || rc == -ECANCELED); /* By which of its actors stops first. */
	scene_await_held(&scene, 0);
	scene_close(&scene);
}
