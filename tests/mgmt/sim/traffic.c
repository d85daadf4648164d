/* The actors that send and receive. They share the world, since all run in one thread. */
#include <stdio.h>

#include "dataplane/random.h"
#include "tests/mgmt/sim/world.h"

#define TAIL_MAX_BYTES KIB(48)
#define NOISE_OFFSETS 4093
#define CALL_TIMEOUT_NS BRANT_SECONDS(3)

struct numbered {
	uint64_t number;
	brant_ref onward; /* For a relay. */
	uint32_t onward_site;
	uint32_t onward_life;
	uint8_t tail[];
};
BRANT_MESSAGE(numbered, 0x7100, BRANT_TAIL(numbered, tail));

struct answer {
	uint64_t number;
};
BRANT_MESSAGE(answer, 0x7101);

struct burst_order {
	uint64_t count;
};
BRANT_MESSAGE(burst_order, 0x7102);

struct watch_order {
	uint64_t index;
};
BRANT_MESSAGE(watch_order, 0x7103);

BRANT_EMPTY_MESSAGE(call_order, 0x7104);

struct role {
	struct world *world;
	struct site *site;
	unsigned index;
};

/* How one message is to go. */
struct errand {
	struct site *to;
	struct site *relay;
	unsigned sink;
	enum form form;
	enum manner manner;
	size_t tail_size;
	uint64_t timeout_ns;
};

/* Each message's tail is its own stretch of one block of noise. */
static const uint8_t *tail_of(uint64_t number)
{
	static uint64_t noise[(TAIL_MAX_BYTES + NOISE_OFFSETS) / sizeof(uint64_t) + 1];

	if (!noise[0])
		for (uint64_t i = 0, state = 0; i < ARRAY_COUNT(noise); i++)
			noise[i] = random_next(&state);
	return (const uint8_t *)noise + number % NOISE_OFFSETS;
}

/* @return The record of a numbered message, or NULL after a failure. */
static struct item *inspect(struct world *world, const brant_msg *msg)
{
	const struct numbered *numbered = BRANT_AS(msg, numbered);
	struct item *item = numbered && numbered->number < world->item_count
				    ? &world->items[numbered->number]
				    : NULL;

	if (item && item->stream && item->tail_size == BRANT_TAIL_COUNT(msg, numbered) &&
	    !memcmp(numbered->tail, tail_of(numbered->number), item->tail_size))
		return item;
	world_fail(world, "a damaged payload: type %#x, %u bytes", msg->type, msg->size);
	return NULL;
}

static void sink_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct role *self = state;
	struct item *item = inspect(self->world, msg);

	if (!item)
		return;
	if (item->stream->key.site != self->site->index || item->stream->key.sink != self->index)
		world_fail(self->world, "a message reached the wrong actor");
	audit_delivery(self->world, item);
	if (item->manner == ASK)
		BRANT_REPLY(ctx, answer, item - self->world->items);
}

static void relay_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct role *self = state;
	struct item *item = inspect(self->world, msg);
	const struct numbered *numbered = BRANT_AS(msg, numbered);

	if (!item)
		return;
	item->hop =
		audit_begin_hop(self->world, self->site, &self->world->sites[numbered->onward_site],
				numbered->onward_life);
	world_check(self->world, brant_forward(ctx, numbered->onward), NULL);
}

static struct stream *stream_of(const struct role *self, const struct errand *errand)
{
	struct world *world = self->world;
	struct stream_key key = {
		.author_life = self->site->life,
		.author = self->index,
		.form = errand->form,
		.relay_life = errand->form == BY_RELAY ? errand->relay->life : 0,
		.site = errand->to->index,
		.sink_life =
			errand->form == BY_REF || errand->form == BY_RELAY ? errand->to->life : 0,
		.sink = errand->sink,
	};

	for (unsigned i = world->stream_count; i-- > 0;)
		if (!memcmp(&world->streams[i].key, &key, sizeof(key)))
			return &world->streams[i];
	world->streams[world->stream_count] = (struct stream){ .key = key };
	return &world->streams[world->stream_count++];
}

