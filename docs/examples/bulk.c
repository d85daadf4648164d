/*
 * A stream between two nodes, which both run this module. A tank fetches from a well no faster than
 * it is told to. The well could go much faster, and yet the memory of both stays flat.
 *
 *     brantctl --timeout 60 ask /user/tank fetch \
 *         '{"from":"brant://other/user/well","bytes":1073741824,"bytes_per_second":250000000}'
 */
#include <errno.h>

#include <brant/stream.h>

#define BLOCK_WORDS 512

struct block {
	uint64_t words[BLOCK_WORDS];
};

struct fetch {
	char from[128];
	uint64_t bytes;
	uint64_t bytes_per_second;
};
BRANT_MESSAGE(fetch, 0x1600,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(fetch, from), BRANT_FIELD(fetch, bytes),
			   BRANT_FIELD(fetch, bytes_per_second)));

struct tap {
	brant_ref offer;
};
BRANT_MESSAGE(tap, 0x1601);

struct fetched {
	uint64_t bytes;
	uint64_t sum;
	uint64_t checksum; /* The sum of the sums, which depends on the order. */
	int64_t error;
};
BRANT_MESSAGE(fetched, 0x1602,
	      BRANT_FIELDS(BRANT_FIELD(fetched, bytes), BRANT_FIELD(fetched, sum),
			   BRANT_FIELD(fetched, checksum), BRANT_FIELD(fetched, error)));

static int count_on(brant_stage *stage, void *state, void *result)
{
	struct block *block = result;
	uint64_t *next = state;
	uint64_t first = *next;

	(void)stage;
	for (unsigned i = 0; i < BLOCK_WORDS; i++)
		block->words[i] = first + i;
	*next += BLOCK_WORDS;
	return 1;
}

static void well_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct fetch *fetch = BRANT_AS(msg, fetch);
	brant_graph *graph;
	brant_ref offer;
	brant_flow flow;

	(void)state;
	if (!fetch) {
		brant_unhandled(ctx);
		return;
	}
	graph = brant_graph_create(ctx);
	flow = brant_source_generate(graph, count_on, .size = sizeof(struct block),
				     .state_size = sizeof(uint64_t));
	flow = brant_flow_take(flow, fetch->bytes / sizeof(struct block));
	brant_sink_offer(flow, &offer, NULL);
	if (brant_graph_run(graph, NULL, NULL) == 0)
		BRANT_REPLY(ctx, tap, .offer = offer);
	else
		brant_unhandled(ctx);
}

/** It serves one customer at a time. Its stream is its child, and so may borrow `fetched`. */
struct tank {
	brant_ref customer;
	uint64_t bytes_per_second;
	struct fetched fetched;
};

static int check_block(brant_stage *stage, void *state, const void *element)
{
	const struct block *block = element;
	struct fetched fetched = *(struct fetched *)state;

	(void)stage;
	for (unsigned i = 0; i < BLOCK_WORDS; i++) {
		fetched.sum += block->words[i];
		fetched.checksum += fetched.sum;
	}
	fetched.bytes += sizeof(*block);
	*(struct fetched *)state = fetched;
	return 0;
}

static int fill(brant_ctx *ctx, struct tank *tank, brant_ref offer)
{
	brant_graph *graph = brant_graph_create(ctx);
	brant_flow flow = brant_source_ref(graph, offer, sizeof(struct block), NULL);

	flow = brant_flow_throttle(flow, tank->bytes_per_second / sizeof(struct block));
	brant_sink_each(flow, check_block, .context = &tank->fetched);
	return brant_graph_run(graph, &(brant_run_options){ .notify = brant_self(ctx) }, NULL);
}

static void report(brant_ctx *ctx, struct tank *tank, int error)
{
	tank->fetched.error = error;
	brant_tell(ctx, tank->customer, BRANT_ID(fetched), &tank->fetched, sizeof(tank->fetched));
	*tank = (struct tank){ 0 };
}

static void tank_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);
	const struct fetch *fetch = BRANT_AS(msg, fetch);
	const struct tap *tap = BRANT_AS(msg, tap);
	struct tank *tank = state;
	int rc = 0;

	if (fetch && brant_is_nobody(tank->customer) && !brant_is_nobody(msg->sender) &&
	    memchr(fetch->from, '\0', sizeof(fetch->from))) {
		tank->customer = msg->sender;
		tank->bytes_per_second = fetch->bytes_per_second;
		rc = brant_ask(ctx, &(brant_letter){ .path = fetch->from,
						     BRANT_BODY(fetch, .bytes = fetch->bytes) });
	} else if (tap) {
		rc = fill(ctx, tank, tap->offer);
	} else if (BRANT_AS(msg, brant_ask_failed)) {
		rc = -ECOMM;
	} else if (!ended) {
		brant_unhandled(ctx);
	}
	if (ended || rc < 0)
		report(ctx, tank, ended ? ended->error : rc);
}

static int bulk_start(brant_ctx *ctx)
{
	static const brant_actor_type well = { .name = "well", .receive = well_receive };
	static const brant_actor_type tank = { .name = "tank",
					       .state_size = sizeof(struct tank),
					       .receive = tank_receive };
	int rc = brant_spawn(ctx, &well, &(brant_spawn_options){ .name = "well" }, NULL);

	if (rc < 0)
		return rc;
	return brant_spawn(ctx, &tank, &(brant_spawn_options){ .name = "tank" }, NULL);
}
BRANT_MODULE(bulk, bulk_start);
