/* A numbered stream from /user/source to a /user/sink, which checks every byte of it. */
#include <brant/actor.h>

#define BURST 512
#define BURSTS_PER_TURN 4
#define PATIENCE_NS BRANT_SECONDS(600)
#define MIX UINT64_C(0x9e3779b97f4a7c15)

struct drop {
	uint64_t sequence; /* From 1. */
	uint64_t filling[3];
};
BRANT_MESSAGE(drop, 0x1500);

/** To the source. It is answered with the sink's `gauged`. */
struct pour {
	uint64_t count;
	char sink[128];
};
BRANT_MESSAGE(pour, 0x1501, BRANT_FIELDS(BRANT_FIELD(pour, count), BRANT_ARRAY_FIELD(pour, sink)));

/** To the sink, which answers with `gauged` and starts again. */
BRANT_EMPTY_MESSAGE(gauge, 0x1502);

struct gauged {
	uint64_t count;
	uint64_t faults; /* Out of turn, or changed. */
	uint64_t took_ns;
};
BRANT_MESSAGE(gauged, 0x1503,
	      BRANT_FIELDS(BRANT_FIELD(gauged, count), BRANT_FIELD(gauged, faults),
			   BRANT_FIELD(gauged, took_ns)));

struct source {
	brant_ref client;
	brant_ref sink;
	uint64_t sent;
	uint64_t total;
	uint64_t began_ns;
};

enum {
	TAG_FOUND = 1,
	TAG_FINISHED
};

static struct drop drop_number(uint64_t sequence)
{
	return (struct drop){ sequence, { sequence * MIX, ~sequence, (sequence << 7) * MIX } };
}

static void sink_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct drop *drop = BRANT_AS(msg, drop);
	struct gauged *self = state;

	if (drop) {
		struct drop expected = drop_number(++self->count);

		self->faults += memcmp(drop, &expected, sizeof(expected)) != 0;
	} else if (BRANT_AS(msg, gauge)) {
		brant_reply(ctx, BRANT_ID(gauged), self, sizeof(*self));
		*self = (struct gauged){ 0 };
	} else {
		brant_unhandled(ctx);
	}
}

static void take_turn(brant_ctx *ctx, struct source *self)
{
	for (unsigned i = 0; i < BURST * BURSTS_PER_TURN && self->sent < self->total; i++) {
		struct drop drop = drop_number(self->sent + 1);

		if ((i % BURST == 0 && !brant_has_room(ctx, self->sink)) ||
		    brant_tell(ctx, self->sink, BRANT_ID(drop), &drop, sizeof(drop)) < 0)
			break;
		self->sent++;
	}
	if (self->sent < self->total)
		brant_await_room(ctx, self->sink);
	else
		brant_ask(ctx, &(brant_letter){ .to = self->sink,
						BRANT_BODY(gauge, 0),
						.timeout_ns = PATIENCE_NS,
						.tag = TAG_FINISHED });
}

static void source_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct gauged *gauged = BRANT_AS(msg, gauged);
	const struct pour *pour = BRANT_AS(msg, pour);
	struct source *self = state;

	if (pour && memchr(pour->sink, '\0', sizeof(pour->sink))) {
		*self = (struct source){ .client = msg->sender, .total = pour->count };
		brant_ask(ctx, &(brant_letter){ .path = pour->sink,
						BRANT_BODY(gauge, 0),
						.retries = 5,
						.tag = TAG_FOUND });
	} else if (gauged && brant_tag(ctx) == TAG_FOUND) {
		self->sink = msg->sender;
		self->began_ns = brant_now(ctx);
		take_turn(ctx, self);
	} else if (gauged) {
		BRANT_TELL(ctx, self->client, gauged, gauged->count, gauged->faults,
			   brant_now(ctx) - self->began_ns);
	} else if (BRANT_AS(msg, brant_room)) {
		take_turn(ctx, self);
	} else if (BRANT_AS(msg, brant_ask_failed)) {
		brant_forward(ctx, self->client);
	} else {
		brant_unhandled(ctx);
	}
}

static int stream_start(brant_ctx *ctx)
{
	static const brant_actor_type sink = { .name = "sink",
					       .state_size = sizeof(struct gauged),
					       .receive = sink_receive };
	static const brant_actor_type source = { .name = "source",
						 .state_size = sizeof(struct source),
						 .receive = source_receive };
	int rc = brant_spawn(ctx, &sink, &(brant_spawn_options){ .name = "sink" }, NULL);

	return rc < 0 ? rc
		      : brant_spawn(ctx, &source, &(brant_spawn_options){ .name = "source" }, NULL);
}
BRANT_MODULE(stream, stream_start);