static void take_outcome(struct world *world, uint64_t number, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct brant_receipt *receipt = BRANT_AS(msg, brant_receipt);
	const struct answer *answer = BRANT_AS(msg, answer);
	struct item *item = &world->items[number % ITEMS_MAX];

	if (number >= world->item_count || !item->stream ||
	    (item->manner == RECEIPT ? !receipt : !failed && !(answer && answer->number == number)))
		world_fail(world, "an outcome of type %#x that is not for its ask", msg->type);
	else
		audit_outcome(world, item, failed ? failed->reason : receipt ? receipt->reason : 0);
}

static int send_from_thread(brant_ctx *ctx, struct world *world, const brant_letter *letter,
			    enum manner manner)
{
	const brant_msg *outcome;
	int rc;

	if (manner != ASK)
		return brant_send(ctx, letter);
	rc = brant_ask_wait(ctx, letter, &outcome);
	if (outcome)
		take_outcome(world, letter->tag, outcome);
	return outcome ? 0 : rc;
}

static int send_from_actor(brant_ctx *ctx, const brant_letter *letter, enum manner manner)
{
	if (manner == RECEIPT)
		return brant_send_with_receipt(ctx, letter);
	return manner == ASK ? brant_ask(ctx, letter) : brant_send(ctx, letter);
}

static void send_item(brant_ctx *ctx, const struct role *self, const struct errand *errand)
{
	struct world *world = self->world;
	uint64_t number = world->item_count;
	struct site *first = errand->form == BY_RELAY ? errand->relay : errand->to;
	brant_ref sink = errand->to->sinks[errand->sink];
	brant_letter letter = { BRANT_BODY(numbered, number, sink, errand->to->index,
					   errand->to->life),
				.tail = tail_of(number), .tail_size = errand->tail_size,
				.timeout_ns = errand->timeout_ns, .tag = number };
	struct stream *stream;
	char path[64];

	if (number == ITEMS_MAX || world->stream_count == STREAMS_MAX)
		return;
	snprintf(path, sizeof(path),
		 errand->form == BY_NAME ? "brant://n%u/user/s%u"
					 : "brant://127.0.1.1%u:7000/user/s%u",
		 errand->to->index, errand->sink);
	if (errand->form == BY_NAME || errand->form == BY_ADDRESS)
		letter.path = path;
	else
		letter.to = errand->form == BY_RELAY ? errand->relay->relay : sink;
	stream = stream_of(self, errand);
	world->items[world->item_count++] =
		(struct item){ .stream = stream,
			       .previous = stream->last_sent,
			       .author = self->site,
			       .hop = audit_begin_hop(world, self->site, first, first->life),
			       .manner = errand->manner,
			       .tail_size = errand->tail_size };
	if ((self->index == THREAD ? send_from_thread(ctx, world, &letter, errand->manner)
				   : send_from_actor(ctx, &letter, errand->manner)) == 0)
		stream->last_sent = &world->items[number];
	else
		world->items[number].stream = NULL;
}

/* Mostly small; some about the inline limit or a datagram's; a few of many datagrams. */
static size_t pick_tail_size(struct world *world)
{
	uint64_t kind = pick(world, 32);

	return pick(world, kind == 0 ? TAIL_MAX_BYTES : kind < 10 ? KIB(2) : 64);
}

static void send_burst(brant_ctx *ctx, const struct role *self, uint64_t count)
{
	struct world *world = self->world;
	struct errand errand = { 0 };

	for (uint64_t i = 0; i < count; i++) {
		uint64_t manner = pick(world, self->index == THREAD ? 32 : 8);

		if (!errand.to || pick(world, 8) == 0)
			errand = (struct errand){ .to = pick_other(world, self->site),
						  .relay = pick_other(world, self->site),
						  .sink = pick(world, SINKS),
						  .form = pick(world, FORM_COUNT) };
		errand.manner = manner == 0                            ? ASK
				: manner == 1 && self->index != THREAD ? RECEIPT
								       : TELL;
		errand.tail_size = pick_tail_size(world);
		errand.timeout_ns = BRANT_US(100) << pick(world, self->index == THREAD ? 9 : 13);
		send_item(ctx, self, &errand);
	}
}

