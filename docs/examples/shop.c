/*
 * One actor that takes protobuf orders, and questions in plain JSON.
 *
 *     brantd --module ./shop.so &
 *     brantctl ready
 *     brantctl ask /user/shop order '{"customer":"Ada","lines":[{"item":"tea","count":2}]}'
 *     brantctl ask /user/shop json '{"price":{"of":"tea"}}'
 */
#include <brant/actor.h>
#include <brant/protobuf.h>

#include "shop.pb-c.h"

#define UNKNOWN_ITEMS_MAX 16

BRANT_PROTOBUF_MESSAGE(order, 0x1100, Shop__Order, shop__order__descriptor);
BRANT_PROTOBUF_MESSAGE(invoice, 0x1101, Shop__Invoice, shop__invoice__descriptor);

struct price {
	bool is_sold;
	uint32_t cents;
};
BRANT_JSON_MESSAGE(price, 0x1102, BRANT_FIELD(price, is_sold), BRANT_FIELD(price, cents));

static struct price price_of(const char *item)
{
	if (strcmp(item, "tea") == 0)
		return (struct price){ true, 250 };
	return strcmp(item, "cake") == 0 ? (struct price){ true, 400 } : (struct price){ 0 };
}

static void take_order(brant_ctx *ctx, const Shop__Order *order)
{
	Shop__Invoice invoice = SHOP__INVOICE__INIT;
	char *unknown_items[UNKNOWN_ITEMS_MAX];

	invoice.customer = order->customer;
	invoice.unknown_items = unknown_items;
	for (size_t i = 0; i < order->n_lines; i++) {
		const Shop__Line *line = order->lines[i];
		struct price price = price_of(line->item);

		invoice.total_cents += (uint64_t)line->count * price.cents;
		if (!price.is_sold && invoice.n_unknown_items < UNKNOWN_ITEMS_MAX)
			unknown_items[invoice.n_unknown_items++] = line->item;
	}
	BRANT_REPLY_OBJECT(ctx, invoice, &invoice);
}

static void shop_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const Shop__Order *order = BRANT_DECODE(ctx, msg, order);
	brant_json asked = brant_json_find(brant_json_of(ctx, msg), "/price/of");
	char item[32];

	(void)state;
	if (order) {
		take_order(ctx, order);
	} else if (brant_json_string(asked, item, sizeof(item)) >= 0) {
		struct price price = price_of(item);

		BRANT_REPLY_OBJECT(ctx, price, &price);
	} else {
		brant_unhandled(ctx);
	}
}

static const brant_actor_type shop = { .name = "shop", .receive = shop_receive };

static int shop_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &shop, &(brant_spawn_options){ .name = "shop" }, NULL);
}

BRANT_MODULE(shop, shop_start);
