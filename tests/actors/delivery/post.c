#include "tests/actors/delivery/post.h"

#include <stdio.h>
#include <string.h>

#define CHILDREN 3
#define PADDING_MAX_BYTES (1 << 20)

struct post post;

struct counted {
	uint32_t value;
};
BRANT_MESSAGE(counted, 0x7404);

struct shipper {
	uint32_t shipped;
};

static void shipper_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	static uint8_t padding[PADDING_MAX_BYTES];
	const struct ship *ship = BRANT_AS(command, ship);
	uint32_t first = ((const struct shipper *)state)->shipped;

	if (!ship) {
		post.shipped = first;
		post.unconfirmed = brant_unconfirmed(ctx, NULL);
		return;
	}
	BRANT_PERSIST(ctx, counted, ship->count);
	for (uint32_t number = first; number < first + ship->count; number++) {
		memset(padding, (uint8_t)number, ship->padding_bytes);
		post.last_rc =
			brant_deliver(ctx, &(brant_letter){ .path = ship->path,
							    BRANT_BODY(item, number),
							    .tail = padding,
							    .tail_size = ship->padding_bytes });
	}
}

static int shipper_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	((struct shipper *)state)->shipped += BRANT_AS(event, counted)->value;
	return 0;
}

BRANT_PERSISTENT(shipper, shipper_decide, shipper_apply);

/* @return The item, if that is what @p msg is and the receiver takes it. */
static const struct item *take(brant_ctx *ctx, const brant_msg *msg)
{
	const struct item *item = BRANT_AS(msg, item);
	size_t size = item ? BRANT_TAIL_COUNT(msg, item) : 0;

	if (msg->type == BRANT_ID(release))
		brant_unstash_all(ctx);
	if (!item || (post.admits && !post.admits(ctx, item)))
		return NULL;
	if (size)
		CU_ASSERT(item->padding[0] == (uint8_t)item->number &&
			  memcmp(item->padding, item->padding + 1, size - 1) == 0);
	post.handled++;
	post.handlings[item->number]++;
	return item;
}

static void plain_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	take(ctx, msg);
}

const brant_actor_type plain_type = { .name = "plain", .receive = plain_receive };

static void book_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct item *item = take(ctx, command);
	const struct book *book = state;

	if (item)
		BRANT_PERSIST(ctx, counted, item->number);
	if (command->type != BRANT_ID(report))
		return;
	post.books.total += book->total;
	post.books.out_of_turn += book->out_of_turn;
	for (unsigned i = 0; i < ITEMS_MAX; i++)
		post.books.counts[i] += book->counts[i];
}

static int book_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	uint32_t number = BRANT_AS(event, counted)->value;
	struct book *book = state;

	(void)ctx;
	book->total++;
	book->counts[number] += book->counts[number] < UINT8_MAX;
	book->out_of_turn += number != book->next;
	book->next = number + 1;
	return 0;
}

BRANT_PERSISTENT(book, book_decide, book_apply);

static void forward_to_child(brant_ctx *ctx, unsigned index)
{
	char path[] = "/user/sink/0", *name = strrchr(path, '/') + 1;
	brant_ref child;

	*name = (char)('0' + index);
	if (brant_resolve(ctx, path, &child) == 0 ||
	    brant_spawn(ctx, &post.book_type.actor, &(brant_spawn_options){ .name = name },
			&child) == 0)
		brant_forward(ctx, child);
	else
		brant_unhandled(ctx);
}

static void clerk_decide(brant_ctx *ctx, const void *state, const brant_msg *msg)
{
	const struct item *item = BRANT_AS(msg, item);

	(void)state;
	for (unsigned i = 0; i < CHILDREN; i++)
		if (!item || item->number % CHILDREN == i)
			forward_to_child(ctx, i);
}

static void parent_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	clerk_decide(ctx, state, msg);
}

const brant_actor_type parent_type = { .name = "parent", .receive = parent_receive };

struct forwarder {
	uint32_t unused;
};
BRANT_PERSISTENT(forwarder, clerk_decide, shipper_apply);

void post_begin(uint64_t seed, const char *const *settings)
{
	post = (struct post){ .shipper_type = shipper, .book_type = book, .clerk_type = forwarder };
	OK(brant_sim_create(&(brant_sim_options){ .seed = seed }, &post.sim, &post.error));
	for (unsigned i = 0; i < 2; i++) {
		brant_config *config = brant_config_create();

		OK(brant_config_set(config, "name", i ? "b" : "a", &post.error));
		OK(brant_config_set(config, "listen", i ? "127.0.0.2:7000" : "127.0.0.1:7000",
				    &post.error));
		OK(brant_config_set(config, "peers", i ? "127.0.0.1:7000" : "127.0.0.2:7000",
				    &post.error));
		OK(brant_config_set(config, "limits.actors", "4096", &post.error));
		for (const char *const *at = settings; *at; at += 2)
			OK(brant_config_set(config, at[0], at[1], &post.error));
		OK(brant_sim_add(post.sim, &(brant_sim_plan){ .config = config }, &post.nodes[i],
				 &post.error));
		brant_config_destroy(config);
		REQUIRE(post.nodes[i]);
	}
	post_run(BRANT_SECONDS(2));
}

void post_finish(void)
{
	OK(brant_sim_finish(post.sim, &post.error));
}

brant_ref post_spawn(unsigned node, const brant_actor_type *type, const char *name)
{
	brant_ref ref;

	REQUIRE(brant_spawn(post_ctx(node), type, &(brant_spawn_options){ .name = name }, &ref) ==
		0);
	return ref;
}

void post_spawn_shipper(void)
{
	post.shipper = post_spawn(SENDER, &post.shipper_type.actor, "shipper");
}

void post_crash(unsigned node)
{
	OK(brant_sim_crash(post.nodes[node], &post.error));
	OK(brant_sim_restart(post.nodes[node], NULL, &post.error));
}

void post_ship(const char *path, uint32_t count, uint32_t padding_bytes)
{
	struct ship ship = { count, padding_bytes, "" };

	snprintf(ship.path, sizeof(ship.path), "%s", path);
	brant_send(post_ctx(SENDER), &(brant_letter){ .to = post.shipper,
						      .type = BRANT_ID(ship),
						      .data = &ship,
						      .size = sizeof(ship) });
}

void post_run(uint64_t duration_ns)
{
	OK(brant_sim_run(post.sim, duration_ns, &post.error));
}

uint64_t post_report(void)
{
	post.books = (struct book){ 0 };
	post.unconfirmed = UINT64_MAX;
	BRANT_TELL(post_ctx(SENDER), post.shipper, report, 0);
	brant_send(post_ctx(RECEIVER),
		   &(brant_letter){ .path = "/user/sink", BRANT_BODY(report, 0) });
	post_run(BRANT_MS(10));
	return post.unconfirmed;
}

uint64_t post_dead_letters(unsigned node, brant_reason reason)
{
	brant_ledger ledger;

	brant_sim_ledger(post.nodes[node], &ledger);
	return ledger.dead_letters[reason];
}

uint32_t post_booked_once(uint32_t count)
{
	uint32_t once = 0;

	for (uint32_t i = 0; i < count; i++)
		once += post.books.counts[i] == 1;
	return once;
}