static void call_everyone(brant_ctx *ctx, const struct role *self)
{
	struct world *world = self->world;

	for (struct site *to = world->sites; to < world->sites + world->site_count; to++)
		for (enum form form = BY_REF; to != self->site && form <= BY_NAME; form++)
			send_item(ctx, self,
				  &(struct errand){ .to = to,
						    .form = form,
						    .manner = ASK,
						    .timeout_ns = CALL_TIMEOUT_NS });
}

static void begin_watch(brant_ctx *ctx, const struct role *self, struct watch *watch)
{
	watch->hop = audit_begin_hop(self->world, self->site, watch->hop.to, watch->actor_life);
	watch->has_begun = true;
	world_check(self->world, brant_watch(ctx, watch->actor), NULL);
}

static void talker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct role *self = state;

	if (BRANT_AS(msg, burst_order))
		send_burst(ctx, self, BRANT_AS(msg, burst_order)->count);
	else if (BRANT_AS(msg, call_order))
		call_everyone(ctx, self);
	else if (BRANT_AS(msg, watch_order))
		begin_watch(ctx, self, &self->world->watches[BRANT_AS(msg, watch_order)->index]);
	else if (BRANT_AS(msg, brant_terminated))
		audit_terminated(self->world, BRANT_AS(msg, brant_terminated));
	else
		take_outcome(self->world, brant_tag(ctx), msg);
}

static const brant_actor_type sink_type = { .name = "sink",
					    .state_size = sizeof(struct role),
					    .receive = sink_receive };
static const brant_actor_type relay_type = { .name = "relay",
					     .state_size = sizeof(struct role),
					     .receive = relay_receive };
static const brant_actor_type talker_type = { .name = "talker",
					      .state_size = sizeof(struct role),
					      .receive = talker_receive };

static brant_ref spawn(const brant_actor_type *type, const char *name, struct role role)
{
	brant_spawn_options options = { .name = name,
					.state = &role,
					.placement = BRANT_PLACE_WORKER,
					.worker = pick(role.world, 12) };
	brant_ref ref = BRANT_NOBODY;

	world_check(role.world, brant_spawn(brant_sim_ctx(role.site->node), type, &options, &ref),
		    NULL);
	return ref;
}

void traffic_open(struct world *world, struct site *site)
{
	for (unsigned i = 0; i < SINKS; i++)
		site->sinks[i] = spawn(&sink_type, (char[]){ 's', (char)('0' + i), '\0' },
				       (struct role){ world, site, i });
	for (unsigned i = 0; i < TALKERS; i++)
		site->talkers[i] = spawn(&talker_type, NULL, (struct role){ world, site, i });
	site->relay = spawn(&relay_type, NULL, (struct role){ world, site, 0 });
}

void traffic_burst(struct world *world, struct site *site, unsigned author, unsigned count)
{
	brant_ctx *ctx = brant_sim_ctx(site->node);

	if (author == THREAD)
		send_burst(ctx, &(struct role){ world, site, THREAD }, count);
	else
		BRANT_TELL(ctx, site->talkers[author], burst_order, count);
}

void traffic_call_round(struct site *site)
{
	BRANT_TELL(brant_sim_ctx(site->node), site->talkers[0], call_order, 0);
}

void traffic_watch(struct world *world, struct site *site)
{
	struct site *to = pick_other(world, site);
	brant_ref talker = site->talkers[pick(world, TALKERS)];

	if (!to->is_up || world->watch_count == WATCHES_MAX)
		return;
	world->watches[world->watch_count] =
		(struct watch){ .hop = { .from = site, .to = to },
				.watcher_life = site->life,
				.actor_life = to->life,
				.actor = spawn(&sink_type, NULL,
					       (struct role){ world, to, SINKS }) };
	BRANT_TELL(brant_sim_ctx(site->node), talker, watch_order, world->watch_count++);
}

void traffic_doom(struct watch *watch)
{
	struct site *site = watch->hop.to;

	if (!watch->is_doomed && site->is_up && site->life == watch->actor_life)
		brant_stop(brant_sim_ctx(site->node), watch->actor);
	watch->is_doomed = true;
}
