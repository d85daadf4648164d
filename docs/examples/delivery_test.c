/* A till has a shelf give out each sale exactly once, while both nodes crash. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include <brant/delivery.h>
#include <brant/sim.h>

#define SHELF "brant://stock/user/shelf"

struct goods {
	uint64_t count;
};
BRANT_MESSAGE(goods, 0x1000);

/* The till and the shelf each keep a sum. */
struct till {
	struct goods sum;
};
struct shelf {
	struct goods sum;
};

static int add_goods(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	((struct goods *)state)->count += BRANT_AS(event, goods)->count;
	return 0;
}

/* The event and the message are stored together, or neither is. */
static void till_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct goods *sale = BRANT_AS(command, goods);

	(void)state;
	if (!sale) {
		brant_unhandled(ctx);
		return;
	}
	BRANT_PERSIST(ctx, goods, sale->count);
	BRANT_DELIVER(ctx, SHELF, goods, sale->count);
}
BRANT_PERSISTENT(till, till_decide, add_goods, .guarantee = BRANT_EXACTLY_ONCE);

/* The receiver is any persistent actor. */
static void shelf_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct goods *order = BRANT_AS(command, goods);

	if (order)
		BRANT_PERSIST(ctx, goods, order->count);
	else
		printf("the shelf has given out %" PRIu64 "\n",
		       ((const struct shelf *)state)->sum.count);
}
BRANT_PERSISTENT(shelf, shelf_decide, add_goods);

BRANT_EMPTY_MESSAGE(show, 0x1001);

static int shop_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &till.actor, &(brant_spawn_options){ .name = "till" }, NULL)
		       ?: brant_spawn(ctx, &shelf.actor, &(brant_spawn_options){ .name = "shelf" },
				      NULL);
}
BRANT_MODULE(shop, shop_start);

static brant_error error;

static void check(int rc)
{
	if (rc < 0)
		errx(1, "%s", error.text);
}

int main(void)
{
	static const char *const names[] = { "shop", "stock" };
	static const char *const addresses[] = { "127.0.0.1:7000", "127.0.0.2:7000" };
	const brant_module *modules[] = { &shop_module, NULL };
	brant_config *config = brant_config_create();
	brant_sim_node *nodes[2] = { 0 };
	brant_sim *sim;

	if (!config)
		errx(1, "out of memory");
	check(brant_sim_create(NULL, &sim, &error));
	for (unsigned i = 0; i < 2; i++)
		check(brant_config_set(config, "name", names[i], &error)
			?: brant_config_set(config, "listen", addresses[i], &error)
			?: brant_config_set(config, "peers", addresses[!i], &error)
			?: brant_sim_add(sim, &(brant_sim_plan){ config, modules }, &nodes[i], &error));
	brant_config_destroy(config);

	/* Ten sales of 3. Each confirmation is lost, and then one of the nodes crashes. */
	for (unsigned sale = 0; sale < 10; sale++) {
		check(brant_sim_run(sim, BRANT_SECONDS(15), &error));
		brant_sim_cut(sim, nodes[1], nodes[0]);
		brant_send(brant_sim_ctx(nodes[0]),
			   &(brant_letter){ .path = "/user/till", BRANT_BODY(goods, 3) });
		check(brant_sim_run(sim, BRANT_MS(10), &error));
		check(brant_sim_crash(nodes[sale % 2], &error));
		check(brant_sim_restart(nodes[sale % 2], NULL, &error));
		brant_sim_heal(sim, NULL, NULL);
	}
	check(brant_sim_run(sim, BRANT_SECONDS(15), &error));
	brant_send(brant_sim_ctx(nodes[1]), &(brant_letter){ .path = SHELF, BRANT_BODY(show, 0) });
	check(brant_sim_run(sim, BRANT_MS(10), &error));
	check(brant_sim_finish(sim, &error));
	return 0;
}
