#include "tests/actors/streams/trial.h"
#include "tests/support/seeds.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/random.h"

#define ITEM_MAX_BYTES 24
#define EMPTY_MAP_BYTES 144

struct trial trial;
static brant_probe *probe;
static uint64_t chance;
static size_t resting_bytes;

void trial_fail(const char *condition, const char *file, unsigned line)
{
	printf("\nseed %" PRIu64 ":%s; it ended with %d %s\n", trial.seed, trial.story,
	       trial.ended.error, trial.ended.text);
	suite_fail(condition, file, line);
}

void trial_tell(const char *format, ...)
{
	size_t used = strlen(trial.story);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(trial.story + used, sizeof(trial.story) - used, format, arguments);
	va_end(arguments);
}

size_t below(size_t bound)
{
	return random_next(&chance) % bound;
}

size_t any_size(void)
{
	static const size_t sizes[] = { 1, 3, 4, 8, 16, 40 };

	return below(5) < 2 ? BRANT_ITEMS : sizes[below(ARRAY_COUNT(sizes))];
}

/* Lanes keep whole pages, and an empty table of watches may keep its buckets. */
static size_t spent_bytes(void)
{
	brant_system *system = brant_system_of(trial.ctx);
	size_t bytes = atomic_load(&system->budget.used_bytes);

	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];

		bytes -= host_pool(host)->credit_bytes;
		bytes -= host->ties.buckets ? EMPTY_MAP_BYTES : 0;
	}
	return bytes % POOL_PAGE_BYTES;
}

void trial_begin(void)
{
	scratch_clear();
	trial.story[0] = '\0';
	trial.ended = (struct brant_stream_ended){ 0 };
	trial.graph = brant_graph_create(trial.ctx);
}

void trial_run_to_end(void)
{
	brant_run_options options = { .notify = brant_probe_ref(probe) };
	brant_error error;

	trial.began_ns = brant_now(trial.ctx);
	if (brant_graph_run(trial.graph, &options, &error) < 0 ||
	    BRANT_EXPECT(probe, &error, .type = BRANT_ID(brant_stream_ended)) < 0 ||
	    brant_kit_settle(trial.kit, &error) < 0)
		trial_fail(error.text, __FILE__, __LINE__);
	trial.ended = *BRANT_AS(brant_probe_last(probe), brant_stream_ended);
}

void trial_run(void)
{
	struct system_status status;

	trial_run_to_end();
	system_read_status(brant_system_of(trial.ctx), &status);
	HOLDS(status.actors == 1);
	HOLDS(spent_bytes() == resting_bytes);
}

/* A worker keeps what it allocates for its first actors, and its first send to each other. */
static void warm_up(unsigned workers)
{
	for (unsigned i = 0; i < workers * workers; i++) {
		brant_boundary_options place = { .placement = BRANT_PLACE_WORKER,
						 .worker = i / workers };
		brant_flow flow;

		trial_begin();
		flow = brant_flow_boundary(brant_source_array(trial.graph, "a", 1, 1), &place);
		place.worker = i % workers;
		brant_sink_ignore(brant_flow_boundary(flow, &place));
		trial_run_to_end();
	}
	resting_bytes = spent_bytes();
}

static void play_seed(uint64_t seed, void (*play)(void))
{
	brant_kit_options options = { .workers = 1 + seed % 3, .seed = seed };
	brant_error error;

	trial = (struct trial){ .seed = seed };
	chance = seed << 32;
	HOLDS(brant_kit_create(&options, &trial.kit, NULL) == 0);
	trial.ctx = brant_kit_ctx(trial.kit);
	HOLDS(brant_probe_create(trial.ctx,
				 &(brant_probe_options){ .within_ns = BRANT_SECONDS(3600) },
				 &probe) == 0);
	warm_up(options.workers);
	play();
	brant_probe_destroy(probe);
	if (brant_kit_finish(trial.kit, &error) < 0)
		trial_fail(error.text, __FILE__, __LINE__);
	scratch_clear();
	suite_pass();
}

void trial_for_seeds(unsigned seeds, void (*play)(void))
{
	FOR_EACH_SEED(seed, .usual = seeds, .sanitized = (seeds + 3) / 4,
		      .kept = { 12937, 13937, 15717, 17733 })
		play_seed(seed, play);
}

static const void *copy_of(const void *data, size_t size)
{
	return size ? memcpy(scratch(size), data, size) : "";
}

void sequence_add(struct sequence *sequence, brant_item bytes, size_t origin)
{
	size_t count = sequence->count++;

	if ((count & (count - 1)) == 0) {
		struct element *more = scratch(MAX(1, 2 * count) * sizeof(*more));

		sequence->elements =
			count ? memcpy(more, sequence->elements, count * sizeof(*more)) : more;
	}
	bytes.data = copy_of(bytes.data, bytes.size);
	bytes.buffer = NULL;
	sequence->elements[count] = (struct element){ bytes, origin, NEVER };
}

bool are_same(brant_item a, brant_item b)
{
	return a.size == b.size && a.type == b.type &&
	       (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

brant_item bytes_of(size_t size, const void *element)
{
	return size == BRANT_ITEMS ? *(const brant_item *)element
				   : (brant_item){ .data = element, .size = size };
}

uint64_t hash_of(brant_item bytes)
{
	return XXH3_64bits_withSeed(bytes.data, bytes.size, bytes.type);
}

/* So few letters make many delimiters, and many near misses. */
brant_item bytes_for(size_t size, uint64_t key)
{
	brant_item item = { .size = size };
	char *bytes;

	if (size == BRANT_ITEMS) {
		item.size = random_next(&key) % ITEM_MAX_BYTES;
		item.type = random_next(&key) % 2 ? 0x1000 : 0;
	}
	item.data = bytes = scratch(item.size);
	for (size_t i = 0; i < item.size; i++)
		bytes[i] = "aaabb\r\n"[random_next(&key) % 8];
	return item;
}

void give(size_t size, void *result, brant_item bytes)
{
	memcpy(result, size == BRANT_ITEMS ? &bytes : bytes.data,
	       size == BRANT_ITEMS ? sizeof(bytes) : size);
}

brant_flow maybe_cross(brant_flow flow)
{
	if (below(4))
		return flow;
	trial_tell(" |");
	return brant_flow_boundary(flow,
				   &(brant_boundary_options){ .window = below(2) ? below(20) : 0 });
}
